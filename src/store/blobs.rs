//! File contents, stored once each, and caches of what they were read from.

use std::collections::HashSet;

use blake3::Hash;
use rusqlite::{OptionalExtension, params};

use super::codec::{checksum, compress, decompress};
use super::connection::damaged;
use super::{Reader, Writer};
use crate::Result;

const GENERATION: &str = "generation";

/// Content ready to be stored. Making one needs no store, so any thread can.
pub struct Blob {
    hash: Hash,
    data: Vec<u8>,
}

/// Changes whenever blobs are deleted. What was learnt about stored blobs holds only within one generation.
pub type Generation = u64;

impl Blob {
    pub fn new(hash: Hash, content: &[u8]) -> Result<Self> {
        Ok(Self { hash, data: compress(content)? })
    }
}

impl Reader<'_> {
    pub fn has_blob(&self, hash: &Hash) -> Result<bool> {
        Ok(self.sql.prepare_cached("SELECT 1 FROM blobs WHERE hash = ?1")?.exists([hash.as_bytes()])?)
    }

    pub fn blob(&self, hash: &Hash) -> Result<Vec<u8>> {
        let mut select = self.sql.prepare_cached("SELECT data FROM blobs WHERE hash = ?1")?;
        let content =
            select.query_row([hash.as_bytes()], |row| Ok(decompress(row.get_ref(0)?.as_blob()?).ok())).optional()?;
        let content = content.flatten().filter(|content| blake3::hash(content) == *hash);
        content.ok_or_else(|| damaged(format_args!("the file content {hash} is missing or fails its checksum")))
    }

    /// `None` before the first blob.
    pub fn generation(&self) -> Result<Option<Generation>> {
        self.record("", GENERATION, "")
    }

    /// A damaged cache is no cache.
    pub fn cached(&self, key: &str) -> Result<Option<Vec<u8>>> {
        let mut select = self.sql.prepare_cached("SELECT checksum, data FROM caches WHERE key = ?1")?;
        let found: Option<(i64, Vec<u8>)> = select.query_row([key], |row| row.try_into()).optional()?;
        let sound = found.filter(|(stored, data)| *stored == checksum(&[], &[key.as_bytes(), data]));
        sound.map(|(_, data)| decompress(&data)).transpose()
    }
}

impl Writer<'_> {
    pub fn put_blob(&mut self, Blob { hash, data }: &Blob) -> Result<()> {
        let insert = "INSERT OR IGNORE INTO blobs (hash, data) VALUES (?1, ?2)";
        self.sql.prepare_cached(insert)?.execute(params![hash.as_bytes(), data])?;
        Ok(())
    }

    pub fn put_cache(&mut self, key: &str, content: &[u8]) -> Result<()> {
        let data = compress(content)?;
        let values = params![key, checksum(&[], &[key.as_bytes(), &data]), data];
        self.sql.prepare_cached("INSERT OR REPLACE INTO caches VALUES (?1, ?2, ?3)")?.execute(values)?;
        Ok(())
    }

    /// Drops every cache. Random, so that a store made anew does not repeat a number.
    pub fn start_generation(&mut self) -> Result<Generation> {
        let generation = fastrand::u64(..);
        self.sql.execute("DELETE FROM caches", [])?;
        self.put_record("", GENERATION, "", &generation).map(|()| generation)
    }

    /// Returns how many were deleted.
    pub fn delete_blobs_except(&mut self, kept: &HashSet<Hash>) -> Result<usize> {
        let mut select = self.sql.prepare("SELECT hash FROM blobs")?;
        let all: Vec<[u8; 32]> = select.query_map([], |row| row.get(0))?.collect::<rusqlite::Result<_>>()?;
        let mut deleted = 0;
        for hash in all.iter().filter(|hash| !kept.contains(&Hash::from_bytes(**hash))) {
            deleted += self.sql.prepare_cached("DELETE FROM blobs WHERE hash = ?1")?.execute([hash])?;
        }
        if deleted > 0 {
            self.start_generation()?;
        }
        Ok(deleted)
    }
}
