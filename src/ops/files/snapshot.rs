//! Saving the files by hand.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::{is_of_another_worktree, own_line};
use crate::conversation::{Item, message_list};
use crate::ops::Scope;
use crate::questions::saved_by_hand;
use crate::record::Source;
use crate::store::{MAIN, Meta, Reader, Step, event};
use crate::timeline::{choose_session, use_session};
use crate::workspace::{self, FileChange, Files, Saved};
use crate::{Code, Result, bail, project};

/// The session of a project that has only snapshots taken by hand.
const FIRST_SESSION: &str = "snapshots";

#[derive(Default, Deserialize, TS)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct SnapshotOptions {
    /// What to call the checkpoint.
    #[ts(optional)]
    pub message: Option<String>,
    /// The folder to save. By default the session's workspace if the current folder is in it, and else the project.
    #[ts(optional)]
    pub workspace: Option<PathBuf>,
    /// By default the one that the person is on.
    #[ts(optional)]
    pub branch: Option<String>,
}

#[derive(Serialize, TS)]
#[serde(rename_all = "camelCase")]
#[ts(rename = "SnapshotResult")]
pub struct SnapshotTaken {
    #[serde(flatten)]
    pub saved: Saved,
    pub workspace: PathBuf,
    /// Whether there is no earlier snapshot, so that every file counts as changed.
    pub is_first: bool,
    pub files_changed: usize,
    pub files_read: usize,
}

/// In the scope's session, which is made if need be and becomes the one in use.
pub fn snapshot(scope: &Scope, options: SnapshotOptions) -> Result<SnapshotTaken> {
    scope.bring_up_to_date();
    let named = scope.session.clone().or_else(project::redirected_session);
    let session = match scope.project.store.read(|db| choose_session(db, &scope.project.worktree(), named.as_deref())) {
        Err(unknown) if unknown.code == Code::NotFound => named.clone().unwrap_or_else(|| FIRST_SESSION.into()),
        chosen => chosen?,
    };
    let session = if named.is_some() { session } else { session_of_this_worktree(scope, session)? };
    snapshot_in(scope, &session, options)
}

/// `session`, unless that has another worktree's files. Then one that is named after this worktree.
fn session_of_this_worktree(scope: &Scope, mut session: String) -> Result<String> {
    let store = &scope.project.store;
    let is_taken = |session: &str| -> Result<bool> {
        if store.read(|db| db.find_branch(session, MAIN))?.is_none() {
            return Ok(false);
        }
        let Some(head) = own_line(scope, session)?.lineage().head() else { return Ok(false) };
        Ok(store.read(|db| Files::at(db, head))?.is_some_and(|files| is_of_another_worktree(scope, &files)))
    };
    let folder = project::find_root(&scope.cwd).file_name().unwrap_or_default().to_string_lossy();
    let name = format!("{FIRST_SESSION}-{}", folder.replace(|c: char| !c.is_alphanumeric(), "-"));
    let mut number = 1;
    while is_taken(&session)? {
        session = if number == 1 { name.clone() } else { format!("{name}.{number}") };
        number += 1;
    }
    Ok(session)
}

/// In the session with exactly that id.
pub fn snapshot_in(scope: &Scope, session: &str, options: SnapshotOptions) -> Result<SnapshotTaken> {
    let store = &scope.project.store;
    if !scope.project.config.enabled {
        bail!(Disabled, "No snapshot was taken: timeTravel.enabled is false");
    }
    let is_new = store.read(|db| db.find_branch(session, MAIN))?.is_none();
    let branch = match options.branch {
        Some(branch) => branch,
        None if is_new || project::redirected_session().as_deref() == Some(session) => project::default_branch(session),
        None => own_line(scope, session)?.branch().into(),
    };
    let previous =
        store.read(|db| db.lineage(session, &branch)?.head().map_or(Ok(None), |head| Files::at(db, head)))?;
    let folder = match options.workspace {
        Some(folder) => scope.cwd.join(folder),
        None => workspace::folder_to_snapshot(store, previous.as_ref(), &scope.cwd),
    };
    let snapshot = workspace::snapshot(store, session, &folder)?;
    let summary = options.message.as_deref().unwrap_or("Snapshot");
    let is_by_hand = store.read(|db| is_agent_at_rest(db, session, &branch))?;
    let meta = if is_by_hand { saved_by_hand(summary) } else { Meta::with_summary(event::SNAPSHOT, summary) };
    let checkpoint = store.write(|tx| {
        let draft = tx.unchanged_state(session, &branch)?;
        let checkpoint = tx.save(session, &branch, Step { files: Some(snapshot.id), ..Step::now(meta) }, draft)?;
        use_session(tx, &scope.project.worktree(), session).map(|()| checkpoint)
    })?;
    let files = store.read(|db| Files::load(db, snapshot.id))?;
    Ok(SnapshotTaken {
        saved: Saved { checkpoint, skipped: snapshot.skipped },
        workspace: folder,
        is_first: previous.is_none(),
        files_changed: FileChange::between(previous.as_ref(), Some(&files))?.len(),
        files_read: snapshot.files_read,
    })
}

/// Whether it is an agent's session, and no tool of the agent may be changing files.
fn is_agent_at_rest(db: &Reader, session: &str, branch: &str) -> Result<bool> {
    let (Some(_), Some(head)) = (Source::of(db, session)?, db.lineage(session, branch)?.head()) else {
        return Ok(false);
    };
    let last = message_list(&db.state(head)?).items().last().and_then(Item::stored);
    Ok(last.is_none_or(|item| item.message().calls().next().is_none()))
}
