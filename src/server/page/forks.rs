//! New branches and scenarios, and the commands that carry them on.

use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::Viewer;
use super::control::Progress;
use crate::Result;
use crate::platform::shell_word;
use crate::store::MAIN;
use crate::value::Value;
use crate::whatif::{Alternatives, Lack, Scenario, Status, WhatIf};

#[derive(Deserialize)]
pub struct Fork {
    session: String,
    branch: String,
    step: usize,
    name: String,
    #[serde(default)]
    decision: String,
}

#[derive(Deserialize)]
pub struct OfScenario {
    pub(super) session: String,
    pub(super) name: String,
    /// What the reader has typed for what the scenario lacks.
    #[serde(default)]
    pub(super) given: String,
}

#[derive(Serialize, TS)]
pub struct Branched {
    branch: String,
    command: String,
}

#[derive(Serialize, TS)]
#[serde(rename_all = "camelCase")]
#[ts(rename = "Scenario")]
pub struct ScenarioRow {
    pub(super) name: String,
    branch: String,
    status: Status,
    pub(super) is_finished: bool,
    /// It was cancelled or killed, or its model failed, which says nothing of the decision.
    was_interrupted: bool,
    fork: usize,
    decision: Option<String>,
    error: Option<String>,
    /// If this page started it.
    progress: Option<Progress>,
}

/// How to run a scenario that was only created.
#[derive(Serialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct Launch {
    lacks: Option<Lack>,
    /// None while it would need a placeholder.
    command: Option<String>,
    /// What would judge it.
    check: Option<String>,
    /// The step has no files, so it would start from today's.
    uses_current_files: bool,
    uses_rebuilt_files: bool,
}

impl Viewer {
    pub fn create_branch(&self, Fork { session, branch, step, name, .. }: Fork) -> Result<Branched> {
        let mut timeline = self.timeline(&session, &branch)?;
        timeline.move_to(step)?;
        let branch = timeline.create_branch(name.trim())?.branch;
        let end_of_options = if branch.starts_with('-') { "-- " } else { "" };
        let command = format!("{} switch {end_of_options}{}", self.scope.command(&session), shell_word(&branch));
        Ok(Branched { branch, command })
    }

    /// Gives its name.
    pub fn create_scenario(&self, Fork { session, branch, step, name, decision }: Fork) -> Result<String> {
        let alternatives = Alternatives { decision: typed(&decision).map(Value::of), ..Alternatives::default() };
        let what_if = WhatIf { timeline: &self.timeline(&session, &branch)? };
        Ok(what_if.create(name.trim(), Some(step), alternatives)?.name)
    }

    pub fn launch(&self, OfScenario { session, name, given }: OfScenario) -> Result<Launch> {
        let what_if = WhatIf { timeline: &self.timeline(&session, MAIN)? };
        let launch = what_if.launch(&what_if.get(&name)?)?;
        let options = self.control.as_ref().map(|control| control.options()).unwrap_or_default();
        let rest = match launch.lacks {
            Some(Lack::Decision) => typed(&given).map(|text| format!(" --decision {}", shell_word(text))),
            Some(Lack::Program) => typed(&given).map(|line| format!(" -- {}", shell_word(line))),
            None => Some(String::new()),
        };
        let check = self.control.as_ref().and_then(|control| control.check.clone());
        Ok(Launch {
            lacks: launch.lacks,
            command: rest.map(|rest| format!("{} {}{options}{rest}", self.scope.command(&session), launch.words)),
            check: check.or(self.scope.project.config.check.clone()),
            uses_rebuilt_files: launch.request.guessing.is_allowed,
            uses_current_files: launch.request.uses_current_files,
        })
    }

    pub(super) fn scenario_row(&self, scenario: &Scenario) -> ScenarioRow {
        ScenarioRow {
            name: scenario.name.clone(),
            branch: scenario.branch.clone(),
            status: scenario.status,
            is_finished: scenario.is_finished(),
            was_interrupted: scenario.was_interrupted,
            fork: scenario.files_from().index(),
            decision: scenario.alternatives.decision.as_ref().map(Value::describe),
            error: scenario.error.clone(),
            progress: self.control.as_ref().and_then(|control| control.progress_of(&scenario.id)),
        }
    }
}

pub(super) fn typed(text: &str) -> Option<&str> {
    Some(text.trim()).filter(|text| !text.is_empty())
}
