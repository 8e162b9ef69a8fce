//! What an export holds, and what it lacks.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::Line;
use super::files::some_of;
use super::format::{bytes, counted};
use super::style::{ACCENT, DIM, PLAIN, WARNING};
use crate::ops::share::Exported;
use crate::share::{Removal, RemovedAt};
use crate::store::MAIN;

pub fn exported(exported: &Exported, cwd: &Path) -> Vec<Line> {
    let Exported { path, sessions, removed, altered, left_out, .. } = exported;
    let others =
        if sessions.len() > 1 { format!(" with {}", counted(sessions.len() - 1, "subagent")) } else { String::new() };
    let size = if exported.bytes > 0 { format!(" ({})", bytes(exported.bytes)) } else { String::new() };
    let file = format!("{others} to {}{size}", path.strip_prefix(cwd).unwrap_or(path).display());
    let mut lines = vec![Line::plain("Exported session ").and(&sessions[0], ACCENT).and(file, PLAIN)];
    if !exported.is_redacted {
        lines.push(Line::new("Nothing was removed: it holds every secret that the run saw.", WARNING));
        return lines;
    }
    lines.push(Line::plain(match removed.len() {
        0 => "Found no secret.".into(),
        count => format!("Removed {}:", counted(count, "secret")),
    }));
    let mut by_kind: BTreeMap<&str, Vec<&Removal>> = BTreeMap::new();
    removed.iter().for_each(|removal| by_kind.entry(&removal.kind).or_default().push(removal));
    for (kind, removals) in by_kind {
        let steps =
            removals.iter().flat_map(|removal| &removal.steps).map(|RemovedAt { session_id, branch, index }| {
                let other = (*session_id != sessions[0]).then_some(session_id);
                (other, (branch != MAIN).then_some(branch), index + 1)
            });
        let names = BTreeSet::from_iter(steps).into_iter().map(|(session, branch, number)| {
            let name = branch.map_or(format!("#{number}"), |branch| format!("{branch}:{number}"));
            session.map_or(name.clone(), |session| format!("{name} of {session}"))
        });
        let names = Vec::from_iter(names);
        let place = if names.is_empty() {
            "in what is kept beside the steps".into()
        } else {
            format!("at {}", some_of(&names))
        };
        lines.push(Line::plain(format!("  {:>3} {kind:14} ", removals.len())).and(place, DIM));
    }
    for (heading, paths) in [("Altered", altered), ("Left out", left_out)] {
        lines.extend((!paths.is_empty()).then(|| Line::plain(format!("{heading}: {}", some_of(paths)))));
    }
    lines.push(Line::new("retread cannot know every secret. Look through the run before you pass it on.", WARNING));
    lines
}
