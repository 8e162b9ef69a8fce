//! Everything that a user can ask: a typed request to a typed answer. No operation knows which front end asks.

pub mod files;

use std::path::PathBuf;

use crate::Result;
use crate::project::Project;
use crate::timeline::Timeline;

/// Where a request is made.
#[derive(Clone)]
pub struct Scope {
    pub project: Project,
    /// What relative paths start from.
    pub cwd: PathBuf,
    /// A session's id or the start of one. `None` is the session in use.
    pub session: Option<String>,
}

impl Scope {
    /// The session's timeline, where the last command left it.
    pub fn timeline(&self) -> Result<Timeline> {
        Timeline::resume(&self.project, self.session.as_deref())
    }
}
