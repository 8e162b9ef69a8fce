//! The sessions, and the outline of one: its branches, its scenarios and its list of steps.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::forks::ScenarioRow;
use super::{Row, Viewer};
use crate::Result;
use crate::ops::sessions::{self, Filter, ListedSession};
use crate::time::Time;
use crate::timeline::BranchInfo;
use crate::view::format::{counted, duration};
use crate::whatif::WhatIf;

const MOST_ROWS: usize = 1000;

#[derive(Deserialize)]
pub struct Wanted {
    session: Option<String>,
}

#[derive(Deserialize)]
pub struct OnBranch {
    pub session: String,
    pub branch: String,
    pub step: Option<usize>,
}

#[derive(Deserialize)]
pub struct Stretch {
    session: String,
    branch: String,
    from: usize,
    to: usize,
}

#[derive(Serialize, TS)]
pub struct Place {
    session: String,
    branch: String,
    step: Option<usize>,
}

#[derive(Serialize, TS)]
pub struct Sessions {
    project: String,
    sessions: Vec<SessionRow>,
}

#[derive(Serialize, TS)]
#[serde(rename_all = "camelCase")]
struct SessionRow {
    id: Arc<str>,
    title: Option<String>,
    /// The session that started it.
    parent: Option<String>,
    checkpoints: String,
    updated_at: Time,
}

#[derive(Serialize, TS)]
pub struct Run {
    total: usize,
    branches: Vec<BranchRow>,
    scenarios: Vec<ScenarioRow>,
    replay: ReplayDefaults,
}

#[derive(Serialize, TS)]
#[ts(rename = "Branch")]
struct BranchRow {
    name: Arc<str>,
    parent: Option<String>,
    start: usize,
    end: usize,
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
    /// Where the command line left off. `None` in an empty store.
    pub fn start(&self, Wanted { session }: Wanted) -> Result<Option<Place>> {
        if !sessions::any(&self.scope)? {
            return Ok(None);
        }
        let timeline = self.scope(session.or(self.scope.session.clone())).timeline()?;
        let step = timeline.next().and(timeline.position());
        Ok(Some(Place { session: timeline.session().into(), branch: timeline.branch().into(), step }))
    }

    /// The latest first, each followed by its workers.
    pub fn sessions(&self, _: Wanted) -> Result<Sessions> {
        let sessions = sessions::list(&self.scope, &Filter::default())?.into_iter().map(describe).collect();
        Ok(Sessions {
            project: self.scope.project.root.file_name().unwrap_or_default().to_string_lossy().into(),
            sessions,
        })
    }

    pub fn run(&self, OnBranch { session, branch, .. }: OnBranch) -> Result<Run> {
        let timeline = self.timeline(&session, &branch, None)?;
        let what_if = WhatIf { timeline: &timeline };
        let config = &self.scope.project.config.replay;
        Ok(Run {
            total: timeline.len(),
            branches: in_graph_order(timeline.branches()?),
            scenarios: what_if
                .list()?
                .iter()
                .map(|scenario| self.scenario_row(&what_if, scenario))
                .collect::<Result<_>>()?,
            replay: ReplayDefaults {
                speed: config.default_speed.factor(),
                recorded: false,
                pause_on_decision: config.pause_on_decision,
                pause_on_error: config.pause_on_error,
            },
        })
    }

    pub fn rows(&self, Stretch { session, branch, from, to }: Stretch) -> Result<Vec<TimedRow>> {
        let with_one_before = from.saturating_sub(1)..to.min(from.saturating_add(MOST_ROWS));
        let entries = self.timeline(&session, &branch, None)?.entries(with_one_before)?;
        let has_gaps = self.scope.project.config.visualization.show_durations;
        let mut earlier = None;
        let rows = entries.into_iter().map(|entry| {
            let gap = earlier.replace(entry.time).map(|earlier| duration(entry.time.millis_since(earlier) as f64));
            TimedRow { row: entry.into(), gap: if has_gaps { gap } else { None } }
        });
        Ok(rows.skip(usize::from(from > 0)).collect())
    }
}

/// An agent's session has an id that says nothing, so it goes by its label or its first prompt.
fn describe(ListedSession { session, title, agent, parent, .. }: ListedSession) -> SessionRow {
    SessionRow {
        id: session.session_id,
        title: agent.and(title),
        parent,
        checkpoints: counted(session.checkpoints, "step"),
        updated_at: session.updated_at,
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
