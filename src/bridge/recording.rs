//! Stores what a stream gives, on the store's writer thread, so that reading never waits for a commit.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::snapshots::Snapshots;
use super::{Header, Output};
use crate::agents::recorder::{Recorder, Run};
use crate::agents::{Agent, Role, Source};
use crate::project::Project;
use crate::store::{Meta, Writer, event};
use crate::time::Time;
use crate::value::shorten;
use crate::{Error, Result};

const SUMMARY_CHARS: usize = 120;

/// Where a stream is recorded.
#[derive(Debug, Clone, Default)]
pub struct Target {
    /// `None` is the agent's own id for the run, which an import of its transcript also takes.
    pub session: Option<String>,
    /// `None` is `main`, or the branch that a what-if named in the environment.
    pub branch: Option<String>,
}

/// It adds no checkpoint before the stream's header or first message, and none if recording is disabled.
pub struct Recording {
    project: Project,
    target: Target,
    begun: Option<(String, Arc<Mutex<Recorder>>)>,
    snapshots: Snapshots,
    writes: usize,
    /// Nothing is written after a failure: the session stays a true start of the run, which an import can complete.
    failure: Arc<OnceLock<Error>>,
}

impl Recording {
    pub fn new(project: &Project, target: Target) -> Self {
        let snapshots = Snapshots::new(&project.store);
        Self { project: project.clone(), target, begun: None, snapshots, writes: 0, failure: Arc::default() }
    }

    /// Snapshots `folder` now, so call it before the agent starts, and again whenever a tool ends.
    pub fn keep_files(&mut self, folder: PathBuf) {
        if self.project.config.enabled {
            self.snapshots.start(folder, self.target.session.as_deref());
        }
    }

    /// Whether it has yet to begin, and will then take the agent's own id.
    pub fn awaits_id(&self) -> bool {
        self.project.config.enabled && self.begun.is_none() && self.target.session.is_none()
    }

    /// Known once something has been recorded.
    pub fn session(&self) -> Option<&str> {
        self.begun.as_ref().map(|(session, _)| session.as_str())
    }

    /// How many writes it has queued in all.
    pub fn writes(&self) -> usize {
        self.writes
    }

    pub fn take(&mut self, output: Output) {
        match output {
            Output::Header(header) => self.begin(Some(header)),
            Output::Message(item) => {
                self.begin(None);
                let files = self.snapshots.for_message(item.message.role == Role::ToolResult);
                self.write(move |recorder, tx| recorder.append(tx, *item, files).map(drop));
            }
            Output::ToolEnded => {
                self.begin(None);
                self.snapshots.after_tool();
            }
            Output::Failure(reason) => self.mark(event::ERROR, reason),
            Output::Event(_) | Output::Text(_) | Output::ToolStarted(_) => {}
        }
    }

    /// Adds a checkpoint with the files as they are and no message, such as an ERROR for an agent that was killed.
    pub fn mark(&mut self, event: &str, summary: &str) {
        self.begin(None);
        let (meta, files) = (Meta::with_summary(event, &shorten(summary, SUMMARY_CHARS)), self.snapshots.now());
        self.write(move |recorder, tx| recorder.mark(tx, meta, files).map(drop));
    }

    /// What has gone wrong with snapshots since the last call. None of it stops the recording.
    pub fn take_warnings(&mut self) -> Vec<String> {
        self.snapshots.take_warnings()
    }

    /// Waits until all is committed. An error is why the recording stopped early.
    pub fn flush(&self) -> Result<()> {
        self.project.store.flush();
        self.outcome()()
    }

    /// Like [`Recording::flush`], for a caller that waits its turn on the writer thread instead.
    pub fn outcome(&self) -> impl FnOnce() -> Result<()> + Send + use<> {
        let failure = self.failure.clone();
        move || failure.get().cloned().map_or(Ok(()), Err)
    }

    fn begin(&mut self, header: Option<Header>) {
        if self.begun.is_some() || !self.project.config.enabled {
            return;
        }
        let unknown = Header { agent: Agent::Pi, session: None, cwd: None, model: None, started_at: None };
        let Header { agent, session, cwd, model, started_at } = header.unwrap_or(unknown);
        let Target { session: chosen, branch } = self.target.clone();
        let session = chosen.or(session).unwrap_or_else(made_up_session);
        let files = self.snapshots.hand_over(&session);
        let (source, started_at) = (Source::new(agent, None), started_at.or_else(|| Some(Time::now())));
        let recorder = Recorder::new(Run { session: session.clone(), branch, source, cwd, model, started_at });
        self.begun = Some((session, Arc::new(Mutex::new(recorder))));
        self.write(move |recorder, tx| recorder.begin(tx, files).map(drop));
    }

    fn write(&mut self, work: impl FnOnce(&mut Recorder, &mut Writer) -> Result<()> + Send + 'static) {
        let Some((_, recorder)) = self.begun.clone().filter(|_| self.failure.get().is_none()) else { return };
        self.writes += 1;
        let (before, after) = (self.failure.clone(), self.failure.clone());
        self.project.store.enqueue(
            // The rest of a batch runs before any of it is reported, so a failure is noted at once.
            move |tx| match before.get() {
                Some(_) => Ok(()),
                None => work(&mut recorder.lock(), tx).inspect_err(|error| _ = before.set(error.clone())),
            },
            move |committed| _ = committed.map_err(|error| after.set(error)),
        );
    }
}

pub(super) fn made_up_session() -> String {
    format!("run-{:012x}", fastrand::u64(..1 << 48))
}
