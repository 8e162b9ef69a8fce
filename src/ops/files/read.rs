//! Getting a step's files without touching the workspace.

use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::{as_typed, resolve};
use crate::ops::Scope;
use crate::platform::shell_word;
use crate::store::{CheckpointId, Store};
use crate::workspace::{self, Entry, Files, Grade, Held, RelativePath, Rewritten};
use crate::{Result, bail, error, rebuild};

#[derive(Serialize, TS)]
#[ts(type = "{ content: string, encoding: 'utf8' | 'base64', grade: FileGrade }")]
pub struct FileContent {
    /// A link gives its target.
    #[serde(flatten, serialize_with = "as_text")]
    pub bytes: Vec<u8>,
    pub grade: Grade,
}

/// Which files a step without a snapshot may be given, beyond the exact ones.
#[derive(Clone, Copy, Deserialize, TS, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum WhichFiles {
    Rebuilt,
}

#[derive(Default, Deserialize, TS)]
#[serde(deny_unknown_fields)]
pub struct CheckoutOptions {
    /// Where the files are rebuilt, write the likely ones too.
    #[ts(optional)]
    pub files: Option<WhichFiles>,
}

impl WhichFiles {
    pub(super) fn worst_grade(which: Option<Self>) -> Grade {
        which.map_or(Grade::Exact, |Self::Rebuilt| Grade::Likely)
    }
}

pub fn cat(scope: &Scope, checkpoint: &str, path: &Path) -> Result<FileContent> {
    let (store, id) = (&scope.project.store, resolve(scope, checkpoint)?);
    let (mut files, step) = (rebuild::required_at(store, id)?, id.index() + 1);
    let workspace = files.workspace(store);
    let folder = || error!(InvalidArgument, "{} is a folder", path.display());
    let typed = as_typed(scope, &workspace, path);
    let path = RelativePath::inside(&workspace, &typed)?.ok_or_else(folder)?;
    if files.past().is_some_and(|past| !past.paths.contains_key(&path)) {
        files = whole_at(store, id, files)?;
    }
    let (entry, grade) = match (files.tree.get(&path)?.or(files.set_aside(&path).cloned()), files.grade(&path)) {
        (_, Grade::Unknown) => return Err(rebuild::unknown(id, &path)),
        (Some(entry), grade) => (entry, grade),
        (None, Grade::Likely) => bail!(NotFound, "{path} likely did not exist at checkpoint #{step}"),
        _ if let Some(reason) = files.why_skipped(&path) => {
            bail!(NotFound, "{path} was skipped at checkpoint #{step}: {reason}")
        }
        _ if files.held(&path)? == Held::Unknown => (earliest(store, id, &files, &path)?, Grade::Earliest),
        _ => bail!(NotFound, "{path} did not exist at checkpoint #{step}"),
    };
    Ok(FileContent { bytes: store.read(|db| entry.content(db))?.ok_or_else(folder)?, grade })
}

/// `folder` is new or empty.
pub fn checkout(scope: &Scope, checkpoint: &str, folder: &Path, options: CheckoutOptions) -> Result<Rewritten> {
    let (store, id) = (&scope.project.store, resolve(scope, checkpoint)?);
    let shown = rebuild::required_at(store, id)?;
    let folder_word = shell_word(&folder.to_string_lossy());
    let offer = Some(format!("{} checkout {id} {folder_word} --files rebuilt", scope.command_on_store()));
    rebuild::Guessing { is_allowed: options.files.is_some(), offer }.require_unless_exact(id, &shown)?;
    let all = whole_at(store, id, shown.clone())?;
    let grades = all.grades()?;
    let files = if options.files.is_some() { all } else { shown };
    let files = files.limited_to(WhichFiles::worst_grade(options.files))?;
    Ok(Rewritten { grades, ..workspace::checkout(store, &files, &scope.cwd.join(folder))? })
}

fn whole_at(store: &Store, id: CheckpointId, files: Files) -> Result<Files> {
    rebuild::whole(store, &store.read(|db| db.checkpoint(id))?, files)
}

/// What a file that was ignored at that step held when a later one first saved it.
fn earliest(store: &Store, id: CheckpointId, files: &Files, path: &RelativePath) -> Result<Entry> {
    let latest =
        store.read(|db| Files::required_at(db, db.lineage_to_end(&db.branch_of(id)?)?.head().unwrap_or(id)))?;
    let is_comparable = latest.workspace(store) == files.workspace(store) && files.rules().covers(path, false);
    match latest.first_seen(path) {
        Some(Some(first)) if is_comparable => Ok(first.clone()),
        _ => bail!(NotFound, "{path} was ignored at checkpoint #{}, so what it held is unknown", id.index() + 1),
    }
}

/// JSON holds only Unicode, so other bytes go in base64.
fn as_text<S: serde::Serializer>(bytes: &[u8], serializer: S) -> std::result::Result<S::Ok, S::Error> {
    match str::from_utf8(bytes) {
        Ok(text) => serializer.collect_map([("content", text), ("encoding", "utf8")]),
        Err(_) => serializer.collect_map([("content", &*STANDARD.encode(bytes)), ("encoding", "base64")]),
    }
}
