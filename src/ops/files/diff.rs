//! What changed between two checkpoints.

use std::path::PathBuf;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::{resolve, select};
use crate::ops::Scope;
use crate::questions::is_by_person;
use crate::store::CheckpointId;
use crate::timeline::Entry;
use crate::value::{Change, Value, changes};
use crate::workspace::{FileChange, FileDiff, Files, Skipped};
use crate::{Result, bail};

/// Without `to`, what the one step `from` changed. Without either, the step under the cursor.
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
    #[ts(optional, type = "string[] | undefined")]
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
    Changed {
        /// The first ones, with their contents.
        shown: Vec<FileDiff>,
        rest: Vec<FileChange>,
        /// They are the person's own edits, made before the prompt `to`.
        is_by_person: bool,
    },
}

#[derive(Serialize, TS)]
pub struct FileStat {
    #[serde(flatten)]
    pub file: FileChange,
    /// Lines. Null for a binary file, and if one side was too large to save.
    pub added: Option<usize>,
    pub removed: Option<usize>,
}

#[derive(Serialize, TS)]
#[ts(rename = "FilesPatch")]
pub struct Patch {
    /// What `git apply` takes in the workspace.
    pub patch: String,
    pub skipped: Vec<Skipped>,
}

/// Loads the contents of at most `most_files` files.
pub fn diff(scope: &Scope, comparison: &Comparison, most_files: usize) -> Result<Compared> {
    let (from, to) = comparison.ends(scope)?;
    let files = files_between(scope, comparison, (from, to), most_files)?;
    scope.project.store.read(|db| {
        let state = match comparison.options.paths {
            Some(_) => None,
            None => Some(match from {
                Some(from) => db.changes(from, to)?,
                None => changes(&Value::object([]), &db.state(to)?),
            }),
        };
        let from = from.map(|from| db.checkpoint(from)).transpose()?.map(Entry::from);
        Ok(Compared { from, to: db.checkpoint(to)?.into(), files, state })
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
    scope.project.store.read(|db| {
        let (old, new) = match (from.map(|from| Files::at(db, from)).transpose()?.flatten(), Files::at(db, to)?) {
            (None, None) => return Ok(ComparedFiles::NoSnapshots),
            (Some(old), Some(new)) => (old, new),
            _ => return Ok(ComparedFiles::OneSnapshot),
        };
        let mut first = comparison.between(scope, Some(&old), &new)?;
        let rest = first.split_off(most_files.min(first.len()));
        let shown = first.into_iter().map(|change| FileDiff::load(db, change)).collect::<Result<_>>()?;
        let end = db.checkpoint(to)?;
        Ok(ComparedFiles::Changed { shown, rest, is_by_person: end.parent_id == from && is_by_person(db, &end)? })
    })
}

pub fn diff_stat(scope: &Scope, comparison: &Comparison) -> Result<Vec<FileStat>> {
    comparison.each_file(scope, |diff| {
        let (added, removed) = diff.line_counts().unzip();
        FileStat { file: diff.change, added, removed }
    })
}

pub fn diff_patch(scope: &Scope, comparison: &Comparison) -> Result<Patch> {
    let parts = comparison.each_file(scope, |diff| {
        let reason = "one side was too large to save".into();
        (diff.patch(), diff.is_one_sided().then(|| Skipped { path: diff.change.path.to_string(), reason }))
    })?;
    let (patch, skipped): (String, Vec<_>) = parts.into_iter().unzip();
    Ok(Patch { patch, skipped: skipped.into_iter().flatten().collect() })
}

impl Comparison {
    fn ends(&self, scope: &Scope) -> Result<(Option<CheckpointId>, CheckpointId)> {
        let first = self.from.as_deref().map_or_else(|| scope.timeline()?.current_id(), |name| resolve(scope, name))?;
        Ok(match &self.to {
            Some(second) => (Some(first), resolve(scope, second)?),
            None => (scope.project.store.read(|db| db.checkpoint(first))?.parent_id, first),
        })
    }

    fn between(&self, scope: &Scope, old: Option<&Files>, new: &Files) -> Result<Vec<FileChange>> {
        let selection = select(scope, new, self.options.paths.as_deref())?;
        for path in selection.paths() {
            if old.map_or(Ok(None), |old| old.tree.get(path))?.or(new.tree.get(path)?).is_none() {
                bail!(NotFound, "{path} is in neither snapshot");
            }
        }
        let mut changes = FileChange::between(old, Some(new))?;
        changes.retain(|change| selection.holds(change.path.as_str()));
        Ok(changes)
    }

    /// Only as many contents are in memory as there are cores.
    fn each_file<T: Send>(&self, scope: &Scope, convert: impl Fn(FileDiff) -> T + Sync) -> Result<Vec<T>> {
        let (store, (from, to)) = (&scope.project.store, self.ends(scope)?);
        let (old, new) = store
            .read(|db| Ok((from.map(|from| Files::required_at(db, from)).transpose()?, Files::required_at(db, to)?)))?;
        let changes = self.between(scope, old.as_ref(), &new)?.into_par_iter();
        changes.map(|change| store.read(|db| FileDiff::load(db, change)).map(&convert)).collect()
    }
}
