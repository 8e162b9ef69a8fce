//! Lines to entries, one line at a time: pi's sessions and streams, pi-crew's transcripts and Claude Code's.

use std::collections::{HashMap, HashSet};

use super::calls::{Call, Waiting, fingerprint};
use super::content::{append_line, string, string_or_json, text_in};
use super::scan::{Line, Message, Record};
use super::threads::{Threads, Whose};
use super::{Entry, Kind, Link, Outcome};
use crate::time::Time;
use crate::value::{Json, is_true};

const CALLS: [&str; 4] = ["tool_call", "tool_use", "toolCall", "tool_execution_start"];
const RESULTS: [&str; 3] = ["tool_result", "toolCallEnd", "tool_result_end"];
/// Lines that repeat what others say, or only keep the books.
const SILENT: [&str; 17] = [
    "session",
    "agent_start",
    "agent_end",
    "agent_settled",
    "turn_start",
    "turn_end",
    "message_start",
    "message_update",
    "tool_execution_update",
    "thinking_level_change",
    "custom",
    "label",
    "usage",
    "stream_event",
    "progress",
    "summary",
    "file-history-snapshot",
];
/// Nearly all of a stream's bytes are in these lines, so they are not even parsed.
const UPDATE: &str = r#"{"type":"message_update""#;

#[derive(Default)]
pub struct Parser {
    pub entries: Vec<Entry>,
    /// Where the agent worked, if the transcript says.
    pub cwd: String,
    /// pi announces a call in a reply, starts it, ends it and answers it, and a transcript may hold any of the four.
    unstarted: Waiting,
    unended: Waiting,
    unanswered: Waiting,
    /// The latest reply's calls that have no id.
    anonymous: Vec<usize>,
    /// Claude Code spreads a reply over several lines with one id.
    replies: HashMap<u64, usize>,
    threads: Threads,
    /// Both pi and Claude Code may write a line twice.
    seen_ids: HashSet<u64>,
    last_id: Option<u64>,
    time: Option<f64>,
}

fn millis(json: Json) -> Option<f64> {
    json.as_f64().or_else(|| Some(json.as_str()?.parse::<Time>().ok()?.millis() as f64))
}

impl Parser {
    /// For the lines of one subagent, named by a [`Link::Thread`].
    pub(super) fn of_thread(thread: Option<String>) -> Self {
        Self { threads: Threads::showing(thread), ..Self::default() }
    }

    pub fn line(&mut self, text: &str) {
        let text = text.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
        if text.is_empty() || text.starts_with(UPDATE) {
            return;
        }
        let Some(line) = Line::scan(text) else { return self.note(Entry::new(Kind::System, "", text)) };
        if self.cwd.is_empty() {
            self.cwd = string(line.cwd).into();
        }
        self.time = line.record.time.and_then(millis);
        if let Whose::Other { thread, is_first } = self.threads.whose(&line) {
            return self.link_thread(thread, line.message.as_ref().filter(|_| is_first));
        }
        if !self.is_new(&line) {
            return;
        }
        match (&*line.record.kind, &line.message) {
            (kind, _) if SILENT.contains(&kind) => {}
            (kind, _) if CALLS.contains(&kind) || kind == "tool_execution_end" => self.tool_event(&line),
            (kind, None) if RESULTS.contains(&kind) => self.tool_event(&line),
            (_, Some(message)) => {
                self.message(message, line.subagent.and_then(Json::as_str).map(|agent| Link::Subagent(agent.into())))
            }
            _ if line.record.role.is_some() => Message::scan(text).iter().for_each(|bare| self.message(bare, None)),
            // Claude Code has many kinds of line for its own use, and adds more.
            (kind, _) if line.session_id.is_some() && kind != "system" => {}
            (kind, _) => self.other(kind, Json::trusted(text)),
        }
    }

    /// A stored message, which has no line around it. False if it is no message after all.
    pub(super) fn stored_message(&mut self, text: &str, time: Time, link: Option<Link>) -> bool {
        self.time = Some(time.millis() as f64);
        let message = Message::scan(text).filter(|message| message.record.role.is_some());
        message.map(|message| self.message(&message, link)).is_some()
    }

    pub(super) fn note(&mut self, entry: Entry) {
        self.entries.push(entry);
    }

    fn add(&mut self, entry: Entry) -> usize {
        self.entries.push(Entry { time: self.time, ..entry });
        self.entries.len() - 1
    }

    fn revise(&mut self, index: usize) -> &mut Entry {
        self.entries[index].revision += 1;
        &mut self.entries[index]
    }

    /// Also notes where a pi session, which is a tree, goes on from an earlier line.
    fn is_new(&mut self, line: &Line) -> bool {
        let id = fingerprint(&string(line.parent_id.and(line.record.id).or(line.uuid)));
        if id.is_some_and(|id| !self.seen_ids.insert(id)) {
            return false;
        }
        let parent = fingerprint(&string(line.parent_id));
        if parent != self.last_id && parent.is_some_and(|parent| self.seen_ids.contains(&parent)) {
            self.add(Entry::new(Kind::System, "branch", "The session goes on from an earlier message"));
        }
        self.last_id = id.or(self.last_id);
        true
    }

    /// A stream names the call that started a thread. A 1.0 transcript repeats that call's prompt in the first line.
    fn link_thread(&mut self, thread: String, first_message: Option<&Message>) {
        let prompt = first_message.and_then(|message| message.record.content).map(text_in);
        let has_prompt = |entry: &Entry| {
            let given = Json::parse_fields(&entry.text, ["prompt"]).unwrap_or_default()[0];
            entry.link.is_none() && given.and_then(Json::as_str).as_deref() == prompt.as_deref()
        };
        let call = match prompt {
            Some(_) => self.unanswered.indices().find(|index| has_prompt(&self.entries[*index])),
            None if thread.is_empty() => None,
            None => self.unstarted.take(Call::new(&thread, "")),
        };
        if let Some(index) = call {
            self.revise(index).link = Some(Link::Thread(thread));
        }
    }

    fn message(&mut self, message: &Message, link: Option<Link>) {
        let Message { record, blocks, .. } = message;
        self.time = self.time.or_else(|| record.time.and_then(millis));
        let role = record.role.and_then(Json::as_str).unwrap_or("unknown".into());
        if role == "toolResult" {
            return self.answer(
                record,
                Outcome::new(record.content, record.tool.is_error.and_then(Json::as_bool)),
                link,
            );
        }
        if role == "bashExecution" {
            let outcome =
                Outcome::new(message.output, message.exit_code.and_then(Json::as_f64).map(|code| code != 0.0));
            self.add(Entry { outcome: Some(outcome), ..Entry::new(Kind::ToolCall, "shell", string(message.command)) });
            return;
        }
        let said = words_of(message, &role);
        let is_call = |block: &Record| CALLS.contains(&&*block.kind);
        let is_result = |block: &Record| RESULTS.contains(&&*block.kind);
        let is_alone = record.id.is_none() && !blocks.iter().any(|block| is_call(block) || is_result(block));
        if !said.gist().is_empty() || (is_alone && role != "system") {
            self.say(Entry { link: link.clone(), ..said }, fingerprint(&string(record.id)));
        }
        if blocks.iter().any(is_call) {
            // A call that was cut off gets no result, and must not take that of a later one.
            std::mem::take(&mut self.anonymous).into_iter().for_each(|index| self.close(index));
        }
        for block in blocks {
            if is_call(block) {
                self.announce(block, link.clone());
            } else if is_result(block) {
                self.answer(block, Outcome::new(block.content, Some(is_true(block.tool.is_error))), link.clone());
            }
        }
    }

    fn say(&mut self, said: Entry, reply_id: Option<u64>) {
        if let Some(&index) = reply_id.and_then(|id| self.replies.get(&id)).filter(|_| said.name == "assistant") {
            let entry = self.revise(index);
            append_line(&mut entry.text, said.text.into());
            append_line(&mut entry.thinking, said.thinking.into());
            return;
        }
        let index = self.add(said);
        self.replies.extend(reply_id.map(|id| (id, index)));
    }

    fn open_call(&mut self, record: &Record, call: Call) -> usize {
        let input = record.tool.input.map(string_or_json).unwrap_or_default();
        let index = self.add(Entry::new(Kind::ToolCall, tool_of(record), input));
        self.unended.add(index, call);
        self.unanswered.add(index, call);
        index
    }

    fn announce(&mut self, block: &Record, link: Option<Link>) {
        let call = call_of(block);
        let index = self.open_call(block, call);
        self.entries[index].link = link;
        self.unstarted.add(index, call);
        self.anonymous.extend(call.id.is_none().then_some(index));
    }

    fn close(&mut self, index: usize) {
        for waiting in [&mut self.unstarted, &mut self.unended, &mut self.unanswered] {
            waiting.remove(index);
        }
    }

    fn answer(&mut self, record: &Record, mut outcome: Outcome, link: Option<Link>) {
        let found = self.unanswered.take(call_of(record));
        let index = found.unwrap_or_else(|| self.add(Entry::new(Kind::ToolResult, tool_of(record), "")));
        self.close(index);
        let entry = self.revise(index);
        outcome.is_error = outcome.is_error.or(entry.outcome.as_ref().and_then(|ended| ended.is_error));
        entry.outcome = Some(outcome);
        entry.link = entry.link.take().or(link);
    }

    fn tool_event(&mut self, Line { record, result, .. }: &Line) {
        let (call, output) = (call_of(record), record.text.or(*result).or(record.content));
        let is_error = || record.tool.is_error.or_else(|| (*result)?.field("isError")).and_then(Json::as_bool);
        let outcome = || Outcome::new(output, is_error());
        if CALLS.contains(&&*record.kind) {
            match (self.unstarted.take(call), record.tool.input) {
                (Some(index), Some(input)) => self.revise(index).text = string_or_json(input),
                (Some(_), None) => {}
                (None, _) => _ = self.open_call(record, call),
            }
        } else if RESULTS.contains(&&*record.kind) {
            self.answer(record, outcome(), None);
        } else if let Some(index) = self.unended.take(call) {
            self.revise(index).outcome = Some(outcome());
        } else if output.is_some() {
            // The start is missing, as at the top of a tail. The result's message may still follow.
            let index =
                self.add(Entry { outcome: Some(outcome()), ..Entry::new(Kind::ToolResult, tool_of(record), "") });
            self.unanswered.add(index, call);
        }
    }

    fn other(&mut self, kind: &str, event: Json) {
        let texts = event.pick(["content", "text", "summary", "message", "result", "modelId", "errorMessage"]);
        match texts.into_iter().flatten().map(text_in).find(|text| !text.is_empty()) {
            None if matches!(kind, "system" | "message_end") => {}
            None if kind.is_empty() => _ = self.add(Entry::new(Kind::System, "", event.text())),
            text => _ = self.add(Entry::new(Kind::System, kind, text.unwrap_or_default())),
        }
    }
}

/// All of a message but its tool calls and results.
fn words_of(message: &Message, role: &str) -> Entry {
    let mut said = Entry::new(Kind::Message, role, string(message.record.content.or(message.summary)));
    if matches!(&*string(message.stop_reason), "error" | "aborted") {
        said.outcome = Some(Outcome::new(message.error.or(message.stop_reason), Some(true)));
    }
    for block in &message.blocks {
        match &*block.kind {
            "thinking" => append_line(&mut said.thinking, string(block.thinking)),
            "image" => append_line(&mut said.text, "[image]".into()),
            kind if CALLS.contains(&kind) || RESULTS.contains(&kind) => {}
            _ => append_line(&mut said.text, string(block.text.or(block.content))),
        }
    }
    said
}

fn call_of(record: &Record) -> Call {
    // A message's own id is not its call's.
    let id = record.tool.call_id.or(record.id.filter(|_| record.role.is_none()));
    Call::new(&string(id), &string(record.tool.name))
}

fn tool_of(record: &Record) -> String {
    record.tool.name.and_then(Json::as_str).unwrap_or("unknown".into()).into()
}
