//! The `retread` command. Each command converts its arguments, calls an operation and prints the answer.

mod bisect;
mod browse;
mod console;
mod files;
mod help;
mod hooks;
mod import;
mod inspect;
mod maintenance;
mod mcp;
mod navigate;
mod questions;
mod record;
mod replay;
mod reply;
mod screen;
mod search;
mod sessions;
mod share;
mod show;
pub mod slash;
mod summary;
mod ui;
mod whatif;

use std::path::PathBuf;

use clap::{Parser, Subcommand};

pub use console::Console;

use crate::ops::Scope;
use crate::platform::shell_word;
use crate::project::Project;
use crate::rebuild::Guessing;
use crate::store::{Address, Durability};
use crate::{Error, Result, contain_panic};

/// What a command's process exits with.
pub type Status = u8;
const SUCCESS: Status = 0;
const FAILURE: Status = 1;
const WRONG_USE: Status = 2;

#[derive(Parser)]
#[command(name = "retread", version, about = "A time-travel debugger for AI agent runs")]
#[command(
    after_help = "Alone, retread imports what is new in this project and sums up the latest run.\nA checkpoint is named N (from 1), BRANCH:N, BRANCH or BRANCH: (its latest), or by its id."
)]
pub struct Cli {
    /// The store's folder, or with a URL this host's own [default: $RETREAD_DIR, else the one that `retread status` shows]
    #[arg(long, global = true, value_name = "FOLDER", help_heading = "Options everywhere")]
    dir: Option<PathBuf>,
    /// A PostgreSQL database as the store [default: $RETREAD_URL]
    #[arg(long, global = true, value_name = "URL", help_heading = "Options everywhere")]
    url: Option<String>,
    /// The session, or the start of its id [default: the one last used]
    #[arg(long, global = true, value_name = "ID", help_heading = "Options everywhere")]
    session: Option<String>,
    /// Print one JSON value, in which positions count from 0
    #[arg(long, global = true, help_heading = "Options everywhere")]
    json: bool,
    /// What the commands that are printed start with
    #[arg(long, global = true, hide = true)]
    typed_as: Option<String>,
    /// The width of the agent's screen that shows the output
    #[arg(long, hide = true)]
    host_width: Option<usize>,
    /// Whether that screen has colours
    #[arg(long, hide = true)]
    host_color: Option<bool>,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Import agents' runs
    Import(import::Import),
    /// Write the session to a file for someone else, without its secrets
    Export(share::Export),
    /// Run an agent that prints a JSON stream, and record it with its files
    Record(record::Record),
    #[command(flatten)]
    Hooks(hooks::Commands),
    /// List the stored sessions, newest first
    Sessions(sessions::List),
    /// Choose the session for later commands
    Use(sessions::Use),
    /// Delete sessions with their subagents, or a scenario
    Rm(maintenance::Remove),

    /// Show the timeline, the branches and the current checkpoint
    Show(show::Show),
    /// Move the cursor to a checkpoint
    Goto(navigate::Goto),
    /// Move the cursor one step back
    Back,
    /// Move the cursor one step forward
    Forward,
    /// Play a range of the timeline back
    Replay(replay::Replay),
    /// Start a branch at the cursor and switch to it
    Branch(navigate::Branch),
    /// List the branches
    Branches,
    /// Make a branch the active one
    Switch(navigate::Switch),

    #[command(flatten)]
    Summary(summary::Commands),
    /// Print a checkpoint's state as JSON
    State(show::State),
    /// Show what changed between two checkpoints
    Diff(inspect::Diff),
    /// Say which step set a value in the state, or wrote a line of a file
    #[command(visible_alias = "history")]
    Blame(questions::Blame),
    /// Find a text in what was said, run and changed
    Search(search::Search),

    /// Save the project's files as a checkpoint
    Snapshot(files::Snapshot),
    /// Put a checkpoint's files back, after saving what they replace
    Restore(files::Restore),
    /// Undo the file changes of a step or a range, and keep the later ones
    Revert(files::Revert),
    /// Print a file as it was at a checkpoint
    Cat(files::Cat),
    /// Write a checkpoint's files into a new folder
    Checkout(files::Checkout),

    /// Try another decision from a checkpoint, in a scratch copy of its files
    Whatif(whatif::WhatIf),
    /// Compare two scenarios, or one with the original
    Compare(whatif::Compare),
    /// Find the first checkpoint whose files fail a command
    Bisect(bisect::Bisect),

    /// Open the web viewer, and serve it until Ctrl-C
    Ui(ui::Ui),
    /// Let an agent ask about runs, as an MCP server on standard input and output
    Mcp(mcp::Mcp),
    #[command(flatten)]
    Browse(browse::Commands),
    /// Answer a message in a crew's mailbox
    Reply(reply::Reply),

    /// Show where the store is and what it holds
    Status(maintenance::ShowStatus),
    /// Delete the oldest sessions
    #[command(after_help = "It spares the session in use, running ones and the last undo. Without a limit it takes \
        `retention` from your own config, and without that it deletes nothing.")]
    Prune(maintenance::Prune),
    /// Check every checksum, and list the checkpoints that are hurt
    Verify,
    /// Give back the space that no session uses
    Gc,
}

impl Command {
    /// Whether a person who names no session takes its answer to be about what the agent last did.
    fn means_latest_run(&self) -> bool {
        matches!(
            self,
            Self::Summary(summary::Commands::Summary { .. } | summary::Commands::Log(_))
                | Self::Blame(_)
                | Self::Restore(_)
                | Self::Revert(_)
                | Self::Whatif(_)
                | Self::Bisect(_)
        )
    }
}

/// What every command works with.
struct Context<'a> {
    project: Project,
    session: Option<String>,
    typed_as: Option<String>,
    json: bool,
    /// What was typed after `retread`.
    words: Vec<String>,
    console: &'a mut Console,
}

impl Context<'_> {
    /// `is_allowed` says that `--files rebuilt` was given.
    fn guessing(&self, is_allowed: bool) -> Guessing {
        let mut words = Vec::from_iter(self.words.iter().map(|word| shell_word(word).to_string()));
        words.insert(self.words.iter().position(|word| word == "--").unwrap_or(words.len()), "--files rebuilt".into());
        // A store's address may hold a password.
        let has_address = self.words.iter().any(|word| word.starts_with("--url"));
        let program = self.typed_as.as_deref().unwrap_or("retread");
        Guessing { is_allowed, offer: (!has_address).then(|| format!("{program} {}", words.join(" "))) }
    }

    fn scope(&self) -> Scope {
        Scope {
            project: self.project.clone(),
            cwd: self.console.cwd.clone(),
            session: self.session.clone(),
            typed_as: self.typed_as.clone(),
        }
    }

    /// The lower layers advise commands without knowing which store was chosen.
    fn with_store_named(&self, mut error: Error) -> Error {
        let program = format!("`{} ", Scope { typed_as: None, ..self.scope() }.command_on_store());
        if let Some(hint) = &mut error.hint
            && !hint.contains("`retread --")
        {
            *hint = hint.replace("`retread ", &program);
        }
        error
    }

    /// Prints `value` with `--json`, and otherwise the lines for a terminal of that width.
    fn report(
        &mut self,
        value: &impl serde::Serialize,
        lines: impl FnOnce(usize) -> Vec<crate::view::Line>,
    ) -> Result<Status> {
        if self.json { self.print_json(value) } else { self.print(lines) }
    }

    fn print_json(&mut self, value: &impl serde::Serialize) -> Result<Status> {
        self.console.json(value).map(|()| SUCCESS)
    }

    fn print(&mut self, lines: impl FnOnce(usize) -> Vec<crate::view::Line>) -> Result<Status> {
        self.console.lines(&lines(self.console.width)).map(|()| SUCCESS)
    }
}

/// `arguments` leave out the program's name.
pub fn run(arguments: Vec<String>, console: &mut Console) -> Status {
    if let Some(status) = hooks::serve_hook(&arguments, console) {
        return status;
    }
    match Cli::try_parse_from(["retread".into()].into_iter().chain(arguments.clone())) {
        // The message would repeat the password.
        Err(usage) if arguments.iter().any(|word| Address::is_url(word) && usage.to_string().contains(word)) => {
            console.error(&crate::error!(
                InvalidArgument,
                "A database's URL cannot stand there",
                hint = "Put it after --url"
            ));
            WRONG_USE
        }
        Ok(cli) => contain_panic(|| execute(cli, arguments, console)).unwrap_or_else(|error| {
            console.error(&error);
            FAILURE
        }),
        Err(usage) => {
            console.usage(&usage);
            if usage.use_stderr() { WRONG_USE } else { SUCCESS }
        }
    }
}

fn execute(
    Cli { dir, url, session, json, typed_as, host_width, host_color, command }: Cli,
    words: Vec<String>,
    console: &mut Console,
) -> Result<Status> {
    console.width = host_width.unwrap_or(console.width);
    console.color = host_color.unwrap_or(console.color);
    let project = Project::open_at(&console.cwd, dir.as_deref(), url.as_deref(), Durability::Full)?;
    // They may be printed again.
    let shown = project.store.address().map(ToString::to_string).zip(url);
    let words = words
        .into_iter()
        .filter(|word| !["--typed-as=", "--host-width=", "--host-color="].iter().any(|own| word.starts_with(own)))
        .map(|word| shown.as_ref().map_or(word.clone(), |(shown, url)| word.replace(url, shown)))
        .collect();
    let context = &mut Context { project, session, typed_as, json, words, console };
    let means_latest_run = command.as_ref().is_some_and(Command::means_latest_run);
    let newer = if means_latest_run { crate::ops::sessions::newer(&context.scope()).ok().flatten() } else { None };
    let status = dispatch(command, context).map_err(|error| context.with_store_named(error));
    if let Some(session) = newer {
        let command = format!("{} use {}", context.scope().command_on_store(), shell_word(&session));
        context.console.warn(&format!("An agent has begun a newer session here. To move on to it: {command}"));
    }
    maintenance::tidy_up(context);
    status
}

/// Runs the command that a person chose in a view.
fn run_chosen(words: Vec<String>, context: &mut Context) -> Result<Status> {
    let parsed = Cli::try_parse_from(["retread".into()].into_iter().chain(words.clone()));
    let Cli { session, command, .. } = parsed.map_err(|usage| crate::error!(Internal, "{usage}"))?;
    context.words = words;
    context.session = session.or(context.session.take());
    dispatch(command, context)
}

fn dispatch(command: Option<Command>, context: &mut Context) -> Result<Status> {
    let Some(command) = command else { return summary::home(context) };
    match command {
        Command::Import(command) => command.run(context),
        Command::Export(command) => command.run(context),
        Command::Record(command) => command.run(context),
        Command::Hooks(command) => command.run(context),
        Command::Sessions(command) => command.run(context),
        Command::Use(command) => command.run(context),
        Command::Rm(command) => command.run(context),

        Command::Show(command) => command.run(context),
        Command::Goto(command) => command.run(context),
        Command::Back => navigate::back(context),
        Command::Forward => navigate::forward(context),
        Command::Replay(command) => command.run(context),
        Command::Branch(command) => command.run(context),
        Command::Branches => navigate::branches(context),
        Command::Switch(command) => command.run(context),

        Command::Summary(command) => command.run(context),
        Command::State(command) => command.run(context),
        Command::Diff(command) => command.run(context),
        Command::Blame(command) => command.run(context),
        Command::Search(command) => command.run(context),

        Command::Snapshot(command) => command.run(context),
        Command::Restore(command) => command.run(context),
        Command::Revert(command) => command.run(context),
        Command::Cat(command) => command.run(context),
        Command::Checkout(command) => command.run(context),

        Command::Whatif(command) => command.run(context),
        Command::Compare(command) => command.run(context),
        Command::Bisect(command) => command.run(context),

        Command::Ui(command) => command.run(context),
        Command::Mcp(command) => command.run(context),
        Command::Browse(command) => command.run(context),
        Command::Reply(command) => command.run(context),

        Command::Status(command) => command.run(context),
        Command::Prune(command) => command.run(context),
        Command::Verify => maintenance::verify(context),
        Command::Gc => maintenance::gc(context),
    }
}
