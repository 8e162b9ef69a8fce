//! A transcript of any agent, as a tree of messages that grows a line at a time.

use std::path::{Path, PathBuf};

use serde::Serialize;
use ts_rs::TS;

use super::Exhibits;
use crate::conversation::Item;
use crate::lines::Line;
use crate::time::Time;
use crate::value::MAX_STATE_BYTES;
use crate::{Result, bail};

/// Turns an agent's lines into messages.
pub trait Decoder: Send {
    /// `start` is the line's offset in its file. An error costs that line only.
    fn line(&mut self, text: &str, start: u64) -> Result<Heard>;

    /// As of the last line: the file's own, then those of subagents whose lines are mixed in.
    fn transcripts(&mut self) -> Result<Vec<&mut Transcript>>;

    /// The files of its subagents.
    fn companions(&self) -> Vec<PathBuf> {
        Vec::new()
    }
}

/// What became of a well-formed line.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Heard {
    /// It is in the transcript, or only keeps the agent's books.
    Taken,
    /// No part of the conversation, but worth showing beside it.
    Aside,
}

#[derive(Default)]
pub struct Transcript {
    pub agent: &'static str,
    /// Empty until a line tells.
    pub session: String,
    pub path: Option<PathBuf>,
    /// For a subagent or a worker: the session that started it.
    pub parent: Option<String>,
    /// The session that it was forked from, where the agent says.
    pub forked_from: Option<String>,
    /// The agent's own, or what its parent calls it.
    pub title: Option<String>,
    pub started_at: Option<Time>,
    pub cwd: Option<String>,
    pub model: Option<String>,
    /// A parent comes before its children.
    pub nodes: Vec<Node>,
    /// The end of the line that the agent is on.
    pub leaf: Option<usize>,
    pub subagents: Vec<Subagent>,
    pub exhibits: Exhibits,
    /// For an agent that takes its own snapshots: the git repositories that hold them, and each reply's, in order.
    pub repositories: Vec<PathBuf>,
    pub trees: Vec<StepTrees>,
    /// In a what-if's fork: how many of its first messages it was given by us.
    pub inherited: usize,
    /// It is a what-if's, which had to be put among the person's own.
    pub is_scratch: bool,
    /// Later lines are not expected to change a node before this one.
    pub open_node: usize,
    /// The offset of that node's first line. A new decoder can start there.
    pub open_offset: u64,
    /// Whether a line leaned on one that the decoder has not seen, or went back to the start.
    pub has_loose_ends: bool,
    /// Nodes before this one are as they were at [`Transcript::take_changes`].
    unchanged: usize,
}

pub struct Node {
    pub parent: Option<usize>,
    /// Its index among the messages of its line.
    pub depth: usize,
    /// The agent's id for the entry or the line.
    pub id: String,
    pub item: Item,
    /// Of it and its ancestors.
    bytes: usize,
}

/// The ids of the git trees from before a reply, and from after its calls.
pub struct StepTrees {
    /// The node of the prompt that the reply follows at once.
    pub prompt: Option<usize>,
    pub reply: usize,
    pub before: Option<String>,
    pub after: Option<String>,
}

#[derive(Debug, Clone)]
pub struct Subagent {
    pub session: String,
    /// The agent's own name for it.
    pub id: String,
    pub purpose: Option<String>,
    pub file: Option<PathBuf>,
}

/// A line that could not be read.
#[derive(Debug, Clone, Serialize, TS)]
#[ts(rename = "SkippedLine")]
pub struct Skipped {
    /// From 1.
    pub line: usize,
    pub reason: String,
}

impl Transcript {
    pub fn new(agent: &'static str, path: Option<&Path>) -> Self {
        Self { agent, path: path.map(Into::into), ..Self::default() }
    }

    /// Adds a message after `parent`, and returns its place.
    pub fn add(&mut self, parent: Option<usize>, id: String, item: Item) -> Result<usize> {
        let (depth, bytes) = parent.map_or((0, 0), |parent| (self.nodes[parent].depth + 1, self.nodes[parent].bytes));
        let bytes = bytes + item.json().size();
        if bytes > MAX_STATE_BYTES {
            bail!(LimitExceeded, "The conversation is over the limit of {} MB for a state", MAX_STATE_BYTES >> 20);
        }
        self.nodes.push(Node { parent, depth, id, item, bytes });
        Ok(self.nodes.len() - 1)
    }

    /// Adds a message at the end of the agent's line.
    pub fn push(&mut self, item: Item) -> Result<usize> {
        self.add(self.leaf, String::new(), item).inspect(|node| self.leaf = Some(*node))
    }

    pub fn revise(&mut self, node: usize) -> &mut Item {
        self.unchanged = self.unchanged.min(node);
        &mut self.nodes[node].item
    }

    /// The first node that may be new or revised since [`Transcript::take_changes`].
    pub fn first_changed(&self) -> usize {
        self.unchanged
    }

    /// Says whether there were any.
    pub fn take_changes(&mut self) -> bool {
        std::mem::replace(&mut self.unchanged, self.nodes.len()) < self.nodes.len()
    }

    /// A node and its ancestors, newest first.
    pub fn ancestry(&self, end: Option<usize>) -> impl Iterator<Item = usize> {
        std::iter::successors(end, |node| self.nodes[*node].parent)
    }

    /// Whether the nodes from `first` on are one line, and the agent is at its end.
    pub fn runs_straight_from(&self, first: usize) -> bool {
        first < self.nodes.len()
            && self.ancestry(self.leaf).take(self.nodes.len() - first).eq((first..self.nodes.len()).rev())
    }

    /// A session that was branched off another has a header that is younger than its messages.
    pub fn began_at(&self) -> Option<Time> {
        let first = self.nodes.first().and_then(|node| node.item.written_at.or_else(|| node.item.message().time()));
        self.started_at.into_iter().chain(first).min()
    }
}

impl Skipped {
    /// Reads a line, or says why it is skipped.
    pub fn unless<'a, T>(line: &Line<'a>, read: impl FnOnce(&'a str) -> Result<T>) -> std::result::Result<T, Self> {
        let outcome = line.text.map_err(|bad| bad.to_string());
        let outcome = outcome.and_then(|text| read(text).map_err(|error| error.to_string()));
        outcome.map_err(|reason| Self { line: line.number, reason })
    }
}
