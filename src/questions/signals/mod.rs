//! The places in a run that are worth a look.

mod checks;
mod costly;
mod events;
mod flailing;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::authors::Author;
use super::run::{Edit, Run};
use super::{Account, shell::Trial};
use crate::timeline::short_id;
use crate::value::shorten;

const MOST_NAMED: usize = 3;
const QUOTED_CHARS: usize = 60;

/// The most telling first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, TS)]
#[serde(rename_all = "lowercase")]
pub enum SignalKind {
    Regression,
    Error,
    Destructive,
    Unverified,
    Loop,
    Failures,
    Churn,
    Costly,
    Compaction,
    Interrupt,
}

#[derive(Debug, Serialize, TS)]
pub struct Signal {
    pub kind: SignalKind,
    /// Positions. Both are included.
    pub from: usize,
    pub to: usize,
    pub text: String,
    /// The positions of the steps that it speaks of.
    pub steps: Vec<usize>,
    /// A command line to look closer.
    pub command: String,
    #[serde(skip)]
    pub closer: Closer,
    /// Among those of its kind, the heavier comes first.
    #[serde(skip)]
    weight: usize,
    /// The run ended with this check failing, so it comes before all kinds.
    #[serde(skip)]
    pub is_open: bool,
}

/// How to look closer.
#[derive(Debug)]
pub enum Closer {
    Step(usize),
    Context(usize),
    /// What the files went through from the first step to the last.
    Diff,
    File(String),
    /// At that subagent's own summary.
    Session(String),
    Bisect(Trial),
}

impl SignalKind {
    /// Whether it matters even where it is a subagent's.
    pub fn is_worry(self) -> bool {
        matches!(self, Self::Regression | Self::Destructive | Self::Loop | Self::Failures)
    }
}

impl Signal {
    /// `steps` are in order, and not empty.
    pub fn new(kind: SignalKind, steps: Vec<usize>, text: String) -> Self {
        let (from, to) = (steps[0], steps[steps.len() - 1]);
        Self {
            kind,
            from,
            to,
            text,
            weight: steps.len(),
            is_open: false,
            steps,
            command: String::new(),
            closer: Closer::Step(to),
        }
    }
}

/// The most telling first. `account` has the run's branch.
pub fn signals(run: &Run, account: &Account) -> Vec<Signal> {
    let mut all = flailing::loops(run);
    let is_told = |failures: &Signal| {
        all.binary_search_by_key(&failures.from, |it| it.from).is_ok_and(|it| all[it].to == failures.to)
    };
    let failures: Vec<_> = flailing::failures(run).into_iter().filter(|failures| !is_told(failures)).collect();
    all.extend(failures);
    all.extend(flailing::churn(run));
    all.extend(checks::checks(run));
    all.extend(events::errors(run));
    all.extend(events::destructive(run));
    all.extend(events::interrupts(run));
    all.extend(events::compactions(run));
    all.extend(costly::costly(run, account));
    all.sort_by_key(|signal| (!signal.is_open, signal.kind, std::cmp::Reverse(signal.weight), signal.from));
    all
}

fn quoted(text: &str) -> String {
    format!("`{}`", shorten(text, QUOTED_CHARS))
}

fn quoted_trial(trial: &Trial) -> String {
    quoted(&trial.typed_in("".as_ref()))
}

/// `a.js (#4, #9), b.js (#6) and 2 more files`.
fn files_of(edits: &[&Edit]) -> String {
    let paths: Vec<_> = edits.iter().map(|edit| &edit.path).unique().collect();
    let step_of = |edit: &&Edit| match edit.author {
        _ if let Some(other) = &edit.other => {
            let or_you = if other.is_disputed { "you or " } else { "" };
            format!("by {or_you}session {}, before #{}", short_id(&other.session_id), edit.step + 1)
        }
        Author::Step => format!("#{}", edit.step + 1),
        Author::NoTool => format!("by no tool, before #{}", edit.step + 1),
        Author::Person | Author::Restore | Author::Apart => format!("by you, before #{}", edit.step + 1),
    };
    let with_steps = |path: &&String| {
        let mut own = edits.iter().filter(|edit| edit.path == **path);
        let steps = own.by_ref().take(MOST_NAMED).map(step_of).join(", ");
        format!("{path} ({steps}{})", if own.next().is_some() { ", …" } else { "" })
    };
    let named = paths.iter().take(MOST_NAMED).map(with_steps).join(", ");
    if paths.len() > MOST_NAMED { format!("{named} and {} more", paths.len() - MOST_NAMED) } else { named }
}
