//! Moments, as epoch milliseconds inside and ISO 8601 text outside.

use std::fmt;
use std::str::FromStr;

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Error, Result, clock, error};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Default)]
pub struct Time(Timestamp);

impl Time {
    pub fn now() -> Self {
        Self::from_millis(clock::millis()).unwrap_or_default()
    }

    pub fn from_millis(millis: i64) -> Option<Self> {
        Timestamp::from_millisecond(millis).ok().map(Self)
    }

    pub fn millis(self) -> i64 {
        self.0.as_millisecond()
    }

    /// A time before 1970 becomes its start.
    pub fn system_time(self) -> std::time::SystemTime {
        std::time::UNIX_EPOCH + std::time::Duration::from_millis(self.millis().max(0).cast_unsigned())
    }

    pub fn millis_since(self, earlier: Self) -> i64 {
        self.millis() - earlier.millis()
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:.3}", self.0)
    }
}

impl FromStr for Time {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parsed = text.parse::<Timestamp>().ok().and_then(|time| Self::from_millis(time.as_millisecond()));
        parsed.ok_or_else(|| error!(InvalidArgument, "{text:?} is not an ISO time such as 2025-01-20T15:45:32Z"))
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}
