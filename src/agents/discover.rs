//! Finds the runs that agents have left on disk. Listing them reads no transcript, so that one which has not changed
//! costs a `stat`.

use std::fs::{self, File, Metadata};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::read::MOST_UNKNOWN_LINES;
use super::{ADAPTERS, Decoder, Transcript, recognise};
use crate::lines::unpacked;
use crate::project;
use crate::time::Time;

/// How far down a run's own folder, or a folder of transcripts, is looked into.
const DEEPEST_FOLDER: usize = 8;

/// Collects what the adapters offer.
pub struct Discovery<'a> {
    /// The project that is asked about, or `None` for all. An adapter may offer other projects' runs too.
    pub root: Option<&'a Path>,
    found: Vec<Found>,
}

/// What may be a run.
#[derive(Debug, Clone)]
pub struct Found {
    /// For [`super::read`].
    pub path: PathBuf,
    /// Changes whenever the run does.
    pub stamp: u64,
    pub bytes: u64,
    pub born: SystemTime,
    /// Where it ran, if that is known without reading it.
    pub cwd: Option<PathBuf>,
    /// It lies in the folder that its agent, by this rule, names after the project.
    name_for: Option<fn(&Path) -> String>,
}

/// The runs in the agents' own folders.
pub fn runs_of(root: Option<&Path>) -> Vec<Found> {
    Discovery::collect(root, |search| ADAPTERS.iter().for_each(|adapter| adapter.discover(search)))
}

/// The runs that only the project leads to.
pub fn runs_inside(root: &Path) -> Vec<Found> {
    Discovery::collect(Some(root), |search| ADAPTERS.iter().for_each(|adapter| adapter.discover_inside(root, search)))
}

/// The transcripts in a folder and those below it.
pub fn transcripts_below(folder: &Path) -> Vec<Found> {
    Discovery::collect(None, |search| search.offer_folder(folder, DEEPEST_FOLDER))
}

impl<'a> Discovery<'a> {
    fn collect(root: Option<&'a Path>, look: impl FnOnce(&mut Self)) -> Vec<Found> {
        let mut search = Self { root, found: Vec::new() };
        look(&mut search);
        search.found
    }

    /// A run that is no file of its own.
    pub fn offer(&mut self, path: PathBuf, stamp: u64, born: Time, cwd: &Path) {
        let born = born.system_time();
        self.found.push(Found { path, stamp, bytes: 0, born, cwd: Some(cwd.into()), name_for: None });
    }

    /// A transcript, whose start tells where it ran.
    pub fn offer_file(&mut self, path: PathBuf) {
        self.found.push(Found::at(path));
    }

    /// A run's folder.
    pub fn offer_run(&mut self, folder: PathBuf, cwd: &Path) {
        self.found.push(Found { cwd: Some(cwd.into()), ..Found::at(folder) });
    }

    /// The transcripts in a folder, and in that many levels below it.
    pub fn offer_folder(&mut self, folder: &Path, levels: usize) {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let path = entry.path();
            if path.extension().is_some_and(|extension| extension == "jsonl") {
                self.offer_file(path);
            } else if levels > 0 && entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                self.offer_folder(&path, levels - 1);
            }
        }
    }

    /// For an agent that names a folder after where it ran.
    pub fn offer_under(&mut self, folders: &Path, name_for: fn(&Path) -> String) {
        let own_name = self.root.map(name_for).unwrap_or_default();
        for folder in fs::read_dir(folders).into_iter().flatten().flatten() {
            let (name, first) = (folder.file_name().to_string_lossy().into_owned(), self.found.len());
            if name.starts_with(own_name.trim_end_matches('-')) {
                self.offer_folder(&folder.path(), 0);
            }
            if name == own_name {
                for found in &mut self.found[first..] {
                    found.name_for = Some(name_for);
                }
            }
        }
    }
}

impl Found {
    /// A file or a folder. What lies in a folder of the same name, such as its subagents, counts as a part of it.
    pub fn at(path: PathBuf) -> Self {
        let own = path.metadata().ok();
        let born = own.as_ref().and_then(birth_of).unwrap_or(UNIX_EPOCH);
        let mut found = Self { path, stamp: 0, bytes: 0, born, cwd: None, name_for: None };
        let is_folder = own.as_ref().is_some_and(Metadata::is_dir);
        if let Some(own) = &own {
            found.count(own);
        }
        let folder = if is_folder { found.path.clone() } else { found.path.with_extension("") };
        found.count_folder(&folder, DEEPEST_FOLDER);
        found
    }

    /// A run of that project as it is now, if it is still there. Only its agent's search finds one inside a database.
    pub fn again(path: PathBuf, root: &Path) -> Option<Self> {
        if path.parent()?.is_file() {
            return runs_of(Some(root)).into_iter().find(|found| found.path == path);
        }
        path.exists().then(|| Self::at(path))
    }

    /// When it was last written, or else when it began.
    pub fn changed(&self) -> SystemTime {
        self.path.metadata().and_then(|file| file.modified()).unwrap_or(self.born)
    }

    fn count(&mut self, file: &Metadata) {
        let written = file.modified().map_or(0, |time| time.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos());
        // A sum, since a folder lists its files in any order.
        self.stamp = self.stamp.wrapping_add(xxh3_64_with_seed(&written.to_le_bytes(), file.len()));
        self.bytes += file.len();
    }

    fn count_folder(&mut self, folder: &Path, levels: usize) {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            match entry.metadata() {
                Ok(inner) if inner.is_dir() && levels > 0 => self.count_folder(&entry.path(), levels - 1),
                Ok(file) => self.count(&file),
                Err(_) => {}
            }
        }
    }

    /// Where it ran. `None` for a file without a message, and for a subagent's, which comes with its parent's.
    pub fn folder(&self) -> Option<PathBuf> {
        self.cwd.clone().or_else(|| {
            let start = read_until(&self.path, |start| !start.nodes.is_empty())?;
            (start.parent.is_none() && !start.is_scratch).then(|| start.cwd.unwrap_or_default().into())
        })
    }

    /// `shop/api` gets the same folder name as `shop-api`, so the transcript itself decides. The name does only where
    /// the transcript was made somewhere else altogether.
    pub fn is_of_project(&self, root: &Path) -> bool {
        let Some(cwd) = self.folder() else { return false };
        if cwd.starts_with(root) {
            return cwd == root || project::find_root(&cwd) == root;
        }
        self.name_for.is_some_and(|name_for| name_for(&cwd) != name_for(root))
    }
}

/// When the file was made, or else last written.
pub fn born_at(path: &Path) -> Option<SystemTime> {
    birth_of(&path.metadata().ok()?)
}

fn birth_of(file: &Metadata) -> Option<SystemTime> {
    file.created().into_iter().chain(file.modified()).min()
}

/// The folder that a variable names.
pub(super) fn folder_in(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable).filter(|folder| !folder.is_empty()).map(PathBuf::from)
}

/// The shortest start of a transcript that is enough.
pub(super) fn read_until(path: &Path, is_enough: impl Fn(&Transcript) -> bool) -> Option<Transcript> {
    let mut decoder: Option<Box<dyn Decoder>> = None;
    // Opening a pipe would wait for a writer.
    let file = File::open(Some(path).filter(|path| path.is_file())?).ok()?;
    for (number, line) in BufReader::new(unpacked(file, path).ok()?).split(b'\n').map_while(Result::ok).enumerate() {
        let line = String::from_utf8_lossy(&line);
        let line = line.trim_start_matches('\u{feff}');
        decoder = decoder.or_else(|| recognise(line, path));
        if decoder.is_none() && number >= MOST_UNKNOWN_LINES {
            break;
        }
        if let Some(decoder) = &mut decoder
            && decoder.line(line, 0).is_ok()
            && let Some(start) = decoder.transcripts().ok()?.into_iter().find(|start| is_enough(start))
        {
            return Some(std::mem::take(start));
        }
    }
    None
}
