//! From a branch's evidence to the stored past of its files.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;

use super::chain::{Event, Known, Suspicion};
use super::commits::Commits;
use super::story::{Story, late};
use super::telling::{Step, Telling, Told};
use super::{is_by_hand, keep, today};
use crate::agents::{Hooked, SETTINGS_FILES, Sight};
use crate::store::{Lineage, Reader, SnapshotId, Store, Writer, event};
use crate::workspace::{self, Entry, Files, Grade, Past, RelativePath, Rules, Span, rewrites_on};
use crate::{Result, platform};

const USUAL_MODE: u32 = 0o644;

/// All that is known of a run's files, before it is replayed.
pub(super) struct Case<'a> {
    root: &'a Path,
    is_here: bool,
    story: Story,
    commits: Commits,
    rules: Rules,
    unrecorded: Vec<Range<usize>>,
}

impl<'a> Case<'a> {
    /// `is_here` says that `root` is a folder of this machine, which may be looked at.
    pub fn open(store: &Store, lineage: &Lineage, telling: &Telling, root: &'a Path, is_here: bool) -> Result<Self> {
        let commits = if is_here { Commits::of(root, telling) } else { Commits::default() };
        let committed = commits.base.iter().flat_map(|base| base.keys()).cloned().collect();
        let (mut story, mut rules) = (Story::of(telling, root, is_here, committed), Rules::default());
        story.allow_for(telling.adapter.hooked(&telling.exhibits, root), telling);
        if is_here {
            platform::note_open_files();
            today::find_changed(root, telling, &commits, &mut story);
            commits.testify(root, telling, &mut story);
            rules = Rules::for_paths(root, story.events.keys());
            today::testify(root, telling, &commits, &rules, &mut story);
        }
        story.bar((0, 1), Suspicion::Outside);
        let mut case = Self { root, is_here, story, commits, rules, unrecorded: unrecorded(&telling.steps) };
        store.read(|db| case.hear_snapshots(store, db, lineage, &telling.steps))?;
        case.story.settle_copies();
        if case.story.events.keys().any(|path| case.story.chain(path).1.is_disturbed) {
            // Whatever changed that file may have changed others, at any time.
            case.story.allow_for(Hooked { after_tools: true, after_answers: false }, telling);
            (0..telling.steps.len()).for_each(|step| case.story.bar((step, 0), Suspicion::Any));
        }
        Ok(case)
    }

    pub fn save(self, store: &Store, tx: &mut Writer, session: &str) -> Result<SnapshotId> {
        let mut paths = BTreeMap::new();
        let is_received = workspace::is_received(tx, session)?;
        for path in self.story.events.keys().filter(|path| !is_received || workspace::may_receive(path, SETTINGS_FILES))
        {
            let spans = self.spans(tx, path)?;
            if spans.iter().any(|span| span.entry.is_some() || span.is_written) {
                paths.insert(path.clone(), spans);
            }
        }
        let past = Past { paths, heads: self.commits.heads, unrecorded: self.unrecorded, is_here: self.is_here };
        past.save(store, tx, session, self.root, self.rules)
    }

    /// The snapshots on either side of the steps that have none.
    fn hear_snapshots(&mut self, store: &Store, db: &Reader, lineage: &Lineage, steps: &[Step]) -> Result<()> {
        let snapshots = db.snapshots(lineage)?;
        let rewrites = rewrites_on(db, lineage)?;
        for [(_, old), (id, new)] in snapshots.array_windows() {
            if self.unrecorded.iter().any(|range| range.end == id.index()) {
                let changed = workspace::changed_paths(db, *old, *new)?;
                changed.into_iter().for_each(|path| _ = self.story.events.entry(path).or_default());
            }
        }
        for (place, (id, snapshot)) in snapshots.iter().enumerate() {
            let until = snapshots.get(place + 1).map_or(steps.len(), |(next, _)| next.index());
            if !self.unrecorded.iter().any(|range| range.end == id.index() || range.end == until) {
                continue;
            }
            let (at, found) =
                ((id.index(), late::SNAPSHOT), rewrites.iter().find(|it| it.step == *id).map(|it| it.before));
            self.story.bar(at, if is_by_hand(&steps[at.0].checkpoint) { Suspicion::Outside } else { Suspicion::Any });
            for (snapshot, is_made) in
                found.map(|found| (found, false)).into_iter().chain([(*snapshot, found.is_some())])
            {
                let files = Files::load(db, snapshot)?;
                for path in
                    Vec::from_iter(self.story.events.keys().filter(|_| files.workspace(store) == self.root).cloned())
                {
                    let content = match files.tree.get(&path)? {
                        Some(Entry::File { hash, .. }) => Some(db.blob(&hash)?.into()),
                        None if !files.is_blind_to(&path, false) => None,
                        _ => continue,
                    };
                    let known = Known { content, sight: Sight::Bytes, is_raw: true };
                    self.story.add(&path, at, if is_made { Event::Wrote(Some(known)) } else { Event::Saw(known) });
                }
            }
        }
        Ok(())
    }

    /// Stores the file's contents, and says from which step on it held each.
    fn spans(&self, tx: &mut Writer, path: &RelativePath) -> Result<Vec<Span>> {
        let (events, chain) = self.story.chain(path);
        let on_disk = path.under(self.root).metadata().ok().filter(|it| self.is_here && it.is_file());
        let in_git = || Some(self.commits.base.as_ref()?.get(path)?.0);
        let mode = on_disk.map(|it| platform::mode_of(&it)).or_else(in_git).unwrap_or(USUAL_MODE);
        let (mut spans, mut done, mut previous) = (Vec::<Span>::new(), 0, None);
        for of_step in events.chunk_by(|a, b| a.0.0 == b.0.0) {
            let was_known = chain.states[done].is_some();
            done += of_step.len();
            let state = chain.states[done].as_ref();
            let mut entry = None;
            if let Some(content) = state.and_then(|state| state.content.as_deref()) {
                let hash = keep(tx, content, previous, self.rules.is_private(path))?;
                (entry, previous) = (Some(Entry::File { mode, hash }), Some(hash));
            }
            let grade =
                state.map_or(Grade::Unknown, |it| if it.sight == Sight::Bytes { Grade::Exact } else { Grade::Likely });
            let writes = Vec::from_iter(of_step.iter().map(|(_, event)| event).filter(|event| event.is_write()));
            let edits = writes.iter().map(|event| match event {
                Event::Edited(edit) if !was_known || state.is_none() => Some(edit.replacements.clone()),
                _ => None,
            });
            let replacements = edits.collect::<Option<Vec<_>>>().unwrap_or_default().concat();
            let span = Span { from: of_step[0].0.0, entry, grade, is_written: !writes.is_empty(), replacements };
            if span.is_written || spans.last().is_none_or(|last| (&last.entry, last.grade) != (&span.entry, grade)) {
                spans.push(span);
            }
        }
        Ok(spans)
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
