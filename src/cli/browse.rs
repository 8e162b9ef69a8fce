//! `agents` and `transcript`: with keys on a terminal, and as plain text anywhere else.

use std::path::PathBuf;

use super::{Context, SUCCESS, Status, run_chosen, screen};
use crate::Result;
use crate::crew::catalogue::{Catalogue, Search};
use crate::ops::transcript::Feed;
use crate::screens::{Browser, Editor};
use crate::view::crew::dashboard;
use crate::view::screen::Interactive;
use crate::view::transcript::{entry, listed};

#[derive(clap::Subcommand)]
pub enum Commands {
    /// Browse a transcript, one entry per message or tool call, and follow it as it grows
    Transcript {
        /// A crew's task id, a transcript file or a crew's run folder [default: the stored session in use]
        #[arg(value_name = "TASK")]
        target: Option<String>,
        /// Print every entry with its whole content, also on a terminal
        #[arg(long)]
        expand: bool,
    },
    /// List pi-crew's agents, switch them on and off, and override their models
    Agents {
        /// The folder of the built-in agents [default: agents/ in an installed pi-crew]
        #[arg(long, value_name = "FOLDER")]
        builtin_dir: Option<PathBuf>,
    },
}

impl Commands {
    pub fn run(self, context: &mut Context) -> Result<Status> {
        match self {
            Self::Transcript { target, expand } => transcript(target.as_deref(), expand, context),
            Self::Agents { builtin_dir } => agents(builtin_dir, context),
        }
    }
}

fn transcript(target: Option<&str>, expand: bool, context: &mut Context) -> Result<Status> {
    let mut feed = Feed::open(&context.scope(), target)?;
    if context.console.is_interactive && !context.json && !expand {
        let mut browser = Browser::new(feed, Some(context.scope()));
        let status = screen::run(&mut browser, context.console)?;
        return browser.chosen_command().map_or(Ok(status), |words| run_chosen(words, context));
    }
    let Context { json, console, .. } = context;
    feed.finish()?;
    if *json {
        console.json(&listed(feed.entries()))?;
    } else {
        console.lines(&entry::print(feed.entries(), feed.cwd(), expand, console.width))?;
    }
    Ok(SUCCESS)
}

fn agents(builtin_dir: Option<PathBuf>, context: &mut Context) -> Result<Status> {
    let console = &mut *context.console;
    let search = Search { cwd: console.cwd.clone(), builtin_dir, package_root: console.package_root.clone() };
    if console.is_interactive && !context.json {
        return screen::run(&mut Editor::new(search), console);
    }
    let catalogue = Catalogue::discover(&search);
    catalogue.problems.iter().for_each(|problem| console.warn(problem));
    context.report(&catalogue, |_| dashboard::print(&catalogue))
}
