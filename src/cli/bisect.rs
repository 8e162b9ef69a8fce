//! `bisect`.

use std::ffi::OsString;

use super::whatif::{Running, interrupted_status};
use super::{Context, Status};
use crate::Result;
use crate::ops::files::WhichFiles;
use crate::ops::whatif as ops;
use crate::process::Program;
use crate::view::experiments;
use crate::whatif::{Progress, Verdict};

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
    /// Try steps without a snapshot too, on files rebuilt from the transcript
    #[arg(long, value_name = "WHICH")]
    files: Option<WhichFiles>,
    #[command(flatten)]
    running: Running,
    /// The program that judges the files and its arguments, or one line for the shell [default: timeTravel.check]
    #[arg(last = true)]
    command: Vec<OsString>,
}

impl Bisect {
    pub fn run(self, context: &mut Context) -> Result<Status> {
        let (scope, stop, package_root) = (context.scope(), self.running.stop(), context.console.package_root.clone());
        let setting = self.running.setting(&scope, &package_root, &stop);
        let (ends, mut first_failure) = ([self.from.as_deref(), self.to.as_deref()], None);
        let guessing = context.guessing(self.files.is_some());
        let culprit = ops::bisect(&scope, ends, Program::typed(self.command), &guessing, &setting, |progress| {
            if let Progress::Tried(tried) = &progress
                && tried.verdict == Verdict::Bad
            {
                first_failure.get_or_insert_with(|| (*tried).clone());
            }
            let console = &mut context.console;
            console.note(experiments::progress(&progress, false, &scope.command_on_store(), console.width));
        });
        if let Some(status) = interrupted_status(&stop) {
            return Ok(status);
        }
        // A command that fails at the start most often lacks something.
        if let (Err(_), Some(tried)) = (&culprit, first_failure) {
            let output = experiments::output(&format!("At #{} the command", tried.checkpoint.index + 1), &tried.check);
            experiments::left_out(&tried.left_out)
                .into_iter()
                .chain(output)
                .for_each(|line| context.console.note(line));
        }
        let culprit = culprit?;
        let diffs = ops::first_diffs(&scope.project.store, &culprit.changes)?;
        context.report(&culprit.public(), |_| experiments::culprit(&culprit, &diffs))
    }
}
