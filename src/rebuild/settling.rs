//! Contents that pass from one file to another, or through a stash, tell of both ends.

use itertools::Itertools;

use super::chain::{Event, Known, Suspicion};
use super::story::{At, Story, late};
use crate::workspace::RelativePath;

/// Each costs a few replays of both its files.
const MOST_COPIES: usize = 2000;
const MOST_STASHES: usize = 8;

impl Story {
    /// Gives each copy what its source held. Where the copy turns out to hold something else, and the person had time
    /// to edit the source, that is what the source held. A late copy may so settle the one that it was made from.
    pub fn settle_copies(&mut self) {
        let mut copies = std::mem::take(&mut self.copies);
        copies.truncate(MOST_COPIES);
        for (at, from, to) in &copies {
            let suspicion = if self.may_be_edited(from, *at) { Suspicion::Carried } else { Suspicion::Named };
            self.held_after(from, *at).into_iter().for_each(|source| self.fill_copy(to, *at, source, suspicion));
        }
        for (at, from, to) in copies.iter().rev() {
            let Some(copy) = self.held_after(to, self.end_of_copy(to, *at)) else { continue };
            let source = self.held_after(from, *at);
            if source.is_none_or(|source| !source.agrees_with(&copy) && self.may_be_edited(from, *at)) {
                self.add(from, *at, Event::Saw(copy.clone()));
                self.fill_copy(to, *at, copy, Suspicion::Carried);
            }
        }
        // A revert knows the person's work only in the file in which it was done, so a copy must answer for a passing one.
        for (at, from, to) in copies.iter().filter(|(_, from, _)| !self.initial.contains(from)).collect::<Vec<_>>() {
            if self.replay(from).may_hold_own_work_by(self, *at) {
                self.tainted.entry(to.clone()).or_default().push(*at);
            }
        }
    }

    /// What goes into a stash comes back from it. And what comes back was there before, unless a script ran in between.
    pub fn settle_stashes(&mut self) {
        let pairs = std::mem::take(&mut self.stashes).into_iter().filter_map(|(at, back)| Some((at, back?)));
        let pairs = Vec::from_iter(pairs.tail(MOST_STASHES));
        for path in Vec::from_iter(self.events.keys().cloned()) {
            for (at, back) in pairs.iter().filter(|(at, back)| at.0 < *back) {
                let replay = self.replay(&path);
                if let Some((clean, dirty)) = replay.guess_after((at.0, late::SNAPSHOT)).zip(replay.guess_after(*at))
                    && !clean.agrees_with(&dirty)
                {
                    self.add(&path, (*back, late::CALL), Event::Merged([clean, dirty].into()));
                }
            }
            for (at, back) in pairs.iter().rev().copied() {
                if self.sweeps(at.0..back + 1).is_empty()
                    && let Some(held) = self.before_stash(&path, at, back)
                {
                    match self.first_chance_after_stash(&path, at, back) {
                        Some(prompt) => self.add(&path, prompt, Event::Barrier(Suspicion::Outside)),
                        None => self.add(&path, at, Event::Saw(held)),
                    }
                }
            }
        }
    }

    /// Where the person had no time for the file between its last sight and the stash: the prompt before its next sight.
    fn first_chance_after_stash(&self, path: &RelativePath, at: At, back: usize) -> Option<At> {
        let events = self.replay(path).events;
        let is_chance = |(_, event): &&(At, Event)| event.suspicion().is_some_and(Suspicion::is_persons);
        let is_unseen = |(_, event): &&(At, Event)| !event.is_sight();
        let mut earlier = events.iter().rev().skip_while(|(own, _)| own.0 >= at.0).take_while(is_unseen);
        let later = events.iter().skip_while(|(own, _)| *own < (back, late::FOUND)).take_while(is_unseen);
        let prompt = later.filter(is_chance).map(|(own, _)| *own).find(|own| own.0 > back);
        prompt.filter(|_| !earlier.any(|it| is_chance(&it)))
    }

    /// Nothing unless that is news. The stash was made `at`, and came `back` at that step.
    fn before_stash(&self, path: &RelativePath, at: At, back: usize) -> Option<Known> {
        let replay = self.replay(path);
        let (supposed, mut held) = (replay.guess_after(at), replay.guess_after((back, late::SNAPSHOT))?);
        // What else changed the file meanwhile, such as an edit or a pull, is no part of the stash.
        for (place, (own, event)) in replay.events.iter().enumerate().rev() {
            let is_return = *own == (back, late::CALL) && matches!(event, Event::Merged(_));
            if at < *own && own.0 <= back && !is_return && (event.is_write() || matches!(event, Event::Merged(_))) {
                let [before, after] = [place, place + 1].map(|it| replay.chain.states[it].as_ref());
                held = Known { is_echo: true, ..held.carried(after?, before?)? };
            }
        }
        supposed.is_none_or(|supposed| !supposed.agrees_with(&held)).then_some(held)
    }

    /// After the copy's own barrier, and after the rest of its step if nothing there changes the file.
    fn end_of_copy(&self, path: &RelativePath, at: At) -> At {
        let is_written = self.events[path].iter().any(|(own, event)| own.0 == at.0 && *own > at && event.is_write());
        let is_left = !is_written && !self.suspicion_at(at.0).is_some_and(Suspicion::changes_files);
        (at.0, if is_left { late::SNAPSHOT } else { at.1 + 1 })
    }

    /// A copy of something known explains no other content, so its barrier loses its weight.
    fn fill_copy(&mut self, path: &RelativePath, at: At, content: Known, suspicion: Suspicion) {
        for (own, event) in self.events.get_mut(path).into_iter().flatten() {
            match event {
                Event::Wrote(_) if *own == at => *event = Event::Wrote(Some(content.clone())),
                Event::Barrier(_) if *own == (at.0, at.1 + 1) => *event = Event::Barrier(suspicion),
                _ => {}
            }
        }
    }

    /// Whether the person has had time since the file's last sight, and no later sight bears that one out.
    fn may_be_edited(&self, path: &RelativePath, at: At) -> bool {
        let events = self.replay(path).events;
        let (earlier, later) = events.split_at(events.partition_point(|(own, _)| *own <= at));
        let mut unseen = earlier.iter().rev().map(|(_, event)| event).take_while(|event| !event.is_sight());
        let next = later.iter().map(|(_, event)| event).find(|event| event.is_sight() || event.is_write());
        unseen.any(|event| event.suspicion().is_some_and(Suspicion::is_persons)) && next.is_none_or(Event::is_write)
    }

    /// As a guess. Nothing if there was no such file, or it is unknown.
    fn held_after(&self, path: &RelativePath, at: At) -> Option<Known> {
        self.replay(path).guess_after(at).filter(|state| state.content.is_some())
    }
}
