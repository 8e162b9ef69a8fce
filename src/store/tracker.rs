//! A state that changes by patches, so that saving it costs what changed.

use std::sync::{Arc, OnceLock};

use super::{CheckpointId, Reader};
use crate::value::{MAX_STATE_BYTES, Value};
use crate::{Result, bail};

/// Takes the checksum of the checkpoint that a state is saved as.
pub(super) type Seal = Arc<OnceLock<i64>>;

#[derive(Clone, Default)]
pub struct Tracker {
    state: Value,
    seal: Seal,
}

/// A state ready to be saved. It is whole, so it can follow any parent; after the parent that its patch
/// was made from, the patch is stored as it is.
pub struct Draft {
    pub(super) state: Value,
    pub(super) seal: Seal,
    pub(super) patch: Option<(Seal, String)>,
}

impl Tracker {
    pub fn new(state: Value) -> Self {
        Self { state, seal: Seal::default() }
    }

    pub fn state(&self) -> &Value {
        &self.state
    }

    /// Applies patch text. This happens in place once earlier drafts are dropped. An error resets the state to null.
    pub fn edit(&mut self, patch: String) -> Result<Draft> {
        let Self { mut state, seal: base } = std::mem::take(self);
        state.apply(&patch)?;
        if state.size() > MAX_STATE_BYTES {
            bail!(LimitExceeded, "The state is over the limit of {} MB", MAX_STATE_BYTES >> 20);
        }
        self.state = state.clone();
        Ok(Draft { state, seal: self.seal.clone(), patch: Some((base, patch)) })
    }
}

impl From<Value> for Draft {
    /// The store will work out the patch from the parent.
    fn from(state: Value) -> Self {
        Self { state, seal: Seal::default(), patch: None }
    }
}

impl Reader<'_> {
    /// A tracker that goes on from that checkpoint.
    pub fn tracker_at(&self, id: CheckpointId) -> Result<Tracker> {
        Ok(Tracker { state: self.state(id)?, seal: Arc::new(self.row(id)?.state_checksum.into()) })
    }
}
