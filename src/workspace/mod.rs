//! A workspace's files: snapshots, restore and revert.
//!
//! A snapshot is a manifest, stored as a state tree so that it shares the patch log, and contents stored once.

mod aside;
mod blend;
mod carry;
mod changes;
mod disputes;
mod files;
mod foreign;
pub mod git;
mod ignored;
mod intake;
mod kept;
mod location;
mod past;
mod patch;
mod portable;
mod renames;
mod rewrite;
mod rules;
mod scan;
mod scanner;
pub mod scratch;
mod selection;
mod snapshot;
pub mod text;
mod tree;

use serde::{Deserialize, Serialize};
use ts_rs::TS;

pub use aside::Held;
pub use blend::{blend, changed_paths, graft};
pub use changes::{ChangeKind, FileChange, FileDiff, StepFiles, changes_between, differ};
pub use disputes::{Leaning, Suspect};
pub use files::Files;
pub use foreign::GitTrees;
pub use git::{GitHead, git_head};
pub use ignored::Ignored;
pub use location::{check_workspace, folder_to_snapshot, is_in_scratch_copy, mark_as_copy};
pub use past::{Grade, Grades, Past, Span};
pub use portable::{ALTERED, Nowhere, Sieve, is_received, may_receive};
pub use renames::{likest, with_renames};
pub use rewrite::{
    Conflict, GitOutcome, GuessedStart, MAY_HOLD_OWN_WORK, PastRewrite, Rewrite, Rewritten, Seen, Unadopted, checkout,
    last_undo_id, make_last_undo, rewrites_on, undone_at_once, unfinished_rewrite,
};
pub use rules::Rules;
pub use selection::Selection;
pub use snapshot::{Saved, Snapshot, save_with_files, snapshot, snapshot_for_agent};
pub use tree::{Entry, RelativePath, Tree};

pub const MAX_FILE_BYTES: u64 = 100 << 20;
/// Handing fewer to another thread costs more than it saves, above all on a busy machine.
const FILES_A_THREAD: usize = 64;

/// A path that was left alone.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, TS)]
#[ts(rename = "SkippedPath")]
pub struct Skipped {
    pub path: String,
    pub reason: String,
}

impl Skipped {
    pub fn new(path: &RelativePath, reason: &str) -> Self {
        Self { path: path.to_string(), reason: reason.into() }
    }
}

#[cfg(test)]
mod tests;
