//! Putting a checkpoint's files back, and undoing that. Nothing changes until all that it replaces is on disk.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::apply::{apply, is_real_folder};
use super::files::Manifest;
use super::intake::Intake;
use super::location::check_workspace;
use super::plan::{Found, Operation, Wanted, inspect, plan};
use super::rules::UNFINISHED_FILE;
use super::{Entry, Files, RelativePath, Skipped, snapshot};
use crate::store::{self, Checkpoint, CheckpointId, MAIN, Meta, Reader, SnapshotId, Step, Store, Writer, event};
use crate::value::Value;
use crate::{Error, IoContext, Result, bail, error, platform};

const LAST_RESTORE: &str = "restore";

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Restored {
    /// The folder that changed.
    pub workspace: PathBuf,
    pub written: Vec<RelativePath>,
    pub deleted: Vec<RelativePath>,
    pub skipped: Vec<Skipped>,
    /// Restoring this puts back what changed. `None` in a dry run.
    pub undo_id: Option<CheckpointId>,
}

#[derive(Serialize, Deserialize)]
struct LastRestore {
    undo: SnapshotId,
    is_finished: bool,
}

/// One restore or revert of a workspace. No other runs on the store while it lives.
pub(super) struct Change<'a> {
    pub store: &'a Store,
    pub target: Checkpoint,
    pub root: PathBuf,
    is_dry_run: bool,
    _turn: File,
}

/// `id` is a checkpoint, a snapshot, or an earlier result's `undo_id`. `paths` are absolute or from the workspace.
pub fn restore(store: &Store, id: CheckpointId, paths: Option<&[PathBuf]>, is_dry_run: bool) -> Result<Restored> {
    let files = store.read(|db| Files::required_at(db, id))?;
    let change = Change::begin(store, id, &files, is_dry_run)?;
    let chosen: Option<Vec<_>> =
        paths.map(|paths| paths.iter().map(|path| RelativePath::inside(&change.root, path)).collect()).transpose()?;
    let is_chosen = |path: &RelativePath| {
        let leads_to = |chosen: &RelativePath| path.is_within(chosen.as_str());
        chosen.as_ref().is_none_or(|chosen| chosen.iter().any(|chosen| chosen.as_ref().is_none_or(leads_to)))
    };
    let is_undo = files.manifest.undo.is_some();
    let summary = if is_undo {
        "Rolled back to: the files before a restore".into()
    } else {
        format!("Rolled back to: the files of {}", change.target_name())
    };
    change.run(&summary, |now, intake| {
        let mut wanted = if is_undo { undoing(&files) } else { reaching(now, &files)? };
        for path in chosen.iter().flatten().flatten() {
            if !wanted.contains_key(path) && files.tree.get(path)?.or(now.tree.get(path)?).is_none() {
                bail!(NotFound, "{path} is neither in the snapshot nor among the workspace's saved files");
            }
        }
        // A folder on the way to a chosen path comes back with its own mode.
        let is_on_the_way = |folder: &RelativePath, entry: &Option<Entry>| {
            entry.as_ref().is_some_and(Entry::is_folder)
                && chosen.iter().flatten().flatten().any(|path| path.is_within(folder.as_str()))
        };
        wanted.retain(|path, entry| is_chosen(path) || is_on_the_way(path, entry));
        let found = inspect(&change.root, wanted.keys(), intake)?;
        let too_large = now.skipped().iter().chain(files.skipped()).filter(|_| !is_undo);
        let is_relevant = |skipped: &&Skipped| skipped.path.clone().try_into().is_ok_and(|path| is_chosen(&path));
        Ok((wanted, found, too_large.filter(is_relevant).cloned().collect()))
    })
}

/// The latest restore or revert, in that session or else in any.
pub fn last_undo_id(db: &Reader, session: Option<&str>) -> Result<CheckpointId> {
    let last = db.record::<LastRestore>(session.unwrap_or(""), LAST_RESTORE, "")?;
    last.map(|last| last.undo.0).ok_or_else(|| error!(NotFound, "There is no restore or revert to undo"))
}

fn undoing(safety: &Files) -> Wanted {
    safety.manifest.undo.iter().flatten().map(|operation| (operation.path.clone(), operation.before.clone())).collect()
}

/// What today's rules ignore is not in `now`, so it is never deleted. Nor is what the target could not have seen.
fn reaching(now: &Files, target: &Files) -> Result<Wanted> {
    let differences = now.tree.differences(&target.tree)?.into_iter().filter(|difference| {
        difference.after.is_some()
            || !target.is_blind_to(&difference.path, difference.before.as_ref().is_some_and(Entry::is_folder))
    });
    Ok(differences.map(|difference| (difference.path, difference.after)).collect())
}

impl<'a> Change<'a> {
    pub fn begin(store: &'a Store, target: CheckpointId, files: &Files, is_dry_run: bool) -> Result<Self> {
        let root = files.workspace(store);
        if root.is_symlink() {
            bail!(
                UnsafePath,
                "The workspace, {}, has become a link",
                root.display(),
                hint = "Put a folder in its place first"
            );
        }
        if !is_dry_run {
            fs::create_dir_all(&root).cannot("create", &root)?;
        }
        check_workspace(&root.canonicalize().cannot("read", &root)?)?;
        let lock = store.dir().unwrap_or(Path::new("")).join(format!("{}-restore", store::FILE_NAME));
        let turn = platform::private_file().append(true).create(true).open(&lock).cannot("create", &lock)?;
        turn.lock().cannot("lock", &lock)?;
        Ok(Self { store, target: store.read(|db| db.checkpoint(target))?, root, is_dry_run, _turn: turn })
    }

    pub fn target_name(&self) -> String {
        let Checkpoint { id, branch, index, .. } = &self.target;
        if branch.is_empty() { id.to_string() } else { format!("{branch}:{}", index + 1) }
    }

    /// `decide` is given today's files. It says what is wanted where, what is there, and what it leaves alone.
    pub fn run(
        &self,
        summary: &str,
        decide: impl Fn(&Files, &mut Intake) -> Result<(Wanted, Found, Vec<Skipped>)>,
    ) -> Result<Restored> {
        let interrupted = self.clear_interrupted()?;
        loop {
            let mut intake = Intake::begin(self.store)?;
            let now = snapshot(self.store, &self.target.session_id, &self.root)?.id;
            let now = self.store.read(|db| Files::load(db, now))?;
            let (wanted, found, left_alone) = decide(&now, &mut intake)?;
            let (operations, in_the_way) = plan(&self.root, wanted, &found);
            let mut restored = self.describe(&operations, left_alone.into_iter().chain(in_the_way));
            if self.is_dry_run {
                return Ok(restored);
            }
            let safety =
                Manifest { undo: Some(undo_list(&interrupted, &operations)), ..now.manifest }.with_tree(now.tree);
            let saved = self
                .store
                .write(|tx| intake.finish(tx)?.then(|| self.save_safety(tx, safety, &operations)).transpose())?;
            let Some(undo) = saved else { continue };
            apply(self.store, &self.root, &operations).map_err(|error| {
                Error::new(error.code, format!("{error}. Some files have changed"))
                    .with_hint(format!("Run it again to finish, or restore {} to go back", undo.0))
            })?;
            self.record(undo, summary)?;
            restored.undo_id = Some(undo.0);
            return Ok(restored);
        }
    }

    /// What the last restore of this workspace meant to do, if it died on the way. Removes what it left half written.
    fn clear_interrupted(&self) -> Result<Vec<Operation>> {
        let safety = self.store.read(|db| {
            let last =
                db.record::<LastRestore>("", LAST_RESTORE, "")?.filter(|last| !last.is_finished && !self.is_dry_run);
            Ok(last.and_then(|last| Files::load(db, last.undo).ok()))
        })?;
        let operations =
            safety.filter(|safety| safety.workspace(self.store) == self.root).and_then(|safety| safety.manifest.undo);
        for operation in operations.iter().flatten() {
            let leftover = operation.path.under(&self.root).with_file_name(UNFINISHED_FILE);
            if leftover.parent().is_some_and(|folder| is_real_folder(&self.root, folder)) {
                fs::remove_file(leftover).ok();
            }
        }
        Ok(operations.unwrap_or_default())
    }

    fn save_safety(&self, tx: &mut Writer, manifest: Value, operations: &[Operation]) -> Result<SnapshotId> {
        // Damaged content must stop a restore before its first change, not in the middle.
        let mut entries = operations.iter().flat_map(|operation| [&operation.before, &operation.after]).flatten();
        entries.try_for_each(|entry| entry.content(tx).map(drop))?;
        let undo = tx.save_snapshot(&self.target.session_id, manifest)?;
        self.note(tx, &LastRestore { undo, is_finished: false }).map(|()| undo)
    }

    /// Adds a ROLLBACK to `main`, with main's state and the new files.
    fn record(&self, undo: SnapshotId, summary: &str) -> Result<()> {
        let session = &self.target.session_id;
        let files = Some(snapshot(self.store, session, &self.root)?.id);
        let meta = Meta { target_id: Some(Value::of(&self.target.id)), ..Meta::with_summary(event::ROLLBACK, summary) };
        self.store.write(|tx| {
            let draft = tx.unchanged_state(session, MAIN)?;
            tx.save(session, MAIN, Step { files, ..Step::now(meta) }, draft)?;
            self.note(tx, &LastRestore { undo, is_finished: true })
        })
    }

    fn note(&self, tx: &mut Writer, last: &LastRestore) -> Result<()> {
        [&*self.target.session_id, ""]
            .into_iter()
            .try_for_each(|session| tx.put_record(session, LAST_RESTORE, "", last))
    }

    fn describe(&self, operations: &[Operation], skipped: impl Iterator<Item = Skipped>) -> Restored {
        let is_file = |entry: &Option<Entry>| entry.as_ref().is_some_and(|entry| !entry.is_folder());
        let paths = |is_listed: &dyn Fn(&Operation) -> bool| {
            operations.iter().filter(|it| is_listed(it)).map(|it| it.path.clone()).collect()
        };
        Restored {
            workspace: self.root.clone(),
            written: paths(&|operation| is_file(&operation.after)),
            deleted: paths(&|operation| is_file(&operation.before) && !is_file(&operation.after)),
            skipped: skipped
                .map(|skipped| (skipped.path.clone(), skipped))
                .collect::<BTreeMap<_, _>>()
                .into_values()
                .collect(),
            undo_id: None,
        }
    }
}

/// Finishing an interrupted restore and undoing that must lead back to before both.
fn undo_list(interrupted: &[Operation], operations: &[Operation]) -> Vec<Operation> {
    let mut all: BTreeMap<_, _> = interrupted.iter().map(|earlier| (&earlier.path, earlier.clone())).collect();
    for operation in operations {
        let continued =
            all.get(&operation.path).filter(|earlier| operation.before.is_none() || earlier.after == operation.before);
        let before = continued.map_or(&operation.before, |earlier| &earlier.before).clone();
        all.insert(&operation.path, Operation { before, ..operation.clone() });
    }
    all.into_values().collect()
}
