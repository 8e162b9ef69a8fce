//! A transcript as a list of entries, one per message or tool call, from a file or the store, as it grows.

mod browser;
mod calls;
mod content;
mod entry;
mod feed;
mod file;
pub mod log;
mod parser;
mod scan;
mod stored;
mod threads;

pub use browser::Browser;
pub use content::edits;
pub use entry::{Entry, Kind, Link, Outcome, listed, one_line};
pub use feed::Feed;
pub use parser::Parser;
