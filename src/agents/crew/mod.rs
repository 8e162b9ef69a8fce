//! Imports a pi-crew run: a session of `{ run, tasks, mailbox }` as of each event, and a linked one for each worker.

mod folder;
mod log;
mod moments;
mod state;
mod stream;
mod wording;
mod worker;

use std::collections::BTreeSet;
use std::path::Path;

use folder::Folder;
use state::CrewState;

use super::{Agent, Imported, READING_SHARE, Source, merge};
use crate::crew::run::{Manifest, runs_at};
use crate::project::Project;
use crate::store::{MAIN, Reader, Step, Writer, event};
use crate::value::shorten;
use crate::{Result, bail};

/// The record of the keys of the moments that a session holds.
const KNOWN_MOMENTS: &str = "crew-moments";
const LABEL_CHARS: usize = 120;

/// Imports each run that `path` stands for, in one transaction, and reports on the newest.
pub fn import(project: &Project, path: &Path, progress: &mut dyn FnMut(f64)) -> Result<Imported> {
    let runs = runs_at(path);
    let Some((newest, older)) = runs.split_last() else {
        bail!(NotFound, "{} holds no pi-crew run: it has no manifest.json and no .crew/state/runs", path.display());
    };
    let older = older.iter().map(|run| Folder::read(run, &mut drop)).collect::<Result<Vec<_>>>()?;
    let newest = Folder::read(newest, &mut |read| progress(read * READING_SHARE))?;
    project.store.write(|tx| {
        older.into_iter().try_for_each(|folder| store(tx, folder, &mut drop).map(drop))?;
        store(tx, newest, &mut |written| progress(READING_SHARE + written * (1.0 - READING_SHARE)))
    })
}

fn store(tx: &mut Writer, mut folder: Folder, progress: &mut dyn FnMut(f64)) -> Result<Imported> {
    let session = folder.run.manifest.run_id.clone();
    let count = |db: &Reader| Ok(db.find_session(&session)?.map_or(0, |session| session.checkpoints)) as Result<_>;
    let before = count(tx)?;
    store_moments(tx, &session, &folder)?;
    let Manifest { state_root, goal, .. } = &folder.run.manifest;
    let label = Some(shorten(goal, LABEL_CHARS)).filter(|label| !label.is_empty());
    Source { label, ..Source::new(Agent::PiCrew, Some(state_root)) }.save(tx, &session)?;
    let (transcripts, total) = (std::mem::take(&mut folder.transcripts), folder.tasks.len() as f64);
    for (index, transcript) in transcripts.into_iter().enumerate() {
        merge(tx, transcript, &mut |done| progress((index as f64 + done) / total))?;
    }
    let checkpoints = count(tx)?;
    Ok(Imported { session_id: session, checkpoints, added: checkpoints - before, skipped: folder.skipped })
}

/// Goes on from the session's last state with the moments that it lacks, and ends on what the files say now.
fn store_moments(tx: &mut Writer, session: &str, folder: &Folder) -> Result<()> {
    let mut tip = tx.tip(session, MAIN, folder.began_at())?;
    let (mut state, mut time) = match tip.head() {
        Some(head) => (CrewState::resume(tx.tracker_at(head)?, session)?, tx.checkpoint(head)?.created_at),
        None => {
            let (mut state, time) = (CrewState::start(folder), folder.began_at());
            let meta = wording::of_start(folder);
            tx.append(&mut tip, Step { meta, created_at: time, files: None }, state.draft()?)?;
            (state, time)
        }
    };

    let mut known: BTreeSet<u64> = tx.record(session, KNOWN_MOMENTS, "")?.unwrap_or_default();
    let mut new = moments::of(folder);
    // A moment without a checkpoint leaves no key, so its time says whether it is new.
    new.retain(|moment| if moment.meta.is_some() { moment.claim(&mut known) } else { moment.time >= time });
    // What comes after the last checkpoint is in the latest records too.
    new.truncate(new.iter().rposition(|moment| moment.meta.is_some()).map_or(0, |last| last + 1));
    let count = new.len();
    for (index, moment) in new.into_iter().enumerate() {
        state.apply(folder, &moment);
        let Some(meta) = moment.meta else { continue };
        if index + 1 == count && state.status_differences(folder).is_empty() {
            state.catch_up(folder);
        }
        time = time.max(moment.time);
        tx.append(&mut tip, Step { meta, created_at: time, files: None }, state.draft()?)?;
    }
    if count > 0 {
        tx.put_record(session, KNOWN_MOMENTS, "", &known)?;
    }

    let differences = state.status_differences(folder);
    if state.catch_up(folder) {
        let summary = if differences.is_empty() { "The run's records changed".into() } else { differences.join(", ") };
        let created_at = time.max(folder.run.manifest.updated_at.unwrap_or(time));
        let meta = wording::described(event::NODE_COMPLETE, &summary);
        tx.append(&mut tip, Step { meta, created_at, files: None }, state.draft()?)?;
    }
    tx.finish(tip, state.value())
}
