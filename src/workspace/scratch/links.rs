//! Where a link must point in the copy, so that it still works and does not lead back.

use std::collections::HashMap;
use std::fs;
use std::path::{Component, Path, PathBuf};

use super::Scratch;
use crate::workspace::{Entry, Skipped};
use crate::{IoContext, Result, platform};

pub(super) const LEADS_BACK: &str = "a link to a folder that holds the workspace";

/// For the link that stands at `link` in the workspace. `None` if it cannot be kept.
pub(super) fn target_in_copy(scratch: &Scratch, link: &Path, target: &Path) -> Option<PathBuf> {
    let (mut reached, mut has_left) = (link.parent()?.to_owned(), false);
    for component in target.components() {
        if component == Component::ParentDir {
            _ = reached.pop()
        } else {
            reached.push(component)
        }
        has_left |= !reached.starts_with(&scratch.workspace);
    }
    if !has_left {
        return Some(target.into());
    }
    // The way back in may pass through other links, and end at a name that does not exist yet.
    let resolve = |start: &Path| Some(dunce::canonicalize(start).ok()?.join(reached.strip_prefix(start).ok()?));
    let real = reached.ancestors().find_map(resolve).unwrap_or_else(|| reached.clone());
    let inside = scratch.counterpart(&reached).or_else(|| scratch.counterpart(&real));
    let outside = if target.is_absolute() { target.into() } else { reached };
    inside.or((!scratch.workspace.starts_with(real)).then_some(outside))
}

/// Re-points the links that came from the snapshot. Returns the target that each new one replaces.
pub(super) fn repoint_saved(scratch: &Scratch, left_out: &mut Vec<Skipped>) -> Result<HashMap<String, String>> {
    let mut original_targets = HashMap::new();
    for (path, entry) in &scratch.saved {
        let Entry::Link { target } = entry else { continue };
        let wanted = target_in_copy(scratch, &path.under(&scratch.workspace), Path::new(&target));
        if wanted.as_deref() == Some(Path::new(&target)) {
            continue;
        }
        // A link that is merely missing would count as deleted by the run.
        let mut wanted = wanted.unwrap_or_else(|| {
            left_out.push(Skipped { path: path.to_string(), reason: LEADS_BACK.into() });
            scratch.beside("nowhere")
        });
        // Links that spell one place differently must stay apart, to get their own spelling back.
        let (mut folder, name) = (wanted.with_file_name(""), wanted.file_name().unwrap_or_default().to_owned());
        while *original_targets.entry(wanted.to_string_lossy().into_owned()).or_insert(target.clone()) != *target {
            folder.push(".");
            wanted = folder.join(&name);
        }
        let link = path.under(&scratch.root);
        fs::remove_file(&link).and_then(|()| platform::make_link(&wanted, &link)).cannot("write", &link)?;
    }
    Ok(original_targets)
}
