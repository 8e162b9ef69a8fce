//! Taking back what some steps did to the files.

use std::path::PathBuf;

use itertools::Itertools;
use serde::Deserialize;
use ts_rs::TS;

use super::advice::{arguments, ignored_command, refusal, to_type};
use super::disputed::Disputed;
use super::own_work::OwnWork;
use super::restore::{answer, files_named, is_id, refuse_another_project, refuse_another_worktree, rewrite};
use super::{Restored, WhichFiles, own_line, resolve, select};
use crate::conversation::{Item, messages_in};
use crate::ops::Scope;
use crate::store::{Checkpoint, CheckpointId, Reader};
use crate::workspace::{FileChange, Files, Rewrite};
use crate::{Error, Result, bail, error, rebuild};

#[derive(Default, Deserialize, TS)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct RevertOptions {
    /// Revert every step up to and including this later one.
    #[ts(optional)]
    pub to: Option<String>,
    /// Only these files and folders: absolute, or from the workspace.
    #[ts(optional)]
    pub paths: Option<Vec<PathBuf>>,
    /// Where the files are rebuilt, also take back a command's changes that may hold work of the person's.
    #[ts(optional)]
    pub files: Option<WhichFiles>,
    /// Say what would change, and change nothing.
    #[ts(optional)]
    pub dry_run: Option<bool>,
}

/// Undoes what the steps did to the files, and keeps what later ones did.
pub fn revert(scope: &Scope, checkpoint: &str, options: RevertOptions) -> Result<Restored> {
    let store = &scope.project.store;
    let named = resolve(scope, checkpoint)?;
    let last = options.to.as_deref().map_or(Ok(named), |name| resolve(scope, name))?;
    let mut steps = store.read(|db| steps_between(db, named, last))?;
    // The start of a rebuilt run is where its files are first known, and has changed none.
    if named.index() == 0 && named != last && rebuild::files_at(store, named)?.is_some_and(|it| it.past().is_some()) {
        steps.remove(0);
    }
    let first = steps[0].id;
    let (earlier, later) = rebuild::ends(store, steps[0].parent_id, last)?;
    let mut later = later.map_or_else(|| rebuild::required_at(store, last), Ok)?;
    refuse_another_project(scope, &later)?;
    let flags = |takes_all| [("--files rebuilt", Some(takes_all)), ("--dry-run", options.dry_run)];
    let rest = arguments(&flags(options.files.is_some()), &options.paths);
    if !is_id(checkpoint) {
        refuse_another_worktree(scope, &later, &format!("revert {first}..{last}{rest}"))?;
    }
    let Some(mut earlier) = earlier.filter(|earlier| earlier.workspace(store) == later.workspace(store)) else {
        let number = first.index() + 1;
        let unknown = error!(
            NotFound,
            "No snapshot of the workspace precedes checkpoint #{number}, so what it changed is unknown"
        );
        let Some(range) = revertible_part(scope, &steps, &later)? else { return Err(unknown) };
        let command = format!("{} revert {range}{rest}", scope.command_on_store());
        return Err(unknown.with_hint(format!("For the steps after the first snapshot: `{command}`")));
    };
    let name = |separator: &str| match steps.len() {
        1 => (first.index() + 1).to_string(),
        _ => format!("{}{separator}{}", first.index() + 1, last.index() + 1),
    };
    let selection = select(scope, &later, options.paths.as_deref())?;
    let summary = format!("Reverted {} of {}:{}", files_named(&selection), steps[steps.len() - 1].branch, name(".."));
    let line = own_line(scope, &steps[0].session_id)?;
    let worst = WhichFiles::worst_grade(options.files);
    let rewrite = Rewrite { worst, ..rewrite(scope, &line, first, summary, selection, options.dry_run)? };
    if options.files.is_some() {
        let is_named = |path: &_| rewrite.selection.paths().contains(path);
        let (usual, root) = (earlier, later.workspace(store));
        (earlier, later) = (usual.suspecting(is_named), later.suspecting(is_named));
        // The rest of a file's change may have been reverted already.
        for path in
            rewrite.selection.paths().iter().filter(|path| usual.past().is_some() && !usual.is_outdated(&root, path))
        {
            usual.tree.get(path)?.into_iter().for_each(|entry| later.put(path, Some(entry)));
        }
    }
    rebuild::stand_in_for_unknown(store, &mut earlier, &mut later)?;
    let own_work = OwnWork::keep(store, (first, last), &rewrite.selection, &mut earlier)?;
    let positions = first.index()..=last.index();
    let mut disputed = Disputed::among(earlier.past_with(&later), positions.clone(), &rewrite.selection);
    if options.files.is_none() {
        disputed.keep(store, &mut earlier, &later)?;
    }
    let doing = format!("reverting #{}", name(" to #"));
    let mut outcome =
        rewrite.merge(&later, &earlier, refusal(scope, doing, steps[0].parent_id.unwrap_or(first), &earlier))?;
    if let Some(done) = &mut outcome {
        own_work.name_in(store, last, done);
    }
    let mut reverted = answer(scope, &rewrite, &steps[0], &later, outcome);
    let range = [first, last].iter().dedup().join("..");
    let command = format!("revert {range}{}", arguments(&flags(options.files.is_some()), &None));
    reverted.ignored_command = ignored_command(scope, &command, &reverted.files);
    disputed.name_in(&mut reverted);
    let taking_all = |paths: &Option<Vec<PathBuf>>| {
        let (range, rest) = (range_name(scope, first, last)?, arguments(&flags(true), paths));
        Ok::<_, Error>(format!("{} revert {range}{rest}", scope.command_on_store()))
    };
    let suspected = disputed.suspected_paths().map(|path| to_type(scope, &reverted.files.workspace, path.as_str()));
    let suspected = Some(suspected.collect_vec()).filter(|paths| !paths.is_empty());
    reverted.disputed_command = disputed.has_kept().then(|| taking_all(&options.paths)).transpose()?;
    reverted.suspected_command = suspected.is_some().then(|| taking_all(&suspected)).transpose()?;
    if let Some(past) = earlier.past_with(&later) {
        reverted.may_lack_work = past.has_unseen(&past.wipes, positions.clone());
        reverted.unseen_command = rebuild::unseen_command(past, positions);
    }
    if reverted.is_empty {
        reverted.files.grades = later.grades()?;
        let results = results_of(scope, &steps[steps.len() - 1])?;
        reverted.results_command = results.map(|range| format!("{} revert {range}{rest}", scope.command_on_store()));
    }
    Ok(reverted)
}

/// The range of those steps that follow a snapshot of the same workspace.
fn revertible_part(scope: &Scope, steps: &[Checkpoint], later: &Files) -> Result<Option<String>> {
    let (store, last) = (&scope.project.store, &steps[steps.len() - 1]);
    for (before, step) in steps.iter().zip(&steps[1..]) {
        let files = rebuild::files_at(store, before.id)?;
        if files.is_some_and(|files| files.workspace(store) == later.workspace(store)) {
            return range_name(scope, step.id, last.id).map(Some);
        }
    }
    Ok(None)
}

/// The range of the results of the step's tool calls, if files changed there.
fn results_of(scope: &Scope, step: &Checkpoint) -> Result<Option<String>> {
    let store = &scope.project.store;
    let (state, line) = store.read(|db| Ok((db.state(step.id)?, db.lineage_to_end(&db.branch_of(step.id)?)?)))?;
    let calls = messages_in(&state).last().and_then(Item::stored).map_or(0, |reply| reply.message().calls().count());
    let results = Vec::from_iter((1..=calls).map_while(|later| line.id_at(step.index + later)));
    let Some((&first, &last)) = results.first().zip(results.last()) else { return Ok(None) };
    let (before, after) = rebuild::ends(store, Some(step.id), last)?;
    let has_changes = !FileChange::between(before.as_ref(), after.as_ref())?.is_empty();
    has_changes.then(|| range_name(scope, first, last)).transpose()
}

/// By number, if numbers mean those steps.
fn range_name(scope: &Scope, first: CheckpointId, last: CheckpointId) -> Result<String> {
    let is_in_use = scope.session.is_none() && scope.timeline()?.lineage().contains(last);
    let name = |id: CheckpointId| if is_in_use { (id.index() + 1).to_string() } else { id.to_string() };
    Ok([first, last].into_iter().dedup().map(name).join(".."))
}

/// The ends of `FIRST..LAST`. Nothing for one step's name.
pub fn split_range(name: &str) -> Result<Option<(&str, &str)>> {
    match name.split_once("..") {
        Some(("", _) | (_, "")) => bail!(InvalidArgument, "A range needs both its ends, as in 3..5"),
        ends => Ok(ends),
    }
}

pub(super) fn steps_between(db: &Reader, first: CheckpointId, last: CheckpointId) -> Result<Vec<Checkpoint>> {
    db.checkpoint(first)?;
    let lineage = db.lineage_of(db.checkpoint(last)?.id)?;
    if !lineage.contains(first) {
        let [first, last] = [first, last].map(|id| id.index() + 1);
        bail!(InvalidArgument, "Checkpoint #{first} does not come before #{last} on one branch");
    }
    db.checkpoints(&lineage, first.index()..last.index() + 1)
}
