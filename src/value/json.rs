//! A borrowed view of JSON text that parses only the level asked for.
//!
//! Unlike typed deserialisation it accepts lone surrogates, any depth and a field of an unexpected kind.

use std::borrow::Cow;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;

use super::{Scanner, text};
use crate::{Result, error};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Null,
    Bool,
    Number,
    String,
    Array,
    Object,
}

/// One valid JSON value, without surrounding white space.
#[derive(Debug, Clone, Copy)]
pub struct Json<'a>(&'a str);

impl<'a> Json<'a> {
    pub fn parse(text: &'a str) -> Result<Self> {
        Scanner::whole(text, Scanner::skip)
            .map(Self)
            .ok_or_else(|| error!(InvalidArgument, "Not valid JSON: {}", fault_in(text)))
    }

    /// For text that something else has checked.
    pub(crate) fn trusted(text: &'a str) -> Self {
        Self(text)
    }

    pub fn text(self) -> &'a str {
        self.0
    }

    pub fn kind(self) -> Kind {
        match self.0.as_bytes().first() {
            Some(b'{') => Kind::Object,
            Some(b'[') => Kind::Array,
            Some(b'"') => Kind::String,
            Some(b't' | b'f') => Kind::Bool,
            Some(b'n') => Kind::Null,
            _ => Kind::Number,
        }
    }

    /// An array's items; none for another kind.
    pub fn items(self) -> Vec<Json<'a>> {
        let mut items = Vec::new();
        if self.kind() == Kind::Array {
            Scanner::whole(self.0, |scanner| {
                scanner.items(|scanner| scanner.skip().map(|item| items.push(Self(item))))
            });
        }
        items
    }

    /// An object's keys and values as written; none for another kind.
    pub fn fields(self) -> Vec<(Json<'a>, Json<'a>)> {
        let mut fields = Vec::new();
        if self.kind() == Kind::Object {
            Scanner::whole(self.0, |scanner| {
                scanner.literal_fields(|key, value| fields.push((Self(key), Self(value))))
            });
        }
        fields
    }

    /// Several fields in one pass: `let [role, content] = message.pick(["role", "content"])`.
    pub fn pick<const N: usize>(self, names: [&str; N]) -> [Option<Json<'a>>; N] {
        let found = (self.kind() == Kind::Object).then(|| Self::parse_fields(self.0, names).ok());
        found.flatten().unwrap_or([None; N])
    }

    /// Checks that `text` is a JSON object and picks fields from it, in one pass.
    pub fn parse_fields<const N: usize>(text: &'a str, names: [&str; N]) -> Result<[Option<Json<'a>>; N]> {
        let mut found = [None; N];
        let scanned = Scanner::whole_object(text, |scanner, key| {
            let value = scanner.skip().map(Self)?;
            if let Some(slot) = names.iter().position(|name| *name == key) {
                found[slot] = Some(value);
            }
            Some(())
        });
        scanned.map(|()| found).ok_or_else(|| error!(InvalidArgument, "Not a JSON object: {}", fault_in(text)))
    }

    pub fn field(self, name: &str) -> Option<Json<'a>> {
        self.pick([name])[0]
    }

    /// A string's content, with U+FFFD for a lone surrogate.
    pub fn as_str(self) -> Option<Cow<'a, str>> {
        let content = self.0.strip_prefix('"')?.strip_suffix('"')?;
        Some(if content.contains('\\') {
            serde_json::from_str(self.0).unwrap_or_else(|_| String::from_utf16_lossy(&text::decode(self.0))).into()
        } else {
            content.into()
        })
    }

    /// A string's content, and any other value as JSON.
    pub fn as_text(self) -> Cow<'a, str> {
        self.as_str().unwrap_or(self.0.into())
    }

    /// About the first `bytes` of a string's content, without decoding the rest.
    pub fn start_of_str(self, bytes: usize) -> Option<Cow<'a, str>> {
        if self.0.len() <= bytes {
            return self.as_str();
        }
        // The longest escape, a surrogate pair, has 12 bytes, so one of these cuts falls outside any.
        let cuts = (bytes.saturating_sub(12)..=bytes).rev().filter_map(|cut| self.0.get(..cut));
        let start = cuts.filter_map(|start| serde_json::from_str::<String>(&format!("{start}\"")).ok()).next();
        start.map(Cow::Owned).or_else(|| self.as_str())
    }

    pub fn as_f64(self) -> Option<f64> {
        self.0.parse().ok()
    }

    pub fn as_bool(self) -> Option<bool> {
        self.0.parse().ok()
    }

    pub fn is_deeper_than(self, limit: usize) -> bool {
        if memchr::memchr2_iter(b'[', b'{', self.0.as_bytes()).nth(limit).is_none() {
            return false;
        }
        let mut depth = 0;
        tokens(self.0).any(|token| {
            match token {
                "[" | "{" => depth += 1,
                "]" | "}" => depth -= 1,
                _ => {}
            }
            depth > limit
        })
    }

    /// The same text indented by two spaces, as `JSON.stringify` would write it.
    pub fn pretty(self) -> String {
        let mut out = String::with_capacity(self.0.len() * 2);
        let (mut depth, mut previous) = (0, "");
        for token in tokens(self.0) {
            let (opened, closes) = (matches!(previous, "[" | "{"), matches!(token, "]" | "}"));
            depth = depth + usize::from(opened) - usize::from(closes);
            if opened != closes || previous == "," {
                out.push('\n');
                out.extend(std::iter::repeat_n("  ", depth));
            }
            out.push_str(if token == ":" { ": " } else { token });
            previous = token;
        }
        out
    }
}

/// The content of a field that is a string.
pub fn text_of(field: Option<Json>) -> Option<String> {
    field?.as_str().map(Cow::into_owned)
}

/// A string's content, or nothing.
pub fn word(field: Option<Json<'_>>) -> Cow<'_, str> {
    field.and_then(Json::as_str).unwrap_or_default()
}

pub fn is_true(field: Option<Json>) -> bool {
    field.and_then(Json::as_bool) == Some(true)
}

/// The scanner only says no. serde_json says where and why.
fn fault_in(text: &str) -> String {
    serde_json::from_str::<&RawValue>(text).map_or_else(
        |cause| cause.to_string().replace(" at line 1 column ", " at column "),
        |_| "it is another kind of value".into(),
    )
}

impl<'de: 'a, 'a> Deserialize<'de> for Json<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        <&RawValue>::deserialize(deserializer).map(|raw| Self(raw.get()))
    }
}

/// Splits valid JSON text into punctuation and scalars, without recursion.
pub(super) fn tokens(mut rest: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        rest = rest.trim_ascii_start();
        let bytes = rest.as_bytes();
        let length = match bytes.first()? {
            b'[' | b']' | b'{' | b'}' | b',' | b':' => 1,
            b'"' => {
                let mut at = 1;
                loop {
                    at += memchr::memchr2(b'"', b'\\', bytes.get(at..)?)?;
                    if bytes[at] == b'"' {
                        break at + 1;
                    }
                    at += 2;
                }
            }
            _ => bytes.iter().position(|byte| b",]} \t\r\n".contains(byte)).unwrap_or(bytes.len()),
        };
        let token;
        (token, rest) = rest.split_at(length);
        Some(token)
    })
}

pub fn to_json<T: Serialize + ?Sized>(value: &T) -> String {
    serde_json::to_string(value).expect("our own types have string keys and valid JSON text")
}

/// Reads a typed value. An error names the key at fault, as in `replay.defaultSpeed: invalid type…`.
pub fn from_json<'a, T: Deserialize<'a>>(text: &'a str) -> Result<T> {
    serde_json::from_str(text).map_err(|cause| {
        // Tracking the path costs time, so it waits for a failure.
        let traced = serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_str(text));
        let path = traced.err().map(|traced| traced.path().to_string()).filter(|path| path != "." && path != "?");
        let prefix = path.map(|path| format!("{path}: ")).unwrap_or_default();
        let message = cause.to_string();
        let place = format!(" at line {} column {}", cause.line(), cause.column());
        error!(InvalidArgument, "{prefix}{}", if cause.is_data() { message.trim_end_matches(&place) } else { &message })
    })
}
