//! Appending checkpoints.

use std::ops::Deref;

use rusqlite::params;

use super::branches::SNAPSHOTS;
use super::checkpoints::Row;
use super::codec::pack;
use super::states::{OUTLINE_RECORD, StoredOutline, state_checksum};
use super::tracker::Offered;
use super::{Branch, Checkpoint, CheckpointId, Draft, MAIN, Meta, Reader, SnapshotId, Step};
use crate::Result;
use crate::time::Time;
use crate::value::{Effort, Patch, Value, diff, to_json};

/// Reading a row costs about as much as this many bytes of patch text.
const ROW_COST: i64 = 128;
/// A chain this cheap to replay never earns a full copy.
const FREE_REPLAY: i64 = 16 << 10;
const DEPTH_WORTH_AN_OUTLINE: i64 = 1024;

/// A write transaction. It reads its own writes.
pub struct Writer<'a>(pub(super) Reader<'a>);

/// The end of a branch. It is true only inside the transaction that it came from.
pub struct Tip {
    branch: Branch,
    last: Option<Row>,
}

struct Encoded {
    /// The row that the patch applies to: the parent, or none for a full copy.
    base: Option<Row>,
    patch: String,
    packed: Option<Vec<u8>>,
}

impl Tip {
    /// The checkpoint that the next one will follow.
    pub fn head(&self) -> Option<CheckpointId> {
        self.last.map(|row| row.id)
    }
}

impl<'a> Deref for Writer<'a> {
    type Target = Reader<'a>;

    fn deref(&self) -> &Reader<'a> {
        &self.0
    }
}

impl Writer<'_> {
    /// Adds a checkpoint to a branch. The first save to `main` makes the session.
    pub fn save(&mut self, session: &str, branch: &str, step: Step, draft: impl Into<Draft>) -> Result<Checkpoint> {
        let draft = draft.into();
        let state = draft.state.clone();
        let mut tip = self.tip(session, branch, step.created_at)?;
        let checkpoint = self.append(&mut tip, step, draft)?;
        self.finish(tip, &state)?;
        Ok(checkpoint)
    }

    /// Starts a run of [`Writer::append`] calls. A session that does not exist yet begins at `start`.
    pub fn tip(&mut self, session: &str, branch: &str, start: Time) -> Result<Tip> {
        let branch = match self.find_branch(session, branch)? {
            Some(branch) => branch,
            None if branch == MAIN => self.create_root(session, MAIN, start)?,
            None => self.branch(session, branch)?,
        };
        self.tip_of(branch)
    }

    pub fn append(&mut self, tip: &mut Tip, step: Step, draft: Draft) -> Result<Checkpoint> {
        let id = CheckpointId::new(tip.branch.id, tip.last.map_or(0, |parent| parent.id.index() + 1));
        let Draft { state, seal, offered } = draft;
        let Encoded { base, patch, packed } = self.encode(tip.last, &state, offered);
        let stored_patch = packed.map_or_else(|| pack(&patch), Ok)?;
        let row = Row {
            id,
            created: step.created_at,
            files: step.files.or(tip.last.and_then(|parent| parent.files)),
            depth: base.map_or(0, |base| base.depth + 1),
            replay: replay_cost(base, &patch),
            state_checksum: state_checksum(id, base.map(|base| base.state_checksum), &stored_patch),
        };
        let meta = to_json(&step.meta);
        self.sql.prepare_cached("INSERT INTO checkpoints VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9)")?.execute(
            params![
                id.0,
                row.created.millis(),
                row.files_column(),
                row.depth,
                row.replay,
                row.state_checksum,
                row.checksum(&meta),
                meta,
                stored_patch,
            ],
        )?;
        seal.set(row.state_checksum).ok();
        tip.last = Some(row);
        Ok(row.into_checkpoint(&tip.branch, step.meta))
    }

    /// Ends a run of appends, given the last state.
    pub fn finish(&mut self, tip: Tip, state: &Value) -> Result<()> {
        match tip.last {
            Some(head) if head.depth >= DEPTH_WORTH_AN_OUTLINE && state.is_quick_to_outline() => {
                let stored = StoredOutline { id: head.id, outline: state.outline() };
                self.put_record(&tip.branch.session, OUTLINE_RECORD, &tip.branch.name, &stored)
            }
            _ => Ok(()),
        }
    }

    /// Stores a manifest of files, as a patch on the session's last one. [`Reader::state`] reads it back.
    pub fn save_snapshot(&mut self, session: &str, manifest: impl Into<Draft>) -> Result<SnapshotId> {
        let step = Step::now(Meta::default());
        let branch = match self.any_branch(session, SNAPSHOTS)? {
            Some(branch) => branch,
            None => self.create_root(session, SNAPSHOTS, step.created_at)?,
        };
        let mut tip = self.tip_of(branch)?;
        Ok(SnapshotId(self.append(&mut tip, step, manifest.into())?.id))
    }

    fn tip_of(&self, branch: Branch) -> Result<Tip> {
        let last = match self.last_row(&branch)? {
            Some(own) => Some(own),
            None => branch.fork.map(|fork| self.row(fork)).transpose()?,
        };
        Ok(Tip { branch, last })
    }

    fn encode(&self, parent: Option<Row>, state: &Value, offered: Option<Offered>) -> Encoded {
        let full_copy = || Encoded { base: None, patch: Patch::whole(state).into_text(), packed: None };
        let (patch, packed) = match (parent, offered) {
            (Some(parent), Some(Offered { base, patch, packed })) if base.get() == Some(&parent.state_checksum) => {
                (patch, packed)
            }
            (Some(parent), _) => match self.state(parent.id) {
                Ok(parent_state) => (diff(&parent_state, state, Effort::Thorough).into_text(), None),
                // Damage further back must not cost the new work too.
                Err(_) => return full_copy(),
            },
            (None, _) => return full_copy(),
        };
        let base = parent.filter(|_| !Patch::is_whole(&patch));
        let is_too_costly = base.is_some() && replay_cost(base, &patch) > (2 * state.size() as i64).max(FREE_REPLAY);
        if is_too_costly { full_copy() } else { Encoded { base, patch, packed } }
    }
}

fn replay_cost(base: Option<Row>, patch: &str) -> i64 {
    base.map_or(0, |base| base.replay) + ROW_COST + patch.len() as i64
}
