//! The one redactor. It takes secrets out of text, files and JSON, and leaves code alone.

mod context;
mod env;
mod formats;
mod json;
mod judge;
mod known;
mod pieces;

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;
use std::sync::LazyLock;

use parking_lot::Mutex;
use regex::bytes::{Regex, RegexBuilder};

pub use env::{files_in as env_files_in, is_env_file};
pub use json::Place;
use judge::{Named, is_mixed, looks_random};
use known::Known;
use pieces::Pieces;

use crate::value::{Json, to_json};

const HOME: &str = "~";
/// A terminal's, as it is or spelt out in JSON.
static COLOUR: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:\x1b|\\u001b)\[[0-9;]*[mK]"));
static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| pattern(r"\[REDACTED-([a-z-]+)-[0-9a-f]{8}\]"));

/// By default it knows no secret beforehand, and writes `***`.
#[derive(Default)]
pub struct Redactor {
    known: Known,
    pieces: Pieces,
    /// Makes the placeholders. Without it, nobody can test a guess at a secret against one.
    key: Option<[u8; 32]>,
    home: Option<Regex>,
    /// Each placeholder, with the number of its secret if that is a known one.
    written: Mutex<HashMap<String, Option<usize>>>,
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

/// Each placeholder in the text, with its secret's kind.
pub fn placeholders(text: &[u8]) -> impl Iterator<Item = (&str, &str)> {
    let as_str = |bytes| str::from_utf8(bytes).unwrap_or_default();
    PLACEHOLDER.captures_iter(text).map(|groups| groups.extract()).map(move |(all, [kind])| (as_str(all), as_str(kind)))
}

/// Visits each key and string, and the bytes of each buffer. The caller bounds the depth, here and below.
pub fn each_text(json: Json, place: Place, mut visit: impl FnMut(&[u8], Place)) {
    json::rewrite(json, place, &mut |text, place| {
        visit(text, place);
        None
    });
}

pub fn holds_placeholder(text: &[u8]) -> bool {
    PLACEHOLDER.is_match(text)
}

impl Redactor {
    /// It gives each secret a placeholder of its own, and writes `~` for the home folder.
    pub fn for_sharing(key: [u8; 32], home: Option<&str>) -> Self {
        let home = home.map(|home| home.trim_end_matches(['/', '\\'])).filter(|home| home.len() > 3).map(|home| {
            // Agents also name folders after a path, with dashes for its slashes.
            let dashed = home.replace(|letter: char| !letter.is_ascii_alphanumeric(), "-");
            let slashed = home.replace('\\', "/");
            let spellings =
                [home, to_json(home).trim_matches('"'), &slashed, &slashed.replace('/', "%2F")].map(regex::escape);
            let start = r"(?:^|[^\w.~-]|\\[nrt]|[\[;]\d*m| -[A-Z]|%[0-9A-F]{2})";
            pattern(&format!(r"{start}((?u:{}))([\w-]|\.\w)?|/-?({dashed})\b", spellings.join("|")))
        });
        Self { key: Some(key), home, ..Self::default() }
    }

    /// From now on the secrets of this `.env` file are removed wherever they appear.
    pub fn learn_env(&mut self, file: &[u8]) {
        env::secrets_in(file).into_iter().for_each(|value| self.learn_env_value(value));
    }

    pub fn learn_env_value(&mut self, value: &[u8]) {
        self.known.add_from_env(value);
    }

    /// The same for those in and below the folder. Snapshots seldom have them, since they are ignored.
    pub fn learn_env_files_in(&mut self, top: &Path) {
        env::files_in(top).into_iter().for_each(|file| self.learn_env(&std::fs::read(file).unwrap_or_default()));
    }

    /// Likewise for the secrets that this text gives away, but not for plain words such as `postgres`.
    pub fn learn(&mut self, text: &[u8], place: Place) {
        let text = &*COLOUR.replace_all(text, b"");
        for Found { range, kind, .. } in recognise(text, place.named) {
            let may_be_cut = range.end == text.len() && place.named.is_none() || kind == formats::PRIVATE_KEY;
            let value = &text[range];
            if is_mixed(value) || looks_random(value) || value.len() >= 12 {
                self.known.add(value, kind, may_be_cut);
            }
        }
        self.pieces.hear(text, place);
    }

    pub fn learn_json(&mut self, json: Json, place: Place) {
        each_text(json, place, |text, place| self.learn(text, place));
    }

    /// Puts together what arrived in pieces, once all has been learnt.
    pub fn finish_learning(&mut self) {
        self.pieces.join(&mut self.known);
        self.known.drop_starts();
    }

    pub fn text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let redacted = self.bytes(text.as_bytes(), Place::default());
        redacted.map_or(text.into(), |bytes| String::from_utf8_lossy(&bytes).into_owned().into())
    }

    /// Keys and strings are redacted, and the shape stays.
    pub fn json<'a>(&self, json: Json<'a>) -> Cow<'a, str> {
        self.json_at(json, Place::default())
    }

    pub fn json_at<'a>(&self, json: Json<'a>, place: Place) -> Cow<'a, str> {
        json::rewrite(json, place, &mut |text, place| self.bytes(text, place)).map_or(json.text().into(), Cow::Owned)
    }

    /// Nothing if there is nothing to change.
    pub fn bytes(&self, text: &[u8], place: Place) -> Option<Vec<u8>> {
        let mut found = self.pieces.find(text, place, &self.known);
        let find = |text: &[u8]| -> Vec<Found> {
            let known = self.known.find(text).into_iter().chain(self.known.find_wrapped(text));
            known.chain(recognise(text, place.named)).chain(self.homes(text)).collect()
        };
        found.extend(find(text).into_iter().chain(find_without(&COLOUR, text, find)));
        if found.is_empty() {
            return None;
        }
        let (mut out, mut done) = (Vec::new(), 0);
        for found in without_overlaps(found) {
            out.extend(&text[done..found.range.start]);
            out.extend(self.placeholder(&found, text).as_bytes());
            done = found.range.end;
        }
        out.extend(&text[done..]);
        Some(out)
    }

    /// Whether this redactor wrote it. A run that was received has others.
    pub fn has_written(&self, placeholder: &str) -> bool {
        self.written.lock().contains_key(placeholder)
    }

    /// The values from `.env` files that it has come upon.
    pub fn removed_env_values(&self) -> Vec<&[u8]> {
        let removed = Vec::from_iter(self.written.lock().values().flatten().map(|&number| &self.known.secrets[number]));
        removed.into_iter().filter(|secret| secret.is_from_env).map(|secret| &*secret.value).collect()
    }

    fn homes(&self, text: &[u8]) -> impl Iterator<Item = Found> {
        let whole = self.home.iter().flat_map(|home| home.captures_iter(text)).filter(|groups| groups.get(2).is_none());
        whole.filter_map(|groups| Some(Found::new(groups.get(1).or(groups.get(3))?.range(), HOME)))
    }

    fn placeholder(&self, found: &Found, text: &[u8]) -> String {
        let secret = found.known.map_or(&text[found.range.clone()], |number| &self.known.secrets[number].value);
        match &self.key {
            _ if found.kind == HOME => HOME.into(),
            Some(key) => {
                let placeholder =
                    format!("[REDACTED-{}-{}]", found.kind, &blake3::keyed_hash(key, secret).to_hex()[..8]);
                self.written.lock().insert(placeholder.clone(), found.known);
                placeholder
            }
            None => "***".into(),
        }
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

/// What `find` finds once the noise is taken out of the text, at its places in the text. Nothing if there is no noise.
fn find_without(noise: &Regex, text: &[u8], find: impl FnOnce(&[u8]) -> Vec<Found>) -> Vec<Found> {
    // Each stretch of noise leaves a seam: its place in the quiet text, and how much is gone up to there.
    let (mut quiet, mut seams, mut done) = (Vec::new(), Vec::new(), 0);
    for gap in noise.find_iter(text) {
        quiet.extend(&text[done..gap.start()]);
        done = gap.end();
        seams.push((quiet.len(), done - quiet.len()));
    }
    if seams.is_empty() {
        return Vec::new();
    }
    quiet.extend(&text[done..]);
    let in_text = |at: usize| at + seams[..seams.partition_point(|seam| seam.0 <= at)].last().map_or(0, |seam| seam.1);
    let moved = |found: Found| Found { range: in_text(found.range.start)..in_text(found.range.end - 1) + 1, ..found };
    find(&quiet).into_iter().map(moved).collect()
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
