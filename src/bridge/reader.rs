//! Reads pi's `--mode json` and Claude Code's `stream-json`, in chunks of any size.

use super::event::LastUsage;
use super::{Event, Summary};
use crate::Result;
use crate::agents::{Agent, Item, Message, Role, ToolCall, Usage, claude, retold};
use crate::lines::{Framer, Line};
use crate::time::Time;
use crate::value::{Json, Kind, is_true, text_of};

/// What a stream gives, in its order. A line's event comes before all else that the line gives.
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

#[derive(Default)]
pub struct StreamReader {
    framer: Framer,
    run: Progress,
}

#[derive(Default)]
struct Progress {
    summary: Summary,
    claude: claude::Stream,
    last_usage: LastUsage,
    only_events: bool,
    has_header: bool,
    /// Whether more is due: the agent has started, and has neither answered nor said that it has ended.
    is_midway: bool,
}

impl StreamReader {
    /// For a caller that wants only events and the summary. Building pi's messages would double its work.
    pub fn of_events() -> Self {
        Self { run: Progress { only_events: true, ..Progress::default() }, ..Self::default() }
    }

    pub fn push(&mut self, chunk: &[u8], mut visit: impl FnMut(Output)) {
        self.framer.push(chunk, |line| self.run.line(line, &mut visit));
    }

    /// Reads a last line that has no newline, and completes the summary.
    pub fn finish(&mut self, mut visit: impl FnMut(Output)) {
        let Self { framer, run } = self;
        framer.finish(|line| run.line(line, &mut visit));
        match run.claude.finish() {
            Ok(held) => run.claude_messages(held, &mut visit),
            Err(_) => run.summary.bad_lines += 1,
        }
        if run.has_header && run.is_midway {
            run.summary.cut_off();
        }
    }

    /// The run so far.
    pub fn summary(&self) -> &Summary {
        &self.run.summary
    }
}

impl Progress {
    fn line(&mut self, Line { text, .. }: Line, visit: &mut impl FnMut(Output)) {
        let Some(event) = text.ok().and_then(|text| Event::scan(text, &mut self.last_usage)) else {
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
            r#""session""# => self.pi_header(event, visit)?,
            r#""agent_start""# => self.is_midway = true,
            r#""agent_end""# => self.is_midway = false,
            r#""message_end""# => self.pi_message(event, visit)?,
            r#""tool_execution_start""# => self.pi_call(event, visit)?,
            r#""compaction_end""# => self.pi_compaction(event, visit)?,
            r#""system""# => self.claude_header(event, visit)?,
            r#""assistant""# | r#""user""# if event.message.is_some() => self.claude_blocks(event, visit)?,
            r#""result""# => self.claude_result(event, visit)?,
            _ => {}
        }
        Ok(())
    }

    fn pi_header(&mut self, event: &Event, visit: &mut impl FnMut(Output)) -> Result<()> {
        let [session, time, cwd] = Json::parse_fields(event.line, ["id", "timestamp", "cwd"])?.map(nonempty_text);
        let started_at = time.and_then(|time| time.parse().ok());
        self.has_header = true;
        visit(Output::Header(Header { agent: Agent::Pi, session, cwd, model: None, started_at }));
        Ok(())
    }

    fn pi_message(&mut self, event: &Event, visit: &mut impl FnMut(Output)) -> Result<()> {
        let Some((text, role)) = event.message.and_then(|message| Some((message.text, message.role?))) else {
            return Ok(());
        };
        match role {
            r#""assistant""# => self.reply(text),
            r#""toolResult""# => visit(Output::ToolEnded),
            _ => {}
        }
        if !self.only_events {
            self.give(Message::parse(Json::parse(text)?)?.into(), visit);
        }
        Ok(())
    }

    fn pi_call(&mut self, event: &Event, visit: &mut impl FnMut(Output)) -> Result<()> {
        self.summary.add_started_call();
        if !self.only_events {
            visit(started(Json::parse_fields(event.line, ["toolCallId", "toolName", "args"])?));
        }
        Ok(())
    }

    fn pi_compaction(&mut self, event: &Event, visit: &mut impl FnMut(Output)) -> Result<()> {
        let [result] = Json::parse_fields(event.line, ["result"])?;
        if let Some(result) = result.filter(|result| result.kind() == Kind::Object) {
            let other_usage = result.field("usage").map(Usage::parse).unwrap_or_default();
            self.give(Item { other_usage, ..retold("compactionSummary", result, ["summary", "tokensBefore"])? }, visit);
        }
        Ok(())
    }

    fn claude_header(&mut self, event: &Event, visit: &mut impl FnMut(Output)) -> Result<()> {
        let [subtype, session, cwd, model] =
            Json::parse_fields(event.line, ["subtype", "session_id", "cwd", "model"])?.map(nonempty_text);
        if subtype.is_some_and(|subtype| subtype == "init") {
            (self.has_header, self.is_midway) = (true, true);
            visit(Output::Header(Header { agent: Agent::ClaudeCode, session, cwd, model, started_at: None }));
        }
        self.claude_line(event, visit)
    }

    fn claude_blocks(&mut self, event: &Event, visit: &mut impl FnMut(Output)) -> Result<()> {
        let [parent_call, message] = Json::parse_fields(event.line, ["parent_tool_use_id", "message"])?;
        let own_content = message.filter(|_| nonempty_text(parent_call).is_none()).and_then(|own| own.field("content"));
        for block in own_content.map(Json::items).unwrap_or_default() {
            let [kind, call @ ..] = block.pick(["type", "id", "name", "input"]);
            match nonempty_text(kind).as_deref() {
                Some("tool_use") => {
                    self.summary.add_started_call();
                    visit(started(call));
                }
                Some("tool_result") => visit(Output::ToolEnded),
                _ => {}
            }
        }
        self.claude_line(event, visit)
    }

    fn claude_result(&mut self, event: &Event, visit: &mut impl FnMut(Output)) -> Result<()> {
        self.claude_line(event, visit)?;
        self.is_midway = false;
        let [subtype, is_error, text, errors] =
            Json::parse_fields(event.line, ["subtype", "is_error", "result", "errors"])?;
        let failure = nonempty_text(subtype).filter(|subtype| subtype.starts_with("error"));
        if failure.is_none() && !is_true(is_error) {
            if let Some(answer) = nonempty_text(text) {
                self.summary.final_text = answer;
            }
        } else if self.summary.error.is_none() {
            let detail = nonempty_text(text).or_else(|| nonempty_text(errors?.items().first().copied()));
            let reason = failure.into_iter().chain(detail).reduce(|kind, detail| format!("{kind}: {detail}"));
            visit(Output::Failure(self.summary.error.insert(reason.unwrap_or_else(|| "The run failed".into()))));
        }
        Ok(())
    }

    fn claude_line(&mut self, event: &Event, visit: &mut impl FnMut(Output)) -> Result<()> {
        self.claude.push(event.line).map(|items| self.claude_messages(items, visit))
    }

    fn claude_messages(&mut self, items: Vec<Item>, visit: &mut impl FnMut(Output)) {
        for item in items {
            if item.message.role == Role::Assistant {
                self.reply(&item.message.json.json());
            }
            self.give(item, visit);
        }
    }

    fn reply(&mut self, message: &str) {
        self.is_midway &= self.summary.add_reply(message);
    }

    fn give(&mut self, mut item: Item, visit: &mut impl FnMut(Output)) {
        self.summary.usage += item.other_usage;
        item.written_at.get_or_insert_with(Time::now);
        visit(Output::Message(Box::new(item)));
    }
}

fn started([id, name, arguments]: [Option<Json>; 3]) -> Output<'static> {
    Output::ToolStarted(ToolCall::new(
        nonempty_text(id).unwrap_or_default(),
        nonempty_text(name).unwrap_or_default(),
        arguments,
    ))
}

/// An empty string says nothing either.
fn nonempty_text(json: Option<Json>) -> Option<String> {
    text_of(json).filter(|text| !text.is_empty())
}
