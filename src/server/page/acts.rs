//! Restoring, reverting and adopting: what it would do, the command for it, and with `--control` the deed.

use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::{Viewer, printed};
use crate::ops::files::{self, RestoreOptions, Restored, RevertOptions, WhichFiles};
use crate::platform::shell_word;
use crate::store::CheckpointId;
use crate::view::files as view;
use crate::{Result, bail};

const MOST_LINES: usize = 2000;

#[derive(Clone, Deserialize)]
pub struct Act {
    session: String,
    /// An id, an undo's id, or a scenario's branch.
    checkpoint: String,
    verb: Verb,
    #[serde(default)]
    merge: bool,
    #[serde(default)]
    git: bool,
    /// Also write the rebuilt files that are only likely.
    #[serde(default)]
    likely: bool,
    /// The report that the reader agreed to.
    previewed: Option<String>,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Verb {
    Restore,
    Revert,
}

#[derive(Default, Serialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct Preview {
    report: String,
    /// There is nothing to do, as it is asked.
    is_empty: bool,
    command: String,
    undo_command: String,
    /// git is not where it was at that step.
    can_move_git: bool,
    has_likely_files: bool,
}

#[derive(Serialize, TS)]
pub struct Changed {
    report: String,
    /// Restoring this goes back.
    undo: Option<CheckpointId>,
}

impl Viewer {
    pub fn preview(&self, act: Act) -> Result<Preview> {
        let planned = match self.act(&act, true) {
            // A step with no exact file is refused, until the reader takes the likely ones.
            Err(_) if !act.likely && self.act(&Act { likely: true, ..act.clone() }, true).is_ok() => {
                let report = "No file of this step is exact. Those that were rebuilt are only likely.".into();
                return Ok(Preview { report, is_empty: true, has_likely_files: true, ..Preview::default() });
            }
            planned => planned?,
        };
        let Act { session, checkpoint, verb, merge, git, likely, .. } = act;
        let verb = match verb {
            Verb::Restore => "restore",
            Verb::Revert => "revert",
        };
        let flags = [(merge, " --merge"), (git, " --git"), (likely, " --files rebuilt")];
        let flags: String = flags.into_iter().filter(|(is_set, _)| *is_set).map(|(_, flag)| flag).collect();
        let retread = self.scope.command(&session);
        Ok(Preview {
            report: report(&planned),
            is_empty: planned.is_empty,
            command: format!("{retread} {verb} {}{flags}", shell_word(&checkpoint)),
            undo_command: format!("{retread} restore --undo"),
            has_likely_files: planned.rebuilt_command.or(planned.disputed_command).is_some(),
            can_move_git: planned.files.git.is_some_and(|git| git.branch == git.step_branch),
        })
    }

    pub fn change_files(&self, act: Act) -> Result<Changed> {
        self.control()?;
        if let Some(previewed) = &act.previewed
            && *previewed != report(&self.act(&act, true)?)
        {
            bail!(Conflict, "Nothing was done: the files have changed since the preview", hint = "Look at it again");
        }
        let done = self.act(&act, false)?;
        Ok(Changed { report: report(&done), undo: done.files.undo_id })
    }

    fn act(
        &self,
        Act { session, checkpoint, verb, merge, git, likely, .. }: &Act,
        is_dry_run: bool,
    ) -> Result<Restored> {
        let (scope, dry_run) = (self.scope(Some(session.clone())), Some(is_dry_run));
        let files = likely.then_some(WhichFiles::Rebuilt);
        match verb {
            Verb::Revert => files::revert(&scope, checkpoint, RevertOptions { dry_run, files, ..Default::default() }),
            Verb::Restore => {
                let options = RestoreOptions { merge: Some(*merge), git: Some(*git), dry_run, files, paths: None };
                files::restore(&scope, Some(checkpoint), options)
            }
        }
    }
}

fn report(restored: &Restored) -> String {
    let lines = view::at_most(MOST_LINES, view::restored(restored).into_iter());
    printed(lines.into_iter().chain(view::conversation(restored, false)))
}
