//! Adopting a what-if that began on rebuilt files.

use std::collections::BTreeMap;

use super::Goal;
use super::restore::NOT_DELETED;
use crate::Result;
use crate::workspace::carry::merge_file;
use crate::workspace::intake::Intake;
use crate::workspace::tree::is_folder;
use crate::workspace::{Entry, Files, Grade, RelativePath, Skipped};

/// For each file that an earlier adoption has changed: what it is now, and what it would be without that.
pub type Unadopted = BTreeMap<RelativePath, [Option<Entry>; 2]>;

pub struct GuessedStart {
    /// The what-if's first files, with the grades that they were rebuilt with.
    pub files: Files,
    pub unadopted: Unadopted,
}

impl Goal {
    /// What a what-if left as it found it in `start` is no surer than it was there. And where the run has not changed
    /// a file, all by which it now differs from `start` is the person's. Gives the files whose notes say what becomes of that.
    pub(super) fn heed_guesses(
        &mut self,
        GuessedStart { files: start, unadopted }: &GuessedStart,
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
}
