//! What git has of the files at each step.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;
use std::rc::Rc;
use std::sync::LazyLock;

use regex::Regex;

use super::chain::{Event, Known, Suspicion};
use super::line_ends::LineEnds;
use super::reflog::{Reflog, Way};
use super::shell::read_stash;
use super::story::{At, Story, late};
use super::telling::Telling;
use super::uncommitted;
use crate::store::event;
use crate::time::Time;
use crate::workspace::{GitHead, RelativePath, git};

/// A move that changes more files is a switch to other work, and only the run's own files are followed through it.
const MOST_CHANGES: usize = 1000;
/// Each costs a listing of a commit.
const MOST_DISCARDS: usize = 50;
/// Their names must fit in a pipe.
const OBJECTS_AT_ONCE: usize = 200;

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

/// What git tells of a file. `None` is that there is none.
enum Shown {
    Held(Option<Object>),
    /// git has written it over whatever was there.
    PutBack(Option<Object>),
    /// From one to the other, keeping any uncommitted work.
    Merged(Option<Object>, Option<Object>),
    Unlike(Object),
}

impl Commits {
    pub fn of(root: &Path, telling: &Telling) -> Self {
        let Reflog { base, moves } = Reflog::of(root, telling);
        let (heads, ways): (Vec<_>, _) = moves.into_iter().map(|(step, head, way)| ((step, head), way)).unzip();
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
