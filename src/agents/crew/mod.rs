//! A pi-crew run: a session of `{ run, tasks, mailbox }` as of each event, and a linked one for each worker.

mod folder;
mod log;
mod moments;
mod state;
mod stream;
mod wording;
mod worker;

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use folder::Folder;
use state::CrewState;
pub use stream::Events;

use super::discover::{Discovery, read_until};
use super::{Adapter, Flow, FlowStep, Run, Transcript};
use crate::conversation::{Role, Usage};
use crate::crew::run::{self, MANIFEST_FILE};
use crate::store::event;
use crate::time::Time;
use crate::value::{Value, shorten};
use crate::{Result, error};

const NAME: &str = "pi-crew";
const TITLE_CHARS: usize = 120;

pub struct Crew;

impl Adapter for Crew {
    fn name(&self) -> &'static str {
        NAME
    }

    fn discover_inside(&self, root: &Path, search: &mut Discovery) {
        run::project_runs(root).into_iter().for_each(|folder| search.offer_run(folder, root));
    }

    fn runs_at(&self, path: &Path) -> Vec<PathBuf> {
        run::runs_at(path)
    }

    fn read_folder(&self, path: &Path, progress: &mut dyn FnMut(f64)) -> Option<Result<Run>> {
        (path.is_dir() || path.ends_with(MANIFEST_FILE)).then(|| read(path, progress))
    }

    /// A worker is a pi that keeps a session of its own too. pi-crew drops its id, so its first reply tells it.
    fn drop_repeats(&self, root: &Path, found: &mut Vec<PathBuf>) {
        let runs = run::project_runs(root).into_iter().filter_map(|run| Folder::read(&run, &mut drop).ok());
        let workers: HashSet<_> = runs.flat_map(|run| run.transcripts).filter_map(|it| first_reply(&it)).collect();
        let is_worker = |path: &Path| {
            let start = read_until(path, |start| first_reply(start).is_some());
            start.and_then(|start| first_reply(&start)).is_some_and(|reply| workers.contains(&reply))
        };
        found.retain(|path| workers.is_empty() || !is_worker(path));
    }
}

/// As much of it as pi-crew keeps.
fn first_reply(transcript: &Transcript) -> Option<(u64, u64, String)> {
    let reply = transcript.nodes.iter().map(|node| node.item.message()).find(|it| it.role == Role::Assistant)?;
    let (usage @ Usage { output, .. }, calls) = (reply.usage(), reply.calls().map(|call| call.describe("")));
    Some((usage.prompt_tokens(), output, calls.chain([reply.preview()]).collect()))
}

fn read(path: &Path, progress: &mut dyn FnMut(f64)) -> Result<Run> {
    let run = run::runs_at(path).pop().ok_or_else(|| {
        error!(NotFound, "{} holds no pi-crew run: it has no manifest.json and no .crew/state/runs", path.display())
    })?;
    let mut folder = Folder::read(&run, progress)?;
    let manifest = &folder.run.manifest;
    let mut head = Transcript::new(NAME, Some(&manifest.state_root));
    head.session.clone_from(&manifest.run_id);
    head.title = Some(shorten(&manifest.goal, TITLE_CHARS)).filter(|title| !title.is_empty());
    let (others, skipped) = (std::mem::take(&mut folder.transcripts), std::mem::take(&mut folder.skipped));
    Ok(Run { flow: Some(Box::new(folder)), head, others, skipped })
}

impl Flow for Folder {
    /// Goes on from the last state with the moments that it lacks, and ends on what the files say now.
    fn steps(&self, last: Option<(Value, Time)>, known: &mut BTreeSet<u64>) -> Result<Vec<FlowStep>> {
        let mut steps = Vec::new();
        let (mut state, mut time) = match last {
            Some((state, time)) => (CrewState::resume(&state, &self.run.manifest.run_id)?, time),
            None => {
                let (mut state, time) = (CrewState::start(self), self.began_at());
                steps.push(FlowStep { meta: wording::of_start(self), time, patch: state.take_patch() });
                (state, time)
            }
        };

        let mut new = moments::of(self);
        // A moment without a checkpoint leaves no key, so its time says whether it is new.
        new.retain(|moment| if moment.meta.is_some() { moment.claim(known) } else { moment.time >= time });
        // What comes after the last checkpoint is in the latest records too.
        new.truncate(new.iter().rposition(|moment| moment.meta.is_some()).map_or(0, |last| last + 1));
        let count = new.len();
        for (index, moment) in new.into_iter().enumerate() {
            state.apply(self, &moment);
            let Some(meta) = moment.meta else { continue };
            if index + 1 == count && state.status_differences(self).is_empty() {
                state.catch_up(self);
            }
            time = time.max(moment.time);
            steps.push(FlowStep { meta, time, patch: state.take_patch() });
        }

        let differences = state.status_differences(self);
        if state.catch_up(self) {
            let summary =
                if differences.is_empty() { "The run's records changed".into() } else { differences.join(", ") };
            let time = time.max(self.run.manifest.updated_at.unwrap_or(time));
            steps.push(FlowStep {
                meta: wording::described(event::NODE_COMPLETE, &summary),
                time,
                patch: state.take_patch(),
            });
        }
        Ok(steps)
    }
}
