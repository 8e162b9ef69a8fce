//! Telling other hosts that a process is still at work. Only the server's clock counts.

use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::time::Duration;

use crate::Result;
use crate::store::Store;
use crate::store::sql::{Param, params};

const BEAT: Duration = Duration::from_secs(2);
const RENEW: &str = "INSERT INTO leases VALUES (?1, now() + interval '15 seconds')
                     ON CONFLICT (name) DO UPDATE SET until = excluded.until";

/// The lease is renewed until this is dropped.
pub struct Heartbeat {
    _stop: Sender<()>,
}

impl Store {
    /// `None` for a store that only this host can reach.
    pub fn lease(&self, name: &str) -> Result<Option<Heartbeat>> {
        let Some(server) = self.0.server.clone() else { return Ok(None) };
        server.run_aside(RENEW, params![name])?;
        let ((stop, stopped), name) = (channel(), name.to_owned());
        std::thread::spawn(move || {
            while stopped.recv_timeout(BEAT) == Err(RecvTimeoutError::Timeout) {
                server.run_aside(RENEW, params![name]).ok();
            }
            server.run_aside("DELETE FROM leases WHERE name = ?1", params![name]).ok();
        });
        Ok(Some(Heartbeat { _stop: stop }))
    }

    /// `None` for a store that only this host can reach. Without an answer the holder counts as alive.
    pub fn is_leased(&self, name: &str) -> Option<bool> {
        // A server that has just started has heard from nobody yet.
        let select = "SELECT EXISTS (SELECT FROM leases WHERE name = ?1
                      AND greatest(until, pg_postmaster_start_time() + interval '15 seconds') > now())";
        Some(!matches!(self.0.server.as_ref()?.read(|sql| sql.number(select, params![name])), Ok(0)))
    }
}
