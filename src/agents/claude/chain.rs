//! One agent's lines as a tree of messages.
//!
//! The lines' own tree will not do: a reply spans lines, and parallel tool results hang off them as siblings. So the
//! tree is one of turns, each a prompt or a reply with the results and notes that belong to it.

use std::collections::HashMap;

use super::convert::{Entry, Reply};
use crate::Result;
use crate::agents::{Item, Role, Transcript};
use crate::time::Time;
use crate::value::text_of;

enum Part {
    /// Later lines may add to it.
    Reply(Reply),
    Whole(Box<Item>),
}

struct Turn {
    /// Its last part.
    end: usize,
    is_followed: bool,
}

struct Call {
    tool: String,
    turn: usize,
    /// Its reply, and its result if there is one.
    parts: Vec<usize>,
}

#[derive(Default)]
pub(super) struct Chain {
    /// The subagent that each finished `Task` call names, and the call.
    pub subagents: Vec<(String, String)>,
    /// Each with its parent.
    parts: Vec<(Option<usize>, Part)>,
    turns: Vec<Turn>,
    turn_of_line: HashMap<String, Option<usize>>,
    /// The turn and the part of each reply.
    replies: HashMap<String, (usize, usize)>,
    calls: HashMap<String, Call>,
    links: HashMap<usize, String>,
    last_turn: Option<usize>,
    leaf_turn: Option<usize>,
    tokens_before: Option<u64>,
    cost: f64,
    started_at: Option<Time>,
    cwd: Option<String>,
}

fn starts_subagent(tool: &str) -> bool {
    matches!(tool, "Task" | "Agent")
}

impl Chain {
    pub fn is_empty(&self) -> bool {
        self.parts.is_empty()
    }

    pub fn has_line(&self, uuid: &str) -> bool {
        self.turn_of_line.contains_key(uuid)
    }

    pub fn add(&mut self, entry: &Entry) -> Result<()> {
        // A resumed session may repeat its history.
        if entry.uuid.as_ref().is_some_and(|uuid| self.has_line(uuid)) {
            return Ok(());
        }
        let mut turn = match &entry.parent {
            Some(None) => None,
            // A parent that is missing must not cut off the history before it.
            Some(Some(parent)) => self.turn_of_line.get(parent).copied().unwrap_or(self.last_turn),
            None => self.last_turn,
        };
        match entry.kind.as_str() {
            "assistant" => turn = Some(self.add_reply(turn, Reply::parse(entry)?)),
            "user" => {
                let tool_of = |call: &str| self.calls.get(call).map(|call| call.tool.clone());
                for item in entry.user_items(tool_of, self.tokens_before)? {
                    turn = Some(self.add_item(turn, item, entry));
                }
            }
            _ => {}
        }
        if matches!(entry.kind.as_str(), "assistant" | "user") {
            self.leaf_turn = turn;
        }
        if let Some(uuid) = &entry.uuid {
            self.turn_of_line.insert(uuid.clone(), turn);
        }
        self.last_turn = turn.or(self.last_turn);
        self.tokens_before = entry.compacted_tokens.unwrap_or(self.tokens_before);
        self.cost = entry.total_cost.unwrap_or(self.cost);
        self.started_at = self.started_at.or(entry.time);
        self.cwd = self.cwd.take().or_else(|| text_of(entry.cwd));
        Ok(())
    }

    fn add_reply(&mut self, after: Option<usize>, reply: Reply) -> usize {
        let known = reply.id.as_ref().and_then(|id| self.replies.get(id)).copied();
        let (turn, part) = known.unwrap_or((self.turns.len(), self.parts.len()));
        self.calls.extend(
            reply.calls.iter().map(|(id, tool)| (id.clone(), Call { tool: tool.clone(), turn, parts: vec![part] })),
        );
        self.replies.extend(reply.id.clone().map(|id| (id, (turn, part))));
        match self.parts.get_mut(part) {
            Some((_, Part::Reply(earlier))) => earlier.extend(reply),
            _ => _ = self.start_turn(after, Part::Reply(reply)),
        }
        turn
    }

    fn add_item(&mut self, after: Option<usize>, item: Item, entry: &Entry) -> usize {
        let mut turn = after;
        if let Some(answered) = &item.message.answers
            && let Some(call) = self.calls.get_mut(&answered.id)
        {
            call.parts.push(self.parts.len());
            // A result that comes after its turn is over stays where it was written.
            turn = if self.turns[call.turn].is_followed { self.last_turn } else { Some(call.turn) };
            let details = entry.tool_details.filter(|_| starts_subagent(&call.tool));
            let subagent = text_of(details.and_then(|details| details.field("agentId")));
            self.subagents.extend(subagent.map(|subagent| (subagent, answered.id.clone())));
        }
        let is_prompt = item.message.role == Role::User;
        let part = Part::Whole(Box::new(item));
        match turn.filter(|turn| !is_prompt && !self.turns[*turn].is_followed) {
            Some(turn) => {
                let parent = std::mem::replace(&mut self.turns[turn].end, self.parts.len());
                self.parts.push((Some(parent), part));
                turn
            }
            None => self.start_turn(turn, part),
        }
    }

    fn start_turn(&mut self, after: Option<usize>, part: Part) -> usize {
        let parent = after.map(|after| {
            self.turns[after].is_followed = true;
            self.turns[after].end
        });
        self.turns.push(Turn { end: self.parts.len(), is_followed: false });
        self.parts.push((parent, part));
        self.turns.len() - 1
    }

    /// The calls that start a subagent: the id, the prompt and the description of each.
    pub fn tasks(&self) -> Vec<(String, Option<String>, Option<String>)> {
        let replies = self.parts.iter().filter_map(|(_, part)| match part {
            Part::Reply(reply) if reply.calls.iter().any(|(_, tool)| starts_subagent(tool)) => Some(reply),
            _ => None,
        });
        let calls = replies.flat_map(Reply::blocks).map(|block| block.pick(["id", "name", "arguments"]));
        let tasks = calls.filter(|[_, tool, _]| text_of(*tool).is_some_and(|tool| starts_subagent(&tool)));
        tasks
            .filter_map(|[id, _, arguments]| {
                let [prompt, description] = arguments?.pick(["prompt", "description"]).map(text_of);
                Some((text_of(id)?, prompt, description))
            })
            .collect()
    }

    /// The text of its first message, if that is a prompt.
    pub fn prompt(&self) -> Option<String> {
        let (_, Part::Whole(item)) = self.parts.first()? else { return None };
        Some(item.message.json.field("content")?.items().first()?.field("text")?.as_str()?.into())
    }

    pub fn link(&mut self, call: &str, session: String) {
        for part in self.calls.get(call).map_or(&[][..], |call| &call.parts) {
            self.links.entry(*part).or_insert_with(|| session.clone());
        }
    }

    pub fn fill(mut self, transcript: &mut Transcript) -> Result<()> {
        (transcript.started_at, transcript.cwd) = (self.started_at, self.cwd);
        transcript.leaf = self.leaf_turn.map(|turn| self.turns[turn].end);
        for (index, (parent, part)) in self.parts.into_iter().enumerate() {
            let mut item = match part {
                Part::Reply(reply) => reply.into_item()?,
                Part::Whole(item) => *item,
            };
            item.linked_session = self.links.remove(&index);
            if transcript.leaf == Some(index) {
                item.other_usage.cost = self.cost;
            }
            transcript.add(parent, item)?;
        }
        Ok(())
    }
}
