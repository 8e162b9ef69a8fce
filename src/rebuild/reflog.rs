//! Which commit was checked out at each step, and how it came to be.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::shell::read_stash;
use super::telling::{Step, Telling};
use super::today::CLOCK_TICK;
use crate::store::event;
use crate::time::Time;
use crate::workspace::{GitHead, git, git_head};

/// As in `[main 1a2b3c4] Subject`.
static PRINTED: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?m)^\[[^\]\n]+ ([0-9a-f]{7,64})\] ").expect("valid"));

/// All of it is a guess.
#[derive(Default)]
pub(super) struct Reflog {
    /// At the start, if there was a commit by then.
    pub base: Option<GitHead>,
    /// Each with its step.
    pub moves: Vec<(usize, GitHead, Way)>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Way {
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

impl Reflog {
    pub fn of(root: &Path, telling: &Telling) -> Self {
        let Some(today) = git_head(root) else { return Self::default() };
        let ask = |arguments: &[&str]| git::run(root, arguments).ok().filter(|answer| !answer.is_empty());
        let (start, end) = (seconds(&telling.steps[0]), seconds(&telling.steps[telling.steps.len() - 1]));
        let reflog = ask(&["log", "-g", "--no-show-signature", "--date=unix", "--format=%H %gd %gs", "HEAD", "--"]);
        let moves = Vec::from_iter(reflog.iter().flat_map(|log| log.lines().rev()).filter_map(Move::parse));
        let mut base = None;
        let (mut heads, mut made) = (Vec::<(usize, GitHead, Way)>::new(), BTreeSet::new());
        // The next switch names the branch that it leaves.
        let head = |commit: String, later: &[Move]| GitHead {
            commit,
            reference: later.iter().find_map(Move::left).unwrap_or(today.reference.clone()),
        };
        for (place, one) in moves.iter().enumerate().filter(|(_, it)| it.seconds <= end) {
            let reached = || head(one.commit.clone(), &moves[place + 1..]);
            // A line is taken to do each thing once.
            let from = heads.last().map_or(0, |(position, ..)| *position);
            match one.position(telling, from, |at| made.contains(&(at, &one.note))) {
                Some(position) => {
                    made.insert((position, &one.note));
                    heads.push((position, reached(), one.way(&telling.steps[position].commands())));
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
                heads.extend(commits.map(|commit| (position, head(commit, &moves), Way::Commit)));
            }
        }
        let parent = || ask(&["rev-parse", "--verify", "-q", &format!("{}^", heads.first()?.1.commit)]);
        let earlier = || ask(&["rev-list", "-1", &format!("--before=@{start}"), "HEAD", "--"]);
        let base = base.or_else(|| Some(head(parent().or_else(earlier)?, &moves)));
        Self { base, moves: heads }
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
