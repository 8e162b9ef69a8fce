//! Runs scenarios side by side, each as a child in its own scratch copy, and checks them and the original.

use std::ffi::OsString;
use std::io::Write;
use std::path::Path;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread;
use std::time::Instant;

use serde::Serialize;

use super::copies::{Watch, copy_of};
use super::{Check, Disturbance, Program, Run, Scenario, WhatIf, pi};
use crate::lines::{Framer, Line};
use crate::process::{self, Activity, Ending, Job, Stop, Stream};
use crate::project::{BRANCH_VARIABLE, DIR_VARIABLE, SESSION_VARIABLE};
use crate::store::{CheckpointId, Meta, event};
use crate::value::Value;
use crate::workspace::scratch::Scratch;
use crate::workspace::{Files, folder_to_snapshot};
use crate::{IoContext, Result, contain_panic, platform};

const STATE_VARIABLE: &str = "RETREAD_STATE";

pub struct Experiment<'a> {
    pub program: Program,
    /// A command line for the shell.
    pub check: Option<&'a str>,
    pub uses_current_files: bool,
    /// Where the person is. Commands run in its counterpart.
    pub cwd: &'a Path,
    /// The installed package.
    pub package_root: &'a Path,
    pub stop: &'a Stop,
}

/// What happens in one scenario, as it happens.
pub enum Progress {
    Printed(Stream, String),
    /// The summary of a checkpoint.
    Recorded(String),
    Checking,
}

/// How a program ended.
pub(super) struct Ran {
    pub ending: Ending,
    /// Why an agent failed, whatever its exit status says.
    pub error: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Results {
    success: bool,
    duration: u64,
    exit_code: Option<i32>,
}

/// The checkpoints or snapshots whose files one scenario needs.
struct Sources {
    start: CheckpointId,
    original_end: CheckpointId,
    original_files: CheckpointId,
}

impl Experiment<'_> {
    /// The scenarios end up as stored. One whose program could not start is left unrun, and that is the error.
    /// Whether the real workspace changed is told either way.
    pub fn run(
        &self,
        what_if: &WhatIf,
        scenarios: &mut [Scenario],
        mut heard: impl FnMut(&str, Progress),
    ) -> Result<(Option<Disturbance>, Result<()>)> {
        let (store, session) = (&what_if.timeline.store, what_if.timeline.session());
        let Some(first) = scenarios.first() else { return Ok((None, Ok(()))) };
        let workspace = match store.read(|db| Files::at(db, first.files_from()))? {
            Some(files) => files.workspace(store),
            None => folder_to_snapshot(store, None, self.cwd),
        };
        let watch = Watch::begin(store, session, &workspace)?;
        let current = watch.as_ref().map(|watch| watch.before.0).filter(|_| self.uses_current_files);
        let sources: Vec<_> = scenarios.iter().map(|it| Sources::of(what_if, it, current)).collect::<Result<_>>()?;
        let mut originals: Vec<_> = self.check.iter().flat_map(|_| &sources).map(|it| it.original_files).collect();
        originals.dedup();

        // The copies outlive the children, which would otherwise go on writing to them.
        let mut copies: Vec<_> = std::iter::repeat_with(|| None).take(scenarios.len() + originals.len()).collect();
        let (own_copies, original_copies) = copies.split_at_mut(scenarios.len());
        let (ran, checked): (Vec<_>, Vec<_>) = thread::scope(|scope| {
            let (sender, events) = sync_channel(256);
            let runs: Vec<_> = (scenarios.iter_mut().zip(&sources).zip(own_copies))
                .map(|((scenario, sources), copy)| {
                    let sender = sender.clone();
                    scope.spawn(move || contain_panic(|| self.run_one(what_if, scenario, sources.start, copy, &sender)))
                })
                .collect();
            let checks: Vec<_> = (originals.iter().zip(original_copies))
                .map(|(files, copy)| scope.spawn(|| contain_panic(|| self.check(copy.insert(copy_of(store, *files)?)))))
                .collect();
            drop(sender);
            events.iter().for_each(|(name, progress): (String, _)| heard(&name, progress));
            (runs.into_iter().flat_map(|it| it.join()).collect(), checks.into_iter().flat_map(|it| it.join()).collect())
        });
        drop(copies);

        let disturbance = watch.map(Watch::end).transpose()?.flatten();
        for (scenario, sources) in scenarios.iter_mut().zip(&sources).filter(|(scenario, _)| scenario.is_finished()) {
            let check = originals.iter().zip(&checked).find(|(files, _)| **files == sources.original_files);
            scenario.findings.original_check = check.and_then(|(_, check)| check.clone().ok()?);
            scenario.findings.workspace_changed = disturbance.clone();
            scenario.original_end = scenario.findings.original_check.as_ref().map(|_| sources.original_end);
            what_if.save(scenario)?;
            what_if.auto_compare(scenario)?;
        }
        Ok((disturbance, ran.into_iter().chain(checked.into_iter().map(|check| check.map(drop))).collect()))
    }

    fn run_one(
        &self,
        what_if: &WhatIf,
        scenario: &mut Scenario,
        source: CheckpointId,
        copy: &mut Option<Scratch>,
        sender: &SyncSender<(String, Progress)>,
    ) -> Result<()> {
        let mut run = what_if.start(scenario)?;
        let tell = |progress| _ = sender.send((scenario.name.clone(), progress));
        let outcome = run.make_copy(source).and_then(|made| self.run_in(&mut run, copy.insert(made), &tell));
        match &outcome {
            Err(_) if !run.has_recorded()? => return what_if.save(scenario).and(outcome),
            Err(error) => run.finish(Err(error.to_string()))?,
            Ok(()) => {}
        }
        *scenario = run.scenario;
        outcome
    }

    fn run_in(&self, run: &mut Run, scratch: &Scratch, tell: &dyn Fn(Progress)) -> Result<()> {
        let started = Instant::now();
        let Ran { ending, error } = match &self.program {
            Program::Command(words) => self.run_command(words, run, scratch, tell)?,
            Program::Pi => pi::run(self, run, scratch, tell)?,
        };
        let duration = started.elapsed().as_millis() as u64;
        let has_exited = ending.exit_code().is_some();
        let closing = match ending.failure() {
            Some(failure) => {
                Some(Meta::with_summary(if has_exited { event::ERROR } else { event::INTERRUPT }, &failure))
            }
            None => (!run.has_recorded()?).then(|| Meta::with_summary(event::AGENT_COMPLETE, "The command finished")),
        };
        run.keep_files(scratch, closing)?;

        // The check judges finished work, whatever the command's exit status. It runs last, so its litter is not kept.
        let mut failure = if has_exited { error.clone().or(ending.failure()) } else { ending.failure() };
        if self.check.is_some() && has_exited && error.is_none() {
            tell(Progress::Checking);
            run.scenario.findings.check = self.check(scratch)?;
            failure = run.scenario.findings.check.is_none().then(|| Ending::Interrupted.failure()).flatten();
        }
        let success = failure.is_none() && run.scenario.findings.check.as_ref().is_none_or(|check| check.passed);
        let results = Value::of(&Results { success, duration, exit_code: ending.exit_code() });
        run.finish(failure.map_or(Ok(results.clone()), Err))?;
        run.scenario.results = Some(results);
        Ok(())
    }

    fn run_command(&self, words: &[OsString], run: &Run, scratch: &Scratch, tell: &dyn Fn(Progress)) -> Result<Ran> {
        let mut command = scratch.job(process::Program::words(words), self.cwd, String::new());
        introduce(run, scratch, &mut command)?;
        let mut framers = [Stream::Out, Stream::Err].map(|stream| (stream, Framer::default()));
        let print = |stream| {
            move |line: Line| tell(Progress::Printed(stream, line.text.map_or_else(|bad| bad.to_string(), Into::into)))
        };
        let ending = command
            .run(self.stop, |activity| {
                if let Activity::Printed(stream, chunk) = activity {
                    framers[usize::from(stream == Stream::Err)].1.push(chunk, print(stream));
                }
                Ok(())
            })?
            .ending;
        framers.into_iter().for_each(|(stream, mut framer)| framer.finish(print(stream)));
        Ok(Ran { ending, error: None })
    }

    fn check(&self, scratch: &Scratch) -> Result<Option<Check>> {
        self.check
            .map_or(Ok(None), |line| Check::run(&process::Program::Shell(line.into()), scratch, self.cwd, self.stop))
    }
}

impl Sources {
    fn of(what_if: &WhatIf, scenario: &Scenario, current: Option<CheckpointId>) -> Result<Self> {
        let end = what_if.stretch(scenario, true)?.end().clone();
        let start = current.unwrap_or(scenario.files_from());
        Ok(Self { start, original_end: end.id, original_files: if end.files.is_some() { end.id } else { start } })
    }
}

/// Tells the child the altered state, and where its saves go.
pub(super) fn introduce(run: &Run, scratch: &Scratch, command: &mut Job) -> Result<()> {
    let (state, path) = (run.what_if().starting_state(&run.scenario)?, scratch.beside("state.json"));
    let file = platform::private_file().write(true).create_new(true).open(&path);
    file.and_then(|mut file| file.write_all(state.plain_json().as_bytes())).cannot("write", &path)?;
    command.env(STATE_VARIABLE, path);
    if let Some(dir) = run.timeline.store.dir() {
        command.env(DIR_VARIABLE, dir);
    }
    command.env(SESSION_VARIABLE, &run.scenario.session_id).env(BRANCH_VARIABLE, &run.scenario.branch);
    Ok(())
}
