//! Turns format 1 into format 2, inside the caller's transaction.
//!
//! A branch keeps its number, by which its old ids go on working, and gains a uid. What was damaged stays damaged:
//! no row gets a sound checksum that did not have one.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, OptionalExtension};

use super::branches::{About, Footing};
use super::checkpoints::Row;
use super::codec::{checksum, unpack};
use super::records::record_checksum;
use super::snapshots::hashes_in;
use super::states::state_checksum;
use super::{Branch, CheckpointId, Reader, SnapshotId, Writer};
use crate::Result;
use crate::time::Time;
use crate::value::from_json;

const MIGRATED: &str = "migrated";

/// Format 1's branches by number, as they are now.
struct Renamed(HashMap<u64, Branch>);

/// A state's checksum in each format.
#[derive(Clone, Copy, Default)]
struct Sums {
    old: i64,
    new: i64,
}

/// `salt` tells this store from every other. It is not random, so that a store which cannot be written, and is
/// migrated in a copy each time, always has the same ids.
pub(super) fn migrate(sql: &Connection, tx: &mut Writer, salt: &[u8]) -> Result<()> {
    sql.execute_batch(concat!(
        "DROP TRIGGER IF EXISTS moved_checkpoints; DROP TRIGGER IF EXISTS moved_records;",
        "ALTER TABLE branches RENAME TO old_branches; ALTER TABLE checkpoints RENAME TO old_checkpoints;",
        include_str!("schema.sql"),
        "UPDATE sqlite_sequence SET name = 'branches' WHERE name = 'old_branches'; DELETE FROM caches;"
    ))?;
    let renamed = copy_branches(sql, tx, salt)?;
    let mut branches: Vec<_> = renamed.0.values().collect();
    branches.sort_by_key(|branch| branch.number);
    branches.into_iter().try_for_each(|branch| copy_checkpoints(sql, tx, branch, &renamed))?;
    rewrite_records(sql, &renamed)?;
    tx.put_record("", MIGRATED, "", &Time::now())?;
    Ok(sql.execute_batch("DROP TABLE old_branches; DROP TABLE old_checkpoints")?)
}

impl Reader<'_> {
    /// Whether this store began as one of format 1.
    pub fn is_migrated(&self) -> Result<bool> {
        Ok(self.record::<Time>("", MIGRATED, "")?.is_some())
    }
}

fn copy_branches(sql: &Connection, tx: &mut Writer, salt: &[u8]) -> Result<Renamed> {
    let mut renamed = Renamed(HashMap::new());
    let mut select = sql.prepare("SELECT id, session, name, about, checksum FROM old_branches ORDER BY id")?;
    let mut rows = select.query([])?;
    while let Some(row) = rows.next()? {
        let (number, texts) = (row.get(0)?, [bytes(row, 1)?, bytes(row, 2)?, bytes(row, 3)?]);
        let sum = checksum(&[number], &texts);
        let [session, name, about] = texts.map(String::from_utf8_lossy);
        let about = from_json(&about).unwrap_or_else(|_| About::root(Time::default(), Footing::default()));
        let footing = Footing { is_migrated: true, ..Footing::default() };
        let about = About { fork: about.fork.map(|fork| renamed.id(fork)), footing, ..about };
        let uid = CheckpointId::uid_from(checksum(&[sum], &[salt]).cast_unsigned());
        let branch = Branch::new(number, uid, &session, &name, about);
        tx.put_branch(&branch)?;
        if integer(row, 4)? != sum {
            sql.execute("UPDATE branches SET checksum = ~checksum WHERE number = ?1", [number])?;
        }
        renamed.0.insert(number as u64, branch);
    }
    Ok(renamed)
}

fn copy_checkpoints(sql: &Connection, tx: &Writer, branch: &Branch, renamed: &Renamed) -> Result<()> {
    let mut parent = sums_at_fork(sql, branch)?;
    let mut select = sql.prepare_cached(
        "SELECT id, created, files, depth, replay, state_checksum, row_checksum, meta, patch
         FROM old_checkpoints WHERE id BETWEEN ?1 AND ?2 ORDER BY id",
    )?;
    let mut rows = select.query([branch.place(0), branch.place(usize::MAX)])?;
    while let Some(columns) = rows.next()? {
        let numbers = (0..6).map(|column| integer(columns, column)).collect::<Result<Vec<_>>>()?;
        let (place, created, files) = (numbers[0], numbers[1], numbers[2]);
        let (depth, replay, old_sum) = (numbers[3], numbers[4], numbers[5]);
        let (meta, patch) = (bytes(columns, 7)?, bytes(columns, 8)?);
        let base = if depth > 0 { parent } else { Sums::default() };
        let is_patch_sound = checksum(&[place, base.old], &[patch]) == old_sum;
        let is_row_sound = checksum(&numbers, &[meta]) == integer(columns, 6)?;
        let row = Row {
            id: branch.id_at(place as u32 as usize),
            created: Time::from_millis(created).unwrap_or_default(),
            files: (files != 0).then(|| SnapshotId(renamed.id(CheckpointId::of_format_1(files)))),
            depth,
            replay,
            state_checksum: state_checksum(Some(base.new), patch) ^ i64::from(!is_patch_sound),
        };
        let meta = String::from_utf8_lossy(meta);
        let meta = if meta.starts_with(r#"{"event":"ROLLBACK""#) { renamed.in_json(&meta) } else { meta };
        tx.put_row(branch, &row, row.checksum(&meta) ^ i64::from(!is_row_sound), &meta, patch)?;
        if branch.holds_snapshots() {
            tx.note_uses(branch, row.id.index(), hashes_in(&unpack(patch).unwrap_or_default()))?;
        }
        if let Some(SnapshotId(files)) = row.files {
            let values = [branch.number, files.branch().cast_signed()];
            sql.prepare_cached("INSERT OR IGNORE INTO holds VALUES (?1, ?2)")?.execute(values)?;
        }
        parent = Sums { old: old_sum, new: row.state_checksum };
    }
    Ok(())
}

fn sums_at_fork(sql: &Connection, branch: &Branch) -> Result<Sums> {
    let Some([uid, index]) = branch.fork.map(CheckpointId::numbers) else { return Ok(Sums::default()) };
    let select = "SELECT old.state_checksum, new.state_checksum FROM branches
                  JOIN checkpoints new ON place = number << 32 | ?2 JOIN old_checkpoints old ON id = place
                  WHERE uid = ?1";
    let read = |row: &rusqlite::Row| Ok(Sums { old: row.get(0).unwrap_or_default(), new: row.get(1)? });
    Ok(sql.query_row(select, [uid, index], read).optional()?.unwrap_or_default())
}

fn rewrite_records(sql: &Connection, renamed: &Renamed) -> Result<()> {
    let mut changed = Vec::new();
    let mut select = sql.prepare("SELECT id, session, kind, key, value, checksum FROM records")?;
    let mut rows = select.query([])?;
    while let Some(row) = rows.next()? {
        let texts = [bytes(row, 1)?, bytes(row, 2)?, bytes(row, 3)?, bytes(row, 4)?];
        let [session, kind, key, value] = texts.map(String::from_utf8_lossy);
        let rewritten = renamed.in_json(&value);
        if rewritten != value && record_checksum([&session, &kind, &key, &value]) == integer(row, 5)? {
            let sum = record_checksum([&session, &kind, &key, &rewritten]);
            changed.push((integer(row, 0)?, rewritten.into_owned(), sum));
        }
    }
    for values in changed {
        sql.prepare_cached("UPDATE records SET value = ?2, checksum = ?3 WHERE id = ?1")?.execute(values)?;
    }
    Ok(())
}

impl Renamed {
    fn id(&self, old: CheckpointId) -> CheckpointId {
        self.0.get(&old.branch()).map_or(old, |branch| branch.id_at(old.index()))
    }

    /// Renames the ids under the keys where format 1 kept them.
    fn in_json<'a>(&self, json: &'a str) -> std::borrow::Cow<'a, str> {
        static ID_FIELD: LazyLock<Regex> = LazyLock::new(|| {
            let keys = "id|checkpointId|parentId|targetId|fork|replaces|startFiles|originalEnd|undo|files";
            Regex::new(&format!(r#"([{{,]"(?:{keys})":)"(cp_[0-9a-f]{{9,16}})""#)).expect("it is valid")
        });
        ID_FIELD.replace_all(json, |found: &Captures| match found[2].parse() {
            Ok(old) => format!("{}\"{}\"", &found[1], self.id(old)),
            Err(_) => found[0].into(),
        })
    }
}

/// Damage can change a column's type. The checksum then fails, as it did before.
fn bytes<'a>(row: &'a rusqlite::Row, column: usize) -> Result<&'a [u8]> {
    Ok(match row.get_ref(column)? {
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => bytes,
        _ => &[],
    })
}

fn integer(row: &rusqlite::Row, column: usize) -> Result<i64> {
    Ok(row.get_ref(column)?.as_i64().unwrap_or(0))
}
