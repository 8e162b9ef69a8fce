//! What a stream comes to.

use serde::Serialize;

use crate::agents::Usage;
use crate::value::{Json, Scanner};

const CUT_OFF: &str = "The stream ended before the agent had finished";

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
    /// A call shows in its reply and again when it starts, but a stream may hold only one of the two.
    #[serde(skip)]
    calls_asked: usize,
    #[serde(skip)]
    calls_started: usize,
}

/// The parts of an assistant's message that a summary needs, as JSON text.
#[derive(Default)]
struct Reply<'a> {
    texts: Vec<&'a str>,
    calls: usize,
    usage: &'a str,
    stop_reason: &'a str,
    error: &'a str,
}

impl Summary {
    /// Whether the error is only that the stream stopped short, which leaves the cause to the agent's exit status.
    pub fn is_cut_off(&self) -> bool {
        self.error.as_deref() == Some(CUT_OFF)
    }

    pub(super) fn cut_off(&mut self) {
        self.error.get_or_insert_with(|| CUT_OFF.into());
    }

    pub(super) fn add_started_call(&mut self) {
        self.calls_started += 1;
        self.tool_calls = self.calls_asked.max(self.calls_started);
    }

    /// Takes in an assistant's message, and tells whether it calls tools.
    pub(super) fn add_reply(&mut self, message: &str) -> bool {
        let Reply { texts, calls, usage, stop_reason, error } = Reply::scan(message).unwrap_or_default();
        let decode = |text| Json::parse(text).ok()?.as_str().filter(|text| !text.trim().is_empty());
        let texts: Vec<_> = texts.into_iter().filter_map(decode).collect();
        if !texts.is_empty() {
            self.final_text = texts.join("\n");
        }
        self.usage += Json::parse(usage).map(Usage::parse).unwrap_or_default();
        self.calls_asked += calls;
        self.tool_calls = self.calls_asked.max(self.calls_started);
        // A reply that succeeds after a retry clears the error.
        let failure = match stop_reason {
            r#""error""# => Some("The model call failed"),
            r#""aborted""# => Some("The run was aborted"),
            _ => None,
        };
        self.error = failure.map(|fallback| decode(error).unwrap_or(fallback.into()).into_owned());
        calls > 0
    }
}

impl<'a> Reply<'a> {
    fn scan(message: &'a str) -> Option<Self> {
        let mut reply = Self::default();
        Scanner::whole_object(message, |scanner, key| match key {
            "content" => reply.scan_content(scanner),
            "usage" => scanner.skip().map(|usage| reply.usage = usage),
            "stopReason" => scanner.skip().map(|reason| reply.stop_reason = reason),
            "errorMessage" => scanner.skip().map(|error| reply.error = error),
            _ => scanner.skip().map(drop),
        })?;
        Some(reply)
    }

    fn scan_content(&mut self, scanner: &mut Scanner<'a>) -> Option<()> {
        let content = scanner.items(|scanner| {
            let block = scanner.fields(|scanner, key| {
                match (key, scanner.skip()?) {
                    ("text", text) => self.texts.push(text),
                    ("type", r#""toolCall""#) => self.calls += 1,
                    _ => {}
                }
                Some(())
            });
            block.map(drop)
        })?;
        self.texts.extend(content.starts_with('"').then_some(content));
        Some(())
    }
}
