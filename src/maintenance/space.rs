//! Giving space back.

use serde::Serialize;

use crate::Result;
use crate::store::{MAIN, Reader, Store};
use crate::time::Time;

/// A recorder takes its first snapshot before its first checkpoint. After this long, none is coming.
const ABANDONED_AFTER_MILLIS: i64 = 24 * 3600 * 1000;

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Collected {
    pub bytes_before: u64,
    pub bytes_after: u64,
    pub deleted_contents: usize,
}

/// Deletes a session with the file contents that only it used. False if there is no such session.
pub fn delete_session(store: &Store, session: &str) -> Result<bool> {
    if !store.exists() {
        return Ok(false);
    }
    let existed = store.write(|tx| tx.delete_session(session))?;
    store.reclaim()?;
    store.shrink().map(|()| existed)
}

/// Drops what no session refers to. A snapshot that is being taken meanwhile notices, and starts again.
pub fn collect_garbage(store: &Store) -> Result<Collected> {
    if !store.exists() {
        return Ok(Collected::default());
    }
    let bytes_before = store.bytes_on_disk();
    for branch in store.read(|db| db.snapshot_branches())? {
        let is_abandoned = |db: &Reader| {
            let is_old = Time::now().millis_since(branch.created_at) > ABANDONED_AFTER_MILLIS;
            Ok(is_old && db.find_branch(&branch.session, MAIN)?.is_none())
        };
        if store.read(is_abandoned)? {
            store.write(|tx| Ok(is_abandoned(tx)? && tx.delete_session(&branch.session)?))?;
        }
    }
    let deleted_contents = store.reclaim()? + store.delete_stray_blobs()?;
    store.shrink()?;
    Ok(Collected { bytes_before, bytes_after: store.bytes_on_disk(), deleted_contents })
}
