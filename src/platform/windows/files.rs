//! Files inherit their folder's access list, and NTFS journals renames.

use std::fs::{self, File, Metadata, OpenOptions};
use std::io;
use std::os::windows::fs::{MetadataExt, symlink_dir, symlink_file};
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

pub fn private_file() -> OpenOptions {
    OpenOptions::new()
}

pub fn make_folder_private(_: &Path) -> io::Result<()> {
    Ok(())
}

pub fn sync_folder(_: &Path) -> io::Result<()> {
    Ok(())
}

/// Boxed, so that it dereferences to a file as on Unix.
pub fn open_plain(path: &Path) -> io::Result<Box<File>> {
    File::open(path).map(Box::new)
}

/// Locks belong to a handle here, so closing another one takes nothing from the host.
pub fn note_open_files() {}

/// A file that a program has locked cannot be replaced here, and the attempt says so.
pub fn is_locked(_: &Path) -> bool {
    false
}

/// Only "read-only" exists here.
pub fn mode_of(metadata: &Metadata) -> u32 {
    (if metadata.is_dir() { 0o755 } else { 0o644 }) & if metadata.permissions().readonly() { !0o200 } else { !0 }
}

pub fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    let mut permissions = fs::metadata(path)?.permissions();
    permissions.set_readonly(mode & 0o200 == 0);
    fs::set_permissions(path, permissions)
}

pub fn make_link(target: &Path, link: &Path) -> io::Result<()> {
    if link.with_file_name(target).is_dir() { symlink_dir(target, link) } else { symlink_file(target, link) }
}

/// There is no change time, so an edit that keeps the size and puts the write time back goes unseen.
pub fn change_marks(metadata: &Metadata) -> [i64; 6] {
    let marks = [
        metadata.file_size(),
        metadata.creation_time(),
        metadata.last_write_time(),
        metadata.file_attributes().into(),
        0,
        0,
    ];
    marks.map(u64::cast_signed)
}

pub struct OpenFolder(PathBuf);

impl OpenFolder {
    pub fn new(path: &Path) -> Option<Self> {
        Some(Self(path.into()))
    }

    pub fn change_marks(&self, name: &str) -> Option<[i64; 6]> {
        Some(change_marks(&fs::symlink_metadata(self.0.join(name)).ok()?))
    }
}

pub fn changed_at(metadata: &Metadata) -> Duration {
    metadata.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok()).unwrap_or_default()
}

/// The present, by the clock that stamps files, which lags by up to a tick.
pub fn file_clock() -> Duration {
    UNIX_EPOCH.elapsed().unwrap_or_default().saturating_sub(Duration::from_millis(16))
}

/// Stable Rust does not give it.
pub fn file_number(_: &Metadata) -> u64 {
    0
}
