//! Adds retread's hooks and its /timetravel command to a project's `.claude` folder, and takes them out again.

use std::fs;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::ser::{PrettyFormatter, Serializer};
use serde_json::{Map, Value, json};

use super::hook::EVENTS;
use crate::agents::{Installation, Setup};
use crate::files::{read_text, write_atomically};
use crate::{IoContext, Result, bail, error};

const SHARED: &str = "settings.json";
/// Started in a subfolder of a repository, Claude Code takes hooks from this file of its root, but not from the other.
const LOCAL: &str = "settings.local.json";
const COMMAND: &str = "timetravel";
/// Tells our command file from one of the same name that a person wrote.
const MARK: &str = "<!-- Written by `retread init claude`, which rewrites or removes this file. -->";
const TIMEOUT_SECONDS: u32 = 60;
/// A prompt may be `/timetravel bisect`.
const PROMPT_TIMEOUT_SECONDS: u32 = 3600;

/// A settings file, and how it was laid out.
struct Settings {
    path: PathBuf,
    text: String,
    fields: Map<String, Value>,
    as_read: Map<String, Value>,
}

pub(super) fn install(&Installation { root, program, store, namespace }: &Installation) -> Result<Setup> {
    if let Some(name) = namespace.filter(|name| !is_plain_name(name)) {
        bail!(InvalidArgument, "{name:?} cannot be a namespace. Use letters, digits, - and _");
    }
    let (mut shared, mut local) = (Settings::read(root, SHARED)?, Settings::read(root, LOCAL)?);
    let file = command_file(&commands_folder(root).join(namespace.unwrap_or_default()));
    if file.exists() && !is_ours(&file) {
        bail!(
            AlreadyExists,
            "{} is not retread's, so nothing was changed. Move it, or give --namespace",
            file.display()
        );
    }
    let retread = |name: &dyn Fn(&Path) -> String| {
        format!("node {}{}", name(program), store.map(|dir| format!(" --dir {}", name(dir))).unwrap_or_default())
    };
    // These settings go to everyone who clones the project, so they name what is in it from its root.
    let from_root = |path: &Path| match path.strip_prefix(root) {
        Ok(inside) => format!("\"${{CLAUDE_PROJECT_DIR:-.}}\"/{}", shell_word(inside)),
        Err(_) => shell_word(path),
    };
    shared.set_hooks(Some(&format!("{} hook", retread(&from_root))))?;
    if root.join(".git").exists() {
        let has_shared = format!("grep -qs retread.js \"$CLAUDE_PROJECT_DIR\"/.claude/{SHARED}");
        local.set_hooks(Some(&format!("{has_shared} || {} hook", retread(&shell_word))))?;
    }
    let mut changed: Vec<_> = [shared.write()?, local.write()?].into_iter().flatten().collect();
    let instructions = instructions(&retread(&|path| shell_word(path.strip_prefix(root).unwrap_or(path))));
    if read_text(&file)?.as_ref() != Some(&instructions) {
        write_atomically(&file, instructions.as_bytes())?;
        changed.push(file);
    }
    let command = format!("/{}{COMMAND}", namespace.map(|name| format!("{name}:")).unwrap_or_default());
    Ok(Setup { settings: shared.path, command: Some(command), changed })
}

/// Takes out the hooks and the command, in whatever namespace, and the folders that this leaves empty.
pub(super) fn uninstall(root: &Path) -> Result<Setup> {
    let (mut shared, mut local) = (Settings::read(root, SHARED)?, Settings::read(root, LOCAL)?);
    shared.set_hooks(None)?;
    local.set_hooks(None)?;
    let mut changed: Vec<_> = [shared.write()?, local.write()?].into_iter().flatten().collect();
    let commands = commands_folder(root);
    let namespaces = fs::read_dir(&commands).into_iter().flatten().flatten().map(|entry| entry.path());
    for file in namespaces.chain([commands]).map(|folder| command_file(&folder)).filter(|file| is_ours(file)) {
        fs::remove_file(&file).cannot("delete", &file)?;
        changed.push(file);
    }
    for file in &changed {
        _ = file.ancestors().skip(1).take_while(|folder| *folder != root).try_for_each(fs::remove_dir);
    }
    Ok(Setup { settings: shared.path, command: None, changed })
}

pub(super) fn is_installed(root: &Path) -> bool {
    [SHARED, LOCAL].into_iter().filter_map(|name| Settings::read(root, name).ok()).any(|settings| {
        let groups = settings.fields.get("hooks").and_then(|events| events["Stop"].as_array());
        groups.into_iter().flatten().filter_map(|group| group["hooks"].as_array()).flatten().any(is_our_hook)
    })
}

/// Whether the person's own settings, in `config`, turn our plugin on.
pub(super) fn has_plugin(config: &Path) -> bool {
    let text = read_text(&config.join(SHARED)).ok().flatten().unwrap_or_default();
    serde_json::from_str::<Value>(&text).is_ok_and(|settings| settings["enabledPlugins"]["retread@retread"] == true)
}

/// Whether `/NAME` or `/NAMESPACE:NAME` is the command that `init` wrote.
pub(super) fn has_command(root: &Path, typed: &str) -> bool {
    let Some(namespace) = typed.strip_prefix('/').and_then(|name| name.strip_suffix(COMMAND)) else { return false };
    let folder =
        if namespace.is_empty() { Some("") } else { namespace.strip_suffix(':').filter(|it| is_plain_name(it)) };
    folder.is_some_and(|folder| is_ours(&command_file(&commands_folder(root).join(folder))))
}

fn command_file(folder: &Path) -> PathBuf {
    folder.join(COMMAND).with_extension("md")
}

fn commands_folder(root: &Path) -> PathBuf {
    root.join(".claude").join("commands")
}

fn is_plain_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || matches!(c, '-' | '_'))
}

fn is_ours(file: &Path) -> bool {
    fs::read_to_string(file).is_ok_and(|text| text.contains(MARK))
}

/// Claude Code runs hooks in a POSIX shell on Windows too, so the platform's own quoting will not do.
fn shell_word(path: &Path) -> String {
    format!("'{}'", path.to_string_lossy().replace('\'', r"'\''"))
}

fn instructions(retread: &str) -> String {
    format!(
        "---
description: Walk this session's checkpoints, compare them, or try a what-if
argument-hint: show | goto N | back | forward | replay [FROM] [TO] | branch NAME | branches | switch BRANCH | whatif NAME | compare A B | diff A B | restore N
disable-model-invocation: true
---
{MARK}

retread's hook answers this command before it reaches you, so its hooks are off. Use no tool. Tell the person so,
and that they can run this in a terminal, from the project's root:

```sh
{retread} $ARGUMENTS
```
"
    )
}

fn is_our_hook(hook: &Value) -> bool {
    hook["command"].as_str().is_some_and(|command| command.contains("retread.js") && command.ends_with(" hook"))
}

impl Settings {
    fn read(root: &Path, name: &str) -> Result<Self> {
        let path = root.join(".claude").join(name);
        let text = read_text(&path)?.unwrap_or_default();
        let json = if text.trim().is_empty() { "{}" } else { &text };
        let fields: Map<_, _> = serde_json::from_str(json).map_err(|cause| {
            error!(InvalidConfig, "{} is not a JSON object, so nothing was changed: {cause}", path.display())
        })?;
        Ok(Self { path, text, as_read: fields.clone(), fields })
    }

    /// Leaves one hook of ours on each event, where it was if it was there, or none.
    fn set_hooks(&mut self, command: Option<&str>) -> Result<()> {
        let misshapen = |key: &str| {
            error!(
                InvalidConfig,
                "{key} in {} is not as Claude Code expects, so nothing was changed",
                self.path.display()
            )
        };
        if command.is_none() && !self.fields.contains_key("hooks") {
            return Ok(());
        }
        let events =
            self.fields.entry("hooks").or_insert(json!({})).as_object_mut().ok_or_else(|| misshapen("hooks"))?;
        let had_events = !events.is_empty();
        for event in EVENTS {
            if command.is_none() && !events.contains_key(event) {
                continue;
            }
            let groups = events.entry(event).or_insert(json!([])).as_array_mut().ok_or_else(|| misshapen(event))?;
            let (had_groups, mut unplaced) = (!groups.is_empty(), command);
            let timeout = if event == "UserPromptSubmit" { PROMPT_TIMEOUT_SECONDS } else { TIMEOUT_SECONDS };
            let ours = |command| json!({ "type": "command", "command": command, "timeout": timeout });
            groups.retain_mut(|group| {
                let hooks = group.get_mut("hooks").and_then(Value::as_array_mut);
                let Some(hooks) = hooks.filter(|hooks| !hooks.is_empty()) else { return true };
                hooks.retain_mut(|hook| !is_our_hook(hook) || unplaced.take().map(|it| *hook = ours(it)).is_some());
                !hooks.is_empty()
            });
            groups.extend(unplaced.map(|command| match event.contains("ToolUse") {
                true => json!({ "matcher": "*", "hooks": [ours(command)] }),
                false => json!({ "hooks": [ours(command)] }),
            }));
            if had_groups && groups.is_empty() {
                events.shift_remove(event);
            }
        }
        if had_events && events.is_empty() {
            self.fields.shift_remove("hooks");
        }
        Ok(())
    }

    /// Keeps the file's indentation and line ends. Gives its path if it changed.
    fn write(&self) -> Result<Option<PathBuf>> {
        if self.fields == self.as_read {
            return Ok(None);
        }
        if self.fields.is_empty() && !self.path.is_symlink() {
            return fs::remove_file(&self.path).cannot("delete", &self.path).map(|()| Some(self.path.clone()));
        }
        let mut indents = self.text.lines().filter_map(|line| line.split_once('"')).map(|(before, _)| before);
        let indent = indents.find(|before| !before.is_empty() && before.trim().is_empty()).unwrap_or("  ");
        let mut json = Vec::new();
        let mut serializer = Serializer::with_formatter(&mut json, PrettyFormatter::with_indent(indent.as_bytes()));
        self.fields.serialize(&mut serializer).expect("JSON values serialise into memory");
        let line_end = if self.text.contains("\r\n") { "\r\n" } else { "\n" };
        let text = (String::from_utf8_lossy(&json) + "\n").replace('\n', line_end);
        write_atomically(&self.path, text.as_bytes()).map(|()| Some(self.path.clone()))
    }
}
