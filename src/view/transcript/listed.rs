//! An entry in the shape in which pi-crew lists it.

use serde::Serialize;
use ts_rs::TS;

use crate::conversation::{Entry, Kind, Link, Outcome};
use crate::crew::log::capitalized;
use crate::time::Time;
use crate::value::shorten;

const SUMMARY_UNITS: usize = 120;

/// A message, a tool call with its result, or any other line of a transcript.
#[derive(Serialize, TS)]
#[serde(rename_all = "camelCase")]
#[ts(rename = "TranscriptEntry", optional_fields)]
pub struct Listed {
    /// Its index.
    id: usize,
    /// A `tool_result` is one whose call is not in the transcript.
    #[serde(rename = "type")]
    kind: Kind,
    #[serde(skip_serializing_if = "Option::is_none")]
    role: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_name: Option<String>,
    /// One line of at most 120 characters.
    summary: String,
    pub content: String,
    expanded: bool,
    /// Epoch milliseconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    timestamp: Option<i64>,
    /// Where the subagent or worker that it started is recorded.
    #[serde(skip_serializing_if = "Option::is_none")]
    link: Option<Link>,
}

pub fn listed(entries: &[Entry]) -> Vec<Listed> {
    let list = |(id, entry): (usize, &Entry)| Listed {
        id,
        kind: entry.kind,
        role: (entry.kind == Kind::Message).then(|| entry.name.clone()),
        tool_name: matches!(entry.kind, Kind::ToolCall | Kind::ToolResult).then(|| entry.name.clone()),
        summary: summary(entry),
        content: content(entry),
        expanded: false,
        timestamp: entry.time.map(Time::millis),
        link: entry.link.clone(),
    };
    entries.iter().enumerate().map(list).collect()
}

pub(super) fn icon(entry: &Entry) -> &'static str {
    match (entry.kind, entry.name.as_str()) {
        (Kind::Message, "assistant") => "🤖",
        (Kind::Message, "user") => "👤",
        (Kind::Message, _) => "💬",
        (Kind::ToolCall, _) => "🔧",
        (Kind::ToolResult, _) => entry.outcome.as_ref().map_or("✓", sign),
        (Kind::System, _) => "⚙",
    }
}

fn sign(outcome: &Outcome) -> &'static str {
    if outcome.has_failed { "✗" } else { "✓" }
}

fn summary(entry: &Entry) -> String {
    let gist = one_line(entry.gist(), SUMMARY_UNITS);
    let summary = match (entry.name.as_str(), gist.is_empty()) {
        ("", _) => gist,
        (name, true) => format!("{} {name}", icon(entry)),
        (name, false) => format!("{} {name}: {gist}", icon(entry)),
    };
    // JavaScript counts an emoji as two.
    let excess = summary.chars().take(SUMMARY_UNITS).filter(|c| c.len_utf16() > 1).count();
    shorten(&summary, (SUMMARY_UNITS - excess).max(SUMMARY_UNITS / 2))
}

fn content(entry: &Entry) -> String {
    let Entry { name, text, outcome, .. } = entry;
    fn or<'a>(text: &'a str, absent: &'a str) -> &'a str {
        if text.is_empty() { absent } else { text }
    }
    let output = or(outcome.as_ref().map_or("", |outcome| &outcome.text), "(no output)");
    match (entry.kind, outcome) {
        (Kind::Message, None) => format!("[{}]:\n{}", capitalized(name), or(entry.gist(), "(empty)")),
        (Kind::Message, Some(_)) => format!("[{}]:\n{}", capitalized(name), format!("{text}\n{output}").trim()),
        (Kind::ToolCall, None) => format!("[Tool Call: {name}]\n{}\n[No result yet]", or(text, "(no input)")),
        (Kind::ToolCall, Some(outcome)) => {
            format!("[Tool Call: {name}]\n{}\n[Result {}]\n{output}", or(text, "(no input)"), sign(outcome))
        }
        (Kind::ToolResult, Some(Outcome { has_failed: true, .. })) => {
            format!("[Tool Result: {name} (error)]\n{output}")
        }
        (Kind::ToolResult, _) => format!("[Tool Result: {name}]\n{output}"),
        (Kind::System, _) => or(text, name).into(),
    }
}

/// [`shorten`], in time that does not depend on the text's length.
pub(super) fn one_line(text: &str, limit: usize) -> String {
    let text = text.trim_start();
    shorten(&text[..text.floor_char_boundary(16 * limit)], limit)
}
