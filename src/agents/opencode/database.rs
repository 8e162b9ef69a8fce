//! opencode's own database. It also holds credentials, so it is never copied, and only the session tables are read.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::{Connection, OpenFlags, Params};
use xxhash_rust::xxh3::xxh3_64;

use super::{About, Row};
use crate::{Error, Result, bail, error};

const PATIENCE: Duration = Duration::from_secs(5);

/// The queries for the tables of 1.x, or of 2.
struct Generation {
    table: &'static str,
    sessions: &'static str,
    /// Changes whenever a session's last messages do.
    stamp: &'static str,
    messages: &'static str,
    parts: Option<&'static str>,
}

static GENERATIONS: [Generation; 2] = [
    Generation {
        table: "session",
        sessions: "SELECT id, project_id, directory, title, parent_id, NULL, time_created, time_updated FROM session",
        stamp: "SELECT id || time_updated || (SELECT total(time_updated) FROM part WHERE message_id = message.id)
                FROM message WHERE session_id = ?1 ORDER BY time_created DESC LIMIT 3",
        messages: "SELECT id, NULL, data FROM message WHERE session_id = ?1 ORDER BY time_created, id",
        parts: Some("SELECT data FROM part WHERE message_id = ?1 ORDER BY id"),
    },
    Generation {
        table: "session_v2",
        sessions: "SELECT id, project_id, directory, title, parent_id, fork_session_id, time_created, time_updated
                   FROM session_v2",
        stamp: "SELECT id || time_updated FROM session_message WHERE session_id = ?1 ORDER BY seq DESC LIMIT 3",
        messages: "SELECT id, type, data FROM session_message WHERE session_id = ?1 ORDER BY seq",
        parts: None,
    },
];

/// As it was at one moment, whatever a running opencode writes meanwhile.
pub(super) struct Database {
    connection: Connection,
    path: PathBuf,
    sessions: HashMap<String, Session>,
}

struct Session {
    about: About,
    updated: i64,
    generation: &'static Generation,
}

impl Database {
    pub fn open(path: &Path) -> Result<Self> {
        let connect = || {
            let connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
            connection.busy_timeout(PATIENCE)?;
            connection.execute_batch("BEGIN").map(|()| connection)
        };
        let connection = connect().map_err(|cause| unreadable(path, cause))?;
        let mut database = Self { connection, path: path.into(), sessions: HashMap::new() };
        let tables: Vec<String> = database.all("SELECT name FROM sqlite_schema", [], |row| row.get(0))?;
        let present = Vec::from_iter(GENERATIONS.iter().filter(|it| tables.iter().any(|table| table == it.table)));
        let is_unknown = |table: &String| table.starts_with("session_v") && !table.starts_with("session_v2");
        if present.is_empty() || tables.iter().any(is_unknown) {
            bail!(InvalidTranscript, "{} is no database of opencode 1 or 2", path.display());
        }
        for generation in present {
            let listed = database.all(generation.sessions, [], |row| {
                let about = About {
                    id: row.get(0)?,
                    project: row.get(1)?,
                    directory: row.get(2)?,
                    title: row.get(3)?,
                    parent: row.get(4)?,
                    forked_from: row.get(5)?,
                    created: row.get(6)?,
                };
                Ok(Session { about, updated: row.get(7)?, generation })
            })?;
            // Version 2 copies the sessions of 1.x, and either may go on with one.
            for session in listed {
                if database.sessions.get(&session.about.id).is_none_or(|known| known.updated <= session.updated) {
                    database.sessions.insert(session.about.id.clone(), session);
                }
            }
        }
        Ok(database)
    }

    /// The sessions that have a message and are no subagent's, oldest first. A stamp covers their subagents too.
    pub fn stamped(&self, root: Option<&Path>) -> Result<Vec<(About, u64)>> {
        let mut stamps: HashMap<&str, u64> = HashMap::new();
        for session in self.sessions.values() {
            let head = self.ancestry(session).last().unwrap_or(session);
            if root.is_none_or(|root| Path::new(&head.about.directory).starts_with(root)) {
                for last in self.all::<String>(session.generation.stamp, [&session.about.id], |row| row.get(0))? {
                    let stamp = stamps.entry(&head.about.id).or_default();
                    *stamp = stamp.wrapping_add(xxh3_64(format!("{last} {}", session.updated).as_bytes()));
                }
            }
        }
        let mut found = Vec::from_iter(stamps.into_iter().map(|(id, stamp)| (self.sessions[id].about.clone(), stamp)));
        found.sort_by_key(|(about, _)| about.created);
        Ok(found)
    }

    /// The session, and then its subagents.
    pub fn family(&self, id: &str) -> Result<Vec<(About, Vec<Row>)>> {
        if !self.sessions.contains_key(id) {
            bail!(NotFound, "{} has no session {id}", self.path.display());
        }
        let is_member = |session: &&Session| self.ancestry(session).any(|it| it.about.id == id);
        let mut members = Vec::from_iter(self.sessions.values().filter(is_member));
        members.sort_by_key(|session| (session.about.id != id, session.about.created));
        members.into_iter().map(|session| Ok((session.about.clone(), self.rows(session)?))).collect()
    }

    fn rows(&self, Session { about, generation, .. }: &Session) -> Result<Vec<Row>> {
        // Damage costs one message, so bytes that are no text must not fail the query.
        let text = |row: &rusqlite::Row, column| {
            Ok(str::from_utf8(row.get_ref(column)?.as_bytes().unwrap_or_default()).unwrap_or_default().to_owned())
        };
        let mut rows = self.all(generation.messages, [&about.id], |row| {
            Ok(Row { id: row.get(0)?, kind: row.get(1)?, info: text(row, 2)?, parts: Vec::new() })
        })?;
        if let Some(parts) = generation.parts {
            for row in &mut rows {
                row.parts = self.all(parts, [&row.id], |part| text(part, 0))?;
            }
        }
        Ok(rows)
    }

    fn ancestry<'a>(&'a self, session: &'a Session) -> impl Iterator<Item = &'a Session> {
        let parent = |child: &&Session| self.sessions.get(child.about.parent.as_ref()?);
        std::iter::successors(Some(session), parent).take(self.sessions.len())
    }

    fn all<T>(
        &self,
        query: &str,
        parameters: impl Params,
        read: impl FnMut(&rusqlite::Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        let rows = self.connection.prepare_cached(query).and_then(|mut it| it.query_map(parameters, read)?.collect());
        rows.map_err(|cause| unreadable(&self.path, cause))
    }
}

fn unreadable(path: &Path, cause: rusqlite::Error) -> Error {
    error!(InvalidTranscript, "{} cannot be read as a database of opencode: {cause}", path.display())
}
