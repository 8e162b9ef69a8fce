//! The lines of a pi-crew run's `events.jsonl` that a late listener has missed.

use std::path::Path;

use crate::Result;
use crate::lines::read_lines;
use crate::value::Json;

const MOST_REPLAYED: usize = 1000;

/// The first lines whose `metadata.seq` is above `seq`, as a JSON array. Damaged lines are left out.
pub fn log_after(path: &Path, seq: f64) -> Result<String> {
    let is_later = |line: &&str| {
        let metadata = Json::parse_fields(line, ["metadata"]).ok().and_then(|[metadata]| metadata);
        metadata.and_then(|metadata| metadata.field("seq")?.as_f64()).is_some_and(|own| own > seq)
    };
    let mut later = Vec::new();
    read_lines(path, drop, |line| {
        later.extend(line.text.ok().filter(|_| later.len() < MOST_REPLAYED).filter(is_later).map(String::from));
        Ok(())
    })?;
    Ok(format!("[{}]", later.join(",")))
}
