//! Claude Code's streams and its 1.0 transcripts mix subagents' lines with the main agent's. This tells them apart.

use std::collections::HashMap;

use super::content::string;
use super::scan::Line;
use crate::value::is_true;

#[derive(Default)]
pub(super) struct Threads {
    /// The subagent to show, by its first line's uuid or its call's id. Without one, the file's own agent.
    shown: Option<String>,
    /// Whether the whole file is one subagent's. The first message says.
    is_subagents_file: Option<bool>,
    root_of: HashMap<String, String>,
}

pub(super) enum Whose {
    Shown,
    /// Another agent's. `is_first` if the line opens its thread.
    Other {
        thread: String,
        is_first: bool,
    },
}

impl Threads {
    pub fn showing(shown: Option<String>) -> Self {
        Self { shown, ..Self::default() }
    }

    pub fn whose(&mut self, line: &Line) -> Whose {
        let is_sidechain = is_true(line.is_sidechain);
        if line.message.is_some() {
            self.is_subagents_file.get_or_insert(is_sidechain);
        }
        let (mut thread, mut is_first) = (string(line.parent_call).into_owned(), false);
        if is_sidechain && self.is_subagents_file == Some(false) {
            let (uuid, root) = (string(line.uuid), self.root_of.get(&*string(line.parent_uuid)));
            (thread, is_first) = (root.map_or(&*uuid, String::as_str).into(), root.is_none());
            self.root_of.insert(uuid.into(), thread.clone());
        }
        if thread == self.shown.as_deref().unwrap_or("") { Whose::Shown } else { Whose::Other { thread, is_first } }
    }
}
