//! A stored snapshot.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use blake3::Hash;
use serde::{Deserialize, Serialize};

use super::aside::Aside;
use super::intake::read_entry;
use super::kept::Seen;
use super::location::Location;
use super::past::{Moment, Past};
use super::rewrite::GitPosition;
use super::tree::Difference;
use super::{Entry, GitHead, Grade, RelativePath, Rules, Skipped, Tree};
use crate::store::{CheckpointId, Reader, SnapshotId, Store};
use crate::time::Time;
use crate::value::{Pointer, Value};
use crate::{Result, bail, error};

pub(super) const STAYS_ON_ITS_HOST: &str = "it is private, and stays on the host that saved it";

/// All of a snapshot but its tree.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Manifest {
    pub location: Location,
    pub taken_at: Time,
    pub git: Option<GitHead>,
    /// The hash of the content of git's index, which alone tells what was staged.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub git_index: Option<String>,
    pub rules: Rules,
    pub skipped: Vec<Skipped>,
    /// What each ignored file that is followed held when it was first saved.
    #[serde(default, skip_serializing_if = "Seen::is_empty")]
    pub first_seen: Seen,
    /// The other ignored paths. `None` where no agent has worked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub aside: Option<Aside>,
    /// Files and folders that were deleted as they came to be ignored, and are still absent.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub gone: BTreeSet<RelativePath>,
    /// In a store on a server: the files whose contents stayed on the host that took the snapshot.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub private: BTreeSet<RelativePath>,
    /// And that host's name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
    /// In a restore's safety snapshot: what the restore did.
    pub undo: Option<Vec<Difference>>,
    /// And where git was, if the restore moved it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub undo_git: Option<GitPosition>,
    /// In place of a tree: what was rebuilt of a whole branch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub past: Option<Arc<Past>>,
}

#[derive(Debug, Clone)]
pub struct Files {
    pub id: SnapshotId,
    pub tree: Tree,
    pub(super) manifest: Manifest,
    pub(super) moment: Moment,
    pub(super) is_of_other_host: bool,
}

impl Manifest {
    pub fn new(location: Location, taken_at: Time, rules: Rules) -> Self {
        Self { location, taken_at, rules, ..Self::default() }
    }

    pub fn with_tree(&self, tree: Tree) -> Value {
        Value::object([("about".into(), Value::of(self)), ("tree".into(), tree.0)])
    }
}

impl Files {
    /// Where a path's entry may lie in the stored states of this snapshot and those before it. The first counts.
    pub fn pointers_to(&self, path: &RelativePath) -> Vec<Pointer> {
        let mut pointers = vec![pointer(["tree"].into_iter().chain(path.as_str().split('/')))];
        if self.manifest.aside.is_some() && self.rules().is_private(path) {
            pointers.push(pointer(["about", "aside", path.as_str(), "entry"]));
        }
        pointers
    }

    /// Whether the file in that workspace is known to be other than these have it.
    pub fn is_outdated(&self, root: &Path, path: &RelativePath) -> bool {
        let now = read_entry(&path.under(root)).ok().and_then(|entry| entry.hash());
        !self.is_blind_to(path, false) && self.tree.get(path).is_ok_and(|own| own.and_then(|it| it.hash()) != now)
    }

    pub fn pointer_to_rules() -> Pointer {
        pointer(["about", "rules"])
    }

    /// A file whose content only another host has counts as skipped.
    pub fn load(db: &Reader, id: SnapshotId) -> Result<Self> {
        let Self { mut tree, mut manifest, .. } = Self::as_stored(db, id)?;
        let is_of_other_host = manifest.host.is_some() && manifest.host.as_deref() != db.host_name();
        if is_of_other_host {
            manifest.aside = None;
        }
        let is_elsewhere = |entry: Option<Entry>| {
            entry.and_then(|entry| entry.hash()).map_or(Ok(false), |hash| db.is_elsewhere(&hash))
        };
        for path in &manifest.private {
            if is_elsewhere(tree.get(path)?)? {
                tree = tree.grafted(&Tree::default(), path);
                manifest.skipped.push(Skipped::new(path, STAYS_ON_ITS_HOST));
            }
        }
        for (path, first) in manifest.first_seen.clone() {
            if is_elsewhere(first)? {
                manifest.first_seen.remove(&path);
            }
        }
        Ok(Self { id, tree, manifest, moment: Moment::default(), is_of_other_host })
    }

    pub(super) fn as_stored(db: &Reader, id: SnapshotId) -> Result<Self> {
        let state = db.state(id.0)?;
        let Some((about, tree)) = state.field("about").zip(state.field("tree")) else {
            bail!(StoreCorrupt, "Snapshot {} is no manifest", id.0);
        };
        let mut manifest: Manifest = about.read()?;
        manifest.location.settle(db)?;
        Ok(Self { id, tree: Tree(tree), manifest, moment: Moment::default(), is_of_other_host: false })
    }

    /// The checkpoint's own files or its nearest ancestor's. An undo id gives its safety snapshot.
    pub fn at(db: &Reader, id: CheckpointId) -> Result<Option<Self>> {
        let checkpoint = db.checkpoint(id)?;
        let snapshot = if db.branch_of(id)?.holds_snapshots() { Some(SnapshotId(id)) } else { checkpoint.files };
        snapshot.map(|snapshot| Self::load(db, snapshot)).transpose()
    }

    /// Like [`Files::at`], for callers that cannot do without.
    pub fn required_at(db: &Reader, id: CheckpointId) -> Result<Self> {
        Self::at(db, id)?.ok_or_else(|| {
            let way_out = "Files are kept by `retread snapshot`, `retread record`, an agent's extension or hooks, or `workspace` on a save";
            error!(NotFound, "Checkpoint #{} ({id}) has no snapshot of files. {way_out}", id.index() + 1)
        })
    }

    /// The folder that these files belong to, wherever its project is now.
    pub fn workspace(&self, store: &Store) -> PathBuf {
        self.manifest.location.resolve(store)
    }

    /// Whether this is the safety snapshot of a restore or revert.
    pub fn is_undo(&self) -> bool {
        self.manifest.undo.is_some()
    }

    /// When the scan began.
    pub fn taken_at(&self) -> Time {
        self.manifest.taken_at
    }

    /// What was checked out.
    pub fn git_head(&self) -> Option<&GitHead> {
        self.manifest.git.as_ref()
    }

    pub fn git_index(&self) -> Option<Hash> {
        self.manifest.git_index.as_ref()?.parse().ok()
    }

    pub fn rules(&self) -> &Rules {
        &self.manifest.rules
    }

    pub fn skipped(&self) -> &[Skipped] {
        &self.manifest.skipped
    }

    /// What an ignored file that is followed held when it was first saved.
    pub fn first_seen(&self, path: &RelativePath) -> Option<&Option<Entry>> {
        self.manifest.first_seen.get(path)
    }

    /// What differs in `newer`. A file that came to be followed in between is compared with how it was first seen.
    pub(super) fn differences(&self, newer: &Self) -> Result<Vec<Difference>> {
        let mut unseen = Vec::new();
        for (path, first) in self.unseen(newer) {
            unseen.push(Difference { path: path.clone(), before: first, after: newer.tree.get(path)? });
        }
        for (path, first) in newer.unseen(self) {
            unseen.push(Difference { path: path.clone(), before: self.tree.get(path)?, after: first });
        }
        let mut differences = self.tree.differences(&newer.tree)?;
        differences.retain(|difference| unseen.iter().all(|other| other.path != difference.path));
        differences.extend(unseen.into_iter().filter(|difference| difference.before != difference.after));
        differences.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(differences)
    }

    /// The files that `other` follows and this snapshot did not see, each as it was set aside or first seen.
    pub(super) fn unseen<'a>(&self, other: &'a Self) -> impl Iterator<Item = (&'a RelativePath, Option<Entry>)> {
        let is_unseen = |path| self.rules().covers(path, false) && !self.knows_gone(path) && !self.tree.has(path);
        let unseen = other.manifest.first_seen.iter().filter(move |(path, _)| is_unseen(path));
        unseen.map(|(path, first)| (path, self.set_aside(path).or(first.as_ref()).cloned()))
    }

    /// The reason, if the path or a folder above it was skipped.
    pub fn why_skipped(&self, path: &RelativePath) -> Option<&str> {
        self.skipped().iter().find(|skipped| path.is_within(&skipped.path)).map(|skipped| &*skipped.reason)
    }

    fn knows_gone(&self, path: &RelativePath) -> bool {
        path.parts().any(|part| self.manifest.gone.contains(&part))
    }

    /// Whether the path's absence from the tree says nothing: it was ignored or skipped.
    pub fn is_blind_to(&self, path: &RelativePath, is_folder: bool) -> bool {
        if self.past().is_some() {
            return self.grade(path) == Grade::Unknown;
        }
        (self.rules().covers(path, is_folder) && !self.knows_gone(path))
            || self.is_of_other_host && crate::secrets::is_env_file(path.as_str())
            || self.why_skipped(path).is_some()
    }
}

fn pointer<'a>(names: impl IntoIterator<Item = &'a str>) -> Pointer {
    let mut pointer = Pointer::default();
    names.into_iter().for_each(|name| pointer.push(name));
    pointer
}

impl Entry {
    /// A file's bytes, or a link's target. Nothing for a folder.
    pub fn content(&self, db: &Reader) -> Result<Option<Vec<u8>>> {
        match self {
            Self::File { hash, .. } => db.blob(hash).map(Some),
            Self::Link { target } => Ok(Some(target.clone().into_bytes())),
            Self::Folder { .. } => Ok(None),
        }
    }
}
