//! `bisect`.

use std::ffi::OsString;
use std::time::Duration;

use serde::Serialize;

use super::whatif::{interrupted_status, load_diffs, seconds};
use super::{Context, Status};
use crate::process::Stop;
use crate::store::{Checkpoint, CheckpointId};
use crate::view::experiments;
use crate::whatif::{Bisection, Culprit, Verdict, bisect};
use crate::workspace::{FileChange, Skipped};
use crate::{Result, bail};

#[derive(clap::Args)]
#[command(
    after_help = "Each try runs in a clean scratch copy. Status 0 passes, 125 skips the step, and any other fails."
)]
pub struct Bisect {
    /// A checkpoint whose files pass [default: the first with files]
    #[arg(long, value_name = "N")]
    from: Option<String>,
    /// A checkpoint whose files fail [default: the active branch's latest]
    #[arg(long, value_name = "N")]
    to: Option<String>,
    /// Count a try as failing once it has taken this many seconds
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    /// The program that judges the files, and its arguments
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Found<'a> {
    #[serde(flatten)]
    checkpoint: &'a Checkpoint,
    last_passing_id: CheckpointId,
    skipped_ids: Vec<CheckpointId>,
    files: &'a [FileChange],
    left_out: &'a [Skipped],
}

impl Bisect {
    pub fn run(self, context: &mut Context) -> Result<Status> {
        let Self { from, to, timeout, command } = self;
        let active = context.timeline()?;
        let timeline = active.locate(to.as_deref().unwrap_or(&format!("{}:{}", active.branch(), active.len())))?;
        let first = from.map_or(timeline.id_at(0), |name| timeline.resolve(&name))?;
        if !timeline.lineage().contains(first) {
            bail!(InvalidPosition, "Invalid position: --from is not on {}, the branch of --to", timeline.branch());
        }
        let (stop, console) = (Stop::on_signals().or_after(timeout), &mut *context.console);
        let bisection = Bisection {
            positions: first.index()..=timeline.current_id()?.index(),
            command: &command,
            cwd: &console.cwd.clone(),
            stop: &stop,
        };
        let mut first_failure = None;
        let (disturbance, culprit) = bisect(&timeline, &bisection, |tried| {
            console.note(experiments::tried(tried, console.width));
            first_failure = first_failure.take().or((tried.verdict == Verdict::Bad).then(|| tried.clone()));
        })?;
        disturbance.inspect(|disturbance| console.warn(&disturbance.to_string()));
        if let Some(status) = interrupted_status(&stop) {
            return Ok(status);
        }
        // A command that fails at the start most often lacks something.
        if let Some(tried) = first_failure.filter(|_| culprit.is_err()) {
            let output = experiments::output(&format!("At #{} the command", tried.checkpoint.index + 1), &tried.check);
            experiments::left_out(&tried.left_out).into_iter().chain(output).for_each(|line| console.note(line));
        }
        let culprit = culprit?;
        let diffs = load_diffs(&timeline.store, &culprit.changes)?;
        context.report(&Found::from(&culprit), |_| experiments::culprit(&culprit, &diffs))
    }
}

impl<'a> From<&'a Culprit> for Found<'a> {
    fn from(Culprit { first_bad, last_good, skipped, changes }: &'a Culprit) -> Self {
        Self {
            checkpoint: &first_bad.checkpoint,
            last_passing_id: last_good.id,
            skipped_ids: skipped.iter().map(|step| step.id).collect(),
            files: changes,
            left_out: &first_bad.left_out,
        }
    }
}
