//! File contents, stored once each, and caches of what they were read from.

use blake3::Hash;
use rusqlite::{OptionalExtension, params};

use super::codec::{checksum, compress, decompress};
use super::delta::{self, Assembly};
use super::failures::damaged;
use super::{Reader, Writer};
use crate::Result;

const GENERATION: &str = "generation";
/// What reading costs, in bytes of content: each delta on the way, and each stretch followed through one.
const DELTA_COST: i64 = 256;
const PIECE_COST: i64 = 8;
/// The first byte of a stored delta.
const PLAIN: u8 = 0;
const COMPRESSED: u8 = 1;

/// Content ready to be stored.
pub struct Blob {
    hash: Hash,
    data: Vec<u8>,
    /// For a delta.
    link: Option<Link>,
}

/// A delta's base, and the sums over its chain.
struct Link {
    base: Hash,
    pieces: i64,
    cost: i64,
}

/// Changes whenever blobs are deleted. What was learnt about stored blobs holds only within one generation.
pub type Generation = u64;

impl Blob {
    /// Needs no store, so any thread can make one.
    pub fn new(hash: Hash, content: &[u8]) -> Result<Self> {
        Ok(Self { hash, data: compress(content)?, link: None })
    }
}

impl Reader<'_> {
    pub fn has_blob(&self, hash: &Hash) -> Result<bool> {
        Ok(self.blob_number(hash)?.is_some())
    }

    /// `None` if the content is stored already. `previous` is what the same file held before, if that is known.
    pub fn pack_blob(&self, hash: Hash, content: &[u8], previous: Option<Hash>) -> Result<Option<Blob>> {
        if self.has_blob(&hash)? {
            return Ok(None);
        }
        let delta = previous.and_then(|previous| self.as_delta(hash, content, previous));
        delta.map_or_else(|| Blob::new(hash, content), Ok).map(Some)
    }

    /// `None` where a whole copy is better: little is shared, the chain has grown costly, or the base is damaged.
    fn as_delta(&self, hash: Hash, content: &[u8], base: Hash) -> Option<Blob> {
        let mut select = self.sql.prepare_cached("SELECT pieces, cost FROM deltas WHERE blob = ?1").ok()?;
        let so_far = select.query_row([self.blob_number(&base).ok()??], |row| row.try_into()).optional().ok()?;
        let (pieces, cost): (i64, i64) = so_far.unwrap_or((1, 0));
        let cost = cost.saturating_add(pieces.saturating_mul(PIECE_COST)).saturating_add(DELTA_COST);
        if cost > 2 * content.len() as i64 {
            return None;
        }
        let delta = delta::encode(&self.blob(&base).ok()?, content);
        if delta.bytes.len() > content.len() / 2 {
            return None;
        }
        let compressed = compress(&delta.bytes).ok()?;
        let (mark, bytes) =
            if compressed.len() < delta.bytes.len() { (COMPRESSED, &compressed) } else { (PLAIN, &delta.bytes) };
        let link = Link { base, pieces: pieces + delta.copies as i64 - 1, cost: cost + delta.bytes.len() as i64 };
        Some(Blob { hash, data: [&[mark], &bytes[..]].concat(), link: Some(link) })
    }

    pub fn blob(&self, hash: &Hash) -> Result<Vec<u8>> {
        let content = self.blob_number(hash)?.map(|number| self.assemble(number)).transpose()?.flatten();
        let content = content.filter(|content| blake3::hash(content) == *hash);
        content.ok_or_else(|| damaged(format_args!("the file content {hash} is missing or fails its checksum")))
    }

    fn assemble(&self, mut number: i64) -> Result<Option<Vec<u8>>> {
        let mut select =
            self.sql.prepare_cached("SELECT data, base FROM blobs LEFT JOIN deltas ON blob = id WHERE id = ?1")?;
        let mut assembly: Option<Assembly> = None;
        loop {
            let mut rows = select.query([number])?;
            let Some(row) = rows.next()? else { return Ok(None) };
            let data = row.get_ref(0)?.as_blob().unwrap_or_default();
            let Some(base) = row.get::<_, Option<i64>>(1)? else {
                let Ok(whole) = decompress(data) else { return Ok(None) };
                return Ok(match assembly {
                    Some(assembly) => assembly.finish(&whole),
                    None => Some(whole),
                });
            };
            let delta = match data {
                [PLAIN, bytes @ ..] => bytes.to_vec(),
                [COMPRESSED, frames @ ..] => decompress(frames).unwrap_or_default(),
                _ => return Ok(None),
            };
            assembly = assembly.or_else(|| Assembly::begin(&delta));
            // A base is older than its delta, so damage cannot make a circle.
            if base >= number || assembly.as_mut().and_then(|assembly| assembly.pass(&delta)).is_none() {
                return Ok(None);
            }
            number = base;
        }
    }

    fn blob_number(&self, hash: &Hash) -> Result<Option<i64>> {
        let mut select = self.sql.prepare_cached("SELECT id FROM blobs WHERE hash = ?1")?;
        Ok(select.query_row([hash.as_bytes()], |row| row.get(0)).optional()?)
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
    /// A delta whose base was deleted meanwhile is left out. Its maker notices by the [`Generation`].
    pub fn put_blob(&mut self, Blob { hash, data, link }: &Blob) -> Result<()> {
        let base = match link {
            Some(link) => match self.blob_number(&link.base)? {
                Some(number) => Some((number, link)),
                None => return Ok(()),
            },
            None => None,
        };
        let insert = "INSERT OR IGNORE INTO blobs (hash, data) VALUES (?1, ?2)";
        let is_new = self.sql.prepare_cached(insert)?.execute(params![hash.as_bytes(), data])? > 0;
        if is_new && let Some((base, link)) = base {
            let values = [self.sql.last_insert_rowid(), base, link.pieces, link.cost];
            self.sql.prepare_cached("INSERT INTO deltas VALUES (?1, ?2, ?3, ?4)")?.execute(values)?;
        }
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

    /// Deletes the blob unless a manifest or a delta needs it, and then its base likewise. Returns how many went.
    pub(super) fn delete_blob_if_unused(&mut self, number: i64) -> Result<usize> {
        let delete = "DELETE FROM blobs WHERE id = ?1 AND NOT EXISTS (SELECT 1 FROM uses WHERE blob = ?1)
                      AND NOT EXISTS (SELECT 1 FROM deltas WHERE base = ?1)";
        let (mut next, mut deleted) = (Some(number), 0);
        while let Some(number) = next
            && self.sql.prepare_cached(delete)?.execute([number])? > 0
        {
            deleted += 1;
            let mut unlink = self.sql.prepare_cached("DELETE FROM deltas WHERE blob = ?1 RETURNING base")?;
            next = unlink.query_row([number], |row| row.get(0)).optional()?;
        }
        Ok(deleted)
    }
}
