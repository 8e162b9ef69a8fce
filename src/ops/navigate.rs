//! Moving the cursor, and making and choosing branches. Both last until the next command.

use serde::Serialize;

use super::Scope;
use crate::Result;
use crate::timeline::{BranchInfo, CreatedBranch, Entry, Timeline};
use crate::value::Value;

/// Where the cursor has come to stand.
pub struct Position {
    pub timeline: Timeline,
    pub checkpoint: Entry,
}

#[derive(Serialize)]
pub struct Arrival {
    position: usize,
    checkpoint: Entry,
    state: Value,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Switched {
    branch: String,
    timeline: Vec<Entry>,
    #[serde(skip_serializing_if = "Option::is_none")]
    branch_point: Option<usize>,
}

pub fn goto(scope: &Scope, checkpoint: &str) -> Result<Position> {
    stay_at(scope.timeline()?.locate(checkpoint)?)
}

/// `None` at the beginning.
pub fn back(scope: &Scope) -> Result<Option<Position>> {
    step(scope, Timeline::previous)
}

/// `None` at the end.
pub fn forward(scope: &Scope) -> Result<Option<Position>> {
    step(scope, Timeline::next)
}

pub fn switch(scope: &Scope, branch: &str) -> Result<Position> {
    let mut timeline = scope.timeline()?;
    timeline.switch_branch(branch)?;
    stay_at(timeline)
}

pub fn create_branch(scope: &Scope, name: &str) -> Result<CreatedBranch> {
    let mut timeline = scope.timeline()?;
    let created = timeline.create_branch(name)?;
    timeline.remember()?;
    Ok(created)
}

pub fn branches(scope: &Scope) -> Result<Vec<BranchInfo>> {
    scope.timeline()?.branches()
}

fn step(scope: &Scope, neighbour: fn(&Timeline) -> Option<usize>) -> Result<Option<Position>> {
    let mut timeline = scope.timeline()?;
    let Some(position) = neighbour(&timeline) else { return Ok(None) };
    timeline.move_to(position)?;
    stay_at(timeline).map(Some)
}

fn stay_at(timeline: Timeline) -> Result<Position> {
    let checkpoint = timeline.entry(timeline.current_id()?)?;
    timeline.remember()?;
    Ok(Position { timeline, checkpoint })
}

/// These cost as much as the run is long, so they are read only for a caller that wants them.
impl Position {
    pub fn with_state(self) -> Result<Arrival> {
        let Self { timeline, checkpoint } = self;
        Ok(Arrival { position: checkpoint.index, state: timeline.state(checkpoint.id)?, checkpoint })
    }

    pub fn with_entries(self) -> Result<Switched> {
        Ok(Switched {
            branch: self.timeline.branch().into(),
            timeline: self.timeline.entries(0..usize::MAX)?,
            branch_point: self.timeline.branch_point(),
        })
    }
}
