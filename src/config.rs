//! `.planning/timetravel-config.json`: the defaults that options in code override.

use std::num::NonZeroUsize;
use std::path::Path;

use serde::Deserialize;

use crate::files::read_text;
use crate::timeline::replay::Speed;
use crate::value::{Json, Kind, from_json};
use crate::{Result, bail, error};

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

impl Config {
    /// The defaults, if there is no such file.
    pub fn load(path: &Path) -> Result<Self> {
        let Some(text) = &read_text(path)? else { return Ok(Self::default()) };
        let file = from_json::<File>(text).and_then(|file| refuse_lists(Json::parse(text)?, "").map(|()| file));
        file.map(|file| file.time_travel).map_err(|cause| error!(InvalidConfig, "{}: {cause}", path.display()))
    }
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
