//! Puts a transcript into the store, adding only the messages that its session lacks.

use std::collections::HashMap;

use super::transcript::Node;
use super::waiting::WaitingFiles;
use super::{Agent, Conversation, Imported, Item, Message, Role, Transcript};
use crate::store::{CheckpointId, MAIN, Meta, Origin, Reader, Step, Writer, event};
use crate::time::Time;
use crate::{Result, error};

/// The session's messages as a tree. A place in it is the checkpoint that added a message, or the first checkpoint.
#[derive(Default)]
struct Stored {
    children: HashMap<(CheckpointId, u64), CheckpointId>,
    /// The branch that ends at each place. Checkpoints without a message, such as a restore, do not move the end.
    ends: HashMap<CheckpointId, String>,
    waiting: WaitingFiles,
    /// Claude Code writes a reply in parts, so a stored one may have grown since.
    is_claude: bool,
}

/// `progress` hears what share is done.
pub fn merge(tx: &mut Writer, transcript: Transcript, progress: &mut dyn FnMut(f64)) -> Result<Imported> {
    merge_line(tx, transcript, progress).map(|(imported, _)| imported)
}

/// Also names the branch that ends in the transcript's leaf, if one does.
pub(super) fn merge_line(
    tx: &mut Writer,
    transcript: Transcript,
    progress: &mut dyn FnMut(f64),
) -> Result<(Imported, Option<String>)> {
    let Transcript { session_id: session, source, started_at, cwd, model, files, nodes, leaf, skipped, linked } =
        transcript;
    let count = |db: &Reader| Ok(db.find_session(&session)?.map_or(0, |session| session.checkpoints)) as Result<_>;
    let before = count(tx)?;
    if before == 0 {
        let created_at = started_at.or(nodes.first().and_then(|node| node.item.time())).unwrap_or_else(Time::now);
        let (_, draft) = Conversation::start(cwd.as_deref(), model.as_deref())?;
        tx.save(&session, MAIN, Step { meta: Meta::new(event::FLOW_START), created_at, files }, draft)?;
    }
    source.save(tx, &session)?;
    let root =
        tx.lineage(&session, MAIN)?.id_at(0).ok_or_else(|| error!(Internal, "A session has no first checkpoint"))?;
    let mut stored = Stored { is_claude: source.agent == Agent::ClaudeCode, ..Stored::read(tx, &session, root)? };

    let total = nodes.len();
    let parents: Vec<_> = nodes.iter().map(|node| node.parent).collect();
    let mut items: Vec<_> = nodes.into_iter().map(|Node { item, .. }| Some(item)).collect();
    let (mut places, mut done) = (vec![None; total], 0);
    // The active line goes first, so that it gets `main`. Later nodes are ends of lines, or already placed.
    for end in leaf.into_iter().chain((0..total).rev()) {
        let mut line: Vec<_> = std::iter::successors(Some(end), |&node| parents[node])
            .take_while(|&node| places[node].is_none())
            .collect();
        line.reverse();
        let Some(&first) = line.first() else { continue };
        let from = parents[first].and_then(|parent| places[parent]).unwrap_or(root);
        let line_items = line.iter().filter_map(|&node| items[node].take()).inspect(|_| {
            done += 1;
            progress(done as f64 / total as f64);
        });
        for (node, place) in line.iter().zip(stored.extend(tx, &session, from, line_items)?) {
            places[*node] = Some(place);
        }
    }
    for subagent in linked {
        merge(tx, subagent, &mut drop)?;
    }
    let branch = stored.ends.remove(&leaf.and_then(|leaf| places[leaf]).unwrap_or(root));
    stored.waiting.save(tx, &session)?;
    let checkpoints = count(tx)?;
    Ok((Imported { session_id: session, checkpoints, added: checkpoints - before, skipped }, branch))
}

impl Stored {
    fn read(db: &Reader, session: &str, root: CheckpointId) -> Result<Self> {
        let mut stored = Self { waiting: WaitingFiles::load(db, session)?, ..Self::default() };
        // For each checkpoint: its place, and how many messages it has.
        let mut reached = HashMap::from([(root, (root, 0))]);
        for branch in db.branches(session)? {
            let (mut place, mut length) = branch.fork.and_then(|fork| reached.get(&fork).copied()).unwrap_or((root, 0));
            db.replay(&db.lineage(session, &branch.name)?, branch.start()..usize::MAX, |step| {
                let messages = step.state.field("messages").unwrap_or_default();
                let messages = messages.items();
                for message in messages.iter().skip(length) {
                    place = *stored.children.entry((place, Message::identity_of(message))).or_insert(step.id);
                }
                length = messages.len();
                reached.insert(step.id, (place, length));
                Ok(())
            })?;
            // A branch that a person made is theirs to fill.
            if matches!(branch.origin, Origin::Root | Origin::Import) {
                stored.ends.entry(place).or_insert_with(|| branch.name.to_string());
            }
        }
        Ok(stored)
    }

    /// Follows a line of messages from a place, stores those that are new, and returns the place of each.
    fn extend(
        &mut self,
        tx: &mut Writer,
        session: &str,
        mut place: CheckpointId,
        mut items: impl Iterator<Item = Item>,
    ) -> Result<Vec<CheckpointId>> {
        let (mut places, mut unmatched, mut reply) = (Vec::new(), Vec::new(), None);
        for item in items.by_ref() {
            let Some(&child) = self.children.get(&(place, item.message.identity)) else {
                // A run that was recorded from Claude Code's stream lacks its prompts, and is the same run still.
                let may_be_left_out =
                    self.is_claude && !matches!(item.message.role, Role::Assistant | Role::ToolResult);
                unmatched.push(item);
                if may_be_left_out { continue } else { break }
            };
            places.extend(unmatched.drain(..).map(|_| place).chain([child]));
            place = child;
            reply = (self.is_claude && item.message.role == Role::Assistant).then_some(item).or(reply);
        }
        // A reply with calls is completed along with its next result. An answer has no later message to wait for.
        let is_all_stored = unmatched.is_empty();
        let reply = reply.filter(|reply| !is_all_stored || reply.message.calls.is_empty());
        if is_all_stored && (reply.is_none() || !self.ends.contains_key(&place)) {
            return Ok(places);
        }
        let branch = self.ends.remove(&place).map_or_else(|| fork_side_branch(tx, session, place), Ok)?;
        let mut tip = tx.tip(session, &branch, Time::now())?;
        let head = tip.head().unwrap_or(place);
        let (mut conversation, mut created_at) = (Conversation::resume(tx, head)?, tx.checkpoint(head)?.created_at);
        if let Some(reply) = reply.filter(|reply| conversation.amend(&reply.message) && is_all_stored) {
            let (meta, draft) = conversation.conclude(&reply.message)?;
            let (created_at, files) = (reply.time().unwrap_or(created_at), self.waiting.take(&reply.message));
            tx.append(&mut tip, Step { meta, created_at, files }, draft)?;
        }
        for item in unmatched.into_iter().chain(items) {
            let files = self.waiting.take(&item.message);
            let link = (place, item.message.identity);
            created_at = item.time().unwrap_or(created_at);
            let (meta, draft) = conversation.push(item)?;
            place = tx.append(&mut tip, Step { meta, created_at, files }, draft)?.id;
            self.children.insert(link, place);
            places.push(place);
        }
        tx.finish(tip, conversation.state())?;
        self.ends.insert(place, branch);
        Ok(places)
    }
}

fn fork_side_branch(tx: &mut Writer, session: &str, fork: CheckpointId) -> Result<String> {
    let mut number = tx.branches(session)?.iter().filter(|branch| branch.origin == Origin::Import).count() + 1;
    while tx.find_branch(session, &format!("side-{number}"))?.is_some() {
        number += 1;
    }
    let from = tx.branch_of(fork)?.name;
    Ok(tx.create_branch(&format!("side-{number}"), fork, &from, Origin::Import)?.name.to_string())
}
