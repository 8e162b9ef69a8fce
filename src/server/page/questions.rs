//! The history of a value, and where a text entered.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::tree::brief;
use super::{Row, Viewer, clip};
use crate::Result;
use crate::ops::questions;
use crate::ops::search::{self, Match, Options};
use crate::ops::show::window;
use crate::questions::search::Hit;
use crate::store::CheckpointId;
use crate::value::{Json, Pointer, Value};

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
    of: (CheckpointId, Pointer),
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
        let of = (timeline.id_at(timeline.len() - 1)?, pointer);
        let mut known = self.history.lock();
        let KnownHistory { changes, .. } = match &mut *known {
            Some(known) if known.of == of => known,
            stale => {
                let changes = questions::described_history(&timeline, &of.1, |value| value.map(brief))?;
                stale.insert(KnownHistory { of, changes })
            }
        };
        let so_far = changes.partition_point(|(id, _)| id.index() <= step);
        let change = |place: usize| {
            let (id, value) = changes[place].clone();
            Ok(ValueChange { row: timeline.entry(id)?.into(), value, is_in_effect: place + 1 == so_far })
        };
        Ok(History {
            value: value.as_ref().and_then(in_full),
            total: changes.len(),
            changes: window(so_far, changes.len(), MOST_CHANGES).rev().map(change).collect::<Result<_>>()?,
        })
    }

    pub fn search(&self, OfText { text, session }: OfText) -> Result<Found> {
        let options = Options { session_id: session, limit: Some(MOST_HITS), ..Options::for_person(&text, false) };
        let found = search::run(&self.scope, &text, &options)?;
        let row = |Match { hit: Hit { session_id, path, excerpt, .. }, step, .. }| HitRow {
            row: Row::from(step),
            session: session_id,
            path,
            excerpt,
        };
        Ok(Found { hits: found.matches.into_iter().map(row).collect(), is_cut: found.has_more })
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
