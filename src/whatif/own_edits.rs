//! The person's edits between two turns, made again in a fork that replays their prompts.

use std::fs;

use super::turns;
use crate::store::{Checkpoint, Store};
use crate::workspace::scratch::Scratch;
use crate::workspace::{Entry, FileChange, FileDiff};
use crate::{IoContext, Result, platform, rebuild};

/// Makes those before `prompt` wherever the copy has the file as the person found it. Returns the other paths.
pub(super) fn replay(store: &Store, prompt: &Checkpoint, scratch: &Scratch) -> Result<Vec<String>> {
    let changes = match rebuild::ends(store, Some(store.read(|db| turns::last_work_before(db, prompt))?), prompt.id)? {
        (Some(before), Some(after)) => FileChange::between(Some(&before), Some(&after))?,
        _ => Vec::new(),
    };
    let mut missed = Vec::new();
    for change in changes {
        let diff = store.read(|db| FileDiff::load(db, change))?;
        if !apply(&diff, scratch)? {
            missed.push(diff.change.path.to_string());
        }
    }
    Ok(missed)
}

fn apply(FileDiff { change, before, after }: &FileDiff, scratch: &Scratch) -> Result<bool> {
    let path = change.path.under(scratch.root());
    // The fork may have put a link on the way, and no fence holds this process.
    let is_behind_link = path.ancestors().take_while(|step| *step != scratch.root()).any(|step| step.is_symlink());
    let holds = |entry: &Option<Entry>, content: &Vec<u8>| match entry {
        Some(Entry::File { .. }) => fs::read(&path).is_ok_and(|own| own == *content),
        Some(_) => false,
        None => !path.exists(),
    };
    if is_behind_link || !holds(&change.before, before) {
        return Ok(!is_behind_link && holds(&change.after, after));
    }
    let written = match &change.after {
        Some(Entry::File { mode, .. }) => fs::create_dir_all(path.with_file_name(""))
            .and_then(|()| fs::write(&path, after))
            .and_then(|()| platform::set_mode(&path, *mode)),
        Some(_) => return Ok(false),
        None => fs::remove_file(&path),
    };
    written.cannot("write", &path).map(|()| true)
}
