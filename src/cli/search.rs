//! `search`.

use std::num::NonZeroUsize;

use super::{Context, Status};
use crate::Result;
use crate::ops::search::{self, Options};
use crate::view;

const PAGE: usize = 20;

#[derive(clap::Args)]
pub struct Search {
    /// In lower case, it matches any case. Without --session, every session is searched
    #[arg(allow_hyphen_values = true)]
    text: String,
    /// The text is a regular expression
    #[arg(long)]
    regex: bool,
    /// How many hits make a page [default: 20, and all with --json]
    #[arg(long, value_name = "N")]
    limit: Option<NonZeroUsize>,
    /// Which page to show
    #[arg(long, value_name = "N")]
    page: Option<NonZeroUsize>,
    /// List every hit
    #[arg(long, conflicts_with_all = ["limit", "page"])]
    all: bool,
    /// Search every project's sessions
    #[arg(long)]
    all_projects: bool,
}

impl Search {
    pub fn run(self, context: &mut Context) -> Result<Status> {
        let Self { text, regex, limit, page, all, all_projects } = self;
        let scope = context.scope();
        scope.bring_up_to_date();
        let is_paged = !all && (!context.json || page.is_some());
        let (limit, page) = (limit.map(usize::from).or(is_paged.then_some(PAGE)), page.map_or(1, usize::from));
        let options = Options {
            session_id: scope.named_session().or_else(|unknown| {
                scope.reach(all_projects).iter().find_map(|other| other.named_session().ok()).ok_or(unknown)
            })?,
            offset: (page - 1).saturating_mul(limit.unwrap_or(0)),
            limit,
            all_projects,
            ..Options::for_person(&text, regex)
        };
        let found = search::run(&scope, &text, &options)?;
        let command = scope.command_on_store();
        context.report(&found.matches, |width| view::search::hits(&text, &found, page, &command, width))
    }
}
