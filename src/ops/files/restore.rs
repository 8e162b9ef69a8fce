//! Changing the workspace: to a step's files, or by a branch's changes.

use std::path::PathBuf;
use std::sync::Arc;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::advice::{arguments, ignored_command, refusal};
use super::own_work::{OwnWork, without_adoptions};
use super::undo::{last_undo, undo_summary};
use super::{WhichFiles, is_of_another_worktree, own_line, resolve, scenario_of, select};
use crate::ops::Scope;
use crate::platform::shell_word;
use crate::project::Project;
use crate::questions::{Cause, own_changes};
use crate::record::Source;
use crate::store::{Checkpoint, CheckpointId, Origin, Reader};
use crate::timeline::{Entry, Timeline, choose_session, use_session};
use crate::whatif::{Continued, Scenario, WhatIf};
use crate::workspace::{
    Files, Grade, GuessedStart, MAY_HOLD_OWN_WORK, Rewrite, Rewritten, Seen, Selection, Unadopted, make_last_undo,
};
use crate::{Result, bail, error, rebuild, whatif};

#[derive(Clone, Default, Deserialize, TS)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct RestoreOptions {
    /// Only these files and folders: absolute, or from the workspace.
    #[ts(optional)]
    pub paths: Option<Vec<PathBuf>>,
    /// Bring in what the checkpoint's branch changed since its fork, and keep other work. A conflict changes nothing.
    #[ts(optional)]
    pub merge: Option<bool>,
    /// Also put the git branch at the commit of the time.
    #[ts(optional)]
    pub git: Option<bool>,
    /// Where the files are rebuilt, write the likely ones too.
    #[ts(optional)]
    pub files: Option<WhichFiles>,
    /// Say what would change, and change nothing.
    #[ts(optional)]
    pub dry_run: Option<bool>,
}

#[derive(Default, Serialize, TS)]
#[serde(rename_all = "camelCase")]
#[ts(rename = "RestoreResult")]
pub struct Restored {
    #[serde(flatten)]
    pub files: Rewritten,
    /// The step that was restored or merged, or the first that was reverted. Null for an undo.
    pub target: Option<Target>,
    /// It was not limited to some paths.
    pub is_whole: bool,
    pub is_undo: bool,
    pub is_merge: bool,
    pub is_dry_run: bool,
    /// There was no change to revert or merge, so nothing was done.
    pub is_empty: bool,
    /// Goes on with a what-if's conversation.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    pub continue_command: Option<String>,
    /// Where a what-if was adopted, or that was undone: what the agent now continues by default.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    pub conversation: Option<Continued>,
    /// The step is of a what-if whose conversation comes, or in a dry run would come, with its files.
    pub adopts_conversation: bool,
    /// Where only exact files were written and others differ: the command that writes the likely ones too.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    pub rebuilt_command: Option<String>,
    /// Where git stayed at another commit: the command that moves it too.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    pub git_command: Option<String>,
    /// Where the step only called tools: the command that reverts what those did.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    pub results_command: Option<String>,
    /// Where ignored files were left alone that could come back: the command that names them.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    pub ignored_command: Option<String>,
    /// Where a revert or an adoption has kept changes that may be the person's: the command that takes those back too.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    pub disputed_command: Option<String>,
    /// The same for changes that count as the person's, though one of the steps may have made them.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    pub suspected_command: Option<String>,
    /// The files are rebuilt, and a command such as `git clean` may have thrown away work that nothing shows.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[ts(as = "Option<_>", optional)]
    pub may_lack_work: bool,
    /// Where later edits may hide what a command of an unrecorded run did: the one that lists those files.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    pub unseen_command: Option<String>,
    /// Where something changed: the command that puts it back, also after later restores.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    pub undo_command: Option<String>,
    /// What its checkpoint says.
    pub summary: String,
}

#[derive(Serialize, TS)]
#[serde(rename_all = "camelCase")]
#[ts(rename = "RestoreTarget")]
pub struct Target {
    pub checkpoint_id: CheckpointId,
    pub session_id: Arc<str>,
    pub branch: Arc<str>,
    pub index: usize,
}

/// The steps of the scope's timeline that have files, oldest first. There is at least one.
pub fn restorable_steps(scope: &Scope) -> Result<Vec<Entry>> {
    let timeline = scope.timeline()?;
    let head = timeline.id_at(timeline.len().saturating_sub(1))?;
    let (latest, history) =
        (rebuild::required_at(&timeline.store, head)?, rebuild::History::up_to(&timeline.store, head)?);
    timeline.store.read(|db| {
        refuse_another_worktree(scope, &latest, &format!("restore --session {}", shell_word(timeline.session())))?;
        let steps = db.checkpoints(timeline.lineage(), 0..timeline.len())?.into_iter();
        Ok(steps.filter(|step| step.files.is_some() || history.is_some()).map(Entry::from).collect())
    })
}

/// `checkpoint` may be an undo id. Without one, the last restore or revert is undone.
pub fn restore(scope: &Scope, checkpoint: Option<&str>, options: RestoreOptions) -> Result<Restored> {
    let store = &scope.project.store;
    let id = match checkpoint {
        Some(name) => resolve(scope, name)?,
        None => {
            // An undo may leave the session in use.
            scope.bring_up_to_date();
            store.read(|db| last_undo(scope, db))?
        }
    };
    let (target, files) = (store.read(|db| db.checkpoint(id))?, rebuild::required_at(store, id)?);
    let (is_merge, moves_git) = (options.merge == Some(true), options.git == Some(true));
    let command = |uses_likely: bool| {
        let flags = [("--merge", options.merge), ("--git", options.git), ("--dry-run", options.dry_run)];
        format!(
            "restore {id}{}{}",
            if uses_likely { " --files rebuilt" } else { "" },
            arguments(&flags, &options.paths)
        )
    };
    if !checkpoint.is_some_and(is_id) {
        refuse_another_worktree(scope, &files, &command(options.files.is_some()))?;
    }
    refuse_another_project(scope, &files)?;
    let offer = Some(format!("{} {}", scope.command_on_store(), command(true)));
    let line = own_line(scope, &target.session_id)?;
    let merge_base = (is_merge && !files.is_undo()).then(|| merge_base(&line, &target, &files)).transpose()?;
    rebuild::Guessing { is_allowed: options.files.is_some(), offer }.require_unless_exact(id, &files)?;
    let mut files = if is_merge { files } else { rebuild::whole(store, &target, files)? };
    let selection = select(scope, &files, options.paths.as_deref())?;
    if moves_git && !selection.is_whole() {
        bail!(InvalidArgument, "git can be moved only with all the files", hint = "Leave out the paths, or --git");
    }
    if files.is_undo() && (is_merge || moves_git) {
        bail!(InvalidArgument, "An undo puts back just what was changed, so it takes neither --merge nor --git");
    }
    let summary = if files.is_undo() {
        store.read(|db| undo_summary(db, id))?
    } else if is_merge {
        format!("Merged {} of {}", files_named(&selection), name_of(&target))
    } else {
        format!("Rolled back to: {} of {}", files_named(&selection), name_of(&target))
    };
    if moves_git && options.dry_run != Some(true) {
        whatif::bring_commits(store, &target, &files.workspace(store))?;
    }
    let (scenario, mut guessed_start) = (scenario_with(&line, &target)?, None);
    if let Some(scenario) = &scenario
        && let Some(start) = store.read(|db| Files::at(db, scenario.merge_base()))?
    {
        files.inherit_aside(start.clone());
        guessed_start = as_guessed(&line, scenario, start, &options)?;
    }
    let worst = WhichFiles::worst_grade(options.files);
    let rewrite =
        Rewrite { moves_git, worst, guessed_start, ..rewrite(scope, &line, id, summary, selection, options.dry_run)? };
    let outcome = if let Some(base) = merge_base {
        rewrite.merge(&base, &files, refusal(scope, format!("merging {}", name_of(&target)), id, &files))?
    } else {
        let last_seen = if files.is_undo() { None } else { last_seen(&line, rewrite.left).ok().flatten() };
        let is_careful = options.files.is_none() && !files.is_undo();
        let kept = if is_careful { OwnWork::add_to_guessed(&line, &target, &mut files)? } else { Vec::new() };
        // A line that cannot be read stands in the way of no restore.
        let left_by = |seen: &Seen| OwnWork::left_by(id, scenario.as_ref(), &line, [&seen.files, &files]).ok();
        let own_work = last_seen.as_ref().and_then(left_by).unwrap_or_default();
        let mut done = rewrite.restore(&files, last_seen.as_ref())?;
        done.notes.extend(kept.into_iter().filter(|note| rewrite.selection.holds(&note.path)));
        let start = rewrite.guessed_start.as_ref().map(|start| &start.files);
        own_work.within_run(start).name_in(store, line.lineage().head().unwrap_or(id), &mut done);
        Some(done)
    };
    let mut restored = Restored { is_merge, ..answer(scope, &rewrite, &target, &files, outcome) };
    restored.may_lack_work = files.past().is_some_and(|past| past.has_unseen(&past.wipes, id.index() + 1..));
    if options.files.is_none() && restored.files.skipped.iter().any(|skipped| files.is_likely(&skipped.path)) {
        restored.rebuilt_command = Some(format!("{} {}", scope.command_on_store(), command(true)));
    }
    if restored.files.skipped.iter().chain(&restored.files.notes).any(|it| it.reason.ends_with(MAY_HOLD_OWN_WORK)) {
        restored.disputed_command = Some(format!("{} {}", scope.command_on_store(), command(true)));
    }
    if restored.files.git.as_ref().is_some_and(|git| git.kept_as.is_none() && git.branch == git.step_branch) {
        let rebuilt = if options.files.is_some() { " --files rebuilt" } else { "" };
        restored.git_command = Some(format!("{} restore {id}{rebuilt} --git", scope.command_on_store()));
    }
    let flags = arguments(&[("--merge", options.merge), ("--dry-run", options.dry_run)], &None);
    restored.ignored_command = ignored_command(scope, &format!("restore {id}{flags}"), &restored.files);
    restored.adopts_conversation =
        restored.is_whole && !restored.is_undo && whatif::brings_conversation(&line, &target)?;
    if restored.is_whole && !restored.is_dry_run {
        let done = "The files were restored all the same, and `retread restore --undo` takes them back";
        restored.conversation = move_conversation(scope, &line, &target, &restored).map_err(|it| it.with_hint(done))?;
        restored.continue_command = restored.conversation.as_ref().and_then(|it| it.command.clone());
        if let (Some(_), Some(undo)) = (&restored.conversation, restored.files.undo_id) {
            make_last_undo(store, undo)?;
        }
    }
    Ok(restored)
}

/// Nothing unless the scenario's first files, `start`, were rebuilt.
fn as_guessed(
    line: &Timeline,
    scenario: &Scenario,
    start: Files,
    options: &RestoreOptions,
) -> Result<Option<GuessedStart>> {
    if scenario.merge_base() == scenario.files_from() {
        return Ok(None);
    }
    let store = &line.store;
    let step = store.read(|db| db.checkpoint(scenario.files_from()))?;
    let files = start.graded_as(rebuild::runnable(store, &step, rebuild::required_at(store, step.id)?)?);
    let unadopted =
        if options.merge == Some(true) { Unadopted::new() } else { without_adoptions(line, &files.workspace(store))? };
    Ok(Some(GuessedStart { files, unadopted, keeps_disputed: options.files.is_none() }))
}

pub(super) fn is_id(name: &str) -> bool {
    name.parse::<CheckpointId>().is_ok()
}

/// The session in use may be another worktree's, which only a request that names it may change. `command` does.
pub(super) fn refuse_another_worktree(scope: &Scope, files: &Files, command: &str) -> Result<()> {
    let is_in_reach = !files.belongs_on_another_host(&scope.project.store);
    if scope.session.is_some() || !is_in_reach || !is_of_another_worktree(scope, files) {
        return Ok(());
    }
    let workspace = files.workspace(&scope.project.store);
    let refusal =
        error!(InvalidState, "Nothing was changed: those files are of another worktree, {}", workspace.display());
    Err(refusal.with_hint(format!("To change them there: `{} {command}`", scope.command_on_store())))
}

/// Nothing but a transcript's word says where rebuilt files belong, and anyone can write a transcript.
pub(super) fn refuse_another_project(scope: &Scope, files: &Files) -> Result<()> {
    let (Project { store, root, .. }, Some(_)) = (&scope.project, files.past()) else { return Ok(()) };
    let workspace = files.workspace_to_write(store)?;
    let mut own = [&*scope.cwd, root].into_iter().chain(store.dir()).filter_map(|it| dunce::canonicalize(it).ok());
    if own.any(|folder| folder.starts_with(&workspace)) || is_of_another_worktree(scope, files) {
        return Ok(());
    }
    let refusal = error!(UnsafePath, "Nothing was changed: that run worked in another folder, {}", workspace.display());
    Err(refusal.with_hint("Run this there, or write the files to a new folder with `retread checkout N FOLDER`"))
}

pub(super) fn rewrite<'a>(
    scope: &Scope,
    line: &'a Timeline,
    target: CheckpointId,
    summary: String,
    selection: Selection,
    dry_run: Option<bool>,
) -> Result<Rewrite<'a>> {
    Ok(Rewrite {
        store: &line.store,
        session: line.session(),
        branch: line.branch(),
        target,
        summary,
        selection,
        foreign: crate::agents::own_files(),
        moves_git: false,
        worst: Grade::Exact,
        guessed_start: None,
        left: line.store.read(|db| latest_work(scope, db, line.session()))?,
        is_dry_run: dry_run == Some(true),
    })
}

/// The newest step with the workspace's own files, in that session or the one in use. An agent that goes back leaves
/// its line before the files do.
fn latest_work(scope: &Scope, db: &Reader, session: &str) -> Result<Option<CheckpointId>> {
    let in_use = choose_session(db, &scope.project.worktree(), None).ok();
    let mut ends = Vec::new();
    for session in [session].into_iter().chain(in_use.as_deref()).dedup() {
        for branch in db.branches(session)?.iter().filter(|branch| branch.origin != Origin::Scenario) {
            ends.extend(db.lineage_to_end(branch)?.head().map(|head| db.checkpoint(head)).transpose()?);
        }
    }
    Ok(ends.iter().filter(|end| end.files.is_some()).max_by_key(|end| end.created_at).map(|end| end.id))
}

/// In an agent's run: the files of the line's last step, or of `left` if that is newer.
fn last_seen(line: &Timeline, left: Option<CheckpointId>) -> Result<Option<Seen>> {
    let newest = line.store.read(|db| {
        let ends = db.lineage(line.session(), line.branch())?.head().into_iter().chain(left);
        let ends: Vec<_> = ends.map(|id| db.checkpoint(id)).try_collect()?;
        Ok(Source::of(db, line.session())?.and(ends.into_iter().max_by_key(|end| end.created_at)))
    })?;
    let Some(Checkpoint { id, created_at: time, .. }) = newest else { return Ok(None) };
    Ok(rebuild::files_at(&line.store, id)?.map(|files| Seen { files, time }))
}

pub(super) fn answer(
    scope: &Scope,
    rewrite: &Rewrite,
    target: &Checkpoint,
    files: &Files,
    outcome: Option<Rewritten>,
) -> Restored {
    let Checkpoint { id: checkpoint_id, session_id, branch, index, .. } = target.clone();
    let has_moved_git = |done: &Rewritten| done.git.as_ref().is_some_and(|git| git.kept_as.is_some());
    let undo =
        outcome.as_ref().filter(|done| !done.is_unchanged() || has_moved_git(done)).and_then(|done| done.undo_id);
    Restored {
        is_empty: outcome.is_none(),
        files: outcome
            .unwrap_or_else(|| Rewritten { workspace: files.workspace(rewrite.store), ..Rewritten::default() }),
        target: (!files.is_undo()).then_some(Target { checkpoint_id, session_id, branch, index }),
        is_whole: rewrite.selection.is_whole(),
        is_undo: files.is_undo(),
        is_dry_run: rewrite.is_dry_run,
        summary: rewrite.summary.clone(),
        undo_command: undo.map(|id| format!("{} restore {id}", scope.command_on_store())),
        ..Restored::default()
    }
}

/// A what-if's comes along with its files, and an undo brings the earlier one back, for later commands too.
fn move_conversation(
    scope: &Scope,
    line: &Timeline,
    target: &Checkpoint,
    restored: &Restored,
) -> Result<Option<Continued>> {
    let Rewritten { workspace, undo_id, .. } = &restored.files;
    if restored.adopts_conversation {
        return whatif::adopt(line, target, workspace, *undo_id);
    }
    let back = if restored.is_undo { whatif::switch_back(&line.store, target, *undo_id)? } else { None };
    if let Some(back) = &back {
        line.store.write(|tx| use_session(tx, &scope.project.worktree(), &back.session_id))?;
    }
    Ok(back)
}

fn name_of(Checkpoint { branch, index, .. }: &Checkpoint) -> String {
    format!("{branch}:{}", index + 1)
}

/// `the files`, or those that were chosen.
pub(super) fn files_named(selection: &Selection) -> String {
    match selection.paths() {
        [] => "the files".into(),
        [first, _, _, rest @ ..] if !rest.is_empty() => format!("{first} and {} other paths", rest.len() + 2),
        few => few.iter().join(", "),
    }
}

fn scenario_with(line: &Timeline, step: &Checkpoint) -> Result<Option<Scenario>> {
    if line.store.read(|db| db.branch_of(step.id))?.origin != Origin::Scenario {
        return Ok(None);
    }
    WhatIf { timeline: line }.find(&step.branch)
}

/// The files that the target's branch started from: a scenario's first, or those where it left the person's line.
fn merge_base(line: &Timeline, target: &Checkpoint, files: &Files) -> Result<Files> {
    let mut side = line.clone();
    side.switch_branch(&target.branch)?;
    let own_fork = side.lineage().branch().and_then(|branch| branch.fork);
    let mut earlier = (0..target.index).rev().filter_map(|position| side.lineage().id_at(position));
    let scenario = scenario_of(&side)?;
    let start = match &scenario {
        Some(scenario) => Some(scenario.merge_base()),
        None if line.lineage().contains(target.id) => own_fork,
        None => earlier.find(|id| line.lineage().contains(*id)),
    };
    let name = name_of(target);
    let Some(start) = start else {
        bail!(
            InvalidArgument,
            "{name} is on no fork, so there is nothing to merge",
            hint = "Restore it without --merge"
        );
    };
    let mut base = line.store.read(|db| Files::required_at(db, start))?;
    if base.workspace(&line.store) != files.workspace(&line.store) {
        bail!(InvalidState, "{name} has the files of another folder than its fork, so they cannot be merged");
    }
    // The person has those edits already, and may have gone on from them.
    if let Some(scenario) = scenario.filter(|scenario| !scenario.findings.made_again.is_empty())
        && let Some(first) = side.lineage().id_at(scenario.run_start).filter(|first| first.index() <= target.index)
    {
        for change in
            own_changes(&line.store, first, target.id)?.into_iter().filter(|change| change.cause == Cause::Edit)
        {
            base.carry(&line.store, &change.before, change.files)?;
        }
    }
    Ok(base)
}
