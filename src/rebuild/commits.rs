//! Which commit was checked out at each step, and what git has of the files.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;
use std::rc::Rc;
use std::sync::LazyLock;

use regex::Regex;

use super::chain::{Event, Known, Suspicion};
use super::line_ends::LineEnds;
use super::shell::read_stash;
use super::story::{At, Story, late};
use super::telling::{Step, Telling};
use super::today::CLOCK_TICK;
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
    let stash = r"stash( push)?( -[qu]+)*( 2>&1)? *($|[;&\n])";
    Regex::new(&format!("git (add (-A|--all|[.]( |$))|commit -[a-z]*a|{stash})|--hard")).expect("valid")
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

/// What git tells of a file. `None` is that there is none.
enum Shown {
    Held(Option<Object>),
    /// git has written it over whatever was there.
    PutBack(Option<Object>),
    /// From one to the other, keeping any uncommitted work.
    Merged(Option<Object>, Option<Object>),
    Unlike(Object),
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
        let (mut heads, mut ways, mut made) = (Vec::new(), Vec::new(), BTreeSet::new());
        // The next switch names the branch that it leaves.
        let head = |commit: String, later: &[Move]| GitHead {
            commit,
            reference: later.iter().find_map(Move::left).unwrap_or(today.reference.clone()),
        };
        for (place, one) in moves.iter().enumerate().filter(|(_, it)| it.seconds <= end) {
            let reached = || head(one.commit.clone(), &moves[place + 1..]);
            // A line is taken to do each thing once.
            let from = heads.last().map_or(0, |(position, _)| *position);
            match one.position(telling, from, |at| made.contains(&(at, &one.note))) {
                Some(position) => {
                    made.insert((position, &one.note));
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
        let diffed = uncommitted::shown_changed(root, telling, story);
        diffed.iter().for_each(|(_, path, _)| story.follow(path.clone()));
        let mut evidence = self.moves(root, telling, story);
        let discarded = self.discarded(root, telling, story);
        let unlike = self.objects_then(root, uncommitted::lost_unseen(telling, story, &discarded));
        evidence.extend(unlike.into_iter().filter_map(|(step, path, it)| Some((path, (step, 0), Shown::Unlike(it?)))));
        evidence.extend(discarded.into_iter().map(|(step, path, it)| (path, (step, late::COMMIT), Shown::PutBack(it))));
        let clean = uncommitted::shown_clean(root, self, telling, story).into_iter();
        evidence.extend(clean.map(|(step, path, it)| (path, (step, late::COMMIT), Shown::Held(Some(it)))));
        let dirty = uncommitted::dirty_from_start(telling, story);
        let at_start = story.events.keys().filter(|path| !dirty.contains(*path));
        let at_start = at_start.filter_map(|path| self.base.as_ref()?.get_key_value(path));
        evidence.extend(at_start.map(|(path, it)| (path.clone(), (0, 0), Shown::Held(Some(it.clone())))));

        let contents = read(root, evidence.iter().flat_map(|(_, _, shown)| shown.objects()));
        let line_ends = LineEnds::of(root, evidence.iter().map(|(path, ..)| path));
        for (path, at, shown) in &evidence {
            let sight = |object: Option<&Object>| match object {
                Some((_, name)) => Some(line_ends.sight(root, path, contents.get(name)?.clone())),
                None => Some(Known::guessed(None)),
            };
            let event = match shown {
                Shown::Held(object) => sight(object.as_ref()).map(Event::Saw),
                Shown::PutBack(object) => {
                    story.add(path, *at, Event::Barrier(Suspicion::Git));
                    sight(object.as_ref()).map(Event::Saw)
                }
                Shown::Merged(from, to) => {
                    sight(from.as_ref()).zip(sight(to.as_ref())).map(|(from, to)| Event::Merged([from, to].into()))
                }
                Shown::Unlike(object) => sight(Some(object)).map(Event::Unlike),
            };
            event.into_iter().for_each(|event| story.add(path, *at, event));
        }
        for (position, path, content) in diffed {
            story.add(&path, (position, late::COMMIT), Event::Saw(line_ends.sight(root, &path, content.into())));
        }
    }

    /// What each move shows of the files that it changed, and of the story's others if it left none dirty.
    fn moves(&self, root: &Path, telling: &Telling, story: &mut Story) -> Vec<(RelativePath, At, Shown)> {
        let (mut evidence, mut last) = (Vec::new(), self.base.clone().unwrap_or_default());
        let moved = &self.heads[self.heads.len() - self.ways.len()..];
        for (place, ((position, head), way)) in moved.iter().zip(&self.ways).enumerate() {
            let Some(files) = listing(root, &head.commit) else { continue };
            let (step, at) = (&telling.steps[*position], (*position, late::COMMIT));
            let mut changed = BTreeSet::from_iter(files.keys().chain(last.keys()));
            changed.retain(|path| files.get(*path) != last.get(*path));
            if changed.len() > MOST_CHANGES {
                changed.retain(|path| story.events.contains_key(*path));
            }
            if step.checkpoint.meta.event == event::DECISION {
                // What the person does with git between two turns is no older than it need be.
                changed.iter().for_each(|path| story.add(path, (at.0, late::HOOK), Event::Barrier(Suspicion::Outside)));
                if *way == Way::Reset {
                    story.bar((at.0, late::HOOK), Suspicion::Checkout);
                }
                // And they may have gone on working after it.
                story.bar((at.0, late::FOUND), Suspicion::Prompt);
            }
            if *way != Way::Reset {
                story.bar(at, Suspicion::Any);
                changed.iter().for_each(|path| story.follow((*path).clone()));
                let (line, is_last) = (step.commands(), moved.get(place + 1).is_none_or(|(next, _)| next != position));
                let is_clean = is_last && LEAVES_CLEAN.is_match(&line) && (*way == Way::Commit || !read_stash(&line).1);
                changed.extend(files.keys().filter(|path| is_clean && story.events.contains_key(*path)));
                evidence.extend(changed.into_iter().map(|path| {
                    let shown = match (way, files.get(path).cloned()) {
                        (Way::Commit, object) => Shown::Held(object),
                        (_, object) if is_clean => Shown::PutBack(object),
                        (_, object) => Shown::Merged(last.get(path).cloned(), object),
                    };
                    (path.clone(), at, shown)
                }));
            }
            last = files;
        }
        evidence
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
            let is_staged = telling.steps[*since].commands().contains("reset --soft")
                || telling.steps[*since..=position].iter().skip(1).any(|it| it.commands().contains("git add"));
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

impl Shown {
    fn objects(&self) -> Vec<&Object> {
        match self {
            Self::Held(object) | Self::PutBack(object) => object.iter().collect(),
            Self::Merged(from, to) => from.iter().chain(to).collect(),
            Self::Unlike(object) => vec![object],
        }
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
        } else if self.note.starts_with("reset") && !command.contains("--hard") && !read_stash(command).0 {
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
    fn position(&self, telling: &Telling, from: usize, is_taken: impl Fn(usize) -> bool) -> Option<usize> {
        let (steps, start) = (&telling.steps, seconds(&telling.steps[0]));
        if self.seconds < start {
            return None;
        }
        let mut later = from.max(telling.step_at(Time::from_millis(self.seconds * 1000)?)?)..steps.len();
        let has_begun =
            |at: &usize| (telling.time_of(at.saturating_sub(1)).millis() - CLOCK_TICK) / 1000 <= self.seconds;
        let mut under_way = later.clone().take_while(has_begun).filter(|at| !is_taken(*at));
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
        let is_stash = self.note == "reset: moving to HEAD" && read_stash(&command).0;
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
