//! A model and a width in, styled lines out. No I/O.

pub mod changes;
pub mod comparison;
pub mod crew;
pub mod experiments;
pub mod files;
pub mod format;
mod frame;
mod line;
pub mod listing;
pub mod maintenance;
pub mod picker;
pub mod questions;
pub mod screen;
pub mod search;
pub mod share;
pub mod spending;
pub mod status;
pub mod style;
pub mod summary;
pub mod text_diff;
pub mod timeline;
pub mod transcript;
mod tree;

pub use frame::Frame;
pub use line::{Line, printable};
