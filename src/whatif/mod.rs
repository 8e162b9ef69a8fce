//! What-if scenarios: another decision from some checkpoint on, and how it turned out.

mod adoption;
mod alternatives;
mod bisect;
mod check;
mod commits;
mod compare;
mod copies;
mod culprit;
mod experiment;
mod fork;
mod outcome;
mod own_edits;
mod portable;
mod request;
mod run;
mod scenario;
mod search;
mod series;
mod turns;

pub use adoption::{Continued, adopt, adoption_undo, brings_conversation, switch_back, take_successor};
pub use alternatives::Alternatives;
pub use bisect::bisect;
pub use check::Check;
pub use commits::bring_commits;
pub use compare::{Comparison, ListComparison, ORIGINAL, Pair, PublicComparison};
pub use copies::Disturbance;
pub use culprit::{BisectResult, Culprit, LaterEdits, Try};
pub use experiment::{News, Progress, Setting};
pub use outcome::{Outcome, Usage, Worker};
pub use request::{Lack, Launch, MOST_REPEATS, Request};
pub use run::Run;
pub use scenario::{Findings, PublicScenario, Scenario, Status};
pub use search::Verdict;
pub use series::{Passes, Series, Spread};

use self::experiment::Experiment;
use self::turns::ForkPoint;
use crate::agents::{Adapter, Forking};
use crate::process::Program;
use crate::record::Source;
use crate::store::{CheckpointId, Origin, Reader, Writer};
use crate::timeline::{Entry, Timeline};
use crate::value::Value;
use crate::{Error, Result, bail, error};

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
        self.timeline.store.write(|tx| self.insert(tx, name, ForkPoint::at(fork), alternatives))
    }

    /// An agent can go on only from some places.
    fn fork_point(&self, step: CheckpointId) -> Result<ForkPoint> {
        if !self.can_fork_agent()? {
            return Ok(ForkPoint::at(step));
        }
        self.timeline.store.read(|db| ForkPoint::in_conversation(db, self.timeline.lineage(), step))
    }

    /// Whether the session is an agent's run, and not a program's own saves.
    fn is_agents(&self) -> Result<bool> {
        Ok(self.timeline.store.read(|db| Source::of(db, self.timeline.session()))?.is_some())
    }

    pub fn can_fork_agent(&self) -> Result<bool> {
        Ok(self.forking_agent()?.is_some())
    }

    fn forking_agent(&self) -> Result<Option<(&'static dyn Adapter, &'static dyn Forking)>> {
        let source = self.timeline.store.read(|db| Source::of(db, self.timeline.session()))?;
        Ok(source.and_then(|source| source.adapter()).and_then(|adapter| Some((adapter, adapter.forking()?))))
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

    fn insert(&self, tx: &mut Writer, name: &str, point: ForkPoint, alternatives: Alternatives) -> Result<Scenario> {
        if let Some(limit) = self.timeline.config.what_if.max_scenarios
            && self.read_all(tx)?.iter().filter(|it| it.repeat_of.is_empty()).count() >= limit
        {
            bail!(LimitExceeded, "The session already has {limit} scenarios, and maxScenarios allows no more");
        }
        let scenario = self.new_scenario(tx, name, point, alternatives)?;
        put(tx, &scenario).map(|()| scenario)
    }

    fn new_scenario(
        &self,
        tx: &mut Writer,
        name: &str,
        point: ForkPoint,
        alternatives: Alternatives,
    ) -> Result<Scenario> {
        let (ForkPoint { fork, replaces }, source) = (point, self.timeline.branch());
        let branch = tx.create_branch(&format!("whatif_{name}"), fork, source, Origin::Scenario)?;
        let scenario = Scenario::new(name, &branch, &Entry::from(tx.checkpoint(fork)?), source, alternatives);
        Ok(Scenario { replaces, source_head: self.timeline.lineage().head(), ..scenario })
    }

    /// In the order made.
    pub fn list(&self) -> Result<Vec<Scenario>> {
        Ok(self.list_with_repeats()?.into_iter().filter(|it| it.repeat_of.is_empty()).collect())
    }

    fn list_with_repeats(&self) -> Result<Vec<Scenario>> {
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
        let all = self.list_with_repeats()?;
        let named = all.iter().find(|scenario| scenario.id == key || scenario.name == key);
        Ok(named.or_else(|| all.iter().find(|scenario| scenario.branch == key)).cloned())
    }

    pub fn get(&self, key: &str) -> Result<Scenario> {
        self.find(key)?.ok_or_else(|| self.hint_at_members(key, error!(NotFound, "Scenario {key} not found")))
    }

    /// Several decisions under one name make scenarios with other names.
    fn hint_at_members(&self, name: &str, error: Error) -> Error {
        let is_member = |other: &String| other.rsplit_once('-').is_some_and(|(stem, _)| stem == name);
        let members = Vec::from_iter(self.list().into_iter().flatten().map(|it| it.name).filter(is_member));
        if members.is_empty() { error } else { error.with_hint(format!("Name one of {}", members.join(", "))) }
    }

    /// With its branch and its further runs. The name is free again.
    pub fn delete(&self, key: &str) -> Result<Scenario> {
        let scenario = self.get(key)?;
        self.timeline.store.write(|tx| {
            for mut stored in self.read_all(tx)? {
                let was_its_repeat = stored.repeat_of.contains(&scenario.id);
                stored.repeat_of.retain(|id| *id != scenario.id);
                if stored.id == scenario.id || was_its_repeat && stored.repeat_of.is_empty() {
                    self.remove(tx, &stored)?;
                } else if was_its_repeat {
                    put(tx, &stored)?;
                }
            }
            Ok(())
        })?;
        self.timeline.store.reclaim().map(|_| scenario)
    }

    fn remove(&self, tx: &mut Writer, scenario: &Scenario) -> Result<()> {
        if scenario.status == Status::Running && !self.has_lost_its_runner(scenario) {
            bail!(Conflict, "Scenario {} is running", scenario.name, hint = "Stop it, or wait for it");
        }
        commits::forget(tx, scenario)?;
        tx.delete_record(&scenario.session_id, SCENARIO, &scenario.id)?;
        tx.delete_branch(&scenario.session_id, &scenario.branch)
    }

    /// The branch point's state with the scenario's alternatives applied.
    pub fn starting_state(&self, scenario: &Scenario) -> Result<Value> {
        scenario.alternatives.apply(&self.timeline.state(scenario.fork)?, &scenario.original_decision)
    }

    /// With `autoCompare`, a finished scenario first gets its comparison with the original.
    pub fn compare_and_save(&self, scenario: &mut Scenario) -> Result<()> {
        if self.timeline.config.what_if.auto_compare {
            scenario.comparison = Some(Value::of(&self.compare_sides(None, Some(scenario))?.public()));
        }
        self.save(scenario)
    }

    pub fn save(&self, scenario: &Scenario) -> Result<()> {
        self.timeline.store.write(|tx| put(tx, scenario))
    }

    fn read_all(&self, db: &Reader) -> Result<Vec<Scenario>> {
        db.records(self.timeline.session(), SCENARIO)
    }
}

/// `timeTravel.check`, which the person is told of.
fn default_check(timeline: &Timeline, heard: &mut impl FnMut(Progress)) -> Option<Program> {
    let line = timeline.config.check.as_ref().filter(|line| !line.trim().is_empty())?;
    heard(Progress::UsesCheck(line));
    Some(Program::Shell(line.clone()))
}

fn put(tx: &mut Writer, scenario: &Scenario) -> Result<()> {
    // Its session may have been deleted while it ran.
    tx.branch_of(scenario.fork)?;
    tx.put_record(&scenario.session_id, SCENARIO, &scenario.id, scenario)
}
