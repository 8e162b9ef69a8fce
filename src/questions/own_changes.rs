//! What the person or another program changed during some steps, in a form that can be made again on other files.

use std::collections::HashSet;

use super::authors::{Author, ask_between};
use super::run::{Edit, Run};
use crate::record::Source;
use crate::store::{Checkpoint, CheckpointId, Lineage, Store, event};
use crate::workspace::{FileChange, Files, rewrites_on};
use crate::{Result, rebuild};

/// Lines that went on from one another's files are followed back this far.
const MOST_LINES: usize = 8;

type Changes = (Vec<OwnChange>, Vec<Edit>);

pub struct OwnChange {
    /// The step that saw it.
    pub step: Checkpoint,
    pub cause: Cause,
    /// What it was made on.
    pub before: Files,
    pub files: Vec<FileChange>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    Edit,
    /// What a restore or a revert itself did.
    Restore,
    /// It came during a turn, so it may as well be another program's.
    Unseen,
    /// The same, after the agent had left a command running.
    BesideJob,
}

/// Of the steps from `first` to `last` of an agent's run, oldest first. Not for use inside a transaction.
pub fn own_changes(store: &Store, first: CheckpointId, last: CheckpointId) -> Result<Vec<OwnChange>> {
    Ok(own_changes_and_edits(store, first, last)?.0)
}

/// Beside them, all that those steps changed, whoever did it.
pub fn own_changes_and_edits(store: &Store, first: CheckpointId, last: CheckpointId) -> Result<Changes> {
    changes_within(store, first, last, MOST_LINES)
}

fn changes_within(store: &Store, first: CheckpointId, last: CheckpointId, lines: usize) -> Result<Changes> {
    if lines == 0 || store.read(|db| Source::of(db, &db.checkpoint(last)?.session_id))?.is_none() {
        return Ok(Default::default());
    }
    let (seen, edits) = ask_between(store, first, last, |run| {
        let of_step = |step: &Checkpoint| {
            let edits = run.edits_in(&(step.index..=step.index)).iter().filter(|edit| edit.author != Author::Step);
            // A restore that leaves the files of the step before it may yet have found others.
            let is_restore = step.meta.event == event::ROLLBACK;
            let author = if is_restore { Author::Restore } else { edits.clone().next()?.author };
            let paths: HashSet<_> = edits.map(|edit| edit.path.clone()).collect();
            Some((step.clone(), author, has_job(&run, step.index), paths))
        };
        let steps = run.reading.steps.iter().filter(|step| step.index >= first.index());
        (Vec::from_iter(steps.filter_map(of_step)), run.edits)
    })?;
    let line = store.read(|db| db.lineage_of(last))?;
    let has_restores = seen.iter().any(|(_, author, ..)| *author == Author::Restore);
    let rewrites = if has_restores { store.read(|db| rewrites_on(db, &line))? } else { Vec::new() };
    let mut all = Vec::new();
    for (step, author, has_job, paths) in seen {
        let (Some(mut before), Some(after)) = rebuild::ends(store, step.parent_id, step.id)? else { continue };
        let mut changes = Vec::new();
        match author {
            Author::Apart => {
                let Some((brought, edits)) = brought_by(store, &step, &line, lines)? else { continue };
                // Rebuilt files are only some, so the other line may not have seen all that the person did.
                let seen = brought.iter().flat_map(|change| &change.files).map(|file| file.path.as_str());
                let by_agent = edits.iter().filter(|edit| edit.author == Author::Step).map(|edit| &*edit.path);
                let explained: HashSet<_> = seen.chain(by_agent).collect();
                let mut rest = OwnChange::between(&step, Cause::Edit, before, &after)?;
                rest.files.retain(|file| !explained.contains(file.path.as_str()));
                changes.extend(brought.into_iter().chain([rest]));
            }
            Author::Restore => {
                // What it found had not been saved.
                if let Some(rewrite) = rewrites.iter().find(|rewrite| rewrite.step.index() == step.index) {
                    let found = store.read(|db| Files::load(db, rewrite.before))?.at_position(step.index);
                    all.push(OwnChange::between(&step, Cause::Edit, before, &found)?);
                    before = found;
                }
                all.push(OwnChange::between(&step, Cause::Restore, before, &after)?);
            }
            Author::NoTool if has_job => changes.push(OwnChange::between(&step, Cause::BesideJob, before, &after)?),
            Author::NoTool => changes.push(OwnChange::between(&step, Cause::Unseen, before, &after)?),
            Author::Person | Author::Step => changes.push(OwnChange::between(&step, Cause::Edit, before, &after)?),
        }
        changes.iter_mut().for_each(|change| change.files.retain(|file| paths.contains(file.path.as_str())));
        all.extend(changes);
    }
    all.retain(|change| !change.files.is_empty());
    Ok((all, edits))
}

/// Those on the line whose files that step has kept, after a rewind or an adoption, and all edits there. `line` is the
/// step's own.
fn brought_by(store: &Store, step: &Checkpoint, line: &Lineage, lines: usize) -> Result<Option<Changes>> {
    let left = step.meta.target();
    // That line may have been deleted since.
    let Some((left, other)) = left.and_then(|id| Some((id, store.read(|db| db.lineage_of(id)).ok()?))) else {
        return Ok(None);
    };
    let parting = (0..=left.index()).find(|position| !other.shares_step(line, *position));
    let Some(first) = parting.and_then(|position| other.id_at(position)).filter(|_| lines > 1) else { return Ok(None) };
    let (changes, edits) = changes_within(store, first, left, lines - 1)?;
    let changes = changes.into_iter().filter(|it| it.cause != Cause::Restore);
    Ok(Some((changes.map(|change| OwnChange { step: step.clone(), ..change }).collect(), edits)))
}

impl OwnChange {
    fn between(step: &Checkpoint, cause: Cause, before: Files, after: &Files) -> Result<Self> {
        Ok(Self { step: step.clone(), cause, files: FileChange::between(Some(&before), Some(after))?, before })
    }
}

fn has_job(run: &Run, step: usize) -> bool {
    let start = run.turn_at(step).map_or(0, |turn| *run.turns[turn].steps.start());
    run.acts_in(&(start..=step)).iter().any(|act| act.call.is_in_background())
}
