//! Undoing one step's file changes while keeping the later ones, by three-way merge.

use super::intake::Intake;
use super::plan::{Wanted, inspect};
use super::restore::{Change, Restored};
use super::tree::Difference;
use super::{Entry, Files, Skipped};
use crate::store::{CheckpointId, Store};
use crate::{Result, bail, error};

/// On a conflict it names the files and changes nothing.
pub fn revert(store: &Store, id: CheckpointId, is_dry_run: bool) -> Result<Restored> {
    let (earlier, later) = store.read(|db| {
        let later = Files::required_at(db, id)?;
        let earlier = db.checkpoint(id)?.parent_id.map(|parent| Files::at(db, parent)).transpose()?.flatten();
        let earlier = earlier.filter(|earlier| earlier.workspace(store) == later.workspace(store));
        let unknown = || {
            error!(
                NotFound,
                "Checkpoint #{} has the first snapshot of its workspace, so what it changed is unknown",
                id.index() + 1
            )
        };
        Ok((earlier.ok_or_else(unknown)?, later))
    })?;
    // A file that only came into view, or went out of it, was not changed by the step.
    let is_real = |Difference { path, before, after }: &Difference| match (before, after) {
        (None, Some(entry)) => !earlier.is_blind_to(path, entry.is_folder()),
        (Some(entry), None) => !later.is_blind_to(path, entry.is_folder()),
        _ => true,
    };
    let differences: Vec<_> = earlier.tree.differences(&later.tree)?.into_iter().filter(is_real).collect();
    let change = Change::begin(store, id, &later, is_dry_run)?;
    change.run(&format!("Reverted the files of {}", change.target_name()), |now, intake| {
        let found = inspect(&change.root, differences.iter().map(|difference| &difference.path), intake)?;
        let (mut wanted, mut conflicts, mut skipped) = (Wanted::new(), Vec::new(), Vec::new());
        for Difference { path, before, after } in &differences {
            let is_folder = |entry: &Option<Entry>| entry.as_ref().is_none_or(Entry::is_folder);
            let reverted = match &found[path] {
                Ok(current) if current == before => continue,
                Ok(Some(current)) if before.is_none() && now.rules().covers(path, current.is_folder()) => {
                    skipped.push(Skipped { path: path.to_string(), reason: "it is ignored now".into() });
                    continue;
                }
                Ok(current) if current == after => Some(before.clone()),
                Ok(current) if [before, after, current].into_iter().all(is_folder) => continue,
                Ok(current) => merge(store, intake, [before, after, current])?.map(Some),
                Err(_) => None,
            };
            // A later step may have put a file or a link where the path needs a folder.
            let is_blocked = path
                .ancestors()
                .any(|folder| !wanted.contains_key(&folder) && !found[&folder].as_ref().is_ok_and(is_folder));
            match reverted {
                Some(entry) if !is_blocked => _ = wanted.insert(path.clone(), entry),
                _ => conflicts.push(path.as_str()),
            }
        }
        if !conflicts.is_empty() {
            bail!(
                Conflict,
                "Nothing was changed: later edits conflict with reverting #{} in {}",
                id.index() + 1,
                conflicts.join(", ")
            );
        }
        Ok((wanted, found, skipped))
    })
}

/// Applies the way from `after` back to `before` to `current`. Nothing on a conflict.
fn merge(store: &Store, intake: &mut Intake, [before, after, current]: [&Option<Entry>; 3]) -> Result<Option<Entry>> {
    let as_file =
        |entry: &Option<Entry>| if let Some(Entry::File { mode, hash }) = entry { Some((*mode, *hash)) } else { None };
    let (Some(before), Some(after), Some(current)) = (as_file(before), as_file(after), as_file(current)) else {
        return Ok(None);
    };
    let mode = if current.0 == after.0 { before.0 } else { current.0 };
    let hash = if current.1 == after.1 {
        before.1
    } else if before.1 == after.1 || before.1 == current.1 {
        current.1
    } else {
        intake.flush()?;
        let [before, after, current] =
            store.read(|db| Ok([db.blob(&before.1)?, db.blob(&after.1)?, db.blob(&current.1)?]))?;
        let is_text = [&before, &after, &current].iter().all(|content| !content.contains(&0));
        let Some(Some(merged)) = is_text.then(|| super::text::merge(&after, &current, &before)) else {
            return Ok(None);
        };
        intake.add(&merged)?
    };
    Ok(Some(Entry::File { mode, hash }))
}
