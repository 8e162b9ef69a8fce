//! Reading everything, to learn what is damaged. Unlike other reads it goes on past a fault.

use rusqlite::OptionalExtension;
use serde::de::IgnoredAny;

use super::checkpoints::{ROW_COLUMNS, Row, is_missing};
use super::states::Cursor;
use super::{Branch, CheckpointId, Reader, SnapshotId};
use crate::{Error, Result};

impl Reader<'_> {
    /// Every branch that can be read, hidden ones too, and what is wrong with all but the checkpoints and blobs.
    pub fn audit_structure(&self) -> (Vec<Branch>, Vec<String>) {
        let mut problems = Vec::new();
        let checked = self.sql.pragma_query(None, "integrity_check", |row| {
            problems.extend(row.get::<_, String>(0).ok().filter(|finding| finding != "ok"));
            Ok(())
        });
        problems.extend(checked.err().map(|cause| Error::from(cause).to_string()));
        let branches = self.each_row("branches", &mut problems, |id| self.select_branches("WHERE id = ?1", [id]));
        self.each_row("records", &mut problems, |id| self.select_records::<IgnoredAny>("WHERE id = ?1", [id]));
        (branches, problems)
    }

    /// Visits each of the branch's own checkpoints with its files, or with why its state cannot be rebuilt.
    pub fn audit_branch(
        &self,
        branch: &Branch,
        mut visit: impl FnMut(CheckpointId, Result<Option<SnapshotId>>),
    ) -> Result<()> {
        let (first, last) = (CheckpointId::new(branch.id, 0), CheckpointId::new(branch.id, u32::MAX as usize));
        let count = "SELECT count(*) FROM checkpoints WHERE id BETWEEN ?1 AND ?2";
        let own = self.own_length(branch).or_else(|_| {
            self.sql.query_row(count, [first.0, last.0], |row| row.get::<_, u32>(0)).map(|own| own as usize)
        })?;
        let mut select = self.sql.prepare(&format!("SELECT {ROW_COLUMNS}, patch FROM checkpoints WHERE id = ?1"))?;
        let mut cursor = branch.fork.map_or_else(|| Ok(Cursor::default()), |fork| self.cursor_at(fork));
        for id in (branch.start()..branch.start() + own).map(|index| CheckpointId::new(branch.id, index)) {
            let mut advance = |columns: &rusqlite::Row| {
                let (row, _) = Row::read(columns)?;
                if row.depth == 0 {
                    cursor = Ok(Cursor::default());
                }
                cursor.as_mut().map_err(|earlier| earlier.clone())?.advance(row, columns).map(|_| row.files)
            };
            let outcome = select.query_row([id.0], |columns| Ok(advance(columns))).optional();
            let outcome = outcome.map_err(Error::from).and_then(|found| found.unwrap_or_else(|| Err(is_missing(id))));
            if let Err(error) = &outcome {
                cursor = Err(error.clone());
            }
            visit(id, outcome);
        }
        Ok(())
    }

    fn each_row<T>(&self, table: &str, problems: &mut Vec<String>, read: impl Fn(i64) -> Result<Vec<T>>) -> Vec<T> {
        let list = || -> Result<Vec<i64>> {
            Ok(self
                .sql
                .prepare(&format!("SELECT id FROM {table} ORDER BY id"))?
                .query_map([], |row| row.get(0))?
                .collect::<rusqlite::Result<_>>()?)
        };
        let ids = list().map_err(|error| problems.push(error.to_string())).unwrap_or_default();
        ids.into_iter()
            .filter_map(|id| read(id).map_err(|error| problems.push(error.to_string())).ok())
            .flatten()
            .collect()
    }
}
