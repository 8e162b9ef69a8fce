//! What-if scenarios: another decision from some checkpoint on, and how it turned out.

mod alternatives;
mod compare;
mod outcome;
mod scenario;

pub use alternatives::Alternatives;
pub use compare::{Comparison, ListComparison, ORIGINAL, Pair};
pub use outcome::{Outcome, Usage};
pub use scenario::{Scenario, Status};

use crate::store::{Origin, Reader, Writer};
use crate::time::Time;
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
        let Timeline { config, store, .. } = self.timeline;
        if !config.what_if.enabled {
            bail!(Disabled, "What-if analysis is disabled: whatIf.enabled is false");
        }
        if name.trim().is_empty() || name == ORIGINAL {
            bail!(InvalidArgument, "A scenario needs a name that is neither empty nor \"{ORIGINAL}\"");
        }
        alternatives.check()?;
        let fork = from.map_or_else(|| self.timeline.current_id(), |position| self.timeline.id_at(position))?;
        store.write(|tx| {
            if let Some(limit) = config.what_if.max_scenarios
                && self.read_all(tx)?.len() >= limit
            {
                bail!(LimitExceeded, "The session already has {limit} scenarios, and maxScenarios allows no more");
            }
            let branch = tx.create_branch(&format!("whatif_{name}"), fork, self.timeline.branch(), Origin::Scenario)?;
            let scenario =
                Scenario::new(name, &branch, &Entry::from(tx.checkpoint(fork)?), self.timeline.branch(), alternatives);
            put(tx, &scenario).map(|()| scenario)
        })
    }

    /// In the order made.
    pub fn list(&self) -> Result<Vec<Scenario>> {
        self.timeline.store.read(|db| self.read_all(db))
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

    pub fn start(&self, scenario: &mut Scenario) -> Result<()> {
        self.timeline.store.write(|tx| {
            scenario.start(tx.lineage(&scenario.session_id, &scenario.branch)?.len(), Time::now());
            put(tx, scenario)
        })
    }

    /// Stores what the run returned, or the message that it failed with.
    pub fn finish(&self, scenario: &mut Scenario, outcome: std::result::Result<Value, String>) -> Result<()> {
        scenario.finish(outcome, Time::now());
        self.save(scenario)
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
