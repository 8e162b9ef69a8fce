//! Bytes to lines, in bounded memory. Only LF ends a line; a BOM, a CR and blank lines are dropped.

use std::fmt;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use crate::{IoContext, Result};

pub const MAX_LINE_BYTES: usize = 64 << 20;
/// A buffer that one long line blew up is not kept.
const KEPT_BUFFER_BYTES: usize = 1 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BadLine {
    TooLong,
    NotUtf8,
}

pub struct Line<'a> {
    /// From 1.
    pub number: usize,
    /// Its offset in the stream.
    pub start: u64,
    pub text: std::result::Result<&'a str, BadLine>,
}

#[derive(Default)]
pub struct Framer {
    partial: Vec<u8>,
    is_too_long: bool,
    lines: usize,
    /// The offset of the line under way, and its bytes so far.
    start: u64,
    held: u64,
}

impl Framer {
    /// Visits each line that `chunk` completes. One that lies within the chunk is not copied.
    pub fn push(&mut self, chunk: &[u8], mut visit: impl FnMut(Line)) {
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', chunk) {
            self.end_line(&chunk[start..end], &mut visit);
            start = end + 1;
        }
        self.hold(&chunk[start..]);
        self.held += (chunk.len() - start) as u64;
    }

    /// Visits a last line that has no newline.
    pub fn finish(&mut self, mut visit: impl FnMut(Line)) {
        self.end_line(&[], &mut visit);
    }

    fn hold(&mut self, bytes: &[u8]) {
        self.is_too_long |= self.partial.len() + bytes.len() > MAX_LINE_BYTES;
        if self.is_too_long { self.partial = Vec::new() } else { self.partial.extend_from_slice(bytes) }
    }

    fn end_line(&mut self, end: &[u8], visit: &mut impl FnMut(Line)) {
        self.lines += 1;
        let bytes = if self.partial.is_empty() && end.len() <= MAX_LINE_BYTES {
            end
        } else {
            self.hold(end);
            &self.partial
        };
        let text = match simdutf8::basic::from_utf8(bytes) {
            _ if std::mem::take(&mut self.is_too_long) => Err(BadLine::TooLong),
            Ok(text) => Ok(text.trim_start_matches('\u{feff}').trim_end_matches('\r')),
            Err(_) => Err(BadLine::NotUtf8),
        };
        if !text.is_ok_and(|text| text.trim_ascii().is_empty()) {
            visit(Line { number: self.lines, start: self.start, text });
        }
        self.start += std::mem::take(&mut self.held) + end.len() as u64 + 1;
        self.partial.clear();
        self.partial.shrink_to(KEPT_BUFFER_BYTES);
    }
}

/// Visits a file's lines until `visit` fails. `progress` hears what share has been read.
pub fn read_lines(path: &Path, progress: impl FnMut(f64), visit: impl FnMut(Line) -> Result<()>) -> Result<()> {
    read_lines_from(path, 0, progress, visit)
}

/// Like [`read_lines`], from an offset. Lines are numbered from there.
pub fn read_lines_from(
    path: &Path,
    start: u64,
    mut progress: impl FnMut(f64),
    mut visit: impl FnMut(Line) -> Result<()>,
) -> Result<()> {
    let mut file = File::open(path).cannot("read", path)?;
    let size = file.metadata().cannot("read", path)?.len().max(1) as f64;
    if start > 0 {
        file.seek(SeekFrom::Start(start)).cannot("read", path)?;
    }
    let mut reader = BufReader::with_capacity(256 << 10, unpacked(file, path).cannot("read", path)?);
    let (mut framer, mut read) = (Framer { start, ..Framer::default() }, 0);
    loop {
        let chunk = reader.fill_buf().cannot("read", path)?;
        let (length, mut outcome) = (chunk.len(), Ok(()));
        let guarded = |line: Line| outcome = std::mem::replace(&mut outcome, Ok(())).and_then(|()| visit(line));
        if length == 0 {
            framer.finish(guarded);
            return outcome;
        }
        framer.push(chunk, guarded);
        outcome?;
        reader.consume(length);
        read += length;
        progress((read as f64 / size).min(1.0));
    }
}

pub fn first_line(path: &Path) -> Option<String> {
    let text = unpacked(File::open(path).ok()?, path).ok()?.take(MAX_LINE_BYTES as u64);
    Some(BufReader::new(text).lines().next()?.ok()?.trim_start_matches('\u{feff}').into())
}

/// The text of the file at `path`, which may be compressed.
pub fn unpacked(file: File, path: &Path) -> io::Result<Box<dyn Read>> {
    let is_compressed = path.extension().is_some_and(|extension| extension == "zst");
    Ok(if is_compressed { Box::new(zstd::Decoder::new(file)?) } else { Box::new(file) })
}

impl fmt::Display for BadLine {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::TooLong => write!(f, "The line is over the limit of {} MB", MAX_LINE_BYTES >> 20),
            Self::NotUtf8 => f.write_str("The line is not UTF-8 text"),
        }
    }
}
