//! What a worker is told about its output: beforehand, and after a miss.

use super::{Miss, Schema};
use crate::value::{Json, Kind, MAX_DEPTH, shorten};
use crate::{Result, bail};

const FORMATS: [&str; 3] = ["json", "markdown", "text"];

/// A task packet's `outputSchema`.
pub struct OutputSchema<'a> {
    format: &'static str,
    schema: Option<Json<'a>>,
    description: Option<Json<'a>>,
    example: Option<Json<'a>>,
}

impl<'a> OutputSchema<'a> {
    /// Tells it from a bare schema, which can have a `type` and a `format` too.
    pub(super) fn is_one(given: Json) -> bool {
        let [kind, format, schema] = given.pick(["type", "format", "schema"]);
        schema.is_some() || kind.or(format).and_then(known_format).is_some()
    }

    pub fn read(given: Json<'a>) -> Result<Self> {
        let fields = given.pick(["format", "type", "schema", "description", "example"]);
        let [format, kind, schema, description, example] =
            fields.map(|field| field.filter(|it| it.kind() != Kind::Null));
        let named = format.or(kind);
        let Some(format) = named.map_or(schema.map(|_| "json"), known_format) else {
            let named = shorten(named.map_or("missing", Json::text), 60);
            bail!(InvalidSchema, "Invalid outputSchema: its format must be json, markdown or text, and is {named}");
        };
        Ok(Self { format, schema, description, example })
    }

    pub(super) fn json_schema(&self) -> Option<Json<'a>> {
        if self.format == "json" { self.schema } else { None }
    }

    /// The part of a prompt that asks for this output.
    pub fn render(&self) -> String {
        let text = |field: Option<Json>| {
            field.map(|field| field.as_str().map_or_else(|| field.pretty(), Into::into)).filter(|text| !text.is_empty())
        };
        let mut lines = vec!["## Expected Output Format".into(), format!("Your final output must be {}.", self.format)];
        lines.extend(text(self.description));
        lines.extend(self.json_schema().map(schema_block));
        lines.extend(text(self.example).map(|example| format!("Example output:\n{}", fenced("", &example))));
        lines.join("\n")
    }
}

/// What to tell a worker whose output gave this miss.
pub fn retry_prompt(miss: &Miss, schema: Option<&Schema>) -> String {
    let mut lines = vec![match miss {
        Miss::NoValue => "Your output held no JSON result.".into(),
        Miss::Ambiguous => "Your output held several JSON values, and it is not clear which is the result.".into(),
        Miss::CutOff => "Your output was cut off before its JSON was complete. Shorten it if it is too long.".into(),
        Miss::TooDeep => format!("Your JSON is nested deeper than {MAX_DEPTH} levels. Flatten it."),
        Miss::Syntax { line, expected, found } => {
            format!("Your JSON is not valid: on line {line} of your output, expected {expected} but found: {found}")
        }
        Miss::Mismatch(violations) => format!("Your JSON does not match the schema:\n- {}", violations.join("\n- ")),
    }];
    lines.push("Reply with the complete, corrected result as one JSON value, and nothing else.".into());
    lines.extend(schema.and_then(|schema| Json::parse(&schema.text).ok()).map(schema_block));
    lines.join("\n")
}

fn known_format(name: Json) -> Option<&'static str> {
    let name = name.as_str()?;
    FORMATS.into_iter().find(|format| *format == name)
}

fn schema_block(schema: Json) -> String {
    format!("The output must match this schema:\n{}", fenced("json", &schema.pretty()))
}

/// The fence is longer than any that a line of `content` begins with.
fn fenced(language: &str, content: &str) -> String {
    let runs = content.lines().map(|line| line.trim_start().bytes().take_while(|byte| *byte == b'`').count());
    let fence = "`".repeat(runs.max().unwrap_or(0).max(2) + 1);
    format!("{fence}{language}\n{content}\n{fence}")
}
