//! `snapshot`, `restore`, `revert`, `cat` and `checkout`.

use std::path::PathBuf;

use super::{Context, FAILURE, SUCCESS, Status, WRONG_USE, screen};
use crate::ops::files::{self, CheckoutOptions, RestoreOptions, Restored, RevertOptions, SnapshotOptions, WhichFiles};
use crate::screens::RestorePicker;
use crate::view::style::DIM;
use crate::view::{Line, files as view};
use crate::workspace::Grade;
use crate::{Result, error};

const IN_AGENT: &str = "/timetravel";

#[derive(clap::Args)]
pub struct Snapshot {
    /// What to call the checkpoint [default: Snapshot]
    #[arg(short, long, value_name = "TEXT")]
    message: Option<String>,
}

#[derive(clap::Args)]
pub struct Restore {
    /// The checkpoint whose files come back, or an undo id [default: choose one, on a terminal]
    #[arg(value_name = "N", conflicts_with = "undo")]
    checkpoint: Option<String>,
    /// Only these files and folders
    #[arg(value_name = "PATH")]
    paths: Option<Vec<PathBuf>>,
    /// Bring in what N's branch changed since its fork, and keep other work
    #[arg(long, conflicts_with = "undo")]
    merge: bool,
    /// Also put the git branch at the commit of the time
    #[arg(long, conflicts_with_all = ["undo", "paths"])]
    git: bool,
    /// For a step without a snapshot, write the likely files as well as the exact ones
    #[arg(long, value_name = "WHICH", conflicts_with = "undo")]
    files: Option<WhichFiles>,
    /// Put back what the last restore or revert changed
    #[arg(long)]
    undo: bool,
    /// Say what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
}

#[derive(clap::Args)]
pub struct Revert {
    /// The step whose file changes are undone, or FROM..TO with both ends included
    #[arg(value_name = "N")]
    steps: String,
    /// Only these files and folders
    #[arg(value_name = "PATH")]
    paths: Option<Vec<PathBuf>>,
    /// For a step without a snapshot, also take back a command's changes that may hold work of yours
    #[arg(long, value_name = "WHICH")]
    files: Option<WhichFiles>,
    /// Say what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
}

#[derive(clap::Args)]
pub struct Cat {
    /// The checkpoint
    #[arg(value_name = "N")]
    checkpoint: String,
    /// The file
    path: PathBuf,
}

#[derive(clap::Args)]
pub struct Checkout {
    /// The checkpoint
    #[arg(value_name = "N")]
    checkpoint: String,
    /// A new or empty folder
    folder: PathBuf,
    /// For a step without a snapshot, write the likely files as well as the exact ones
    #[arg(long, value_name = "WHICH")]
    files: Option<WhichFiles>,
}

impl Snapshot {
    pub fn run(self, context: &mut Context) -> Result<Status> {
        let taken = files::snapshot(&context.scope(), SnapshotOptions { message: self.message, ..Default::default() })?;
        context.report(&taken, |_| view::snapshot(&taken))
    }
}

impl Restore {
    pub fn run(self, context: &mut Context) -> Result<Status> {
        let Self { mut checkpoint, paths, merge, git, files, dry_run, undo } = self;
        if checkpoint.is_none() && !undo {
            if !context.console.is_interactive || context.json {
                let hint =
                    "Name one, as in `restore 3`. `show` lists them, and on a terminal `restore` lets you choose";
                context.console.error(&error!(InvalidArgument, "No step was named").with_hint(hint));
                return Ok(WRONG_USE);
            }
            let mut picker = RestorePicker::open(context.scope())?;
            let status = screen::run(&mut picker, context.console)?;
            let Some(picked) = picker.picked else { return Ok(status) };
            checkpoint = Some(picked.to_string());
        }
        let options = RestoreOptions { paths, merge: Some(merge), git: Some(git), files, dry_run: Some(dry_run) };
        let restored = match &context.console.live {
            Some(live) => {
                crate::ops::conversation::restore(&context.scope(), &mut live.lock(), checkpoint.as_deref(), options)?
            }
            None => files::restore(&context.scope(), checkpoint.as_deref(), options)?,
        };
        let is_asked_in_vain = restored.rebuilt_command.is_some() || !restored.is_whole;
        let has_failed = restored.files.grades.is_some() && is_asked_in_vain && restored.files.is_all_skipped();
        report(restored, has_failed, context)
    }
}

impl Revert {
    pub fn run(self, context: &mut Context) -> Result<Status> {
        let (first, to) = match files::split_range(&self.steps)? {
            Some((first, last)) => (first, Some(last.into())),
            None => (&*self.steps, None),
        };
        let options = RevertOptions { to, paths: self.paths, files: self.files, dry_run: Some(self.dry_run) };
        let reverted = files::revert(&context.scope(), first, options)?;
        if !reverted.is_dry_run
            && let Some(live) = &context.console.live
        {
            live.lock().stay();
        }
        let has_failed = reverted.is_empty || reverted.files.is_all_skipped();
        report(reverted, has_failed, context)
    }
}

fn report(mut restored: Restored, has_failed: bool, context: &mut Context) -> Result<Status> {
    // Only there does an undo take the conversation back too.
    if context.console.live.is_some() {
        let program = context.scope().command_on_store();
        for command in [&mut restored.git_command, &mut restored.undo_command].into_iter().flatten() {
            *command = command.replacen(&program, IN_AGENT, 1);
        }
    }
    let restored = &restored;
    let conversation = view::conversation(restored, context.console.is_hosted());
    context.report(restored, |_| view::restored(restored).into_iter().chain(conversation).collect())?;
    Ok(if has_failed { FAILURE } else { SUCCESS })
}

impl Cat {
    pub fn run(self, context: &mut Context) -> Result<Status> {
        let file = files::cat(&context.scope(), &self.checkpoint, &self.path)?;
        if context.json {
            context.console.json(&file)?
        } else {
            match file.grade {
                Grade::Earliest => {
                    context.console.warn("That step did not save the file, so this is its earliest known content")
                }
                Grade::Likely => {
                    context.console.warn("Rebuilt from the transcript: likely, but it may have changed unseen")
                }
                Grade::Exact => context.console.note(Line::new("Rebuilt from the transcript: exact", DIM)),
                Grade::Recorded | Grade::Unknown => {}
            }
            context.console.verbatim(&file.bytes)?
        }
        Ok(SUCCESS)
    }
}

impl Checkout {
    pub fn run(self, context: &mut Context) -> Result<Status> {
        let written =
            files::checkout(&context.scope(), &self.checkpoint, &self.folder, CheckoutOptions { files: self.files })?;
        context.report(&written, |_| view::checkout(&written, self.files.is_none()))
    }
}
