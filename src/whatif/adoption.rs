//! Making a scenario's conversation the one that its agent continues, and going back on that.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::{WhatIf, turns};
use crate::agents::{Continuation, Forking};
use crate::conversation::{Usage, message_list};
use crate::files::write_atomically;
use crate::store::{Checkpoint, CheckpointId, MAIN, Meta, Origin, Reader, Step, Store, event};
use crate::timeline::Timeline;
use crate::value::Value;
use crate::workspace::scratch::Relocation;
use crate::{IoContext, Result, record, workspace};

/// By the undo id of the restore that made it.
const SWITCH: &str = "conversation-switch";
/// By the step that was adopted: the conversation, and the size that its file was written with.
const WRITTEN: &str = "adopted-as";
/// By the session that a switch has left: the switch, and the size of the other's file then.
const LEFT_FOR: &str = "left-for";
const ADOPTION: &str = "adoption";

/// The conversation that goes with the files now.
#[derive(Debug, Clone, Serialize, Deserialize, TS)]
#[serde(rename_all = "camelCase")]
#[ts(rename = "ContinuedConversation")]
pub struct Continued {
    /// The agent's own session file.
    pub file: PathBuf,
    /// Goes on with it even once another is the latest. May be null if `isLatest`.
    pub command: Option<String>,
    /// Goes on with it from inside the agent, where retread cannot switch by itself.
    pub typed: Option<String>,
    /// Whether the agent now takes it for its latest.
    pub is_latest: bool,
    /// In the store.
    pub session_id: String,
}

#[derive(Serialize, Deserialize)]
struct Switch {
    from: Continued,
    to: Continued,
}

/// Whether the step is of a scenario in which an agent spoke. `line` is of the step's session.
pub fn brings_conversation(line: &Timeline, step: &Checkpoint) -> Result<bool> {
    let branch = line.store.read(|db| db.branch_of(step.id))?;
    let (Origin::Scenario, Some(fork)) = (branch.origin, branch.fork) else { return Ok(false) };
    let length = |id| line.state(id).map(|state| message_list(&state).items().len());
    Ok(WhatIf { timeline: line }.can_fork_agent()? && length(step.id)? > length(fork)?)
}

/// Makes the step's conversation the agent's latest session, stored as a fork of the step that goes on with the
/// workspace's files. `line` is the person's, and `undo` undoes the restore of the step's files.
pub fn adopt(
    line: &Timeline,
    step: &Checkpoint,
    workspace: &Path,
    undo: Option<CheckpointId>,
) -> Result<Option<Continued>> {
    let store = &line.store;
    let Some((_, forking)) = WhatIf { timeline: line }.forking_agent()? else { return Ok(None) };
    let written = store.read(|db| db.record::<(Continued, u64)>(&step.session_id, WRITTEN, &step.id.to_string()))?;
    let is_as_written = |(it, size): &(Continued, u64)| {
        // Files that an undone adoption kept must be no part of this one's past.
        let fits = || -> Result<bool> {
            let head =
                store.read(|db| db.lineage(&it.session_id, MAIN)?.head().map(|id| db.checkpoint(id)).transpose())?;
            let Some(head) = head else { return Ok(false) };
            let files = workspace::snapshot(store, &it.session_id, workspace)?.id;
            Ok(head.files == step.files || !store.read(|db| workspace::differ(db, head.files, files))?)
        };
        size_of_file(it) == Some(*size) && fits().unwrap_or(false)
    };
    let to =
        written.filter(is_as_written).map_or_else(|| write_session(line, step, workspace, forking), |it| Ok(it.0))?;
    let command = forking.way_to(line.session());
    let earlier = match command {
        Some(_) => store.read(|db| record::Source::of(db, line.session()))?.and_then(|source| source.path),
        None => latest_beside(&to.file),
    };
    make_latest(&to.file)?;

    // What a merge kept, or the restore left alone, must not pass for the person's own edits.
    let files = workspace::snapshot(store, &to.session_id, workspace)?.id;
    store.write(|tx| {
        let head = tx.lineage(&to.session_id, MAIN)?.head().unwrap_or(step.id);
        if workspace::differ(tx, tx.checkpoint(head)?.files, files)? {
            let meta = Meta::with_summary(event::SNAPSHOT, &format!("Kept the later work of {}", line.branch()));
            // By now it ends with the restore, which has found the person's latest edits.
            let left = tx.lineage(line.session(), line.branch())?.head();
            let meta = Meta { target_id: left.as_ref().map(Value::of), ..meta };
            let draft = tx.unchanged_state(&to.session_id, MAIN)?;
            tx.save(&to.session_id, MAIN, Step { files: Some(files), ..Step::now(meta) }, draft)?;
        }
        tx.put_record(&to.session_id, ADOPTION, "", &undo)
    })?;
    if let Some(file) = earlier {
        let (typed, is_latest) = (forking.typed_resume(&file), command.is_none());
        let own = Continued { typed, file, command, is_latest, session_id: line.session().into() };
        // The files that the undo brings back may be an earlier what-if's. A repeated adoption is part of the first.
        let adopted =
            left_for(store, line.session())?.map(|(last, _)| if last.to.file == to.file { last.from } else { last.to });
        let from = adopted.map_or(own, |it| Continued { session_id: line.session().into(), ..it });
        remember(store, &step.session_id, undo, Switch { from, to: to.clone() })?;
    }
    Ok(Some(to))
}

fn write_session(line: &Timeline, step: &Checkpoint, workspace: &Path, forking: &dyn Forking) -> Result<Continued> {
    let (store, state) = (&line.store, line.state(step.id)?);
    let recorded = turns::recorded_cwd(&state).unwrap_or_else(|| workspace.into());
    let is_still_there = dunce::canonicalize(&recorded).is_ok_and(|real| real.starts_with(workspace));
    let cwd = if is_still_there { &recorded } else { workspace };
    let past = store.read(|db| turns::conversation(db, &db.lineage_of(step.id)?, &Relocation::default()))?;
    let cost = Usage::held_by(&state).unwrap_or_default().cost;

    let Continuation { file, text, command } = forking.continuation(&past, cwd, cost);
    write_atomically(&file, text.as_bytes())?;
    let session_id = record::import_fork(store, &file, step)?;
    forking.register(&file);
    let (typed, is_latest) = (forking.typed_resume(&file), forking.way_to(&session_id).is_none());
    let written = Continued { typed, file, command: Some(command), is_latest, session_id };
    store.write(|tx| tx.put_record(&step.session_id, WRITTEN, &step.id.to_string(), &(&written, text.len())))?;
    Ok(written)
}

/// If the restore that `undone` belongs to changed which conversation is the latest: makes the earlier one so again.
pub fn switch_back(store: &Store, undone: &Checkpoint, undo: Option<CheckpointId>) -> Result<Option<Continued>> {
    let switch = store.read(|db| db.record::<Switch>(&undone.session_id, SWITCH, &undone.id.to_string()))?;
    let Some(Switch { from, to }) = switch.filter(|switch| switch.from.file.exists()) else { return Ok(None) };
    make_latest(&from.file)?;
    remember(store, &undone.session_id, undo, Switch { from: to, to: from.clone() }).map(|()| Some(from))
}

/// Agents go by the time of the last change, so nothing in the file need change.
fn make_latest(file: &Path) -> Result<()> {
    File::options().append(true).open(file).and_then(|it| it.set_modified(SystemTime::now())).cannot("write", file)
}

/// For a session that an adoption made: what undoes that.
pub fn adoption_undo(db: &Reader, session: &str) -> Result<Option<CheckpointId>> {
    Ok(db.record::<Option<CheckpointId>>(session, ADOPTION, "")?.flatten())
}

fn remember(store: &Store, session: &str, undo: Option<CheckpointId>, switch: Switch) -> Result<()> {
    let Switch { from, to } = &switch;
    store.write(|tx| {
        tx.put_record(&from.session_id, LEFT_FOR, "", &size_of_file(to).map(|size| (&switch, size)))?;
        tx.put_record(&to.session_id, LEFT_FOR, "", &None::<()>)?;
        undo.map_or(Ok(()), |undo| tx.put_record(session, SWITCH, &undo.to_string(), &switch))
    })
}

/// The session that an adoption has left this one for, once its agent has gone on there. It is told only once.
pub fn take_successor(store: &Store, session: &str) -> Result<Option<String>> {
    let left = left_for(store, session)?;
    let Some((Switch { to, .. }, _)) =
        left.filter(|(last, size)| size_of_file(&last.to).is_some_and(|now| now > *size))
    else {
        return Ok(None);
    };
    store.write(|tx| {
        tx.put_record(session, LEFT_FOR, "", &None::<()>)?;
        Ok(tx.find_session(&to.session_id)?.map(|_| to.session_id.clone()))
    })
}

fn left_for(store: &Store, session: &str) -> Result<Option<(Switch, u64)>> {
    Ok(store.read(|db| db.record::<Option<_>>(session, LEFT_FOR, ""))?.flatten())
}

fn size_of_file(conversation: &Continued) -> Option<u64> {
    Some(conversation.file.metadata().ok()?.len())
}

fn latest_beside(file: &Path) -> Option<PathBuf> {
    let beside = fs::read_dir(file.parent()?)
        .ok()?
        .flatten()
        .filter(|it| it.path().extension() == file.extension() && it.path() != file);
    beside.max_by_key(|entry| entry.metadata().and_then(|it| it.modified()).ok()).map(|entry| entry.path())
}
