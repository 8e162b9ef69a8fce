//! The history of a value, and where a text entered.

use std::cell::OnceCell;
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::tree::{brief, told_apart};
use super::{Row, Viewer, clip};
use crate::Result;
use crate::ops::questions;
use crate::ops::search::{self, Match, Options};
use crate::ops::show::window;
use crate::questions::search::Hit;
use crate::store::CheckpointId;
use crate::time::Time;
use crate::timeline::Timeline;
use crate::value::{Change, Json, Pointer, Value};

const MOST_CHANGES: usize = 100;
const PAGE_HITS: usize = 50;
const VALUE_BYTES: usize = 20_000;
const TEXT_BYTES: usize = 1 << 20;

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
    pages: usize,
}

/// The last history asked for, which serves every step of its branch.
pub struct KnownHistory {
    of: (CheckpointId, Pointer),
    /// What changed inside the value is worked out once a row is shown.
    changes: Vec<(CheckpointId, Option<String>, OnceCell<Option<String>>)>,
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
    has_more: bool,
    /// How many were searched.
    sessions: usize,
    ignores_case: bool,
}

#[derive(Serialize, TS)]
#[ts(rename = "Hit")]
struct HitRow {
    #[serde(flatten)]
    row: Row,
    /// The folder of its store, if it is another project's.
    project: Option<PathBuf>,
    session: Arc<str>,
    title: Option<String>,
    time: Time,
    /// The one that shows the match.
    tab: &'static str,
    pointer: Pointer,
    file: Option<String>,
    excerpt: String,
    matched: String,
}

impl Viewer {
    /// The changes around the step, the latest first.
    pub fn history(&self, OfValue { session, branch, step, pointer }: OfValue) -> Result<History> {
        let timeline = self.timeline_at(&session, &branch, step)?;
        let value = timeline.state(timeline.current_id()?)?.get(&pointer);
        let of = (timeline.id_at(timeline.len() - 1)?, pointer);
        let mut known = self.history.lock();
        let KnownHistory { changes, of: (_, pointer) } = match &mut *known {
            Some(known) if known.of == of => known,
            stale => {
                let changes = questions::described_history(&timeline, &of.1, |value| value.map(brief))?;
                let changes = changes.into_iter().map(|(id, value)| (id, value, OnceCell::new())).collect();
                stale.insert(KnownHistory { of, changes })
            }
        };
        let so_far = changes.partition_point(|(id, ..)| id.index() <= step);
        let change = |place: usize| {
            let (id, whole, inside) = &changes[place];
            let value = inside.get_or_init(|| change_inside(&timeline, *id, pointer)).clone().or(whole.clone());
            Ok(ValueChange { row: timeline.entry(*id)?.into(), value, is_in_effect: place + 1 == so_far })
        };
        Ok(History {
            value: value.as_ref().and_then(in_full),
            total: changes.len(),
            changes: window(so_far, changes.len(), MOST_CHANGES).rev().map(change).collect::<Result<_>>()?,
        })
    }

    pub fn search(&self, OfText { text, session, pages }: OfText) -> Result<Found> {
        let options = Options {
            all_projects: self.all_projects && session.is_none(),
            session_id: session,
            limit: Some(PAGE_HITS.saturating_mul(pages)),
            ..Options::for_person(&text, false)
        };
        let search::Found { mut matches, has_more, sessions } = search::run(&self.scope, &text, &options)?;
        // An edit often has the text on both its sides.
        matches.dedup_by_key(|Match { hit, .. }| (hit.checkpoint_id, hit.file.clone(), hit.excerpt.clone()));
        let row = |Match { hit, step, title, timestamp, dir, .. }| {
            let Hit { session_id, path, file, excerpt, matched, .. } = hit;
            // Only an agent's session has a title. A program's step may add more messages than a conversation shows.
            let is_said = title.is_some() && path.tokens().first().is_some_and(|field| field == "messages");
            let tab = if file.is_some() {
                "files"
            } else if is_said {
                "conversation"
            } else {
                "state"
            };
            let (row, session) = (Row::from(step), session_id);
            HitRow { row, project: dir, session, title, time: timestamp, tab, pointer: path, file, excerpt, matched }
        };
        Ok(Found {
            hits: matches.into_iter().map(row).collect(),
            has_more,
            sessions,
            ignores_case: options.ignore_case,
        })
    }
}

/// A list or a long text looks the same in a line after each change, so this says what the step did to it.
fn change_inside(timeline: &Timeline, id: CheckpointId, pointer: &Pointer) -> Option<String> {
    let parent = timeline.id_at(id.index().checked_sub(1)?).ok()?;
    let mut changes = timeline.store.read(|db| db.changes(parent, id)).ok()?;
    changes.retain(|change| change.path.starts_with(pointer));
    let Change { path, before, after } = changes.first()?;
    let text = match (before, after) {
        (Some(before), Some(after)) => told_apart(before, after).1,
        (None, Some(after)) => brief(after),
        (_, None) => "removed".into(),
    };
    let place = path.tokens()[pointer.tokens().len()..].join("/");
    let others = if changes.len() > 1 { format!(" (and {} more)", changes.len() - 1) } else { String::new() };
    Some(if place.is_empty() { text } else { format!("{place}{others}: {text}") })
}

fn in_full(value: &Value) -> Option<String> {
    const FITS_A_LINE: usize = 40;
    match value.as_str() {
        _ if value.size() <= FITS_A_LINE => None,
        Some(text) => Some(clip(&text, TEXT_BYTES)),
        None if value.size() > VALUE_BYTES => None,
        None => Json::parse(&value.plain_json()).ok().map(Json::pretty),
    }
}
