//! An agent's live output: bytes to lines, lines to events and news, news to checkpoints.

mod event;
mod log;
mod reader;
mod recording;
mod snapshots;
mod summary;

pub use event::Event;
pub use log::log_after;
pub use reader::{Output, StreamReader};
pub use recording::Recording;
pub use summary::Summary;
