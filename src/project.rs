//! Where a project's store and config are, and what the environment says about them.

use std::env;
use std::path::{Path, PathBuf};

use crate::config::{self, Config};
use crate::store::{Durability, MAIN, Store};
use crate::{IoContext, Result};

const PLANNING: &str = ".planning";
pub const DIR_VARIABLE: &str = "RETREAD_DIR";
pub const SESSION_VARIABLE: &str = "RETREAD_SESSION";
pub const BRANCH_VARIABLE: &str = "RETREAD_BRANCH";

#[derive(Clone)]
pub struct Project {
    /// The folder that holds `.planning`.
    pub root: PathBuf,
    pub store: Store,
    pub config: Config,
}

impl Project {
    /// The project around `cwd`. Its store is in `dir`, else in `$RETREAD_DIR`, else in `.planning/timetravel`.
    pub fn open(cwd: &Path, dir: Option<&Path>, durability: Durability) -> Result<Self> {
        let chosen =
            dir.map(PathBuf::from).or_else(|| variable(DIR_VARIABLE).map(PathBuf::from)).map(|dir| cwd.join(dir));
        let chosen = chosen.map(|dir| std::path::absolute(&dir).cannot("read", &dir)).transpose()?;
        // A store in another project's `.planning` brings that project's config along.
        let planning = chosen.as_deref().and_then(Path::parent).filter(|parent| parent.ends_with(PLANNING));
        let root = planning.and_then(Path::parent).unwrap_or_else(|| find_root(cwd)).to_owned();
        let store = Store::new(chosen.unwrap_or_else(|| default_dir(&root)), durability);
        Ok(Self { config: Config::load(&root.join(PLANNING).join(config::FILE_NAME))?, root, store })
    }

    /// Whether a command in the project finds this store without `--dir`.
    pub fn has_default_store(&self) -> bool {
        self.store.dir() == Some(&default_dir(&self.root))
    }
}

fn default_dir(root: &Path) -> PathBuf {
    root.join(PLANNING).join("timetravel")
}

pub fn current_dir() -> Result<PathBuf> {
    env::current_dir().cannot("read", Path::new("the current folder"))
}

/// The nearest folder upward that holds `.planning` or `.git`, else `cwd`.
pub fn find_root(cwd: &Path) -> &Path {
    cwd.ancestors().find(|folder| folder.join(PLANNING).exists() || folder.join(".git").exists()).unwrap_or(cwd)
}

/// Where a save goes when its caller names no branch: a what-if tells its children through the environment.
pub fn default_branch(session: &str) -> String {
    let is_redirected = redirected_session().is_some_and(|redirected| redirected == session);
    is_redirected.then(|| variable(BRANCH_VARIABLE)).flatten().unwrap_or_else(|| MAIN.into())
}

pub fn redirected_session() -> Option<String> {
    variable(SESSION_VARIABLE)
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}
