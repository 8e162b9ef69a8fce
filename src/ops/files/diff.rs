//! What changed between two checkpoints.

use std::path::PathBuf;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::revert::{split_range, steps_between};
use super::{resolve, select};
use crate::ops::Scope;
use crate::questions::Outsiders;
use crate::store::CheckpointId;
use crate::timeline::Entry;
use crate::value::{Change, Value, changes};
use crate::workspace::{FileChange, FileDiff, Files, Grade, Held, RelativePath, Skipped, Suspect};
use crate::{Result, bail, rebuild};

/// Without `to`, what the one step `from` changed, or the steps `FIRST..LAST`. Without either, the step under the cursor.
#[derive(Default)]
pub struct Comparison {
    pub from: Option<String>,
    pub to: Option<String>,
    pub options: DiffOptions,
}

#[derive(Default, Deserialize, TS)]
#[serde(deny_unknown_fields)]
pub struct DiffOptions {
    /// Only these files and folders: absolute, or from the workspace.
    #[ts(optional)]
    pub paths: Option<Vec<PathBuf>>,
}

pub struct Compared {
    /// `None` before the first checkpoint.
    pub from: Option<Entry>,
    pub to: Entry,
    pub files: ComparedFiles,
    /// `None` if the comparison is limited to paths.
    pub state: Option<Vec<Change>>,
}

pub enum ComparedFiles {
    NoSnapshots,
    OneSnapshot,
    /// The run is too long for that to be done unasked.
    NotRebuilt,
    Changed {
        /// The first ones, with their contents.
        shown: Vec<FileDiff>,
        rest: Vec<FileChange>,
        /// Those that are only set aside, and were not asked for by name.
        ignored: Vec<FileChange>,
        /// Of the changes of one step.
        outsiders: Outsiders,
        /// Other files may have changed unseen.
        is_rebuilt: bool,
        suspects: Vec<Suspect>,
    },
}

/// With the lines that came and went. Those are null for a binary file, and if one side was too large to save.
#[derive(Serialize, TS)]
#[ts(type = "FileChange & { added: number | null, removed: number | null }")]
pub struct FileStat {
    #[serde(flatten)]
    pub file: FileChange,
    pub added: Option<usize>,
    pub removed: Option<usize>,
}

#[derive(Serialize, TS)]
#[ts(rename = "FilesPatch")]
pub struct Patch {
    /// What `git apply` takes in the workspace.
    pub patch: String,
    pub skipped: Vec<Skipped>,
    /// The rebuilt files in it that are not exact.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[ts(as = "Option<Vec<String>>", optional)]
    pub likely: Vec<RelativePath>,
}

/// Loads the contents of at most `most_files` files.
pub fn diff(scope: &Scope, comparison: &Comparison, most_files: usize) -> Result<Compared> {
    let (from, to) = comparison.ends(scope)?;
    let last = scope.project.store.read(|db| db.checkpoint(to))?;
    let files = if comparison.options.paths.is_none() && rebuild::must_be_asked(&scope.project.store, &last)? {
        ComparedFiles::NotRebuilt
    } else {
        files_between(scope, comparison, (from, to), most_files)?
    };
    scope.project.store.read(|db| {
        let state = match comparison.options.paths {
            Some(_) => None,
            None => Some(match from {
                Some(from) => db.changes(from, to)?,
                None => changes(&Value::object([]), &db.state(to)?),
            }),
        };
        let from = from.map(|from| db.checkpoint(from)).transpose()?.map(Entry::from);
        Ok(Compared { from, to: last.into(), files, state })
    })
}

/// The files' part of [`diff`].
pub fn diff_files(scope: &Scope, comparison: &Comparison, most_files: usize) -> Result<ComparedFiles> {
    files_between(scope, comparison, comparison.ends(scope)?, most_files)
}

fn files_between(
    scope: &Scope,
    comparison: &Comparison,
    (from, to): (Option<CheckpointId>, CheckpointId),
    most_files: usize,
) -> Result<ComparedFiles> {
    let (old, new) = match rebuild::ends(&scope.project.store, from, to)? {
        (Some(old), Some(new)) => (old, new),
        (None, Some(new)) if new.past().is_none() => return Ok(ComparedFiles::OneSnapshot),
        (None, _) => return Ok(ComparedFiles::NoSnapshots),
        _ => return Ok(ComparedFiles::OneSnapshot),
    };
    let (mut first, ignored) = comparison.between(scope, Some(&old), &new)?;
    let end = scope.project.store.read(|db| db.checkpoint(to))?;
    let is_one_step = end.parent_id == from && !first.is_empty();
    let outsiders = if is_one_step { Outsiders::of(&scope.project.store, &end, &first)? } else { Outsiders::default() };
    let (mut suspects, selection) =
        (old.suspects_until(&new), select(scope, &new, comparison.options.paths.as_deref())?);
    suspects.retain(|suspect| selection.holds(suspect.path.as_str()));
    scope.project.store.read(|db| {
        let rest = first.split_off(most_files.min(first.len()));
        let shown = first.into_iter().map(|change| FileDiff::load(db, change)).collect::<Result<_>>()?;
        Ok(ComparedFiles::Changed {
            shown,
            rest,
            ignored,
            is_rebuilt: old.past().or(new.past()).is_some(),
            outsiders,
            suspects,
        })
    })
}

/// Without their contents. A step without files counts as having none.
pub fn changed_files(scope: &Scope, comparison: &Comparison) -> Result<Vec<FileChange>> {
    let (from, to) = comparison.ends(scope)?;
    let (old, new) = rebuild::ends(&scope.project.store, from, to)?;
    FileChange::between(old.as_ref(), new.as_ref())
}

pub fn diff_stat(scope: &Scope, comparison: &Comparison) -> Result<Vec<FileStat>> {
    Ok(diff_stat_with_ignored(scope, comparison)?.0)
}

/// Beside the files, the ignored ones that changed and were not asked for by name.
pub fn diff_stat_with_ignored(scope: &Scope, comparison: &Comparison) -> Result<(Vec<FileStat>, Vec<FileChange>)> {
    comparison.each_file(scope, |diff| {
        let (added, removed) = diff.line_counts().unzip();
        FileStat { file: diff.change, added, removed }
    })
}

pub fn diff_patch(scope: &Scope, comparison: &Comparison) -> Result<Patch> {
    let (parts, _) = comparison.each_file(scope, |diff| {
        let is_unknown = diff.change.grade == Some(Grade::Unknown);
        let reason = if is_unknown { "what it held is unknown" } else { "one side was too large to save" }.into();
        let likely = (diff.change.grade == Some(Grade::Likely)).then(|| diff.change.path.clone());
        (
            diff.patch(),
            likely,
            diff.change.is_one_sided().then(|| Skipped { path: diff.change.path.to_string(), reason }),
        )
    })?;
    let (patch, likely, skipped): (String, Vec<_>, Vec<_>) = parts.into_iter().collect();
    Ok(Patch {
        patch,
        skipped: skipped.into_iter().flatten().collect(),
        likely: likely.into_iter().flatten().collect(),
    })
}

impl Comparison {
    fn ends(&self, scope: &Scope) -> Result<(Option<CheckpointId>, CheckpointId)> {
        if self.to.is_none()
            && let Some((first, last)) = self.from.as_deref().map(split_range).transpose()?.flatten()
        {
            let (first, last) = (resolve(scope, first)?, resolve(scope, last)?);
            return Ok((scope.project.store.read(|db| steps_between(db, first, last))?[0].parent_id, last));
        }
        let first = self.from.as_deref().map_or_else(|| scope.timeline()?.current_id(), |name| resolve(scope, name))?;
        Ok(match &self.to {
            Some(second) => (Some(first), resolve(scope, second)?),
            None => (scope.project.store.read(|db| db.checkpoint(first))?.parent_id, first),
        })
    }

    /// The changes that are asked for, and beside them those of ignored files, whose contents are not.
    fn between(&self, scope: &Scope, old: Option<&Files>, new: &Files) -> Result<(Vec<FileChange>, Vec<FileChange>)> {
        let selection = select(scope, new, self.options.paths.as_deref())?;
        let sides = || old.into_iter().chain([new]);
        for path in selection.paths() {
            let held: Vec<_> = sides().map(|files| files.held(path)).collect::<Result<_>>()?;
            if new.past().is_none() && !held.iter().any(|held| matches!(held, Held::Entry(_))) {
                bail!(NotFound, "{path} is in neither snapshot");
            }
        }
        let mut changes = FileChange::between(old, Some(new))?;
        let mut ignored = old.map(|old| FileChange::ignored_between(old, new)).unwrap_or_default();
        let is_named = |path: &RelativePath| sides().any(|files| files.is_named_aside(path, &selection));
        changes.extend(ignored.extract_if(.., |it| (it.before.is_some() || it.after.is_some()) && is_named(&it.path)));
        for list in [&mut changes, &mut ignored] {
            list.retain(|change| selection.holds(change.path.as_str()));
        }
        Ok((changes, ignored))
    }

    /// Only as many contents are in memory as there are cores. The ignored changes come beside the results.
    pub fn each_file<T: Send>(
        &self,
        scope: &Scope,
        convert: impl Fn(FileDiff) -> T + Sync,
    ) -> Result<(Vec<T>, Vec<FileChange>)> {
        let (store, (from, to)) = (&scope.project.store, self.ends(scope)?);
        let (old, new) = rebuild::ends(store, from, to)?;
        let new = new.map_or_else(|| rebuild::required_at(store, to), Ok)?;
        let old = from.map(|from| old.map_or_else(|| rebuild::required_at(store, from), Ok)).transpose()?;
        let (changes, ignored) = self.between(scope, old.as_ref(), &new)?;
        let converted = changes.into_par_iter().map(|change| store.read(|db| FileDiff::load(db, change)).map(&convert));
        Ok((converted.collect::<Result<_>>()?, ignored))
    }
}
