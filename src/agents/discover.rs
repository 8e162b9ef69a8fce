//! Finds the runs that agents have made in a project.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::{ADAPTERS, Decoder, Transcript, recognise};
use crate::project;

/// Oldest first, so that a fork comes after the session that it was made from. `root` is the project's.
pub fn project_runs(root: &Path) -> Vec<PathBuf> {
    let mut runs: Vec<_> = ADAPTERS.iter().flat_map(|adapter| adapter.discover(root)).collect();
    ADAPTERS.iter().for_each(|adapter| adapter.drop_repeats(root, &mut runs));
    runs.sort_by_cached_key(|path| (born_at(path), path.clone()));
    runs.dedup();
    runs
}

/// When the file was made, or else last written.
pub fn born_at(path: &Path) -> Option<SystemTime> {
    let file = path.metadata().ok()?;
    file.created().into_iter().chain(file.modified()).min()
}

/// The folder that a variable names.
pub(super) fn folder_in(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable).filter(|folder| !folder.is_empty()).map(PathBuf::from)
}

/// For an agent that names a folder after where it ran. `shop/api` gets the same name as `shop-api`, so the
/// transcript itself decides; the name does only where the transcript was made somewhere else altogether.
pub(super) fn transcripts_under(folders: &Path, root: &Path, name_for: fn(&Path) -> String) -> Vec<PathBuf> {
    let own_name = name_for(root);
    let mut found = Vec::new();
    for folder in fs::read_dir(folders).into_iter().flatten().flatten() {
        let name = folder.file_name().to_string_lossy().into_owned();
        if name.starts_with(own_name.trim_end_matches('-')) {
            let is_from_elsewhere =
                |cwd: &Path| name == own_name && name_for(cwd) != own_name && !cwd.starts_with(root);
            found.extend(transcripts_in(&folder.path(), |cwd| is_in_project(cwd, root) || is_from_elsewhere(cwd)));
        }
    }
    found
}

pub(super) fn is_in_project(cwd: &Path, root: &Path) -> bool {
    cwd == root || cwd.starts_with(root) && project::find_root(cwd) == root
}

/// Those with a message, whose folder is wanted. A subagent's file comes with its parent's.
pub(super) fn transcripts_in(folder: &Path, is_wanted: impl Fn(&Path) -> bool) -> Vec<PathBuf> {
    let files = fs::read_dir(folder).into_iter().flatten().flatten().map(|file| file.path());
    let is_session = |path: &PathBuf| {
        let start = read_until(path, |transcript| !transcript.nodes.is_empty());
        start.is_some_and(|start| start.parent.is_none() && is_wanted(start.cwd.unwrap_or_default().as_ref()))
    };
    files.filter(|path| path.extension().is_some_and(|extension| extension == "jsonl")).filter(is_session).collect()
}

/// The shortest start of a transcript that is enough.
pub(super) fn read_until(path: &Path, is_enough: impl Fn(&Transcript) -> bool) -> Option<Transcript> {
    let mut decoder: Option<Box<dyn Decoder>> = None;
    for line in BufReader::new(File::open(path).ok()?).split(b'\n').map_while(Result::ok) {
        let line = String::from_utf8_lossy(&line);
        let line = line.trim_start_matches('\u{feff}');
        decoder = decoder.or_else(|| recognise(line, path));
        if let Some(decoder) = &mut decoder
            && decoder.line(line, 0).is_ok()
            && let Some(start) = decoder.transcripts().ok()?.into_iter().find(|start| is_enough(start))
        {
            return Some(std::mem::take(start));
        }
    }
    None
}
