//! `mcp`.

use std::io::{self, BufRead};
use std::path::Path;

use super::{Context, SUCCESS, Status};
use crate::lines::{Framer, Line};
use crate::mcp::Server;
use crate::{IoContext, Result};

#[derive(clap::Args)]
pub struct Mcp {
    /// The plugin started it
    #[arg(long, hide = true)]
    plugin: bool,
}

impl Mcp {
    /// Until standard input ends.
    pub fn run(self, context: &mut Context) -> Result<Status> {
        let mut server = Server::new(context.scope(), self.plugin);
        let (mut input, mut framer, mut outcome) = (io::stdin().lock(), Framer::default(), Ok(()));
        let mut serve = |line: Line| {
            if let Some(answer) = server.answer(line.text.map_err(|bad| bad.to_string())) {
                outcome = context.console.out((answer + "\n").as_bytes());
            }
        };
        loop {
            let chunk = input.fill_buf().cannot("read", Path::new("standard input"))?;
            let length = chunk.len();
            if length == 0 {
                framer.finish(&mut serve);
                return outcome.map(|()| SUCCESS);
            }
            framer.push(chunk, &mut serve);
            input.consume(length);
        }
    }
}
