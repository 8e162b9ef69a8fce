//! `diff`.

use std::path::PathBuf;

use super::{Context, SUCCESS, Status};
use crate::Result;
use crate::ops::files::{self, Comparison, DiffOptions};
use crate::platform::shell_word;
use crate::view::changes::Limits;
use crate::view::files as view;

#[derive(clap::Args)]
pub struct Diff {
    /// The older checkpoint. Alone, what that one step changed, or the steps FROM..TO with both ends included [default: the cursor's]
    from: Option<String>,
    /// The newer checkpoint
    to: Option<String>,
    /// Only these files and folders
    #[arg(value_name = "PATH", last = true)]
    paths: Option<Vec<PathBuf>>,
    /// List the files, with the lines added and removed
    #[arg(long, conflicts_with_all = ["patch", "full"])]
    stat: bool,
    /// Print only the files' changes, as `git apply` takes them
    #[arg(long)]
    patch: bool,
    /// Leave nothing out
    #[arg(long)]
    full: bool,
}

impl Diff {
    pub fn run(self, context: &mut Context) -> Result<Status> {
        let scope = context.scope();
        if let Some(path) = self.to.as_ref().filter(|name| scope.cwd.join(name).exists())
            && let Err(unknown) = scope.timeline()?.resolve(path)
        {
            return Err(unknown.with_hint(format!("A path goes after two dashes: `-- {}`", shell_word(path))));
        }
        let mut comparison = Comparison { from: self.from, to: self.to, options: DiffOptions { paths: self.paths } };
        if self.stat {
            let (stats, ignored) = files::diff_stat_with_ignored(&scope, &comparison)?;
            let ignored = view::ignored_lines(&ignored, usize::MAX);
            return context.report(&stats, |width| [view::stat(&stats, width), ignored].concat());
        }
        if self.patch {
            let patch = files::diff_patch(&scope, &comparison)?;
            if context.json {
                return context.console.json(&patch).map(|()| SUCCESS);
            }
            patch.skipped.iter().for_each(|skipped| context.console.note(view::skipped_line(skipped)));
            for path in &patch.likely {
                context.console.warn(&format!("The change of {path} is rebuilt from the transcript, and only likely"));
            }
            return context.console.verbatim(patch.patch.as_bytes()).map(|()| SUCCESS);
        }
        if context.json {
            comparison.options.paths = None;
            return context.console.json(&files::diff(&scope, &comparison, 0)?.state).map(|()| SUCCESS);
        }
        let limits = if self.full { Limits::NONE } else { Limits::BRIEF };
        let compared = files::diff(&scope, &comparison, limits.changes)?;
        context.console.lines(&view::compared(&compared, limits, context.console.width)).map(|()| SUCCESS)
    }
}
