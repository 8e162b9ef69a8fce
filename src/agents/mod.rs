//! Agents' transcripts, read into one message model and stored as runs.

pub mod claude;
mod conversation;
pub mod crew;
mod discover;
mod live;
mod merge;
mod message;
mod pi;
mod read;
pub mod recorder;
mod summary;
mod transcript;
mod waiting;

use std::path::Path;

use serde::Serialize;

pub use conversation::Conversation;
pub use discover::project_runs;
pub use merge::merge;
pub use message::{Message, Role, ToolCall, Usage};
pub use pi::{LiveSession, retold};
pub use read::read;
pub use transcript::{Agent, Item, Skipped, Source, Transcript};

use crate::project::Project;
use crate::{Result, bail};

/// Reading takes about this share of an import's time.
const READING_SHARE: f64 = 0.3;

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Imported {
    pub session_id: String,
    pub checkpoints: usize,
    pub added: usize,
    pub skipped: Vec<Skipped>,
}

/// Imports a transcript in one transaction. `progress` hears what share is done.
pub fn import(project: &Project, path: &Path, progress: &mut dyn FnMut(f64)) -> Result<Imported> {
    if !project.config.enabled {
        bail!(Disabled, "Nothing was imported: timeTravel.enabled is false");
    }
    if path.is_dir() || path.ends_with("manifest.json") {
        return crew::import(project, path, progress);
    }
    let transcript = read(path, |read| progress(read * READING_SHARE))?;
    project
        .store
        .write(|tx| merge(tx, transcript, &mut |written| progress(READING_SHARE + written * (1.0 - READING_SHARE))))
}
