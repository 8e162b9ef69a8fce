//! Turns a copy of one snapshot into a copy of another. Only what is as it was when written is kept.

use std::collections::{HashMap, HashSet};
use std::fs::{self, DirEntry};
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{Scratch, extras, is_folder, remove_entry};
use crate::store::Store;
use crate::workspace::intake::{Stamp, stamp};
use crate::workspace::{Entry, Files};
use crate::{IoContext, Result, platform};

/// A copy, and what it held before anything ran in it.
pub struct Reusable {
    pub scratch: Scratch,
    files: HashMap<PathBuf, (Entry, Stamp)>,
    fingerprints: Vec<(PathBuf, Option<u64>)>,
}

/// What a new filling of a copy need not write. Paths are from its root.
#[derive(Default)]
pub(super) struct Kept {
    /// Still in place.
    pub files: HashSet<PathBuf>,
    /// Each with the place that it waits in.
    pub folders: HashMap<PathBuf, PathBuf>,
}

impl Reusable {
    /// `scratch` is a new copy of `files`.
    pub fn new(scratch: Scratch, files: &Files) -> Result<Self> {
        Self::knowing(scratch, files, HashMap::new())
    }

    /// `known` are the fingerprints of folders that were kept.
    fn knowing(scratch: Scratch, files: &Files, known: HashMap<PathBuf, u64>) -> Result<Self> {
        let stamped = files.tree.entries()?.into_par_iter().filter_map(|(path, entry)| {
            let metadata = fs::symlink_metadata(path.under(&scratch.root)).ok().filter(|it| it.is_file())?;
            Some((path.as_str().into(), (entry, stamp(&metadata))))
        });
        let fingerprints = scratch.bulk.iter().map(|folder| {
            (folder.clone(), known.get(folder).copied().or_else(|| fingerprint(&scratch.root.join(folder))))
        });
        Ok(Self { files: stamped.collect(), fingerprints: fingerprints.collect(), scratch })
    }

    /// The arguments are those of [`Scratch::create`].
    pub fn refill(mut self, store: &Store, files: &Files, moment: &Files) -> Result<Self> {
        let root = &self.scratch.root;
        let is_intact = |folder: &Path| dunce::canonicalize(folder).is_ok_and(|real| real == folder);
        if files.workspace(store) != self.scratch.workspace || !is_intact(root) {
            return Self::new(Scratch::create(store, files, moment, self.scratch.fence.clone())?, files);
        }
        let (mut kept, aside) = (Kept::default(), self.scratch.beside("kept"));
        super::remove_folder(&aside);
        fs::create_dir(&aside).cannot("create", &aside)?;
        for (number, (folder, known)) in self.fingerprints.iter().enumerate() {
            let (from, to) = (root.join(folder), aside.join(number.to_string()));
            if known.is_some() && is_intact(&from) && fingerprint(&from) == *known && fs::rename(&from, &to).is_ok() {
                kept.folders.insert(folder.clone(), to);
            }
        }
        kept.files = self.prune(files)?;
        self.scratch.fill(store, files, moment, &kept)?;
        let known = self.fingerprints.into_iter().filter(|(folder, _)| kept.folders.contains_key(folder));
        Self::knowing(self.scratch, files, known.filter_map(|(folder, sum)| Some((folder, sum?))).collect())
    }

    /// Removes all but the folders of `wanted` and its files that are there untouched. Returns those files.
    fn prune(&self, wanted: &Files) -> Result<HashSet<PathBuf>> {
        let wanted: HashMap<PathBuf, _> =
            wanted.tree.entries()?.into_iter().map(|(path, entry)| (path.as_str().into(), entry)).collect();
        let (mut folders, mut kept) = (vec![PathBuf::new()], HashSet::new());
        while let Some(folder) = folders.pop() {
            let place = self.scratch.root.join(&folder);
            for entry in platform::set_mode(&place, 0o700).and_then(|()| fs::read_dir(&place)).cannot("read", &place)? {
                let entry = entry.cannot("read", &place)?;
                let path = folder.join(entry.file_name());
                let is_untouched = |known: &Stamp| entry.metadata().is_ok_and(|now| stamp(&now) == *known);
                match (wanted.get(&path), self.files.get(&path)) {
                    (Some(Entry::Folder { .. }), _) if is_folder(&entry) => folders.push(path),
                    (Some(new), Some((old, known))) if new == old && is_untouched(known) => _ = kept.insert(path),
                    _ => remove_entry(&entry),
                }
            }
        }
        Ok(kept)
    }
}

/// Changes if anything under the folder does, but for its caches, which are never kept. `None` if it cannot be kept.
fn fingerprint(top: &Path) -> Option<u64> {
    let visit = |entry: DirEntry| {
        let (path, is_folder) = (entry.path(), is_folder(&entry));
        if extras::is_cache(&path) {
            // One further down was chosen for its own checkpoint, and is not looked for again.
            return (path.parent() == Some(top)).then_some((0, None));
        }
        let marks = stamp(&entry.metadata().ok()?);
        Some((xxh3_64_with_seed(path.as_os_str().as_encoded_bytes(), marks), is_folder.then_some(path)))
    };
    let list = |folder: &PathBuf| fs::read_dir(folder).ok()?.map(|entry| visit(entry.ok()?)).collect();
    let (mut level, mut sum) = (vec![top.to_owned()], 0);
    while !level.is_empty() {
        let found: Vec<Vec<_>> = level.par_iter().map(list).collect::<Option<_>>()?;
        sum = found.iter().flatten().fold(sum, |sum, (hash, _)| sum ^ hash);
        level = found.into_iter().flatten().filter_map(|(_, folder)| folder).collect();
    }
    Some(sum)
}
