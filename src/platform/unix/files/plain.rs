//! Reading a workspace's files inside a host that may have them open.
//!
//! Closing any descriptor of a file drops every POSIX lock that the process has on it, and SQLite then lets another
//! program delete the host's log. So a file that the host holds is not closed until the host has let go of it.

use std::collections::BTreeSet;
use std::fs::{self, File, OpenOptions};
use std::io::{self, Read, Seek};
use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;

use parking_lot::{Mutex, RwLock};

/// A device and an inode.
type Identity = (u64, u64);

/// What the rest of this process had open at the last [`note_open_files`].
static HELD: RwLock<BTreeSet<Identity>> = RwLock::new(BTreeSet::new());
/// Ours, and not safe to close yet. The next reader of such a file takes it from here, so they do not pile up.
static PARKED: Mutex<Vec<(Identity, File)>> = Mutex::new(Vec::new());

pub struct PlainFile(ManuallyDrop<File>);

/// Opens a file to read without following a link or waiting on a pipe, should one have taken its place.
pub fn open_plain(path: &Path) -> io::Result<PlainFile> {
    let file = match take_parked(path) {
        Some(file) => file,
        None => OpenOptions::new().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(path)?,
    };
    Ok(PlainFile(ManuallyDrop::new(file)))
}

/// Call it before reading files. It covers a host that takes its lock at the very moment of our close.
pub fn note_open_files() {
    let mut parked = PARKED.lock();
    let names = fs::read_dir("/dev/fd").into_iter().flatten().flatten();
    let descriptors = names.filter_map(|entry| entry.file_name().to_str()?.parse::<RawFd>().ok());
    let others = descriptors.filter(|descriptor| parked.iter().all(|(_, file)| file.as_raw_fd() != *descriptor));
    let held: BTreeSet<_> = others.filter_map(identity).collect();
    parked.retain(|(identity, _)| held.contains(identity));
    *HELD.write() = held;
}

/// Whether any program, this one included, has a POSIX lock on the file, as SQLite has on a database in use.
pub fn is_locked(path: &Path) -> bool {
    open_plain(path).is_ok_and(|file| has_lock(&file))
}

fn take_parked(path: &Path) -> Option<File> {
    if PARKED.lock().is_empty() {
        return None;
    }
    let metadata = fs::symlink_metadata(path).ok()?;
    let mut parked = PARKED.lock();
    let place = parked.iter().position(|(identity, _)| *identity == (metadata.dev(), metadata.ino()))?;
    parked[place].1.rewind().ok()?;
    Some(parked.swap_remove(place).1)
}

fn identity(descriptor: RawFd) -> Option<Identity> {
    // SAFETY: all zeroes is a valid `stat`, the call writes only that, and it fails for a closed descriptor.
    let status = unsafe {
        let mut status: libc::stat = std::mem::zeroed();
        (libc::fstat(descriptor, &mut status) == 0).then_some(status)?
    };
    #[allow(clippy::unnecessary_cast, reason = "the types differ between systems")]
    (status.st_mode & libc::S_IFMT == libc::S_IFREG).then_some((status.st_dev as u64, status.st_ino as u64))
}

/// Asked on behalf of the open file, the system also tells of this process's own locks.
fn has_lock(file: &File) -> bool {
    // SAFETY: all zeroes is a valid `flock`, which spans the whole file, and the call writes only that.
    unsafe {
        let mut lock: libc::flock = std::mem::zeroed();
        lock.l_type = libc::F_WRLCK as _;
        libc::fcntl(file.as_raw_fd(), libc::F_OFD_GETLK, &mut lock) == 0
            && lock.l_type != libc::F_UNLCK as libc::c_short
    }
}

impl Drop for PlainFile {
    fn drop(&mut self) {
        // SAFETY: the field is not used again.
        let file = unsafe { ManuallyDrop::take(&mut self.0) };
        let Some(identity) = identity(file.as_raw_fd()) else { return };
        if HELD.read().contains(&identity) || has_lock(&file) {
            PARKED.lock().push((identity, file));
        }
    }
}

impl Deref for PlainFile {
    type Target = File;

    fn deref(&self) -> &File {
        &self.0
    }
}

impl Read for PlainFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer)
    }
}
