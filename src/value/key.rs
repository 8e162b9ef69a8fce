//! Object keys, and the order that JavaScript gives them. Patches address fields by position, so both sides must agree.

use std::borrow::Cow;
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use super::{Field, Json, tags, text, to_json};

/// A key as the string literal that `JSON.stringify` writes for it.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Key(Arc<str>);

impl Key {
    pub fn new(name: &str) -> Self {
        Self(
            if name.starts_with(tags::MARK) { to_json(&format!("{}{name}", tags::MARK)) } else { to_json(name) }.into(),
        )
    }

    pub(super) fn from_literal(literal: &str) -> Self {
        if !literal.contains('\\') {
            return Self(literal.into());
        }
        let mut canonical = String::new();
        text::encode(&text::decode(literal), &mut canonical);
        Self(canonical.into())
    }

    /// The key as its owner wrote it.
    pub fn name(&self) -> Cow<'_, str> {
        let name = Json::trusted(&self.0).as_str().unwrap_or_default();
        name.strip_prefix(tags::MARK).map(|unescaped| unescaped.to_owned().into()).unwrap_or(name)
    }

    pub(super) fn literal(&self) -> &str {
        &self.0
    }

    /// Array indices sort first, ascending. Other keys tie, and keep the order they were added in.
    pub(super) fn rank(&self) -> u32 {
        array_index(&self.0[1..self.0.len() - 1]).unwrap_or(u32::MAX)
    }
}

impl From<&str> for Key {
    fn from(name: &str) -> Self {
        Self::new(name)
    }
}

pub(super) fn array_index(text: &str) -> Option<u32> {
    matches!(text.as_bytes(), b"0" | [b'1'..=b'9', ..]).then(|| text.parse().ok()).flatten()
}

/// What `JSON.parse` makes of these fields: a repeated key keeps its first place and its last value.
pub(super) fn in_javascript_order(mut fields: Vec<Field>) -> Vec<Field> {
    let is_repeat = |index: usize| fields[..index].iter().any(|earlier| earlier.key == fields[index].key);
    if fields.len() > 16 || (1..fields.len()).any(is_repeat) {
        let mut places = HashMap::with_capacity(fields.len());
        for field in std::mem::take(&mut fields) {
            match places.entry(field.key.clone()) {
                Entry::Occupied(place) => fields[*place.get()] = field,
                Entry::Vacant(place) => {
                    place.insert(fields.len());
                    fields.push(field);
                }
            }
        }
    }
    fields.sort_by_key(|field| field.key.rank());
    fields
}
