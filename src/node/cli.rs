//! What `bin/retread.js` calls.

use napi_derive::napi;

use crate::Result;
use crate::cli::{self, Console};

/// Runs a command on this process's own streams, and returns its exit status.
#[napi(catch_unwind)]
pub fn run_command(arguments: Vec<String>, package_root: String) -> Result<u8> {
    Ok(cli::run(arguments, &mut Console::of_process(package_root.into())?))
}
