//! `record`.

use std::time::{Duration, Instant};

use serde::Serialize;

use super::{Console, Context, FAILURE, SUCCESS, Status};
use crate::agents::Usage;
use crate::bridge::{Launch, Output, Recording, StreamReader, Summary, Target};
use crate::platform::exit_code;
use crate::process::{Activity, Ending, Exit, Job, Mode, Program, Stop, Stream};
use crate::project::redirected_session;
use crate::store::event;
use crate::time::Time;
use crate::timeline::use_session;
use crate::view::format::counted;
use crate::view::{Line, status};
use crate::workspace::folder_to_snapshot;
use crate::{Result, bail, error};

const FRAME: Duration = Duration::from_millis(100);
const CLEAR_LINE: &str = "\r\x1b[2K";
const THINKING: &str = "waiting for the model";

#[derive(clap::Args)]
pub struct Record {
    /// Record the messages only, without snapshots of the project's files
    #[arg(long)]
    no_files: bool,
    /// The agent and its arguments
    #[arg(value_name = "COMMAND", last = true, required = true)]
    command: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Report<'a> {
    session_id: Option<&'a str>,
    checkpoints: usize,
    exit_code: i32,
    #[serde(flatten)]
    summary: Summary,
}

struct Watched {
    exit: Exit,
    summary: Summary,
    /// Whether it printed any event with a type.
    is_agent: bool,
}

impl Record {
    pub fn run(self, context: &mut Context) -> Result<Status> {
        let Self { no_files, command } = self;
        if context.console.is_hosted() {
            bail!(InvalidArgument, "record starts an agent of its own, so run it in a terminal");
        }
        let target = Target { session: context.session.clone().or_else(redirected_session), branch: None };
        let mut recording = Recording::new(&context.project, target);
        if !context.project.config.enabled {
            context.console.warn("Nothing is recorded: timeTravel.enabled is false");
        } else if !no_files {
            recording.keep_files(folder_to_snapshot(&context.project.store, None, &context.console.cwd));
        }
        let Watched { exit, mut summary, is_agent } = watch(&command, &mut recording, context)?;
        let code = exit_code(exit.status);
        if let Some((event, reason)) = ending(&exit, &summary).filter(|_| is_agent) {
            recording.mark(event, &reason);
            summary.error = Some(reason);
        }
        recording.take_warnings().iter().for_each(|warning| context.console.warn(warning));
        let saved = recording.flush();
        let session_id = recording.session();
        let stored = session_id.and_then(|id| context.project.store.read(|db| db.find_session(id)).ok()?);
        let checkpoints = stored.map_or(0, |session| session.checkpoints);
        Report { session_id, checkpoints, exit_code: code, summary }.print(&saved, context)?;
        let status = Status::try_from(code).unwrap_or(FAILURE);
        Ok(if status == SUCCESS && saved.is_err() { FAILURE } else { status })
    }
}

fn watch(words: &[String], recording: &mut Recording, context: &mut Context) -> Result<Watched> {
    let Context { project, console, json, .. } = context;
    let mut job = Job::new(Program::words(words), &console.cwd);
    let mut display = Display::new(console, *json);
    job.mode = Mode::Foreground { pipes_stderr: display.has_status };
    let launch = Launch { words, cwd: display.console.cwd.clone(), at: Time::now() };
    let mut is_in_use = false;
    let mut take = |output: Output, display: &mut Display| {
        display.take(&output);
        if let Output::Header(header) = &output
            && recording.awaits_id()
            && let Err(cause) = launch.import_history(project, header)
        {
            display.warn(&format!("The session's earlier messages are not recorded. {cause}"));
        }
        recording.take(output);
        recording.take_warnings().iter().for_each(|warning| display.warn(warning));
        // From the start, so that another terminal can follow the run.
        if let Some(session) = recording.session().filter(|_| !is_in_use).map(String::from) {
            project.store.enqueue(move |tx| use_session(tx, &session), drop);
            is_in_use = true;
        }
    };
    let mut reader = StreamReader::default();
    let exit = job.run(&Stop::on_signals(), |activity| {
        match activity {
            Activity::Printed(Stream::Out, chunk) => reader.push(chunk, |output| take(output, &mut display)),
            Activity::Printed(Stream::Err, chunk) => display.pass_stderr(chunk),
            Activity::Quiet => {}
        }
        display.draw(&reader.summary().usage);
        Ok(())
    });
    reader.finish(|output| take(output, &mut display));
    display.clear();
    Ok(Watched { exit: exit?, summary: reader.summary().clone(), is_agent: display.activity.is_some() })
}

/// The event and reason for a run that did not end well, unless its stream has told the reason.
fn ending(Exit { status, ending }: &Exit, summary: &Summary) -> Option<(&'static str, String)> {
    match status.code() {
        _ if *ending == Ending::Interrupted && (!status.success() || summary.error.is_some()) => {
            Some((event::INTERRUPT, "Interrupted".into()))
        }
        None => Some((event::ERROR, format!("The agent was killed by {status}").replace("signal:", "signal"))),
        Some(_) if summary.error.is_some() && !summary.is_cut_off() => None,
        Some(0) => summary.error.clone().map(|cut_off| (event::ERROR, cut_off)),
        Some(code) => Some((event::ERROR, format!("The agent exited with status {code}"))),
    }
}

impl Report<'_> {
    fn print(&self, saved: &Result<()>, Context { console, json, project, .. }: &mut Context) -> Result<()> {
        let Self { session_id, checkpoints, summary, .. } = self;
        if *json {
            console.json(self)?;
        } else {
            console.lines(&summary.final_text.lines().map(Line::plain).collect::<Vec<_>>())?;
        }
        if let Some(error) = &summary.error {
            console.error(&error!(CommandFailed, "{error}"));
        }
        match (session_id, saved) {
            (_, Err(cause)) => console.error(&error!(CommandFailed, "The recording stopped early. {cause}")),
            (None, _) if project.config.enabled => console.warn(
                "Nothing was recorded: the command printed no agent's messages. \
                 pi needs --mode json, and Claude Code --output-format stream-json --verbose",
            ),
            (Some(session), _) if !*json => {
                if summary.bad_lines > 0 {
                    console.warn(&format!("{} could not be read as events", counted(summary.bad_lines, "line")));
                }
                console.note(status::recorded(session, *checkpoints, summary));
            }
            _ => {}
        }
        Ok(())
    }
}

/// The status line, and the child's other output above it.
struct Display<'a> {
    console: &'a mut Console,
    /// Whether standard output is kept for one JSON value.
    is_json: bool,
    has_status: bool,
    started: Instant,
    /// `None` until the child shows that it is an agent.
    activity: Option<String>,
    cwd: String,
    /// `None` while no status line is on the screen.
    drawn_at: Option<Instant>,
    /// The child has left a line unfinished, perhaps a question, and the status must not erase it.
    is_mid_line: bool,
}

impl<'a> Display<'a> {
    fn new(console: &'a mut Console, is_json: bool) -> Self {
        let has_status = console.shows_progress() && std::env::var("TERM").is_ok_and(|term| term != "dumb");
        let (activity, cwd, drawn_at, is_mid_line) = Default::default();
        Self { console, is_json, has_status, started: Instant::now(), activity, cwd, drawn_at, is_mid_line }
    }

    fn take(&mut self, output: &Output) {
        match output {
            Output::Text(line) => self.pass_line(line),
            Output::Event(event) if event.kind.is_none() => self.pass_line(event.line),
            Output::Event(_) => _ = self.activity.get_or_insert_with(|| THINKING.into()),
            Output::Header(header) => self.cwd = header.cwd.clone().unwrap_or_default(),
            Output::ToolStarted(call) => self.activity = Some(call.describe(&self.cwd)),
            Output::ToolEnded => self.activity = Some(THINKING.into()),
            Output::Message(_) | Output::Failure(_) => {}
        }
    }

    /// The child's own output goes on as it is, as it would have without us.
    fn pass_line(&mut self, line: &str) {
        self.clear();
        let line = format!("{line}\n");
        if self.is_json { self.console.err(line.as_bytes()) } else { _ = self.console.out(line.as_bytes()) }
    }

    fn pass_stderr(&mut self, chunk: &[u8]) {
        self.clear();
        self.console.err(chunk);
        self.is_mid_line = !chunk.ends_with(b"\n");
    }

    fn warn(&mut self, warning: &str) {
        self.clear();
        self.console.warn(warning);
    }

    fn draw(&mut self, usage: &Usage) {
        let is_due = self.has_status && !self.is_mid_line && self.drawn_at.is_none_or(|at| at.elapsed() >= FRAME);
        let Some(activity) = self.activity.as_ref().filter(|_| is_due) else { return };
        let columns = crossterm::terminal::size().ok().map(|(columns, _)| columns.into()).filter(|width| *width > 0);
        // The terminal echoes Ctrl-C as two characters, which must not push the line onto a second row.
        let width = columns.unwrap_or(self.console.width).saturating_sub(3);
        let line = status::live(activity, usage, self.started.elapsed().as_millis() as f64, width);
        self.console.err(format!("{CLEAR_LINE}{}", line.render(self.console.color)).as_bytes());
        self.drawn_at = Some(Instant::now());
    }

    fn clear(&mut self) {
        if self.drawn_at.take().is_some() {
            self.console.err(CLEAR_LINE.as_bytes());
        }
    }
}
