//! The event and the one-line summary of a message's checkpoint.

use std::path::Path;

use super::{Message, Role, ToolCall};
use crate::store::{Meta, event};
use crate::value::shorten;

const SUMMARY_CHARS: usize = 120;

/// `call` is the tool call that a result answers.
pub(super) fn describe(message: &Message, call: Option<&ToolCall>, cwd: &str) -> Meta {
    let Message { role, stop_reason, preview, calls, is_error, .. } = message;
    let with_preview = |lead: &str| if preview.is_empty() { lead.into() } else { format!("{lead}: {preview}") };
    let or_else = |fallback: &str| if preview.is_empty() { fallback.into() } else { preview.clone() };
    let (event, summary) = match role {
        Role::User => (event::DECISION, or_else("Prompt")),
        _ if stop_reason == "aborted" => (event::INTERRUPT, "Aborted".into()),
        Role::Assistant if stop_reason == "error" => (event::ERROR, with_preview("Model error")),
        Role::Assistant if calls.is_empty() => (event::AGENT_COMPLETE, or_else("Finished")),
        Role::Assistant => {
            (event::NODE_COMPLETE, calls.iter().map(|call| call.describe(cwd)).collect::<Vec<_>>().join(", "))
        }
        Role::ToolResult => {
            let call = call.or(message.answers.as_ref()).map(|call| call.describe(cwd)).unwrap_or_default();
            let call = shorten(&call, SUMMARY_CHARS / 2);
            if *is_error {
                (event::ERROR, with_preview(&format!("{call} failed")))
            } else {
                (event::NODE_COMPLETE, format!("{call} ✓"))
            }
        }
        Role::Other(role) => (
            event::NODE_COMPLETE,
            with_preview(match role.as_str() {
                "compactionSummary" => "Compacted the context",
                "branchSummary" => "Summarised a branch",
                "bashExecution" => "Shell",
                "custom" => "Note",
                "system" => "System prompt",
                other => other,
            }),
        ),
    };
    Meta::with_summary(event, &shorten(&summary, SUMMARY_CHARS))
}

impl ToolCall {
    /// `edit src/cart.ts`, or `bash: npm test`.
    pub fn describe(&self, cwd: &str) -> String {
        let name = if self.name.is_empty() { "tool" } else { &self.name };
        match &self.path {
            _ if !self.subject.is_empty() => {
                format!("{name}: {}", self.subject.strip_prefix(&format!("cd {cwd} && ")).unwrap_or(&self.subject))
            }
            Some(path) => {
                let inside =
                    Path::new(path).strip_prefix(cwd).ok().and_then(Path::to_str).filter(|inside| !inside.is_empty());
                format!("{name} {}", inside.unwrap_or(path))
            }
            None => name.into(),
        }
    }
}
