//! Small JSON documents beside the checkpoints: scenarios, cursors, where a session came from.
//!
//! A record goes when its session does. The session `""` holds the store's own.

use rusqlite::{Params, params};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::codec::checksum;
use super::failures::damaged;
use super::{Reader, Writer};
use crate::Result;
use crate::value::{from_json, to_json};

impl Reader<'_> {
    pub fn record<T: DeserializeOwned>(&self, session: &str, kind: &str, key: &str) -> Result<Option<T>> {
        Ok(self.select_records("WHERE session = ?1 AND kind = ?2 AND key = ?3", [session, kind, key])?.pop())
    }

    /// In the order first written.
    pub fn records<T: DeserializeOwned>(&self, session: &str, kind: &str) -> Result<Vec<T>> {
        self.select_records("WHERE session = ?1 AND kind = ?2 ORDER BY id", [session, kind])
    }

    /// Every session's records of that kind, each with its session, in the order first written. It leaves out
    /// damaged ones, so that one session's damage does not stop what is done to another.
    pub fn all_records<T: DeserializeOwned>(&self, kind: &str) -> Result<Vec<(String, T)>> {
        Ok(self.select_with_sessions("WHERE kind = ?1 ORDER BY id", [kind])?.into_iter().flatten().collect())
    }

    pub(super) fn select_records<T: DeserializeOwned>(&self, filter: &str, values: impl Params) -> Result<Vec<T>> {
        self.select_with_sessions(filter, values)?.into_iter().map(|found| Ok(found?.1)).collect()
    }

    fn select_with_sessions<T: DeserializeOwned>(
        &self,
        filter: &str,
        values: impl Params,
    ) -> Result<Vec<Result<(String, T)>>> {
        let select = format!("SELECT session, kind, key, value, checksum FROM records {filter}");
        let mut select = self.sql.prepare_cached(&select)?;
        let records = select.query_and_then(values, |row| {
            let (session, kind, key, value, stored): (String, String, String, String, i64) = row.try_into()?;
            if record_checksum([&session, &kind, &key, &value]) != stored {
                return Err(damaged(format_args!(
                    "the {kind} record {key:?} of session {session:?} fails its checksum"
                )));
            }
            Ok((session, from_json(&value).map_err(damaged)?))
        });
        Ok(records?.collect())
    }
}

impl Writer<'_> {
    pub fn put_record(&mut self, session: &str, kind: &str, key: &str, value: &impl Serialize) -> Result<()> {
        let value = to_json(value);
        let upsert = "INSERT INTO records (session, kind, key, checksum, value) VALUES (?1, ?2, ?3, ?4, ?5)
                      ON CONFLICT DO UPDATE SET checksum = ?4, value = ?5";
        let checksum = record_checksum([session, kind, key, &value]);
        self.sql.prepare_cached(upsert)?.execute(params![session, kind, key, checksum, value])?;
        Ok(())
    }

    pub fn delete_record(&mut self, session: &str, kind: &str, key: &str) -> Result<()> {
        let delete = "DELETE FROM records WHERE session = ?1 AND kind = ?2 AND key = ?3";
        self.sql.prepare_cached(delete)?.execute([session, kind, key])?;
        Ok(())
    }
}

pub(super) fn record_checksum(parts: [&str; 4]) -> i64 {
    checksum(&[], &parts.map(str::as_bytes))
}
