//! Making one change to the files as they are now, by three-way merge: a step's backwards, or a branch's forwards.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use blake3::Hash;
use itertools::Itertools;

use super::branch::{GitMove, drift};
use super::plan::inspect;
use super::restore::NOT_DELETED;
use super::{Goal, Rewrite, Rewritten, Turn};
use crate::workspace::carry::{Merged, merge_file};
use crate::workspace::intake::Intake;
use crate::workspace::tree::{Difference, is_file};
use crate::workspace::{Entry, FileChange, Files, Grade, RelativePath, Selection, Skipped, likest};
use crate::{Error, Result};

const ONLY_LIKELY: &str = "the change that was taken back is only likely that step's";

pub struct Conflict {
    pub path: RelativePath,
    /// The first line, of the file as it is now, if it is a text on all sides.
    pub line: Option<usize>,
    /// What the change calls the file, if it has been renamed since.
    pub former: Option<RelativePath>,
}

/// What leads from some files to others, and the paths of which that is not known.
#[derive(Default)]
struct Change {
    differences: Vec<Difference>,
    unknown: Vec<Skipped>,
    notes: Vec<Skipped>,
}

impl Rewrite<'_> {
    /// Makes the change that leads from `from` to `to`. Nothing if there is none.
    /// Conflicts change nothing, and `refuse` makes the error of them.
    pub fn merge(&self, from: &Files, to: &Files, refuse: impl Fn(&[Conflict]) -> Error) -> Result<Option<Rewritten>> {
        let mut change = Change::default();
        if from.past().or(to.past()).is_some() {
            change.find_rebuilt(from, to, &self.selection)?;
        } else {
            change.find_recorded(from, to, &self.selection, &to.workspace(self.store))?;
        }
        let Change { differences, unknown, notes } = change;
        if differences.is_empty() && unknown.is_empty() && !self.moves_git {
            return Ok(None);
        }
        let turn = self.begin(to)?;
        if differences.is_empty() && !self.moves_git {
            return Ok(Some(Rewritten { workspace: turn.root, skipped: unknown, ..Rewritten::default() }.with(&[])));
        }
        let forward = || GitMove::to(&turn.root, to.git_head(), self.is_dry_run)?.forward_only();
        let git = self.moves_git.then(forward).transpose()?;
        let decide = |now: &Files, intake: &mut Intake| {
            let mut goal = Goal { skipped: unknown.clone(), notes: notes.clone(), ..Goal::default() };
            let mut differences = differences.clone();
            let former = self.follow_renames(&mut differences, from, now, &mut goal.skipped)?;
            self.take_edits_along(&mut differences, now, intake)?;
            for Difference { path, after, .. } in &differences {
                if [path].into_iter().chain(former.get(path)).any(|name| self.selection.holds(name.as_str())) {
                    goal.wanted.insert(path.clone(), after.clone());
                }
            }
            goal.notes.extend(former.iter().map(|(path, old)| Skipped::new(path, &format!("it was {old} then"))));
            turn.spare_others(&mut goal);
            turn.spare_locked(&mut goal);
            let unspared = std::mem::take(&mut goal.wanted);
            let logs = turn.unwanted_logs(&unspared, to)?;
            goal.found = inspect(&turn.root, unspared.keys().chain(logs.iter().map(|(_, log)| log)), intake)?;
            let mut conflicts = Vec::new();
            let arriving = differences.iter().filter(|it| it.before.is_none() && unspared.contains_key(&it.path));
            let arriving = HashSet::from_iter(arriving.filter_map(|it| it.after.as_ref()?.hash()));
            for difference @ Difference { path, .. } in differences.iter().filter(|it| unspared.contains_key(&it.path))
            {
                if let Err(line) = goal.take_in(difference, now, &arriving, intake)? {
                    conflicts.push(Conflict { path: path.clone(), line, former: former.get(path).cloned() });
                }
            }
            conflicts.extend(turn.merge_logs(&mut goal, logs, from)?);
            if !conflicts.is_empty() {
                return Err(refuse(&conflicts));
            }
            intake.flush()?;
            turn.spare_from_altered(&mut goal, to).map(|()| goal)
        };
        let mut outcome = turn.run(git, decide)?;
        // On another branch of git's, the change may never have been there.
        if outcome.is_unchanged() && outcome.git.is_none() {
            outcome.git = drift(&turn.root, from.git_head(), true).filter(|git| git.branch != git.step_branch);
        }
        Ok(Some(outcome))
    }

    /// Points each edit of a file that is gone at the file that it has become. Gives the old paths, by the new ones.
    /// One that is to be deleted is only named: the other file may be a copy that was meant to stay.
    fn follow_renames(
        &self,
        differences: &mut [Difference],
        from: &Files,
        now: &Files,
        skipped: &mut Vec<Skipped>,
    ) -> Result<BTreeMap<RelativePath, RelativePath>> {
        let mut former = BTreeMap::new();
        let is_gone =
            |it: &Difference| is_file(&it.before) && !now.tree.has(&it.path) && !now.is_blind_to(&it.path, false);
        if !differences.iter().any(is_gone) {
            return Ok(former);
        }
        let mut added = files_added(from, now)?;
        differences.iter().for_each(|difference| _ = added.remove(&difference.path));
        // Edits have the first pick.
        let gone = differences.iter_mut().filter(|it| is_gone(it)).sorted_by_key(|it| !it.is_edit());
        for Difference { path, before, after } in gone {
            let Some(entry) = before else { continue };
            if let Some(new) = self.store.read(|db| likest(db, (path, entry), added.iter()))?.cloned() {
                added.remove(&new);
                if is_file(after) {
                    former.insert(new.clone(), std::mem::replace(path, new));
                } else {
                    skipped.push(Skipped::new(&new, &format!("it was {path} then, which would have been deleted")));
                }
            }
        }
        Ok(former)
    }

    /// Where the change renames a file that has been edited since, the edits go along to its other name.
    fn take_edits_along(&self, differences: &mut [Difference], now: &Files, intake: &mut Intake) -> Result<()> {
        for place in 0..differences.len() {
            let Difference { path, before: Some(before), after: None } = differences[place].clone() else { continue };
            let Some(current) = now.tree.get(&path)?.filter(|it| *it != before && !it.is_folder()) else { continue };
            let is_free = |it: &&Difference| {
                it.before.is_none() && !now.tree.has(&it.path) && self.selection.holds(it.path.as_str())
            };
            let added = differences.iter().filter(is_free).filter_map(|it| Some((&it.path, it.after.as_ref()?)));
            let other = self.store.read(|db| Ok(likest(db, (&path, &before), added)?.cloned()))?;
            let Some(other) = differences.iter_mut().find(|it| Some(&it.path) == other.as_ref()) else { continue };
            if let Ok(merged) = merge_file(intake, [&Some(before), &other.after, &Some(current.clone())])? {
                other.after = Some(merged);
                differences[place].before = Some(current);
            }
        }
        Ok(())
    }
}

fn files_added(from: &Files, now: &Files) -> Result<BTreeMap<RelativePath, Entry>> {
    if from.past().is_none() {
        let added = FileChange::between(Some(from), Some(now))?.into_iter().filter(|it| it.before.is_none());
        return Ok(added.filter_map(|it| Some((it.path, it.after?))).collect());
    }
    // Rebuilt files are only some, so a file is new only if it is known not to have been there.
    let absent = from.graded()?.into_iter().filter(|(_, (entry, grade))| entry.is_none() && *grade != Grade::Unknown);
    Ok(absent.filter_map(|(path, _)| Some((path.clone(), now.tree.get(&path).ok()??))).collect())
}

impl Turn<'_> {
    /// A database that is replaced takes its log along, unless that has later commits. `goal.found` knows the logs.
    fn merge_logs(
        &self,
        goal: &mut Goal,
        logs: Vec<(RelativePath, RelativePath)>,
        from: &Files,
    ) -> Result<Vec<Conflict>> {
        let mut conflicts = Vec::new();
        for (database, log) in logs {
            if !goal.wanted.contains_key(&database) {
                continue;
            }
            let known = from.held(&log)?.entry();
            if goal.found[&log].as_ref().is_ok_and(|now| *now == known) {
                goal.skipped.retain(|skipped| skipped.path != log.as_str());
                goal.wanted.insert(log.clone(), self.target.held(&log)?.entry());
            } else {
                conflicts.push(Conflict { path: database, line: None, former: None });
            }
        }
        Ok(conflicts)
    }
}

impl Difference {
    fn is_edit(&self) -> bool {
        is_file(&self.before) && is_file(&self.after)
    }
}

impl Change {
    fn find_recorded(&mut self, from: &Files, to: &Files, selection: &Selection, root: &Path) -> Result<()> {
        (self.differences, self.unknown) = from.ignored_changes(to, selection);
        let names_later_path = selection.paths().iter().any(|path| !from.tree.has(path) && path.under(root).exists());
        let may_have_moved_in = |it: &Difference| names_later_path && it.is_edit() && !it.path.under(root).exists();
        let is_chosen = |it: &Difference| selection.holds(it.path.as_str()) || may_have_moved_in(it);
        for difference in from.differences(to)?.into_iter().filter(is_chosen) {
            let Difference { path, before, after } = &difference;
            let is_folder = !is_file(before) && !is_file(after);
            let is_hidden = |side: &Files, entry: &Option<Entry>, other: &Files| {
                entry.is_none() && side.is_blind_to(path, is_folder) && other.first_seen(path).is_none()
            };
            if !is_hidden(from, before, to) && !is_hidden(to, after, from) {
                self.differences.push(difference);
            } else if !is_folder {
                // It only came into view, or went out of it.
                self.unknown.push(Skipped::new(path, "only one side of its change was saved"));
            }
        }
        for path in selection.paths().iter().filter(|path| self.differences.iter().all(|it| it.path != **path)) {
            if path.logs().iter().any(|log| from.held(log).ok() != to.held(log).ok()) {
                self.unknown.push(Skipped::new(path, "only its log changed, so restore it from the step before"));
            }
        }
        Ok(())
    }

    fn find_rebuilt(&mut self, from: &Files, to: &Files, selection: &Selection) -> Result<()> {
        let chosen = from.graded_changes(to)?.into_iter().filter(|it| selection.holds(it.path.as_str()));
        for FileChange { path, grade, before, after, is_disputed, .. } in chosen {
            if grade == Some(Grade::Unknown) {
                self.unknown.push(if to.grade(&path) == Grade::Unknown { to } else { from }.why_unsure(&path));
            } else if after.is_none() && to.grade(&path) > Grade::Exact && from.writes_until(to, &path).is_empty() {
                self.unknown.push(Skipped::new(&path, NOT_DELETED));
            } else {
                // A revert has more to say of a disputed change.
                self.notes
                    .extend((grade == Some(Grade::Likely) && !is_disputed).then(|| Skipped::new(&path, ONLY_LIKELY)));
                self.differences.push(Difference { path, before, after });
            }
        }
        Ok(())
    }
}

impl Goal {
    /// A folder must come before what it holds. `arriving` has the contents that get a new path.
    fn take_in(
        &mut self,
        difference: &Difference,
        now: &Files,
        arriving: &HashSet<Hash>,
        intake: &mut Intake,
    ) -> Result<Merged<()>> {
        let Difference { path, before, after } = difference;
        let is_moved =
            |it: &Entry| before.as_ref() == Some(it) && it.hash().is_some_and(|hash| arriving.contains(&hash));
        let merged = match &self.found[path] {
            Ok(current) if current == after => return Ok(Ok(())),
            Ok(Some(current)) if after.is_none() && is_moved(current) => None,
            Ok(Some(current)) if after.is_none() && now.rules().covers(path, current.is_folder()) => {
                self.skipped.push(Skipped::new(path, "it is ignored now"));
                return Ok(Ok(()));
            }
            Ok(current) if current == before => after.clone(),
            Ok(current) if ![before, after, current].into_iter().any(is_file) => return Ok(Ok(())),
            Ok(current) => match merge_file(intake, [before, after, current])? {
                Ok(merged) => Some(merged),
                Err(line) => return Ok(Err(line)),
            },
            Err(_) => return Ok(Err(None)),
        };
        // A later step may have put a file or a link where the path needs a folder.
        let is_open =
            |folder| self.wanted.contains_key(&folder) || self.found[&folder].as_ref().is_ok_and(|it| !is_file(it));
        if !path.ancestors().all(is_open) {
            return Ok(Err(None));
        }
        self.wanted.insert(path.clone(), merged);
        Ok(Ok(()))
    }
}
