//! What a checkpoint is.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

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

/// The branch's number above the position. Branch numbers are never reused, so neither is an id.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct CheckpointId(pub(super) i64);

impl CheckpointId {
    pub(super) fn new(branch: i64, index: usize) -> Self {
        Self(branch << 32 | index as i64)
    }

    pub(super) fn branch(self) -> i64 {
        self.0 >> 32
    }

    /// Its position, from 0, on every timeline that holds it.
    pub fn index(self) -> usize {
        self.0 as u32 as usize
    }
}

impl fmt::Display for CheckpointId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "cp_{:x}", self.0)
    }
}

impl FromStr for CheckpointId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let number = text.strip_prefix("cp_").and_then(|digits| i64::from_str_radix(digits, 16).ok());
        number.map(Self).ok_or_else(|| error!(NotFound, "Checkpoint {text} not found"))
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
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Meta {
    pub event: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub phase: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node_id: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent_id: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decision: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target_id: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub summary: Option<Value>,
    /// The session of the subagent or worker that this step started or heard from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub linked_session: Option<String>,
    /// For a compaction: the index of the first message that the model still sees.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kept_from: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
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
    pub fn new(event: &str) -> Self {
        Self { event: event.into(), ..Self::default() }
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

#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Checkpoint {
    #[serde(rename = "checkpointId")]
    pub id: CheckpointId,
    pub session_id: Arc<str>,
    pub parent_id: Option<CheckpointId>,
    pub branch: Arc<str>,
    pub index: usize,
    pub created_at: Time,
    #[serde(flatten)]
    pub meta: Meta,
    /// Its own snapshot, or its nearest ancestor's.
    #[serde(skip)]
    pub files: Option<SnapshotId>,
}
