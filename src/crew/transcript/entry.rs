//! One entry of a transcript, and the shape in which pi-crew lists it.

use std::borrow::Cow;
use std::ops::Deref;
use std::sync::OnceLock;

use serde::Serialize;

use super::content::text_in;
use crate::value::{Json, shorten};

const SUMMARY_UNITS: usize = 120;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Message,
    ToolCall,
    /// A result whose call is not in the transcript.
    ToolResult,
    #[default]
    System,
}

/// Where the work that an entry started is recorded.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Link {
    /// A stored session.
    Session(String),
    /// A Claude Code subagent with a file of its own.
    Subagent(String),
    /// A Claude Code subagent whose lines are in this same file.
    Thread(String),
    /// A task of a crew's run.
    Task(String),
}

/// Outputs are most of a transcript and few are ever looked at, so each stays JSON until then.
#[derive(Debug, Clone)]
pub struct Output {
    json: Box<str>,
    decoded: OnceLock<String>,
}

#[derive(Debug, Clone)]
pub struct Outcome {
    pub text: Output,
    /// pi-crew's stored transcripts do not say.
    pub is_error: Option<bool>,
}

#[derive(Debug, Clone, Default)]
pub struct Entry {
    pub kind: Kind,
    /// The role, the tool, or the type of a system line.
    pub name: String,
    /// What was said, or a call's input.
    pub text: String,
    pub thinking: String,
    /// A tool's result, or the error that ended a reply.
    pub outcome: Option<Outcome>,
    /// Epoch milliseconds.
    pub time: Option<f64>,
    pub link: Option<Link>,
    /// Goes up when a later line changes the entry.
    pub revision: u32,
}

/// What `parseTranscriptEntries` returns.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Listed<'a> {
    id: usize,
    #[serde(rename = "type")]
    kind: Kind,
    #[serde(skip_serializing_if = "Option::is_none")]
    role: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_name: Option<&'a str>,
    summary: String,
    pub content: String,
    expanded: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    timestamp: Option<serde_json::Number>,
    #[serde(skip_serializing_if = "Option::is_none")]
    link: Option<&'a Link>,
}

impl Deref for Output {
    type Target = str;

    fn deref(&self) -> &str {
        self.decoded.get_or_init(|| text_in(Json::trusted(&self.json)))
    }
}

impl Outcome {
    pub(super) fn new(output: Option<Json>, is_error: Option<bool>) -> Self {
        Self { text: Output { json: output.map_or("null", Json::text).into(), decoded: OnceLock::new() }, is_error }
    }

    pub fn sign(&self) -> &'static str {
        if self.is_error == Some(true) { "✗" } else { "✓" }
    }

    /// Where the transcript does not say, the last line that pi's shell tool adds does.
    pub fn has_failed(&self) -> bool {
        let text = &self.text;
        let end = &text[text.floor_char_boundary(text.len().saturating_sub(64))..];
        let last_line = || end.trim_end().lines().next_back().unwrap_or_default();
        self.is_error.unwrap_or_else(|| last_line().starts_with("Command exited with code "))
    }
}

impl Entry {
    pub fn new(kind: Kind, name: impl Into<String>, text: impl Into<String>) -> Self {
        Self { kind, name: name.into(), text: text.into(), ..Self::default() }
    }

    pub fn icon(&self) -> &'static str {
        match (self.kind, self.name.as_str()) {
            (Kind::Message, "assistant") => "🤖",
            (Kind::Message, "user") => "👤",
            (Kind::Message, _) => "💬",
            (Kind::ToolCall, _) => "🔧",
            (Kind::ToolResult, _) => self.outcome.as_ref().map_or("✓", Outcome::sign),
            (Kind::System, _) => "⚙",
        }
    }

    /// The text that stands for the entry when there is room for one line.
    pub fn gist(&self) -> &str {
        let outcome = self.outcome.as_ref().filter(|_| self.kind != Kind::ToolCall).map_or("", |outcome| &outcome.text);
        [&self.text, outcome, &self.thinking].into_iter().find(|text| !text.trim_start().is_empty()).unwrap_or("")
    }

    fn listed(&self, id: usize) -> Listed<'_> {
        let whole = |time: f64| (time.fract() == 0.0).then(|| serde_json::Number::from(time as i64));
        Listed {
            id,
            kind: self.kind,
            role: (self.kind == Kind::Message).then_some(&self.name),
            tool_name: matches!(self.kind, Kind::ToolCall | Kind::ToolResult).then_some(&self.name),
            summary: self.summary(),
            content: self.content(),
            expanded: false,
            timestamp: self.time.and_then(|time| whole(time).or(serde_json::Number::from_f64(time))),
            link: self.link.as_ref(),
        }
    }

    fn summary(&self) -> String {
        let gist = one_line(self.gist(), SUMMARY_UNITS);
        let summary = match (self.name.as_str(), gist.is_empty()) {
            ("", _) => gist,
            (name, true) => format!("{} {name}", self.icon()),
            (name, false) => format!("{} {name}: {gist}", self.icon()),
        };
        // JavaScript counts an emoji as two.
        let excess = summary.chars().take(SUMMARY_UNITS).filter(|c| c.len_utf16() > 1).count();
        shorten(&summary, (SUMMARY_UNITS - excess).max(SUMMARY_UNITS / 2))
    }

    fn content(&self) -> String {
        let Self { name, text, outcome, .. } = self;
        fn or<'a>(text: &'a str, absent: &'a str) -> &'a str {
            if text.is_empty() { absent } else { text }
        }
        let output = or(outcome.as_ref().map_or("", |outcome| &outcome.text), "(no output)");
        match (self.kind, outcome) {
            (Kind::Message, None) => format!("[{}]:\n{}", capitalized(name), or(self.gist(), "(empty)")),
            (Kind::Message, Some(_)) => format!("[{}]:\n{}", capitalized(name), format!("{text}\n{output}").trim()),
            (Kind::ToolCall, None) => format!("[Tool Call: {name}]\n{}\n[No result yet]", or(text, "(no input)")),
            (Kind::ToolCall, Some(outcome)) => {
                format!("[Tool Call: {name}]\n{}\n[Result {}]\n{output}", or(text, "(no input)"), outcome.sign())
            }
            (Kind::ToolResult, Some(Outcome { is_error: Some(true), .. })) => {
                format!("[Tool Result: {name} (error)]\n{output}")
            }
            (Kind::ToolResult, _) => format!("[Tool Result: {name}]\n{output}"),
            (Kind::System, _) => or(text, name).into(),
        }
    }
}

pub fn listed(entries: &[Entry]) -> Vec<Listed<'_>> {
    entries.iter().enumerate().map(|(id, entry)| entry.listed(id)).collect()
}

/// [`shorten`], in time that does not depend on the text's length.
pub fn one_line(text: &str, limit: usize) -> String {
    let text = text.trim_start();
    shorten(&text[..text.floor_char_boundary(16 * limit)], limit)
}

pub(super) fn capitalized(word: &str) -> Cow<'_, str> {
    let mut rest = word.chars();
    rest.next().map_or(word.into(), |first| first.to_uppercase().chain(rest).collect())
}
