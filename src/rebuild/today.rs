//! What the workspace shows today of how it was: a file's times tell since when it has been as it is.

use std::collections::BTreeSet;
use std::fs::{self, Metadata};
use std::io::Read;
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use super::chain::{Content, Event, Known, Suspicion};
use super::commits::{self, Commits};
use super::story::{Story, late};
use super::telling::Telling;
use crate::agents::Sight;
use crate::platform;
use crate::time::Time;
use crate::workspace::{MAX_FILE_BYTES, RelativePath, Rules};

/// Of the files that only their times tie to the run. More than this are a build's or a download's.
const MOST_FOUND: usize = 2000;
/// A file's time may be this many milliseconds behind the clock.
const CLOCK_TICK: i64 = 12;

/// When a file came to be, and to be as it is.
pub(super) struct Times {
    pub born: Option<Time>,
    pub changed: Time,
    /// Unlike the time of its content, no program can set this one.
    touched: Time,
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

/// Adds the files that no tool named, but that changed while the run went on and differ from git's.
pub(super) fn find_changed(root: &Path, telling: &Telling, commits: &Commits, story: &mut Story) {
    let Some((_, head)) = commits.heads.last() else { return };
    let (start, end) = telling.span();
    let mut paths = BTreeSet::from_iter(commits::differing(root, &head.commit));
    paths.extend(commits::paths(root, &["ls-files", "--others", "--exclude-standard", "-z"]));
    paths.retain(|path| {
        look_up(root, path, end).is_some_and(|(_, times)| start < times.changed && times.changed <= end)
    });
    paths.into_iter().take(MOST_FOUND).for_each(|path| _ = story.events.entry(path).or_default());
}

/// Adds what each of the story's files holds today, and whether it was there at the start.
pub(super) fn testify(root: &Path, telling: &Telling, commits: &Commits, rules: &Rules, story: &mut Story) {
    let ((start, end), last) = (telling.span(), telling.steps.len() - 1);
    let time_of = |step: usize| telling.steps[step].checkpoint.created_at;
    for path in Vec::from_iter(story.events.keys().cloned()) {
        let Some((is_there, times)) = look_up(root, &path, end) else { continue };
        let told = || story.events[&path].iter().filter(|(_, event)| !matches!(event, Event::Barrier(_)));
        let last_write = told().filter(|(_, event)| event.is_write()).map(|(at, _)| at.0).max();
        let starts_with_write =
            told().min_by_key(|(at, _)| *at).is_some_and(|(_, event)| matches!(event, Event::Wrote(_)));
        let starts_as_copy =
            told().min_by_key(|(at, _)| *at).is_some_and(|(_, event)| matches!(event, Event::Wrote(None)));
        let born = times.born.filter(|_| is_there);
        let is_new = match &commits.base {
            Some(base) if base.contains_key(&path) => false,
            // A moved file keeps the time of its birth.
            _ if starts_as_copy => true,
            Some(_) if !rules.covers(&path, false) => born.is_none_or(|born| born > start),
            _ => starts_with_write && born.is_some_and(|born| start < born && born <= end),
        };
        if is_new {
            story.add(&path, (0, 0), Event::Saw(Known::guessed(None)));
            let birth = born.and_then(|born| telling.step_at(born)).filter(|step| story.suspicion_at(*step).is_some());
            birth.into_iter().for_each(|step| story.add(&path, (step, late::HOOK), Event::Barrier(Suspicion::Timed)));
        }
        let content = if is_there { read(&path.under(root)) } else { None };
        if is_there && content.is_none() {
            continue;
        }
        let mut known = Known::guessed(content);
        // A file that is older than the run's last write of it is another copy's, or went by another clock.
        let called_at = last_write.map(|step| time_of(telling.steps[step].reply.unwrap_or(step)).millis() - CLOCK_TICK);
        let step = telling.step_at(times.changed).filter(|_| called_at.is_none_or(|it| it <= times.changed.millis()));
        let Some(step) =
            step.filter(|_| times.changed > start || last_write.is_none()).map(|it| it.max(last_write.unwrap_or(0)))
        else {
            story.add(&path, (last + 1, late::FOUND), Event::Barrier(Suspicion::Timed));
            story.add(&path, (last + 1, late::FOUND), Event::Saw(known));
            continue;
        };
        if is_there && Some(step) == last_write && story.suspicion_at(step).is_none() {
            // Nothing has touched it since that write, so these are the very bytes.
            let quiet_until = time_of(story.barrier_after(step).map_or(last, |barrier| barrier - 1));
            if times.touched == times.changed && quiet_until.millis_since(times.touched) > CLOCK_TICK {
                known.sight = Sight::Bytes;
            }
            story.add(&path, (step, late::FOUND), Event::Saw(known));
            continue;
        }
        // Only a barrier can have changed it, and a clock's tick may put it one early.
        let step =
            if story.suspicion_at(step).is_some() { step } else { story.barrier_after(step).unwrap_or(last + 1) };
        if is_there || step > last || story.suspicion_at(step) >= Some(Suspicion::Rewrite) {
            story.add(&path, (step, late::FOUND), Event::Barrier(Suspicion::Timed));
        }
        story.add(&path, (step, late::FOUND), Event::Saw(known));
    }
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

impl Telling {
    /// The times of its first step and its last.
    pub fn span(&self) -> (Time, Time) {
        (self.steps[0].checkpoint.created_at, self.steps[self.steps.len() - 1].checkpoint.created_at)
    }
}
