//! The files of a run that is being recorded. A snapshot that fails is a warning.

use std::collections::{HashSet, VecDeque};
use std::path::PathBuf;

use super::recording::made_up_session;
use crate::store::{SnapshotId, Store};
use crate::workspace::snapshot;
use crate::{Code, Result, maintenance};

pub(super) struct Snapshots {
    store: Store,
    /// `None` while no files are kept.
    folder: Option<PathBuf>,
    session: String,
    /// The first snapshot is taken before the agent can say its session's id, so a stand-in session holds it.
    is_stand_in: bool,
    /// For the first checkpoint, and for the first message in case the run continues an earlier one.
    at_start: Option<SnapshotId>,
    /// For the tool results that are yet to come, oldest first.
    after_tools: VecDeque<Option<SnapshotId>>,
    warnings: Vec<String>,
    warned: HashSet<String>,
}

impl Snapshots {
    pub fn new(store: &Store) -> Self {
        let (folder, session, is_stand_in, at_start, after_tools, warnings, warned) = Default::default();
        Self { store: store.clone(), folder, session, is_stand_in, at_start, after_tools, warnings, warned }
    }

    pub fn start(&mut self, folder: PathBuf, session: Option<&str>) {
        (self.folder, self.session) = (Some(folder), session.map_or_else(made_up_session, String::from));
        self.at_start = self.now();
        self.is_stand_in = session.is_none() && self.at_start.is_some();
    }

    /// Makes `session` the owner of the snapshots, and gives the first.
    pub fn hand_over(&mut self, session: &str) -> Option<SnapshotId> {
        let stand_in = std::mem::replace(&mut self.session, session.into());
        if let Some(first) = self.at_start.filter(|_| std::mem::take(&mut self.is_stand_in)) {
            let moved = self.store.write(|tx| {
                let moved = tx.save_snapshot(session, tx.state(first.0)?)?;
                tx.delete_session(&stand_in).map(|_| moved)
            });
            self.at_start = self.or_warn(moved);
        }
        self.at_start
    }

    pub fn after_tool(&mut self) {
        let taken = self.now();
        self.after_tools.push_back(taken);
    }

    pub fn for_message(&mut self, is_tool_result: bool) -> Option<SnapshotId> {
        let own = if is_tool_result { self.after_tools.pop_front().flatten() } else { None };
        own.or(self.at_start.take())
    }

    pub fn now(&mut self) -> Option<SnapshotId> {
        let taken = snapshot(&self.store, &self.session, self.folder.as_ref()?);
        if taken.as_ref().is_err_and(|error| error.code == Code::UnsafePath) {
            self.folder = None;
        }
        let taken = self.or_warn(taken)?;
        for skipped in taken.skipped {
            self.warn(format!("{} is not recorded: {}", skipped.path, skipped.reason));
        }
        Some(taken.id)
    }

    pub fn take_warnings(&mut self) -> Vec<String> {
        std::mem::take(&mut self.warnings)
    }

    fn or_warn<T>(&mut self, outcome: Result<T>) -> Option<T> {
        outcome.map_err(|error| self.warn(format!("Files are not recorded. {error}"))).ok()
    }

    fn warn(&mut self, warning: String) {
        if self.warned.insert(warning.clone()) {
            self.warnings.push(warning);
        }
    }
}

impl Drop for Snapshots {
    fn drop(&mut self) {
        if self.is_stand_in {
            maintenance::delete_session(&self.store, &self.session).ok();
        }
    }
}
