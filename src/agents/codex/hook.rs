//! Codex's hooks, which have Claude Code's shape.

use std::fs;
use std::path::Path;

use super::{Codex, NAME, files, server, trust};
use crate::agents::hook_file::{self, Event, HookFile, is_our_hook, shell_word};
use crate::agents::{Hook, Hooks, Installation, Setup};
use crate::{Result, bail};

/// Each with the seconds that it may take. Codex allows the last two no more.
pub(super) const EVENTS: [Event; 9] = [
    ("SessionStart", 60),
    ("UserPromptSubmit", 60),
    ("PreToolUse", 60),
    ("PostToolUse", 60),
    ("SubagentStart", 60),
    ("SubagentStop", 60),
    ("Stop", 60),
    ("Interrupt", 3),
    ("SessionEnd", 3),
];

/// The events that have hooks of the person's own, in a folder of Codex's.
pub(super) fn others_in(folder: &Path) -> Vec<String> {
    let Ok(file) = HookFile::read(folder.join("hooks.json")) else { return Vec::new() };
    file.hooks().filter(|(.., hook)| !is_our_hook(hook)).map(|(event, ..)| event.into()).collect()
}

fn file_in(root: &Path) -> Result<HookFile> {
    HookFile::read(root.join(".codex").join("hooks.json"))
}

impl Hooks for Codex {
    fn word(&self) -> &'static str {
        NAME
    }

    fn install(&self, installation: &Installation) -> Result<Setup> {
        let &Installation { root, program, store, namespace } = installation;
        if namespace.is_some() {
            bail!(InvalidArgument, "Codex has no slash command to name", hint = "Leave --namespace out");
        }
        // The file goes to everyone who clones the project, and Codex may be started in any folder of it.
        let named = |path: &Path| match path.strip_prefix(root) {
            Ok(inside) if root.join(".git").exists() => {
                format!("\"$(git rev-parse --show-toplevel)\"/{}", shell_word(inside))
            }
            _ => shell_word(path),
        };
        let store = store.map(|dir| format!(" --dir {}", named(dir))).unwrap_or_default();
        let mut file = file_in(root)?;
        file.set_hooks(&EVENTS, Some(&format!("node {}{store} hook {NAME}", named(program))))?;
        let changed = [server::set(root, Some(installation.server_arguments()))?, file.write()?];
        Ok(Setup { changed: changed.into_iter().flatten().collect(), settings: file.path, command: None })
    }

    fn uninstall(&self, root: &Path) -> Result<Setup> {
        let mut file = file_in(root)?;
        file.set_hooks(&EVENTS, None)?;
        let changed = [server::set(root, None)?, file.write()?].into_iter().flatten().collect();
        _ = fs::remove_dir(root.join(".codex"));
        Ok(Setup { changed, settings: file.path, command: None })
    }

    fn is_installed(&self, root: &Path) -> bool {
        file_in(root).is_ok_and(|file| file.has_ours())
    }

    fn obstacle(&self, root: &Path) -> Option<String> {
        trust::obstacle(root, &file_in(root).ok()?)
    }

    fn parse(&self, payload: &str, cwd: &Path) -> Result<Option<Hook>> {
        let Some((mut hook, _)) = hook_file::parse(payload, cwd, None)? else { return Ok(None) };
        // A subagent's events name its own file.
        if let Some(own) = hook.transcript.take_if(|file| files::ids(file).is_some_and(|it| it.0 != hook.session)) {
            hook.transcript = files::of_thread(&own, &hook.session).pop();
            hook.subagent_transcript.get_or_insert(own);
        }
        Ok(Some(hook))
    }
}
