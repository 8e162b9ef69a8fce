//! What `verify` and `gc` report.

use super::Line;
use super::format::{bytes, counted};
use super::style::{BAD, GOOD, PLAIN};
use crate::maintenance::{Collected, Hurt, Verified};

pub fn verified(report: &Verified) -> Vec<Line> {
    let checked =
        format!("{} and {}", counted(report.checkpoints, "checkpoint"), counted(report.file_contents, "file content"));
    if report.ok {
        return vec![Line::new("OK", GOOD).and(format!(": {checked} are whole"), PLAIN)];
    }
    let is_same_stretch = |a: &Hurt, b: &Hurt| {
        (&a.session_id, &a.branch, &a.reason, a.index + 1) == (&b.session_id, &b.branch, &b.reason, b.index)
    };
    let stretches = report.hurt.chunk_by(is_same_stretch).map(|stretch| {
        let Hurt { session_id, branch, index, reason, .. } = &stretch[0];
        let end = if stretch.len() > 1 { format!(" to {branch}:{}", index + stretch.len()) } else { String::new() };
        Line::plain(format!("  session {session_id}, {branch}:{}{end}: {reason}", index + 1))
    });
    let heading = Line::new("Damaged", BAD)
        .and(format!(": {} hurt, of {checked}", counted(report.hurt.len(), "checkpoint")), PLAIN);
    [heading]
        .into_iter()
        .chain(stretches)
        .chain(report.problems.iter().map(|problem| Line::plain(format!("  {problem}"))))
        .collect()
}

pub fn collected(Collected { bytes_before, bytes_after, .. }: &Collected) -> Vec<Line> {
    vec![Line::plain(format!(
        "Gave back {}. The store takes {}",
        bytes(bytes_before.saturating_sub(*bytes_after)),
        bytes(*bytes_after)
    ))]
}
