//! `goto`, `back`, `forward`, `branch`, `branches` and `switch`.

use serde::Serialize;
use serde_json::json;

use super::{Context, SUCCESS, Status};
use crate::Result;
use crate::timeline::{Entry, Timeline};
use crate::value::Value;
use crate::view::Line;
use crate::view::style::{self, ACCENT, DIM, PLAIN};
use crate::view::timeline::branch_line;

#[derive(clap::Args)]
pub struct Goto {
    /// The checkpoint
    #[arg(value_name = "N", allow_negative_numbers = true)]
    checkpoint: String,
}

#[derive(clap::Args)]
pub struct Branch {
    /// The new branch
    name: String,
}

#[derive(clap::Args)]
pub struct Switch {
    /// An existing branch
    branch: String,
}

#[derive(Serialize)]
struct Arrival {
    position: usize,
    checkpoint: Entry,
    state: Value,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Switched<'a> {
    branch: &'a str,
    timeline: Vec<Entry>,
    #[serde(skip_serializing_if = "Option::is_none")]
    branch_point: Option<usize>,
}

impl Goto {
    pub fn run(self, context: &mut Context) -> Result<Status> {
        arrive(&context.timeline()?.locate(&self.checkpoint)?, context)
    }
}

pub fn back(context: &mut Context) -> Result<Status> {
    let mut timeline = context.timeline()?;
    match timeline.previous() {
        Some(position) => timeline.move_to(position).and_then(|()| arrive(&timeline, context)),
        None => context.report(&json!({ "atBeginning": true }), |_| vec![Line::plain("Already at the beginning")]),
    }
}

pub fn forward(context: &mut Context) -> Result<Status> {
    let mut timeline = context.timeline()?;
    match timeline.next() {
        Some(position) => timeline.move_to(position).and_then(|()| arrive(&timeline, context)),
        None => context.report(&json!({ "atEnd": true }), |_| vec![Line::plain("Already at the end")]),
    }
}

fn arrive(timeline: &Timeline, context: &mut Context) -> Result<Status> {
    let checkpoint = timeline.entry(timeline.current_id()?)?;
    let state = context.json.then(|| timeline.state(checkpoint.id)).transpose()?.unwrap_or_default();
    timeline.remember()?;
    let line = position_line(timeline, &checkpoint);
    context.report(&Arrival { position: checkpoint.index, checkpoint, state }, |width| vec![line.cut(width)])
}

fn position_line(timeline: &Timeline, entry: &Entry) -> Line {
    let (sign, color) = style::of_event(&entry.event);
    Line::new(format!("Position: {}/{}", entry.index + 1, timeline.len()), ACCENT)
        .and(format!(" on {} ", timeline.branch()), DIM)
        .and(format!(" {sign} "), color)
        .and(&entry.summary, PLAIN)
}

impl Branch {
    pub fn run(self, context: &mut Context) -> Result<Status> {
        let mut timeline = context.timeline()?;
        let created = timeline.create_branch(&self.name)?;
        timeline.remember()?;
        context.report(&created, |_| {
            vec![Line::plain(format!(
                "Created branch {} from #{}, and switched to it",
                self.name,
                created.position + 1
            ))]
        })
    }
}

pub fn branches(context: &mut Context) -> Result<Status> {
    let branches = context.timeline()?.branches()?;
    context.report(&branches, |width| branches.iter().flat_map(|branch| branch_line(branch).wrap(width, 2)).collect())
}

impl Switch {
    pub fn run(self, context: &mut Context) -> Result<Status> {
        let mut timeline = context.timeline()?;
        timeline.switch_branch(&self.branch)?;
        timeline.remember()?;
        if context.json {
            let (entries, branch_point) = (timeline.entries(0..usize::MAX)?, timeline.branch_point());
            context.console.json(&Switched { branch: &self.branch, timeline: entries, branch_point })?;
        } else {
            let line = position_line(&timeline, &timeline.entry(timeline.current_id()?)?);
            context.console.lines(&[line.cut(context.console.width)])?;
        }
        Ok(SUCCESS)
    }
}
