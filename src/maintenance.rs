//! Giving space back.

use std::collections::HashSet;

use crate::Result;
use crate::store::{Store, Writer};
use crate::workspace::contents_in_use;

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

fn delete_unused_contents(tx: &mut Writer) -> Result<usize> {
    let mut used = HashSet::new();
    for snapshots in tx.snapshot_lineages()? {
        contents_in_use(tx, &snapshots, |_, hashes| used.extend(hashes))?;
    }
    tx.delete_blobs_except(&used)
}
