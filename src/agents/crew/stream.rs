//! Turns the shortened event stream that pi-crew stores back into pi's messages.
//!
//! pi-crew drops call ids, moves arguments to `tool_execution_start` and drops `isError`. pi starts a message's calls
//! and reports their results in the order written, even when they run in parallel, so position pairs them.

use std::collections::VecDeque;

use crate::value::{Json, Kind, Value, from_json};
use crate::{Result, bail};

/// How the failures of pi's `read`, `write` and `edit` begin.
const FILE_ERRORS: [&str; 12] = [
    "ENOENT: ",
    "EISDIR: ",
    "EACCES: ",
    "ENOTDIR: ",
    "EROFS: ",
    "ENOSPC: ",
    "Could not edit file: ",
    "Could not find ",
    "No changes made to ",
    "Edit tool input is invalid",
    "Operation aborted",
    "Validation failed for tool ",
];

#[derive(Default)]
pub(super) struct Stream {
    messages: Vec<Value>,
    reply: Option<OpenReply>,
    /// The id and tool of each call of the last reply that has no result yet.
    unanswered: VecDeque<(Value, Value)>,
    calls: usize,
}

/// The last reply, while its calls are getting their arguments.
struct OpenReply {
    place: usize,
    blocks: Vec<Value>,
    /// The blocks that are calls and have not started.
    unstarted: VecDeque<usize>,
}

impl Stream {
    /// A line of a transcript, or of a worker's log, which wraps each event.
    pub fn push(&mut self, line: &str) -> Result<()> {
        const FIELDS: [&str; 4] = ["type", "message", "args", "event"];
        let fields = Json::parse_fields(line, FIELDS)?;
        let [kind, message, arguments, _] =
            fields[3].filter(|_| fields[0].is_none()).map_or(fields, |e| e.pick(FIELDS));
        match (kind.and_then(Json::as_str).as_deref(), message) {
            (Some("message_end"), Some(message)) => self.end_message(from_json(message.text())?),
            (Some("tool_execution_start"), _) => self.start_call(arguments),
            _ => Ok(()),
        }
    }

    /// With `may_grow`, a reply that still lacks arguments is held back, so that a later import agrees.
    pub fn take_messages(&mut self, may_grow: bool) -> Vec<Value> {
        if let Some(reply) = self.reply.take_if(|reply| may_grow && !reply.unstarted.is_empty()) {
            self.messages.truncate(reply.place);
        }
        self.close_reply();
        std::mem::take(&mut self.messages)
    }

    fn end_message(&mut self, mut message: Value) -> Result<()> {
        match message.field("role").unwrap_or_default().as_str().as_deref() {
            Some("assistant") => {
                self.close_reply();
                self.open_reply(&message);
            }
            Some("toolResult") if message.field("toolCallId").is_none() => {
                let (id, tool) = self.unanswered.pop_front().unwrap_or_default();
                let is_error = message.field("isError").unwrap_or_else(|| Value::of(&reads_as_error(&tool, &message)));
                message = message.with([("toolCallId", id), ("toolName", tool), ("isError", is_error)]);
            }
            Some(_) => {}
            None => bail!(InvalidTranscript, "The message has no role"),
        }
        self.messages.push(message);
        Ok(())
    }

    fn open_reply(&mut self, message: &Value) {
        let mut blocks = message.field("content").unwrap_or_default().items().into_owned();
        let mut unstarted = VecDeque::new();
        for (index, block) in blocks.iter_mut().enumerate() {
            if block.field("type") == Some(Value::of("toolCall")) && block.field("id").is_none() {
                self.calls += 1;
                let id = Value::of(&format!("call_{}", self.calls));
                self.unanswered.push_back((id.clone(), block.field("name").unwrap_or_default()));
                *block = block.with([("id", id), ("arguments", block.field("arguments").unwrap_or(Value::object([])))]);
                unstarted.push_back(index);
            }
        }
        self.reply = (!unstarted.is_empty()).then_some(OpenReply { place: self.messages.len(), blocks, unstarted });
    }

    fn start_call(&mut self, arguments: Option<Json>) -> Result<()> {
        if let Some(reply) = &mut self.reply
            && let Some(index) = reply.unstarted.pop_front()
            && let Some(arguments) = arguments.filter(|arguments| arguments.kind() == Kind::Object)
        {
            reply.blocks[index] = reply.blocks[index].with([("arguments", from_json(arguments.text())?)]);
        }
        Ok(())
    }

    fn close_reply(&mut self) {
        self.unanswered.clear();
        if let Some(OpenReply { place, blocks, .. }) = self.reply.take() {
            self.messages[place] = self.messages[place].with([("content", Value::array(blocks))]);
        }
    }
}

/// Knows the words of pi's own tools. Another tool's result counts as a success.
fn reads_as_error(tool: &Value, result: &Value) -> bool {
    let content = result.field("content").unwrap_or_default();
    let text = content.items().first().and_then(|block| block.field("text")).unwrap_or_default();
    let Some(text) = text.as_str() else { return false };
    let opens_with = |text: &str, starts: &[&str]| starts.iter().any(|start| text.starts_with(start));
    match tool.as_str().as_deref() {
        Some("bash") => opens_with(
            text.lines().next_back().unwrap_or_default(),
            &["Command exited with code ", "Command timed out after ", "Command aborted"],
        ),
        Some("edit") if opens_with(&text, &["Found ", "edits[", "oldText "]) => true,
        Some("read" | "write" | "edit") => opens_with(&text, &FILE_ERRORS),
        _ => false,
    }
}
