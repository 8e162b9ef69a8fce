//! Snapshots that wait for their message. Files must be taken at the moment, but a transcript tells of it later.

use serde::{Deserialize, Serialize};

use super::{Message, Role};
use crate::Result;
use crate::store::{Reader, SnapshotId, Writer};

const RECORD: &str = "waiting-files";

/// The message that a snapshot belongs to.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Cue {
    /// The prompt with this preview.
    Prompt(String),
    /// The reply that makes this call.
    Call(String),
    /// This call's result.
    Result(String),
    Identity(u64),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Waiting {
    pub cue: Cue,
    pub files: SnapshotId,
    /// For a checkpoint of its own, should the message never come.
    pub summary: String,
}

/// Oldest first.
#[derive(Default)]
pub(super) struct WaitingFiles {
    pub list: Vec<Waiting>,
    was_empty: bool,
}

impl Cue {
    pub fn matches(&self, message: &Message) -> bool {
        match self {
            Self::Prompt(preview) => message.role == Role::User && message.preview == *preview,
            Self::Call(id) => message.calls.iter().any(|call| call.id == *id),
            Self::Result(id) => message.answers.as_ref().is_some_and(|call| call.id == *id),
            Self::Identity(identity) => message.identity == *identity,
        }
    }
}

impl WaitingFiles {
    pub fn load(db: &Reader, session: &str) -> Result<Self> {
        let list: Vec<_> = db.record(session, RECORD, "")?.unwrap_or_default();
        Ok(Self { was_empty: list.is_empty(), list })
    }

    pub fn save(self, tx: &mut Writer, session: &str) -> Result<()> {
        if self.was_empty && self.list.is_empty() { Ok(()) } else { tx.put_record(session, RECORD, "", &self.list) }
    }

    pub fn add(tx: &mut Writer, session: &str, waiting: Waiting) -> Result<()> {
        let mut all = Self::load(tx, session)?;
        all.list.push(waiting);
        all.save(tx, session)
    }

    /// The message's files. Older snapshots go too, so that files never run backwards along a timeline.
    pub fn take(&mut self, message: &Message) -> Option<SnapshotId> {
        let position = self.list.iter().position(|waiting| waiting.cue.matches(message))?;
        self.list.drain(..=position).next_back().map(|waiting| waiting.files)
    }
}
