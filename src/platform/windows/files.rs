//! Files inherit their folder's access list, and NTFS journals renames.

use std::fs::OpenOptions;
use std::io;
use std::path::Path;

pub fn private_file() -> OpenOptions {
    OpenOptions::new()
}

pub fn make_folder_private(_: &Path) -> io::Result<()> {
    Ok(())
}

pub fn sync_folder(_: &Path) -> io::Result<()> {
    Ok(())
}
