//! `.planning/timetravel-config.json`: the defaults that options in code override.

use std::num::NonZeroUsize;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::files::read_text;
use crate::value::{Json, Kind, Value, from_json};
use crate::{Error, Result, bail, error};

pub const FILE_NAME: &str = "timetravel-config.json";

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields, expecting = "an object")]
struct File {
    time_travel: Config,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields, expecting = "an object")]
pub struct Config {
    pub enabled: bool,
    /// How much a view shows at once. Nothing is ever dropped.
    pub max_timeline_length: NonZeroUsize,
    pub max_branches: Option<usize>,
    /// The shell command that judges what-ifs and bisects when none is given.
    pub check: Option<String>,
    pub replay: ReplayConfig,
    pub what_if: WhatIfConfig,
    pub visualization: Visualization,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields, expecting = "an object")]
pub struct ReplayConfig {
    pub default_speed: Speed,
    pub pause_on_decision: bool,
    pub pause_on_error: bool,
    pub auto_play: bool,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields, expecting = "an object")]
pub struct WhatIfConfig {
    pub enabled: bool,
    pub max_scenarios: Option<usize>,
    pub auto_compare: bool,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields, expecting = "an object")]
pub struct Visualization {
    pub show_timestamps: bool,
    pub show_durations: bool,
    pub compact_mode: bool,
}

/// Above 0. Infinity plays with no delay.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Value", into = "Value")]
pub struct Speed(f64);

impl Speed {
    pub const NORMAL: Self = Self(1.0);

    pub fn new(factor: f64) -> Option<Self> {
        (factor > 0.0).then_some(Self(factor))
    }

    pub fn factor(self) -> f64 {
        self.0
    }
}

impl TryFrom<Value> for Speed {
    type Error = Error;

    fn try_from(given: Value) -> Result<Self> {
        let speed = given.as_any_number().and_then(Self::new);
        speed.ok_or_else(|| {
            error!(InvalidArgument, "Invalid speed: {}. A speed is a number above 0", given.plain_json())
        })
    }
}

impl From<Speed> for Value {
    fn from(Speed(factor): Speed) -> Self {
        if factor.is_finite() { Value::of(&factor) } else { Value::infinity() }
    }
}

impl Config {
    /// The defaults, if there is no such file.
    pub fn load(path: &Path) -> Result<Self> {
        let Some(text) = read_text(path)? else { return Ok(Self::default()) };
        Self::parse(&text).map_err(|cause| error!(InvalidConfig, "{}: {cause}", path.display()))
    }

    fn parse(text: &str) -> Result<Self> {
        let json = without_comments(text)?;
        let file: File = from_json(&json)?;
        refuse_lists(Json::parse(&json)?, "")?;
        Ok(file.time_travel)
    }
}

/// Plain JSON from JSON as people write it. A text with nothing but comments is an empty object.
pub fn without_comments(text: &str) -> Result<String> {
    let parsed: Option<serde_json::Value> = jsonc_parser::parse_to_serde_value(text, &Default::default())
        .map_err(|cause| error!(InvalidConfig, "{cause}"))?;
    Ok(parsed.map_or_else(|| "{}".into(), |json| json.to_string()))
}

/// serde would take a list for a section, reading its items as the keys in order.
fn refuse_lists(json: Json, key: &str) -> Result<()> {
    if json.kind() == Kind::Array {
        bail!(InvalidConfig, "{}: expected an object, not a list", key.strip_prefix('.').unwrap_or("the file"));
    }
    let mut fields = json.fields().into_iter();
    fields.try_for_each(|(name, value)| refuse_lists(value, &format!("{key}.{}", name.as_str().unwrap_or_default())))
}

impl Default for Config {
    fn default() -> Self {
        Self {
            enabled: true,
            max_timeline_length: const { NonZeroUsize::new(1000).unwrap() },
            max_branches: None,
            check: None,
            replay: ReplayConfig::default(),
            what_if: WhatIfConfig::default(),
            visualization: Visualization::default(),
        }
    }
}

impl Default for ReplayConfig {
    fn default() -> Self {
        Self { default_speed: Speed::NORMAL, pause_on_decision: true, pause_on_error: true, auto_play: false }
    }
}

impl Default for WhatIfConfig {
    fn default() -> Self {
        Self { enabled: true, max_scenarios: None, auto_compare: true }
    }
}

impl Default for Visualization {
    fn default() -> Self {
        Self { show_timestamps: true, show_durations: true, compact_mode: false }
    }
}
