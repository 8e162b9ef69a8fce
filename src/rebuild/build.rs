//! From a branch's evidence to the stored past of its files.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use itertools::Itertools;

use super::chain::{Content, Event, Known, Suspicion};
use super::commits::Commits;
use super::disputes::Replay;
use super::origin::Origin;
use super::place::Place;
use super::story::{At, Story, late};
use super::telling::{Step, Telling, Told};
use super::today::Finding;
use super::{is_by_hand, keep, today, uncommitted};
use crate::agents::{SETTINGS_FILES, Sight};
use crate::store::{Lineage, Reader, SnapshotId, Store, Writer, event};
use crate::workspace::{self, Entry, Files, Grade, Leaning, Past, RelativePath, Rules, Span, rewrites_on};
use crate::{Result, platform};

const USUAL_MODE: u32 = 0o644;

/// All that is known of a run's files, before it is replayed.
pub(super) struct Case {
    place: Place,
    story: Story,
    commits: Commits,
    rules: Rules,
    unrecorded: Vec<Range<usize>>,
    findings: Vec<Finding>,
    /// More files have been edited since the run than are worth following.
    has_later_edits: bool,
    modified: BTreeMap<RelativePath, usize>,
    origin: Option<Origin>,
}

impl Case {
    /// `remembered` is what earlier rebuildings found in the workspace.
    pub fn open(
        store: &Store,
        lineage: &Lineage,
        telling: &Telling,
        place: Place,
        remembered: Vec<(Finding, Content)>,
        origin: Option<Origin>,
    ) -> Result<Self> {
        let root = &*place.root;
        let commits = if place.is_here { Commits::of(root, telling) } else { Commits::default() };
        let committed = || commits.base.iter().flat_map(|base| base.keys()).cloned();
        let mut story = Story::of(telling, &place, committed().collect());
        let moved = if place.is_here { today::origins_of_moved(root, telling, &story) } else { Vec::new() };
        if !moved.is_empty() {
            story = Story::of(telling, &place, committed().chain(moved).collect());
        }
        story.allow_for(telling.adapter.hooked(&telling.exhibits, root), telling);
        let (mut rules, unrecorded) = (Rules::default(), unrecorded(&telling.steps));
        // Where the steps up to the what-if are recorded, or its copy is not, the origin has nothing to add.
        let is_unrecorded = |position: usize| unrecorded.iter().any(|range| range.contains(&position));
        let origin = origin.filter(|it| (0..it.shared).any(is_unrecorded) && !is_unrecorded(it.shared));
        origin.iter().flat_map(|it| it.history.past().paths.keys()).for_each(|path| story.follow(path.clone()));
        let (mut findings, mut has_later_edits) = (Vec::new(), false);
        if place.is_here {
            platform::note_open_files();
            has_later_edits = today::find_changed(root, telling, &commits, &mut story);
            let is_unrecorded_at_end = unrecorded.last().is_some_and(|range| range.end == telling.steps.len());
            if let Some(id) = telling.steps.last().and_then(|it| it.checkpoint.files).filter(|_| is_unrecorded_at_end)
                && let snapshot = store.read(|db| Files::load(db, id))?
                && snapshot.workspace(store) == root
            {
                today::find_gone(root, &snapshot, &mut story)?;
            }
            remembered.iter().for_each(|(finding, _)| story.follow(finding.path.clone()));
            uncommitted::hear_stashes(root, telling, &mut story);
            commits.testify(root, telling, &mut story);
            rules = Rules::for_paths(root, story.events.keys());
            findings = today::testify(root, telling, &commits, &rules, &mut story);
            let found: HashSet<_> = findings.iter().map(|finding| (finding.path.clone(), finding.step)).collect();
            for (finding, content) in remembered {
                if !found.contains(&(finding.path.clone(), finding.step)) {
                    finding.tell(&mut story, content);
                    findings.push(finding);
                }
            }
        }
        story.bar((0, 1), Suspicion::Outside);
        let is_committed = |path: &RelativePath| commits.base.as_ref().is_some_and(|base| base.contains_key(path));
        let listed = story.dirty.iter().filter(|(_, path)| is_committed(path)).cloned();
        let modified = listed.unique_by(|(_, path)| path.clone()).map(|(position, path)| (path, position)).collect();
        let mut case = Self { place, story, commits, rules, unrecorded, findings, has_later_edits, modified, origin };
        store.read(|db| case.hear_snapshots(store, db, lineage, &telling.steps))?;
        case.story.settle_stashes();
        case.story.settle_copies();
        Ok(case)
    }

    pub fn save(self, store: &Store, tx: &mut Writer, session: &str) -> Result<(SnapshotId, Vec<Finding>)> {
        let is_received = workspace::is_received(tx, session)?;
        let (mut paths, mut rivals, mut undated) = (BTreeMap::new(), BTreeMap::new(), BTreeMap::new());
        let mut is_disturbed = false;
        for path in self.story.events.keys() {
            if is_received && !workspace::may_receive(path, SETTINGS_FILES) {
                continue;
            }
            let mut replay = self.story.replay(path);
            is_disturbed |= replay.chain.is_disturbed;
            if is_received {
                // An export writes `~` for the sender's home folder.
                let may_be_altered = |state: &&mut Known| state.content.as_ref().is_some_and(|it| it.contains(&b'~'));
                replay.chain.states.iter_mut().flatten().filter(may_be_altered).for_each(Known::doubt);
            }
            let prompt = match &self.origin {
                Some(origin) => origin.history.past().undated.get(path).map(|prompt| origin.shared.min(*prompt)),
                None => replay.last_chance_of_first_change(),
            };
            undated.extend(prompt.map(|prompt| (path.clone(), prompt)));
            let mut spans = self.spans(tx, path, &replay)?;
            let mut rival = replay.rival(&self.story).map(|rival| self.spans(tx, path, &rival)).transpose()?;
            if let Some(origin) = &self.origin {
                rival = rival.or_else(|| origin.history.past().rivals.contains_key(path).then(|| spans.clone()));
                let file = (path, self.story.initial.contains(path));
                (spans, rival) = (origin.splice(file, spans, false), rival.map(|own| origin.splice(file, own, true)));
            }
            if spans.iter().any(|span| span.entry.is_some() || span.is_written) {
                paths.insert(path.clone(), spans);
                rivals.extend(rival.map(|rival| (path.clone(), rival)));
            }
        }
        if is_disturbed {
            // That may be the work of a hook that no settings name any more, and that followed every write.
            for span in paths.values_mut().chain(rivals.values_mut()).flatten().filter(|span| span.is_written) {
                span.grade = span.grade.max(Grade::Likely);
            }
        }
        let length = self.story.length;
        let sweeps = if self.has_later_edits { self.story.sweeps(0..length) } else { Vec::new() };
        let (heads, wipes, is_here) = (self.commits.heads, self.story.wipes, self.place.is_here);
        let past = Past {
            paths,
            rivals,
            length,
            heads,
            unrecorded: self.unrecorded,
            sweeps,
            wipes,
            modified: self.modified,
            undated,
            is_here,
        };
        Ok((past.save(store, tx, session, &self.place.root, self.rules)?, self.findings))
    }

    /// The snapshots on either side of the steps that have none.
    fn hear_snapshots(&mut self, store: &Store, db: &Reader, lineage: &Lineage, steps: &[Step]) -> Result<()> {
        let snapshots = db.snapshots(lineage)?;
        let rewrites = rewrites_on(db, lineage)?;
        for [(_, old), (id, new)] in snapshots.array_windows() {
            if self.unrecorded.iter().any(|range| range.end == id.index()) {
                for path in workspace::changed_paths(db, *old, *new)? {
                    self.story.follow(path);
                }
            }
        }
        for (place, (id, snapshot)) in snapshots.iter().enumerate() {
            let until = snapshots.get(place + 1).map_or(steps.len(), |(next, _)| next.index());
            if !self.unrecorded.iter().any(|range| range.end == id.index() || range.end == until) {
                continue;
            }
            let at = (id.index(), late::SNAPSHOT);
            let suspicion = if is_by_hand(&steps[at.0].checkpoint) { Suspicion::Outside } else { Suspicion::Any };
            self.story.bar(at, suspicion);
            if lineage.is_of_scenario(at.0) && self.unrecorded.iter().any(|range| range.end == at.0) {
                // A what-if's copy was made from the guesses, so it bears none of them out.
                self.story.bar((at.0, 1), Suspicion::ByHand);
            }
            match rewrites.iter().find(|rewrite| rewrite.step == *id) {
                Some(rewrite) => {
                    self.hear_snapshot(store, db, rewrite.before, at, Event::Saw)?;
                    self.hear_snapshot(store, db, *snapshot, at, |known| Event::Wrote(Some(known)))?;
                }
                None => self.hear_snapshot(store, db, *snapshot, at, Event::Saw)?,
            }
        }
        Ok(())
    }

    fn hear_snapshot(
        &mut self,
        store: &Store,
        db: &Reader,
        id: SnapshotId,
        at: At,
        event: fn(Known) -> Event,
    ) -> Result<()> {
        let files = Files::load(db, id)?;
        if files.workspace(store) != self.place.root {
            return Ok(());
        }
        for (path, events) in &mut self.story.events {
            let content = match files.tree.get(path)? {
                Some(Entry::File { hash, .. }) => Some(db.blob(&hash)?.into()),
                None if !files.is_blind_to(path, false) => None,
                _ => continue,
            };
            events.push((at, event(Known::new(content, Sight::Bytes))));
        }
        Ok(())
    }

    /// Stores the file's contents, and says from which step on it held each.
    fn spans(&self, tx: &mut Writer, path: &RelativePath, replay: &Replay) -> Result<Vec<Span>> {
        let (Replay { events, chain, .. }, mode) = (replay, self.mode_of(path));
        let mut doubts = replay.doubts(&self.story);
        let mut spans = Vec::<Span>::new();
        let mut kept = None;
        let mut done = 0;
        for of_step in events.chunk_by(|(a, _), (b, _)| a.0 == b.0) {
            let was_known = chain.states[done].is_some();
            done += of_step.len();
            let state = chain.states[done].as_ref();
            let mut entry = None;
            if let Some(content) = state.and_then(|state| state.content.as_ref()) {
                let hash = match kept {
                    Some((last, hash)) if last == content => hash,
                    _ => keep(tx, content, kept.map(|(_, hash)| hash), self.rules.is_private(path))?,
                };
                kept = Some((content, hash));
                entry = Some(Entry::File { mode, hash });
            }
            let grade = state.map_or(Grade::Unknown, |it| if it.is_exact() { Grade::Exact } else { Grade::Likely });
            let writes = of_step.iter().map(|(_, event)| event).filter(|event| event.is_write()).collect_vec();
            let edits = writes.iter().map(|event| match event {
                Event::Edited(edit) if !was_known || state.is_none() => Some(edit.replacements.clone()),
                _ => None,
            });
            let replacements = edits.collect::<Option<Vec<_>>>().unwrap_or_default().concat();
            let (from, is_written) = (of_step[0].0.0, !writes.is_empty());
            let (dispute, earlier) = doubts.remove(&from).unwrap_or_default();
            // A write of something unknown may only mark the time of a change.
            let is_told = writes.iter().any(|event| !matches!(event, Event::Wrote(None)));
            let is_persons = !is_told && !self.story.is_tools_step(from) && dispute != Some(Leaning::Command);
            let span = Span { from, entry, grade, is_written, is_persons, dispute, earlier, replacements };
            if span.is_written || spans.last().is_none_or(|last| (&last.entry, last.grade) != (&span.entry, grade)) {
                spans.push(span);
            }
        }
        Ok(spans)
    }

    /// Today's, or else git's.
    fn mode_of(&self, path: &RelativePath) -> u32 {
        match path.under(&self.place.root).metadata() {
            Ok(metadata) if self.place.is_here && metadata.is_file() => platform::mode_of(&metadata),
            _ => self.commits.base.as_ref().and_then(|base| base.get(path)).map_or(USUAL_MODE, |(mode, _)| *mode),
        }
    }
}

/// The steps without a snapshot, and those that only inherit one from before the agent went on unwatched.
fn unrecorded(steps: &[Step]) -> Vec<Range<usize>> {
    let mut ranges = Vec::new();
    for sharing in steps.chunk_by(|a, b| a.checkpoint.files == b.checkpoint.files) {
        let (first, end) = (&sharing[0].checkpoint, sharing[sharing.len() - 1].checkpoint.index + 1);
        let mut heirs =
            sharing[1..].iter().skip_while(|it| !is_by_hand(first) && it.checkpoint.meta.event != event::DECISION);
        let start = heirs.clone().next().map_or(end, |step| step.checkpoint.index);
        if first.files.is_none() {
            ranges.push(first.index..end);
        } else if heirs.any(|step| step.told.iter().any(Told::is_change)) {
            ranges.push(start..end);
        }
    }
    ranges
}
