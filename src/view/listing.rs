//! The list of sessions.

use std::path::Path;

use itertools::Itertools;

use super::Line;
use super::format::{count, dollars, local_minute};
use super::style::{ACCENT, DIM, PLAIN};
use crate::ops::sessions::ListedSession;
use crate::timeline::short_id;

pub(super) const NO_SESSION: &str = "No session is stored yet. Start with `retread import` or `retread record`.";
/// With less room than this, a title goes under its session.
const NARROWEST_TITLE: usize = 20;

/// Ids are never cut, since they are there to be copied.
pub fn sessions(listed: &[ListedSession], width: usize) -> Vec<Line> {
    if listed.is_empty() {
        return vec![Line::plain(NO_SESSION)];
    }
    let id_width = listed.iter().map(|row| id_of(row).width()).max().unwrap_or(0).max("  SESSION".len());
    let heading = format!("{:id_width$}  {:>7}  {:>8}  {:16}", "  SESSION", "STEPS", "COST", "UPDATED");
    let has_title_column = heading.len() + 2 + NARROWEST_TITLE <= width;
    let mut lines =
        vec![Line::new(if has_title_column { heading + "  TITLE" } else { heading.trim_end().into() }, DIM)];
    let is_of_many_projects = listed.iter().any(|row| row.place > 0);
    for row in listed {
        let columns = id_of(row)
            .fit(id_width)
            .and(format!("  {:>7}  {:>8}  ", count(row.session.checkpoints), cost_of(row)), PLAIN)
            .and(local_minute(row.session.updated_at), DIM);
        // A fork's parent would leave its title no room.
        let fits = |title: &str| row.forked_from.is_none() || columns.width() + 2 + Line::plain(title).width() <= width;
        match title_of(row, is_of_many_projects) {
            title if title.is_empty() => lines.push(columns),
            title if has_title_column && fits(&title) => lines.push(columns.and(format!("  {title}"), PLAIN)),
            title => lines.extend([columns, Line::new(format!("    {}{title}", "  ".repeat(row.depth)), DIM)]),
        }
    }
    lines.into_iter().map(|line| line.cut(width.max(id_width + 1))).collect()
}

fn id_of(ListedSession { session, depth, is_in_use, .. }: &ListedSession) -> Line {
    let indent = if *depth == 0 { String::new() } else { "  ".repeat(depth - 1) + "└ " };
    let marked = Line::new(if *is_in_use { "* " } else { "  " }, ACCENT).and(indent, DIM);
    marked.and(&*session.session_id, if *is_in_use { ACCENT } else { PLAIN })
}

pub fn cost_of(row: &ListedSession) -> String {
    let about = if row.is_estimate { "~" } else { "" };
    let and_more = if row.unpriced.is_empty() { "" } else { "+" };
    row.cost.map_or("-".into(), |cost| format!("{about}{}{and_more}", dollars(cost)))
}

fn title_of(row: &ListedSession, names_project: bool) -> String {
    let project = if names_project && row.depth == 0 { row.project.as_deref().and_then(Path::file_name) } else { None };
    let parent = row.forked_from.as_ref().map(|parent| short_id(parent));
    let parts = [
        project.map(|name| format!("[{}]", name.display())),
        parent.map(|parent| format!("(fork of {parent})")),
        row.title.clone(),
    ];
    parts.into_iter().flatten().join(" ")
}
