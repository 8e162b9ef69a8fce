//! `sessions`, `use` and `rm`.

use super::{Context, Status};
use crate::ops::sessions;
use crate::view::{Line, listing};
use crate::{Result, bail, maintenance};

#[derive(clap::Args)]
pub struct Use {
    /// The session, or the start of its id
    #[arg(value_name = "ID")]
    id: String,
}

#[derive(clap::Args)]
pub struct Remove {
    /// The session's whole id
    #[arg(value_name = "ID")]
    id: String,
}

pub fn list(context: &mut Context) -> Result<Status> {
    let listed = sessions::list(&context.scope())?;
    let sessions: Vec<_> = listed.iter().map(|row| &row.session).collect();
    context.report(&sessions, |width| listing::sessions(&listed, width))
}

impl Use {
    pub fn run(self, context: &mut Context) -> Result<Status> {
        let session = sessions::choose(&context.scope(), &self.id)?;
        context.report(&session, |_| vec![Line::plain(format!("Using session {}", session.session_id))])
    }
}

impl Remove {
    /// Takes no abbreviation, since it cannot be undone.
    pub fn run(self, context: &mut Context) -> Result<Status> {
        if !maintenance::delete_session(&context.project.store, &self.id)? {
            bail!(
                NotFound,
                "Session {} not found",
                self.id,
                hint = "`retread sessions` lists them, and `rm` needs the whole id"
            );
        }
        context.report(&true, |_| vec![Line::plain(format!("Deleted session {}", self.id))])
    }
}
