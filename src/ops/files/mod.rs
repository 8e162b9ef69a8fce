//! A session's files: saving them, looking at them and putting them back.

mod advice;
mod diff;
mod disputed;
mod own_work;
mod read;
mod restore;
mod revert;
mod snapshot;
mod undo;

use std::path::{Path, PathBuf};

pub use diff::{
    Compared, ComparedFiles, Comparison, DiffOptions, FileStat, Patch, changed_files, diff, diff_files, diff_patch,
    diff_stat, diff_stat_with_ignored,
};
pub use read::{CheckoutOptions, FileContent, WhichFiles, cat, checkout};
pub use restore::{RestoreOptions, Restored, Target, restorable_steps, restore};
pub use revert::{RevertOptions, revert, split_range};
pub use snapshot::{SnapshotOptions, SnapshotTaken, snapshot, snapshot_in};

use super::Scope;
use crate::project::Repository;
use crate::store::{CheckpointId, Origin};
use crate::timeline::Timeline;
use crate::whatif::{Scenario, WhatIf};
use crate::workspace::{Files, Selection};
use crate::{Result, project};

/// An id needs no session, and may be an undo's. A step that the scope's session inherited counts as that session's.
fn resolve(scope: &Scope, name: &str) -> Result<CheckpointId> {
    let Ok(id) = name.parse::<CheckpointId>() else { return scope.timeline()?.resolve(name) };
    match scope.timeline() {
        Ok(own) if id.index() < own.lineage().inherited() => {
            let is_shared = own.store.read(|db| db.lineage_of(id))?.shares_step(own.lineage(), id.index());
            if is_shared { own.id_at(id.index()) } else { Ok(id) }
        }
        _ => Ok(id),
    }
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

/// Whether the files are of another git worktree than the one that the scope is in, or of one that is gone.
fn is_of_another_worktree(scope: &Scope, files: &Files) -> bool {
    let repository_at = |root: &Path| Repository::at(&dunce::canonicalize(root).ok()?);
    let (root, workspace) = (project::find_root(&scope.cwd), files.workspace(&scope.project.store));
    let Some(here) = repository_at(root) else { return false };
    match repository_at(project::find_root(&workspace)) {
        Some(there) => there.common == here.common && there.own != here.own,
        None => !files.has_no_workspace() && !workspace.exists() && !workspace.starts_with(root),
    }
}

/// The line that the person is on: the session's active branch, or the one that an active scenario was forked from.
fn own_line(scope: &Scope, session: &str) -> Result<Timeline> {
    // A step that lands there must follow what the agent has done since.
    let mut timeline = Scope { session: Some(session.into()), ..scope.clone() }.timeline()?;
    while let Some(scenario) = scenario_of(&timeline)? {
        timeline.switch_branch(&scenario.source_branch)?;
    }
    Ok(timeline)
}

fn scenario_of(timeline: &Timeline) -> Result<Option<Scenario>> {
    if timeline.lineage().branch().is_none_or(|branch| branch.origin != Origin::Scenario) {
        return Ok(None);
    }
    WhatIf { timeline }.find(timeline.branch())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::project::Project;
    use crate::store::{Durability, MAIN};
    use crate::time::Time;

    #[test]
    fn restoring_an_inherited_step_lands_in_the_fork() {
        let (work, data) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let project = Project::open(work.path(), Some(data.path()), Durability::Normal).unwrap();
        let scope = Scope { session: Some("fork".into()), ..Scope::new(project, work.path().into()) };
        let options = || SnapshotOptions { workspace: Some(work.path().into()), ..SnapshotOptions::default() };
        let [shared, later] = [(); 2].map(|()| snapshot_in(&scope, "parent", options()).unwrap().saved.checkpoint.id);
        let store = &scope.project.store;
        store.write(|tx| tx.fork_session("fork", shared, Time::now()).map(drop)).unwrap();
        let lengths_after = |id: CheckpointId| {
            restore(&scope, Some(&id.to_string()), RestoreOptions::default()).unwrap();
            ["parent", "fork"].map(|session| store.read(|db| db.lineage(session, MAIN)).unwrap().len())
        };
        assert_eq!(lengths_after(shared), [2, 2]);
        assert_eq!(lengths_after(later), [3, 2]);
    }
}
