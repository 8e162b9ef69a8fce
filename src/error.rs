//! The one error type behind JavaScript exceptions, command-line failures and HTTP responses.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::{fmt, io};

use serde::Serialize;
use ts_rs::TS;

pub type Result<T> = std::result::Result<T, Error>;

/// Displays as its cause and then its hint.
#[derive(Debug, Clone, Serialize, TS)]
#[ts(rename = "Failure")]
pub struct Error {
    pub code: Code,
    /// What went wrong, without a full stop.
    pub cause: String,
    /// What the person can do about it, without a full stop.
    pub hint: Option<String>,
}

/// The stable codes of errors. Callers branch on these, so a name never changes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, TS)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[ts(rename = "ErrorCode")]
pub enum Code {
    AlreadyExists,
    BinaryMissing,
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
    StoreRefused,
    StoreTooNew,
    StoreUnreachable,
    UnsafePath,
    UnstorableValue,
}

/// Builds an [`Error`]: `error!(NotFound, "Branch {name} not found", hint = "`retread branches` lists them")`.
///
/// The cause and the hint, which is optional, each take the arguments of `format!`.
#[macro_export]
macro_rules! error {
    ($code:ident [$($cause:tt)+] , hint = $($hint:tt)+) => {
        $crate::error!($code [$($cause)+]).with_hint(format!($($hint)+))
    };
    ($code:ident [$($cause:tt)+]) => {
        $crate::Error::new($crate::Code::$code, format!($($cause)+))
    };
    ($code:ident [$($cause:tt)+] $next:tt $($rest:tt)*) => {
        $crate::error!($code [$($cause)+ $next] $($rest)*)
    };
    ($code:ident, $text:tt $($rest:tt)*) => {
        $crate::error!($code [$text] $($rest)*)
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
    pub fn new(code: Code, cause: String) -> Self {
        Self { code, cause, hint: None }
    }

    pub fn with_hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    pub fn io(action: &str, path: &Path, cause: &io::Error) -> Self {
        use io::ErrorKind::*;
        let code = match cause.kind() {
            NotFound => Code::NotFound,
            StorageFull | QuotaExceeded | FileTooLarge => Code::DiskFull,
            ReadOnlyFilesystem => Code::ReadOnly,
            PermissionDenied if action != "read" => Code::ReadOnly,
            _ => Code::Io,
        };
        Self::new(code, format!("Cannot {action} {}: {cause}", path.display()))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.hint {
            Some(hint) => write!(f, "{}. {hint}", self.cause),
            None => f.write_str(&self.cause),
        }
    }
}

impl std::error::Error for Error {}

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
