//! What running a what-if or a bisect prints.

use itertools::Itertools;

use super::format::{count, counted};
use super::style::{ACCENT, BAD, BOLD, DIM, GOOD, PLAIN, WARNING};
use super::{Line, comparison, files};
use crate::ops::whatif::Tried;
use crate::platform::shell_word;
use crate::store::Checkpoint;
use crate::timeline::summarize;
use crate::whatif::{
    Check, Comparison, Culprit, Findings, LaterEdits, News, Outcome, Progress, Scenario, Try, Verdict,
};
use crate::workspace::{FileDiff, Skipped};

const MOST_LEFT_OUT: usize = 10;
const OUTPUT_LINES: usize = 20;
const DIFF_LINES: usize = 200;

/// `retread` is the start of a command on this store.
pub fn progress(progress: &Progress, are_several: bool, retread: &str, width: usize) -> Line {
    match progress {
        Progress::UsesCheck(command) => Line::new("The check, from timeTravel.check: ", DIM).and(*command, PLAIN),
        Progress::Rebuilt(grades) => files::uncertainty(grades).and(". Take the result as a hint", PLAIN),
        Progress::Suspected(all) => {
            Line::new(files::suspects_note(all).unwrap_or_default() + ". The original is checked without that", WARNING)
        }
        Progress::Suspecting => Line::new("No step is to blame so far. Again, with the changes that may be yours", DIM),
        Progress::UsingLaterEdits => {
            Line::new("Again, with your edits since in the files that the run did not change", DIM)
        }
        Progress::Tried(attempt) => tried(attempt, width),
        Progress::Disturbed(disturbance) => Line::new("warning: ", WARNING).and(disturbance.warning(retread), PLAIN),
        Progress::InScenario { name, news } => {
            let lead = if are_several { Line::new(format!("{name} │ "), ACCENT) } else { Line::default() };
            match news {
                News::Printed(_, text) => lead.and(text, PLAIN),
                News::Recorded(summary) => lead.and(summary, DIM),
                News::Checking => lead.and("Running the check", DIM),
            }
        }
    }
}

pub fn tried_out(all: &[Tried], width: usize) -> Vec<Line> {
    let compared = Vec::from_iter(all.iter().flat_map(|it| &it.comparison));
    let mut lines = all.first().map(|first| not_given(&first.scenario.findings)).unwrap_or_default();
    match compared[..] {
        [] => {}
        [only] => lines.extend(comparison::render(only, width)),
        _ => {
            lines.extend(outcomes_of(&compared).flat_map(|outcome| summary(outcome, width)));
            let standings = compared.iter().filter_map(|it| comparison::standing(it));
            let standings = standings.chain(outcomes_of(&compared).filter_map(comparison::uncounted));
            lines.extend(standings.flat_map(|standing| Line::plain(standing).wrap(width, 2)));
        }
    }
    lines.extend(all.iter().flat_map(trouble));
    lines.extend(all.iter().flat_map(next_step));
    lines
}

/// The original, and then each scenario.
fn outcomes_of<'a>(compared: &[&'a Comparison]) -> impl Iterator<Item = &'a Outcome> {
    compared.first().map(|first| &first.scenario1).into_iter().chain(compared.iter().map(|it| &it.scenario2))
}

/// What the real run had, and a scenario did not.
pub fn not_given(findings: &Findings) -> Vec<Line> {
    let not_carried = |what| Line::new("Not carried into the fork: ", WARNING).and(what, PLAIN);
    let made_again = (!findings.made_again.is_empty()).then(|| {
        Line::new("Made again in the fork: ", DIM)
            .and(format!("what you or another program changed in {}", findings.made_again.join(", ")), PLAIN)
    });
    left_out(&findings.left_out)
        .into_iter()
        .chain(made_again)
        .chain(findings.not_carried.iter().map(not_carried))
        .collect()
}

fn trouble(Tried { scenario, comparison, .. }: &Tried) -> Vec<Line> {
    let failed_check = scenario.findings.check.iter().filter(|check| !check.passed);
    let printed = failed_check.flat_map(|check| output(&format!("The check of {}", scenario.name), check));
    printed.chain(comparison.iter().flat_map(|compared| hindrances(scenario, &compared.scenario2))).collect()
}

/// What a scenario could not keep, or was not allowed.
pub fn hindrances(Scenario { name, findings, .. }: &Scenario, outcome: &Outcome) -> Vec<Line> {
    let lost = |path| Line::new(format!("Changed by {name}, but ignored and so not kept: "), WARNING).and(path, PLAIN);
    let mut lines = files::at_most(MOST_LEFT_OUT, findings.not_kept.iter().map(lost));
    let needs = outcome.all_needs();
    if !needs.is_empty() {
        let calls = needs.iter().map(|need| &need.call).dedup();
        lines.extend(calls.map(|call| Line::new(format!("{name} was denied "), WARNING).and(call, PLAIN)));
        let options: String = needs.iter().map(|need| format!(" --allow {}", shell_word(&need.rule))).collect();
        lines.push(Line::plain(format!(
            "To let it, run it again with{options}, under a new name or after `rm --scenario`"
        )));
    }
    lines
}

fn next_step(Tried { scenario, comparison, next_command }: &Tried) -> Vec<Line> {
    let Scenario { name, branch, .. } = scenario;
    let passing = comparison.iter().flat_map(|it| &it.scenario2.series).flat_map(|series| &series.passing).join(", ");
    match (comparison, next_command) {
        (None, Some(command)) => vec![
            Line::plain(format!(
                "Created scenario {name} on branch {branch}, from #{}",
                scenario.files_from().index() + 1
            )),
            Line::new(format!("To run it: {command}"), DIM),
        ],
        (_, Some(command)) => vec![Line::plain(format!("To adopt {name}: {command}"))],
        _ if !passing.is_empty() => vec![Line::new(format!("The runs of {name} that passed: {passing}"), DIM)],
        _ => Vec::new(),
    }
}

fn summary(outcome: &Outcome, width: usize) -> Vec<Line> {
    let changed = outcome.files_created.len() + outcome.files_modified.len() + outcome.files_deleted.len();
    let figures = comparison::figures(outcome).into_iter();
    let figures = figures.filter(|(label, _)| ["Duration", "Tokens", "Cost", "Check"].contains(&label.as_str()));
    let figures: String = figures.map(|(label, text)| format!(" · {label}: {text}")).collect();
    let verdict = Line::new(comparison::verdict(outcome), comparison::verdict_style(outcome));
    let heading = Line::new(format!("{} ", outcome.name), BOLD).append(verdict);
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
    let printed = check.excerpt(OUTPUT_LINES);
    let heading = Line::plain(format!("{subject} {}{}", check.verdict(), if printed.is_empty() { "" } else { ":" }));
    [heading].into_iter().chain(printed.iter().map(|line| Line::new(format!("  {line}"), DIM))).collect()
}

fn step(checkpoint: &Checkpoint) -> String {
    format!("#{} {}", checkpoint.index + 1, summarize(&checkpoint.meta))
}

fn tried(Try { checkpoint, verdict, .. }: &Try, width: usize) -> Line {
    let (word, style) = match verdict {
        Verdict::Good => ("passes ", GOOD),
        Verdict::Bad => ("fails  ", BAD),
        Verdict::Skipped => ("skipped", WARNING),
    };
    Line::new(word, style).and(format!(" {}", step(checkpoint)), PLAIN).cut(width)
}

pub fn culprit(
    Culprit { first_bad, outsiders, earlier, last_good, skipped, changes, later_edits }: &Culprit,
    file_diffs: &[FileDiff],
) -> Vec<Line> {
    let mut lines = vec![
        Line::new("First failing checkpoint: ", BAD).and(step(&first_bad.checkpoint), BOLD),
        Line::new(format!("The files of #{} pass", last_good.index + 1), DIM),
    ];
    if changes.iter().any(|it| it.is_disputed && outsiders.other_edits.iter().all(|edit| edit.path != it.path)) {
        lines.push(Line::new("The run does not tell whether a command made all these changes, or you did", WARNING));
        lines.extend(files::other_edits_lines(&outsiders.other_edits));
    } else {
        lines.extend(
            outsiders.is_by_person.then(|| Line::new("These changes are your own, made before that step", WARNING)),
        );
        lines.extend(files::outsiders_lines(outsiders));
    }
    lines.extend(later_edits.iter().map(|LaterEdits { paths, are_used }| {
        let text = match are_used {
            true => "It was found with today's version of these files, and git's gives another answer: ",
            false => "It passes with today's version of these files, so the cause may be work that git lacks: ",
        };
        Line::new(text, WARNING).and(files::some_of(&Vec::from_iter(paths.iter().map(ToString::to_string))), PLAIN)
    }));
    let earlier = earlier.iter().map(|position| position + 1);
    lines.extend(earlier.map(|step| Line::new(format!("The command of #{step} may have made some of them"), WARNING)));
    lines.extend(skipped.iter().map(|it| Line::new("Skipped, and may be the cause: ", WARNING).and(step(it), PLAIN)));
    lines.extend(left_out(&first_bad.left_out));
    lines.extend(output("The command", &first_bad.check));
    lines.push(Line::default());
    lines.extend(diffs(file_diffs, changes.len()));
    lines
}
