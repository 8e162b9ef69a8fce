//! No hook announces an interrupt, or the last lines of a run. So a command first reads what was written since the last.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::hook::{PLACE, Visit, size_of};
use super::{Sightings, Target, snapshot_around};
use crate::Result;
use crate::agents::{self, Adapter, Hook, Moment};
use crate::project::{Project, Worktree};
use crate::store::{Reader, Store, Writer};
use crate::time::Time;
use crate::timeline::last_used;
use crate::workspace::scratch::Scratch;

/// Under the agent's own id for the session.
const WATCH: &str = "watch";

/// What the last hook found.
#[derive(Serialize, Deserialize)]
struct Watch {
    at: Time,
    agent: String,
    transcript: PathBuf,
    bytes: Option<u64>,
    folder: PathBuf,
    target: Option<Target>,
}

/// `bytes` is the size that the transcript had before it was read.
pub(super) fn note(tx: &mut Writer, visit: &Visit, bytes: Option<u64>) -> Result<()> {
    let Hook { session, transcript: Some(transcript), folder, .. } = visit.hook else { return Ok(()) };
    let (agent, target) = (visit.adapter.name().into(), visit.target.clone());
    let watch = Watch { at: Time::now(), agent, transcript: transcript.clone(), bytes, folder: folder.clone(), target };
    tx.put_record(session, WATCH, "", &watch)
}

/// Whether a hook has recorded the session since then.
pub fn is_hooked(store: &Store, session: &str, since: Time) -> bool {
    store.read(|db| db.record::<Watch>(session, WATCH, "")).is_ok_and(|watch| watch.is_some_and(|it| it.at >= since))
}

pub(super) fn is_watched(db: &Reader, session: &str) -> Result<bool> {
    Ok(db.record::<Watch>(session, WATCH, "")?.is_some())
}

/// Does nothing unless hooks record the session, and its transcript has grown.
pub fn bring_up_to_date(project: &Project, session: &str) -> Result<()> {
    let Some(watch) = project.store.read(|db| db.record::<Watch>(session, WATCH, ""))? else { return Ok(()) };
    let Some(adapter) = agents::named(&watch.agent) else { return Ok(()) };
    if !project.config.enabled || size_of(&watch.transcript).is_none_or(|bytes| Some(bytes) == watch.bytes) {
        return Ok(());
    }
    let holder = watch.target.as_ref().map_or(session, |target| &target.session);
    let was_cut_off = project.store.read(|db| Sightings::load(db, session))?.has_running_calls();
    let files = if was_cut_off { Some(snapshot_around(project, holder, &watch.folder, &[])?) } else { None };
    let hook = pause(session, watch.transcript, watch.folder);
    let visit = Visit { files, ..Visit::new(project, &hook, adapter, watch.target) };
    project.store.write(|tx| visit.record(tx)).map(drop)
}

/// Commands bring only the session in use up to date, so the same is done for it before `next` takes its place.
pub(super) fn leave_for(project: &Project, next: &str) -> Result<()> {
    match project.store.read(|db| last_used(db, &project.worktree()))? {
        Some(left) if left != next => bring_up_to_date(project, &left),
        _ => Ok(()),
    }
}

/// The same for an agent that a what-if runs in `copy`. Once it `has_ended`, nothing of it is watched.
pub fn bring_fork_up_to_date(
    store: &Store,
    adapter: &'static dyn Adapter,
    transcript: &Path,
    copy: &Scratch,
    target: Target,
    has_ended: bool,
) -> Result<()> {
    let paths = copy.paths_back();
    let mut decoder = agents::read_on(adapter, transcript, 0, &paths)?;
    let Some(own) = decoder.transcripts()?.into_iter().next() else { return Ok(()) };
    if !has_ended && !is_hooked(store, &own.session, Time::default()) {
        return Ok(());
    }
    let hook = &pause(&own.session, transcript.into(), copy.root().into());
    let visit = Visit { hook, adapter, worktree: Worktree::default(), target: Some(target), files: None, paths };
    store.write(|tx| {
        visit.record(tx)?;
        if !has_ended {
            return Ok(());
        }
        tx.delete_record(&hook.session, WATCH, "")?;
        tx.delete_record(&hook.session, PLACE, &transcript.to_string_lossy())
    })
}

/// As if the agent had called its hook between two steps.
fn pause(session: &str, transcript: PathBuf, folder: PathBuf) -> Hook {
    let (session, transcript, cwd) = (session.into(), Some(transcript), folder.clone());
    Hook { moment: Moment::Pause, session, subagent: None, transcript, subagent_transcript: None, cwd, folder }
}
