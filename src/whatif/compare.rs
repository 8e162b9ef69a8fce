//! Two outcomes side by side.

use std::collections::HashSet;

use serde::Serialize;

use super::outcome::paths;
use super::{Check, Outcome, Scenario, Usage, WhatIf};
use crate::store::CheckpointId;
use crate::value::{Change, Value, changes};
use crate::workspace::FileChange;
use crate::{Result, bail, error};

/// The name of what really happened.
pub const ORIGINAL: &str = "original";

#[derive(Debug, Serialize)]
pub struct Comparison {
    pub scenario1: Outcome,
    pub scenario2: Outcome,
    pub comparison: Differences,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Differences {
    pub files_created: ListComparison,
    pub files_modified: ListComparison,
    pub duration: Durations,
    pub success: Pair<Option<bool>>,
    pub errors: Pair<usize>,
    pub usage: Pair<Option<Usage>>,
    /// From the first side's last state to the second's.
    pub state: Vec<Change>,
    /// From the first side's last files to the second's, where both have a snapshot.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub files: Option<Vec<FileChange>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checks: Option<Pair<Option<Check>>>,
}

#[derive(Debug, Serialize)]
pub struct Pair<T> {
    pub scenario1: T,
    pub scenario2: T,
}

#[derive(Debug, Serialize)]
pub struct Durations {
    pub scenario1: Option<f64>,
    pub scenario2: Option<f64>,
    pub difference: Option<f64>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ListComparison {
    pub only_in1: Vec<String>,
    pub only_in2: Vec<String>,
    pub in_both: Vec<String>,
}

impl ListComparison {
    pub fn of_values(first: &Value, second: &Value) -> Self {
        Self::new(&paths(first), &paths(second))
    }

    fn new(first: &[String], second: &[String]) -> Self {
        let (in_second, mut seen): (HashSet<_>, _) = (second.iter().collect(), HashSet::new());
        let (in_both, only_in1) =
            first.iter().filter(|path| seen.insert(*path)).cloned().partition(|path| in_second.contains(path));
        Self { only_in1, only_in2: second.iter().filter(|path| seen.insert(*path)).cloned().collect(), in_both }
    }
}

/// A scenario, and whether the side is the original that it departs from.
type Side<'a> = (&'a Scenario, bool);

impl WhatIf<'_> {
    /// Each side is a scenario's id or name, or [`ORIGINAL`].
    pub fn compare(&self, first: &str, second: &str) -> Result<Comparison> {
        self.compare_sides(self.side(first)?.as_ref(), self.side(second)?.as_ref())
    }

    /// The checkpoints whose states [`WhatIf::compare`] reads.
    pub fn compared_checkpoints(&self, first: &str, second: &str) -> Result<Vec<CheckpointId>> {
        let (first, second) = (self.side(first)?, self.side(second)?);
        let mut ids = Vec::new();
        for (scenario, is_original) in sides(first.as_ref(), second.as_ref())? {
            ids.extend([scenario.fork, self.stretch(scenario, is_original)?.end().id]);
        }
        ids.sort();
        ids.dedup();
        Ok(ids)
    }

    /// `None` is the original.
    pub(super) fn compare_sides(&self, first: Option<&Scenario>, second: Option<&Scenario>) -> Result<Comparison> {
        let [a, b] = sides(first, second)?.map(|(scenario, is_original)| self.outcome(scenario, is_original));
        let (a, b) = (a?, b?);
        let difference = a.duration.zip(b.duration).map(|(a, b)| b - a);
        let files = a.files.as_ref().zip(b.files.as_ref()).map(|(a, b)| FileChange::between(Some(a), Some(b)));
        let is_checked = a.check.is_some() || b.check.is_some();
        let comparison = Differences {
            files: files.transpose()?,
            checks: is_checked.then(|| Pair { scenario1: a.check.clone(), scenario2: b.check.clone() }),
            files_created: ListComparison::new(&a.files_created, &b.files_created),
            files_modified: ListComparison::new(&a.files_modified, &b.files_modified),
            duration: Durations { scenario1: a.duration, scenario2: b.duration, difference },
            success: Pair { scenario1: a.success, scenario2: b.success },
            errors: Pair { scenario1: a.errors, scenario2: b.errors },
            usage: Pair { scenario1: a.usage, scenario2: b.usage },
            state: changes(&self.timeline.state(a.end)?, &self.timeline.state(b.end)?),
        };
        Ok(Comparison { scenario1: a, scenario2: b, comparison })
    }

    fn side(&self, key: &str) -> Result<Option<Scenario>> {
        if key == ORIGINAL {
            return Ok(None);
        }
        self.find(key)?.map(Some).ok_or_else(|| error!(NotFound, "One or both scenarios not found"))
    }
}

fn sides<'a>(first: Option<&'a Scenario>, second: Option<&'a Scenario>) -> Result<[Side<'a>; 2]> {
    let Some(either) = first.or(second) else {
        bail!(InvalidArgument, "\"{ORIGINAL}\" needs a scenario to be compared with, which gives it its branch point");
    };
    if !first.into_iter().chain(second).all(Scenario::is_finished) {
        bail!(InvalidState, "Both scenarios must be completed");
    }
    Ok([first, second].map(|side| (side.unwrap_or(either), side.is_none())))
}
