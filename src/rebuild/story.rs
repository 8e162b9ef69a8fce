//! A run's evidence sorted by file, and the barriers that stand for every file.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Bound::{Excluded, Included};
use std::ops::Range;
use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::chain::{Event, Known, LOST, Suspicion};
use super::disputes::Replay;
use super::place::Place;
use super::shell::{self, Effect, Ending};
use super::telling::{Telling, Told, place_of};
use super::uncommitted;
use crate::agents::{Evidence, Excerpt, Hooked, Sight};
use crate::conversation::shell::{only_looks, overwritten};
use crate::workspace::RelativePath;

const MOST_MATCHED: usize = 500;

/// A step's position, and a place within that step.
pub(super) type At = (usize, usize);

/// The places within a step that follow all that the transcript tells of it.
pub(super) mod late {
    pub const CALL: usize = usize::MAX - 4;
    pub const HOOK: usize = usize::MAX - 3;
    pub const COMMIT: usize = usize::MAX - 2;
    pub const FOUND: usize = usize::MAX - 1;
    pub const SNAPSHOT: usize = usize::MAX;
}

#[derive(Default)]
pub(super) struct Story {
    /// Sorted by [`Story::replay`]. Those at one place keep their order.
    pub events: BTreeMap<RelativePath, Vec<(At, Event)>>,
    barriers: BTreeMap<Suspicion, BTreeSet<At>>,
    /// By a word of a command that may write: where it ran.
    mentions: HashMap<String, Vec<(At, Suspicion)>>,
    /// The same for the words with a `*`, each by what stands before the first and after the last.
    patterns: Vec<([String; 2], (At, Suspicion))>,
    /// Where `sed -i` ran on each file, or on any name that could be one.
    edits_in_place: HashMap<RelativePath, Vec<At>>,
    pub copies: Vec<(At, RelativePath, RelativePath)>,
    /// Where uncommitted work was put away, and the step that brought it back.
    pub stashes: Vec<(At, Option<usize>)>,
    pub moved_to: BTreeSet<RelativePath>,
    /// The step of each move of a file or a folder, from where and to where.
    pub moves: Vec<(usize, RelativePath, RelativePath)>,
    /// Where each file got a copy that may hold work of the person's.
    pub tainted: HashMap<RelativePath, Vec<At>>,
    /// Where git put back its own version of the files at a path, or of all.
    pub discards: Vec<(usize, Option<RelativePath>)>,
    /// The steps that throw away files which they do not name.
    pub wipes: Vec<usize>,
    /// The files that a `git status` listed as changed, each with its step.
    pub dirty: Vec<(usize, RelativePath)>,
    /// The files that are known to have been there at the start.
    pub initial: BTreeSet<RelativePath>,
    /// Later positions stand for the time since the run.
    pub length: usize,
    place: Place,
    located: HashMap<PathBuf, Option<RelativePath>>,
}

impl Story {
    pub fn of(telling: &Telling, place: &Place, initial: BTreeSet<RelativePath>) -> Self {
        let dirty = uncommitted::shown_dirty(telling).collect();
        let mut story = Self { place: place.clone(), initial, dirty, length: telling.steps.len(), ..Self::default() };
        for (position, step) in telling.steps.iter().enumerate() {
            story.bar((position, 0), if step.reply.is_some() { Suspicion::Call } else { Suspicion::Pause });
            let mut at = (position, 1);
            // A reply has the files that its first call finds.
            let mut reply = step.reply.filter(|reply| reply + 1 == position);
            for told in &step.told {
                let heard = match told {
                    Told::Barrier(suspicion) => {
                        story.bar(next(&mut at), *suspicion);
                        None
                    }
                    Told::Evidence { evidence, cwd, ending } => story.take(evidence, cwd, ending, &mut at),
                };
                match (heard, reply) {
                    (Some((path, look)), Some(reply)) if look.is_look() => {
                        // A copy from the time of the prompt must not follow what the call saw, and so bear it out.
                        if matches!(look, Event::Saw(Known { content: Some(_), sight: Sight::GuessedBytes, .. })) {
                            story.events.get_mut(&path).and_then(Vec::pop);
                        }
                        story.add(&path, (reply, late::CALL), look);
                    }
                    _ => reply = None,
                }
            }
        }
        story
    }

    pub fn bar(&mut self, at: At, suspicion: Suspicion) {
        self.barriers.entry(suspicion).or_default().insert(at);
    }

    /// Makes it one of the story's files.
    pub fn follow(&mut self, path: RelativePath) {
        self.events.entry(path).or_default();
    }

    pub fn add(&mut self, path: &RelativePath, at: At, event: Event) {
        self.events.entry(path.clone()).or_default().push((at, event));
    }

    /// The worst that the transcript says of the step, if it tells of anything that can change files unseen.
    pub fn suspicion_at(&self, step: usize) -> Option<Suspicion> {
        let has_step = |places: &BTreeSet<At>| places.range((step, 0)..(step + 1, 0)).next().is_some();
        let mut told = self.barriers.iter().filter(|(it, _)| !it.is_quiet());
        told.rfind(|(_, places)| has_step(places)).map(|(suspicion, _)| *suspicion)
    }

    /// Whether what changed at that step is a tool's work, and not the person's.
    pub fn is_tools_step(&self, step: usize) -> bool {
        self.suspicion_at(step).is_some_and(|suspicion| !suspicion.is_persons())
    }

    /// Those of the steps whose commands may have changed files that they do not name.
    pub fn sweeps(&self, steps: Range<usize>) -> Vec<usize> {
        let places = [Suspicion::Program, Suspicion::Rewrite].into_iter().filter_map(|it| self.barriers.get(&it));
        let within = places.map(|all| all.range((steps.start, 0)..(steps.end.max(steps.start), 0)));
        within.kmerge().map(|at| at.0).dedup().collect()
    }

    pub fn allow_for(&mut self, hooked: Hooked, telling: &Telling) {
        for (position, step) in telling.steps.iter().enumerate() {
            if hooked.after_tools && step.told.iter().any(Told::is_change) {
                self.bar((position, late::HOOK), Suspicion::Any);
            } else if hooked.after_answers && step.is_answer {
                self.bar((position, late::HOOK), Suspicion::Named);
            }
        }
        if hooked.after_tools {
            for events in self.events.values_mut() {
                let writes = events.iter().filter(|(_, event)| event.is_write()).map(|(at, _)| at.0).collect_vec();
                events.extend(writes.into_iter().map(|step| ((step, late::HOOK), Event::Barrier(Suspicion::Hook))));
            }
        }
    }

    /// Whether nothing has told of the file in that step's turn, up to its end.
    pub fn is_untold_in_turn(&self, path: &RelativePath, step: usize) -> bool {
        let end = (step, late::COMMIT);
        let prompt = self.barriers.get(&Suspicion::Prompt).and_then(|all| all.range(..end).next_back().copied());
        let mut events = self.events.get(path).into_iter().flatten();
        events.all(|(at, it)| !(prompt.unwrap_or((0, 1))..end).contains(at) || !it.is_look() && !it.is_write())
    }

    /// The file's events in order, with those barriers that can matter, and what it held between them.
    pub fn replay(&self, path: &RelativePath) -> Replay {
        let mut events = self.events.get(path).cloned().unwrap_or_default();
        if let Some(at) = self.change_before_first_sight(path) {
            events.insert(0, (at, Event::Wrote(None)));
        }
        let name = path.as_str().rsplit('/').next().unwrap_or_default();
        let matching = self
            .patterns
            .iter()
            .filter(|([start, end], _)| name.starts_with(start) && name.ends_with(end) && start.len() + end.len() > 0);
        let mentions = self.mentions.get(name).into_iter().flatten().chain(matching.map(|(_, mention)| mention));
        events.extend(mentions.map(|(at, suspicion)| (*at, Event::Barrier(*suspicion))));
        self.weigh_later_edit(&mut events);
        let bounds = events.iter().map(|(at, _)| *at).chain([(0, 0), (usize::MAX, 0)]).sorted_unstable().dedup();
        let mut barriers = Vec::new();
        for (after, until) in bounds.tuple_windows() {
            for (suspicion, places) in &self.barriers {
                let mut within = places.range((Excluded(after), Included(until)));
                barriers.extend(within.next().map(|first| (*first, Event::Barrier(*suspicion))));
                // A formatter does its work the first time that it is run.
                let later = if *suspicion == Suspicion::Rewrite { Suspicion::Any } else { *suspicion };
                barriers.extend(within.next_back().map(|last| (*last, Event::Barrier(later))));
            }
        }
        barriers.extend(events);
        barriers.sort_by_key(|(at, _)| *at);
        Replay::of(barriers, self.tainted.get(path).cloned().unwrap_or_default())
    }

    /// A time from after the run dates only the last change. It does not clear a rewriting command that named the
    /// file, if that is all that the run tells of it.
    fn weigh_later_edit(&self, events: &mut [(At, Event)]) {
        let named =
            events.iter().filter(|(_, it)| it.suspicion() == Some(Suspicion::NamedRewrite)).map(|(at, _)| *at).max();
        let mut looks =
            events.iter().filter(|(at, it)| it.is_look() && at.0 < self.length).map(|(at, _)| *at).peekable();
        let is_unseen = looks.peek().is_some() && looks.all(|at| Some(at) < named);
        if is_unseen && events.iter().all(|(_, it)| !it.is_write()) {
            let later =
                events.iter_mut().filter(|(at, it)| at.0 >= self.length && it.suspicion() == Some(Suspicion::Timed));
            later.for_each(|(_, event)| *event = Event::Barrier(Suspicion::Outside));
        }
    }

    pub fn is_moved_at(&self, path: &RelativePath, step: usize) -> bool {
        self.moves.iter().any(|(at, _, to)| *at == step && path.is_within(to.as_str()))
    }

    pub fn is_edited_in_place(&self, path: &RelativePath) -> bool {
        self.edits_in_place.contains_key(path)
    }

    /// Where the file is known to have changed before anything shows it. No later sight tells what it held until then.
    fn change_before_first_sight(&self, path: &RelativePath) -> Option<At> {
        let events = self.events.get(path)?;
        let first = events.iter().filter(|(_, event)| !matches!(event, Event::Barrier(_))).map(|(at, _)| *at).min()?;
        let timed =
            events.iter().filter(|(_, event)| matches!(event, Event::Barrier(Suspicion::Timed | Suspicion::ByHand)));
        let changes = timed.map(|(at, _)| at).chain(self.edits_in_place.get(path).into_iter().flatten());
        changes.copied().filter(|at| at.0 > 0 && *at <= first).max()
    }

    /// Gives back what it has added, if that is of one file.
    fn take(&mut self, evidence: &Evidence, cwd: &Path, ending: &Ending, at: &mut At) -> Option<(RelativePath, Event)> {
        let (path, event) = match evidence {
            Evidence::Saw { path, text: Some(text), sight } if text.contains(LOST) => {
                let excerpt = Excerpt { first_line: 1, text: text.clone(), total_lines: None, sight: *sight };
                (path, Event::Excerpt(excerpt.into()))
            }
            Evidence::Saw { path, text, sight } => (path, Event::Saw(Known::told(text.as_deref(), *sight))),
            Evidence::Excerpt { path, excerpt } if is_whole(excerpt) => {
                (path, Event::Saw(Known::told(Some(&excerpt.text), excerpt.sight)))
            }
            Evidence::Excerpt { path, excerpt } => (path, Event::Excerpt(excerpt.clone().into())),
            Evidence::Wrote { path, text, sight } => (path, Event::Wrote(Some(Known::told(text.as_deref(), *sight)))),
            Evidence::Edited { path, edit } => (path, Event::Edited(edit.clone().into())),
            // An agent may notice what its own command has done.
            Evidence::Touched(Some(path)) if self.is_scripted(place_of(cwd, path), at.0) => return None,
            Evidence::Touched(Some(path)) => (path, Event::Barrier(Suspicion::NamedRewrite)),
            Evidence::Touched(None) => {
                self.bar(next(at), Suspicion::Any);
                return None;
            }
            Evidence::Moved { from, to } => {
                self.carry_out(Effect::Copy { from: from.into(), to: to.into(), is_move: true }, cwd, at);
                return None;
            }
            Evidence::Ran { command, cwd: own } => {
                if !only_looks(command) {
                    self.run(command, &place_of(cwd, own.as_deref().unwrap_or_default()), ending, at);
                }
                return None;
            }
        };
        let path = self.locate(place_of(cwd, path))?;
        self.add(&path, next(at), event.clone());
        Some((path, event))
    }

    fn is_scripted(&mut self, path: PathBuf, step: usize) -> bool {
        let last = self.locate(path).and_then(|path| self.events.get(&path)?.last());
        matches!(last, Some((at, Event::Scripted(_))) if at.0 == step)
    }

    fn run(&mut self, command: &str, cwd: &Path, ending: &Ending, at: &mut At) {
        let reading = shell::read(command, ending);
        let (stashes, unstashes) =
            if command.contains(" --autostash") { (true, true) } else { shell::read_stash(command) };
        let suspicion = reading.rest.unnamed.min(Suspicion::Any);
        if stashes {
            self.stashes.push((next(at), None));
        }
        if unstashes && let Some((_, back)) = self.stashes.iter_mut().rfind(|(_, back)| back.is_none()) {
            *back = Some(at.0);
        }
        if unstashes {
            // What comes back may be the person's.
            self.bar(next(at), Suspicion::Prompt);
        }
        self.wipes.extend(reading.wipes.then_some(at.0));
        self.bar(next(at), suspicion);
        for effect in reading.effects {
            self.carry_out(effect, cwd, at);
        }
        let end = next(at);
        self.bar(end, reading.rest.unnamed);
        if command.contains("sed -i") {
            for path in overwritten(command, cwd) {
                if let Some(path) = self.locate(path) {
                    self.edits_in_place.entry(path).or_default().push(end);
                }
            }
        }
        reading.rest.named.iter().for_each(|(text, suspicion)| self.mention(text, (end, *suspicion)));
    }

    fn mention(&mut self, text: &str, mention: (At, Suspicion)) {
        for word in text.split(|sign: char| sign.is_whitespace() || "/'\"`;&|<>(),=".contains(sign)).unique() {
            if let Some(((start, _), (_, last))) = word.split_once('*').zip(word.rsplit_once('*')) {
                self.patterns.push(([start.into(), last.into()], mention));
            }
            self.mentions.entry(word.into()).or_default().push(mention);
        }
    }

    fn carry_out(&mut self, effect: Effect, cwd: &Path, at: &mut At) {
        let gone = || Event::Wrote(Some(Known::guessed(None)));
        match effect {
            Effect::Write(path, text) => {
                let Some(path) = self.locate(cwd.join(path)) else { return };
                self.add(&path, next(at), Event::Wrote(Some(Known::told(Some(&text), Sight::GuessedBytes))));
            }
            Effect::Change(path, script) => {
                let Some(path) = self.locate(cwd.join(path)) else { return };
                for file in self.files_matching(path) {
                    self.add(&file, next(at), Event::Scripted(script.clone()));
                }
            }
            Effect::Alter { path, is_in_place } => {
                let Some(path) = self.locate(cwd.join(path)) else { return };
                if is_in_place && !self.events.contains_key(&path) && !self.initial.contains(&path) {
                    return;
                }
                if is_in_place {
                    self.edits_in_place.entry(path.clone()).or_default();
                }
                self.add(&path, next(at), Event::Wrote(None));
                self.add(&path, next(at), Event::Barrier(Suspicion::NamedRewrite));
            }
            Effect::Discard(path) => {
                let is_all = self.place.is_root(&cwd.join(&path));
                let path = self.locate(cwd.join(path));
                if let Some(file) = path.as_ref().filter(|file| self.initial.contains(file)) {
                    self.follow(file.clone());
                }
                self.discards.extend((is_all || path.is_some()).then_some((at.0, path)));
            }
            Effect::Perhaps(path) => {
                let Some(path) = self.locate(cwd.join(path)) else { return };
                for file in self.files_at(&path) {
                    self.add(&file, next(at), Event::Barrier(Suspicion::NamedRewrite));
                }
            }
            Effect::Remove { path, was_file } => {
                let Some(path) = self.locate(cwd.join(path)) else { return };
                if was_file {
                    self.add(&path, next(at), Event::WasThere);
                }
                self.files_at(&path).iter().for_each(|file| self.add(file, next(at), gone()));
            }
            Effect::Copy { from, to, is_move } => {
                let source = self.locate(cwd.join(&from));
                let files = source.as_ref().map(|source| self.files_at(source)).unwrap_or_default();
                let is_file = match &files[..] {
                    [] => from.extension().is_some(),
                    known => known.iter().all(|file| Some(file) == source.as_ref()),
                };
                let goes_inside = to.as_os_str().to_string_lossy().ends_with(['/', '.'])
                    || self.locate(cwd.join(&to)).is_some_and(|to| {
                        let is_known_folder =
                            self.files_at(&to).iter().any(|file| *file != to && !self.is_removed(file));
                        let today = Some(to.under(&self.place.root)).filter(|to| self.place.is_here && to.is_dir());
                        let holds_it = |to: PathBuf| from.file_name().is_some_and(|name| to.join(name).exists());
                        is_known_folder || today.is_some_and(|to| is_file || holds_it(to))
                    });
                let mut target = cwd.join(to);
                if goes_inside {
                    target.extend(from.file_name());
                }
                let Some(source) = source else {
                    if let Some(to) = self.locate(target) {
                        self.add(&to, next(at), Event::Wrote(None));
                        self.add(&to, next(at), Event::Barrier(Suspicion::NamedRewrite));
                    }
                    return;
                };
                if is_move && let Some(to) = self.locate(target.clone()) {
                    self.moves.push((at.0, source.clone(), to));
                }
                for file in if files.is_empty() { vec![source.clone()] } else { files } {
                    let within = file.as_str()[source.as_str().len()..].trim_start_matches('/');
                    if let Some(to) = self.locate(target.join(within)).filter(|to| *to != file) {
                        self.add(&to, *at, Event::Wrote(None));
                        self.follow(file.clone());
                        self.copies.push((next(at), file.clone(), to.clone()));
                        self.add(&to, next(at), Event::Barrier(Suspicion::NamedRewrite));
                        self.moved_to.extend(is_move.then_some(to));
                    }
                    if is_move {
                        self.add(&file, next(at), gone());
                    }
                }
            }
        }
    }

    /// The path itself, or the known files that the one `*` in its name stands for.
    fn files_matching(&self, path: RelativePath) -> Vec<RelativePath> {
        let Some((start, end)) = path.as_str().split_once('*') else { return vec![path] };
        let is_match = |file: &&RelativePath| {
            let part = file.as_str().strip_prefix(start).and_then(|rest| rest.strip_suffix(end));
            part.is_some_and(|part| !part.contains('/') && !file.name().starts_with('.'))
        };
        self.events.keys().chain(&self.initial).filter(is_match).unique().take(MOST_MATCHED).cloned().collect()
    }

    /// By the last thing that is told of it so far.
    fn is_removed(&self, path: &RelativePath) -> bool {
        let last =
            self.events.get(path).and_then(|events| events.iter().rfind(|(_, event)| event.suspicion().is_none()));
        matches!(last, Some((_, Event::Wrote(Some(Known { content: None, .. })))))
    }

    /// The known files that are that path or lie below it.
    fn files_at(&self, path: &RelativePath) -> Vec<RelativePath> {
        let is_near = |file: &&RelativePath| file.as_str().starts_with(path.as_str());
        let told = self.events.range(path..).map(|(file, _)| file).take_while(is_near);
        let all: BTreeSet<_> = told.chain(self.initial.range(path..).take_while(is_near)).collect();
        all.into_iter().filter(|file| file.is_within(path.as_str())).cloned().collect()
    }

    fn locate(&mut self, path: PathBuf) -> Option<RelativePath> {
        self.located.entry(path).or_insert_with_key(|path| self.place.locate(path)).clone()
    }
}

fn is_whole(Excerpt { first_line, text, total_lines, .. }: &Excerpt) -> bool {
    *first_line == 1 && *total_lines == Some(text.matches('\n').count() + 1) && !text.contains(LOST)
}

fn next(at: &mut At) -> At {
    std::mem::replace(at, (at.0, at.1 + 1))
}
