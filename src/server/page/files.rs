//! The files at a step, and one file's diff or blame.

use std::collections::HashSet;
use std::path::Path;

use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::diff::{Diff, LINE_BYTES};
use super::{Row, Viewer, clip};
use crate::questions::{BlamedLine, blame_file};
use crate::store::{Checkpoint, Reader};
use crate::view::{self, text_diff};
use crate::workspace::{ChangeKind, FileChange, FileDiff, Files, RelativePath, StepFiles};
use crate::{Code, Result};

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
    changed: Vec<FileRow>,
    others: Vec<FileRow>,
    omitted: usize,
}

#[derive(Serialize, TS)]
pub struct FileRow {
    path: RelativePath,
    change: Option<ChangeKind>,
}

#[derive(Serialize, TS)]
#[serde(tag = "type", rename_all = "lowercase")]
pub enum FileView {
    Diff { diff: Diff },
    Blame { stretches: Vec<Stretch>, omitted: usize },
    Note { text: String },
}

/// Neighbouring lines that one step wrote.
#[derive(Serialize, TS)]
pub struct Stretch {
    origin: Row,
    first: usize,
    lines: Vec<String>,
}

impl From<FileChange> for FileRow {
    fn from(FileChange { path, change, .. }: FileChange) -> Self {
        Self { path, change: Some(change) }
    }
}

impl Viewer {
    pub fn file(&self, OfFile { session, branch, step, path, blame }: OfFile) -> Result<FileView> {
        let id = self.timeline(&session, &branch, Some(step))?.current_id()?;
        if !blame {
            return self.store().read(|db| diff_among(db, changes_of(db, &db.checkpoint(id)?)?, &path));
        }
        let lines = match blame_file(self.store(), id, Path::new(&path), None) {
            // Stepping to before a file existed is no failure, and nor is a binary file.
            Err(error) if matches!(error.code, Code::NotFound | Code::InvalidArgument) => {
                return Ok(FileView::Note { text: error.to_string() });
            }
            lines => lines?,
        };
        let (shown, rest) = lines.split_at(lines.len().min(MOST_LINES));
        let stretches = self.store().read(|db| {
            shown.chunk_by(|a, b| a.checkpoint_id == b.checkpoint_id).map(|lines| stretch(db, lines)).collect()
        })?;
        Ok(FileView::Blame { stretches, omitted: rest.len() })
    }
}

fn stretch(db: &Reader, lines: &[BlamedLine]) -> Result<Stretch> {
    let mut origin = Row::from(&db.checkpoint(lines[0].checkpoint_id)?);
    if lines[0].is_from_start {
        (origin.summary, origin.mark) = ("In the first snapshot".into(), None);
    }
    Ok(Stretch { origin, first: lines[0].line, lines: lines.iter().map(|line| clip(&line.text, LINE_BYTES)).collect() })
}

fn changes_of(db: &Reader, checkpoint: &Checkpoint) -> Result<Vec<FileChange>> {
    Ok(match StepFiles::of(db, checkpoint)? {
        StepFiles::Changed(changes) => changes,
        StepFiles::NoSnapshot | StepFiles::First => Vec::new(),
    })
}

pub fn list(db: &Reader, checkpoint: &Checkpoint) -> Result<FileList> {
    let Some(files) = Files::at(db, checkpoint.id)? else { return Ok(FileList::default()) };
    let changed = changes_of(db, checkpoint)?;
    let paths: HashSet<_> = changed.iter().map(|change| change.path.as_str()).collect();
    let mut others = files.tree.entries()?;
    others.retain(|(path, entry)| !entry.is_folder() && !paths.contains(path.as_str()));
    Ok(FileList {
        has_snapshot: true,
        omitted: changed.len().saturating_sub(MOST_FILES) + others.len().saturating_sub(MOST_FILES),
        changed: changed.into_iter().take(MOST_FILES).map(FileRow::from).collect(),
        others: others.into_iter().take(MOST_FILES).map(|(path, _)| FileRow { path, change: None }).collect(),
    })
}

pub fn diff_among(db: &Reader, changes: Vec<FileChange>, path: &str) -> Result<FileView> {
    let Some(change) = changes.into_iter().find(|change| change.path.as_str() == path) else {
        return Ok(FileView::Note { text: format!("{path} did not change") });
    };
    let file = FileDiff::load(db, change)?;
    Ok(match file.texts() {
        Some([old, new]) => FileView::Diff { diff: Diff::new(text_diff::rows(&old, &new), MOST_LINES) },
        None => {
            let lines: Vec<_> = view::files::diff(&file, MOST_LINES).iter().map(|line| line.render(false)).collect();
            FileView::Note { text: lines.join(": ") }
        }
    })
}
