//! A transcript as a list of entries, from a file or the store, as it grows.

mod feed;
mod file;
mod stored;

pub use feed::{Feed, Update};
pub use file::Lines;
