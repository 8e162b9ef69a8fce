//! Claude Code's lines to messages in pi's shape. Text is copied as it was written, never decoded.

use std::fmt::Write;

use crate::agents::message::time_of;
use crate::agents::{Item, Message, Usage};
use crate::time::Time;
use crate::value::{Json, Kind, is_true, text_of, to_json};
use crate::{Result, bail};

/// How the lines start that have a person's role but were written by Claude Code.
const NOTES: [&str; 6] = [
    "<local-command-",
    "<bash-stdout>",
    "<bash-stderr>",
    "<task-notification>",
    "<system-reminder>",
    "<user-memory-input>",
];

/// The fields of a line, under a transcript's names or the stream's.
pub(super) struct Entry<'a> {
    pub kind: String,
    pub uuid: Option<String>,
    /// `Some(None)` at the root of a tree. The stream has no tree.
    pub parent: Option<Option<String>>,
    pub session_id: Option<String>,
    pub time: Option<Time>,
    pub cwd: Option<Json<'a>>,
    pub is_sidechain: bool,
    pub agent_id: Option<String>,
    /// In the stream: the call that started the subagent that speaks.
    pub parent_call: Option<String>,
    /// What the whole run has cost, on the stream's `result` line.
    pub total_cost: Option<f64>,
    /// The size of the context, on the line that marks a compaction.
    pub compacted_tokens: Option<Option<u64>>,
    pub tool_details: Option<Json<'a>>,
    message: Option<Json<'a>>,
    is_meta: bool,
    is_summary: bool,
    is_error: bool,
}

/// One reply of the model, which spans lines.
#[derive(Default)]
pub(super) struct Reply {
    pub id: Option<String>,
    /// The id and the tool of each call.
    pub calls: Vec<(String, String)>,
    blocks: Vec<String>,
    model: Option<String>,
    usage: Usage,
    is_cut_off: bool,
    is_error: bool,
    started_at: Option<Time>,
    written_at: Option<Time>,
}

fn count(json: Option<Json>) -> Option<u64> {
    json?.as_f64().map(|number| number as u64)
}

impl<'a> Entry<'a> {
    pub fn parse(text: &'a str) -> Result<Self> {
        #[rustfmt::skip]
        let [
            kind, subtype, uuid, parent, logical_parent, session, stream_session, time, cwd, is_sidechain, agent_id,
            parent_call, cost, compaction, stream_compaction, details, stream_details, message, is_meta, is_synthetic,
            is_summary, is_error, stream_error,
        ] = Json::parse_fields(text, [
            "type", "subtype", "uuid", "parentUuid", "logicalParentUuid", "sessionId", "session_id", "timestamp", "cwd",
            "isSidechain", "agentId", "parent_tool_use_id", "total_cost_usd", "compactMetadata", "compact_metadata",
            "toolUseResult", "tool_use_result", "message", "isMeta", "isSynthetic", "isCompactSummary",
            "isApiErrorMessage", "error",
        ])?;
        let Some(kind) = text_of(kind) else { bail!(InvalidTranscript, "The line has no type") };
        let is_compaction = text_of(subtype).is_some_and(|subtype| subtype == "compact_boundary");
        let tokens_before = || {
            let [tokens, stream_tokens] = compaction.or(stream_compaction)?.pick(["preTokens", "pre_tokens"]);
            count(tokens.or(stream_tokens))
        };
        Ok(Self {
            kind,
            uuid: text_of(uuid),
            // A compaction starts a new tree, but the run goes on.
            parent: if is_compaction { text_of(logical_parent).map(Some) } else { parent.map(|id| text_of(Some(id))) },
            session_id: text_of(session.or(stream_session)).filter(|id| !id.is_empty()),
            time: time_of(time),
            cwd,
            is_sidechain: is_true(is_sidechain),
            agent_id: text_of(agent_id),
            parent_call: text_of(parent_call),
            total_cost: cost.and_then(Json::as_f64).filter(|cost| cost.is_finite()),
            compacted_tokens: is_compaction.then(tokens_before),
            tool_details: details.or(stream_details),
            message,
            is_meta: is_true(is_meta) || is_true(is_synthetic),
            is_summary: is_true(is_summary),
            is_error: is_true(is_error) || text_of(stream_error).is_some(),
        })
    }

    fn message(&self) -> Result<Json<'a>> {
        match self.message {
            Some(message) if message.kind() == Kind::Object => Ok(message),
            _ => bail!(InvalidTranscript, "The entry has no message"),
        }
    }

    /// What a `user` line holds: tool results, then a prompt or a note.
    pub fn user_items(
        &self,
        tool_of: impl Fn(&str) -> Option<String>,
        tokens_before: Option<u64>,
    ) -> Result<Vec<Item>> {
        let Some(content) = self.message()?.field("content") else {
            bail!(InvalidTranscript, "The message has no content")
        };
        let (mut items, mut blocks, mut text) = (Vec::new(), Vec::new(), None);
        if content.kind() == Kind::String {
            blocks.push(text_block(content));
            text = Some(content);
        }
        for block in content.items() {
            let [call, output, is_error, own_text] = block.pick(["tool_use_id", "content", "is_error", "text"]);
            match text_of(call) {
                Some(call) => items.push(
                    Fields::new("toolResult")
                        .with("toolCallId", Some(&call))
                        .with("toolName", Some(tool_of(&call).unwrap_or_default()))
                        .blocks(&output.map(convert_content).unwrap_or_default())
                        .with("isError", Some(is_true(is_error)))
                        .finish(Some(&call), self.time)?,
                ),
                None => {
                    text = text.or(own_text);
                    blocks.push(convert_block(block).0);
                }
            }
        }
        if !blocks.is_empty() {
            items.push(self.said(text, &blocks, tokens_before).finish(self.uuid.as_deref(), self.time)?);
        }
        Ok(items)
    }

    fn said(&self, text: Option<Json>, blocks: &[String], tokens_before: Option<u64>) -> Fields {
        let start = text.and_then(|text| text.start_of_str(64)).unwrap_or_default();
        let starts = |prefix: &str| start.trim_start().starts_with(prefix);
        let whole = || text_of(text).unwrap_or_default();
        let command = || {
            let whole = whole();
            let typed = format!("{} {}", inside(&whole, "command-name"), inside(&whole, "command-args"));
            [format!(r#"{{"type":"text","text":{}}}"#, to_json(typed.trim()))]
        };
        let custom = |kind: &str| Fields::new("custom").with("customType", Some(kind)).with("display", Some(true));
        if self.is_summary {
            Fields::new("compactionSummary")
                .with("summary", Some(whole()))
                .with("tokensBefore", tokens_before.or(Some(0)))
        } else if self.is_meta || NOTES.into_iter().any(starts) {
            custom("note").blocks(blocks)
        } else if starts("[Request interrupted by user") {
            custom("interrupt").blocks(blocks).with("stopReason", Some("aborted"))
        } else if starts("<bash-input>") {
            // Its output is on a line of its own.
            Fields::new("bashExecution").with("command", Some(inside(&whole(), "bash-input"))).with("output", Some(""))
        } else if starts("<command-name>") {
            custom("command").blocks(&command())
        } else if starts("<command-message>") {
            // Unlike /clear or /exit, a command that starts with its message is a prompt for the model.
            Fields::new("user").blocks(&command())
        } else {
            Fields::new("user").blocks(blocks)
        }
    }
}

impl Reply {
    /// The part of a reply that an `assistant` line holds.
    pub fn parse(entry: &Entry) -> Result<Self> {
        let [id, model, content, usage, stop_reason] =
            entry.message()?.pick(["id", "model", "content", "usage", "stop_reason"]);
        let names = ["input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"];
        let [input, output, cache_read, cache_write] =
            usage.map(|usage| usage.pick(names)).unwrap_or_default().map(|tokens| count(tokens).unwrap_or(0));
        let mut reply = Self {
            id: text_of(id),
            // Claude Code's own notices, such as an API error, name no real model.
            model: text_of(model).filter(|model| model != "<synthetic>"),
            usage: Usage { input, output, cache_read, cache_write, cost: 0.0 },
            is_cut_off: text_of(stop_reason).is_some_and(|reason| reason == "max_tokens"),
            is_error: entry.is_error,
            started_at: entry.time,
            written_at: entry.time,
            ..Self::default()
        };
        reply.blocks.extend(content.filter(|content| content.kind() == Kind::String).map(text_block));
        for (block, call) in content.map(Json::items).unwrap_or_default().into_iter().map(convert_block) {
            reply.blocks.push(block);
            reply.calls.extend(call);
        }
        Ok(reply)
    }

    /// Every line repeats the usage so far, so the last one counts.
    pub fn extend(&mut self, later: Self) {
        self.blocks.extend(later.blocks);
        self.calls.extend(later.calls);
        if later.usage != Usage::default() {
            self.usage = later.usage;
        }
        self.is_cut_off |= later.is_cut_off;
        self.is_error |= later.is_error;
        self.written_at = later.written_at.or(self.written_at);
    }

    pub fn blocks(&self) -> impl Iterator<Item = Json<'_>> {
        self.blocks.iter().map(|block| Json::trusted(block))
    }

    pub fn into_item(self) -> Result<Item> {
        let Usage { input, output, cache_read, cache_write, .. } = self.usage;
        let total = [input, output, cache_read, cache_write].into_iter().fold(0, u64::saturating_add);
        let usage = format!(
            r#"{{"input":{input},"output":{output},"cacheRead":{cache_read},"cacheWrite":{cache_write},"totalTokens":{total},"cost":{{"total":0}}}}"#
        );
        let stop_reason = match () {
            _ if self.is_error => "error",
            _ if !self.calls.is_empty() => "toolUse",
            _ if self.is_cut_off => "length",
            _ => "stop",
        };
        let item = Fields::new("assistant")
            .blocks(&self.blocks)
            .with("provider", Some("anthropic"))
            .with("model", self.model)
            .raw("usage", &usage)
            .with("stopReason", Some(stop_reason))
            .finish(self.id.as_deref(), self.started_at)?;
        Ok(Item { written_at: self.written_at, ..item })
    }
}

/// A message's JSON text, a field at a time.
struct Fields(String);

impl Fields {
    fn new(role: &str) -> Self {
        Self(format!(r#"{{"role":"{role}""#))
    }

    fn raw(mut self, name: &str, json: &str) -> Self {
        _ = write!(self.0, r#","{name}":{json}"#);
        self
    }

    fn with(self, name: &str, value: Option<impl serde::Serialize>) -> Self {
        match value {
            Some(value) => self.raw(name, &to_json(&value)),
            None => self,
        }
    }

    fn blocks(self, blocks: &[String]) -> Self {
        self.raw("content", &format!("[{}]", blocks.join(",")))
    }

    fn finish(self, id: Option<&str>, time: Option<Time>) -> Result<Item> {
        let text = self.with("timestamp", time.map(Time::millis)).with("claudeId", id).0 + "}";
        Message::parse(Json::trusted(&text)).map(Item::from)
    }
}

fn text_block(text: Json) -> String {
    format!(r#"{{"type":"text","text":{}}}"#, text.text())
}

fn convert_content(content: Json) -> Vec<String> {
    match content.kind() {
        Kind::String => vec![text_block(content)],
        _ => content.items().into_iter().map(|block| convert_block(block).0).collect(),
    }
}

/// The block in pi's shape, and for a call its id and tool. A kind that pi lacks stays as it is.
fn convert_block(block: Json) -> (String, Option<(String, String)>) {
    let [kind, id, name, input, thinking, signature, source] =
        block.pick(["type", "id", "name", "input", "thinking", "signature", "source"]);
    let text = |json: Option<Json<'_>>, missing: &str| json.map_or(missing, Json::text).to_owned();
    let string = |json| text(json, r#""""#);
    match (text_of(kind).as_deref(), source.map(|source| source.pick(["data", "media_type"]))) {
        (Some("tool_use"), _) => (
            format!(
                r#"{{"type":"toolCall","id":{},"name":{},"arguments":{}}}"#,
                string(id),
                string(name),
                text(input, "{}")
            ),
            Some((text_of(id).unwrap_or_default(), text_of(name).unwrap_or_default())),
        ),
        (Some("thinking"), _) => (
            format!(
                r#"{{"type":"thinking","thinking":{},"thinkingSignature":{}}}"#,
                string(thinking),
                string(signature)
            ),
            None,
        ),
        (Some("image"), Some([Some(data), format])) => {
            (format!(r#"{{"type":"image","data":{},"mimeType":{}}}"#, data.text(), string(format)), None)
        }
        _ => (block.text().into(), None),
    }
}

/// What stands between `<tag>` and `</tag>`.
fn inside<'a>(text: &'a str, tag: &str) -> &'a str {
    let after = text.split_once(&format!("<{tag}>")).map_or("", |(_, after)| after);
    after.rsplit_once(&format!("</{tag}>")).map_or(after, |(inside, _)| inside)
}
