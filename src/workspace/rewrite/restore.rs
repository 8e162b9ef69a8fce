//! Putting a snapshot's files back, in their workspace or in a folder of their own.

use std::fs;
use std::path::Path;

use super::apply::create_all;
use super::branch::{self, GitMove};
use super::plan::{Wanted, inspect};
use super::{Goal, Rewrite, Rewritten};
use crate::store::Store;
use crate::time::Time;
use crate::workspace::intake::read_entry;
use crate::workspace::portable::WAS_ALTERED;
use crate::workspace::tree::{Difference, is_file, is_folder};
use crate::workspace::{Entry, Files, Grade, RelativePath, Selection, Skipped};
use crate::{IoContext, Result, bail};

pub(super) const NOT_DELETED: &str = "it was likely not there, but nothing is deleted on a guess";

/// The files as a step last saw them. All that differs from those is the person's.
pub struct Seen {
    pub files: Files,
    pub time: Time,
}

impl Rewrite<'_> {
    /// `files` are a checkpoint's, or the safety snapshot of the rewrite to undo.
    pub fn restore(&self, files: &Files, seen: Option<&Seen>) -> Result<Rewritten> {
        if self.is_dry_run
            && let workspace = files.workspace_to_write(self.store)?
            && workspace.symlink_metadata().is_err()
        {
            let chosen = files.tree.entries()?.into_iter().filter(|(path, _)| self.selection.holds(path.as_str()));
            let written = chosen.filter(|(_, entry)| !entry.is_folder()).map(|(path, _)| path).collect();
            return Ok(Rewritten { workspace, written, ..Rewritten::default() });
        }
        let turn = self.begin(files)?;
        let (root, selection, undo) = (&turn.root, &self.selection, files.manifest.undo.as_deref());
        let git = match &files.manifest.undo_git {
            Some(position) if selection.is_whole() => Some(GitMove::back_to(self.store, root, position)?),
            _ if self.moves_git => Some(GitMove::to(root, files.git_head(), self.is_dry_run)?),
            _ => None,
        };
        let mut outcome = turn.run(git, |now, intake| {
            let mut goal = match undo {
                Some(operations) => undoing(operations),
                None if files.past().is_some() => approaching(root, now, files, self.worst)?,
                None => reaching(now, files, selection)?,
            };
            for path in selection.paths() {
                if !goal.wanted.contains_key(path)
                    && !goal.skipped.iter().any(|it| it.path == path.as_str())
                    && files.set_aside(path).is_none()
                    && !files.tree.has(path)
                    && !now.tree.has(path)
                {
                    bail!(NotFound, "{path} is neither in the snapshot nor among the workspace's saved files");
                }
            }
            let heeded = self.guessed_start.as_ref().map(|start| goal.heed_guesses(start, now, intake)).transpose()?;
            goal.narrow_to(selection);
            if undo.is_none() {
                turn.spare_others(&mut goal);
                turn.spare_exposed(&mut goal, files)?;
            }
            turn.restore_logs(&mut goal, files)?;
            turn.spare_locked(&mut goal);
            goal.found = inspect(root, goal.wanted.keys(), intake)?;
            match undo {
                Some(operations) => goal.note_later_edits(operations),
                None => turn.spare_from_altered(&mut goal, files)?,
            }
            if let Some(seen) = seen.filter(|seen| undo.is_none() && seen.files.workspace(self.store) == *root) {
                goal.find_unsaved(root, seen, &heeded.unwrap_or_default())?;
            }
            Ok(goal)
        })?;
        if outcome.git.is_none() && undo.is_none() && selection.is_whole() {
            outcome.git = branch::drift(root, files.git_head(), self.is_dry_run);
        }
        Ok(Rewritten { grades: files.grades()?, ..outcome })
    }
}

/// Writes the files into a new or empty folder.
pub fn checkout(store: &Store, files: &Files, folder: &Path) -> Result<Rewritten> {
    let entries = files.tree.entries()?;
    fs::create_dir_all(folder).cannot("create", folder)?;
    let root = dunce::canonicalize(folder).cannot("read", folder)?;
    if fs::read_dir(&root).cannot("read", folder)?.next().is_some() {
        bail!(AlreadyExists, "{} is not empty", root.display(), hint = "Name a new or empty folder");
    }
    create_all(store, &root, &Vec::from_iter(&entries))?;
    let altered = files.altered_among(store, entries.iter().map(|(path, entry)| (path, entry)))?;
    let notes = altered.iter().map(|path| Skipped::new(path, WAS_ALTERED)).collect();
    let written = entries.into_iter().filter(|(_, entry)| !entry.is_folder()).map(|(path, _)| path).collect();
    let ignored = files.all_set_aside().filter(|(_, entry)| !entry.is_folder());
    let ignored = ignored.map(|(path, _)| Skipped::new(path, "it is ignored, and `cat` gives it"));
    let skipped = files.skipped().iter().cloned().chain(ignored).collect();
    Ok(Rewritten { workspace: root, written, notes, skipped, ..Rewritten::default() })
}

fn undoing(operations: &[Difference]) -> Goal {
    let wanted = operations.iter().map(|operation| (operation.path.clone(), operation.before.clone())).collect();
    Goal { wanted, ..Goal::default() }
}

/// What today's rules ignore is not in `now`, so it is never deleted. Nor is what the target could not have seen.
fn reaching(now: &Files, target: &Files, selection: &Selection) -> Result<Goal> {
    let (named, ignored) = now.ignored_changes(target, selection);
    let mut goal = Goal { skipped: [now.skipped(), target.skipped(), &ignored].concat(), ..Goal::default() };
    goal.wanted.extend(named.into_iter().map(|difference| (difference.path, difference.after)));
    for (path, first) in target.unseen(now).filter(|(_, first)| first.is_some()) {
        goal.wanted.insert(path.clone(), first);
        if target.set_aside(path).is_none() {
            goal.notes.push(Skipped::new(path, "that step did not save it, so this is its earliest known content"));
        }
    }
    for difference in now.tree.differences(&target.tree)? {
        let is_folder = is_folder(&difference.before);
        if difference.after.is_some() || !target.is_blind_to(&difference.path, is_folder) {
            goal.wanted.insert(difference.path, difference.after);
        } else if !is_folder
            && !goal.wanted.contains_key(&difference.path)
            && target.rules().covers(&difference.path, false)
        {
            let part = unseen_part(&difference.path, target, &goal.wanted);
            goal.skipped.push(Skipped::new(&part, "it was ignored at that step"));
        }
    }
    Ok(goal)
}

/// Like [`reaching`], for rebuilt files. It deletes only what is known for sure not to have been there.
fn approaching(root: &Path, now: &Files, target: &Files, worst: Grade) -> Result<Goal> {
    let (mut goal, graded) = (Goal::default(), target.graded()?);
    let later =
        now.tree.entries()?.into_iter().filter(|(path, entry)| !entry.is_folder() && !graded.contains_key(path));
    let later = Vec::from_iter(later.map(|(path, _)| (path, (None, Grade::Likely))));
    for (path, (mut entry, grade)) in graded.into_iter().chain(later) {
        let ignored = || path.under(root).is_file().then(|| read_entry(&path.under(root)).ok()).flatten();
        let current = now.tree.get(&path)?.or_else(ignored);
        // No transcript tells a mode.
        if let (Some(Entry::File { mode, .. }), Some(Entry::File { mode: own, .. })) = (&mut entry, &current) {
            *mode = *own;
        }
        match entry {
            _ if grade == Grade::Unknown => goal.skipped.push(target.why_unsure(&path)),
            _ if entry == current => {}
            None if grade != Grade::Exact && target.is_written_later(&path, &current) => {
                goal.skipped
                    .push(Skipped::new(&path, &format!("{NOT_DELETED}. A revert of the step that wrote it does")));
            }
            None if grade != Grade::Exact => goal.skipped.push(Skipped::new(&path, NOT_DELETED)),
            _ if grade > worst => goal.skipped.push(target.why_unsure(&path)),
            _ => {
                goal.notes.extend((grade != Grade::Exact).then(|| target.doubt(&path)));
                goal.wanted.insert(path, entry);
            }
        }
    }
    Ok(goal)
}

/// The outermost folder above `path` that is left alone as a whole, or else the path.
pub(super) fn unseen_part(path: &RelativePath, target: &Files, wanted: &Wanted) -> RelativePath {
    let is_untouched = |folder: &RelativePath| {
        let mut later = wanted.range(folder.clone()..).map(|(path, _)| path);
        let mut alike = later.by_ref().take_while(|path| path.as_str().starts_with(folder.as_str()));
        !alike.any(|path| path.is_within(folder.as_str()))
    };
    path.ancestors().find(|folder| target.rules().covers(folder, true) && is_untouched(folder)).unwrap_or(path.clone())
}

impl Goal {
    /// Names the files that an undo replaces although they are no longer as its rewrite left them.
    fn note_later_edits(&mut self, operations: &[Difference]) {
        for Difference { path, before, after } in operations.iter().filter(|it| self.wanted.contains_key(&it.path)) {
            if self.found[path].as_ref().is_ok_and(|now| is_file(now) && now != before && now != after) {
                self.notes.push(Skipped::new(path, "its edits since that restore go too, and the next undo has them"));
            }
        }
    }

    /// Finds the files that have changed since they were seen, but for those that are `explained`.
    fn find_unsaved(&mut self, root: &Path, Seen { files, time }: &Seen, explained: &[RelativePath]) -> Result<()> {
        let hash = |entry: &Option<Entry>| entry.as_ref().and_then(Entry::hash);
        for (path, wanted) in self.wanted.iter().filter(|(path, _)| !explained.contains(path)) {
            let Some(current) = self.found[path].as_ref().ok().filter(|it| hash(it) != hash(wanted)) else { continue };
            let is_newer = || Some(path.under(root).metadata().ok()?.modified().ok()? > time.system_time());
            let differs = hash(&files.tree.get(path)?) != hash(current);
            let is_unsaved = match files.grade(path) {
                Grade::Recorded => differs && !files.is_blind_to(path, false),
                Grade::Unknown => is_newer() == Some(true),
                // An edit may have been counted as a command's.
                Grade::Likely if !differs && is_newer() == Some(true) => {
                    self.notes
                        .push(Skipped::new(path, "it was saved after the last step, so edits of yours may go too"));
                    continue;
                }
                // The guess may be what is wrong.
                _ => differs && is_newer() != Some(false),
            };
            self.unsaved.extend(is_unsaved.then(|| path.clone()));
        }
        Ok(())
    }

    fn narrow_to(&mut self, selection: &Selection) {
        // A folder on the way to a chosen path comes back with its own mode.
        self.wanted.retain(|path, entry| {
            selection.holds(path.as_str()) || (is_folder(entry) && selection.passes(path.as_str()))
        });
        self.skipped.retain(|skipped| selection.holds(&skipped.path) || selection.passes(&skipped.path));
        self.notes.retain(|note| selection.holds(&note.path));
    }
}
