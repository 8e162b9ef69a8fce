//! Values that JSON cannot hold, written as an object with one key that starts with NUL: `{"\u0000BigInt": "12"}`.
//!
//! A user's own key that starts with NUL gets a second one. `js/values/tags.ts` makes and revives these.

use std::borrow::Cow;
use std::sync::LazyLock;

use memchr::memmem::Finder;

use super::json::tokens;
use super::{Field, Item, Json, Key, Kind, MAX_NESTING, Node, Value};
use crate::time::Time;

pub(super) const MARK: char = '\0';
const MARKED_LITERAL: &str = "\"\\u0000";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tag {
    Undefined,
    Collection,
    Error,
    /// The payload is epoch milliseconds.
    Date,
    /// A regular expression, a big integer, a non-finite number or bytes: the payload is its text.
    Scalar,
}

impl Value {
    /// The tag and its payload, if this stands for a value outside JSON.
    pub fn tag(&self) -> Option<(Tag, Value)> {
        let first_key = match &self.0 {
            Node::Raw(text) => text.strip_prefix('{')?,
            Node::Object(list) => list.items.first()?.key.literal(),
            _ => return None,
        };
        let name = first_key.strip_prefix(MARKED_LITERAL).filter(|name| !name.starts_with("\\u0000"))?;
        let tag = match name.split('"').next()? {
            "undefined" => Tag::Undefined,
            "Map" | "Set" => Tag::Collection,
            "Error" => Tag::Error,
            "Date" => Tag::Date,
            _ => Tag::Scalar,
        };
        Some((tag, self.fields().first()?.value.clone()))
    }

    /// A `Date`, an ISO time or epoch milliseconds.
    pub fn as_time(&self) -> Option<Time> {
        match (self.tag(), self.as_f64()) {
            (Some((Tag::Date, millis)), _) => millis.as_time(),
            (_, Some(millis)) => Time::from_millis(millis as i64),
            _ => self.as_str()?.parse().ok(),
        }
    }

    /// A number that need not be finite.
    pub fn as_any_number(&self) -> Option<f64> {
        let is_tagged_number = |_: &_| self.json().starts_with(r#"{"\u0000number""#);
        self.as_f64().or_else(|| self.tag().filter(is_tagged_number)?.1.as_str()?.parse().ok())
    }

    pub fn infinity() -> Self {
        Self::raw(r#"{"\u0000number":"Infinity"}"#)
    }

    /// Whether this is an object with fields of its own, as opposed to a tag.
    pub fn is_plain_object(&self) -> bool {
        self.kind() == Kind::Object && self.tag().is_none()
    }

    /// JSON for people and other programs: a date is its ISO text, a set its items, `undefined` is left out.
    pub fn plain_json(&self) -> Cow<'_, str> {
        let json = self.json();
        if !may_be_in(&json) {
            return json;
        }
        let mut out = String::with_capacity(json.len());
        untag(self, 0).write(&mut out);
        out.into()
    }
}

/// False if the JSON text holds no tag and no escaped key.
pub fn may_be_in(json: &str) -> bool {
    static MARKED: LazyLock<Finder> = LazyLock::new(|| Finder::new(MARKED_LITERAL));
    MARKED.find(json.as_bytes()).is_some()
}

fn untag(value: &Value, depth: usize) -> Value {
    if depth > MAX_NESTING || value.unparsed().is_some_and(|text| !may_be_in(text)) {
        return value.clone();
    }
    match (value.tag(), value.kind()) {
        (Some((Tag::Date, _)), _) => Value::of(&value.as_time()),
        (Some((_, payload)), _) => untag(&payload, depth + 1),
        (None, Kind::Array) => Value::array(value.items().iter().map(|item| untag(item, depth + 1)).collect()),
        (None, Kind::Object) => {
            let fields = value.fields();
            let defined = fields.iter().filter(|field| !matches!(field.value.tag(), Some((Tag::Undefined, _))));
            Value::object(defined.map(|Field { key, value }| {
                (Key::from_literal(&key.literal().replacen(MARKED_LITERAL, "\"", 1)), untag(value, depth + 1))
            }))
        }
        _ => value.clone(),
    }
}

/// Escapes the keys of outside JSON that would otherwise read as tags.
pub(super) fn escape_keys(json: &str) -> Cow<'_, str> {
    if !may_be_in(json) {
        return json.into();
    }
    let mut out = String::with_capacity(json.len());
    let mut tokens = tokens(Json::trusted(json).text()).peekable();
    while let Some(token) = tokens.next() {
        if token.starts_with(MARKED_LITERAL) && tokens.peek() == Some(&":") {
            out.push_str(MARKED_LITERAL);
            out.push_str(&token[1..]);
        } else {
            out.push_str(token);
        }
    }
    out.into()
}
