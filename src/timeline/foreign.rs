//! Timelines over a checkpoint manager that is not ours.
//!
//! Its listing is copied, without states, into a store in memory, so that every rule here serves both kinds.

use std::collections::{HashMap, HashSet};

use serde::Deserialize;

use super::Timeline;
use crate::store::{CheckpointId, Foreign, MAIN, Meta, Origin, Reader, Step, Store, Writer};
use crate::value::Value;
use crate::{Result, bail};

/// A comparison needs the most: the two ends and the two branch points.
const MOST_LENT: usize = 4;

/// One checkpoint of that manager's `listCheckpoints`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Listed {
    checkpoint_id: Option<Value>,
    parent_id: Option<Value>,
    created_at: Option<Value>,
    branch: Option<String>,
    meta: Meta,
}

/// Our ids, by the JSON text of the manager's.
type Known = HashMap<String, CheckpointId>;

impl Timeline {
    pub fn over_foreign_manager(mut self) -> Self {
        self.store = Store::in_memory();
        self
    }

    /// Adds the listed checkpoints that are new. With `rebuild`, a listing that lost some starts the session afresh.
    pub fn absorb(&self, session: &str, listing: Vec<Listed>, rebuild: bool) -> Result<()> {
        self.store.write(|tx| {
            let mut known = known_ids(tx, session)?;
            let listed: HashSet<_> =
                listing.iter().filter_map(|listed| Some(listed.checkpoint_id.as_ref()?.json())).collect();
            if rebuild && known.keys().any(|id| !listed.contains(id.as_str())) {
                tx.delete_session(session)?;
                known.clear();
            }
            listing.into_iter().try_for_each(|listed| absorb_one(tx, session, listed, &mut known))
        })
    }

    /// Hands over a state that the next call will need.
    pub fn lend(&mut self, id: CheckpointId, state: Value) {
        self.lent.insert(0, (id, state));
        self.lent.truncate(MOST_LENT);
    }
}

fn absorb_one(tx: &mut Writer, session: &str, listed: Listed, known: &mut Known) -> Result<()> {
    let Listed { checkpoint_id, parent_id, created_at, branch, meta } = listed;
    let Some(checkpoint_id) = checkpoint_id else {
        bail!(InvalidArgument, "The checkpoint manager listed a checkpoint without a checkpointId");
    };
    let key = checkpoint_id.json().into_owned();
    if known.contains_key(&key) {
        return Ok(());
    }
    let branch = branch.as_deref().filter(|name| !name.is_empty()).unwrap_or(MAIN);
    if branch != MAIN && tx.find_branch(session, branch)?.is_none() {
        let parent = parent_id.and_then(|id| known.get(id.json().as_ref()).copied());
        // With nothing on `main` yet, it waits for a later listing.
        let Some(fork) = parent.or(tx.lineage(session, MAIN)?.head()) else { return Ok(()) };
        let from = tx.branch_of(fork)?.name;
        tx.create_branch(branch, fork, &from, Origin::Import)?;
    }
    let time = created_at.as_ref().and_then(Value::as_time).unwrap_or_default();
    let meta = Meta { foreign: Some(Foreign { checkpoint_id, created_at }), ..meta };
    known.insert(key, tx.save(session, branch, Step { meta, created_at: time, files: None }, Value::null())?.id);
    Ok(())
}

fn known_ids(db: &Reader, session: &str) -> Result<Known> {
    let mut known = Known::new();
    for branch in db.branches(session)? {
        let own = db.checkpoints(&db.lineage(session, &branch.name)?, branch.start()..usize::MAX)?;
        known.extend(
            own.into_iter().filter_map(|own| Some((own.meta.foreign?.checkpoint_id.json().into_owned(), own.id))),
        );
    }
    Ok(known)
}
