//! The selected step, with the one tab that is open.

use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::conversation::{self, Conversation};
use super::files::{self, FileList};
use super::tree::{self, Tree};
use super::{Row, Viewer};
use crate::Result;
use crate::config::Speed;
use crate::store::CheckpointId;
use crate::time::Time;
use crate::timeline::replay::{Halt, Options, Settings, Timing};
use crate::timeline::{Entry, Timeline};
use crate::value::from_json;
use crate::view::format::duration;
use crate::view::timeline::fields;

#[derive(Deserialize)]
pub struct Question {
    session: String,
    branch: String,
    step: usize,
    /// None while the open tab is about the whole run.
    tab: Option<Tab>,
    /// JSON: what the reader has opened and closed in the state's tree.
    folds: Option<String>,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Tab {
    Conversation,
    State,
    Files,
}

#[derive(Serialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct Step {
    #[serde(flatten)]
    row: Row,
    checkpoint: CheckpointId,
    time: Option<Time>,
    elapsed: Option<String>,
    fields: Vec<(&'static str, String)>,
    linked_session: Option<String>,
    /// How long a replay at speed 1 stays here, without and with the run's own timing.
    delays: [f64; 2],
    /// Why a replay that makes every pause stops here.
    halt: Option<Halt>,
    panel: Option<Panel>,
}

#[derive(Serialize, TS)]
#[serde(tag = "tab", rename_all = "lowercase")]
enum Panel {
    Conversation(Conversation),
    State(Tree),
    Files(FileList),
}

impl Viewer {
    pub fn step(&self, question: Question) -> Result<Step> {
        let timeline = self.timeline_at(&question.session, &question.branch, question.step)?;
        let id = timeline.current_id()?;
        let checkpoint = timeline.checkpoint()?;
        let panel = question.tab.map(|tab| panel(&timeline, tab, question.folds.as_deref())).transpose()?;
        let settings = |timing| {
            let (speed, timing) = (Speed::new(1.0), Some(timing));
            let options =
                Options { speed, timing, pause_on_decision: Some(true), pause_on_error: Some(true), auto_play: None };
            Settings::new(&timeline.config.replay, options)
        };
        let delay = |timing| settings(timing).delay(&timeline, checkpoint.index);
        let shown = &timeline.config.visualization;
        let elapsed = checkpoint.created_at.millis_since(timeline.entry(timeline.id_at(0)?)?.time);
        let entry = Entry::from(checkpoint.clone());
        let halt = settings(Timing::Fixed).halt_at(&entry, false);
        let row = Row::from(entry);
        let is_beyond_heading = |(label, text): &(&str, String)| {
            !matches!(*label, "Event" | "Linked session") && !row.summary.contains(text)
        };
        Ok(Step {
            time: shown.show_timestamps.then_some(checkpoint.created_at),
            elapsed: shown.show_durations.then(|| format!("+{}", duration(elapsed as f64))),
            fields: fields(&checkpoint.meta).into_iter().filter(is_beyond_heading).collect(),
            checkpoint: id,
            delays: [delay(Timing::Fixed)?, delay(Timing::Recorded)?],
            halt,
            linked_session: checkpoint.meta.linked_session,
            row,
            panel,
        })
    }
}

fn panel(timeline: &Timeline, tab: Tab, folds: Option<&str>) -> Result<Panel> {
    if tab == Tab::Files {
        return files::list(timeline).map(Panel::Files);
    }
    // In this order, the second state costs one patch.
    let before = timeline.previous().map(|position| timeline.state(timeline.id_at(position)?)).transpose()?;
    let state = timeline.state(timeline.current_id()?)?;
    Ok(match tab {
        Tab::State => Panel::State(tree::of(before.as_ref(), &state, &from_json(folds.unwrap_or("{}"))?)),
        _ => Panel::Conversation(conversation::latest(before.as_ref(), &state)),
    })
}
