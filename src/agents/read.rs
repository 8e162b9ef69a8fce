//! Reads a transcript of any agent. The first line that an agent is known by decides the format.

use std::path::Path;

use super::{Skipped, Transcript, claude, pi};
use crate::lines::read_lines;
use crate::value::Json;
use crate::{Result, error};

/// A file that no agent is known by within this many lines is refused.
const MOST_UNKNOWN_LINES: usize = 50;

enum Reader {
    Pi(pi::SessionReader),
    Claude(claude::SessionReader),
}

/// `progress` hears what share has been read.
pub fn read(path: &Path, progress: impl FnMut(f64)) -> Result<Transcript> {
    let no_transcript = |skipped: &[Skipped]| {
        let why = skipped.first().map_or("It is empty".into(), |skip| format!("Line {}: {}", skip.line, skip.reason));
        error!(InvalidTranscript, "{} is not an agent's transcript. {why}", path.display())
    };
    let (mut reader, mut skipped) = (None, Vec::new());
    read_lines(path, progress, |line| {
        if reader.is_none() {
            match Skipped::unless(&line, |text| recognise(text, path)) {
                Ok(recognised) => reader = Some(recognised),
                Err(skip) => skipped.push(skip),
            }
        }
        match &mut reader {
            Some(Reader::Pi(reader)) => reader.line(line)?,
            Some(Reader::Claude(reader)) => reader.line(line),
            None if skipped.len() >= MOST_UNKNOWN_LINES => return Err(no_transcript(&skipped)),
            None => {}
        }
        Ok(())
    })?;
    let mut transcript = match reader.ok_or_else(|| no_transcript(&skipped))? {
        Reader::Pi(reader) => reader.finish(),
        Reader::Claude(reader) => reader.finish()?,
    };
    transcript.skipped.splice(..0, skipped);
    Ok(transcript)
}

fn recognise(line: &str, path: &Path) -> Result<Reader> {
    Json::parse_fields(line, [])?;
    pi::SessionReader::start(line, path)
        .map(Reader::Pi)
        .or_else(|| claude::SessionReader::recognises(line).then(|| Reader::Claude(claude::SessionReader::new(path))))
        .ok_or_else(|| error!(InvalidTranscript, "The line is no session header or entry"))
}
