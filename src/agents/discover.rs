//! Finds the runs that pi, Claude Code and pi-crew have made in a project.

use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::lines::read_lines;
use crate::value::{Json, text_of};
use crate::{bail, crew, project};

/// Oldest first. `root` is the project's.
pub fn project_runs(root: &Path) -> Vec<PathBuf> {
    let chosen = |variable| env::var_os(variable).filter(|folder| !folder.is_empty()).map(PathBuf::from);
    let home = env::home_dir().unwrap_or_default();
    let pi = chosen("PI_CODING_AGENT_DIR").unwrap_or_else(|| home.join(".pi").join("agent")).join("sessions");
    let claude = chosen("CLAUDE_CONFIG_DIR").unwrap_or_else(|| home.join(".claude")).join("projects");
    let mut runs = transcripts_under(&pi, root, pi_folder_name);
    runs.extend(transcripts_under(&claude, root, claude_folder_name));
    let in_one_folder = chosen("PI_CODING_AGENT_SESSION_DIR").into_iter().flat_map(|folder| transcripts_in(&folder));
    runs.extend(in_one_folder.filter(|path| cwd_of(path).is_some_and(|cwd| project::find_root(&cwd) == root)));
    runs.extend(crew::run::project_runs(root));
    runs.sort_by_cached_key(|path| (path.metadata().and_then(|file| file.modified()).ok(), path.clone()));
    runs.dedup();
    runs
}

fn pi_folder_name(cwd: &Path) -> String {
    let cwd = cwd.to_string_lossy();
    format!("--{}--", cwd.strip_prefix(['/', '\\']).unwrap_or(&cwd).replace(['/', '\\', ':'], "-"))
}

fn claude_folder_name(cwd: &Path) -> String {
    let units = cwd.to_string_lossy().encode_utf16().collect::<Vec<_>>().into_iter();
    units.map(|unit| u8::try_from(unit).ok().filter(u8::is_ascii_alphanumeric).map_or('-', char::from)).collect()
}

/// Each agent names a folder after where it ran, and `shop/api` gets the same name as `shop-api`. The transcript
/// itself decides; the name does only where the transcript was made somewhere else altogether.
fn transcripts_under(folders: &Path, root: &Path, name_for: fn(&Path) -> String) -> Vec<PathBuf> {
    let own_name = name_for(root);
    let mut found = Vec::new();
    for folder in fs::read_dir(folders).into_iter().flatten().flatten() {
        let name = folder.file_name().to_string_lossy().into_owned();
        if name.starts_with(own_name.trim_end_matches('-')) {
            found.extend(transcripts_in(&folder.path()).filter(|path| {
                cwd_of(path).is_some_and(|cwd| match cwd.starts_with(root) {
                    true => cwd == root || project::find_root(&cwd) == root,
                    false => name == own_name && name_for(&cwd) != own_name,
                })
            }));
        }
    }
    found
}

/// A subagent's file comes with its parent's.
fn transcripts_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().filter_map(|file| {
        let name = file.file_name().to_string_lossy().into_owned();
        (name.ends_with(".jsonl") && !name.starts_with("agent-")).then(|| file.path())
    })
}

/// `None` for a file without messages, of which Claude Code leaves many.
fn cwd_of(transcript: &Path) -> Option<PathBuf> {
    let (mut cwd, mut has_message) = (None, false);
    _ = read_lines(transcript, drop, |line| {
        let [named, message] =
            line.text.ok().and_then(|text| Json::parse_fields(text, ["cwd", "message"]).ok()).unwrap_or_default();
        cwd = cwd.take().or(text_of(named));
        has_message = message.is_some();
        if has_message {
            bail!(Internal, "The rest need not be read");
        }
        Ok(())
    });
    has_message.then(|| cwd.unwrap_or_default().into())
}
