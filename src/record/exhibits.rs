//! Keeps the evidence of files that a transcript has beside its messages, since agents delete their transcripts.

use std::collections::BTreeMap;
use std::fs;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::Result;
use crate::agents::Exhibits;
use crate::store::{Reader, Writer};
use crate::value::Value;

const RECORD: &str = "exhibits";
/// The key of a hash of their keys.
const STAMP: &str = "stamp";
const LARGEST_FILE: u64 = 4 << 20;

impl Exhibits {
    pub fn load(db: &Reader, session: &str) -> Result<Self> {
        Ok(Self { values: db.record(session, RECORD, "")?.unwrap_or_default(), files: Vec::new() })
    }

    /// Changes when the session gains one.
    pub fn stamp(db: &Reader, session: &str) -> Result<Option<u64>> {
        db.record(session, RECORD, STAMP)
    }

    /// Adds them to those that the session has: a file that one was read from may be gone by now.
    pub fn save(&self, tx: &mut Writer, session: &str) -> Result<()> {
        if self.values.is_empty() {
            return Ok(());
        }
        let stored = Self::stamp(tx, session)?;
        let mut values = if stored.is_some() { Self::load(tx, session)?.values } else { BTreeMap::new() };
        values.extend(self.values.clone());
        for (key, file) in &self.files {
            if !values.contains_key(key)
                && fs::symlink_metadata(file).is_ok_and(|it| it.is_file() && it.len() <= LARGEST_FILE)
                && let Ok(text) = fs::read_to_string(file)
            {
                values.insert(key.clone(), Value::of(&text));
            }
        }
        let stamp = values.keys().fold(0, |seed, key| xxh3_64_with_seed(key.as_bytes(), seed));
        if stored != Some(stamp) {
            tx.put_record(session, RECORD, "", &values)?;
            tx.put_record(session, RECORD, STAMP, &stamp)?;
        }
        Ok(())
    }
}
