//! The folders that a store may be in.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use super::FILE_NAME;
use crate::Result;

pub type Furnish = Box<dyn Fn(&Path) -> Result<()> + Send + Sync>;

/// Two processes that would each make the store in another place agree on the one that is made first.
pub struct Home {
    /// The store is in the first of these that has one.
    places: Vec<PathBuf>,
    /// Where it is made if none has.
    fresh: PathBuf,
    /// Called on a store's folder just before the store appears in it.
    pub(super) furnish: Furnish,
    found: OnceLock<PathBuf>,
}

impl Home {
    pub fn new(places: Vec<PathBuf>, fresh: PathBuf, furnish: Furnish) -> Self {
        Self { places, fresh, furnish, found: OnceLock::new() }
    }

    pub(super) fn dir(&self) -> &Path {
        let find =
            || self.places.iter().find(|place| is_in(place)).map(|place| self.found.get_or_init(|| place.clone()));
        self.found.get().or_else(find).unwrap_or(&self.fresh)
    }
}

impl From<PathBuf> for Home {
    fn from(dir: PathBuf) -> Self {
        Self::new(Vec::new(), dir, Box::new(|_| Ok(())))
    }
}

/// Whether the folder holds a store's file.
pub fn is_in(dir: &Path) -> bool {
    dir.join(FILE_NAME).exists()
}
