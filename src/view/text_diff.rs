//! A unified diff of two texts.

use std::collections::HashMap;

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
    /// How the line ends, where nothing else tells it from a line on the other side.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    pub ending: Option<&'static str>,
}

pub fn rows(old: &str, new: &str) -> Vec<Row> {
    let mut rows = Vec::new();
    for passage in text::unified(old.as_bytes(), new.as_bytes()) {
        rows.push(Row { sign: '@', old: None, new: None, text: passage.header, ending: None });
        let mut endings = HashMap::new();
        for line in &passage.lines {
            let (text, ending) = split_ending(line.text);
            endings.insert((line.sign, text), ending);
        }
        for &text::DiffLine { sign, old, new, text } in &passage.lines {
            let (text, ending) = split_ending(text);
            let opposite = endings.get(&(if sign == '+' { '-' } else { '+' }, text));
            let is_telling = sign != ' ' && opposite.is_some_and(|other| *other != ending);
            let text = String::from_utf8_lossy(text).into();
            rows.push(Row { sign, old, new, text, ending: is_telling.then_some(ending) });
        }
    }
    rows
}

fn split_ending(line: &[u8]) -> (&[u8], &'static str) {
    match line {
        [text @ .., b'\r', b'\n'] => (text, "CRLF"),
        [text @ .., b'\n'] => (text, "LF"),
        [text @ .., b'\r'] => (text, "CR"),
        text => (text, "no line ending"),
    }
}

pub fn render(old: &str, new: &str) -> Vec<Line> {
    let line = |Row { sign, text, ending, .. }| {
        let line = match sign {
            '@' => Line::new(text, ACCENT),
            '-' => Line::new(format!("-{text}"), BAD),
            '+' => Line::new(format!("+{text}"), GOOD),
            _ => Line::new(format!(" {text}"), DIM),
        };
        line.and(ending.map(|ending| format!("  [{ending}]")).unwrap_or_default(), DIM)
    };
    rows(old, new).into_iter().map(line).collect()
}
