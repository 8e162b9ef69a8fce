//! The one recorder: whichever way an agent's messages come in, this stores the same run.

mod appender;
mod credit;
mod exhibits;
mod forks;
mod hook;
mod import;
mod live;
mod recorder;
mod sightings;
mod source;
mod stored;
mod stretch;
mod subagents;
mod tree;
mod trees;
mod watch;

use std::env;
use std::fs;
use std::path::{Path, PathBuf};

pub use appender::Appender;
pub use hook::{await_answer, record_hook};
pub use import::{Asking, Imported, Receipt, import, import_fork, store_run};
pub use live::{Live, LiveMoment};
pub use recorder::{Recorder, Target};
pub use sightings::{Cue, Sightings};
pub use source::Source;
pub use watch::{bring_fork_up_to_date, bring_up_to_date, is_hooked};

use crate::project::{self, Project};
use crate::store::{SnapshotId, Store};
use crate::time::Time;
use crate::value::from_json;
use crate::workspace::scratch::Relocation;
use crate::{Code, Error, Result, workspace};

/// `1` says that the process that started the agent records it, so hooks and extensions must not.
pub const RECORDED_VARIABLE: &str = "RETREAD_RECORDED";
/// Set by `retread record`: `1` to save files, `0` not to.
pub const FILES_VARIABLE: &str = "RETREAD_FILES";
/// Set by a what-if: its copy and the workspace that it is of, as a JSON array.
pub const COPY_VARIABLE: &str = "RETREAD_COPY";
/// In the store's folder.
const LAST_FAILURE: &str = "hook-failure.txt";

pub fn is_recorded_by_parent() -> bool {
    env::var_os(RECORDED_VARIABLE).is_some_and(|value| value == "1")
}

/// Whether `retread record` or a what-if started the agent that this process belongs to.
pub fn was_started_by_retread() -> bool {
    parent_wants_files().is_some()
}

/// What `retread record` asks of the agent that it started.
fn parent_wants_files() -> Option<bool> {
    env::var_os(FILES_VARIABLE).map(|value| value != "0")
}

/// A what-if's steps are stored as if they had happened in the real workspace.
fn paths_out_of_copy() -> Relocation {
    Relocation::new(copy_and_workspace().iter().map(|[copy, workspace]| (&**copy, &**workspace)))
}

fn copy_and_workspace() -> Option<[PathBuf; 2]> {
    from_json(&env::var(COPY_VARIABLE).ok()?).ok()
}

/// Keeps the cause for `retread status`.
pub fn note_failure(store: &Store, error: &Error) {
    if let Some(dir) = store.dir() {
        _ = fs::write(dir.join(LAST_FAILURE), format!("{} {error}\n", Time::now()));
    }
}

/// When a hook or an extension last failed to record, and why.
pub fn last_failure(store: &Store) -> Option<String> {
    Some(fs::read_to_string(store.dir()?.join(LAST_FAILURE)).ok()?.trim_end().into())
}

/// Saves the files of the project around `cwd`, or of `cwd` alone where that project is a home folder, and gives that
/// folder too. `written` are about to be written by a tool, so they are saved even if ignored.
fn snapshot_around(project: &Project, session: &str, cwd: &Path, written: &[PathBuf]) -> Result<(SnapshotId, PathBuf)> {
    let snapshot = |folder: &Path| {
        Ok((workspace::snapshot_for_agent(&project.store, session, folder, written)?.id, folder.to_owned()))
    };
    // A copy may lack whatever marks the root of its project.
    let copy = copy_and_workspace().map(|[copy, _]| copy).filter(|copy| cwd.starts_with(copy));
    match snapshot(copy.as_deref().unwrap_or_else(|| project::find_root(cwd))) {
        Err(Error { code: Code::UnsafePath, .. }) => snapshot(cwd),
        taken => taken,
    }
}
