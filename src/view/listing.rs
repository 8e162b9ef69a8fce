//! The list of sessions.

use super::Line;
use super::format::{count, minute};
use super::style::{ACCENT, DIM, PLAIN};
use crate::ops::sessions::ListedSession;

/// With less room than this, a title goes under its session.
/// pi's ids start with the time, so fewer would not tell two apart.
const PARENT_ID_CHARS: usize = 13;
const NARROWEST_TITLE: usize = 11;

/// Ids are never cut, since they are there to be copied.
pub fn sessions(listed: &[ListedSession], width: usize) -> Vec<Line> {
    if listed.is_empty() {
        return vec![Line::plain("No session is stored yet. Start with `retread import` or `retread record`.")];
    }
    let id_width = listed.iter().map(|row| Line::plain(&*row.session.session_id).width()).max().unwrap_or(0).max(7);
    let heading = Line::new(format!("  {:id_width$}  {:>7}  {:16}", "SESSION", "STEPS", "UPDATED (UTC)"), DIM);
    let has_title_column = heading.width() + 2 + NARROWEST_TITLE <= width;
    let mut lines = vec![heading.and(if has_title_column { "  TITLE" } else { "" }, DIM)];
    for ListedSession { session, title, forked_from, is_in_use, .. } in listed {
        let parent = forked_from.as_ref().map(|parent| parent.chars().take(PARENT_ID_CHARS).collect::<String>());
        let title = parent.map_or(title.clone(), |parent| format!("(fork of {parent}) {title}"));
        let row = Line::new(if *is_in_use { "* " } else { "  " }, ACCENT)
            .append(Line::new(&*session.session_id, if *is_in_use { ACCENT } else { PLAIN }).fit(id_width))
            .and(format!("  {:>7}  ", count(session.checkpoints)), PLAIN)
            .and(minute(session.updated_at), DIM);
        if title.is_empty() {
            lines.push(row);
        } else if has_title_column {
            lines.push(row.and(format!("  {title}"), PLAIN));
        } else {
            lines.extend([row, Line::new(format!("    {title}"), DIM)]);
        }
    }
    lines.into_iter().map(|line| line.cut(width.max(id_width + 3))).collect()
}
