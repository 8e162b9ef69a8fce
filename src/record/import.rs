//! Stores a run that an agent has left on disk.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::{Deserialize, Serialize};
use ts_rs::TS;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{Recorder, Sightings, Source, forks, recorder, trees, watch};
use crate::Result;
use crate::agents::{self, Flow, Found, Run, Skipped, Transcript};
use crate::store::{Checkpoint, MAIN, Reader, Step, Store, Tracker, Writer};
use crate::time::Time;
use crate::timeline::{Following, agent_line, follow_agent};

/// By a run's path.
const RECEIPT: &str = "imported";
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

/// What the store notes of a run that it has read, so that it need not read it again.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Receipt {
    pub path: String,
    pub stamp: u64,
    /// Where it ran.
    pub cwd: Option<String>,
    /// `None` if the run was passed over, or has been removed.
    pub session: Option<String>,
    /// Each session whose agent has gone on in that branch, while only the background imported it.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub unfollowed: BTreeMap<String, String>,
}

/// Who asks for an import.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Asking {
    /// A person, for this very run.
    ByName,
    /// A person, for whatever is new.
    ForAll,
    /// Nobody, so no session in use and no cursor may move.
    InBackground,
}

impl Receipt {
    pub fn all(store: &Store) -> Result<Vec<Self>> {
        store.read_or_recall(RECEIPT, |db| {
            let (mut all, removed) = (db.records::<Self>("", RECEIPT)?, db.removed_sessions()?);
            for receipt in &mut all {
                receipt.session.take_if(|session| removed.contains(session));
            }
            Ok(all)
        })
    }

    /// That of the session's transcript, unless hooks record the session.
    pub fn of_unwatched(db: &Reader, session: &str) -> Result<Option<Self>> {
        let Some(path) = Source::of(db, session)?.and_then(|source| source.path) else { return Ok(None) };
        let receipt = db.record::<Self>("", RECEIPT, &path.to_string_lossy())?;
        let is_watched = watch::is_watched(db, session)?;
        Ok(receipt.filter(|receipt| !is_watched && receipt.session.as_deref() == Some(session)))
    }

    /// Another release may read more out of the same file.
    pub fn stamp_of(found: &Found) -> u64 {
        xxh3_64_with_seed(env!("CARGO_PKG_VERSION").as_bytes(), found.stamp)
    }
}

/// Stores a run that was read from `found`. `None` for a session that was removed, or that is recorded whole under
/// another name, unless it is asked for by name.
pub fn import(
    store: &Store,
    tx: &mut Writer,
    found: &Found,
    mut run: Run,
    asking: Asking,
    progress: &mut dyn FnMut(f64),
) -> Result<Option<Imported>> {
    let path = found.path.to_string_lossy().into_owned();
    let earlier = tx.record::<Receipt>("", RECEIPT, &path).ok().flatten();
    let mut unfollowed = earlier.map(|earlier| earlier.unfollowed).unwrap_or_default();
    let (mut imported, cwd) = (None, run.head.cwd.clone());
    let is_named = asking == Asking::ByName;
    if is_named || !(tx.was_removed(&run.head.session)? || recorder::is_held_by_target(tx, &run.head)?) {
        run.others.retain(|other| is_named || !tx.was_removed(&other.session).unwrap_or(false));
        imported = Some(store_run(store, tx, run, &mut unfollowed, progress)?);
    }
    if asking != Asking::InBackground {
        follow(tx, std::mem::take(&mut unfollowed))?;
    }
    let session = imported.as_ref().map(|imported| imported.session_id.clone());
    let receipt = Receipt { path, stamp: Receipt::stamp_of(found), cwd, session, unfollowed };
    tx.put_record("", RECEIPT, &receipt.path, &receipt).map(|()| imported)
}

fn follow(tx: &mut Writer, lines: BTreeMap<String, String>) -> Result<()> {
    for (session, branch) in lines {
        if tx.find_branch(&session, &branch)?.is_some() {
            follow_agent(tx, &session, &branch, Following::FromItsOtherLines)?;
        }
    }
    Ok(())
}

/// Imports a session whose messages are those of `step`, as a fork of that.
pub fn import_fork(store: &Store, path: &Path, step: &Checkpoint) -> Result<String> {
    let mut run = agents::read(path, &mut drop)?;
    run.head.forked_from = Some(step.session_id.to_string());
    store.write(|tx| {
        forks::start(tx, &run.head.session, &run.head, step.id, Time::now())?;
        let session = run.head.session.clone();
        import(store, tx, &Found::at(path.into()), run, Asking::ByName, &mut drop).map(|_| session)
    })
}

/// `lines` gets each session whose agent has gone on in another branch, with that branch.
pub fn store_run(
    store: &Store,
    tx: &mut Writer,
    run: Run,
    lines: &mut BTreeMap<String, String>,
    progress: &mut dyn FnMut(f64),
) -> Result<Imported> {
    let Run { flow, head, others, skipped } = run;
    let count = |tx: &Writer| tx.find_session(&head.session).map(|found| found.map_or(0, |it| it.checkpoints));
    let before = count(tx)?;
    match flow {
        Some(flow) => store_flow(tx, &head, &*flow)?,
        None => store_transcript(store, tx, &head, lines)?,
    }
    for (done, transcript) in others.iter().enumerate() {
        progress((done + 1) as f64 / (others.len() + 1) as f64);
        store_transcript(store, tx, transcript, lines)?;
    }
    let checkpoints = count(tx)?;
    Ok(Imported { session_id: head.session.clone(), checkpoints, added: checkpoints.saturating_sub(before), skipped })
}

fn store_transcript(
    store: &Store,
    tx: &mut Writer,
    transcript: &Transcript,
    lines: &mut BTreeMap<String, String>,
) -> Result<()> {
    let session = &transcript.session;
    let mut sightings = Sightings::load(tx, session)?;
    let mut own = (!transcript.trees.is_empty()).then(|| trees::sightings(store, tx, transcript)).transpose()?;
    let before = tx.find_session(session)?.map(|found| found.checkpoints);
    let branch = Recorder::default().take(tx, transcript, own.as_mut().unwrap_or(&mut sightings), false)?;
    if let Some(branch) = branch
        && before.is_some()
        && before != tx.find_session(session)?.map(|found| found.checkpoints)
    {
        lines.remove(session);
        if branch != agent_line(tx, session)? {
            lines.insert(session.clone(), branch);
        }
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
