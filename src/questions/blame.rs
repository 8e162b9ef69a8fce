//! The step that wrote each line of a file.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use serde::Serialize;
use ts_rs::TS;

use super::visit_changes;
use crate::rebuild::{self, History};
use crate::record::Source;
use crate::store::{Checkpoint, CheckpointId, Reader, SnapshotId, Store, event};
use crate::workspace::{Entry, Files, Grade, RelativePath, rewrites_on, text};
use crate::{Result, bail, error};

#[derive(Debug, Serialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct BlamedLine {
    /// From 1.
    pub line: usize,
    pub text: String,
    pub checkpoint_id: CheckpointId,
    pub index: usize,
    /// The line was already there in the first snapshot, so that step may not have written it.
    pub is_from_start: bool,
    /// The person wrote it, before the prompt or the restore that this checkpoint is.
    pub is_by_person: bool,
    /// Where the file was rebuilt: the worst grade among the versions that the answer rests on.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    pub grade: Option<Grade>,
}

struct Version {
    step: CheckpointId,
    entry: Option<Entry>,
    /// A restore or revert found the file so, and did not make it so.
    is_found: bool,
    /// When it began, and when it ended.
    grades: [Grade; 2],
}

/// Whether the step's file changes are the person's own. In an agent's run a prompt changes no file: its snapshot
/// holds what was edited since the last turn.
pub fn is_by_person(db: &Reader, step: &Checkpoint) -> Result<bool> {
    Ok(step.meta.event == event::DECISION && Source::of(db, &step.session_id)?.is_some())
}

/// The file's lines as of that checkpoint, or only line `only`. `path` is absolute or from the workspace.
pub fn blame_file(store: &Store, id: CheckpointId, path: &Path, only: Option<usize>) -> Result<Vec<BlamedLine>> {
    let (files, history) = (rebuild::required_at(store, id)?, History::up_to(store, id)?);
    store.read(|db| {
        let missing =
            || error!(NotFound, "{} is not a file in the snapshot of checkpoint #{}", path.display(), id.index() + 1);
        let path = RelativePath::inside(&files.workspace(store), path)?.ok_or_else(missing)?;
        if files.grade(&path) == Grade::Unknown {
            bail!(NotFound, "What {path} held at checkpoint #{} is unknown: the run does not show it", id.index() + 1);
        }
        let versions = versions(db, id, &path, history.as_ref())?;
        let worst = |grades: &[Grade]| grades.iter().copied().max().filter(|grade| *grade != Grade::Recorded);
        let content_of = |entry: &Option<Entry>| entry.as_ref().map_or(Ok(None), |entry| entry.content(db));
        let mut content =
            versions.last().map(|last| content_of(&last.entry)).transpose()?.flatten().ok_or_else(missing)?;
        if content.contains(&0) {
            bail!(InvalidArgument, "{path} is a binary file, which has no lines");
        }
        let first = versions[0].step;
        let unblamed = |(at, text): (usize, &[u8])| {
            let text = String::from_utf8_lossy(text).trim_end_matches('\r').into();
            BlamedLine {
                line: at + 1,
                text,
                checkpoint_id: first,
                index: first.index(),
                is_from_start: true,
                is_by_person: false,
                grade: worst(&[files.grade(&path), versions[0].grades[1]]),
            }
        };
        let all = lines(&content);
        let mut blamed: Vec<_> = all
            .iter()
            .copied()
            .enumerate()
            .filter(|(at, _)| only.is_none_or(|line| line == at + 1))
            .map(unblamed)
            .collect();
        if blamed.is_empty()
            && let Some(line) = only
        {
            bail!(NotFound, "{path} has no line {line}: it has {} at checkpoint #{}", all.len(), id.index() + 1);
        }
        // Going back in time: each line still open, and where it stands in the version at hand.
        let mut open: Vec<_> = blamed.iter_mut().map(|blamed| (blamed.line - 1, blamed)).collect();
        let origins = origins(&versions);
        let mut place = origins[versions.len() - 1];
        while place > 0 && !open.is_empty() {
            let (older, writer) = (content_of(&versions[place - 1].entry)?.unwrap_or_default(), versions[place].step);
            let is_own_edit = versions[place].is_found || is_by_person(db, &db.checkpoint(writer)?)?;
            let places = earlier_places(&older, &content);
            open.retain_mut(|(at, blamed)| {
                match places[*at] {
                    Some(earlier) => *at = earlier,
                    None => {
                        (blamed.checkpoint_id, blamed.index, blamed.is_from_start) = (writer, writer.index(), false);
                        blamed.is_by_person = is_own_edit;
                        blamed.grade =
                            worst(&[files.grade(&path), versions[place - 1].grades[1], versions[place].grades[0]]);
                    }
                }
                blamed.is_from_start
            });
            (content, place) = (older, origins[place - 1]);
        }
        Ok(blamed)
    })
}

/// For each version, the first one with its content: a file that comes back has the authors that it had then.
fn origins(versions: &[Version]) -> Vec<usize> {
    let mut firsts = HashMap::new();
    let origin = |(place, version): (usize, &Version)| match &version.entry {
        Some(Entry::File { hash, .. }) => *firsts.entry(*hash).or_insert(place),
        _ => place,
    };
    versions.iter().enumerate().map(origin).collect()
}

/// The first checkpoint that saw the path, then each one that changed what is there.
fn versions(db: &Reader, id: CheckpointId, path: &RelativePath, history: Option<&History>) -> Result<Vec<Version>> {
    let lineage = db.lineage_of(id)?;
    let mut snapshots = Vec::from_iter(db.snapshots(&lineage)?.into_iter().map(|(step, files)| (step, files, false)));
    for past in rewrites_on(db, &lineage)? {
        snapshots.extend([(past.step, past.before, true), (past.step, past.after, false)]);
    }
    snapshots.sort_by_key(|(step, _, is_found)| (step.index(), !is_found));
    let entries = entries_in(db, snapshots.iter().map(|(_, snapshot, _)| *snapshot).collect(), path)?;
    let (mut versions, grades) = (Vec::new(), [Grade::Recorded; 2]);
    for (place, &(step, snapshot, is_found)) in snapshots.iter().enumerate() {
        let entry = &entries[&snapshot];
        let previous = place.checked_sub(1).map(|place| snapshots[place].1);
        if let Some(previous) = previous.filter(|previous| entry.is_some() && entries[previous].is_none())
            && Files::load(db, previous)?.is_blind_to(path, false)
        {
            // It came into view here, which is not to say that it was written here.
            let first = Files::load(db, snapshot)?.first_seen(path).unwrap_or(entry).clone();
            versions = vec![Version { step, entry: first, is_found, grades }];
        }
        versions.push(Version { step, entry: entry.clone(), is_found, grades });
    }
    if let Some(past) = history.map(History::past) {
        let spans = past.spans(path, id.index());
        for (span, step) in spans.iter().filter_map(|span| Some((span, lineage.id_at(span.from)?))) {
            if past.is_unrecorded(span.from) {
                versions.push(Version { step, entry: span.entry.clone(), is_found: false, grades: [span.grade; 2] });
            }
        }
        versions.sort_by_key(|version| version.step.index());
        // Nothing is known of who wrote what it held when it came into view.
        versions.drain(..versions.iter().rposition(|it| it.grades[0] == Grade::Unknown).map_or(0, |at| at + 1));
    }
    versions.dedup_by(|later, earlier| {
        let is_same = later.entry == earlier.entry;
        if is_same && later.grades[1] != Grade::Recorded {
            earlier.grades[1] = later.grades[1];
        }
        is_same
    });
    Ok(versions)
}

/// What each snapshot has at the path, for one replay of each line of snapshots that they lie on.
fn entries_in(
    db: &Reader,
    mut open: Vec<SnapshotId>,
    path: &RelativePath,
) -> Result<HashMap<SnapshotId, Option<Entry>>> {
    let mut entries = HashMap::new();
    while let Some(latest) = open.iter().map(|snapshot| snapshot.0).max_by_key(|id| id.index()) {
        let (line, mut since) = (db.lineage_of(latest)?, BTreeMap::new());
        visit_changes(db, &line, &Files::pointer_to(path), |snapshot, entry| {
            since.insert(snapshot.index(), entry.and_then(|entry| entry.read::<Entry>().ok()));
        })?;
        for snapshot in open.extract_if(.., |snapshot| snapshot.0 == latest || line.contains(snapshot.0)) {
            entries
                .insert(snapshot, since.range(..=snapshot.0.index()).next_back().and_then(|(_, entry)| entry.clone()));
        }
    }
    Ok(entries)
}

/// Without their line ends, so that adding a line after an unfinished one does not claim that one too.
fn lines(content: &[u8]) -> Vec<&[u8]> {
    content.split_inclusive(|byte| *byte == b'\n').map(|line| line.strip_suffix(b"\n").unwrap_or(line)).collect()
}

/// For each line of `newer`, its place in `older`.
fn earlier_places(older: &[u8], newer: &[u8]) -> Vec<Option<usize>> {
    let (older, newer) = (lines(older), lines(newer));
    let (mut places, mut next) = (Vec::with_capacity(newer.len()), 0);
    for hunk in text::hunks(&older, &newer) {
        places.extend((next..hunk.old.start).map(Some));
        places.resize(hunk.new.end, None);
        next = hunk.old.end;
    }
    places.extend((next..older.len()).map(Some));
    places
}
