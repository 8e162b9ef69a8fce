//! The first checkpoint whose files fail a command.

use std::ffi::OsString;
use std::ops::RangeInclusive;
use std::path::Path;

use super::copies::{Watch, changes_between, next_copy};
use super::search::{Found, Verdict, search};
use super::{Check, Disturbance};
use crate::process::{Program, Stop};
use crate::store::{Checkpoint, SnapshotId};
use crate::timeline::Timeline;
use crate::workspace::scratch::Scratch;
use crate::workspace::{FileChange, Files, Skipped};
use crate::{Result, bail, error};

/// As in `git bisect run`.
const SKIP_STATUS: i32 = 125;

pub struct Bisection<'a> {
    /// On the timeline's branch. Positions without files are passed over.
    pub positions: RangeInclusive<usize>,
    pub command: &'a [OsString],
    /// Where the person is. The command runs in its counterpart.
    pub cwd: &'a Path,
    pub stop: &'a Stop,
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
    pub last_good: Checkpoint,
    /// Steps between the two that the command skipped. Any of them may be the real cause.
    pub skipped: Vec<Checkpoint>,
    /// From the last good files to the first bad ones.
    pub changes: Vec<FileChange>,
}

/// Whether the real workspace changed is told however the search ends.
pub fn bisect(
    timeline: &Timeline,
    bisection: &Bisection,
    heard: impl FnMut(&Try),
) -> Result<(Option<Disturbance>, Result<Culprit>)> {
    let (store, steps) = (&timeline.store, steps_that_changed_files(timeline, &bisection.positions)?);
    let workspace = store.read(|db| Files::load(db, steps[0].1))?.workspace(store);
    let watch = Watch::begin(store, timeline.session(), &workspace)?;
    let culprit = bisection.find(timeline, &steps, heard);
    Ok((watch.map(Watch::end).transpose()?.flatten(), culprit))
}

/// At least two: the first with files, and each that changed them.
fn steps_that_changed_files(
    timeline: &Timeline,
    positions: &RangeInclusive<usize>,
) -> Result<Vec<(Checkpoint, SnapshotId)>> {
    let (first, last) = (*positions.start(), *positions.end());
    if first > last {
        bail!(InvalidPosition, "Invalid position: --from {} comes after --to {}", first + 1, last + 1);
    }
    let store = &timeline.store;
    store.read(|db| Files::required_at(db, timeline.id_at(last)?))?;
    let mut steps: Vec<(Checkpoint, SnapshotId)> = Vec::new();
    let mut previous = None;
    for checkpoint in store.read(|db| db.checkpoints(timeline.lineage(), first..last + 1))? {
        let Some(files) = checkpoint.files else { continue };
        match previous.replace(files) {
            Some(previous) if previous == files || changes_between(store, previous, files)?.is_empty() => {}
            _ => steps.push((checkpoint, files)),
        }
    }
    if steps.len() < 2 {
        bail!(InvalidState, "No step from #{} to #{} changed any file, so the ends do not differ", first + 1, last + 1);
    }
    Ok(steps)
}

impl Bisection<'_> {
    fn find(
        &self,
        timeline: &Timeline,
        steps: &[(Checkpoint, SnapshotId)],
        mut heard: impl FnMut(&Try),
    ) -> Result<Culprit> {
        let (mut tries, mut copy) = (vec![None; steps.len()], None);
        let found = search(steps.len(), |step| {
            let next = next_copy(&timeline.store, steps[step].0.id, copy.take())?;
            let tried = tries[step].insert(self.try_step(&copy.insert(next).scratch, &steps[step].0)?);
            heard(tried);
            Ok(tried.verdict)
        })?;
        let number = |step: usize| steps[step].0.index + 1;
        let (good, bad) = match found {
            Found::Turn { last_good, first_bad } => (last_good, first_bad),
            Found::AllSkipped => bail!(CommandFailed, "The command skipped every step, by exiting with {SKIP_STATUS}"),
            Found::NoTurn { first: (first, at_first), last: (last, at_last) } => {
                let (first, last) = (number(first), number(last));
                let both = format!("Both ends, #{first} and #{last},");
                return Err(match (at_first, at_last) {
                    _ if first == last => error!(CommandFailed, "The command skipped every step but #{first}"),
                    (Verdict::Good, _) => {
                        error!(InvalidState, "{both} pass the command. They do not differ, so no step broke it")
                    }
                    (_, Verdict::Bad) => {
                        error!(InvalidState, "{both} fail the command. They do not differ: give a --from that passes")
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
            first_bad: tries[bad].take().expect("a step is found bad by trying it"),
            last_good: steps[good].0.clone(),
            skipped: steps[good + 1..bad].iter().map(|(checkpoint, _)| checkpoint.clone()).collect(),
            changes: changes_between(&timeline.store, steps[good].1, steps[bad].1)?,
        })
    }

    fn try_step(&self, scratch: &Scratch, checkpoint: &Checkpoint) -> Result<Try> {
        let check = Check::run(&Program::words(self.command), scratch, self.cwd, self.stop)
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
