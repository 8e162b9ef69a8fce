//! What a value looks like, as far as that tells an answer from other things in brackets.

use std::collections::HashSet;

use crate::value::{Json, Kind};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Shape {
    Scalar,
    Checkbox,
    Empty,
    /// `[3]`
    Citation,
    /// `[3, 4]`, which may be a citation or a range too.
    Numbers,
    Schema,
    /// `{"name": "<string>"}`
    Template,
    Data,
}

/// What is longer is not parsed again to see whether it is a schema or a template.
pub(super) const ECHO_BYTES: usize = 32 << 10;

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
    } else if inside.bytes().all(|byte| byte.is_ascii_digit() || b",.- ".contains(&byte)) {
        Shape::Numbers
    } else {
        match (json.starts_with('{') && json.len() <= ECHO_BYTES).then(|| Json::parse(json)) {
            Some(Ok(value)) if is_schema(value) => Shape::Schema,
            Some(Ok(value)) if value.fields().iter().all(|(_, field)| is_placeholder(*field)) => Shape::Template,
            _ => Shape::Data,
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
        || (text.starts_with('<') && !text.starts_with("</") && text.find('>') == Some(text.len() - 1))
}

/// Whether two values could be versions of one answer: of one kind and, if objects, with a key in common.
pub(super) fn are_alike(first: &str, second: &str) -> bool {
    let (Ok(first), Ok(second)) = (Json::parse(first), Json::parse(second)) else { return false };
    let keys: HashSet<_> = first.fields().iter().map(|(key, _)| key.text()).collect();
    first.kind() == second.kind()
        && (first.kind() != Kind::Object || second.fields().iter().any(|(key, _)| keys.contains(key.text())))
}
