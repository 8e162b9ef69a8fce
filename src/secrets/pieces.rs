//! Secrets that arrive in pieces: the strings that follow each other at one place are read as one text.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::formats::PRIVATE_KEY;
use super::known::Known;
use super::{Found, Place, pattern, recognise, without_overlaps};

/// Of a longer string only this much at each end can be a piece.
const EDGE: usize = 256;
/// A string that starts with one of this length is that one, grown.
const GROWN: usize = 8;

/// A string like this is the next line of a list, and no further piece.
static SETTING: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[A-Za-z][\w.-]*(?:=[^=\s]|: | = )"));

#[derive(Default)]
pub(super) struct Pieces {
    streams: HashMap<u64, Stream>,
    /// By a string and its place.
    found: HashMap<u64, Vec<Piece>>,
}

/// Where it lies in its string, and the whole secret.
type Piece = (Range<usize>, Vec<u8>);

#[derive(Default)]
struct Stream {
    text: Vec<u8>,
    parts: Vec<Part>,
}

struct Part {
    string: u64,
    in_stream: Range<usize>,
    /// Where it starts in its string.
    offset: usize,
}

impl Pieces {
    pub fn hear(&mut self, text: &[u8], place: Place) {
        if place.path == 0 || text.is_empty() {
            return;
        }
        let (stream, string) = (self.streams.entry(place.path).or_default(), xxh3_64_with_seed(text, place.path));
        let last = stream.parts.iter().rfind(|part| part.offset == 0).map(|last| &stream.text[last.in_stream.clone()]);
        let is_retold = stream.parts.first().is_some_and(|first| first.string == string);
        if is_retold || last.is_some_and(|last| last.len() >= GROWN && text.starts_with(last)) {
            stream.text.push(b'\n');
        }
        if text.len() <= 2 * EDGE {
            return stream.push(string, text, 0..text.len());
        }
        stream.push(string, text, 0..EDGE);
        stream.text.push(b'\n');
        stream.push(string, text, text.len() - EDGE..text.len());
    }

    /// Adds the secrets that no one string holds whole.
    pub fn join(&mut self, known: &mut Known) {
        let mut joined = Vec::new();
        for Stream { text, parts } in std::mem::take(&mut self.streams).into_values() {
            let whole = known.find(&text).into_iter().filter(|found| known.has(&text[found.range.clone()]));
            for Found { range, kind, .. } in without_overlaps(whole.chain(recognise(&text, None)).collect()) {
                let first = parts.partition_point(|part| part.in_stream.end <= range.start);
                let across = &parts[first..parts.partition_point(|part| part.in_stream.start < range.end)];
                let settings = across.iter().skip(1).position(|part| SETTING.is_match(&text[part.in_stream.clone()]));
                let across = match settings {
                    Some(at) if !known.has(&text[range.clone()]) => &across[..=at],
                    _ => across,
                };
                let range = range.start..across.last().map_or(range.end, |last| last.in_stream.end.min(range.end));
                let Some(Part { in_stream, offset, .. }) = across.first() else { continue };
                let (start, rest) = text[range.clone()].split_at(in_stream.end.min(range.end) - range.start);
                let follows_its_name = rest.is_empty() && *offset == 0 && range.start <= in_stream.start + 1;
                let goes_on = across.windows(2).any(|pair| pair[0].in_stream.end == pair[1].in_stream.start);
                if !follows_its_name && (!goes_on || known.has(start) && kind != PRIVATE_KEY && stands_alone(rest)) {
                    continue;
                }
                for Part { string, in_stream, offset } in across {
                    let in_string = |at: usize| at.clamp(in_stream.start, in_stream.end) - in_stream.start + offset;
                    let piece = (in_string(range.start)..in_string(range.end), text[range.clone()].to_vec());
                    self.found.entry(*string).or_default().push(piece);
                }
                joined.push((text[range].to_vec(), kind));
            }
        }
        joined.into_iter().for_each(|(secret, kind)| known.add(&secret, kind, true));
    }

    pub fn find(&self, text: &[u8], place: Place, known: &Known) -> Vec<Found> {
        if self.found.is_empty() {
            return Vec::new();
        }
        let pieces = self.found.get(&xxh3_64_with_seed(text, place.path));
        let found = |(range, secret): &Piece| known.part_of(secret, range.clone());
        pieces.into_iter().flatten().filter(|(range, _)| range.end <= text.len()).filter_map(found).collect()
    }
}

/// A message may end with a whole secret, and the next begin with a word or another secret.
fn stands_alone(text: &[u8]) -> bool {
    let is_word = text.len() <= 3 || text[1..].iter().all(u8::is_ascii_lowercase) || text.contains(&b' ');
    is_word || recognise(text, None).first().is_some_and(|found| found.range.start == 0)
}

impl Stream {
    fn push(&mut self, string: u64, text: &[u8], part: Range<usize>) {
        let start = self.text.len();
        self.text.extend(&text[part.clone()]);
        self.parts.push(Part { string, in_stream: start..self.text.len(), offset: part.start });
    }
}
