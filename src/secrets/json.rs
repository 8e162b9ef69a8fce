//! Rewrites the strings of JSON text, and leaves the rest as it is written.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::judge::Named;
use crate::value::{Json, Kind, to_json};

/// What the way to a value says about it. The default is the top of a document.
#[derive(Debug, Clone, Copy, Default)]
pub struct Place {
    /// Stands for the keys on the way, so an array's items share it. 0 outside any field.
    pub(super) path: u64,
    pub(super) named: Option<Named>,
    /// It is the base64 of a buffer.
    pub holds_bytes: bool,
}

impl Place {
    pub fn field(self, name: &str) -> Self {
        // What lies deeper under `password` may as well be its description.
        let inherited = self.named.map(|named| if named == Named::Password { Named::Key } else { named });
        Self {
            path: xxh3_64_with_seed(name.as_bytes(), self.path),
            named: Named::of(name.as_bytes()).or(inherited),
            holds_bytes: matches!(name, "\0Buffer" | "\0Uint8Array" | "\0ArrayBuffer"),
        }
    }

    fn announced_by(self, name: Option<Cow<str>>) -> Self {
        Self { named: name.and_then(|name| Named::of(name.as_bytes())).or(self.named), ..self }
    }
}

pub(super) type Change<'a> = dyn FnMut(&[u8], Place) -> Option<Vec<u8>> + 'a;

/// Nothing if no string changed.
pub(super) fn rewrite(json: Json, place: Place, change: &mut Change) -> Option<String> {
    let mut changes: Vec<(Json, String)> = Vec::new();
    // A name may stand beside its value: in a `Map`, a list of headers or variables, a command's arguments.
    let mut beside = None;
    match json.kind() {
        Kind::String => return rewrite_string(json, place, change),
        Kind::Number if place.named == Some(Named::Password) => {
            return change(json.text().as_bytes(), place).map(|text| literal(&text));
        }
        Kind::Array => {
            let items = json.items();
            for &item in &items {
                changes.extend(rewrite(item, place.announced_by(beside), change).map(|new| (item, new)));
                beside = name_in(item).filter(|name| items.len() == 2 || name.starts_with("--"));
            }
        }
        Kind::Object => {
            let mut has_new_thinking = false;
            for (key, value) in json.fields() {
                let name = key.as_str().unwrap_or_default();
                let inner = place.field(&name).announced_by(if name == "value" { beside.take() } else { None });
                let mut new = rewrite(value, inner, change);
                match &*name {
                    "name" | "key" => beside = name_in(value),
                    "thinking" => has_new_thinking = new.is_some(),
                    // It has the old text inside, and the provider would refuse it for the new.
                    "thinkingSignature" | "signature" if has_new_thinking => new = Some(to_json("")),
                    _ => {}
                }
                changes.extend(rewrite_string(key, Place::default(), change).map(|new| (key, new)));
                changes.extend(new.map(|new| (value, new)));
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

fn rewrite_string(string: Json, place: Place, change: &mut Change) -> Option<String> {
    let text = string.as_str()?;
    if place.holds_bytes
        && let Ok(bytes) = STANDARD.decode(&*text)
    {
        return change(&bytes, place).map(|bytes| to_json(&STANDARD.encode(bytes)));
    }
    change(text.as_bytes(), place).map(|text| literal(&text))
}

fn literal(text: &[u8]) -> String {
    to_json(&String::from_utf8_lossy(text))
}

fn name_in(json: Json<'_>) -> Option<Cow<'_, str>> {
    if json.text().len() > 64 { None } else { json.as_str().filter(|name| !name.contains(' ')) }
}
