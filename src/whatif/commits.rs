//! The commits that a scenario made in its copy, which outlive the copy for `restore --git`.

use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::Scenario;
use crate::store::{Checkpoint, Store, Writer};
use crate::workspace::scratch::{Scratch, unpack_commits};
use crate::{Result, error};

/// A pack of git objects, by the scenario's branch.
const COMMITS: &str = "commits";

pub(super) fn keep(store: &Store, scenario: &Scenario, scratch: &Scratch) -> Result<()> {
    let Some(pack) = scratch.pack_own_commits() else { return Ok(()) };
    store.write(|tx| tx.put_record(&scenario.session_id, COMMITS, &scenario.branch, &BASE64_STANDARD.encode(pack)))
}

pub(super) fn forget(tx: &mut Writer, scenario: &Scenario) -> Result<()> {
    tx.delete_record(&scenario.session_id, COMMITS, &scenario.branch)
}

/// For a step of a scenario: adds its commits to the workspace's repository, where no ref names them yet.
pub fn bring_commits(store: &Store, step: &Checkpoint, workspace: &Path) -> Result<()> {
    let Some(text) = store.read(|db| db.record::<String>(&step.session_id, COMMITS, &step.branch))? else {
        return Ok(());
    };
    let pack =
        BASE64_STANDARD.decode(text).map_err(|_| error!(StoreCorrupt, "The commits of {} are damaged", step.branch))?;
    unpack_commits(workspace, &pack)
}
