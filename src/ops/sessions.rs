//! The stored sessions, and the one that commands use.

use serde::Serialize;

use super::Scope;
use crate::record::Source;
use crate::store::{MAIN, Reader, Session, event};
use crate::timeline::{choose_session, summarize, use_session};
use crate::{Result, error};

/// How far into a session its first decision is sought.
const TITLE_SEARCH_STEPS: usize = 20;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ListedSession {
    #[serde(flatten)]
    pub session: Session,
    /// What a worker or subagent is called. For any other, its first decision, which is an agent's first prompt.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub title: String,
    /// Whether an agent ran it, and not a program that uses the library.
    #[serde(skip)]
    pub is_of_agent: bool,
    /// The session that started it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent: Option<String>,
    /// The session whose first steps it shares.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub forked_from: Option<String>,
    #[serde(skip)]
    pub is_in_use: bool,
}

/// Oldest first.
pub fn list(scope: &Scope) -> Result<Vec<ListedSession>> {
    scope.project.store.read(|db| {
        let in_use = choose_session(db, &scope.project.worktree(), scope.session.as_deref()).unwrap_or_default();
        db.sessions()?.into_iter().map(|session| describe(db, session, &in_use)).collect()
    })
}

pub fn any(scope: &Scope) -> Result<bool> {
    Ok(!scope.project.store.read(|db| db.sessions())?.is_empty())
}

/// Makes the session with that id, or start of one, the one in use.
pub fn choose(scope: &Scope, name: &str) -> Result<Session> {
    let store = &scope.project.store;
    let id = store.read(|db| choose_session(db, &scope.project.worktree(), Some(name)))?;
    store.write(|tx| {
        use_session(tx, &scope.project.worktree(), &id)?;
        tx.find_session(&id)?.ok_or_else(|| error!(NotFound, "Session {id} not found"))
    })
}

fn describe(db: &Reader, session: Session, in_use: &str) -> Result<ListedSession> {
    let source = Source::of(db, &session.session_id)?;
    let title = match source.as_ref().and_then(|source| source.label.clone()) {
        Some(label) => label,
        None => first_decision(db, &session.session_id)?,
    };
    Ok(ListedSession {
        title,
        is_of_agent: source.is_some(),
        forked_from: source.as_ref().and_then(|source| source.forked_from.clone()),
        parent: source.and_then(|source| source.parent),
        is_in_use: *session.session_id == *in_use,
        session,
    })
}

fn first_decision(db: &Reader, session: &str) -> Result<String> {
    let first = db.checkpoints(&db.lineage(session, MAIN)?, 0..TITLE_SEARCH_STEPS)?;
    let decision = first.iter().find(|step| step.meta.event == event::DECISION);
    Ok(decision.map(|step| summarize(&step.meta)).unwrap_or_default())
}
