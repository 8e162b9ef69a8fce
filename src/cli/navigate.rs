//! `goto`, `back`, `forward`, `branch`, `branches` and `switch`.

use serde_json::json;

use super::{Context, Status};
use crate::Result;
use crate::ops::navigate::{self, Position};
use crate::view::{Line, timeline as view};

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

impl Goto {
    pub fn run(self, context: &mut Context) -> Result<Status> {
        arrive(navigate::goto(&context.scope(), &self.checkpoint)?, context)
    }
}

pub fn back(context: &mut Context) -> Result<Status> {
    match navigate::back(&context.scope())? {
        Some(position) => arrive(position, context),
        None => context.report(&json!({ "atBeginning": true }), |_| vec![Line::plain("Already at the beginning")]),
    }
}

pub fn forward(context: &mut Context) -> Result<Status> {
    match navigate::forward(&context.scope())? {
        Some(position) => arrive(position, context),
        None => context.report(&json!({ "atEnd": true }), |_| vec![Line::plain("Already at the end")]),
    }
}

fn arrive(position: Position, context: &mut Context) -> Result<Status> {
    if context.json {
        return context.print_json(&position.with_state()?);
    }
    context.print(|width| view::position(&position, width))
}

impl Branch {
    pub fn run(self, context: &mut Context) -> Result<Status> {
        let created = navigate::create_branch(&context.scope(), &self.name)?;
        context.report(&created, |_| view::created(&created))
    }
}

pub fn branches(context: &mut Context) -> Result<Status> {
    let branches = navigate::branches(&context.scope())?;
    context.report(&branches, |width| view::branches(&branches, width))
}

impl Switch {
    pub fn run(self, context: &mut Context) -> Result<Status> {
        let position = navigate::switch(&context.scope(), &self.branch)?;
        if context.json {
            return context.print_json(&position.with_entries()?);
        }
        context.print(|width| view::position(&position, width))
    }
}
