//! `sessions`, `use` and `rm`.

use super::{Context, Status};
use crate::store::Session;
use crate::timeline::{choose_session, session_title, use_session};
use crate::view::Line;
use crate::view::listing::{self, ListedSession};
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
    let listed: Vec<_> = context.project.store.read(|db| {
        let in_use = choose_session(db, context.session.as_deref()).unwrap_or_default();
        let describe = |session: Session| {
            Ok(ListedSession {
                title: session_title(db, &session.session_id)?,
                is_in_use: *session.session_id == in_use,
                session,
            })
        };
        db.sessions()?.into_iter().map(describe).collect()
    })?;
    context.report(&listed.iter().map(|row| &row.session).collect::<Vec<_>>(), |width| match listed.is_empty() {
        true => vec![Line::plain("No session is stored yet. Start with `retread import` or `retread record`.")],
        false => listing::sessions(&listed, width),
    })
}

impl Use {
    pub fn run(self, context: &mut Context) -> Result<Status> {
        let store = &context.project.store;
        let id = store.read(|db| choose_session(db, Some(&self.id)))?;
        let session = store.write(|tx| use_session(tx, &id).and_then(|()| tx.find_session(&id)))?;
        context.report(&session, |_| vec![Line::plain(format!("Using session {id}"))])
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
