//! A transcript of any agent, as a tree of messages.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Message, Usage};
use crate::lines::Line;
use crate::store::{Reader, SnapshotId, Writer};
use crate::time::Time;
use crate::value::MAX_STATE_BYTES;
use crate::{Error, Result, bail};

const SOURCE: &str = "source";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Agent {
    Pi,
    ClaudeCode,
    PiCrew,
}

/// Where a session came from. One that a program saved through the library has none.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Source {
    pub agent: Agent,
    /// The transcript, if there is a file.
    pub path: Option<PathBuf>,
    /// For a subagent or a worker: the session that started it.
    pub parent: Option<String>,
    /// What its parent calls it: a task's id or description.
    pub label: Option<String>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Skipped {
    /// From 1.
    pub line: usize,
    pub reason: String,
}

/// A message, and what the transcript says around it.
#[derive(Debug, Clone)]
pub struct Item {
    pub message: Message,
    /// When it was complete. The time inside a reply is when the model was asked.
    pub written_at: Option<Time>,
    /// The model chosen just before it.
    pub model: Option<String>,
    /// What was spent beside the replies.
    pub other_usage: Usage,
    /// For a compaction: the index of the first message that the model still sees.
    pub kept_from: Option<usize>,
    pub linked_session: Option<String>,
}

#[derive(Clone)]
pub(super) struct Node {
    pub parent: Option<usize>,
    /// Its index among the messages of its branch.
    pub depth: usize,
    /// Of it and its ancestors.
    bytes: usize,
    pub item: Item,
}

#[derive(Clone)]
pub struct Transcript {
    pub session_id: String,
    pub source: Source,
    pub started_at: Option<Time>,
    pub cwd: Option<String>,
    pub model: Option<String>,
    /// The files that it started with.
    pub files: Option<SnapshotId>,
    /// A parent comes before its children.
    pub(super) nodes: Vec<Node>,
    /// The end of the line that becomes `main`.
    pub leaf: Option<usize>,
    pub skipped: Vec<Skipped>,
    /// Its subagents, each a session of its own.
    pub linked: Vec<Transcript>,
}

impl Skipped {
    /// Reads a line, or says why it is skipped.
    pub fn unless<'a, T>(line: &Line<'a>, read: impl FnOnce(&'a str) -> Result<T>) -> std::result::Result<T, Self> {
        // The parser saw one line, so its own line number would mislead.
        let reason = |error: Error| error.cause.replace(" at line 1 column ", " at column ");
        let outcome = line.text.map_err(|bad| bad.to_string()).and_then(|text| read(text).map_err(reason));
        outcome.map_err(|reason| Self { line: line.number, reason })
    }
}

impl Source {
    pub fn new(agent: Agent, path: Option<&Path>) -> Self {
        // JSON cannot hold a path that is not Unicode.
        Self { agent, path: path.and_then(Path::to_str).map(Into::into), parent: None, label: None }
    }

    pub fn of(db: &Reader, session: &str) -> Result<Option<Self>> {
        db.record(session, SOURCE, "")
    }

    pub fn save(&self, tx: &mut Writer, session: &str) -> Result<()> {
        tx.put_record(session, SOURCE, "", self)
    }
}

impl From<Message> for Item {
    fn from(message: Message) -> Self {
        let (written_at, model, other_usage, kept_from, linked_session) = Default::default();
        Self { message, written_at, model, other_usage, kept_from, linked_session }
    }
}

impl Item {
    pub fn time(&self) -> Option<Time> {
        self.written_at.or(self.message.time)
    }
}

impl Transcript {
    pub fn new(session_id: String, source: Source) -> Self {
        let (started_at, cwd, model, files, nodes, leaf, skipped, linked) = Default::default();
        Self { session_id, source, started_at, cwd, model, files, nodes, leaf, skipped, linked }
    }

    /// Adds a message after `parent`, and returns its place.
    pub fn add(&mut self, parent: Option<usize>, item: Item) -> Result<usize> {
        let (depth, bytes) = parent.map_or((0, 0), |parent| (self.nodes[parent].depth + 1, self.nodes[parent].bytes));
        let bytes = bytes + item.message.json.size();
        if bytes > MAX_STATE_BYTES {
            bail!(LimitExceeded, "The conversation is over the limit of {} MB for a state", MAX_STATE_BYTES >> 20);
        }
        self.nodes.push(Node { parent, depth, bytes, item });
        Ok(self.nodes.len() - 1)
    }
}
