//! The timeline view: the checkpoints around the cursor, the branches, and the details of the current one.

use std::collections::HashSet;

use super::format::{self, clock, count, counted, duration};
use super::style::{self, ACCENT, BOLD, DIM, PLAIN, WARNING};
use super::{Frame, Line, files};
use crate::config::Visualization;
use crate::ops::navigate::Position;
use crate::ops::show::{Overview, window};
use crate::store::{Checkpoint, Meta};
use crate::time::Time;
use crate::timeline::{BranchInfo, CreatedBranch, Entry, Timeline};
use crate::value::Value;
use crate::workspace::{FileChange, StepFiles};

const MOST_BRANCHES: usize = 8;
const MOST_FILES: usize = 6;
/// Narrower than this, a row gives all its room to the summary.
const NARROWEST_WITH_TIMES: usize = 56;

impl Overview {
    /// `controls` says what the keys or commands are.
    pub fn render(&self, controls: &Line, width: usize) -> Vec<Line> {
        if self.visualization.compact_mode {
            let lines = [self.heading()].into_iter().chain(self.rows(width)).chain([self.position()]);
            return lines.map(|line| line.cut(width)).collect();
        }
        let mut frame = Frame::new("TIME-TRAVEL DEBUGGER", width);
        let (inner, blank) = (frame.inner(), Line::default);
        let opening = [self.heading(), self.strip(inner), blank()];
        frame.section(opening.into_iter().chain(self.rows(inner)).chain([blank(), self.position()]));
        let controls = Line::new("CONTROLS  ", BOLD).append(controls.clone()).wrap(inner, 10);
        frame.section(controls.into_iter().chain([Line::new("BRANCHES", BOLD)]).chain(self.branch_lines()));
        frame.section(self.details(inner));
        frame.finish()
    }

    fn heading(&self) -> Line {
        Line::new(format!("TIMELINE (Branch: {})", self.branch), BOLD).and(format!("  {}", self.session), DIM)
    }

    fn position(&self) -> Line {
        let number = self.current.index + 1;
        Line::plain(format!("Position: {number}/{}", self.total))
            .and(if number == self.total { " (latest)" } else { "" }, DIM)
    }

    /// `[1]──[2]──►[3]`, as many as fit.
    fn strip(&self, width: usize) -> Line {
        let node_width = self.total.to_string().len() + 4;
        let shown = window(self.current.index, self.total, (width.saturating_sub(6) / node_width).max(1));
        let mut strip = Line::new(if shown.start > 0 { "…" } else { "" }, DIM);
        for position in shown.clone() {
            let event = self.entries.iter().find(|entry| entry.index == position).map_or("", |entry| &entry.event);
            strip = strip.and(if position > 0 { "──" } else { "" }, DIM);
            strip = if position == self.current.index {
                strip.and(format!("►[{}]", position + 1), ACCENT.bold())
            } else {
                strip.and(format!("[{}]", position + 1), style::of_event(event).1)
            };
        }
        strip.and(if shown.end < self.total { "──…" } else { "" }, DIM)
    }

    fn rows(&self, width: usize) -> impl Iterator<Item = Line> {
        let earlier = std::iter::once(self.time_before).chain(self.entries.iter().map(|entry| Some(entry.time)));
        let layout = RowLayout::new(self.total, &self.visualization, width);
        self.entries
            .iter()
            .zip(earlier)
            .map(move |(entry, earlier)| layout.row(entry, earlier, entry.index == self.current.index))
    }

    fn branch_lines(&self) -> Vec<Line> {
        let is_shown = |(place, branch): &(usize, &BranchInfo)| *place < MOST_BRANCHES || branch.is_active;
        let mut lines: Vec<_> =
            self.branches.iter().enumerate().filter(is_shown).map(|(_, branch)| branch_line(branch)).collect();
        if lines.len() < self.branches.len() {
            lines.push(Line::new(format!("… and {} more", count(self.branches.len() - lines.len())), DIM));
        }
        lines
    }

    fn details(&self, width: usize) -> Vec<Line> {
        let Checkpoint { id, index, created_at, meta, .. } = &self.current;
        let Visualization { show_timestamps, show_durations, .. } = self.visualization;
        let times = [
            ("Timestamp", show_timestamps.then(|| created_at.to_string())),
            ("Duration since start", show_durations.then(|| duration(created_at.millis_since(self.started_at) as f64))),
        ];
        let field = |label: &str, text: &str| Line::new(format!("{label}: "), DIM).and(text, PLAIN).wrap(width, 2);
        let mut lines = vec![Line::new(format!("CHECKPOINT #{} DETAILS", index + 1), BOLD).and(format!("  {id}"), DIM)];
        lines.extend(fields(meta).iter().flat_map(|(label, text)| field(label, text)));
        lines.extend(times.iter().filter_map(|(label, text)| Some(field(label, text.as_ref()?))).flatten());
        let facts = format::facts(&self.outline);
        lines.extend((!facts.is_empty()).then(|| Line::new("State:", DIM)));
        lines.extend(facts.iter().flat_map(|(label, text)| field(&format!("• {label}"), text)));
        match &self.files {
            StepFiles::NoSnapshot => {}
            StepFiles::NoKnownChange => lines.extend(field("Files", "rebuilt, and none is known to have changed")),
            StepFiles::First => lines.extend(field("Files", "first snapshot")),
            StepFiles::Changed(changes) if changes.is_empty() => lines.extend(field("Files", "unchanged by this step")),
            StepFiles::Changed(changes) => {
                let by_others: HashSet<_> = self.by_others.iter().map(String::as_str).collect();
                let when = if by_others.is_empty() { "by this step" } else { "since the last step" };
                let row = |change: &FileChange| {
                    let is_by_others = by_others.contains(change.path.as_str()) && !change.is_disputed;
                    files::change_line(change).and(if is_by_others { "  not by the agent" } else { "" }, DIM)
                };
                lines.extend(field("Files", &format!("{} changed {when}", count(changes.len()))));
                lines.extend(files::at_most(MOST_FILES, changes.iter().map(row)));
            }
        }
        lines.extend(files::suspects_note(&self.suspects).map(|note| Line::new(note, WARNING)));
        lines
    }
}

/// The label and the text of each piece of metadata given.
pub fn fields(meta: &Meta) -> Vec<(&'static str, String)> {
    let described = |value: &Option<Value>| value.as_ref().map(Value::describe);
    let fields = [
        ("Event", Some(meta.event.clone())),
        ("Phase", described(&meta.phase)),
        ("Node", described(&meta.node_id)),
        ("Agent", described(&meta.agent_id)),
        ("Reason", described(&meta.reason)),
        ("Decision", described(&meta.decision)),
        ("Error", described(&meta.error)),
        ("Summary", described(&meta.summary)),
        ("Linked session", meta.linked_session.clone()),
    ];
    fields.into_iter().filter_map(|(label, text)| Some((label, text?))).collect()
}

/// The columns of a list of entries.
#[derive(Clone, Copy)]
struct RowLayout {
    digits: usize,
    has_clock: bool,
    has_gap: bool,
}

impl RowLayout {
    fn new(total: usize, visualization: &Visualization, width: usize) -> Self {
        let has_room = width >= NARROWEST_WITH_TIMES;
        let (has_clock, has_gap) =
            (has_room && visualization.show_timestamps, has_room && visualization.show_durations);
        Self { digits: total.to_string().len(), has_clock, has_gap }
    }

    /// `earlier` is the time of the entry before.
    fn row(self, entry: &Entry, earlier: Option<Time>, is_current: bool) -> Line {
        let (sign, color) = style::of_event(&entry.event);
        let gap = earlier
            .map(|earlier| format!("+{}", duration(entry.time.millis_since(earlier) as f64)))
            .unwrap_or_default();
        Line::new(if is_current { "► " } else { "  " }, ACCENT.bold())
            .and(format!("{:>1$} ", entry.index + 1, self.digits), if is_current { BOLD } else { DIM })
            .and(if self.has_clock { format!(" {}", clock(entry.time)) } else { String::new() }, DIM)
            .and(if self.has_gap { format!(" {gap:>8}") } else { String::new() }, DIM)
            .and(format!(" {sign} "), color)
            .and(&entry.summary, if is_current { BOLD } else { PLAIN })
    }
}

/// A stretch of a timeline, a row for each entry.
pub fn list(timeline: &Timeline, entries: &[Entry], width: usize) -> Vec<Line> {
    let layout = RowLayout::new(timeline.len(), &timeline.config.visualization, width);
    let earlier = std::iter::once(None).chain(entries.iter().map(|entry| Some(entry.time)));
    entries.iter().zip(earlier).map(|(entry, earlier)| layout.row(entry, earlier, false).cut(width)).collect()
}

pub fn position(Position { timeline, checkpoint }: &Position, width: usize) -> Vec<Line> {
    let (sign, color) = style::of_event(&checkpoint.event);
    let line = Line::new(format!("Position: {}/{}", checkpoint.index + 1, timeline.len()), ACCENT)
        .and(format!(" on {} ", timeline.branch()), DIM)
        .and(format!(" {sign} "), color)
        .and(&checkpoint.summary, PLAIN);
    vec![line.cut(width)]
}

pub fn created(CreatedBranch { branch, position, .. }: &CreatedBranch) -> Vec<Line> {
    vec![Line::plain(format!("Created branch {branch} from #{}, and switched to it", position + 1))]
}

pub fn branches(branches: &[BranchInfo], width: usize) -> Vec<Line> {
    branches.iter().flat_map(|branch| branch_line(branch).wrap(width, 2)).collect()
}

fn branch_line(branch: &BranchInfo) -> Line {
    let origin = branch.branch_point.map(|point| match branch.parent.as_deref() {
        Some(parent) if parent != crate::store::MAIN => format!(" (branched from {parent} #{})", point + 1),
        _ => format!(" (branched from #{})", point + 1),
    });
    Line::plain("• ")
        .and(&*branch.name, if branch.is_active { ACCENT.bold() } else { PLAIN })
        .and(if branch.is_active { " (active)" } else { "" }, ACCENT)
        .and(format!(" - {}", counted(branch.length, "checkpoint")), PLAIN)
        .and(origin.unwrap_or_default(), DIM)
}
