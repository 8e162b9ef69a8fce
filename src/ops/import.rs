//! Bringing in the runs that agents have left on disk.

use std::path::{Path, PathBuf};

use super::Scope;
use crate::record::{self, Imported};
use crate::timeline::use_session;
use crate::{Result, agents, error};

/// The runs that those paths stand for, oldest first. Without a path, all of the project's.
pub fn runs(scope: &Scope, paths: &[PathBuf]) -> Vec<PathBuf> {
    if paths.is_empty() {
        return agents::project_runs(&scope.project.root);
    }
    paths.iter().flat_map(|path| agents::runs_at(&scope.cwd.join(path))).collect()
}

/// Imports one of [`runs`] and makes it the session in use. A session that was removed stays so unless it is named.
pub fn run(scope: &Scope, path: &Path, is_named: bool, progress: &mut dyn FnMut(f64)) -> Result<Option<Imported>> {
    let imported = record::import(&scope.project, path, is_named, progress)?;
    if let Some(imported) = &imported {
        scope.project.store.write(|tx| use_session(tx, &scope.project.worktree(), &imported.session_id))?;
    }
    Ok(imported)
}

/// Imports each run that the path stands for, and reports on the newest. The session in use stays.
pub fn quietly(scope: &Scope, path: &Path) -> Result<Imported> {
    let mut newest = None;
    for run in agents::runs_at(&scope.cwd.join(path)) {
        newest = record::import(&scope.project, &run, true, &mut drop)?;
    }
    newest.ok_or_else(|| error!(NotFound, "{} holds no run", path.display()))
}
