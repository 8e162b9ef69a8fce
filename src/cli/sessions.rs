//! `sessions` and `use`.

use super::{Context, Status};
use crate::Result;
use crate::ops::sessions;
use crate::view::{Line, listing};

#[derive(clap::Args)]
pub struct Use {
    /// The session, or the start of its id
    #[arg(value_name = "ID")]
    id: String,
}

pub fn list(context: &mut Context) -> Result<Status> {
    let listed = sessions::list(&context.scope())?;
    context.report(&listed, |width| listing::sessions(&listed, width))
}

impl Use {
    pub fn run(self, context: &mut Context) -> Result<Status> {
        let session = sessions::choose(&context.scope(), &self.id)?;
        context.report(&session, |_| vec![Line::plain(format!("Using session {}", session.session_id))])
    }
}
