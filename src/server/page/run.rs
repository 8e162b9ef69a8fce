//! The outline of a session: its branches, its scenarios and its list of steps.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::forks::ScenarioRow;
use super::sessions::name_of;
use super::{OnBranch, Row, Viewer, conversation};
use crate::Result;
use crate::record::Source;
use crate::timeline::BranchInfo;
use crate::view::format::duration;
use crate::whatif::WhatIf;

/// The page knows this number too.
pub const PAGE_ROWS: usize = 50;

#[derive(Deserialize)]
pub struct Wanted {
    pub session: Option<String>,
}

#[derive(Deserialize)]
pub struct Rows {
    session: String,
    branch: String,
    page: usize,
}

#[derive(Serialize, TS)]
pub struct Place {
    session: String,
    branch: String,
    step: Option<usize>,
}

#[derive(Serialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct Run {
    project: String,
    pub(super) total: usize,
    pub(super) branches: Vec<BranchRow>,
    pub(super) scenarios: Vec<ScenarioRow>,
    has_messages: bool,
    can_fork_agent: bool,
    has_control: bool,
    replay: ReplayDefaults,
}

#[derive(Serialize, TS)]
#[ts(rename = "Branch")]
pub struct BranchRow {
    pub name: Arc<str>,
    parent: Option<String>,
    pub start: usize,
    pub end: usize,
}

#[derive(Serialize, TS)]
#[serde(rename_all = "camelCase")]
#[ts(rename = "ReplaySettings")]
struct ReplayDefaults {
    speed: f64,
    recorded: bool,
    pause_on_decision: bool,
    pause_on_error: bool,
}

#[derive(Serialize, TS)]
pub struct TimedRow {
    #[serde(flatten)]
    row: Row,
    gap: Option<String>,
}

impl Viewer {
    /// Where the command line left off.
    pub fn start(&self, Wanted { session }: Wanted) -> Result<Place> {
        let timeline = self.scope(session.or(self.scope.session.clone())).timeline()?;
        let step = timeline.next().and(timeline.position());
        Ok(Place { session: timeline.session().into(), branch: timeline.branch().into(), step })
    }

    pub fn run(&self, OnBranch { session, branch }: OnBranch) -> Result<Run> {
        let timeline = self.timeline(&session, &branch)?;
        let what_if = WhatIf { timeline: &timeline };
        let source = self.store().read(|db| Source::of(db, &session))?;
        let config = &self.scope.project.config.replay;
        Ok(Run {
            project: name_of(&self.scope.project.root),
            total: timeline.len(),
            branches: in_graph_order(timeline.branches()?),
            scenarios: what_if.list()?.iter().map(|scenario| self.scenario_row(scenario)).collect(),
            has_messages: source.is_some() || conversation::is_in(&timeline.state(timeline.current_id()?)?),
            can_fork_agent: what_if.can_fork_agent()?,
            has_control: self.control.is_some(),
            replay: ReplayDefaults {
                speed: config.default_speed.factor(),
                recorded: false,
                pause_on_decision: config.pause_on_decision,
                pause_on_error: config.pause_on_error,
            },
        })
    }

    pub fn rows(&self, Rows { session, branch, page }: Rows) -> Result<Vec<TimedRow>> {
        let from = page.saturating_mul(PAGE_ROWS);
        let with_one_before = from.saturating_sub(1)..from.saturating_add(PAGE_ROWS);
        let entries = self.timeline(&session, &branch)?.entries(with_one_before)?;
        let has_gaps = self.scope.project.config.visualization.show_durations;
        let mut earlier = None;
        let rows = entries.into_iter().map(|entry| {
            let gap = earlier.replace(entry.time).map(|earlier| duration(entry.time.millis_since(earlier) as f64));
            TimedRow { row: entry.into(), gap: if has_gaps { gap } else { None } }
        });
        Ok(rows.skip(usize::from(from > 0)).collect())
    }
}

/// Each branch under its parent, later forks first, so that no line crosses another.
fn in_graph_order(branches: Vec<BranchInfo>) -> Vec<BranchRow> {
    let row = |BranchInfo { name, parent, branch_point, length, .. }| {
        let start = branch_point.map_or(0, |point| point + 1);
        BranchRow { name, parent, start, end: start + length }
    };
    let (mut next, mut unplaced): (Vec<_>, Vec<_>) =
        branches.into_iter().map(row).partition(|row| row.parent.is_none());
    unplaced.reverse();
    unplaced.sort_by_key(|row| row.start);
    let mut ordered = Vec::new();
    while let Some(row) = next.pop() {
        next.extend(unplaced.extract_if(.., |child| child.parent.as_deref() == Some(&row.name)));
        ordered.push(row);
    }
    ordered
}
