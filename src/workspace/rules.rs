//! What a snapshot leaves out.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use serde::{Deserialize, Serialize};

use super::{RelativePath, git};
use crate::{platform, project, store};

pub(super) const IGNORE_FILE: &str = ".gitignore";
/// The name under which a restore prepares each file.
pub(super) const UNFINISHED_FILE: &str = ".retread-unfinished";
const LONGEST_IGNORE_FILE: u64 = 4 << 20;

/// The ignore files that were in force for a snapshot.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Rules {
    /// From above the workspace, weakest first, each with the workspace's path as seen from its folder.
    pub(super) outer: Vec<(String, Patterns)>,
    /// By folder. The workspace's own is under "".
    pub(super) inner: BTreeMap<String, Patterns>,
}

/// One ignore file. It is compiled only if asked, since a scan of unchanged folders asks nothing.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct Patterns {
    text: String,
    #[serde(skip)]
    compiled: OnceLock<Gitignore>,
}

/// Left out whatever the ignore files say. Any store's file is, since it changes as it is read.
pub fn is_never_saved(name: &str) -> bool {
    name.eq_ignore_ascii_case(".git")
        || name == "node_modules"
        || name == UNFINISHED_FILE
        || name.starts_with(store::FILE_NAME)
}

impl Patterns {
    pub fn read(path: &Path) -> Option<Self> {
        let mut bytes = Vec::new();
        platform::open_plain(path).ok()?.take(LONGEST_IGNORE_FILE).read_to_end(&mut bytes).ok()?;
        Some(Self { text: String::from_utf8_lossy(&bytes).into_owned(), compiled: OnceLock::new() })
    }

    /// True to ignore, false to keep, and nothing if no pattern matches. `path` is from the file's folder.
    pub fn verdict(&self, path: &str, is_folder: bool) -> Option<bool> {
        let compiled = self.compiled.get_or_init(|| {
            let mut builder = GitignoreBuilder::new(".");
            // As in git, a pattern that does not parse matches nothing.
            self.text.trim_start_matches('\u{feff}').lines().for_each(|line| _ = builder.add_line(None, line));
            builder.build().unwrap_or_else(|_| Gitignore::empty())
        });
        let matched = compiled.matched(path, is_folder);
        (!matched.is_none()).then(|| matched.is_ignore())
    }
}

impl PartialEq for Patterns {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl Rules {
    /// `.git/info/exclude`, and the ignore files from the project's root down to above the workspace.
    pub(super) fn above(workspace: &Path) -> Vec<(String, Patterns)> {
        let root = project::find_root(workspace);
        let folders = workspace.ancestors().skip(1).take_while(|folder| folder.starts_with(root));
        let mut files: Vec<_> = folders.map(|folder| (folder, folder.join(IGNORE_FILE))).collect();
        files.extend(git::exclude_file(workspace));
        let read = |(folder, file): (&Path, PathBuf)| {
            let prefix = workspace.strip_prefix(folder).ok()?.iter().map(|name| name.to_string_lossy() + "/").collect();
            Some((prefix, Patterns::read(&file)?))
        };
        files.into_iter().rev().filter_map(read).collect()
    }

    /// Whether a snapshot under these rules would leave the path out.
    pub fn covers(&self, path: &RelativePath, is_folder: bool) -> bool {
        let excludes = |path: &RelativePath, is_folder| {
            let text = path.as_str();
            let splits = text.rmatch_indices('/').map(|(at, _)| (&text[..at], &text[at + 1..])).chain([("", text)]);
            let inner = splits.filter_map(|(folder, rest)| Some((self.inner.get(folder)?, rest)));
            is_never_saved(text.rsplit('/').next().unwrap_or(text)) || is_ignored(inner, &self.outer, text, is_folder)
        };
        path.ancestors().any(|folder| excludes(&folder, true)) || excludes(path, is_folder)
    }
}

/// The nearest file with a matching pattern decides. `inner` is nearest first, each with the path from its folder.
pub(super) fn is_ignored<'a>(
    mut inner: impl Iterator<Item = (&'a Patterns, &'a str)>,
    outer: &[(String, Patterns)],
    path: &str,
    is_folder: bool,
) -> bool {
    let from_outside =
        || outer.iter().rev().find_map(|(prefix, patterns)| patterns.verdict(&format!("{prefix}{path}"), is_folder));
    inner.find_map(|(patterns, rest)| patterns.verdict(rest, is_folder)).or_else(from_outside).unwrap_or(false)
}
