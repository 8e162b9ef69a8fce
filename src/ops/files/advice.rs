//! The commands that a restore or a revert offers, to be pasted.

use std::path::{Path, PathBuf};

use itertools::Itertools;

use crate::ops::Scope;
use crate::platform::shell_word;
use crate::store::CheckpointId;
use crate::workspace::{Conflict, Files, RelativePath, Rewritten};
use crate::{Error, error};

/// Words the conflicts of a merge towards `files`, which are those of the step `wanted`.
pub(super) fn refusal(
    scope: &Scope,
    doing: String,
    wanted: CheckpointId,
    files: &Files,
) -> impl Fn(&[Conflict]) -> Error {
    let workspace = files.workspace(&scope.project.store);
    let (is_rebuilt, tree) = (files.past().is_some(), files.tree.clone());
    move |conflicts| {
        let place =
            |Conflict { path, line, .. }: &Conflict| line.map_or(path.to_string(), |line| format!("{path}:{line}"));
        let places = conflicts.iter().map(place).join(", ");
        let doubt =
            if is_rebuilt { ". The step's files are rebuilt, so the conflict may be a wrong guess" } else { "" };
        let paths = conflicts.iter().flat_map(|it| it.former.iter().chain([&it.path]));
        // A restore of rebuilt files deletes none on a guess.
        let (new, older): (Vec<_>, Vec<_>) = paths.partition(|path| is_rebuilt && !tree.has(path));
        let typed = |path: &RelativePath| to_type(scope, &workspace, path.as_str());
        let mut ways = Vec::new();
        if !older.is_empty() {
            let paths =
                arguments(&[("--files rebuilt", Some(is_rebuilt))], &Some(older.into_iter().map(typed).collect()));
            ways.push(format!("run `{} restore {wanted}{paths}`", scope.command_on_store()));
        }
        ways.extend(new.into_iter().map(|path| format!("move {} away", typed(path).display())));
        let way = ways.join(" and ");
        error!(Conflict, "Nothing was changed: later edits conflict with {doing} in {places}{doubt}")
            .with_hint(format!("`blame` names their steps. To give up all later edits there, first {way}"))
    }
}

/// A path of the workspace, as a command in the scope's folder takes it.
pub(super) fn to_type(scope: &Scope, workspace: &Path, path: &str) -> PathBuf {
    let whole = workspace.join(path);
    match whole.strip_prefix(&scope.cwd) {
        Ok(below) if scope.cwd.starts_with(workspace) && below != Path::new("") => below.into(),
        _ => whole,
    }
}

/// `command` with the ignored paths that it left alone only because they were not named.
pub(super) fn ignored_command(scope: &Scope, command: &str, done: &Rewritten) -> Option<String> {
    let waiting = done.skipped.iter().filter(|skipped| skipped.awaits_naming());
    let paths = arguments(&[], &Some(waiting.map(|skipped| to_type(scope, &done.workspace, &skipped.path)).collect()));
    (!paths.is_empty()).then(|| format!("{} {command}{paths}", scope.command_on_store()))
}

/// The end of a command that is to be pasted.
pub(super) fn arguments(flags: &[(&str, Option<bool>)], paths: &Option<Vec<PathBuf>>) -> String {
    let flags = flags.iter().filter(|(_, is_set)| *is_set == Some(true)).map(|(flag, _)| format!(" {flag}"));
    let paths = paths.iter().flatten().map(|path| path.to_string_lossy());
    let paths = paths.map(|path| format!(" {}{}", if path.starts_with('-') { "./" } else { "" }, shell_word(&path)));
    flags.chain(paths).collect()
}
