//! What only the recorder calls. The rest is tested through the library and the command.

use std::fs;
use std::path::PathBuf;

use tempfile::TempDir;

use super::*;
use crate::questions::blame_file;
use crate::store::{CheckpointId, Durability, MAIN, Meta, SnapshotId, Step, Store};
use crate::value::Value;

struct Project {
    store: Store,
    root: PathBuf,
    _folder: TempDir,
}

impl Project {
    fn new(files: &[(&str, &str)]) -> Self {
        let folder = TempDir::new().unwrap();
        let top = dunce::canonicalize(folder.path()).unwrap();
        let project =
            Self { store: Store::new(top.join("store"), Durability::Normal), root: top.join("work"), _folder: folder };
        files.iter().for_each(|(path, text)| project.write(path, text));
        project
    }

    fn write(&self, path: &str, text: &str) {
        fs::create_dir_all(self.root.join(path).parent().unwrap()).unwrap();
        fs::write(self.root.join(path), text).unwrap();
    }

    fn read(&self, path: &str) -> Option<String> {
        fs::read_to_string(self.root.join(path)).ok()
    }

    fn follow(&self, paths: &[&str]) {
        snapshot_for_agent(&self.store, "s", &self.root, &Vec::from_iter(paths.iter().map(PathBuf::from))).unwrap();
    }

    fn snapshot(&self) -> SnapshotId {
        snapshot(&self.store, "s", &self.root).unwrap().id
    }

    fn step(&self) -> CheckpointId {
        let step = Step { files: Some(self.snapshot()), ..Step::now(Meta::new("STEP")) };
        self.store.write(|tx| tx.save("s", MAIN, step, Value::null())).unwrap().id
    }

    fn files(&self, id: CheckpointId) -> Files {
        self.store.read(|db| Files::required_at(db, id)).unwrap()
    }

    fn changes(&self, from: CheckpointId, to: CheckpointId) -> Vec<String> {
        let changes = FileChange::between(Some(&self.files(from)), Some(&self.files(to))).unwrap();
        changes.iter().map(|change| format!("{:?} {}", change.change, change.path)).collect()
    }

    fn rewrite(&self, target: CheckpointId) -> Rewrite<'_> {
        Rewrite {
            store: &self.store,
            session: "s",
            branch: MAIN,
            target,
            summary: String::new(),
            selection: Selection::default(),
            foreign: Vec::new(),
            moves_git: false,
            worst: Grade::Exact,
            guessed_start: None,
            left: None,
            is_dry_run: false,
        }
    }

    fn restore(&self, id: CheckpointId) -> Rewritten {
        self.rewrite(id).restore(&self.files(id), None).unwrap()
    }
}

/// A step, then a tool that overwrites one ignored file and makes another, then its step.
fn after_a_tool_wrote_ignored_files() -> (Project, [CheckpointId; 3]) {
    let project = Project::new(&[(".gitignore", ".env\nout/\n"), (".env", "A=1\nB=1\n"), ("out/other", "")]);
    let early = project.step();
    project.follow(&[".env", project.root.join("out/deep/../new").to_str().unwrap(), "../outside", ".git/config"]);
    let before = project.snapshot().0;
    project.write(".env", "A=1\nB=2\n");
    project.write("out/new", "new");
    let after = project.step();
    (project, [early, before, after])
}

#[test]
fn a_followed_file_changes_in_the_step_that_wrote_it() {
    let (project, [early, before, after]) = after_a_tool_wrote_ignored_files();
    assert!(project.changes(early, before).is_empty());
    assert_eq!(project.changes(before, after), ["Modified .env", "Added out/new"]);
    assert_eq!(project.changes(early, after), ["Modified .env", "Added out/new"]);
    let blamed = blame_file(&project.store, after, ".env".as_ref(), None).unwrap();
    assert_eq!(Vec::from_iter(blamed.iter().map(|line| line.is_from_start)), [true, false]);

    project.write(".env", "by a shell");
    assert_eq!(project.changes(after, project.step()), ["Modified .env"]);
}

#[test]
fn reverting_that_step_takes_its_ignored_files_back() {
    let (project, [early, _, after]) = after_a_tool_wrote_ignored_files();
    project.rewrite(after).merge(&project.files(after), &project.files(early), |_| unreachable!()).unwrap();
    assert_eq!(
        [".env", "out/new", "out/other"].map(|path| project.read(path)),
        [Some("A=1\nB=1\n".into()), None, Some("".into())]
    );
}

#[test]
fn a_step_from_before_a_file_was_followed_never_deletes_it() {
    let (project, [early, before, _]) = after_a_tool_wrote_ignored_files();
    let Rewritten { skipped, notes, .. } = project.restore(early);
    assert_eq!([".env", "out/new"].map(|path| project.read(path).unwrap()), ["A=1\nB=1\n", "new"]);
    assert_eq!([&*notes[0].path, &*skipped[0].path], [".env", "out"]);
    project.restore(before);
    assert_eq!(project.read("out/new"), None);
}

#[cfg(unix)]
#[test]
fn a_file_is_followed_through_links() {
    let project = Project::new(&[(".gitignore", "secrets/\n"), ("secrets/real", "1")]);
    std::os::unix::fs::symlink("secrets/real", project.root.join("link")).unwrap();
    project.follow(&["link"]);
    let before = project.step();
    project.write("link", "2");
    assert_eq!(project.changes(before, project.step()), ["Modified secrets/real"]);
}

#[test]
fn blending_one_path_after_another_leads_to_the_other_snapshot() {
    let project = Project::new(&[(".gitignore", ".env"), ("a", "1"), ("old/b", "1"), (".env", "1")]);
    let mut base = project.snapshot();
    project.follow(&[".env"]);
    project.snapshot();
    fs::remove_dir_all(project.root.join("old")).unwrap();
    ["a", "new/deep/c", "new/d", ".env"].iter().for_each(|path| project.write(path, "2"));
    let other = project.snapshot();
    let blended = |base, path: &str| {
        project.store.write(|tx| blend(tx, "s", &project.root, base, other, &[path.into()])).unwrap()
    };
    assert_eq!(blended(base, "nowhere/x"), base);
    for (path, change) in
        [("new/deep/c", "Added"), ("old/b", "Deleted"), (".env", "Modified"), ("new/d", "Added"), ("a", "Modified")]
    {
        let next = blended(base, path);
        assert_eq!(project.changes(base.0, next.0), [format!("{change} {path}")]);
        base = next;
    }
    assert_eq!(project.files(base.0).tree, project.files(other.0).tree);
}
