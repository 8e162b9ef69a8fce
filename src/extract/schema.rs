//! A compiled JSON Schema or JTD. It never reads a file or the network.

use jsonschema::{Draft, ValidationError, Validator};
use serde_json::{Number, Value, json};

use super::shape::ECHO_BYTES;
use super::{OutputSchema, jtd};
use crate::value::{Json, Kind, shorten};
use crate::{Result, bail, error};

/// Compiling recurses, with large frames.
const MAX_SCHEMA_DEPTH: usize = 100;
const MAX_VIOLATIONS: usize = 20;

pub struct Schema {
    /// As its author wrote it.
    pub(super) text: String,
    written: Value,
    validator: Validator,
    asks_for_scalar: bool,
}

impl Schema {
    /// Takes a schema or a task packet's `outputSchema`, as JSON. None if that sets no demands on a value.
    pub fn compile(text: &str) -> Result<Option<Self>> {
        let given = Json::parse(text).map_err(|cause| error!(InvalidSchema, "Invalid schema: {cause}"))?;
        let schema = if OutputSchema::is_one(given) { OutputSchema::read(given)?.json_schema() } else { Some(given) };
        let Some(schema) = schema.filter(|schema| schema.kind() != Kind::Null) else { return Ok(None) };
        if !matches!(schema.kind(), Kind::Object | Kind::Bool) {
            bail!(InvalidSchema, "Invalid schema: it must be an object, not {}", shorten(schema.text(), 60));
        }
        if schema.is_deeper_than(MAX_SCHEMA_DEPTH) {
            bail!(InvalidSchema, "Invalid schema: it is nested deeper than {MAX_SCHEMA_DEPTH} levels");
        }
        let written = tree(schema.text());
        let json_schema = match jtd::translate(&written) {
            Ok(translated) => translated,
            // JSON Schema ignores keywords that it does not know, so it would take this and accept everything.
            Err(problem) if jtd::is_meant(&written) => bail!(InvalidSchema, "Invalid JTD schema: {problem}"),
            Err(_) => without_typebox_kinds(written.clone()),
        };
        let validator = validator(&json_schema)?;
        Ok(Some(Self { text: schema.text().into(), written, validator, asks_for_scalar: names_scalar(&json_schema) }))
    }

    pub(super) fn asks_for_scalar(&self) -> bool {
        self.asks_for_scalar
    }

    pub(super) fn accepts(&self, json: &str) -> bool {
        self.validator.is_valid(&tree(json))
    }

    pub(super) fn violations(&self, json: &str) -> Vec<String> {
        self.validator.iter_errors(&tree(json)).take(MAX_VIOLATIONS).map(|violation| describe(&violation)).collect()
    }

    pub(super) fn is_echoed_by(&self, json: &str) -> bool {
        let keyword = self.written.as_object().and_then(|keywords| keywords.keys().next());
        json.len() <= ECHO_BYTES && keyword.is_some_and(|keyword| json.contains(keyword)) && tree(json) == self.written
    }
}

/// TypeBox has types of its own: a string's pattern, and values that JSON never holds.
fn without_typebox_kinds(schema: Value) -> Value {
    const NOT_JSON: [&str; 8] = ["undefined", "void", "bigint", "symbol", "Date", "Uint8Array", "Function", "Promise"];
    let mut keywords = match schema {
        Value::Object(keywords) => keywords,
        Value::Array(schemas) => return schemas.into_iter().map(without_typebox_kinds).collect(),
        other => return other,
    };
    let text = |keyword| keywords.get(keyword).and_then(Value::as_str);
    if text("type").is_some_and(|kind| NOT_JSON.contains(&kind)) {
        return json!({ "not": {} });
    }
    if let (Some("RegExp"), Some(source)) = (text("type"), text("source")) {
        let flags: String = text("flags").unwrap_or_default().matches(['i', 'm', 's']).collect();
        let pattern = if flags.is_empty() { source.into() } else { format!("(?{flags}){source}") };
        keywords.extend([("type".into(), "string".into()), ("pattern".into(), pattern.into())]);
    }
    let is_data = |keyword: &str| ["const", "enum", "default", "examples"].contains(&keyword);
    for (_, inner) in keywords.iter_mut().filter(|(keyword, _)| !is_data(keyword)) {
        *inner = without_typebox_kinds(inner.take());
    }
    keywords.into()
}

fn validator(schema: &Value) -> Result<Validator> {
    let options = || jsonschema::options().offline().should_validate_formats(true);
    let built = options().build(schema).or_else(|cause| match schema.get("$schema") {
        // TypeBox writes tuples in the manner of draft 7, without saying so.
        None => options().with_draft(Draft::Draft7).build(schema).map_err(|_| cause),
        Some(_) => Err(cause),
    });
    built.map_err(|cause| error!(InvalidSchema, "Invalid schema: {}", describe(&cause)))
}

fn describe(violation: &ValidationError) -> String {
    let path = violation.instance_path().as_str();
    let problem = violation.masked_with(shorten(&violation.instance().to_string(), 60)).to_string();
    format!("at {}, {}", if path.is_empty() { "the top level" } else { path }, shorten(&problem, 300))
}

/// Whether the schema, or one of the alternatives that it is made of, names a scalar type or value.
fn names_scalar(root: &Value) -> bool {
    let (mut pending, mut followed) = (vec![root], Vec::new());
    while let Some(schema) = pending.pop() {
        let listed = |keyword| match schema.get(keyword) {
            Some(Value::Array(list)) if keyword != "const" => list.as_slice(),
            other => other.map(std::slice::from_ref).unwrap_or_default(),
        };
        let is_scalar = |value: &Value| !value.is_object() && !value.is_array();
        if listed("type").iter().any(|name| name != "object" && name != "array")
            || listed("enum").iter().chain(listed("const")).any(is_scalar)
        {
            return true;
        }
        pending.extend(["anyOf", "oneOf", "allOf", "if", "then", "else"].into_iter().flat_map(listed));
        let pointer = schema["$ref"].as_str().and_then(|reference| reference.strip_prefix('#'));
        if let Some(pointer) = pointer.filter(|pointer| !followed.contains(pointer)) {
            followed.push(pointer);
            pending.extend(root.pointer(pointer));
        }
    }
    false
}

/// Valid JSON as the validator wants it.
fn tree(json: &str) -> Value {
    serde_json::from_str(json).unwrap_or_else(|_| Json::parse(json).map_or(Value::Null, nearest_tree))
}

/// For what `JSON.parse` takes and serde_json does not: lone surrogates, 1e999 and more than 128 levels.
fn nearest_tree(json: Json) -> Value {
    let text = |string: Json| string.as_str().unwrap_or_default().into_owned();
    match json.kind() {
        Kind::Object => json.fields().into_iter().map(|(key, value)| (text(key), nearest_tree(value))).collect(),
        Kind::Array => json.items().into_iter().map(nearest_tree).collect(),
        Kind::String => text(json).into(),
        _ => serde_json::from_str(json.text())
            .unwrap_or_else(|_| json.as_f64().and_then(|huge| Number::from_f64(huge.clamp(f64::MIN, f64::MAX))).into()),
    }
}
