//! A scenario, as stored and as shown.

use serde::{Deserialize, Serialize};

use super::{Alternatives, Check, Disturbance};
use crate::store::{Branch, CheckpointId, SnapshotId};
use crate::time::Time;
use crate::timeline::Entry;
use crate::value::Value;
use crate::workspace::Skipped;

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
    /// The person's prompt, just after the fork, that the decision stands in for.
    pub replaces: Option<CheckpointId>,
    /// The timeline entry at the fork.
    pub original_decision: Value,
    pub alternatives: Alternatives,
    /// The model that a forked pi is to use.
    pub model: Option<String>,
    pub created_at: Time,
    pub status: Status,
    /// The position of the latest run's first checkpoint.
    pub run_start: usize,
    pub started_at: Option<Time>,
    pub completed_at: Option<Time>,
    pub results: Option<Value>,
    pub error: Option<String>,
    pub comparison: Option<Value>,
    /// The name of the lease that its runner holds.
    pub(super) lease: Option<String>,
    /// What the latest run's scratch copy began with.
    pub(super) start_files: Option<SnapshotId>,
    /// The original's last checkpoint when it was checked.
    pub(super) original_end: Option<CheckpointId>,
    pub findings: Findings,
}

/// What a run in a scratch copy found, beside its results.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Findings {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub left_out: Vec<Skipped>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workspace_changed: Option<Disturbance>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub check: Option<Check>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub original_check: Option<Check>,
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
    #[serde(skip_serializing_if = "Option::is_none")]
    model: &'a Option<String>,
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
    #[serde(flatten)]
    findings: &'a Findings,
}

impl Scenario {
    pub(super) fn new(name: &str, branch: &Branch, fork: &Entry, source: &str, alternatives: Alternatives) -> Self {
        let (started_at, completed_at, results, error, comparison) = Default::default();
        let (replaces, model, lease, start_files, original_end, findings) = Default::default();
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
            replaces,
            model,
            lease,
            start_files,
            original_end,
            findings,
        }
    }

    /// The checkpoint whose files it starts from. A person may have edited them before typing the prompt.
    pub fn files_from(&self) -> CheckpointId {
        self.replaces.unwrap_or(self.fork)
    }

    pub fn is_finished(&self) -> bool {
        matches!(self.status, Status::Completed | Status::Failed)
    }

    pub(super) fn start(&mut self, run_start: usize, now: Time) {
        (self.status, self.run_start, self.started_at) = (Status::Running, run_start, Some(now));
        (self.completed_at, self.results, self.error, self.comparison) = Default::default();
        (self.start_files, self.original_end, self.findings) = Default::default();
    }

    pub(super) fn finish(&mut self, outcome: Result<Value, String>, now: Time) {
        (self.completed_at, self.lease) = (Some(now), None);
        (self.status, self.results, self.error) = match outcome {
            Ok(results) => (Status::Completed, Some(results), None),
            Err(message) => (Status::Failed, None, Some(message)),
        };
    }

    /// When it ended is not known.
    pub(super) fn abandon(&mut self) {
        (self.status, self.error) =
            (Status::Failed, Some("The process that ran it ended before it had finished".into()));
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
            model: &self.model,
            status: self.status,
            results: &self.results,
            started_at: self.started_at,
            completed_at: self.completed_at,
            error: &self.error,
            comparison: &self.comparison,
            findings: &self.findings,
        }
    }
}
