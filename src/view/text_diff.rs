//! A unified diff of two texts.

use std::time::Duration;

use serde::Serialize;
use similar::{ChangeTag, TextDiff};

use super::Line;
use super::style::{ACCENT, BAD, DIM, GOOD};

const CONTEXT_LINES: usize = 3;
/// Past this the diff is still right, but no longer the shortest.
const PATIENCE: Duration = Duration::from_millis(300);

#[derive(Debug, Serialize)]
pub struct Row {
    /// `-`, `+`, a space for context, or `@` for a hunk's header.
    pub sign: char,
    /// Line numbers, from 1.
    pub old: Option<usize>,
    pub new: Option<usize>,
    pub text: String,
}

pub fn rows(old: &str, new: &str) -> Vec<Row> {
    let diff = TextDiff::configure().timeout(PATIENCE).diff_lines(old, new);
    let mut rows = Vec::new();
    for hunk in diff.unified_diff().context_radius(CONTEXT_LINES).iter_hunks() {
        rows.push(Row { sign: '@', old: None, new: None, text: hunk.header().to_string() });
        rows.extend(hunk.iter_changes().map(|change| Row {
            sign: match change.tag() {
                ChangeTag::Equal => ' ',
                ChangeTag::Delete => '-',
                ChangeTag::Insert => '+',
            },
            old: change.old_index().map(|index| index + 1),
            new: change.new_index().map(|index| index + 1),
            text: change.value().trim_end_matches(['\n', '\r']).into(),
        }));
    }
    rows
}

pub fn render(old: &str, new: &str) -> Vec<Line> {
    let line = |Row { sign, text, .. }| match sign {
        '@' => Line::new(text, ACCENT),
        '-' => Line::new(format!("-{text}"), BAD),
        '+' => Line::new(format!("+{text}"), GOOD),
        _ => Line::new(format!(" {text}"), DIM),
    };
    rows(old, new).into_iter().map(line).collect()
}
