//! The two things that a snapshot reads from a repository, without running git.

use std::fs::read_to_string;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

struct Repository<'a> {
    top: &'a Path,
    /// Holds `HEAD`.
    own: PathBuf,
    /// Holds what linked worktrees share.
    common: PathBuf,
}

fn find(workspace: &Path) -> Option<Repository<'_>> {
    let top = workspace.ancestors().find(|folder| folder.join(".git").exists())?;
    let pointed = |from: &Path, file: &str, prefix: &str| {
        Some(from.join(read_to_string(from.join(file)).ok()?.strip_prefix(prefix)?.trim()))
    };
    let own = pointed(top, ".git", "gitdir:").unwrap_or_else(|| top.join(".git"));
    Some(Repository { top, common: pointed(&own, "commondir", "").unwrap_or_else(|| own.clone()), own })
}

/// The repository's top folder, and its `info/exclude`.
pub(super) fn exclude_file(workspace: &Path) -> Option<(&Path, PathBuf)> {
    find(workspace).map(|repository| (repository.top, repository.common.join("info/exclude")))
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct GitHead {
    pub commit: String,
    /// Such as `refs/heads/main`. `None` when detached.
    pub reference: Option<String>,
}

/// `None` outside a repository, before its first commit, or where refs are kept in a reftable.
pub fn git_head(workspace: &Path) -> Option<GitHead> {
    let Repository { own, common, .. } = find(workspace)?;
    let head = read_to_string(own.join("HEAD")).ok()?;
    let reference = head.trim().strip_prefix("ref: ");
    let commit = match reference {
        None => head.clone(),
        Some(name) => read_to_string(common.join(name)).ok().or_else(|| {
            let packed = read_to_string(common.join("packed-refs")).ok()?;
            packed.lines().find_map(|line| Some(line.strip_suffix(name)?.strip_suffix(' ')?.into()))
        })?,
    };
    let commit = Some(commit.trim())
        .filter(|commit| commit.len() >= 40 && commit.bytes().all(|byte| byte.is_ascii_hexdigit()))?;
    Some(GitHead { commit: commit.into(), reference: reference.map(Into::into) })
}
