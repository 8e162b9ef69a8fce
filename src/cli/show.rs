//! `show` and `state`.

use super::{Context, Status};
use crate::Result;
use crate::ops::show;
use crate::value::Pointer;
use crate::view::Line;
use crate::view::style::DIM;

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

#[derive(clap::Args)]
pub struct State {
    /// The checkpoint [default: the cursor's]
    #[arg(value_name = "N")]
    checkpoint: Option<String>,
    /// Print only the part at this JSON pointer, such as /messages/0
    #[arg(long, value_name = "POINTER")]
    path: Option<Pointer>,
}

impl Show {
    pub fn run(self, context: &mut Context) -> Result<Status> {
        let timeline = context.scope().timeline_at(self.checkpoint.as_deref())?;
        if context.json {
            return context.print_json(&show::whole(&timeline)?);
        }
        let overview = show::overview(&timeline, self.rows)?;
        let controls = Line::new("retread back · forward · goto N · replay · diff · whatif NAME", DIM);
        context.print(|width| overview.render(&controls, width))
    }
}

impl State {
    pub fn run(self, context: &mut Context) -> Result<Status> {
        let timeline = context.scope().timeline_at(self.checkpoint.as_deref())?;
        context.print_json(&show::state(&timeline, &self.path.unwrap_or_default())?)
    }
}
