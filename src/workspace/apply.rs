//! Carries operations out. Each file appears whole or not at all, and nothing is written through a link.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::Entry;
use super::plan::Operation;
use super::rules::UNFINISHED_FILE;
use crate::store::Store;
use crate::{IoContext, Result, platform};

const OWNER_ACCESS: u32 = 0o700;

/// `operations` are sorted by path.
pub(super) fn apply(store: &Store, root: &Path, operations: &[Operation]) -> Result<()> {
    let mut by_folder: BTreeMap<PathBuf, Vec<&Operation>> = BTreeMap::new();
    for operation in operations {
        by_folder.entry(operation.path.under(root).parent().unwrap_or(root).into()).or_default().push(operation);
    }
    // Read-only folders are opened up for the while, and every folder gets its mode last.
    let mut modes: BTreeMap<_, _> =
        by_folder.keys().filter_map(|folder| Some((folder.clone(), open_up(root, folder)?))).collect();
    let outcome = remove(root, operations).and_then(|()| make_folders(root, operations, &mut modes)).and_then(|()| {
        // A folder's files share one temporary name, so each folder has one thread.
        by_folder
            .par_iter()
            .try_for_each(|(folder, own)| own.iter().try_for_each(|operation| write(store, root, folder, operation)))
    });
    let mut folders = modes.iter().rev().filter(|(folder, _)| is_real_folder(root, folder));
    outcome.and(
        folders.try_for_each(|(folder, mode)| platform::set_mode(folder, *mode).cannot("change the mode of", folder)),
    )
}

pub(super) fn is_real_folder(root: &Path, folder: &Path) -> bool {
    let mut below_root = folder.ancestors().take_while(|step| *step != root);
    below_root.all(|step| fs::symlink_metadata(step).is_ok_and(|metadata| metadata.is_dir()))
}

/// The mode to put back, if it had to change.
fn open_up(root: &Path, folder: &Path) -> Option<u32> {
    let mode = platform::mode_of(&fs::symlink_metadata(folder).ok()?);
    let is_closed = mode & OWNER_ACCESS != OWNER_ACCESS && is_real_folder(root, folder);
    (is_closed && platform::set_mode(folder, mode | OWNER_ACCESS).is_ok()).then_some(mode)
}

fn remove(root: &Path, operations: &[Operation]) -> Result<()> {
    operations.iter().rev().try_for_each(|Operation { path, before, after }| {
        let path = path.under(root);
        let removed = match (before.as_ref().map(Entry::is_folder), after.as_ref().map(Entry::is_folder)) {
            (Some(true), None | Some(false)) => fs::remove_dir(&path),
            (Some(false), None | Some(true)) => fs::remove_file(&path),
            _ => Ok(()),
        };
        removed
            .or_else(|cause| if cause.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(cause) })
            .cannot("delete", &path)
    })
}

fn make_folders(root: &Path, operations: &[Operation], modes: &mut BTreeMap<PathBuf, u32>) -> Result<()> {
    for Operation { path, after, .. } in operations {
        let Some(Entry::Folder { mode }) = after else { continue };
        let path = path.under(root);
        if !fs::symlink_metadata(&path).is_ok_and(|metadata| metadata.is_dir()) {
            fs::create_dir(&path)
                .and_then(|()| platform::set_mode(&path, mode | OWNER_ACCESS))
                .cannot("create", &path)?;
        }
        modes.insert(path, *mode);
    }
    Ok(())
}

fn write(store: &Store, root: &Path, folder: &Path, Operation { path, after, .. }: &Operation) -> Result<()> {
    let (path, unfinished) = (path.under(root), folder.join(UNFINISHED_FILE));
    let prepared = match after {
        Some(Entry::File { mode, hash }) => {
            let content = store.read(|db| db.blob(hash))?;
            let file = platform::private_file().write(true).create_new(true).open(&unfinished);
            file.and_then(|mut file| file.write_all(&content)).and_then(|()| platform::set_mode(&unfinished, *mode))
        }
        Some(Entry::Link { target }) => platform::make_link(Path::new(target), &unfinished),
        Some(Entry::Folder { .. }) | None => return Ok(()),
    };
    let placed = prepared.and_then(|()| fs::rename(&unfinished, &path));
    placed.inspect_err(|_| _ = fs::remove_file(&unfinished)).cannot("write", &path)
}
