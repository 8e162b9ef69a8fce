//! A scenario, as stored and as shown.

use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::turns::ForkPoint;
use super::{Alternatives, Check, Disturbance};
use crate::agents::Need;
use crate::clock;
use crate::store::{Branch, CheckpointId, SnapshotId};
use crate::time::Time;
use crate::timeline::Entry;
use crate::value::Value;
use crate::workspace::Skipped;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "lowercase")]
#[ts(rename = "ScenarioStatus")]
pub enum Status {
    Created,
    Running,
    Completed,
    Failed,
    /// The agent was denied a tool, so its work says nothing.
    Blocked,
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
    /// That branch's latest step when the scenario was made, in case its name has since passed to another line.
    pub(super) source_head: Option<CheckpointId>,
    pub fork: CheckpointId,
    /// The person's prompt, just after the fork, that the decision stands in for.
    pub replaces: Option<CheckpointId>,
    /// The timeline entry at the fork.
    pub original_decision: Value,
    pub alternatives: Alternatives,
    /// The model that a forked agent is to use.
    pub model: Option<String>,
    /// Whether a forked agent also gets the prompts that really followed.
    #[serde(default)]
    pub replays_prompts: bool,
    /// For a further run of `--repeat`: the ids of the scenarios that it belongs to.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub repeat_of: Vec<String>,
    /// Whether such a run changes nothing, to show what the original's own prompt gives.
    #[serde(default)]
    pub is_control: bool,
    /// Whether the session's own agent ran it.
    #[serde(default)]
    pub(super) is_fork: bool,
    /// Whether it was stopped from outside, or its agent or model failed, which says nothing of the decision.
    #[serde(default)]
    pub was_interrupted: bool,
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
    /// The original's last files, where those were rebuilt for it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) rebuilt_end: Option<SnapshotId>,
    /// The original's last checkpoint when it was checked.
    pub(super) original_end: Option<CheckpointId>,
    pub findings: Findings,
}

/// What a run in a scratch copy found, beside its results.
#[derive(Debug, Clone, Default, Serialize, Deserialize, TS)]
#[serde(rename_all = "camelCase", default)]
#[ts(optional_fields)]
pub struct Findings {
    /// What the real workspace has beside its saved files, and the copy did not get.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[ts(as = "Option<Vec<Skipped>>", optional)]
    pub left_out: Vec<Skipped>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workspace_changed: Option<Disturbance>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub check: Option<Check>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub original_check: Option<Check>,
    /// Ignored files and folders that the run made or changed. They went with the copy, so adopting it lacks them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[ts(as = "Option<Vec<String>>", optional)]
    pub not_kept: Vec<String>,
    /// The calls that a forked agent was denied.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[ts(as = "Option<Vec<Need>>", optional)]
    pub needs: Vec<Need>,
    /// What the real run had, and the fork could not be given.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[ts(as = "Option<Vec<String>>", optional)]
    pub not_carried: Vec<String>,
    /// The files in which the person's edits were made again, for the prompts that were replayed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[ts(as = "Option<Vec<String>>", optional)]
    pub made_again: Vec<String>,
}

#[derive(Serialize, TS)]
#[serde(rename_all = "camelCase")]
#[ts(rename = "Scenario", optional_fields)]
pub struct PublicScenario<'a> {
    id: &'a str,
    name: &'a str,
    session_id: &'a str,
    /// `whatif_` and the name.
    branch: &'a str,
    created_at: Time,
    /// The position that it forks after.
    branch_point: usize,
    /// The checkpoint that it forks after.
    #[ts(type = "string")]
    checkpoint_id: Option<Value>,
    #[ts(as = "Entry")]
    original_decision: &'a Value,
    #[serde(flatten)]
    alternatives: &'a Alternatives,
    #[serde(skip_serializing_if = "Option::is_none")]
    model: Option<&'a str>,
    status: Status,
    #[ts(type = "import('../what-if-types.ts').ScenarioResults | null")]
    results: &'a Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    started_at: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    completed_at: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    /// With `autoCompare`: the original as `scenario1`, this as `scenario2`.
    #[ts(as = "Option<super::PublicComparison<'static>>", optional)]
    comparison: &'a Option<Value>,
    #[serde(flatten)]
    findings: &'a Findings,
}

impl Scenario {
    pub(super) fn new(name: &str, branch: &Branch, fork: &Entry, source: &str, alternatives: Alternatives) -> Self {
        Self {
            id: format!("scenario_{}_{:08x}", branch.created_at.millis(), clock::random() as u32),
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
            source_head: None,
            replaces: None,
            model: None,
            replays_prompts: false,
            repeat_of: Vec::new(),
            is_control: false,
            is_fork: false,
            was_interrupted: false,
            started_at: None,
            completed_at: None,
            results: None,
            error: None,
            comparison: None,
            lease: None,
            start_files: None,
            rebuilt_end: None,
            original_end: None,
            findings: Findings::default(),
        }
    }

    /// The same experiment as `other`, on its own branch.
    pub(super) fn like(self, other: &Self) -> Self {
        Self { id: self.id, name: self.name, branch: self.branch, status: self.status, ..other.clone() }
    }

    pub(super) fn point(&self) -> ForkPoint {
        ForkPoint { fork: self.fork, replaces: self.replaces }
    }

    /// The checkpoint whose files it starts from. A person may have edited them before typing the prompt.
    pub fn files_from(&self) -> CheckpointId {
        self.replaces.unwrap_or(self.fork)
    }

    /// The checkpoint or snapshot that its changes are counted from.
    pub fn merge_base(&self) -> CheckpointId {
        self.rebuilt_end.and(self.start_files).map_or(self.files_from(), |rebuilt| rebuilt.0)
    }

    pub fn is_finished(&self) -> bool {
        !matches!(self.status, Status::Created | Status::Running)
    }

    pub(super) fn start(&mut self, run_start: usize) {
        *self = Self {
            status: Status::Running,
            run_start,
            started_at: Some(Time::now()),
            completed_at: None,
            results: None,
            error: None,
            comparison: None,
            is_fork: false,
            was_interrupted: false,
            start_files: None,
            original_end: None,
            findings: Findings::default(),
            ..self.clone()
        };
    }

    pub(super) fn finish(&mut self, status: Status, results: Option<Value>, error: Option<String>) {
        self.status = status;
        self.results = results;
        self.error = error;
        self.completed_at = Some(Time::now());
        self.lease = None;
    }

    /// When it ended is not known.
    pub(super) fn abandon(&mut self) {
        self.status = Status::Failed;
        self.was_interrupted = true;
        self.error = Some("The process that ran it ended before it had finished".into());
    }

    pub fn public(&self) -> PublicScenario<'_> {
        PublicScenario {
            id: &self.id,
            name: &self.name,
            session_id: &self.session_id,
            branch: &self.branch,
            created_at: self.created_at,
            branch_point: self.fork.index(),
            checkpoint_id: self.original_decision.field("checkpointId"),
            original_decision: &self.original_decision,
            alternatives: &self.alternatives,
            model: self.model.as_deref(),
            status: self.status,
            results: &self.results,
            started_at: self.started_at,
            completed_at: self.completed_at,
            error: self.error.as_deref(),
            comparison: &self.comparison,
            findings: &self.findings,
        }
    }
}
