//! One message in pi's shape: its text verbatim, and the few facts that a run's state and summary need.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::time::Time;
use crate::value::{Json, Kind, Value, is_true, shorten, text_of};
use crate::{Result, bail};

const PREVIEW_CHARS: usize = 120;
/// The arguments that say most about a call, best first.
const SUBJECTS: [&str; 8] = ["path", "file_path", "command", "pattern", "query", "url", "description", "prompt"];

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Role {
    User,
    Assistant,
    ToolResult,
    Other(String),
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Usage {
    pub input: u64,
    pub output: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    pub cost: f64,
}

#[derive(Debug, Clone, Default)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// The file that it names.
    pub path: Option<String>,
    /// The start of its most telling other argument.
    pub subject: String,
}

#[derive(Debug, Clone)]
pub struct Message {
    pub json: Value,
    /// The same for a message from a live stream and from the session file.
    pub identity: u64,
    pub role: Role,
    pub time: Option<Time>,
    pub model: Option<String>,
    pub usage: Usage,
    pub stop_reason: String,
    /// The start of its text, or of the error that ended it.
    pub preview: String,
    pub calls: Vec<ToolCall>,
    /// For a tool result: the call's id and tool.
    pub answers: Option<ToolCall>,
    pub is_error: bool,
}

pub(super) fn time_of(json: Option<Json>) -> Option<Time> {
    json?.as_str()?.parse().ok()
}

impl Message {
    /// Whether `whole` is this reply with more to it. A time alone is not more: a stream's replies have none.
    pub(super) fn is_start_of(&self, whole: &Self) -> bool {
        let content_size = |message: &Self| message.json.field("content").map(|content| content.size());
        self.identity == whole.identity
            && self.json.size() < whole.json.size()
            && (content_size(self), self.usage, &self.stop_reason)
                != (content_size(whole), whole.usage, &whole.stop_reason)
    }

    /// Of a message in a stored state. 0 for anything else.
    pub fn identity_of(stored: &Value) -> u64 {
        Self::parse(Json::trusted(&stored.json())).map_or(0, |message| message.identity)
    }

    pub fn parse(json: Json) -> Result<Self> {
        let [
            role,
            content,
            time,
            model,
            usage,
            stop_reason,
            error,
            call_id,
            tool,
            is_error,
            summary,
            command,
            claude_id,
        ] = json.pick([
            "role",
            "content",
            "timestamp",
            "model",
            "usage",
            "stopReason",
            "errorMessage",
            "toolCallId",
            "toolName",
            "isError",
            "summary",
            "command",
            "claudeId",
        ]);
        let Some(role_name) = role.and_then(Json::as_str) else { bail!(InvalidTranscript, "The message has no role") };
        let (text, calls) = content.map(read_content).unwrap_or_default();
        // An extension's message is stamped anew when it is written to the session file.
        let stamp = time.filter(|_| role_name != "custom");
        // A reply of Claude Code keeps its id while it grows, and has no time in the stream.
        let identifying = match claude_id {
            Some(_) => [role, claude_id, None, None, None, None],
            None => [role, stamp, call_id, content, summary, command],
        };
        let identifying = identifying.map(|part| part.map_or("", Json::text));
        let role = match role_name.as_ref() {
            "user" => Role::User,
            "assistant" => Role::Assistant,
            "toolResult" => Role::ToolResult,
            other => Role::Other(other.into()),
        };
        let answers = || ToolCall {
            id: text_of(call_id).unwrap_or_default(),
            name: text_of(tool).unwrap_or_default(),
            ..Default::default()
        };
        Ok(Self {
            json: Value::adopt(json)?,
            identity: identifying.iter().fold(0, |seed, part| xxh3_64_with_seed(part.as_bytes(), seed)),
            time: time.and_then(Json::as_f64).and_then(|millis| Time::from_millis(millis as i64)),
            model: text_of(model),
            usage: usage.filter(|_| role == Role::Assistant).map(Usage::parse).unwrap_or_default(),
            stop_reason: text_of(stop_reason).unwrap_or_default(),
            preview: [error, text, summary, command].into_iter().flatten().find_map(preview).unwrap_or_default(),
            calls,
            answers: (role == Role::ToolResult).then(answers),
            is_error: is_true(is_error),
            role,
        })
    }
}

/// The first text, and the tool calls.
fn read_content(content: Json) -> (Option<Json>, Vec<ToolCall>) {
    let (mut first_text, mut calls) = (Some(content).filter(|content| content.kind() == Kind::String), Vec::new());
    for block in content.items() {
        let [kind, text, id, name, arguments] = block.pick(["type", "text", "id", "name", "arguments"]);
        first_text = first_text.or(text);
        if kind.and_then(Json::as_str).is_some_and(|kind| kind == "toolCall") {
            calls.push(ToolCall::new(text_of(id).unwrap_or_default(), text_of(name).unwrap_or_default(), arguments));
        }
    }
    (first_text, calls)
}

pub(super) fn preview(text: Json) -> Option<String> {
    Some(shorten(&text.start_of_str(8 * PREVIEW_CHARS)?, PREVIEW_CHARS)).filter(|preview| !preview.is_empty())
}

impl ToolCall {
    pub fn new(id: String, name: String, arguments: Option<Json>) -> Self {
        let [path, file_path, others @ ..] = arguments.map(|arguments| arguments.pick(SUBJECTS)).unwrap_or_default();
        let subject = others.into_iter().flatten().find_map(preview).unwrap_or_default();
        Self { id, name, path: text_of(path.or(file_path)), subject }
    }
}

impl Usage {
    pub(super) fn remove(&mut self, counted: Self) {
        self.input = self.input.saturating_sub(counted.input);
        self.output = self.output.saturating_sub(counted.output);
        self.cache_read = self.cache_read.saturating_sub(counted.cache_read);
        self.cache_write = self.cache_write.saturating_sub(counted.cache_write);
        self.cost -= counted.cost;
    }

    /// From a message's `usage`. What is missing or no number counts as 0.
    pub fn parse(usage: Json) -> Self {
        let [input, output, cache_read, cache_write, cost] =
            usage.pick(["input", "output", "cacheRead", "cacheWrite", "cost"]);
        let number =
            |part: Option<Json>| part.and_then(Json::as_f64).filter(|number| number.is_finite()).unwrap_or(0.0);
        let [input, output, cache_read, cache_write] =
            [input, output, cache_read, cache_write].map(|part| number(part) as u64);
        Self {
            input,
            output,
            cache_read,
            cache_write,
            cost: number(cost.and_then(|cost| cost.field("total")).or(cost)),
        }
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input = self.input.saturating_add(other.input);
        self.output = self.output.saturating_add(other.output);
        self.cache_read = self.cache_read.saturating_add(other.cache_read);
        self.cache_write = self.cache_write.saturating_add(other.cache_write);
        self.cost += other.cost;
    }
}
