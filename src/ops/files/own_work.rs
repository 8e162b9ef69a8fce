//! Keeping what the person did between an agent's steps, while those are taken back.

use std::collections::{BTreeSet, HashSet};

use crate::Result;
use crate::questions::{Author, OwnChange, edits_between, own_changes};
use crate::store::{CheckpointId, Store};
use crate::workspace::{Files, RelativePath, Rewritten, Selection, Skipped};

const NOT_THE_AGENTS: &str = "you or another program changed it, so name it to take that back too";

#[derive(Default)]
pub(super) struct OwnWork {
    /// The files that only others changed.
    spared: BTreeSet<RelativePath>,
    /// Each change that goes with the agent's: its file, its step, and whether it is surely the person's.
    lost: Vec<(RelativePath, usize, bool)>,
}

impl OwnWork {
    /// Makes it again on `earlier`, the files before `first`. Not what was asked to go: a file that is named and that
    /// only others changed, or all of it if the steps did nothing else.
    pub fn keep(
        store: &Store,
        (first, last): (CheckpointId, CheckpointId),
        selection: &Selection,
        earlier: &mut Files,
    ) -> Result<Self> {
        let (changes, mut work) = (own_changes(store, first, last)?, Self::default());
        if changes.is_empty() {
            return Ok(work);
        }
        let mut edits = edits_between(store, first, last)?;
        edits.retain(|edit| !edit.author.is_other());
        let reverted: HashSet<_> = edits.iter().filter(|it| it.author != Author::Restore).map(|it| &*it.path).collect();
        let has_more = edits.iter().any(|edit| selection.holds(&edit.path));
        for OwnChange { step, is_by_person, files, .. } in changes {
            let is_kept =
                |path: &RelativePath| reverted.contains(path.as_str()) || has_more && !selection.paths().contains(path);
            let (kept, unwanted): (Vec<_>, Vec<_>) = files.into_iter().partition(|file| is_kept(&file.path));
            let paths = kept.iter().map(|file| &file.path).filter(|path| selection.holds(path.as_str()));
            work.spared.extend(paths.filter(|path| !reverted.contains(path.as_str())).cloned());
            let lost = earlier.carry(store, kept)?.into_iter().chain(unwanted.into_iter().map(|file| file.path));
            work.lost.extend(lost.map(|path| (path, step.index, is_by_person)));
        }
        Ok(work)
    }

    pub fn name_in(&self, done: &mut Rewritten) {
        let touched: HashSet<_> = done.written.iter().chain(&done.deleted).collect();
        let spared = self.spared.iter().filter(|path| !touched.contains(path));
        done.skipped.extend(spared.map(|path| Skipped::new(path, NOT_THE_AGENTS)));
        let lost = self.lost.iter().filter(|(path, ..)| touched.contains(path));
        done.notes.extend(lost.map(|(path, step, is_by_person)| {
            let who = if *is_by_person { "you" } else { "you or another program" };
            Skipped::new(path, &format!("this takes back what {who} did before #{}", step + 1))
        }));
    }
}
