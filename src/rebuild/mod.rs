//! The files of steps that nobody recorded, rebuilt from the transcript, git and today's workspace, and graded.
//!
//! A branch is rebuilt when it is first asked about, and the result is kept until the branch or its evidence grows.
//! No checkpoint changes. Nothing here may be called inside a transaction.

mod build;
mod chain;
mod commits;
mod disputes;
mod edit;
mod line_ends;
mod origin;
mod place;
mod printed;
mod reach;
mod reflog;
mod script;
mod settling;
mod shell;
mod sights;
mod story;
mod telling;
mod today;
mod uncommitted;
mod whole;

use std::ops::RangeInclusive;
use std::path::PathBuf;

use blake3::Hash;
use serde::{Deserialize, Serialize};

pub use today::change_times;
pub use whole::{committed_at_start, edited_later, runnable, runnable_with, stand_in_for_unknown, whole};

use self::build::Case;
use self::chain::Content;
use self::origin::Origin;
use self::place::Place;
use self::telling::Telling;
use self::today::Finding;
use crate::agents::Exhibits;
use crate::platform::shell_word;
use crate::record::Source;
use crate::store::{Checkpoint, CheckpointId, Lineage, MAIN, Reader, SnapshotId, Store, Writer, event};
use crate::workspace::{self, FileChange, Files, Grade, RelativePath, StepFiles};
use crate::{Error, Result, error};

/// By the branch's name.
const RECORD: &str = "rebuilt";
/// Raise it when the same evidence would give another result.
const METHOD: u32 = 14;
/// What-ifs of adopted what-ifs are followed back this far.
const MOST_ORIGINS: usize = 16;
const STEPS_A_READ: usize = 16;
/// Rebuilding a longer run would hold up an answer that is not about files alone.
const MOST_STEPS_UNASKED: usize = 5000;

/// The rebuilt files of one branch.
pub struct History {
    lineage: Lineage,
    files: Files,
}

/// Whether a command may run on files that are only likely.
#[derive(Debug, Clone, Default)]
pub struct Guessing {
    pub is_allowed: bool,
    /// The command line that allows it, if the request was typed.
    pub offer: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Kept {
    sources: Sources,
    subagents: Vec<(String, Option<CheckpointId>)>,
    /// The session's folder, if it was not there to be looked at.
    missed: Option<PathBuf>,
    past: SnapshotId,
    /// `past` has their contents.
    findings: Vec<Finding>,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct Sources {
    method: u32,
    /// A restore after it tells nothing new, and nor does a second snapshot.
    last_step: Option<CheckpointId>,
    exhibits: Option<u64>,
}

/// Whether the step has only files that are too costly to rebuild in passing.
pub fn must_be_asked(store: &Store, step: &Checkpoint) -> Result<bool> {
    Ok(step.files.is_none() && is_costly(store, step.id)? && store.read(|db| may_be_unrecorded(db, step.id))?)
}

/// Whether the step's branch is long, and has yet to be rebuilt as it now is.
pub fn is_costly(store: &Store, id: CheckpointId) -> Result<bool> {
    store.read(|db| {
        let branch = db.branch_of(id)?;
        let lineage = db.lineage_to_end(&branch)?;
        if lineage.len() <= MOST_STEPS_UNASKED {
            return Ok(false);
        }
        let Ok(Some(kept)) = db.record::<Kept>(&branch.session, RECORD, &branch.name) else { return Ok(true) };
        Ok(!kept.is_current(store, db, &Sources::of(db, &branch.session, &lineage)?)?)
    })
}

pub fn was_rebuilt(db: &Reader, session: &str, branch: &str) -> bool {
    db.record::<Kept>(session, RECORD, branch).is_ok_and(|kept| kept.is_some())
}

/// The step's snapshot, or else its rebuilt files. An undo id gives its safety snapshot.
pub fn files_at(store: &Store, id: CheckpointId) -> Result<Option<Files>> {
    Ok(ends(store, None, id)?.1)
}

/// Like [`files_at`], for callers that cannot do without.
pub fn required_at(store: &Store, id: CheckpointId) -> Result<Files> {
    files_at(store, id)?.map_or_else(|| store.read(|db| Files::required_at(db, id)), Ok)
}

/// For one who asks for a file whose grade at that step is unknown.
pub fn unknown(id: CheckpointId, path: &RelativePath) -> Error {
    let unknown =
        error!(NotFound, "What {path} held at checkpoint #{} is unknown: the run does not show it", id.index() + 1);
    unknown.with_hint("Another run may: `sessions --file PATH` finds those that changed a file")
}

/// The files of two steps that are to be compared. Where one branch has both, they come from one rebuilding.
pub fn ends(store: &Store, from: Option<CheckpointId>, to: CheckpointId) -> Result<(Option<Files>, Option<Files>)> {
    let mut history: Option<History> = None;
    let mut at = |id: CheckpointId| -> Result<Option<Files>> {
        if store.read(|db| may_be_unrecorded(db, id))? {
            if history.as_ref().is_none_or(|history| !history.lineage.contains(id)) {
                history = History::of(store, id)?;
            }
            if let Some(rebuilt) = history.as_ref().and_then(|history| history.at(id.index())) {
                return Ok(Some(rebuilt));
            }
        }
        Ok(store.read(|db| Files::at(db, id))?.map(|files| files.at_position(id.index())))
    };
    match from {
        Some(from) if from.index() > to.index() => Ok((at(from)?, at(to)?)),
        _ => at(to).and_then(|new| Ok((from.map_or(Ok(None), at)?, new))),
    }
}

/// If later edits may hide what the commands of those steps did: the command that lists those files.
pub fn unseen_command(past: &workspace::Past, steps: RangeInclusive<usize>) -> Option<String> {
    let (_, head) = past.heads.last().filter(|_| past.has_unseen(&past.sweeps, steps))?;
    Some(format!("git diff --stat {}", shell_word(head.commit.get(..12)?)))
}

/// Like [`StepFiles::of`], with rebuilt files too.
pub fn step_files(store: &Store, step: &Checkpoint) -> Result<StepFiles> {
    let may_be_rebuilt =
        |id: Option<CheckpointId>| id.map_or(Ok(false), |id| store.read(|db| may_be_unrecorded(db, id)));
    if !may_be_rebuilt(Some(step.id))? && !may_be_rebuilt(step.parent_id)? {
        return store.read(|db| StepFiles::of(db, step));
    }
    Ok(match ends(store, step.parent_id, step.id)? {
        (Some(old), Some(new)) => match FileChange::between(Some(&old), Some(&new))? {
            changes if changes.is_empty() && old.past().or(new.past()).is_some() => StepFiles::NoKnownChange,
            changes => StepFiles::Changed(changes),
        },
        (None, Some(new)) if new.past().is_none() => StepFiles::First,
        _ => StepFiles::NoSnapshot,
    })
}

impl History {
    /// Of the branch that the step is on. Nothing unless that is an agent's conversation.
    pub fn of(store: &Store, id: CheckpointId) -> Result<Option<Self>> {
        Self::within(store, id, MOST_ORIGINS)
    }

    fn within(store: &Store, id: CheckpointId, origins: usize) -> Result<Option<Self>> {
        let branch = store.read(|db| db.branch_of(id))?;
        let (session, name) = (&*branch.session, &*branch.name);
        let (lineage, sources, kept) = store.read(|db| {
            // The steps after it may have been stored anew since, under the same name.
            let current = db.lineage(session, name).ok().filter(|current| current.contains(id));
            let lineage = current.map_or_else(|| db.lineage_to_end(&branch), Ok)?;
            let sources = Sources::of(db, session, &lineage)?;
            Ok((lineage, sources, Kept::load(db, session, name)))
        })?;
        let remembered = match kept {
            Some((kept, files)) if store.read(|db| kept.is_current(store, db, &sources))? => {
                return Ok(Some(Self { lineage, files }));
            }
            Some((kept, files)) => store.read(|db| Ok(kept.remembered(db, &files, &lineage)))?,
            None => Vec::new(),
        };
        let Some(telling) = store.read(|db| Telling::of(db, session, &lineage))? else { return Ok(None) };
        // Someone else's run must not say which folder of this machine is looked at.
        let is_received = store.read(|db| workspace::is_received(db, session))?;
        let found = if is_received { None } else { Place::find(store, &telling.cwd) };
        let missed = (found.is_none() && !is_received).then(|| telling.cwd.clone());
        let place = found.unwrap_or_else(|| Place::elsewhere(&telling.cwd));
        // That run may have been deleted since.
        let origin = lineage.last_scenario_fork().filter(|_| origins > 0).and_then(|fork| {
            let history = Self::within(store, fork, origins - 1).ok()??;
            history.has_step(fork).then(|| Origin { history, shared: fork.index() + 1 })
        });
        let case = Case::open(store, &lineage, &telling, place, remembered, origin)?;
        let past = store.write(|tx| {
            let (past, findings) = case.save(store, tx, session)?;
            let kept = Kept { sources, subagents: telling.subagents.clone(), missed, past, findings };
            tx.put_record(session, RECORD, name, &kept).map(|()| past)
        })?;
        Ok(Some(Self { lineage, files: store.read(|db| Files::load(db, past))? }))
    }

    /// Like [`History::of`], if any step up to that one may lack a snapshot of its own time.
    pub fn up_to(store: &Store, id: CheckpointId) -> Result<Option<Self>> {
        let is_needed = store.read(|db| {
            let (branch, lineage) = (db.branch_of(id)?, db.lineage_of(id)?);
            // The files of a run that was recorded from its start may come with its first prompt.
            let early = lineage.id_at(id.index().min(2)).unwrap_or(id);
            Ok(was_rebuilt(db, &branch.session, &branch.name)
                || may_be_unrecorded(db, early)?
                || may_be_unrecorded(db, id)?
                || Source::of(db, &branch.session)?.is_some() && has_unwatched_prompt(db, &lineage)?)
        })?;
        if is_needed { Self::of(store, id) } else { Ok(None) }
    }

    /// The rebuilt files at that position. Nothing where a snapshot holds.
    pub fn at(&self, position: usize) -> Option<Files> {
        self.past().is_unrecorded(position).then(|| self.files.at_position(position))
    }

    pub fn has_step(&self, id: CheckpointId) -> bool {
        self.lineage.contains(id)
    }

    /// Whether that step is on the branch, and its files are rebuilt.
    pub fn holds(&self, id: CheckpointId) -> bool {
        self.has_step(id) && self.past().is_unrecorded(id.index())
    }

    /// Had commands made the suspected changes of the chosen files.
    pub fn suspecting(&self, is_chosen: impl Fn(&RelativePath) -> bool) -> Self {
        Self { lineage: self.lineage.clone(), files: self.files.suspecting(is_chosen) }
    }

    pub fn past(&self) -> &workspace::Past {
        self.files.past().expect("a history's manifest has a past")
    }
}

impl Guessing {
    /// For a command that can do with the exact files, if there is one.
    pub fn require_unless_exact(&self, id: CheckpointId, files: &Files) -> Result<()> {
        match files.past() {
            Some(past) if past.paths.keys().all(|path| files.grade(path) != Grade::Exact) => {
                self.require(id, ". None of them is exact")
            }
            _ => Ok(()),
        }
    }

    /// For a step whose files are rebuilt. `otherwise` goes on with the hint.
    pub fn require(&self, id: CheckpointId, otherwise: &str) -> Result<()> {
        if self.is_allowed {
            return Ok(());
        }
        let refusal = error!(NotFound, "Checkpoint #{} has no snapshot of files", id.index() + 1);
        Err(refusal.with_hint(self.offer() + otherwise))
    }

    pub fn offer(&self) -> String {
        let way = self
            .offer
            .as_ref()
            .map_or(r#"give --files rebuilt, or { files: "rebuilt" }"#.into(), |line| format!("run `{line}`"));
        format!("To use files rebuilt from the transcript, some of them guesses, {way}")
    }
}

impl Sources {
    fn of(db: &Reader, session: &str, lineage: &Lineage) -> Result<Self> {
        let mut snapshot = None;
        let last_step = find_back(db, lineage, |step| {
            if is_by_hand(step) {
                snapshot = (step.meta.event == event::SNAPSHOT).then_some(step.id);
            }
            !is_by_hand(step)
        })?;
        let last_step = snapshot.or(last_step.map(|step| step.id));
        Ok(Self { method: METHOD, last_step, exhibits: Exhibits::stamp(db, session)? })
    }
}

impl Kept {
    /// It can be made again, so damage to it is no error.
    fn load(db: &Reader, session: &str, branch: &str) -> Option<(Self, Files)> {
        let kept: Self = db.record(session, RECORD, branch).ok()??;
        let files = Files::load(db, kept.past).ok()?;
        (files.past().is_some() && files.is_all_here(db).ok()?).then_some((kept, files))
    }

    /// The findings with their contents, if the branch still has the steps that they are of.
    fn remembered(self, db: &Reader, files: &Files, lineage: &Lineage) -> Vec<(Finding, Content)> {
        if !self.sources.last_step.is_some_and(|id| lineage.contains(id)) {
            return Vec::new();
        }
        let with_content = |finding: Finding| {
            let entry = files.past()?.spans(&finding.path, finding.step).last()?.entry.as_ref()?;
            Some((finding, Some(entry.content(db).ok()??.into())))
        };
        self.findings.into_iter().filter_map(with_content).collect()
    }

    fn is_current(&self, store: &Store, db: &Reader, sources: &Sources) -> Result<bool> {
        for (session, head) in &self.subagents {
            if db.lineage(session, MAIN)?.head() != *head {
                return Ok(false);
            }
        }
        Ok(self.sources == *sources && self.missed.as_ref().is_none_or(|cwd| Place::find(store, cwd).is_none()))
    }
}

/// A quick look that tells a recorded step without reading the run. [`workspace::Past::unrecorded`] decides the rest.
fn may_be_unrecorded(db: &Reader, id: CheckpointId) -> Result<bool> {
    let step = db.checkpoint(id)?;
    if db.branch_of(id)?.holds_snapshots() || Source::of(db, &step.session_id)?.is_none() {
        return Ok(false);
    }
    if step.files.is_none() {
        return Ok(true);
    }
    // A watched prompt has a snapshot of its own, and one taken by hand says nothing of the steps after it.
    let mut is_suspect = false;
    let sharing = find_back(db, &db.lineage_of(id)?, |earlier| {
        let is_found = earlier.files != step.files || is_suspect || (earlier.id != id && is_by_hand(earlier));
        is_suspect = earlier.meta.event == event::DECISION;
        is_found
    })?;
    Ok(sharing.is_some_and(|earlier| earlier.files == step.files))
}

/// Among the last steps, which may lie between two that have snapshots.
fn has_unwatched_prompt(db: &Reader, lineage: &Lineage) -> Result<bool> {
    let steps = db.checkpoints(lineage, lineage.len().saturating_sub(MOST_STEPS_UNASKED)..lineage.len())?;
    Ok(steps.array_windows().any(|[before, step]| step.meta.event == event::DECISION && step.files == before.files))
}

/// Whether it is a restore or a snapshot, and no step of the agent's.
fn is_by_hand(step: &Checkpoint) -> bool {
    [event::ROLLBACK, event::SNAPSHOT].contains(&&*step.meta.event)
}

fn find_back(db: &Reader, lineage: &Lineage, mut is_it: impl FnMut(&Checkpoint) -> bool) -> Result<Option<Checkpoint>> {
    for end in (1..=lineage.len()).rev().step_by(STEPS_A_READ) {
        if let Some(found) =
            db.checkpoints(lineage, end.saturating_sub(STEPS_A_READ)..end)?.into_iter().rfind(&mut is_it)
        {
            return Ok(Some(found));
        }
    }
    Ok(None)
}

/// Stores a file's content. `previous` is what it held before.
fn keep(tx: &mut Writer, content: &[u8], previous: Option<Hash>, is_private: bool) -> Result<Hash> {
    let hash = blake3::hash(content);
    let pack = if is_private { Reader::pack_private_blob } else { Reader::pack_blob };
    pack(tx, hash, content, previous)?.map_or(Ok(()), |blob| tx.put_blob(&blob)).map(|()| hash)
}
