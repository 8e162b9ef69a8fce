//! `init` and `hook`.

use std::io::{self, IsTerminal, Read, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, fs};

use xxhash_rust::xxh3::xxh3_64;

use super::{Console, Context, Status, slash};
use crate::agents::{ADAPTERS, Hook, Moment, program_in};
use crate::ops::hooks::{self, HookCall};
use crate::view::Line;
use crate::{Error, IoContext, Result, contain_panic, platform};

const PLUGIN: &str = "--plugin";
const AWAIT_ANSWER: &str = "--await-answer";
/// An agent shows a command's output in a box of its own.
const SLASH_WIDTH: usize = 76;

#[derive(clap::Subcommand)]
pub enum Commands {
    /// Set this project up so that an agent's runs are recorded
    Init {
        /// The agent
        #[arg(value_parser = ADAPTERS.iter().filter_map(|it| Some(it.hooks()?.word())).collect::<Vec<_>>())]
        agent: String,
        /// Name the command /NAME:timetravel
        #[arg(long, value_name = "NAME")]
        namespace: Option<String>,
        /// Take the hooks and the command out again
        #[arg(long)]
        remove: bool,
    },
    /// Record the agent's event on standard input. Always exits 0
    Hook,
}

impl Commands {
    pub fn run(self, context: &mut Context) -> Result<Status> {
        let Self::Init { agent, namespace, remove } = self else { unreachable!("`serve_hook` takes `hook` first") };
        let setup = if remove {
            hooks::uninstall(&context.scope(), &agent)?
        } else {
            hooks::install(&context.scope(), &agent, &program_in(&context.console.package_root), namespace.as_deref())?
        };
        context.report(&setup, |_| {
            let verb = |path: &Path| if path.exists() { "Wrote" } else { "Deleted" };
            let changed = setup.changed.iter().map(|path| format!("{} {}", verb(path), path.display()));
            let outcome = match &setup.command {
                Some(command) => format!("New {agent} sessions here are recorded. Try {command} show"),
                None => format!("The hooks for {agent} are gone. What was recorded is kept"),
            };
            changed.chain([outcome]).map(Line::plain).collect()
        })
    }
}

/// Does the work if the command is `hook`, and says whether it was.
///
/// An agent gives a hook's plain output to the model and takes status 2 as an order to block, so neither wrong
/// arguments nor a failure may show that way.
pub fn serve_hook(arguments: &[String], console: &mut Console) -> bool {
    let value_of = |option: &str| {
        let joined = arguments.iter().find_map(|word| word.strip_prefix(option)?.strip_prefix('='));
        arguments.iter().skip_while(|word| *word != option).nth(1).map(String::as_str).or(joined)
    };
    let has = |flag: &str| arguments.iter().any(|word| word == flag);
    let is_value = |index: usize| index > 0 && matches!(&*arguments[index - 1], "--dir" | "--session");
    let command = (0..arguments.len()).find(|index| !arguments[*index].starts_with('-') && !is_value(*index));
    if command.is_none_or(|index| arguments[index] != "hook") || has("--help") || has("-h") {
        return false;
    }
    let mut payload = Vec::new();
    if !io::stdin().is_terminal() {
        _ = io::stdin().read_to_end(&mut payload);
    }
    let payload = String::from_utf8_lossy(&payload);
    let dir = value_of("--dir").map(|dir| console.cwd.join(dir));
    let Ok(Some(call)) = contain_panic(|| HookCall::parse(&payload, &console.cwd, dir, has(PLUGIN))) else {
        return true;
    };
    if has(AWAIT_ANSWER) {
        _ = contain_panic(|| call.await_answer());
        return true;
    }
    let recorded = contain_panic(|| match call.record()? {
        true => await_answer_apart(arguments, &payload, console),
        false => Ok(()),
    });
    let reply = match (call.command(), recorded) {
        (Some(typed), _) => call.hooks.answer(&run_command(&call, typed, console)),
        (None, Err(error)) if is_news(&call.hook, &error) => {
            call.hooks.warning(&format!("retread could not record: {error}"))
        }
        (None, _) => return true,
    };
    _ = console.out(format!("{reply}\n").as_bytes());
    true
}

fn run_command(call: &HookCall, typed: &str, console: &Console) -> String {
    let mut captured = Console::capturing(call.hook.folder.clone(), console.package_root.clone(), SLASH_WIDTH, false);
    match slash::words(typed, call.stored_session().as_deref()) {
        Ok(words) => {
            let dir = call.dir.iter().flat_map(|dir| ["--dir".into(), dir.display().to_string()]);
            super::run(dir.chain(words).collect(), &mut captured);
        }
        Err(error) => captured.error(&error),
    }
    captured.into_captured().trim_end().into()
}

/// Starts this hook again as a process that the agent does not wait for.
fn await_answer_apart(arguments: &[String], payload: &str, console: &Console) -> Result<()> {
    let start = || {
        let mut command = Command::new(env::current_exe()?);
        command.arg(program_in(&console.package_root)).args(arguments).arg(AWAIT_ANSWER);
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        platform::lead_own_group(&mut command).spawn()?.stdin.map_or(Ok(()), |mut it| it.write_all(payload.as_bytes()))
    };
    start().cannot("run", &program_in(&console.package_root))
}

/// Whether the person has yet to hear of this failure in this session. The store may be what failed, so the mark is a
/// temporary file. At a session's end nobody is there to hear.
fn is_news(hook: &Hook, error: &Error) -> bool {
    let mark = format!("retread-told-{:016x}", xxh3_64(format!("{} {error}", hook.session).as_bytes()));
    let is_told =
        || fs::File::create_new(env::temp_dir().join(mark)).is_err_and(|it| it.kind() == io::ErrorKind::AlreadyExists);
    hook.moment != Moment::End && hook.subagent.is_none() && !is_told()
}
