//! Any agent's transcript, an entry a row.

pub mod entry;
mod listed;
pub mod viewer;

pub use listed::{Listed, listed};
