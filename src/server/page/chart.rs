//! What is drawn along the timeline, thinned to what a screen can tell apart.

use std::sync::Arc;

use serde::Serialize;
use ts_rs::TS;

use super::{At, OnBranch, Viewer};
use crate::Result;
use crate::ops::track::{self, Mark, Point};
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
    omitted_lanes: usize,
    /// Every step of each kind, which is what the list of steps folds and filters by.
    decisions: Vec<usize>,
    errors: Vec<usize>,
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
    pub fn chart(&self, OnBranch { session, branch }: OnBranch) -> Result<Chart> {
        let mut tracks = self.tracks.lock();
        let track::Course { points, marks, lanes, omitted_lanes } =
            tracks.course(self.store(), &session, &branch, MOST_LANES)?;
        let total = points.len();
        let usage: Vec<_> = USAGE.iter().filter_map(|measure| series(measure, &points)).collect();
        let lane = |track::Lane { label, session, first, last, millis, marks }| Lane {
            label,
            session,
            first,
            last,
            duration: duration(millis as f64),
            marks: thinned(&marks, total),
        };
        let marked = |kind| marks.iter().filter(|(_, mark)| *mark == kind).map(|(index, _)| *index).collect();
        Ok(Chart {
            total,
            omitted_lanes,
            decisions: marked(Mark::Decision),
            errors: marked(Mark::Error),
            marks: thinned(&marks, total),
            series: if usage.is_empty() { series(&SIZE, &points).into_iter().collect() } else { usage },
            lanes: lanes.into_iter().map(lane).collect(),
            branch_marks: tracks.marks().map(|(branch, marks)| (branch.clone(), thinned(marks, total))).collect(),
        })
    }

    /// The exact figures at one step.
    pub fn readings(&self, at: At) -> Result<Vec<(&'static str, String)>> {
        let id = self.at(&at)?.current_id()?;
        let point = self.tracks.lock().point_at(self.store(), id)?;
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
fn thinned(marks: &[(usize, Mark)], total: usize) -> Marks {
    let mut last_columns = [None; 2];
    let is_first = |(index, mark): &(usize, Mark)| {
        let column = index * COLUMNS / total.max(1);
        last_columns[*mark as usize].replace(column) != Some(column)
    };
    marks.iter().copied().filter(is_first).collect()
}
