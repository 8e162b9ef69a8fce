//! A step's whole tree: the rebuilt files, and for the others what git and today's workspace have.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use super::line_ends::LineEnds;
use super::today::{self, Times};
use super::{commits, edit};
use crate::Result;
use crate::store::{Checkpoint, Store};
use crate::workspace::{Entry, FileChange, Files, Grade, Past, RelativePath, changes_between, git, snapshot};

type Contents = Vec<(RelativePath, u32, std::rc::Rc<[u8]>)>;

/// Adds to a step's rebuilt files those that the run shows nothing of, as `likely`. The result is stored, so its id
/// can be copied from. There an unknown file is as git or the workspace has it.
pub fn whole(store: &Store, step: &Checkpoint, rebuilt: Files) -> Result<Files> {
    fill_in(store, step, rebuilt, false, &BTreeSet::new())
}

/// Like [`whole`], for a copy that a program is to run in. A received run borrows from the workspace named for it.
pub fn runnable(store: &Store, step: &Checkpoint, rebuilt: Files) -> Result<Files> {
    runnable_with(store, step, rebuilt, &BTreeSet::new())
}

/// Like [`runnable`], with those files as they are today.
pub fn runnable_with(
    store: &Store,
    step: &Checkpoint,
    rebuilt: Files,
    as_today: &BTreeSet<RelativePath>,
) -> Result<Files> {
    let borrows = rebuilt.origin().is_some() && rebuilt.workspace_to_write(store).is_ok_and(|root| root.is_dir());
    fill_in(store, step, rebuilt.forgetting(as_today), borrows, as_today)
}

/// Today's files that the run did not change, and of which the step's copy has a guess that differs, or nothing.
pub fn edited_later(store: &Store, step: &Checkpoint, rebuilt: Files) -> Result<BTreeSet<RelativePath>> {
    let root = rebuilt.workspace(store);
    let Some(past) = rebuilt.past().filter(|past| past.is_here && step.files.is_none() && root.is_dir()) else {
        return Ok(BTreeSet::new());
    };
    let (then, now) = (whole(store, step, rebuilt.clone())?.id, snapshot(store, &step.session_id, &root)?.id);
    let changes = store.read(|db| changes_between(db, then, now))?.into_iter().filter(|change| change.after.is_some());
    let is_open = |path: &RelativePath| rebuilt.grade(path) != Grade::Exact && !past.is_changed_after(path, 0);
    Ok(changes.map(|change| change.path).filter(is_open).collect())
}

/// A file without the uncommitted work that is put before the run. Empty if git lacks it.
pub fn committed_at_start(root: &Path, past: &Past, path: &RelativePath) -> Vec<u8> {
    let object = past.heads.first().map(|(_, head)| format!("{}:./{path}", head.commit));
    let content = object.and_then(|object| git::run_on(root, &["cat-file", "blob", &object], &[]).ok());
    LineEnds::of(root, [path].into_iter()).checked_out(path, content.unwrap_or_default().into()).to_vec()
}

fn fill_in(
    store: &Store,
    step: &Checkpoint,
    rebuilt: Files,
    borrows: bool,
    as_today: &BTreeSet<RelativePath>,
) -> Result<Files> {
    let Some(past) = rebuilt.past() else { return Ok(rebuilt) };
    let (root, session, then) = (rebuilt.workspace(store), &*step.session_id, step.created_at);
    let is_here = past.is_here && root.is_dir();
    let ground = match step.files {
        None if is_here || borrows => Some(snapshot(store, session, &root)?.id),
        inherited => inherited,
    };
    let ground = ground.map(|id| store.read(|db| Files::load(db, id))).transpose()?;
    let mut entries = BTreeMap::from_iter(ground.as_ref().map_or(Ok(Vec::new()), |it| it.tree.entries())?);
    let (mut contents, mut stand_ins, mut edited_since) = (Contents::new(), BTreeSet::new(), BTreeSet::new());
    if step.files.is_none() && borrows {
        stand_ins.extend(entries.keys().cloned());
    } else if step.files.is_none() && is_here {
        let times = |path: &RelativePath| Times::of(&fs::symlink_metadata(path.under(&root)).ok()?, then);
        let commit = rebuilt.git_head().map(|head| &*head.commit);
        let committed = commit.and_then(|commit| commits::listing(&root, commit)).unwrap_or_default();
        // Saving a file may give it a new birth, so that alone does not show that it was not there.
        let is_younger = |path: &RelativePath| {
            commit.is_some() && times(path).and_then(|it| it.born).is_some_and(|born| born > then)
        };
        entries.retain(|path, entry| {
            committed.contains_key(path)
                || as_today.contains(path)
                || !is_younger(path)
                || matches!(entry, Entry::Link { .. })
        });
        let is_later =
            |path: &&RelativePath| !committed.contains_key(*path) && times(path).is_some_and(|it| it.changed > then);
        stand_ins.extend(entries.keys().filter(is_later).cloned());
        let mut changed = commit.map(|commit| commits::differing(&root, commit)).unwrap_or_default();
        changed.retain(|path| rebuilt.grade(path) == Grade::Unknown && times(path).is_none_or(|it| it.changed > then));
        changed.retain(|path| committed.contains_key(path) && !as_today.contains(path));
        let is_unshown = |path: &&RelativePath| rebuilt.grade(path) == Grade::Unknown && !entries[*path].is_folder();
        edited_since.extend(
            stand_ins
                .iter()
                .filter(is_unshown)
                .chain(&changed)
                .filter(|path| !past.is_changed_after(path, step.index))
                .cloned(),
        );
        edited_since
            .extend(past.undated.iter().filter(|(_, prompt)| step.index < **prompt).map(|(path, _)| path.clone()));
        edited_since.extend(past.paths.keys().filter(|path| rebuilt.is_gits_until_edited(path)).cloned());
        // Work that was not committed then, nor since, is only in today's file.
        let latest = LazyCell::new(|| commits::listing(&root, "HEAD").unwrap_or_default());
        let is_still_dirty = |path: &mut RelativePath| {
            past.modified.contains_key(path)
                && !past.is_changed_after(path, step.index)
                && entries.contains_key(path)
                && (*latest).get(path) == committed.get(path)
        };
        stand_ins.extend(changed.extract_if(.., is_still_dirty));
        let objects = Vec::from_iter(changed.into_iter().filter_map(|path| Some((committed.get(&path)?, path))));
        let read = commits::read(&root, objects.iter().map(|(object, _)| *object));
        let line_ends = LineEnds::of(&root, objects.iter().map(|(_, path)| path));
        contents.extend(objects.into_iter().filter_map(|((mode, name), path)| {
            Some((path.clone(), *mode, line_ends.checked_out(&path, read.get(name)?.clone())))
        }));
    }
    store.write(|tx| {
        for (path, mode, content) in contents {
            let mode = if let Some(Entry::File { mode, .. }) = entries.get(&path) { *mode } else { mode };
            let hash = super::keep(tx, &content, None, rebuilt.rules().is_private(&path))?;
            entries.insert(path, Entry::File { mode, hash });
        }
        Ok(rebuilt.over(tx, session, ground.as_ref(), entries, stand_ins, then)?.with_edited_since(edited_since))
    })
}

/// Where only the text that some steps replaced is known, makes `later` today's file and `earlier` that file without
/// those edits, so that a revert can go from one to the other.
pub fn stand_in_for_unknown(store: &Store, earlier: &mut Files, later: &mut Files) -> Result<()> {
    let root = later.workspace(store);
    crate::platform::note_open_files();
    for FileChange { path, replacements, .. } in FileChange::between(Some(earlier), Some(later))? {
        let file = path.under(&root);
        let Some(now) = (!replacements.is_empty()).then(|| today::read(&file)).flatten() else { continue };
        let Some(undone) = str::from_utf8(&now).ok().and_then(|now| edit::take_back(&replacements, now)) else {
            continue;
        };
        let mode = file.metadata().map_or(0o644, |metadata| crate::platform::mode_of(&metadata));
        for (files, content) in [(&mut *later, &*now), (&mut *earlier, undone.as_bytes())] {
            files.assume(
                &path,
                Entry::File { mode, hash: store.write_ahead(|tx| super::keep(tx, content, None, true))? },
            );
        }
    }
    Ok(())
}
