//! What-if scenarios: another decision from some checkpoint on, and how it turned out.

mod alternatives;
mod bisect;
mod check;
mod compare;
mod copies;
mod experiment;
mod outcome;
mod pi;
mod request;
mod run;
mod scenario;
mod search;

pub use alternatives::Alternatives;
pub use bisect::{Bisection, Culprit, Try, bisect};
pub use check::Check;
pub use compare::{Comparison, ListComparison, ORIGINAL, Pair};
pub use copies::Disturbance;
pub use experiment::{Experiment, Progress};
pub use outcome::{Outcome, Usage};
pub use pi::continue_in_pi;
pub use request::{Program, Request};
pub use run::Run;
pub use scenario::{Findings, Scenario, Status};
pub use search::Verdict;

use crate::store::{CheckpointId, Origin, Reader, Writer};
use crate::timeline::{Entry, Timeline};
use crate::value::Value;
use crate::{Result, bail, error};

const SCENARIO: &str = "scenario";

/// The scenarios of a timeline's session.
pub struct WhatIf<'a> {
    pub timeline: &'a Timeline,
}

impl WhatIf<'_> {
    /// Forks a branch at that position, or at the cursor. The cursor and the active branch stay as they are.
    pub fn create(&self, name: &str, from: Option<usize>, alternatives: Alternatives) -> Result<Scenario> {
        self.check_new(name, &alternatives)?;
        let fork = from.map_or_else(|| self.timeline.current_id(), |position| self.timeline.id_at(position))?;
        self.timeline.store.write(|tx| self.insert(tx, name, fork, alternatives))
    }

    fn check_new(&self, name: &str, alternatives: &Alternatives) -> Result<()> {
        let config = &self.timeline.config;
        if !config.what_if.enabled {
            bail!(Disabled, "What-if analysis is disabled: whatIf.enabled is false");
        }
        if name.trim().is_empty() || name == ORIGINAL {
            bail!(InvalidArgument, "A scenario needs a name that is neither empty nor \"{ORIGINAL}\"");
        }
        alternatives.check()
    }

    fn insert(&self, tx: &mut Writer, name: &str, fork: CheckpointId, alternatives: Alternatives) -> Result<Scenario> {
        if let Some(limit) = self.timeline.config.what_if.max_scenarios
            && self.read_all(tx)?.len() >= limit
        {
            bail!(LimitExceeded, "The session already has {limit} scenarios, and maxScenarios allows no more");
        }
        let branch = tx.create_branch(&format!("whatif_{name}"), fork, self.timeline.branch(), Origin::Scenario)?;
        let scenario =
            Scenario::new(name, &branch, &Entry::from(tx.checkpoint(fork)?), self.timeline.branch(), alternatives);
        put(tx, &scenario).map(|()| scenario)
    }

    /// In the order made.
    pub fn list(&self) -> Result<Vec<Scenario>> {
        let read = || self.timeline.store.read(|db| self.read_all(db));
        let scenarios = read()?;
        let lost: Vec<_> =
            scenarios.iter().filter(|it| self.has_lost_its_runner(it)).map(|it| it.lease.clone()).collect();
        if lost.is_empty() {
            return Ok(scenarios);
        }
        // Its runner may have finished in between.
        let mut scenarios = read()?;
        scenarios.iter_mut().filter(|scenario| lost.contains(&scenario.lease)).for_each(Scenario::abandon);
        Ok(scenarios)
    }

    /// By id, name or branch name.
    pub fn find(&self, key: &str) -> Result<Option<Scenario>> {
        let all = self.list()?;
        let named = all.iter().find(|scenario| scenario.id == key || scenario.name == key);
        Ok(named.or_else(|| all.iter().find(|scenario| scenario.branch == key)).cloned())
    }

    pub fn get(&self, key: &str) -> Result<Scenario> {
        self.find(key)?.ok_or_else(|| error!(NotFound, "Scenario {key} not found"))
    }

    /// The branch point's state with the scenario's alternatives applied.
    pub fn starting_state(&self, scenario: &Scenario) -> Result<Value> {
        scenario.alternatives.apply(&self.timeline.state(scenario.fork)?, &scenario.original_decision)
    }

    /// With `autoCompare`, gives a finished scenario its comparison with the original.
    pub fn auto_compare(&self, scenario: &mut Scenario) -> Result<()> {
        if !self.timeline.config.what_if.auto_compare {
            return Ok(());
        }
        scenario.comparison = Some(Value::of(&self.compare_sides(None, Some(scenario))?));
        self.save(scenario)
    }

    pub fn save(&self, scenario: &Scenario) -> Result<()> {
        self.timeline.store.write(|tx| put(tx, scenario))
    }

    fn read_all(&self, db: &Reader) -> Result<Vec<Scenario>> {
        db.records(self.timeline.session(), SCENARIO)
    }
}

fn put(tx: &mut Writer, scenario: &Scenario) -> Result<()> {
    // Its session may have been deleted while it ran.
    tx.branch_of(scenario.fork)?;
    tx.put_record(&scenario.session_id, SCENARIO, &scenario.id, scenario)
}
