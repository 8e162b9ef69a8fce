//! No hook announces an interrupt, or the last lines of a run. So a command first reads what was written since the last.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::hook::{Visit, size_of};
use super::{Sightings, Target, snapshot_around};
use crate::Result;
use crate::agents::{self, Hook, Moment};
use crate::project::Project;
use crate::store::Writer;

/// Under the agent's own id for the session.
pub(super) const WATCH: &str = "watch";

/// What the last hook found.
#[derive(Serialize, Deserialize)]
struct Watch {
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
    let watch = Watch { agent, transcript: transcript.clone(), bytes, folder: folder.clone(), target };
    tx.put_record(session, WATCH, "", &watch)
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
    let hook = Hook {
        moment: Moment::Pause,
        session: session.into(),
        subagent: None,
        transcript: Some(watch.transcript),
        subagent_transcript: None,
        cwd: watch.folder.clone(),
        folder: watch.folder,
    };
    let visit = Visit { hook: &hook, adapter, worktree: project.worktree(), target: watch.target, files };
    project.store.write(|tx| visit.record(tx)).map(drop)
}
