//! Reading much of a store without its states.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use super::checkpoints::{ROW_COLUMNS, Row};
use super::codec::checksum;
use super::sql::{Param, Values, params};
use super::states::patch_of;
use super::{CheckpointId, Lineage, MAIN, Reader, Session, SnapshotId};
use crate::Result;

/// A session as of one moment.
#[derive(Debug, Clone)]
pub struct Head {
    pub session: Session,
    /// Changes when it gains or loses a step or a branch.
    pub stamp: u64,
}

/// One checkpoint of [`Reader::patches`].
pub struct Patched<'a> {
    pub id: CheckpointId,
    /// From the parent's state, or now and then a full copy.
    pub patch: &'a str,
    /// The parent's files and its own, where those are two snapshots.
    pub files: Option<(SnapshotId, SnapshotId)>,
}

impl Reader<'_> {
    /// Every session, oldest first.
    pub fn heads(&self) -> Result<Vec<Head>> {
        self.heads_where("standing = 0 AND name <> ''", &[])
    }

    pub fn head(&self, session: &str) -> Result<Option<Head>> {
        Ok(self.heads_where("session = ?1 AND standing = 0 AND name <> ''", params![session])?.pop())
    }

    fn heads_where(&self, filter: &str, values: Values) -> Result<Vec<Head>> {
        let mut branches = self.select_branches(&format!("WHERE {filter}"), values)?;
        branches.sort_by_key(|branch| (*branch.name != *MAIN, branch.rank()));
        let by_number: HashMap<_, _> = branches.iter().map(|branch| (branch.number, branch)).collect();
        let select = format!(
            "SELECT {ROW_COLUMNS} FROM branches CROSS JOIN checkpoints WHERE {filter} AND place =
             (SELECT max(place) FROM checkpoints WHERE place BETWEEN number << 32 AND (number << 32) + 4294967295)"
        );
        let mut last_rows = HashMap::new();
        self.sql.each(&select, values, &mut |columns| {
            if let Some(branch) = by_number.get(&(columns.get::<i64>(0)? >> 32)) {
                last_rows.insert(branch.number, Row::read(branch, columns)?.0);
            }
            Ok(())
        })?;
        let (mut heads, mut places) = (Vec::<Head>::new(), HashMap::<Arc<str>, usize>::new());
        for branch in branches {
            let last = last_rows.get(&branch.number);
            let end = last.map_or(branch.first_stored(), |row| row.id.index() + 1);
            let time = match (last, branch.footing.base) {
                (None, Some(_)) if branch.footing.inherits => Some(branch.created_at),
                (None, Some(base)) => Some(self.row(base)?.created),
                _ => last.map(|row| row.created),
            };
            if *branch.name == *MAIN {
                let (session_id, created_at) = (branch.session.clone(), branch.created_at);
                let session =
                    Session { session_id, checkpoints: 0, created_at, updated_at: time.unwrap_or(created_at) };
                places.insert(branch.session.clone(), heads.len());
                heads.push(Head { session, stamp: 0 });
            }
            let Some(Head { session, stamp }) = places.get(&branch.session).map(|at| &mut heads[*at]) else { continue };
            session.checkpoints += end - branch.start();
            session.updated_at = session.updated_at.max(time.unwrap_or(session.updated_at));
            *stamp = checksum(&[stamp.cast_signed(), branch.uid.cast_signed(), end as i64], &[]).cast_unsigned();
        }
        Ok(heads)
    }

    /// Visits the patches at those positions in order. It costs what they hold, wherever in a run they lie.
    pub fn patches(
        &self,
        lineage: &Lineage,
        positions: Range<usize>,
        mut visit: impl FnMut(Patched) -> Result<()>,
    ) -> Result<()> {
        let (first, mut parent) = (positions.start, None::<Row>);
        let with_parent = first.saturating_sub(1)..positions.end;
        self.scan(lineage, with_parent, &format!("{ROW_COLUMNS}, patch"), |segment, columns| {
            let (row, _) = Row::read(&segment.keeper, columns)?;
            if row.id.index() >= first {
                let files = parent.and_then(|parent| parent.files).zip(row.files).filter(|(old, new)| old != new);
                let patch = patch_of(&row, parent.as_ref(), columns)?;
                visit(Patched { id: segment.owner.id_at(row.id.index()), patch: &patch, files })?;
            }
            parent = Some(row);
            Ok(())
        })
    }
}
