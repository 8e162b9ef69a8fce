//! What the person or another program changed during some steps, in a form that can be made again on other files.

use std::collections::HashSet;

use super::authors::{Author, ask_between};
use super::run::{Edit, Run};
use crate::record::Source;
use crate::store::{Checkpoint, CheckpointId, Store};
use crate::workspace::{FileChange, Files, rewrites_on};
use crate::{Result, rebuild};

pub struct OwnChange {
    /// The step that saw it.
    pub step: Checkpoint,
    /// Else it may as well be another program's.
    pub is_by_person: bool,
    /// It came after the agent had left a command running, in the same turn.
    pub is_beside_job: bool,
    pub files: Vec<FileChange>,
}

/// Of the steps from `first` to `last` of an agent's run, oldest first. Not for use inside a transaction.
pub fn own_changes(store: &Store, first: CheckpointId, last: CheckpointId) -> Result<Vec<OwnChange>> {
    if store.read(|db| Source::of(db, &db.checkpoint(last)?.session_id))?.is_none() {
        return Ok(Vec::new());
    }
    let seen = ask_between(store, first, last, |run| {
        let is_wanted = |edit: &&Edit| edit.author.is_other() || edit.author == Author::Restore;
        let of_step = |edits: &[Edit]| {
            let Edit { step, author, .. } = *edits.iter().find(is_wanted)?;
            let paths: HashSet<_> = edits.iter().filter(is_wanted).map(|edit| edit.path.clone()).collect();
            Some((run.reading.step(step).clone(), author, has_job(&run, step), paths))
        };
        Vec::from_iter(run.edits.chunk_by(|a, b| a.step == b.step).filter_map(of_step))
    })?;
    let has_restores = seen.iter().any(|(_, author, ..)| *author == Author::Restore);
    let rewrites = if has_restores { store.read(|db| rewrites_on(db, &db.lineage_of(last)?))? } else { Vec::new() };
    let mut all = Vec::new();
    for (step, author, has_job, paths) in seen {
        let (before, mut after) = rebuild::ends(store, step.parent_id, step.id)?;
        if author == Author::Restore {
            // What it found had not been saved.
            let found = rewrites.iter().find(|rewrite| rewrite.step.index() == step.index);
            after = found.map(|rewrite| store.read(|db| Files::load(db, rewrite.before))).transpose()?;
            after = after.map(|files| files.at_position(step.index));
        }
        let (Some(before), Some(after)) = (before, after) else { continue };
        let mut files = FileChange::between(Some(&before), Some(&after))?;
        files.retain(|file| author == Author::Restore || paths.contains(file.path.as_str()));
        let is_by_person = author != Author::NoTool;
        all.push(OwnChange { step, is_by_person, is_beside_job: has_job && !is_by_person, files });
    }
    all.retain(|change| !change.files.is_empty());
    Ok(all)
}

fn has_job(run: &Run, step: usize) -> bool {
    let start = run.turn_at(step).map_or(0, |turn| *run.turns[turn].steps.start());
    run.acts_in(&(start..=step)).iter().any(|act| act.call.is_in_background())
}
