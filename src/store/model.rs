//! What a checkpoint is.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::time::Time;
use crate::value::Value;
use crate::{Error, Result, error};

/// The events that retread gives a meaning to. Any other name can be saved too.
pub mod event {
    pub const FLOW_START: &str = "FLOW_START";
    pub const PHASE_START: &str = "PHASE_START";
    pub const PHASE_COMPLETE: &str = "PHASE_COMPLETE";
    pub const NODE_COMPLETE: &str = "NODE_COMPLETE";
    pub const AGENT_COMPLETE: &str = "AGENT_COMPLETE";
    pub const INTERRUPT: &str = "INTERRUPT";
    pub const DECISION: &str = "DECISION";
    pub const ERROR: &str = "ERROR";
    pub const ROLLBACK: &str = "ROLLBACK";
    /// Files saved by hand.
    pub const SNAPSHOT: &str = "SNAPSHOT";
}

/// A position on a branch. The branch's part is random, so an id is unique across stores.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct CheckpointId {
    index: u32,
    branch: u64,
}

/// Set in every uid. A format 1 id has the branch's number in that place.
const UID_MARK: u64 = 1 << 63;
const UID_DIGITS: usize = 16;

impl CheckpointId {
    pub(super) fn new(branch: u64, index: usize) -> Self {
        Self { branch, index: index as u32 }
    }

    pub(super) fn uid_from(random: u64) -> u64 {
        random | UID_MARK
    }

    pub(super) fn of_format_1(number: i64) -> Self {
        Self::new(number as u64 >> 32, number as usize)
    }

    pub(super) fn is_of_format_1(self) -> bool {
        self.branch & UID_MARK == 0
    }

    /// Whether one branch holds both, so that the earlier lies on the later's lineage.
    pub fn is_on_line_of(self, other: Self) -> bool {
        self.branch() == other.branch()
    }

    pub(super) fn branch(self) -> u64 {
        self.branch
    }

    /// The branch and the position, as SQLite holds them.
    pub(super) fn numbers(self) -> [i64; 2] {
        [self.branch.cast_signed(), self.index.into()]
    }

    /// Its position, from 0, on every timeline that holds it.
    pub fn index(self) -> usize {
        self.index as usize
    }

    pub(super) fn not_found(self) -> Error {
        error!(NotFound, "Checkpoint {self} not found")
    }
}

impl fmt::Display for CheckpointId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let width = if self.is_of_format_1() { 8 } else { 1 };
        write!(f, "cp_{:x}{:0width$x}", self.branch, self.index)
    }
}

impl FromStr for CheckpointId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let read = |digits: &str| match digits.split_at_checked(UID_DIGITS) {
            Some((uid, index)) if !index.is_empty() => {
                Some(Self { branch: u64::from_str_radix(uid, 16).ok()?, index: u32::from_str_radix(index, 16).ok()? })
            }
            _ => i64::from_str_radix(digits, 16).ok().map(Self::of_format_1),
        };
        let id =
            text.strip_prefix("cp_").and_then(read).filter(|id| id.is_of_format_1() == (text.len() <= 3 + UID_DIGITS));
        id.ok_or_else(|| error!(NotFound, "Checkpoint {text} not found"))
    }
}

impl TryFrom<String> for CheckpointId {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<CheckpointId> for String {
    fn from(id: CheckpointId) -> Self {
        id.to_string()
    }
}

/// A manifest of files. Manifests are the states of a session's hidden branch, so they share the patch log.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SnapshotId(pub CheckpointId);

/// What a saver says about a checkpoint. It is stored as this JSON, and any value is allowed where a `Value` stands.
#[derive(Debug, Clone, Default, Serialize, Deserialize, TS)]
#[serde(rename_all = "camelCase", default)]
#[ts(rename = "StoredMetadata", optional_fields)]
pub struct Meta {
    #[ts(type = "CheckpointEvent")]
    pub event: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[ts(as = "Option<String>")]
    pub phase: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[ts(as = "Option<String>")]
    pub node_id: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[ts(as = "Option<String>")]
    pub agent_id: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decision: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Value>,
    /// The checkpoint that a ROLLBACK went back to.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[ts(as = "Option<String>")]
    pub target_id: Option<Value>,
    /// Shown in place of the summary that retread would make.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[ts(as = "Option<String>")]
    pub summary: Option<Value>,
    /// The session of the subagent or worker that this step started or heard from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub linked_session: Option<String>,
    /// All of them, where there are several.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[ts(as = "Option<Vec<String>>")]
    pub linked_sessions: Vec<String>,
    /// The saver's own, kept exactly and given back in listings, without the cost of loading the state.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[ts(optional, type = "Record<string, unknown>")]
    pub metadata: Option<Value>,
    /// For a compaction: the index of the first message that the model still sees.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[ts(skip)]
    pub kept_from: Option<usize>,
    /// What an agent needs beside the message to go on from here. They are stored, and never shown.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[ts(skip)]
    pub asides: Vec<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[ts(skip)]
    pub foreign: Option<Foreign>,
}

/// How a checkpoint manager that is not ours knows this checkpoint. Only stores in memory hold one.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Foreign {
    pub checkpoint_id: Value,
    pub created_at: Option<Value>,
}

impl Meta {
    /// The checkpoint that it went back to, or whose files it kept.
    pub fn target(&self) -> Option<CheckpointId> {
        self.target_id.as_ref()?.read().ok()
    }

    pub fn new(event: &str) -> Self {
        Self { event: event.into(), ..Self::default() }
    }

    /// Names the sessions that this step started or heard from.
    pub fn link(&mut self, sessions: Vec<String>) {
        self.linked_session = sessions.first().cloned();
        self.linked_sessions = if sessions.len() > 1 { sessions } else { Vec::new() };
    }

    pub fn links(&self) -> &[String] {
        if self.linked_sessions.is_empty() { self.linked_session.as_slice() } else { &self.linked_sessions }
    }

    pub fn with_summary(event: &str, summary: &str) -> Self {
        Self { summary: Some(Value::of(summary)), ..Self::new(event) }
    }
}

/// All of a new checkpoint but its state.
#[derive(Debug, Clone)]
pub struct Step {
    pub meta: Meta,
    pub created_at: Time,
    /// `None` keeps the parent's files.
    pub files: Option<SnapshotId>,
}

impl Step {
    pub fn now(meta: Meta) -> Self {
        Self { meta, created_at: Time::now(), files: None }
    }
}

#[derive(Debug, Clone, Serialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct Checkpoint {
    #[serde(rename = "checkpointId")]
    pub id: CheckpointId,
    pub session_id: Arc<str>,
    pub parent_id: Option<CheckpointId>,
    /// The branch that it was saved on.
    pub branch: Arc<str>,
    /// Its position, from 0, on every timeline that holds it.
    pub index: usize,
    pub created_at: Time,
    #[serde(flatten, serialize_with = "without_asides")]
    #[ts(flatten)]
    pub meta: Meta,
    /// Its own snapshot, or its nearest ancestor's.
    #[serde(skip)]
    pub files: Option<SnapshotId>,
}

fn without_asides<S: serde::Serializer>(meta: &Meta, serializer: S) -> std::result::Result<S::Ok, S::Error> {
    if meta.asides.is_empty() {
        return meta.serialize(serializer);
    }
    Meta { asides: Vec::new(), ..meta.clone() }.serialize(serializer)
}
