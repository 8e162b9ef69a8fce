//! A stretch of a branch, read once: its steps, and each message at the step that brought it.

use std::collections::HashSet;
use std::ops::Range;

use xxhash_rust::xxh3::xxh3_64;

use crate::Result;
use crate::conversation::{Message, Usage, message_list};
use crate::store::{Checkpoint, Lineage, Reader};
use crate::value::{Json, Value};

#[derive(Default)]
pub struct Reading {
    pub steps: Vec<Checkpoint>,
    pub said: Vec<Said>,
    /// What the recorder has counted by the end of each step that changed it, and first by the step before these.
    pub totals: Vec<(usize, Usage)>,
    /// Where the agent worked. Empty if the state does not say.
    pub cwd: String,
    /// The messages of the latest state.
    held: Vec<Value>,
    /// The list that they are from, if it was never edited. Holding an edited one would make the next edit copy it.
    unparsed: Option<Value>,
}

pub struct Said {
    pub step: usize,
    /// Its index in that step's messages.
    pub place: usize,
    /// Held as text.
    json: Value,
}

impl Said {
    pub fn text(&self) -> &str {
        self.json.unparsed().unwrap_or_default()
    }
}

impl Reading {
    pub fn of(db: &Reader, lineage: &Lineage, positions: Range<usize>) -> Result<Self> {
        let count = positions.end.min(lineage.len()).saturating_sub(positions.start);
        let mut reading = Self { steps: Vec::with_capacity(count), ..Self::default() };
        let (first, mut last_total) = (positions.start, Value::null());
        db.replay(lineage, first.saturating_sub(1)..positions.end, |step| {
            let position = step.id.index();
            let state = step.state;
            if reading.cwd.is_empty() && reading.steps.is_empty() {
                reading.cwd = state.field("cwd").unwrap_or_default().as_str().unwrap_or_default().into();
            }
            // Only the recorder's `usage` is known to be a running total.
            if let Some(total) = state.field("filesCreated").and_then(|_| state.field("usage"))
                && !total.is_same(&last_total)
            {
                reading.totals.push((position, Usage::parse(Json::trusted(&total.json()))));
                last_total = total;
            }
            reading.take_messages(position, message_list(state));
            if position < first {
                reading.said.clear();
            } else {
                reading.steps.push(step.checkpoint()?);
            }
            Ok(())
        })?;
        Ok(reading)
    }

    pub fn step(&self, position: usize) -> &Checkpoint {
        &self.steps[position - self.steps[0].index]
    }

    /// The messages of the last step.
    pub fn last_messages(&self) -> &[Value] {
        &self.held
    }

    /// Those up to the one that the step brought, in a run whose list only grows. Nothing if it brought none.
    pub fn messages_at(&self, step: usize) -> Option<&[Value]> {
        let last = self.said[..self.said.partition_point(|said| said.step <= step)].last()?;
        if last.step == step { self.held.get(..=last.place) } else { None }
    }

    /// An agent's list only grows. A program's may also lose messages, or have its last one filled in.
    fn take_messages(&mut self, step: usize, list: Value) {
        if self.unparsed.as_ref().is_some_and(|earlier| earlier.is_same(&list)) {
            return;
        }
        let (messages, count) = (list.items(), self.held.len());
        let is_kept = |place: usize| messages.get(place).is_some_and(|message| is_same(message, &self.held[place]));
        let mut known = HashSet::new();
        if count > 0 && !is_kept(count - 1) {
            let kept = (0..count).take_while(|place| is_kept(*place)).count();
            known.extend(self.held.drain(kept..).map(|gone| xxh3_64(gone.json().as_bytes())));
            let role = |text: &str| Message::parse(text).map(|message| message.role);
            if kept + 1 == count
                && let Some(retold) = messages.get(kept)
            {
                self.said.pop_if(|last| last.place == kept && role(&retold.json()) == role(last.text()));
            }
        }
        for (place, message) in messages.iter().enumerate().skip(self.held.len()) {
            self.held.push(message.clone());
            if known.is_empty() || !known.contains(&xxh3_64(message.json().as_bytes())) {
                let json = if message.unparsed().is_some() { message.clone() } else { Value::raw(&message.json()) };
                self.said.push(Said { step, place, json });
            }
        }
        self.unparsed = list.unparsed().map(|_| list.clone());
    }
}

fn is_same(message: &Value, earlier: &Value) -> bool {
    message.is_same(earlier) || message.json() == earlier.json()
}
