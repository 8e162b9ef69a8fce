//! What is remembered of a folder to make its next snapshot cheap: in this process, and in the store for the next.

use std::collections::BTreeSet;
use std::path::PathBuf;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::files::Manifest;
use super::git::AskedHead;
use super::intake::{Intake, Stamp, Unread, stamp};
use super::kept::{Followed, Sources};
use super::location::Site;
use super::rules::{Kept, Patterns};
use super::scan::{Folder, Report, Visit};
use super::tree::slashed;
use super::{Files, RelativePath, Rules, Tree, aside};
use crate::project::Repository;
use crate::store::{Generation, Reader, SnapshotId, Store, Tracker, Writer};
use crate::time::Time;
use crate::{IoContext, Result, error};

/// The host of a scratch copy's files, if this one lacks the workspace that they belong to.
const ANOTHER_HOST: &str = "another";

const SCANNERS_KEPT: usize = 6;
/// A process that lives on writes its cache again only once the next process would read this much without it.
const FILES_WORTH_CACHING: usize = 200;
/// The cache is written again when the manifest that it leans on lies this far behind.
const MOST_LAG: usize = 32;
/// The cache has no field names, so a change to anything in a [`Scanner`] needs a new number here.
const CACHE_NAME: &str = "scan 4";

/// By folder, least recently used first.
static SCANNERS: Mutex<Vec<(PathBuf, Scanner)>> = Mutex::new(Vec::new());

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Scanner {
    /// The snapshot that holds what the stamps stand for.
    base: Option<SnapshotId>,
    outer: Vec<(String, Patterns)>,
    kept: Kept,
    /// Stands for the indexes, followed paths and rules that `kept` was worked out from.
    kept_sources: Option<u64>,
    head: AskedHead,
    git_index: Option<Stamp>,
    root: Folder,
    #[serde(skip)]
    live: Live,
}

#[derive(Default)]
struct Live {
    generation: Generation,
    /// What `base` holds.
    tree: Tree,
    /// The rest of it, if it is of this folder.
    manifest: Option<Manifest>,
    git_index: Option<blake3::Hash>,
    manifests: Tracker,
    /// Whether this process has taken a snapshot of the folder before.
    is_lasting: bool,
    /// What the cache lacks.
    has_news: bool,
    files_read: usize,
}

pub(super) struct Scanned {
    pub manifest: Manifest,
    pub tree: Tree,
    pub files_read: usize,
}

impl Live {
    /// Nothing if the snapshot is gone or damaged.
    fn load(db: &Reader, base: SnapshotId) -> Option<Self> {
        let (files, manifests) = (Files::as_stored(db, base).ok()?, db.tracker_at(base.0).ok()?);
        let (git_index, manifest) = (files.git_index(), Some(files.manifest));
        Some(Self { git_index, tree: files.tree, manifest, manifests, ..Self::default() })
    }
}

impl Scanner {
    /// The folder's scanner, with its names and stamps up to date, and the rules that it found.
    pub fn begin(store: &Store, site: &Site, followed: &Followed, generation: Generation) -> Result<(Self, Rules)> {
        if let Some(mut scanner) = Self::take(site, generation) {
            return scanner.scan(site, followed).map(|rules| (scanner, rules));
        }
        let cached = store.read(|db| db.cached(&cache_key(site)))?.and_then(|bytes| postcard::from_bytes(&bytes).ok());
        let mut scanner: Self = cached.unwrap_or_default();
        // Without a cache every file is read, but the store's latest snapshot still offers versions to build on.
        let own_base = scanner.base;
        let load =
            |db: &Reader| Ok(own_base.or_else(|| db.latest_snapshot().ok()?).and_then(|base| Live::load(db, base)));
        let mut rules = Ok(Rules::default());
        let live = rayon::in_place_scope(|pool| {
            pool.spawn(|_| rules = scanner.scan(site, followed));
            store.read(load)
        })?;
        if live.is_none() && own_base.is_some() {
            scanner = Self::default();
            rules = scanner.scan(site, followed);
        }
        scanner.live = Live { generation, has_news: scanner.live.has_news, ..live.unwrap_or_default() };
        if own_base.is_none() {
            scanner.live.manifest = None;
        }
        Ok((scanner, rules?))
    }

    fn take(site: &Site, generation: Generation) -> Option<Self> {
        let mut scanners = SCANNERS.lock();
        let is_own = |(folder, known): &(PathBuf, Self)| *folder == site.folder && known.live.generation == generation;
        let place = scanners.iter().position(is_own)?;
        Some(scanners.remove(place).1)
    }

    /// Reads what has changed.
    pub fn read(
        &mut self,
        site: &Site,
        rules: Rules,
        is_watched: bool,
        intake: &mut Intake,
        taken_at: Time,
    ) -> Result<Scanned> {
        let known = (self.head.clone(), self.git_index);
        let mut unread = Vec::new();
        if self.root.has_changed {
            self.live.has_news = true;
            self.root.unread(&site.folder, &self.live.tree.0, &mut unread);
        }
        let mut private = self.live.manifest.as_ref().map(|last| last.private.clone()).unwrap_or_default();
        if intake.store.address().is_some() {
            for file in &mut unread {
                let path = slashed(file.path.strip_prefix(&site.folder).unwrap_or(&file.path)).try_into()?;
                file.is_public = !rules.is_private(&path);
                if file.is_public {
                    private.remove(&path);
                } else {
                    private.insert(path);
                }
            }
        }
        let tree = Tree(self.root.settle(self.live.tree.0.clone(), &mut intake.read_files(&unread)?.into_iter()));
        private.retain(|path| tree.has(path));
        let mut report = Report { rules, ..Report::default() };
        self.root.report("", &mut report);
        let Report { rules, skipped, ignored } = report;
        let last_aside = self.live.manifest.as_ref().and_then(|last| last.aside.as_ref());
        let aside = is_watched.then(|| aside::take(site, ignored, last_aside, intake)).transpose()?;
        self.live.has_news |= aside.as_ref() != last_aside;
        self.read_git_index(site, intake)?;
        let host = intake.store.read(|db| Ok(db.host_name().map(String::from)))?;
        let manifest = Manifest {
            git: self.head.read(&site.folder),
            git_index: self.live.git_index.map(|hash| hash.to_string()),
            gone: self.gone(site, &rules, &tree)?,
            skipped,
            aside,
            private,
            host: host.map(|own| if site.workspace.exists() { own } else { ANOTHER_HOST.into() }),
            ..Manifest::new(site.location(), taken_at, rules)
        };
        self.live.has_news |= known != (self.head.clone(), self.git_index);
        self.live.files_read += unread.len();
        Ok(Scanned { manifest, tree, files_read: unread.len() })
    }

    /// A file that `git rm` takes out of an ignored folder leaves the tree just as one that is merely untracked does.
    fn gone(&self, site: &Site, rules: &Rules, tree: &Tree) -> Result<BTreeSet<RelativePath>> {
        let Some(last) = &self.live.manifest else { return Ok(BTreeSet::new()) };
        let differences = if last.rules == *rules { Vec::new() } else { self.live.tree.differences(tree)? };
        let left = differences.into_iter().filter(|it| it.after.is_none() && rules.covers(&it.path, false));
        let absent_part =
            |path: RelativePath| path.parts().find(|part| part.under(&site.folder).symlink_metadata().is_err());
        Ok(left.map(|it| it.path).chain(last.gone.clone()).filter_map(absent_part).collect())
    }

    pub fn save(
        &mut self,
        tx: &mut Writer,
        session: &str,
        site: &Site,
        manifest: &Manifest,
        tree: Tree,
    ) -> Result<SnapshotId> {
        let id = tx.save_snapshot(session, self.live.manifests.replace(manifest.with_tree(tree.clone())))?;
        let is_near = |base: SnapshotId| base.0.is_on_line_of(id.0) && id.0.index() < base.0.index() + MOST_LAG;
        let is_worth_caching = if self.live.is_lasting {
            self.live.files_read >= FILES_WORTH_CACHING
        } else {
            self.live.has_news || !self.base.is_some_and(is_near)
        };
        (self.base, self.live.tree, self.live.is_lasting) = (Some(id), tree, true);
        self.live.manifest = Some(manifest.clone());
        if is_worth_caching && !site.is_copy() {
            let bytes =
                postcard::to_allocvec(self).map_err(|cause| error!(Internal, "Cannot encode a scan: {cause}"))?;
            tx.put_cache(&cache_key(site), &bytes)?;
            self.live.files_read = 0;
        }
        Ok(id)
    }

    /// For this process's next snapshot. Call it only once all that the scanner knows is stored.
    pub fn keep(self, site: &Site) {
        let mut scanners = SCANNERS.lock();
        if scanners.len() == SCANNERS_KEPT {
            scanners.remove(0);
        }
        scanners.push((site.folder.clone(), self));
    }

    fn read_git_index(&mut self, site: &Site, intake: &mut Intake) -> Result<()> {
        let path = Repository::at(&site.folder).map(|repository| repository.index_file());
        let read = match path.and_then(|path| Some((path.metadata().ok()?, path))) {
            Some((metadata, _)) if self.git_index == Some(stamp(&metadata)) => return Ok(()),
            Some((metadata, path)) => {
                let index = Unread { path, size: metadata.len(), previous: self.live.git_index, is_public: true };
                intake.read_files(&[index])?.pop().and_then(std::io::Result::ok)
            }
            None => None,
        };
        (self.live.git_index, self.git_index) = read.map_or((None, None), |(entry, stamp)| (entry.hash(), stamp));
        Ok(())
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
            let mut report = Report::default();
            root.report("", &mut report);
            let rules = Rules { outer: outer.clone(), ..report.rules };

            let sources = Sources::new(site, &rules, followed);
            let digest = sources.digest();
            let is_known = digest.is_some() && digest == self.kept_sources;
            let found =
                if is_known { kept.clone() } else { sources.kept(|path| root.holds(path) && !kept.reaches(path)) };
            self.live.has_news |= digest != self.kept_sources;
            self.kept_sources = digest;
            if found == *kept {
                return Ok(Rules { kept: found, ..rules });
            }
            (*kept, have_rules_changed) = (found, true);
        }
    }
}

fn cache_key(site: &Site) -> String {
    format!("{CACHE_NAME} {}", site.folder.display())
}
