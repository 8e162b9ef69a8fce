//! Two outcomes side by side.

use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::Viewer;
use super::files::{FileRow, FileView, MOST_FILES};
use super::tree::brief;
use crate::Result;
use crate::store::MAIN;
use crate::value::Change;
use crate::view::Line;
use crate::view::comparison::{analysis, decision, figures, verdict};
use crate::view::files::at_most;
use crate::whatif::{self, Outcome, WhatIf};

const MOST_DIFFERENCES: usize = 50;
const MOST_PATHS: usize = 8;

#[derive(Deserialize)]
pub struct Pair {
    session: String,
    a: String,
    b: String,
}

#[derive(Deserialize)]
pub struct OfFile {
    #[serde(flatten)]
    pair: Pair,
    path: String,
}

/// A label, and what each side has under it.
type Paired = (String, Option<String>, Option<String>);

#[derive(Serialize, TS)]
pub struct Comparison {
    sides: [Side; 2],
    figures: Vec<Paired>,
    analysis: Vec<String>,
    state: Vec<Paired>,
    omitted: usize,
    files: Vec<FileRow>,
}

#[derive(Serialize, TS)]
struct Side {
    branch: String,
    fork: usize,
    end: usize,
    decision: String,
    success: Option<bool>,
    verdict: String,
}

impl Viewer {
    pub fn comparison(&self, pair: Pair) -> Result<Comparison> {
        let compared = self.compare(&pair)?;
        let (a, b, state) = (&compared.scenario1, &compared.scenario2, &compared.comparison.state);
        let difference = |Change { path, before, after }: &Change| {
            (path.to_string(), before.as_ref().map(brief), after.as_ref().map(brief))
        };
        let files = compared.comparison.files.as_deref().unwrap_or_default();
        Ok(Comparison {
            sides: [side(a), side(b)],
            figures: paired(all_figures(a), all_figures(b)),
            analysis: analysis(&compared),
            state: state.iter().take(MOST_DIFFERENCES).map(difference).collect(),
            omitted: state.len().saturating_sub(MOST_DIFFERENCES),
            files: files.iter().take(MOST_FILES).cloned().map(FileRow::from).collect(),
        })
    }

    pub fn compared_file(&self, OfFile { pair, path }: OfFile) -> Result<FileView> {
        let changes = self.compare(&pair)?.comparison.files.unwrap_or_default();
        self.diff_among(changes, &path)
    }

    fn compare(&self, Pair { session, a, b }: &Pair) -> Result<whatif::Comparison> {
        WhatIf { timeline: &self.timeline(session, MAIN, None)? }.compare(a, b)
    }
}

fn side(outcome: &Outcome) -> Side {
    Side {
        branch: outcome.branch.clone(),
        fork: outcome.fork.index(),
        end: outcome.end.index(),
        decision: decision(outcome),
        success: outcome.success,
        verdict: verdict(outcome),
    }
}

fn all_figures(outcome: &Outcome) -> Vec<(String, String)> {
    let lists = [
        ("Files created", &outcome.files_created),
        ("Files modified", &outcome.files_modified),
        ("Files deleted", &outcome.files_deleted),
    ];
    let lists = lists.into_iter().filter(|(_, paths)| !paths.is_empty());
    figures(outcome).into_iter().chain(lists.map(|(label, paths)| (label.into(), some_of(paths)))).collect()
}

fn some_of(paths: &[String]) -> String {
    let lines = at_most(MOST_PATHS, paths.iter().map(Line::plain));
    lines.iter().map(|line| line.render(false)).collect::<Vec<_>>().join("\n")
}

/// Each label of either side once, in the first side's order.
fn paired(first: Vec<(String, String)>, second: Vec<(String, String)>) -> Vec<Paired> {
    let mut rows: Vec<Paired> = first.into_iter().map(|(label, text)| (label, Some(text), None)).collect();
    for (label, text) in second {
        match rows.iter_mut().find(|row| row.0 == label) {
            Some(row) => row.2 = Some(text),
            None => rows.push((label, None, Some(text))),
        }
    }
    rows
}
