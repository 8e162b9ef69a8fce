//! A message with what its transcript says around it, and what tells it from any other.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{Block, Message, Role, Usage};
use crate::time::Time;
use crate::value::{Json, Value};
use crate::{Result, bail};

#[derive(Debug, Clone)]
pub struct Item {
    /// Held as text, and known to have a role.
    json: Value,
    /// When it was complete. The time inside a reply is when the model was asked.
    pub written_at: Option<Time>,
    /// The model chosen just before it.
    pub model: Option<String>,
    /// What was spent beside the replies.
    pub other_usage: Usage,
    /// What the whole session has cost by now, where the agent gives no price for each reply.
    pub total_cost: f64,
    pub facts: Facts,
}

/// What goes to a message's checkpoint, and not into the state.
#[derive(Debug, Clone, Default)]
pub struct Facts {
    /// For a compaction: the index of the first message that the model still sees.
    pub kept_from: Option<usize>,
    /// The sessions of the subagents that it started or heard from.
    pub links: Vec<String>,
    /// What the model was also given or how it was asked, as the agent's adapter notes it for a fork. One that
    /// starts with `editOf`, the index of an earlier message, changes what the model sees of that.
    pub asides: Vec<Value>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fingerprint {
    /// The same in a stream and in a file, and while a reply grows.
    pub identity: u64,
    /// Whether it has a time or an id of its own. Else another message in the same words has its identity too.
    pub is_unique: bool,
    /// Of two tellings of one message, the greater knows more: its count of blocks, whether it is dated, its size.
    pub fullness: (usize, bool, usize),
}

impl Item {
    pub fn new(message: Json) -> Result<Self> {
        let has_role = message.text().starts_with(r#"{"role":""#) || Message::parse(message.text()).is_some();
        if !has_role {
            bail!(InvalidTranscript, "The message has no role");
        }
        Ok(Self::holding(Value::adopt(message)?))
    }

    /// `None` for a value in a state's `messages` that is no message.
    pub fn stored(message: &Value) -> Option<Self> {
        let text = message.json();
        Message::parse(&text).map(|_| Self::holding(Value::raw(&text)))
    }

    fn holding(json: Value) -> Self {
        let (other_usage, facts) = (Usage::default(), Facts::default());
        Self { json, written_at: None, model: None, other_usage, total_cost: 0.0, facts }
    }

    /// Takes the message of a later telling, and keeps what is known around it.
    pub fn retell(&mut self, later: Self) {
        self.json = later.json;
        self.written_at = later.written_at.or(self.written_at);
    }

    pub fn json(&self) -> &Value {
        &self.json
    }

    /// Each call scans the message's text.
    pub fn message(&self) -> Message<'_> {
        self.json.unparsed().and_then(Message::parse).unwrap_or_else(Message::blank)
    }

    /// The run's usage once this is added to `before`. `message` is this item's.
    pub fn usage_after(&self, message: &Message, before: Usage) -> Usage {
        let after = before + message.usage() + self.other_usage;
        Usage { cost: after.cost.max(self.total_cost), ..after }
    }
}

impl Facts {
    /// How many there are that a stored step is written again for. Most asides are not worth its id.
    pub fn count(&self) -> usize {
        let edits = self.asides.iter().filter(|aside| aside.json().starts_with(r#"{"editOf":"#));
        self.links.len() + edits.count() + usize::from(self.kept_from.is_some())
    }

    /// A reader that starts at a message has not seen the asides before it.
    pub fn completed_by(self, other: &Self) -> Self {
        let has_more_asides = other.asides.len() >= self.asides.len();
        let asides = if has_more_asides { &other.asides } else { &self.asides }.clone();
        Self { asides, ..if other.count() >= self.count() { other.clone() } else { self } }
    }
}

impl Message<'_> {
    pub fn fingerprint(&self) -> Fingerprint {
        let fields = &self.fields;
        let text = |json: Option<Json<'_>>| json.map_or(0, |json| xxh3_64_with_seed(json.text().as_bytes(), 0));
        // pi stamps a note anew when it writes it to the session file.
        let stamp = if self.role == Role::Note { None } else { fields.time };
        let parts = match (fields.own_id, self.blocks.first()) {
            (None, _) => [stamp, fields.call_id, fields.content, fields.summary, fields.command].map(text),
            // A gateway may give every reply one id, so how it starts counts too.
            (id, Some(Block::Call(call))) => [text(id), xxh3_64_with_seed(call.id.as_bytes(), 0), 0, 0, 0],
            (id, Some(Block::Thinking(thought))) => [id, Some(*thought), None, None, None].map(text),
            (id, _) => [id, self.texts().next(), fields.command, None, None].map(text),
        };
        Fingerprint {
            identity: parts.iter().fold(text(fields.role), |seed, part| xxh3_64_with_seed(&part.to_le_bytes(), seed)),
            is_unique: fields.own_id.or(stamp).is_some(),
            fullness: (self.blocks.len(), fields.time.is_some(), self.size),
        }
    }
}
