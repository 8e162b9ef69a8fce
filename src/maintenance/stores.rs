//! Where a project's store is and why, and the stores that no project reaches.

use std::fs;
use std::path::{Path, PathBuf};

use serde::Serialize;
use ts_rs::TS;

use crate::project::Project;
use crate::project::places::{self, Obstacle, Owner};
use crate::store::{self, Durability, Old, Store};
use crate::{IoContext, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, TS)]
#[serde(rename_all = "lowercase")]
#[ts(rename = "StorePlace")]
pub enum Place {
    /// Where the platform keeps a user's application data.
    Home,
    /// The repository's git folder.
    Git,
    /// `.planning/timetravel`.
    Project,
    /// Given by `dir`, `url` or their variables.
    Chosen,
}

/// A store in the home folder that no project reaches.
#[derive(Debug, Clone, Serialize, TS)]
#[serde(rename_all = "camelCase")]
#[ts(rename = "OrphanedStore")]
pub struct Orphan {
    /// Where the project was.
    pub root: PathBuf,
    pub dir: PathBuf,
    pub bytes: u64,
    /// Its project is still there, and has taken over another store.
    pub is_set_aside: bool,
}

/// A store in `.planning/timetravel` beside the one in use.
#[derive(Debug, Serialize, TS)]
#[serde(rename_all = "camelCase")]
#[ts(rename = "LeftoverStore")]
pub struct Leftover {
    pub dir: PathBuf,
    /// All that it holds was copied to the store in use, so it can be deleted.
    pub is_copied: bool,
}

/// With the reason, if it is not the usual place.
pub fn place_of(project: &Project) -> (Place, Option<&'static str>) {
    let dir = project.store.dir().unwrap_or(Path::new(""));
    let place = if places::stores_folder().is_some_and(|stores| dir.starts_with(stores)) {
        return (Place::Home, None);
    } else if !project.has_default_store() {
        return (Place::Chosen, None);
    } else if dir.ends_with(places::in_project(Path::new(""))) {
        Place::Project
    } else {
        Place::Git
    };
    let reason = match places::obstacle() {
        Some(Obstacle::Disposable) => "this is a dev container, whose home folder goes when it is rebuilt",
        Some(Obstacle::Unwritable) => "the home folder cannot be written",
        None if place == Place::Git => "the home folder could not be used when the store was made",
        None => "a program or a command chose that folder, or the home folder could not be used at the time",
    };
    (place, Some(reason))
}

pub fn leftover(project: &Project) -> Option<Leftover> {
    let dir = places::in_project(&project.root);
    if !project.has_default_store() || !store::is_in(&dir) {
        return None;
    }
    let in_use = project.store.dir().and_then(|dir| dunce::canonicalize(dir).ok());
    let is_copied =
        || in_use.is_some() && store::old_store_in(&dir) == Some(Old::CopiedOut) && holds_a_migrated_store(project);
    (in_use != dunce::canonicalize(&dir).ok()).then(|| Leftover { is_copied: is_copied(), dir: dir.clone() })
}

/// False for a store that was begun anew, as on another machine: the old one is then the only copy at hand.
fn holds_a_migrated_store(project: &Project) -> bool {
    project.store.read(|db| db.is_migrated()).unwrap_or(false)
}

/// By the path that their projects had.
pub fn orphans() -> Vec<Orphan> {
    let entries = places::stores_folder().and_then(|stores| fs::read_dir(stores).ok()).into_iter().flatten().flatten();
    let orphan = |dir: PathBuf| {
        let root = places::owner_of(&dir)?;
        let is_reached = root.exists() && places::in_home(&root).is_some_and(|place| place == dir);
        let bytes = Store::new(dir.clone(), Durability::Full).bytes_on_disk();
        (!is_reached && store::is_in(&dir)).then_some(Orphan { is_set_aside: root.exists(), root, dir, bytes })
    };
    let mut orphans: Vec<_> = entries.filter_map(|entry| orphan(entry.path())).collect();
    orphans.sort_by(|a, b| (&a.root, &a.dir).cmp(&(&b.root, &b.dir)));
    orphans
}

impl Orphan {
    /// From now on its files restore into `root`. Gives the folder of the store that was set aside for it.
    pub fn hand_to(&self, root: &Path) -> Result<Option<PathBuf>> {
        Owner::of(root).take_over(&self.dir)
    }

    pub fn delete(&self) -> Result<()> {
        fs::remove_dir_all(&self.dir).cannot("delete", &self.dir)
    }
}
