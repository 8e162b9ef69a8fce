//! Copying a store to another folder. One of format 1 ends up in exactly one.

use std::path::Path;

use rusqlite::{Connection, OpenFlags};

use super::connection::{self, BEGIN_WRITE, COPIED_OUT, Unfinished, run};
use super::failures::locate;
use super::{FILE_NAME, Reader};
use crate::{Result, bail};

/// A process of 0.1.0 that has the store open never looks at its format again.
const REFUSE_SAVES: &str = "
    CREATE TRIGGER IF NOT EXISTS moved_checkpoints BEFORE INSERT ON checkpoints
    BEGIN SELECT RAISE(ABORT, 'a newer retread has moved this store'); END;
    CREATE TRIGGER IF NOT EXISTS moved_records BEFORE INSERT ON records
    BEGIN SELECT RAISE(ABORT, 'a newer retread has moved this store'); END;";

/// What is in a folder that 0.1.0 may have used.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Old {
    Format1,
    CopiedOut,
}

/// `None` for no store, a later format, or one that cannot be written or read.
pub fn old_store_in(dir: &Path) -> Option<Old> {
    let sql = super::is_in(dir).then(|| open_old(dir))?.ok()?;
    match connection::recognise(&sql, &dir.join(FILE_NAME)).ok()? {
        _ if sql.is_readonly("main").ok()? => None,
        1 => Some(Old::Format1),
        COPIED_OUT => Some(Old::CopiedOut),
        _ => None,
    }
}

/// Copies, migrates and checks the store, marks the old one so that 0.1.0 refuses it, and only then lets the new one
/// appear. After a kill at any point the old one can be copied again. Does nothing if `to` has a store by now.
pub fn copy_out(from: &Path, to: &Path, furnish: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    let Some(mut new) = Unfinished::begin(to).map_err(|error| locate(error, to))? else { return Ok(()) };
    let (guard, source) = (open_old(from)?, open_old(from)?);
    // Nobody saves between the copy and the mark.
    run(&guard, BEGIN_WRITE).map_err(|error| locate(error, from))?;
    let mut copy = || {
        connection::copy_pages(&source, &mut new.sql)?;
        connection::upgrade(&new.sql, to)?;
        if sizes(&source)? != sizes(&new.sql)? {
            bail!(StoreCorrupt, "The copy of {} came out incomplete, so it was not used", from.display());
        }
        // Damage that the old store had is no reason to keep the rest from its owner.
        if !(Reader { sql: &new.sql, cache: &Default::default() }).is_sound() && is_sound_in_a_copy(&source, from)? {
            bail!(StoreCorrupt, "The copy of {} fails its checksums, so it was not used", from.display());
        }
        Ok(())
    };
    copy().map_err(|error| locate(error, to))?;
    furnish(to)?;
    new.finish(|| {
        let marked = guard.execute_batch(&format!("PRAGMA user_version = {COPIED_OUT}; {REFUSE_SAVES} COMMIT"));
        marked.map_err(|cause| locate(cause.into(), from))
    })
}

/// Copies a store that stays in use. Does nothing if `to` has one by now.
pub fn duplicate(from: &Path, to: &Path, furnish: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    let Some(mut new) = Unfinished::begin(to).map_err(|error| locate(error, to))? else { return Ok(()) };
    connection::copy_pages(&open_old(from)?, &mut new.sql).map_err(|error| locate(error, to))?;
    furnish(to)?;
    new.finish(|| Ok(()))
}

fn open_old(dir: &Path) -> Result<Connection> {
    connection::connect(&dir.join(FILE_NAME), OpenFlags::SQLITE_OPEN_READ_WRITE).map_err(|error| locate(error, dir))
}

fn sizes(sql: &Connection) -> Result<Vec<i64>> {
    let count = |table| Ok(sql.query_row(&format!("SELECT count(*) FROM {table}"), [], |row| row.get(0))?);
    ["branches", "checkpoints", "records WHERE kind <> 'migrated'", "blobs"].into_iter().map(count).collect()
}

fn is_sound_in_a_copy(source: &Connection, dir: &Path) -> Result<bool> {
    let sql = connection::temporary_copy(source, dir)?;
    Ok(Reader { sql: &sql, cache: &Default::default() }.is_sound())
}
