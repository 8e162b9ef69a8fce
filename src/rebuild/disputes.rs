//! Finds the changes of a file that nothing tells of, where both the person and a command had the chance.

use std::ops::Range;

use super::chain::{Chain, Event, Known, Suspicion};
use super::edit;
use super::story::{At, Story};
use crate::workspace::Leaning;

/// A file's events, and what it held between them.
pub(super) struct Replay {
    pub events: Vec<(At, Event)>,
    pub chain: Chain,
}

/// A change between two known states that no event tells of.
struct Untold<'a> {
    /// The event after which it shows.
    event: usize,
    before: &'a Known,
    after: &'a Known,
    /// The events between the sights on either side.
    unseen: Range<usize>,
}

impl Replay {
    pub fn of(events: Vec<(At, Event)>) -> Self {
        Self { chain: Chain::replay(events.iter().map(|(_, event)| event.clone()).collect()), events }
    }

    /// The steps of the disputed changes.
    pub fn disputes(&self, story: &Story) -> Vec<(usize, Leaning)> {
        let leaning = |change: &Untold| match story.is_tools_step(self.step_of(change)) {
            true => self.may_hold_own_work(change).then_some(Leaning::Command),
            false => self.suspect(story, change).map(|_| Leaning::Person),
        };
        self.untold().iter().filter_map(|change| Some((self.step_of(change), leaning(change)?))).collect()
    }

    /// The file's way had commands made the disputed changes that are put down to the person.
    pub fn rival(&self, story: &Story) -> Option<Self> {
        let by_person = self.untold().into_iter().filter(|change| !story.is_tools_step(self.step_of(change)));
        let suspects = Vec::from_iter(by_person.filter_map(|change| self.suspect(story, &change)));
        let mut events = (!suspects.is_empty()).then(|| self.events.clone())?;
        suspects.into_iter().for_each(|at| events[at].1 = Event::Barrier(Suspicion::Supposed));
        let mut rival = Self::of(events);
        for (state, own) in rival.chain.states.iter_mut().zip(&self.chain.states) {
            state.iter_mut().filter(|_| !own.as_ref().is_some_and(Known::is_exact)).for_each(Known::doubt);
        }
        Some(rival)
    }

    fn step_of(&self, change: &Untold) -> usize {
        self.events[change.event].0.0
    }

    fn untold(&self) -> Vec<Untold<'_>> {
        let is_sight =
            |at: &usize| matches!(self.events[*at].1, Event::Saw(_) | Event::Left(_) | Event::Wrote(Some(_)));
        let known = self.chain.states.iter().enumerate().filter_map(|(at, state)| Some((at, state.as_ref()?)));
        let mut all = Vec::new();
        for [(from, before), (to, after)] in Vec::from_iter(known).array_windows().copied() {
            let is_told = match &self.events[to - 1].1 {
                Event::Barrier(suspicion) => *suspicion == Suspicion::Git,
                event => event.is_write() && !matches!(event, Event::Wrote(None)),
            };
            if !is_told && !before.agrees_with(after) {
                let start = (0..from).rfind(is_sight).map_or(0, |sight| sight + 1);
                let end = (to - 1..self.events.len()).find(is_sight).unwrap_or(self.events.len());
                all.push(Untold { event: to - 1, before, after, unseen: start..end });
            }
        }
        all
    }

    /// Whether taking it back could take something of the person's along.
    fn may_hold_own_work(&self, &Untold { event, before, after, ref unseen }: &Untold) -> bool {
        let chances = if before.content.is_none() { event..unseen.end } else { unseen.clone() };
        let is_persons = |(_, it): &(At, Event)| it.suspicion().is_some_and(Suspicion::is_persons);
        let was_held = || self.chain.states[..event].iter().flatten().any(|earlier| earlier.content == after.content);
        let is_layout = || before.text().zip(after.text()).is_some_and(|(old, new)| edit::differ_in_layout(old, new));
        after.content.is_some() && self.events[chances].iter().any(is_persons) && !was_held() && !is_layout()
    }

    /// The barrier of the command that is likeliest to have made it, if the person has not.
    fn suspect(&self, story: &Story, change: &Untold) -> Option<usize> {
        let is_timed = self.events[change.event].1.suspicion() >= Some(Suspicion::Timed);
        let is_enough = |suspicion| match suspicion {
            Suspicion::Program => !is_timed,
            _ => matches!(suspicion, Suspicion::Rewrite | Suspicion::Hook | Suspicion::NamedRewrite),
        };
        let barriers = change.unseen.clone().filter_map(|at| Some((self.events[at].1.suspicion()?, at)));
        let suspects = barriers.filter(|(suspicion, _)| is_enough(*suspicion) && story.has_step(self.step_of(change)));
        suspects.rev().max_by_key(|(suspicion, _)| *suspicion).map(|(_, at)| at)
    }
}
