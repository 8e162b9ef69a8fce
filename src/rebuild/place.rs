//! The folder that a run worked in, and where that is today.

use std::path::{Path, PathBuf};

use crate::project::{self, places};
use crate::store::Store;
use crate::workspace::{RelativePath, check_workspace};

#[derive(Clone, Default)]
pub(super) struct Place {
    /// The workspace.
    pub root: PathBuf,
    /// It is a folder of this machine, which may be looked at.
    pub is_here: bool,
    /// Where the project was and where it is, if it has moved since the run.
    moved: Option<(PathBuf, PathBuf)>,
}

impl Place {
    /// The folder that a recording in `cwd` would have saved, if this machine has it.
    pub fn find(store: &Store, cwd: &Path) -> Option<Self> {
        let moved = store.dir().and_then(|dir| {
            let now = places::owner_of(dir).filter(|now| !cwd.starts_with(now))?;
            Some((places::former_roots(dir).into_iter().find(|former| cwd.starts_with(former))?, now))
        });
        let mut place = Self { root: PathBuf::new(), is_here: true, moved };
        if !cwd.is_absolute() {
            return None;
        }
        let cwd = dunce::canonicalize(place.today(cwd)).ok()?;
        place.root = [project::find_root(&cwd), &cwd].into_iter().find(|it| check_workspace(it).is_ok())?.into();
        Some(place)
    }

    pub fn elsewhere(cwd: &Path) -> Self {
        Self { root: cwd.into(), ..Self::default() }
    }

    /// For a path as the run has it. A link and its target are one file. Nothing for one outside the workspace.
    pub fn locate(&self, told: &Path) -> Option<RelativePath> {
        let mut path = self.today(told);
        let real = |above: &Path| Some(dunce::canonicalize(above).ok()?.join(path.strip_prefix(above).ok()?));
        if self.is_here
            && let Some(real) = path.ancestors().find_map(real)
        {
            path = real;
        }
        RelativePath::inside(&self.root, path.strip_prefix(&self.root).unwrap_or(&path)).ok()?
    }

    pub fn is_root(&self, told: &Path) -> bool {
        dunce::canonicalize(self.today(told)).is_ok_and(|path| path == self.root)
    }

    fn today(&self, told: &Path) -> PathBuf {
        let moved = self.moved.as_ref().and_then(|(then, now)| Some(now.join(told.strip_prefix(then).ok()?)));
        moved.unwrap_or_else(|| told.into())
    }
}
