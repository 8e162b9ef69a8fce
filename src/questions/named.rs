//! What shell lines plainly name to change, where no snapshot shows whether they did. Only a search wants that.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::run::{Act, Run};

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Named {
    /// Absolute.
    pub path: String,
    /// If it is a folder, all in it is meant. That is not so for the target of a copy.
    is_whole: bool,
}

impl Named {
    pub fn holds(&self, file: &Path) -> bool {
        self.is_whole && file.starts_with(&self.path)
    }
}

/// Each with its step.
pub fn named_in_shell<'a>(run: &'a Run) -> impl Iterator<Item = (usize, Named)> + 'a {
    let files = |step: usize| run.reading.step(step).files;
    let is_unseen = move |act: &&Act| {
        act.result.is_some() && act.script.is_some() && !act.only_looks() && files(act.step) == files(act.asked_at)
    };
    run.acts.iter().filter(is_unseen).flat_map(|act| {
        let paths = act.call.named_files(&run.shell_folder(act.asked_at));
        let named = |path: &PathBuf| Named {
            path: run.root.join(run.place(&path.to_string_lossy())).to_string_lossy().into(),
            is_whole: paths.iter().all(|other| other.parent() != Some(path)),
        };
        let inside = paths.iter().map(named).filter(|named| !run.root.starts_with(&named.path));
        Vec::from_iter(inside.map(|named| (act.step, named)))
    })
}
