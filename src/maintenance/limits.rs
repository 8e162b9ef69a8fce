//! How much history to keep, as people write it.

use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize};
use ts_rs::TS;

use crate::config::without_comments;
use crate::files::read_text;
use crate::value::{Value, from_json};
use crate::{Error, Result, error, project};

/// Milliseconds. Written as `30d`, with `s`, `m`, `h`, `d`, `w` or `y`.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Age(pub u64);

/// Bytes. Written as a number, or as `2G`, with `K`, `M`, `G` or `T`.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Size(pub u64);

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, TS)]
#[serde(rename_all = "camelCase", deny_unknown_fields, expecting = "an object")]
#[ts(rename = "Retention")]
pub struct Limits {
    /// In milliseconds.
    #[ts(type = "number | null")]
    pub max_age: Option<Age>,
    /// In bytes.
    #[ts(type = "number | null")]
    pub max_size: Option<Size>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, expecting = "an object")]
struct UserConfig {
    retention: Option<Limits>,
}

impl Limits {
    /// From the person's own config. A project's config cannot delete anything.
    pub fn retention() -> Result<Option<Self>> {
        let Some(path) = project::user_config_file() else { return Ok(None) };
        let Some(text) = read_text(&path)? else { return Ok(None) };
        let config: UserConfig = without_comments(&text)
            .and_then(|json| from_json(&json))
            .map_err(|cause| error!(InvalidConfig, "{}: {cause}", path.display()))?;
        Ok(config.retention.filter(|limits| *limits != Self::default()))
    }
}

/// A number that is followed by one of the units.
fn amount(text: &str, units: &[(&[&str], u64)]) -> Option<u64> {
    let text = text.trim().to_lowercase();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let (_, factor) = units.iter().find(|(names, _)| names.contains(&unit))?;
    let number = number.trim().parse::<f64>().ok().filter(|number| *number >= 0.0)?;
    Some((number * *factor as f64) as u64)
}

impl FromStr for Age {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        const DAY: u64 = 24 * 3_600_000;
        let units: [(&[&str], u64); 6] = [
            (&["s"], 1000),
            (&["m", "min"], 60_000),
            (&["h", "hour", "hours"], 3_600_000),
            (&["d", "day", "days"], DAY),
            (&["w", "week", "weeks"], 7 * DAY),
            (&["y", "year", "years"], 365 * DAY),
        ];
        // Whoever writes `6M` means months, and must not lose all but six minutes.
        let age = if text.trim().ends_with('M') { None } else { amount(text, &units) };
        age.map(Self).ok_or_else(|| error!(InvalidArgument, "{text} is not an age such as 12h, 30d or 8w"))
    }
}

impl FromStr for Size {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let units: [(&[&str], u64); 5] = [
            (&["", "b"], 1),
            (&["k", "kb", "kib"], 1 << 10),
            (&["m", "mb", "mib"], 1 << 20),
            (&["g", "gb", "gib"], 1 << 30),
            (&["t", "tb", "tib"], 1 << 40),
        ];
        amount(text, &units).map(Self).ok_or_else(|| error!(InvalidArgument, "{text} is not a size such as 500M or 2G"))
    }
}

fn parsed<'de, T: FromStr<Err = Error>, D: Deserializer<'de>>(from: D) -> std::result::Result<T, D::Error> {
    let value = Value::deserialize(from)?;
    value.as_str().unwrap_or_else(|| value.json()).parse().map_err(serde::de::Error::custom)
}

impl<'de> Deserialize<'de> for Age {
    fn deserialize<D: Deserializer<'de>>(from: D) -> std::result::Result<Self, D::Error> {
        parsed(from)
    }
}

impl<'de> Deserialize<'de> for Size {
    fn deserialize<D: Deserializer<'de>>(from: D) -> std::result::Result<Self, D::Error> {
        parsed(from)
    }
}
