//! Adopting a what-if that began on rebuilt files.

use std::collections::BTreeMap;

use super::Goal;
use super::restore::NOT_DELETED;
use crate::Result;
use crate::workspace::carry::{merge_file, merge_file_settling};
use crate::workspace::intake::Intake;
use crate::workspace::text::Conflicts;
use crate::workspace::tree::{is_file, is_folder};
use crate::workspace::{Entry, Files, Grade, RelativePath, Skipped};

pub const MAY_HOLD_OWN_WORK: &str = "and may hold work of yours";

/// For each file that an earlier adoption has changed: what it is now, and what it would be without that.
pub type Unadopted = BTreeMap<RelativePath, [Option<Entry>; 2]>;

pub struct GuessedStart {
    /// The what-if's first files, with the grades that they were rebuilt with.
    pub files: Files,
    pub unadopted: Unadopted,
    /// A command's changes that may hold work of the person's stay, as in a revert.
    pub keeps_disputed: bool,
}

impl Goal {
    /// What a what-if left as it found it in `start` is no surer than it was there. And where the run has not changed
    /// a file, all by which it now differs from `start` is the person's. Gives the files whose notes say what becomes of that.
    pub(super) fn heed_guesses(
        &mut self,
        GuessedStart { files: start, unadopted, keeps_disputed }: &GuessedStart,
        now: &Files,
        intake: &mut Intake,
    ) -> Result<Vec<RelativePath>> {
        let mut explained = Vec::new();
        for (path, entry) in self.wanted.clone() {
            let (found, on_disk) = (start.tree.get(&path)?, now.tree.get(&path)?);
            let earlier = unadopted.get(&path).filter(|[adopted, _]| *adopted == on_disk);
            let current = earlier.map_or(on_disk, |[_, without]| without.clone());
            if is_folder(&entry) || is_folder(&current) && found != entry {
                continue;
            }
            let is_by_run = start.is_changed_by_run(&path);
            if *keeps_disputed && self.keep_disputed(start, &path, [&found, &entry, &current], intake)? {
                continue;
            }
            let mut note = |reason| self.notes.push(Skipped::new(&path, reason));
            let skipped = match (&entry, start.grade(&path)) {
                _ if found != entry && (is_by_run || found == current) => {
                    self.notes.extend(start.may_lack_own_work(&path).then(|| start.doubt(&path)));
                    continue;
                }
                _ if found != entry => {
                    explained.push(path.clone());
                    match merge_file(intake, [&found, &entry, &current])? {
                        Ok(merged) => {
                            note("the what-if lacked your own edits, and they are merged in");
                            self.wanted.insert(path, Some(merged));
                        }
                        Err(_) => note("the what-if lacked your own edits, and this takes them back"),
                    }
                    continue;
                }
                (None, Grade::Exact) if is_by_run => continue,
                // Whatever was there before, all that it holds is the work that the what-if replaces.
                (None, Grade::Likely) if start.is_written_later(&path, &current) => continue,
                (None, _) => Skipped::new(&path, NOT_DELETED),
                (_, Grade::Unknown) if !(is_by_run && start.lacks_dirty_work(&path)) => start.why_unsure(&path),
                _ if !is_by_run => start.why_left(&path),
                _ if start.lacks_listed_work(&path) => {
                    Skipped::new(&path, "`git status` listed uncommitted work in it, which the what-if lacked")
                }
                (_, grade) => {
                    self.notes.extend((grade != Grade::Exact).then(|| start.doubt(&path)));
                    continue;
                }
            };
            if earlier.is_some() {
                self.notes.push(Skipped::new(&path, "this takes back what an earlier what-if did"));
                self.wanted.insert(path.clone(), current);
                explained.push(path);
            } else {
                self.skipped.push(skipped);
                self.wanted.remove(&path);
            }
        }
        intake.flush().map(|()| explained)
    }

    /// Makes the disputed changes that are still in `current` again on the what-if's file, which it `found` so. Where
    /// they do not fit, a file that it left alone stays as it is. Says whether that has settled the file.
    fn keep_disputed(
        &mut self,
        start: &Files,
        path: &RelativePath,
        [found, entry, current]: [&Option<Entry>; 3],
        intake: &mut Intake,
    ) -> Result<bool> {
        let (changes, mut wanted, mut last) = (start.changes_by_run(path), entry.clone(), None);
        let is_all_disputed = changes.iter().all(|[_, new]| new.may_be_own());
        let are_files = |sides: [&Option<Entry>; 4]| sides.into_iter().all(is_file);
        for [old, new] in
            changes.iter().filter(|[old, new]| new.may_be_own() && are_files([&old.entry, &new.entry, entry, current]))
        {
            let again = merge_file(intake, [&old.entry, &new.entry, current])?;
            if again.is_ok_and(|again| Some(again) != *current) {
                continue;
            }
            last = Some(new.from);
            wanted = match merge_file(intake, [&old.entry, &new.entry, &wanted])? {
                Ok(merged) if found != entry || !is_all_disputed => Some(merged),
                _ if found == entry => current.clone(),
                _ => {
                    self.notes.push(Skipped::new(path, "the what-if's lines replace some that may be yours"));
                    match merge_file_settling(intake, [&old.entry, &new.entry, &wanted], Conflicts::KeepOurs)? {
                        Ok(merged) if Some(&merged) != entry.as_ref() => Some(merged),
                        _ => return Ok(false),
                    }
                }
            };
        }
        let Some(step) = last else { return Ok(false) };
        let named = Skipped::new(path, &format!("what changed at #{} stays, {MAY_HOLD_OWN_WORK}", step + 1));
        if wanted == *current { &mut self.skipped } else { &mut self.notes }.push(named);
        self.wanted.insert(path.clone(), wanted);
        Ok(true)
    }
}
