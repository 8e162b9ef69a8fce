//! `whatif` and `compare`.

use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use super::{Context, FAILURE, Status};
use crate::Result;
use crate::ops::{Scope, whatif as ops};
use crate::process::{Program, Stop, Stream};
use crate::value::{Key, Value};
use crate::view::{comparison, experiments};
use crate::whatif::{MOST_REPEATS, News, Progress, Request, Setting};

#[derive(clap::Args)]
#[command(after_help = "It runs when given a command, or on an agent's session a decision or a model. \
    Otherwise it only creates the scenario. Once it has run it exits 0 whatever the check says, unless --exit-code is \
    given.")]
pub struct WhatIf {
    /// The scenario: a new one, or one that has not run yet. Its branch is whatif_NAME
    name: String,
    /// The checkpoint to fork from [default: the cursor's]
    #[arg(long, value_name = "N")]
    from: Option<String>,
    /// What to decide instead; for an agent, the instruction. Several run side by side, as NAME-1, NAME-2 and so on
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    decision: Vec<String>,
    /// A variable to set. VALUE is read as JSON if it is that, and else as text
    #[arg(long, value_name = "KEY=VALUE", value_parser = input)]
    input: Vec<(Key, Value)>,
    /// The model for a forked agent, as its own --model takes it
    #[arg(long, conflicts_with = "command")]
    model: Option<String>,
    /// A shell command that decides success. It runs in each copy, and on the original's files [default: timeTravel.check]
    #[arg(long, value_name = "CMD")]
    check: Option<String>,
    /// Run each alternative this many times, and the original's own prompt as often
    #[arg(long, value_name = "K", value_parser = clap::value_parser!(u8).range(1..=MOST_REPEATS as i64))]
    repeat: Option<u8>,
    /// After the decision, give a forked agent each prompt that really followed
    #[arg(long, conflicts_with = "command")]
    replay_prompts: bool,
    /// Let a forked Claude Code use a tool without asking, as in 'Bash(npm test)'
    #[arg(long, value_name = "RULE", conflicts_with = "command")]
    allow: Vec<String>,
    /// Exit with 1 unless a scenario passed its check
    #[arg(long)]
    exit_code: bool,
    #[command(flatten)]
    running: Running,
    /// In place of a snapshot, start from the workspace as it is now, or from files rebuilt from the transcript
    #[arg(long, value_name = "WHICH", value_parser = ["current", "rebuilt"])]
    files: Option<String>,
    /// The program to run in the copy. It gets RETREAD_STATE (a JSON file), RETREAD_DIR, RETREAD_SESSION and
    /// RETREAD_BRANCH
    #[arg(last = true)]
    command: Vec<OsString>,
}

/// How programs run in a copy.
#[derive(clap::Args)]
pub(super) struct Running {
    /// End each run of a program after this many seconds, and count it as failed
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    /// Do not make the real workspace read-only to what runs in the copy
    #[arg(long)]
    writable_workspace: bool,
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

fn seconds(text: &str) -> std::result::Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.filter(|duration| !duration.is_zero()).ok_or("give a number of seconds above 0")
}

/// As a shell reports a process that a signal ended.
pub(super) fn interrupted_status(stop: &Stop) -> Option<Status> {
    stop.signal().map(|signal| 128 + signal as Status)
}

impl Running {
    pub(super) fn stop(&self) -> Stop {
        Stop::on_signals().or_after(self.timeout)
    }

    pub(super) fn setting<'a>(&self, scope: &'a Scope, package_root: &'a Path, stop: &'a Stop) -> Setting<'a> {
        Setting { cwd: &scope.cwd, package_root, stop, leaves_workspace_writable: self.writable_workspace }
    }
}

impl WhatIf {
    pub fn run(self, context: &mut Context) -> Result<Status> {
        let are_several = self.decision.len() > 1 || self.repeat.is_some();
        let has_run_options = self.check.is_some() || self.running.timeout.is_some();
        let request = Request {
            name: self.name,
            decisions: self.decision.iter().map(Value::of).collect(),
            inputs: (!self.input.is_empty()).then(|| Value::object(self.input)),
            model: self.model,
            command: Program::typed(self.command),
            check: self.check.map(Program::Shell),
            uses_current_files: self.files.as_deref() == Some("current"),
            guessing: context.guessing(self.files.as_deref() == Some("rebuilt")),
            repeat: self.repeat.map(usize::from),
            replays_prompts: self.replay_prompts,
            allowed: self.allow,
            ..Request::default()
        };
        let (scope, stop, package_root) = (context.scope(), self.running.stop(), context.console.package_root.clone());
        let setting = self.running.setting(&scope, &package_root, &stop);
        let tried = ops::try_out(&scope, self.from.as_deref(), request, &setting, |progress| {
            let line = experiments::progress(&progress, are_several, &scope.command_on_store(), context.console.width);
            let is_output = matches!(progress, Progress::InScenario { news: News::Printed(Stream::Out, _), .. });
            if is_output && !context.json { _ = context.console.lines(&[line]) } else { context.console.note(line) }
        })?;
        if has_run_options && tried.iter().all(|it| it.comparison.is_none()) {
            context.console.warn("Nothing ran, so --check and --timeout were not used. Give them with the run");
        }
        let json = match &tried[..] {
            [only] => Value::of(&only.scenario.public()),
            all => Value::of(&Vec::from_iter(all.iter().map(|it| it.scenario.public()))),
        };
        let status = context.report(&json, |width| experiments::tried_out(&tried, width))?;
        let has_passed = tried.iter().flat_map(|it| &it.comparison).any(|it| it.scenario2.has_passed_a_check());
        Ok(interrupted_status(&stop).unwrap_or(if self.exit_code && !has_passed { FAILURE } else { status }))
    }
}

impl Compare {
    pub fn run(self, context: &mut Context) -> Result<Status> {
        let compared = ops::compare(&context.scope(), &self.first, self.second.as_deref())?;
        let changes = if context.json { &[] } else { compared.comparison.files.as_deref().unwrap_or_default() };
        let diffs = experiments::diffs(&ops::first_diffs(&context.project.store, changes)?, changes.len());
        context.report(&compared.public(), |width| [comparison::render(&compared, width), diffs].concat())
    }
}
