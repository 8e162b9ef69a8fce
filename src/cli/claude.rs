//! `init claude` and `hook`.

use std::io::{self, IsTerminal, Read};
use std::path::{Path, PathBuf};
use std::{env, fs};

use clap::{CommandFactory, error::ErrorKind};

use super::{Cli, Console, Context, Status};
use crate::agents::claude::{self, Hook};
use crate::project::Project;
use crate::store::Durability;
use crate::time::Time;
use crate::view::Line;
use crate::{IoContext, Result, contain_panic};

/// In the store's folder. The hook has nowhere else to say what went wrong.
const LAST_FAILURE: &str = "hook-failure.txt";

#[derive(clap::Subcommand)]
pub enum Commands {
    /// Set this project up so that an agent's runs are recorded
    Init {
        /// The agent
        #[arg(value_parser = ["claude"])]
        agent: String,
        /// Name the command /NAME:timetravel
        #[arg(long, value_name = "NAME")]
        namespace: Option<String>,
        /// Take the hooks and the command out again
        #[arg(long)]
        remove: bool,
    },
    /// Record the Claude Code event on standard input. Prints nothing and always exits 0
    Hook,
}

impl Commands {
    pub fn run(self, context: &mut Context) -> Result<Status> {
        let Self::Init { namespace, remove, .. } = self else { unreachable!("`serve_hook` takes `hook` first") };
        let program = context.console.package_root.join("bin").join("retread.js");
        let setup = match remove {
            true => claude::uninstall(&context.project)?,
            false => claude::install(&context.project, &program, namespace.as_deref())?,
        };
        context.report(&setup, |_| {
            let changed = setup
                .changed
                .iter()
                .map(|path| format!("{} {}", if path.exists() { "Wrote" } else { "Deleted" }, path.display()));
            let outcome = match &setup.command {
                Some(command) => format!("New Claude Code sessions here are recorded. Try {command} show"),
                None => "Claude Code sessions here are not recorded. What was recorded is kept".into(),
            };
            changed.chain([outcome]).map(Line::plain).collect()
        })
    }
}

/// Does the work if the command is `hook`, and says whether it was.
///
/// Claude Code gives a hook's output to the model and takes status 2 as an order to block, so neither wrong
/// arguments nor a failure may show.
pub fn serve_hook(arguments: &[String], console: &Console) -> bool {
    if !arguments.iter().any(|argument| argument == "hook") {
        return false;
    }
    let words = || ["retread"].into_iter().chain(arguments.iter().map(String::as_str));
    let wants_help =
        Cli::command().try_get_matches_from(words()).is_err_and(|usage| usage.kind() == ErrorKind::DisplayHelp);
    let Ok(given) = Cli::command().ignore_errors(true).try_get_matches_from(words()) else { return false };
    let Some(("hook", given)) = given.subcommand().filter(|_| !wants_help) else { return false };
    _ = contain_panic(|| record(&console.cwd, given.get_one::<PathBuf>("dir").map(PathBuf::as_path)));
    true
}

fn record(cwd: &Path, dir: Option<&Path>) -> Result<()> {
    let mut payload = Vec::new();
    if !io::stdin().is_terminal() {
        io::stdin().read_to_end(&mut payload).cannot("read", Path::new("standard input"))?;
    }
    let Some(hook) = Hook::parse(&String::from_utf8_lossy(&payload))? else { return Ok(()) };
    // The payload's folder follows the agent's `cd`, perhaps into another project.
    let started_in = env::var_os("CLAUDE_PROJECT_DIR").filter(|folder| !folder.is_empty()).map(PathBuf::from);
    let folder = cwd.join(started_in.or(hook.cwd.clone()).unwrap_or_default());
    folder.metadata().cannot("read", &folder)?;
    let project = Project::open(&folder, dir.map(|dir| cwd.join(dir)).as_deref(), Durability::Full)?;
    let recorded = contain_panic(|| hook.record(&project, &folder));
    project.store.close();
    if let (Err(error), Some(store)) = (&recorded, project.store.dir()) {
        _ = fs::write(store.join(LAST_FAILURE), format!("{} {error}\n", Time::now()));
    }
    recorded
}
