//! What is worked out from a session and kept, such as its search index. Each is a file that is safe to lose.
//!
//! They lie beside the database and not in it, so that making one never holds up a save.

use std::collections::HashSet;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

use super::{FILE_NAME, Store};
use crate::Result;

/// After the content: the stamp, then a checksum of both.
const TRAILER_BYTES: usize = 16;

impl Store {
    /// What `make` gave for that stamp, or gives now. It gets the content of an earlier stamp, to go on from.
    /// A store that cannot be written keeps nothing, and still answers.
    pub fn derived(
        &self,
        kind: &str,
        session: &str,
        stamp: u64,
        make: impl FnOnce(Option<Vec<u8>>) -> Result<Vec<u8>>,
    ) -> Result<Vec<u8>> {
        let Some(folder) = self.derived_folder() else { return make(None) };
        let file = folder.join(format!("{}.{kind}", stem_of(session)));
        let mut content = match read(&file) {
            Some((content, kept)) if kept == stamp => return Ok(content),
            earlier => make(earlier.map(|(content, _)| content))?,
        };
        let length = content.len();
        content.extend(stamp.to_le_bytes());
        content.extend(xxh3_64(&content).to_le_bytes());
        write(&folder, &file, &content).ok();
        content.truncate(length);
        Ok(content)
    }

    /// Deletes what was derived from sessions that are gone, since it tells of what they held.
    pub fn sweep_derived(&self) -> Result<()> {
        let Some(Ok(files)) = self.derived_folder().map(fs::read_dir) else { return Ok(()) };
        // Where damage hides the sessions, all goes.
        let heads = self.read(|db| db.heads()).unwrap_or_default();
        let stems: HashSet<_> = heads.iter().map(|head| stem_of(&head.session.session_id)).collect();
        for file in files.flatten().map(|file| file.path()) {
            if !stems.contains(&*file.file_stem().unwrap_or_default().to_string_lossy()) {
                fs::remove_file(file).ok();
            }
        }
        Ok(())
    }

    pub fn derived_bytes(&self) -> u64 {
        let files = self.derived_folder().into_iter().flat_map(fs::read_dir).flatten().flatten();
        files.filter_map(|file| Some(file.metadata().ok()?.len())).sum()
    }

    fn derived_folder(&self) -> Option<PathBuf> {
        Some(self.dir()?.join(format!("{FILE_NAME}-derived")))
    }
}

fn stem_of(session: &str) -> String {
    format!("{:032x}", xxh3_128(session.as_bytes()))
}

fn read(file: &Path) -> Option<(Vec<u8>, u64)> {
    let mut content = fs::read(file).ok()?;
    let (checked, checksum) = content.split_last_chunk()?;
    let stamp = u64::from_le_bytes(*checked.last_chunk()?);
    let is_sound = xxh3_64(checked) == u64::from_le_bytes(*checksum);
    content.truncate(content.len() - TRAILER_BYTES);
    is_sound.then_some((content, stamp))
}

/// Without a sync: the checksum tells what a power cut has left.
fn write(folder: &Path, file: &Path, bytes: &[u8]) -> std::io::Result<()> {
    if fs::create_dir(folder).is_ok() {
        crate::platform::make_folder_private(folder)?;
    }
    let mut new = tempfile::NamedTempFile::new_in(folder)?;
    new.write_all(bytes)?;
    new.persist(file).map(drop).map_err(|failed| failed.error)
}
