//! Giving space back.

use std::collections::HashSet;

use serde::Serialize;

use crate::Result;
use crate::store::{MAIN, Store, Writer};
use crate::time::Time;
use crate::workspace::contents_in_use;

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
    let existed = store.write(|tx| {
        let had_files = tx
            .snapshot_lineages()?
            .iter()
            .filter_map(|lineage| lineage.branch())
            .any(|branch| *branch.session == *session);
        let existed = tx.delete_session(session)?;
        // Damage in another session's snapshots must not keep this one from going. The contents then stay.
        if had_files {
            delete_unused_contents(tx).ok();
        }
        Ok(existed)
    })?;
    store.shrink().map(|()| existed)
}

/// Drops what no session refers to. A snapshot that is being taken meanwhile notices, and starts again.
pub fn collect_garbage(store: &Store) -> Result<Collected> {
    if !store.exists() {
        return Ok(Collected::default());
    }
    let bytes_before = store.bytes_on_disk();
    let deleted_contents = store.write(|tx| {
        for branch in tx.snapshot_lineages()?.iter().filter_map(|lineage| lineage.branch()) {
            if tx.find_branch(&branch.session, MAIN)?.is_none()
                && Time::now().millis_since(branch.created_at) > ABANDONED_AFTER_MILLIS
            {
                tx.delete_session(&branch.session)?;
            }
        }
        delete_unused_contents(tx)
    })?;
    store.shrink()?;
    Ok(Collected { bytes_before, bytes_after: store.bytes_on_disk(), deleted_contents })
}

fn delete_unused_contents(tx: &mut Writer) -> Result<usize> {
    let mut used = HashSet::new();
    for snapshots in tx.snapshot_lineages()? {
        contents_in_use(tx, &snapshots, &mut used)?;
    }
    tx.delete_blobs_except(&used)
}
