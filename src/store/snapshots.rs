//! Manifests of files: the states of a session's hidden branch.
//!
//! All that the store knows of a manifest is that a string in it may end in the hash of a blob. A branch *uses* the
//! blobs that its patches name, and a branch of checkpoints *holds* the branches whose manifests it names.

use std::collections::HashSet;

use blake3::Hash;

use super::branches::{About, Footing, SNAPSHOTS};
use super::sql::{Param, params};
use super::writer::Encoded;
use super::{Branch, Draft, Meta, Reader, SnapshotId, Step, Tip, Writer};
use crate::Result;

/// Reading a manifest looks up each branch on the way, so after this many a session starts with a full copy.
const MOST_CROSSINGS: u32 = 100;

/// The hashes that end a string of this JSON text.
pub(super) fn hashes_in(json: &str) -> impl Iterator<Item = Hash> {
    memchr::memchr_iter(b'"', json.as_bytes()).filter_map(|end| {
        let digits = &json.as_bytes()[end.checked_sub(2 * blake3::OUT_LEN)?..end];
        digits.iter().rev().all(u8::is_ascii_hexdigit).then(|| Hash::from_hex(digits).ok())?
    })
}

impl Reader<'_> {
    /// Each session's hidden branch of manifests.
    pub fn snapshot_branches(&self) -> Result<Vec<Branch>> {
        self.select_branches("WHERE name = '' AND standing = 0", &[])
    }

    /// The last snapshot of the session that began taking them most recently.
    pub fn latest_snapshot(&self) -> Result<Option<SnapshotId>> {
        let latest = self.select_branches("WHERE name = '' AND standing = 0 ORDER BY number DESC LIMIT 1", &[])?.pop();
        Ok(latest.map(|branch| self.last_row(&branch)).transpose()?.flatten().map(|row| SnapshotId(row.id)))
    }

    /// The hashes that the manifest names.
    pub fn contents_of(&self, snapshot: SnapshotId) -> Result<HashSet<Hash>> {
        Ok(hashes_in(&self.state(snapshot.0)?.json()).collect())
    }
}

impl Writer<'_> {
    /// Stores a manifest, after its blobs. [`Reader::state`] reads it back. It stays while its session does, or while
    /// any checkpoint names it.
    pub fn save_snapshot(&mut self, session: &str, manifest: impl Into<Draft>) -> Result<SnapshotId> {
        let (step, Draft { state, seal, offered }) = (Step::now(Meta::default()), manifest.into());
        let own = self.any_branch(session, SNAPSHOTS)?.map(|branch| self.tip_of(branch)).transpose()?;
        // Damage in another session's manifests must not stop this one.
        let shared = if own.is_none() { self.tip_to_share().unwrap_or_default() } else { None };
        let parent = own.as_ref().or(shared.as_ref()).and_then(|tip| tip.last.zip(tip.head));
        // Every hook reads the last manifest in a new process, so its chain is kept short.
        let mut encoded = self.encode(parent, &state, offered.as_deref(), state.size() + state.size() / 4);
        let mut tip = match (own, shared) {
            (Some(own), _) => own,
            (None, Some(shared)) if encoded.base.is_some() && encoded.patch.len() < state.size() / 2 => {
                let crossings = Some(shared.branch.footing.crossings.unwrap_or(0) + 1);
                let footing = Footing { base: shared.head(), crossings, ..Footing::default() };
                let branch = self.insert_branch(session, SNAPSHOTS, About::root(step.created_at, footing))?;
                Tip { branch, ..shared }
            }
            (None, _) => {
                encoded = Encoded::full_copy(&state);
                let about = About::root(step.created_at, Footing::default());
                Tip { branch: self.insert_branch(session, SNAPSHOTS, about)?, last: None, head: None, sketch: None }
            }
        };
        self.note_uses(&tip.branch, tip.next_index(), hashes_in(&encoded.patch))?;
        Ok(SnapshotId(self.insert(&mut tip, step, encoded, Some(&seal))?.id))
    }

    /// What a session's first manifest can be a patch on.
    fn tip_to_share(&self) -> Result<Option<Tip>> {
        let latest = self.latest_snapshot()?.map(|latest| self.branch_of(latest.0)).transpose()?;
        let near = latest.filter(|branch| branch.footing.crossings.unwrap_or(0) < MOST_CROSSINGS);
        near.map(|branch| self.tip_of(branch)).transpose()
    }

    pub(super) fn note_uses(&self, branch: &Branch, since: usize, hashes: impl Iterator<Item = Hash>) -> Result<()> {
        let insert = "INSERT INTO uses SELECT ?1, id, ?2 FROM blobs WHERE hash = ?3
                      ON CONFLICT (branch, blob) DO UPDATE SET since = ?2 WHERE uses.since > ?2";
        for hash in hashes {
            self.sql.run(insert, params![branch.number, since as i64, hash.as_bytes()])?;
        }
        Ok(())
    }

    /// Keeps the snapshot for as long as the branch. `None` if it has gone with its session.
    pub(super) fn hold(&self, holder: &Branch, SnapshotId(id): SnapshotId) -> Result<Option<SnapshotId>> {
        let has_contents = |branch: &Branch| branch.footing.held.is_none_or(|held| id.index() < held);
        let Some(held) = self.stored_branch(id)?.filter(has_contents) else { return Ok(None) };
        self.sql.run(
            "INSERT INTO holds VALUES (?1, ?2) ON CONFLICT DO NOTHING",
            params![holder.number, held.uid.cast_signed()],
        )?;
        Ok(Some(SnapshotId(held.id_at(id.index()))))
    }
}
