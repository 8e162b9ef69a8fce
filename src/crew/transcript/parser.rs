//! Lines to entries, one line at a time: pi's sessions and streams, pi-crew's transcripts and Claude Code's.

use std::collections::{HashMap, HashSet};

use super::calls::{Call, Waiting};
use super::content::{append_line, string, string_or_json, text_in};
use super::threads::{Place, Threads, Whose};
use super::{Entry, Kind, Link, Outcome};
use crate::time::Time;
use crate::value::{self, Json};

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
    replies: HashMap<String, usize>,
    threads: Threads,
    /// Both pi and Claude Code may write a line twice.
    seen_ids: HashSet<String>,
    last_id: String,
    time: Option<f64>,
}

fn millis(json: Json) -> Option<f64> {
    json.as_f64().or_else(|| Some(json.as_str()?.parse::<Time>().ok()?.millis() as f64))
}

fn is_true(json: Option<Json>) -> bool {
    json.and_then(Json::as_bool) == Some(true)
}

impl Parser {
    /// For the lines of one subagent, named by a [`Link::Thread`].
    pub(super) fn of_thread(thread: Option<String>) -> Self {
        Self { threads: Threads::showing(thread), ..Self::default() }
    }

    pub fn line(&mut self, line: &str) {
        let line = line.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
        if line.is_empty() || line.starts_with(UPDATE) {
            return;
        }
        #[rustfmt::skip]
        let fields = Json::parse_fields(line, [
            "type", "message", "timestamp", "cwd", "id", "parentId", "uuid", "parentUuid", "isSidechain",
            "parent_tool_use_id", "toolUseResult", "sessionId", "role",
        ]);
        let Ok(
            [kind, message, time, cwd, id, parent, uuid, parent_uuid, sidechain, parent_call, result, session, role],
        ) = fields
        else {
            return self.note(Entry::new(Kind::System, "", line));
        };
        let (kind, message) = (string(kind), message.filter(|message| message.kind() == value::Kind::Object));
        if self.cwd.is_empty() {
            self.cwd = string(cwd).into();
        }
        self.time = time.and_then(millis);
        let (uuid, parent_uuid, parent_call) = (string(uuid), string(parent_uuid), string(parent_call));
        let place = Place {
            is_sidechain: is_true(sidechain),
            uuid: &uuid,
            parent_uuid: &parent_uuid,
            parent_call: &parent_call,
        };
        if let Whose::Other { thread, is_first } = self.threads.whose(place, message.is_some()) {
            return self.link_thread(thread, message.filter(|_| is_first));
        }
        let id = if parent.is_some() { string(id) } else { uuid };
        if !id.is_empty() && !self.seen_ids.insert(id.to_string()) {
            return;
        }
        if parent.is_some() {
            self.note_branch(&id, &string(parent));
        }
        if SILENT.contains(&&*kind) {
            return;
        }
        let whole = || Json::parse(line).expect("the line was parsed above");
        match (&*kind, message) {
            (kind, _) if CALLS.contains(&kind) || kind == "tool_execution_end" => self.tool_event(kind, whole()),
            (kind, None) if RESULTS.contains(&kind) => self.tool_event(kind, whole()),
            (_, Some(message)) => {
                let agent = result.and_then(|result| result.field("agentId")).and_then(Json::as_str);
                self.message(message, agent.map(|agent| Link::Subagent(agent.into())))
            }
            _ if role.is_some() => self.message(whole(), None),
            // Claude Code has many kinds of line for its own use, and adds more.
            _ if session.is_some() && kind != "system" => {}
            _ => self.other(&kind, whole()),
        }
    }

    /// A stored message, which has no line around it.
    pub(super) fn stored_message(&mut self, message: Json, time: Time, link: Option<Link>) {
        self.time = Some(time.millis() as f64);
        self.message(message, link);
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

    /// A pi session is a tree, and its file holds every branch in turn.
    fn note_branch(&mut self, id: &str, parent: &str) {
        if parent != self.last_id && self.seen_ids.contains(parent) {
            self.add(Entry::new(Kind::System, "branch", "The session goes on from an earlier message"));
        }
        self.last_id = id.into();
    }

    /// A stream names the call that started a thread. A 1.0 transcript repeats that call's prompt in the first line.
    fn link_thread(&mut self, thread: String, first_message: Option<Json>) {
        let prompt = first_message.and_then(|message| message.field("content")).map(text_in);
        let has_prompt = |entry: &Entry| {
            let given = Json::parse_fields(&entry.text, ["prompt"]).unwrap_or_default()[0];
            entry.link.is_none() && given.and_then(Json::as_str).as_deref() == prompt.as_deref()
        };
        let call = match prompt {
            Some(_) => self.unanswered.indices().find(|index| has_prompt(&self.entries[*index])),
            None => self.unstarted.take(Call { id: &thread, tool: "" }).filter(|_| !thread.is_empty()),
        };
        if let Some(index) = call {
            self.revise(index).link = Some(Link::Thread(thread));
        }
    }

    fn message(&mut self, message: Json, link: Option<Link>) {
        #[rustfmt::skip]
        let [role, content, id, time, call_id, tool, is_error, stop, error, summary, command, output, exit_code] =
            message.pick([
                "role", "content", "id", "timestamp", "toolCallId", "toolName", "isError", "stopReason", "errorMessage",
                "summary", "command", "output", "exitCode",
            ]);
        self.time = self.time.or_else(|| time.and_then(millis));
        let role = role.and_then(Json::as_str).unwrap_or("unknown".into());
        if role == "toolResult" {
            let call = Call { id: &string(call_id), tool: &string(tool) };
            return self.answer(call, outcome(content, is_error), link);
        }
        if role == "bashExecution" {
            let is_error = exit_code.and_then(Json::as_f64).map(|code| code != 0.0);
            let outcome = Some(Outcome { text: string(output).into(), is_error });
            self.add(Entry { outcome, ..Entry::new(Kind::ToolCall, "shell", string(command)) });
            return;
        }
        let mut said = Entry::new(Kind::Message, role, string(content.or(summary)));
        if let stop @ ("error" | "aborted") = &*string(stop) {
            let text = error.and_then(Json::as_str).map_or(format!("Stopped: {stop}"), String::from);
            said.outcome = Some(Outcome { text, is_error: Some(true) });
        }
        let tool_blocks = read_blocks(content, &mut said);
        let is_blank = said.gist().is_empty();
        if !is_blank || (tool_blocks.is_empty() && id.is_none() && said.name != "system") {
            self.say(Entry { link: link.clone(), ..said }, &string(id));
        }
        if tool_blocks.iter().any(|block| block.is_call) {
            // A call that was cut off gets no result, and must not take that of a later one.
            std::mem::take(&mut self.anonymous).into_iter().for_each(|index| self.close(index));
        }
        for ToolBlock { is_call, id, tool, payload, is_error } in tool_blocks {
            let call = Call { id: &string(id), tool: &string(tool) };
            if is_call {
                self.announce(call, payload, link.clone());
            } else {
                self.answer(
                    call,
                    Outcome { is_error: Some(is_true(is_error)), ..outcome(payload, None) },
                    link.clone(),
                );
            }
        }
    }

    fn say(&mut self, said: Entry, reply_id: &str) {
        if let Some(&index) = self.replies.get(reply_id).filter(|_| said.name == "assistant") {
            let entry = self.revise(index);
            append_line(&mut entry.text, said.text.into());
            append_line(&mut entry.thinking, said.thinking.into());
            return;
        }
        let index = self.add(said);
        if !reply_id.is_empty() {
            self.replies.insert(reply_id.into(), index);
        }
    }

    fn open_call(&mut self, call: Call, input: Option<Json>) -> usize {
        let input = input.map(string_or_json).unwrap_or_default();
        let index = self.add(Entry::new(Kind::ToolCall, known(call.tool), input));
        self.unended.add(index, call);
        self.unanswered.add(index, call);
        index
    }

    fn announce(&mut self, call: Call, input: Option<Json>, link: Option<Link>) {
        let index = self.open_call(call, input);
        self.entries[index].link = link;
        self.unstarted.add(index, call);
        self.anonymous.extend(call.id.is_empty().then_some(index));
    }

    fn close(&mut self, index: usize) {
        for waiting in [&mut self.unstarted, &mut self.unended, &mut self.unanswered] {
            waiting.remove(index);
        }
    }

    fn answer(&mut self, call: Call, outcome: Outcome, link: Option<Link>) {
        let found = self.unanswered.take(call);
        let index = found.unwrap_or_else(|| self.add(Entry::new(Kind::ToolResult, known(call.tool), "")));
        self.close(index);
        let entry = self.revise(index);
        let is_error = outcome.is_error.or(entry.outcome.as_ref().and_then(|ended| ended.is_error));
        entry.outcome = Some(Outcome { is_error, ..outcome });
        entry.link = entry.link.take().or(link);
    }

    fn tool_event(&mut self, kind: &str, event: Json) {
        #[rustfmt::skip]
        let [call_id, use_id, id, tool_name, name, tool, input, args, arguments, text, result, content, is_error] =
            event.pick([
                "toolCallId", "tool_use_id", "id", "toolName", "name", "tool", "input", "args", "arguments", "text",
                "result", "content", "isError",
            ]);
        let call = Call { id: &string(call_id.or(use_id).or(id)), tool: &string(tool_name.or(name).or(tool)) };
        let (input, output) = (input.or(args).or(arguments), text.or(result).or(content));
        let is_error = is_error.or_else(|| result?.field("isError"));
        if CALLS.contains(&kind) {
            match (self.unstarted.take(call), input) {
                (Some(index), Some(input)) => self.revise(index).text = string_or_json(input),
                (Some(_), None) => {}
                (None, _) => _ = self.open_call(call, input),
            }
        } else if RESULTS.contains(&kind) {
            self.answer(call, outcome(output, is_error), None);
        } else if let Some(index) = self.unended.take(call) {
            self.revise(index).outcome = Some(outcome(output, is_error));
        } else if output.is_some() {
            // The start is missing, as at the top of a tail. The result's message may still follow.
            let outcome = Some(outcome(output, is_error));
            let index = self.add(Entry { outcome, ..Entry::new(Kind::ToolResult, known(call.tool), "") });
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

/// A call or a result inside a message.
struct ToolBlock<'a> {
    is_call: bool,
    id: Option<Json<'a>>,
    tool: Option<Json<'a>>,
    payload: Option<Json<'a>>,
    is_error: Option<Json<'a>>,
}

/// Adds the text and the thinking to `said`, and returns the rest.
fn read_blocks<'a>(content: Option<Json<'a>>, said: &mut Entry) -> Vec<ToolBlock<'a>> {
    let mut tool_blocks = Vec::new();
    for block in content.map(Json::items).unwrap_or_default() {
        let [kind, text, thinking, id, use_id, tool, arguments, input, inner, is_error] = block.pick([
            "type",
            "text",
            "thinking",
            "id",
            "tool_use_id",
            "name",
            "arguments",
            "input",
            "content",
            "is_error",
        ]);
        match &*string(kind) {
            "thinking" => append_line(&mut said.thinking, string(thinking)),
            "image" => append_line(&mut said.text, "[image]".into()),
            kind if CALLS.contains(&kind) || RESULTS.contains(&kind) => tool_blocks.push(ToolBlock {
                is_call: CALLS.contains(&kind),
                id: use_id.or(id),
                tool,
                payload: arguments.or(input).or(inner),
                is_error,
            }),
            _ => append_line(&mut said.text, string(text.or(inner))),
        }
    }
    tool_blocks
}

fn outcome(output: Option<Json>, is_error: Option<Json>) -> Outcome {
    Outcome { text: output.map(text_in).unwrap_or_default(), is_error: is_error.and_then(Json::as_bool) }
}

fn known(tool: &str) -> &str {
    if tool.is_empty() { "unknown" } else { tool }
}
