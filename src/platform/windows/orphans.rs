//! Ending a group already ends the whole tree of processes here.

use std::process::Command;

pub struct Orphans(());

impl Orphans {
    pub fn adopt() -> Self {
        Self(())
    }
}

pub fn end_with_this_thread(command: &mut Command) -> &mut Command {
    command
}
