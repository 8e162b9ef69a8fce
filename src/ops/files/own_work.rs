//! Keeping what the person did between an agent's steps, while those are taken back.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use itertools::Itertools;

use crate::questions::{
    Author, Cause, OtherEdit, OwnChange, Unexplained, edits_behind, own_changes, own_changes_and_edits,
};
use crate::store::{Checkpoint, CheckpointId, Origin, Store, event};
use crate::timeline::{Timeline, short_id};
use crate::whatif::Scenario;
use crate::workspace::{
    FileChange, Files, PastRewrite, RelativePath, Rewritten, Selection, Skipped, Unadopted, rewrites_on, snapshot,
    with_renames,
};
use crate::{Result, rebuild};

const NOT_THE_AGENTS: &str = "you or another program changed it, so name it to take that back too";
const GUESSED: &str = "that what-if began without your uncommitted work in it, so that work stays";

#[derive(Default)]
pub(super) struct OwnWork {
    /// The files that only others changed.
    spared: BTreeSet<RelativePath>,
    /// Each change that goes with the agent's: its file, its step and its cause.
    lost: Vec<(RelativePath, usize, Cause)>,
}

impl OwnWork {
    /// Makes it again on `earlier`, the files before `first`. Not what was asked to go: a file that is named and that
    /// only others changed, or all of it if it is one step that did nothing else.
    pub fn keep(
        store: &Store,
        (first, last): (CheckpointId, CheckpointId),
        selection: &Selection,
        earlier: &mut Files,
    ) -> Result<Self> {
        let ((changes, mut edits), mut work) = (own_changes_and_edits(store, first, last)?, Self::default());
        if changes.is_empty() {
            return Ok(work);
        }
        edits.retain(|edit| !edit.author.is_other());
        let by_agent = edits.iter().filter(|edit| edit.author != Author::Restore);
        let mut reverted: HashSet<_> = by_agent.map(|edit| edit.path.clone()).collect();
        let has_more = first != last || edits.iter().any(|edit| selection.holds(&edit.path));
        // Any other restore, such as an undo, may bring back the very work that is to go.
        let line = store.read(|db| db.lineage_of(first))?;
        let leads_before =
            |step: &Checkpoint| step.meta.target().is_some_and(|target| target != first && line.contains(target));
        let keeps_restores = changes.iter().all(|it| it.cause != Cause::Restore || leads_before(&it.step));
        for OwnChange { step, cause, before, files } in changes {
            // Without work of the agent's among the steps, it is their restores that are to be taken back.
            if cause == Cause::Restore && (reverted.is_empty() || !keeps_restores) {
                let is_worth_a_word = !reverted.is_empty() && leads_before(&step);
                let paths = files.into_iter().filter(|_| is_worth_a_word).map(|file| file.path);
                work.lost.extend(paths.map(|path| (path, step.index, cause)));
                continue;
            }
            // The agent's work lies in its file under the new name too.
            for (former, file) in store.read(|db| with_renames(db, files.clone()))? {
                if former.is_some_and(|former| reverted.contains(former.as_str())) {
                    reverted.insert(file.path.to_string());
                }
            }
            let is_kept =
                |path: &RelativePath| reverted.contains(path.as_str()) || has_more && !selection.paths().contains(path);
            let (kept, unwanted): (Vec<_>, Vec<_>) = files.into_iter().partition(|file| is_kept(&file.path));
            let paths = kept.iter().map(|file| &file.path).filter(|path| selection.holds(path.as_str()));
            work.spared.extend(paths.filter(|path| !reverted.contains(path.as_str())).cloned());
            let lost =
                earlier.carry(store, &before, kept)?.into_iter().chain(unwanted.into_iter().map(|file| file.path));
            work.lost.extend(lost.map(|path| (path, step.index, cause)));
        }
        Ok(work)
    }

    /// What a restore of `target`, which may be of that scenario, takes back of the work on `line` since the two parted.
    /// It leads from `seen`, the line's last files, to `wanted`.
    pub fn left_by(
        target: CheckpointId,
        scenario: Option<&Scenario>,
        line: &Timeline,
        [seen, wanted]: [&Files; 2],
    ) -> Result<Self> {
        let (store, start) = (&line.store, scenario.map_or(target, Scenario::files_from));
        let (now, then) = store.read(|db| Ok((db.lineage(line.session(), line.branch())?, db.lineage_of(start)?)))?;
        let parting = (0..=start.index()).rfind(|position| now.shares_step(&then, *position));
        let Some((first, last)) = parting.and_then(|at| now.id_at(at + 1)).zip(now.head()) else {
            return Ok(Self::default());
        };
        let (mut lost, mut restored) = (Vec::new(), BTreeSet::new());
        for OwnChange { step, cause, before, mut files } in own_changes(store, first, last)?.into_iter().rev() {
            // If it can be made again, an earlier restore has taken it back.
            let doubtful = files.iter().filter(|file| restored.contains(&file.path)).cloned().collect();
            if cause == Cause::Restore {
                restored.extend(files.iter().map(|file| file.path.clone()));
                // Only the undo of an earlier one can have brought work of the person's back.
                let undone =
                    step.meta.target().map(|undo| store.read(|db| PastRewrite::undone_by(db, undo))).transpose()?;
                if undone.flatten().is_none_or(|undone| undone.step.index() >= first.index()) {
                    continue;
                }
            }
            if let Some(scenario) = scenario.filter(|scenario| step.created_at < scenario.created_at) {
                files.retain(|file| !scenario.findings.made_again.contains(&file.path.to_string()));
            }
            let (gone, _) = try_out(store, seen, &before, doubtful)?;
            let (lacking, unfit) = try_out(store, wanted, &before, files)?;
            let paths = lacking.into_iter().chain(unfit).filter(|path| !gone.contains(path));
            lost.extend(paths.map(|path| (path, step.index, cause)));
        }
        lost.sort_by_key(|(_, step, _)| *step);
        Ok(Self { lost, ..Self::default() })
    }

    /// An adopted what-if that began on rebuilt files lacks the work that the run never showed. For a step of such a
    /// one, puts into its `files` what the adoption kept of that, and names those files.
    pub fn add_to_guessed(line: &Timeline, step: &Checkpoint, files: &mut Files) -> Result<Vec<Skipped>> {
        let (store, lineage) = (&line.store, line.lineage());
        if !lineage.contains(step.id) || step.index >= lineage.inherited() || !lineage.is_of_scenario(step.index) {
            return Ok(Vec::new());
        }
        let fork = (0..step.index).rfind(|at| !lineage.is_of_scenario(*at)).and_then(|at| lineage.id_at(at));
        let kept = (step.index..lineage.len()).find(|at| !lineage.is_of_scenario(*at)).and_then(|at| lineage.id_at(at));
        let Some((fork, kept)) = fork.zip(kept) else { return Ok(Vec::new()) };
        let is_kept = store.read(|db| db.checkpoint(kept))?.meta.event == event::SNAPSHOT;
        if !is_kept || rebuild::files_at(store, fork)?.is_none_or(|files| files.past().is_none()) {
            return Ok(Vec::new());
        }
        let mut paths = BTreeSet::new();
        for OwnChange { before, files: changes, .. } in own_changes(store, kept, kept)? {
            let changed = Vec::from_iter(changes.iter().map(|change| change.path.clone()));
            let unfit = files.carry(store, &before, changes)?;
            paths.extend(changed.into_iter().filter(|path| !unfit.contains(path)));
        }
        Ok(paths.iter().map(|path| Skipped::new(path, GUESSED)).collect())
    }

    /// A restore of a what-if says by itself what becomes of the files that the run left as they were at its `start`.
    pub fn within_run(mut self, start: Option<&Files>) -> Self {
        self.lost.retain(|(path, ..)| start.is_none_or(|start| start.is_changed_by_run(path)));
        self
    }

    /// `last` ends the line that the work was found on.
    pub fn name_in(mut self, store: &Store, last: CheckpointId, done: &mut Rewritten) {
        let touched: HashSet<_> = done.written.iter().chain(&done.deleted).collect();
        let named = HashSet::<_>::from_iter(done.skipped.iter().map(|skipped| skipped.path.clone()));
        let spared = self.spared.iter().filter(|path| !touched.contains(path) && !named.contains(path.as_str()));
        done.skipped.extend(spared.map(|path| Skipped::new(path, NOT_THE_AGENTS)));
        self.lost.splice(..0, done.unsaved.drain(..).map(|path| (path, last.index() + 1, Cause::Edit)));
        self.lost.retain(|(path, ..)| touched.contains(path));
        let changes = self.lost.iter().map(|(path, step, _)| Unexplained { path: path.clone(), steps: *step..=*step });
        // The files have changed by now, so nothing may fail.
        let mut behind = edits_behind(store, last, &Vec::from_iter(changes)).unwrap_or_default().into_iter();
        for (path, step, cause) in self.lost {
            let is_today = step > last.index();
            let when = if is_today { "since the last step".into() } else { format!("before #{}", step + 1) };
            let what = match (cause, behind.next().and_then(|mut edits| edits.pop())) {
                (Cause::Restore, _) => format!("your restore or revert at #{}", step + 1),
                (_, Some(OtherEdit { session_id, index, .. })) => {
                    let session = short_id(&session_id);
                    format!("what session {session} did at its #{}, and any edits of yours {when}", index + 1)
                }
                _ if is_today => format!("your edits {when}"),
                (Cause::Edit, _) => format!("what you did {when}"),
                (Cause::Unseen | Cause::BesideJob, _) => format!("what you or another program did {when}"),
            };
            done.notes.push(Skipped::new(&path, &format!("this takes back {what}")));
        }
    }
}

/// What earlier what-ifs have put into the workspace is not the person's, so the next adoption must not keep it.
pub(super) fn without_adoptions(line: &Timeline, workspace: &Path) -> Result<Unadopted> {
    let store = &line.store;
    let adoptions = store.read(|db| {
        let mut all = Vec::new();
        for rewrite in rewrites_on(db, line.lineage())?.into_iter().sorted_by_key(|it| Reverse(it.step.index())) {
            let target = db.checkpoint(rewrite.step)?.meta.target().filter(|target| !line.lineage().contains(*target));
            if target.is_some_and(|target| db.branch_of(target).is_ok_and(|it| it.origin == Origin::Scenario)) {
                all.push([Files::required_at(db, rewrite.step)?, Files::load(db, rewrite.before)?]);
            }
        }
        Ok(all)
    })?;
    if adoptions.is_empty() || !workspace.is_dir() {
        return Ok(Unadopted::new());
    }
    let now = snapshot(store, line.session(), workspace)?.id;
    let now = store.read(|db| Files::load(db, now))?;
    let mut without = now.clone();
    for [after, before] in &adoptions {
        without.carry(store, after, FileChange::between(Some(after), Some(before))?)?;
    }
    Ok(FileChange::between(Some(&now), Some(&without))?
        .into_iter()
        .map(|it| (it.path, [it.before, it.after]))
        .collect())
}

/// Of the `changes` that were made on `base`: the paths at which `files` lack them, and those at which they do not fit.
fn try_out(
    store: &Store,
    files: &Files,
    base: &Files,
    changes: Vec<FileChange>,
) -> Result<(Vec<RelativePath>, Vec<RelativePath>)> {
    let mut again = files.clone();
    let unfit = again.carry(store, base, changes)?;
    let lacking = files.tree.differing_paths(&again.tree)?;
    Ok((lacking, unfit))
}
