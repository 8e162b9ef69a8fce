//! The first checkpoint whose files fail a command.

use std::ops::RangeInclusive;

use serde::Serialize;
use ts_rs::TS;

use super::copies::{Guard, next_copy};
use super::search::{Found, Verdict, search};
use super::{Check, Progress, Setting};
use crate::process::Program;
use crate::questions::{changed_by_no_tool, is_by_person};
use crate::rebuild::{self, Guessing, History};
use crate::store::{Checkpoint, CheckpointId, Store, event};
use crate::timeline::Timeline;
use crate::workspace::scratch::Scratch;
use crate::workspace::{FileChange, Files, Grade, Skipped, changes_between};
use crate::{Code, Result, bail, error};

/// As in `git bisect run`.
const SKIP_STATUS: i32 = 125;

struct Bisection<'a> {
    timeline: &'a Timeline,
    command: Program,
    setting: &'a Setting<'a>,
    guard: Guard,
    history: Option<History>,
    /// How to try the first steps too, if they were passed over for having no snapshot.
    offer: Option<String>,
}

/// One run of the command.
#[derive(Clone)]
pub struct Try {
    pub checkpoint: Checkpoint,
    pub verdict: Verdict,
    pub check: Check,
    pub left_out: Vec<Skipped>,
}

pub struct Culprit {
    pub first_bad: Try,
    /// It is a prompt or a snapshot by hand, whose changes are the edits that were made before it.
    pub is_by_person: bool,
    /// The files that changed there through no tool.
    pub by_no_tool: Vec<String>,
    /// Where its files are rebuilt: the earlier positions whose commands may have made some of its changes.
    pub earlier: Vec<usize>,
    pub last_good: Checkpoint,
    /// Steps between the two that the command skipped. Any of them may be the real cause.
    pub skipped: Vec<Checkpoint>,
    /// From the last good files to the first bad ones.
    pub changes: Vec<FileChange>,
}

/// The first checkpoint whose files fail.
#[derive(Serialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct BisectResult {
    #[serde(flatten)]
    checkpoint: Checkpoint,
    last_passing_id: CheckpointId,
    /// Steps between the two that the command skipped. Any of them may be the real cause.
    skipped_ids: Vec<CheckpointId>,
    /// Where its files are rebuilt: the earlier positions whose commands may have made some of its changes.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[ts(as = "Option<_>", optional)]
    earlier: Vec<usize>,
    /// From the last files that pass to these.
    files: Vec<FileChange>,
    left_out: Vec<Skipped>,
    check: Check,
}

impl Culprit {
    pub fn public(&self) -> BisectResult {
        let Try { checkpoint, left_out, check, .. } = self.first_bad.clone();
        let skipped_ids = self.skipped.iter().map(|step| step.id).collect();
        let (earlier, files) = (self.earlier.clone(), self.changes.clone());
        BisectResult { checkpoint, last_passing_id: self.last_good.id, skipped_ids, earlier, files, left_out, check }
    }
}

/// `positions` are on the timeline's branch, and those without files are passed over. Without a command, the
/// config's check is used.
pub fn bisect(
    timeline: &Timeline,
    positions: RangeInclusive<usize>,
    command: Option<Program>,
    guessing: &Guessing,
    setting: &Setting,
    mut heard: impl FnMut(Progress),
) -> Result<Culprit> {
    let Some(command) = command.or_else(|| super::default_check(timeline, &mut heard)) else {
        bail!(
            InvalidArgument,
            "Bisect needs a command that judges the files",
            hint = "Give one, as in `retread bisect -- npm test`, or set timeTravel.check in the config"
        );
    };
    let (store, (first, last)) = (&timeline.store, positions.clone().into_inner());
    if first > last {
        bail!(InvalidPosition, "Invalid position: --from {} comes after --to {}", first + 1, last + 1);
    }
    let history = History::up_to(store, timeline.id_at(last)?)?;
    let past = history.as_ref().map(History::past).filter(|_| guessing.is_allowed);
    let unseen = past.and_then(|past| rebuild::unseen_command(past, positions.clone()));
    let has_suspects = past.is_some_and(|past| !past.suspects(positions.clone()).is_empty());
    let rival = history.as_ref().filter(|_| has_suspects).map(|history| history.suspecting(|_| true));
    let attempt = |history, heard: &mut dyn FnMut(Progress)| {
        bisect_in(history, timeline, positions.clone(), command.clone(), guessing, setting, heard)
    };
    let has_no_turn = |found: &Result<Culprit>| found.as_ref().is_err_and(|error| error.code == Code::InvalidState);
    let mut found = attempt(history, &mut heard);
    // A restore is only the first to see what was edited after the run.
    let is_late = |it: &Culprit| {
        it.first_bad.checkpoint.meta.event == event::ROLLBACK && it.changes.iter().any(|change| change.is_disputed)
    };
    if (has_no_turn(&found) || found.as_ref().is_ok_and(is_late)) && rival.is_some() {
        heard(Progress::Suspecting);
        let again = attempt(rival, &mut heard);
        found = if has_no_turn(&again) { found } else { again };
    }
    match unseen.filter(|_| has_no_turn(&found)) {
        Some(command) => {
            let hint = format!("Its commands may have changed files that have been edited since. To look: `{command}`");
            found.map_err(|error| error.with_hint(hint))
        }
        None => found,
    }
}

fn bisect_in(
    history: Option<History>,
    timeline: &Timeline,
    positions: RangeInclusive<usize>,
    command: Program,
    guessing: &Guessing,
    setting: &Setting,
    heard: &mut dyn FnMut(Progress),
) -> Result<Culprit> {
    let (store, first) = (&timeline.store, *positions.start());
    let steps = steps_that_changed_files(timeline, positions, history.as_ref(), guessing)?;
    let mut rebuilt = steps.iter().rev().filter_map(|step| Some((step, history.as_ref()?.at(step.index)?)));
    if let Some((step, files)) = rebuilt.next()
        && let Some(grades) = rebuild::runnable(store, step, files)?.grades()?
    {
        heard(Progress::Rebuilt(grades));
    }
    let workspace = files_of(store, history.as_ref(), &steps[0])?.workspace(store);
    let guard = Guard::begin(store, timeline.session(), &workspace, setting.leaves_workspace_writable)?;
    let start = timeline.id_at(first)?;
    let has_earlier = steps[0].id != start && history.as_ref().is_some_and(|history| history.holds(start));
    let offer = has_earlier.then(|| guessing.offer());
    let bisection = Bisection { timeline, command, setting, guard, history, offer };
    let culprit = bisection.find(&steps, |tried| heard(Progress::Tried(tried)));
    bisection.guard.end()?.iter().for_each(|disturbance| heard(Progress::Disturbed(disturbance)));
    culprit
}

/// At least two: the first with files, and each that changed them.
fn steps_that_changed_files(
    timeline: &Timeline,
    positions: RangeInclusive<usize>,
    history: Option<&History>,
    guessing: &Guessing,
) -> Result<Vec<Checkpoint>> {
    let (store, (first, last)) = (&timeline.store, positions.into_inner());
    let is_rebuilt = |step: &Checkpoint| history.is_some_and(|history| history.holds(step.id));
    let mut all = store.read(|db| db.checkpoints(timeline.lineage(), first..last + 1))?;
    // Without leave to guess, the steps before the first snapshot are passed over, if that leaves any that differ.
    let mut recorded = all.iter().filter(|step| !is_rebuilt(step) && step.meta.event != event::ROLLBACK);
    let has_recorded = recorded.nth(1).is_some();
    if let Some(step) = all.iter().rfind(|step| is_rebuilt(step) && (step.files.is_some() || !has_recorded)) {
        guessing.require(step.id, "")?;
    }
    rebuild::required_at(store, timeline.id_at(last)?)?;
    all.retain(|step| if is_rebuilt(step) { guessing.is_allowed } else { step.files.is_some() });
    let turning_points = history.map(|history| history.past().turning_points()).unwrap_or_default();
    let (mut steps, mut previous) = (Vec::new(), None::<Files>);
    for step in all {
        let is_same = |it: &Files| {
            if is_rebuilt(&step) { !turning_points.contains(&step.index) } else { Some(it.id) == step.files }
        };
        if previous.as_ref().is_some_and(is_same) {
            continue;
        }
        let files = files_of(store, history, &step)?;
        // A snapshot may differ from rebuilt files in those that the run does not show.
        let follows_guess = previous.as_ref().is_none_or(|previous| previous.past().is_some());
        if follows_guess || is_rebuilt(&step) || !FileChange::between(previous.as_ref(), Some(&files))?.is_empty() {
            steps.push(step);
        }
        previous = Some(files);
    }
    if steps.len() < 2 {
        bail!(InvalidState, "No step from #{} to #{} changed any file, so the ends do not differ", first + 1, last + 1);
    }
    Ok(steps)
}

fn files_of(store: &Store, history: Option<&History>, step: &Checkpoint) -> Result<Files> {
    history
        .and_then(|history| history.at(step.index))
        .map_or_else(|| store.read(|db| Ok(Files::required_at(db, step.id)?.at_position(step.index))), Ok)
}

impl Bisection<'_> {
    fn find(&self, steps: &[Checkpoint], mut heard: impl FnMut(&Try)) -> Result<Culprit> {
        let (mut tries, mut copy) = (vec![None; steps.len()], None);
        let mut verdict_of = |step: usize| {
            if let Some(Try { verdict, .. }) = tries[step] {
                return Ok(verdict);
            }
            let source = match self.history.as_ref().and_then(|history| history.at(steps[step].index)) {
                Some(rebuilt) => rebuild::runnable(&self.timeline.store, &steps[step], rebuilt)?.id.0,
                None => steps[step].id,
            };
            let next = next_copy(&self.timeline.store, source, &self.guard, copy.take())?;
            let tried = tries[step].insert(self.try_step(&copy.insert(next).scratch, &steps[step])?);
            heard(tried);
            Ok(tried.verdict)
        };
        let mut found = search(steps.len(), &mut verdict_of)?;
        // A step such as an undo only brings back files that an earlier one broke.
        while let Found::Turn { first_bad, .. } = found
            && let Some(earlier) = self.earlier_with_same_files(steps, first_bad)?
            && let turn @ Found::Turn { .. } = search(earlier + 1, &mut verdict_of)?
        {
            found = turn;
        }
        let number = |step: usize| steps[step].index + 1;
        let (good, bad) = match found {
            Found::Turn { last_good, first_bad } => (last_good, first_bad),
            Found::AllSkipped => bail!(CommandFailed, "The command skipped every step, by exiting with {SKIP_STATUS}"),
            Found::NoTurn { first: (first, at_first), last: (last, at_last) } => {
                let (first, last) = (number(first), number(last));
                let both = format!("Both ends, #{first} and #{last},");
                return Err(match (at_first, at_last) {
                    _ if first == last => error!(CommandFailed, "The command skipped every step but #{first}"),
                    (Verdict::Good, _) => {
                        let hint = "If it fails today, `retread` alone finds a newer run, and `retread snapshot` adds \
                            your later edits to this one";
                        error!(InvalidState, "{both} pass the command, so it finds no step at fault").with_hint(hint)
                    }
                    (_, Verdict::Bad) if let Some(offer) = &self.offer => {
                        error!(InvalidState, "{both} fail the command, and the steps before have no snapshot of files")
                            .with_hint(offer)
                    }
                    (_, Verdict::Bad) if first == 1 => error!(
                        InvalidState,
                        "{both} fail the command, so it failed before this run too",
                        hint = "`sessions --file PATH` finds the runs that changed a file"
                    ),
                    (_, Verdict::Bad) => {
                        error!(InvalidState, "{both} fail the command. Give a --from that passes")
                    }
                    _ => error!(
                        InvalidState,
                        "The command fails at #{first} and passes at #{last}",
                        hint = "Give a --from that passes and a --to that fails"
                    ),
                });
            }
        };
        Ok(Culprit {
            is_by_person: self.timeline.store.read(|db| is_by_person(db, &steps[bad]))?,
            by_no_tool: changed_by_no_tool(&self.timeline.store, steps[bad].id)?,
            first_bad: tries[bad].take().expect("a step is found bad by trying it"),
            earlier: self.history.as_ref().map(|it| it.past().earlier_commands(steps[bad].index)).unwrap_or_default(),
            last_good: steps[good].clone(),
            skipped: steps[good + 1..bad].to_vec(),
            changes: self.changes(&steps[good], &steps[bad])?,
        })
    }

    fn earlier_with_same_files(&self, steps: &[Checkpoint], step: usize) -> Result<Option<usize>> {
        for (earlier, checkpoint) in steps[..step].iter().enumerate() {
            if self.changes(checkpoint, &steps[step])?.is_empty() {
                return Ok(Some(earlier));
            }
        }
        Ok(None)
    }

    fn changes(&self, from: &Checkpoint, to: &Checkpoint) -> Result<Vec<FileChange>> {
        let store = &self.timeline.store;
        let files = |step| files_of(store, self.history.as_ref(), step);
        let (before, after) = (files(from)?, files(to)?);
        let mut changes = FileChange::between(Some(&before), Some(&after))?;
        if let (Some(past), None) = (before.past(), after.past()) {
            let tried = rebuild::runnable(store, from, before.clone())?.id;
            let all = store.read(|db| changes_between(db, tried, after.id))?.into_iter();
            let unshown = all.filter(|change| !past.paths.contains_key(&change.path));
            changes.extend(unshown.map(|change| FileChange { grade: Some(Grade::Likely), ..change }));
        }
        Ok(changes)
    }

    fn try_step(&self, scratch: &Scratch, checkpoint: &Checkpoint) -> Result<Try> {
        let check = Check::run(&self.command, scratch, self.setting.cwd, self.setting.stop)
            .map_err(|cause| error!(CommandFailed, "At #{}: {cause}", checkpoint.index + 1))?
            .ok_or_else(|| error!(CommandFailed, "Interrupted"))?;
        let verdict = match check.exit_code {
            Some(0) => Verdict::Good,
            Some(SKIP_STATUS) => Verdict::Skipped,
            _ => Verdict::Bad,
        };
        Ok(Try { checkpoint: checkpoint.clone(), verdict, check, left_out: scratch.left_out.clone() })
    }
}
