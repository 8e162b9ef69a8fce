//! A file that says "the process that made this is still at work". Unlike a process id, its lock cannot outlive it.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::{IoContext, Result};

pub struct Lease {
    path: PathBuf,
    _locked: File,
}

impl Lease {
    pub fn take(path: PathBuf) -> Result<Self> {
        let take = || {
            // Locked before it has its name, so that nobody finds it free.
            let file = NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
            file.as_file().lock()?;
            Ok(file.persist(&path)?)
        };
        Ok(Self { _locked: take().cannot("write", &path)?, path })
    }

    pub fn is_held(path: &Path) -> bool {
        File::open(path).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        fs::remove_file(&self.path).ok();
    }
}
