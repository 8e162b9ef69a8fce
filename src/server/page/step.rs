//! The selected step, with the one tab that is open.

use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::conversation::{self, Conversation};
use super::files::{self, FileList};
use super::tree::{self, Tree};
use super::{Row, Viewer};
use crate::Result;
use crate::config::Speed;
use crate::time::Time;
use crate::timeline::Entry;
use crate::timeline::replay::{Halt, Options, Settings, Timing};
use crate::value::from_json;
use crate::view::format::duration;
use crate::view::timeline::fields;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Question {
    session: String,
    branch: String,
    step: Option<usize>,
    tab: Option<String>,
    /// How far back the conversation goes.
    pages: Option<usize>,
    /// JSON: what the reader has opened and closed in the state's tree.
    folds: Option<String>,
    speed: Option<f64>,
    recorded: Option<bool>,
    pause_on_decision: Option<bool>,
    pause_on_error: Option<bool>,
}

#[derive(Serialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct Step {
    #[serde(flatten)]
    row: Row,
    time: Option<Time>,
    elapsed: Option<String>,
    fields: Vec<(&'static str, String)>,
    linked_session: Option<String>,
    delay: f64,
    halt: Option<Halt>,
    panel: Panel,
}

#[derive(Serialize, TS)]
#[serde(tag = "tab", rename_all = "lowercase")]
enum Panel {
    Conversation(Conversation),
    State(Tree),
    Files(FileList),
    Compare,
}

impl Viewer {
    pub fn step(&self, question: Question) -> Result<Step> {
        let timeline = self.timeline(&question.session, &question.branch, question.step)?;
        let id = timeline.current_id()?;
        let checkpoint = timeline.checkpoint()?;
        let panel = match question.tab.as_deref() {
            Some("compare") => Panel::Compare,
            Some("files") => Panel::Files(files::list(&timeline)?),
            tab => {
                // In this order, the second state costs one patch.
                let before = checkpoint.parent_id.map(|parent| timeline.state(parent)).transpose()?;
                let state = timeline.state(id)?;
                if tab.map_or_else(|| conversation::is_in(&state), |tab| tab == "conversation") {
                    Panel::Conversation(conversation::latest(before.as_ref(), &state, question.pages.unwrap_or(1)))
                } else {
                    let folds = question.folds.as_deref().map(from_json).transpose()?.unwrap_or_default();
                    Panel::State(tree::of(before.as_ref(), &state, &folds))
                }
            }
        };
        let options = Options {
            speed: question.speed.and_then(Speed::new),
            timing: (question.recorded == Some(true)).then_some(Timing::Recorded),
            pause_on_decision: question.pause_on_decision,
            pause_on_error: question.pause_on_error,
            auto_play: None,
        };
        let (settings, shown) = (Settings::new(&timeline.config.replay, options), &timeline.config.visualization);
        let elapsed = checkpoint.created_at.millis_since(timeline.entry(timeline.id_at(0)?)?.time);
        let entry = Entry::from(checkpoint.clone());
        let halt = settings.halt_at(&entry, false);
        let row = Row::from(entry);
        let is_beyond_heading = |(label, text): &(&str, String)| {
            !matches!(*label, "Event" | "Linked session") && !row.summary.contains(text)
        };
        Ok(Step {
            time: shown.show_timestamps.then_some(checkpoint.created_at),
            elapsed: shown.show_durations.then(|| format!("+{}", duration(elapsed as f64))),
            fields: fields(&checkpoint.meta).into_iter().filter(is_beyond_heading).collect(),
            delay: settings.delay(&timeline, checkpoint.index)?,
            halt,
            linked_session: checkpoint.meta.linked_session,
            row,
            panel,
        })
    }
}
