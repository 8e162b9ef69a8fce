//! A run's evidence sorted by file, and the barriers that stand for every file.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::chain::{Chain, Event, Excerpt, Known, LOST, Suspicion};
use super::shell::{self, Effect};
use super::telling::{Telling, Told, place_of};
use crate::agents::{Evidence, Hooked, Sight};
use crate::workspace::RelativePath;

/// Each costs a replay of both its files.
const MOST_COPIES: usize = 2000;

/// A step's position, and a place within that step.
pub(super) type At = (usize, usize);

/// The places within a step that follow all that the transcript tells of it.
pub(super) mod late {
    pub const HOOK: usize = usize::MAX - 3;
    pub const COMMIT: usize = usize::MAX - 2;
    pub const FOUND: usize = usize::MAX - 1;
    pub const SNAPSHOT: usize = usize::MAX;
}

#[derive(Default)]
pub(super) struct Story {
    /// Sorted by [`Story::chain`]. Those at one place keep their order.
    pub events: BTreeMap<RelativePath, Vec<(At, Event)>>,
    barriers: BTreeMap<Suspicion, BTreeSet<At>>,
    /// By a word of a command that may write: where it ran.
    mentions: HashMap<String, Vec<(At, Suspicion)>>,
    /// The same for the words with a `*`, each by what stands before the first and after the last.
    patterns: Vec<([String; 2], (At, Suspicion))>,
    copies: Vec<(At, RelativePath, RelativePath)>,
    /// The files that git had at the start.
    committed: BTreeSet<RelativePath>,
    root: PathBuf,
    is_here: bool,
    places: HashMap<PathBuf, Option<RelativePath>>,
}

impl Story {
    /// `is_here` says that `root` is a folder of this machine.
    pub fn of(telling: &Telling, root: &Path, is_here: bool, committed: BTreeSet<RelativePath>) -> Self {
        let mut story = Self { root: root.into(), is_here, committed, ..Self::default() };
        let mut is_shared = telling.is_subagent;
        for (position, step) in telling.steps.iter().enumerate() {
            let mut at = (position, 1);
            if is_shared {
                story.bar((position, 0), Suspicion::Any);
            }
            for told in &step.told {
                match told {
                    Told::Barrier(suspicion) => story.bar(next(&mut at), *suspicion),
                    Told::Evidence { evidence, cwd, has_failed } => {
                        is_shared |= story.take(evidence, cwd, *has_failed, &mut at);
                    }
                }
            }
        }
        story
    }

    pub fn bar(&mut self, at: At, suspicion: Suspicion) {
        self.barriers.entry(suspicion).or_default().insert(at);
    }

    pub fn add(&mut self, path: &RelativePath, at: At, event: Event) {
        self.events.entry(path.clone()).or_default().push((at, event));
    }

    /// The worst that can be said of the step, if it is a barrier.
    pub fn suspicion_at(&self, step: usize) -> Option<Suspicion> {
        let has_step = |places: &BTreeSet<At>| places.range((step, 0)..(step + 1, 0)).next().is_some();
        self.barriers.iter().rfind(|(_, places)| has_step(places)).map(|(suspicion, _)| *suspicion)
    }

    /// The first step after that one that is a barrier.
    pub fn barrier_after(&self, step: usize) -> Option<usize> {
        self.barriers.values().filter_map(|places| Some(places.range((step + 1, 0)..).next()?.0)).min()
    }

    pub fn allow_for(&mut self, hooked: Hooked, telling: &Telling) {
        for (position, step) in telling.steps.iter().enumerate() {
            if hooked.after_tools && step.told.iter().any(Told::is_change) {
                self.bar((position, late::HOOK), Suspicion::Any);
            } else if hooked.after_answers && step.is_answer {
                self.bar((position, late::HOOK), Suspicion::Named);
            }
        }
        for events in self.events.values_mut().filter(|_| hooked.after_tools) {
            let writes = Vec::from_iter(events.iter().filter(|(_, event)| event.is_write()).map(|(at, _)| at.0));
            events.extend(writes.into_iter().map(|step| ((step, late::HOOK), Event::Barrier(Suspicion::Hook))));
        }
    }

    /// Gives a copy what its source held, or else the source what the copy was seen to hold.
    pub fn settle_copies(&mut self) {
        for (at, from, to) in std::mem::take(&mut self.copies).into_iter().take(MOST_COPIES) {
            let after = |path: &RelativePath| {
                let (events, mut chain) = self.chain(path);
                let state = chain.states.swap_remove(events.partition_point(|(place, _)| *place <= at));
                state.filter(|state| state.content.is_some()).map(|state| state.as_guess())
            };
            if let Some(source) = after(&from) {
                let mut own = self.events.get_mut(&to).into_iter().flatten();
                own.find(|(place, _)| *place == at)
                    .into_iter()
                    .for_each(|it| it.1 = Event::Wrote(Some(source.clone())));
            } else if let Some(copy) = after(&to) {
                self.add(&from, at, Event::Saw(copy));
            }
        }
    }

    /// The file's events in order, with those barriers that can matter, and what it held between them.
    pub fn chain(&self, path: &RelativePath) -> (Vec<(At, Event)>, Chain) {
        let mut events = self.events.get(path).cloned().unwrap_or_default();
        let name = path.as_str().rsplit('/').next().unwrap_or_default();
        let matching = self
            .patterns
            .iter()
            .filter(|([start, end], _)| name.starts_with(start) && name.ends_with(end) && start.len() + end.len() > 0);
        let mentions = self.mentions.get(name).into_iter().flatten().chain(matching.map(|(_, mention)| mention));
        events.extend(mentions.map(|(at, suspicion)| (*at, Event::Barrier(*suspicion))));
        let mut bounds = Vec::from_iter(events.iter().map(|(at, _)| *at).chain([(0, 0), (usize::MAX, 0)]));
        bounds.sort_unstable();
        let mut barriers = Vec::new();
        for gap in bounds.windows(2).filter(|gap| gap[0] < gap[1]) {
            for (suspicion, places) in &self.barriers {
                let mut within = places.range((std::ops::Bound::Excluded(gap[0]), std::ops::Bound::Included(gap[1])));
                barriers.extend(within.next().map(|first| (*first, Event::Barrier(*suspicion))));
                // A formatter does its work the first time that it is run.
                let later = if *suspicion == Suspicion::Rewrite { Suspicion::Any } else { *suspicion };
                barriers.extend(within.next_back().map(|last| (*last, Event::Barrier(later))));
            }
        }
        barriers.extend(events);
        barriers.sort_by_key(|(at, _)| *at);
        let chain = Chain::replay(barriers.iter().map(|(_, event)| event.clone()).collect());
        (barriers, chain)
    }

    /// Says whether something goes on running.
    fn take(&mut self, evidence: &Evidence, cwd: &Path, has_failed: bool, at: &mut At) -> bool {
        let (path, event) = match evidence {
            Evidence::Saw { path, text: Some(text), sight } if text.contains(LOST) => (
                path,
                Event::Excerpt(Excerpt { first_line: 1, text: text.as_str().into(), total_lines: None, sight: *sight }),
            ),
            Evidence::Saw { path, text, sight } => (path, Event::Saw(Known::told(text.as_deref(), *sight))),
            Evidence::Excerpt { path, first_line, text, total_lines, sight } => {
                let (first_line, total_lines, sight) = (*first_line, *total_lines, *sight);
                (path, Event::Excerpt(Excerpt { first_line, text: text.as_str().into(), total_lines, sight }))
            }
            Evidence::Wrote { path, text, sight } => (path, Event::Wrote(Some(Known::told(text.as_deref(), *sight)))),
            Evidence::Edited { path, edit } => (path, Event::Edited(Rc::new(edit.clone()))),
            Evidence::Touched(Some(path)) => (path, Event::Barrier(Suspicion::NamedRewrite)),
            Evidence::Touched(None) | Evidence::Background => {
                self.bar(next(at), Suspicion::Any);
                return matches!(evidence, Evidence::Background);
            }
            Evidence::Moved { from, to } => {
                self.carry_out(Effect::Copy { from: from.into(), to: to.into(), is_move: true }, cwd, at);
                return false;
            }
            Evidence::Ran { command, cwd: own } => {
                return self.run(
                    command,
                    &place_of(cwd, Path::new(own.as_deref().unwrap_or_default())),
                    has_failed,
                    at,
                );
            }
        };
        if let Some(path) = self.locate(place_of(cwd, Path::new(path))) {
            self.add(&path, next(at), event);
        }
        false
    }

    fn run(&mut self, command: &str, cwd: &Path, has_failed: bool, at: &mut At) -> bool {
        let reading = shell::read(command, has_failed);
        if reading.may_write {
            self.bar(next(at), Suspicion::Any);
            reading.effects.into_iter().for_each(|effect| self.carry_out(effect, cwd, at));
            let (end, named) = (next(at), if reading.rewrites { Suspicion::NamedRewrite } else { Suspicion::Named });
            self.bar(end, if reading.rewrites_unnamed { Suspicion::Rewrite } else { Suspicion::Any });
            let words = command.split(|sign: char| sign.is_whitespace() || "/'\"`;&|<>(),=".contains(sign));
            for word in words.collect::<BTreeSet<_>>() {
                if let Some(((start, _), (_, last))) = word.split_once('*').zip(word.rsplit_once('*')) {
                    self.patterns.push(([start.into(), last.into()], (end, named)));
                }
                self.mentions.entry(word.into()).or_default().push((end, named));
            }
        }
        reading.goes_on
    }

    fn carry_out(&mut self, effect: Effect, cwd: &Path, at: &mut At) {
        let gone = || Event::Wrote(Some(Known::guessed(None)));
        match effect {
            Effect::Write(path, text) => {
                let Some(path) = self.locate(cwd.join(path)) else { return };
                self.add(&path, next(at), Event::Wrote(Some(Known::told(Some(&text), Sight::Bytes).as_guess())));
            }
            Effect::Remove(path) => {
                let Some(path) = self.locate(cwd.join(path)) else { return };
                self.files_at(&path).iter().for_each(|file| self.add(file, next(at), gone()));
            }
            Effect::Copy { from, to, is_move } => {
                let source = self.locate(cwd.join(&from));
                let files = source.as_ref().map(|source| self.files_at(source)).unwrap_or_default();
                let is_folder = source.as_ref().is_some_and(|source| files.iter().any(|file| file != source));
                let goes_inside = to.as_os_str().to_string_lossy().ends_with(['/', '.'])
                    || self.locate(cwd.join(&to)).is_some_and(|to| {
                        let is_known_folder = self.files_at(&to).iter().any(|file| *file != to);
                        is_known_folder || (!is_folder && self.is_here && to.under(&self.root).is_dir())
                    });
                let target = cwd.join(to).join(from.file_name().filter(|_| goes_inside).unwrap_or_default());
                let Some(source) = source else {
                    return self.locate(target).into_iter().for_each(|to| self.add(&to, next(at), Event::Wrote(None)));
                };
                for file in if files.is_empty() { vec![source.clone()] } else { files } {
                    let within = file.as_str()[source.as_str().len()..].trim_start_matches('/');
                    if let Some(to) = self.locate(target.join(within)).filter(|to| *to != file) {
                        self.add(&to, *at, Event::Wrote(None));
                        self.events.entry(file.clone()).or_default();
                        self.copies.push((next(at), file.clone(), to));
                    }
                    if is_move {
                        self.add(&file, next(at), gone());
                    }
                }
            }
        }
    }

    /// The known files that are that path or lie below it.
    fn files_at(&self, path: &RelativePath) -> Vec<RelativePath> {
        let is_near = |file: &&RelativePath| file.as_str().starts_with(path.as_str());
        let told = self.events.range(path..).map(|(file, _)| file).take_while(is_near);
        let all: BTreeSet<_> = told.chain(self.committed.range(path..).take_while(is_near)).collect();
        all.into_iter().filter(|file| file.is_within(path.as_str())).cloned().collect()
    }

    /// A link and its target are one file. Nothing for a path outside the workspace.
    fn locate(&mut self, path: PathBuf) -> Option<RelativePath> {
        let Self { places, root, is_here, .. } = self;
        let place = places.entry(path).or_insert_with_key(|path| {
            let real = path
                .ancestors()
                .filter(|_| *is_here)
                .find_map(|above| Some(dunce::canonicalize(above).ok()?.join(path.strip_prefix(above).ok()?)));
            let path = real.as_ref().unwrap_or(path);
            RelativePath::inside(root, path.strip_prefix(&*root).unwrap_or(path)).ok()?
        });
        place.clone()
    }
}

impl Event {
    pub fn is_write(&self) -> bool {
        matches!(self, Self::Wrote(_) | Self::Edited(_))
    }
}

fn next(at: &mut At) -> At {
    std::mem::replace(at, (at.0, at.1 + 1))
}
