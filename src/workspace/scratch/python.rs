//! Python environments, which import a project that is installed as editable by its absolute path.
//!
//! The copy's own have that path rewritten. Those outside the workspace, or among its saved files, cannot.

use std::env;
use std::fs;
use std::path::{Path, PathBuf};

use crate::process::Job;
use crate::workspace::{Entry, RelativePath};

const MARK: &str = "pyvenv.cfg";

pub(super) fn is_environment(folder: &Path) -> bool {
    folder.join(MARK).exists()
}

/// The active environments outside the workspace, and those that the snapshot holds.
pub(super) fn not_copied(workspace: &Path, saved: &[(RelativePath, Entry)]) -> Vec<PathBuf> {
    let active = ["VIRTUAL_ENV", "CONDA_PREFIX"].into_iter().filter_map(env::var_os).map(PathBuf::from);
    let marks = saved.iter().filter(|(path, _)| Path::new(path.as_str()).ends_with(MARK));
    let saved = marks.map(|(path, _)| path.under(workspace).with_file_name(""));
    active.filter(|folder| !folder.starts_with(workspace)).chain(saved).collect()
}

/// What their `.pth` files add to the places that Python imports from.
pub(super) fn imported_folders(environments: &[PathBuf]) -> impl Iterator<Item = PathBuf> {
    let inside = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let libraries = environments.iter().flat_map(move |it| inside(it.join("lib")).chain([it.join("Lib")]));
    let installed = libraries.flat_map(move |library| inside(library.join("site-packages")));
    let lists = installed.filter(|file| file.extension().is_some_and(|it| it == "pth")).flat_map(fs::read_to_string);
    lists.flat_map(|list| Vec::from_iter(list.lines().map(PathBuf::from)))
}

/// `PYTHONPATH` is searched before what an environment adds.
pub(super) fn put_first(job: &mut Job, mut folders: Vec<PathBuf>) {
    if folders.is_empty() {
        return;
    }
    folders.extend(job.variable("PYTHONPATH").iter().flat_map(env::split_paths));
    if let Ok(joined) = env::join_paths(folders) {
        job.env("PYTHONPATH", joined);
    }
}
