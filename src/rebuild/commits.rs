//! Which commit was checked out at each step, and what git has of the files.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;
use std::rc::Rc;
use std::sync::LazyLock;

use regex::Regex;

use super::chain::{Event, Known, Suspicion};
use super::line_ends::LineEnds;
use super::story::{At, Story, late};
use super::telling::{Step, Telling};
use super::uncommitted;
use crate::store::event;
use crate::time::Time;
use crate::workspace::{GitHead, RelativePath, git, git_head};

/// A move that changes more files is a switch to other work, and only the run's own files are followed through it.
const MOST_CHANGES: usize = 1000;
/// Each costs a listing of a commit.
const MOST_DISCARDS: usize = 50;
/// Their names must fit in a pipe.
const OBJECTS_AT_ONCE: usize = 200;

/// As in `[main 1a2b3c4] Subject`.
static PRINTED: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?m)^\[[^\]\n]+ ([0-9a-f]{7,64})\] ").expect("valid"));
/// After these, every tracked file is as the commit has it.
static LEAVES_CLEAN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"git (add (-A|--all|\.( |$))|commit -[a-z]*a|stash( push)?( -[qu]+)*$)|--hard").expect("valid")
});

/// A file's mode, and git's name for its content.
pub(super) type Object = (u32, String);
/// What git shows of a file at a step.
pub(super) type Sighting = (usize, RelativePath, Option<Object>);
pub(super) type Listing = BTreeMap<RelativePath, Object>;

#[derive(Default)]
pub(super) struct Commits {
    /// What was checked out from each step on. All are guesses.
    pub heads: Vec<(usize, GitHead)>,
    /// The files at the start, if there was a commit by then.
    pub base: Option<Listing>,
    /// How each of the heads after the base was reached.
    ways: Vec<Way>,
}

#[derive(Clone, Copy, PartialEq)]
enum Way {
    /// The files were there before it.
    Commit,
    /// Any that is not known to be hard, or a stash's. It may have left the files alone.
    Reset,
    /// git has written the files, as in a switch, a merge or a pull.
    Checkout,
}

struct Move {
    commit: String,
    seconds: i64,
    /// Such as `commit: Subject`.
    note: String,
}

impl Commits {
    pub fn of(root: &Path, telling: &Telling) -> Self {
        let Some(today) = git_head(root) else { return Self::default() };
        let ask = |arguments: &[&str]| git::run(root, arguments).ok().filter(|answer| !answer.is_empty());
        let (start, end) = (seconds(&telling.steps[0]), seconds(&telling.steps[telling.steps.len() - 1]));
        let reflog = ask(&["log", "-g", "--no-show-signature", "--date=unix", "--format=%H %gd %gs", "HEAD", "--"]);
        let moves = Vec::from_iter(reflog.iter().flat_map(|log| log.lines().rev()).filter_map(Move::parse));
        let mut base = None;
        let (mut heads, mut ways) = (Vec::new(), Vec::new());
        // The next switch names the branch that it leaves.
        let head = |commit: String, later: &[Move]| GitHead {
            commit,
            reference: later.iter().find_map(Move::left).unwrap_or(today.reference.clone()),
        };
        for (place, one) in moves.iter().enumerate().filter(|(_, it)| it.seconds <= end) {
            let reached = || head(one.commit.clone(), &moves[place + 1..]);
            match one.position(telling, heads.last().map_or(0, |(position, _)| *position)) {
                Some(position) => {
                    heads.push((position, reached()));
                    ways.push(one.way(&telling.steps[position].commands()));
                }
                None if heads.is_empty() && one.seconds <= start => base = Some(reached()),
                None => {}
            }
        }
        // In a clone, or once the reflog has expired.
        if base.is_none() && heads.is_empty() {
            for (position, step) in telling.steps.iter().enumerate() {
                let printed = PRINTED.captures_iter(&step.git_output).map(|found| format!("{}^{{commit}}", &found[1]));
                let commits = printed.filter_map(|name| ask(&["rev-parse", "--verify", "-q", &name]));
                heads.extend(commits.map(|commit| (position, head(commit, &moves))));
            }
            ways.resize(heads.len(), Way::Commit);
        }
        let parent = || ask(&["rev-parse", "--verify", "-q", &format!("{}^", heads.first()?.1.commit)]);
        let earlier = || ask(&["rev-list", "-1", &format!("--before=@{start}"), "HEAD", "--"]);
        let base = base.or_else(|| Some(head(parent().or_else(earlier)?, &moves)));
        Self {
            base: base.as_ref().and_then(|base| listing(root, &base.commit)),
            heads: base.map(|base| (0, base)).into_iter().chain(heads).collect(),
            ways,
        }
    }

    /// Adds the files that commits changed, and what each commit shows of the story's files.
    pub fn testify(&self, root: &Path, telling: &Telling, story: &mut Story) {
        let (mut sightings, diffed) = (Vec::new(), uncommitted::shown_changed(root, telling, story));
        diffed.iter().for_each(|(_, path, _)| story.follow(path.clone()));
        let mut last = self.base.clone().unwrap_or_default();
        // The places among the sightings of those that git has put there itself.
        let mut written = HashSet::new();
        let moved = &self.heads[self.heads.len() - self.ways.len()..];
        for (place, ((position, head), way)) in moved.iter().zip(&self.ways).enumerate() {
            let Some(files) = listing(root, &head.commit) else { continue };
            let step = &telling.steps[*position];
            let mut changed =
                Vec::from_iter(files.iter().filter(|(path, it)| last.get(*path) != Some(*it)).map(|it| it.0.clone()));
            changed.extend(last.keys().filter(|path| !files.contains_key(*path)).cloned());
            if changed.len() > MOST_CHANGES {
                changed.retain(|path| story.events.contains_key(path));
            }
            if step.checkpoint.meta.event == event::DECISION {
                // What the person does with git between two turns is no older than it need be.
                for path in &changed {
                    story.add(path, (*position, late::HOOK), Event::Barrier(Suspicion::Outside));
                }
                // And they may have gone on working after it.
                story.bar((*position, late::FOUND), Suspicion::Prompt);
            }
            if *way != Way::Reset {
                story.bar((*position, late::COMMIT), Suspicion::Any);
                let is_steps_last = moved.get(place + 1).is_none_or(|(next, _)| next != position);
                if is_steps_last && LEAVES_CLEAN.is_match(&step.commands()) {
                    changed.extend(story.events.keys().filter(|path| files.contains_key(*path)).cloned());
                }
                for path in changed {
                    story.follow(path.clone());
                    sightings.push((*position, path.clone(), files.get(&path).cloned()));
                    written.extend((*way == Way::Checkout).then_some(sightings.len() - 1));
                }
            }
            last = files;
        }
        let discarded = self.discarded(root, telling, story);
        let unlike = self.objects_then(root, uncommitted::lost_unseen(telling, story, &discarded));
        written.extend(sightings.len()..sightings.len() + discarded.len());
        sightings.extend(discarded);
        let clean = uncommitted::shown_clean(root, self, telling, story);
        sightings.extend(clean.into_iter().map(|(position, path, object)| (position, path, Some(object))));
        let dirty = uncommitted::dirty_from_start(telling, story);
        let at_start = story
            .events
            .keys()
            .filter(|path| !dirty.contains(*path))
            .filter_map(|path| Some((path.clone(), self.base.as_ref()?.get(path)?.clone())));
        let at_start = Vec::from_iter(at_start);
        let objects = sightings
            .iter()
            .chain(&unlike)
            .flat_map(|(_, _, object)| object)
            .chain(at_start.iter().map(|(_, object)| object));
        let contents = read(root, objects);
        let seen =
            sightings.iter().chain(&unlike).map(|(_, path, _)| path).chain(at_start.iter().map(|(path, _)| path));
        let line_ends = LineEnds::of(root, seen);
        let sight = |path, object: Option<&Object>| match object {
            Some((_, name)) => Some(line_ends.sight(root, path, contents.get(name)?.clone())),
            None => Some(Known::guessed(None)),
        };
        for (path, object) in &at_start {
            sight(path, Some(object)).into_iter().for_each(|seen| story.add(path, (0, 0), Event::Saw(seen)));
        }
        for (place, (position, path, object)) in sightings.iter().enumerate() {
            let barrier = written.contains(&place).then_some(Event::Barrier(Suspicion::Git));
            for event in barrier.into_iter().chain(sight(path, object.as_ref()).map(Event::Saw)) {
                story.add(path, (*position, late::COMMIT), event);
            }
        }
        for (position, path, object) in &unlike {
            if let Some(content) = object.as_ref().and_then(|(_, name)| contents.get(name)) {
                story.add(path, (*position, 0), Event::Unlike(line_ends.sight(root, path, content.clone())));
            }
        }
        for (position, path, content) in diffed {
            story.add(&path, (position, late::COMMIT), Event::Saw(line_ends.sight(root, &path, content.into())));
        }
    }

    /// Each file as the commit has it that was checked out before its step. They are in the order of their steps.
    fn objects_then(&self, root: &Path, files: Vec<(usize, RelativePath)>) -> Vec<Sighting> {
        let head_at = |position: usize| self.heads.iter().rfind(|(since, _)| *since < position).map(|(_, head)| head);
        let of_head = |files: &[(usize, RelativePath)]| {
            let objects = head_at(files[0].0).and_then(|head| listing(root, &head.commit)).unwrap_or_default();
            Vec::from_iter(files.iter().map(|(position, path)| (*position, path.clone(), objects.get(path).cloned())))
        };
        files.chunk_by(|(a, _), (b, _)| head_at(*a) == head_at(*b)).flat_map(of_head).collect()
    }

    /// What the commands that throw edits away have put back. Not where that may be a staged version, or the step has
    /// gone on to write the file.
    fn discarded(&self, root: &Path, telling: &Telling, story: &mut Story) -> Vec<Sighting> {
        let mut sightings = Vec::new();
        for (position, within) in std::mem::take(&mut story.discards).into_iter().take(MOST_DISCARDS) {
            let Some((since, head)) = self.heads.iter().rfind(|(since, _)| *since <= position) else { continue };
            let is_staged = telling.steps[*since..=position].iter().skip(1).any(|it| it.commands().contains("git add"));
            if is_staged && !telling.steps[position].commands().contains("--hard") {
                continue;
            }
            let files = listing(root, &head.commit).unwrap_or_default().into_iter();
            for (path, object) in files.filter(|(path, _)| within.as_ref().is_none_or(|it| path.is_within(it.as_str())))
            {
                let is_left =
                    |events: &Vec<(At, Event)>| events.iter().all(|(at, it)| at.0 != position || !it.is_write());
                if story.events.get(&path).is_some_and(is_left)
                    && story.suspicion_at(position) == Some(Suspicion::Checkout)
                {
                    sightings.push((position, path, Some(object)));
                }
            }
        }
        sightings
    }
}

impl Move {
    /// From a line such as `1a2b… HEAD@{1700000000} commit: Subject`.
    fn parse(line: &str) -> Option<Self> {
        let (commit, rest) = line.split_once(" HEAD@{")?;
        let (seconds, note) = rest.split_once('}')?;
        Some(Self { commit: commit.into(), seconds: seconds.parse().ok()?, note: note.trim().into() })
    }

    /// `command` is its step's.
    fn way(&self, command: &str) -> Way {
        if self.note.starts_with("commit") {
            Way::Commit
        } else if self.note.starts_with("reset") && !command.contains("--hard") && !command.contains("git stash") {
            Way::Reset
        } else {
            Way::Checkout
        }
    }

    /// If it is a switch: the branch before it, if there was one.
    fn left(&self) -> Option<Option<String>> {
        let (name, _) = self.note.strip_prefix("checkout: moving from ")?.split_once(" to ")?;
        let is_commit = name.len() == self.commit.len() && name.bytes().all(|byte| byte.is_ascii_hexdigit());
        Some((!is_commit).then(|| format!("refs/heads/{name}")))
    }

    /// Its step, from that position on. The reflog has only seconds, so the command that made a move tells it best.
    fn position(&self, telling: &Telling, from: usize) -> Option<usize> {
        let (steps, start) = (&telling.steps, seconds(&telling.steps[0]));
        if self.seconds < start {
            return None;
        }
        let mut later = from.max(telling.step_at(Time::from_millis(self.seconds * 1000)?)?)..steps.len();
        let mut under_way = later.clone().take_while(|at| seconds(&steps[at.saturating_sub(1)]) - 1 <= self.seconds);
        let by_command = under_way.find(|at| self.is_made_by(&steps[*at], self.seconds == start));
        if by_command.is_some() || self.seconds == start {
            return by_command;
        }
        later.find(|at| seconds(&steps[*at]) > self.seconds || steps[*at].checkpoint.meta.event == event::DECISION)
    }

    /// `needs_proof` is for a move that may as well have come before the run.
    fn is_made_by(&self, step: &Step, needs_proof: bool) -> bool {
        let (command, verb) = (step.commands(), self.note.split([' ', ':']).next().unwrap_or_default());
        let subject = self.note.split_once(if verb == "checkout" { " to " } else { ": " }).map_or("", |(_, it)| it);
        let is_proven = PRINTED.captures_iter(&step.git_output).any(|found| self.commit.starts_with(&found[1]))
            || (!subject.is_empty() && command.contains(subject));
        let is_stash = self.note == "reset: moving to HEAD" && command.contains("git stash");
        is_stash
            || command.contains("git") && command.contains(verb) && (is_proven || !(needs_proof || verb == "commit"))
    }
}

fn seconds(step: &Step) -> i64 {
    step.checkpoint.created_at.millis().div_euclid(1000)
}

/// The paths that git prints, each ended by a zero byte. Nothing if it fails.
pub(super) fn paths(root: &Path, arguments: &[&str]) -> Vec<RelativePath> {
    let printed = git::run_on(root, arguments, &[]).unwrap_or_default();
    printed.split(|byte| *byte == 0).filter_map(|path| String::from_utf8(path.into()).ok()?.try_into().ok()).collect()
}

/// Those that may not be as that commit has them. Unlike `git diff`, this never writes the index.
pub(super) fn differing(root: &Path, commit: &str) -> Vec<RelativePath> {
    paths(root, &["diff-index", "--name-only", "--relative", "--no-renames", "-z", commit, "--"])
}

/// Of the commits since then that changed what is at that path.
pub(super) fn times(root: &Path, path: &RelativePath, since: Time) -> Vec<Time> {
    let (since, path) = (format!("--since=@{}", since.millis() / 1000), format!(":(literal){path}"));
    let printed =
        git::run(root, &["log", "--no-show-signature", "--format=%ct", &since, "--", &path]).unwrap_or_default();
    printed.lines().filter_map(|seconds| Time::from_millis(seconds.parse::<i64>().ok()? * 1000)).collect()
}

/// The commit's plain files below `root`.
pub(super) fn listing(root: &Path, commit: &str) -> Option<Listing> {
    let printed = git::run_on(root, &["ls-tree", "-r", "-z", commit], &[]).ok()?;
    let entry = |entry: &[u8]| {
        let (about, path) = str::from_utf8(entry).ok()?.split_once('\t')?;
        let (mode, name) = about.strip_prefix("100")?.split_once(" blob ")?;
        Some((path.to_owned().try_into().ok()?, (u32::from_str_radix(mode, 8).ok()?, name.into())))
    };
    Some(printed.split(|byte| *byte == 0).filter_map(entry).collect())
}

/// By git's name. One that git lacks is left out.
pub(super) fn read<'a>(root: &Path, objects: impl Iterator<Item = &'a Object>) -> HashMap<String, Rc<[u8]>> {
    let mut names = Vec::from_iter(objects.map(|(_, name)| &**name));
    names.sort_unstable();
    names.dedup();
    let mut contents = HashMap::new();
    for names in names.chunks(OBJECTS_AT_ONCE) {
        let printed =
            git::run_on(root, &["cat-file", "--batch"], (names.join("\n") + "\n").as_bytes()).unwrap_or_default();
        let mut rest = &printed[..];
        while let Some(end) = memchr::memchr(b'\n', rest) {
            let header = String::from_utf8_lossy(&rest[..end]);
            rest = &rest[end + 1..];
            if let Some((name, size)) = header.split_once(" blob ")
                && let Some((content, after)) = size.parse().ok().and_then(|size| rest.split_at_checked(size))
            {
                contents.insert(name.into(), content.into());
                rest = after.get(1..).unwrap_or_default();
            }
        }
    }
    contents
}
