//! A tool call: what kind of thing it does, and to which file.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::message::preview_of;
use super::patch::{self, Action, FilePatch};
use super::shell::Joint;
use crate::value::{Json, Kind, is_true, text_of};

/// The arguments that say most about a call that is not just about a file, best first.
const SUBJECTS: [&str; 8] = ["command", "cmd", "pattern", "query", "url", "description", "prompt", "task_name"];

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
            "read" | "grep" | "find" | "ls" | "glob" | "webfetch" | "websearch" | "view_image" => Self::Read,
            "write" => Self::Write,
            "edit" | "multiedit" | "notebookedit" | "apply_patch" => Self::Edit,
            "task" | "agent" | "subagent" | "spawn_agent" => Self::Delegate,
            _ => Self::Other,
        }
    }
}

impl<'a> Call<'a> {
    /// The arguments that [`Call::edits`] is made from.
    pub const EDIT_ARGUMENTS: [&'static str; 10] = [
        "edits",
        "content",
        "oldText",
        "newText",
        "old_string",
        "new_string",
        "oldString",
        "newString",
        "patchText",
        "input",
    ];

    pub fn new(id: Option<Json<'a>>, name: Option<Json<'a>>, arguments: Option<Json<'a>>) -> Self {
        let text = |json: Option<Json<'a>>| json.and_then(Json::as_str).unwrap_or_default();
        Self { id: text(id), name: text(name), arguments }
    }

    pub fn kind(&self) -> ToolKind {
        ToolKind::of(&self.name)
    }

    /// The file that it names, as the model wrote it. Of a patch's files, the first.
    pub fn path(&self) -> Option<String> {
        let given = self.given()?;
        let named = Json::trusted(&given).pick(["path", "file_path", "filePath", "notebook_path"]);
        text_of(named.into_iter().flatten().next()).or_else(|| Some(self.patch().into_iter().next()?.path))
    }

    /// The line that it gives a shell.
    pub fn command(&self) -> Option<String> {
        let given = self.given()?;
        let command = Json::trusted(&given).pick(["command", "cmd"]).into_iter().flatten().next()?;
        let words: Vec<_> = command.items().into_iter().filter_map(Json::as_str).collect();
        match &words[..] {
            _ if command.kind() != Kind::Array => text_of(Some(command)),
            [_shell, option, line] if matches!(&**option, "-c" | "-lc" | "-Command") => Some(line.to_string()),
            _ => Some(words.iter().map(|word| crate::platform::shell_word(word)).join(" ")),
        }
    }

    /// Whether what it starts goes on after its result.
    pub fn is_in_background(&self) -> bool {
        let has_job = |line: String| super::shell::commands(&line).iter().any(|it| it.then == Joint::Background);
        is_true(self.arguments.and_then(|it| it.field("run_in_background"))) || self.command().is_some_and(has_job)
    }

    /// Where its command runs, if it says.
    pub fn workdir(&self) -> Option<String> {
        text_of(self.arguments?.field("workdir"))
    }

    /// What `apply_patch` is to do to each file, as a tool or as a command.
    pub fn patch(&self) -> Vec<FilePatch> {
        let Some(arguments) = self.arguments.filter(|it| it.text().contains("*** Begin Patch")) else {
            return Vec::new();
        };
        let text = match &*self.name {
            "apply_patch" => text_of(arguments.pick(["input", "patchText", "command"]).into_iter().flatten().next()),
            _ => self.command().filter(|line| line.starts_with("apply_patch ")),
        };
        text.map_or(Vec::new(), |text| patch::parse(&text))
    }

    /// Every file that it says it will change, with `Write` for one that it gives whole.
    pub fn written_paths(&self) -> Vec<(String, ToolKind)> {
        let of_file = |FilePatch { path, action, .. }| match action {
            Action::Add => vec![(path, ToolKind::Write)],
            Action::Delete | Action::Update => vec![(path, ToolKind::Edit)],
            Action::Move(to) => vec![(path, ToolKind::Edit), (to, ToolKind::Write)],
        };
        match self.patch() {
            files if files.is_empty() => Vec::from_iter(self.written_path().map(|path| (path, self.kind()))),
            files => files.into_iter().flat_map(of_file).collect(),
        }
    }

    /// What to save before it runs in `cwd`: its own files, and those there are that its shell line would destroy.
    pub fn files_at_risk(&self, cwd: &Path) -> Vec<PathBuf> {
        let is_sure = !self.written_paths().is_empty();
        self.named_files(cwd).into_iter().filter(|path| is_sure || path.is_file()).collect()
    }

    /// The files that it plainly names to change. A word of a shell line may be no file at all.
    pub fn named_files(&self, cwd: &Path) -> Vec<PathBuf> {
        let in_line = |line: String| super::shell::overwritten(&line, &cwd.join(self.workdir().unwrap_or_default()));
        let overwritten = self.command().into_iter().flat_map(in_line);
        self.written_paths().into_iter().map(|(path, _)| cwd.join(path)).chain(overwritten).collect()
    }

    /// All the files that it can change. `None` for one that may change any, as most shell lines may.
    pub fn only_writes(&self, cwd: &Path) -> Option<Vec<PathBuf>> {
        if self.kind() == ToolKind::Read || self.command().is_some_and(|line| super::shell::only_looks(&line)) {
            return Some(Vec::new());
        }
        self.written_path().map(|_| self.named_files(cwd))
    }

    /// The first of [`Call::written_paths`].
    pub fn written_path(&self) -> Option<String> {
        if matches!(self.kind(), ToolKind::Write | ToolKind::Edit) { self.path() } else { None }
    }

    /// What a subagent was started for.
    pub fn purpose(&self) -> Option<String> {
        self.arguments?.pick(["description", "task_name", "message"]).into_iter().flatten().find_map(preview_of)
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
        let Some(given) = self.given() else { return Vec::new() };
        let arguments = Json::trusted(&given);
        let replacement = |edit: Json| {
            let side = |names| text_of(edit.pick::<3>(names).into_iter().flatten().next());
            side(["oldText", "old_string", "oldString"]).zip(side(["newText", "new_string", "newString"]))
        };
        match self.kind() {
            ToolKind::Edit => {
                let listed = arguments.field("edits").map(Json::items).unwrap_or_default();
                let hunks = self.patch().into_iter().flat_map(|file| file.hunks);
                listed.into_iter().chain([arguments]).filter_map(replacement).chain(hunks).collect()
            }
            ToolKind::Write => Vec::from_iter(text_of(arguments.field("content")).map(|new| (String::new(), new))),
            _ => Vec::new(),
        }
    }

    /// The arguments as JSON text. OpenAI's shape has that inside a string.
    fn given(&self) -> Option<Cow<'a, str>> {
        self.arguments.map(Json::as_text)
    }

    fn words(&self, cwd: &str) -> Option<String> {
        if !self.patch().is_empty() {
            return None;
        }
        let words = Json::trusted(&self.given()?).pick(SUBJECTS).into_iter().flatten().find_map(preview_of);
        let words = words.or_else(|| preview_of(Json::trusted(&crate::value::to_json(&self.command()?))))?;
        Some(words.strip_prefix(&format!("cd {cwd} && ")).unwrap_or(&words).into())
    }

    fn path_from(&self, cwd: &str) -> Option<String> {
        let from_cwd = |path: String| {
            let inside = Path::new(&path).strip_prefix(cwd).ok().and_then(Path::to_str);
            inside.filter(|inside| !inside.is_empty()).unwrap_or(&path).to_owned()
        };
        let patched = self.patch().into_iter().map(|file| from_cwd(file.path));
        patched.reduce(|all, next| format!("{all}, {next}")).or_else(|| self.path().map(from_cwd))
    }
}
