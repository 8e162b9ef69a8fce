//! Where a text came into a session. An agent's conversation is searched by its words, through an index, and any
//! other state by replaying it.

mod index;
mod needle;
mod states;
mod words;

use std::sync::Arc;

use serde::Serialize;
use ts_rs::TS;

use index::{Block, Index};
use needle::Excerpt;
pub use needle::{Manner, Needle};
use words::Place;

use super::derived::Head;
use crate::store::{Branch, CheckpointId, Reader, Store};
use crate::value::Pointer;
use crate::{Result, error};

#[derive(Debug, Serialize, TS)]
#[serde(rename_all = "camelCase")]
#[ts(rename = "SearchPlace")]
pub struct Hit {
    pub session_id: Arc<str>,
    pub checkpoint_id: CheckpointId,
    pub branch: Arc<str>,
    pub index: usize,
    /// The JSON pointer of the value, or of the field whose key holds the text. Empty for a hit in a file.
    pub path: Pointer,
    /// The file that the step added the text to.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    pub file: Option<String>,
    /// The text with some of what surrounds it, on one line.
    pub excerpt: String,
    /// The part of the excerpt that matched.
    pub matched: String,
}

pub struct Query<'a> {
    pub needle: &'a Needle,
    pub newest_first: bool,
    pub limit: usize,
    /// A fork leaves the steps that it shares to the session that made them, while that is stored.
    pub skips_shared: bool,
}

impl Hit {
    fn new(branch: &Branch, id: CheckpointId, path: Pointer, Excerpt { text, matched }: Excerpt) -> Self {
        let (session_id, branch) = (branch.session.clone(), branch.name.clone());
        Self { session_id, checkpoint_id: id, branch, index: id.index(), path, file: None, excerpt: text, matched }
    }
}

pub(super) fn warm(store: &Store, head: &Head) -> Result<()> {
    Index::bytes(store, head).map(drop)
}

/// Through every branch, in the order that they were made or its reverse.
pub fn in_session(store: &Store, head: &Head, query: &Query) -> Result<Vec<Hit>> {
    let mut hits = Vec::new();
    if head.source.is_none() {
        for branch in query.in_order(store.read(|db| db.branches(head.id()))?) {
            store.read(|db| query.in_states(db, &branch, &mut hits))?;
        }
        return Ok(hits);
    }
    let bytes = Index::bytes(store, head)?;
    let index = Index::read(&bytes).ok_or_else(|| error!(Internal, "The index of {} is unreadable", head.id()))?;
    for mut indexed in query.in_order(index.branches) {
        indexed.blocks.iter_mut().for_each(|blocks| blocks.retain(|block| block.meets(&query.needle.need)));
        if indexed.blocks.as_ref().is_some_and(Vec::is_empty) {
            continue;
        }
        store.read(|db| match (db.find_branch(head.id(), indexed.name)?, indexed.blocks) {
            (Some(branch), Some(blocks)) => query.in_blocks(db, &branch, blocks, &mut hits),
            (Some(branch), None) => query.in_states(db, &branch, &mut hits),
            (None, _) => Ok(()),
        })?;
    }
    Ok(hits)
}

impl Query<'_> {
    fn in_order<T>(&self, mut oldest_first: Vec<T>) -> Vec<T> {
        if self.newest_first {
            oldest_first.reverse();
        }
        oldest_first
    }

    fn start_of(&self, db: &Reader, branch: &Branch) -> usize {
        let is_made_by_another =
            self.skips_shared && branch.forked_from().is_some_and(|fork| db.checkpoint(fork).is_ok());
        if is_made_by_another { branch.inherited() } else { branch.start() }
    }

    /// The hits of one step keep their order.
    fn add(&self, mut more: Vec<Hit>, hits: &mut Vec<Hit>) {
        if self.newest_first {
            more.sort_by_key(|hit| std::cmp::Reverse(hit.index));
        }
        hits.extend(more.into_iter().take(self.limit - hits.len()));
    }

    fn in_states(&self, db: &Reader, branch: &Branch, hits: &mut Vec<Hit>) -> Result<()> {
        let (lineage, start, mut found) = (db.lineage_to_end(branch)?, self.start_of(db, branch), Vec::new());
        db.replay(&lineage, start..usize::MAX, |step| {
            if self.newest_first || found.len() < self.limit {
                let entries = self.needle.entries(&step).into_iter();
                found.extend(entries.map(|(path, excerpt)| Hit::new(branch, step.id, path, excerpt)));
            }
            Ok(())
        })?;
        let snapshots = if self.needle.is_for_words { db.snapshots(&lineage)? } else { Vec::new() };
        for [(_, before), (id, after)] in snapshots.array_windows().filter(|[_, (id, _)]| id.index() >= start) {
            words::added_lines(db, (*before, *after), &mut |place, text| {
                found.extend(self.hit(branch, *id, place, text))
            })?;
        }
        self.add(found, hits);
        Ok(())
    }

    fn hit(&self, branch: &Branch, id: CheckpointId, place: Place, text: &str) -> Option<Hit> {
        let excerpt = self.needle.new_occurrence("", text)?;
        Some(match place {
            Place::State(path) => Hit::new(branch, id, path.pointer(), excerpt),
            Place::File(file) => Hit { file: Some(file.into()), ..Hit::new(branch, id, Pointer::default(), excerpt) },
        })
    }

    fn in_blocks(&self, db: &Reader, branch: &Branch, blocks: Vec<Block<&[u8]>>, hits: &mut Vec<Hit>) -> Result<()> {
        let (lineage, start) = (db.lineage_to_end(branch)?, self.start_of(db, branch));
        for block in self.in_order(blocks) {
            if hits.len() == self.limit {
                break;
            }
            let mut found = Vec::new();
            db.patches(&lineage, block.positions_from(start), |step| {
                if step.files.is_none() && !self.needle.may_be_in(step.patch) {
                    return Ok(());
                }
                let mut look = |place: Place, text: &str| found.extend(self.hit(branch, step.id, place, text));
                words::visit(db, &lineage, &step, &mut look).map(drop)
            })?;
            self.add(found, hits);
        }
        Ok(())
    }
}
