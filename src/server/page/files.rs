//! The files at a step, and one file's diff or blame.

use std::path::Path;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::diff::{Diff, LINE_BYTES};
use super::image::Image;
use super::{Row, Viewer, clip};
use crate::ops::{questions, show};
use crate::questions::BlamedLine;
use crate::timeline::{Timeline, short_id};
use crate::view::{self, text_diff};
use crate::workspace::{ChangeKind, FileChange, Grade, RelativePath};
use crate::{Code, Result, rebuild};

pub const MOST_FILES: usize = 200;
const MOST_LINES: usize = 5000;

#[derive(Deserialize)]
pub struct OfFile {
    session: String,
    branch: String,
    step: usize,
    path: String,
    blame: bool,
}

#[derive(Default, Serialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct FileList {
    has_snapshot: bool,
    is_rebuilt: bool,
    changed: Vec<FileRow>,
    /// The paths among them that the agent did not change.
    by_others: Vec<String>,
    note: Option<String>,
    others: Vec<FileRow>,
    omitted: usize,
}

#[derive(Serialize, TS)]
pub struct FileRow {
    pub path: RelativePath,
    change: Option<ChangeKind>,
    /// If it was rebuilt.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    grade: Option<Grade>,
    #[serde(rename = "isDisputed", skip_serializing_if = "std::ops::Not::not")]
    #[ts(as = "Option<_>", optional)]
    is_disputed: bool,
}

#[derive(Serialize, TS)]
#[serde(tag = "type", rename_all = "lowercase", rename_all_fields = "camelCase")]
pub enum FileView {
    Diff {
        diff: Diff,
        /// Only the edited text is known, or only what the file held afterwards.
        is_partial: bool,
    },
    Blame {
        stretches: Vec<Stretch>,
        omitted: usize,
    },
    /// A picture before and after. A side on which there is none is left out.
    Images {
        images: Vec<Image>,
    },
    Note {
        text: String,
    },
}

/// Neighbouring lines that one step wrote.
#[derive(Serialize, TS)]
pub struct Stretch {
    origin: Row,
    grade: Option<Grade>,
    first: usize,
    lines: Vec<String>,
}

impl From<FileChange> for FileRow {
    fn from(FileChange { path, change, grade, is_disputed, .. }: FileChange) -> Self {
        Self { path, change: Some(change), grade, is_disputed }
    }
}

impl Viewer {
    pub fn file(&self, OfFile { session, branch, step, path, blame }: OfFile) -> Result<FileView> {
        let timeline = self.timeline_at(&session, &branch, step)?;
        if !blame {
            return self.diff_among(show::changed_files(&timeline)?, &path);
        }
        let (lines, steps) = match questions::blame(&timeline, Path::new(&path), None) {
            // Stepping to before a file existed is no failure, and nor is a binary file.
            Err(error) if matches!(error.code, Code::NotFound | Code::InvalidArgument) => {
                return Ok(FileView::Note { text: error.to_string() });
            }
            blamed => blamed?,
        };
        let (shown, rest) = lines.split_at(lines.len().min(MOST_LINES));
        let stretches = shown.chunk_by(|a, b| a.has_writer_of(b) && a.grade == b.grade);
        let stretches = stretches.map(|lines| stretch(lines, &steps)).collect();
        Ok(FileView::Blame { stretches, omitted: rest.len() })
    }

    pub(super) fn diff_among(&self, changes: Vec<FileChange>, path: &str) -> Result<FileView> {
        let Some(file) = show::file_diff(self.store(), changes, path)? else {
            return Ok(FileView::Note { text: format!("{path} did not change") });
        };
        let images = Vec::from_iter([&file.before, &file.after].into_iter().filter_map(|bytes| Image::of(bytes)));
        if !images.is_empty() {
            return Ok(FileView::Images { images });
        }
        Ok(match file.texts() {
            Some([old, new]) => FileView::Diff {
                diff: Diff::new(text_diff::rows(&old, &new), MOST_LINES),
                is_partial: file.change.is_one_sided(),
            },
            None => FileView::Note {
                text: view::files::diff(&file, MOST_LINES).iter().map(|line| line.render(false)).join(": "),
            },
        })
    }
}

fn stretch(lines: &[BlamedLine], steps: &questions::Steps) -> Stretch {
    let mut origin = Row::from(steps[&lines[0].checkpoint_id].clone());
    if let Some((session, source)) = lines[0].source_session.as_ref().zip(lines[0].source_id) {
        (origin.summary, origin.mark) = (format!("Session {}: {}", short_id(session), steps[&source].summary), None);
    }
    if lines[0].is_from_start {
        let start =
            if lines[0].grade.is_some() { "There when the run first shows it" } else { "In the first snapshot" };
        (origin.summary, origin.mark) = (start.into(), None);
    } else if lines[0].is_disputed {
        origin.summary = format!("You, or {}", origin.summary);
    } else if lines[0].is_by_person {
        (origin.summary, origin.mark) = ("Your own edits, before this step".into(), None);
    } else if lines[0].is_between_tools {
        (origin.summary, origin.mark) = ("You or another program, before this step".into(), None);
    }
    Stretch {
        origin,
        grade: lines[0].grade,
        first: lines[0].line,
        lines: lines.iter().map(|line| clip(&line.text, LINE_BYTES)).collect(),
    }
}

pub fn list(timeline: &Timeline) -> Result<FileList> {
    let changed = show::changed_files(timeline)?;
    let Some(others) = show::other_files(timeline, &changed)? else { return Ok(FileList::default()) };
    let files = rebuild::required_at(&timeline.store, timeline.current_id()?)?;
    let unchanged = |path| FileRow {
        grade: Some(files.grade(&path)).filter(|it| *it != Grade::Recorded),
        path,
        change: None,
        is_disputed: false,
    };
    Ok(FileList {
        has_snapshot: true,
        is_rebuilt: files.past().is_some(),
        note: view::files::suspects_note(&files.suspects()),
        omitted: changed.len().saturating_sub(MOST_FILES) + others.len().saturating_sub(MOST_FILES),
        by_others: show::by_others(timeline, &changed)?.into_iter().take(MOST_FILES).collect(),
        changed: changed.into_iter().take(MOST_FILES).map(FileRow::from).collect(),
        others: others.into_iter().take(MOST_FILES).map(unchanged).collect(),
    })
}
