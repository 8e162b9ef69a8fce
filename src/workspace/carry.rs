//! Making a change again on other files, by three-way merge.

use std::collections::HashMap;

use super::intake::Intake;
use super::renames::with_renames;
use super::text::Conflicts;
use super::{ChangeKind, Entry, FileChange, Files, Held, RelativePath, text};
use crate::Result;
use crate::store::Store;

/// The error is the first line in conflict, of the file that is changed, if it is a text on all sides.
pub(super) type Merged<T> = std::result::Result<T, Option<usize>>;

impl Files {
    /// Makes here the `changes` that were made on `base`, renames included. Gives the paths at which they do not fit.
    pub fn carry(&mut self, store: &Store, base: &Self, changes: Vec<FileChange>) -> Result<Vec<RelativePath>> {
        let (mut refused, mut own_names) = (Vec::new(), None);
        for (former, mut change) in store.read(|db| with_renames(db, changes))? {
            if former.is_none() && change.change == ChangeKind::Modified && !self.tree.has(&change.path) {
                if own_names.is_none() {
                    own_names = Some(self.names_of_renamed(store, base)?);
                }
                change.path = own_names.as_ref().and_then(|it| it.get(&change.path)).unwrap_or(&change.path).clone();
            }
            let source = former.as_ref().unwrap_or(&change.path);
            let (own, target) = (self.held(source)?, self.held(&change.path)?.entry());
            let is_known = !matches!(own, Held::Unknown) && !change.is_one_sided();
            let own = own.entry();
            let merged = if target == change.after && (former.is_none() || own.is_none()) {
                continue;
            } else if !is_known || former.is_some() && target.is_some() {
                Err(None)
            } else if own == change.before {
                Ok(change.after.clone())
            } else {
                let mut intake = Intake::begin(store)?;
                let merged = merge_file(&mut intake, [&change.before, &change.after, &own])?;
                intake.flush().map(|()| merged.map(Some))?
            };
            match merged {
                Ok(entry) => {
                    former.iter().for_each(|former| self.put(former, None));
                    self.put(&change.path, entry);
                }
                Err(_) => refused.extend(former.into_iter().chain([change.path])),
            }
        }
        Ok(refused)
    }

    /// What each file that has another path in `other` is called here.
    fn names_of_renamed(&self, store: &Store, other: &Self) -> Result<HashMap<RelativePath, RelativePath>> {
        let changes = store.read(|db| with_renames(db, FileChange::between(Some(self), Some(other))?))?;
        Ok(changes.into_iter().filter_map(|(former, change)| Some((change.path, former?))).collect())
    }
}

/// Takes `current` the way from `before` to `after`.
pub(super) fn merge_file(intake: &mut Intake, sides: [&Option<Entry>; 3]) -> Result<Merged<Entry>> {
    merge_file_settling(intake, sides, Conflicts::Refuse)
}

pub(super) fn merge_file_settling(
    intake: &mut Intake,
    sides: [&Option<Entry>; 3],
    conflicts: Conflicts,
) -> Result<Merged<Entry>> {
    let as_file = |entry: &Option<Entry>| match entry {
        Some(Entry::File { mode, hash }) => Some((*mode, *hash)),
        _ => None,
    };
    let [Some((old_mode, old)), Some((new_mode, new)), Some((own_mode, own))] = sides.map(as_file) else {
        return Ok(Err(None));
    };
    let mode = if own_mode == old_mode { new_mode } else { own_mode };
    let hash = if own == old {
        new
    } else if new == old || new == own {
        own
    } else {
        intake.flush()?;
        let previous = Some(own);
        let [old, new, own] = intake.store.read(|db| Ok([db.blob(&old)?, db.blob(&new)?, db.blob(&own)?]))?;
        if [&old, &new, &own].iter().any(|content| content.contains(&0)) {
            return Ok(Err(None));
        }
        match text::merge_settling(&old, &own, &new, conflicts) {
            Ok(merged) => intake.add(&merged, previous)?,
            Err(line) => return Ok(Err(Some(line))),
        }
    };
    Ok(Ok(Entry::File { mode, hash }))
}
