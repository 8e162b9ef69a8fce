//! What a value looks like, as far as that tells an answer from other things in brackets.

use crate::value::{Json, Kind};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Shape {
    Scalar,
    Checkbox,
    Empty,
    /// `[3]`
    Citation,
    /// Of anything but objects.
    List,
    Schema,
    /// `{"name": "<string>"}`
    Template,
    /// Or a list of them.
    Object,
}

/// What is longer is not parsed again to see whether it is a schema or a template.
pub(super) const ECHO_BYTES: usize = 32 << 10;
/// A value's first key is sought this far into it.
const KEY_BYTES: usize = 200;

pub(super) fn of(json: &str) -> Shape {
    let Some(inside) = json.strip_prefix(['{', '[']).map(|rest| rest[..rest.len() - 1].trim_ascii()) else {
        return Shape::Scalar;
    };
    if json == "[ ]" {
        Shape::Checkbox
    } else if inside.is_empty() {
        Shape::Empty
    } else if inside.trim_matches(['[', ']']).bytes().all(|byte| byte.is_ascii_digit()) {
        Shape::Citation
    } else if json.starts_with('[') && !inside.starts_with('{') {
        Shape::List
    } else {
        match (json.starts_with('{') && json.len() <= ECHO_BYTES).then(|| Json::parse(json)) {
            Some(Ok(value)) if is_schema(value) => Shape::Schema,
            Some(Ok(value)) if value.fields().iter().all(|(_, field)| is_placeholder(*field)) => Shape::Template,
            _ => Shape::Object,
        }
    }
}

fn is_schema(value: Json) -> bool {
    let [dialect, kind, properties, items, elements] =
        value.pick(["$schema", "type", "properties", "items", "elements"]);
    let describes = |member: Json| {
        member
            .pick(["type", "enum", "const", "$ref", "anyOf", "oneOf", "elements", "values", "properties"])
            .iter()
            .any(Option::is_some)
    };
    let all_describe = |members: Json| {
        let fields = members.fields();
        !fields.is_empty() && fields.iter().all(|(_, member)| describes(*member))
    };
    dialect.is_some_and(|dialect| dialect.text().contains("json-schema.org"))
        || match kind.map(Json::text) {
            Some("\"object\"") => properties
                .map_or_else(|| value.field("required").is_some_and(|names| names.kind() == Kind::Array), all_describe),
            Some("\"array\"") => items.is_some_and(describes),
            None => properties.is_some_and(all_describe) || elements.is_some_and(describes),
            _ => false,
        }
}

fn is_placeholder(value: Json) -> bool {
    let text = value.text().trim_matches(['[', ']', '"']);
    matches!(text, "..." | "…" | "string" | "number" | "boolean")
        || (text.len() > 1 && text.bytes().all(|byte| byte == b'_'))
        || (text.starts_with('<') && !text.starts_with("</") && text.find('>') == Some(text.len() - 1))
}

/// Whether two values, whole or broken, could be versions of one answer: of one kind and, if they have keys, with the
/// first of one in the other.
pub(super) fn are_alike(first: &str, second: &str) -> bool {
    let kind = |text: &str| text.bytes().next().filter(|opener| b"{[".contains(opener));
    let is_shared = |text, other: &str| {
        first_key(text).is_some_and(|key| other[..other.floor_char_boundary(ECHO_BYTES)].contains(key))
    };
    kind(first) == kind(second)
        && (first_key(first).or(first_key(second)).is_none() || is_shared(first, second) || is_shared(second, first))
}

fn first_key(text: &str) -> Option<&str> {
    let start = &text[..text.floor_char_boundary(KEY_BYTES)];
    let inside = start.trim_start_matches(['[', ' ', '\r', '\n']).strip_prefix('{')?;
    Some(inside.split_once(':')?.0.trim_matches(|c: char| !c.is_alphanumeric()))
}
