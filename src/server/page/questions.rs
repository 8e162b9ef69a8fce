//! The history of a value, and where a text entered.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::tree::brief;
use super::{Row, Viewer, clip};
use crate::Result;
use crate::questions::{self, Hit};
use crate::store::CheckpointId;
use crate::time::Time;
use crate::value::{Json, Pointer, Value};
use crate::view::timeline::window;

const MOST_CHANGES: usize = 100;
const MOST_HITS: usize = 100;
const VALUE_BYTES: usize = 20_000;

#[derive(Deserialize)]
pub struct OfValue {
    session: String,
    branch: String,
    step: usize,
    pointer: Pointer,
}

#[derive(Deserialize)]
pub struct OfText {
    text: String,
    session: Option<String>,
}

/// The last history asked for, which serves every step of its branch.
pub struct KnownHistory {
    of: (CheckpointId, Time, Pointer),
    changes: Vec<(CheckpointId, Option<String>)>,
}

#[derive(Serialize, TS)]
pub struct History {
    /// In full, where the tree's line cuts it.
    value: Option<String>,
    total: usize,
    changes: Vec<ValueChange>,
}

#[derive(Serialize, TS)]
#[serde(rename_all = "camelCase")]
struct ValueChange {
    #[serde(flatten)]
    row: Row,
    value: Option<String>,
    is_in_effect: bool,
}

#[derive(Serialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct Found {
    hits: Vec<HitRow>,
    is_cut: bool,
}

#[derive(Serialize, TS)]
struct HitRow {
    #[serde(flatten)]
    row: Row,
    session: Arc<str>,
    path: Pointer,
    excerpt: String,
}

impl Viewer {
    /// The changes around the step, the latest first.
    pub fn history(&self, OfValue { session, branch, step, pointer }: OfValue) -> Result<History> {
        let timeline = self.timeline(&session, &branch, Some(step))?;
        let value = timeline.state(timeline.current_id()?)?.get(&pointer);
        let head = timeline.entry(timeline.id_at(timeline.len() - 1)?)?;
        let (of, mut known) = ((head.id, head.time, pointer), self.history.lock());
        self.store().read(|db| {
            let KnownHistory { changes, .. } = match &mut *known {
                Some(known) if known.of == of => known,
                stale => {
                    let mut changes = Vec::new();
                    let note = |id, value: Option<&Value>| changes.push((id, value.map(brief)));
                    questions::visit_changes(db, timeline.lineage(), &of.2, note)?;
                    stale.insert(KnownHistory { of, changes })
                }
            };
            let so_far = changes.partition_point(|(id, _)| id.index() <= step);
            let change = |place: usize| {
                let (id, value) = changes[place].clone();
                Ok(ValueChange { row: Row::from(&db.checkpoint(id)?), value, is_in_effect: place + 1 == so_far })
            };
            Ok(History {
                value: value.as_ref().and_then(in_full),
                total: changes.len(),
                changes: window(so_far, changes.len(), MOST_CHANGES).rev().map(change).collect::<Result<_>>()?,
            })
        })
    }

    pub fn search(&self, OfText { text, session }: OfText) -> Result<Found> {
        self.store().read(|db| {
            let hits = questions::search(db, &text, session.as_deref(), MOST_HITS + 1)?;
            let is_cut = hits.len() > MOST_HITS;
            let row = |Hit { session_id: session, checkpoint_id, path, excerpt, .. }| {
                Ok(HitRow { row: Row::from(&db.checkpoint(checkpoint_id)?), session, path, excerpt })
            };
            Ok(Found { hits: hits.into_iter().take(MOST_HITS).map(row).collect::<Result<_>>()?, is_cut })
        })
    }
}

fn in_full(value: &Value) -> Option<String> {
    const FITS_A_LINE: usize = 40;
    match value.as_str() {
        _ if value.size() <= FITS_A_LINE => None,
        Some(text) => Some(clip(&text, VALUE_BYTES)),
        None if value.size() > VALUE_BYTES => None,
        None => Json::parse(&value.plain_json()).ok().map(Json::pretty),
    }
}
