//! What the person changed in the stretch that a fork stands in for. One that replays their prompts gets that too.

use std::fs;
use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::outcome::original_line;
use super::{Run, turns};
use crate::questions::{Cause, OwnChange, own_changes, saved_by_hand};
use crate::store::{Checkpoint, event};
use crate::workspace::scratch::Scratch;
use crate::workspace::{Entry, FileChange, FileDiff, RelativePath, text, with_renames};
use crate::{IoContext, Result, platform, rebuild};

/// The changes that no tool made and no prompt saw, and that the fork has yet to get.
pub(super) struct OwnEdits {
    /// Oldest first.
    pending: Vec<OwnChange>,
    /// The position of the last of the real steps that the fork stands in for.
    end: usize,
}

impl OwnEdits {
    pub fn of(run: &Run) -> Result<Self> {
        let stretch = run.what_if().stretch(&run.scenario, true)?;
        let (first, last) = (stretch.steps.first().unwrap_or(&stretch.fork), stretch.end());
        let mut pending = own_changes(&run.timeline.store, first.id, last.id)?;
        pending.retain(|change| !turns::is_prompt(&change.step) && change.step.index > stretch.fork.index);
        Ok(Self { pending, end: last.index })
    }

    /// Makes those of the turns before `prompt`, and what the person did between the last of them and it.
    pub fn replay_before(&mut self, prompt: &Checkpoint, run: &mut Run, scratch: &Scratch) -> Result<()> {
        let last_work = run.timeline.store.read(|db| turns::last_work_before(db, prompt))?;
        self.replay_until(last_work.index(), run, scratch)?;
        self.pending.retain(|change| change.step.index > prompt.index);
        let (Some(before), Some(after)) = rebuild::ends(&run.timeline.store, Some(last_work), prompt.id)? else {
            return Ok(());
        };
        if before.git_head() != after.git_head() {
            run.scenario.findings.not_carried.push(format!("your commit or checkout before #{}", prompt.index + 1));
        }
        let changes = [FileChange::between(Some(&before), Some(&after))?, FileChange::ignored_between(&before, &after)];
        replay(run, scratch, prompt, changes.concat()).map(drop)
    }

    /// Once the fork has had its last turn. Names all that it did not get.
    pub fn finish(mut self, run: &mut Run, scratch: &Scratch) -> Result<()> {
        if run.scenario.replays_prompts {
            if self.pending.iter().any(|change| change.cause != Cause::BesideJob) {
                // What the agent left must not pass for the person's.
                run.keep_files(scratch, None)?;
            }
            if self.replay_until(usize::MAX, run, scratch)? {
                run.keep_files(scratch, Some(saved_by_hand("Your edits, made again")))?;
            }
            self.name_later_prompts(run)?;
        }
        self.pending.iter().for_each(|change| name(run, change));
        Ok(())
    }

    /// Those up to that position, and whether any was made. What the agent's own command may have done is not.
    fn replay_until(&mut self, position: usize, run: &mut Run, scratch: &Scratch) -> Result<bool> {
        let mut has_changed = false;
        for change in self.pending.extract_if(.., |change| change.step.index <= position) {
            if change.cause == Cause::BesideJob {
                name(run, &change);
            } else {
                has_changed |= replay(run, scratch, &change.step, change.files)?;
            }
        }
        Ok(has_changed)
    }

    fn name_later_prompts(&self, run: &mut Run) -> Result<()> {
        let later = run
            .timeline
            .store
            .read(|db| db.checkpoints(&original_line(db, &run.scenario)?, self.end + 1..usize::MAX))?;
        if let Some(restore) = later.iter().find(|step| step.meta.event == event::ROLLBACK)
            && let Some(prompt) = later.iter().find(|step| turns::is_prompt(step))
        {
            let [restore, prompt] = [restore, prompt].map(|step| step.index + 1);
            let missed = format!("the prompts from #{prompt} on, which follow the restore or revert at #{restore}");
            run.scenario.findings.not_carried.push(missed);
        }
        Ok(())
    }
}

fn name(run: &mut Run, OwnChange { step, files, .. }: &OwnChange) {
    let paths = files.iter().map(|file| &file.path).join(", ");
    let missed = format!("what you or another program changed before #{}: {paths}", step.index + 1);
    run.scenario.findings.not_carried.push(missed);
}

/// Whether any was made.
fn replay(run: &mut Run, scratch: &Scratch, step: &Checkpoint, changes: Vec<FileChange>) -> Result<bool> {
    let (store, findings) = (&run.timeline.store, &mut run.scenario.findings);
    let count = findings.made_again.len();
    for (former, change) in store.read(|db| with_renames(db, changes))? {
        let diff = store.read(|db| FileDiff::load(db, change))?;
        let path = former.as_ref().unwrap_or(&diff.change.path);
        if apply(&diff, path, scratch)? {
            findings.made_again.extend([path, &diff.change.path].map(RelativePath::to_string));
        } else {
            let missed = format!("your edit of {path} before #{}: it does not fit the fork's files", step.index + 1);
            findings.not_carried.push(missed);
        }
    }
    let has_changed = findings.made_again.len() > count;
    findings.made_again = findings.made_again.drain(..).unique().collect();
    Ok(has_changed)
}

/// False if the copy's file is in the way. `former` is its path before the change.
fn apply(
    diff @ FileDiff { change, before, after }: &FileDiff,
    former: &RelativePath,
    scratch: &Scratch,
) -> Result<bool> {
    let [source, path] = [former, &change.path].map(|path| path.under(scratch.root()));
    // The fork may have put a link on the way, and no fence holds this process.
    let is_behind_link =
        |path: &PathBuf| path.ancestors().take_while(|step| *step != scratch.root()).any(|step| step.is_symlink());
    if is_behind_link(&source) || is_behind_link(&path) || change.is_one_sided() || source != path && path.exists() {
        return Ok(false);
    }
    let own = if source.is_file() { fs::read(&source).ok() } else { None };
    let holds = |entry: &Option<Entry>, content: &Vec<u8>| match entry {
        Some(Entry::File { .. }) => own.as_ref() == Some(content),
        Some(_) => false,
        None => !source.exists(),
    };
    let (content, mode) = match (&change.after, &own) {
        (Some(Entry::File { mode, .. }), _) if holds(&change.before, before) => (after.clone(), *mode),
        // An absolute one may lead into the real workspace.
        (Some(Entry::Link { target }), _)
            if change.before.is_none() && !path.exists() && Path::new(target).is_relative() =>
        {
            let made =
                fs::create_dir_all(path.with_file_name("")).and_then(|()| platform::make_link(target.as_ref(), &path));
            return made.cannot("write", &path).map(|()| true);
        }
        (None, _) if holds(&change.before, before) => {
            return fs::remove_file(&path).cannot("remove", &path).map(|()| true);
        }
        (Some(Entry::File { mode, .. }), Some(own)) if change.before.is_some() && before == after => {
            (own.clone(), *mode)
        }
        (Some(Entry::File { mode, .. }), Some(own))
            if change.before.is_some()
                && diff.texts().is_some()
                && let Ok(merged) = text::merge(before, own, after) =>
        {
            (merged, *mode)
        }
        _ => return Ok(source == path && holds(&change.after, after)),
    };
    fs::create_dir_all(path.with_file_name(""))
        .and_then(|()| fs::write(&path, content))
        .and_then(|()| platform::set_mode(&path, mode))
        .and_then(|()| if source == path { Ok(()) } else { fs::remove_file(&source) })
        .cannot("write", &path)
        .map(|()| true)
}
