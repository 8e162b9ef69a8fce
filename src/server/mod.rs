//! The web viewer's server. `page` holds what the page is told, and knows nothing of HTTP.

mod guard;
mod live;
mod page;
mod routes;
mod standalone;

use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use guard::Keys;
pub use page::{Answers, Control, Outcomes, Viewer};

use crate::{Error, Result, error};

const STOP_CHECK: Duration = Duration::from_millis(200);

/// Listens on loopback. Requests wait until it [serves](Server::serve).
pub struct Server {
    listener: TcpListener,
    port: u16,
    keys: Arc<Keys>,
    assets: Vec<routes::Asset>,
}

impl Server {
    /// Port 0 is any free one. The page opens on that session, or on the list of them.
    pub fn listen(port: u16, session: Option<&str>, package_root: &Path) -> Result<Self> {
        let assets = routes::load_assets(&package_root.join("dist").join("page"))?;
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map_err(|cause| {
            error!(Io, "Cannot listen on port {port}: {cause}", hint = "Choose another with --port")
        })?;
        listener.set_nonblocking(true).map_err(cannot_serve)?;
        let port = listener.local_addr().map_err(cannot_serve)?.port();
        Ok(Self { listener, port, keys: Arc::new(Keys::new(session)?), assets })
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// Whoever has this address can read the store.
    pub fn address(&self) -> String {
        format!("http://127.0.0.1:{}{}", self.port, self.keys.page_path())
    }

    /// Leads to [`Server::address`] once. It is for a browser's command line, which other users can read.
    pub fn single_use_address(&self) -> String {
        format!("http://127.0.0.1:{}{}", self.port, self.keys.ticket_path())
    }

    /// Blocks this thread until `should_stop` says so.
    pub fn serve(self, viewer: Viewer, should_stop: impl Fn() -> bool) -> Result<()> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(cannot_serve)?;
        let served = runtime.block_on(async {
            let listener = tokio::net::TcpListener::from_std(self.listener)?;
            // An event is a small write that nothing follows, and must not wait for company.
            let listener = axum::serve::ListenerExt::tap_io(listener, |stream| _ = stream.set_nodelay(true));
            let stopped = async {
                while !should_stop() {
                    tokio::time::sleep(STOP_CHECK).await;
                }
            };
            tokio::select! {
                failed = axum::serve(listener, routes::router(viewer, self.keys, self.assets)) => failed,
                () = stopped => Ok(()),
            }
        });
        runtime.shutdown_timeout(Duration::from_secs(1));
        served.map_err(cannot_serve)
    }
}

fn cannot_serve(cause: std::io::Error) -> Error {
    error!(Io, "Cannot serve the viewer: {cause}")
}
