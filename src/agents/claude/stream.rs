//! The lines of `claude -p --output-format stream-json --verbose`, as they arrive.

use super::convert::{Entry, Reply};
use crate::Result;
use crate::agents::{Item, Role};

/// The main agent's messages in a stream.
///
/// A reply can go on after its first tool results, so it and they are held until the next reply, a prompt or the
/// `result` line shows that the turn is over.
#[derive(Default)]
pub struct Stream {
    reply: Option<Reply>,
    results: Vec<Item>,
    /// Each `result` line gives the cost of the whole run so far.
    cost: f64,
}

impl Stream {
    /// The messages that this line completes. A `result` line's cost comes as `other_usage` of the last.
    pub fn push(&mut self, line: &str) -> Result<Vec<Item>> {
        let entry = Entry::parse(line)?;
        if entry.parent_call.is_some() {
            return Ok(Vec::new());
        }
        let mut complete = Vec::new();
        match entry.kind.as_str() {
            "assistant" => match (Reply::parse(&entry)?, &mut self.reply) {
                (part, Some(reply)) if part.id.is_some() && part.id == reply.id => reply.extend(part),
                (part, _) => {
                    complete = self.finish()?;
                    self.reply = Some(part);
                }
            },
            "user" => {
                let calls = self.reply.as_ref().map_or(&[][..], |reply| &reply.calls);
                let tool_of = |call: &str| calls.iter().find(|(id, _)| id == call).map(|(_, tool)| tool.clone());
                let items = entry.user_items(tool_of, None)?;
                let is_prompt = items.iter().any(|item| item.message.role == Role::User);
                self.results.extend(items);
                if is_prompt {
                    complete = self.finish()?;
                }
            }
            "result" => {
                complete = self.finish()?;
                if let Some((last, total)) = complete.last_mut().zip(entry.total_cost) {
                    last.other_usage.cost = (total - std::mem::replace(&mut self.cost, total)).max(0.0);
                }
            }
            _ => {}
        }
        Ok(complete)
    }

    /// What is still held. Call it when the stream ends.
    pub fn finish(&mut self) -> Result<Vec<Item>> {
        let reply = self.reply.take().map(Reply::into_item).transpose()?;
        Ok(reply.into_iter().chain(self.results.drain(..)).collect())
    }
}
