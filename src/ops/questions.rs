//! Which step set a value, wrote a line or brought a text in.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::Scope;
use crate::questions::{self, BlamedLine, ValueChange};
use crate::rebuild::{self, History};
use crate::store::CheckpointId;
use crate::timeline::{Entry, Timeline};
use crate::value::{MAX_STATE_BYTES, Pointer, Value};
use crate::workspace::{Grade, RelativePath, Suspect};
use crate::{Result, bail};

pub type Steps = HashMap<CheckpointId, Entry>;

/// What `blame` is asked about.
pub enum Subject {
    Value(Pointer),
    File { path: PathBuf, line: Option<usize> },
}

/// What to know beside the writers of a file's lines.
#[derive(Default)]
pub struct Caveats {
    /// Its changes, up to the cursor, that count as the person's though a command may have made them.
    pub suspects: Vec<Suspect>,
    /// The cursor is at the last step, and the file has been edited since.
    pub is_outdated: bool,
}

/// The last changes of a value, each with its step.
pub struct LastChanges<T> {
    pub last: Vec<(Entry, T)>,
    pub total: usize,
}

impl Subject {
    /// A text that starts with `/` is a pointer, unless it is a path inside the workspace.
    pub fn parse(scope: &Scope, timeline: &Timeline, text: &str) -> Result<Self> {
        let with_line = text.rsplit_once(':').and_then(|(file, line)| Some((file, Some(line.parse().ok()?))));
        let (file, line) = with_line.unwrap_or((text, None));
        let files = rebuild::files_at(&timeline.store, timeline.current_id()?)?;
        let workspace = files.map(|files| files.workspace(&timeline.store));
        let is_in_workspace = |path: &Path| workspace.as_ref().is_some_and(|workspace| path.starts_with(workspace));
        if text.is_empty() || (text.starts_with('/') && !is_in_workspace(Path::new(file))) {
            return text.parse().map(Self::Value);
        }
        Ok(Self::File { path: if is_in_workspace(&scope.cwd) { scope.cwd.join(file) } else { file.into() }, line })
    }
}

/// The lines as of the cursor, and the steps that wrote them.
pub fn blame(timeline: &Timeline, path: &Path, line: Option<usize>) -> Result<(Vec<BlamedLine>, Steps)> {
    let lines = questions::blame_file(&timeline.store, timeline.current_id()?, path, line)?;
    let ids: HashSet<_> = lines.iter().flat_map(|line| [Some(line.checkpoint_id), line.source_id]).flatten().collect();
    let steps = timeline.store.read(|db| ids.into_iter().map(|id| Ok((id, db.checkpoint(id)?.into()))).collect())?;
    Ok((lines, steps))
}

pub fn caveats(timeline: &Timeline, path: &Path) -> Result<Caveats> {
    let (store, id) = (&timeline.store, timeline.current_id()?);
    let history = History::up_to(store, id)?;
    let files =
        history.as_ref().and_then(|it| it.at(id.index())).map_or_else(|| rebuild::required_at(store, id), Ok)?;
    let root = files.workspace(store);
    let Some(path) = RelativePath::inside(&root, path)? else { return Ok(Caveats::default()) };
    let mut suspects = history.map(|history| history.past().suspects(0..=id.index())).unwrap_or_default();
    suspects.retain(|suspect| suspect.path == path);

    let time = store.read(|db| db.checkpoint(id))?.created_at.system_time();
    let is_last = timeline.next().is_none() && !timeline.lineage().is_of_scenario(id.index());
    let is_newer = || path.under(&root).metadata().and_then(|file| file.modified()).is_ok_and(|saved| saved > time);
    let differs = || files.grade(&path) == Grade::Unknown || files.is_outdated(&root, &path);
    Ok(Caveats { suspects, is_outdated: is_last && is_newer() && differs() })
}

/// Every change on the branch, with its whole value.
pub fn history(timeline: &Timeline, pointer: &Pointer) -> Result<Vec<ValueChange>> {
    let changes = timeline.store.read(|db| questions::history(db, timeline.lineage(), pointer, MAX_STATE_BYTES))?;
    if changes.iter().any(|change| change.is_deferred) {
        let megabytes = MAX_STATE_BYTES >> 20;
        bail!(LimitExceeded, "The values of {pointer} add up to over {megabytes} MB", hint = "Ask for a part of it");
    }
    Ok(changes)
}

/// Every change on the branch. Only what `describe` makes of a value is kept, since values add up quadratically.
pub fn described_history<T>(
    timeline: &Timeline,
    pointer: &Pointer,
    describe: impl Fn(Option<&Value>) -> T,
) -> Result<Vec<(CheckpointId, T)>> {
    let mut changes = Vec::new();
    let note = |id, value: Option<&Value>| changes.push((id, describe(value)));
    timeline.store.read(|db| questions::visit_changes(db, timeline.lineage(), pointer, note))?;
    Ok(changes)
}

/// The end of [`described_history`].
pub fn last_changes<T>(
    timeline: &Timeline,
    pointer: &Pointer,
    most: usize,
    describe: impl Fn(Option<&Value>) -> T,
) -> Result<LastChanges<T>> {
    let changes = described_history(timeline, pointer, describe)?;
    let total = changes.len();
    if total == 0 {
        bail!(NotFound, "No state on {} has anything at {pointer}", timeline.branch());
    }
    let last = changes.into_iter().skip(total.saturating_sub(most)).map(|(id, value)| Ok((timeline.entry(id)?, value)));
    Ok(LastChanges { last: last.collect::<Result<_>>()?, total })
}
