//! Which files differ between two checkpoints.

use std::borrow::Cow;

use serde::Serialize;
use ts_rs::TS;

use super::foreign::NOT_HELD;
use super::{Entry, Files, Grade, RelativePath, Tree, text};
use crate::Result;
use crate::store::{Checkpoint, Reader, SnapshotId};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, TS)]
#[serde(rename_all = "lowercase")]
pub enum ChangeKind {
    Added,
    /// Its bytes, its mode or its kind.
    Modified,
    Deleted,
}

/// A file or link. Folders are not listed.
#[derive(Debug, Clone, Serialize, TS)]
#[serde(into = "ListedChange")]
#[ts(as = "ListedChange")]
pub struct FileChange {
    pub path: RelativePath,
    pub change: ChangeKind,
    pub grade: Option<Grade>,
    pub before: Option<Entry>,
    pub after: Option<Entry>,
    /// The old and new text of the edits, where those are all that is known.
    pub replacements: Vec<(String, String)>,
    pub is_disputed: bool,
    pub earlier: Vec<usize>,
}

/// A change as programs are told of it.
#[derive(Serialize, TS)]
pub struct ListedChange {
    path: RelativePath,
    change: ChangeKind,
    /// Where a side was rebuilt: the worse of the two. Where it is unknown, a step says that it wrote the file.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    grade: Option<Grade>,
    /// It was rebuilt, and the run does not tell whether the person or a command made some of it.
    #[serde(rename = "isDisputed", skip_serializing_if = "std::ops::Not::not")]
    #[ts(as = "Option<_>", optional)]
    is_disputed: bool,
    /// It was rebuilt, and the commands at these earlier positions may have made some of it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[ts(as = "Option<_>", optional)]
    earlier: Vec<usize>,
}

impl From<FileChange> for ListedChange {
    fn from(FileChange { path, change, grade, is_disputed, earlier, .. }: FileChange) -> Self {
        Self { path, change, grade, is_disputed, earlier }
    }
}

impl FileChange {
    pub(super) fn new(
        path: RelativePath,
        change: ChangeKind,
        grade: Option<Grade>,
        before: Option<Entry>,
        after: Option<Entry>,
    ) -> Self {
        Self { path, change, grade, before, after, replacements: Vec::new(), is_disputed: false, earlier: Vec::new() }
    }

    /// Sorted by path. No snapshot counts as no files.
    pub fn between(old: Option<&Files>, new: Option<&Files>) -> Result<Vec<Self>> {
        let tree = |files: Option<&Files>| files.map_or_else(Tree::default, |files| files.tree.clone());
        let went_out_of_view = |path: &RelativePath| {
            old.zip(new).is_some_and(|(old, new)| new.is_blind_to(path, false) && old.first_seen(path).is_none())
        };
        let differences = match (old, new) {
            (Some(old), Some(new)) if old.past().or(new.past()).is_some() => return old.graded_changes(new),
            (Some(old), Some(new)) => old.differences(new)?,
            _ => tree(old).differences(&tree(new))?,
        };
        let changes = differences.into_iter().filter_map(|difference| {
            let is_absent = difference.after.is_none();
            let [before, after] =
                [difference.before, difference.after].map(|entry| entry.filter(|entry| !entry.is_folder()));
            let lacking = if before.is_none() { old } else { new };
            let skip = lacking.and_then(|files| files.why_skipped(&difference.path));
            let is_received = lacking.is_some_and(|files| files.origin().is_some());
            let change = match (&before, &after) {
                (None, None) => return None,
                // An export or the agent left it out, and a scratch copy has the person's own.
                (None, _) | (_, None) if skip.is_some_and(|it| is_received || it == NOT_HELD) => return None,
                // A file that crossed the size limit was there all along.
                (None, _) | (_, None) if skip.is_some() => ChangeKind::Modified,
                (_, None) if is_absent && went_out_of_view(&difference.path) => return None,
                (None, _) => ChangeKind::Added,
                (_, None) => ChangeKind::Deleted,
                _ => ChangeKind::Modified,
            };
            let grade = old.or(new).map(|files| files.grade(&difference.path)).filter(|it| *it != Grade::Recorded);
            Some(Self::new(difference.path, change, grade, before, after))
        });
        Ok(changes.collect())
    }

    /// Whether a side was too large to save, or is unknown.
    pub fn is_one_sided(&self) -> bool {
        let Self { change, grade, before, after, .. } = self;
        *grade == Some(Grade::Unknown) || *change == ChangeKind::Modified && (before.is_none() || after.is_none())
    }
}

/// A change with the contents of both sides. A missing side is empty. Where only edits are known, it has their texts.
pub struct FileDiff {
    pub change: FileChange,
    pub before: Vec<u8>,
    pub after: Vec<u8>,
}

impl FileDiff {
    pub fn load(db: &Reader, change: FileChange) -> Result<Self> {
        if !change.replacements.is_empty() {
            let lines =
                |text: &str| if text.is_empty() || text.ends_with('\n') { text.into() } else { format!("{text}\n") };
            let (old, new): (String, String) =
                change.replacements.iter().map(|(old, new)| (lines(old), lines(new))).unzip();
            return Ok(Self { before: old.into(), after: new.into(), change });
        }
        let content = |entry: &Option<Entry>| {
            entry.as_ref().map_or(Ok(None), |entry| entry.content(db)).map(Option::unwrap_or_default)
        };
        Ok(Self { before: content(&change.before)?, after: content(&change.after)?, change })
    }

    /// Whether there are two different contents to compare: not for a link, a mode alone or a side too large to save.
    pub fn has_contents(&self) -> bool {
        let is_comparable = !self.change.is_one_sided() || (self.change.grade.is_some() && !self.after.is_empty());
        (is_comparable || !self.change.replacements.is_empty())
            && !matches!(self.change.after, Some(Entry::Link { .. }))
            && self.before != self.after
    }

    /// How many lines came and went. Nothing for a binary file, or if one side is unknown.
    pub fn line_counts(&self) -> Option<(usize, usize)> {
        if self.is_binary() || self.change.is_one_sided() && self.change.replacements.is_empty() {
            return None;
        }
        let hunks = text::hunks(&text::lines(&self.before), &text::lines(&self.after));
        Some((hunks.iter().map(|hunk| hunk.new.len()).sum(), hunks.iter().map(|hunk| hunk.old.len()).sum()))
    }

    /// The two contents, if there are any and neither is binary.
    pub fn texts(&self) -> Option<[Cow<'_, str>; 2]> {
        (self.has_contents() && !self.is_binary())
            .then(|| [&self.before, &self.after].map(|it| String::from_utf8_lossy(it)))
    }

    fn is_binary(&self) -> bool {
        self.before.contains(&0) || self.after.contains(&0)
    }
}

/// What one checkpoint did to its parent's files.
pub enum StepFiles {
    NoSnapshot,
    /// There is no earlier snapshot to compare with.
    First,
    /// The files are rebuilt, and none of those that are known changed.
    NoKnownChange,
    Changed(Vec<FileChange>),
}

impl StepFiles {
    pub fn of(db: &Reader, checkpoint: &Checkpoint) -> Result<Self> {
        let inherited =
            checkpoint.parent_id.map(|parent| db.checkpoint(parent)).transpose()?.and_then(|parent| parent.files);
        Ok(match (inherited, checkpoint.files) {
            (_, None) => Self::NoSnapshot,
            (None, _) => Self::First,
            (Some(old), Some(new)) if old == new => Self::Changed(Vec::new()),
            (Some(old), Some(new)) => Self::Changed(changes_between(db, old, new)?),
        })
    }
}

/// Whether any file is not as it was, or there were none.
pub fn differ(db: &Reader, before: Option<SnapshotId>, after: SnapshotId) -> Result<bool> {
    let before = before.map(|before| Files::load(db, before)).transpose()?;
    Ok(!FileChange::between(before.as_ref(), Some(&Files::load(db, after)?))?.is_empty())
}

pub fn changes_between(db: &Reader, old: SnapshotId, new: SnapshotId) -> Result<Vec<FileChange>> {
    FileChange::between(Some(&Files::load(db, old)?), Some(&Files::load(db, new)?))
}
