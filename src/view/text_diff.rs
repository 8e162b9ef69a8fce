//! A unified diff of two texts.

use std::time::Duration;

use similar::{ChangeTag, TextDiff};

use super::Line;
use super::style::{ACCENT, BAD, DIM, GOOD};

const CONTEXT_LINES: usize = 3;
/// Past this the diff is still right, but no longer the shortest.
const PATIENCE: Duration = Duration::from_millis(300);

pub fn render(old: &str, new: &str) -> Vec<Line> {
    let diff = TextDiff::configure().timeout(PATIENCE).diff_lines(old, new);
    let mut lines = Vec::new();
    for hunk in diff.unified_diff().context_radius(CONTEXT_LINES).iter_hunks() {
        lines.push(Line::new(hunk.header().to_string(), ACCENT));
        lines.extend(hunk.iter_changes().map(|change| {
            let (sign, style) = match change.tag() {
                ChangeTag::Equal => (' ', DIM),
                ChangeTag::Delete => ('-', BAD),
                ChangeTag::Insert => ('+', GOOD),
            };
            Line::new(format!("{sign}{}", change.value().trim_end_matches(['\n', '\r'])), style)
        }));
    }
    lines
}
