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
mod tree;

use std::sync::Arc;

use parking_lot::Mutex;
use serde::Serialize;
use ts_rs::TS;

pub use self::forks::Forked;
use crate::ops::Scope;
use crate::ops::track::{Mark, Tracks};
use crate::store::Store;
use crate::timeline::{Entry, Timeline};
use crate::value::Value;
use crate::{Result, bail};

pub struct Viewer {
    /// Its session is the one to open first.
    scope: Scope,
    tracks: Mutex<Tracks>,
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
    pub fn new(scope: Scope) -> Self {
        Self { scope, tracks: Mutex::default(), history: Mutex::default() }
    }

    fn scope(&self, session: Option<String>) -> Scope {
        Scope { session, ..self.scope.clone() }
    }

    pub(super) fn store(&self) -> &Store {
        &self.scope.project.store
    }

    /// With its cursor on that step. No step, or one past the end, is the latest.
    fn timeline(&self, session: &str, branch: &str, step: Option<usize>) -> Result<Timeline> {
        let mut timeline = Timeline::new(&self.scope.project);
        timeline.open(session, branch)?;
        if timeline.is_empty() {
            bail!(NotFound, "Session {session} not found");
        }
        timeline.move_to(step.unwrap_or(usize::MAX).min(timeline.len() - 1))?;
        Ok(timeline)
    }
}

impl From<Entry> for Row {
    fn from(Entry { index, branch, event, summary, .. }: Entry) -> Self {
        Self { index, branch, mark: Mark::of(&event), event, summary }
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
