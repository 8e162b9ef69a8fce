//! What the workspace shows today of how it was: a file's times tell since when it has been as it is.

use std::collections::{BTreeSet, VecDeque};
use std::fs::{self, Metadata};
use std::io::Read;
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use super::chain::{Content, Event, Known, Suspicion};
use super::commits::{self, Commits};
use super::story::{At, Story, late};
use super::telling::Telling;
use crate::time::Time;
use crate::workspace::{Entry, Files, MAX_FILE_BYTES, RelativePath, Rules};
use crate::{Result, platform};

/// Of the files that only their times tie to the run. More than this are a build's or a download's.
const MOST_FOUND: usize = 2000;
/// Of the files that were edited after the run. With more, the project has moved on.
const MOST_EDITED_SINCE: usize = 20;
/// Of the files that had uncommitted work before the run. More than this only have a stale entry in git's index.
const MOST_EDITED_BEFORE: usize = 200;
/// A file's time may be this many milliseconds behind the clock.
pub(super) const CLOCK_TICK: i64 = 12;

/// When a file came to be, and to be as it is.
pub(super) struct Times {
    pub born: Option<Time>,
    pub changed: Time,
    /// Unlike the time of its content, no program can set this one.
    touched: Time,
}

/// A file that by its time had stayed as that step left it. Its next change takes that time, so this is remembered.
#[derive(Serialize, Deserialize)]
pub(super) struct Finding {
    pub path: RelativePath,
    pub step: usize,
    cause: Cause,
}

#[derive(Serialize, Deserialize)]
enum Cause {
    /// The step's own write.
    Write,
    /// The same, by a time that a program may have set or by a command.
    LikelyWrite,
    /// Something that the step did unseen.
    Barrier,
    ByHand,
}

impl Finding {
    pub fn tell(&self, story: &mut Story, content: Content) {
        let known = Known::guessed(content);
        // A commit of that step that has it comes after the change.
        let is_commit = |(at, event): &(At, Event)| {
            *at == (self.step, late::COMMIT) && matches!(event, Event::Saw(seen) if seen.agrees_with(&known))
        };
        let is_checkout = |(at, event): &(At, Event)| at.0 == self.step && event.suspicion() == Some(Suspicion::Git);
        let events = story.events.get(&self.path).map_or(&[][..], Vec::as_slice);
        if events.iter().any(is_commit) && !events.iter().any(is_checkout) && matches!(self.cause, Cause::Barrier) {
            story.add(&self.path, (self.step, late::HOOK), Event::Barrier(Suspicion::Timed));
        }
        let mut add = |event| story.add(&self.path, (self.step, late::FOUND), event);
        match self.cause {
            Cause::Write => return add(Event::Left(known)),
            Cause::LikelyWrite => {}
            Cause::Barrier => add(Event::Barrier(Suspicion::Timed)),
            Cause::ByHand => add(Event::Barrier(Suspicion::ByHand)),
        }
        add(Event::Saw(known));
    }
}

impl Times {
    /// A copy of the folder that was made after `end` keeps only the time of the content.
    pub fn of(metadata: &Metadata, end: Time) -> Option<Self> {
        let time = |time: SystemTime| Time::from_millis(time.duration_since(UNIX_EPOCH).ok()?.as_millis() as i64);
        let touched = time(UNIX_EPOCH + platform::changed_at(metadata))?;
        let changed = if touched > end { time(metadata.modified().ok()?)? } else { touched };
        Some(Self { born: metadata.created().ok().and_then(time).map(|born| born.min(changed)), changed, touched })
    }
}

/// Adds the files that no tool named, but that changed while the run went on and differ from git's. Those that
/// changed later may hide a command's change. Says whether they are too many to add.
pub(super) fn find_changed(root: &Path, telling: &Telling, commits: &Commits, story: &mut Story) -> bool {
    let Some((_, head)) = commits.heads.last() else { return false };
    let (start, end) = telling.span();
    let mut paths = BTreeSet::from_iter(commits::differing(root, &head.commit));
    let changed_at = |path: &RelativePath| look_up(root, path, end).map(|(_, times)| times.changed);
    let later = Vec::from_iter(paths.iter().filter(|path| changed_at(path) > Some(end)).cloned());
    let has_later_edits = later.len() > MOST_EDITED_SINCE;
    if !has_later_edits && !story.sweeps(0..story.length).is_empty() {
        later.into_iter().for_each(|path| story.follow(path));
    }
    // Their next edit takes the proof that they were so all along.
    let earlier = Vec::from_iter(paths.iter().filter(|path| changed_at(path).is_some_and(|it| it <= start)).cloned());
    if earlier.len() <= MOST_EDITED_BEFORE {
        earlier.into_iter().for_each(|path| story.follow(path));
    }
    paths.extend(commits::paths(root, &["ls-files", "--others", "--exclude-standard", "-z"]));
    paths.retain(|path| changed_at(path).is_some_and(|changed| start < changed && changed <= end));
    paths.into_iter().take(MOST_FOUND).for_each(|path| story.follow(path));
    has_later_edits
}

/// Adds the untracked files that are gone since that snapshot.
pub(super) fn find_gone(root: &Path, snapshot: &Files, story: &mut Story) -> Result<()> {
    let files = snapshot.tree.entries()?.into_iter().filter(|(_, entry)| matches!(entry, Entry::File { .. }));
    let untracked = files.map(|(path, _)| path).filter(|path| !story.initial.contains(path));
    let gone = Vec::from_iter(untracked.filter(|path| path.under(root).symlink_metadata().is_err()).take(MOST_FOUND));
    gone.into_iter().for_each(|path| story.follow(path));
    Ok(())
}

/// Where the files were that the run's moves have taken along unnamed. A moved file keeps the time of its birth.
pub(super) fn origins_of_moved(root: &Path, telling: &Telling, story: &Story) -> Vec<RelativePath> {
    let targets = BTreeSet::from_iter(story.moves.iter().map(|(_, _, to)| to));
    let origin = |file: RelativePath| {
        let (_, times) = look_up(root, &file, telling.span().1)?;
        let mut path = None;
        for (step, from, to) in story.moves.iter().rev() {
            let called_at = telling.time_of(telling.steps[*step].reply.unwrap_or(*step));
            let later: &RelativePath = path.as_ref().unwrap_or(&file);
            if later.is_within(to.as_str()) && times.born.unwrap_or(times.changed) < called_at {
                path = RelativePath::try_from(format!("{from}{}", &later.as_str()[to.as_str().len()..])).ok();
            }
        }
        path.filter(|path| !story.events.contains_key(path) && !story.initial.contains(path))
    };
    let files = targets.into_iter().flat_map(|target| files_at(root, target)).take(MOST_FOUND);
    files.filter_map(origin).collect()
}

/// When that file, or those in that folder, last changed or went, and each time that a commit since then changed them.
pub fn change_times(root: &Path, path: &RelativePath, since: Time) -> Vec<Time> {
    let paths = files_at(root, path).into_iter().chain([path.clone()]);
    let last = paths.filter_map(|path| look_up(root, &path, since)).flat_map(|(_, it)| [it.changed, it.touched]);
    last.chain(commits::times(root, path, since)).collect()
}

/// That file, or those in that folder but not in an ignored one.
fn files_at(root: &Path, path: &RelativePath) -> Vec<RelativePath> {
    let (mut files, mut open) = (Vec::new(), VecDeque::from([path.clone()]));
    while let Some(path) = open.pop_front().filter(|_| files.len() < MOST_FOUND) {
        match fs::symlink_metadata(path.under(root)) {
            Ok(metadata) if metadata.is_file() => files.push(path),
            Ok(metadata) if metadata.is_dir() && !Rules::for_paths(root, [&path].into_iter()).covers(&path, true) => {
                let names = fs::read_dir(path.under(root)).into_iter().flatten().flatten().map(|it| it.file_name());
                open.extend(names.filter_map(|name| format!("{path}/{}", name.to_str()?).try_into().ok()));
            }
            _ => {}
        }
    }
    files
}

/// Adds what each of the story's files holds today, and whether it was there at the start.
pub(super) fn testify(
    root: &Path,
    telling: &Telling,
    commits: &Commits,
    rules: &Rules,
    story: &mut Story,
) -> Vec<Finding> {
    let (start, end) = telling.span();
    let mut findings = Vec::new();
    for path in Vec::from_iter(story.events.keys().cloned()) {
        let Some((is_there, times)) = look_up(root, &path, end) else { continue };
        let told = || story.events[&path].iter().filter(|(_, event)| !matches!(event, Event::Barrier(_)));
        let last_write = told().filter(|(_, event)| event.is_write()).map(|(at, _)| at.0).max();
        let first = told().min_by_key(|(at, _)| *at).map(|(_, event)| event);
        let born = if is_there { times.born } else { None };
        let is_new = match (&commits.base, first) {
            _ if story.initial.contains(&path) => false,
            // Only a snapshot tells of it.
            (_, None) if !is_there => false,
            // A moved file keeps the time of its birth.
            (_, Some(Event::Wrote(None))) if story.moved_to.contains(&path) => true,
            // That gives a file a new birth.
            _ if story.is_edited_in_place(&path)
                && !matches!(first, Some(Event::Wrote(Some(_)) | Event::Edited(_))) =>
            {
                false
            }
            (Some(_), _) if !rules.covers(&path, false) => born.is_none_or(|born| born > start),
            (_, Some(Event::Wrote(_) | Event::Scripted(_))) => born.is_some_and(|born| start < born && born <= end),
            _ => false,
        };
        if is_new {
            story.add(&path, (0, 0), Event::Saw(Known::guessed(None)));
            if let Some(birth) = born.and_then(|born| culprit(telling, story, born)) {
                story.add(&path, (birth, late::HOOK), Event::Barrier(Suspicion::Timed));
            }
        }
        let content = if is_there { read(&path.under(root)) } else { None };
        if is_there && content.is_none() {
            continue;
        }
        let after_the_run = telling.steps.len();
        // The move of a folder leaves the times of its files alone.
        let moved_at = last_write.filter(|step| is_there && times.changed <= end && story.is_moved_at(&path, *step));
        let Some(step) = changed_in(telling, &times, last_write).or(moved_at) else {
            Finding { path, step: after_the_run, cause: Cause::Barrier }.tell(story, content);
            continue;
        };
        let suspect = culprit(telling, story, times.changed).unwrap_or(step).max(step);
        if !is_there {
            // The time of a file that is gone is its folder's, which any other file there may have set.
            if story.suspicion_at(suspect) >= Some(Suspicion::Checkout) {
                story.add(&path, (suspect, late::FOUND), Event::Barrier(Suspicion::Timed));
            }
            story.add(&path, (suspect, late::FOUND), Event::Saw(Known::guessed(None)));
            continue;
        }
        story.add(&path, (after_the_run, late::SNAPSHOT), Event::Saw(Known::guessed(content.clone())));
        let (step, cause) = if last_write == Some(step) && story.suspicion_at(step).is_none() {
            (step, if times.touched == times.changed { Cause::Write } else { Cause::LikelyWrite })
        } else if last_write == Some(suspect) && story.suspicion_at(suspect) < Some(Suspicion::Checkout) {
            // The command that is known to write it explains its time.
            (suspect, Cause::LikelyWrite)
        } else {
            (suspect, if story.suspicion_at(suspect).is_some() { Cause::Barrier } else { Cause::ByHand })
        };
        let finding = Finding { path, step, cause };
        finding.tell(story, content);
        findings.push(finding);
    }
    findings
}

/// The step from which on a file has been as it is. Nothing if that was after the run, or if the file is older than
/// the run's last write of it: then it is another copy's, or went by another clock.
fn changed_in(telling: &Telling, times: &Times, last_write: Option<usize>) -> Option<usize> {
    let step = telling.step_at(times.changed)?;
    let Some(last_write) = last_write else { return Some(step) };
    let called_at = telling.time_of(telling.steps[last_write].reply.unwrap_or(last_write));
    let is_older = called_at.millis_since(times.changed) > CLOCK_TICK || times.changed <= telling.time_of(0);
    (!is_older).then_some(step.max(last_write))
}

/// The step that may have changed a file unseen at that time of the file's, which may be a tick early.
fn culprit(telling: &Telling, story: &Story, time: Time) -> Option<usize> {
    let first = telling.step_at(time)?;
    let was_under_way = |step: &usize| *step == first || telling.time_of(step - 1).millis_since(time) <= CLOCK_TICK;
    (first..telling.steps.len()).take_while(was_under_way).find(|step| story.suspicion_at(*step).is_some())
}

/// Whether a file is there, and its times. For one that is gone they are those of the nearest folder above it.
fn look_up(root: &Path, path: &RelativePath, end: Time) -> Option<(bool, Times)> {
    let place = path.under(root);
    let (found, metadata) = place.ancestors().find_map(|above| Some((above, fs::symlink_metadata(above).ok()?)))?;
    let is_there = found == place;
    (if is_there { metadata.is_file() } else { metadata.is_dir() }).then_some((is_there, Times::of(&metadata, end)?))
}

pub(super) fn read(file: &Path) -> Content {
    let mut bytes = Vec::new();
    let file = platform::open_plain(file).ok().filter(|it| it.metadata().is_ok_and(|it| it.len() <= MAX_FILE_BYTES))?;
    (&*file).read_to_end(&mut bytes).ok().map(|_| bytes.into())
}
