//! A scenario, as stored and as shown.

use serde::{Deserialize, Serialize};

use super::Alternatives;
use crate::store::{Branch, CheckpointId};
use crate::time::Time;
use crate::timeline::Entry;
use crate::value::Value;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Created,
    Running,
    Completed,
    Failed,
}

/// The stored form. Callers see [`Scenario::public`].
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Scenario {
    pub id: String,
    pub name: String,
    pub session_id: String,
    pub branch: String,
    /// The branch that holds what really happened.
    pub source_branch: String,
    pub fork: CheckpointId,
    /// The timeline entry at the fork.
    pub original_decision: Value,
    pub alternatives: Alternatives,
    pub created_at: Time,
    pub status: Status,
    /// The position of the latest run's first checkpoint.
    pub run_start: usize,
    pub started_at: Option<Time>,
    pub completed_at: Option<Time>,
    pub results: Option<Value>,
    pub error: Option<String>,
    pub comparison: Option<Value>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Public<'a> {
    id: &'a str,
    name: &'a str,
    session_id: &'a str,
    branch: &'a str,
    created_at: Time,
    branch_point: usize,
    checkpoint_id: Option<Value>,
    original_decision: &'a Value,
    #[serde(flatten)]
    alternatives: &'a Alternatives,
    status: Status,
    results: &'a Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    started_at: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    completed_at: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: &'a Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    comparison: &'a Option<Value>,
}

impl Scenario {
    pub(super) fn new(name: &str, branch: &Branch, fork: &Entry, source: &str, alternatives: Alternatives) -> Self {
        let (started_at, completed_at, results, error, comparison) = Default::default();
        Self {
            id: format!("scenario_{}_{:08x}", branch.created_at.millis(), fastrand::u32(..)),
            name: name.into(),
            session_id: branch.session.to_string(),
            branch: branch.name.to_string(),
            source_branch: source.into(),
            fork: fork.id,
            original_decision: Value::of(fork),
            alternatives,
            created_at: branch.created_at,
            status: Status::Created,
            run_start: branch.start(),
            started_at,
            completed_at,
            results,
            error,
            comparison,
        }
    }

    pub fn is_finished(&self) -> bool {
        matches!(self.status, Status::Completed | Status::Failed)
    }

    pub(super) fn start(&mut self, run_start: usize, now: Time) {
        (self.status, self.run_start, self.started_at) = (Status::Running, run_start, Some(now));
        (self.completed_at, self.results, self.error, self.comparison) = Default::default();
    }

    pub(super) fn finish(&mut self, outcome: Result<Value, String>, now: Time) {
        self.completed_at = Some(now);
        (self.status, self.results, self.error) = match outcome {
            Ok(results) => (Status::Completed, Some(results), None),
            Err(message) => (Status::Failed, None, Some(message)),
        };
    }

    /// The library's `Scenario`.
    pub fn public(&self) -> impl Serialize {
        Public {
            id: &self.id,
            name: &self.name,
            session_id: &self.session_id,
            branch: &self.branch,
            created_at: self.created_at,
            branch_point: self.fork.index(),
            checkpoint_id: self.original_decision.field("checkpointId"),
            original_decision: &self.original_decision,
            alternatives: &self.alternatives,
            status: self.status,
            results: &self.results,
            started_at: self.started_at,
            completed_at: self.completed_at,
            error: &self.error,
            comparison: &self.comparison,
        }
    }
}
