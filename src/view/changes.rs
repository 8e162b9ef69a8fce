//! The changes between two states, as a diff that a person reads.

use super::format::{counted, without_noise};
use super::style::{BAD, BOLD, DIM, GOOD, PLAIN, Style, WARNING};
use super::tree::{inline, outline};
use super::{Line, text_diff};
use crate::value::{Change, Value};

/// How much is shown before the rest is only counted.
#[derive(Clone, Copy)]
pub struct Limits {
    pub changes: usize,
    pub lines_each: usize,
    pub lines_each_file: usize,
}

impl Limits {
    pub const BRIEF: Self = Self { changes: 40, lines_each: 24, lines_each_file: 200 };
    pub const NONE: Self = Self { changes: usize::MAX, lines_each: usize::MAX, lines_each_file: usize::MAX };

    /// A long line is cut, unless nothing may be left out.
    pub fn fit(self, line: Line, width: usize) -> Vec<Line> {
        if self.lines_each == usize::MAX { line.wrap(width, 4) } else { vec![line.cut(width)] }
    }
}

pub fn render(changes: &[Change], limits: Limits, width: usize) -> Vec<Line> {
    let mut lines: Vec<_> =
        changes.iter().take(limits.changes).flat_map(|change| one(change, limits.lines_each, width)).collect();
    if changes.len() > limits.changes {
        lines.push(Line::new(
            format!("… and {} (--full shows all)", counted(changes.len() - limits.changes, "more change")),
            DIM,
        ));
    }
    lines.into_iter().flat_map(|line| limits.fit(line, width)).collect()
}

fn one(Change { path, before, after }: &Change, limit: usize, width: usize) -> Vec<Line> {
    let [before, after] = &[before, after].map(|side| side.as_ref().map(|value| without_noise(path, value)));
    let (sign, style) = match (before, after) {
        (None, _) => ("+ ", GOOD),
        (_, None) => ("- ", BAD),
        _ => ("~ ", WARNING),
    };
    let path = if path.tokens().is_empty() { "(the whole state)".into() } else { path.to_string() };
    let heading = Line::new(sign, style).and(path, BOLD);
    let short = |value: &Option<Value>| value.as_ref().map_or(Some(String::new()), inline);
    if let Some((old, new)) = short(before).zip(short(after)) {
        let arrow = if before.is_some() && after.is_some() { " → " } else { "" };
        let line = heading.clone().and(": ", PLAIN).and(old, BAD).and(arrow, DIM).and(new, GOOD);
        if line.width() <= width {
            return vec![line];
        }
    }
    let texts = before.as_ref().and_then(Value::as_str).zip(after.as_ref().and_then(Value::as_str));
    let body = match texts {
        Some((old, new)) if old.contains('\n') || new.contains('\n') => {
            let mut lines = text_diff::render(&old, &new);
            if lines.len() > limit {
                lines.truncate(limit);
                lines.push(Line::new("…", DIM));
            }
            lines
        }
        Some((old, new)) => {
            let shared = old.char_indices().zip(new.chars()).take_while(|((_, a), b)| a == b).map(|((at, _), _)| at);
            // Long lines are shown from just before where they part.
            let from = shared.collect::<Vec<_>>().into_iter().nth_back(width / 4).unwrap_or(0);
            let skipped = if from > 0 { "…" } else { "" };
            vec![
                Line::new(format!("- {skipped}{}", &old[from..]), BAD),
                Line::new(format!("+ {skipped}{}", &new[from..]), GOOD),
            ]
        }
        None => [side(before, "-", BAD, limit), side(after, "+", GOOD, limit)].concat(),
    };
    [heading].into_iter().chain(body.into_iter().map(|line| Line::plain("  ").append(line))).collect()
}

fn side(value: &Option<Value>, sign: &str, style: Style, limit: usize) -> Vec<Line> {
    let (lines, is_cut) = value.as_ref().map(|value| outline(value, limit)).unwrap_or_default();
    lines
        .into_iter()
        .map(|line| Line::new(format!("{sign} {line}"), style))
        .chain(is_cut.then(|| Line::new("…", DIM)))
        .collect()
}
