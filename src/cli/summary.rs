//! `retread` alone, `summary`, `log`, `stats` and `context`.

use super::{Context, Status};
use crate::Result;
use crate::ops::summary::{self as ops, LogFilter};
use crate::ops::{home, import};
use crate::questions::By;
use crate::view::summary::Limits;
use crate::view::{Line, spending, summary, timeline};

#[derive(clap::Subcommand)]
pub enum Commands {
    /// Sum a run up: its turns, files and cost, and the steps worth a look
    Summary {
        /// List every turn, file and signal
        #[arg(long)]
        all: bool,
    },
    /// List the steps, or those of one sort
    Log(LogFilter),
    /// Show where tokens and money went
    Stats {
        /// The first three are of the session, and the others of the project [default: prompt, or day of all projects]
        #[arg(long, value_enum)]
        by: Option<By>,
        /// Every project that has a store
        #[arg(long)]
        all_projects: bool,
    },
    /// Show what the model was given for a reply, and what took the room
    Context {
        /// The reply, or a later step before the next one [default: the cursor]
        #[arg(value_name = "N", allow_negative_numbers = true)]
        checkpoint: Option<String>,
        /// List every message, not only the largest
        #[arg(long)]
        all: bool,
    },
}

/// A transcript that cannot be read does not keep the others from being shown.
pub fn home(context: &mut Context) -> Result<Status> {
    if context.project.config.enabled {
        let request = import::Request { is_background: true, ..import::Request::default() };
        let failures =
            super::import::with_progress(&request, context).map_or_else(|error| vec![error], |it| it.failures);
        failures.iter().for_each(|error| context.console.warn(&error.to_string()));
    }
    let (home, root) = (home::home(&context.scope())?, context.project.root.clone());
    context.report(&home, |width| summary::home(&home, &root, width))
}

impl Commands {
    pub fn run(self, context: &mut Context) -> Result<Status> {
        let scope = context.scope();
        match self {
            Self::Summary { all } => {
                let found = ops::summary(&scope, &scope.timeline()?)?;
                context.report(&found, |width| {
                    summary::summary(&found, if all { Limits::NONE } else { Limits::PAGE }, width)
                })
            }
            Self::Log(filter) => {
                let timeline = scope.timeline()?;
                let entries = ops::log(&scope, &timeline, &filter)?;
                context.report(&entries, |width| match &entries[..] {
                    [] => vec![Line::plain("No step matches")],
                    _ => timeline::list(&timeline, &entries, width),
                })
            }
            Self::Stats { by, all_projects } => {
                let by = by.unwrap_or(if all_projects { By::Day } else { By::Prompt });
                let rows = ops::stats(&scope, by, all_projects)?;
                context.report(&rows, |width| spending::stats(&rows, by, width))
            }
            Self::Context { checkpoint, all } => {
                let given = ops::context(&scope.timeline_at(checkpoint.as_deref())?)?;
                context.report(&given, |width| spending::context(&given, all, width))
            }
        }
    }
}
