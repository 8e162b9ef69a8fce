//! Appends the messages of a live run to a branch, as importing its transcript would.

use std::collections::VecDeque;

use super::{Conversation, Item, Message, Role, Source};
use crate::store::{Checkpoint, CheckpointId, Meta, SnapshotId, Step, Writer, event};
use crate::time::Time;
use crate::{Result, project};

/// What is known of a run before its first message.
#[derive(Debug, Clone)]
pub struct Run {
    pub session: String,
    /// `None` is `main`, or the branch that a what-if named in the environment.
    pub branch: Option<String>,
    pub source: Source,
    pub cwd: Option<String>,
    pub model: Option<String>,
    /// `None` is the moment of the first write.
    pub started_at: Option<Time>,
}

/// Each call takes the transaction that it writes in, so others may write to the branch between calls.
pub struct Recorder {
    run: Run,
    branch: String,
    /// The head that it last saw, and the conversation there.
    left: Option<(CheckpointId, Conversation)>,
    /// How many of the branch's messages are behind it. `None` before its first message.
    passed: Option<usize>,
    /// The identities of the messages after those, which another recorder or an import put there.
    ahead: VecDeque<u64>,
    /// The files of a message that was there already. They go on the next checkpoint, unless that has its own.
    unsaved_files: Option<SnapshotId>,
}

impl Recorder {
    pub fn new(run: Run) -> Self {
        let branch = run.branch.clone().unwrap_or_else(|| project::default_branch(&run.session));
        Self { run, branch, left: None, passed: None, ahead: VecDeque::new(), unsaved_files: None }
    }

    pub fn session(&self) -> &str {
        &self.run.session
    }

    pub fn branch(&self) -> &str {
        &self.branch
    }

    /// Makes the session, with `files` on its FLOW_START. `None`, and nothing is added, if it has begun before.
    ///
    /// The other methods do this when they must, without files.
    pub fn begin(&mut self, tx: &mut Writer, files: Option<SnapshotId>) -> Result<Option<Checkpoint>> {
        let Run { session, source, cwd, model, started_at, .. } = &self.run;
        if source.path.is_some() || Source::of(tx, session)?.is_none() {
            source.save(tx, session)?;
        }
        if !tx.lineage(session, &self.branch)?.is_empty() {
            return Ok(None);
        }
        let (conversation, draft) = Conversation::start(cwd.as_deref(), model.as_deref())?;
        let step = Step { meta: Meta::new(event::FLOW_START), created_at: started_at.unwrap_or_else(Time::now), files };
        let first = tx.save(session, &self.branch, step, draft)?;
        self.left = Some((first.id, conversation));
        Ok(Some(first))
    }

    /// Adds a finished message, dated `item.written_at` or else now. Without `files` it keeps its parent's.
    ///
    /// `None` if the branch has this very message already, as when two recorders watch one run.
    pub fn append(&mut self, tx: &mut Writer, item: Item, files: Option<SnapshotId>) -> Result<Option<Checkpoint>> {
        let (head, mut conversation) = self.catch_up(tx)?;
        let files = files.or(self.unsaved_files.take());
        if self.pass(&item.message, length_of(&conversation)) {
            self.unsaved_files = files;
            self.left = Some((head, conversation));
            return Ok(None);
        }
        let created_at = item.written_at.unwrap_or_else(Time::now);
        let (meta, draft) = conversation.push(item)?;
        let saved = tx.save(&self.run.session, &self.branch, Step { meta, created_at, files }, draft)?;
        self.passed = Some(length_of(&conversation));
        self.ahead.clear();
        self.left = Some((saved.id, conversation));
        Ok(Some(saved))
    }

    /// Adds a checkpoint without a message: how the run died, or files that changed between messages.
    pub fn mark(&mut self, tx: &mut Writer, meta: Meta, files: Option<SnapshotId>) -> Result<Checkpoint> {
        let (_, conversation) = self.catch_up(tx)?;
        let step = Step { files: files.or(self.unsaved_files.take()), ..Step::now(meta) };
        let saved = tx.save(&self.run.session, &self.branch, step, conversation.state().clone())?;
        self.left = Some((saved.id, conversation));
        Ok(saved)
    }

    /// The branch's head and its conversation. A caller that fails leaves none behind, so the next reads the store.
    fn catch_up(&mut self, tx: &mut Writer) -> Result<(CheckpointId, Conversation)> {
        if self.left.is_none() {
            self.begin(tx, None)?;
        }
        let Some(head) = tx.lineage(&self.run.session, &self.branch)?.head() else {
            // The session was deleted while the run went on.
            *self = Self::new(self.run.clone());
            return self.catch_up(tx);
        };
        if let Some(left) = self.left.take().filter(|(id, _)| *id == head) {
            return Ok(left);
        }
        let conversation = Conversation::resume(tx, head)?;
        let messages = conversation.state().field("messages").unwrap_or_default();
        self.ahead = (messages.items().iter().skip(self.passed.unwrap_or(0))).map(Message::identity_of).collect();
        Ok((head, conversation))
    }

    /// Moves past `message` if it lies ahead on a branch of `length` messages.
    fn pass(&mut self, message: &Message, length: usize) -> bool {
        // Without a time of its own, a message that opens a run may just repeat the words of an earlier run.
        let is_dated = message.time.is_some() && !matches!(&message.role, Role::Other(role) if role == "custom");
        let found = self.ahead.iter().position(|identity| *identity == message.identity);
        let Some(position) = found.filter(|_| is_dated || self.passed.is_some()) else { return false };
        self.ahead.drain(..=position);
        self.passed = Some(length - self.ahead.len());
        true
    }
}

fn length_of(conversation: &Conversation) -> usize {
    conversation.state().field("messages").map_or(0, |messages| messages.items().len())
}
