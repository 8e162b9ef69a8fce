//! A few numbers for each checkpoint of a branch. They are read once, and extended as the branch grows.

use std::collections::HashMap;
use std::sync::Arc;

use super::Mark;
use crate::Result;
use crate::agents::Usage;
use crate::store::{Branch, Checkpoint, CheckpointId, Reader, Replayed};
use crate::time::Time;
use crate::value::{Json, Value};

/// The tracks of the session last asked about, by branch.
#[derive(Default)]
pub struct Tracks {
    session: String,
    by_branch: HashMap<Arc<str>, Track>,
}

/// A branch's own checkpoints.
pub struct Track {
    /// Tells the branch from a later one of the same name.
    identity: Option<(CheckpointId, Time)>,
    pub start: usize,
    pub points: Vec<Point>,
    pub marks: Vec<(usize, Mark)>,
    pub visits: Vec<Visit>,
}

/// As of one checkpoint.
#[derive(Clone, Copy, Default)]
pub struct Point {
    pub time: Time,
    /// The state's `usage`, which sums the run so far.
    usage: Usage,
    /// The tokens that the model was last given.
    pub context: u64,
    pub state_bytes: usize,
}

/// A checkpoint that belongs to a task, an agent or a subagent.
pub struct Visit {
    pub index: usize,
    pub mark: Option<Mark>,
    pub lane: String,
    pub session: Option<String>,
}

impl Tracks {
    /// Brings every branch of the session up to date.
    pub fn update(&mut self, db: &Reader, session: &str) -> Result<()> {
        let mut known = std::mem::take(&mut self.by_branch);
        if self.session != session {
            known.clear();
            self.session = session.into();
        }
        // A branch comes after the one that it forks from.
        for branch in db.branches(session)? {
            let at_fork = branch.fork.map(|fork| db.checkpoint(fork)).transpose()?;
            let at_fork = at_fork.and_then(|fork| self.point(&fork)).unwrap_or_default();
            let track = Track::extended(known.remove(&branch.name), db, &branch, at_fork)?;
            self.by_branch.insert(branch.name, track);
        }
        Ok(())
    }

    pub fn get(&self, branch: &str) -> Option<&Track> {
        self.by_branch.get(branch)
    }

    pub fn all(&self) -> impl Iterator<Item = (&Arc<str>, &Track)> {
        self.by_branch.iter()
    }

    pub fn point(&self, checkpoint: &Checkpoint) -> Option<Point> {
        let track = self.get(&checkpoint.branch).filter(|_| *checkpoint.session_id == self.session)?;
        track.points.get(checkpoint.index.checked_sub(track.start)?).copied()
    }
}

impl Track {
    fn extended(known: Option<Self>, db: &Reader, branch: &Branch, at_fork: Point) -> Result<Self> {
        let (lineage, start) = (db.lineage(&branch.session, &branch.name)?, branch.start());
        let identity = lineage.id_at(start).map(|first| (first, branch.created_at));
        let fresh = || Self { identity, start, points: Vec::new(), marks: Vec::new(), visits: Vec::new() };
        let mut track = known.filter(|known| known.identity == identity).unwrap_or_else(fresh);
        let unread = start + track.points.len()..lineage.len();
        if !unread.is_empty() {
            db.replay(&lineage, unread, |step| track.take(&step, at_fork))?;
        }
        Ok(track)
    }

    fn take(&mut self, step: &Replayed, at_fork: Point) -> Result<()> {
        let Checkpoint { index, created_at: time, meta, .. } = step.checkpoint()?;
        self.points.push(self.points.last().unwrap_or(&at_fork).next(step.state, time)?);
        let mark = Mark::of(&meta.event);
        self.marks.extend(mark.map(|mark| (index, mark)));
        let (node, agent) = (meta.node_id.as_ref().map(Value::describe), meta.agent_id.as_ref().map(Value::describe));
        if let Some(worker) = meta.linked_session.clone().or(agent) {
            self.visits.push(Visit { index, mark, lane: node.unwrap_or(worker), session: meta.linked_session });
        }
        Ok(())
    }
}

impl Point {
    pub fn tokens(&self) -> u64 {
        prompt_tokens(&self.usage).saturating_add(self.usage.output)
    }

    pub fn cost(&self) -> f64 {
        self.usage.cost
    }

    fn next(&self, state: &Value, time: Time) -> Result<Self> {
        let usage = usage_in(state)?.unwrap_or_default();
        let added = prompt_tokens(&usage).saturating_sub(prompt_tokens(&self.usage));
        // The sum can also grow by what was spent beside the replies, so a reply's own figure comes first.
        let context = if added == 0 { self.context } else { last_prompt_tokens(state)?.unwrap_or(added) };
        Ok(Self { time, usage, context, state_bytes: state.size() })
    }
}

fn last_prompt_tokens(state: &Value) -> Result<Option<u64>> {
    let messages = state.field("messages").unwrap_or_default();
    Ok(messages.items().last().map(usage_in).transpose()?.flatten().as_ref().map(prompt_tokens))
}

fn usage_in(holder: &Value) -> Result<Option<Usage>> {
    holder.field("usage").map(|usage| Json::parse(&usage.json()).map(Usage::parse)).transpose()
}

fn prompt_tokens(usage: &Usage) -> u64 {
    usage.input.saturating_add(usage.cache_read).saturating_add(usage.cache_write)
}
