//! Where an agent works, small ignored files such as `.env` are set aside with each snapshot, since any command may
//! destroy them. They are no part of the tree: some are a build's, and must not come back without the rest of it.

use std::collections::{BTreeMap, VecDeque};
use std::fs;
use std::path::Path;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::intake::{Intake, Stamp, Unread, settled_stamp, stamp};
use super::location::Site;
use super::rules::is_never_saved;
use super::tree::{Difference, is_folder};
use super::{ChangeKind, Entry, FileChange, Files, RelativePath, Selection, Skipped};
use crate::{Result, platform, secrets};

const MOST_PATHS: usize = 256;
const MOST_IN_FOLDER: usize = 32;
const MOST_BYTES: u64 = 256 << 10;
/// What programs make and nobody would miss, by name and by ending.
const BYPRODUCTS: &str = "node_modules dist build out target coverage logs tmp temp vendor venv __pycache__ \
    .venv .next .nuxt .turbo .gradle .tox .DS_Store";
const BYPRODUCT_ENDINGS: &str = ".log .o .obj .d .pyc .class .map .tsbuildinfo .swp .pid cache -shm";
const CHANGED: &str = "it is ignored and has changed; name it to bring it back";
const GONE: &str = "it is ignored and is gone; name it to bring it back";

pub(super) type Aside = BTreeMap<RelativePath, Sight>;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Sight {
    /// `None` if it could not be saved, as a large file or a full folder cannot.
    entry: Option<Entry>,
    /// A file's.
    stamp: Option<Stamp>,
}

/// What a snapshot knows of a path, by its tree and by what it set aside.
#[derive(PartialEq)]
pub enum Held {
    Entry(Entry),
    Nothing,
    Unknown,
}

impl Held {
    pub(super) fn entry(self) -> Option<Entry> {
        if let Self::Entry(entry) = self { Some(entry) } else { None }
    }
}

pub(super) fn is_byproduct(name: &str) -> bool {
    BYPRODUCTS.split(' ').any(|it| it == name) || BYPRODUCT_ENDINGS.split(' ').any(|it| name.ends_with(it))
}

/// `ignored` are the paths that the scan passed over. Those nearest the top come first, and `.env` files before all.
pub(super) fn take(site: &Site, mut ignored: Vec<String>, last: Option<&Aside>, intake: &mut Intake) -> Result<Aside> {
    ignored.sort_by_cached_key(|path| (!secrets::is_env_file(path), path.matches('/').count()));
    let (mut waiting, mut aside) = (VecDeque::from(ignored), Aside::new());
    let (mut paths, mut unread) = (Vec::new(), Vec::new());
    while aside.len() < MOST_PATHS
        && let Some(path) = waiting.pop_front()
    {
        let on_disk = site.folder.join(&path);
        let (Ok(path), Ok(metadata)) = (RelativePath::try_from(path), on_disk.symlink_metadata()) else { continue };
        if site.store.as_ref() == Some(&on_disk) {
            continue;
        }
        let last = last.and_then(|last| last.get(&path));
        let mut sight = Sight { entry: None, stamp: metadata.is_file().then(|| stamp(&metadata)) };
        if metadata.is_dir() {
            if let Some(names) = few_names_in(&on_disk) {
                sight.entry = Some(Entry::Folder { mode: platform::mode_of(&metadata) });
                waiting.extend(names.iter().map(|name| format!("{path}/{name}")));
            }
        } else if metadata.is_file() && metadata.len() <= MOST_BYTES {
            let known = last.and_then(|last| last.entry.clone());
            if last.is_some_and(|last| last.stamp == sight.stamp) {
                sight.entry = known;
            } else {
                let previous = known.and_then(|entry| entry.hash());
                sight.stamp = settled_stamp(&metadata);
                unread.push(Unread { path: on_disk, size: metadata.len(), previous, is_public: false });
                paths.push(path.clone());
            }
        }
        aside.insert(path, sight);
    }
    for (path, outcome) in paths.into_iter().zip(intake.read_files(&unread)?) {
        aside.entry(path).and_modify(|sight| sight.entry = outcome.ok().map(|(entry, _)| entry));
    }
    Ok(aside)
}

/// Nothing for a full folder, or a repository.
fn few_names_in(folder: &Path) -> Option<Vec<String>> {
    let entries = fs::read_dir(folder).ok()?.flatten().take(MOST_IN_FOLDER + 1);
    let mut names = Vec::from_iter(entries.filter_map(|entry| entry.file_name().into_string().ok()));
    if names.len() > MOST_IN_FOLDER || names.iter().any(|name| is_never_saved(name)) {
        return None;
    }
    names.retain(|name| !is_byproduct(name));
    names.sort();
    Some(names)
}

impl Files {
    /// What an ignored path held, if it was set aside.
    pub fn set_aside(&self, path: &RelativePath) -> Option<&Entry> {
        self.manifest.aside.as_ref()?.get(path)?.entry.as_ref()
    }

    /// Sorted by path.
    pub(super) fn all_set_aside(&self) -> impl Iterator<Item = (&RelativePath, &Entry)> {
        self.manifest.aside.iter().flatten().filter_map(|(path, sight)| Some((path, sight.entry.as_ref()?)))
    }

    pub fn held(&self, path: &RelativePath) -> Result<Held> {
        Ok(match self.tree.get(path)?.or_else(|| self.set_aside(path).cloned()) {
            Some(entry) => Held::Entry(entry),
            None if self.is_blind_to(path, false) && !self.looked_in_vain(path) => Held::Unknown,
            None => Held::Nothing,
        })
    }

    /// Whether an ignored path would have been noticed, had it been there.
    fn looked_in_vain(&self, path: &RelativePath) -> bool {
        let Some(aside) = &self.manifest.aside else { return false };
        let is_listed = |part: &RelativePath| self.tree.has(part) || self.set_aside(part).is_some_and(Entry::is_folder);
        aside.len() < MOST_PATHS
            && self.why_skipped(path).is_none()
            && !path.as_str().split('/').any(|name| is_byproduct(name) || is_never_saved(name))
            && path.parts().find(|part| !is_listed(part)).is_some_and(|part| !aside.contains_key(&part))
    }

    /// Nothing is set aside in a scratch copy, so its ignored files count as those that it started with.
    pub fn inherit_aside(&mut self, start: Self) {
        let Some(mut aside) = start.manifest.aside else { return };
        // The log of a database that the copy saved is not the one that it started with.
        aside.retain(|path, _| !self.tree.has(path) && !path.database_of_log().is_some_and(|it| self.tree.has(&it)));
        self.manifest.aside = Some(aside);
    }

    /// The ignored paths that the two do not show alike, each with how they show it.
    fn differing_sights<'a>(&'a self, other: &'a Self) -> Vec<(&'a RelativePath, [Option<&'a Sight>; 2])> {
        let (Some(old), Some(new)) = (&self.manifest.aside, &other.manifest.aside) else { return Vec::new() };
        let is_same = |(a, b): (&Sight, &Sight)| a.entry == b.entry && (a.entry.is_some() || a.stamp == b.stamp);
        // One that a snapshot follows is in its tree, and is compared there.
        let is_ignored = |files: &Self, path| files.rules().covers(path, false) || files.rules().covers(path, true);
        let sights = old.keys().merge(new.keys()).dedup().map(|path| (path, [old.get(path), new.get(path)]));
        let differing = sights.filter(|(_, [before, after])| !before.zip(*after).is_some_and(is_same));
        differing.filter(|(path, _)| is_ignored(self, path) && is_ignored(other, path)).collect()
    }

    /// Whether the selection names the path, or an ignored folder above it. Any other folder does not count.
    pub fn is_named_aside(&self, path: &RelativePath, selection: &Selection) -> bool {
        let is_aside = |named| self.manifest.aside.as_ref().is_some_and(|aside| aside.contains_key(named));
        selection.paths().iter().any(|named| path.is_within(named.as_str()) && is_aside(named))
    }

    /// The ignored paths that differ in `to`: those that the selection names and that can be brought back, and the rest.
    pub(super) fn ignored_changes(&self, to: &Self, selection: &Selection) -> (Vec<Difference>, Vec<Skipped>) {
        let (mut chosen, mut skipped) = (Vec::new(), Vec::new());
        for (path, [before, after]) in self.differing_sights(to) {
            let reason = match after.map(|sight| &sight.entry) {
                _ if !selection.holds(path.as_str()) => continue,
                Some(Some(entry)) if to.is_named_aside(path, selection) => {
                    let before = self.set_aside(path).cloned();
                    chosen.push(Difference { path: path.clone(), before, after: Some(entry.clone()) });
                    continue;
                }
                Some(Some(_)) if before.is_none() && self.looked_in_vain(path) => GONE,
                Some(Some(_)) => CHANGED,
                Some(None) => "it is ignored and has changed, and was not saved",
                None => "it is ignored, and was not there",
            };
            skipped.push(Skipped::new(path, reason));
        }
        (chosen, skipped)
    }
}

impl Skipped {
    /// Whether it is an ignored path that would come back if it were named.
    pub fn awaits_naming(&self) -> bool {
        [CHANGED, GONE].contains(&&*self.reason)
    }
}

impl FileChange {
    /// What became of the ignored files that [`FileChange::between`] leaves out. Their contents are private.
    pub fn ignored_between(old: &Files, new: &Files) -> Vec<Self> {
        let changes = old.differing_sights(new).into_iter().filter_map(|(path, sights)| {
            let [before, after] = sights.map(|sight| sight?.entry.clone());
            let change = match sights {
                _ if is_folder(&before) || is_folder(&after) => return None,
                [Some(_), Some(_)] => ChangeKind::Modified,
                [None, _] if old.looked_in_vain(path) => ChangeKind::Added,
                [_, None] if new.looked_in_vain(path) => ChangeKind::Deleted,
                _ => return None,
            };
            Some(Self::new(path.clone(), change, None, before, after))
        });
        changes.collect()
    }
}
