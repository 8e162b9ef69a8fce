//! `blame` and `search`.

use std::collections::VecDeque;
use std::path::Path;

use super::{Context, SUCCESS, Status};
use crate::questions::{self, blame_file};
use crate::timeline::{Entry, Timeline, choose_session};
use crate::value::{MAX_STATE_BYTES, Pointer};
use crate::view::questions as view;
use crate::workspace::Files;
use crate::{Result, bail};

const MOST_SHOWN: usize = 20;

#[derive(clap::Args)]
pub struct Blame {
    /// A JSON pointer such as /usage/cost, or FILE:LINE or FILE as of the cursor
    #[arg(value_name = "POINTER|FILE:LINE")]
    subject: String,
    /// List every change of the value, not only the last ones
    #[arg(long)]
    all: bool,
}

#[derive(clap::Args)]
pub struct Search {
    /// Case matters. Without --session, every session is searched
    #[arg(allow_hyphen_values = true)]
    text: String,
    /// List every place, not only the first ones
    #[arg(long)]
    all: bool,
}

fn most_shown(all: bool) -> usize {
    if all { usize::MAX } else { MOST_SHOWN }
}

impl Blame {
    pub fn run(self, context: &mut Context) -> Result<Status> {
        let timeline = context.timeline()?;
        let store = &timeline.store;
        let with_line = self.subject.rsplit_once(':').and_then(|(file, line)| Some((file, Some(line.parse().ok()?))));
        let (file, line) = with_line.unwrap_or((&self.subject, None));
        let id = timeline.current_id()?;
        let workspace = store.read(|db| Files::at(db, id))?.map(|files| files.workspace(store));
        let is_in_workspace = |path: &Path| workspace.as_ref().is_some_and(|workspace| path.starts_with(workspace));
        if self.subject.is_empty() || (self.subject.starts_with('/') && !is_in_workspace(Path::new(file))) {
            return self.history(&timeline, context);
        }
        let path = if is_in_workspace(&context.console.cwd) { context.console.cwd.join(file) } else { file.into() };
        let blamed = blame_file(store, id, &path, line)?;
        if let (true, Some(_), [only]) = (context.json, line, &blamed[..]) {
            return context.console.json(only).map(|()| SUCCESS);
        }
        let entries: Vec<_> =
            store.read(|db| blamed.iter().map(|line| db.checkpoint(line.checkpoint_id).map(Entry::from)).collect())?;
        context.report(&blamed, |width| view::blame(&blamed, &entries, width))
    }

    fn history(&self, timeline: &Timeline, context: &mut Context) -> Result<Status> {
        let pointer: Pointer = self.subject.parse()?;
        if context.json {
            let changes =
                timeline.store.read(|db| questions::history(db, timeline.lineage(), &pointer, MAX_STATE_BYTES))?;
            if changes.iter().any(|change| change.is_deferred) {
                bail!(
                    LimitExceeded,
                    "The values of {pointer} add up to over {} MB",
                    MAX_STATE_BYTES >> 20,
                    hint = "Ask for a part of it"
                );
            }
            return context.console.json(&changes).map(|()| SUCCESS);
        }
        let (mut last, mut total) = (VecDeque::new(), 0);
        timeline.store.read(|db| {
            questions::visit_changes(db, timeline.lineage(), &pointer, |id, value| {
                total += 1;
                last.push_back((id, view::in_short(value)));
                last.drain(..last.len().saturating_sub(most_shown(self.all)));
            })
        })?;
        if total == 0 {
            bail!(NotFound, "No state on {} has anything at {pointer}", timeline.branch());
        }
        let describe = |(id, value)| Ok((timeline.entry(id)?, value));
        let shown = last.into_iter().map(describe).collect::<Result<Vec<_>>>()?;
        context.console.lines(&view::history(&pointer, &shown, total, context.console.width)).map(|()| SUCCESS)
    }
}

impl Search {
    pub fn run(self, context: &mut Context) -> Result<Status> {
        let store = context.project.store.clone();
        let (hits, has_many_sessions) = store.read(|db| {
            let session = context.session.as_deref().map(|named| choose_session(db, Some(named))).transpose()?;
            Ok((
                questions::search(db, &self.text, session.as_deref(), usize::MAX)?,
                session.is_none() && db.sessions()?.len() > 1,
            ))
        })?;
        let shown: Vec<_> = store.read(|db| {
            hits.iter()
                .take(most_shown(self.all))
                .map(|hit| Ok((hit, Entry::from(db.checkpoint(hit.checkpoint_id)?))))
                .collect()
        })?;
        context.report(&hits, |width| view::search(&self.text, &shown, hits.len(), has_many_sessions, width))
    }
}
