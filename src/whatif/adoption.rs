//! Making a scenario's conversation the one that its agent continues, and going back on that.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::{WhatIf, turns};
use crate::files::write_atomically;
use crate::store::{Checkpoint, CheckpointId, Origin, Reader, Store};
use crate::timeline::Timeline;
use crate::workspace::scratch::Relocation;
use crate::{IoContext, Result, record};

/// By the undo id of the restore that made it.
const SWITCH: &str = "conversation-switch";
const ADOPTION: &str = "adoption";

/// The conversation that the agent's `-c` now continues.
#[derive(Debug, Clone, Serialize, Deserialize, TS)]
#[serde(rename_all = "camelCase")]
#[ts(rename = "ContinuedConversation")]
pub struct Continued {
    /// The agent's own session file.
    pub file: PathBuf,
    /// Goes on with it even once another is the latest. Null for one that retread did not write.
    pub command: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Switch {
    from: Continued,
    to: Continued,
}

/// If the step is of a scenario in which the agent spoke: writes its conversation as a new session of the agent's, and
/// stores that as a fork of the step. `line` is the person's, and `undo` undoes the restore of the step's files.
pub fn adopt(
    line: &Timeline,
    step: &Checkpoint,
    workspace: &Path,
    undo: Option<CheckpointId>,
) -> Result<Option<Continued>> {
    let store = &line.store;
    let (branch, state) = store.read(|db| Ok((db.branch_of(step.id)?, db.state(step.id)?)))?;
    let agent = WhatIf { timeline: line }.forking_agent()?;
    let (Some((_, forking)), Origin::Scenario, Some(fork)) = (agent, branch.origin, branch.fork) else {
        return Ok(None);
    };
    if turns::messages(&state).items().len() == turns::messages(&line.state(fork)?).items().len() {
        return Ok(None);
    }
    let recorded = turns::recorded_cwd(&state).unwrap_or_else(|| workspace.into());
    let is_still_there = dunce::canonicalize(&recorded).is_ok_and(|real| real.starts_with(workspace));
    let cwd = if is_still_there { &recorded } else { workspace };
    let past = store.read(|db| turns::conversation(db, &db.lineage_of(step.id)?, &Relocation::default()))?;
    let cost = state.field("usage").and_then(|usage| usage.field("cost")?.as_f64()).unwrap_or(0.0);

    let continuation = forking.continuation(&past, cwd, cost);
    let earlier = latest_beside(&continuation.file);
    write_atomically(&continuation.file, continuation.text.as_bytes())?;
    let session = record::import_fork(store, &continuation.file, step)?;
    store.write(|tx| tx.put_record(&session, ADOPTION, "", &undo))?;
    let to = Continued { file: continuation.file, command: Some(continuation.command) };
    if let Some(file) = earlier {
        remember(store, &step.session_id, undo, Switch { from: Continued { file, command: None }, to: to.clone() })?;
    }
    Ok(Some(to))
}

/// If the restore that `undone` belongs to changed which conversation is the latest: makes the earlier one so again.
pub fn switch_back(store: &Store, undone: &Checkpoint, undo: Option<CheckpointId>) -> Result<Option<Continued>> {
    let switch = store.read(|db| db.record::<Switch>(&undone.session_id, SWITCH, &undone.id.to_string()))?;
    let Some(Switch { from, to }) = switch.filter(|switch| switch.from.file.exists()) else { return Ok(None) };
    // Agents go by the time of the last change, so nothing in the file need change.
    let file = File::options().append(true).open(&from.file);
    file.and_then(|file| file.set_modified(SystemTime::now())).cannot("write", &from.file)?;
    remember(store, &undone.session_id, undo, Switch { from: to, to: from.clone() }).map(|()| Some(from))
}

/// For a session that an adoption made: what undoes that.
pub fn adoption_undo(db: &Reader, session: &str) -> Result<Option<CheckpointId>> {
    Ok(db.record::<Option<CheckpointId>>(session, ADOPTION, "")?.flatten())
}

fn remember(store: &Store, session: &str, undo: Option<CheckpointId>, switch: Switch) -> Result<()> {
    undo.map_or(Ok(()), |undo| store.write(|tx| tx.put_record(session, SWITCH, &undo.to_string(), &switch)))
}

fn latest_beside(file: &Path) -> Option<PathBuf> {
    let beside = fs::read_dir(file.parent()?).ok()?.flatten().filter(|it| it.path().extension() == file.extension());
    beside.max_by_key(|entry| entry.metadata().and_then(|it| it.modified()).ok()).map(|entry| entry.path())
}
