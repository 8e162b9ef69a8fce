//! The line of ancestors that a branch stands on.

use std::ops::Range;
use std::sync::Arc;

use super::checkpoints::is_missing;
use super::{Branch, CheckpointId, MAIN, Origin, Reader};
use crate::Result;

/// A branch's ancestors and its own checkpoints as of one moment. Its size does not grow with the run.
#[derive(Debug, Clone, Default)]
pub struct Lineage {
    /// Oldest first.
    pub(super) segments: Vec<Segment>,
}

/// The positions taken from one branch.
#[derive(Debug, Clone)]
pub(super) struct Segment {
    /// Whose checkpoints they are.
    pub owner: Arc<Branch>,
    /// Whose rows they are. It is not the owner where a session inherits them.
    pub keeper: Arc<Branch>,
    pub positions: Range<usize>,
}

impl Lineage {
    pub fn len(&self) -> usize {
        self.segments.last().map_or(0, |segment| segment.positions.end)
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn id_at(&self, index: usize) -> Option<CheckpointId> {
        Some(self.segment_at(index)?.owner.id_at(index))
    }

    pub fn head(&self) -> Option<CheckpointId> {
        self.id_at(self.len().checked_sub(1)?)
    }

    pub fn contains(&self, id: CheckpointId) -> bool {
        self.segment_at(id.index()).is_some_and(|segment| segment.owner.answers_to(id))
    }

    /// The branch that it leads to. `None` for a session that does not exist.
    pub fn branch(&self) -> Option<&Branch> {
        self.segments.last().map(|segment| &*segment.owner)
    }

    /// How many of its first steps it shares with another session.
    pub fn inherited(&self) -> usize {
        let is_shared = |segment: &&Segment| segment.owner.uid != segment.keeper.uid;
        self.segments.iter().rfind(is_shared).map_or(0, |segment| segment.positions.end)
    }

    /// Whether both have the same step at that position, as a session and its fork do under different ids.
    pub fn shares_step(&self, other: &Self, index: usize) -> bool {
        self.segment_at(index)
            .zip(other.segment_at(index))
            .is_some_and(|(own, other)| own.keeper.uid == other.keeper.uid)
    }

    /// Whether a what-if made that step, also if it has been adopted since.
    pub fn is_of_scenario(&self, index: usize) -> bool {
        self.segment_at(index).is_some_and(|segment| segment.keeper.origin == Origin::Scenario)
    }

    /// The step after which the last what-if on it began, by the id that it has where that was forked.
    pub fn last_scenario_fork(&self) -> Option<CheckpointId> {
        self.segments.iter().rfind(|segment| segment.keeper.origin == Origin::Scenario)?.keeper.fork
    }

    pub(super) fn segment_at(&self, index: usize) -> Option<&Segment> {
        let at = self.segments.partition_point(|segment| segment.positions.end <= index);
        self.segments.get(at).filter(|segment| segment.positions.contains(&index))
    }
}

impl Reader<'_> {
    /// Empty for `main` of a session that does not exist.
    pub fn lineage(&self, session: &str, name: &str) -> Result<Lineage> {
        if name == MAIN && self.find_branch(session, MAIN)?.is_none() {
            return Ok(Lineage::default());
        }
        self.lineage_to_end(&self.branch(session, name)?)
    }

    /// The checkpoint's ancestors and itself.
    pub fn lineage_of(&self, id: CheckpointId) -> Result<Lineage> {
        self.lineage_within(self.branch_of(id)?, 0..id.index() + 1)
    }

    pub fn lineage_to_end(&self, branch: &Branch) -> Result<Lineage> {
        self.lineage_within(branch.clone(), 0..self.end_of(branch)?)
    }

    /// It reaches back no further than it must for those positions.
    pub(super) fn lineage_within(&self, branch: Branch, wanted: Range<usize>) -> Result<Lineage> {
        let (mut keeper, mut end) = (Arc::new(branch), wanted.end);
        let (mut heir, mut segments) = (None::<Arc<Branch>>, Vec::new());
        loop {
            let (start, owner) = (keeper.first_stored().min(end), heir.clone().unwrap_or_else(|| keeper.clone()));
            if keeper.footing.inherits {
                heir = Some(owner.clone());
            }
            segments.push(Segment { owner, keeper: keeper.clone(), positions: start..end });
            let Some(base) = keeper.base() else { break };
            if start <= wanted.start {
                break;
            }
            keeper = Arc::new(self.stored_branch(base)?.ok_or_else(|| is_missing(base))?);
            end = start;
        }
        segments.reverse();
        Ok(Lineage { segments })
    }
}
