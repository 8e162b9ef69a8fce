//! Noticing that someone has committed to the store.

use std::time::{Duration, SystemTime};

use rusqlite::Connection;

use super::{FILE_NAME, Store, connection};
use crate::Result;

/// To a server. Its notifications would make every commit take turns, and do not pass a pooler.
const BETWEEN_QUESTIONS: Duration = Duration::from_millis(250);

/// Has a connection of its own, since SQLite counts the commits of every other one.
pub struct Watch {
    store: Store,
    sql: Option<Connection>,
    /// When the file was created, which tells it from a later one of the same name.
    born: Option<SystemTime>,
    version: Option<i64>,
}

impl Watch {
    pub fn new(store: &Store) -> Self {
        Self { store: store.clone(), sql: None, born: None, version: None }
    }

    /// Whether the store was written, created or deleted since the last call. It never creates one.
    pub fn has_changed(&mut self) -> Result<bool> {
        if let Some(server) = &self.store.0.server {
            std::thread::sleep(BETWEEN_QUESTIONS);
            let version = server.version()?;
            return Ok(std::mem::replace(&mut self.version, version) != version);
        }
        let Some(dir) = self.store.dir() else { return Ok(false) };
        let born = dir.join(FILE_NAME).metadata().ok().map(|file| file.created().unwrap_or(SystemTime::UNIX_EPOCH));
        let is_replaced = std::mem::replace(&mut self.born, born) != born;
        if is_replaced && self.sql.take().is_some() {
            // Its connections still read the file that was deleted.
            self.store.close();
        }
        if self.sql.is_none() {
            self.sql = connection::open(dir, self.store.0.durability)?;
        }
        let read = |sql: &Connection| sql.prepare_cached("PRAGMA data_version")?.query_row([], |row| row.get(0));
        let version = self.sql.as_ref().map(read).transpose()?;
        Ok(std::mem::replace(&mut self.version, version) != version || is_replaced)
    }
}
