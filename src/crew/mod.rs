//! Crews of agents, on pi-crew's own files.

pub mod catalogue;
pub mod dependencies;
pub mod log;
pub mod mailbox;
pub mod run;
