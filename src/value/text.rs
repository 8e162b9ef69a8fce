//! Long strings as UTF-16 in shared chunks: splices use JavaScript's offsets and copy one chunk, not the string.

use std::fmt::Write;
use std::ops::Range;
use std::sync::Arc;

const CHUNK_UNITS: usize = 8192;

#[derive(Clone)]
pub(super) struct Text {
    chunks: Vec<Arc<[u16]>>,
    len: usize,
}

impl Text {
    pub fn new(units: &[u16]) -> Self {
        Self { chunks: units.chunks(CHUNK_UNITS).map(Arc::from).collect(), len: units.len() }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn units(&self) -> Vec<u16> {
        self.chunks.concat()
    }

    pub fn units_in(&self, range: Range<usize>) -> Vec<u16> {
        let (mut units, mut start) = (Vec::new(), 0);
        for chunk in &self.chunks {
            let within = |at: usize| at.saturating_sub(start).min(chunk.len());
            units.extend_from_slice(&chunk[within(range.start)..within(range.end)]);
            start += chunk.len();
        }
        units
    }

    /// `at + remove` must not pass the end. Returns what it removed.
    pub fn splice(&mut self, at: usize, remove: usize, inserted: &[u16]) -> Vec<u16> {
        let (mut first, mut start) = (0, 0);
        while first + 1 < self.chunks.len() && start + self.chunks[first].len() <= at {
            start += self.chunks[first].len();
            first += 1;
        }
        let (mut past, mut touched) = (first, Vec::new());
        while past < self.chunks.len() && (past == first || start + touched.len() < at + remove) {
            touched.extend_from_slice(&self.chunks[past]);
            past += 1;
        }
        let removed = touched.splice(at - start..at - start + remove, inserted.iter().copied()).collect();
        self.chunks.splice(first..past, touched.chunks(CHUNK_UNITS).map(Arc::from));
        self.len = self.len - remove + inserted.len();
        removed
    }
}

/// The code units of a valid JSON string literal.
pub(super) fn decode(literal: &str) -> Vec<u16> {
    let mut rest = &literal[1..literal.len() - 1];
    let mut units = Vec::with_capacity(rest.len());
    while let Some((plain, escape)) = rest.split_once('\\') {
        units.extend(plain.encode_utf16());
        let (unit, length) = match escape.as_bytes()[0] {
            b'u' => (u16::from_str_radix(&escape[1..5], 16).unwrap_or(0xFFFD), 5),
            b'b' => (8, 1),
            b't' => (9, 1),
            b'n' => (10, 1),
            b'f' => (12, 1),
            b'r' => (13, 1),
            other => (other.into(), 1),
        };
        units.push(unit);
        rest = &escape[length..];
    }
    units.extend(rest.encode_utf16());
    units
}

/// Writes the literal that `JSON.stringify` would.
pub(super) fn encode(units: &[u16], out: &mut String) {
    out.push('"');
    for decoded in char::decode_utf16(units.iter().copied()) {
        match decoded.map_err(|lone| lone.unpaired_surrogate()) {
            Ok('"') => out.push_str("\\\""),
            Ok('\\') => out.push_str("\\\\"),
            Ok(plain @ ' '..) => out.push(plain),
            Ok('\u{8}') => out.push_str("\\b"),
            Ok('\t') => out.push_str("\\t"),
            Ok('\n') => out.push_str("\\n"),
            Ok('\u{c}') => out.push_str("\\f"),
            Ok('\r') => out.push_str("\\r"),
            Ok(control) => _ = write!(out, "\\u{:04x}", u32::from(control)),
            Err(lone) => _ = write!(out, "\\u{lone:04x}"),
        }
    }
    out.push('"');
}
