//! `ui`.

use std::process::Stdio;

use serde_json::json;

use super::{Context, SUCCESS, Status};
use crate::ops::Scope;
use crate::platform::{self, Interrupts};
use crate::server::{Server, Viewer};
use crate::view::Line;
use crate::view::style::{ACCENT, DIM};
use crate::{Result, bail};

#[derive(clap::Args)]
pub struct Ui {
    /// The port on 127.0.0.1. 0 is any free one
    #[arg(long, default_value_t = 0, value_name = "N")]
    port: u16,
    /// Print the address, and start no browser
    #[arg(long)]
    no_open: bool,
}

impl Ui {
    pub fn run(self, context: &mut Context) -> Result<Status> {
        let Self { port, no_open } = self;
        if context.console.is_hosted() {
            bail!(
                InvalidArgument,
                "The viewer serves until it is stopped, so run `retread ui` in a terminal of its own"
            );
        }
        let viewer = Viewer::new(Scope { session: context.scope().named_session()?, ..context.scope() });
        let server = Server::listen(port, &context.console.package_root)?;
        let interrupts = Interrupts::catch();
        let address = server.address();
        context.report(&json!({ "url": address, "port": server.port() }), |_| vec![Line::new(&address, ACCENT)])?;
        context.console.note(Line::new("The viewer is at that address until you press Ctrl-C", DIM));
        if !no_open && let Err(cause) = open_browser(&server.single_use_address()) {
            context.console.warn(&format!("Cannot start a browser ({cause}). Open the address yourself"));
        }
        server.serve(viewer, || interrupts.take().is_some()).map(|()| SUCCESS)
    }
}

/// In a group of its own, so that Ctrl-C here does not close the user's browser.
fn open_browser(address: &str) -> std::io::Result<()> {
    let mut command = platform::browser(address);
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    let mut browser = platform::lead_own_group(&mut command).spawn()?;
    std::thread::spawn(move || browser.wait());
    Ok(())
}
