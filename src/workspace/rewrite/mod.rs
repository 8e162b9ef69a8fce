//! Changing a workspace's files: restore, merge and undo. Nothing is replaced until it is saved and on disk.

mod apply;
mod branch;
mod database;
mod exposed;
mod guesses;
mod merge;
mod plan;
mod restore;
mod spare;
mod undo;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use serde::Serialize;
use ts_rs::TS;

pub use branch::GitOutcome;
pub(super) use branch::GitPosition;
pub use guesses::{GuessedStart, MAY_HOLD_OWN_WORK, Unadopted};
pub use merge::Conflict;
pub use restore::{Seen, checkout};
pub use undo::{PastRewrite, last_undo_id, make_last_undo, rewrites_on, undone_at_once, unfinished_rewrite};

use self::apply::apply;
pub(super) use self::apply::{create, create_all, is_real_folder};
use self::branch::GitMove;
use self::plan::{Found, Wanted, inspect, plan};
use self::undo::Journal;
use super::intake::Intake;
use super::location::check_workspace;
use super::snapshot::snapshot_following;
use super::tree::{Difference, is_file};
use super::{Files, Grade, Grades, RelativePath, Selection, Skipped, snapshot};
use crate::store::{self, CheckpointId, Meta, SnapshotId, Step, Store, event};
use crate::value::Value;
use crate::{IoContext, Result, bail};

/// How often a file that keeps changing is saved again before it is left alone.
const MOST_ROUNDS: usize = 5;

/// A restore or merge that is asked for.
pub struct Rewrite<'a> {
    pub store: &'a Store,
    /// Where its ROLLBACK goes, and what that says.
    pub session: &'a str,
    pub branch: &'a str,
    pub target: CheckpointId,
    pub summary: String,
    pub selection: Selection,
    /// Ignore patterns for files that belong to someone else. They change only if the selection names them.
    pub foreign: Vec<&'a str>,
    pub moves_git: bool,
    /// Of rebuilt files, a restore writes those of this grade or better.
    pub worst: Grade,
    /// A restore of a what-if goes by the grades of its first files, where it left those alone.
    pub guessed_start: Option<GuessedStart>,
    /// The latest step of the work that the files stem from, which may be on another line.
    pub left: Option<CheckpointId>,
    pub is_dry_run: bool,
}

#[derive(Debug, Default, Serialize, TS)]
#[serde(rename_all = "camelCase")]
#[ts(rename = "FilesWritten")]
pub struct Rewritten {
    /// The folder that changed.
    pub workspace: PathBuf,
    pub written: Vec<RelativePath>,
    pub deleted: Vec<RelativePath>,
    pub skipped: Vec<Skipped>,
    /// What there is to know about some of the files that were written or deleted.
    pub notes: Vec<Skipped>,
    /// Those that had changed since the last step. They are yet to get their notes.
    #[serde(skip)]
    pub unsaved: Vec<RelativePath>,
    /// Where the files were rebuilt: how many of the step's have each grade.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    pub grades: Option<Grades>,
    /// Null where git is at the step's commit already, or either commit is unknown.
    pub git: Option<GitOutcome>,
    /// Restoring this puts back what changed. Null in a dry run, and for a revert of nothing.
    pub undo_id: Option<CheckpointId>,
}

/// What should stand where, worked out from today's files.
#[derive(Default)]
struct Goal {
    wanted: Wanted,
    found: Found,
    skipped: Vec<Skipped>,
    notes: Vec<Skipped>,
    unsaved: Vec<RelativePath>,
}

/// A rewrite under way. No other runs on the store while it lives.
struct Turn<'a> {
    request: &'a Rewrite<'a>,
    /// The files that it leads to.
    target: &'a Files,
    root: PathBuf,
    _lock: File,
}

impl Rewrite<'_> {
    fn begin<'a>(&'a self, files: &'a Files) -> Result<Turn<'a>> {
        let root = files.workspace_to_write(self.store)?;
        if root.is_symlink() {
            bail!(
                UnsafePath,
                "The workspace, {}, has become a link",
                root.display(),
                hint = "Put a folder in its place first"
            );
        }
        if !self.is_dry_run {
            fs::create_dir_all(&root).cannot("create", &root)?;
        }
        check_workspace(&dunce::canonicalize(&root).cannot("read", &root)?)?;
        let path = self.store.dir().unwrap_or(Path::new("")).join(format!("{}-restore", store::FILE_NAME));
        Ok(Turn { request: self, target: files, root, _lock: crate::files::lock(&path)? })
    }
}

impl Turn<'_> {
    /// `decide` is given today's files.
    fn run(&self, git: Option<GitMove>, decide: impl Fn(&Files, &mut Intake) -> Result<Goal>) -> Result<Rewritten> {
        let Rewrite { store, session, .. } = *self.request;
        let now = snapshot(store, session, &self.root)?.id;
        let now = store.read(|db| Files::load(db, now))?;
        let mut journal = Journal::open(self)?;
        let mut outcome = Rewritten { workspace: self.root.clone(), ..Rewritten::default() };
        // The paths that changed between being saved and being replaced. They go round again.
        let mut overtaken: Option<Wanted> = None;
        let mut round = 1;
        loop {
            let mut intake = Intake::begin(store)?;
            let Goal { wanted, found, skipped, notes, unsaved } = match &overtaken {
                None => decide(&now, &mut intake)?,
                Some(wanted) => {
                    let found = inspect(&self.root, wanted.keys(), &mut intake)?;
                    Goal { wanted: wanted.clone(), found, ..Goal::default() }
                }
            };
            let (operations, in_the_way) = plan(&self.root, wanted, &found);
            let late = if self.request.is_dry_run {
                Wanted::new()
            } else {
                let Some(undo) = journal.prepare(&now, &operations, git.as_ref(), &mut intake)? else { continue };
                outcome.undo_id = Some(undo);
                apply(store, &self.root, &operations, &found).map_err(|error| {
                    error.with_hint(format!(
                        "Some files have changed: run it again to finish, or restore {undo} to go back"
                    ))
                })?
            };
            outcome.skipped.extend(skipped.into_iter().chain(in_the_way));
            outcome.notes.extend(notes);
            outcome.unsaved.extend(unsaved);
            if overtaken.is_some() {
                let reason = "it changed during the restore, and the undo has that version";
                let replaced = operations.iter().filter(|operation| is_file(&operation.before));
                outcome.notes.extend(replaced.map(|operation| Skipped::new(&operation.path, reason)));
            }
            journal.done.extend(operations.into_iter().filter(|operation| !late.contains_key(&operation.path)));
            if late.is_empty() {
                break;
            }
            round += 1;
            overtaken = Some(late);
            if round > MOST_ROUNDS {
                // One more round, with nothing to do, takes them off the undo.
                let given_up = overtaken.replace(Wanted::new()).unwrap_or_default();
                outcome.skipped.extend(given_up.keys().map(|path| Skipped::new(path, "it keeps changing")));
            }
        }
        outcome.git = git.map(|git| git.carry_out(self.request.is_dry_run)).transpose()?;
        if !self.request.is_dry_run {
            // Git may no longer track an ignored file that has come back. One that was only set aside stays so.
            let is_unwatched = |path: &RelativePath| now.rules().covers(path, false) && self.target.tree.has(path);
            let written = journal.done.iter().filter(|it| is_file(&it.after) && is_unwatched(&it.path));
            let written = written.map(|it| it.path.clone()).collect();
            let after = snapshot_following(store, session, &self.root, &written, false)?.id;
            self.record(&journal, after)?;
            outcome.skipped.extend(self.note_exposed(&now, after, &journal.done)?);
        }
        Ok(outcome.with(&journal.done))
    }

    /// Adds a ROLLBACK with the branch's state and the new files.
    fn record(&self, journal: &Journal, files: SnapshotId) -> Result<()> {
        let Rewrite { store, session, branch, target, summary, .. } = self.request;
        let meta = Meta { target_id: Some(Value::of(target)), ..Meta::with_summary(event::ROLLBACK, summary) };
        store.write(|tx| {
            let draft = tx.unchanged_state(session, branch)?;
            let step = tx.save(session, branch, Step { files: Some(files), ..Step::now(meta) }, draft)?;
            journal.finish(tx, step.id, files)
        })
    }
}

impl Rewritten {
    pub fn is_unchanged(&self) -> bool {
        self.written.is_empty() && self.deleted.is_empty()
    }

    pub fn is_all_skipped(&self) -> bool {
        self.is_unchanged() && !self.skipped.is_empty()
    }

    fn with(mut self, done: &[Difference]) -> Self {
        for Difference { path, before, after } in done {
            if is_file(after) {
                self.written.push(path.clone());
            } else if is_file(before) {
                self.deleted.push(path.clone());
            }
        }
        self.written.sort();
        self.deleted.sort();
        self.skipped = outermost(self.skipped);
        self.notes.retain(|note| done.iter().any(|operation| operation.path.as_str() == note.path));
        self
    }
}

/// Sorted, and without those that a folder above them stands for.
fn outermost(skipped: Vec<Skipped>) -> Vec<Skipped> {
    let by_path: BTreeMap<_, _> = skipped.iter().map(|skipped| (&*skipped.path, skipped)).collect();
    let is_outermost = |path: &str| path.match_indices('/').all(|(end, _)| !by_path.contains_key(&path[..end]));
    by_path.values().copied().filter(|skipped| is_outermost(&skipped.path)).cloned().collect()
}
