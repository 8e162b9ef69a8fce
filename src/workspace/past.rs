//! Files that were rebuilt and not recorded: what each held from which step on, and how well that is known.
//!
//! One manifest holds a whole branch's past, and a step's [`Files`] are made from it in memory.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Range, RangeBounds};
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::files::Manifest;
use super::intake::ensure_generation;
use super::location::{Location, Site};
use super::{ChangeKind, Entry, FileChange, Files, GitHead, Leaning, Nowhere, RelativePath, Rules, Tree};
use crate::Result;
use crate::store::{Reader, SnapshotId, Store, Writer};
use crate::time::Time;

/// How a file's content is known. The first is the best.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, TS)]
#[serde(rename_all = "lowercase")]
#[ts(rename = "FileGrade")]
pub enum Grade {
    /// A snapshot saved it.
    Recorded,
    /// It was ignored at that step, and this is what it held when a later one first saved it.
    Earliest,
    /// The transcript shows it, with nothing between that could have changed it unseen.
    Exact,
    /// It fits all that is known, but something may have changed it unseen.
    Likely,
    Unknown,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Past {
    pub paths: BTreeMap<RelativePath, Vec<Span>>,
    /// Of the files with a disputed change that is put down to the person: their spans, had a command made it.
    #[serde(default)]
    pub rivals: BTreeMap<RelativePath, Vec<Span>>,
    /// How many steps it is of. A later position stands for the time since.
    #[serde(default)]
    pub length: usize,
    /// What git had checked out from each position on.
    pub heads: Vec<(usize, GitHead)>,
    /// The positions that no snapshot holds for.
    pub unrecorded: Vec<Range<usize>>,
    /// Those of commands that may have changed files which they do not name, if too many edits since the run hide that.
    #[serde(default)]
    pub sweeps: Vec<usize>,
    /// Those of commands that throw away files which they do not name, such as `git clean`.
    #[serde(default)]
    pub wipes: Vec<usize>,
    /// The files that the run's `git status` listed as modified, each with the first step that did.
    #[serde(default)]
    pub modified: BTreeMap<RelativePath, usize>,
    /// Those whose uncommitted work is put before the run, each with the last prompt that it may as well have come before.
    #[serde(default)]
    pub undated: BTreeMap<RelativePath, usize>,
    /// Whether the workspace was found on this machine.
    pub is_here: bool,
}

/// What a path holds from one position until the next span's.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Span {
    pub from: usize,
    /// `None` if there is no file, or its content is unknown.
    pub entry: Option<Entry>,
    pub grade: Grade,
    /// That step says that it wrote the file.
    pub is_written: bool,
    /// If the file changed there, no tool did that.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_persons: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dispute: Option<Leaning>,
    /// The earlier steps whose commands may have made some of its change.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub earlier: Vec<usize>,
    /// The old and new text of its edits, where they are all that is known of the change.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub replacements: Vec<(String, String)>,
}

/// Which moment of a past some files are.
#[derive(Debug, Clone, Default)]
pub(super) struct Moment {
    pub position: usize,
    /// The tree has the files that the past does not name, too.
    is_whole: bool,
    /// Of those, these are in it only for want of anything better.
    stand_ins: BTreeSet<RelativePath>,
    /// Those that the run does not show and that have changed since, whichever version stands for them.
    pub edited_since: BTreeSet<RelativePath>,
    /// These are in the tree although the past does not know them.
    assumed: BTreeSet<RelativePath>,
}

/// How many of a step's files have each grade.
#[derive(Debug, Clone, Default, Serialize, TS)]
#[serde(rename_all = "camelCase")]
#[ts(rename = "FileGrades")]
pub struct Grades {
    pub exact: usize,
    pub likely: usize,
    pub unknown: usize,
    /// The files that the run does not show and that have changed since. git's or today's version stands for each.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[ts(as = "Option<_>", optional)]
    pub edited_since: Vec<RelativePath>,
}

impl Grade {
    /// As a front end says it. A recorded file needs no word.
    pub fn word(self) -> &'static str {
        match self {
            Self::Recorded => "",
            Self::Earliest => "earliest",
            Self::Exact => "exact",
            Self::Likely => "likely",
            Self::Unknown => "unknown",
        }
    }
}

impl Span {
    /// Of a step that neither writes the file nor is suspected of it.
    pub fn held(from: usize, entry: Option<Entry>, grade: Grade) -> Self {
        Self {
            from,
            entry,
            grade,
            is_written: false,
            is_persons: true,
            dispute: None,
            earlier: Vec::new(),
            replacements: Vec::new(),
        }
    }
}

impl Past {
    /// After its contents. `root` is the workspace, and `rules` say which of its files are ignored.
    pub fn save(self, store: &Store, tx: &mut Writer, session: &str, root: &Path, rules: Rules) -> Result<SnapshotId> {
        ensure_generation(tx)?;
        let location = match Nowhere::of_received(tx, session)? {
            Some(nowhere) => nowhere.location(root),
            None if self.is_here => Site::new(store, root)?.location(),
            None => Location::at(root.into(), None),
        };
        let manifest = Manifest { past: Some(Arc::new(self)), ..Manifest::new(location, Time::now(), rules) };
        tx.save_snapshot(session, manifest.with_tree(Tree::of(&BTreeMap::new())))
    }

    pub fn is_unrecorded(&self, position: usize) -> bool {
        self.unrecorded.iter().any(|range| range.contains(&position))
    }

    /// Whether only the past tells what that step changed, since no snapshot holds for the step before it.
    pub fn has_rebuilt_change(&self, position: usize) -> bool {
        self.is_unrecorded(position) || self.is_unrecorded(position.saturating_sub(1))
    }

    /// Whether any of those `commands` is of those steps, and no snapshot shows what it did.
    pub fn has_unseen(&self, commands: &[usize], steps: impl RangeBounds<usize>) -> bool {
        commands.iter().any(|at| steps.contains(at) && self.is_unrecorded(*at))
    }

    /// The path's spans that have begun by that position.
    pub fn spans(&self, path: &RelativePath, position: usize) -> &[Span] {
        self.paths.get(path).map_or(&[], |spans| &spans[..spans.partition_point(|span| span.from <= position)])
    }

    /// Whether a tool of the run is known to have changed the file after that position.
    pub fn is_changed_after(&self, path: &RelativePath, position: usize) -> bool {
        self.changes_after(path, position).next().is_some()
    }

    /// Each with the span before it.
    fn changes_after(&self, path: &RelativePath, position: usize) -> impl Iterator<Item = &[Span; 2]> {
        self.spans(path, self.length.saturating_sub(1)).array_windows().filter(move |[before, span]| {
            span.from > position && !span.is_persons && (span.is_written || span.entry != before.entry)
        })
    }

    /// The last position up to that one at which the file was written, found changed or seen exactly, or else 0.
    pub fn last_shown(&self, path: &RelativePath, position: usize) -> usize {
        let is_shown =
            |[before, span]: &&[Span; 2]| span.is_written || span.grade == Grade::Exact || span.entry != before.entry;
        self.spans(path, position).array_windows().rfind(is_shown).map_or(0, |[_, span]| span.from)
    }

    /// The positions at which some file changed.
    pub fn turning_points(&self) -> BTreeSet<usize> {
        let pairs = self.paths.values().flat_map(|spans| spans.windows(2));
        let changes = pairs.filter(|pair| pair[0].entry != pair[1].entry).map(|pair| pair[1].from);
        changes.chain(self.heads.iter().map(|(position, _)| *position)).collect()
    }

    fn entries(&self, position: usize) -> impl Iterator<Item = (RelativePath, Entry)> {
        self.paths
            .keys()
            .filter_map(move |path| Some((path.clone(), self.spans(path, position).last()?.entry.clone()?)))
    }
}

impl Files {
    /// `None` for recorded files.
    pub fn past(&self) -> Option<&Past> {
        self.manifest.past.as_deref()
    }

    /// In a store on a server, the host that rebuilt them has kept the private files' contents to itself.
    pub fn is_all_here(&self, db: &Reader) -> Result<bool> {
        let paths = self.past().into_iter().flat_map(|past| past.paths.iter().chain(&past.rivals));
        let private = paths.filter(|(path, _)| self.rules().is_private(path));
        for hash in private.flat_map(|(_, spans)| spans).filter_map(|span| span.entry.as_ref()?.hash()) {
            if db.is_elsewhere(&hash)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The same past at another position. Recorded files only take note of it.
    pub fn at_position(&self, position: usize) -> Self {
        let mut files = Self { moment: Moment { position, ..Moment::default() }, ..self.clone() };
        if let Some(past) = self.past() {
            files.tree = Tree::of(&past.entries(position).collect());
            files.manifest.git = past.heads.iter().rfind(|(from, _)| *from <= position).map(|(_, head)| head.clone());
        }
        files
    }

    /// Of what the tree has at that path, or of its having nothing there.
    pub fn grade(&self, path: &RelativePath) -> Grade {
        let Some(past) = self.past() else { return Grade::Recorded };
        let is_filled_in = || self.moment.is_whole && self.tree.has(path);
        match past.spans(path, self.moment.position).last() {
            _ if self.moment.assumed.contains(path) => Grade::Likely,
            Some(span) => span.grade,
            None if is_filled_in() && !self.moment.stand_ins.contains(path) => Grade::Likely,
            None => Grade::Unknown,
        }
    }

    /// Whether the run has changed the file since this moment, or may have for want of a past.
    pub fn is_changed_by_run(&self, path: &RelativePath) -> bool {
        self.past().is_none_or(|past| past.is_changed_after(path, self.moment.position))
    }

    /// Since this moment, each with the span before it.
    pub(super) fn changes_by_run(&self, path: &RelativePath) -> Vec<&[Span; 2]> {
        self.past().into_iter().flat_map(|past| past.changes_after(path, self.moment.position)).collect()
    }

    /// Whether there is a file at that path, and it is a likely one.
    pub fn is_likely(&self, path: &str) -> bool {
        RelativePath::try_from(path.to_owned())
            .is_ok_and(|path| self.grade(&path) == Grade::Likely && self.tree.has(&path))
    }

    /// Every file that is or may be there, and every one that is known not to be.
    pub fn graded(&self) -> Result<BTreeMap<RelativePath, (Option<Entry>, Grade)>> {
        let mut entries =
            BTreeMap::from_iter(self.past().iter().flat_map(|past| past.paths.keys()).map(|it| (it.clone(), None)));
        let files = self.tree.entries()?.into_iter().filter(|(_, entry)| !entry.is_folder());
        entries.extend(files.map(|(path, entry)| (path, Some(entry))));
        Ok(entries.into_iter().map(|(path, entry)| (path.clone(), (entry, self.grade(&path)))).collect())
    }

    /// `None` for recorded files.
    pub fn grades(&self) -> Result<Option<Grades>> {
        if self.past().is_none() {
            return Ok(None);
        }
        let mut grades = Grades { edited_since: Vec::from_iter(self.moment.edited_since.clone()), ..Grades::default() };
        for (entry, grade) in self.graded()?.into_values() {
            match grade {
                Grade::Unknown => grades.unknown += 1,
                Grade::Exact => grades.exact += usize::from(entry.is_some()),
                _ => grades.likely += usize::from(entry.is_some()),
            }
        }
        Ok(Some(grades))
    }

    /// Keeps the files of that grade or better, and names the others as skipped.
    pub fn limited_to(mut self, worst: Grade) -> Result<Self> {
        if self.past().is_none() {
            return Ok(self);
        }
        let mut kept = BTreeMap::new();
        for (path, (entry, grade)) in self.graded()? {
            match entry {
                Some(entry) if grade <= worst => _ = kept.insert(path, entry),
                None if grade != Grade::Unknown => {}
                _ => {
                    let skipped = self.why_unsure(&path);
                    self.manifest.skipped.push(skipped)
                }
            }
        }
        Ok(Self { tree: Tree::of(&kept), ..self })
    }

    /// For the stored whole of those rebuilt files, which has lost their grades.
    pub fn graded_as(mut self, rebuilt: Self) -> Self {
        self.manifest.past = rebuilt.manifest.past;
        Self { moment: rebuilt.moment, ..self }
    }

    /// As if the run showed nothing of those files.
    pub fn forgetting(mut self, paths: &BTreeSet<RelativePath>) -> Self {
        if let Some(past) = self.manifest.past.as_mut().filter(|_| !paths.is_empty()) {
            Arc::make_mut(past).paths.retain(|path, _| !paths.contains(path));
        }
        self
    }

    pub fn with_edited_since(self, edited_since: BTreeSet<RelativePath>) -> Self {
        Self { moment: Moment { edited_since, ..self.moment }, ..self }
    }

    /// Takes the path to hold that, as a guess.
    pub fn assume(&mut self, path: &RelativePath, entry: Entry) {
        self.put(path, Some(entry));
        self.moment.assumed.insert(path.clone());
    }

    pub fn put(&mut self, path: &RelativePath, entry: Option<Entry>) {
        self.tree = self.tree.grafted(&Tree::of(&entry.map(|it| (path.clone(), it)).into_iter().collect()), path);
    }

    /// Lays these files over `entries`, which stem from `ground`, and stores the whole as a snapshot of that time.
    pub fn over(
        &self,
        tx: &mut Writer,
        session: &str,
        ground: Option<&Self>,
        mut entries: BTreeMap<RelativePath, Entry>,
        stand_ins: BTreeSet<RelativePath>,
        time: Time,
    ) -> Result<Self> {
        entries.retain(|path, _| self.grade(path) == Grade::Unknown);
        entries.extend(self.past().iter().flat_map(|past| past.entries(self.moment.position)));
        // A folder that the run made, or moved there, is not there before its files.
        let above = |path: &RelativePath| Vec::from_iter(path.ancestors());
        let needed =
            BTreeSet::from_iter(entries.iter().filter(|(_, it)| !it.is_folder()).flat_map(|(it, _)| above(it)));
        let later = self.past().iter().flat_map(|past| past.paths.keys()).flat_map(above).collect::<BTreeSet<_>>();
        entries.retain(|path, entry| !entry.is_folder() || needed.contains(path) || !later.contains(path));
        let (tree, mut rules) = (Tree::of(&entries), ground.unwrap_or(self).rules().clone());
        // As in a snapshot, so that an export knows them for ignored.
        for path in self.past().iter().flat_map(|past| past.paths.keys()).filter(|path| entries.contains_key(path)) {
            if rules.covers(path, false) {
                rules.kept.insert(path.as_str());
            }
        }
        let manifest = Manifest {
            git: self.manifest.git.clone(),
            private: entries.into_keys().filter(|path| rules.is_private(path)).collect(),
            ..Manifest::new(self.manifest.location.clone(), time, rules)
        };
        let id = tx.save_snapshot(session, manifest.with_tree(tree.clone()))?;
        let manifest = Manifest { past: self.manifest.past.clone(), ..manifest };
        let moment = Moment { is_whole: true, stand_ins, ..self.moment.clone() };
        Ok(Self { id, tree, manifest, moment, is_of_other_host: false })
    }

    /// What differs where one side or both are rebuilt. Of an unknown file, only a write is known to be a change.
    pub(super) fn graded_changes(&self, newer: &Self) -> Result<Vec<FileChange>> {
        let paths =
            BTreeSet::from_iter([self, newer].into_iter().filter_map(Self::past).flat_map(|past| past.paths.keys()));
        let mut changes = Vec::new();
        for path in paths {
            let side = |files: &Self, other: &Self| match other.past() {
                // The past goes on through recorded steps, for the files that those ignore.
                Some(past) if files.past().is_none() && files.is_blind_to(path, false) => {
                    let span = past.spans(path, files.moment.position).last();
                    Ok(span.map_or((None, Grade::Unknown), |span| (span.entry.clone(), span.grade.max(Grade::Likely))))
                }
                _ => files.tree.get(path).map(|entry| (entry.filter(|entry| !entry.is_folder()), files.grade(path))),
            };
            let ((before, old), (mut after, new)) = (side(self, newer)?, side(newer, self)?);
            let grade = old.max(new);
            // A rebuilt file's mode is today's.
            if let (Some(Entry::File { mode: old, .. }), Some(Entry::File { mode, .. })) = (&before, &mut after) {
                *mode = *old;
            }
            let writes = self.writes_until(newer, path);
            let change = match (&before, &after) {
                _ if grade == Grade::Unknown && writes.is_empty() => continue,
                _ if grade != Grade::Unknown && before == after => continue,
                (None, _) if old != Grade::Unknown => ChangeKind::Added,
                (_, None) if new != Grade::Unknown => ChangeKind::Deleted,
                _ => ChangeKind::Modified,
            };
            let is_only_told = grade == Grade::Unknown
                && self.moment.position < newer.moment.position
                && writes.iter().all(|span| !span.replacements.is_empty());
            let told = writes.iter().flat_map(|span| span.replacements.clone());
            let replacements = if is_only_told { told.collect() } else { Vec::new() };
            let spans = self.spans_until(newer, path).iter().skip(1);
            let is_disputed = spans.clone().any(|span| span.dispute.is_some());
            let earlier =
                spans.flat_map(|span| &span.earlier).copied().filter(|at| *at <= self.moment.position).collect();
            let change = FileChange::new(path.clone(), change, Some(grade), before, after);
            changes.push(FileChange { replacements, is_disputed, earlier, ..change });
        }
        Ok(changes)
    }

    /// The steps between two moments of one past, in either order, that wrote the path.
    pub(super) fn writes_until<'a>(&'a self, other: &'a Self, path: &RelativePath) -> Vec<&'a Span> {
        self.spans_until(other, path).iter().skip(1).filter(|span| span.is_written).collect()
    }

    /// The one past that leads from either to the other.
    pub fn past_with<'a>(&'a self, other: &'a Self) -> Option<&'a Past> {
        match (self.past(), other.past()) {
            (Some(_), Some(_)) if self.id != other.id => None,
            (own, other) => own.or(other),
        }
    }

    /// Its spans from the one that holds at the earlier of the two.
    fn spans_until<'a>(&'a self, other: &'a Self, path: &RelativePath) -> &'a [Span] {
        let Some(past) = self.past_with(other) else { return &[] };
        let (own, other) = (self.moment.position, other.moment.position);
        &past.spans(path, own.max(other))[past.spans(path, own.min(other)).len().saturating_sub(1)..]
    }
}
