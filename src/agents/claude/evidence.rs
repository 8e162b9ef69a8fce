//! What Claude Code's tools tell of files. They show every file with `\n` for its line ends.

use std::path::Path;

use serde::Deserialize;

use super::config_folder;
use super::exhibits::{EDIT_BACKUPS, HOOK_EVENTS, PROMPT_BACKUPS};
use crate::agents::{Answered, Diff, Edit, Evidence, Excerpt, Exhibits, Hooked, Sight};
use crate::files::read_text;
use crate::value::{Json, is_true, text_of};

/// They change no file of the project.
const QUIET_TOOLS: [&str; 11] = [
    "TodoWrite",
    "ToolSearch",
    "TaskCreate",
    "TaskUpdate",
    "TaskList",
    "TaskGet",
    "EnterPlanMode",
    "Skill",
    "NotebookRead",
    "BashOutput",
    "TaskOutput",
];
/// Older versions cut a line here, in UTF-16 units, and a file after as many lines.
const READ_LIMIT: usize = 2000;
/// From here on `Write` is known not to take over the line ends of the file that it replaces.
const WRITES_AS_GIVEN: [u32; 3] = [2, 1, 358];

#[derive(Default, Deserialize)]
#[serde(default)]
struct Noted {
    first: Option<u32>,
    count: Option<usize>,
    total: Option<usize>,
    original: Option<String>,
    hunks: Vec<Hunk>,
    /// The person changed it before accepting it.
    altered: bool,
    r#type: String,
    version: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Hunk {
    old_start: u32,
    new_start: u32,
    lines: Vec<String>,
}

pub(super) fn of(answered: &Answered) -> Vec<Evidence> {
    let beside = |word: &str| answered.exhibits.get(&format!("{} {word}", answered.call.id));
    let mut evidence = Vec::new();
    for (word, sight) in [(PROMPT_BACKUPS, Sight::GuessedBytes), (EDIT_BACKUPS, Sight::Bytes)] {
        let backups: Vec<(String, Option<String>)> = beside(word).and_then(|it| it.read().ok()).unwrap_or_default();
        for (path, key) in backups {
            let text = key.as_ref().and_then(|key| answered.exhibits.get(key)?.as_str().map(String::from));
            // Without a key there was no such file. With one, the copy may have been gone before the import.
            if key.is_none() || text.is_some() {
                evidence.push(Evidence::Saw { path, text, sight });
            }
        }
    }
    let cwd = beside("cwd").and_then(|cwd| cwd.as_str().map(String::from));
    evidence.extend(of_call(answered, cwd).unwrap_or_else(|| answered.plain_evidence()));
    let changes: Vec<(String, String)> = beside("changes").and_then(|it| it.read().ok()).unwrap_or_default();
    for (path, snippet) in changes {
        evidence.push(Evidence::Touched(Some(path.clone())));
        if let Some((first_line, lines)) = numbered(&snippet) {
            let excerpt = Excerpt { first_line, text: lines.join("\n"), total_lines: None, sight: Sight::GuessedText };
            evidence.push(Evidence::Excerpt { path, excerpt });
        }
    }
    evidence
}

/// A hook that prints nothing leaves no line, so today's settings count too.
pub(super) fn hooked(exhibits: &Exhibits, root: &Path) -> Hooked {
    let files = [root.join(".claude/settings.json"), root.join(".claude/settings.local.json")];
    let files = files.into_iter().chain([config_folder().join("settings.json")]);
    let settings: Vec<_> = files.filter_map(|file| read_text(&file).ok()?).collect();
    let [after_tools, after_answers] = HOOK_EVENTS.map(|event| {
        let listed = settings.iter().filter_map(|text| Json::parse(text.trim()).ok()?.field("hooks")?.field(event));
        exhibits.get(event).is_some() || listed.flat_map(Json::items).any(|hook| !hook.text().contains("retread"))
    });
    Hooked { after_tools, after_answers }
}

fn of_call(answered: &Answered, cwd: Option<String>) -> Option<Vec<Evidence>> {
    let (call, output) = (answered.call, answered.output());
    if QUIET_TOOLS.contains(&&*call.name) {
        return Some(Vec::new());
    }
    // What it does comes later, if at all.
    if is_true(answered.argument("run_in_background")) {
        return Some(vec![Evidence::Touched(None)]);
    }
    if let Some(command) = call.command() {
        return Some(vec![Evidence::Ran { command, cwd }]);
    }
    let path = Path::new(&cwd.unwrap_or_default()).join(call.path()?).to_str()?.to_owned();
    let noted = answered.exhibits.get(&call.id).and_then(|noted| noted.read::<Noted>().ok()).unwrap_or_default();
    let saw = |text, sight| Evidence::Saw { path: path.clone(), text, sight };
    let mut evidence = Vec::from_iter(noted.original.clone().map(|text| saw(Some(text), Sight::Text)));
    match (&*call.name, answered.result.has_failed) {
        ("Read", true) if output.contains("File does not exist") => evidence.push(saw(None, Sight::Bytes)),
        ("Read", false) => evidence.extend(read(answered, path, &output, &noted)),
        ("Edit" | "MultiEdit" | "Write", true) if !output.contains("nterrupted") => {}
        ("Write", false) => {
            let is_new = noted.r#type == "create" || output.starts_with("File created");
            let version: Vec<u32> = noted.version.split('.').map_while(|number| number.parse().ok()).collect();
            // A file with a byte order mark keeps that, and its encoding.
            let is_unmarked = noted.original.as_ref().is_some_and(|text| !text.starts_with('\u{feff}'));
            let is_as_given =
                if is_new { version.first() != Some(&1) } else { version[..] >= WRITES_AS_GIVEN[..] && is_unmarked };
            let sight = if is_as_given { Sight::Bytes } else { Sight::Text };
            let sight = if noted.altered { sight.doubted() } else { sight };
            if is_new {
                evidence = vec![saw(None, Sight::Bytes)];
            }
            evidence.push(Evidence::Wrote { path, text: Some(text_of(answered.argument("content"))?), sight });
        }
        ("Edit" | "MultiEdit", false) => match &call.edits()[..] {
            // It makes the file, or fills an empty one.
            [(old, new)] if old.is_empty() => {
                evidence = vec![
                    saw(None, Sight::GuessedBytes),
                    Evidence::Wrote { path, text: Some(new.clone()), sight: Sight::Text },
                ];
            }
            replacements => {
                let edit = Edit { replacements: replacements.into(), diff: diff_of(&noted.hunks) };
                evidence.push(Evidence::Edited { path, edit });
            }
        },
        _ => return None,
    }
    Some(evidence)
}

fn read(answered: &Answered, path: String, output: &str, noted: &Noted) -> Option<Evidence> {
    let Some((first_line, mut lines)) = numbered(output) else {
        let is_empty = output.contains("exists but the contents are empty");
        return is_empty.then(|| Evidence::Saw { path, text: Some(String::new()), sight: Sight::Text });
    };
    // The blank that ends the last line's number may have been trimmed with it.
    if noted.count == Some(lines.len() + 1) && noted.total == Some(first_line + lines.len()) {
        lines.push("");
    }
    if lines.iter().any(|line| (READ_LIMIT..READ_LIMIT + 32).contains(&line.encode_utf16().count())) {
        return None;
    }
    let is_told = noted.first == Some(first_line as u32) && noted.count == Some(lines.len());
    let has_reached_end = answered.argument("limit").is_none() && lines.len() < READ_LIMIT;
    let total_lines = if is_told { noted.total } else { has_reached_end.then(|| first_line + lines.len() - 1) };
    let sight = if is_told { Sight::Text } else { Sight::GuessedText };
    Some(Evidence::Excerpt { path, excerpt: Excerpt { first_line, text: lines.join("\n"), total_lines, sight } })
}

/// The first run of lines such as `  12→text`, with the number that it starts at.
fn numbered(text: &str) -> Option<(usize, Vec<&str>)> {
    let mut lines = text.split('\n').map_while(|line| {
        let (number, rest) = line.split_once(['→', '\t'])?;
        Some((number.trim_start().parse::<u32>().ok()? as usize, rest))
    });
    let (first, opening) = lines.next()?;
    let following = lines.zip(first + 1..).take_while(|((number, _), expected)| number == expected);
    Some((first, [opening].into_iter().chain(following.map(|((_, line), _)| line)).collect()))
}

fn diff_of(hunks: &[Hunk]) -> Diff {
    let mut diff = Diff::default();
    for hunk in hunks {
        let mut next = [hunk.old_start as usize, hunk.new_start as usize];
        let mut last_sign = "";
        for (sign, text) in hunk.lines.iter().filter_map(|line| line.split_at_checked(1)) {
            match sign {
                "-" | "+" => diff.add(sign, text, &mut next),
                // Its tabs have become spaces, so context must not go into the result.
                " " => next = next.map(|number| number + 1),
                "\\" => diff.leave_unended(last_sign),
                _ => {}
            }
            last_sign = sign;
        }
    }
    diff
}
