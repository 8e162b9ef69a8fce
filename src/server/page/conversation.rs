//! The end of a state's `messages`, with each tool call beside its result.

use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::diff::Diff;
use super::{Viewer, clip, markdown, text_at};
use crate::conversation::{self, Entries, Entry, Kind, Parts, message_list};
use crate::value::{self, Json, Value};
use crate::view::{format, text_diff};
use crate::{Result, error};

const PAGE_MESSAGES: usize = 30;
/// A call's result is looked for among this many messages.
const FURTHEST_RESULT: usize = 200;

#[derive(Clone, Copy)]
struct Limits {
    text_bytes: usize,
    tool_bytes: usize,
    diff_rows: usize,
}

const BRIEF: Limits = Limits { text_bytes: 8000, tool_bytes: 2500, diff_rows: 80 };
const FULL: Limits = Limits { text_bytes: 1 << 20, tool_bytes: 1 << 20, diff_rows: 20_000 };

#[derive(Deserialize)]
pub struct Wanted {
    session: String,
    branch: String,
    step: usize,
    index: usize,
    part: usize,
}

#[derive(Serialize, TS)]
pub struct Conversation {
    messages: Vec<Message>,
    earlier: usize,
}

/// What one message said, or one of its tool calls.
#[derive(Serialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct Message {
    index: usize,
    part: usize,
    role: String,
    blocks: Vec<Block>,
    /// Whether this step added it, or its result.
    is_current: bool,
    is_cut: bool,
}

#[derive(Serialize, TS)]
#[serde(tag = "type", rename_all = "lowercase")]
enum Block {
    Text { markdown: Vec<markdown::Node> },
    Thinking { text: String },
    Note { text: String },
    Failure { text: String },
    Tool { name: String, subject: String, input: Option<String>, diff: Option<Diff>, result: Option<ToolResult> },
}

#[derive(Serialize, TS)]
#[serde(rename_all = "camelCase")]
struct ToolResult {
    text: String,
    is_error: bool,
}

struct Placed {
    entry: Entry,
    index: usize,
    part: usize,
    is_current: bool,
}

impl Viewer {
    /// One that [`latest`] cut short.
    pub fn message(&self, Wanted { session, branch, step, index, part }: Wanted) -> Result<Message> {
        let timeline = self.timeline(&session, &branch, Some(step))?;
        let state = timeline.state(timeline.current_id()?)?;
        let list = message_list(&state);
        let messages = list.items();
        let placed = place(&messages[..messages.len().min(index.saturating_add(FURTHEST_RESULT))], index, usize::MAX);
        let found = placed.into_iter().find(|placed| (placed.index, placed.part) == (index, part));
        let found = found.ok_or_else(|| error!(NotFound, "Message {index} not found"))?;
        Ok(Message::new(found, &text_at(&state, "cwd"), FULL))
    }
}

pub fn is_in(state: &Value) -> bool {
    message_list(state).kind() == value::Kind::Array
}

pub fn latest(before: Option<&Value>, state: &Value, pages: usize) -> Conversation {
    let (list, cwd) = (message_list(state), text_at(state, "cwd"));
    let messages = list.items();
    let earlier = messages.len().saturating_sub(pages.saturating_mul(PAGE_MESSAGES));
    let first_new = before.map_or(0, |before| message_list(before).items().len());
    let has_lost_its_call =
        |placed: &Placed| earlier > 0 && !placed.is_current && placed.entry.kind == Kind::ToolResult;
    let placed = place(&messages, earlier, first_new).into_iter().skip_while(has_lost_its_call);
    Conversation { messages: placed.map(|placed| Message::new(placed, &cwd, BRIEF)).collect(), earlier }
}

/// The entries of the messages from `from` on, each with the message that started it.
fn place(messages: &[Value], from: usize, first_new: usize) -> Vec<Placed> {
    let (mut entries, mut old_revisions) = (Entries::default(), None);
    for (index, message) in messages.iter().enumerate().skip(from) {
        if index >= first_new {
            old_revisions.get_or_insert_with(|| entries.iter().map(|entry| entry.revision).collect::<Vec<_>>());
        }
        let text = message.as_str().unwrap_or_else(|| message.plain_json());
        match conversation::Message::parse(&text) {
            Some(message) => entries.put(Parts::of(index, &message, None, &[])),
            None => entries.note(Entry { message: Some(index), ..Entry::system("", text) }),
        }
    }
    let mut placed: Vec<Placed> = Vec::new();
    for (place, entry) in entries.iter().enumerate() {
        let index = entry.message.unwrap_or_default();
        let part = placed.last().filter(|last| last.index == index).map_or(0, |last| last.part + 1);
        let is_current = old_revisions.as_ref().is_some_and(|old| old.get(place) != Some(&entry.revision));
        placed.push(Placed { entry: entry.clone(), index, part, is_current });
    }
    placed
}

/// Shortens texts, and remembers whether it had to.
struct Cutter {
    limits: Limits,
    has_cut: bool,
}

impl Message {
    fn new(Placed { entry, index, part, is_current }: Placed, cwd: &str, limits: Limits) -> Self {
        let mut cutter = Cutter { limits, has_cut: false };
        let (role, blocks) = match entry.kind {
            Kind::ToolCall | Kind::ToolResult => ("assistant".into(), vec![cutter.tool(&entry, cwd)]),
            Kind::Message | Kind::System => (format::label(&entry.name), cutter.speech(&entry)),
        };
        Self { index, part, role: role.to_lowercase(), blocks, is_current, is_cut: cutter.has_cut }
    }
}

impl Cutter {
    fn cut(&mut self, text: &str, bytes: usize) -> String {
        self.has_cut |= text.len() > bytes;
        clip(text, bytes)
    }

    fn speech(&mut self, entry: &Entry) -> Vec<Block> {
        let ending = entry.outcome.as_ref().map_or("", |outcome| &outcome.text);
        let [thinking, text, ending] = [&entry.thinking, &entry.text, ending]
            .map(|text| (!text.trim().is_empty()).then(|| self.cut(text, self.limits.text_bytes)));
        let said = text.map(|text| match entry.kind {
            Kind::Message => Block::Text { markdown: markdown::parse(&text) },
            _ => Block::Note { text },
        });
        let blocks = [thinking.map(|text| Block::Thinking { text }), said, ending.map(|text| Block::Failure { text })];
        blocks.into_iter().flatten().collect()
    }

    fn tool(&mut self, entry: &Entry, cwd: &str) -> Block {
        let call = entry.call();
        let subject = call.as_ref().map_or_else(|| entry.text.clone(), |call| call.subject(cwd).unwrap_or_default());
        let diff = call.as_ref().and_then(|call| self.diff(call.edits()));
        let input = call.and_then(|call| call.arguments).map_or_else(|| entry.text.clone(), listed);
        let input = (diff.is_none() && !input.is_empty()).then(|| self.cut(&input, self.limits.tool_bytes));
        let result = entry.outcome.as_ref().map(|outcome| ToolResult {
            is_error: outcome.has_failed,
            text: self.cut(outcome.text.trim_end(), self.limits.tool_bytes),
        });
        Block::Tool { subject: clip(&subject, 300), name: entry.name.clone(), input, diff, result }
    }

    fn diff(&mut self, edits: Vec<(String, String)>) -> Option<Diff> {
        // The first header would only say where in the fragment the change is.
        let rows: Vec<_> = edits.iter().flat_map(|(old, new)| text_diff::rows(old, new)).skip(1).collect();
        let diff = (!rows.is_empty()).then(|| Diff::new(rows, self.limits.diff_rows))?;
        self.has_cut |= diff.omitted > 0;
        Some(diff)
    }
}

/// A line for each argument, with strings as they read.
fn listed(arguments: Json) -> String {
    let lines: Vec<_> =
        arguments.fields().into_iter().map(|(key, value)| format!("{}: {}", key.as_text(), value.as_text())).collect();
    lines.join("\n")
}
