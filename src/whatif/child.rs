//! Runs a child to its end, or ends it, and leaves nothing of its process group behind.

use std::io::{Read, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::OnceLock;
use std::sync::mpsc::{RecvTimeoutError, SyncSender, sync_channel};
use std::thread;
use std::time::{Duration, Instant};

use crate::platform::{self, Interrupts, SIGKILL, SIGTERM};
use crate::{IoContext, Result, error};

const POLL: Duration = Duration::from_millis(10);
/// How long a child has to end by itself once asked. pi uses it to end its shell commands.
const GRACE: Duration = Duration::from_secs(2);
/// A daemon may hold the pipes open for ever, so output is awaited only this long after the child's end.
const LAST_WORDS: Duration = Duration::from_millis(500);
const CHUNK_BYTES: usize = 64 << 10;
const TAIL_BYTES: usize = 4 << 10;

/// Ends children on Ctrl-C, and each one that outlasts the timeout.
pub struct Stop {
    interrupts: Interrupts,
    signal: OnceLock<i32>,
    timeout: Option<Duration>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Exited(i32),
    TimedOut(Duration),
    Interrupted,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stream {
    Out,
    Err,
}

/// The end of what a child printed.
#[derive(Default)]
pub struct Tail(Vec<u8>);

/// Kills the group however the wait is left.
struct Group(Child);

impl Stop {
    pub fn new(timeout: Option<Duration>) -> Self {
        Self { interrupts: Interrupts::catch(), signal: OnceLock::new(), timeout }
    }

    /// The signal that interrupted the work, if one has.
    pub fn signal(&self) -> Option<i32> {
        self.interrupts.take().map(|signal| self.signal.get_or_init(|| signal)).or(self.signal.get()).copied()
    }

    /// Gives the child `input` and then the end of its input. If `heard` fails, the child is ended.
    pub fn run(
        &self,
        mut command: Command,
        input: String,
        mut heard: impl FnMut(Stream, &[u8]) -> Result<()>,
    ) -> Result<Ending> {
        if self.signal().is_some() {
            return Ok(Ending::Interrupted);
        }
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let spawned = platform::end_with_this_thread(platform::lead_own_group(&mut command)).spawn();
        let program = Path::new(command.get_program());
        let mut group =
            Group(spawned.map_err(|cause| error!(CommandFailed, "Cannot run {}: {cause}", program.display()))?);
        let (started, child) = (Instant::now(), &mut group.0);
        let (sender, chunks) = sync_channel(16);
        child.stdin.take().map(|mut stdin| thread::spawn(move || stdin.write_all(input.as_bytes())));
        forward(child.stdout.take(), Stream::Out, sender.clone());
        forward(child.stderr.take(), Stream::Err, sender);

        let (mut stopped, mut failure) = (None::<(Ending, Instant)>, None);
        let mut hear = |(stream, chunk): (Stream, Vec<u8>), failure: &mut Option<_>| {
            if failure.is_none() {
                *failure = heard(stream, &chunk).err();
            }
        };
        let status = loop {
            match chunks.recv_timeout(POLL) {
                Ok(chunk) => hear(chunk, &mut failure),
                Err(RecvTimeoutError::Disconnected) => thread::sleep(POLL / 10),
                Err(RecvTimeoutError::Timeout) => {}
            }
            if let Some(status) = child.try_wait().cannot("wait for", program)? {
                break status;
            }
            let is_interrupted = self.signal().is_some() || failure.is_some();
            let timed_out = self.timeout.filter(|timeout| started.elapsed() >= *timeout).map(Ending::TimedOut);
            match (stopped, is_interrupted.then_some(Ending::Interrupted).or(timed_out)) {
                (None, Some(ending)) => {
                    platform::signal_group(child.id(), SIGTERM);
                    stopped = Some((ending, Instant::now()));
                }
                (Some((_, asked)), _) if asked.elapsed() >= GRACE => platform::signal_group(child.id(), SIGKILL),
                _ => {}
            }
        };
        drop(group);
        let mut patience = LAST_WORDS;
        while let (asked, Ok(chunk)) = (Instant::now(), chunks.recv_timeout(patience)) {
            // Only waiting counts: a slow listener must not lose the end.
            let Some(left) = patience.checked_sub(asked.elapsed()) else { break };
            patience = left;
            hear(chunk, &mut failure);
        }
        failure.map_or(Ok(stopped.map_or(Ending::Exited(platform::exit_code(status)), |(ending, _)| ending)), Err)
    }
}

fn forward(pipe: Option<impl Read + Send + 'static>, stream: Stream, sender: SyncSender<(Stream, Vec<u8>)>) {
    let Some(mut pipe) = pipe else { return };
    thread::spawn(move || {
        let mut buffer = vec![0; CHUNK_BYTES];
        while let Ok(length @ 1..) = pipe.read(&mut buffer)
            && sender.send((stream, buffer[..length].to_vec())).is_ok()
        {}
    });
}

impl Drop for Group {
    fn drop(&mut self) {
        platform::signal_group(self.0.id(), SIGKILL);
        self.0.wait().ok();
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
