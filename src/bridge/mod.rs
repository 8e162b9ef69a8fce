//! An agent's live output: bytes to lines, lines to events and messages, messages to checkpoints.

mod event;
mod history;
mod log;
mod reader;
mod recording;
mod snapshots;
mod summary;

pub use event::Event;
pub use history::Launch;
pub use log::log_after;
pub use reader::{Header, Output, StreamReader};
pub use recording::{Recording, Target};
pub use summary::Summary;
