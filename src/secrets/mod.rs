//! The one redactor. It takes secrets out of text, files and JSON, and leaves code alone.

mod context;
mod env;
mod formats;
mod json;
mod judge;
mod known;

use std::borrow::Cow;
use std::cmp::Reverse;
use std::ops::Range;

use regex::bytes::{Regex, RegexBuilder};

pub use env::is_env_file;
use json::Place;
use judge::Named;
use known::Known;

use crate::value::Json;

/// By default it knows no secret beforehand, and writes `***`.
#[derive(Default)]
pub struct Redactor {
    known: Known,
}

#[derive(Debug)]
struct Found {
    range: Range<usize>,
    kind: &'static str,
    /// Which of the known secrets this is, or is a part of.
    known: Option<usize>,
}

impl Found {
    fn new(range: Range<usize>, kind: &'static str) -> Self {
        Self { range, kind, known: None }
    }
}

impl Redactor {
    /// From now on the secrets of this `.env` file are removed wherever they appear.
    pub fn learn_env(&mut self, file: &[u8]) {
        for found in recognise(file, None) {
            self.known.add(&file[found.range], found.kind);
        }
        for value in env::secrets_in(file) {
            self.known.add(value, "env-value");
        }
    }

    pub fn text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let redacted = self.replace(Place { text: text.as_bytes(), named: None });
        redacted.map_or(text.into(), |bytes| String::from_utf8_lossy(&bytes).into_owned().into())
    }

    /// Keys and strings are redacted, and the shape stays. The caller bounds the depth.
    pub fn json<'a>(&self, json: Json<'a>) -> Cow<'a, str> {
        self.field("", json)
    }

    /// The value of a field, whose name may say that it is a secret.
    pub fn field<'a>(&self, name: &str, value: Json<'a>) -> Cow<'a, str> {
        let redacted = json::rewrite(value, name, Named::of(name.as_bytes()), &mut |place| self.replace(place));
        redacted.map_or(value.text().into(), Cow::Owned)
    }

    fn replace(&self, Place { text, named }: Place) -> Option<Vec<u8>> {
        let mut found = self.known.find(text);
        found.extend(recognise(text, named));
        if found.is_empty() {
            return None;
        }
        let (mut out, mut done) = (Vec::new(), 0);
        for found in without_overlaps(found) {
            out.extend(&text[done..found.range.start]);
            out.extend(b"***");
            done = found.range.end;
        }
        out.extend(&text[done..]);
        Some(out)
    }
}

/// The secrets that a text gives away by itself.
fn recognise(text: &[u8], named: Option<Named>) -> Vec<Found> {
    let mut found = Vec::new();
    if text.len() >= 8 {
        found.extend(
            formats::private_keys(text).into_iter().chain(formats::issued_keys(text)).chain(context::find(text)),
        );
    }
    if let Some(named) = named {
        let scheme = [&b"Bearer "[..], b"Basic "].into_iter().find(|scheme| text.starts_with(scheme));
        let (start, named) = scheme.map_or((0, named), |scheme| (scheme.len(), Named::Key));
        if named.fits(&text[start..]) {
            found.push(Found::new(start..text.len(), named.kind()));
        }
    }
    without_overlaps(found)
}

/// In order. Those that overlap become one, under the name of the first and longest.
fn without_overlaps(mut found: Vec<Found>) -> Vec<Found> {
    found.sort_by_key(|found| (found.range.start, Reverse(found.range.end)));
    found.dedup_by(|next, kept| {
        let overlaps = next.range.start < kept.range.end;
        if overlaps {
            kept.range.end = kept.range.end.max(next.range.end);
        }
        overlaps
    });
    found
}

fn pattern(source: &str) -> Regex {
    RegexBuilder::new(source).unicode(false).build().expect("the patterns of this module are valid")
}

#[cfg(test)]
mod tests;
