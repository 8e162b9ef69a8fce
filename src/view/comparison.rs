//! The comparison view: two outcomes side by side, and what their numbers say.

use anstyle::Style;

use super::format::{self, count, counted, dollars, duration};
use super::style::{BAD, BOLD, DIM, GOOD, PLAIN, WARNING};
use super::{Frame, Line, files};
use crate::whatif::{Comparison, ORIGINAL, Outcome, Passes, Series, Spread, Usage, Worker};

const MOST_FILES: usize = 8;
/// Narrower than this, one side goes above the other.
const NARROWEST_SIDE_BY_SIDE: usize = 56;
const GUTTER: &str = " │ ";
/// Shown in their own right, so not again among the other fields.
const SHOWN_APART: [&str; 7] =
    ["Files created", "Files modified", "Duration", "Success", "Errors", "Usage", "Exit code"];

pub fn render(comparison: &Comparison, width: usize) -> Vec<Line> {
    let mut frame = Frame::new("SCENARIO COMPARISON", width);
    let inner = frame.inner();
    let sides = [("A", &comparison.scenario1), ("B", &comparison.scenario2)];
    if inner < NARROWEST_SIDE_BY_SIDE {
        sides.into_iter().for_each(|(letter, outcome)| frame.section(blocks(letter, outcome, inner).concat()));
    } else {
        let column = (inner - 3) / 2;
        let [left, right] = sides.map(|(letter, outcome)| blocks(letter, outcome, column));
        frame.section(left.into_iter().zip(right).flat_map(|(left, right)| beside(left, right, column)));
    }
    if let Some(changes) = comparison.comparison.files.as_ref().filter(|changes| !changes.is_empty()) {
        let listed = files::at_most(MOST_FILES, changes.iter().map(files::change_line));
        frame.section([Line::new("FILES THAT DIFFER, FROM A TO B", BOLD)].into_iter().chain(listed));
    }
    let findings =
        analysis(comparison).into_iter().flat_map(|finding| Line::plain(format!("• {finding}")).wrap(inner, 2));
    frame.section([Line::new("ANALYSIS", BOLD)].into_iter().chain(findings));
    frame.finish()
}

fn beside(left: Vec<Line>, right: Vec<Line>, column: usize) -> impl Iterator<Item = Line> {
    let height = left.len().max(right.len());
    let padded = move |lines: Vec<Line>| lines.into_iter().chain(std::iter::repeat(Line::default())).take(height);
    padded(left)
        .zip(padded(right))
        .map(move |(left, right)| left.fit(column).and(GUTTER, DIM).append(right.cut(column)))
}

/// Blocks of the two sides start on the same row.
fn blocks(letter: &str, outcome: &Outcome, width: usize) -> Vec<Vec<Line>> {
    let field = |label: &str, text: &str, style| Line::new(format!("{label}: "), DIM).and(text, style).wrap(width, 2);
    vec![
        Line::new(format!("Scenario {letter}: {}", outcome.name), BOLD).wrap(width, 2),
        vec![
            Line::new("─".repeat(width), DIM),
            Line::new(format!("Decision at checkpoint #{}:", outcome.fork.index() + 1), DIM),
        ],
        Line::plain(decision(outcome)).wrap(width, 0),
        vec![Line::default()],
        file_list("Files Created", &outcome.files_created),
        file_list("Files Modified", &outcome.files_modified),
        if outcome.files_deleted.is_empty() { Vec::new() } else { file_list("Files Deleted", &outcome.files_deleted) },
        vec![Line::default()],
        field("Result", &verdict(outcome), verdict_style(outcome)),
        figures(outcome).iter().flat_map(|(label, text)| field(label, text, PLAIN)).collect(),
    ]
}

/// A scenario's decision in quotes, or what was really decided there.
pub fn decision(outcome: &Outcome) -> String {
    outcome.decision.as_ref().map_or_else(|| outcome.fork_summary.clone(), |it| format!("\"{}\"", it.describe()))
}

fn passes(outcome: &Outcome) -> Option<Passes> {
    outcome.series.as_ref()?.passes
}

pub fn verdict(outcome: &Outcome) -> String {
    if let Some(Passes { passed, runs }) = passes(outcome) {
        return format!("passed {passed} of {runs}");
    }
    if outcome.needs.is_empty() && outcome.series.as_ref().is_some_and(|series| series.counted == 0) {
        return "no run counts".into();
    }
    match (outcome.success, &outcome.failure) {
        (_, Some(failure)) => format!("failed: {}", crate::value::shorten(failure, 200)),
        (Some(true), _) => "succeeded".into(),
        (Some(false), _) => "failed".into(),
        (None, _) if !outcome.needs.is_empty() => "blocked".into(),
        (None, _) if outcome.worker == Worker::Program => "not reported".into(),
        (None, _) => "not checked".into(),
    }
}

pub fn verdict_style(outcome: &Outcome) -> Style {
    match (passes(outcome), outcome.success) {
        (Some(Passes { passed, runs }), _) if passed == runs => GOOD,
        (Some(Passes { passed: 0, .. }), _) | (None, Some(false)) => BAD,
        (None, Some(true)) => GOOD,
        (None, None) if outcome.needs.is_empty() => PLAIN,
        _ => WARNING,
    }
}

/// The median, and the least and the most.
fn spread(Spread { min, median, max, .. }: Spread, show: fn(f64) -> String) -> String {
    if show(min) == show(max) { show(median) } else { format!("{} ({} to {})", show(median), show(min), show(max)) }
}

/// Labels and their texts: the numbers that every side has, then its report's other fields.
pub fn figures(outcome: &Outcome) -> Vec<(String, String)> {
    let tokens = outcome.usage.as_ref().and_then(Usage::tokens);
    let unknown = || (outcome.worker != Worker::Program).then(|| "unknown".into());
    let about = |cost: String| if outcome.usage.is_some_and(|it| it.is_estimate) { format!("~{cost}") } else { cost };
    if let Some(series) = &outcome.series {
        let known = [
            ("Duration", series.duration.map(|it| spread(it, duration))),
            ("Cost", series.cost.map(|it| about(spread(it, dollars))).or_else(unknown)),
        ];
        return known.into_iter().filter_map(|(label, text)| Some((label.into(), text?))).collect();
    }
    let known = [
        ("Errors", Some(count(outcome.errors))),
        ("Duration", outcome.duration.map(duration)),
        ("Tokens", tokens.map(|tokens| count(tokens as usize)).or_else(unknown)),
        ("Cost", outcome.usage.and_then(|usage| usage.cost).map(dollars).map(about).or_else(unknown)),
        ("Check", outcome.check.as_ref().map(|check| format!("{} ({})", check.verdict(), check.command))),
    ];
    // An agent's state counts from the start of its session, not from the branch point.
    let others = if outcome.worker == Worker::Program { format::facts(&outcome.report.outline()) } else { Vec::new() };
    let others = others.into_iter().filter(|(label, _)| !SHOWN_APART.contains(&label.as_str()));
    known.into_iter().filter_map(|(label, text)| Some((label.into(), text?))).chain(others).collect()
}

fn file_list(label: &str, paths: &[String]) -> Vec<Line> {
    let mut lines = vec![Line::new(format!("{label}: "), DIM).and(count(paths.len()), PLAIN)];
    lines.extend(files::at_most(MOST_FILES, paths.iter().map(|path| Line::plain(format!("• {path}")))));
    lines
}

/// For repeated sides: how often each passed, and whether that tells them apart.
pub fn standing(Comparison { scenario1: a, scenario2: b, .. }: &Comparison) -> Option<String> {
    let (first, second) = (passes(a)?, passes(b)?);
    let called = |side: &Outcome, runs| {
        if side.id == ORIGINAL && runs > 1 { "the original prompt".into() } else { side.name.clone() }
    };
    let (a, b) = (called(a, first.runs), called(b, second.runs));
    let conclusion = match (first.beats(second), second.beats(first)) {
        (true, _) => format!("{a} passes more often"),
        (_, true) => format!("{b} passes more often"),
        _ => "no winner, since chance could give that".into(),
    };
    Some(format!(
        "{b} passed {} of {}, {a} {} of {}: {conclusion}",
        second.passed, second.runs, first.passed, first.runs
    ))
}

/// The runs of a repeated side that say nothing, and why the first of them does not.
pub fn uncounted(side: &Outcome) -> Option<String> {
    let reasons = &side.series.as_ref()?.uncounted;
    let reason = crate::value::shorten(reasons.first()?, 200);
    Some(format!("Not counted for {}: {} ({reason})", side.name, counted(reasons.len(), "run")))
}

/// Only what the numbers show, each as a sentence.
pub fn analysis(comparison: &Comparison) -> Vec<String> {
    let (a, b) = (&comparison.scenario1, &comparison.scenario2);
    let mut findings = Vec::new();
    match (&a.series, &b.series) {
        (Some(_), Some(_)) => findings.extend(standing(comparison)),
        _ => findings.extend(results(a, b)),
    }
    findings.extend([a, b].into_iter().filter_map(uncounted));
    let is_unchecked = |side: &Outcome| side.worker != Worker::Program && verdict(side) == "not checked";
    match [a, b].map(is_unchecked) {
        [true, true] => findings.push("Without --check, nothing says which did the job".into()),
        [false, false] => {}
        [is_first, _] => {
            let name = if is_first { &a.name } else { &b.name };
            findings.push(format!("{name} was not checked, so nothing says whether it did the job"));
        }
    }
    if a.fork != b.fork {
        let (first, second) = (a.fork.index() + 1, b.fork.index() + 1);
        findings
            .push(format!("They start from different steps, #{first} and #{second}, so they did not do the same work"));
    } else if let (Some(first), Some(second)) = (&a.series, &b.series) {
        if !first.passes.zip(second.passes).is_some_and(|(first, second)| first.beats(second) || second.beats(first)) {
            findings.extend(steady_savings([(&a.name, first), (&b.name, second)]));
        }
    } else if is_effort_comparable(a, b) && is_effort_comparable(b, a) {
        findings.extend(savings(a, b));
    }
    findings.extend(comparison.comparison.files.as_ref().map(|changes| match changes.len() {
        0 => "They end with the same files".into(),
        changes => format!("Their last files differ in {}", counted(changes, "path")),
    }));
    findings.extend((a.worker == Worker::Program).then(|| match comparison.comparison.state.len() {
        0 => "They end in the same state".into(),
        changes => format!("Their last states differ in {}", counted(changes, "place")),
    }));
    findings
}

fn results(a: &Outcome, b: &Outcome) -> Option<String> {
    Some(match (a.success?, b.success?) {
        (true, true) => "Both succeeded".into(),
        (false, false) => "Both failed".into(),
        (true, false) => format!("{} succeeded and {} failed", a.name, b.name),
        (false, true) => format!("{} succeeded and {} failed", b.name, a.name),
    })
}

/// Doing nothing is fast and cheap, so nothing is saved by a run that stopped early or alone failed, or by a command
/// that may not have done the job.
fn is_effort_comparable(side: &Outcome, other: &Outcome) -> bool {
    match side.worker {
        Worker::Program => true,
        Worker::Agent => side.failure.is_none() && !side.was_cut_short && side.success == other.success,
        Worker::StandIn => side.success == Some(true),
    }
}

fn steady_savings([first, second]: [(&String, &Series); 2]) -> Vec<String> {
    let mut findings = Vec::new();
    for ((name, own), (_, other)) in [(first, second), (second, first)] {
        for (quality, own, other) in [("faster", own.duration, other.duration), ("cheaper", own.cost, other.cost)] {
            if own.zip(other).is_some_and(|(own, other)| own.is_below(other)) {
                findings.push(format!("{name} is {quality} in every run"));
            }
        }
    }
    findings
}

fn savings(a: &Outcome, b: &Outcome) -> Vec<String> {
    // The side with less of something, with its amount and the other's.
    let lesser = |amount: &dyn Fn(&Outcome) -> Option<f64>| match (amount(a)?, amount(b)?) {
        (first, second) if first < second => Some((&a.name, first, second)),
        (first, second) if second < first => Some((&b.name, second, first)),
        _ => None,
    };
    let saving = |amount: &dyn Fn(&Outcome) -> Option<f64>, verb: &str, quality: &str, show: &dyn Fn(f64) -> String| {
        let (name, less, more) = lesser(amount).filter(|(_, less, more)| *less >= 0.0 && *less <= more * 0.995)?;
        let percent = ((1.0 - less / more) * 100.0).round().min(if less > 0.0 { 99.0 } else { 100.0 });
        Some(format!("{name} {verb} {percent}% {quality} ({} against {})", show(less), show(more)))
    };
    let fewer = |amount: &dyn Fn(&Outcome) -> usize, verb: &str, noun: &str| {
        let (name, less, more) = lesser(&|outcome| Some(amount(outcome) as f64))?;
        Some(format!("{name} {verb} {} fewer ({less} against {more})", counted((more - less) as usize, noun)))
    };
    let findings = [
        saving(&|outcome| outcome.duration, "is", "faster", &duration),
        saving(&|outcome| outcome.usage?.cost, "is", "cheaper", &dollars),
        saving(&|outcome| outcome.usage?.tokens(), "uses", "fewer tokens", &|tokens| count(tokens as usize)),
        fewer(&|outcome| outcome.errors, "has", "error"),
        fewer(&|outcome| outcome.files_created.len(), "creates", "file"),
        fewer(&|outcome| outcome.files_modified.len(), "modifies", "file"),
    ];
    findings.into_iter().flatten().collect()
}
