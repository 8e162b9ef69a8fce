//! Who changed a file. A step's snapshot has all that changed since the one before, whoever did it.

use std::collections::{BTreeSet, HashSet};
use std::ops::RangeInclusive;
use std::path::Path;

use itertools::Itertools;

use super::named::Unseen;
use super::other_runs::{OtherEdit, other_edits_before};
use super::reading::Reading;
use super::run::Run;
use crate::Result;
use crate::conversation::{Message, Role};
use crate::rebuild::History;
use crate::record::Source;
use crate::store::{Checkpoint, CheckpointId, MAIN, Meta, Reader, Store, event};
use crate::value::Value;
use crate::workspace::{FileChange, Past, RelativePath};

const BY_HAND: &str = "Saved by hand";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Author {
    /// The step's tool or subagent, or the program that saved the step.
    Step,
    /// The person, before that prompt or that snapshot.
    Person,
    /// No tool can have done it: the person did during the turn, or another program.
    NoTool,
    /// The step is a restore or a revert.
    Restore,
    /// The step holds nothing but files, of which it is not known whose they are.
    Apart,
}

/// Who else than its agent has a part in a step's changes.
#[derive(Default)]
pub struct Outsiders {
    /// It is a prompt or a snapshot by hand, and all of them are the person's edits from before it.
    pub is_by_person: bool,
    /// The files that no tool can have changed.
    pub by_no_tool: Vec<String>,
    pub other_edits: Vec<OtherEdit>,
}

/// Whether the step's file changes are the person's own. In an agent's run a prompt changes no file: its snapshot
/// holds what was edited since the last turn.
pub(super) fn is_by_person(db: &Reader, step: &Checkpoint) -> Result<bool> {
    Ok(holds_own_edits(step) && Source::of(db, &step.session_id)?.is_some())
}

/// For a snapshot of which all that is new is the person's.
pub fn saved_by_hand(summary: &str) -> Meta {
    Meta { reason: Some(Value::of(BY_HAND)), ..Meta::with_summary(event::SNAPSHOT, summary) }
}

fn holds_own_edits(Checkpoint { meta, .. }: &Checkpoint) -> bool {
    let is_by_hand = || meta.reason.as_ref().and_then(Value::as_str).is_some_and(|reason| reason == BY_HAND);
    meta.event == event::DECISION || meta.event == event::SNAPSHOT && is_by_hand()
}

/// Of the steps from `first` to `last` of one branch, with their rebuilt files. Not for use inside a transaction.
pub(super) fn ask_between<T>(
    store: &Store,
    first: CheckpointId,
    last: CheckpointId,
    ask: impl FnOnce(Run) -> T,
) -> Result<T> {
    let history = History::up_to(store, last)?;
    let past = history.as_ref().map(History::past);
    store.read(|db| ask_in((store, db), last, first.index()..=last.index(), past, ask))
}

/// Whether the session's rebuilt files show that it has or may have changed that file, or one in that folder, in its `unseen` lines.
pub fn has_changed_unseen(store: &Store, session: &str, unseen: &Unseen, path: &RelativePath) -> Result<bool> {
    let Some(last) = store.read(|db| db.lineage(session, MAIN))?.head() else { return Ok(false) };
    let history = History::up_to(store, last)?;
    let has_file = |past: &&Past| past.paths.keys().any(|file| file.is_within(path.as_str()));
    let Some(past) = history.as_ref().map(History::past).filter(has_file) else { return Ok(false) };
    let has_changed = |mut run: Run| {
        run.add_suspected_edits(past);
        let edits = run.edits.iter().filter(|edit| edit.author == Author::Step);
        let mut own = edits.filter(|edit| unseen.covers(run.reading.step(edit.step).created_at));
        own.any(|edit| Path::new(&edit.path).starts_with(path.as_str()))
    };
    store.read(|db| ask_in((store, db), last, 0..=last.index(), Some(past), has_changed))
}

impl Outsiders {
    /// Not for use inside a transaction.
    pub fn of(store: &Store, step: &Checkpoint, changes: &[FileChange]) -> Result<Self> {
        let changed = BTreeSet::from_iter(changes.iter().map(|change| change.path.to_string()));
        let is_by_person = store.read(|db| is_by_person(db, step))?;
        let mut paths = if is_by_person {
            Vec::from_iter(changed.clone())
        } else {
            changed_by(store, step.id, |author| author == Author::NoTool)?
        };
        paths.retain(|path| changed.contains(path));
        let disputed = changes.iter().filter(|change| change.is_disputed).map(|change| change.path.to_string());
        let open = Vec::from_iter(paths.iter().cloned().chain(disputed).unique());
        let other_edits = other_edits_before(store, step.id, &open)?;
        paths.retain(|path| !is_by_person && other_edits.iter().all(|edit| edit.path.as_str() != path));
        Ok(Self { is_by_person: is_by_person && other_edits.is_empty(), by_no_tool: paths, other_edits })
    }
}

/// The files that changed at that step through no tool, and at a prompt the person's own.
pub fn changed_by_others(store: &Store, step: CheckpointId) -> Result<Vec<String>> {
    changed_by(store, step, Author::is_other)
}

fn changed_by(store: &Store, step: CheckpointId, is_wanted: fn(Author) -> bool) -> Result<Vec<String>> {
    // A program's own saves have no other author, so their state is not read.
    if store.read(|db| Source::of(db, &db.checkpoint(step)?.session_id))?.is_none() {
        return Ok(Vec::new());
    }
    let edits = ask_between(store, step, step, |run| run.edits)?.into_iter();
    Ok(edits.filter(|edit| is_wanted(edit.author)).map(|edit| edit.path).collect())
}

/// `steps` are of the line that leads to `last`.
pub(super) fn ask_in<T>(
    (store, db): (&Store, &Reader),
    last: CheckpointId,
    steps: RangeInclusive<usize>,
    past: Option<&Past>,
    ask: impl FnOnce(Run) -> T,
) -> Result<T> {
    let reading = Reading::of(db, &db.lineage_of(last)?, steps.start().saturating_sub(1)..steps.end() + 1)?;
    let mut run = Run::of(store, db, &reading)?;
    past.into_iter().for_each(|past| run.add_rebuilt_edits(past));
    run.edits.retain(|edit| steps.contains(&edit.step));
    Ok(ask(run))
}

/// For one who asks about step after step, going back in time.
#[derive(Default)]
pub(super) struct Lookback {
    /// Up to a step, and how many.
    seen: Option<(CheckpointId, usize)>,
    by_no_tool: HashSet<(usize, String)>,
}

impl Lookback {
    /// Each look loads a whole conversation, so it takes in twice as many steps as the last.
    pub fn is_by_no_tool(
        &mut self,
        (store, db): (&Store, &Reader),
        step: CheckpointId,
        path: &str,
        past: Option<&Past>,
    ) -> Result<bool> {
        let covers = |(last, count): (CheckpointId, usize)| {
            step.is_on_line_of(last) && last.index().checked_sub(step.index()).is_some_and(|back| back < count)
        };
        if !self.seen.is_some_and(covers) {
            let count = self.seen.map_or(1, |(_, count)| count.saturating_mul(2));
            let steps = step.index().saturating_sub(count - 1)..=step.index();
            let edits = ask_in((store, db), step, steps, past, |run| run.edits)?;
            let by_no_tool = edits.into_iter().filter(|edit| edit.author == Author::NoTool);
            self.by_no_tool = by_no_tool.map(|edit| (edit.step, edit.path)).collect();
            self.seen = Some((step, count));
        }
        Ok(self.by_no_tool.contains(&(step.index(), path.into())))
    }
}

impl Author {
    /// Whether it is known not to be the agent.
    pub fn is_other(self) -> bool {
        matches!(self, Self::Person | Self::NoTool)
    }
}

impl Run<'_> {
    /// Of each of the files that changed at that step.
    pub(super) fn authors(&self, step: &Checkpoint, changed: &[&str]) -> Vec<Author> {
        // What a background subagent changed is a snapshot too, which names it.
        let all = match &*step.meta.event {
            _ if !step.meta.links().is_empty() => Author::Step,
            _ if self.is_agents && holds_own_edits(step) => Author::Person,
            event::ROLLBACK => Author::Restore,
            event::SNAPSHOT => Author::Apart,
            _ if !self.is_agents => Author::Step,
            _ if let Some(own) = self.within_reach(step, changed) => {
                let author =
                    |path: &&str| if own.iter().any(|own| own == path) { Author::Step } else { Author::NoTool };
                return changed.iter().map(author).collect();
            }
            _ => Author::Step,
        };
        vec![all; changed.len()]
    }

    /// All the files that the agent can have changed at that step. `None` if it may have changed any.
    fn within_reach(&self, step: &Checkpoint, changed: &[&str]) -> Option<Vec<String>> {
        let (last, earlier) = self.reading.messages_at(step.index)?.split_last()?;
        let text = last.json();
        let message = Message::parse(&text)?;
        if message.role == Role::Assistant {
            // A reply that was cut off may be the first that is seen of a tool's work.
            return [event::NODE_COMPLETE, event::AGENT_COMPLETE].contains(&&*step.meta.event).then(Vec::new);
        }
        let result = message.result().filter(|_| message.role == Role::ToolResult)?;
        let is_reply = |text: &str| Message::parse(text).is_some_and(|it| it.role == Role::Assistant);
        let reply = earlier.iter().rev().map(Value::json).find(|text| is_reply(text))?;
        let reply = Message::parse(&reply).filter(|it| it.calls().any(|call| call.id == result.call.id))?;
        let mut all = Vec::new();
        // Its calls may have run side by side.
        for call in reply.calls() {
            let paths = call.only_writes(Path::new(""))?;
            let paths = Vec::from_iter(paths.iter().map(|path| self.place(&path.to_string_lossy())));
            match &paths[..] {
                [_, ..] if call.id != result.call.id => {}
                // An agent refuses to edit a file that has changed since it was read.
                [_] if result.has_failed => continue,
                // It has written through a link, or under another spelling.
                _ if !result.has_failed && paths.iter().any(|path| !changed.contains(&&**path)) => return None,
                _ => {}
            }
            all.extend(paths);
        }
        Some(all)
    }
}
