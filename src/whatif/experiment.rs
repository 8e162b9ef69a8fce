//! Runs scenarios side by side, each as a child in its own scratch copy, and checks them and the original.

use std::collections::HashMap;
use std::io::Write;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread;
use std::time::Instant;

use parking_lot::Mutex;
use serde::Serialize;

use super::check::run_by_lines;
use super::copies::{Guard, copy_of};
use super::request::Plan;
use super::{Check, Disturbance, Request, Run, Scenario, Status, WhatIf, fork};
use crate::process::{Ending, Job, Program, Stop, Stream};
use crate::project::{BRANCH_VARIABLE, DIR_VARIABLE, SESSION_VARIABLE, URL_VARIABLE};
use crate::rebuild;
use crate::record::{COPY_VARIABLE, FILES_VARIABLE, RECORDED_VARIABLE};
use crate::store::{CheckpointId, Meta, SnapshotId, event};
use crate::value::{Value, to_json};
use crate::workspace::scratch::Scratch;
use crate::workspace::{Grades, Suspect, folder_to_snapshot, snapshot};
use crate::{IoContext, Result, contain_panic, platform};

const STATE_VARIABLE: &str = "RETREAD_STATE";
/// Repeats wait their turn beyond this. The scenarios that were asked for never do.
const RUNS_AT_ONCE: usize = 4;

/// What a what-if or a bisect needs from whoever asks for it.
pub struct Setting<'a> {
    /// Where the person is. Commands run in its counterpart.
    pub cwd: &'a Path,
    /// The installed package.
    pub package_root: &'a Path,
    pub stop: &'a Stop,
    /// For programs that cannot run while the real workspace is read-only to them.
    pub leaves_workspace_writable: bool,
}

/// What happens, as it happens.
pub enum Progress<'a> {
    /// The command comes from the config, so the person has not just typed it.
    UsesCheck(&'a str),
    InScenario {
        name: &'a str,
        news: News,
    },
    /// The files of the step that it starts from, or of a bisect's last, have no snapshot.
    Rebuilt(Grades),
    /// The original's commands may have changed these files, and its check does not have that.
    Suspected(Vec<Suspect>),
    /// A bisect starts again, with the changes that may be the person's put down to the run's commands.
    Suspecting,
    /// A bisect goes on with today's version of the files that the run did not change.
    UsingLaterEdits,
    Tried(&'a super::Try),
    Disturbed(&'a Disturbance),
}

pub enum News {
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

pub(super) struct Experiment<'a> {
    pub what_if: &'a WhatIf<'a>,
    pub request: &'a Request,
    pub setting: &'a Setting<'a>,
    check: Option<Program>,
    guard: Guard,
    /// A snapshot to start from in place of each branch point's.
    current_files: Option<CheckpointId>,
    /// For each step that is needed and has no snapshot, one of its rebuilt files.
    rebuilt: HashMap<CheckpointId, SnapshotId>,
    is_agents: bool,
}

enum Task<'a> {
    Run(&'a mut Scenario),
    /// Of the original's last files.
    Check(CheckpointId, &'a mut Option<Check>),
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Results {
    success: Option<bool>,
    duration: Option<f64>,
    exit_code: Option<i32>,
}

impl WhatIf<'_> {
    /// Creates the request's scenarios, and runs them if it says with what. One whose program could not start is left
    /// unrun, and that is the error.
    pub fn try_out(
        &self,
        request: &Request,
        setting: &Setting,
        mut heard: impl FnMut(Progress),
    ) -> Result<Vec<Scenario>> {
        let Plan { mut asked_for, mut repeats, can_run } = self.plan(request)?;
        if !can_run {
            return Ok(asked_for);
        }
        let (store, session) = (&self.timeline.store, self.timeline.session());
        let workspace = match rebuild::files_at(store, asked_for[0].files_from())? {
            Some(files) if files.past().is_none() || !request.uses_current_files => files.workspace(store),
            _ => folder_to_snapshot(store, None, setting.cwd),
        };
        let current_files = request.uses_current_files.then(|| snapshot(store, session, &workspace)).transpose()?;
        let may_guess = request.guessing.is_allowed;
        let rebuilt = if may_guess { self.rebuild_ends(&mut asked_for, &mut heard)? } else { HashMap::new() };
        let experiment = Experiment {
            rebuilt,
            what_if: self,
            request,
            setting,
            check: request.check.clone().or_else(|| super::default_check(self.timeline, &mut heard)),
            guard: Guard::begin(store, session, &workspace, setting.leaves_workspace_writable)?,
            current_files: current_files.map(|snapshot| snapshot.id.0),
            is_agents: self.is_agents()?,
        };
        experiment.run(&mut asked_for, &mut repeats, heard).map(|()| asked_for)
    }

    /// A snapshot for each start, and each end of the original, that has none.
    fn rebuild_ends(
        &self,
        scenarios: &mut [Scenario],
        heard: &mut impl FnMut(Progress),
    ) -> Result<HashMap<CheckpointId, SnapshotId>> {
        let (store, mut rebuilt) = (&self.timeline.store, HashMap::new());
        for scenario in scenarios {
            let (start, end) = (scenario.files_from(), self.stretch(scenario, true)?.end().id);
            for id in [start, end] {
                let files = rebuild::required_at(store, id)?;
                if files.past().is_none() || rebuilt.contains_key(&id) {
                    continue;
                }
                let files = rebuild::runnable(store, &store.read(|db| db.checkpoint(id))?, files)?;
                if id == start
                    && let Some(grades) = files.grades()?
                {
                    heard(Progress::Rebuilt(grades));
                }
                let suspects =
                    files.past().filter(|_| id == end).map(|past| past.suspects(start.index() + 1..=end.index()));
                suspects.into_iter().filter(|all| !all.is_empty()).for_each(|all| heard(Progress::Suspected(all)));
                rebuilt.insert(id, files.id);
            }
            scenario.rebuilt_end = rebuilt.get(&end).copied();
        }
        Ok(rebuilt)
    }
}

impl Experiment<'_> {
    fn run(self, asked_for: &mut [Scenario], repeats: &mut [Scenario], mut heard: impl FnMut(Progress)) -> Result<()> {
        let what_if = self.what_if;
        let ends: Vec<_> = asked_for.iter().map(|it| self.original_end(it)).collect::<Result<_>>()?;
        let mut checks = Vec::new();
        if self.check.is_some() {
            checks.extend(ends.iter().filter_map(|(_, files)| Some(((*files)?, None))));
        }
        checks.dedup_by_key(|(files, _)| *files);

        let at_once = RUNS_AT_ONCE.max(asked_for.len() + checks.len());
        let mut tasks = Vec::from_iter(asked_for.iter_mut().map(Task::Run));
        tasks.extend(checks.iter_mut().map(|(files, check)| Task::Check(*files, check)));
        tasks.extend(repeats.iter_mut().map(Task::Run));
        let outcome = self.perform(tasks, at_once, &mut heard);

        let disturbance = self.guard.end()?;
        if let Some(disturbance) = &disturbance {
            heard(Progress::Disturbed(disturbance));
        }
        for (scenario, (end, files)) in asked_for.iter_mut().zip(ends).filter(|(it, _)| it.is_finished()) {
            let check = checks.iter().find(|(checked, _)| Some(*checked) == files).and_then(|(_, check)| check.clone());
            scenario.original_end = check.is_some().then_some(end);
            scenario.findings.original_check = check;
            scenario.findings.workspace_changed = disturbance.clone();
            what_if.compare_and_save(scenario)?;
        }
        outcome
    }

    /// The original's last step, and the checkpoint or snapshot that holds its last files, if any does.
    fn original_end(&self, scenario: &Scenario) -> Result<(CheckpointId, Option<CheckpointId>)> {
        let stretch = self.what_if.stretch(scenario, true)?;
        let (end, start) = (stretch.end(), self.start_of(scenario));
        if let Some(rebuilt) = scenario.rebuilt_end {
            return Ok((end.id, Some(rebuilt.0)));
        }
        let has_own_files = end.files.is_some();
        // Where nothing followed, the original ends with the files that the scenario starts from.
        Ok((end.id, if has_own_files { Some(end.id) } else { stretch.steps.is_empty().then_some(start) }))
    }

    /// The checkpoint or snapshot whose files it starts from.
    fn start_of(&self, scenario: &Scenario) -> CheckpointId {
        let own = scenario.files_from();
        self.current_files.or(self.rebuilt.get(&own).map(|files| files.0)).unwrap_or(own)
    }

    /// After an error or a stop, no further task is begun.
    fn perform(&self, tasks: Vec<Task>, at_once: usize, heard: &mut impl FnMut(Progress)) -> Result<()> {
        let workers = at_once.min(tasks.len());
        let waiting = Mutex::new(tasks.into_iter());
        let has_failed = AtomicBool::new(false);
        let next = || {
            let is_over = has_failed.load(Ordering::Relaxed) || self.setting.stop.is_asked();
            if is_over { None } else { waiting.lock().next() }
        };
        let (sender, events) = sync_channel(256);
        let perform = |task, sender: &SyncSender<_>| match task {
            Task::Run(scenario) => {
                let name = scenario.name.clone();
                self.run_one(scenario, &|news| _ = sender.send((name.clone(), news)))
            }
            Task::Check(files, check) => {
                *check = self.check(&copy_of(&self.what_if.timeline.store, files, self.guard.fence())?)?;
                Ok(())
            }
        };
        let work = |sender| {
            let outcome = contain_panic(|| std::iter::from_fn(next).try_for_each(|task| perform(task, &sender)));
            outcome.inspect_err(|_| has_failed.store(true, Ordering::Relaxed))
        };
        thread::scope(|scope| {
            let senders = std::iter::repeat_n(sender, workers);
            let threads = Vec::from_iter(senders.map(|sender| scope.spawn(|| work(sender))));
            events.iter().for_each(|(name, news)| heard(Progress::InScenario { name: &name, news }));
            threads.into_iter().flat_map(|thread| thread.join()).collect()
        })
    }

    fn run_one(&self, scenario: &mut Scenario, tell: &dyn Fn(News)) -> Result<()> {
        let mut run = self.what_if.start(scenario)?;
        let copy = run.make_copy(self.start_of(scenario), self.guard.fence());
        let outcome = copy.and_then(|scratch| self.run_in(&mut run, &scratch, tell));
        match &outcome {
            Err(_) if !run.has_recorded()? => return self.what_if.save(scenario).and(outcome),
            Err(error) => run.finish(Err(error.to_string()))?,
            Ok(()) => {}
        }
        *scenario = run.scenario;
        outcome
    }

    fn run_in(&self, run: &mut Run, scratch: &Scratch, tell: &dyn Fn(News)) -> Result<()> {
        let started = Instant::now();
        let Ran { ending, error } = match &self.request.command {
            Some(program) => self.run_command(program, run, scratch, tell)?,
            None => fork::run(self, run, scratch, tell)?,
        };
        let elapsed = started.elapsed();
        if self.rebuilt.contains_key(&run.scenario.files_from()) {
            run.scenario
                .findings
                .not_carried
                .push("the files as they really were: it has rebuilt ones, some guessed".into());
        }
        let has_exited = ending.exit_code().is_some();
        let closing = match ending.failure() {
            Some(failure) => {
                Some(Meta::with_summary(if has_exited { event::ERROR } else { event::INTERRUPT }, &failure))
            }
            None => (!run.has_recorded()?).then(|| Meta::with_summary(event::AGENT_COMPLETE, "The command finished")),
        };
        run.keep_files(scratch, closing)?;
        let duration = match self.request.command {
            Some(_) => Some(elapsed.as_millis() as f64),
            None => self.what_if.working_time(&self.what_if.stretch(&run.scenario, false)?, false)?,
        };

        // The check judges finished work, whatever the command's exit status. It runs last, so its litter is not kept.
        let findings = &mut run.scenario.findings;
        let mut failure = if has_exited { error.clone().or(ending.failure()) } else { ending.failure() };
        let is_blocked = failure.is_none() && !findings.needs.is_empty();
        if self.check.is_some() && has_exited && error.is_none() && !is_blocked {
            tell(News::Checking);
            findings.check = self.check(scratch)?;
            failure = if findings.check.is_some() { None } else { Ending::Interrupted.failure() };
        }
        let success = match &findings.check {
            _ if failure.is_some() => Some(false),
            Some(check) => Some(check.passed),
            // That an agent stopped says nothing of its work.
            None => (!self.is_agents).then_some(true),
        };
        run.scenario.was_interrupted =
            failure.is_some() && self.setting.stop.is_asked() || has_exited && error.is_some();
        run.scenario.is_fork = self.request.command.is_none();
        let status = match failure {
            Some(_) => Status::Failed,
            None if is_blocked => Status::Blocked,
            None => Status::Completed,
        };
        let results = Value::of(&Results { success, duration, exit_code: ending.exit_code() });
        run.finish_as(status, Some(results), failure)
    }

    fn run_command(&self, program: &Program, run: &Run, scratch: &Scratch, tell: &dyn Fn(News)) -> Result<Ran> {
        let mut job = scratch.job(program.clone(), self.setting.cwd, String::new());
        introduce(run, scratch, &mut job)?;
        let ending = run_by_lines(job, self.setting.stop, |stream, line| tell(News::Printed(stream, line.into())))?;
        Ok(Ran { ending, error: None })
    }

    fn check(&self, scratch: &Scratch) -> Result<Option<Check>> {
        let Setting { cwd, stop, .. } = self.setting;
        self.check.as_ref().map_or(Ok(None), |program| Check::run(program, scratch, cwd, stop))
    }
}

/// Tells the child the altered state, and where its saves go.
pub(super) fn introduce(run: &Run, scratch: &Scratch, job: &mut Job) -> Result<()> {
    let (state, path) = (run.what_if().starting_state(&run.scenario)?, scratch.beside("state.json"));
    let file = platform::private_file().write(true).create(true).truncate(true).open(&path);
    file.and_then(|mut file| file.write_all(state.plain_json().as_bytes())).cannot("write", &path)?;
    job.env(STATE_VARIABLE, path).env(SESSION_VARIABLE, &run.scenario.session_id);
    job.env(BRANCH_VARIABLE, &run.scenario.branch);
    // An agent records itself on the branch, whatever was asked of this process.
    job.env(COPY_VARIABLE, to_json(&[scratch.root(), scratch.workspace()])).env(FILES_VARIABLE, "1");
    job.env_remove(RECORDED_VARIABLE);
    if let Some(dir) = run.timeline.store.dir() {
        job.env(DIR_VARIABLE, dir);
    }
    match run.timeline.store.address() {
        Some(address) => job.env(URL_VARIABLE, address.through_file(&scratch.beside("pgpass"))?),
        None => job.env_remove(URL_VARIABLE),
    };
    Ok(())
}
