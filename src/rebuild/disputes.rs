//! Finds the changes of a file that nothing tells of, where both the person and a command had the chance.

use std::collections::BTreeMap;
use std::ops::Range;

use itertools::Itertools;

use super::chain::{Chain, Event, Known, Suspicion};
use super::edit;
use super::story::{At, Story};
use crate::workspace::Leaning;

const MOST_EARLIER: usize = 3;

/// A file's events, and what it held between them.
pub(super) struct Replay {
    pub events: Vec<(At, Event)>,
    pub chain: Chain,
    /// Its copies that may hold work of the person's.
    tainted: Vec<At>,
}

/// A change between two known states that no event tells of.
struct Untold<'a> {
    /// The event after which it shows.
    event: usize,
    before: &'a Known,
    after: &'a Known,
    /// The file was unknown in between, so no step has the change alone.
    has_gap: bool,
    /// The events between the sights on either side.
    unseen: Range<usize>,
}

impl Replay {
    pub fn of(events: Vec<(At, Event)>, tainted: Vec<At>) -> Self {
        Self { chain: Chain::replay(events.iter().map(|(_, event)| event.clone()).collect()), events, tainted }
    }

    /// What the file held after that place, for use elsewhere. Nothing if it is unknown.
    pub fn guess_after(&self, at: At) -> Option<Known> {
        let state = self.chain.states[self.events.partition_point(|(place, _)| *place <= at)].as_ref();
        state.map(|state| Known { is_echo: true, ..state.as_guess() })
    }

    /// By the step of each change that nothing tells of: whose it is taken to be if that is disputed, and the earlier
    /// steps whose commands may have a part in it.
    pub fn doubts(&self, story: &Story) -> BTreeMap<usize, (Option<Leaning>, Vec<usize>)> {
        let doubt = |change: &Untold| {
            if self.is_by_person(story, change) {
                return (self.suspect(story, change).map(|_| Leaning::Person), Vec::new());
            }
            if self.events[change.event].1.suspicion() == Some(Suspicion::Supposed) {
                return (Some(Leaning::Command), Vec::new());
            }
            let is_new =
                !self.chain.states[..change.event].iter().flatten().any(|it| it.content == change.after.content);
            if !is_new || change.after.content.is_none() {
                return (None, Vec::new());
            }
            (self.may_hold_own_work(story, change).then_some(Leaning::Command), self.earlier_commands(story, change))
        };
        let copies = self.tainted.iter().map(|at| (at.0, (Some(Leaning::Command), Vec::new())));
        self.untold().iter().map(|change| (self.step_of(change), doubt(change))).chain(copies).collect()
    }

    /// Whether the person has or may have changed it during the run, by then.
    pub fn may_hold_own_work_by(&self, story: &Story, at: At) -> bool {
        let is_earlier = |change: &&Untold| self.events[change.event].0 <= at && self.step_of(change) > 0;
        let is_own = |change: &Untold| self.is_by_person(story, change) || self.may_hold_own_work(story, change);
        self.tainted.iter().any(|own| *own <= at) || self.untold().iter().filter(is_earlier).any(is_own)
    }

    /// The file's way had commands made the disputed changes that are put down to the person.
    pub fn rival(&self, story: &Story) -> Option<Self> {
        let by_person = self.untold().into_iter().filter(|change| self.is_by_person(story, change));
        let suspects = Vec::from_iter(by_person.filter_map(|change| self.suspect(story, &change)));
        let mut events = (!suspects.is_empty()).then(|| self.events.clone())?;
        suspects.into_iter().for_each(|at| events[at].1 = Event::Barrier(Suspicion::Supposed));
        let mut rival = Self::of(events, self.tainted.clone());
        for (state, own) in rival.chain.states.iter_mut().zip(&self.chain.states) {
            state.iter_mut().filter(|_| !own.as_ref().is_some_and(Known::is_exact)).for_each(Known::doubt);
        }
        Some(rival)
    }

    /// Where a change is put before the run, though nothing shows the file until a later turn: that turn's prompt.
    pub fn last_chance_of_first_change(&self) -> Option<usize> {
        let change = self.untold().into_iter().find(|change| self.step_of(change) == 0)?;
        let prompts = self.events[change.unseen].iter().filter(|(_, it)| it.suspicion() == Some(Suspicion::Prompt));
        prompts.map(|(at, _)| at.0).dedup().skip(1).last()
    }

    fn is_by_person(&self, story: &Story, change: &Untold) -> bool {
        !change.has_gap && !story.is_tools_step(self.step_of(change))
    }

    fn step_of(&self, change: &Untold) -> usize {
        self.events[change.event].0.0
    }

    fn untold(&self) -> Vec<Untold<'_>> {
        let is_sight = |at: &usize| self.events[*at].1.is_sight();
        let known = self.chain.states.iter().enumerate().filter_map(|(at, state)| Some((at, state.as_ref()?)));
        let mut all = Vec::new();
        for [(from, before), (to, after)] in Vec::from_iter(known).array_windows().copied() {
            let is_told = match &self.events[to - 1].1 {
                Event::Barrier(suspicion) => *suspicion == Suspicion::Git,
                Event::Merged(_) => true,
                // It does not tell what it found.
                Event::Scripted(_) if to > from + 1 => false,
                event => event.is_write() && !matches!(event, Event::Wrote(None)),
            };
            if !is_told && !before.agrees_with(after) {
                let start = (0..from).rfind(is_sight).map_or(0, |sight| sight + 1);
                let end = (to - 1..self.events.len()).find(is_sight).unwrap_or(self.events.len());
                all.push(Untold { event: to - 1, before, after, has_gap: to > from + 1, unseen: start..end });
            }
        }
        all
    }

    /// Whether the person had time for it, or nothing at its step is of a kind that changes files.
    fn may_hold_own_work(&self, story: &Story, change @ Untold { event, before, unseen, .. }: &Untold) -> bool {
        let step = self.step_of(change);
        let has_existed = self.chain.states[..=*event].iter().flatten().any(|state| state.content.is_some())
            || matches!(self.events[*event].1, Event::Scripted(_));
        let mut chances = if has_existed { unseen.clone() } else { *event..unseen.end };
        let is_replaced = self.events[unseen.clone()].iter().any(|(_, it)| matches!(it, Event::Wrote(None)));
        if has_existed && (is_replaced || before.content.is_none()) {
            // It may be a backup that comes back, from before the run's own writes.
            chances.start = self.events[..chances.start].iter().rposition(|(_, it)| it.is_look()).unwrap_or(0);
        }
        let mut of_step = self.events[unseen.clone()].iter().filter(|(at, _)| at.0 == step);
        let is_explained = change.has_gap
            || story.suspicion_at(step).is_some_and(Suspicion::changes_files)
            || of_step.any(|(_, it)| it.is_write() || it.suspicion().is_some_and(Suspicion::changes_files));
        let is_chance = |suspicion: Suspicion| suspicion.is_persons() || suspicion == Suspicion::ByHand;
        !is_explained || self.events[chances].iter().any(|(_, it)| it.suspicion().is_some_and(is_chance))
    }

    fn earlier_commands(&self, story: &Story, change @ Untold { before, after, unseen, .. }: &Untold) -> Vec<usize> {
        let is_layout = before.text().zip(after.text()).is_some_and(|(old, new)| edit::differ_in_layout(old, new));
        if is_layout || before.content.is_none() {
            return Vec::new();
        }
        let seen_at = unseen.start.checked_sub(1).map_or(0, |sight| self.events[sight].0.0);
        let mut steps = story.sweeps(seen_at + 1..self.step_of(change));
        steps.split_off(steps.len().saturating_sub(MOST_EARLIER))
    }

    /// The barrier of the command that is likeliest to have made it, if the person has not.
    fn suspect(&self, story: &Story, change: &Untold) -> Option<usize> {
        let is_timed = self.events[change.event].1.suspicion() >= Some(Suspicion::Timed);
        // A time from after the run says nothing of what the run did. Where it wrote the file, that is taken to be all.
        let is_hidden = self.step_of(change) >= story.length && self.events.iter().all(|(_, it)| !it.is_write());
        let is_enough = |suspicion| match suspicion {
            Suspicion::Program => !is_timed || is_hidden,
            _ => matches!(suspicion, Suspicion::Rewrite | Suspicion::Hook | Suspicion::NamedRewrite),
        };
        let barriers = change.unseen.clone().filter_map(|at| Some((self.events[at].1.suspicion()?, at)));
        let suspects = barriers.filter(|(suspicion, _)| is_enough(*suspicion));
        suspects.rev().max_by_key(|(suspicion, _)| *suspicion).map(|(_, at)| at)
    }
}
