//! A tool call: what kind of thing it does, and to which file.

use std::borrow::Cow;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::message::preview_of;
use crate::value::{Json, text_of};

/// The arguments that say most about a call that is not just about a file, best first.
const SUBJECTS: [&str; 6] = ["command", "pattern", "query", "url", "description", "prompt"];

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ToolKind {
    /// Changes no file.
    Read,
    Write,
    Edit,
    /// Starts a subagent.
    Delegate,
    /// Such as a shell, which may change any file.
    Other,
}

#[derive(Debug, Clone)]
pub struct Call<'a> {
    pub id: Cow<'a, str>,
    pub name: Cow<'a, str>,
    pub arguments: Option<Json<'a>>,
}

impl ToolKind {
    pub fn of(tool: &str) -> Self {
        match tool.to_ascii_lowercase().as_str() {
            "read" | "grep" | "find" | "ls" | "glob" | "webfetch" | "websearch" => Self::Read,
            "write" => Self::Write,
            "edit" | "multiedit" | "notebookedit" => Self::Edit,
            "task" | "agent" => Self::Delegate,
            _ => Self::Other,
        }
    }
}

impl<'a> Call<'a> {
    /// The arguments that [`Call::edits`] is made from.
    pub const EDIT_ARGUMENTS: [&'static str; 6] =
        ["edits", "content", "oldText", "newText", "old_string", "new_string"];

    pub fn new(id: Option<Json<'a>>, name: Option<Json<'a>>, arguments: Option<Json<'a>>) -> Self {
        let text = |json: Option<Json<'a>>| json.and_then(Json::as_str).unwrap_or_default();
        Self { id: text(id), name: text(name), arguments }
    }

    pub fn kind(&self) -> ToolKind {
        ToolKind::of(&self.name)
    }

    /// The file that it names, as the model wrote it.
    pub fn path(&self) -> Option<String> {
        text_of(self.arguments?.pick(["path", "file_path", "notebook_path"]).into_iter().flatten().next())
    }

    /// The file that it says it will change.
    pub fn written_path(&self) -> Option<String> {
        if matches!(self.kind(), ToolKind::Write | ToolKind::Edit) { self.path() } else { None }
    }

    /// What a subagent was started for.
    pub fn purpose(&self) -> Option<String> {
        preview_of(self.arguments?.field("description")?)
    }

    /// `npm test` or `src/cart.ts`.
    pub fn subject(&self, cwd: &str) -> Option<String> {
        self.words(cwd).or_else(|| self.path_from(cwd))
    }

    /// `bash: npm test` or `edit src/cart.ts`.
    pub fn describe(&self, cwd: &str) -> String {
        let name = if self.name.is_empty() { "tool" } else { &self.name };
        match self.words(cwd) {
            Some(words) => format!("{name}: {words}"),
            None => self.path_from(cwd).map_or(name.into(), |path| format!("{name} {path}")),
        }
    }

    /// The old and new text of each replacement. A write has no old text.
    pub fn edits(&self) -> Vec<(String, String)> {
        let Some(arguments) = self.arguments else { return Vec::new() };
        let replacement = |edit: Json| {
            let [old, old_string, new, new_string] = edit.pick(["oldText", "old_string", "newText", "new_string"]);
            text_of(old.or(old_string)).zip(text_of(new.or(new_string)))
        };
        match self.kind() {
            ToolKind::Edit => {
                let listed = arguments.field("edits").map(Json::items).unwrap_or_default();
                listed.into_iter().chain([arguments]).filter_map(replacement).collect()
            }
            ToolKind::Write => Vec::from_iter(text_of(arguments.field("content")).map(|new| (String::new(), new))),
            _ => Vec::new(),
        }
    }

    fn words(&self, cwd: &str) -> Option<String> {
        let words = self.arguments?.pick(SUBJECTS).into_iter().flatten().find_map(preview_of)?;
        Some(words.strip_prefix(&format!("cd {cwd} && ")).unwrap_or(&words).into())
    }

    fn path_from(&self, cwd: &str) -> Option<String> {
        let path = self.path()?;
        let inside = Path::new(&path).strip_prefix(cwd).ok().and_then(Path::to_str);
        Some(inside.filter(|inside| !inside.is_empty()).unwrap_or(&path).into())
    }
}
