//! `snapshot`, `restore` and `revert`.

use std::path::PathBuf;

use super::{Context, Status};
use crate::store::{CheckpointId, Meta, Step, event};
use crate::timeline::{choose_session, use_session};
use crate::view::format::{count, counted};
use crate::view::{Line, files};
use crate::workspace::{self, FileChange, Files, Restored};
use crate::{Code, Result, bail, project, whatif};

/// The session of a project that has only snapshots taken by hand.
const FIRST_SESSION: &str = "snapshots";

#[derive(clap::Args)]
pub struct Snapshot {
    /// What to call the checkpoint
    #[arg(short, long, value_name = "TEXT", default_value = "Snapshot")]
    message: String,
}

#[derive(clap::Args)]
pub struct Restore {
    /// The checkpoint whose files come back, or an undo id
    #[arg(value_name = "N", required_unless_present = "undo", conflicts_with = "undo")]
    checkpoint: Option<String>,
    /// Only these files and folders
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Put back what the last restore or revert changed
    #[arg(long)]
    undo: bool,
    /// Say what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
}

#[derive(clap::Args)]
pub struct Revert {
    /// The step whose file changes are undone
    #[arg(value_name = "N")]
    checkpoint: String,
    /// Say what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
}

#[derive(serde::Serialize)]
#[serde(rename_all = "camelCase")]
struct Adopted {
    #[serde(flatten)]
    restored: Restored,
    #[serde(skip_serializing_if = "Option::is_none")]
    continue_command: Option<String>,
}

impl Snapshot {
    pub fn run(self, context: &mut Context) -> Result<Status> {
        let store = &context.project.store;
        if !context.project.config.enabled {
            bail!(Disabled, "No snapshot was taken: timeTravel.enabled is false");
        }
        let named = context.session.clone().or_else(project::redirected_session);
        let session = match store.read(|db| choose_session(db, named.as_deref())) {
            Err(unknown) if unknown.code == Code::NotFound => named.unwrap_or_else(|| FIRST_SESSION.into()),
            chosen => chosen?,
        };
        let branch = project::default_branch(&session);
        let (previous, draft) = store.read(|db| {
            let previous = db.lineage(&session, &branch)?.head().map(|head| Files::at(db, head)).transpose()?.flatten();
            Ok((previous, db.unchanged_state(&session, &branch)?))
        })?;
        let folder = workspace::folder_to_snapshot(store, previous.as_ref(), &context.console.cwd);
        let step = Step::now(Meta::with_summary(event::SNAPSHOT, &self.message));
        let (checkpoint, snapshot) = workspace::save_with_files(store, (&session, &branch), step, draft, &folder)?;
        store.write(|tx| use_session(tx, &session))?;
        let changes = FileChange::between(previous.as_ref(), Some(&store.read(|db| Files::load(db, snapshot.id))?))?;
        context.report(&workspace::Saved { checkpoint: checkpoint.clone(), skipped: snapshot.skipped.clone() }, |_| {
            let noun = if previous.is_some() { "changed file" } else { "file" };
            let amount = format!("{} ({} read)", counted(changes.len(), noun), count(snapshot.files_read));
            let saved =
                Line::plain(format!("Saved {} as #{} of {session}: {amount}", folder.display(), checkpoint.index + 1));
            [saved].into_iter().chain(snapshot.skipped.iter().map(files::skipped_line)).collect()
        })
    }
}

impl Restore {
    pub fn run(self, context: &mut Context) -> Result<Status> {
        let store = &context.project.store;
        let id = match &self.checkpoint {
            Some(name) => name.parse::<CheckpointId>().or_else(|_| context.timeline()?.resolve(name))?,
            None => store.read(|db| {
                let session = context.session.as_deref().map(|named| choose_session(db, Some(named))).transpose()?;
                workspace::last_undo_id(db, session.as_deref())
            })?,
        };
        // As a shell completes them where that is inside the workspace, and else from its top.
        let is_inside = context.console.cwd.starts_with(store.read(|db| Files::required_at(db, id))?.workspace(store));
        let paths: Vec<_> = self
            .paths
            .iter()
            .map(|path| if is_inside { context.console.cwd.join(path) } else { path.clone() })
            .collect();
        let restored = workspace::restore(store, id, (!paths.is_empty()).then_some(&paths), self.dry_run)?;
        let is_adopted = !self.dry_run && paths.is_empty();
        let command = is_adopted.then(|| whatif::continue_in_pi(store, id, &restored.workspace)).transpose()?.flatten();
        let follow_up =
            command.as_ref().map(|command| Line::plain(format!("To go on with that conversation: {command}")));
        let lines = files::restored(&restored).into_iter().chain(follow_up).collect();
        context.report(&Adopted { restored, continue_command: command }, |_| lines)
    }
}

impl Revert {
    pub fn run(self, context: &mut Context) -> Result<Status> {
        let reverted =
            workspace::revert(&context.project.store, context.timeline()?.resolve(&self.checkpoint)?, self.dry_run)?;
        context.report(&reverted, |_| files::restored(&reverted))
    }
}
