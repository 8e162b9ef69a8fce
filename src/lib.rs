//! retread's core. docs/architecture.md has the map.

pub mod agents;
pub mod bridge;
pub mod cli;
pub mod clock;
pub mod config;
pub mod conversation;
pub mod crew;
mod error;
pub mod extract;
pub mod files;
pub mod langgraph;
pub mod lines;
pub mod maintenance;
pub mod mcp;
#[cfg(not(test))]
pub mod node;
pub mod ops;
pub mod platform;
pub mod process;
pub mod project;
pub mod questions;
pub mod rebuild;
pub mod record;
pub mod screens;
pub mod secrets;
pub mod server;
pub mod share;
pub mod store;
pub mod time;
pub mod timeline;
mod typescript;
pub mod value;
pub mod view;
pub mod whatif;
pub mod workspace;

pub use error::{Code, Error, IoContext, Result, contain_panic};

/// States are many small nodes and a few huge texts, and the system allocator is slow at both.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;
