//! Rebuilding states from the patch log.

use std::ops::Range;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::checkpoints::{ROW_COLUMNS, Row, fails_checksum, is_missing};
use super::codec::{checksum, unpack};
use super::failures::damaged;
use super::sql::Columns;
use super::{Branch, Checkpoint, CheckpointId, Lineage, Reader};
use crate::Result;
use crate::value::{Edit, Value, from_json};

const PATCH_COLUMN: usize = 9;
/// Unpacking is most of a long replay, so it is done for many rows at a time, on all cores.
const ROWS_A_BATCH: usize = 512;
const ROWS_WORTH_SHARING: usize = 256;
pub(super) const OUTLINE_RECORD: &str = "outline";

/// Kept for the head of a long chain of patches, so that showing a long run replays nothing.
#[derive(Serialize, Deserialize)]
pub(super) struct StoredOutline {
    pub id: CheckpointId,
    pub outline: Value,
}

/// One checkpoint of a [`Reader::replay`].
pub struct Replayed<'a> {
    pub id: CheckpointId,
    /// The text of the patch that led here: from the parent, or now and then a full copy.
    pub patch: &'a str,
    pub edits: &'a [Edit],
    /// Holding a clone past the visit makes the next patch copy the nodes that it changes.
    pub state: &'a Value,
    row: Row,
    meta: &'a str,
    branch: &'a Branch,
}

impl Replayed<'_> {
    pub fn checkpoint(&self) -> Result<Checkpoint> {
        Ok(self.row.into_checkpoint(self.branch, from_json(self.meta)?))
    }
}

pub(super) fn state_checksum(parent_checksum: Option<i64>, stored_patch: &[u8]) -> i64 {
    checksum(&[parent_checksum.unwrap_or(0)], &[stored_patch])
}

/// The text of the row's patch, checked.
pub(super) fn patch_of(row: &Row, parent: Option<&Row>, columns: &Columns) -> Result<String> {
    unpack(stored_patch(row, parent, columns)?)
}

fn stored_patch<'a>(row: &Row, parent: Option<&Row>, columns: &Columns<'a>) -> Result<&'a [u8]> {
    let stored = columns.bytes(PATCH_COLUMN).map_err(|_| fails_checksum(row.id))?;
    let parent_checksum = if row.depth > 0 { parent.map(|parent| parent.state_checksum) } else { None };
    if state_checksum(parent_checksum, stored) == row.state_checksum { Ok(stored) } else { Err(fails_checksum(row.id)) }
}

/// A state on its way along the log.
#[derive(Default)]
pub(super) struct Cursor {
    state: Value,
    row: Option<Row>,
}

impl Cursor {
    /// Applies the row's patch and returns its text and edits.
    pub fn advance(&mut self, row: Row, columns: &Columns) -> Result<(String, Vec<Edit>)> {
        let patch = patch_of(&row, self.row.as_ref(), columns)?;
        let edits = self.state.apply(&patch).map_err(damaged)?;
        self.row = Some(row);
        Ok((patch, edits))
    }
}

impl Reader<'_> {
    pub fn state(&self, id: CheckpointId) -> Result<Value> {
        Ok(self.cursor_at(id)?.state)
    }

    /// [`Value::outline`] of the checkpoint's state.
    pub fn outline(&self, id: CheckpointId) -> Result<Value> {
        let branch = self.branch_of(id)?;
        match self.record::<StoredOutline>(&branch.session, OUTLINE_RECORD, &branch.name)? {
            Some(stored) if stored.id == id => Ok(stored.outline),
            _ => self.sketched_outline(id)?.map_or_else(|| Ok(self.state(id)?.outline()), Ok),
        }
    }

    /// Visits the states at those positions in order, for the cost of their patches: one state is edited in place.
    pub fn replay(
        &self,
        lineage: &Lineage,
        positions: Range<usize>,
        mut visit: impl FnMut(Replayed) -> Result<()>,
    ) -> Result<()> {
        let before = positions.start.checked_sub(1).and_then(|index| lineage.id_at(index));
        let mut cursor = before.map(|id| self.cursor_at(id)).transpose()?.unwrap_or_default();
        self.scan(lineage, positions, &format!("{ROW_COLUMNS}, patch"), |segment, columns| {
            let (row, meta) = Row::read(&segment.keeper, columns)?;
            let (branch, id) = (&*segment.owner, segment.owner.id_at(row.id.index()));
            let (patch, edits) = cursor.advance(row, columns)?;
            visit(Replayed { id, patch: &patch, edits: &edits, state: &cursor.state, row, meta, branch })
        })
    }

    pub(super) fn cursor_at(&self, id: CheckpointId) -> Result<Cursor> {
        self.cursor_on(self.branch_of(id)?, id)
    }

    pub(super) fn cursor_on(&self, branch: Branch, id: CheckpointId) -> Result<Cursor> {
        let target = self.row_on(&branch, id, |row, _| Ok(row))?;
        if let Some(state) = self.cache.lock().get(&target) {
            return Ok(Cursor { state, row: Some(target) });
        }
        let full_copy = id.index().checked_sub(target.depth as usize).ok_or_else(|| is_missing(id))?;
        let lineage = self.lineage_within(branch, full_copy..id.index() + 1)?;
        let mut cursor = self.nearest_cached(&lineage, full_copy)?;
        let from = cursor.row.map_or(full_copy, |row| row.id.index() + 1);
        for start in (from..=id.index()).step_by(ROWS_A_BATCH) {
            let (mut batch, positions) =
                (Vec::<(Row, Vec<u8>)>::new(), start..(start + ROWS_A_BATCH).min(id.index() + 1));
            self.scan(&lineage, positions, &format!("{ROW_COLUMNS}, patch"), |segment, columns| {
                let (row, _) = Row::read(&segment.keeper, columns)?;
                let parent = batch.last().map(|(parent, _)| parent).or(cursor.row.as_ref());
                batch.push((row, stored_patch(&row, parent, columns)?.into()));
                Ok(())
            })?;
            let patches: Result<Vec<_>> = if batch.len() < ROWS_WORTH_SHARING {
                batch.iter().map(|(_, stored)| unpack(stored)).collect()
            } else {
                batch.par_iter().map(|(_, stored)| unpack(stored)).collect()
            };
            for ((row, _), patch) in batch.into_iter().zip(patches?) {
                cursor.state.apply(&patch).map_err(damaged)?;
                let previous = cursor.row.replace(row);
                self.cache.lock().offer(previous.as_ref(), &row, &cursor.state, row.id == target.id);
            }
        }
        Ok(cursor)
    }

    fn nearest_cached(&self, lineage: &Lineage, full_copy: usize) -> Result<Cursor> {
        let Some((cached, state)) = self.cache.lock().nearest(lineage, full_copy) else { return Ok(Cursor::default()) };
        let index = cached.id.index();
        let Some(segment) = lineage.segment_at(index) else { return Ok(Cursor::default()) };
        let stored = self.last_within(&segment.keeper, index..index + 1, |row, _| Ok(row))?;
        // A rolled-back transaction may have cached another state under this id.
        let row = stored.filter(|row| row.state_checksum == cached.state_checksum);
        Ok(if row.is_some() { Cursor { state, row } } else { Cursor::default() })
    }
}
