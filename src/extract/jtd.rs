//! JSON Type Definition (RFC 8927), translated to JSON Schema.

use serde_json::{Map, Value, json};

type Keywords = Map<String, Value>;
/// The error says why this is not valid JTD.
type Translated<T = Value> = Result<T, String>;

/// Whether the schema has a keyword that only JTD knows, and none that only JSON Schema would have beside it.
pub(super) fn is_meant(schema: &Value) -> bool {
    let has = |keyword: &&str| schema.get(*keyword).is_some();
    let has_own_keyword = ["elements", "values", "optionalProperties", "mapping", "ref"].iter().any(has);
    let is_meant_below = || schema["properties"].as_object().is_some_and(|members| members.values().any(is_meant));
    !["type", "$schema", "oneOf", "anyOf"].iter().any(has) && (has_own_keyword || is_meant_below())
}

pub(super) fn translate(root: &Value) -> Translated {
    let mut keywords = object(root, "the schema")?.clone();
    let definitions = keywords.shift_remove("definitions").unwrap_or_else(|| json!({}));
    let translator = Translator { definitions: object(&definitions, "definitions")? };
    let mut schema = translator.schema(&keywords.into(), None)?;
    let translated = translator.definitions.values().map(|definition| translator.schema(definition, None));
    let numbered = translated.enumerate().map(|(index, definition)| Ok((index.to_string(), definition?)));
    schema["$defs"] = numbered.collect::<Translated<Keywords>>()?.into();
    Ok(schema)
}

struct Translator<'a> {
    definitions: &'a Keywords,
}

impl Translator<'_> {
    /// `tag` is the discriminator, if this is one of its variants.
    fn schema(&self, schema: &Value, tag: Option<&str>) -> Translated {
        let keywords = object(schema, "a schema")?;
        keywords.get("metadata").map(|metadata| object(metadata, "metadata")).transpose()?;
        let is_nullable = flag(keywords, "nullable")?;
        let mut form: Vec<_> = keywords.keys().map(String::as_str).collect();
        form.retain(|keyword| !matches!(*keyword, "metadata" | "nullable"));
        form.sort_unstable();
        let translated = match form[..] {
            ["properties" | "optionalProperties"]
            | ["optionalProperties", "properties"]
            | ["additionalProperties", "properties" | "optionalProperties"]
            | ["additionalProperties", "optionalProperties", "properties"]
                if !(is_nullable && tag.is_some()) =>
            {
                self.properties(keywords, tag)?
            }
            _ if tag.is_some() => {
                return Err("each schema of a mapping must have properties and not be nullable".into());
            }
            [] => return Ok(json!({})),
            ["type"] => scalar(&schema["type"])?,
            ["enum"] => enumeration(&schema["enum"])?,
            ["ref"] => self.reference(&schema["ref"])?,
            ["elements"] => json!({ "type": "array", "items": self.schema(&schema["elements"], None)? }),
            ["values"] => json!({ "type": "object", "additionalProperties": self.schema(&schema["values"], None)? }),
            ["discriminator", "mapping"] => self.union(schema)?,
            _ => return Err(format!("no form has the keywords {}", form.join(", "))),
        };
        // Unlike anyOf, a condition keeps the path of a violation inside it.
        let nullable = |schema| json!({ "if": { "type": "null" }, "else": schema });
        Ok(if is_nullable { nullable(translated) } else { translated })
    }

    fn properties(&self, keywords: &Keywords, tag: Option<&str>) -> Translated {
        let mut properties: Keywords = tag.map(|tag| (tag.into(), json!({}))).into_iter().collect();
        let mut required = Vec::new();
        for group in ["properties", "optionalProperties"] {
            let Some(members) = keywords.get(group) else { continue };
            for (name, member) in object(members, group)? {
                let member = self.schema(member, None).map_err(|problem| format!("in {name}, {problem}"))?;
                if properties.insert(name.clone(), member).is_some() {
                    return Err(format!("the property {name} is defined twice"));
                }
                required.extend((group == "properties").then_some(name));
            }
        }
        let open = flag(keywords, "additionalProperties")?;
        Ok(json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": open }))
    }

    fn union(&self, schema: &Value) -> Translated {
        let tag = schema["discriminator"].as_str().ok_or("discriminator must be a string")?;
        let mapping = object(&schema["mapping"], "mapping")?;
        let names: Vec<_> = mapping.keys().collect();
        let mut all = vec![json!({ "type": "object", "required": [tag], "properties": { tag: { "enum": names } } })];
        for (name, variant) in mapping {
            let is_chosen = json!({ "required": [tag], "properties": { tag: { "const": name } } });
            all.push(json!({ "if": is_chosen, "then": self.schema(variant, Some(tag))? }));
        }
        Ok(json!({ "allOf": all }))
    }

    /// Definitions go by number, so that a name needs no escaping.
    fn reference(&self, name: &Value) -> Translated {
        let index = self.definitions.keys().position(|defined| name == defined);
        Ok(json!({ "$ref": format!("#/$defs/{}", index.ok_or_else(|| format!("ref {name} has no definition"))?) }))
    }
}

fn scalar(name: &Value) -> Translated {
    let integer = |minimum: i64, maximum: i64| json!({ "type": "integer", "minimum": minimum, "maximum": maximum });
    Ok(match name.as_str().unwrap_or_default() {
        "boolean" | "string" => json!({ "type": name }),
        "timestamp" => json!({ "type": "string", "format": "date-time" }),
        "float32" | "float64" => json!({ "type": "number" }),
        "int8" => integer(i8::MIN.into(), i8::MAX.into()),
        "int16" => integer(i16::MIN.into(), i16::MAX.into()),
        "int32" => integer(i32::MIN.into(), i32::MAX.into()),
        "uint8" => integer(0, u8::MAX.into()),
        "uint16" => integer(0, u16::MAX.into()),
        "uint32" => integer(0, u32::MAX.into()),
        _ => return Err(format!("{name} is not a type")),
    })
}

fn enumeration(choices: &Value) -> Translated {
    match choices.as_array() {
        Some(list) if !list.is_empty() && list.iter().all(Value::is_string) => Ok(json!({ "enum": list })),
        _ => Err("enum must be a list of strings".into()),
    }
}

fn object<'a>(value: &'a Value, name: &str) -> Translated<&'a Keywords> {
    value.as_object().ok_or_else(|| format!("{name} must be an object"))
}

fn flag(keywords: &Keywords, name: &str) -> Translated<bool> {
    keywords.get(name).map_or(Some(false), Value::as_bool).ok_or_else(|| format!("{name} must be true or false"))
}
