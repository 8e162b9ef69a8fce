//! Looking at a timeline, without moving its cursor.

use std::collections::HashSet;
use std::ops::{Range, RangeInclusive};

use serde::Serialize;

use super::Scope;
use crate::config::Visualization;
use crate::questions::changed_by_others;
use crate::store::{Checkpoint, Store};
use crate::time::Time;
use crate::timeline::{BranchInfo, Current, Entry, Timeline};
use crate::value::{Pointer, Value};
use crate::workspace::{FileChange, FileDiff, RelativePath, StepFiles, Suspect};
use crate::{Result, bail, error, rebuild};

/// The checkpoints around the cursor, and the details of the one under it.
pub struct Overview {
    pub session: String,
    pub branch: String,
    pub total: usize,
    pub entries: Vec<Entry>,
    /// The time of the entry before the first of `entries`.
    pub time_before: Option<Time>,
    pub started_at: Time,
    pub current: Checkpoint,
    pub outline: Value,
    pub files: StepFiles,
    /// Those of them that the agent did not change.
    pub by_others: Vec<String>,
    pub suspects: Vec<Suspect>,
    pub branches: Vec<BranchInfo>,
    pub visualization: Visualization,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Whole {
    session_id: String,
    current: Current,
    timeline: Vec<Entry>,
    branches: Vec<BranchInfo>,
}

/// Reads only that many entries, however long the run.
pub fn overview(timeline: &Timeline, rows: usize) -> Result<Overview> {
    let id = timeline.current_id()?;
    let shown = window(id.index(), timeline.len(), rows.clamp(1, timeline.config.max_timeline_length.get()));
    let time_at = |position| timeline.entry(timeline.id_at(position)?).map(|entry| entry.time);
    let (current, outline) = (timeline.checkpoint()?, timeline.store.read(|db| db.outline(id))?);
    let files = if rebuild::must_be_asked(&timeline.store, &current)? {
        StepFiles::NoSnapshot
    } else {
        // A store that cannot take the rebuilt files is still shown.
        let recorded = |_| timeline.store.read(|db| StepFiles::of(db, &current));
        rebuild::step_files(&timeline.store, &current).or_else(recorded)?
    };
    let changes = if let StepFiles::Changed(changes) = &files { &changes[..] } else { &[] };
    Ok(Overview {
        session: timeline.session().into(),
        branch: timeline.branch().into(),
        total: timeline.len(),
        time_before: shown.start.checked_sub(1).map(time_at).transpose()?,
        entries: timeline.entries(shown)?,
        started_at: time_at(0)?,
        by_others: by_others(timeline, changes).unwrap_or_default(),
        suspects: suspects(timeline, &files).unwrap_or_default(),
        files,
        current,
        outline,
        branches: timeline.branches()?,
        visualization: timeline.config.visualization.clone(),
    })
}

pub fn whole(timeline: &Timeline) -> Result<Whole> {
    Ok(Whole {
        session_id: timeline.session().into(),
        current: timeline.current()?,
        timeline: timeline.entries(0..usize::MAX)?,
        branches: timeline.branches()?,
    })
}

/// At most `rows` positions, around `position`.
pub fn window(position: usize, total: usize, rows: usize) -> Range<usize> {
    let start = position.saturating_sub(rows / 2).min(total.saturating_sub(rows));
    start..total.min(start.saturating_add(rows))
}

/// A part of the state under the cursor.
pub fn state(timeline: &Timeline, path: &Pointer) -> Result<Value> {
    let id = timeline.current_id()?;
    let value = timeline.state(id)?.get(path);
    value.ok_or_else(|| error!(NotFound, "The state of checkpoint #{} has nothing at {path}", id.index() + 1))
}

/// The files that the step under the cursor changed.
pub fn changed_files(timeline: &Timeline) -> Result<Vec<FileChange>> {
    let checkpoint = timeline.checkpoint()?;
    Ok(match rebuild::step_files(&timeline.store, &checkpoint)? {
        StepFiles::Changed(changes) => changes,
        StepFiles::NoSnapshot | StepFiles::First | StepFiles::NoKnownChange => Vec::new(),
    })
}

/// Which of that step's `changes` are the person's, or another program's.
pub fn by_others(timeline: &Timeline, changes: &[FileChange]) -> Result<Vec<String>> {
    if changes.is_empty() { Ok(Vec::new()) } else { changed_by_others(&timeline.store, timeline.current_id()?) }
}

fn suspects(timeline: &Timeline, files: &StepFiles) -> Result<Vec<Suspect>> {
    let is_rebuilt = match files {
        StepFiles::Changed(changes) => changes.iter().any(|change| change.grade.is_some()),
        files => matches!(files, StepFiles::NoKnownChange),
    };
    Ok(if is_rebuilt { rebuild::required_at(&timeline.store, timeline.current_id()?)?.suspects() } else { Vec::new() })
}

/// The files at the cursor that are not among `changed`. `None` without a snapshot.
pub fn other_files(timeline: &Timeline, changed: &[FileChange]) -> Result<Option<Vec<RelativePath>>> {
    let Some(files) = rebuild::files_at(&timeline.store, timeline.current_id()?)? else { return Ok(None) };
    let changed: HashSet<_> = changed.iter().map(|change| change.path.as_str()).collect();
    let mut entries = files.tree.entries()?;
    entries.retain(|(path, entry)| !entry.is_folder() && !changed.contains(path.as_str()));
    Ok(Some(entries.into_iter().map(|(path, _)| path).collect()))
}

/// Both sides of that file, if it is among the changes.
pub fn file_diff(store: &Store, changes: Vec<FileChange>, path: &str) -> Result<Option<FileDiff>> {
    let change = changes.into_iter().find(|change| change.path.as_str() == path);
    change.map(|change| store.read(|db| FileDiff::load(db, change))).transpose()
}

/// The positions between two checkpoints, on the branch of the later one. A number past the end is the end.
pub fn range(scope: &Scope, from: Option<&str>, to: Option<&str>) -> Result<(Timeline, RangeInclusive<usize>)> {
    let active = scope.timeline()?;
    let is_past_end = |name: &str| name.parse().is_ok_and(|number: usize| number > 0) && active.locate(name).is_err();
    let to = to.filter(|name| !is_past_end(name));
    let timeline = scope.timeline_at(to.or(from))?;
    let last = if to.is_some() { timeline.current_id()?.index() } else { timeline.len() - 1 };
    let Some(from) = from else { return Ok((timeline, 0..=last)) };
    let first = active.resolve(from)?;
    if !timeline.lineage().contains(first) || last < first.index() {
        bail!(InvalidPosition, "Invalid range: {from} does not come before {}", to.unwrap_or_default());
    }
    Ok((timeline, first.index()..=last))
}
