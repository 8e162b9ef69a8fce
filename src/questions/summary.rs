//! A run on a page: its turns, what it changed, what it cost and what is worth a look.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use itertools::Itertools;
use rayon::prelude::*;
use serde::Serialize;
use ts_rs::TS;

use super::run::{self, Edit, Run};
use super::{Account, Author, Closer, Digest, Ledger, Signal, SignalKind, Spent};
use crate::conversation::Role;
use crate::time::Time;
use crate::value::shorten;
use crate::workspace::{ChangeKind, Grade, Suspect};

const NAME_CHARS: usize = 40;

#[derive(Serialize, TS)]
#[serde(rename_all = "camelCase")]
#[ts(rename = "RunSummary")]
pub struct Summary {
    pub session_id: String,
    pub branch: String,
    pub title: Option<String>,
    pub agent: Option<String>,
    pub steps: usize,
    pub started_at: Time,
    pub ended_at: Time,
    pub turns: Vec<Turn>,
    /// The overall change, sorted by path.
    pub files: Vec<ChangedFile>,
    /// Where the files are rebuilt: the changes that count as the person's, though a command may have made them.
    pub suspects: Vec<Suspect>,
    /// Where later edits may hide what the commands of an unrecorded run did: the command that lists those files.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    pub unseen_command: Option<String>,
    /// Of the whole session, with its subagents and side branches.
    #[serde(flatten)]
    pub spent: Spent,
    /// The part of that which is not on this branch: what-ifs, and lines that the person went back from.
    pub other_branches: Spent,
    /// The positions at which files were restored or reverted.
    pub restores: Vec<usize>,
    pub subagents: usize,
    /// Those that a step names and the store lacks. What they spent is not known.
    pub missing_subagents: usize,
    /// The most telling first.
    pub signals: Vec<Signal>,
    /// What each step spent, with its subagents, for those that spent anything.
    #[serde(skip)]
    pub costs: BTreeMap<usize, Spent>,
    /// The positions of the steps that changed a file.
    #[serde(skip)]
    pub edit_steps: BTreeSet<usize>,
}

/// A prompt, and all that followed until the next.
#[derive(Serialize, TS)]
#[serde(rename_all = "camelCase")]
#[ts(rename = "RunTurn")]
pub struct Turn {
    /// Positions. Both are included.
    pub from: usize,
    pub to: usize,
    /// Its start, on one line. Null if none was recorded.
    pub prompt: Option<String>,
    pub started_at: Time,
    /// Milliseconds until the agent's last step in it, without the time that its prompt was queued.
    pub duration: i64,
    pub calls: usize,
    pub failed_calls: usize,
    /// Those that the agent changed.
    pub files: Vec<String>,
    #[serde(flatten)]
    pub spent: Spent,
}

#[derive(Default, Serialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct ChangedFile {
    /// From the workspace, or absolute if it is outside.
    pub path: String,
    /// Null, as the counts of lines are, where the file's contents are not known.
    pub change: Option<ChangeKind>,
    /// Where it was rebuilt.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    pub grade: Option<Grade>,
    /// And the run does not tell whether the person or a command made some of its change.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[ts(as = "Option<_>", optional)]
    pub is_disputed: bool,
    pub added: Option<usize>,
    pub removed: Option<usize>,
    /// How many steps changed it.
    pub edits: usize,
    /// How many of those changes were not the agent's, but the person's or another program's.
    pub edits_by_others: usize,
}

/// Credits the run with the edits of its `subagents`, and gives each with the last step that heard from it.
pub fn take_in<'a>(run: &mut Run, subagents: &'a [Digest]) -> Vec<(usize, &'a Digest)> {
    let steps = run.reading.steps.iter();
    let mut heard: HashMap<_, _> = steps.flat_map(|step| step.meta.links().iter().map(|it| (it, step.index))).collect();
    let mut placed = Vec::new();
    for digest @ Digest { account, cwd, files, .. } in subagents {
        let Some(&step) = heard.get(&account.session).or_else(|| heard.get(account.parent.as_ref()?)) else { continue };
        heard.insert(&account.session, step);
        if run.root.as_os_str().is_empty() {
            run.root = cwd.into();
        }
        run.add_edits(step, files.keys());
        placed.push((step, digest));
    }
    placed
}

/// The run's signals, with the worst of those of the subagents that it has [taken in](take_in).
pub fn signals_with(run: &Run, own: &Account, subagents: &[(usize, &Digest)]) -> Vec<Signal> {
    let verified_at = subagents.iter().filter(|(_, digest)| digest.is_verified).map(|(step, _)| *step).max();
    let worries = subagents.iter().flat_map(|(step, Digest { account, title, worries, .. })| {
        let name = shorten(title.as_ref().unwrap_or(&account.session), NAME_CHARS);
        worries.iter().map(move |(kind, text)| {
            let mut signal = Signal::new(*kind, vec![*step], format!("In the subagent {name}: {text}"));
            signal.closer = Closer::Session(account.session.clone());
            signal
        })
    });
    let mut all = super::signals(run, own);
    all.retain(|signal| signal.kind != SignalKind::Unverified || verified_at < Some(signal.to));
    all.extend(worries);
    all.sort_by_key(|signal| (!signal.is_open, signal.kind));
    all
}

/// What each step spent, and what other branches did. `ledger` has `own`, the run's account, with its subagents'.
pub fn costs(run: &Run, own: &Account, ledger: &Ledger) -> (BTreeMap<usize, Spent>, Spent) {
    let (mut costs, mut elsewhere) = (BTreeMap::<_, Spent>::new(), Spent::default());
    for entry in &ledger.entries {
        let step = run.reading.steps.get(entry.charge.step as usize);
        let step = step.filter(|step| *step.branch == *own.name(entry.charge.branch));
        step.map_or(&mut elsewhere, |step| costs.entry(step.index).or_default()).add(entry, entry.charge.usage);
    }
    (costs, elsewhere)
}

pub fn turns(run: &Run, costs: &BTreeMap<usize, Spent>) -> Vec<Turn> {
    let describe = |run::Turn { steps, prompt }: &run::Turn| {
        let (from, to) = (*steps.start(), *steps.end());
        let is_agents = |role| matches!(role, Role::Assistant | Role::ToolResult);
        let last_work = run.messages_in(steps).iter().rfind(|(_, message)| is_agents(message.role));
        let end = last_work.map_or(if run.messages.is_empty() { to } else { from }, |(step, _)| *step);
        let started_at = run.reading.step(from).created_at;
        // A prompt that was queued has the time at which it was typed.
        let began_at = started_at.max(run.reading.step(from.saturating_sub(1)).created_at);
        let calls = || run.acts_in(steps).iter().filter(|act| !act.is_by_person);
        let edits = run.edits_in(steps).iter().filter(|edit| edit.author == Author::Step);
        let files: BTreeSet<_> = edits.map(|edit| &edit.path).collect();
        Turn {
            from,
            to,
            prompt: prompt.clone(),
            started_at,
            duration: run.reading.step(end).created_at.millis_since(began_at).max(0),
            calls: calls().count(),
            failed_calls: calls().filter(|act| act.has_failed()).count(),
            files: files.into_iter().cloned().collect(),
            spent: Spent::total(costs.range(steps.clone()).map(|(_, spent)| spent)),
        }
    };
    run.turns.par_iter().with_min_len(run::WORTH_SHARING).map(describe).collect()
}

/// `compared` is the difference between the first snapshot and the last. The calls tell of what those did not see.
pub fn files(run: &Run, compared: Vec<ChangedFile>) -> Vec<ChangedFile> {
    let mut edited = run.edits.iter().into_group_map_by(|edit| &*edit.path);
    let is_brought = |edit: &Edit| match edit.author {
        Author::Apart => run.reading.step(edit.step).meta.target().is_some(),
        author => author == Author::Restore,
    };
    let counted = |file, edits: Vec<&Edit>| ChangedFile {
        edits: edits.len(),
        edits_by_others: edits
            .iter()
            .filter(|edit| edit.author.is_other() || run.is_agents && is_brought(edit))
            .count(),
        ..file
    };
    let with_edits = |file: ChangedFile| {
        let edits = edited.remove(&*file.path).unwrap_or_default();
        counted(file, edits)
    };
    let mut files: Vec<_> = compared.into_iter().map(with_edits).collect();
    let unseen = edited.into_iter().filter(|(_, edits)| edits.iter().all(|edit| edit.versions.is_none()));
    files.extend(
        unseen.map(|(path, edits)| counted(ChangedFile { path: path.into(), ..ChangedFile::default() }, edits)),
    );
    files.sort_by(|a, b| a.path.cmp(&b.path));
    files
}
