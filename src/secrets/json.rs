//! Rewrites the strings of JSON text, and leaves the rest as it is written.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::judge::Named;
use crate::value::{Json, Kind, to_json};

/// A string, with what its place says about it.
pub(super) struct Place<'a> {
    pub text: &'a [u8],
    pub named: Option<Named>,
}

pub(super) type Rewrite<'a> = dyn FnMut(Place) -> Option<Vec<u8>> + 'a;

/// Nothing if no string changed. `key` is the field that holds `json`.
pub(super) fn rewrite(json: Json, key: &str, named: Option<Named>, change: &mut Rewrite) -> Option<String> {
    let mut changes: Vec<(Json, String)> = Vec::new();
    // What lies deeper under `password` may as well be its description.
    let inherited = named.map(|named| if named == Named::Password { Named::Key } else { named });
    match json.kind() {
        Kind::String => return rewrite_string(json, key, named, change),
        Kind::Number if named == Some(Named::Password) => {
            return change(Place { text: json.text().as_bytes(), named }).map(|text| literal(&text));
        }
        Kind::Array => {
            // A name and its value may be neighbours: in a `Map`, a list of headers, a command's arguments.
            let items = json.items();
            let mut announced = None;
            for &item in &items {
                changes.extend(rewrite(item, key, announced.or(inherited), change).map(|new| (item, new)));
                announced = name_in(item).filter(|name| items.len() == 2 || name.starts_with("--")).and_then(named_by);
            }
        }
        Kind::Object => {
            let mut announced = None;
            for (field, value) in json.fields() {
                let name = field.as_str().unwrap_or_default();
                let own = if name == "value" { announced } else { named_by(name.clone()) };
                changes.extend(rewrite_string(field, "", None, change).map(|new| (field, new)));
                changes.extend(rewrite(value, &name, own.or(inherited), change).map(|new| (value, new)));
                if name == "name" || name == "key" {
                    announced = name_in(value).and_then(named_by);
                }
            }
        }
        _ => {}
    }
    if changes.is_empty() {
        return None;
    }
    let (mut out, mut done) = (String::new(), 0);
    for (old, new) in changes {
        let start = old.text().as_ptr().addr() - json.text().as_ptr().addr();
        out.extend([&json.text()[done..start], &new]);
        done = start + old.text().len();
    }
    Some(out + &json.text()[done..])
}

fn rewrite_string(string: Json, key: &str, named: Option<Named>, change: &mut Rewrite) -> Option<String> {
    let text = string.as_str()?;
    let is_bytes = matches!(key, "\0Buffer" | "\0Uint8Array" | "\0ArrayBuffer");
    if is_bytes && let Ok(bytes) = STANDARD.decode(&*text) {
        return change(Place { text: &bytes, named }).map(|bytes| to_json(&STANDARD.encode(bytes)));
    }
    change(Place { text: text.as_bytes(), named }).map(|text| literal(&text))
}

fn literal(text: &[u8]) -> String {
    to_json(&String::from_utf8_lossy(text))
}

fn name_in(json: Json<'_>) -> Option<Cow<'_, str>> {
    if json.text().len() > 64 { None } else { json.as_str().filter(|name| !name.contains(' ')) }
}

fn named_by(name: Cow<str>) -> Option<Named> {
    Named::of(name.as_bytes())
}
