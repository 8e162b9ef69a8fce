//! The earlier messages of a pi session that a command takes up again. pi's stream does not repeat them.

use std::path::{Path, PathBuf};

use super::Header;
use crate::Result;
use crate::agents::{self, Agent};
use crate::project::Project;
use crate::time::Time;

/// A command, as of the moment that it was started.
pub struct Launch<'a> {
    pub words: &'a [String],
    pub cwd: PathBuf,
    pub at: Time,
}

impl Launch<'_> {
    /// Imports the session's file if the header is of a session with a past.
    pub fn import_history(&self, project: &Project, header: &Header) -> Result<()> {
        let has_past = header.started_at.is_some_and(|start| start < self.at) || self.value_of("--fork").is_some();
        let Some(id) = header.session.as_ref().filter(|_| header.agent == Agent::Pi && has_past) else { return Ok(()) };
        let ending = format!("_{id}.jsonl");
        let is_named = |path: &PathBuf| path.to_string_lossy().ends_with(&ending);
        let holds_it = |path: &PathBuf| agents::read(path, drop).is_ok_and(|read| read.session_id == *id);
        let file = (self.value_of("--session").filter(holds_it))
            .or_else(|| files_in(&self.value_of("--session-dir")?).find(is_named))
            .or_else(|| agents::project_runs(&project.root).into_iter().find(is_named));
        file.map_or(Ok(()), |file| agents::import(project, &file, &mut drop).map(drop))
    }

    /// The word after an option, as a path.
    fn value_of(&self, option: &str) -> Option<PathBuf> {
        self.words.iter().skip_while(|word| *word != option).nth(1).map(|word| self.cwd.join(word))
    }
}

fn files_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path())
}
