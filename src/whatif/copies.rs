//! The scratch copy of a checkpoint, and the watch on the real workspace while something runs in it.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::store::{CheckpointId, Origin, Reader, SnapshotId, Store};
use crate::workspace::scratch::{Reusable, Scratch};
use crate::workspace::{FileChange, Files, snapshot};

const MOST_PATHS_NAMED: usize = 5;

/// A copy is no sandbox, so the real workspace is saved first.
pub(super) struct Watch {
    store: Store,
    session: String,
    workspace: PathBuf,
    pub before: SnapshotId,
}

/// The real workspace changed while something ran in a copy of it.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Disturbance {
    pub workspace: PathBuf,
    pub paths: Vec<String>,
    /// Holds its files from before.
    pub checkpoint_id: CheckpointId,
}

/// `id` is a checkpoint or a snapshot.
pub(super) fn copy_of(store: &Store, id: CheckpointId) -> Result<Scratch> {
    let (files, moment) = files_and_moment(store, id)?;
    Scratch::create(store, &files, &moment)
}

/// Like [`copy_of`], for one copy after another.
pub(super) fn next_copy(store: &Store, id: CheckpointId, previous: Option<Reusable>) -> Result<Reusable> {
    let (files, moment) = files_and_moment(store, id)?;
    match previous {
        Some(previous) => previous.refill(store, &files, &moment),
        None => Reusable::new(Scratch::create(store, &files, &moment)?, &files),
    }
}

fn files_and_moment(store: &Store, id: CheckpointId) -> Result<(Files, Files)> {
    let (files, moment) = store.read(|db| Ok((Files::required_at(db, id)?, Files::at(db, last_real(db, id)?)?)))?;
    Ok((files.clone(), moment.unwrap_or(files)))
}

/// A scenario's checkpoints are dated after all that really happened, which they must not see.
fn last_real(db: &Reader, mut id: CheckpointId) -> Result<CheckpointId> {
    while let branch = db.branch_of(id)?
        && let Some(fork) = branch.fork.filter(|_| branch.origin == Origin::Scenario)
    {
        id = fork;
    }
    Ok(id)
}

pub(super) fn changes_between(store: &Store, old: SnapshotId, new: SnapshotId) -> Result<Vec<FileChange>> {
    store.read(|db| FileChange::between(Some(&Files::load(db, old)?), Some(&Files::load(db, new)?)))
}

impl Watch {
    /// `None` if the workspace is gone, and there is nothing to harm.
    pub fn begin(store: &Store, session: &str, workspace: &Path) -> Result<Option<Self>> {
        let watch =
            |before| Self { store: store.clone(), session: session.into(), workspace: workspace.into(), before };
        workspace.exists().then(|| Ok(watch(snapshot(store, session, workspace)?.id))).transpose()
    }

    pub fn end(self) -> Result<Option<Disturbance>> {
        let Self { store, session, workspace, before } = self;
        let changes = if workspace.exists() {
            changes_between(&store, before, snapshot(&store, &session, &workspace)?.id)?
        } else {
            FileChange::between(Some(&store.read(|db| Files::load(db, before))?), None)?
        };
        let paths: Vec<_> = changes.iter().map(|change| change.path.to_string()).collect();
        Ok((!paths.is_empty()).then_some(Disturbance { workspace, paths, checkpoint_id: before.0 }))
    }
}

impl fmt::Display for Disturbance {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (named, others) = self.paths.split_at(self.paths.len().min(MOST_PATHS_NAMED));
        let more = if others.is_empty() { String::new() } else { format!(" and {} more", others.len()) };
        write!(
            f,
            "The real workspace, {}, changed during the run: {}{more}. ",
            self.workspace.display(),
            named.join(", ")
        )?;
        write!(f, "Unless that was you, put it back with: retread restore {}", self.checkpoint_id)
    }
}
