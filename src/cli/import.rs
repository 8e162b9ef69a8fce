//! `import`.

use std::path::{Path, PathBuf};

use indicatif::{ProgressBar, ProgressStyle};

use super::{Context, FAILURE, SUCCESS, Status};
use crate::Result;
use crate::ops::import;
use crate::record::Imported;
use crate::view::format::{count, counted};
use crate::view::style::{ACCENT, PLAIN};
use crate::view::{Line, printable};

const BAR_STEPS: u64 = 200;
const MOST_SKIPS_NAMED: usize = 20;

#[derive(clap::Args)]
pub struct Import {
    /// Transcripts of pi or Claude Code, or pi-crew run folders [default: all of this project's]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
}

impl Import {
    /// One path that fails does not stop the others.
    pub fn run(self, context: &mut Context) -> Result<Status> {
        let runs = import::runs(&context.scope(), &self.paths);
        if runs.is_empty() && !context.json {
            let none = format!("No run of pi, Claude Code or pi-crew was found for {}", context.project.root.display());
            context.console.lines(&[Line::plain(none)])?;
        }
        let (mut all, mut status) = (Vec::new(), SUCCESS);
        for path in &runs {
            match import_one(path, !self.paths.is_empty(), context) {
                Ok(imported) => all.extend(imported),
                Err(error) if self.paths.len() == 1 && runs.len() == 1 => return Err(error),
                Err(error) => {
                    context.console.error(&error);
                    status = FAILURE;
                }
            }
        }
        match &all[..] {
            [.., newest] if context.json && self.paths.len() == 1 => context.console.json(newest)?,
            _ if context.json => context.console.json(&all)?,
            _ => {}
        }
        Ok(status)
    }
}

fn import_one(path: &Path, is_named: bool, context: &mut Context) -> Result<Option<Imported>> {
    let bar = if context.console.shows_progress() { ProgressBar::new(BAR_STEPS) } else { ProgressBar::hidden() };
    bar.set_style(ProgressStyle::with_template("{msg:30!} {wide_bar} {percent:>3}%").expect("the template is valid"));
    bar.set_message(printable(&path.file_name().unwrap_or_default().to_string_lossy()).into_owned());
    let imported = import::run(&context.scope(), path, is_named, &mut |done| {
        bar.set_position((done * BAR_STEPS as f64) as u64);
    });
    bar.finish_and_clear();
    let imported = imported?;
    if !context.json
        && let Some(imported) = imported.as_ref()
    {
        describe(path.strip_prefix(&context.console.cwd).unwrap_or(path), imported, context)?;
    }
    Ok(imported)
}

fn describe(
    path: &Path,
    Imported { session_id, checkpoints, added, skipped }: &Imported,
    context: &mut Context,
) -> Result<()> {
    for skip in skipped.iter().take(MOST_SKIPS_NAMED) {
        context.console.warn(&format!("{}: skipped line {}. {}", path.display(), skip.line, skip.reason));
    }
    if skipped.len() > MOST_SKIPS_NAMED {
        context
            .console
            .warn(&format!("skipped {} (--json lists all)", counted(skipped.len() - MOST_SKIPS_NAMED, "more line")));
    }
    let novelty = if added == checkpoints { String::new() } else { format!(" ({} new)", count(*added)) };
    let totals = format!(": {}{novelty}", counted(*checkpoints, "checkpoint"));
    context.console.lines(&[Line::plain("Imported session ").and(session_id, ACCENT).and(totals, PLAIN)])
}
