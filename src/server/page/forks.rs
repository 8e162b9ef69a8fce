//! New branches and scenarios, which are all that the page writes, and the commands that carry them on.

use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::Viewer;
use crate::Result;
use crate::platform::shell_word;
use crate::value::Value;
use crate::whatif::{Alternatives, Scenario, Status, WhatIf};

#[derive(Deserialize)]
pub struct Fork {
    session: String,
    branch: String,
    step: usize,
    name: String,
    #[serde(default)]
    decision: String,
}

#[derive(Serialize, TS)]
pub struct Forked {
    branch: String,
    command: String,
}

#[derive(Serialize, TS)]
#[serde(rename_all = "camelCase")]
#[ts(rename = "Scenario")]
pub struct ScenarioRow {
    name: String,
    #[ts(type = "string")]
    status: Status,
    is_finished: bool,
    fork: usize,
    decision: Option<String>,
    command: String,
}

impl Viewer {
    pub fn create_branch(&self, Fork { session, branch, step, name, .. }: Fork) -> Result<Forked> {
        let mut timeline = self.timeline(&session, &branch, None)?;
        timeline.move_to(step)?;
        let branch = timeline.create_branch(name.trim())?.branch;
        let command = format!("{} switch {}", self.scope.command(&session), shell_word(&branch));
        Ok(Forked { branch, command })
    }

    pub fn create_scenario(&self, Fork { session, branch, step, name, decision }: Fork) -> Result<Forked> {
        let decision = Some(decision.trim()).filter(|decision| !decision.is_empty()).map(Value::of);
        let what_if = WhatIf { timeline: &self.timeline(&session, &branch, None)? };
        let scenario = what_if.create(name.trim(), Some(step), Alternatives { decision, ..Alternatives::default() })?;
        let command = self.scenario_row(&what_if, &scenario)?.command;
        Ok(Forked { branch: scenario.branch, command })
    }

    pub(super) fn scenario_row(&self, what_if: &WhatIf, scenario: &Scenario) -> Result<ScenarioRow> {
        Ok(ScenarioRow {
            name: scenario.name.clone(),
            status: scenario.status,
            is_finished: scenario.is_finished(),
            fork: scenario.fork.index(),
            decision: scenario.alternatives.decision.as_ref().map(Value::describe),
            command: format!("{} {}", self.scope.command(&scenario.session_id), what_if.how_to_run(scenario)?),
        })
    }
}
