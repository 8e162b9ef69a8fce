//! What the pi extension and Claude Code's hook both do while an agent works.

use std::path::Path;

use crate::project::{self, Project};
use crate::store::SnapshotId;
use crate::timeline::Timeline;
use crate::{Code, Result, workspace};

/// The files of the project around `cwd`, or of `cwd` alone where that project is a home folder.
pub(super) fn snapshot_around(project: &Project, session: &str, cwd: &Path) -> Result<SnapshotId> {
    let snapshot = |folder| workspace::snapshot(&project.store, session, folder).map(|snapshot| snapshot.id);
    match snapshot(project::find_root(cwd)) {
        Err(refused) if refused.code == Code::UnsafePath => snapshot(cwd),
        taken => taken,
    }
}

/// Points later commands at the end of the branch that the agent is on.
pub(super) fn follow(project: &Project, session: &str, branch: &str) -> Result<()> {
    let mut timeline = Timeline::new(project);
    timeline.open(session, branch)?;
    timeline.switch_branch(branch)?;
    timeline.remember()
}
