//! A throwaway copy of a workspace as it was at a snapshot, with what is needed to build it.

mod extras;
mod lease;
mod links;
mod python;
mod relocation;
mod repository;
mod reuse;
mod unsaved;

use std::collections::HashSet;
use std::env;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rayon::prelude::*;

pub use lease::Lease;
pub use relocation::Relocation;
pub use repository::{repository_marks, unpack_commits};
pub use reuse::Reusable;

use self::repository::{Lender, Moment};
use self::reuse::Kept;
use super::git::{self, OUTER_VARIABLES};
use super::rewrite::create_all;
use super::{Entry, FILES_A_THREAD, Files, RelativePath, Skipped, mark_as_copy};
use crate::process::{Fence, Job, Mode, Program};
use crate::project::Repository;
use crate::store::Store;
use crate::{IoContext, Result, bail, platform};

const PREFIX: &str = "retread-scratch-";
const FOLDERS_A_THREAD: usize = 16;
const LEASE: &str = ".retread-lease";
/// Variables through which tools would find the real workspace. Each holds a path or a list of them.
const PATH_VARIABLES: [&str; 9] = [
    "PATH",
    "NODE_PATH",
    "PYTHONPATH",
    "VIRTUAL_ENV",
    "CARGO_TARGET_DIR",
    "CLAUDE_PROJECT_DIR",
    "INIT_CWD",
    "npm_config_local_prefix",
    "npm_package_json",
];

/// Dropping it removes the copy.
pub struct Scratch {
    home: Home,
    root: PathBuf,
    workspace: PathBuf,
    /// What the real workspace has beside its saved files, and the copy lacks.
    pub left_out: Vec<Skipped>,
    /// Large folders that are the same at every snapshot: dependencies.
    bulk: Vec<PathBuf>,
    /// The snapshot's own, a folder before what it holds.
    saved: Vec<(RelativePath, Entry)>,
    /// The ignored paths that were set aside at the time.
    set_aside: HashSet<RelativePath>,
    repository: Option<Lender>,
    first_commit: Option<String>,
    /// Since the epoch.
    filled_at: Duration,
    /// Python environments that are not the copy's own, and may import the real workspace.
    environments: Vec<PathBuf>,
    /// Keeps the copy's jobs from changing the real workspace.
    fence: Option<Fence>,
    /// The variables that hold the store's password, as its jobs get them.
    without_password: Vec<(String, Option<String>)>,
}

/// A private folder that holds the copy and the files that go with it.
struct Home {
    path: PathBuf,
    lease: Option<Lease>,
}

impl Scratch {
    /// `moment` is the snapshot of the real workspace that tells its past from its future. It is `files` itself,
    /// unless those come from another copy.
    pub fn create(store: &Store, files: &Files, moment: &Files, fence: Option<Fence>) -> Result<Self> {
        let workspace = files.workspace(store);
        let home = Home::create(&workspace)?;
        // Tools name things after their folder.
        let root = home.path.join(workspace.file_name().unwrap_or(OsStr::new("workspace")));
        fs::create_dir(&root).cannot("create", &root)?;
        let mut scratch = Self {
            repository: Lender::at(&workspace),
            first_commit: moment.git_head().map(|head| head.commit.clone()),
            filled_at: Duration::ZERO,
            home,
            root,
            workspace,
            left_out: Vec::new(),
            bulk: Vec::new(),
            saved: Vec::new(),
            set_aside: HashSet::new(),
            environments: Vec::new(),
            fence,
            without_password: store.address().map(|address| address.secret_variables()).unwrap_or_default(),
        };
        scratch.saved = files.tree.entries()?;
        scratch.fill(store, files, moment, &Kept::default()).map(|()| scratch)
    }

    fn fill(&mut self, store: &Store, files: &Files, moment: &Files, kept: &Kept) -> Result<()> {
        platform::note_open_files();
        let index = moment.git_index().map(|hash| store.read(|db| db.blob(&hash))).transpose()?;
        let then = Moment { time: moment.taken_at(), head: moment.git_head(), index };
        let missing = self.saved.iter().enumerate().filter(|(position, _)| !kept.entries.contains_key(position));
        let missing = Vec::from_iter(missing.map(|(_, entry)| entry));
        let (added, lent) = rayon::join(
            || create_all(store, &self.root, &missing).and_then(|()| extras::add(self, store, files, moment, kept)),
            || self.repository.as_ref().map_or(Ok(()), |repository| repository.lend(&self.root, then)),
        );
        let mut added = added?;
        // git would take such a file for changed, and a checkout would write it anew for all to read.
        let is_private = |entry: &Entry| matches!(entry, Entry::File { mode, .. } if mode & 0o004 == 0);
        if self.repository.is_some() && lent.is_ok() && self.saved.iter().any(|(_, entry)| is_private(entry)) {
            git::run(&self.root, &["update-index", "-q", "--refresh"]).ok();
        }
        extras::add_set_aside(store, &self.root, moment, &mut added.left_out)?;
        self.set_aside = moment.all_set_aside().map(|(path, _)| path.clone()).collect();
        added.left_out.extend(lent.err().map(|cause| extras::left(Path::new(".git"), &cause.to_string())));
        self.environments = python::not_copied(&self.workspace, &self.saved);
        let original_targets = links::repoint_saved(self, &mut added.left_out)?;
        let private = files.skipped().iter().filter(|it| it.reason == super::files::STAYS_ON_ITS_HOST);
        added.left_out.extend(private.filter(|it| !self.root.join(&it.path).exists()).cloned());
        added.left_out.sort_by(|a, b| a.path.cmp(&b.path));
        (self.left_out, self.bulk) = (added.left_out, added.bulk);
        self.filled_at = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        mark_as_copy(&self.root, &self.workspace, files, original_targets)
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The folder that it is a copy of.
    pub fn workspace(&self) -> &Path {
        &self.workspace
    }

    /// A place for a file that goes with the copy and is no part of it.
    pub fn beside(&self, name: &str) -> PathBuf {
        self.home.path.join(format!(".retread-{name}"))
    }

    /// The copy's counterpart of a path in the workspace.
    pub fn counterpart(&self, path: &Path) -> Option<PathBuf> {
        Some(self.root.join(path.strip_prefix(&self.workspace).ok()?).components().collect())
    }

    pub fn paths_back(&self) -> Relocation {
        Relocation::new([(self.root(), self.workspace())])
    }

    /// The counterpart of `cwd`, which is made if need be, or else the copy's root.
    pub fn folder_for(&self, cwd: &Path) -> PathBuf {
        self.counterpart(cwd).filter(|folder| fs::create_dir_all(folder).is_ok()).unwrap_or_else(|| self.root.clone())
    }

    /// A job in the folder for `cwd`.
    pub fn job(&self, program: Program, cwd: &Path, input: String) -> Job {
        let cwd = self.folder_for(cwd);
        let mut job = Job::new(program, &cwd);
        OUTER_VARIABLES.into_iter().fold(&mut job, Job::env_remove).env("PWD", cwd).env_remove("OLDPWD");
        for (name, value) in PATH_VARIABLES.into_iter().filter_map(|name| Some((name, env::var_os(name)?))) {
            // A tool that the copy lacks is still wanted.
            let is_found = |moved: &PathBuf| name != "PATH" || moved.exists();
            let paths = env::split_paths(&value).map(|path| self.counterpart(&path).filter(is_found).unwrap_or(path));
            if let Ok(joined) = env::join_paths(paths) {
                job.env(name, joined);
            }
        }
        for (name, value) in &self.without_password {
            match value {
                Some(value) => job.env(name, value),
                None => job.env_remove(name),
            };
        }
        let imported = python::imported_folders(&self.environments).filter_map(|folder| self.counterpart(&folder));
        python::put_first(&mut job, imported.collect());
        job.mode = Mode::Background { input, fence: self.fence.clone() };
        job
    }

    /// A pack of the commits that were made here, if any were.
    pub fn pack_own_commits(&self) -> Option<Vec<u8>> {
        repository::pack_since(&self.root, self.first_commit.as_ref()?)
    }
}

/// What keeps a child from changing the workspace and its repository, but not the store. `None` if nothing here can.
pub fn fence_around(workspace: &Path, store: &Store) -> Option<Fence> {
    let repository = Repository::around(workspace).and_then(|it| dunce::canonicalize(it.common).ok());
    let outside = repository.filter(|folder| !folder.starts_with(workspace));
    let read_only = Vec::from_iter([dunce::canonicalize(workspace).ok()?].into_iter().chain(outside));
    let store = store.dir().and_then(|dir| dunce::canonicalize(dir).ok());
    let writable = Vec::from_iter(store.filter(|dir| read_only.iter().any(|folder| dir.starts_with(folder))));
    let is_open_anyway = writable.iter().any(|dir| read_only.contains(dir));
    (!is_open_anyway && platform::can_fence()).then_some(Fence { read_only, writable })
}

impl Home {
    fn create(workspace: &Path) -> Result<Self> {
        let temporary = env::temp_dir();
        let temporary = dunce::canonicalize(&temporary).cannot("read", &temporary)?;
        if temporary.starts_with(workspace) {
            bail!(
                UnsafePath,
                "The folder for temporary files, {}, is inside the workspace",
                temporary.display(),
                hint = "Set TMPDIR to a folder outside it"
            );
        }
        remove_abandoned(&temporary);
        let made = tempfile::Builder::new().prefix(PREFIX).tempdir_in(&temporary).cannot("write to", &temporary)?;
        let mut home = Self { path: made.keep(), lease: None };
        platform::make_folder_private(&home.path).cannot("create", &home.path)?;
        home.lease = Some(Lease::take(home.path.join(LEASE))?);
        Ok(home)
    }
}

impl Drop for Home {
    fn drop(&mut self) {
        empty_but_for_lease(&self.path);
        self.lease = None;
        fs::remove_dir(&self.path).ok();
    }
}

/// Copies whose process was killed before it could remove them.
fn remove_abandoned(temporary: &Path) {
    for entry in fs::read_dir(temporary).into_iter().flatten().flatten() {
        let is_ours = entry.file_name().to_string_lossy().starts_with(PREFIX) && is_folder(&entry);
        let lease = entry.path().join(LEASE);
        if is_ours && lease.exists() && !Lease::is_held(&lease) {
            empty_but_for_lease(&entry.path());
            fs::remove_dir_all(entry.path()).ok();
        }
    }
}

/// The lease goes last, so that a removal that is cut short is finished by the next copy's maker.
fn empty_but_for_lease(home: &Path) {
    for entry in fs::read_dir(home).into_iter().flatten().flatten().filter(|entry| entry.file_name() != LEASE) {
        remove_entry(&entry);
    }
}

fn remove_entry(entry: &fs::DirEntry) {
    if is_folder(entry) { remove_folder(&entry.path()) } else { _ = fs::remove_file(entry.path()) }
}

/// On all cores, a level at a time. No link is followed.
fn remove_folder(path: &Path) {
    let remove_files = |folder: &PathBuf| {
        // Some tools make their folders read-only.
        platform::set_mode(folder, 0o700).ok();
        let (folders, files): (Vec<_>, Vec<_>) =
            fs::read_dir(folder).into_iter().flatten().flatten().partition(is_folder);
        files.iter().for_each(|file| _ = fs::remove_file(file.path()));
        folders.into_iter().map(|inner| inner.path())
    };
    let is_real = fs::symlink_metadata(path).is_ok_and(|metadata| metadata.is_dir());
    let mut level = Vec::from_iter(is_real.then(|| path.to_owned()));
    while !level.is_empty() {
        level = level.par_iter().with_min_len(FOLDERS_A_THREAD).flat_map_iter(remove_files).collect();
    }
    fs::remove_dir_all(path).ok();
}

/// A link to a folder is none.
fn is_folder(entry: &fs::DirEntry) -> bool {
    entry.file_type().is_ok_and(|kind| kind.is_dir())
}
