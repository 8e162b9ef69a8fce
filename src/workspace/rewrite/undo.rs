//! The safety snapshot, which says what a rewrite did and holds what it replaced.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::apply::is_real_folder;
use super::branch::GitMove;
use super::{Operation, Rewrite, Turn};
use crate::Result;
use crate::store::{CheckpointId, Lineage, Reader, SnapshotId, Store, Writer};
use crate::value::to_json;
use crate::workspace::Files;
use crate::workspace::files::Manifest;
use crate::workspace::intake::Intake;
use crate::workspace::rules::UNFINISHED_FILE;

/// Kept for the session, for the workspace and for the store.
const LAST_RESTORE: &str = "restore";
const REWRITE: &str = "rewrite";

/// A ROLLBACK with the files that it found, which no timeline has, and those that it left.
#[derive(Serialize, Deserialize)]
pub struct PastRewrite {
    pub step: CheckpointId,
    pub before: SnapshotId,
    pub after: SnapshotId,
}

#[derive(Serialize, Deserialize)]
struct LastRestore {
    undo: SnapshotId,
    is_finished: bool,
    /// What was asked for, so that running it again can be told from asking for something else.
    #[serde(default)]
    request: String,
}

pub(super) struct Journal<'a> {
    turn: &'a Turn<'a>,
    /// What the same request meant to do when it was cut short.
    interrupted: Vec<Operation>,
    pub done: Vec<Operation>,
    safety: Option<SnapshotId>,
    /// One that changes nothing must not take the place of the last undo.
    has_changes: bool,
}

/// The latest restore or revert in that session, or with `""` in the store or one of its workspaces.
pub fn last_undo_id(db: &Reader, session: &str, workspace: Option<&Path>) -> Result<Option<CheckpointId>> {
    let key = workspace.map(Path::to_string_lossy).unwrap_or_default();
    Ok(db.record::<LastRestore>(session, LAST_RESTORE, &key)?.map(|last| last.undo.0))
}

/// For a restore that moved a conversation, which is there to undo even if no file changed.
pub fn make_last_undo(store: &Store, undo: CheckpointId) -> Result<()> {
    let (safety, files) = store.read(|db| Ok((db.checkpoint(undo)?, Files::required_at(db, undo)?)))?;
    let last = LastRestore { undo: files.id, is_finished: true, request: String::new() };
    store.write(|tx| last.save(tx, &safety.session_id, &files.workspace(store)))
}

/// Those whose safety snapshot is still stored.
pub fn rewrites_on(db: &Reader, lineage: &Lineage) -> Result<Vec<PastRewrite>> {
    let all = db.all_records::<PastRewrite>(REWRITE)?.into_iter().map(|(_, past)| past);
    Ok(all.filter(|past| lineage.contains(past.step) && db.checkpoint(past.before.0).is_ok()).collect())
}

/// For a ROLLBACK that is stored again as another step.
pub fn note_moved_rewrite(tx: &mut Writer, session: &str, from: CheckpointId, step: CheckpointId) -> Result<()> {
    let Some(past) = tx.record::<PastRewrite>(session, REWRITE, &from.to_string())? else { return Ok(()) };
    tx.put_record(session, REWRITE, &step.to_string(), &PastRewrite { step, ..past })
}

impl LastRestore {
    fn save(&self, tx: &mut Writer, session: &str, workspace: &Path) -> Result<()> {
        let places = [(session, ""), ("", &workspace.to_string_lossy()), ("", "")];
        places.into_iter().try_for_each(|(session, key)| tx.put_record(session, LAST_RESTORE, key, self))
    }
}

impl<'a> Journal<'a> {
    /// Removes what the last rewrite of the workspace left half written, if it died on the way.
    pub fn open(turn: &'a Turn<'a>) -> Result<Self> {
        let mut journal = Self { turn, interrupted: Vec::new(), done: Vec::new(), safety: None, has_changes: false };
        let Turn { request: Rewrite { store, is_dry_run, .. }, root, .. } = turn;
        let last = store.read(|db| db.record::<LastRestore>("", LAST_RESTORE, &root.to_string_lossy()))?;
        let Some(last) = last.filter(|last| !last.is_finished && !is_dry_run) else { return Ok(journal) };
        let safety = store.read(|db| Files::load(db, last.undo)).ok();
        let operations = safety.and_then(|safety| safety.manifest.undo).unwrap_or_default();
        for operation in &operations {
            let leftover = operation.path.under(root).with_file_name(UNFINISHED_FILE);
            if leftover.parent().is_some_and(|folder| is_real_folder(root, folder)) {
                fs::remove_file(leftover).ok();
            }
        }
        if last.request == journal.request() {
            journal.interrupted = operations;
        }
        Ok(journal)
    }

    /// Saves the way back from all that is done and `next`. Nothing if garbage was collected since `intake` began.
    pub fn prepare(
        &mut self,
        now: &Files,
        next: &[Operation],
        git: Option<&GitMove>,
        intake: &mut Intake,
    ) -> Result<Option<CheckpointId>> {
        let Rewrite { store, session, .. } = self.turn.request;
        let undo_git = git.map(|git| git.keep_the_way_back(intake)).transpose()?;
        let operations = self.undo_list(next);
        self.has_changes |= !operations.is_empty() || git.is_some_and(GitMove::changes_anything);
        let manifest = Manifest { undo: Some(operations), undo_git, ..now.manifest.clone() };
        store.write(|tx| {
            if !intake.finish(tx)? {
                return Ok(None);
            }
            // Damaged content must stop a restore before its first change, not in the middle.
            let mut entries = next.iter().flat_map(|operation| [&operation.before, &operation.after]).flatten();
            entries.try_for_each(|entry| entry.content(tx).map(drop))?;
            let safety = tx.save_snapshot(session, manifest.with_tree(now.tree.clone()))?;
            self.safety = Some(safety);
            self.note(tx, false).map(|()| Some(safety.0))
        })
    }

    pub fn finish(&self, tx: &mut Writer, step: CheckpointId, after: SnapshotId) -> Result<()> {
        if let Some(before) = self.safety {
            tx.put_record(self.turn.request.session, REWRITE, &step.to_string(), &PastRewrite { step, before, after })?;
        }
        self.note(tx, true)
    }

    fn note(&self, tx: &mut Writer, is_finished: bool) -> Result<()> {
        let (Some(undo), true) = (self.safety, self.has_changes) else { return Ok(()) };
        LastRestore { undo, is_finished, request: self.request() }.save(tx, self.turn.request.session, &self.turn.root)
    }

    fn request(&self) -> String {
        let Rewrite { target, summary, selection, .. } = self.turn.request;
        to_json(&(target, summary, selection.paths()))
    }

    /// Finishing an interrupted restore and undoing that must lead back to before both.
    fn undo_list(&self, next: &[Operation]) -> Vec<Operation> {
        let mut all: BTreeMap<_, _> = self.interrupted.iter().map(|earlier| (&earlier.path, earlier.clone())).collect();
        for operation in self.done.iter().chain(next) {
            let is_continued = |earlier: &&Operation| operation.before.is_none() || earlier.after == operation.before;
            let before = all.get(&operation.path).filter(is_continued).unwrap_or(operation).before.clone();
            all.insert(&operation.path, Operation { before, ..operation.clone() });
        }
        all.into_values().collect()
    }
}
