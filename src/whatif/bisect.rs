//! The first checkpoint whose files fail a command.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use itertools::{Itertools, izip};

use super::copies::{Guard, next_copy};
use super::search::{Found, Verdict, search};
use super::{Check, Culprit, LaterEdits, Progress, Setting, Try};
use crate::process::Program;
use crate::questions::Outsiders;
use crate::rebuild::{self, Guessing, History};
use crate::store::{Checkpoint, Store, event};
use crate::timeline::Timeline;
use crate::workspace::scratch::Reusable;
use crate::workspace::{FileChange, Files, Grade, RelativePath, changes_between, undone_at_once};
use crate::{Code, Error, Result, bail, error};

/// As in `git bisect run`.
const SKIP_STATUS: i32 = 125;
/// Each costs a try.
const MOST_MENDS: usize = 4;
const MOST_NAMED: usize = 10;
const FOR_TODAYS_FILES: &str =
    "If it fails today, `retread` alone finds a newer run, and `retread snapshot` adds your later edits to this one";

/// The numbers and verdicts of the outermost steps, where those are not one that passes and one that fails.
type Ends = [(usize, Verdict); 2];

struct Bisection<'a> {
    timeline: &'a Timeline,
    command: Program,
    setting: &'a Setting<'a>,
    guard: Guard,
    history: Option<History>,
    /// How to try the first steps too, if they were passed over for having no snapshot.
    offer: Option<String>,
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
    let culprit = bisection.settle(&steps, heard);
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
    let undone = store.read(|db| undone_at_once(db, timeline.lineage()))?;
    all.retain(|step| step.index == first || step.index == last || !undone.contains(&step.index));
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
    /// git's version of a file lacks the work that was not committed, and today's has what came later. Neither need be
    /// what the run had, so an answer that holds only for the first is sought again with the second.
    fn settle(&self, steps: &[Checkpoint], heard: &mut dyn FnMut(Progress)) -> Result<Culprit> {
        let found = self.find(steps, &BTreeSet::new(), heard)?;
        let step = found.as_ref().map_or(&steps[0], |culprit| &culprit.first_bad.checkpoint);
        let edited_later = |rebuilt| rebuild::edited_later(&self.timeline.store, step, rebuilt);
        let paths = self.rebuilt_at(step).map(edited_later).transpose()?.unwrap_or_default();
        if paths.is_empty() {
            return found.map_err(|ends| self.no_turn(ends));
        }
        heard(Progress::UsingLaterEdits);
        // One try tells whether the versions matter.
        let probe = match &found {
            Ok(_) => Some((step, Verdict::Bad)),
            Err([_, (last, Verdict::Good)]) => {
                steps.iter().find(|it| it.index + 1 == *last).map(|it| (it, Verdict::Good))
            }
            Err(_) => None,
        };
        if let Some((step, before)) = probe
            && [before, Verdict::Skipped].contains(&self.try_step(step, &paths, &mut None, heard)?.verdict)
        {
            return found.map_err(|ends| self.no_turn(ends));
        }
        let (culprit, are_used) = match (found, self.find(steps, &paths, heard)?) {
            (_, Ok(culprit)) => (culprit, true),
            (Ok(culprit), _) => (culprit, false),
            (Err([_, (last, then)]), Err([_, (_, now)])) if then != now => {
                let (verb, names) =
                    (if now == Verdict::Bad { "fails" } else { "passes" }, paths.iter().take(MOST_NAMED).join(", "));
                let more = if paths.len() > MOST_NAMED { " and others" } else { "" };
                return Err(error!(
                    InvalidState,
                    "No step is at fault: #{last} {verb} only with today's version of {names}{more}"
                )
                .with_hint(FOR_TODAYS_FILES));
            }
            (Err(ends), _) => return Err(self.no_turn(ends)),
        };
        Ok(Culprit { later_edits: Some(LaterEdits { paths, are_used }), ..culprit })
    }

    fn rebuilt_at(&self, step: &Checkpoint) -> Option<Files> {
        self.history.as_ref()?.at(step.index)
    }

    fn find(
        &self,
        steps: &[Checkpoint],
        as_today: &BTreeSet<RelativePath>,
        heard: &mut dyn FnMut(Progress),
    ) -> Result<std::result::Result<Culprit, Ends>> {
        let (tries, mut copy) = (RefCell::new(vec![None::<Try>; steps.len()]), None);
        let mut verdict_of = |step: usize| {
            if let Some(Try { verdict, .. }) = tries.borrow()[step] {
                return Ok(verdict);
            }
            let tried = self.try_step(&steps[step], as_today, &mut copy, heard)?;
            Ok(tries.borrow_mut()[step].insert(tried).verdict)
        };
        let fails_as_last = |step: usize| {
            let tries = tries.borrow();
            let last = tries.iter().flatten().rfind(|it| it.verdict == Verdict::Bad);
            tries[step].as_ref().zip(last).is_none_or(|(own, last)| own.check.fails_like(&last.check))
        };
        let mut found = search(0..steps.len(), &mut verdict_of)?;
        // What has been mended since is not why the last step fails.
        'search: while let Found::Turn { last_good, first_bad } = found {
            let mut mends = self.possible_mends(steps, last_good, first_bad)?;
            if !fails_as_last(first_bad) {
                // It may be a change of several files that was only half done.
                let distances = [1, 2, 3].into_iter().chain((2..usize::BITS).map(|power| 1 << power));
                mends.extend(distances.map(|it| first_bad + it).take_while(|step| *step < steps.len()));
            }
            for mend in mends {
                if verdict_of(mend)? == Verdict::Good {
                    found = search(mend..steps.len(), &mut verdict_of)?;
                    continue 'search;
                }
            }
            break;
        }
        // A step such as an undo only brings back files that an earlier one broke.
        while let Found::Turn { first_bad, .. } = found
            && let Some(earlier) = self.earlier_with_same_files(steps, first_bad)?
            && let turn @ Found::Turn { .. } = search(0..earlier + 1, &mut verdict_of)?
        {
            found = turn;
        }
        let number = |step: usize| steps[step].index + 1;
        let (good, bad) = match found {
            Found::Turn { last_good, first_bad } => (last_good, first_bad),
            Found::AllSkipped => bail!(CommandFailed, "The command skipped every step, by exiting with {SKIP_STATUS}"),
            Found::NoTurn { first: (first, at_first), last: (last, at_last) } => {
                return Ok(Err([(number(first), at_first), (number(last), at_last)]));
            }
        };
        let changes = self.changes(&steps[good], &steps[bad])?;
        Ok(Ok(Culprit {
            outsiders: Outsiders::of(&self.timeline.store, &steps[bad], &changes)?,
            first_bad: tries.borrow_mut()[bad].take().expect("a step is found bad by trying it"),
            earlier: self.history.as_ref().map(|it| it.past().earlier_commands(steps[bad].index)).unwrap_or_default(),
            last_good: steps[good].clone(),
            skipped: steps[good + 1..bad].to_vec(),
            changes,
            later_edits: None,
        }))
    }

    /// The person's edits that the files at that position have, though they may have come later.
    fn undated_after(&self, position: usize) -> Option<String> {
        let undated = self.history.as_ref()?.past().undated.iter().filter(|(_, prompt)| position < **prompt);
        let names =
            undated.take(MOST_NAMED).map(|(path, prompt)| format!("{path} before #{}", prompt + 1)).join(" or ");
        (!names.is_empty()).then_some(names)
    }

    fn no_turn(&self, [(first, at_first), (last, at_last)]: Ends) -> Error {
        let both = format!("Both ends, #{first} and #{last},");
        match (at_first, at_last) {
            _ if first == last => error!(CommandFailed, "The command skipped every step but #{first}"),
            (Verdict::Good, _) => error!(InvalidState, "{both} pass the command, so it finds no step at fault")
                .with_hint(FOR_TODAYS_FILES),
            (_, Verdict::Bad) if let Some(offer) = &self.offer => {
                error!(InvalidState, "{both} fail the command, and the steps before have no snapshot of files")
                    .with_hint(offer)
            }
            (_, Verdict::Bad) if let Some(undated) = self.undated_after(first - 1) => error!(
                InvalidState,
                "{both} fail the command. The cause is from before the run, or is your edit of {undated}"
            )
            .with_hint("The run does not show when you made that. `git diff` shows what is not committed"),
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
        }
    }

    /// The last steps after `bad` that restore files, or at which one that it changed goes back or the person edits it.
    fn possible_mends(&self, steps: &[Checkpoint], good: usize, bad: usize) -> Result<Vec<usize>> {
        let changes = self.changes(&steps[good], &steps[bad])?;
        let held_at = |step: usize| -> Result<Vec<_>> {
            let files = files_of(&self.timeline.store, self.history.as_ref(), &steps[step])?;
            changes.iter().map(|change| files.tree.get(&change.path)).collect()
        };
        let (mut mends, mut previous) = (Vec::new(), held_at(bad)?);
        for (step, Checkpoint { meta, .. }) in steps.iter().enumerate().skip(bad + 1) {
            let held = held_at(step)?;
            let mut changed = izip!(&changes, &previous, &held).filter(|(_, old, new)| old != new);
            let may_mend = changed.any(|(change, _, new)| *new == change.before || meta.event == event::DECISION);
            mends.extend((may_mend || meta.target().is_some()).then_some(step));
            previous = held;
        }
        Ok(mends.into_iter().rev().take(MOST_MENDS).collect())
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

    /// `copy` is the last try's, which may serve again.
    fn try_step(
        &self,
        checkpoint: &Checkpoint,
        as_today: &BTreeSet<RelativePath>,
        copy: &mut Option<Reusable>,
        heard: &mut dyn FnMut(Progress),
    ) -> Result<Try> {
        let store = &self.timeline.store;
        let source = match self.rebuilt_at(checkpoint) {
            Some(rebuilt) => rebuild::runnable_with(store, checkpoint, rebuilt, as_today)?.id.0,
            None => checkpoint.id,
        };
        let next = next_copy(store, source, &self.guard, copy.take())?;
        let scratch = &copy.insert(next).scratch;
        let check = Check::run(&self.command, scratch, self.setting.cwd, self.setting.stop)
            .map_err(|cause| error!(CommandFailed, "At #{}: {cause}", checkpoint.index + 1))?
            .ok_or_else(|| error!(CommandFailed, "Interrupted"))?;
        let verdict = match check.exit_code {
            Some(0) => Verdict::Good,
            Some(SKIP_STATUS) => Verdict::Skipped,
            _ => Verdict::Bad,
        };
        let tried = Try { checkpoint: checkpoint.clone(), verdict, check, left_out: scratch.left_out.clone() };
        heard(Progress::Tried(&tried));
        Ok(tried)
    }
}
