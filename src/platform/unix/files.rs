use std::fs::{self, File, Metadata, OpenOptions, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;
use std::time::Duration;

use rustix::fd::OwnedFd;
use rustix::fs::{AtFlags, Mode, OFlags};

mod plain;

pub use plain::*;

/// Options that create a file only its owner can read.
pub fn private_file() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.mode(0o600);
    options
}

pub fn make_folder_private(path: &Path) -> io::Result<()> {
    let mode = fs::metadata(path)?.permissions().mode();
    fs::set_permissions(path, Permissions::from_mode(mode & 0o700))
}

/// Makes a rename or a new file in the folder survive a power cut.
pub fn sync_folder(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}

pub fn mode_of(metadata: &Metadata) -> u32 {
    metadata.mode() & 0o7777
}

pub fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    fs::set_permissions(path, Permissions::from_mode(mode))
}

pub fn make_link(target: &Path, link: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, link)
}

/// Numbers that change whenever the file does. No program can set the last two, its change time.
pub fn change_marks(metadata: &Metadata) -> [i64; 6] {
    let (size, inode) = (metadata.size().cast_signed(), metadata.ino().cast_signed());
    [size, inode, metadata.mtime(), metadata.mtime_nsec(), metadata.ctime(), metadata.ctime_nsec()]
}

/// Spares the system from walking the whole path for each of a folder's entries.
pub struct OpenFolder(OwnedFd);

impl OpenFolder {
    pub fn new(path: &Path) -> Option<Self> {
        rustix::fs::open(path, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty()).ok().map(Self)
    }

    /// The entry's [`change_marks`].
    #[allow(clippy::unnecessary_cast, reason = "the types differ between systems")]
    pub fn change_marks(&self, name: &str) -> Option<[i64; 6]> {
        let it = rustix::fs::statat(&self.0, name, AtFlags::SYMLINK_NOFOLLOW).ok()?;
        let (size, inode) = (it.st_size as i64, it.st_ino as i64);
        Some([size, inode, it.st_mtime as i64, it.st_mtime_nsec as i64, it.st_ctime as i64, it.st_ctime_nsec as i64])
    }
}

/// When the file or its attributes last changed, since the epoch.
pub fn changed_at(metadata: &Metadata) -> Duration {
    Duration::new(metadata.ctime().max(0).cast_unsigned(), metadata.ctime_nsec() as u32)
}

/// The present, by the clock that stamps files. On Linux that one lags by up to a tick.
pub fn file_clock() -> Duration {
    #[cfg(target_os = "linux")]
    const CLOCK: libc::clockid_t = libc::CLOCK_REALTIME_COARSE;
    #[cfg(not(target_os = "linux"))]
    const CLOCK: libc::clockid_t = libc::CLOCK_REALTIME;
    // SAFETY: all zeroes is a valid `timespec`, and the call writes only that.
    let now = unsafe {
        let mut now: libc::timespec = std::mem::zeroed();
        libc::clock_gettime(CLOCK, &mut now);
        now
    };
    Duration::new(now.tv_sec.max(0) as u64, now.tv_nsec as u32)
}

pub fn file_number(metadata: &Metadata) -> u64 {
    metadata.ino()
}
