//! Getting a step's files without touching the workspace.

use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Serialize;

use super::{as_typed, resolve};
use crate::ops::Scope;
use crate::workspace::{self, Files, RelativePath, Rewritten};
use crate::{Result, bail, error};

/// How a file's content is known.
#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Grade {
    /// A snapshot saved it.
    Recorded,
    /// It was ignored at that step, and this is what it held when a later one first saved it.
    Earliest,
}

#[derive(Serialize)]
pub struct FileContent {
    /// A link gives its target.
    #[serde(flatten, serialize_with = "as_text")]
    pub bytes: Vec<u8>,
    pub grade: Grade,
}

pub fn cat(scope: &Scope, checkpoint: &str, path: &Path) -> Result<FileContent> {
    let (store, id) = (&scope.project.store, resolve(scope, checkpoint)?);
    store.read(|db| {
        let (files, step) = (Files::required_at(db, id)?, id.index() + 1);
        let workspace = files.workspace(store);
        let folder = || error!(InvalidArgument, "{} is a folder", path.display());
        let path = RelativePath::inside(&workspace, &as_typed(scope, &workspace, path))?.ok_or_else(folder)?;
        let (entry, grade) = match files.tree.get(&path)? {
            Some(entry) => (entry, Grade::Recorded),
            None if files.is_blind_to(&path, false) => {
                let latest = Files::required_at(db, db.lineage_to_end(&db.branch_of(id)?)?.head().unwrap_or(id))?;
                let is_comparable = latest.workspace(store) == workspace && files.rules().covers(&path, false);
                let (Some(Some(first)), true) = (latest.first_seen(&path), is_comparable) else {
                    bail!(NotFound, "{path} was ignored or skipped at checkpoint #{step}, so what it held is unknown")
                };
                (first.clone(), Grade::Earliest)
            }
            None => bail!(NotFound, "{path} did not exist at checkpoint #{step}"),
        };
        Ok(FileContent { bytes: entry.content(db)?.ok_or_else(folder)?, grade })
    })
}

/// `folder` is new or empty.
pub fn checkout(scope: &Scope, checkpoint: &str, folder: &Path) -> Result<Rewritten> {
    let (store, id) = (&scope.project.store, resolve(scope, checkpoint)?);
    workspace::checkout(store, &store.read(|db| Files::required_at(db, id))?, &scope.cwd.join(folder))
}

/// JSON holds only Unicode, so other bytes go in base64.
fn as_text<S: serde::Serializer>(bytes: &[u8], serializer: S) -> std::result::Result<S::Ok, S::Error> {
    match str::from_utf8(bytes) {
        Ok(text) => serializer.collect_map([("content", text), ("encoding", "utf8")]),
        Err(_) => serializer.collect_map([("content", &*STANDARD.encode(bytes)), ("encoding", "base64")]),
    }
}
