//! Reading checkpoints without their states.

use std::ops::Range;

use super::codec::checksum;
use super::connection::damaged;
use super::{Branch, Checkpoint, CheckpointId, Lineage, Reader, SnapshotId};
use crate::time::Time;
use crate::value::from_json;
use crate::{Error, Result, error};

/// The columns that [`Row::read`] expects, in its order.
pub(super) const ROW_COLUMNS: &str = "id, created, files, depth, replay, state_checksum, row_checksum, meta";

/// A checkpoint's numbers.
#[derive(Debug, Clone, Copy)]
pub(super) struct Row {
    pub id: CheckpointId,
    pub created: Time,
    pub files: Option<SnapshotId>,
    /// Patches since the last full copy. 0 for a full copy.
    pub depth: i64,
    /// What rebuilding this state costs, in bytes of patch text.
    pub replay: i64,
    /// Covers the patch and, through the parent's, every patch back to the full copy. So it identifies the state.
    pub state_checksum: i64,
}

impl Row {
    /// The row and its metadata text, checked.
    pub fn read<'a>(columns: &'a rusqlite::Row) -> Result<(Self, &'a str)> {
        let id = CheckpointId(columns.get(0)?);
        let row = Self {
            id,
            created: Time::from_millis(columns.get(1)?).ok_or_else(|| fails_checksum(id))?,
            files: columns.get::<_, Option<i64>>(2)?.map(|files| SnapshotId(CheckpointId(files))),
            depth: columns.get(3)?,
            replay: columns.get(4)?,
            state_checksum: columns.get(5)?,
        };
        let meta = columns.get_ref(7)?.as_str().map_err(|_| fails_checksum(id))?;
        if row.checksum(meta) == columns.get::<_, i64>(6)? { Ok((row, meta)) } else { Err(fails_checksum(id)) }
    }

    pub fn files_column(&self) -> Option<i64> {
        self.files.map(|SnapshotId(id)| id.0)
    }

    pub fn checksum(&self, meta: &str) -> i64 {
        let files = self.files_column().unwrap_or(0);
        checksum(
            &[self.id.0, self.created.millis(), files, self.depth, self.replay, self.state_checksum],
            &[meta.as_bytes()],
        )
    }

    pub fn into_checkpoint(self, branch: &Branch, meta: super::Meta) -> Checkpoint {
        Checkpoint {
            id: self.id,
            session_id: branch.session.clone(),
            parent_id: branch.parent_of(self.id.index()),
            branch: branch.name.clone(),
            index: self.id.index(),
            created_at: self.created,
            meta,
            files: self.files,
        }
    }
}

pub(super) fn fails_checksum(id: CheckpointId) -> Error {
    damaged(format_args!("checkpoint {id} fails its checksum"))
}

pub(super) fn is_missing(id: CheckpointId) -> Error {
    damaged(format_args!("checkpoint {id} is missing"))
}

impl Reader<'_> {
    pub fn checkpoint(&self, id: CheckpointId) -> Result<Checkpoint> {
        let branch = self.branch_of(id)?;
        let found = self.last_between(id, id, |row, meta| Ok(row.into_checkpoint(&branch, from_json(meta)?)))?;
        found.ok_or_else(|| error!(NotFound, "Checkpoint {id} not found"))
    }

    /// The checkpoints at those positions, oldest first. Positions past the end are ignored.
    pub fn checkpoints(&self, lineage: &Lineage, positions: Range<usize>) -> Result<Vec<Checkpoint>> {
        let mut checkpoints = Vec::with_capacity(positions.len().min(lineage.len()));
        self.scan(lineage, positions, ROW_COLUMNS, |branch, columns| {
            let (row, meta) = Row::read(columns)?;
            checkpoints.push(row.into_checkpoint(branch, from_json(meta)?));
            Ok(())
        })?;
        Ok(checkpoints)
    }

    /// Each checkpoint that has other files than its parent.
    pub fn snapshots(&self, lineage: &Lineage) -> Result<Vec<(CheckpointId, SnapshotId)>> {
        let mut found: Vec<(_, _)> = Vec::new();
        self.scan(lineage, 0..usize::MAX, ROW_COLUMNS, |_, columns| {
            let (row, _) = Row::read(columns)?;
            let inherited = found.last().map(|(_, files)| *files);
            found.extend(row.files.filter(|_| row.files != inherited).map(|files| (row.id, files)));
            Ok(())
        })?;
        Ok(found)
    }

    /// Visits the rows at those positions in order, and notices a missing one. `columns` starts with `id`.
    pub(super) fn scan(
        &self,
        lineage: &Lineage,
        positions: Range<usize>,
        columns: &str,
        mut visit: impl FnMut(&Branch, &rusqlite::Row) -> Result<()>,
    ) -> Result<()> {
        let select = format!("SELECT {columns} FROM checkpoints WHERE id >= ?1 ORDER BY id");
        let mut select = self.sql.prepare_cached(&select)?;
        for (branch, own) in &lineage.segments {
            let wanted = own.start.max(positions.start)..own.end.min(positions.end);
            if wanted.is_empty() {
                continue;
            }
            let mut rows = select.query([CheckpointId::new(branch.id, wanted.start).0])?;
            for id in wanted.map(|index| CheckpointId::new(branch.id, index)) {
                match rows.next()? {
                    Some(columns) if columns.get::<_, i64>(0)? == id.0 => visit(branch, columns)?,
                    // A lineage outlives the transaction that it was read in, and its session may be gone since.
                    _ => return self.branch_of(id).and(Err(is_missing(id))),
                }
            }
        }
        Ok(())
    }

    pub(super) fn row(&self, id: CheckpointId) -> Result<Row> {
        self.last_between(id, id, |row, _| Ok(row))?.ok_or_else(|| error!(NotFound, "Checkpoint {id} not found"))
    }

    /// The latest checkpoint saved on the branch itself.
    pub(super) fn last_row(&self, branch: &Branch) -> Result<Option<Row>> {
        let (first, last) = (CheckpointId::new(branch.id, 0), CheckpointId::new(branch.id, u32::MAX as usize));
        self.last_between(first, last, |row, _| Ok(row))
    }

    fn last_between<T>(
        &self,
        first: CheckpointId,
        last: CheckpointId,
        convert: impl FnOnce(Row, &str) -> Result<T>,
    ) -> Result<Option<T>> {
        let select =
            format!("SELECT {ROW_COLUMNS} FROM checkpoints WHERE id BETWEEN ?1 AND ?2 ORDER BY id DESC LIMIT 1");
        let mut select = self.sql.prepare_cached(&select)?;
        let mut rows = select.query([first.0, last.0])?;
        let Some((row, meta)) = rows.next()?.map(Row::read).transpose()? else { return Ok(None) };
        // A damaged tree can lead the search to a sound row of another id.
        if (first..=last).contains(&row.id) { convert(row, meta).map(Some) } else { Err(is_missing(first)) }
    }
}
