//! `status`, `rm`, `prune`, `verify` and `gc`.

use std::path::PathBuf;

use super::{Context, FAILURE, Status};
use crate::Result;
use crate::maintenance::{self, Age, Size};
use crate::ops::store::{self as ops, PruneOptions};
use crate::view::{Line, maintenance as view};
use crate::whatif::WhatIf;

#[derive(clap::Args)]
pub struct ShowStatus {
    /// Give this project the store of one that is gone
    #[arg(long, value_name = "OLD_FOLDER", conflicts_with = "drop")]
    take_over: Option<PathBuf>,
    /// Delete the store of a project that is gone
    #[arg(long, value_name = "OLD_FOLDER")]
    drop: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct Remove {
    /// Each session's whole id
    #[arg(value_name = "ID", required_unless_present = "scenario")]
    ids: Vec<String>,
    /// Delete this scenario of the session instead
    #[arg(long, value_name = "NAME", conflicts_with = "ids")]
    scenario: Option<String>,
}

#[derive(clap::Args)]
pub struct Prune {
    /// Drop the sessions with no step for this long, such as 30d
    #[arg(long, value_name = "AGE")]
    older_than: Option<Age>,
    /// Drop the oldest sessions until the store fits, such as 2G
    #[arg(long, value_name = "SIZE")]
    max_size: Option<Size>,
    /// Only list what would go
    #[arg(long)]
    dry_run: bool,
}

impl ShowStatus {
    pub fn run(self, context: &mut Context) -> Result<Status> {
        let mut aside = None;
        if let Some(folder) = &self.take_over {
            (context.project, aside) = ops::take_over(&context.scope(), folder)?;
        }
        if let Some(folder) = &self.drop {
            ops::drop_orphan(&context.scope(), folder)?;
        }
        let status = ops::status(&context.project)?;
        // This tells of it, so no note need follow.
        ops::untold_leftover(&context.project);
        context.report(&status, |_| view::status(&status, aside.as_deref()))
    }
}

impl Remove {
    /// Takes no abbreviation, since it cannot be undone.
    pub fn run(self, context: &mut Context) -> Result<Status> {
        if let Some(name) = &self.scenario {
            let scenario = WhatIf { timeline: &context.scope().timeline()? }.delete(name)?;
            return context.report(&true, |_| vec![Line::plain(format!("Deleted scenario {}", scenario.name))]);
        }
        let removed = maintenance::delete_sessions(&context.project.store, &self.ids)?;
        context.report(&true, |_| view::removed("Deleted", &removed))
    }
}

impl Prune {
    pub fn run(self, context: &mut Context) -> Result<Status> {
        let Self { older_than, max_size, dry_run } = self;
        let pruned = ops::prune(&context.project, PruneOptions { older_than, max_size, dry_run })?;
        context.report(&pruned, |_| view::pruned(&pruned))
    }
}

pub fn verify(context: &mut Context) -> Result<Status> {
    let report = maintenance::verify(&context.project.store)?;
    context.report(&report, |_| view::verified(&report)).map(|status| if report.ok { status } else { FAILURE })
}

pub fn gc(context: &mut Context) -> Result<Status> {
    let collected = maintenance::collect_garbage(&context.project.store)?;
    context.report(&collected, |_| view::collected(&collected))
}

/// What follows any command.
pub fn tidy_up(context: &mut Context) {
    if context.project.store.has_been_written()
        && let Err(error) = maintenance::keep_retention(&context.project)
    {
        context.console.warn(&format!("Retention was not applied. {error}"));
    }
    if let Some(leftover) = ops::untold_leftover(&context.project) {
        context.console.note(view::leftover(&leftover));
    }
    context.project.store.close();
}
