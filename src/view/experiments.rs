//! What running a what-if or a bisect prints.

use super::format::{count, counted};
use super::style::{ACCENT, BAD, BOLD, DIM, GOOD, PLAIN, WARNING};
use super::{Line, comparison, files};
use crate::platform::shell_word;
use crate::store::Checkpoint;
use crate::timeline::summarize;
use crate::whatif::{Check, Comparison, Culprit, Outcome, Progress, Scenario, Try, Verdict};
use crate::workspace::{FileDiff, Skipped};

const MOST_LEFT_OUT: usize = 10;
const OUTPUT_LINES: usize = 10;
pub const MOST_DIFFS: usize = 20;
const DIFF_LINES: usize = 200;

/// `how` is the words after `retread` that run it.
pub fn created(scenario: &Scenario, how: &str) -> Vec<Line> {
    let Scenario { name, branch, .. } = scenario;
    vec![
        Line::plain(format!("Created scenario {name} on branch {branch}, from #{}", scenario.files_from().index() + 1)),
        Line::new(format!("To run it: retread {how}"), DIM),
    ]
}

/// `name` tells scenarios apart when several run.
pub fn progress(name: Option<&str>, progress: &Progress) -> Line {
    let lead = name.map(|name| Line::new(format!("{name} │ "), ACCENT)).unwrap_or_default();
    match progress {
        Progress::Printed(_, text) => lead.and(text, PLAIN),
        Progress::Recorded(summary) => lead.and(summary, DIM),
        Progress::Checking => lead.and("Running the check", DIM),
    }
}

/// Each comparison has the original first.
pub fn finished(runs: &[(&Scenario, Comparison)], width: usize) -> Vec<Line> {
    let Some((first, first_comparison)) = runs.first() else { return Vec::new() };
    let mut lines = left_out(&first.findings.left_out);
    if runs.len() == 1 {
        lines.extend(comparison::render(first_comparison, width));
    } else {
        let outcomes = [&first_comparison.scenario1].into_iter().chain(runs.iter().map(|(_, it)| &it.scenario2));
        lines.extend(outcomes.flat_map(|outcome| summary(outcome, width)));
    }
    for (scenario, _) in runs {
        let failed_check = scenario.findings.check.as_ref().filter(|check| !check.passed);
        lines.extend(
            failed_check.map(|check| output(&format!("The check of {}", scenario.name), check)).unwrap_or_default(),
        );
    }
    let winners = runs.iter().filter(|(_, compared)| compared.scenario2.success == Some(true));
    lines.extend(
        winners.map(|(it, _)| Line::plain(format!("To adopt {}: retread restore {}", it.name, shell_word(&it.branch)))),
    );
    lines
}

fn summary(outcome: &Outcome, width: usize) -> Vec<Line> {
    let style = if outcome.success == Some(true) { GOOD } else { BAD };
    let changed = outcome.files_created.len() + outcome.files_modified.len() + outcome.files_deleted.len();
    let figures = comparison::figures(outcome).into_iter();
    let figures = figures.filter(|(label, _)| ["Duration", "Tokens", "Cost", "Check"].contains(&label.as_str()));
    let figures: String = figures.map(|(label, text)| format!(" · {label}: {text}")).collect();
    let heading = Line::new(format!("{} ", outcome.name), BOLD).and(comparison::verdict(outcome), style);
    let details = [comparison::decision(outcome), format!("{} changed{figures}", counted(changed, "file"))];
    let details = details.into_iter().flat_map(|text| Line::plain(format!("  {text}")).wrap(width, 2));
    heading.wrap(width, 2).into_iter().chain(details).collect()
}

pub fn diffs(diffs: &[FileDiff], total: usize) -> Vec<Line> {
    let rest = (total > diffs.len()).then(|| Line::new(format!("… and {} more", count(total - diffs.len())), DIM));
    diffs.iter().flat_map(|diff| files::diff(diff, DIFF_LINES)).chain(rest).collect()
}

pub fn left_out(paths: &[Skipped]) -> Vec<Line> {
    let line = |Skipped { path, reason }: &Skipped| {
        Line::new("Left out of the copy: ", WARNING).and(path, PLAIN).and(format!(" ({reason})"), DIM)
    };
    files::at_most(MOST_LEFT_OUT, paths.iter().map(line))
}

pub fn output(subject: &str, check: &Check) -> Vec<Line> {
    let printed: Vec<_> = check.output.lines().collect();
    let last =
        printed[printed.len().saturating_sub(OUTPUT_LINES)..].iter().map(|line| Line::new(format!("  {line}"), DIM));
    let end = if printed.is_empty() { "" } else { ":" };
    [Line::plain(format!("{subject} {}{end}", check.verdict()))].into_iter().chain(last).collect()
}

fn step(checkpoint: &Checkpoint) -> String {
    format!("#{} {}", checkpoint.index + 1, summarize(&checkpoint.meta))
}

pub fn tried(Try { checkpoint, verdict, .. }: &Try, width: usize) -> Line {
    let (word, style) = match verdict {
        Verdict::Good => ("passes ", GOOD),
        Verdict::Bad => ("fails  ", BAD),
        Verdict::Skipped => ("skipped", WARNING),
    };
    Line::new(word, style).and(format!(" {}", step(checkpoint)), PLAIN).cut(width)
}

pub fn culprit(Culprit { first_bad, last_good, skipped, changes }: &Culprit, file_diffs: &[FileDiff]) -> Vec<Line> {
    let mut lines = vec![
        Line::new("First failing checkpoint: ", BAD).and(step(&first_bad.checkpoint), BOLD),
        Line::new(format!("The files of #{} pass", last_good.index + 1), DIM),
    ];
    lines.extend(skipped.iter().map(|it| Line::new("Skipped, and may be the cause: ", WARNING).and(step(it), PLAIN)));
    lines.extend(left_out(&first_bad.left_out));
    lines.extend(output("The command", &first_bad.check));
    lines.push(Line::default());
    lines.extend(diffs(file_diffs, changes.len()));
    lines
}
