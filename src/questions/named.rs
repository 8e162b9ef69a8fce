//! What shell lines may have changed, where no snapshot shows whether they did. Only a search wants that.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::run::{Act, Run};
use super::shell::Script;
use crate::conversation::ToolKind;
use crate::time::Time;

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Named {
    /// Absolute.
    pub path: String,
    /// If it is a folder, all in it is meant. That is not so for the target of a copy.
    is_whole: bool,
}

/// What tells whether a run's files are worth rebuilding, in search of one that a script changed.
#[derive(Debug, Serialize, Deserialize)]
pub struct Unseen {
    /// From the start of the first such line to the end of the last, in milliseconds.
    pub times: [i64; 2],
    /// The files that were read both before one and after one, from the workspace.
    pub reread: BTreeSet<String>,
}

impl Named {
    pub fn holds(&self, file: &Path) -> bool {
        self.is_whole && file.starts_with(&self.path)
    }
}

impl Unseen {
    /// Of the run from that step on. Nothing if it has no such line.
    pub fn of(run: &Run, from: usize) -> Option<Self> {
        let mut lines = unseen_lines(run).filter(|act| act.step >= from);
        let first = lines.next()?;
        let last = lines.last().unwrap_or(first);
        let reads = run.acts.iter().filter(|act| act.kind == ToolKind::Read);
        let steps = reads.flat_map(|act| act.paths.iter().map(|path| (path, act.step))).into_group_map();
        let is_across =
            |steps: &[usize]| steps.len() > 1 && steps[0] < last.step && first.step < steps[steps.len() - 1];
        let reread = steps.into_iter().filter(|(_, steps)| is_across(steps)).map(|(path, _)| path.clone()).collect();
        let times = [first.asked_at, last.step].map(|step| run.reading.step(step).created_at.millis());
        Some(Self { times, reread })
    }

    /// Whether a file that changed then may have changed through one of them. git keeps only seconds.
    pub fn covers(&self, time: Time) -> bool {
        (self.times[0] - 1000..=self.times[1]).contains(&time.millis())
    }
}

fn unseen_lines<'a>(run: &'a Run) -> impl Iterator<Item = &'a Act<'a>> {
    let files = |step: usize| run.reading.step(step).files;
    run.acts.iter().filter(move |act| {
        act.result.is_some() && act.script.is_some() && !act.only_looks() && files(act.step) == files(act.asked_at)
    })
}

/// Each with its step.
pub fn named_in_shell<'a>(run: &'a Run) -> impl Iterator<Item = (usize, Named)> + 'a {
    let has_done_nothing =
        |act: &Act| act.has_failed() && act.script.as_ref().is_some_and(Script::is_lone_file_command);
    unseen_lines(run).filter(move |act| !has_done_nothing(act)).flat_map(|act| {
        let paths = act.call.named_files(&run.shell_folder(act.asked_at));
        let named = |path: &PathBuf| Named {
            path: run.root.join(run.place(&path.to_string_lossy())).to_string_lossy().into(),
            is_whole: paths.iter().all(|other| other.parent() != Some(path)),
        };
        let inside = paths.iter().map(named).filter(|named| !run.root.starts_with(&named.path));
        Vec::from_iter(inside.map(|named| (act.step, named)))
    })
}
