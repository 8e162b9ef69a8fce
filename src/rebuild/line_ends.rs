//! Which files git may hold with other line ends than the workspace has.

use std::collections::HashMap;
use std::path::Path;
use std::rc::Rc;

use itertools::Itertools;

use super::chain::Known;
use crate::agents::Sight;
use crate::workspace::{RelativePath, git};

/// Their names must fit in a pipe.
const PATHS_AT_ONCE: usize = 100;

/// For each such file, whether a checkout writes CRLF.
pub(super) struct LineEnds(HashMap<String, bool>);

impl LineEnds {
    pub fn of<'a>(root: &Path, paths: impl Iterator<Item = &'a RelativePath>) -> Self {
        let (paths, mut converted) = (Vec::from_iter(paths.unique()), HashMap::new());
        if paths.is_empty() {
            return Self(converted);
        }
        let auto = git::run(root, &["config", "--type=bool-or-str", "core.autocrlf"]).unwrap_or("false".into());
        for paths in paths.chunks(PATHS_AT_ONCE) {
            let names = paths.iter().map(|path| format!("{path}\0")).join("");
            let printed = git::run_on(root, &["check-attr", "-z", "--stdin", "text", "eol"], names.as_bytes());
            let printed = printed.unwrap_or_default();
            for (path, _, text, _, _, end) in String::from_utf8_lossy(&printed).split('\0').tuples() {
                let is_told = text != "unspecified" || end != "unspecified";
                if text != "unset" && (is_told || auto != "false") {
                    converted.insert(path.into(), end == "crlf" || end != "lf" && auto == "true");
                }
            }
        }
        Self(converted)
    }

    /// What git's `content` shows of the file. Where the file is still there, that tells its line ends better.
    pub fn sight(&self, root: &Path, path: &RelativePath, content: Rc<[u8]>) -> Known {
        if !self.converts(path, &content) {
            return Known::guessed(Some(content));
        }
        let content = if path.under(root).exists() { content } else { self.checked_out(path, content) };
        Known::new(Some(content), Sight::GuessedText)
    }

    pub fn checked_out(&self, path: &RelativePath, content: Rc<[u8]>) -> Rc<[u8]> {
        if self.converts(path, &content) && self.0[path.as_str()] {
            Vec::from_iter(content.split(|byte| *byte == b'\n')).join(&b"\r\n"[..]).into()
        } else {
            content
        }
    }

    fn converts(&self, path: &RelativePath, content: &[u8]) -> bool {
        self.0.contains_key(path.as_str()) && memchr::memchr2(0, b'\r', content).is_none()
    }
}
