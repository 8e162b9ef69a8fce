//! The sessions that were at work in the same folder. To one run, what their agents did looks like the person's edits.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::Arc;

use itertools::Itertools;
use serde::Serialize;
use ts_rs::TS;

use super::Digest;
use super::authors::{Author, ask_in};
use super::blame::{Blamed, BlamedLine, earlier_places};
use super::derived::{self, Head};
use super::run::{Edit, Run};
use crate::Result;
use crate::rebuild::{self, History};
use crate::store::{CheckpointId, MAIN, Store};
use crate::time::Time;
use crate::workspace::RelativePath;

/// Each costs a reading of its conversation.
const MOST_SESSIONS: usize = 16;

/// A step at which the agent of another session changed a file.
#[derive(Debug, Clone, Serialize, TS)]
#[serde(rename_all = "camelCase")]
#[ts(rename = "OtherSessionEdit")]
pub struct OtherEdit {
    pub path: RelativePath,
    pub session_id: Arc<str>,
    pub checkpoint_id: CheckpointId,
    pub index: usize,
    /// That run does not tell whether its command did it, or the person.
    pub is_disputed: bool,
    #[serde(skip)]
    time: Time,
}

/// A file, and the steps that found it changed through no tool of their run.
pub struct Unexplained {
    pub path: RelativePath,
    pub steps: RangeInclusive<usize>,
}

/// Those that lie behind a step's changes of these files, oldest first. Not for use inside a transaction.
pub(super) fn other_edits_before(store: &Store, step: CheckpointId, paths: &[String]) -> Result<Vec<OtherEdit>> {
    let changes = Vec::from_iter(paths.iter().filter_map(|path| Unexplained::at(step.index(), path)));
    Ok(edits_behind(store, step, &changes)?.concat())
}

/// For each of the changes on the line that leads to `last`, oldest first. A later position stands for today.
pub fn edits_behind(store: &Store, last: CheckpointId, changes: &[Unexplained]) -> Result<Vec<Vec<OtherEdit>>> {
    let mut found = vec![Vec::new(); changes.len()];
    if changes.is_empty() {
        return Ok(found);
    }
    let (line, step) = store.read(|db| Ok((db.lineage_of(last)?, db.checkpoint(last)?)))?;
    let time_of = |at| line.id_at(at).map_or(Ok(Time::now()), |id| store.read(|db| Ok(db.checkpoint(id)?.created_at)));
    let latest = changes.iter().map(|change| *change.steps.end()).max().unwrap_or_default();
    let (start, end, mut heads) = (time_of(0)?, time_of(latest)?, Head::all(store)?);
    heads.retain(|head| head.source.is_some() && head.id() != &*step.session_id);
    heads.retain(|head| head.session.created_at <= end && start <= head.session.updated_at);
    let files = if heads.is_empty() { None } else { rebuild::files_at(store, last)? };
    let Some(root) = files.map(|files| files.workspace(store)) else { return Ok(found) };

    let history = History::up_to(store, last)?;
    let window = |Unexplained { path, steps }: &Unexplained| {
        // A rebuilt change may have been put at a later prompt than its own.
        let past = history.as_ref().map(History::past).filter(|past| past.has_rebuilt_change(*steps.start()));
        let before = steps.start().saturating_sub(1);
        Ok(time_of(past.map_or(before, |past| past.last_shown(path, before)))?..=time_of(*steps.end())?)
    };
    let windows: Vec<_> = changes.iter().map(window).collect::<Result<_>>()?;
    let mut chances = Vec::new();
    for head in heads {
        let digest = derived::of::<Digest>(store, &head).unwrap_or_default();
        let asked = changes.iter().zip(&windows).filter(|_| Path::new(&digest.cwd) == root);
        let chance = asked.filter_map(|(change, window)| digest.chance(&head, &change.path.under(&root), window)).max();
        chances.extend(chance.map(|chance| (chance, head)));
    }
    chances.sort_by_key(|(chance, head)| Reverse((*chance, head.session.updated_at)));
    for (_, head) in chances.iter().take(MOST_SESSIONS) {
        // Damage to another session stands in the way of no answer about this one.
        let mut edits = edits_of(store, head.id()).unwrap_or_default();
        edits.values_mut().for_each(|edits| edits.retain(|edit| !line.contains(edit.checkpoint_id)));
        for ((change, window), found) in changes.iter().zip(&windows).zip(&mut found) {
            let of_file = edits.get(&change.path).into_iter().flatten();
            found.extend(of_file.filter(|edit| window.contains(&edit.time)).cloned());
        }
    }
    found.iter_mut().for_each(|edits| edits.sort_by_key(|edit| edit.time));
    Ok(found)
}

/// Without those that it has inherited.
fn edits_of(store: &Store, session: &str) -> Result<HashMap<RelativePath, Vec<OtherEdit>>> {
    let line = store.read(|db| db.lineage(session, MAIN))?;
    let Some((first, last)) = line.id_at(line.inherited()).zip(line.head()) else { return Ok(HashMap::new()) };
    let history = History::up_to(store, last)?.map(|history| history.suspecting(|_| true));
    let past = history.as_ref().map(History::past);
    let of_file = |run: &Run, edit: &Edit| {
        let (path, step) = (RelativePath::try_from(edit.path.clone()).ok()?, run.reading.step(edit.step));
        let is_disputed = past.is_some_and(|past| past.may_be_own_at(&path, step.index));
        let (session_id, checkpoint_id, time) = (session.into(), step.id, step.created_at);
        Some((path.clone(), OtherEdit { path, session_id, checkpoint_id, index: step.index, is_disputed, time }))
    };
    let by_file = |run: Run| {
        let own = run.edits.iter().filter(|edit| edit.author == Author::Step);
        own.filter_map(|edit| of_file(&run, edit)).into_group_map()
    };
    store.read(|db| ask_in((store, db), last, first.index()..=last.index(), past, by_file))
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Chance {
    RanScript,
    NamedFile,
}

impl Digest {
    /// Why the session may have changed that file in that time.
    fn chance(&self, head: &Head, file: &Path, window: &RangeInclusive<Time>) -> Option<Chance> {
        let overlaps = |[start, end]: [i64; 2]| start <= window.end().millis() && window.start().millis() <= end;
        if !overlaps([head.session.created_at, head.session.updated_at].map(Time::millis)) {
            return None;
        }
        let is_named = self.own_files.contains(&*file.to_string_lossy())
            || self.named.iter().any(|named| named.holds(file) || Path::new(&named.path) == file);
        if is_named {
            return Some(Chance::NamedFile);
        }
        self.unseen.as_ref().filter(|unseen| overlaps(unseen.times)).map(|_| Chance::RanScript)
    }
}

impl Unexplained {
    fn at(step: usize, path: &str) -> Option<Self> {
        Some(Self { path: path.to_owned().try_into().ok()?, steps: step..=step })
    }
}

impl Run<'_> {
    /// Marks the edits that another session's agent has a part in. Not for use inside a transaction.
    pub fn credit_other_runs(&mut self, store: &Store) -> Result<()> {
        let Some(last) = self.reading.steps.last() else { return Ok(()) };
        let unexplained = self.edits.iter_mut().filter(|edit| edit.author.is_other());
        let (changes, edits): (Vec<_>, Vec<_>) =
            unexplained.filter_map(|edit| Some((Unexplained::at(edit.step, &edit.path)?, edit))).unzip();
        for (edit, behind) in edits.into_iter().zip(edits_behind(store, last.id, &changes)?) {
            edit.other = behind.into_iter().max_by_key(|other| !other.is_disputed).map(Box::new);
        }
        Ok(())
    }
}

impl Blamed {
    /// Gives the lines that seem to be the person's to the agents of other sessions that wrote them.
    pub(super) fn credit_other_runs(&mut self, store: &Store, id: CheckpointId) -> Result<()> {
        let is_open = |line: &BlamedLine| line.is_by_person || line.is_between_tools || line.is_disputed;
        let open = self.lines.iter().filter(|line| is_open(line));
        let Some(first) = open.map(|line| line.source_id.map_or(line.index, |_| 0)).min() else { return Ok(()) };
        let edits =
            edits_behind(store, id, &[Unexplained { path: self.path.clone(), steps: first..=id.index() }])?.concat();
        for last in edits.iter().rev().unique_by(|edit| &edit.session_id) {
            // It may have deleted the file, or not show it.
            let Ok(theirs) = Self::of(store, last.checkpoint_id, self.path.as_str().as_ref(), None) else { continue };
            let places = earlier_places(&theirs.content, &self.content);
            for line in self.lines.iter_mut().filter(|line| is_open(line)) {
                let Some(source) = places[line.line - 1]
                    .map(|at| &theirs.lines[at])
                    .filter(|it| !it.is_by_person && !it.is_between_tools)
                else {
                    continue;
                };
                let Some(edit) = edits.iter().find(|edit| edit.checkpoint_id == source.checkpoint_id) else { continue };
                let is_in_time = edit.time <= store.read(|db| db.checkpoint(line.checkpoint_id))?.created_at;
                let is_better = if line.is_disputed { !source.is_disputed } else { is_in_time };
                if is_better {
                    (line.is_by_person, line.is_between_tools, line.is_disputed) = (false, false, source.is_disputed);
                    (line.source_id, line.source_session) = (Some(edit.checkpoint_id), Some(edit.session_id.clone()));
                    line.grade = line.grade.max(source.grade);
                }
            }
        }
        Ok(())
    }
}
