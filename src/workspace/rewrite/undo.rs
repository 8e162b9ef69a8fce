//! The safety snapshot, which says what a rewrite did and holds what it replaced.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::Path;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::apply::is_real_folder;
use super::branch::GitMove;
use super::{Difference, Rewrite, Turn};
use crate::Result;
use crate::store::{CheckpointId, Lineage, Reader, SnapshotId, Store, Writer};
use crate::value::to_json;
use crate::workspace::files::Manifest;
use crate::workspace::intake::Intake;
use crate::workspace::rules::UNFINISHED_FILE;
use crate::workspace::{Files, Grade};

/// Kept for the session, for the workspace and for the store.
const LAST_RESTORE: &str = "restore";
const REWRITE: &str = "rewrite";

/// A ROLLBACK with the files that it found, which no timeline has, and those that it left.
#[derive(Serialize, Deserialize)]
pub struct PastRewrite {
    pub step: CheckpointId,
    pub before: SnapshotId,
    pub after: SnapshotId,
    /// The last step before it that the files stem from.
    pub left: Option<CheckpointId>,
}

#[derive(Serialize, Deserialize)]
struct LastRestore {
    undo: SnapshotId,
    is_finished: bool,
    /// What was asked for, so that running it again can be told from asking for something else.
    #[serde(default)]
    request: String,
    /// It left out what is only a guess.
    #[serde(default)]
    was_careful: bool,
}

pub(super) struct Journal<'a> {
    turn: &'a Turn<'a>,
    /// What the same request did just before, or meant to do, and whether it got to its end.
    earlier: Option<(Manifest, bool)>,
    /// This is that request again, now with the guesses.
    adds_guesses: bool,
    pub done: Vec<Difference>,
    safety: Option<SnapshotId>,
    /// One that changes nothing must not take the place of the last undo.
    has_changes: bool,
}

/// The latest restore or revert in that session, or with `""` in the store or one of its workspaces.
pub fn last_undo_id(db: &Reader, session: &str, workspace: Option<&Path>) -> Result<Option<CheckpointId>> {
    let key = workspace.map(Path::to_string_lossy).unwrap_or_default();
    Ok(db.record::<LastRestore>(session, LAST_RESTORE, &key)?.map(|last| last.undo.0))
}

/// The undo id of the workspace's last restore or revert, if that was cut short or is still running.
pub fn unfinished_rewrite(db: &Reader, workspace: &Path) -> Result<Option<CheckpointId>> {
    let last = db.record::<LastRestore>("", LAST_RESTORE, &workspace.to_string_lossy())?;
    Ok(last.filter(|last| !last.is_finished && db.checkpoint(last.undo.0).is_ok()).map(|last| last.undo.0))
}

/// For a restore that moved a conversation, which is there to undo even if no file changed.
pub fn make_last_undo(store: &Store, undo: CheckpointId) -> Result<()> {
    let (safety, files) = store.read(|db| Ok((db.checkpoint(undo)?, Files::required_at(db, undo)?)))?;
    if store.read(|db| last_undo_id(db, "", None))? == Some(undo) {
        return Ok(());
    }
    let last = LastRestore { undo: files.id, is_finished: true, request: String::new(), was_careful: false };
    store.write(|tx| last.save(tx, &safety.session_id, &files.workspace(store)))
}

/// Those whose safety snapshot is still stored. Each is known by the files that it left, since a fork or a rewind
/// gives its step another id.
pub fn rewrites_on(db: &Reader, lineage: &Lineage) -> Result<Vec<PastRewrite>> {
    let all = db.all_records::<PastRewrite>(REWRITE)?;
    if all.is_empty() {
        return Ok(Vec::new());
    }
    let steps: HashMap<_, _> = db.snapshots(lineage)?.into_iter().rev().map(|(step, files)| (files, step)).collect();
    let own = all.into_iter().filter_map(|(_, past)| Some(PastRewrite { step: *steps.get(&past.after)?, ..past }));
    Ok(own.filter(|past| db.checkpoint(past.before.0).is_ok()).collect())
}

impl PastRewrite {
    /// The one that this undo id takes back.
    pub fn undone_by(db: &Reader, undo: CheckpointId) -> Result<Option<Self>> {
        Ok(db.all_records::<Self>(REWRITE)?.into_iter().map(|(_, past)| past).find(|past| past.before.0 == undo))
    }
}

/// The positions of the restores that the very next step undid.
pub fn undone_at_once(db: &Reader, lineage: &Lineage) -> Result<Vec<usize>> {
    let mut positions = Vec::new();
    for rewrite in rewrites_on(db, lineage)?.iter().sorted_by_key(|rewrite| rewrite.step.index()) {
        let position = rewrite.step.index();
        let is_itself_undo = positions.last().is_some_and(|last| last + 1 == position);
        if let Some(next) = lineage.id_at(position + 1).filter(|_| !is_itself_undo)
            && db.checkpoint(next)?.meta.target() == Some(rewrite.before.0)
        {
            positions.push(position);
        }
    }
    Ok(positions)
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
        let mut journal =
            Self { turn, earlier: None, adds_guesses: false, done: Vec::new(), safety: None, has_changes: false };
        let Turn { request: Rewrite { store, is_dry_run, .. }, root, .. } = turn;
        let last = store.read(|db| db.record::<LastRestore>("", LAST_RESTORE, &root.to_string_lossy()))?;
        let Some(last) = last else { return Ok(journal) };
        let is_repeated = last.request == journal.request();
        if *is_dry_run || (last.is_finished && !is_repeated) {
            return Ok(journal);
        }
        let Ok(Files { manifest, .. }) = store.read(|db| Files::load(db, last.undo)) else { return Ok(journal) };
        for operation in manifest.undo.iter().flatten() {
            let leftover = operation.path.under(root).with_file_name(UNFINISHED_FILE);
            if !last.is_finished && leftover.parent().is_some_and(|folder| is_real_folder(root, folder)) {
                fs::remove_file(leftover).ok();
            }
        }
        journal.adds_guesses = last.was_careful && turn.request.worst > Grade::Exact;
        journal.earlier = is_repeated.then_some((manifest, last.is_finished));
        Ok(journal)
    }

    /// Saves the way back from all that is done and `next`. Nothing if garbage was collected since `intake` began.
    pub fn prepare(
        &mut self,
        now: &Files,
        next: &[Difference],
        git: Option<&GitMove>,
        intake: &mut Intake,
    ) -> Result<Option<CheckpointId>> {
        let Rewrite { store, session, .. } = self.turn.request;
        // One that finds the files as the same request left them, as when it only adds `--git`, is part of that one.
        // So is one that adds the guesses.
        self.earlier.take_if(|(_, is_finished)| *is_finished && !next.is_empty() && !self.adds_guesses);
        let moves_git = git.is_some_and(GitMove::changes_anything);
        let undo_git = match &self.earlier {
            Some((earlier, _)) if !moves_git && earlier.undo_git.is_some() => earlier.undo_git.clone(),
            _ => git.map(|git| git.keep_the_way_back(intake)).transpose()?,
        };
        let operations = self.undo_list(next);
        self.has_changes |= !operations.is_empty() || moves_git;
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
            let Rewrite { session, left, .. } = *self.turn.request;
            tx.put_record(session, REWRITE, &step.to_string(), &PastRewrite { step, before, after, left })?;
        }
        self.note(tx, true)
    }

    fn note(&self, tx: &mut Writer, is_finished: bool) -> Result<()> {
        let (Some(undo), true) = (self.safety, self.has_changes) else { return Ok(()) };
        let Turn { request: Rewrite { session, worst, .. }, root, .. } = self.turn;
        let was_careful = *worst <= Grade::Exact;
        LastRestore { undo, is_finished, request: self.request(), was_careful }.save(tx, session, root)
    }

    fn request(&self) -> String {
        let Rewrite { target, summary, selection, .. } = self.turn.request;
        to_json(&(target, summary, selection.paths()))
    }

    /// Finishing an interrupted restore and undoing that must lead back to before both.
    fn undo_list(&self, next: &[Difference]) -> Vec<Difference> {
        let earlier = self.earlier.iter().flat_map(|(manifest, _)| manifest.undo.iter().flatten());
        let mut all: BTreeMap<_, _> = earlier.map(|earlier| (&earlier.path, earlier.clone())).collect();
        for operation in self.done.iter().chain(next) {
            let is_continued = |earlier: &&Difference| operation.before.is_none() || earlier.after == operation.before;
            let before = all.get(&operation.path).filter(is_continued).unwrap_or(operation).before.clone();
            all.insert(&operation.path, Difference { before, ..operation.clone() });
        }
        all.into_values().collect()
    }
}
