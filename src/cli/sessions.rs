//! `sessions` and `use`.

use std::path::PathBuf;

use super::{Context, Status};
use crate::Result;
use crate::ops::sessions::{self, Filter, Since};
use crate::view::{Line, listing};

#[derive(clap::Args)]
pub struct List {
    /// Only those that changed this file, or one in this folder
    #[arg(long, value_name = "PATH")]
    file: Option<PathBuf>,
    /// Only those with a step since then: an age such as 7d, or a date such as 2025-01-20
    #[arg(long, value_name = "AGE|DATE")]
    since: Option<Since>,
    /// Every project's
    #[arg(long)]
    all_projects: bool,
}

#[derive(clap::Args)]
pub struct Use {
    /// The session, or the start of its id
    #[arg(value_name = "ID")]
    id: String,
}

impl List {
    pub fn run(self, context: &mut Context) -> Result<Status> {
        let Self { file, since, all_projects } = self;
        let is_filtered = file.is_some() || since.is_some();
        let listed = sessions::list(&context.scope(), &Filter { file, since, all_projects })?;
        context.report(&listed, |width| {
            if is_filtered && listed.is_empty() {
                vec![Line::plain("No stored session matches. `retread import` brings in what is new.")]
            } else {
                listing::sessions(&listed, width)
            }
        })
    }
}

impl Use {
    pub fn run(self, context: &mut Context) -> Result<Status> {
        let session = sessions::choose(&context.scope(), &self.id)?;
        context.report(&session, |_| vec![Line::plain(format!("Using session {}", session.session_id))])
    }
}
