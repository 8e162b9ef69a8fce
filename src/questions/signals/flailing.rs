//! Work that went nowhere.

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};

use foldhash::{HashMap, HashMapExt, HashSet, HashSetExt};
use rayon::prelude::*;
use xxhash_rust::xxh3::{Xxh3Default, xxh3_64};

use super::{Closer, Signal, SignalKind, quoted};
use crate::conversation::ToolKind;
use crate::questions::run::{Act, Edit, Run, WORTH_SHARING};
use crate::questions::shell::{Script, Verdict};
use crate::value::Json;

/// In the name of a tool that is called until a job is done.
const WAITING: [&str; 6] = ["wait", "output", "poll", "status", "stdin", "list"];
const FEWEST_REPEATS: usize = 3;
/// How often a file is taken up anew before that is churn. Between prompts, the person has asked for it.
const ROUNDS_IN_A_TURN: usize = 4;
const ROUNDS_IN_A_RUN: usize = 10;

/// The same call with the same outcome. After a prompt or a change, asking again is reasonable.
pub fn loops(run: &Run) -> Vec<Signal> {
    let (mut signals, mut open) = (Vec::new(), HashMap::<u64, Vec<&Act>>::new());
    let mut close = |open: &mut HashMap<u64, Vec<&Act>>| {
        for same in std::mem::take(open).into_values().filter(|same| same.len() >= FEWEST_REPEATS) {
            let mut outcomes = HashMap::<_, Vec<_>>::new();
            same.into_iter().for_each(|act| outcomes.entry(outcome_of(act)).or_default().push(act));
            signals.extend(outcomes.values().filter(|same| same.len() >= FEWEST_REPEATS).map(|same| {
                let outcome = if same[0].has_failed() { "and failed each time" } else { "with the same result" };
                let text = format!(
                    "{} was called {} times with nothing changed between, {outcome}",
                    label(run, same[0]),
                    same.len()
                );
                Signal::new(SignalKind::Loop, same.iter().map(|act| act.step).collect(), text)
            }));
        }
    };
    let (mut previous, mut last_call) = (0, 0);
    for act in run.acts.iter().filter(|act| act.result.is_some()) {
        let call = call_of(act);
        let is_unknown = act.script.is_none() && act.kind != ToolKind::Read && !act.has_failed();
        let may_change = act.script.as_ref().is_some_and(|script| script.changes_things() && !act.has_failed());
        let waits = is_unknown && WAITING.iter().any(|word| act.call.name.to_lowercase().contains(word));
        let has_changed = !run.edits_in(&(previous + 1..=act.step)).is_empty();
        if has_changed
            || waits
            || may_change
            || (is_unknown && call != last_call)
            || run.turn_at(previous) != run.turn_at(act.step)
        {
            close(&mut open);
        }
        open.entry(call).or_default().push(act);
        (previous, last_call) = (act.step, call);
    }
    close(&mut open);
    signals.sort_by_key(|signal| signal.from);
    signals
}

/// The words that a model adds to a command do not make it another.
fn call_of(act: &Act) -> u64 {
    let command = act.script.as_ref().and_then(|_| act.call.command());
    let arguments = command.as_deref().or(act.call.arguments.map(Json::text));
    arguments.map_or(act.step as u64, |arguments| xxh3_64(arguments.as_bytes())) ^ xxh3_64(act.call.name.as_bytes())
}

/// A check's output differs in its timings.
fn outcome_of(act: &Act) -> u64 {
    let mut output = act.output().into_owned();
    if act.verdict.is_some() {
        output.retain(|c| !c.is_ascii_digit() && c != '.');
    }
    if act.has_failed() { 0 } else { xxh3_64(output.as_bytes()) }
}

pub fn failures(run: &Run) -> Vec<Signal> {
    let has_failed =
        |act: &Act| act.has_failed() && !run.is_cut_short(act) && !act.is_by_person && !act.has_found_nothing();
    let goes_on = |a: &Act, b: &Act| has_failed(a) && has_failed(b) && run.turn_at(a.step) == run.turn_at(b.step);
    let streaks = run.acts.chunk_by(goes_on).filter(|streak| {
        // Looking in several places at once is one try.
        streak.chunk_by(|a, b| a.asked_at == b.asked_at && a.only_looks() && b.only_looks()).count() >= FEWEST_REPEATS
    });
    let signal = |streak: &[Act]| {
        let text = format!("{} calls in a row failed, starting with {}", streak.len(), label(run, &streak[0]));
        Signal::new(SignalKind::Failures, streak.iter().map(|act| act.step).collect(), text)
    };
    streaks.map(signal).collect()
}

pub fn churn(run: &Run) -> Vec<Signal> {
    let mut by_file = BTreeMap::<&str, Vec<&Edit>>::new();
    // A build's own output is no one's edit.
    let is_work = |edit: &&Edit| {
        edit.act.is_some()
            || run
                .acts_in(&(edit.step..=edit.step))
                .iter()
                .any(|act| act.script.as_ref().is_some_and(Script::changes_things))
    };
    run.edits.iter().filter(is_work).for_each(|edit| by_file.entry(&edit.path).or_default().push(edit));
    let failed_checks: Vec<_> =
        run.acts.iter().filter(|act| act.verdict == Some(Verdict::Failed)).map(|act| act.step).collect();
    let files = Vec::from_iter(by_file.into_iter().filter(|(_, edits)| edits.len() > 1));
    let least_shared = files.len() * WORTH_SHARING / run.edits.len().max(1);
    files
        .into_par_iter()
        .with_min_len(least_shared)
        .filter_map(|(path, edits)| churn_of(run, path, &edits, &failed_checks))
        .collect()
}

/// Edits to several parts of a file are one round. Another starts with an edit of what was just written, or after a
/// failed check.
fn churn_of(run: &Run, path: &str, edits: &[&Edit], failed_checks: &[usize]) -> Option<Signal> {
    let (mut rounds, mut lines_written, mut undone) = (Vec::new(), HashSet::new(), None);
    // What would take the file back, and the step that it would undo.
    let mut ways_back = HashMap::<u64, usize>::new();
    let mut last_whole = None;
    for (index, edit) in edits.iter().enumerate() {
        let act = edit.act.map(|act| &run.acts[act]);
        let replacements = act.filter(|act| act.paths.len() == 1).map(|act| act.call.edits()).unwrap_or_default();
        let mut is_rework = act.is_some_and(|act| act.kind == ToolKind::Write);
        let mut moves = Vec::new();
        for (old, new) in &replacements {
            is_rework |= lines_only_in(old, new).any(|line| lines_written.contains(&line));
            if old.is_empty() {
                moves.extend(last_whole.replace(hash_of(new)).map(|before| (before, hash_of(new))));
            } else {
                moves.push((hash_of((new, old)), hash_of((old, new))));
            }
        }
        if let Some(versions) = edit.versions {
            moves = Vec::from_iter(versions[0].zip(versions[1]));
        }
        for (before, after) in moves.into_iter().filter(|(before, after)| before != after) {
            undone = undone.or(ways_back.get(&after).map(|earlier| (*earlier, edit.step)));
            ways_back.entry(before).or_insert(edit.step);
        }
        let failures_before = |edit: &Edit| failed_checks.partition_point(|step| *step < edit.step);
        if index == 0 || is_rework || failures_before(edits[index - 1]) != failures_before(edit) {
            rounds.push(edit.step);
            lines_written.clear();
        }
        lines_written.extend(replacements.iter().flat_map(|(old, new)| lines_only_in(new, old)));
    }
    let busiest = rounds.chunk_by(|a, b| run.turn_at(*a) == run.turn_at(*b)).max_by_key(|turn| turn.len())?;
    let (steps, mut text) = if busiest.len() >= ROUNDS_IN_A_TURN {
        (busiest.to_vec(), format!("{path} was reworked {} times for one prompt", busiest.len()))
    } else if rounds.len() >= ROUNDS_IN_A_RUN {
        let prompts = rounds.chunk_by(|a, b| run.turn_at(*a) == run.turn_at(*b)).count();
        (rounds.clone(), format!("{path} was reworked {} times over {prompts} prompts", rounds.len()))
    } else {
        let (made, undone) = undone?;
        (vec![made, undone], path.into())
    };
    if let Some((made, undone)) = undone {
        text += &format!(": #{} put back what #{} had changed", undone + 1, made + 1);
    }
    Some(Signal { closer: Closer::File(path.into()), ..Signal::new(SignalKind::Churn, steps, text) })
}

/// Their hashes. Lines without a word, such as a closing brace, are everywhere.
fn lines_only_in(text: &str, other: &str) -> impl Iterator<Item = u64> {
    let shared: HashSet<_> = other.lines().map(str::trim).collect();
    let own =
        text.lines().map(str::trim).filter(move |line| line.contains(char::is_alphanumeric) && !shared.contains(line));
    own.map(|line| xxh3_64(line.as_bytes()))
}

fn hash_of(value: impl Hash) -> u64 {
    let mut hasher = Xxh3Default::new();
    value.hash(&mut hasher);
    hasher.finish()
}

fn label(run: &Run, act: &Act) -> String {
    quoted(&act.call.describe(&run.reading.cwd))
}
