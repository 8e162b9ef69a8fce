//! What the run's own `git status`, `git diff` and `git stash` tell of the work that was not committed.

use std::collections::HashSet;
use std::path::Path;
use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use super::chain::{Event, Known, Suspicion};
use super::commits::{Commits, Object, Sighting, listing, read};
use super::line_ends::LineEnds;
use super::shell;
use super::story::{Story, late};
use super::telling::{Step, Telling};
use crate::conversation::shell::{Command, Joint, commands, is_in, only_looks};
use crate::store::event;
use crate::workspace::{RelativePath, git};

/// An agent may have cut a longer output.
const LONGEST_WHOLE_OUTPUT: usize = 8000;
/// Each costs two calls of git.
const MOST_DIFFS: usize = 100;
const MOST_STASHES: usize = 20;

/// A changed text file's part of a diff, with git's names for its two contents.
static HEADING: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)^index ([0-9a-f]+)\.\.([0-9a-f]+) 100\d+\n--- .*\n\+\+\+ b/([^\t\n]+)\t?\n").expect("valid")
});
static HUNK: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^@@ -(\d+)(?:,(\d+))? \+\d+(?:,(\d+))? @@").expect("valid"));

/// A changed file's line of a `git status`, long or short.
static MODIFIED: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)^(?:[ M]?M +|\s+modified: +)([^\s].*)$").expect("valid"));

/// git keeps such a commit for some weeks.
static DROPPED: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)^Dropped \S*stash@\{\d+\} \(([0-9a-f]{40,64})\)").expect("valid"));

/// The files that any `git status` lists as changed, each with its step.
pub(super) fn shown_dirty(telling: &Telling) -> impl Iterator<Item = (usize, RelativePath)> {
    let steps = telling.steps.iter().filter(|it| !it.git_output.is_empty() && it.commands().contains("git status"));
    let listed =
        steps.flat_map(|step| MODIFIED.captures_iter(&step.git_output).map(|line| (step.checkpoint.index, line)));
    listed.filter_map(|(position, line)| Some((position, line[1].to_owned().try_into().ok()?)))
}

/// Those of them that the run next replaced or threw away, so that no later sight leads back to what they held.
/// `discarded` has the steps that put git's version back.
pub(super) fn lost_unseen(telling: &Telling, story: &Story, discarded: &[Sighting]) -> Vec<(usize, RelativePath)> {
    let is_lost = |(position, path): &&(usize, RelativePath)| {
        let line = telling.steps[*position].commands();
        let told = story.events.get(path).into_iter().flatten().filter(|(_, it)| it.is_look() || it.is_write());
        let next = told.filter(|(at, _)| at.0 >= *position).min_by_key(|(at, _)| *at);
        let until = next.map_or(usize::MAX, |(at, _)| at.0);
        (only_looks(&line) || line.starts_with("git status"))
            && (matches!(next, Some((_, Event::Wrote(Some(_)))))
                || discarded.iter().any(|(step, other, _)| other == path && (*position..until).contains(step)))
    };
    story.dirty.iter().filter(is_lost).cloned().collect()
}

/// Those of them that only the person can have changed, so that the first commit's version is not theirs at the start.
pub(super) fn dirty_from_start(telling: &Telling, story: &Story) -> HashSet<RelativePath> {
    let first_turn = telling.steps.iter().positions(|step| step.checkpoint.meta.event == event::DECISION).nth(1);
    let is_untold = |path: &RelativePath| {
        story.events.get(path).is_some_and(|all| all.iter().all(|(_, it)| it.suspicion().is_some()))
    };
    let listed =
        story.dirty.iter().filter(|(position, path)| first_turn.is_none_or(|end| *position < end) && is_untold(path));
    let has_sweeps = !story.sweeps(0..story.length).is_empty();
    listed.filter(|_| !has_sweeps).map(|(_, path)| path.clone()).collect()
}

/// The files that nothing else in the turn has told of, and that its first `git status` does not list. Each with its step.
pub(super) fn shown_clean(
    root: &Path,
    commits: &Commits,
    telling: &Telling,
    story: &Story,
) -> Vec<(usize, RelativePath, Object)> {
    let Some(base) = &commits.base else { return Vec::new() };
    let at_base = &telling.steps[..commits.heads.get(1).map_or(telling.steps.len(), |(position, _)| *position)];
    let is_whole_status = |command: &Command| match &command.words[..] {
        [git, status, options @ ..] if git == "git" && status == "status" && command.outputs.is_empty() => {
            command.then != Joint::Pipe && options.iter().all(|it| is_in("-s -b -sb --short --branch --porcelain", it))
        }
        _ => false,
    };
    let shows_status = |step: &&Step| {
        step.git_output.len() < LONGEST_WHOLE_OUTPUT && looking_commands(step, root).iter().any(is_whole_status)
    };
    let turns = at_base.chunk_by(|_, next| next.checkpoint.meta.event != event::DECISION);
    let mut clean = Vec::new();
    for step in turns.filter_map(|turn| turn.iter().find(shows_status)) {
        let position = step.checkpoint.index;
        // git spells other names with escapes.
        let is_unlisted = |path: &RelativePath| path.as_str().is_ascii() && !step.git_output.contains(path.name());
        for (path, object) in story.events.keys().filter_map(|path| base.get_key_value(path)) {
            let is_clean = is_unlisted(path) && story.is_untold_in_turn(path, position);
            clean.extend(is_clean.then(|| (position, path.clone(), object.clone())));
        }
    }
    clean
}

/// The files that a `git diff` is the first in its turn to show, each with its step and its content as git would store that.
pub(super) fn shown_changed(root: &Path, telling: &Telling, story: &Story) -> Vec<(usize, RelativePath, Vec<u8>)> {
    let is_of_workspace = |command: &Command| match &command.words[..] {
        [git, diff, rest @ ..] if git == "git" && diff == "diff" => {
            let is_path = |word: &str| !word.contains("..") && root.join(word).exists();
            rest.iter().take_while(|it| *it != "--").all(|it| is_in("HEAD --stat --no-color", it) || is_path(it))
        }
        words => words.first().is_none_or(|program| program != "git") || !words.iter().any(|it| is_in("show log", it)),
    };
    let (mut shown, mut told, mut tries) = (Vec::new(), HashSet::new(), 0..MOST_DIFFS);
    for step in telling.steps.iter().filter(|step| step.git_output.contains("\n+++ b/")) {
        let (position, all) = (step.checkpoint.index, looking_commands(step, root));
        if all.is_empty() || !all.iter().all(is_of_workspace) {
            continue;
        }
        for heading in HEADING.captures_iter(&step.git_output) {
            let (hunks, [old, new, path]) = (&step.git_output[heading.get_match().end()..], heading.extract().1);
            let Ok(path) = RelativePath::try_from(path.to_owned()) else { continue };
            let is_first = story.is_untold_in_turn(&path, position) && told.insert((path.clone(), new));
            if is_first && tries.next().is_some() {
                shown.extend(content(root, [old, new], hunks).map(|content| (position, path, content)));
            }
        }
    }
    shown
}

/// Adds what the run has put into stashes that git still has.
pub(super) fn hear_stashes(root: &Path, telling: &Telling, story: &mut Story) {
    let steps = Vec::from_iter(telling.steps.iter().filter(|step| shell::read_stash(&step.commands()).0));
    let log = |arguments: &[&str]| {
        git::run(root, &[&["log", "--no-show-signature", "--format=%H %ct"], arguments, &["--"]].concat()).ok()
    };
    let dropped =
        telling.steps.iter().filter_map(|step| Some((step.checkpoint.index, DROPPED.captures(&step.git_output)?)));
    let dropped = dropped.filter_map(|(until, found)| Some((until, log(&["-1", &found[1]])?)));
    let kept = if steps.is_empty() { None } else { log(&["-g", "refs/stash"]) }.unwrap_or_default();
    for (until, line) in
        kept.lines().map(|line| (usize::MAX, line.to_owned())).take(MOST_STASHES).chain(dropped.take(MOST_STASHES))
    {
        let Some((stash, seconds)) = line.split_once(' ') else { continue };
        let second = |step: usize| telling.time_of(step).millis() / 1000;
        let was_under_way = |step: &&&Step| {
            let (called, ended) = (step.reply.unwrap_or(step.checkpoint.index), step.checkpoint.index);
            ended <= until && seconds.parse().is_ok_and(|seconds| (second(called)..=second(ended)).contains(&seconds))
        };
        let Some(position) = steps.iter().rfind(was_under_way).map(|step| step.checkpoint.index) else { continue };
        let [held, head, untracked] =
            ["", "^1", "^3"].map(|it| listing(root, &format!("{stash}{it}")).unwrap_or_default());
        let put_away = Vec::from_iter(held.iter().filter(|(path, it)| head.get(*path) != Some(*it)).chain(&untracked));
        let objects = put_away.iter().flat_map(|(path, object)| head.get(*path).into_iter().chain([*object]));
        let (contents, line_ends) = (read(root, objects), LineEnds::of(root, put_away.iter().map(|(path, _)| *path)));
        let is_left_there = !shell::read_stash(&telling.steps[position].commands()).1;
        for (path, object) in put_away {
            let sight = |(_, name): &Object| Some(line_ends.sight(root, path, contents.get(name)?.clone()));
            let (Some(before), Some(after)) = (sight(object), head.get(path).map_or(Some(Known::guessed(None)), sight))
            else {
                continue;
            };
            story.add(path, (position, 0), Event::Saw(before));
            if is_left_there {
                story.add(path, (position, late::COMMIT), Event::Barrier(Suspicion::Git));
                story.add(path, (position, late::COMMIT), Event::Saw(after));
            }
        }
    }
}

/// Nothing unless git gives it the `new` name, which shows that no hunk was cut off.
fn content(root: &Path, [old, new]: [&str; 2], hunks: &str) -> Option<Vec<u8>> {
    let before = git::run_on(root, &["cat-file", "blob", old], &[]).ok()?;
    let after = patched(str::from_utf8(&before).ok()?, hunks)?.into_bytes();
    git::run_on(root, &["hash-object", "--stdin"], &after).ok()?.starts_with(new.as_bytes()).then_some(after)
}

/// Any other text may follow the hunks.
fn patched(before: &str, hunks: &str) -> Option<String> {
    let (mut old, mut after) = (before.split_inclusive('\n').zip(1..).peekable(), String::new());
    let mut lines = hunks.split('\n').peekable();
    while let Some(header) = lines.next().and_then(|line| HUNK.captures(line)) {
        let number = |group| header.get(group).map_or(Some(1), |it| it.as_str().parse::<usize>().ok());
        let (start, mut left) = (number(1)?, [number(2)?, number(3)?]);
        let start = start + usize::from(left[0] == 0);
        after.extend(std::iter::from_fn(|| old.next_if(|(_, number)| *number < start)).map(|(line, _)| line));
        while let Some(line) = lines.next_if(|_| left != [0, 0]) {
            let is_ended = lines.next_if(|next| next.starts_with('\\')).is_none();
            match line.split_at_checked(1).unwrap_or_default() {
                ("+", added) => after.extend([added, if is_ended { "\n" } else { "" }]),
                ("-", _) => _ = old.next()?,
                _ => after.push_str(old.next()?.0),
            }
            left[0] = left[0].checked_sub(usize::from(!line.starts_with('+')))?;
            left[1] = left[1].checked_sub(usize::from(!line.starts_with('-')))?;
        }
    }
    Some(old.fold(after, |after, (line, _)| after + line))
}

/// Nothing unless the step is one shell line that has surely run, in the project, and has changed nothing.
fn looking_commands(step: &Step, root: &Path) -> Vec<Command> {
    let all = step.lone_command().filter(|line| only_looks(line)).map(commands).unwrap_or_default();
    let stays = |command: &Command| !matches!(command.program(), ("cd", [to]) if !root.join(to).starts_with(root) || to.contains(".."));
    let is_plain = |command: &Command| command.then != Joint::Or && !command.expands && stays(command);
    if all.iter().all(is_plain) { all } else { Vec::new() }
}
