//! Checks that broke, and edits that no check has seen.

use std::collections::HashMap;
use std::path::Path;

use super::{Closer, Signal, SignalKind, files_of, quoted, trial_of};
use crate::questions::run::{Act, Edit, Run};
use crate::questions::shell::{Script, Verdict};

/// No check is expected after an edit of such a file.
const PROSE: [&str; 7] = ["md", "mdx", "txt", "rst", "adoc", "log", "gitignore"];

/// What one command has done so far.
#[derive(Default)]
struct Record {
    passed_at: Option<usize>,
    /// The signal of the failure that it has not recovered from.
    broken: Option<usize>,
}

pub fn regressions(run: &Run) -> Vec<Signal> {
    let (mut signals, mut records) = (Vec::<Signal>::new(), HashMap::<String, Record>::new());
    for act in &run.acts {
        let (Some(script), Some(verdict)) = (&act.script, act.verdict) else { continue };
        let record = records.entry(trial_of(run, script)).or_default();
        if verdict == Verdict::Passed {
            record.passed_at = Some(act.step);
            if let Some(mended) = record.broken.take().map(|signal| &mut signals[signal]) {
                mended.text += &format!(". It passed again at #{}", act.step + 1);
                mended.weight = act.step - mended.to;
            }
        } else if let Some(signal) = record.passed_at.take().and_then(|passed| regression(run, script, passed, act)) {
            record.broken = Some(signals.len());
            signals.push(signal);
        }
    }
    signals
}

fn regression(run: &Run, script: &Script, passed: usize, failed: &Act) -> Option<Signal> {
    let (between, trial) = (passed + 1..=failed.step, trial_of(run, script));
    let edits: Vec<_> = run.edits_in(&between).iter().filter(|edit| is_inside(edit)).collect();
    let mut steps: Vec<_> = edits.iter().map(|edit| edit.step).collect();
    let cause = if !edits.is_empty() {
        format!("after edits to {}", files_of(&edits))
    } else if script.is_check() {
        let has_snapshots = run.reading.step(passed).files.is_some();
        let may_edit = |act: &&Act| !has_snapshots && act.script.as_ref().is_some_and(Script::changes_things);
        steps.extend(run.acts_in(&between).iter().filter(may_edit).map(|act| act.step));
        match steps.last() {
            Some(last) => format!("after shell commands that may have changed files, the last at #{}", last + 1),
            None => "with no edit seen between".into(),
        }
    } else {
        return None;
    };
    let text = format!("{} passed at #{} and failed at #{}, {cause}", quoted(&trial), passed + 1, failed.step + 1);
    let closer = if steps.is_empty() { Closer::Step(failed.step) } else { Closer::Bisect(trial) };
    steps.insert(0, passed);
    steps.push(failed.step);
    steps.dedup();
    Some(Signal { closer, weight: usize::MAX, ..Signal::new(SignalKind::Regression, steps, text) })
}

pub fn unverified(run: &Run) -> Option<Signal> {
    let checks =
        || run.acts.iter().rev().filter_map(|act| Some((act, act.script.as_ref().filter(|it| it.is_check())?)));
    let passed = checks().find(|(act, _)| act.verdict == Some(Verdict::Passed));
    let is_code = |edit: &&Edit| {
        let is_prose = edit.path.rsplit('.').next().is_some_and(|ending| PROSE.contains(&ending));
        // What a check or a restore wrote is not the agent's work.
        let is_own =
            edit.act.is_some() || run.acts_in(&(edit.step..=edit.step)).iter().any(|act| act.verdict.is_none());
        is_own && is_inside(edit) && !is_prose
    };
    let edits: Vec<_> =
        run.edits_in(&(passed.map_or(0, |(act, _)| act.step + 1)..=usize::MAX)).iter().filter(is_code).collect();
    let last_edit = edits.last()?.step;
    let files = files_of(&edits);
    let mut text = match passed {
        Some((act, script)) => {
            format!("Edited after {} last passed, at #{}: {files}", quoted(&trial_of(run, script)), act.step + 1)
        }
        None if checks().next().is_some() => format!("Edited, and no check was seen to pass: {files}"),
        None => format!("Edited, and no test, build or lint was run: {files}"),
    };
    if let Some((act, script)) = checks().next().filter(|(act, _)| act.step > last_edit && act.verdict.is_some()) {
        text += &format!(". {} then failed at #{}", quoted(&trial_of(run, script)), act.step + 1);
    }
    let mut steps: Vec<_> = edits.iter().map(|edit| edit.step).collect();
    steps.dedup();
    Some(Signal { closer: Closer::Diff, ..Signal::new(SignalKind::Unverified, steps, text) })
}

fn is_inside(edit: &Edit) -> bool {
    !Path::new(&edit.path).has_root()
}
