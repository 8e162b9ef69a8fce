//! Which folder a snapshot is of, and how it is found again after the project has moved.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Entry, Files};
use crate::store::Store;
use crate::value::{from_json, to_json};
use crate::{IoContext, Result, bail, project};

/// Lies beside a scratch copy.
const COPY_MARK: &str = ".retread-copy";

#[derive(Serialize, Deserialize)]
struct CopyMark {
    copy: PathBuf,
    workspace: PathBuf,
    original_targets: HashMap<String, String>,
}

/// A folder to snapshot, by its real path.
pub(super) struct Site {
    pub folder: PathBuf,
    /// Where its files restore to: the folder itself, unless it is in a scratch copy.
    pub workspace: PathBuf,
    pub store: Option<PathBuf>,
    original_targets: HashMap<String, String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Location {
    path: PathBuf,
    /// The store's path and the workspace's, from a project folder that holds both.
    within: Option<(PathBuf, PathBuf)>,
}

/// From now on a snapshot of `copy`, or of a folder in it, belongs to `workspace`, in any process.
/// The mark is a file in the folder above `copy`, which must be the caller's own.
/// `original_targets` has, for each target that a link in the copy was re-pointed to, the one that it had.
pub fn mark_as_copy(copy: &Path, workspace: &Path, original_targets: HashMap<String, String>) -> Result<()> {
    let mark =
        CopyMark { copy: copy.canonicalize().cannot("read", copy)?, workspace: workspace.into(), original_targets };
    let path = mark.copy.with_file_name(COPY_MARK);
    fs::write(&path, to_json(&mark)).cannot("write", &path)
}

/// What a person in `cwd` means: the session's workspace if they are in it, and else their project.
pub fn folder_to_snapshot(store: &Store, previous: Option<&Files>, cwd: &Path) -> PathBuf {
    let known = previous.map(|files| files.workspace(store)).filter(|workspace| cwd.starts_with(workspace));
    known.unwrap_or_else(|| project::find_root(cwd).into())
}

impl Site {
    pub fn new(store: &Store, folder: &Path) -> Result<Self> {
        let folder = folder.canonicalize().cannot("read", folder)?;
        check_workspace(&folder)?;
        let copied_from = folder.ancestors().skip(1).find_map(|above| {
            let mark: CopyMark = from_json(&fs::read_to_string(above.join(COPY_MARK)).ok()?).ok()?;
            Some((
                mark.workspace.join(folder.strip_prefix(&mark.copy).ok()?).components().collect(),
                mark.original_targets,
            ))
        });
        let (workspace, original_targets) = copied_from.unwrap_or_else(|| (folder.clone(), HashMap::new()));
        Ok(Self { workspace, folder, store: real_dir(store), original_targets })
    }

    /// A link into a scratch copy would dangle once the copy is gone.
    pub fn as_in_workspace(&self, link: Entry) -> Entry {
        let Entry::Link { target } = &link else { return link };
        let moved =
            || Some(self.workspace.join(Path::new(target).strip_prefix(&self.folder).ok()?).to_str()?.to_owned());
        let original =
            (self.folder != self.workspace).then(|| self.original_targets.get(target).cloned().or_else(moved));
        original.flatten().map_or(link, |target| Entry::Link { target })
    }

    pub fn location(&self) -> Location {
        let within = self.store.as_deref().and_then(|store| {
            let project = if store.starts_with(&self.workspace) { &self.workspace } else { project::find_root(store) };
            Some((store.strip_prefix(project).ok()?.into(), self.workspace.strip_prefix(project).ok()?.into()))
        });
        Location { path: self.workspace.clone(), within }
    }
}

impl Location {
    /// A store that was moved on its own still means the old folder, not whatever now lies above it.
    pub fn resolve(&self, store: &Store) -> PathBuf {
        let moved = self.within.as_ref().zip(real_dir(store)).and_then(|((store_within, workspace_within), dir)| {
            let project =
                dir.ancestors().nth(store_within.components().count()).filter(|_| dir.ends_with(store_within))?;
            Some(project.join(workspace_within).components().collect())
        });
        moved.unwrap_or_else(|| self.path.clone())
    }
}

fn real_dir(store: &Store) -> Option<PathBuf> {
    store.dir()?.canonicalize().ok()
}

pub(super) fn check_workspace(folder: &Path) -> Result<()> {
    let home = std::env::home_dir().and_then(|home| home.canonicalize().ok());
    let refused = match () {
        () if folder.parent().is_none() => "the root of a file system",
        () if home.as_deref() == Some(folder) => "a home folder",
        () if home.is_some_and(|home| home.starts_with(folder)) => "above a home folder",
        () if !folder.is_dir() => "not a folder",
        () if folder.to_str().is_none() => "not named in UTF-8",
        () => return Ok(()),
    };
    bail!(UnsafePath, "{} is {refused}, so it cannot be a workspace", folder.display(), hint = "Use a project's folder")
}
