//! Claude Code's streams and its 1.0 transcripts mix subagents' lines with the main agent's. This tells them apart.

use std::collections::HashMap;

#[derive(Default)]
pub(super) struct Threads {
    /// The subagent to show, by its first line's uuid or its call's id. Without one, the file's own agent.
    shown: Option<String>,
    /// Whether the whole file is one subagent's. The first message says.
    is_subagents_file: Option<bool>,
    root_of: HashMap<String, String>,
}

/// What a message's line says about its place.
pub(super) struct Place<'a> {
    pub is_sidechain: bool,
    pub uuid: &'a str,
    pub parent_uuid: &'a str,
    pub parent_call: &'a str,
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

    pub fn whose(&mut self, place: Place, is_message: bool) -> Whose {
        if is_message {
            self.is_subagents_file.get_or_insert(place.is_sidechain);
        }
        let (mut thread, mut is_first) = (place.parent_call.to_owned(), false);
        if place.is_sidechain && self.is_subagents_file == Some(false) {
            let root = self.root_of.get(place.parent_uuid);
            (thread, is_first) = (root.map_or(place.uuid, String::as_str).into(), root.is_none());
            self.root_of.insert(place.uuid.into(), thread.clone());
        }
        if thread == self.shown.as_deref().unwrap_or("") { Whose::Shown } else { Whose::Other { thread, is_first } }
    }
}
