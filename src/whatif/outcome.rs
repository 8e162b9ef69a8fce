//! How one side of a comparison turned out: a scenario's run, or what really happened after its branch point.

use std::collections::HashSet;

use serde::Serialize;
use ts_rs::TS;

use super::{Check, ORIGINAL, Scenario, Series, Status, WhatIf, turns};
use crate::Result;
use crate::agents::Need;
use crate::questions::{Spent, own_changes, rounded, spent_on};
use crate::store::{Checkpoint, CheckpointId, Lineage, Reader, event};
use crate::timeline::summarize;
use crate::value::tags::Tag;
use crate::value::{Kind, Value};
use crate::workspace::{ChangeKind, FileChange, Files};

#[derive(Debug, Clone)]
pub struct Outcome {
    pub id: String,
    pub name: String,
    pub branch: String,
    /// `None` is what was really decided.
    pub decision: Option<Value>,
    /// The checkpoint of the decision: the fork, or the prompt after it that was replaced.
    pub fork: CheckpointId,
    pub end: CheckpointId,
    /// What was really decided there, or at the very next step.
    pub fork_summary: String,
    pub worker: Worker,
    /// `None` without evidence either way.
    pub success: Option<bool>,
    /// Whether it was blocked or interrupted, or its agent or model failed, which is not its own doing.
    pub was_cut_short: bool,
    pub needs: Vec<Need>,
    pub errors: usize,
    /// In milliseconds.
    pub duration: Option<f64>,
    pub usage: Option<Usage>,
    pub files_created: Vec<String>,
    pub files_modified: Vec<String>,
    pub files_deleted: Vec<String>,
    /// Its last files.
    pub files: Option<Files>,
    pub check: Option<Check>,
    /// A scenario's results, or the original's last state.
    pub report: Value,
    /// Why a scenario failed.
    pub failure: Option<String>,
    /// All its runs, where either side was repeated.
    pub series: Option<Series>,
}

/// What did a side's work.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Worker {
    /// The session is a program's own saves.
    Program,
    Agent,
    /// A command, in place of the session's agent.
    StandIn,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, TS)]
#[serde(rename_all = "camelCase")]
#[ts(rename = "SideUsage")]
pub struct Usage {
    pub input: Option<f64>,
    pub output: Option<f64>,
    pub cache_read: Option<f64>,
    pub cache_write: Option<f64>,
    pub cost: Option<f64>,
    /// Whether the cost is from list prices.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[ts(as = "Option<bool>", optional)]
    pub is_estimate: bool,
}

/// The checkpoints that one side added to its branch point.
pub(super) struct Stretch {
    pub fork: Checkpoint,
    pub steps: Vec<Checkpoint>,
}

impl Outcome {
    /// What any of its runs was blocked for.
    pub fn all_needs(&self) -> &[Need] {
        self.series.as_ref().map_or(&self.needs, |series| &series.needs)
    }

    /// In any of its runs.
    pub fn has_passed_a_check(&self) -> bool {
        self.series.as_ref().map_or(self.check.as_ref().is_some_and(|it| it.passed), |it| it.has_passed_a_check)
    }
}

impl Stretch {
    pub fn end(&self) -> &Checkpoint {
        self.steps.last().unwrap_or(&self.fork)
    }

    fn first_and_last_files(&self, db: &Reader, scenario: &Scenario, is_original: bool) -> Result<[Option<Files>; 2]> {
        let rebuilt_end = if is_original { scenario.rebuilt_end.and_then(|id| Files::load(db, id).ok()) } else { None };
        let own_start = if is_original && rebuilt_end.is_none() { None } else { scenario.start_files };
        let start = match own_start {
            Some(files) => Some(Files::load(db, files)?),
            None => Files::at(db, scenario.files_from())?,
        };
        let end = if self.steps.is_empty() { start.clone() } else { rebuilt_end.or(Files::at(db, self.end().id)?) };
        Ok([start, end])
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
        Some(Self { input, output, cache_read, cache_write, cost, is_estimate: false })
            .filter(|usage| *usage != Self::default())
    }

    /// A stretch that added nothing was not measured, and tokens that cost nothing were not priced.
    fn known(self) -> Option<Self> {
        let cost = self.cost.filter(|cost| *cost > 0.0);
        (cost.is_some() || self.tokens().is_some_and(|tokens| tokens > 0.0)).then_some(Self { cost, ..self })
    }

    /// A cost that leaves out a model cannot be compared.
    fn of(Spent { usage, is_estimate, unpriced }: Spent) -> Self {
        let [input, output, cache_read, cache_write] =
            [usage.input, usage.output, usage.cache_read, usage.cache_write].map(|tokens| Some(tokens as f64));
        let cost = if unpriced.is_empty() { rounded(usage.cost) } else { None };
        Self { input, output, cache_read, cache_write, cost, is_estimate: is_estimate && cost.is_some() }
    }

    pub fn tokens(&self) -> Option<f64> {
        [self.input, self.output, self.cache_read, self.cache_write]
            .into_iter()
            .flatten()
            .reduce(|sum, part| sum + part)
    }
}

impl WhatIf<'_> {
    /// With `is_original`, what the scenario stands in for on the line that it left, up to any restore.
    pub(super) fn stretch(&self, scenario: &Scenario, is_original: bool) -> Result<Stretch> {
        let is_agents = self.is_agents()?;
        self.timeline.store.read(|db| {
            let fork = db.checkpoint(scenario.fork)?;
            if !is_original {
                let line = db.lineage(&scenario.session_id, &scenario.branch)?;
                return Ok(Stretch { fork, steps: db.checkpoints(&line, scenario.run_start..usize::MAX)? });
            }
            // What the original did after it was checked would not match the verdict.
            if let Some(end) = scenario.original_end {
                return Ok(Stretch {
                    steps: db.checkpoints(&db.lineage_of(end)?, fork.index + 1..end.index() + 1)?,
                    fork,
                });
            }
            let mut steps = db.checkpoints(&original_line(db, scenario)?, fork.index + 1..usize::MAX)?;
            let is_restore = |step: &Checkpoint| step.meta.event == event::ROLLBACK && step.meta.target_id.is_some();
            steps.truncate(steps.iter().position(is_restore).unwrap_or(usize::MAX));
            if is_agents {
                steps.truncate(turns::replaced_length(db, &steps, scenario.replays_prompts)?);
            }
            Ok(Stretch { fork, steps })
        })
    }

    pub(super) fn working_time(&self, Stretch { fork, steps }: &Stretch, is_original: bool) -> Result<Option<f64>> {
        self.timeline.store.read(|db| turns::working_time(db, is_original.then_some(fork.created_at), steps))
    }

    pub(super) fn outcome(&self, scenario: &Scenario, is_original: bool) -> Result<Outcome> {
        let stretch = self.stretch(scenario, is_original)?;
        let (fork, end) = (&stretch.fork, stretch.end());
        let (before, after) = (self.timeline.state(fork.id)?, self.timeline.state(end.id)?);
        let findings = &scenario.findings;
        let check = if is_original { &findings.original_check } else { &findings.check }.clone();
        let [mut start, files] =
            self.timeline.store.read(|db| stretch.first_and_last_files(db, scenario, is_original))?;
        // The person's edits are the work of neither side.
        if let Some((start, first)) = start.as_mut().zip(stretch.steps.first()) {
            for change in own_changes(&self.timeline.store, first.id, end.id)? {
                start.carry(&self.timeline.store, &change.before, change.files)?;
            }
        }
        let changes =
            start.as_ref().zip(files.as_ref()).map(|(a, b)| FileChange::between(Some(a), Some(b))).transpose()?;
        // Snapshots see what a shell did too, so they come before a state's own lists.
        let changed = |kind| {
            let of_kind = changes.as_ref()?.iter().filter(|change| change.change == kind);
            Some(of_kind.map(|change| change.path.to_string()).collect())
        };
        let replaced = scenario.replaces.map(|prompt| self.timeline.entry(prompt)).transpose()?;
        let is_agents = self.is_agents()?;
        let duration = if is_agents {
            self.working_time(&stretch, is_original)?
        } else {
            Some(end.created_at.millis_since(fork.created_at).max(0) as f64)
        };
        let usage = if is_agents {
            Some(Usage::of(spent_on(&self.timeline.store, &scenario.session_id, &stretch.steps)?))
        } else {
            Usage::since(&after, &before)
        };
        let unchecked_success = (!is_agents).then(|| end.meta.event != event::ERROR);
        let next = if is_original { stretch.steps.first() } else { None };
        let mut decided = [fork].into_iter().chain(next);
        let decided = decided.find(|step| step.meta.event == event::DECISION).unwrap_or(fork);
        let original = Outcome {
            id: ORIGINAL.into(),
            name: ORIGINAL.into(),
            branch: scenario.source_branch.clone(),
            decision: None,
            worker: if is_agents { Worker::Agent } else { Worker::Program },
            was_cut_short: false,
            needs: Vec::new(),
            series: None,
            fork: scenario.files_from(),
            end: end.id,
            fork_summary: replaced.map_or_else(|| summarize(&decided.meta), |prompt| prompt.summary),
            success: check.as_ref().map(|check| check.passed).or(unchecked_success),
            errors: stretch.steps.iter().filter(|step| step.meta.event == event::ERROR).count(),
            duration,
            usage: usage.and_then(Usage::known),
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

/// The line that a scenario was forked from, as far as it has grown.
pub(super) fn original_line(db: &Reader, scenario: &Scenario) -> Result<Lineage> {
    let named = db.lineage(&scenario.session_id, &scenario.source_branch);
    match scenario.source_head {
        Some(head) if !named.as_ref().is_ok_and(|line| line.contains(head)) => db.lineage_of(head),
        _ => named,
    }
}

/// What the run reported wins over what its checkpoints show.
fn as_reported(scenario: &Scenario, recorded: Outcome) -> Outcome {
    let results = scenario.results.clone().unwrap_or_default();
    let has_failed = scenario.status == Status::Failed;
    let is_blocked = scenario.status == Status::Blocked;
    let errors = results.field("errors").and_then(|errors| match errors.kind() {
        Kind::Array => Some(errors.items().len()),
        _ => errors.as_f64().map(|count| count as usize),
    });
    let paths = |name| results.field(name).map(|list| paths(&list));
    Outcome {
        id: scenario.id.clone(),
        name: scenario.name.clone(),
        branch: scenario.branch.clone(),
        decision: scenario.alternatives.decision.clone(),
        worker: if recorded.worker == Worker::Agent && !scenario.is_fork { Worker::StandIn } else { recorded.worker },
        was_cut_short: scenario.was_interrupted || is_blocked,
        needs: if is_blocked { scenario.findings.needs.clone() } else { Vec::new() },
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
