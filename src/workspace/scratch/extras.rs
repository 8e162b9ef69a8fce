//! What a snapshot leaves out and a build needs, taken from the real workspace without letting its future in.

use std::fs::{self, DirEntry, File, Metadata};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::reuse::Kept;
use super::{Relocation, Scratch, links, remove_entry, repository};
use crate::store::{self, Store};
use crate::time::Time;
use crate::workspace::{Files, RelativePath, Skipped};
use crate::{Code, Error, Result, platform};

/// Where the snapshot lacks them, these are copied whatever their age.
const DEPENDENCIES: [&str; 8] =
    ["node_modules", "bower_components", "jspm_packages", ".yarn", ".venv", "venv", "vendor", "Pods"];
/// Tools keep build output under these names among the dependencies.
const CACHES: [&str; 3] = [".cache", ".vite", ".tmp"];
const LONGEST_LAUNCHER: u64 = 64 << 10;
const CHANGED: &str = "changed after the checkpoint";

/// What a folder of the real workspace is to the copy.
#[derive(Clone, Copy, PartialEq)]
enum Part {
    /// The snapshot has it, and only what it ignored there is wanted.
    Saved,
    Ignored,
    Dependencies,
    Repository,
    /// An earlier filling of the copy has left it whole, but for its caches.
    Kept,
}

struct Copier<'a> {
    scratch: &'a Scratch,
    files: &'a Files,
    kept: &'a Kept,
    cutoff: Time,
    store: Option<PathBuf>,
    paths: Relocation,
}

#[derive(Default)]
pub(super) struct Added {
    pub left_out: Vec<Skipped>,
    pub bulk: Vec<PathBuf>,
}

enum Next {
    Done,
    Enter(PathBuf, Part),
    LeftOut(Skipped),
}

pub(super) fn add(scratch: &Scratch, store: &Store, files: &Files, moment: &Files, kept: &Kept) -> Result<Added> {
    let copier = Copier {
        scratch,
        files,
        kept,
        cutoff: moment.taken_at(),
        store: store.dir().and_then(|dir| dir.canonicalize().ok()),
        paths: Relocation::new([(scratch.workspace(), scratch.root())]),
    };
    let (mut level, mut added, mut repositories) = (vec![(PathBuf::new(), Part::Saved)], Added::default(), Vec::new());
    while !level.is_empty() {
        let found: Vec<_> =
            level.par_iter().map(|(folder, part)| copier.folder(folder, *part)).collect::<Result<_>>()?;
        for ((_, around), found) in std::mem::take(&mut level).into_iter().zip(found) {
            for next in found {
                match next {
                    Next::Done => {}
                    Next::LeftOut(left) => added.left_out.push(left),
                    Next::Enter(folder, part) => {
                        let is_dependencies = matches!(part, Part::Dependencies | Part::Kept) && around != part;
                        added
                            .bulk
                            .extend((is_dependencies || folder.ends_with(".git/objects")).then(|| folder.clone()));
                        repositories.extend(folder.ends_with(".git").then(|| folder.clone()));
                        level.push((folder, part));
                    }
                }
            }
        }
    }
    let not_put_back = |git: PathBuf| Some(left(&git, &repository::put_back(scratch, &git, moment).err()?));
    added.left_out.extend(repositories.into_iter().filter_map(not_put_back));
    Ok(added)
}

pub(super) fn is_cache(path: &Path) -> bool {
    CACHES.iter().any(|name| path.ends_with(name)) && path.with_file_name("").ends_with("node_modules")
}

fn left(path: &Path, reason: &str) -> Skipped {
    Skipped { path: slashed(path), reason: reason.into() }
}

fn slashed(path: &Path) -> String {
    path.iter().map(|name| name.to_string_lossy()).collect::<Vec<_>>().join("/")
}

pub(super) fn has_changed_since(metadata: &Metadata, time: Time) -> bool {
    platform::changed_at(metadata).as_millis() as i64 > time.millis()
}

impl Copier<'_> {
    fn folder(&self, folder: &Path, part: Part) -> Result<Vec<Next>> {
        let entries: Vec<_> = match fs::read_dir(self.scratch.workspace.join(folder)) {
            Ok(entries) => entries.flatten().collect(),
            Err(cause) => return Ok(vec![self.failed(folder, &cause)?]),
        };
        let copy = |entry: &DirEntry| {
            let path = folder.join(entry.file_name());
            self.entry(entry, &path, part).or_else(|cause| self.failed(&path, &cause))
        };
        entries.par_iter().with_min_len(32).map(copy).collect()
    }

    /// What cannot be read is named. A full disk would leave out everything.
    fn failed(&self, path: &Path, cause: &io::Error) -> Result<Next> {
        match Error::io("write", &self.scratch.root.join(path), cause) {
            full if full.code == Code::DiskFull => Err(full),
            _ if cause.kind() == ErrorKind::NotFound => Ok(Next::Done),
            _ => Ok(Next::LeftOut(left(path, &cause.to_string()))),
        }
    }

    fn entry(&self, entry: &DirEntry, path: &Path, around: Part) -> io::Result<Next> {
        let (from, to, name) = (entry.path(), self.scratch.root.join(path), entry.file_name());
        let (name, kind) = (name.to_string_lossy(), entry.file_type()?);
        if name.starts_with(store::FILE_NAME) || self.store.as_ref() == Some(&from) {
            return Ok(Next::Done);
        }
        if around == Part::Saved
            && let Ok(saved) = fs::symlink_metadata(&to)
        {
            return Ok(if saved.is_dir() && kind.is_dir() {
                Next::Enter(path.into(), Part::Saved)
            } else {
                Next::Done
            });
        }
        let part = match around {
            Part::Kept if !is_cache(path) => return Ok(Next::Done),
            Part::Repository if repository::is_left_behind(path, kind.is_symlink()) => return Ok(Next::Done),
            Part::Repository => Part::Repository,
            _ if name == ".git" && kind.is_dir() => Part::Repository,
            _ if name == ".git" => return Ok(Next::LeftOut(left(path, "it points to the real repository"))),
            Part::Saved if !self.was_unseen(path, kind.is_dir()) => return Ok(Next::Done),
            Part::Dependencies | Part::Kept if is_cache(path) => Part::Ignored,
            Part::Dependencies => Part::Dependencies,
            _ if DEPENDENCIES.contains(&&*name) => Part::Dependencies,
            _ => Part::Ignored,
        };
        let metadata = entry.metadata()?;
        if part == Part::Ignored && self.is_from_the_future(&metadata) {
            return Ok(Next::LeftOut(left(path, CHANGED)));
        }
        if let Some(kept) = self.kept.folders.get(path).filter(|_| kind.is_dir()) {
            fs::rename(kept, &to)?;
            fs::read_dir(&to)?.flatten().filter(|entry| is_cache(&entry.path())).for_each(|cache| remove_entry(&cache));
            return Ok(Next::Enter(path.into(), Part::Kept));
        } else if kind.is_dir() {
            fs::create_dir(&to)?;
            return Ok(Next::Enter(path.into(), part));
        } else if kind.is_symlink() {
            let Some(target) = links::target_in_copy(self.scratch, &from, &from.read_link()?) else {
                return Ok(Next::LeftOut(left(path, links::LEADS_BACK)));
            };
            platform::make_link(&target, &to)?;
        } else if kind.is_file() {
            self.file(&from, &to, &metadata, part)?;
        }
        Ok(Next::Done)
    }

    /// If the snapshot would have seen it, and lacks it, then it came later.
    fn was_unseen(&self, path: &Path, is_folder: bool) -> bool {
        RelativePath::try_from(slashed(path)).is_ok_and(|path| self.files.is_blind_to(&path, is_folder))
    }

    /// A folder changes with its list of names, so only its birth counts. Its files are judged one by one.
    fn is_from_the_future(&self, metadata: &Metadata) -> bool {
        if !metadata.is_dir() {
            return has_changed_since(metadata, self.cutoff);
        }
        let born = metadata.created().ok().and_then(|born| born.duration_since(std::time::UNIX_EPOCH).ok());
        born.is_some_and(|born| born.as_millis() as i64 > self.cutoff.millis())
    }

    fn file(&self, from: &Path, to: &Path, metadata: &Metadata, part: Part) -> io::Result<()> {
        let may_name_workspace = part == Part::Dependencies && metadata.len() <= LONGEST_LAUNCHER && is_launcher(from);
        match may_name_workspace.then(|| fs::read_to_string(from).ok()).flatten() {
            Some(text) => {
                fs::write(to, self.paths.apply(&text).as_bytes())?;
                fs::set_permissions(to, metadata.permissions())?;
            }
            None => _ = reflink_copy::reflink_or_copy(from, to)?,
        }
        // Output that looked newer than the sources would never be built again.
        if part == Part::Ignored { File::open(to)?.set_modified(metadata.modified()?) } else { Ok(()) }
    }
}

/// Package managers write the project's absolute path into these: pnpm's shims, a virtualenv's scripts and hooks.
fn is_launcher(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    path.parent().is_some_and(|folder| ["bin", ".bin", "Scripts"].iter().any(|name| folder.ends_with(name)))
        || name.starts_with("__editable__")
        || [".pth", ".egg-link", "pyvenv.cfg", ".modules.yaml"].iter().any(|end| name.ends_with(end))
}
