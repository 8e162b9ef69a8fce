//! What is drawn along the timeline, thinned to what a screen can tell apart.

use std::collections::HashMap;
use std::sync::Arc;

use serde::Serialize;
use ts_rs::TS;

use super::sessions::OnBranch;
use super::track::{Point, Track, Tracks, Visit};
use super::{Mark, Viewer};
use crate::Result;
use crate::agents::Source;
use crate::store::{CheckpointId, Reader};
use crate::view::format::{count, dollars, duration};

/// How many places along the run are drawn.
const COLUMNS: usize = 500;
const MOST_LANES: usize = 200;

struct Measure {
    name: &'static str,
    of: fn(&Point) -> f64,
    show: fn(f64) -> String,
}

const USAGE: [Measure; 3] = [
    Measure { name: "Tokens", of: |point| point.tokens() as f64, show: amount },
    Measure { name: "Context", of: |point| point.context as f64, show: amount },
    Measure { name: "Cost", of: Point::cost, show: dollars },
];
/// Drawn for a run that has no usage.
const SIZE: Measure =
    Measure { name: "State size", of: |point| point.state_bytes as f64, show: |bytes| format!("{} B", amount(bytes)) };

type Marks = Vec<(usize, Mark)>;

#[derive(Serialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct Chart {
    total: usize,
    marks: Marks,
    branch_marks: Vec<(Arc<str>, Marks)>,
    series: Vec<Series>,
    lanes: Vec<Lane>,
}

#[derive(Serialize, TS)]
struct Series {
    name: &'static str,
    heights: Vec<f32>,
}

#[derive(Serialize, TS)]
struct Lane {
    label: String,
    session: Option<String>,
    first: usize,
    last: usize,
    duration: String,
    marks: Marks,
}

impl Viewer {
    pub fn chart(&self, OnBranch { session, branch, .. }: OnBranch) -> Result<Chart> {
        // Locked before the read begins, so that the tracks are never ahead of it.
        let mut tracks = self.tracks.lock();
        self.store().read(|db| {
            tracks.update(db, &session)?;
            let lineage = db.lineage(&session, &branch)?;
            let (total, parts) = (lineage.len(), ancestry(db, &tracks, lineage.head())?);
            let points: Vec<_> = parts.iter().flat_map(|(track, end)| &track.points[..end - track.start]).collect();
            let marks = parts.iter().flat_map(|(track, end)| track.marks.iter().filter(move |(index, _)| index < end));
            let visits = parts.iter().flat_map(|(track, end)| track.visits.iter().filter(|visit| visit.index < *end));
            let usage: Vec<_> = USAGE.iter().filter_map(|measure| series(measure, &points)).collect();
            Ok(Chart {
                total,
                marks: thinned(marks.copied(), total),
                branch_marks: tracks
                    .all()
                    .map(|(name, track)| (name.clone(), thinned(track.marks.clone(), total)))
                    .collect(),
                series: if usage.is_empty() { series(&SIZE, &points).into_iter().collect() } else { usage },
                lanes: lanes(db, visits, &points)?,
            })
        })
    }

    /// The exact figures at one step.
    pub fn readings(&self, OnBranch { session, branch, step }: OnBranch) -> Result<Vec<(&'static str, String)>> {
        let id = self.timeline(&session, &branch, step)?.current_id()?;
        let mut tracks = self.tracks.lock();
        let point = self.store().read(|db| {
            let checkpoint = db.checkpoint(id)?;
            if tracks.point(&checkpoint).is_none() {
                tracks.update(db, &session)?;
            }
            Ok(tracks.point(&checkpoint).unwrap_or_default())
        })?;
        Ok(USAGE.iter().chain([&SIZE]).map(|Measure { name, of, show }| (*name, show(of(&point)))).collect())
    }
}

fn amount(number: f64) -> String {
    match number {
        ..1e6 => count(number as usize),
        ..1e9 => format!("{:.2} M", number / 1e6),
        _ => format!("{:.2} G", number / 1e9),
    }
}

/// The tracks that lead to a checkpoint, oldest first, each with the position where the line leaves it.
fn ancestry<'a>(db: &Reader, tracks: &'a Tracks, mut last: Option<CheckpointId>) -> Result<Vec<(&'a Track, usize)>> {
    let mut parts = Vec::new();
    while let Some(id) = last {
        let branch = db.branch_of(id)?;
        parts.extend(tracks.get(&branch.name).map(|track| (track, id.index() + 1)));
        last = branch.fork;
    }
    parts.reverse();
    Ok(parts)
}

/// Each column shows its highest point, so that no peak is lost. `None` if there is nothing above 0.
fn series(measure: &Measure, points: &[&Point]) -> Option<Series> {
    let columns = points.len().min(COLUMNS);
    let highest_in = |column: usize| {
        let own = &points[column * points.len() / columns..(column + 1) * points.len() / columns];
        own.iter().map(|point| (measure.of)(point)).fold(0.0, f64::max)
    };
    let values: Vec<_> = (0..columns).map(highest_in).collect();
    let peak = values.iter().copied().reduce(f64::max).filter(|peak| *peak > 0.0)?;
    Some(Series { name: measure.name, heights: values.iter().map(|value| (value / peak) as f32).collect() })
}

/// The first mark of each kind in each column.
fn thinned(marks: impl IntoIterator<Item = (usize, Mark)>, total: usize) -> Marks {
    let mut last_columns = [None; 2];
    let is_first = |(index, mark): &(usize, Mark)| {
        let column = index * COLUMNS / total.max(1);
        last_columns[*mark as usize].replace(column) != Some(column)
    };
    marks.into_iter().filter(is_first).collect()
}

/// In the order in which they start.
fn lanes<'a>(db: &Reader, visits: impl Iterator<Item = &'a Visit>, points: &[&Point]) -> Result<Vec<Lane>> {
    let mut by_lane: HashMap<&str, Vec<&Visit>> = HashMap::new();
    visits.for_each(|visit| by_lane.entry(&visit.lane).or_default().push(visit));
    let mut groups: Vec<_> = by_lane.into_values().collect();
    groups.sort_by_key(|visits| visits[0].index);
    let lane = |visits: &Vec<&Visit>| {
        let (first, mut last) = (visits[0].index, visits[visits.len() - 1].index);
        let mut times = points[first].time..points[last].time;
        let session = visits.iter().rev().find_map(|visit| visit.session.clone());
        // A subagent in the background works on after the last step that names it.
        let own = session.as_ref().map(|session| db.find_session(session)).transpose()?.flatten();
        if let Some(own) = own.filter(|own| own.updated_at > times.end) {
            last += points[last + 1..].partition_point(|point| point.time <= own.updated_at);
            times.end = own.updated_at;
        }
        let source = session.as_ref().map(|session| Source::of(db, session)).transpose()?.flatten();
        Ok(Lane {
            label: source.and_then(|source| source.label).unwrap_or_else(|| visits[0].lane.clone()),
            session,
            first,
            last,
            duration: duration(times.end.millis_since(times.start) as f64),
            marks: thinned(visits.iter().filter_map(|visit| Some((visit.index, visit.mark?))), points.len()),
        })
    };
    groups.iter().take(MOST_LANES).map(lane).collect()
}
