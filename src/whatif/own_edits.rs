//! What the person changed in the stretch that a fork stands in for. One that replays their prompts gets that too.

use std::fs;

use itertools::Itertools;

use super::{Run, turns};
use crate::questions::{Author, Edit, edits_between};
use crate::store::{Checkpoint, CheckpointId};
use crate::workspace::scratch::Scratch;
use crate::workspace::{Entry, FileChange, FileDiff, text};
use crate::{IoContext, Result, platform, rebuild};

/// The changes during the real turns that no tool made, and that the fork has yet to get.
pub(super) struct OwnEdits {
    /// Oldest first, each with its step.
    pending: Vec<(Checkpoint, Vec<String>)>,
}

impl OwnEdits {
    pub fn of(run: &Run) -> Result<Self> {
        let steps = run.what_if().stretch(&run.scenario, true)?.steps;
        let Some((first, last)) = steps.first().zip(steps.last()) else { return Ok(Self { pending: Vec::new() }) };
        let mut edits = edits_between(&run.timeline.store, first.id, last.id)?;
        edits.retain(|edit| edit.author == Author::NoTool);
        let with_step = |edits: &[Edit]| {
            (steps[edits[0].step - first.index].clone(), edits.iter().map(|edit| edit.path.clone()).collect())
        };
        Ok(Self { pending: edits.chunk_by(|a, b| a.step == b.step).map(with_step).collect() })
    }

    /// Makes those of the turns before `prompt`, and what the person did between the last of them and it.
    pub fn replay_before(&mut self, prompt: &Checkpoint, run: &mut Run, scratch: &Scratch) -> Result<()> {
        let last_work = run.timeline.store.read(|db| turns::last_work_before(db, prompt))?;
        self.replay_until(last_work.index(), run, scratch)?;
        self.pending.retain(|(step, _)| step.index > prompt.index);
        replay(run, scratch, (Some(last_work), prompt), |_| true)
    }

    /// Those up to that position.
    pub fn replay_until(&mut self, position: usize, run: &mut Run, scratch: &Scratch) -> Result<()> {
        for (step, paths) in self.pending.extract_if(.., |(step, _)| step.index <= position) {
            replay(run, scratch, (step.parent_id, &step), |path| paths.iter().any(|own| own == path))?;
        }
        Ok(())
    }

    /// For a fork that gets none of them.
    pub fn name(self, run: &mut Run) {
        for (step, paths) in self.pending {
            let missed =
                format!("what you or another program changed before #{}: {}", step.index + 1, paths.join(", "));
            run.scenario.findings.not_carried.push(missed);
        }
    }
}

fn replay(
    run: &mut Run,
    scratch: &Scratch,
    (from, to): (Option<CheckpointId>, &Checkpoint),
    is_wanted: impl Fn(&str) -> bool,
) -> Result<()> {
    let (store, findings) = (&run.timeline.store, &mut run.scenario.findings);
    let (Some(before), Some(after)) = rebuild::ends(store, from, to.id)? else { return Ok(()) };
    for change in FileChange::between(Some(&before), Some(&after))? {
        let path = change.path.to_string();
        if !is_wanted(&path) {
            continue;
        }
        if apply(&store.read(|db| FileDiff::load(db, change))?, scratch)? {
            findings.made_again.push(path);
        } else {
            findings
                .not_carried
                .push(format!("your edit of {path} before #{}: the fork has another {path}", to.index + 1));
        }
    }
    findings.made_again = findings.made_again.drain(..).unique().collect();
    Ok(())
}

/// False if the copy's file is in the way.
fn apply(diff @ FileDiff { change, before, after }: &FileDiff, scratch: &Scratch) -> Result<bool> {
    let path = change.path.under(scratch.root());
    // The fork may have put a link on the way, and no fence holds this process.
    let is_behind_link = path.ancestors().take_while(|step| *step != scratch.root()).any(|step| step.is_symlink());
    if is_behind_link || diff.is_one_sided() {
        return Ok(false);
    }
    let own = if path.is_file() { fs::read(&path).ok() } else { None };
    let holds = |entry: &Option<Entry>, content: &Vec<u8>| match entry {
        Some(Entry::File { .. }) => own.as_ref() == Some(content),
        Some(_) => false,
        None => !path.exists(),
    };
    let written = match (&change.after, &own) {
        (Some(Entry::File { mode, .. }), _) if holds(&change.before, before) => {
            fs::create_dir_all(path.with_file_name(""))
                .and_then(|()| fs::write(&path, after))
                .and_then(|()| platform::set_mode(&path, *mode))
        }
        (None, _) if holds(&change.before, before) => fs::remove_file(&path),
        (Some(Entry::File { .. }), Some(own))
            if change.before.is_some()
                && diff.texts().is_some()
                && let Ok(merged) = text::merge(before, own, after) =>
        {
            fs::write(&path, merged)
        }
        _ => return Ok(holds(&change.after, after)),
    };
    written.cannot("write", &path).map(|()| true)
}
