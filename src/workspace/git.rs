//! What a snapshot reads from a repository, without running git.

use std::fs::read_to_string;
use std::io;
use std::path::{Path, PathBuf};

use gix_index::hash::Kind;
use serde::{Deserialize, Serialize};

pub(super) struct Repository {
    pub top: PathBuf,
    /// Holds `HEAD` and the index.
    pub own: PathBuf,
    /// Holds what linked worktrees share.
    pub common: PathBuf,
}

impl Repository {
    /// The one whose top is that folder.
    pub fn at(top: &Path) -> Option<Self> {
        let pointed = |from: &Path, file: &str, prefix: &str| {
            Some(from.join(read_to_string(from.join(file)).ok()?.strip_prefix(prefix)?.trim()))
        };
        let git = top.join(".git");
        let own = if git.metadata().ok()?.is_dir() { git } else { pointed(top, ".git", "gitdir:")? };
        let common = pointed(&own, "commondir", "").unwrap_or_else(|| own.clone());
        own.is_dir().then(|| Self { top: top.into(), own, common })
    }

    pub fn around(folder: &Path) -> Option<Self> {
        folder.ancestors().find_map(Self::at)
    }

    /// A linked worktree inside a workspace is a workspace of its own, with someone else's work in it.
    pub fn refuse_worktree(&self) -> io::Result<()> {
        if self.own == self.common { Ok(()) } else { Err(io::Error::other("it is another git worktree")) }
    }

    pub fn exclude_file(&self) -> PathBuf {
        self.common.join("info/exclude")
    }

    pub fn index_file(&self) -> PathBuf {
        self.own.join("index")
    }

    /// Visits each path in the index, from the top, with whether it is a submodule. An unreadable index has none.
    pub fn visit_tracked(&self, mut visit: impl FnMut(&str, bool)) {
        let config = read_to_string(self.common.join("config")).unwrap_or_default().to_lowercase();
        let is_sha256 = config.lines().any(|line| line.trim().starts_with("objectformat") && line.contains("sha256"));
        let kind = if is_sha256 { Kind::Sha256 } else { Kind::Sha1 };
        let Ok(index) = gix_index::File::at(self.index_file(), kind, true, Default::default()) else { return };
        for entry in index.entries() {
            visit(&String::from_utf8_lossy(entry.path(&index)), entry.mode.is_submodule());
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct GitHead {
    pub commit: String,
    /// Such as `refs/heads/main`. `None` when detached.
    pub reference: Option<String>,
}

/// `None` outside a repository, before its first commit, or where refs are kept in a reftable.
pub fn git_head(workspace: &Path) -> Option<GitHead> {
    let Repository { own, common, .. } = Repository::around(workspace)?;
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
