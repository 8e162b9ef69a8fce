//! What a revert does about rebuilt changes that may be a command's or the person's.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use itertools::Itertools;

use super::Restored;
use crate::Result;
use crate::platform::shell_word;
use crate::store::Store;
use crate::workspace::{FileChange, Files, MAY_HOLD_OWN_WORK, Past, RelativePath, Selection, Skipped, Suspect};

#[derive(Default)]
pub(super) struct Disputed {
    /// Those that are put down to a command, each with its step.
    changes: Vec<(usize, FileChange)>,
    are_kept: bool,
    /// Those that the steps themselves have undone.
    gone: Vec<(usize, FileChange)>,
    /// Those that are put down to the person. They are no part of the steps.
    suspects: Vec<Suspect>,
}

impl Disputed {
    pub fn among(past: Option<&Past>, positions: RangeInclusive<usize>, selection: &Selection) -> Self {
        let Some(past) = past else { return Self::default() };
        let (mut changes, mut suspects) = (past.disputed_changes(positions.clone()), past.suspects(positions));
        changes.retain(|(_, change)| selection.holds(change.path.as_str()));
        suspects.retain(|suspect| selection.holds(suspect.path.as_str()));
        Self { changes, are_kept: false, gone: Vec::new(), suspects }
    }

    /// Makes them again on `earlier`, the files that the revert goes to. A file that one does not fit is left alone.
    pub fn keep(&mut self, store: &Store, earlier: &mut Files, later: &Files) -> Result<()> {
        let (as_it_was, rebuilt) =
            (earlier.clone(), if earlier.past().is_some() { earlier.clone() } else { later.clone() });
        let ends = |path: &RelativePath| [&as_it_was, later].map(|files| files.tree.get(path).ok().flatten());
        // A file that is at neither end may have been moved on.
        self.gone =
            self.changes.extract_if(.., |(_, it)| matches!(ends(&it.path), [Some(a), Some(b)] if a == b)).collect();
        self.changes.sort_by_key(|(step, _)| *step);
        self.are_kept = true;
        let mut unfit = BTreeSet::new();
        for of_step in self.changes.chunk_by(|(a, _), (b, _)| a == b) {
            let base = rebuilt.at_position(of_step[0].0.saturating_sub(1));
            for (_, change) in of_step {
                let is_refused = !earlier.carry(store, &base, vec![change.clone()])?.is_empty();
                unfit.extend(is_refused.then(|| change.path.clone()));
            }
        }
        for path in &unfit {
            earlier.put(path, later.tree.get(path)?);
        }
        let passing = self.changes.extract_if(.., |(_, it)| !later.tree.has(&it.path) && !earlier.tree.has(&it.path));
        self.gone.extend(passing.filter(|(_, it)| unfit.contains(&it.path)));
        Ok(())
    }

    pub fn name_in(&self, Restored { files, is_empty, .. }: &mut Restored) {
        let touched = BTreeSet::from_iter(files.written.iter().chain(&files.deleted).cloned());
        let verb = if self.are_kept { "stays" } else { "goes too" };
        let changes = self.changes.iter().filter(|(_, change)| self.are_kept || touched.contains(&change.path));
        let changes =
            changes.map(|(step, it)| (&it.path, format!("what changed at #{} {verb}, {MAY_HOLD_OWN_WORK}", step + 1)));
        let gone = self.gone.iter().map(|(step, it)| {
            (
                &it.path,
                format!(
                    "the run did not keep what changed at #{0}, which may hold work of yours. `cat {0} {1}` has it",
                    step + 1,
                    shell_word(it.path.as_str())
                ),
            )
        });
        let suspects = self.suspects.iter().filter(|it| !files.deleted.contains(&it.path));
        let suspects = suspects
            .map(|it| (&it.path, format!("one change in it stays, since it may be yours and not #{}'s", it.index + 1)));
        let reasons = Vec::from_iter(changes.chain(gone).chain(suspects));
        let mut named = BTreeSet::from_iter(files.skipped.iter().map(|skipped| skipped.path.clone()));
        for (path, reason) in reasons {
            if touched.contains(path) {
                files.notes.push(Skipped::new(path, &reason));
            } else if named.insert(path.to_string()) {
                files.skipped.push(Skipped::new(path, &reason));
                *is_empty = false;
            }
        }
    }

    pub fn has_kept(&self) -> bool {
        self.are_kept && !self.changes.is_empty()
    }

    /// A suspected change goes only if its file is named.
    pub fn suspected_paths(&self) -> impl Iterator<Item = &RelativePath> {
        self.suspects.iter().map(|suspect| &suspect.path).dedup()
    }
}
