//! From what a person asked for to the scenarios that it means, and what is to run them.

use std::ffi::OsString;

use super::pi::{self, ForkPoint};
use super::{Alternatives, Scenario, Status, WhatIf, put};
use crate::agents::{Agent, Source};
use crate::platform::shell_word;
use crate::value::Value;
use crate::{Result, bail, error};

#[derive(Debug, Default)]
pub struct Request {
    pub name: String,
    /// Whether the cursor was put at a branch point that the person named.
    pub has_branch_point: bool,
    /// Several make one scenario each.
    pub decisions: Vec<String>,
    pub inputs: Option<Value>,
    pub model: Option<String>,
    pub command: Vec<OsString>,
    pub uses_current_files: bool,
}

#[derive(Debug, Clone)]
pub enum Program {
    /// A program and its arguments.
    Command(Vec<OsString>),
    Pi,
}

impl WhatIf<'_> {
    /// Creates the scenarios at the cursor, or takes unrun ones of those names: all of them, or none.
    /// Without a program there is nothing to run yet.
    pub fn prepare(&self, request: &Request) -> Result<(Vec<Scenario>, Option<Program>)> {
        let is_pi = request.command.is_empty() && self.is_on_pi()?;
        if request.model.is_some() && !is_pi {
            bail!(
                InvalidArgument,
                "--model is for forking a pi session",
                hint = "Give a command its model in its own arguments"
            );
        }
        let cursor = self.timeline.current_id()?;
        let point = if is_pi { pi::fork_point(self.timeline)? } else { ForkPoint { fork: cursor, replaces: None } };
        let known = self.list()?;
        let wanted = named_decisions(request);
        for (name, _) in &wanted {
            self.check_new(name, &Alternatives::default())?;
        }
        self.timeline.store.write(|tx| {
            let mut scenarios = Vec::new();
            for (name, decision) in wanted {
                let mut scenario = match known.iter().find(|known| known.name == name) {
                    Some(known) => unrun(known, request.has_branch_point.then_some([cursor, point.fork]))?,
                    None => {
                        let made = self.insert(tx, &name, point.fork, Alternatives::default())?;
                        Scenario { replaces: point.replaces, ..made }
                    }
                };
                let alternatives = &mut scenario.alternatives;
                alternatives.decision = decision.map(Value::of).or(alternatives.decision.take());
                alternatives.inputs = request.inputs.clone().or(alternatives.inputs.take());
                scenario.model = request.model.clone();
                scenarios.push(scenario);
            }
            let has_instruction = |it: &Scenario| it.alternatives.decision.is_some() || it.model.is_some();
            let program = match () {
                () if !request.command.is_empty() => Some(Program::Command(request.command.clone())),
                () if is_pi && scenarios.iter().all(has_instruction) => Some(Program::Pi),
                () => None,
            };
            for scenario in &scenarios {
                let needs_snapshot = program.is_some() && !request.uses_current_files;
                if needs_snapshot && tx.checkpoint(scenario.files_from())?.files.is_none() {
                    let way_out = "Give --files current to use the workspace as it is now";
                    let number = scenario.files_from().index() + 1;
                    bail!(NotFound, "Checkpoint #{number} has no snapshot of files, so a run from it would start on the wrong ones. {way_out}");
                }
                // Someone may have started it since it was listed.
                let stored = self.read_all(tx)?.into_iter().find(|stored| stored.id == scenario.id);
                stored.map(|stored| unrun(&stored, None)).transpose()?;
                put(tx, scenario)?;
            }
            Ok((scenarios, program))
        })
    }

    /// The words after `retread` that run an unrun scenario, with a placeholder for what is missing.
    pub fn how_to_run(&self, scenario: &Scenario) -> Result<String> {
        let has_files = self.timeline.store.read(|db| db.checkpoint(scenario.files_from()))?.files.is_some();
        let rest = match self.is_on_pi()? {
            true if scenario.alternatives.decision.is_some() => "",
            true => " --decision TEXT",
            false => " -- COMMAND…",
        };
        Ok(format!("whatif {}{}{rest}", shell_word(&scenario.name), if has_files { "" } else { " --files current" }))
    }

    fn is_on_pi(&self) -> Result<bool> {
        let source = self.timeline.store.read(|db| Source::of(db, self.timeline.session()))?;
        Ok(source.is_some_and(|source| source.agent == Agent::Pi))
    }
}

fn named_decisions(Request { name, decisions, .. }: &Request) -> Vec<(String, Option<&String>)> {
    if decisions.len() < 2 {
        return vec![(name.clone(), decisions.first())];
    }
    (1..).zip(decisions).map(|(number, decision)| (format!("{name}-{number}"), Some(decision))).collect()
}

/// `forks` are the places that the person's branch point can mean.
fn unrun(scenario: &Scenario, forks: Option<[crate::store::CheckpointId; 2]>) -> Result<Scenario> {
    let (name, number) = (&scenario.name, scenario.files_from().index() + 1);
    match scenario.status {
        Status::Running => {
            Err(error!(Conflict, "Scenario {name} is already running", hint = "Wait for it, or use another name"))
        }
        Status::Completed | Status::Failed => {
            Err(error!(AlreadyExists, "Scenario {name} already exists and has run", hint = "Use another name"))
        }
        Status::Created if forks.is_some_and(|forks| !forks.contains(&scenario.fork)) => Err(error!(
            AlreadyExists,
            "Scenario {name} already exists, from #{number}",
            hint = "Leave out --from, or use another name"
        )),
        Status::Created => Ok(scenario.clone()),
    }
}
