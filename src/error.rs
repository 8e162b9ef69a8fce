//! The one error type behind JavaScript exceptions, command-line failures and HTTP responses.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use serde::Serialize;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, Clone, thiserror::Error, Serialize)]
#[error("{message}")]
pub struct Error {
    pub code: Code,
    pub message: String,
}

/// Callers branch on these, so a name never changes. `js/errors.ts` lists them for TypeScript.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Code {
    AlreadyExists,
    CommandFailed,
    Conflict,
    Deadline,
    Disabled,
    DiskFull,
    Internal,
    InvalidArgument,
    InvalidConfig,
    InvalidPatch,
    InvalidPosition,
    InvalidSchema,
    InvalidState,
    InvalidTranscript,
    Io,
    LimitExceeded,
    NotFound,
    ReadOnly,
    StoreBusy,
    StoreClosed,
    StoreCorrupt,
    StoreForeign,
    StoreTooNew,
    UnsafePath,
}

/// `error!(NotFound, "Branch {name} not found")` builds an [`Error`].
#[macro_export]
macro_rules! error {
    ($code:ident, $($message:tt)+) => {
        $crate::Error { code: $crate::Code::$code, message: format!($($message)+) }
    };
}

/// Returns early with [`error!`].
#[macro_export]
macro_rules! bail {
    ($($error:tt)+) => {
        return Err($crate::error!($($error)+))
    };
}

impl Error {
    pub fn io(action: &str, path: &Path, cause: &io::Error) -> Self {
        use io::ErrorKind::*;
        let code = match cause.kind() {
            NotFound => Code::NotFound,
            StorageFull | QuotaExceeded | FileTooLarge => Code::DiskFull,
            ReadOnlyFilesystem => Code::ReadOnly,
            PermissionDenied if action != "read" => Code::ReadOnly,
            _ => Code::Io,
        };
        Self { code, message: format!("Cannot {action} {}: {cause}", path.display()) }
    }
}

pub trait IoContext<T> {
    /// Names the action and the file: `fs::read(path).cannot("read", path)?`.
    fn cannot(self, action: &str, path: &Path) -> Result<T>;
}

impl<T> IoContext<T> for io::Result<T> {
    fn cannot(self, action: &str, path: &Path) -> Result<T> {
        self.map_err(|cause| Error::io(action, path, &cause))
    }
}

/// Turns a panic into an error. Every thread that answers a caller runs its work through this.
pub fn contain_panic<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let detail = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        bail!(Internal, "This is a bug in retread: {}", detail.unwrap_or("panic"))
    })
}
