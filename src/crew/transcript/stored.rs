//! Reads a stored session's messages, and then those that are saved later.

use super::{Entry, Kind, Link, Parser};
use crate::Result;
use crate::store::{Checkpoint, Replayed, Store};
use crate::timeline::summarize;
use crate::value::Value;

pub(super) struct StoredReader {
    pub store: Store,
    pub session: String,
    branch: String,
    checkpoints: usize,
    messages: usize,
}

impl StoredReader {
    pub fn new(store: Store, session: String, branch: &str) -> Self {
        Self { store, session, branch: branch.into(), checkpoints: 0, messages: 0 }
    }

    /// False if nothing was added.
    pub fn read_on(&mut self, parser: &mut Parser) -> Result<bool> {
        self.store.clone().read(|db| {
            let lineage = db.lineage(&self.session, &self.branch)?;
            let unread = self.checkpoints..lineage.len();
            if !unread.is_empty() {
                db.replay(&lineage, unread.clone(), |step| self.take(&step, parser))?;
            }
            Ok(!unread.is_empty())
        })
    }

    /// A checkpoint that adds no message, such as an event of a crew's run, is an entry itself.
    fn take(&mut self, step: &Replayed, parser: &mut Parser) -> Result<()> {
        let Checkpoint { meta, created_at, index, .. } = step.checkpoint()?;
        let link = meta.linked_session.clone().map(Link::Session);
        let list = step.state.field("messages");
        let messages = list.as_ref().map(Value::items).unwrap_or_default();
        if index == 0 {
            parser.cwd = step.state.field("cwd").unwrap_or_default().as_str().unwrap_or_default().into();
        }
        let mut has_message = false;
        for message in messages.iter().skip(self.messages).map(Value::json) {
            has_message |= parser.stored_message(&message, created_at, link.clone());
        }
        if !has_message && (index > 0 || list.is_none()) {
            let time = Some(created_at.millis() as f64);
            parser.note(Entry { time, link, ..Entry::new(Kind::System, "", summarize(&meta)) });
        }
        (self.checkpoints, self.messages) = (index + 1, messages.len());
        Ok(())
    }
}
