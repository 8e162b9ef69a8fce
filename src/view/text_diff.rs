//! A unified diff of two texts.

use serde::Serialize;
use ts_rs::TS;

use super::Line;
use super::style::{ACCENT, BAD, DIM, GOOD};
use crate::workspace::text;

#[derive(Debug, Serialize, TS)]
#[ts(rename = "DiffRow")]
pub struct Row {
    /// `-`, `+`, a space for context, or `@` for a hunk's header.
    #[ts(type = r#""@" | " " | "-" | "+""#)]
    pub sign: char,
    /// Line numbers, from 1.
    pub old: Option<usize>,
    pub new: Option<usize>,
    pub text: String,
}

pub fn rows(old: &str, new: &str) -> Vec<Row> {
    let mut rows = Vec::new();
    for passage in text::unified(old.as_bytes(), new.as_bytes()) {
        rows.push(Row { sign: '@', old: None, new: None, text: passage.header });
        rows.extend(passage.lines.into_iter().map(|text::DiffLine { sign, old, new, text }| Row {
            sign,
            old,
            new,
            text: String::from_utf8_lossy(text).trim_end_matches(['\n', '\r']).into(),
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
