//! What differs at a prompt passes for the person's own edits. Changes that are known not to be get a step of their own.

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::conversation::{Message, Role, ToolKind};
use crate::store::{Checkpoint, MAIN, Meta, Reader, SnapshotId, Step, Writer, event};
use crate::timeline::agent_line;
use crate::workspace::{changed_paths, differ, graft};

const LEFT_LINE: &str = "left-line";
/// By branch: a tool has run since its last snapshot.
const UNWATCHED: &str = "unwatched";

#[derive(Serialize, Deserialize)]
struct Line {
    session: String,
    branch: String,
}

/// Notes that `session` may go on elsewhere than on the line that the agent has been on in `from`. The files stay.
pub(super) fn note_leaving(tx: &mut Writer, session: &str, from: &str) -> Result<()> {
    let line = Line { session: from.into(), branch: agent_line(tx, from)? };
    let has_files = head(tx, &line.session, &line.branch)?.is_some_and(|head| head.files.is_some());
    if has_files && tx.record::<Line>(session, LEFT_LINE, "")?.is_none() {
        tx.put_record(session, LEFT_LINE, "", &line)?;
    }
    Ok(())
}

/// The files and the summary of a step to put before a new message. `now` are the message's own files, if it has any.
pub(super) fn before_message(
    tx: &mut Writer,
    (session, branch): (&str, &str),
    message: &Message,
    before: SnapshotId,
    now: Option<SnapshotId>,
) -> Result<Option<(SnapshotId, String)>> {
    let Some(now) = now else {
        if message.result().is_some_and(|result| result.call.kind() != ToolKind::Read) {
            tx.put_record(session, UNWATCHED, branch, &true)?;
        }
        return Ok(None);
    };
    let was_unwatched = tx.record::<bool>(session, UNWATCHED, branch)?.is_some();
    if was_unwatched {
        tx.delete_record(session, UNWATCHED, branch)?;
    }
    match message.role {
        Role::User if was_unwatched && differ(tx, Some(before), now)? => {
            Ok(Some((now, "Files changed while they were not being recorded".into())))
        }
        Role::User => left_behind(tx, (session, branch), before, now),
        _ => Ok(None),
    }
}

/// `before`, with the files that are `now` still as the line that was left had them, and what to call that.
fn left_behind(
    tx: &mut Writer,
    (session, branch): (&str, &str),
    before: SnapshotId,
    now: SnapshotId,
) -> Result<Option<(SnapshotId, String)>> {
    let Some(line) = tx.record::<Line>(session, LEFT_LINE, "")? else { return Ok(None) };
    tx.delete_record(session, LEFT_LINE, "")?;
    if line.session == session && line.branch == branch {
        return Ok(None);
    }
    let Some(Checkpoint { files: Some(left), index, .. }) = head(tx, &line.session, &line.branch)? else {
        return Ok(None);
    };
    let paths = &changed_paths(tx, before, now)? - &changed_paths(tx, left, now)?;
    let place = format!("{}:{}", line.branch, index + 1);
    let summary = if line.session == session {
        format!("Kept the files of {place}")
    } else {
        format!("Kept the files of {place} in session {}", line.session)
    };
    let files = graft(tx, session, before, now, paths)?;
    Ok((files != before).then_some((files, summary)))
}

/// A tool of a subagent that works in the background.
pub(super) struct Delegated<'a> {
    pub subagent: &'a str,
    pub label: &'a str,
    pub before: SnapshotId,
    pub after: SnapshotId,
}

impl Delegated<'_> {
    /// Adds what it changed to the line of the session that started it.
    pub fn save(&self, tx: &mut Writer, session: &str, branch: &str) -> Result<()> {
        let Some(base) = head(tx, session, branch)?.and_then(|head| head.files) else { return Ok(()) };
        let paths = changed_paths(tx, self.before, self.after)?;
        let files = graft(tx, session, base, self.after, paths)?;
        if files != base {
            let mut meta = Meta::with_summary(event::SNAPSHOT, &format!("A subagent's {}", self.label));
            meta.link(vec![self.subagent.into()]);
            let step = Step { files: Some(files), ..Step::now(meta) };
            tx.save(session, branch, step, tx.unchanged_state(session, branch)?)?;
        }
        Ok(())
    }
}

/// The files that a subagent's session has got to.
pub(super) fn latest_files(db: &Reader, session: &str) -> Result<Option<SnapshotId>> {
    Ok(head(db, session, MAIN)?.and_then(|head| head.files))
}

fn head(db: &Reader, session: &str, branch: &str) -> Result<Option<Checkpoint>> {
    let Some(branch) = db.find_branch(session, branch)? else { return Ok(None) };
    db.lineage_to_end(&branch)?.head().map(|id| db.checkpoint(id)).transpose()
}
