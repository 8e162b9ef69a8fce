//! Stores a run that an agent has left on disk.

use std::collections::BTreeSet;
use std::path::Path;

use serde::Serialize;
use ts_rs::TS;

use super::hook::PLACE;
use super::watch::WATCH;
use super::{Recorder, Sightings, Source, Target, recorder};
use crate::agents::{self, Adapter, Flow, Run, Skipped, Transcript};
use crate::project::Project;
use crate::store::{Checkpoint, MAIN, Step, Store, Tracker, Writer};
use crate::time::Time;
use crate::timeline::{Following, follow_agent};
use crate::workspace::scratch::Relocation;
use crate::{Result, bail};

/// Reading takes about this share of an import's time.
const READING_SHARE: f64 = 0.5;
/// The record of the keys of the happenings that a flow's session holds.
const KNOWN_MOMENTS: &str = "crew-moments";

/// What an import did.
#[derive(Debug, Serialize, TS)]
#[serde(rename_all = "camelCase")]
#[ts(rename = "ImportResult")]
pub struct Imported {
    pub session_id: String,
    /// How many the session has now, on all its branches.
    pub checkpoints: usize,
    /// How many of them are new.
    pub added: usize,
    /// The lines that could not be read.
    pub skipped: Vec<Skipped>,
}

/// Imports one of [`agents::runs_at`] in one transaction. `progress` hears what share is done.
///
/// `None` for a session that was removed, or that is recorded whole under another name, unless `is_named` asks for it by its path.
pub fn import(
    project: &Project,
    path: &Path,
    is_named: bool,
    progress: &mut dyn FnMut(f64),
) -> Result<Option<Imported>> {
    if !project.config.enabled {
        bail!(Disabled, "Nothing was imported: timeTravel.enabled is false");
    }
    let run = agents::read(path, &mut |read| progress(read * READING_SHARE))?;
    if !is_named
        && project
            .store
            .read(|db| Ok(db.was_removed(&run.head.session)? || recorder::is_held_by_target(db, &run.head)?))?
    {
        return Ok(None);
    }
    let progress = &mut |stored: f64| progress(READING_SHARE + stored * (1.0 - READING_SHARE));
    project.store.write(|tx| store_run(tx, run, progress)).map(Some)
}

/// Imports a session whose messages are those of `step`, as a fork of that.
pub fn import_fork(store: &Store, path: &Path, step: &Checkpoint) -> Result<String> {
    let mut run = agents::read(path, &mut drop)?;
    run.head.forked_from = Some(step.session_id.to_string());
    store.write(|tx| {
        tx.fork_session(&run.head.session, step.id, Time::now())?;
        Ok(store_run(tx, run, &mut drop)?.session_id)
    })
}

/// Adds to the target what it lacks of a transcript that an agent has finished.
pub fn catch_up(store: &Store, adapter: &dyn Adapter, path: &Path, target: Target, paths: &Relocation) -> Result<()> {
    let mut decoder = agents::read_on(adapter, path, 0, paths)?;
    let Some(own) = decoder.transcripts()?.into_iter().next() else { return Ok(()) };
    store.write(|tx| {
        let mut sightings = Sightings::load(tx, &own.session)?;
        Recorder::new(Some(target)).take(tx, own, &mut sightings)?;
        tx.delete_record(&own.session, WATCH, "")?;
        tx.delete_record(&own.session, PLACE, &path.to_string_lossy())?;
        sightings.save(tx, &own.session)
    })
}

pub fn store_run(tx: &mut Writer, run: Run, progress: &mut dyn FnMut(f64)) -> Result<Imported> {
    let Run { flow, head, others, skipped } = run;
    let count = |tx: &Writer| tx.find_session(&head.session).map(|found| found.map_or(0, |it| it.checkpoints));
    let before = count(tx)?;
    match flow {
        Some(flow) => store_flow(tx, &head, &*flow)?,
        None => store_transcript(tx, &head)?,
    }
    for (done, transcript) in others.iter().enumerate() {
        progress((done + 1) as f64 / (others.len() + 1) as f64);
        store_transcript(tx, transcript)?;
    }
    let checkpoints = count(tx)?;
    Ok(Imported { session_id: head.session.clone(), checkpoints, added: checkpoints.saturating_sub(before), skipped })
}

fn store_transcript(tx: &mut Writer, transcript: &Transcript) -> Result<()> {
    let session = &transcript.session;
    let mut sightings = Sightings::load(tx, session)?;
    let before = tx.find_session(session)?.map(|found| found.checkpoints);
    let branch = Recorder::default().take(tx, transcript, &mut sightings)?;
    if let Some(branch) = branch
        && before.is_some()
        && before != tx.find_session(session)?.map(|found| found.checkpoints)
    {
        follow_agent(tx, session, &branch, Following::FromItsOtherLines)?;
    }
    transcript.exhibits.save(tx, session)?;
    sightings.save(tx, session)
}

fn store_flow(tx: &mut Writer, head: &Transcript, flow: &dyn Flow) -> Result<()> {
    let session = &head.session;
    let last = tx.lineage(session, MAIN)?.head();
    let mut tracker = last.map_or(Ok(Tracker::default()), |last| tx.tracker_at(last))?;
    let last = last.map(|last| tx.checkpoint(last)).transpose()?.map(|last| (tracker.state().clone(), last.created_at));
    let mut known: BTreeSet<u64> = tx.record(session, KNOWN_MOMENTS, "")?.unwrap_or_default();
    let steps = flow.steps(last, &mut known)?;
    if let Some(start) = steps.first().map(|first| first.time) {
        let mut tip = tx.tip(session, MAIN, start)?;
        for step in steps {
            let draft = tracker.edit(step.patch.into_text())?;
            tx.append(&mut tip, Step { meta: step.meta, created_at: step.time, files: None }, draft)?;
        }
        tx.finish(tip, tracker.state())?;
        tx.put_record(session, KNOWN_MOMENTS, "", &known)?;
    }
    Source::from(head).save(tx, session)
}
