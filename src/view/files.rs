//! Changed files, as a list and as diffs, and what a restore did.

use super::format::{count, counted};
use super::style::{BAD, BOLD, DIM, GOOD, PLAIN, Style, WARNING};
use super::{Line, text_diff};
use crate::workspace::{ChangeKind, Entry, FileChange, FileDiff, Restored, Skipped};

fn sign(kind: ChangeKind) -> (&'static str, Style) {
    match kind {
        ChangeKind::Added => ("A", GOOD),
        ChangeKind::Modified => ("M", WARNING),
        ChangeKind::Deleted => ("D", BAD),
    }
}

/// `M src/cart.ts`, with a change of mode or kind spelt out.
pub fn change_line(FileChange { path, change, before, after }: &FileChange) -> Line {
    let note = match (before, after) {
        (Some(Entry::File { mode: old, .. }), Some(Entry::File { mode: new, .. })) if old != new => {
            format!("  mode {old:o} → {new:o}")
        }
        (_, Some(Entry::Link { target })) => format!(" → {target}"),
        (None, _) | (_, None) if *change == ChangeKind::Modified => "  one side was too large to save".into(),
        _ => String::new(),
    };
    let (letter, style) = sign(*change);
    Line::new(format!("{letter} "), style).and(path.as_str(), PLAIN).and(note, DIM)
}

/// At most `most` lines, and a count of the rest.
pub fn at_most(most: usize, lines: impl ExactSizeIterator<Item = Line>) -> Vec<Line> {
    let rest = lines.len().saturating_sub(most);
    lines.take(most).chain((rest > 0).then(|| Line::new(format!("… and {} more", count(rest)), DIM))).collect()
}

/// The file's heading and at most `most` lines of its diff.
pub fn diff(file: &FileDiff, most: usize) -> Vec<Line> {
    let sizes = || format!("binary, {} → {}", counted(file.before.len(), "byte"), counted(file.after.len(), "byte"));
    let body = match file.texts() {
        Some([before, after]) => text_diff::render(&before, &after),
        None => file.has_contents().then(|| Line::new(sizes(), DIM)).into_iter().collect(),
    };
    [vec![change_line(&file.change)], at_most(most, body.into_iter())].concat()
}

pub fn skipped_line(Skipped { path, reason }: &Skipped) -> Line {
    Line::new("skipped ", WARNING).and(path, PLAIN).and(format!(": {reason}"), DIM)
}

pub fn restored(Restored { workspace, written, deleted, skipped, undo_id }: &Restored) -> Vec<Line> {
    let (write, delete) = if undo_id.is_some() { ("wrote", "deleted") } else { ("would write", "would delete") };
    let mut lines = vec![
        Line::plain(if undo_id.is_some() { "In " } else { "Dry run, in " }).and(workspace.to_string_lossy(), BOLD),
    ];
    for (verb, style, paths) in [(write, GOOD, written), (delete, BAD, deleted)] {
        lines.extend(paths.iter().map(|path| Line::new(format!("  {verb} "), style).and(path.as_str(), PLAIN)));
    }
    lines.extend(skipped.iter().map(|skipped| Line::plain("  ").append(skipped_line(skipped))));
    if written.is_empty() && deleted.is_empty() {
        lines.push(Line::plain("  no file differs"));
    } else if let Some(id) = undo_id {
        lines.push(Line::new(format!("To go back: retread restore --undo (or later, retread restore {id})"), DIM));
    }
    lines
}
