//! Everything that a user can ask: a typed request to a typed answer. No operation knows which front end asks.

pub mod checkpoints;
pub mod conversation;
pub mod files;
pub mod for_model;
pub mod home;
pub mod hooks;
pub mod import;
pub mod navigate;
pub mod questions;
pub mod record;
pub mod search;
pub mod sessions;
pub mod share;
pub mod show;
pub mod store;
pub mod summary;
pub mod track;
pub mod transcript;
pub mod whatif;

use std::iter::once;
use std::path::PathBuf;

use itertools::Itertools;

use crate::Result;
use crate::platform::shell_word;
use crate::project::Project;
use crate::timeline::{Timeline, choose_session, use_session};

/// Where a request is made.
#[derive(Clone)]
pub struct Scope {
    pub project: Project,
    /// What relative paths start from.
    pub cwd: PathBuf,
    /// A session's id or the start of one. `None` is the session in use.
    pub session: Option<String>,
    /// What the person types in place of `retread`, inside an agent.
    pub typed_as: Option<String>,
}

impl Scope {
    pub fn new(project: Project, cwd: PathBuf) -> Self {
        Self { project, cwd, session: None, typed_as: None }
    }

    /// The start of a command line that finds this store and that session, whichever is in use by then.
    pub fn command(&self, session: &str) -> String {
        format!("{} --session {}", self.command_on_store(), shell_word(session))
    }

    /// For a command that names a checkpoint by its id, which needs no session.
    pub fn command_on_store(&self) -> String {
        let in_shell = || {
            once("retread".into()).chain(self.project.store_options()).map(|it| shell_word(&it).to_string()).join(" ")
        };
        self.typed_as.clone().unwrap_or_else(in_shell)
    }

    /// The session's timeline, where the last command left it.
    pub fn timeline(&self) -> Result<Timeline> {
        self.bring_up_to_date();
        Timeline::resume(&self.project, self.session.as_deref())
    }

    /// Stores what the session's agent has written since its last hook or import. A store that cannot take it is still read.
    pub fn bring_up_to_date(&self) {
        let Self { project, session, .. } = self;
        if let Ok(session) = project.store.read(|db| choose_session(db, &project.worktree(), session.as_deref())) {
            let session = self.follow_adoption(&session).ok().flatten().unwrap_or(session);
            crate::record::bring_up_to_date(project, &session).ok();
            import::what_has_grown(self, &session).ok();
        }
    }

    /// Once the agent has carried on with an adopted what-if, that is the session in use.
    fn follow_adoption(&self, in_use: &str) -> Result<Option<String>> {
        let store = &self.project.store;
        let successor = if self.session.is_none() { crate::whatif::take_successor(store, in_use)? } else { None };
        if let Some(successor) = &successor {
            store.write(|tx| use_session(tx, &self.project.worktree(), successor))?;
        }
        Ok(successor)
    }

    /// The timeline with its cursor on that checkpoint, if one is named. The move is not remembered.
    pub fn timeline_at(&self, checkpoint: Option<&str>) -> Result<Timeline> {
        let timeline = self.timeline()?;
        match checkpoint {
            Some(name) => timeline.locate(name),
            None => Ok(timeline),
        }
    }

    /// This scope, and with `all_projects` one for each other project that has a store.
    pub fn reach(&self, all_projects: bool) -> Vec<Self> {
        let projects = if all_projects { self.project.with_all_others() } else { vec![self.project.clone()] };
        projects.into_iter().map(|project| Self { project, ..self.clone() }).collect()
    }

    /// The whole id of the session, if the request names one.
    pub fn named_session(&self) -> Result<Option<String>> {
        let Some(name) = &self.session else { return Ok(None) };
        self.project.store.read(|db| choose_session(db, &self.project.worktree(), Some(name))).map(Some)
    }
}
