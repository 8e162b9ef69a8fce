//! `retread` alone: what the agent last did here.

use serde::Serialize;

use super::sessions::{self, Filter, ListedSession};
use super::{Scope, summary};
use crate::Result;
use crate::questions::Summary;

const MOST_RECENT: usize = 5;

#[derive(Serialize)]
pub struct Home {
    /// Null if no session is stored.
    pub summary: Option<Summary>,
    /// Newest first, without subagents.
    pub sessions: Vec<ListedSession>,
    #[serde(skip)]
    pub older: usize,
}

/// The latest run becomes the session in use, unless the scope names another.
pub fn home(scope: &Scope) -> Result<Home> {
    let mut sessions = sessions::list(scope, &Filter::default())?;
    sessions.retain(|listed| listed.depth == 0);
    // An agent that was opened and closed again leaves a session in which nothing was asked.
    let latest = sessions.iter().position(|listed| listed.agent.is_none() || listed.title.is_some()).unwrap_or(0);
    let session = scope.session.clone().or(sessions.get(latest).map(|listed| listed.session.session_id.to_string()));
    // A store that cannot be written is still shown.
    if let (None, Some(session)) = (&scope.session, &session)
        && !sessions[latest].is_in_use
        && sessions::choose(scope, session).is_ok()
    {
        sessions.iter_mut().enumerate().for_each(|(place, listed)| listed.is_in_use = place == latest);
    }
    let scope = Scope { session, ..scope.clone() };
    let summary = scope.session.as_ref().map(|_| summary::summary(&scope, &scope.timeline()?)).transpose()?;
    let older = sessions.drain(MOST_RECENT.min(sessions.len())..).count();
    Ok(Home { summary, sessions, older })
}
