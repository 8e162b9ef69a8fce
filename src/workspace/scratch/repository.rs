//! Puts a copied `.git` folder back to the commit that was checked out at a snapshot.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use super::extras::has_changed_since;
use super::{Scratch, remove_folder};
use crate::workspace::{Files, GitHead};

/// Directly in `.git`: they lead to other working folders, or tell of what happened later.
const LEFT_BEHIND: [&str; 12] = [
    "commondir",
    "worktrees",
    "logs",
    "index",
    "config.worktree",
    "rebase-merge",
    "rebase-apply",
    "sequencer",
    "COMMIT_EDITMSG",
    "MERGE_MSG",
    "MERGE_MODE",
    "AUTO_MERGE",
];
/// git sets these for its hooks and aliases, and they would beat the folder that a command runs in.
pub(super) const OUTER_VARIABLES: [&str; 6] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_PREFIX"];

/// Why it could not be done.
type Attempt<T> = Result<T, String>;

pub(super) fn forget_outer(command: &mut Command) -> &mut Command {
    OUTER_VARIABLES.into_iter().fold(command, Command::env_remove)
}

/// `path` is inside a `.git` folder. Through a link there, putting the copy back would change a real repository.
pub(super) fn is_left_behind(path: &Path, is_link: bool) -> bool {
    if is_link && !path.iter().any(|name| name == "hooks") {
        return true;
    }
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_at_top = path.with_file_name("").ends_with(".git");
    name.ends_with(".lock") || is_at_top && (LEFT_BEHIND.contains(&&*name) || name.ends_with("_HEAD"))
}

/// `git` is the folder's path from the root. If this fails the folder is removed, since it would show the future.
pub(super) fn put_back(scratch: &Scratch, git: &Path, moment: &Files) -> Attempt<()> {
    let repository = Repository(&scratch.root.join(git));
    let has_moved = ["HEAD", "logs/HEAD"].iter().any(|name| {
        let real = fs::metadata(scratch.workspace.join(git).join(name));
        real.is_ok_and(|metadata| has_changed_since(&metadata, moment.taken_at()))
    });
    // A snapshot knows the commit of the workspace's own repository only.
    let outcome = match moment.git_head().filter(|_| git == Path::new(".git")) {
        None if has_moved => Err("its commit at the checkpoint is not known".into()),
        head => repository.reset(head, moment.taken_at().millis() / 1000),
    };
    outcome.inspect_err(|_| remove_folder(repository.0))
}

struct Repository<'a>(&'a Path);

impl Repository<'_> {
    /// `None` stays at today's commit. Branches and tags that have been made or moved on since `second` go.
    fn reset(&self, head: Option<&GitHead>, second: i64) -> Attempt<()> {
        if fs::read_to_string(self.0.join("config")).is_ok_and(|config| config.to_lowercase().contains("worktree")) {
            // It fails if there is no such setting.
            self.git(&["config", "--local", "--unset-all", "core.worktree"], "").ok();
        }
        let commit = match head {
            Some(head) => head.commit.clone(),
            None => self.git(&["rev-parse", "--revs-only", "HEAD"], "")?,
        };
        if commit.is_empty() {
            return Ok(());
        }
        self.git(&["read-tree", &commit], "")?;
        let format = "--format=%(creatordate:unix) %(symref) %(refname)";
        let others = self.git(&["for-each-ref", "--no-merged", &commit, format], "")?;
        let branch = head.and_then(|head| head.reference.as_deref());
        let deletion = |line: &str| {
            let (made, name) = line.split_once("  ").filter(|(_, name)| Some(*name) != branch)?;
            (made.parse::<i64>().ok()? >= second).then(|| format!("delete {name}\n"))
        };
        if head.is_some() {
            let place = branch.map_or(commit.clone(), |branch| format!("ref: {branch}"));
            fs::write(self.0.join("HEAD"), place + "\n").map_err(|cause| cause.to_string())?;
        }
        let deletions: String = others.lines().filter_map(deletion).collect();
        self.git(&["update-ref", "--stdin"], &format!("update HEAD {commit}\n{deletions}"))?;
        // Moving HEAD noted where it came from.
        remove_folder(&self.0.join("logs"));
        Ok(())
    }

    /// Runs none of the repository's hooks.
    fn git(&self, arguments: &[&str], input: &str) -> Attempt<String> {
        let mut command = Command::new("git");
        forget_outer(&mut command).current_dir(self.0.with_file_name("")).arg("--git-dir=.git");
        command.args(["-c", "core.hooksPath=.git/no-hooks", "-c", "core.fsmonitor=false"]).args(arguments);
        let mut run = || {
            let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
            child.stdin.take().map(|mut stdin| stdin.write_all(input.as_bytes()));
            child.wait_with_output()
        };
        let output = run().map_err(|cause| format!("git is needed to put it back, and cannot be run: {cause}"))?;
        let text = |bytes| String::from_utf8_lossy(bytes).trim().to_owned();
        if output.status.success() {
            Ok(text(&output.stdout))
        } else {
            Err(format!("git could not put it back: {}", text(&output.stderr)))
        }
    }
}
