//! The state of an agent's run, `{ cwd, model, messages, usage, filesCreated, filesModified }`, a message at a time.

use std::collections::{HashMap, HashSet};

use super::summary::describe;
use super::{Item, Message, Role, ToolCall, Usage};
use crate::store::{CheckpointId, Draft, Meta, Reader, Tracker};
use crate::value::{Json, Key, Kind, Patch, Value};
use crate::{Result, error};

/// The position of each field of the state.
#[derive(Clone, Copy)]
struct Layout {
    model: usize,
    messages: usize,
    usage: usize,
    created: usize,
    modified: usize,
}

pub struct Conversation {
    tracker: Tracker,
    layout: Layout,
    cwd: String,
    model: Option<String>,
    length: usize,
    usage: Usage,
    created: HashSet<String>,
    modified: HashSet<String>,
    /// A write to one of these replaces a file rather than creating it.
    known_files: HashSet<String>,
    unanswered: HashMap<String, ToolCall>,
    /// The latest reply, and its index.
    reply: Option<(usize, Message)>,
    /// Edits that go with the next checkpoint.
    amendments: Patch,
}

impl Conversation {
    /// A run with no messages, and the draft of its FLOW_START.
    pub fn start(cwd: Option<&str>, model: Option<&str>) -> Result<(Self, Draft)> {
        let empty = || Value::array(Vec::new());
        let state = Value::object([
            ("cwd".into(), Value::of(&cwd)),
            ("model".into(), Value::of(&model)),
            ("messages".into(), empty()),
            ("usage".into(), Value::of(&Usage::default())),
            ("filesCreated".into(), empty()),
            ("filesModified".into(), empty()),
        ]);
        let mut tracker = Tracker::default();
        let draft = tracker.edit(Patch::whole(&state).into_text())?;
        Ok((Self::over(tracker).expect("the state above has every field"), draft))
    }

    /// Goes on from a stored checkpoint of a run.
    pub fn resume(db: &Reader, id: CheckpointId) -> Result<Self> {
        Self::over(db.tracker_at(id)?).ok_or_else(|| {
            error!(
                Conflict,
                "Checkpoint {id} does not hold an agent's conversation, so no message can follow it",
                hint = "Use another session"
            )
        })
    }

    fn over(tracker: Tracker) -> Option<Self> {
        let state = tracker.state().clone();
        let fields = state.fields();
        let position = |name, kind: Option<Kind>| {
            let key = Key::new(name);
            fields.iter().position(|field| field.key == key && kind.is_none_or(|kind| field.value.kind() == kind))
        };
        let list = |name| position(name, Some(Kind::Array));
        let layout = Layout {
            model: position("model", None)?,
            messages: list("messages")?,
            usage: position("usage", None)?,
            created: list("filesCreated")?,
            modified: list("filesModified")?,
        };
        let text = |value: &Value| value.as_str().map(String::from);
        let paths = |position: usize| fields[position].value.items().iter().filter_map(text).collect();
        let messages = fields[layout.messages].value.items();
        let mut conversation = Self {
            tracker,
            layout,
            cwd: state.field("cwd").as_ref().and_then(text).unwrap_or_default(),
            model: text(&fields[layout.model].value),
            length: messages.len(),
            usage: fields[layout.usage].value.read().unwrap_or_default(),
            created: paths(layout.created),
            modified: paths(layout.modified),
            known_files: HashSet::new(),
            unanswered: HashMap::new(),
            reply: None,
            amendments: Patch::default(),
        };
        for (index, message) in messages.iter().enumerate() {
            if let Ok(message) = Message::parse(Json::trusted(&message.json())) {
                conversation.follow_calls(&message);
                conversation.reply =
                    (message.role == Role::Assistant).then_some((index, message)).or(conversation.reply);
            }
        }
        Some(conversation)
    }

    pub fn state(&self) -> &Value {
        self.tracker.state()
    }

    /// The usage summed so far.
    pub fn usage(&self) -> Usage {
        self.usage
    }

    /// Takes in the rest of the latest stored reply, which was read while it was being written. Says if there was any.
    pub(super) fn amend(&mut self, whole: &Message) -> bool {
        let Some((index, part)) = self.reply.take_if(|(_, part)| part.is_start_of(whole)) else { return false };
        self.usage.remove(part.usage);
        self.usage += whole.usage;
        self.amendments.splice_items(&[self.layout.messages], index, 1, std::slice::from_ref(&whole.json));
        self.amendments.set(&[self.layout.usage], &Value::of(&self.usage));
        self.follow_calls(whole);
        true
    }

    /// A checkpoint for an amended reply that no message follows.
    pub(super) fn conclude(&mut self, whole: &Message) -> Result<(Meta, Draft)> {
        Ok((describe(whole, None, &self.cwd), self.tracker.edit(std::mem::take(&mut self.amendments).into_text())?))
    }

    /// Adds a message, and gives what its checkpoint needs. After an error the conversation is of no further use.
    pub fn push(&mut self, item: Item) -> Result<(Meta, Draft)> {
        let Item { message, model, other_usage, kept_from, linked_session, .. } = item;
        let mut patch = std::mem::take(&mut self.amendments);
        if let Some(model) = message.model.clone().or(model).filter(|model| Some(model) != self.model.as_ref()) {
            patch.set(&[self.layout.model], &Value::of(&model));
            self.model = Some(model);
        }
        patch.splice_items(&[self.layout.messages], self.length, 0, std::slice::from_ref(&message.json));
        self.length += 1;
        if message.usage != Usage::default() || other_usage != Usage::default() {
            self.usage += message.usage;
            self.usage += other_usage;
            patch.set(&[self.layout.usage], &Value::of(&self.usage));
        }
        let answered = self.follow_calls(&message);
        if let Some((call, was_known)) = answered.as_ref().filter(|_| !message.is_error) {
            self.note_file(call, *was_known, &mut patch);
        }
        let meta = describe(&message, answered.as_ref().map(|(call, _)| call), &self.cwd);
        Ok((Meta { kept_from, linked_session, ..meta }, self.tracker.edit(patch.into_text())?))
    }

    /// For a tool result: its call, and whether the file that it names was known to exist before.
    fn follow_calls(&mut self, message: &Message) -> Option<(ToolCall, bool)> {
        self.unanswered.extend(message.calls.iter().map(|call| (call.id.clone(), call.clone())));
        let call = self.unanswered.remove(&message.answers.as_ref()?.id)?;
        let was_known =
            call.path.as_ref().is_some_and(|path| !message.is_error && !self.known_files.insert(path.clone()));
        Some((call, was_known))
    }

    fn note_file(&mut self, call: &ToolCall, was_known: bool, patch: &mut Patch) {
        let (list, position) = match call.name.to_ascii_lowercase().as_str() {
            "write" if !was_known => (&mut self.created, self.layout.created),
            "write" | "edit" | "multiedit" => (&mut self.modified, self.layout.modified),
            _ => return,
        };
        if let Some(path) = call.path.as_ref().filter(|path| list.insert((*path).clone())) {
            patch.splice_items(&[position], list.len() - 1, 0, &[Value::of(path)]);
        }
    }
}
