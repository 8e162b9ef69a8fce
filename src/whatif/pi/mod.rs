//! Forks a pi conversation: the real `pi` goes on from it in a scratch copy, and is recorded onto the branch.

mod session_file;
mod turns;

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use serde_json::json;

use self::session_file::{relocated, session_text};
use super::experiment::{Ran, introduce};
use super::{Experiment, News, Run};
use crate::agents::{self, Header};
use crate::bridge::{Output, StreamReader};
use crate::conversation::{Item, Role};
use crate::files::write_atomically;
use crate::process::{Activity, Job, Mode, Program, Stream, Tail};
use crate::record::{Appender, Cue, RECORDED_VARIABLE, Source, Target};
use crate::store::{CheckpointId, Origin, SnapshotId, Store};
use crate::timeline::summarize;
use crate::value::{Json, shorten};
use crate::workspace::scratch::{Relocation, Scratch};
use crate::workspace::snapshot;
use crate::{IoContext, Result, bail, platform};

/// Built from `js/pi/guard.ts`, which reads [`FORK_VARIABLE`].
const GUARD: &str = "dist/pi-guard.mjs";
const FORK_VARIABLE: &str = "RETREAD_FORK";
/// In the store's folder.
const CONTINUED_SESSIONS: &str = "pi-sessions";

/// Stores a fork's messages as if they had happened in the real workspace.
struct Scribe<'a> {
    run: &'a Run,
    scratch: &'a Scratch,
    appender: Appender,
    paths: Relocation,
    /// For the first message: the fork itself may have other files, or none.
    start_files: Option<SnapshotId>,
    /// The guard lets a tool run once this holds a byte for each reply so far.
    tally: File,
}

pub(super) fn run(experiment: &Experiment, run: &Run, scratch: &Scratch, tell: &dyn Fn(News)) -> Result<Ran> {
    let tally = scratch.beside("tally");
    let job = command(experiment, run, scratch, &tally)?;
    let mut scribe = Scribe::new(run, scratch, &tally)?;
    let (mut reader, mut complaints) = (StreamReader::default(), Tail::default());
    let (mut items, message) =
        (
            Vec::new(),
            |output: Output| if let Output::News(agents::News::Message(it)) = output { Some(it) } else { None },
        );
    let ending = job
        .run(experiment.setting.stop, |activity| {
            match activity {
                Activity::Quiet => {}
                Activity::Printed(Stream::Out, chunk) => reader.push(chunk, |output| items.extend(message(output))),
                Activity::Printed(Stream::Err, chunk) => complaints.push(chunk),
            }
            items.drain(..).try_for_each(|item| scribe.write(item, tell))
        })?
        .ending;
    reader.finish(|output| items.extend(message(output)));
    items.into_iter().try_for_each(|item| scribe.write(item, tell))?;
    let complaints = shorten(&complaints.text(), 500);
    if let Some(code) = ending.exit_code().filter(|_| !run.has_recorded().unwrap_or(true)) {
        bail!(CommandFailed, "pi exited with status {code} before it took the instruction: {complaints}");
    }
    let crash = || ending.failure().map(|failure| format!("{failure}: {complaints}"));
    Ok(Ran { ending, error: reader.summary().error.clone().or_else(crash) })
}

/// The command, and the prompt for its input: as an argument, one that starts with `-` or `@` would be an error.
fn command(experiment: &Experiment, run: &Run, scratch: &Scratch, tally: &Path) -> Result<Job> {
    let (store, scenario) = (&run.timeline.store, &run.scenario);
    let recorded_cwd = recorded_cwd(store, scenario.fork)?.unwrap_or_else(|| scratch.workspace().into());
    let mut command = scratch.job(
        Program::words(["pi"]),
        &recorded_cwd.canonicalize().unwrap_or(recorded_cwd.clone()),
        String::new(),
    );
    let cwd = command.cwd.clone();
    introduce(run, scratch, &mut command)?;

    // The project may have moved since it was recorded, or have been reached through a link.
    let mut stand_ins = vec![(scratch.workspace(), scratch.root()), (&recorded_cwd, &cwd)];
    let holds = |outer: &Path, inner: &Path| inner != outer && inner.starts_with(outer);
    stand_ins.retain(|(it, _)| it.is_absolute() && !holds(it, scratch.root()) && !holds(it, scratch.workspace()));
    let paths = Relocation::new(stand_ins.iter().copied());
    let (opening, history) = store.read(|db| {
        Ok((turns::opening(db, scenario)?, session_text(db, scenario.fork, &new_session_id(), &cwd, &paths)?))
    })?;
    let session = scratch.beside("session.jsonl");
    fs::write(&session, history).cannot("write", &session)?;

    let mut words = std::process::Command::new("pi");
    words
        .args(["--mode", "json", "-p", "--session"])
        .arg(session)
        .arg("-e")
        .arg(experiment.setting.package_root.join(GUARD));
    match (&scenario.model, &opening.original_model) {
        (Some(chosen), _) => words.args(["--model", chosen]),
        // With no history to take it from, pi prefers this one, and falls back to its default if it is gone.
        (None, Some(original)) => words.args(["--models", original]),
        (None, None) => &mut words,
    };
    let fork = json!({ "standIns": stand_ins, "tally": tally });
    command.env(FORK_VARIABLE, fork.to_string()).env(RECORDED_VARIABLE, "1");
    command.program = Program::words([words.get_program()].into_iter().chain(words.get_args()));
    if let Mode::Background { input, .. } = &mut command.mode {
        *input = paths.apply(&opening.prompt).into_owned();
    }
    Ok(command)
}

impl<'a> Scribe<'a> {
    fn new(run: &'a Run, scratch: &'a Scratch, tally: &Path) -> Result<Self> {
        let scenario = &run.scenario;
        let header = Header {
            agent: agents::pi::NAME,
            session: Some(scenario.id.clone()),
            cwd: None,
            model: None,
            started_at: None,
        };
        let appender =
            Appender::new(header, Target { session: scenario.session_id.clone(), branch: scenario.branch.clone() });
        let paths = Relocation::new([(scratch.root(), scratch.workspace())]).in_json();
        let tally = File::create(tally).cannot("create", tally)?;
        Ok(Self { run, scratch, appender, paths, start_files: scenario.start_files, tally })
    }

    fn write(&mut self, mut item: Item, tell: &dyn Fn(News)) -> Result<()> {
        let (store, scenario) = (&self.run.timeline.store, &self.run.scenario);
        item.retell(Item::new(Json::parse(&relocated(&item.json().json(), &self.paths)?)?)?);
        let role = item.message().role;
        let files = match role {
            Role::ToolResult => Some(snapshot(store, &scenario.session_id, self.scratch.root())?.id),
            _ => self.start_files.take(),
        };
        let saved = store.write(|tx| {
            files.map(|files| self.appender.see(tx, Cue::Next, files)).transpose()?;
            self.appender.push(tx, item)?;
            tx.lineage(&scenario.session_id, &scenario.branch)?.head().map(|head| tx.checkpoint(head)).transpose()
        })?;
        saved.into_iter().for_each(|saved| tell(News::Recorded(summarize(&saved.meta))));
        if role == Role::Assistant {
            self.tally.write_all(b".").cannot("write to", self.scratch.root())
        } else {
            Ok(())
        }
    }
}

/// For a checkpoint on the branch of a pi scenario: writes its conversation as a session of `workspace`,
/// and returns the command line that goes on with it.
pub fn continue_in_pi(store: &Store, id: CheckpointId, workspace: &Path) -> Result<Option<String>> {
    let is_forked = store.read(|db| {
        let branch = db.branch_of(id)?;
        let is_pi = Source::of(db, &branch.session)?.is_some_and(|source| source.agent == agents::pi::NAME);
        Ok(is_pi && branch.origin == Origin::Scenario)
    })?;
    let Some(dir) = store.dir().filter(|_| is_forked) else { return Ok(None) };
    let recorded = recorded_cwd(store, id)?.unwrap_or_else(|| workspace.into());
    let cwd = if recorded.starts_with(workspace) && recorded.is_dir() { &recorded } else { workspace };
    let (session, paths) = (new_session_id(), Relocation::new([(&*recorded, cwd)]));
    let path = dir.join(CONTINUED_SESSIONS).join(format!("{session}.jsonl"));
    write_atomically(&path, store.read(|db| session_text(db, id, &session, cwd, &paths))?.as_bytes())?;
    Ok(Some(format!("pi --session {}", platform::shell_word(&path.to_string_lossy()))))
}

fn recorded_cwd(store: &Store, id: CheckpointId) -> Result<Option<PathBuf>> {
    Ok(store.read(|db| db.state(id))?.field("cwd").and_then(|cwd| Some(PathBuf::from(&*cwd.as_str()?))))
}

/// A random UUID.
fn new_session_id() -> String {
    let hex = format!("{:032x}", fastrand::u128(..));
    format!("{}-{}-4{}-8{}-{}", &hex[..8], &hex[8..12], &hex[13..16], &hex[17..20], &hex[20..])
}
