//! Taking a snapshot, and remembering enough to make the next one cheap.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::files::Manifest;
use super::intake::{CLOCK_TICK, Intake, Stamp, stamp};
use super::kept::{Followed, Seen, Sources};
use super::location::Site;
use super::rules::{Kept, Patterns};
use super::scan::{Folder, Visit};
use super::{Entry, Rules, Skipped, Tree, git};
use crate::store::{Checkpoint, Draft, Generation, SnapshotId, Step, Store, Tracker};
use crate::time::Time;
use crate::value::to_json;
use crate::{IoContext, Result, platform};

const SCANNERS_KEPT: usize = 6;
/// A process that lives on writes its cache again only once the next process would read this much without it.
const FILES_WORTH_CACHING: usize = 200;

/// By folder, least recently used first.
static SCANNERS: Mutex<Vec<(PathBuf, Scanner)>> = Mutex::new(Vec::new());

pub struct Snapshot {
    pub id: SnapshotId,
    pub skipped: Vec<Skipped>,
    pub files_read: usize,
}

/// A checkpoint with files, as its saver hears of it.
#[derive(Serialize)]
pub struct Saved {
    #[serde(flatten)]
    pub checkpoint: Checkpoint,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub skipped: Vec<Skipped>,
}

#[derive(Default, Serialize, Deserialize)]
struct Scanner {
    generation: Generation,
    outer: Vec<(String, Patterns)>,
    kept: Kept,
    /// Stands for the indexes, followed paths and rules that `kept` was worked out from.
    kept_sources: Option<u64>,
    head: git::AskedHead,
    root: Folder,
    /// The stamp of git's index, and the hash of its content.
    git_index: Option<(Stamp, String)>,
    #[serde(skip)]
    manifests: Tracker,
    /// Since this process last wrote the cache. `None` before it has.
    #[serde(skip)]
    files_read: Option<usize>,
}

/// Stores the folder's files for a checkpoint of that session to refer to. Not for use inside a transaction.
pub fn snapshot(store: &Store, session: &str, folder: &Path) -> Result<Snapshot> {
    // A folder that is refused must not leave a store behind.
    Site::new(store, folder)?;
    loop {
        let intake = Intake::begin(store)?;
        if let Some(snapshot) = attempt(store, session, &Site::new(store, folder)?, intake)? {
            return Ok(snapshot);
        }
    }
}

/// Saves a checkpoint with the folder's files.
pub fn save_with_files(
    store: &Store,
    (session, branch): (&str, &str),
    step: Step,
    draft: Draft,
    folder: &Path,
) -> Result<(Checkpoint, Snapshot)> {
    store.read(|db| db.lineage(session, branch))?;
    let snapshot = snapshot(store, session, folder)?;
    Ok((store.write(|tx| tx.save(session, branch, Step { files: Some(snapshot.id), ..step }, draft))?, snapshot))
}

/// Nothing if garbage was collected meanwhile. The scanner is kept only once all that it knows is stored.
fn attempt(store: &Store, session: &str, site: &Site, mut intake: Intake) -> Result<Option<Snapshot>> {
    let (taken_at, cache_key) = (Time::now(), site.folder.to_string_lossy());
    let mut scanner = match take_scanner(&site.folder, intake.generation) {
        Some(scanner) => scanner,
        None => {
            let cached = store.read(|db| db.cached(&cache_key))?.and_then(|json| serde_json::from_slice(&json).ok());
            Scanner { generation: intake.generation, ..cached.unwrap_or_default() }
        }
    };
    let followed = store.read(|db| Followed::load(db, session, site))?;
    let known = (scanner.kept_sources, scanner.head.clone());
    let mut rules = scanner.scan(site, &followed)?;
    let mut unread = Vec::new();
    scanner.root.unread(&site.folder, &mut unread);
    let tree = Tree(scanner.root.settle(&mut intake.read_files(&unread)?.into_iter()));
    let mut skipped = Vec::new();
    scanner.root.report("", &mut rules, &mut skipped);
    let git = scanner.head.read(&site.folder);
    let git_index = scanner.save_git_index(site, &mut intake)?;
    let mut manifest = Manifest {
        location: site.location(),
        taken_at,
        git,
        git_index,
        rules,
        skipped,
        first_seen: Seen::new(),
        undo: None,
        undo_git: None,
    };

    let uncached = scanner.files_read.map(|earlier| earlier + unread.len());
    let has_news = !unread.is_empty() || known != (scanner.kept_sources, scanner.head.clone());
    let is_worth_caching =
        site.folder == site.workspace && uncached.map_or(has_news, |files| files >= FILES_WORTH_CACHING);
    scanner.files_read = Some(uncached.filter(|_| !is_worth_caching).unwrap_or(0));
    let id = store.write_ahead(|tx| {
        if !intake.finish(tx)? {
            return Ok(None);
        }
        if is_worth_caching {
            tx.put_cache(&cache_key, to_json(&scanner).as_bytes())?;
        }
        manifest.first_seen = followed.first_seen(tx, &manifest, &tree)?;
        tx.save_snapshot(session, scanner.manifests.replace(manifest.with_tree(tree))).map(Some)
    })?;
    if !(manifest.rules.inner.is_empty() && manifest.rules.outer.is_empty()) {
        outlast(taken_at);
    }
    Ok(id.map(|id| {
        keep_scanner(&site.folder, scanner);
        Snapshot { id, skipped: manifest.skipped, files_read: unread.len() }
    }))
}

impl Scanner {
    fn save_git_index(&mut self, site: &Site, intake: &mut Intake) -> Result<Option<String>> {
        let Some(path) = git::Repository::at(&site.folder).map(|it| it.index_file()) else { return Ok(None) };
        let Ok(metadata) = path.metadata() else { return Ok(None) };
        if let Some((_, hash)) = self.git_index.as_ref().filter(|(known, _)| *known == stamp(&metadata)) {
            return Ok(Some(hash.clone()));
        }
        let read = intake.read_files(&[(path, metadata.len())])?.pop();
        let Some(Ok((Entry::File { hash, .. }, stamp))) = read else { return Ok(None) };
        self.git_index = stamp.map(|stamp| (stamp, hash.to_string()));
        Ok(Some(hash.to_string()))
    }

    /// Brings `root` up to date. What is kept depends on the rules found, so a change in it takes another pass.
    fn scan(&mut self, site: &Site, followed: &Followed) -> Result<Rules> {
        let outer = Rules::above(&site.workspace);
        let mut have_rules_changed = outer != self.outer;
        if have_rules_changed {
            self.outer = outer;
        }
        loop {
            let Self { outer, kept, root, .. } = self;
            let path = &site.folder;
            let visit =
                Visit { path, prefix: "", inner: &[], outer, kept, is_ignored: false, have_rules_changed, site };
            path.metadata().and_then(|metadata| root.scan(&visit, &metadata)).cannot("read", path)?;
            let mut rules = Rules { outer: outer.clone(), ..Rules::default() };
            root.report("", &mut rules, &mut Vec::new());

            let sources = Sources::new(site, &rules, followed);
            let digest = sources.digest();
            let is_known = digest.is_some() && digest == self.kept_sources;
            let found =
                if is_known { kept.clone() } else { sources.kept(|path| root.holds(path) && !kept.reaches(path)) };
            self.kept_sources = digest;
            if found == *kept {
                return Ok(Rules { kept: found, ..rules });
            }
            (*kept, have_rules_changed) = (found, true);
        }
    }
}

/// A scratch copy takes the ignored files that are older than its snapshot. What the caller writes next must not be.
fn outlast(moment: Time) {
    let started = Instant::now();
    while platform::file_clock().as_millis() as i64 <= moment.millis() && started.elapsed() < CLOCK_TICK {
        std::thread::sleep(Duration::from_micros(250));
    }
}

fn take_scanner(folder: &Path, generation: Generation) -> Option<Scanner> {
    let mut scanners = SCANNERS.lock();
    let place = scanners.iter().position(|(known, scanner)| known == folder && scanner.generation == generation)?;
    Some(scanners.remove(place).1)
}

fn keep_scanner(folder: &Path, scanner: Scanner) {
    let mut scanners = SCANNERS.lock();
    if scanners.len() == SCANNERS_KEPT {
        scanners.remove(0);
    }
    scanners.push((folder.into(), scanner));
}
