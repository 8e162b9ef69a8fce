//! The steps of a run that are of one sort.

use std::collections::BTreeSet;
use std::path::Path;

use super::run::{Run, tidy};
use super::shell::Verdict;
use crate::store::event;

pub fn prompts(run: &Run) -> impl Iterator<Item = usize> {
    run.turns.iter().filter(|turn| turn.prompt.is_some()).map(|turn| *turn.steps.start())
}

/// With the checks that failed behind a pipe.
pub fn errors(run: &Run) -> impl Iterator<Item = usize> {
    let failed = run.acts.iter().filter(|act| act.has_failed() || act.verdict == Some(Verdict::Failed));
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
    calls.chain(run.edits.iter().filter(|edit| is_wanted(&edit.path)).map(|edit| edit.step)).collect()
}

pub fn with_tool(run: &Run, tool: &str) -> BTreeSet<usize> {
    run.acts.iter().filter(|act| act.call.name.eq_ignore_ascii_case(tool)).map(|act| act.step).collect()
}
