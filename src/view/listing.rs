//! The list of sessions.

use super::Line;
use super::format::{count, minute};
use super::style::{ACCENT, DIM, PLAIN};
use crate::store::Session;

pub struct ListedSession {
    pub session: Session,
    pub title: String,
    pub is_in_use: bool,
}

/// Ids are never cut, since they are there to be copied.
pub fn sessions(listed: &[ListedSession], width: usize) -> Vec<Line> {
    let id_width = listed.iter().map(|row| Line::plain(&*row.session.session_id).width()).max().unwrap_or(0).max(7);
    let width = width.max(id_width + 3);
    let heading =
        Line::new(format!("  {:id_width$}  {:>7}  {:16}  FIRST DECISION", "SESSION", "STEPS", "UPDATED (UTC)"), DIM);
    let rows = listed.iter().map(|ListedSession { session, title, is_in_use }| {
        Line::new(if *is_in_use { "* " } else { "  " }, ACCENT)
            .append(Line::new(&*session.session_id, if *is_in_use { ACCENT } else { PLAIN }).fit(id_width))
            .and(format!("  {:>7}  ", count(session.checkpoints)), PLAIN)
            .and(minute(session.updated_at), DIM)
            .and(if title.is_empty() { String::new() } else { format!("  {title}") }, PLAIN)
    });
    [heading].into_iter().chain(rows).map(|line| line.cut(width)).collect()
}
