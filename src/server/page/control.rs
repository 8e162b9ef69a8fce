//! What `ui --control` lets the page do: fork the agent, watch it, and stop it.

use std::collections::{HashMap, VecDeque};
use std::path::PathBuf;
use std::sync::Arc;
use std::thread::JoinHandle;

use parking_lot::Mutex;
use serde::Serialize;
use ts_rs::TS;

use super::forks::{OfScenario, typed};
use super::{Viewer, printed};
use crate::ops::whatif::try_out;
use crate::platform::shell_word;
use crate::process::{Cancel, Program, Stop};
use crate::store::MAIN;
use crate::value::Value;
use crate::view::style::BAD;
use crate::view::{Line, experiments};
use crate::whatif::{Lack, Request, Setting, WhatIf};
use crate::{Result, bail, contain_panic, error};

const KEPT_LINES: usize = 200;
const LONGEST_LINE: usize = 1000;

/// Every program that runs is named here or in the config. The page supplies only words for the agent.
pub struct Control {
    pub(super) check: Option<String>,
    allowed: Vec<String>,
    package_root: PathBuf,
    /// By the scenario's id.
    jobs: Mutex<HashMap<String, Job>>,
}

struct Job {
    cancel: Cancel,
    log: Log,
    thread: JoinHandle<()>,
}

#[derive(Clone, Default)]
struct Log(Arc<Mutex<VecDeque<Line>>>);

#[derive(Serialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct Progress {
    is_running: bool,
    log: String,
}

impl Control {
    pub fn new(check: Option<String>, allowed: Vec<String>, package_root: PathBuf) -> Self {
        Self { check, allowed, package_root, jobs: Mutex::default() }
    }

    /// Ends what is running, and waits until its copies are gone.
    pub fn stop(&self) {
        let jobs = std::mem::take(&mut *self.jobs.lock());
        jobs.values().for_each(|job| job.cancel.cancel());
        jobs.into_values().for_each(|job| _ = job.thread.join());
    }

    /// Those of a command that does what the page would.
    pub(super) fn options(&self) -> String {
        let options = self.check.iter().map(|line| ("check", line)).chain(self.allowed.iter().map(|it| ("allow", it)));
        options.map(|(name, value)| format!(" --{name} {}", shell_word(value))).collect()
    }

    pub(super) fn progress_of(&self, scenario: &str) -> Option<Progress> {
        let jobs = self.jobs.lock();
        let Job { thread, log, .. } = jobs.get(scenario)?;
        Some(Progress { is_running: !thread.is_finished(), log: printed(log.0.lock().clone()) })
    }
}

impl Log {
    fn push(&self, line: Line) {
        let mut lines = self.0.lock();
        lines.push_back(line.cut(LONGEST_LINE));
        if lines.len() > KEPT_LINES {
            lines.pop_front();
        }
    }
}

impl Viewer {
    pub(super) fn control(&self) -> Result<&Control> {
        let refusal = || error!(Disabled, "This page may not do that", hint = "Start it with `retread ui --control`");
        self.control.as_deref().ok_or_else(refusal)
    }

    /// Returns once it has started.
    pub fn run_scenario(&self, OfScenario { session, name, given }: OfScenario) -> Result<()> {
        let control = self.control()?;
        let what_if = WhatIf { timeline: &self.timeline(&session, MAIN)? };
        let scenario = what_if.get(&name)?;
        let launch = what_if.launch(&scenario)?;
        let decisions = match (launch.lacks, typed(&given)) {
            (None, _) => Vec::new(),
            (Some(Lack::Decision), Some(decision)) => vec![Value::of(decision)],
            (Some(Lack::Decision), None) => bail!(InvalidArgument, "The agent needs an instruction"),
            (Some(Lack::Program), _) => {
                bail!(InvalidArgument, "The page runs no program of its own", hint = "Run the command in a terminal")
            }
        };
        let (check, allowed) = (control.check.clone().map(Program::Shell), control.allowed.clone());
        let request = Request { decisions, check, allowed, ..launch.request };
        let mut jobs = control.jobs.lock();
        if jobs.get(&scenario.id).is_some_and(|job| !job.thread.is_finished()) {
            bail!(Conflict, "Scenario {name} is already running");
        }
        let (scope, package_root) = (self.scope(Some(session)), control.package_root.clone());
        let (cancel, log) = (Cancel::default(), Log::default());
        let (stop, written) = (Stop::on(cancel.clone()), log.clone());
        let thread = std::thread::spawn(move || {
            let setting =
                Setting { cwd: &scope.cwd, package_root: &package_root, stop: &stop, leaves_workspace_writable: false };
            let retread = scope.command_on_store();
            let tried = contain_panic(|| {
                try_out(&scope, None, request, &setting, |progress| {
                    written.push(experiments::progress(&progress, false, &retread, LONGEST_LINE))
                })
            });
            if let Err(error) = tried {
                written.push(Line::new(error.to_string(), BAD));
            }
        });
        jobs.insert(scenario.id, Job { cancel, log, thread });
        Ok(())
    }

    pub fn cancel_scenario(&self, OfScenario { session, name, .. }: OfScenario) -> Result<()> {
        let id = WhatIf { timeline: &self.timeline(&session, MAIN)? }.get(&name)?.id;
        let not_ours = || error!(NotFound, "Scenario {name} was not started from this page");
        self.control()?.jobs.lock().get(&id).map(|job| job.cancel.cancel()).ok_or_else(not_ours)
    }
}
