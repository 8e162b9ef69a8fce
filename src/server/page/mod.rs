//! What the page is told. Each answer is bounded by what a screen shows, however long the run.

mod chart;
mod compare;
mod conversation;
mod diff;
mod files;
mod forks;
mod markdown;
mod questions;
mod sessions;
mod step;
mod track;
mod tree;

use std::sync::Arc;

use parking_lot::Mutex;
use serde::Serialize;
use ts_rs::TS;

pub use self::forks::Forked;
use crate::project::Project;
use crate::store::{Checkpoint, Store, event};
use crate::timeline::{Timeline, summarize};
use crate::value::Value;
use crate::{Result, bail};

pub struct Viewer {
    project: Project,
    /// The session to open first, if the user named one.
    session: Option<String>,
    tracks: Mutex<track::Tracks>,
    history: Mutex<Option<questions::KnownHistory>>,
}

/// What the page gets from each address under `/api/`.
#[derive(TS)]
#[ts(rename_all = "kebab-case")]
pub struct Answers {
    pub start: Option<sessions::Place>,
    pub sessions: sessions::Sessions,
    pub run: sessions::Run,
    pub rows: Vec<sessions::TimedRow>,
    pub chart: chart::Chart,
    pub readings: Vec<(String, String)>,
    pub step: step::Step,
    pub message: conversation::Message,
    pub history: questions::History,
    pub file: files::FileView,
    pub search: questions::Found,
    pub comparison: compare::Comparison,
    pub compared_file: files::FileView,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, TS)]
#[serde(rename_all = "lowercase")]
enum Mark {
    Decision,
    Error,
}

/// A checkpoint in a list.
#[derive(Serialize, TS)]
struct Row {
    index: usize,
    branch: Arc<str>,
    event: String,
    summary: String,
    mark: Option<Mark>,
}

impl Viewer {
    pub fn new(project: Project, session: Option<String>) -> Self {
        Self { project, session, tracks: Mutex::default(), history: Mutex::default() }
    }

    pub(super) fn store(&self) -> &Store {
        &self.project.store
    }

    /// With its cursor on that step. No step, or one past the end, is the latest.
    fn timeline(&self, session: &str, branch: &str, step: Option<usize>) -> Result<Timeline> {
        let mut timeline = Timeline::new(&self.project);
        timeline.open(session, branch)?;
        if timeline.is_empty() {
            bail!(NotFound, "Session {session} not found");
        }
        timeline.move_to(step.unwrap_or(usize::MAX).min(timeline.len() - 1))?;
        Ok(timeline)
    }
}

impl Mark {
    fn of(event: &str) -> Option<Self> {
        match event {
            event::DECISION => Some(Self::Decision),
            event::ERROR => Some(Self::Error),
            _ => None,
        }
    }
}

impl From<&Checkpoint> for Row {
    fn from(Checkpoint { index, branch, meta, .. }: &Checkpoint) -> Self {
        let (summary, mark) = (summarize(meta), Mark::of(&meta.event));
        Self { index: *index, branch: branch.clone(), event: meta.event.clone(), summary, mark }
    }
}

/// At most about that many bytes of the text, ending in `…` if there is more.
fn clip(text: &str, bytes: usize) -> String {
    if text.len() <= bytes { text.into() } else { format!("{}…", &text[..text.floor_char_boundary(bytes)]) }
}

/// The text in a field of an object.
fn text_at(holder: &Value, name: &str) -> String {
    holder.field(name).unwrap_or_default().as_str().unwrap_or_default().into()
}
