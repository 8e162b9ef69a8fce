//! Which file another one has become, or came from.

use std::collections::{BTreeMap, HashMap};

use super::{ChangeKind, Entry, FileChange, RelativePath, text};
use crate::Result;
use crate::store::Reader;

/// Of the candidates that are not the very same, only so many are read.
const MOST_COMPARED: usize = 32;
const LEAST_LIKENESS: f64 = 0.5;

/// Makes one change of each file that was deleted and the one that was added in its place, and gives its old path.
pub fn with_renames(db: &Reader, changes: Vec<FileChange>) -> Result<Vec<(Option<RelativePath>, FileChange)>> {
    let deleted = changes.iter().filter(|it| it.change == ChangeKind::Deleted);
    let mut gone = BTreeMap::from_iter(deleted.filter_map(|it| Some((it.path.clone(), it.before.clone()?))));
    let mut by_content = HashMap::<_, Vec<_>>::new();
    gone.iter().rev().for_each(|(path, entry)| by_content.entry(entry.hash()).or_default().push(path.clone()));
    let (mut all, mut searches) = (Vec::new(), 0..MOST_COMPARED);
    for mut change in changes {
        let added = change.after.as_ref().filter(|it| change.change == ChangeKind::Added && it.hash().is_some());
        let mut former = added.and_then(|entry| by_content.get_mut(&entry.hash())?.pop());
        if let Some(entry) = added.filter(|_| former.is_none() && !gone.is_empty() && searches.next().is_some()) {
            former = likest(db, (&change.path, entry), gone.iter())?.cloned();
        }
        let former = former.and_then(|path| gone.remove_entry(&path));
        if let Some((_, before)) = &former {
            (change.change, change.before) = (ChangeKind::Modified, Some(before.clone()));
        }
        all.push((former.map(|(path, _)| path), change));
    }
    all.retain(|(_, it)| it.change != ChangeKind::Deleted || it.before.is_none() || gone.contains_key(&it.path));
    Ok(all)
}

/// The candidate with that file's content, or else the one that shares the most lines with it, and at least half.
/// One of the same name goes first, then one with the same ending, then one in the same folder.
pub fn likest<'a>(
    db: &Reader,
    (path, entry): (&RelativePath, &Entry),
    candidates: impl Iterator<Item = (&'a RelativePath, &'a Entry)>,
) -> Result<Option<&'a RelativePath>> {
    let Some(hash) = entry.hash() else { return Ok(None) };
    let mut candidates = Vec::from_iter(candidates.filter_map(|(other, entry)| Some((other, entry.hash()?))));
    let folder = |path: &RelativePath| path.ancestors().last();
    let ending = |path: &RelativePath| path.name().rsplit_once('.').map(|(_, ending)| ending.to_owned());
    let distance = |(other, _): &(&RelativePath, _)| {
        (other.name() != path.name(), ending(other) != ending(path), folder(other) != folder(path))
    };
    if let Some((same, _)) = candidates.iter().copied().filter(|(_, other)| *other == hash).min_by_key(distance) {
        return Ok(Some(same));
    }
    candidates.sort_by_cached_key(distance);
    let (content, mut best) = (db.blob(&hash)?, None);
    for (other, hash) in candidates.into_iter().take(MOST_COMPARED) {
        let likeness = likeness(&content, &db.blob(&hash)?);
        if likeness >= LEAST_LIKENESS && best.is_none_or(|(_, most)| likeness > most) {
            best = Some((other, likeness));
        }
    }
    Ok(best.map(|(other, _)| other))
}

/// The share of the longer text's bytes that lie in lines which both have.
fn likeness(a: &[u8], b: &[u8]) -> f64 {
    let lines = text::lines(a);
    let lost: usize =
        text::hunks(&lines, &text::lines(b)).into_iter().flat_map(|it| &lines[it.old]).map(|it| it.len()).sum();
    (a.len() - lost) as f64 / a.len().max(b.len()) as f64
}
