//! The envelope of a rollout's line.

use std::borrow::Cow;

use crate::value::{Json, word};
use crate::{Result, bail};

pub(super) struct Line<'a> {
    /// Empty for an item of the oldest format, which has no envelope.
    pub kind: Cow<'a, str>,
    pub payload: Json<'a>,
    pub time: Option<Json<'a>>,
    pub ordinal: Option<u64>,
    pub metadata: Option<Json<'a>>,
}

impl<'a> Line<'a> {
    pub fn parse(text: &'a str) -> Result<Self> {
        let [kind, payload, time, ordinal, metadata] =
            Json::parse_fields(text, ["type", "payload", "timestamp", "ordinal", "metadata"])?;
        let kind = match payload {
            None if time.is_some() && kind.is_none() => "session_meta".into(),
            None if time.is_none() && kind.is_some() => "".into(),
            None if word(kind) == "response_item" => bail!(InvalidTranscript, "The line has no payload"),
            _ => word(kind),
        };
        let payload = payload.unwrap_or(Json::trusted(text.trim_ascii()));
        Ok(Self { kind, payload, time, ordinal: number(ordinal), metadata })
    }

    pub fn header(&self) -> Option<Json<'a>> {
        (self.kind == "session_meta").then_some(self.payload)
    }
}

pub(super) fn recognises(line: &str) -> bool {
    let names = ["type", "payload", "timestamp", "id", "instructions"];
    let Ok([kind, payload, time, id, instructions]) = Json::parse_fields(line, names) else { return false };
    match payload {
        Some(_) => matches!(&*word(kind), "session_meta" | "response_item" | "event_msg" | "turn_context"),
        None => kind.is_none() && time.and(id).and(instructions).is_some(),
    }
}

pub(super) fn number(field: Option<Json>) -> Option<u64> {
    field?.text().parse().ok()
}
