//! `blame`.

use super::{Context, Status};
use crate::Result;
use crate::ops::questions::{self, Caveats, Subject};
use crate::view::{files, questions as view};

const MOST_SHOWN: usize = 20;

#[derive(clap::Args)]
pub struct Blame {
    /// A JSON pointer such as /usage/cost, or FILE:LINE or FILE as of the cursor
    #[arg(value_name = "POINTER|FILE:LINE")]
    subject: String,
    /// List every change of the value, not only the last ones
    #[arg(long)]
    all: bool,
}

fn most_shown(all: bool) -> usize {
    if all { usize::MAX } else { MOST_SHOWN }
}

impl Blame {
    pub fn run(self, context: &mut Context) -> Result<Status> {
        let scope = context.scope();
        let timeline = scope.timeline()?;
        match Subject::parse(&scope, &timeline, &self.subject)? {
            Subject::Value(pointer) if context.json => context.print_json(&questions::history(&timeline, &pointer)?),
            Subject::Value(pointer) => {
                let changes = questions::last_changes(&timeline, &pointer, most_shown(self.all), |it| {
                    view::in_short(&pointer, it)
                })?;
                context.print(|width| view::history(&pointer, &changes, width))
            }
            Subject::File { path, line } => {
                let Caveats { suspects, is_outdated } = questions::caveats(&timeline, &path)?;
                let outdated = is_outdated.then(|| {
                    let program = scope.session.as_ref().map_or(scope.command_on_store(), |it| scope.command(it));
                    format!("The file has changed since the last step. To blame today's lines, first run: {program} snapshot")
                });
                outdated.into_iter().chain(files::suspects_note(&suspects)).for_each(|it| context.console.warn(&it));
                let (lines, steps) = questions::blame(&timeline, &path, line)?;
                let shown = |width| view::blame(&lines, &steps, width);
                if line.is_some() { context.report(&lines.first(), shown) } else { context.report(&lines, shown) }
            }
        }
    }
}
