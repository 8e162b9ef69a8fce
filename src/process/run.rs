//! The wait for a child.

use std::io::{self, ErrorKind, IsTerminal, Read, Write};
use std::process::{Child, ExitStatus, Stdio};
use std::sync::mpsc::{RecvTimeoutError, SyncSender, sync_channel};
use std::thread;
use std::time::{Duration, Instant};

use super::{Job, Mode, Stop};
use crate::platform::{self, SIGINT, SIGTERM};
use crate::{IoContext, Result, error};

const TICK: Duration = Duration::from_millis(20);
/// How long a child has to end by itself once asked. Agents use it to end their shell commands.
pub(super) const GRACE: Duration = Duration::from_secs(2);
const CHUNK_BYTES: usize = 64 << 10;
const CHUNKS_AHEAD: usize = 16;
const TAIL_BYTES: usize = 4 << 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stream {
    Out,
    Err,
}

pub enum Activity<'a> {
    Printed(Stream, &'a [u8]),
    /// Nothing has come for a moment.
    Quiet,
}

pub struct Exit {
    pub status: ExitStatus,
    pub ending: Ending,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    /// By itself, with the status that a shell would report.
    Exited(i32),
    TimedOut(Duration),
    Interrupted,
}

/// The end of what a child printed.
#[derive(Default)]
pub struct Tail(Vec<u8>);

/// Ends the child however the wait is left.
struct Running {
    child: Child,
    started: Instant,
    /// Why it was told to end.
    stopped: Option<Ending>,
    /// When a Ctrl-C came that the child has probably heard itself.
    ctrl_c_at: Option<Instant>,
}

impl Job {
    /// If `heard` fails, the child is ended, and that is the error.
    pub fn run(self, stop: &Stop, mut heard: impl FnMut(Activity) -> Result<()>) -> Result<Exit> {
        let mut running = Running { child: self.spawn()?, started: Instant::now(), stopped: None, ctrl_c_at: None };
        let (sender, chunks) = sync_channel(CHUNKS_AHEAD);
        forward(running.child.stdout.take(), Stream::Out, sender.clone());
        forward(running.child.stderr.take(), Stream::Err, sender);
        let is_in_foreground = matches!(self.mode, Mode::Foreground { .. });
        if let (Mode::Background { input, .. }, Some(mut stdin)) = (self.mode, running.child.stdin.take()) {
            thread::spawn(move || stdin.write_all(input.as_bytes()));
        }

        // A daemon may hold the pipes open for ever, so output is awaited only this long after the child's end.
        let mut patience = GRACE;
        let mut pause = TICK / 200;
        let status = loop {
            let status = running.child.try_wait().cannot("wait for", self.program.name())?;
            match status {
                Some(_) => {}
                None if is_in_foreground => running.pass_on_signals(stop),
                None => running.end_if_due(stop),
            }
            let asked_at = Instant::now();
            let received = chunks.recv_timeout(TICK);
            if status.is_some() {
                // Only waiting counts: a slow listener must not lose the end.
                patience = patience.saturating_sub(asked_at.elapsed());
            }
            heard(received.as_ref().map_or(Activity::Quiet, |(stream, chunk)| Activity::Printed(*stream, chunk)))?;
            let is_drained = received == Err(RecvTimeoutError::Disconnected);
            match status {
                Some(status) if is_drained || patience.is_zero() => break status,
                None if is_drained => {
                    thread::sleep(pause);
                    pause = TICK.min(pause + pause / 4);
                }
                _ => {}
            }
        };
        // A child in the foreground may have heard a Ctrl-C and gone before we looked.
        let interrupted = (is_in_foreground && stop.is_asked()).then_some(Ending::Interrupted);
        let ending = running.stopped.or(interrupted).unwrap_or(Ending::Exited(platform::exit_code(status)));
        Ok(Exit { status, ending })
    }

    fn spawn(&self) -> Result<Child> {
        let mut command = self.command()?;
        match &self.mode {
            Mode::Foreground { pipes_stderr: false } => &mut command,
            Mode::Foreground { pipes_stderr: true } => command.stderr(Stdio::piped()),
            Mode::Background { input, .. } => {
                command.stdin(if input.is_empty() { Stdio::null() } else { Stdio::piped() }).stderr(Stdio::piped())
            }
        };
        let spawned = command.stdout(Stdio::piped()).spawn();
        spawned.map_err(|cause| error!(CommandFailed, "Cannot run {}: {cause}", self.program.name().display()))
    }
}

fn forward(pipe: Option<impl Read + Send + 'static>, stream: Stream, sender: SyncSender<(Stream, Vec<u8>)>) {
    let Some(mut pipe) = pipe else { return };
    thread::spawn(move || {
        let mut buffer = vec![0; CHUNK_BYTES];
        loop {
            match pipe.read(&mut buffer) {
                Err(cause) if cause.kind() == ErrorKind::Interrupted => {}
                Ok(length @ 1..) if sender.send((stream, buffer[..length].into())).is_ok() => {}
                _ => return,
            }
        }
    });
}

impl Running {
    fn end_if_due(&mut self, stop: &Stop) {
        let timed_out = stop.timeout.filter(|timeout| self.started.elapsed() >= *timeout).map(Ending::TimedOut);
        let due = if stop.is_asked() { Some(Ending::Interrupted) } else { timed_out };
        if self.stopped.is_none() && due.is_some() {
            platform::signal_process(self.child.id(), SIGTERM);
            self.stopped = due;
        }
    }

    /// A terminal sends Ctrl-C to the child too, and many programs take a second one as an order to skip their
    /// clean-up. So that one is passed on only if the child is still there after a while.
    fn pass_on_signals(&mut self, stop: &Stop) {
        let mut signal = stop.next_signal();
        let has_terminal = || io::stdin().is_terminal() || io::stdout().is_terminal() || io::stderr().is_terminal();
        if signal.take_if(|signal| *signal == SIGINT && has_terminal()).is_some() {
            self.ctrl_c_at.get_or_insert_with(Instant::now);
        }
        let overdue = self.ctrl_c_at.take_if(|at| at.elapsed() >= GRACE).map(|_| SIGINT);
        if let Some(signal) = signal.or(overdue) {
            platform::signal_process(self.child.id(), signal);
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // Once it has been waited for, its id may be another's.
        if let Ok(None) = self.child.try_wait() {
            platform::signal_process(self.child.id(), SIGTERM);
            self.child.wait().ok();
        }
    }
}

impl Ending {
    /// `None` for a child that succeeded.
    pub fn failure(self) -> Option<String> {
        match self {
            Self::Exited(0) => None,
            Self::Exited(code) => Some(format!("Exited with status {code}")),
            Self::TimedOut(timeout) => Some(format!("Timed out after {} s", timeout.as_secs_f64())),
            Self::Interrupted => Some("Interrupted".into()),
        }
    }

    pub fn exit_code(self) -> Option<i32> {
        if let Self::Exited(code) = self { Some(code) } else { None }
    }
}

impl Tail {
    pub fn push(&mut self, chunk: &[u8]) {
        self.0.extend_from_slice(chunk);
        self.0.drain(..self.0.len().saturating_sub(TAIL_BYTES));
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.0).trim_end().into()
    }
}
