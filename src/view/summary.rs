//! A run on a screen or two.

use std::cmp::Reverse;
use std::path::Path;

use super::Line;
use super::format::{count, counted, duration, local_minute};
use super::spending::{cost, footnotes, tokens};
use super::style::{ACCENT, BAD, BOLD, DIM, GOOD, PLAIN, WARNING};
use crate::ops::home::Home;
use crate::questions::summary::{ChangedFile, Turn};
use crate::questions::{Signal, SignalKind, Summary, is_request};
use crate::workspace::Grade;

/// How many of each are shown.
#[derive(Clone, Copy)]
pub struct Limits {
    turns: usize,
    files: usize,
    signals_of_a_kind: usize,
}

impl Limits {
    const GLANCE: Self = Self { turns: 6, files: 5, signals_of_a_kind: 1 };
    pub const PAGE: Self = Self { turns: 14, files: 8, signals_of_a_kind: 2 };
    pub const NONE: Self = Self { turns: usize::MAX, files: usize::MAX, signals_of_a_kind: usize::MAX };
}

pub fn home(Home { summary: latest, sessions, older }: &Home, root: &Path, width: usize) -> Vec<Line> {
    let help = Line::new("`retread ui` opens the viewer, and `retread --help` lists the commands.", DIM);
    let Some(latest) = latest else {
        let advice =
            "Run one here and ask again, or give `retread import` a transcript. `retread --help` lists the commands.";
        let lines =
            [Line::plain(format!("No run of an agent was found for {}", root.display())), Line::new(advice, DIM)];
        return lines.into_iter().flat_map(|line| line.wrap(width, 0)).collect();
    };
    let mut lines = summary(latest, Limits::GLANCE, width);
    if sessions.len() > 1 {
        lines.extend([Line::default(), Line::new("Recent sessions", BOLD)]);
        lines.extend(super::listing::sessions(sessions, width));
        lines.extend(
            (*older > 0)
                .then(|| Line::new(format!("  … and {} more (`retread sessions`)", count(*older)), DIM).cut(width)),
        );
    }
    lines.push(Line::default());
    lines.extend(help.wrap(width, 0));
    lines
}

/// Commands are neither cut nor wrapped, since they are there to be copied.
pub fn summary(summary: &Summary, limits: Limits, width: usize) -> Vec<Line> {
    let mut lines = heading(summary, width);
    for section in [turns(&summary.turns, limits.turns), files(&summary.files, limits.files, width)] {
        lines.extend((!section.is_empty()).then(Line::default));
        lines.extend(section.into_iter().map(|line| line.cut(width)));
    }
    let suspects = super::files::suspects_note(&summary.suspects);
    lines.extend(suspects.into_iter().flat_map(|note| Line::new(note, WARNING).wrap(width, 2)));
    lines.extend(super::files::unseen_note(&summary.unseen_command).map(|note| Line::new(note, DIM)));
    lines.extend([Line::default(), Line::new(if summary.signals.is_empty() { "No signals" } else { "Signals" }, BOLD)]);
    for kind in summary.signals.chunk_by(|a, b| a.kind == b.kind) {
        let shown = kind.len().min(limits.signals_of_a_kind);
        lines.extend(kind[..shown].iter().flat_map(|it| signal(it, width)));
        lines.extend(
            left_out(kind.len() - shown, &format!("more {} signal", name_of(kind[0].kind))).map(|it| it.cut(width)),
        );
    }
    let is_cut = summary.turns.len() > limits.turns
        || summary.files.len() > limits.files
        || summary.signals.chunk_by(|a, b| a.kind == b.kind).any(|kind| kind.len() > limits.signals_of_a_kind);
    if is_cut {
        lines.extend([Line::default(), Line::new("`summary --all` leaves nothing out.", DIM).cut(width)]);
    }
    lines
}

fn heading(summary: &Summary, width: usize) -> Vec<Line> {
    let Summary { session_id, branch, title, agent, steps, started_at, spent, subagents, .. } = summary;
    let working: i64 = summary.turns.iter().map(|turn| turn.duration).sum();
    let elapsed = duration(summary.ended_at.millis_since(*started_at) as f64);
    let time =
        if summary.turns.len() > 1 { format!("{} at work in {elapsed}", duration(working as f64)) } else { elapsed };
    let facts = [
        agent.clone(),
        (branch != crate::store::MAIN).then(|| format!("branch {branch}")),
        Some(local_minute(*started_at)),
        Some(counted(*steps, "step")),
        Some(time),
    ];
    let mut lines = vec![Line::new(title.as_deref().unwrap_or("Untitled"), BOLD).cut(width)];
    let facts = facts
        .into_iter()
        .flatten()
        .fold(Line::new(session_id, ACCENT), |line, fact| line.and(format!(" · {fact}"), DIM));
    lines.extend(facts.wrap(width, 2));
    if spent.usage.cost.is_some() || !spent.unpriced.is_empty() {
        let helpers =
            if *subagents > 0 { format!(", with {}", counted(*subagents, "subagent")) } else { String::new() };
        lines.extend(
            Line::new(cost(spent), BOLD).and(format!(" · {}{helpers}", tokens(&spent.usage)), PLAIN).wrap(width, 2),
        );
    }
    lines.extend(notes(summary).into_iter().flat_map(|note| Line::new(note, DIM).wrap(width, 2)));
    lines
}

/// What its figures do not tell.
pub fn notes(Summary { spent, missing_subagents, other_branches, restores, .. }: &Summary) -> Vec<String> {
    let missing = format!("The tokens leave out {} whose transcript is gone.", counted(*missing_subagents, "subagent"));
    let elsewhere =
        other_branches.usage.cost.map(|_| format!("Of the cost, {} went on other branches.", cost(other_branches)));
    let restored = restores
        .last()
        .map(|step| format!("Files were restored at #{}, and the overall change includes that.", step + 1));
    elsewhere
        .into_iter()
        .chain(footnotes(spent))
        .chain(restored)
        .chain((*missing_subagents > 0).then_some(missing))
        .collect()
}

/// Of a long run: the last ones, the first, and the costliest between.
fn turns(turns: &[Turn], most: usize) -> Vec<Line> {
    let Some(last) = turns.last() else { return Vec::new() };
    let mut shown: Vec<_> = turns.iter().enumerate().collect();
    let first = turns.iter().position(|turn| turn.prompt.as_deref().is_some_and(is_request)).unwrap_or(0);
    let weight = |turn: &Turn| ((turn.spent.usage.cost.unwrap_or(0.0) * 1e6) as u64, turn.to - turn.from);
    shown.sort_by_key(|(place, turn)| (*place != first && turns.len() - place > most / 3, Reverse(weight(turn))));
    shown.truncate(most);
    shown.sort_by_key(|(place, _)| *place);
    let which = if shown.len() < turns.len() { ": the first, the costliest ones and the latest ones" } else { "" };
    let digits = (last.from + 1).to_string().len() + 1;
    let costs = shown.iter().map(|(_, turn)| cost(&turn.spent).chars().count()).max().unwrap_or(0);
    let row = |turn: &Turn| {
        let files = if turn.files.is_empty() { String::new() } else { counted(turn.files.len(), "file") };
        Line::new(format!("  {:>digits$}", format!("#{}", turn.from + 1)), ACCENT)
            .and(format!(" {:>7}", duration(turn.duration as f64)), DIM)
            .and(format!("  {:>costs$}", cost(&turn.spent)), PLAIN)
            .and(format!("  {files:8}  "), DIM)
            .and(turn.prompt.as_deref().unwrap_or("(no prompt recorded)"), PLAIN)
    };
    let heading = Line::new(counted(turns.len(), "turn"), BOLD).and(which, DIM);
    [heading].into_iter().chain(shown.into_iter().map(|(_, turn)| row(turn))).collect()
}

fn files(files: &[ChangedFile], most: usize, width: usize) -> Vec<Line> {
    if files.is_empty() {
        return Vec::new();
    }
    let lines_of = |file: &ChangedFile| file.added.zip(file.removed);
    let counts =
        |(added, removed)| Line::new(format!("  +{}", count(added)), GOOD).and(format!(" -{}", count(removed)), BAD);
    let known_lines = |file: &ChangedFile| if file.grade == Some(Grade::Unknown) { None } else { lines_of(file) };
    let total = files.iter().try_fold((0, 0), |sum, file| known_lines(file).map(|own| (sum.0 + own.0, sum.1 + own.1)));
    let mut shown: Vec<_> = files.iter().collect();
    shown.sort_by_key(|file| Reverse((file.edits, lines_of(file).map(|(added, removed)| added + removed))));
    // One more file takes no more room than the line that would count it.
    shown.truncate(if files.len() == most.saturating_add(1) { files.len() } else { most });
    let column = shown.iter().map(|file| Line::plain(&file.path).width()).max().unwrap_or(0).min(width * 2 / 3);
    let row = |file: &&ChangedFile| {
        let (letter, style) = file.change.map_or(("?", DIM), super::files::sign);
        let extra = file.path.chars().count().saturating_sub(column);
        let path = if extra > 0 {
            format!("…{}", String::from_iter(file.path.chars().skip(extra + 1)))
        } else {
            file.path.clone()
        };
        Line::new(format!("  {letter} "), style)
            .append(Line::plain(path).fit(column))
            .and(format!("  {:>8}", if file.edits > 0 { counted(file.edits, "edit") } else { String::new() }), DIM)
            .append(if file.change.is_some() {
                lines_of(file).map(counts).unwrap_or_default()
            } else {
                Line::new("  content unknown", DIM)
            })
            .append(super::files::graded(file.grade))
            .append(super::files::disputed(file.is_disputed))
            .and(by_others(file).map(|words| format!("  {words}")).unwrap_or_default(), DIM)
    };
    let heading = Line::new(format!("{} changed", counted(files.len(), "file")), BOLD)
        .append(total.map(counts).unwrap_or_default());
    [heading].into_iter().chain(shown.iter().map(row)).chain(left_out(files.len() - shown.len(), "more file")).collect()
}

fn by_others(file: &ChangedFile) -> Option<String> {
    match file.edits_by_others {
        _ if file.is_disputed => None,
        0 => None,
        all if all == file.edits => Some("not by the agent".into()),
        some => Some(format!("{} not by the agent", count(some))),
    }
}

fn signal(Signal { kind, from, to, text, command, .. }: &Signal, width: usize) -> Vec<Line> {
    let steps = if from == to { format!(" #{} ", from + 1) } else { format!(" #{}–{} ", from + 1, to + 1) };
    let style = if *kind <= SignalKind::Destructive { BAD } else { WARNING };
    let mut lines =
        Line::new(format!("  {}", name_of(*kind)), style).and(steps, ACCENT).and(text, PLAIN).wrap(width, 4);
    lines.push(Line::new(format!("    {command}"), DIM));
    lines
}

fn name_of(kind: SignalKind) -> String {
    format!("{kind:?}").to_lowercase()
}

fn left_out(number: usize, noun: &str) -> Option<Line> {
    (number > 0).then(|| Line::new(format!("  … and {}", counted(number, noun)), DIM))
}
