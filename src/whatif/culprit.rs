//! What a bisect has found.

use std::collections::BTreeSet;

use serde::Serialize;
use ts_rs::TS;

use super::Check;
use super::search::Verdict;
use crate::questions::{OtherEdit, Outsiders};
use crate::store::{Checkpoint, CheckpointId};
use crate::workspace::{FileChange, RelativePath, Skipped};

/// One run of the command.
#[derive(Clone)]
pub struct Try {
    pub checkpoint: Checkpoint,
    pub verdict: Verdict,
    pub check: Check,
    pub left_out: Vec<Skipped>,
}

pub struct Culprit {
    pub first_bad: Try,
    pub outsiders: Outsiders,
    /// Where its files are rebuilt: the earlier positions whose commands may have made some of its changes.
    pub earlier: Vec<usize>,
    pub last_good: Checkpoint,
    /// Steps between the two that the command skipped. Any of them may be the real cause.
    pub skipped: Vec<Checkpoint>,
    /// From the last good files to the first bad ones.
    pub changes: Vec<FileChange>,
    pub later_edits: Option<LaterEdits>,
}

/// Files that the run did not change and that were edited since, where the answer depends on which version is tried.
#[derive(Clone, Serialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct LaterEdits {
    pub paths: BTreeSet<RelativePath>,
    /// The step was found with today's versions. Otherwise it passes with them.
    pub are_used: bool,
}

/// The first checkpoint whose files fail.
#[derive(Serialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct BisectResult {
    #[serde(flatten)]
    checkpoint: Checkpoint,
    last_passing_id: CheckpointId,
    /// Steps between the two that the command skipped. Any of them may be the real cause.
    skipped_ids: Vec<CheckpointId>,
    /// Where its files are rebuilt: the earlier positions whose commands may have made some of its changes.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[ts(as = "Option<_>", optional)]
    earlier: Vec<usize>,
    /// The steps of other sessions that made these changes.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[ts(as = "Option<_>", optional)]
    other_edits: Vec<OtherEdit>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    later_edits: Option<LaterEdits>,
    /// From the last files that pass to these.
    files: Vec<FileChange>,
    left_out: Vec<Skipped>,
    check: Check,
}

impl Culprit {
    pub fn public(&self) -> BisectResult {
        let Try { checkpoint, left_out, check, .. } = self.first_bad.clone();
        BisectResult {
            checkpoint,
            last_passing_id: self.last_good.id,
            skipped_ids: self.skipped.iter().map(|step| step.id).collect(),
            earlier: self.earlier.clone(),
            other_edits: self.outsiders.other_edits.clone(),
            later_edits: self.later_edits.clone(),
            files: self.changes.clone(),
            left_out,
            check,
        }
    }
}
