//! The text in a message's content, and the changes in a tool call's arguments.

use std::borrow::Cow;

use crate::value::{Json, Kind};

/// A string's content, or nothing.
pub(super) fn string(json: Option<Json<'_>>) -> Cow<'_, str> {
    json.and_then(Json::as_str).unwrap_or_default()
}

/// A string as it is, and any other value as JSON.
pub(super) fn string_or_json(json: Json) -> String {
    json.as_str().unwrap_or(json.text().into()).into_owned()
}

pub(super) fn append_line(text: &mut String, line: Cow<str>) {
    if text.is_empty() {
        *text = line.into_owned();
    } else if !line.is_empty() {
        text.extend(["\n", &line]);
    }
}

/// The text of a string, a list of blocks, or a tool's `{ content }`. Any other value reads as JSON.
pub(super) fn text_in(value: Json) -> String {
    let content = value.field("content").unwrap_or(value);
    let mut joined = String::new();
    for block in content.items() {
        let [kind, text, inner, name] = block.pick(["type", "text", "content", "name"]);
        let line = match (text.or(inner).and_then(Json::as_str), name.and_then(Json::as_str), kind) {
            (Some(text), ..) => text,
            (_, Some(name), _) => format!("[tool:{name}]").into(),
            (.., Some(_)) if string(kind) == "thinking" => continue,
            (.., Some(_)) => format!("[{}]", string(kind)).into(),
            _ => return content.text().into(),
        };
        append_line(&mut joined, line);
    }
    if matches!(content.kind(), Kind::Array | Kind::Null) { joined } else { string_or_json(content) }
}

/// The old and new texts in a call of pi's or Claude Code's tools that edit or write. A write has no old text.
pub fn edits(tool: &str, arguments: Json) -> Vec<(String, String)> {
    let replacement = |edit: Json| {
        let [old_text, old_string, new_text, new_string] =
            edit.pick(["oldText", "old_string", "newText", "new_string"]);
        Some((old_text.or(old_string)?.as_str()?.into(), new_text.or(new_string)?.as_str()?.into()))
    };
    let [list, content] = arguments.pick(["edits", "content"]);
    match tool.to_ascii_lowercase().as_str() {
        "edit" | "multiedit" => {
            list.map(Json::items).unwrap_or_default().into_iter().chain([arguments]).filter_map(replacement).collect()
        }
        "write" => content.and_then(Json::as_str).map(|text| (String::new(), text.into())).into_iter().collect(),
        _ => Vec::new(),
    }
}
