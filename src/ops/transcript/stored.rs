//! Reads a stored session's messages, and then those that are saved later.

use super::Update;
use crate::conversation::{Entries, Entry, Link, Message, Parts};
use crate::store::{Checkpoint, CheckpointId, Replayed, Store};
use crate::timeline::summarize;
use crate::value::Value;
use crate::{Result, error};

pub(super) struct StoredReader {
    pub store: Store,
    pub entries: Entries,
    pub cwd: String,
    session: String,
    branch: String,
    last: Option<CheckpointId>,
    messages: usize,
}

impl StoredReader {
    pub fn new(store: Store, session: &str, branch: &str) -> Self {
        let (session, branch) = (session.into(), branch.into());
        Self { store, entries: Entries::default(), cwd: String::new(), session, branch, last: None, messages: 0 }
    }

    pub fn checkpoint(&self, position: usize) -> Result<Checkpoint> {
        let gone = || error!(NotFound, "Step #{} is no longer in the store", position + 1);
        self.store.read(|db| db.checkpoint(db.lineage(&self.session, &self.branch)?.id_at(position).ok_or_else(gone)?))
    }

    pub fn read_on(&mut self) -> Result<Update> {
        self.store.clone().read(|db| {
            let lineage = db.lineage(&self.session, &self.branch)?;
            if lineage.head() == self.last {
                return Ok(Update::Nothing);
            }
            // The recorder has corrected its last steps.
            let is_replaced = self.last.is_some_and(|last| !lineage.contains(last));
            if is_replaced {
                *self = Self::new(self.store.clone(), &self.session, &self.branch);
            }
            db.replay(&lineage, self.last.map_or(0, |last| last.index() + 1)..lineage.len(), |step| self.take(&step))?;
            Ok(if is_replaced { Update::Revised } else { Update::Grown })
        })
    }

    /// A checkpoint that adds no message, such as an event of a crew's run, is an entry itself.
    fn take(&mut self, step: &Replayed) -> Result<()> {
        let Checkpoint { meta, created_at, index, .. } = step.checkpoint()?;
        self.entries.step = Some(index);
        let list = step.state.field("messages");
        let messages = list.as_ref().map(Value::items).unwrap_or_default();
        if index == 0 {
            self.cwd = step.state.field("cwd").unwrap_or_default().as_str().unwrap_or_default().into();
        }
        let mut has_message = false;
        for (position, text) in messages.iter().enumerate().skip(self.messages).map(|(at, it)| (at, it.json())) {
            if let Some(message) = Message::parse(&text) {
                self.entries.put(Parts::of(position, &message, Some(created_at), meta.links()));
                has_message = true;
            }
        }
        if !has_message && (index > 0 || list.is_none()) {
            let link = meta.linked_session.clone().map(Link::Session);
            self.entries.note(Entry { time: Some(created_at), link, ..Entry::system("", summarize(&meta)) });
        }
        self.last = Some(step.id);
        self.messages = messages.len();
        Ok(())
    }
}
