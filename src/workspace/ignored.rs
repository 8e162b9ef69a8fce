//! Whether single paths are ignored, without scanning the workspace.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;

use super::rules::{IGNORE_FILE, Kept, Patterns, is_never_saved};
use super::{RelativePath, Rules};

pub struct Ignored {
    folder: PathBuf,
    /// Today's rules, with the folders whose ignore file has been looked for.
    today: Mutex<(Rules, HashSet<String>)>,
    earlier: Vec<Rules>,
}

impl Ignored {
    pub fn in_folder(folder: &Path, earlier: Vec<Rules>) -> Self {
        let today = Rules { outer: Rules::above(folder), ..Rules::default() };
        Self { folder: folder.into(), today: Mutex::new((today, HashSet::new())), earlier }
    }

    /// From the folder, if it is inside. Unlike a [`RelativePath`], it may lead into `.git`.
    pub fn relative(&self, path: &Path) -> Option<String> {
        match RelativePath::inside(&self.folder, path) {
            Ok(inside) => inside.map(|inside| inside.to_string()),
            Err(_) => path.iter().any(|name| name == ".git").then(|| ".git".into()),
        }
    }

    /// By today's patterns or earlier ones, even if git tracks it or a snapshot saved it.
    pub fn holds(&self, path: &str) -> bool {
        let (today, looked_at) = &mut *self.today.lock();
        for folder in [""].into_iter().chain(path.match_indices('/').map(|(end, _)| &path[..end])) {
            if !looked_at.contains(folder) {
                looked_at.insert(folder.into());
                let patterns = Patterns::read(&self.folder.join(folder).join(IGNORE_FILE));
                today.inner.extend(patterns.map(|patterns| (folder.into(), patterns)));
            }
        }
        let is_folder = self.folder.join(path).is_dir();
        let mut all = self.earlier.iter().chain([&*today]);
        path.split('/').any(is_never_saved) || all.any(|rules| rules.ignore(path, is_folder, &Kept::default()))
    }
}
