//! `whatif` and `compare`.

use std::ffi::OsString;
use std::time::Duration;

use super::{Context, Status};
use crate::Result;
use crate::process::{Stop, Stream};
use crate::store::Store;
use crate::value::{Key, Value};
use crate::view::{comparison, experiments};
use crate::whatif::{self, Experiment, ORIGINAL, Progress, Request, Scenario};
use crate::workspace::{FileChange, FileDiff};

#[derive(clap::Args)]
#[command(after_help = "It runs when given a command, or on a pi session a decision or a model. Otherwise it only \
    creates the scenario. Once it has run it exits 0, whatever the check says.")]
pub struct WhatIf {
    /// The scenario: a new one, or one that has not run yet. Its branch is whatif_NAME
    name: String,
    /// The checkpoint to fork from [default: the cursor's]
    #[arg(long, value_name = "N")]
    from: Option<String>,
    /// What to decide instead; for pi, the instruction. Several run side by side, as NAME-1, NAME-2 and so on
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    decision: Vec<String>,
    /// A variable to set. VALUE is read as JSON if it is that, and else as text
    #[arg(long, value_name = "KEY=VALUE", value_parser = input)]
    input: Vec<(Key, Value)>,
    /// The model for a forked pi, as pi's own --model takes it
    #[arg(long, conflicts_with = "command")]
    model: Option<String>,
    /// A shell command that decides success. It runs in each copy, and on the original's last files
    #[arg(long, value_name = "CMD")]
    check: Option<String>,
    /// End each run, and each check, after this many seconds
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    /// Start from the workspace as it is now, not from the checkpoint's snapshot
    #[arg(long, value_name = "WHICH", value_parser = ["current"])]
    files: Option<String>,
    /// The program to run in the copy. It gets RETREAD_STATE (a JSON file), RETREAD_DIR, RETREAD_SESSION and
    /// RETREAD_BRANCH
    #[arg(last = true)]
    command: Vec<OsString>,
}

#[derive(clap::Args)]
pub struct Compare {
    /// A scenario's name or id, or "original". Alone, it is compared with the original
    first: String,
    /// The other side
    second: Option<String>,
}

fn input(text: &str) -> std::result::Result<(Key, Value), &'static str> {
    let (key, value) = text.split_once('=').filter(|(key, _)| !key.is_empty()).ok_or("write it as KEY=VALUE")?;
    Ok((key.into(), Value::parse(value).unwrap_or_else(|_| Value::of(value))))
}

pub(super) fn seconds(text: &str) -> std::result::Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.filter(|duration| !duration.is_zero()).ok_or("give a number of seconds above 0")
}

/// As a shell reports a process that a signal ended.
pub(super) fn interrupted_status(stop: &Stop) -> Option<Status> {
    stop.signal().map(|signal| 128 + signal as Status)
}

/// As many as are shown.
pub(super) fn load_diffs(store: &Store, changes: &[FileChange]) -> Result<Vec<FileDiff>> {
    store.read(|db| changes.iter().take(experiments::MOST_DIFFS).map(|it| FileDiff::load(db, it.clone())).collect())
}

impl WhatIf {
    pub fn run(self, context: &mut Context) -> Result<Status> {
        let timeline = context.timeline()?;
        let timeline = self.from.as_ref().map_or(Ok(timeline.clone()), |name| timeline.locate(name))?;
        let what_if = whatif::WhatIf { timeline: &timeline };
        let request = Request {
            name: self.name,
            has_branch_point: self.from.is_some(),
            decisions: self.decision,
            inputs: (!self.input.is_empty()).then(|| Value::object(self.input)),
            model: self.model,
            command: self.command,
            uses_current_files: self.files.is_some(),
        };
        let (mut scenarios, program) = what_if.prepare(&request)?;
        let Some(program) = program else {
            if self.check.is_some() || self.timeout.is_some() {
                context.console.warn("Nothing ran, so --check and --timeout were not used. Give them with the run");
            }
            let lines = scenarios.iter().map(|it| Ok(experiments::created(it, &what_if.how_to_run(it)?)));
            let lines = lines.collect::<Result<Vec<_>>>()?.concat();
            return context.report(&one_or_all(&scenarios), |_| lines);
        };

        let (stop, console) = (Stop::on_signals().or_after(self.timeout), &mut *context.console);
        let experiment = Experiment {
            program,
            check: self.check.as_deref(),
            uses_current_files: request.uses_current_files,
            cwd: &console.cwd.clone(),
            package_root: &console.package_root.clone(),
            stop: &stop,
        };
        let are_several = scenarios.len() > 1;
        let (disturbance, outcome) = experiment.run(&what_if, &mut scenarios, |name, progress| {
            let line = experiments::progress(are_several.then_some(name), &progress);
            match progress {
                Progress::Printed(Stream::Out, _) if !context.json => _ = console.lines(&[line]),
                _ => console.note(line),
            }
        })?;
        let reported = outcome.and_then(|()| {
            let runs = scenarios.iter().map(|it| Ok((it, what_if.compare(ORIGINAL, &it.id)?)));
            let runs = runs.collect::<Result<Vec<_>>>()?;
            context.report(&one_or_all(&scenarios), |width| experiments::finished(&runs, width))
        });
        disturbance.inspect(|disturbance| context.console.warn(&disturbance.to_string()));
        reported.map(|status| interrupted_status(&stop).unwrap_or(status))
    }
}

fn one_or_all(scenarios: &[Scenario]) -> Value {
    match scenarios {
        [only] => Value::of(&only.public()),
        all => Value::of(&all.iter().map(Scenario::public).collect::<Vec<_>>()),
    }
}

impl Compare {
    pub fn run(self, context: &mut Context) -> Result<Status> {
        let (first, second) = self.second.as_deref().map_or((ORIGINAL, &*self.first), |second| (&*self.first, second));
        let compared = whatif::WhatIf { timeline: &context.timeline()? }.compare(first, second)?;
        let changes = compared.comparison.files.as_deref().filter(|_| !context.json).unwrap_or_default();
        let diffs = experiments::diffs(&load_diffs(&context.project.store, changes)?, changes.len());
        context.report(&compared, |width| [comparison::render(&compared, width), diffs].concat())
    }
}
