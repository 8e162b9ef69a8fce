use super::{Context, Status};
use crate::Result;

#[derive(clap::Subcommand)]
pub enum Commands {}

impl Commands {
    pub fn run(self, _: &mut Context) -> Result<Status> {
        match self {}
    }
}
