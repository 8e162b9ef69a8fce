//! The steps of a run that are of one sort.

use std::collections::BTreeSet;
use std::path::Path;

use super::named::named_in_shell;
use super::run::{Act, Run};
use crate::files::tidy;
use crate::store::event;
use crate::timeline::Entry;

/// The step as the timeline has it, with what only its messages tell.
pub fn entry(run: &Run, step: usize) -> Entry {
    let (checkpoint, at) = (run.reading.step(step), step..=step);
    let mut entry = Entry::from(checkpoint.clone());
    let prompt = run.turn_at(step).map(|turn| &run.turns[turn]).filter(|turn| *turn.steps.start() == step);
    let calls = Vec::from_iter(run.acts_in(&at).iter().map(|act| act.call.describe(&run.reading.cwd)));
    if run.acts_in(&at).iter().any(Act::has_gone_wrong) && entry.event != event::ERROR {
        (entry.event, entry.summary) = (event::ERROR.into(), format!("{} failed", calls.join(", ")));
    } else if checkpoint.meta.summary.is_none() {
        let said = prompt.and_then(|turn| turn.prompt.clone()).or((!calls.is_empty()).then(|| calls.join(", ")));
        entry.summary = said.unwrap_or(entry.summary);
    }
    entry
}

pub fn prompts(run: &Run) -> impl Iterator<Item = usize> {
    run.turns.iter().filter(|turn| turn.prompt.is_some()).map(|turn| *turn.steps.start())
}

/// With the checks that failed behind a pipe.
pub fn errors(run: &Run) -> impl Iterator<Item = usize> {
    let failed = run.acts.iter().filter(|act| act.has_gone_wrong());
    let errors = run.reading.steps.iter().filter(|step| step.meta.event == event::ERROR);
    failed.map(|act| act.step).chain(errors.map(|step| step.index))
}

/// The calls that named it, and the steps that changed it. `wanted` is a file, a folder above it, or its path's end.
pub fn on_file(run: &Run, cwd: &Path, wanted: &Path) -> BTreeSet<usize> {
    let places = [cwd.join(wanted), run.root.join(wanted)].map(|place| tidy(&place));
    let is_wanted = |path: &String| {
        let whole = run.root.join(path);
        whole.ends_with(wanted) || places.iter().any(|place| whole.starts_with(place))
    };
    let calls = run.acts.iter().filter(|act| act.paths.iter().any(is_wanted)).map(|act| act.step);
    let lines = named_in_shell(run).filter(|(_, named)| is_wanted(&named.path) || named.holds(&places[0]));
    let lines = lines.map(|(step, _)| step);
    calls.chain(lines).chain(run.edits.iter().filter(|edit| is_wanted(&edit.path)).map(|edit| edit.step)).collect()
}

pub fn with_tool(run: &Run, tool: &str) -> BTreeSet<usize> {
    run.acts.iter().filter(|act| act.call.name.eq_ignore_ascii_case(tool)).map(|act| act.step).collect()
}
