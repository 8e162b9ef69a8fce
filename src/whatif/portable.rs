//! A scenario as it goes to another store, and as it is taken in from one that is not trusted.

use super::{Scenario, Status, put};
use crate::store::{CheckpointId, MAIN, Origin, Reader, SnapshotId, Writer};
use crate::{Result, bail};

impl Scenario {
    /// Takes out the files that it started with, which go apart, and what means something only on this machine.
    pub fn depart(&mut self, db: &Reader) -> Option<SnapshotId> {
        // Format 1's ids work in their own store only.
        for id in self.ids() {
            *id = db.checkpoint(*id).map_or(*id, |step| step.id);
        }
        self.forget_host();
        self.start_files.take()
    }

    /// Stores it, if it is about that session's own steps.
    pub fn arrive(mut self, tx: &mut Writer, session: &str, start_files: Option<SnapshotId>) -> Result<()> {
        let is_own = |id: &CheckpointId| tx.checkpoint(*id).is_ok_and(|step| *step.session_id == *session);
        let branches = tx.branches(session)?;
        let place = |name: &str| branches.iter().position(|branch| *branch.name == *name);
        let own = place(&self.branch).filter(|own| branches[*own].origin == Origin::Scenario);
        if self.session_id != session || own.is_none() || !is_own(&self.fork) {
            bail!(InvalidArgument, "scenario {:?} is not of its session", self.name);
        }
        for id in [&mut self.source_head, &mut self.replaces, &mut self.original_end] {
            id.take_if(|id| !is_own(id));
        }
        // Following the sources must come to an end.
        if place(&self.source_branch) >= own {
            self.source_branch = MAIN.into();
        }
        self.forget_host();
        put(tx, &Self { start_files, ..self })
    }

    fn forget_host(&mut self) {
        (self.lease, self.findings.workspace_changed) = (None, None);
        self.rebuilt_end = None;
        if self.status == Status::Running {
            self.abandon();
            self.error = Some("It was still running when it was exported".into());
        }
    }

    fn ids(&mut self) -> impl Iterator<Item = &mut CheckpointId> {
        let optional = [&mut self.source_head, &mut self.replaces, &mut self.original_end];
        optional.into_iter().flatten().chain([&mut self.fork])
    }
}
