//! Reads a transcript file, and then what is added to it.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, ErrorKind, Seek, SeekFrom};
use std::path::PathBuf;

use super::{Entry, Kind, Parser};
use crate::lines::{Framer, Line};
use crate::value::Json;
use crate::{IoContext, Result};

pub(super) struct FileReader {
    pub path: PathBuf,
    /// See [`Parser::of_thread`].
    pub thread: Option<String>,
    /// Where the first line that is not in the parser starts.
    taken: u64,
    /// The file's size when it was last read.
    size: u64,
}

fn take(parser: &mut Parser, Line { text, .. }: Line) {
    match text {
        Ok(text) => parser.line(text),
        Err(bad) => parser.note(Entry::new(Kind::System, "skipped", bad.to_string())),
    }
}

impl FileReader {
    pub fn new(path: PathBuf, thread: Option<String>) -> Self {
        Self { path, thread, taken: 0, size: 0 }
    }

    /// A file that is not there yet, or any more, has no size.
    fn size_now(&self) -> Result<Option<u64>> {
        match fs::metadata(&self.path) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
            found => Ok(Some(found.cannot("read", &self.path)?.len())),
        }
    }

    pub fn has_shrunk(&self) -> Result<bool> {
        Ok(self.size_now()?.is_some_and(|size| size < self.size))
    }

    /// False if nothing was added. With `is_final`, a last line that is cut off counts too.
    pub fn read_on(&mut self, parser: &mut Parser, is_final: bool) -> Result<bool> {
        if self.size_now()?.is_none_or(|size| size == if is_final { self.taken } else { self.size }) {
            return Ok(false);
        }
        let mut file = File::open(&self.path).cannot("read", &self.path)?;
        self.size = file.seek(SeekFrom::Start(self.taken)).cannot("read", &self.path)?;
        let (mut reader, mut framer) = (BufReader::with_capacity(256 << 10, file), Framer::default());
        while let chunk @ [_, ..] = reader.fill_buf().cannot("read", &self.path)? {
            framer.push(chunk, |line| take(parser, line));
            let length = chunk.len();
            self.taken = memchr::memrchr(b'\n', chunk).map_or(self.taken, |end| self.size + end as u64 + 1);
            self.size += length as u64;
            reader.consume(length);
        }
        // A last line with no newline is either whole or still being written.
        framer.finish(|line| {
            if is_final || line.text.is_ok_and(|text| !text.trim_start().starts_with('{') || Json::parse(text).is_ok())
            {
                take(parser, line);
                self.taken = self.size;
            }
        });
        Ok(true)
    }
}
