//! A session's files: saving them, looking at them and putting them back.

mod diff;
mod read;
mod restore;
mod snapshot;

use std::path::{Path, PathBuf};

pub use diff::{
    Compared, ComparedFiles, Comparison, DiffOptions, FileStat, Patch, diff, diff_files, diff_patch, diff_stat,
};
pub use read::{FileContent, Grade, cat, checkout};
pub use restore::{RestoreOptions, Restored, RevertOptions, Target, restorable_steps, restore, revert};
pub use snapshot::{SnapshotOptions, SnapshotTaken, snapshot, snapshot_in};

use super::Scope;
use crate::Result;
use crate::store::{CheckpointId, Origin};
use crate::timeline::Timeline;
use crate::whatif::{Scenario, WhatIf};
use crate::workspace::{Files, Selection};

/// An id needs no session, and may be an undo's.
fn resolve(scope: &Scope, name: &str) -> Result<CheckpointId> {
    name.parse().or_else(|_| scope.timeline()?.resolve(name))
}

/// As a shell completes it where that is inside the workspace, and else from the workspace's top.
fn as_typed(scope: &Scope, workspace: &Path, path: &Path) -> PathBuf {
    if scope.cwd.starts_with(workspace) { scope.cwd.join(path) } else { path.into() }
}

fn select(scope: &Scope, files: &Files, paths: Option<&[PathBuf]>) -> Result<Selection> {
    let Some(paths) = paths else { return Ok(Selection::default()) };
    let workspace = files.workspace(&scope.project.store);
    Selection::new(&workspace, &Vec::from_iter(paths.iter().map(|path| as_typed(scope, &workspace, path))))
}

/// The line that the person is on: the session's active branch, or the one that an active scenario was forked from.
fn own_line(scope: &Scope, session: &str) -> Result<Timeline> {
    let mut timeline = Timeline::resume(&scope.project, Some(session))?;
    while let Some(scenario) = scenario_of(&timeline)? {
        timeline.switch_branch(&scenario.source_branch)?;
    }
    Ok(timeline)
}

fn scenario_of(timeline: &Timeline) -> Result<Option<Scenario>> {
    if timeline.lineage().branch().is_none_or(|branch| branch.origin != Origin::Scenario) {
        return Ok(None);
    }
    Ok(WhatIf { timeline }.list()?.into_iter().find(|scenario| scenario.branch == timeline.branch()))
}
