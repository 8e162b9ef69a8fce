//! Runs an agent as a child, hands on its output as it comes, and passes signals on to it.

use std::io::{self, ErrorKind, IsTerminal, Read};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{RecvTimeoutError, SyncSender, sync_channel};
use std::time::{Duration, Instant};

use crate::platform::{Interrupts, signal_process};
use crate::{Result, error};

const SIGINT: i32 = 2;
const CHUNK_BYTES: usize = 64 << 10;
const CHUNKS_AHEAD: usize = 16;
const TICK: Duration = Duration::from_millis(50);
/// A terminal sends Ctrl-C to the child too, and many programs take a second one as an order to skip their clean-up.
const GRACE_AFTER_CTRL_C: Duration = Duration::from_secs(2);
/// How long to wait for more output once the child has gone. A daemon that it left may hold the pipe for ever.
const PATIENCE_AFTER_EXIT: Duration = Duration::from_secs(2);

pub enum Activity {
    Stdout(Vec<u8>),
    /// Only if the command asked for it to be piped.
    Stderr(Vec<u8>),
    /// Nothing has come for a moment.
    Quiet,
}

pub struct Exit {
    pub status: ExitStatus,
    /// Whether this process was told to stop meanwhile.
    pub was_interrupted: bool,
}

/// Runs the command to its end. Its input is this process's own unless the command says otherwise.
pub fn follow_child(command: &mut Command, mut visit: impl FnMut(Activity)) -> Result<Exit> {
    let program = command.get_program().display().to_string();
    let failed = |cause: io::Error| error!(CommandFailed, "Cannot run {program}: {cause}");
    let interrupts = Interrupts::catch();
    let mut child = command.stdout(Stdio::piped()).spawn().map_err(failed)?;
    let (sender, chunks) = sync_channel(CHUNKS_AHEAD);
    child.stdout.take().into_iter().for_each(|pipe| forward(pipe, Activity::Stdout, sender.clone()));
    child.stderr.take().into_iter().for_each(|pipe| forward(pipe, Activity::Stderr, sender.clone()));
    drop(sender);

    let mut relay = Relay { interrupts, ctrl_c_at: None, was_interrupted: false };
    let mut patience = PATIENCE_AFTER_EXIT;
    loop {
        let status = child.try_wait().map_err(failed)?;
        relay.pass_on(Some(&child).filter(|_| status.is_none()));
        let asked_at = Instant::now();
        let received = chunks.recv_timeout(TICK);
        if status.is_some() {
            patience = patience.saturating_sub(asked_at.elapsed());
        }
        let is_drained = matches!(received, Err(RecvTimeoutError::Disconnected));
        visit(received.unwrap_or(Activity::Quiet));
        match status {
            Some(status) if is_drained || patience.is_zero() => {
                return Ok(Exit { status, was_interrupted: relay.was_interrupted });
            }
            None if is_drained => std::thread::sleep(TICK / 10),
            _ => {}
        }
    }
}

fn forward(mut pipe: impl Read + Send + 'static, wrap: fn(Vec<u8>) -> Activity, sender: SyncSender<Activity>) {
    std::thread::spawn(move || {
        let mut buffer = vec![0; CHUNK_BYTES];
        loop {
            match pipe.read(&mut buffer) {
                Err(cause) if cause.kind() == ErrorKind::Interrupted => {}
                Ok(length @ 1..) if sender.send(wrap(buffer[..length].into())).is_ok() => {}
                _ => return,
            }
        }
    });
}

struct Relay {
    interrupts: Interrupts,
    /// When a Ctrl-C came that the child has probably heard itself.
    ctrl_c_at: Option<Instant>,
    was_interrupted: bool,
}

impl Relay {
    /// `child` is `None` once it has been waited for, as its id may then be another's.
    fn pass_on(&mut self, child: Option<&Child>) {
        let mut signal = self.interrupts.take();
        self.was_interrupted |= signal.is_some();
        let has_terminal = || io::stdin().is_terminal() || io::stdout().is_terminal() || io::stderr().is_terminal();
        if signal.take_if(|signal| *signal == SIGINT && has_terminal()).is_some() {
            self.ctrl_c_at.get_or_insert_with(Instant::now);
        }
        let overdue = self.ctrl_c_at.take_if(|at| at.elapsed() >= GRACE_AFTER_CTRL_C).map(|_| SIGINT);
        if let Some((child, signal)) = child.zip(signal.or(overdue)) {
            signal_process(child.id(), signal);
        }
    }
}
