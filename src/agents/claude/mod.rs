//! Claude Code: its transcripts and `stream-json` as messages in pi's shape.

mod chain;
mod convert;
mod stream;
mod transcript;

pub use stream::Stream;
pub(super) use transcript::SessionReader;
pub use transcript::subagent_file;
