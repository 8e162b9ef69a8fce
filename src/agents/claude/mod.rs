//! Claude Code: its transcripts and `stream-json` as messages in pi's shape, and its hooks.

mod chain;
mod convert;
mod hook;
mod setup;
mod stream;
mod transcript;

pub use hook::Hook;
pub use setup::{install, uninstall};
pub use stream::Stream;
pub(super) use transcript::SessionReader;
pub use transcript::subagent_file;
