//! How one side of a comparison turned out: a scenario's run, or what really happened after its branch point.

use std::collections::HashSet;

use serde::Serialize;

use super::{Check, ORIGINAL, Scenario, Status, WhatIf};
use crate::Result;
use crate::store::{Checkpoint, CheckpointId, event};
use crate::timeline::summarize;
use crate::value::tags::Tag;
use crate::value::{Kind, Value};
use crate::workspace::{ChangeKind, FileChange, Files};

#[derive(Debug, Clone, Serialize)]
pub struct Outcome {
    pub id: String,
    pub name: String,
    pub decision: Value,
    /// The checkpoint of the decision: the fork, or the prompt after it that was replaced.
    #[serde(skip)]
    pub fork: CheckpointId,
    #[serde(skip)]
    pub end: CheckpointId,
    /// What was really decided there, or at the very next step.
    #[serde(skip)]
    pub fork_summary: String,
    #[serde(skip)]
    pub success: Option<bool>,
    #[serde(skip)]
    pub errors: usize,
    /// In milliseconds.
    #[serde(skip)]
    pub duration: Option<f64>,
    #[serde(skip)]
    pub usage: Option<Usage>,
    #[serde(skip)]
    pub files_created: Vec<String>,
    #[serde(skip)]
    pub files_modified: Vec<String>,
    #[serde(skip)]
    pub files_deleted: Vec<String>,
    /// Its last files.
    #[serde(skip)]
    pub files: Option<Files>,
    #[serde(skip)]
    pub check: Option<Check>,
    /// A scenario's results, or the original's last state.
    #[serde(skip)]
    pub report: Value,
    /// Why a scenario failed.
    #[serde(skip)]
    pub failure: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Usage {
    pub input: Option<f64>,
    pub output: Option<f64>,
    pub cache_read: Option<f64>,
    pub cache_write: Option<f64>,
    pub cost: Option<f64>,
}

/// The checkpoints that one side added to its branch point.
pub(super) struct Stretch {
    pub fork: Checkpoint,
    pub steps: Vec<Checkpoint>,
}

impl Stretch {
    pub fn end(&self) -> &Checkpoint {
        self.steps.last().unwrap_or(&self.fork)
    }
}

impl Usage {
    /// What `holder.usage` adds to `earlier.usage`.
    fn since(holder: &Value, earlier: &Value) -> Option<Self> {
        let (usage, earlier) = (holder.field("usage")?, earlier.field("usage").unwrap_or_default());
        let number =
            |usage: &Value, name| usage.field(name).and_then(|part| part.field("total").unwrap_or(part).as_f64());
        // Rounded, because sums of prices carry binary noise.
        let added = |name| Some(((number(&usage, name)? - number(&earlier, name).unwrap_or(0.0)) * 1e9).round() / 1e9);
        let [input, output, cache_read, cache_write, cost] =
            ["input", "output", "cacheRead", "cacheWrite", "cost"].map(added);
        Some(Self { input, output, cache_read, cache_write, cost }).filter(|usage| *usage != Self::default())
    }

    pub fn tokens(&self) -> Option<f64> {
        [self.input, self.output, self.cache_read, self.cache_write]
            .into_iter()
            .flatten()
            .reduce(|sum, part| sum + part)
    }
}

impl WhatIf<'_> {
    /// With `is_original`, what followed the scenario's branch point on the branch it left, up to any restore.
    pub(super) fn stretch(&self, scenario: &Scenario, is_original: bool) -> Result<Stretch> {
        let (branch, from) = if is_original {
            (&scenario.source_branch, scenario.fork.index() + 1)
        } else {
            (&scenario.branch, scenario.run_start)
        };
        self.timeline.store.read(|db| {
            let mut steps = db.checkpoints(&db.lineage(&scenario.session_id, branch)?, from..usize::MAX)?;
            let is_restore = |step: &Checkpoint| step.meta.event == event::ROLLBACK && step.meta.target_id.is_some();
            steps.truncate(steps.iter().position(|step| is_original && is_restore(step)).unwrap_or(usize::MAX));
            // What the original did after it was checked would not match the verdict.
            steps.retain(|step| scenario.original_end.is_none_or(|end| !is_original || step.index <= end.index()));
            Ok(Stretch { fork: db.checkpoint(scenario.fork)?, steps })
        })
    }

    pub(super) fn outcome(&self, scenario: &Scenario, is_original: bool) -> Result<Outcome> {
        let stretch = self.stretch(scenario, is_original)?;
        let (fork, end) = (&stretch.fork, stretch.end());
        let (before, after) = (self.timeline.state(fork.id)?, self.timeline.state(end.id)?);
        let findings = &scenario.findings;
        let check = if is_original { &findings.original_check } else { &findings.check }.clone();
        let (start, files) = self.timeline.store.read(|db| {
            let own_start = scenario.start_files.filter(|_| !is_original);
            let start = Files::at(db, own_start.map_or(scenario.files_from(), |files| files.0))?;
            let end = if stretch.steps.is_empty() { start.clone() } else { Files::at(db, end.id)? };
            Ok((start, end))
        })?;
        let changes =
            start.as_ref().zip(files.as_ref()).map(|(a, b)| FileChange::between(Some(a), Some(b))).transpose()?;
        // Snapshots see what a shell did too, so they come before a state's own lists.
        let changed = |kind| {
            let of_kind = changes.as_ref()?.iter().filter(|change| change.change == kind);
            Some(of_kind.map(|change| change.path.to_string()).collect())
        };
        let replaced = scenario.replaces.map(|prompt| self.timeline.entry(prompt)).transpose()?;
        let began = replaced.as_ref().map_or(fork.created_at, |prompt| prompt.time);
        let mut decided = [fork].into_iter().chain(stretch.steps.first().filter(|_| is_original));
        let decided = decided.find(|step| step.meta.event == event::DECISION).unwrap_or(fork);
        let original = Outcome {
            id: ORIGINAL.into(),
            name: ORIGINAL.into(),
            decision: Value::of(ORIGINAL),
            fork: scenario.files_from(),
            end: end.id,
            fork_summary: replaced.map_or_else(|| summarize(&decided.meta), |prompt| prompt.summary),
            success: Some(check.as_ref().map_or(end.meta.event != event::ERROR, |check| check.passed)),
            errors: stretch.steps.iter().filter(|step| step.meta.event == event::ERROR).count(),
            duration: Some(end.created_at.millis_since(began).max(0) as f64),
            usage: Usage::since(&after, &before),
            files_created: changed(ChangeKind::Added).unwrap_or_else(|| added_paths(&after, &before, "filesCreated")),
            files_modified: changed(ChangeKind::Modified)
                .unwrap_or_else(|| added_paths(&after, &before, "filesModified")),
            files_deleted: changed(ChangeKind::Deleted).unwrap_or_default(),
            files,
            check,
            report: after,
            failure: None,
        };
        Ok(if is_original { original } else { as_reported(scenario, original) })
    }
}

/// What the run reported wins over what its checkpoints show.
fn as_reported(scenario: &Scenario, recorded: Outcome) -> Outcome {
    let results = scenario.results.clone().unwrap_or_default();
    let has_failed = scenario.status == Status::Failed;
    let errors = results.field("errors").and_then(|errors| match errors.kind() {
        Kind::Array => Some(errors.items().len()),
        _ => errors.as_f64().map(|count| count as usize),
    });
    let paths = |name| results.field(name).map(|list| paths(&list));
    Outcome {
        id: scenario.id.clone(),
        name: scenario.name.clone(),
        decision: scenario.alternatives.decision.clone().unwrap_or(recorded.decision),
        success: if has_failed { Some(false) } else { results.field("success").and_then(|success| success.as_bool()) },
        errors: errors.unwrap_or(recorded.errors).max(has_failed.into()),
        duration: results.field("duration").and_then(|duration| duration.as_f64()),
        usage: Usage::since(&results, &Value::null()).or(recorded.usage),
        files_created: paths("filesCreated").unwrap_or(recorded.files_created),
        files_modified: paths("filesModified").unwrap_or(recorded.files_modified),
        failure: scenario.error.clone(),
        report: results,
        ..recorded
    }
}

/// Each item of a list or set, or its `path`.
pub(super) fn paths(list: &Value) -> Vec<String> {
    let list = if let Some((Tag::Collection, items)) = list.tag() { items } else { list.clone() };
    let path = |item: &Value| {
        let path = item.field("path").unwrap_or_else(|| item.clone());
        path.as_str().unwrap_or_else(|| path.plain_json()).into_owned()
    };
    list.items().iter().map(path).collect()
}

fn added_paths(state: &Value, earlier: &Value, name: &str) -> Vec<String> {
    let listed = |state: &Value| paths(&state.field(name).unwrap_or_default());
    let known: HashSet<_> = listed(earlier).into_iter().collect();
    listed(state).into_iter().filter(|path| !known.contains(path)).collect()
}
