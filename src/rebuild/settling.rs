//! Contents that pass from one file to another, or through a stash, tell of both ends.

use super::chain::{Event, Known, Suspicion};
use super::disputes::Replay;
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

    /// What comes back from a stash was there before it, unless the run may have changed the file in between.
    pub fn settle_stashes(&mut self) {
        let pairs = std::mem::take(&mut self.stashes).into_iter().filter_map(|(at, back)| Some((at, back?)));
        for (at, back) in pairs.rev().take(MOST_STASHES) {
            if !self.sweeps(at.0..back + 1).is_empty() {
                continue;
            }
            for path in Vec::from_iter(self.events.keys().cloned()) {
                let mut between = self.events[&path].iter().filter(|(own, _)| at < *own && own.0 <= back);
                if !between.any(|(own, event)| event.is_write() || event.is_look() && at.0 < own.0 && own.0 < back)
                    && let Some(held) = self.held_after(&path, (back, late::SNAPSHOT))
                    && self.held_after(&path, at).is_none_or(|before| !before.agrees_with(&held))
                {
                    self.add(&path, at, Event::Saw(held));
                }
            }
        }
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
        let Replay { events, mut chain, .. } = self.replay(path);
        let state = chain.states.swap_remove(events.partition_point(|(place, _)| *place <= at));
        state.filter(|state| state.content.is_some()).map(|state| Known { is_echo: true, ..state.as_guess() })
    }
}
