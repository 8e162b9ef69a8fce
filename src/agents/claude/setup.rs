//! Adds retread's hooks and its /timetravel command to a project's `.claude` folder, and takes them out again.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::ser::{PrettyFormatter, Serializer};
use serde_json::{Map, Value, json};

use super::hook::{EVENTS, Moment};
use crate::files::write_atomically;
use crate::project::Project;
use crate::{IoContext, Result, bail, error};

const COMMAND_FILE: &str = "timetravel.md";
/// Tells our command file from one of the same name that a person wrote.
const MARK: &str = "<!-- Written by `retread init claude`, which rewrites or removes this file. -->";
const TIMEOUT_SECONDS: u32 = 60;

#[derive(Serialize)]
pub struct Setup {
    pub settings: PathBuf,
    /// The slash command, unless it was removed.
    pub command: Option<String>,
    /// The files that were written or deleted.
    pub changed: Vec<PathBuf>,
}

/// The settings file, and how it was laid out.
struct Settings {
    path: PathBuf,
    text: String,
    fields: Map<String, Value>,
    as_read: Map<String, Value>,
}

/// `program` is `bin/retread.js`. Nothing is written unless all of it can be.
pub fn install(project: &Project, program: &Path, namespace: Option<&str>) -> Result<Setup> {
    if let Some(name) = namespace.filter(|name| !is_plain_name(name)) {
        bail!(InvalidArgument, "{name:?} cannot be a namespace", hint = "Use letters, digits, - and _");
    }
    let mut settings = Settings::read(&project.root)?;
    let file = commands_folder(&project.root).join(namespace.unwrap_or_default()).join(COMMAND_FILE);
    if file.exists() && !is_ours(&file) {
        bail!(
            AlreadyExists,
            "{} is not retread's, so nothing was changed",
            file.display(),
            hint = "Move it, or give --namespace"
        );
    }
    // The settings are shared with everyone who clones the project, so they name what is in it from its root.
    let from_root = |path: &Path| match path.strip_prefix(&project.root) {
        Ok(inside) => format!("\"${{CLAUDE_PROJECT_DIR:-.}}\"/{}", shell_word(inside)),
        Err(_) => shell_word(path),
    };
    let chosen_store = project.store.dir().filter(|_| !project.has_default_store());
    let options = chosen_store.map(|dir| format!(" --dir {}", from_root(dir))).unwrap_or_default();
    let retread = format!("node {}{options}", from_root(program));
    settings.set_hooks(Some(&format!("{retread} hook")))?;
    let mut changed = Vec::from_iter(settings.write()?);
    let instructions = instructions(&retread);
    if fs::read_to_string(&file).ok().as_ref() != Some(&instructions) {
        write_atomically(&file, instructions.as_bytes())?;
        changed.push(file);
    }
    let command = format!("/{}timetravel", namespace.map(|name| format!("{name}:")).unwrap_or_default());
    Ok(Setup { settings: settings.path, command: Some(command), changed })
}

/// Takes out the hooks and the command, in whatever namespace, and the folders that this leaves empty.
pub fn uninstall(project: &Project) -> Result<Setup> {
    let mut settings = Settings::read(&project.root)?;
    settings.set_hooks(None)?;
    let mut changed = Vec::from_iter(settings.write()?);
    let commands = commands_folder(&project.root);
    let namespaces = fs::read_dir(&commands).into_iter().flatten().flatten().map(|entry| entry.path());
    for file in namespaces.chain([commands]).map(|folder| folder.join(COMMAND_FILE)).filter(|file| is_ours(file)) {
        fs::remove_file(&file).cannot("delete", &file)?;
        changed.push(file);
    }
    for file in &changed {
        _ = file.ancestors().skip(1).take_while(|folder| *folder != project.root).try_for_each(fs::remove_dir);
    }
    Ok(Setup { settings: settings.path, command: None, changed })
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

With the Bash tool, from the project's root, run the command below once. If no word follows the program, add `show`.

```sh
{retread} $ARGUMENTS
```

Show what it prints, unchanged, in a code block. Do nothing else, even if it fails.
"
    )
}

fn is_our_hook(hook: &Value) -> bool {
    hook["command"].as_str().is_some_and(|command| command.contains("retread.js") && command.ends_with(" hook"))
}

impl Settings {
    fn read(root: &Path) -> Result<Self> {
        let path = root.join(".claude").join("settings.json");
        let text = match fs::read_to_string(&path) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => String::new(),
            text => text.cannot("read", &path)?,
        };
        let json = Some(text.trim_start_matches('\u{feff}')).filter(|json| !json.trim().is_empty()).unwrap_or("{}");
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
        for (event, moment) in EVENTS {
            if command.is_none() && !events.contains_key(event) {
                continue;
            }
            let groups = events.entry(event).or_insert(json!([])).as_array_mut().ok_or_else(|| misshapen(event))?;
            let (had_groups, mut unplaced) = (!groups.is_empty(), command);
            groups.retain_mut(|group| {
                let Some(hooks) =
                    group.get_mut("hooks").and_then(Value::as_array_mut).filter(|hooks| !hooks.is_empty())
                else {
                    return true;
                };
                hooks.retain_mut(|hook| {
                    !is_our_hook(hook) || unplaced.take().map(|command| hook["command"] = command.into()).is_some()
                });
                !hooks.is_empty()
            });
            groups.extend(unplaced.map(|command| {
                let hooks = json!([{ "type": "command", "command": command, "timeout": TIMEOUT_SECONDS }]);
                match moment {
                    Moment::BeforeTool | Moment::AfterTool => json!({ "matcher": "*", "hooks": hooks }),
                    _ => json!({ "hooks": hooks }),
                }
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
