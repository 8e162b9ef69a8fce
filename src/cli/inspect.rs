//! `state` and `diff`.

use super::{Context, SUCCESS, Status};
use crate::store::{CheckpointId, Reader};
use crate::timeline::Timeline;
use crate::value::{Pointer, Value, changes};
use crate::view::changes::{self as changes_view, Limits};
use crate::view::style::{BOLD, DIM, PLAIN};
use crate::view::{Line, files};
use crate::workspace::{FileChange, FileDiff, Files};
use crate::{Result, error};

#[derive(clap::Args)]
pub struct State {
    /// The checkpoint [default: the cursor's]
    #[arg(value_name = "N")]
    checkpoint: Option<String>,
    /// Print only the part at this JSON pointer, such as /messages/0
    #[arg(long, value_name = "POINTER")]
    path: Option<Pointer>,
}

#[derive(clap::Args)]
pub struct Diff {
    /// The older checkpoint. Alone, what that one step changed [default: the cursor's]
    from: Option<String>,
    /// The newer checkpoint
    to: Option<String>,
    /// Leave nothing out
    #[arg(long)]
    full: bool,
}

fn named_or_current(timeline: &Timeline, name: Option<&str>) -> Result<CheckpointId> {
    name.map_or_else(|| timeline.current_id(), |name| timeline.resolve(name))
}

impl State {
    pub fn run(self, context: &mut Context) -> Result<Status> {
        let timeline = context.timeline()?;
        let id = named_or_current(&timeline, self.checkpoint.as_deref())?;
        let path = self.path.unwrap_or_default();
        let value = timeline.state(id)?.get(&path);
        context
            .console
            .json(&value.ok_or_else(|| {
                error!(NotFound, "The state of checkpoint #{} has nothing at {path}", id.index() + 1)
            })?)?;
        Ok(SUCCESS)
    }
}

impl Diff {
    pub fn run(self, context: &mut Context) -> Result<Status> {
        let timeline = context.timeline()?;
        let first = named_or_current(&timeline, self.from.as_deref())?;
        let (from, to) = match &self.to {
            Some(second) => (Some(first), timeline.resolve(second)?),
            None => (timeline.store.read(|db| db.checkpoint(first))?.parent_id, first),
        };
        let before = from.map_or(Ok(Value::object([])), |from| timeline.state(from))?;
        let changes = changes(&before, &timeline.state(to)?);
        let heading = [heading("---", from, &timeline)?, heading("+++", Some(to), &timeline)?];
        let limits = if self.full { Limits::NONE } else { Limits::BRIEF };
        let file_lines =
            if context.json { Vec::new() } else { timeline.store.read(|db| file_diffs(db, from, to, limits))? };
        context.report(&changes, |width| {
            let mut lines = Vec::from(heading.map(|line| line.cut(width)));
            lines.extend(changes_view::render(&changes, limits, width));
            lines.extend(changes.is_empty().then(|| Line::new("The states are the same", DIM).cut(width)));
            lines.extend(file_lines.into_iter().flat_map(|line| limits.fit(line, width)));
            lines
        })
    }
}

fn heading(sign: &str, id: Option<CheckpointId>, timeline: &Timeline) -> Result<Line> {
    Ok(match id.map(|id| timeline.entry(id)).transpose()? {
        Some(entry) => {
            Line::new(format!("{sign} {}:{}  ", entry.branch, entry.index + 1), BOLD).and(entry.summary, PLAIN)
        }
        None => Line::new(format!("{sign} nothing"), BOLD),
    })
}

fn file_diffs(db: &Reader, from: Option<CheckpointId>, to: CheckpointId, limits: Limits) -> Result<Vec<Line>> {
    let (old, new) = (from.map(|from| Files::at(db, from)).transpose()?.flatten(), Files::at(db, to)?);
    let changes = match (&old, &new) {
        (None, None) => return Ok(Vec::new()),
        (Some(_), Some(_)) => FileChange::between(old.as_ref(), new.as_ref())?,
        _ => return Ok(vec![Line::new("Files: only one side has a snapshot", DIM)]),
    };
    let mut lines = vec![Line::default(), Line::new(format!("Files: {} changed", changes.len()), BOLD)];
    for change in changes.iter().take(limits.changes) {
        lines.extend(files::diff(&FileDiff::load(db, change.clone())?, limits.lines_each_file));
    }
    lines.extend(files::at_most(limits.changes, changes.iter().skip(limits.changes).map(files::change_line)));
    Ok(lines)
}
