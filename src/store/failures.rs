//! Naming what SQLite reports.

use std::fs::File;
use std::io::ErrorKind;
use std::path::Path;

use rusqlite::{ErrorCode, ffi};

use super::FILE_NAME;
use crate::{Code, Error, error};

/// How messages from below refer to the store, until [`locate`] adds its path.
pub(super) const THE_STORE: &str = "The store";
const IS_DAMAGED: &str = "is damaged: ";
/// SQLite's limit on Unix, less the longest suffix that it adds.
const LONGEST_PATH: usize = 512 - "-journal".len();
/// The database, its log and their shared memory.
const FILES_OPENED: usize = 3;

pub(super) fn damaged(detail: impl std::fmt::Display) -> Error {
    error!(StoreCorrupt, "{THE_STORE} {IS_DAMAGED}{detail}", hint = "`retread verify` lists what is hurt")
}

/// What a message about damage says beside that there is some.
pub fn damage_in(message: &str) -> &str {
    message.split_once(IS_DAMAGED).map_or(message, |(_, detail)| detail)
}

/// Adds the file's path to a message about the store.
pub(super) fn locate(error: Error, dir: &Path) -> Error {
    locate_at(error, dir.join(FILE_NAME).display())
}

pub(super) fn locate_at(mut error: Error, place: impl std::fmt::Display) -> Error {
    if let Some(rest) = error.cause.strip_prefix(THE_STORE).filter(|rest| !rest.starts_with(" at ")) {
        error.cause = format!("{THE_STORE} at {place}{rest}");
    }
    error
}

/// SQLite has one code for every file that it could not open, so this finds out why.
pub(super) fn cannot_open(cause: rusqlite::Error, path: &Path) -> Error {
    if cause.sqlite_error_code() != Some(ErrorCode::CannotOpen) {
        return cause.into();
    }
    let dir = path.parent().unwrap_or(path);
    let real =
        dunce::canonicalize(dir).map_or_else(|_| path.into(), |dir| dir.join(path.file_name().unwrap_or_default()));
    if cfg!(unix) && real.as_os_str().len() > LONGEST_PATH {
        let hint = "Choose a shorter one with `--dir`, `dir` or $RETREAD_DIR";
        return error!(LimitExceeded, "{THE_STORE} has a path over SQLite's limit of {LONGEST_PATH} bytes")
            .with_hint(hint);
    }
    let probes: std::io::Result<Vec<File>> = (0..FILES_OPENED).map(|_| tempfile::tempfile_in(dir)).collect();
    match probes {
        Err(refusal) if !matches!(refusal.kind(), ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem) => {
            Error::io("open a file in", dir, &refusal)
        }
        Ok(_) if path.is_dir() => error!(StoreForeign, "{THE_STORE} is a folder", hint = "Choose another folder"),
        _ => read_only(&cause),
    }
}

fn read_only(cause: &rusqlite::Error) -> Error {
    let hint = "Check that the file and its folder are not read-only";
    error!(ReadOnly, "{THE_STORE} cannot be opened for writing ({cause})").with_hint(hint)
}

impl From<rusqlite::Error> for Error {
    fn from(cause: rusqlite::Error) -> Self {
        use ErrorCode::*;
        let is_shared_memory_full =
            cause.sqlite_error().is_some_and(|error| error.extended_code.get() == ffi::SQLITE_IOERR_SHMSIZE);
        let (code, problem, hint) = match if is_shared_memory_full { Some(DiskFull) } else { cause.sqlite_error_code() }
        {
            Some(DatabaseBusy | DatabaseLocked) => {
                (Code::StoreBusy, "stayed locked by another process", "Try again when it has finished")
            }
            Some(DiskFull) => (Code::DiskFull, "cannot grow: the disk is full", "Free some space and save again"),
            Some(ReadOnly | PermissionDenied) => return read_only(&cause),
            Some(CannotOpen) => {
                (Code::Io, "could not open one of its files", "Check its folder, and the limit on open files")
            }
            Some(NotADatabase) => {
                (Code::StoreForeign, "is not a retread database, so it was left alone", "Choose another folder")
            }
            Some(OutOfMemory) => (Code::Io, "ran out of memory", "Free some memory and try again"),
            Some(SystemIoFailure | FileLockingProtocolFailed | NoLargeFileSupport) => {
                (Code::Io, "could not be read or written", "Check the disk and its free space")
            }
            Some(TooBig) => (Code::LimitExceeded, "cannot hold a value this large", "Save it in parts"),
            Some(DatabaseCorrupt) => return damaged(cause),
            _ if is_at_odds_with_schema(&cause) => return damaged(cause),
            _ => (Code::Internal, "failed in an unexpected way", "This is a bug in retread"),
        };
        Self::new(code, format!("{THE_STORE} {problem} ({cause})")).with_hint(hint)
    }
}

/// Our statements fit our schema, so a missing table, a column of the wrong type or a taken key is damage.
fn is_at_odds_with_schema(cause: &rusqlite::Error) -> bool {
    use rusqlite::Error::*;
    match cause {
        SqliteFailure(error, _) => {
            matches!(
                error.extended_code.get() & 0xFF,
                ffi::SQLITE_ERROR | ffi::SQLITE_CONSTRAINT | ffi::SQLITE_MISMATCH
            )
        }
        SqlInputError { .. } | InvalidColumnType(..) | IntegralValueOutOfRange(..) | Utf8Error(..) => true,
        FromSqlConversionFailure(..) | QueryReturnedNoRows => true,
        _ => false,
    }
}
