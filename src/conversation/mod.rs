//! What an agent's messages mean. They are stored as JSON in pi's shape, and this is the one typed view of them.

mod entries;
mod exchange;
mod item;
mod message;
mod patch;
mod price;
pub mod programs;
mod shapes;
pub mod shell;
mod tally;
mod tool;
mod usage;

pub use entries::{Entries, Entry, Kind, Link, Outcome, Parts};
pub use exchange::{Exchange, exchanges};
pub use item::{Facts, Fingerprint, Item};
pub use message::{Block, Ending, Message, Role, ToolResult, message_list, messages_in, text_in, unanswered_calls};
pub use patch::{Action, FilePatch};
pub use price::Model;
pub use shapes::{Image, long_cache_writes};
pub use tally::Tally;
pub use tool::{Call, ToolKind};
pub use usage::Usage;
