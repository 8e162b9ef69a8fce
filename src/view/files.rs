//! Changed files, as a list and as diffs, and what a restore did.

use std::sync::Arc;

use itertools::Itertools;

use super::changes::{self, Limits};
use super::format::{count, counted};
use super::style::{BAD, BOLD, DIM, GOOD, PLAIN, Style, WARNING};
use super::{Line, text_diff};
use crate::ops::files::{Compared, ComparedFiles, FileStat, Restored, SnapshotTaken};
use crate::questions::{OtherEdit, Outsiders};
use crate::timeline::short_id;
use crate::workspace::{
    ChangeKind, Entry, FileChange, FileDiff, GitOutcome, Grade, Grades, Rewritten, Skipped, Suspect,
};

const MOST_NAMED: usize = 10;
/// The most signs that stand for a file's changed lines.
const LONGEST_BAR: usize = 20;

pub(super) fn sign(kind: ChangeKind) -> (&'static str, Style) {
    match kind {
        ChangeKind::Added => ("A", GOOD),
        ChangeKind::Modified => ("M", WARNING),
        ChangeKind::Deleted => ("D", BAD),
    }
}

/// `M src/cart.ts`, with a change of mode or kind spelt out.
pub fn change_line(
    FileChange { path, change, grade, before, after, replacements, is_disputed, earlier }: &FileChange,
) -> Line {
    let note = match (before, after) {
        _ if !replacements.is_empty() => ": only the edited text is known".into(),
        (None, Some(_)) if *grade == Some(Grade::Unknown) => " before this".into(),
        _ if grade.is_some() => String::new(),
        (Some(Entry::File { mode: old, .. }), Some(Entry::File { mode: new, .. })) if old != new => {
            format!("  mode {old:o} → {new:o}")
        }
        (_, Some(Entry::Link { target })) => format!(" → {target}"),
        (None, _) | (_, None) if *change == ChangeKind::Modified => "  one side was too large to save".into(),
        _ => String::new(),
    };
    let (letter, style) = sign(*change);
    let name = Line::new(format!("{letter} "), style).and(path.as_str(), PLAIN);
    let steps = earlier.iter().map(|position| format!("#{}", position + 1)).join(" or ");
    let earlier = if steps.is_empty() { steps } else { format!(", perhaps in part at {steps}") };
    name.append(graded(*grade)).and(note, DIM).append(disputed(*is_disputed)).and(earlier, WARNING)
}

/// What follows the grade.
pub fn disputed(is_disputed: bool) -> Line {
    Line::new(if is_disputed { ", by a command or by you" } else { "" }, WARNING)
}

pub fn suspects_note(suspects: &[Suspect]) -> Option<String> {
    let names = Vec::from_iter(suspects.iter().map(|it| format!("{} (#{})", it.path, it.index + 1)));
    (!names.is_empty()).then(|| format!("A command may also have changed these, unless you did: {}", some_of(&names)))
}

pub(super) fn some_of(names: &[String]) -> String {
    let named = names[..names.len().min(MOST_NAMED)].join(", ");
    if names.len() > MOST_NAMED { format!("{named} and {} more", count(names.len() - MOST_NAMED)) } else { named }
}

/// What follows a rebuilt file's name.
pub fn graded(grade: Option<Grade>) -> Line {
    let style = if grade == Some(Grade::Exact) { DIM } else { WARNING };
    grade.map(|grade| Line::new(format!("  {}", grade.word()), style)).unwrap_or_default()
}

/// How much of a step's rebuilt files is uncertain.
pub fn uncertainty(Grades { exact, likely, unknown, edited_since }: &Grades) -> Line {
    let counts = format!("{} exact, {} likely, {} unknown", count(*exact), count(*likely), count(*unknown));
    let line = Line::new("The files are rebuilt from the transcript: ", WARNING).and(counts, PLAIN);
    let names = Vec::from_iter(edited_since.iter().map(ToString::to_string));
    if names.is_empty() {
        line
    } else {
        line.and(format!(". Edited later, and perhaps not as they were: {}", some_of(&names)), PLAIN)
    }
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

/// The files with the same note share a line.
fn note_lines(notes: &[Skipped]) -> Vec<Line> {
    let mut paths = notes.iter().map(|note| (&note.reason, &*note.path)).into_group_map();
    let line = |note: &Skipped| {
        Some(
            Line::plain(paths.remove(&note.reason)?.iter().unique().join(", "))
                .and(format!(": {}", note.reason), WARNING),
        )
    };
    notes.iter().filter_map(line).collect()
}

/// The files first, then the state.
pub fn compared(Compared { from, to, files, state }: &Compared, limits: Limits, width: usize) -> Vec<Line> {
    let heading = |(sign, entry): (&str, Option<&crate::timeline::Entry>)| match entry {
        Some(entry) => {
            Line::new(format!("{sign} {}:{}  ", entry.branch, entry.index + 1), BOLD).and(&entry.summary, PLAIN)
        }
        None => Line::new(format!("{sign} nothing"), BOLD),
    };
    let mut lines = Vec::from([("---", from.as_ref()), ("+++", Some(to))].map(|side| heading(side).cut(width)));
    let has_files = state.is_none() || !matches!(files, ComparedFiles::NoSnapshots);
    if has_files {
        lines.extend(compared_files(files, limits).into_iter().flat_map(|line| limits.fit(line, width)));
    }
    if let Some(state) = state {
        lines.extend(has_files.then(Line::default));
        lines.extend(changes::render(state, limits, width));
        lines.extend(state.is_empty().then(|| Line::new("The states are the same", DIM).cut(width)));
    }
    lines
}

pub fn compared_files(files: &ComparedFiles, limits: Limits) -> Vec<Line> {
    match files {
        ComparedFiles::NoSnapshots => vec![Line::new("Files: neither side has a snapshot", DIM)],
        ComparedFiles::NotRebuilt => {
            vec![Line::new("Files: in a run this long, only --stat, --patch or a path rebuilds them", DIM)]
        }
        ComparedFiles::OneSnapshot => vec![Line::new("Files: only one side has a snapshot", DIM)],
        ComparedFiles::Changed { shown, rest, ignored, outsiders, is_rebuilt, suspects } => {
            let total = shown.len() + rest.len();
            let known = if *is_rebuilt { "known to have " } else { "" };
            let author = if outsiders.is_by_person { " by you, before this step" } else { "" };
            let mut lines = vec![Line::new(format!("Files: {} {known}changed{author}", count(total)), BOLD)];
            lines.extend(outsiders_lines(outsiders));
            lines.extend(shown.iter().flat_map(|file| diff(file, limits.lines_each_file)));
            lines.extend(at_most(limits.changes, rest.iter().map(change_line)));
            lines.extend(ignored_lines(ignored, limits.changes));
            lines.extend(suspects_note(suspects).map(|note| Line::new(note, WARNING)));
            lines
        }
    }
}

pub fn outsiders_lines(Outsiders { by_no_tool, other_edits, .. }: &Outsiders) -> Vec<Line> {
    let by_no_tool = (!by_no_tool.is_empty()).then(|| {
        Line::new("Changed by you or another program, and by no tool: ", WARNING).and(some_of(by_no_tool), PLAIN)
    });
    by_no_tool.into_iter().chain(other_edits_lines(other_edits)).collect()
}

pub(super) fn other_edits_lines(other_edits: &[OtherEdit]) -> Vec<Line> {
    let of_session = |session: Arc<str>| {
        let edits = other_edits.iter().filter(|edit| edit.session_id == session);
        let names = Vec::from_iter(edits.map(|edit| {
            format!("{} (its #{}{})", edit.path, edit.index + 1, if edit.is_disputed { ", or you" } else { "" })
        }));
        Line::new(format!("Changed before this step by session {}: ", short_id(&session)), WARNING)
            .and(some_of(&names), PLAIN)
    };
    other_edits.iter().map(|edit| edit.session_id.clone()).unique().map(of_session).collect()
}

pub fn ignored_lines(changes: &[FileChange], most: usize) -> Vec<Line> {
    if changes.is_empty() {
        return Vec::new();
    }
    let heading = Line::new(format!("Ignored files: {} changed", count(changes.len())), BOLD);
    let heading = heading.and("  name one after -- to see how", DIM);
    [vec![heading], at_most(most, changes.iter().map(change_line))].concat()
}

pub fn stat(stats: &[FileStat], width: usize) -> Vec<Line> {
    let changed = |stat: &FileStat| stat.added.unwrap_or(0) + stat.removed.unwrap_or(0);
    let most = stats.iter().map(changed).max().unwrap_or(0);
    let column = stats.iter().map(|stat| change_line(&stat.file).width()).max().unwrap_or(0).min(width * 2 / 3);
    let bar = |sign: &str, lines: usize| sign.repeat((lines * LONGEST_BAR).div_ceil(most.max(LONGEST_BAR)));
    let row = |stat: &FileStat| {
        let name = change_line(&stat.file);
        let gap = " ".repeat(column.saturating_sub(name.width()));
        let name = name.and(gap + " | ", DIM);
        let Some((added, removed)) = stat.added.zip(stat.removed) else { return name.and("no lines to count", DIM) };
        let total = format!("{:>1$} ", count(added + removed), count(most).len());
        name.and(total, PLAIN).and(bar("+", added), GOOD).and(bar("-", removed), BAD)
    };
    let sum = |lines: fn(&FileStat) -> Option<usize>| stats.iter().filter_map(lines).sum();
    let (added, removed) = (counted(sum(|stat| stat.added), "line"), count(sum(|stat| stat.removed)));
    let total = format!("{} changed, {added} added, {removed} removed", counted(stats.len(), "file"));
    stats.iter().map(row).chain([Line::plain(total)]).collect()
}

pub fn snapshot(SnapshotTaken { saved, workspace, is_first, files_changed, files_read }: &SnapshotTaken) -> Vec<Line> {
    let (checkpoint, files) =
        (&saved.checkpoint, counted(*files_changed, if *is_first { "file" } else { "changed file" }));
    let branch =
        if *checkpoint.branch == *crate::store::MAIN { String::new() } else { format!(" on {}", checkpoint.branch) };
    let place = format!("#{}{branch} of {}", checkpoint.index + 1, checkpoint.session_id);
    let line = Line::plain(format!("Saved {} as {place}: {files} ({} read)", workspace.display(), count(*files_read)));
    [line].into_iter().chain(saved.skipped.iter().map(skipped_line)).collect()
}

pub fn checkout(
    Rewritten { workspace, written, skipped, notes, grades, .. }: &Rewritten,
    is_exact_only: bool,
) -> Vec<Line> {
    let line =
        Line::plain(format!("Wrote {} to ", counted(written.len(), "file"))).and(workspace.to_string_lossy(), BOLD);
    let offer = "With --files rebuilt it writes the likely files too, and those that the run does not show";
    let offer = (grades.is_some() && is_exact_only).then(|| Line::new(offer, DIM));
    let named = skipped.iter().map(skipped_line).chain(note_lines(notes));
    grades.iter().map(uncertainty).chain([line]).chain(named).chain(offer).collect()
}

pub fn restored(restored: &Restored) -> Vec<Line> {
    let Restored { files, is_dry_run, .. } = restored;
    let Rewritten { workspace, written, deleted, skipped, notes, grades, git, .. } = files;
    let wiped =
        "A command of the run threw files or edits away. What neither git nor the run had seen cannot come back";
    let wiped = restored.may_lack_work.then(|| Line::new(wiped, WARNING));
    let unseen = wiped.into_iter().chain(unseen_note(&restored.unseen_command).map(|note| Line::new(note, DIM)));
    if restored.is_empty {
        let subject = if restored.is_whole { "No file" } else { "None of those files" };
        let (place, verb) = if restored.is_merge { ("on that branch", "merge") } else { ("there", "revert") };
        let known = if grades.is_some() { "is known to have " } else { "" };
        let nothing = Line::plain(format!("{subject} {known}changed {place}, so there is nothing to {verb}"));
        return [nothing]
            .into_iter()
            .chain(offer("For what its tool calls changed", &restored.results_command))
            .chain(unseen)
            .collect();
    }
    let (write, delete) = if *is_dry_run { ("would write", "would delete") } else { ("wrote", "deleted") };
    let mut lines = Vec::from_iter(grades.iter().map(uncertainty));
    lines.extend((restored.is_undo && !is_dry_run).then(|| Line::plain(&restored.summary)));
    lines.push(Line::plain(if *is_dry_run { "Dry run, in " } else { "In " }).and(workspace.to_string_lossy(), BOLD));
    for (verb, style, paths) in [(write, GOOD, written), (delete, BAD, deleted)] {
        lines.extend(paths.iter().map(|path| Line::new(format!("  {verb} "), style).and(path.as_str(), PLAIN)));
    }
    lines.extend(skipped.iter().map(|skipped| Line::plain("  ").append(skipped_line(skipped))));
    if files.is_unchanged() {
        lines.push(Line::plain(if skipped.is_empty() { "  no file differs" } else { "  no other file differs" }));
    }
    lines.extend(note_lines(notes));
    lines.extend(git.iter().flat_map(|git| git_lines(git, *is_dry_run)));
    lines.extend(unseen);
    lines.extend(offer("To move git too", &restored.git_command));
    lines.extend(offer("To write the likely files too", &restored.rebuilt_command));
    lines.extend(offer("To take back what may be yours too", &restored.disputed_command));
    lines.extend(offer("To take back what is more likely yours", &restored.suspected_command));
    lines.extend(offer("To bring the ignored files back", &restored.ignored_command));
    if let Some(command) = &restored.undo_command
        && let Some((restore, _id)) = command.rsplit_once(' ')
    {
        lines.push(Line::new(format!("To go back: {restore} --undo (or later, {command})"), DIM));
    }
    lines
}

pub fn unseen_note(command: &Option<String>) -> Option<String> {
    command
        .as_ref()
        .map(|command| format!("Its commands may have changed files that have been edited since. To look: {command}"))
}

fn offer(purpose: &str, command: &Option<String>) -> Option<Line> {
    command.as_ref().map(|command| Line::new(format!("{purpose}: {command}"), DIM))
}

/// `is_in_agent` says that the command was typed in a running agent, which goes on with the session that it has open.
pub fn conversation(restored: &Restored, is_in_agent: bool) -> Option<Line> {
    let Some(conversation) = &restored.conversation else {
        return restored.adopts_conversation.then(|| Line::plain("Its conversation would become the agent's latest"));
    };
    Some(Line::plain(match (&conversation.typed, &conversation.command) {
        (Some(typed), _) if is_in_agent => format!("To go on with the conversation of these files, type: {typed}"),
        (_, Some(command)) if !conversation.is_latest => {
            format!("To go on with the conversation of these files, run: {command}")
        }
        (_, Some(command)) => format!("The agent's -c now continues the adopted conversation, as does: {command}"),
        (_, None) => "The agent's -c continues the earlier conversation again".into(),
    }))
}

fn git_lines(git: &GitOutcome, is_dry_run: bool) -> Vec<Line> {
    let (now, then) = (&git.commit[..7], &git.step_commit[..7]);
    let branch = git.branch.as_deref().unwrap_or("HEAD");
    if let Some(kept_as) = &git.kept_as {
        let moved = Line::plain(match (git.commit == git.step_commit, is_dry_run) {
            (true, _) => format!("git's {branch} stays at {now}"),
            (false, true) => format!("git's {branch} would move from {now} to {then}"),
            (false, false) => format!("git's {branch} moved from {now} to {then}. The old tip is {kept_as}"),
        });
        let verb = if is_dry_run { "  would unstage " } else { "  unstaged " };
        let unstaged = git.unstaged.iter().map(|path| Line::new(verb, WARNING).and(path, PLAIN));
        return [moved].into_iter().chain(unstaged).collect();
    }
    let distance = match git.ahead.zip(git.behind) {
        Some((ahead, 0)) => format!("{} ahead of", counted(ahead, "commit")),
        Some((0, behind)) => format!("{} behind", counted(behind, "commit")),
        _ => "not at".into(),
    };
    let dirty = git.dirty.map_or(String::new(), |paths| format!(", and sees {} as changed", counted(paths, "path")));
    let state = Line::new(format!("git stays on {branch} at {now}, {distance} that step's {then}{dirty}"), WARNING);
    let other_branch = format!("That step was on {}", git.step_branch.as_deref().unwrap_or("no branch"));
    [state].into_iter().chain((git.branch != git.step_branch).then(|| Line::new(other_branch, DIM))).collect()
}
