//! Reads pi's `--mode json` and Claude Code's `stream-json`, in chunks of any size.

use std::borrow::Cow;

use serde::Serialize;

use super::Event;
use crate::Result;
use crate::agents::{Agent, Item, Message, Role, ToolCall, Usage, claude, retold};
use crate::lines::{Framer, Line};
use crate::time::Time;
use crate::value::{Json, Kind};

const CUT_OFF: &str = "The stream ended before the agent had finished";

/// What a stream gives, in its order. A line's event comes before its header or messages.
pub enum Output<'a> {
    /// A line that is a JSON object, of any type.
    Event(&'a Event<'a>),
    /// Any other line that is text. It counts as bad.
    Text(&'a str),
    Header(Header),
    /// A message that has ended, dated when it was read.
    Message(Box<Item>),
    ToolStarted(ToolCall),
    /// The moment to look at the files. The result's message follows, for Claude Code only once its turn is over.
    ToolEnded,
    /// Why the run failed, where no message says so.
    Failure(&'a str),
}

/// What an agent says of its run before the first message.
#[derive(Debug, Clone)]
pub struct Header {
    pub agent: Agent,
    pub session: Option<String>,
    pub cwd: Option<String>,
    pub model: Option<String>,
    pub started_at: Option<Time>,
}

#[derive(Debug, Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    /// Of the last reply that had text.
    pub final_text: String,
    pub usage: Usage,
    pub tool_calls: usize,
    pub events: usize,
    pub bad_lines: usize,
    /// Why the run failed, whatever the agent's exit status says.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

impl Summary {
    /// Whether the error is only that the stream stopped short, which leaves the cause to the agent's exit status.
    pub fn is_cut_off(&self) -> bool {
        self.error.as_deref() == Some(CUT_OFF)
    }
}

#[derive(Default)]
pub struct StreamReader {
    framer: Framer,
    run: Progress,
}

#[derive(Default)]
struct Progress {
    summary: Summary,
    claude: claude::Stream,
    /// A call shows in its reply and again when it starts, but a stream may hold only one of the two.
    calls_asked: usize,
    calls_started: usize,
    has_header: bool,
    /// Whether more is due: the agent has started, and has neither answered nor said that it has ended.
    is_midway: bool,
}

impl StreamReader {
    pub fn push(&mut self, chunk: &[u8], mut visit: impl FnMut(Output)) {
        self.framer.push(chunk, |line| self.run.line(line, &mut visit));
    }

    /// Reads a last line that has no newline, and completes the summary.
    pub fn finish(&mut self, mut visit: impl FnMut(Output)) {
        self.framer.finish(|line| self.run.line(line, &mut visit));
        match self.run.claude.finish() {
            Ok(held) => held.into_iter().for_each(|item| self.run.message(item, &mut visit)),
            Err(_) => self.run.summary.bad_lines += 1,
        }
        if self.run.has_header && self.run.is_midway {
            self.run.summary.error.get_or_insert_with(|| CUT_OFF.into());
        }
    }

    /// The run so far.
    pub fn summary(&self) -> &Summary {
        &self.run.summary
    }
}

impl Progress {
    fn line(&mut self, Line { text, .. }: Line, visit: &mut impl FnMut(Output)) {
        let Some(event) = text.ok().and_then(Event::scan) else {
            self.summary.bad_lines += 1;
            return text.into_iter().for_each(|text| visit(Output::Text(text)));
        };
        self.summary.events += 1;
        visit(Output::Event(&event));
        if self.follow(&event, visit).is_err() {
            self.summary.bad_lines += 1;
        }
    }

    fn follow(&mut self, event: &Event, visit: &mut impl FnMut(Output)) -> Result<()> {
        match event.kind.unwrap_or_default() {
            r#""session""# => {
                let [id, time, cwd] = Json::parse_fields(event.line, ["id", "timestamp", "cwd"])?.map(text_of);
                let started_at = time.and_then(|time| time.parse().ok());
                self.has_header = true;
                visit(Output::Header(Header { agent: Agent::Pi, session: id, cwd, model: None, started_at }));
            }
            r#""agent_start""# => self.is_midway = true,
            r#""agent_end""# => self.is_midway = false,
            r#""tool_execution_start""# => {
                let [id, name, args] = Json::parse_fields(event.line, ["toolCallId", "toolName", "args"])?;
                self.tool_started([id, name], args, visit);
            }
            r#""message_end""# => {
                let message = event.message.map(Json::parse).transpose()?;
                if let Some(message) = message.filter(|message| message.field("role").is_some()) {
                    let message = Message::parse(message)?;
                    if message.role == Role::ToolResult {
                        visit(Output::ToolEnded);
                    }
                    self.message(message.into(), visit);
                }
            }
            r#""compaction_end""# => {
                let [result] = Json::parse_fields(event.line, ["result"])?;
                if let Some(result) = result.filter(|result| result.kind() == Kind::Object) {
                    let other_usage = result.field("usage").map(Usage::parse).unwrap_or_default();
                    let item = retold("compactionSummary", result, ["summary", "tokensBefore"])?;
                    self.message(Item { other_usage, ..item }, visit);
                }
            }
            r#""system""# => self.claude_header(event, visit)?,
            r#""assistant""# | r#""user""# if event.message.is_some() => self.claude_message(event, visit)?,
            r#""result""# => self.claude_result(event, visit)?,
            _ => {}
        }
        Ok(())
    }

    fn claude_header(&mut self, event: &Event, visit: &mut impl FnMut(Output)) -> Result<()> {
        let [subtype, session, cwd, model] =
            Json::parse_fields(event.line, ["subtype", "session_id", "cwd", "model"])?.map(text_of);
        if subtype.is_some_and(|subtype| subtype == "init") {
            (self.has_header, self.is_midway) = (true, true);
            visit(Output::Header(Header { agent: Agent::ClaudeCode, session, cwd, model, started_at: None }));
        }
        self.claude.push(event.line)?.into_iter().for_each(|item| self.message(item, visit));
        Ok(())
    }

    fn claude_message(&mut self, event: &Event, visit: &mut impl FnMut(Output)) -> Result<()> {
        let [parent_call, message] = Json::parse_fields(event.line, ["parent_tool_use_id", "message"])?;
        let blocks = message.and_then(|message| message.field("content")).map(Json::items).unwrap_or_default();
        for block in blocks.into_iter().filter(|_| text_of(parent_call).is_none()) {
            let [kind, id, name, input] = block.pick(["type", "id", "name", "input"]);
            match text_of(kind).as_deref() {
                Some("tool_use") => self.tool_started([id, name], input, visit),
                Some("tool_result") => visit(Output::ToolEnded),
                _ => {}
            }
        }
        self.claude.push(event.line)?.into_iter().for_each(|item| self.message(item, visit));
        Ok(())
    }

    fn claude_result(&mut self, event: &Event, visit: &mut impl FnMut(Output)) -> Result<()> {
        self.claude.push(event.line)?.into_iter().for_each(|item| self.message(item, visit));
        self.is_midway = false;
        let [subtype, is_error, text, errors] =
            Json::parse_fields(event.line, ["subtype", "is_error", "result", "errors"])?;
        let failure = text_of(subtype).filter(|subtype| subtype.starts_with("error"));
        if failure.is_none() && is_error.and_then(Json::as_bool) != Some(true) {
            if let Some(answer) = text_of(text) {
                self.summary.final_text = answer;
            }
        } else if self.summary.error.is_none() {
            let detail = text_of(text).or_else(|| text_of(errors?.items().first().copied()));
            let reason = failure.into_iter().chain(detail).collect::<Vec<_>>().join(": ");
            let reason = if reason.is_empty() { "The run failed".into() } else { reason };
            visit(Output::Failure(self.summary.error.insert(reason)));
        }
        Ok(())
    }

    fn tool_started(&mut self, names: [Option<Json>; 2], input: Option<Json>, visit: &mut impl FnMut(Output)) {
        let [id, name] = names.map(|part| text_of(part).unwrap_or_default());
        self.calls_started += 1;
        self.summary.tool_calls = self.calls_asked.max(self.calls_started);
        visit(Output::ToolStarted(ToolCall::new(id, name, input)));
    }

    fn message(&mut self, mut item: Item, visit: &mut impl FnMut(Output)) {
        let message = &item.message;
        self.summary.usage += message.usage;
        self.summary.usage += item.other_usage;
        if message.role == Role::Assistant {
            self.calls_asked += message.calls.len();
            self.summary.tool_calls = self.calls_asked.max(self.calls_started);
            self.is_midway &= !message.calls.is_empty();
            let json = message.json.json();
            let [content, error] = Json::parse_fields(&json, ["content", "errorMessage"]).unwrap_or_default();
            if let Some(text) = content.map(reply_text).filter(|text| !text.trim().is_empty()) {
                self.summary.final_text = text;
            }
            // A reply that succeeds after a retry clears the error.
            self.summary.error = match message.stop_reason.as_str() {
                "error" => Some(text_of(error).unwrap_or_else(|| "The model call failed".into())),
                "aborted" => Some(text_of(error).unwrap_or_else(|| "The run was aborted".into())),
                _ => None,
            };
        }
        item.written_at.get_or_insert_with(Time::now);
        visit(Output::Message(Box::new(item)));
    }
}

fn text_of(json: Option<Json>) -> Option<String> {
    json?.as_str().map(Cow::into_owned).filter(|text| !text.is_empty())
}

fn reply_text(content: Json) -> String {
    let blocks = content.items().into_iter().map(|block| block.field("text"));
    blocks.chain([Some(content)]).filter_map(text_of).collect::<Vec<_>>().join("\n")
}
