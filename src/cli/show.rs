//! `show`.

use serde::Serialize;

use super::{Context, SUCCESS, Status};
use crate::Result;
use crate::timeline::{BranchInfo, Current, Entry, Timeline};
use crate::view::Line;
use crate::view::style::DIM;
use crate::view::timeline::{TimelineView, window};
use crate::workspace::StepFiles;

const DEFAULT_ROWS: usize = 15;

#[derive(clap::Args)]
pub struct Show {
    /// The checkpoint to look at, without moving the cursor [default: the cursor's]
    #[arg(value_name = "N")]
    checkpoint: Option<String>,
    /// How many checkpoints to list, up to the config's maxTimelineLength
    #[arg(long, default_value_t = DEFAULT_ROWS, value_name = "COUNT")]
    rows: usize,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Shown<'a> {
    session_id: &'a str,
    current: Current,
    timeline: Vec<Entry>,
    branches: Vec<BranchInfo>,
}

impl Show {
    pub fn run(self, context: &mut Context) -> Result<Status> {
        let timeline = context.timeline()?;
        let timeline = self.checkpoint.map_or(Ok(timeline.clone()), |name| timeline.locate(&name))?;
        if context.json {
            let (current, entries, branches) =
                (timeline.current()?, timeline.entries(0..usize::MAX)?, timeline.branches()?);
            context.console.json(&Shown { session_id: timeline.session(), current, timeline: entries, branches })?;
        } else {
            let controls = Line::new("retread back · forward · goto N · replay · diff · whatif NAME", DIM);
            context.console.lines(&view(&timeline, self.rows, controls)?.render(context.console.width))?;
        }
        Ok(SUCCESS)
    }
}

/// Reads only what the view shows, however long the run.
pub fn view(timeline: &Timeline, rows: usize, controls: Line) -> Result<TimelineView> {
    let id = timeline.current_id()?;
    let shown = window(id.index(), timeline.len(), rows.clamp(1, timeline.config.max_timeline_length.get()));
    let time_at = |position| timeline.entry(timeline.id_at(position)?).map(|entry| entry.time);
    let (current, outline) = timeline.store.read(|db| Ok((db.checkpoint(id)?, db.outline(id)?)))?;
    Ok(TimelineView {
        session: timeline.session().into(),
        branch: timeline.branch().into(),
        total: timeline.len(),
        time_before: shown.start.checked_sub(1).map(time_at).transpose()?,
        entries: timeline.entries(shown)?,
        started_at: time_at(0)?,
        files: timeline.store.read(|db| StepFiles::of(db, &current))?,
        current,
        outline,
        branches: timeline.branches()?,
        visualization: timeline.config.visualization.clone(),
        controls,
    })
}
