//! One reply of the model, which spans lines.

use serde::Serialize;

use super::line::{Line, word};
use crate::Result;
use crate::agents::object::Object;
use crate::conversation::{Item, Usage, long_cache_writes};
use crate::time::Time;
use crate::value::{Json, text_of};

#[derive(Default)]
pub(super) struct Reply {
    pub usage: Usage,
    long_cache_writes: u64,
    /// Whether a tool has answered since it began.
    pub has_results: bool,
    id: Option<String>,
    request: Option<String>,
    blocks: Vec<String>,
    model: Option<String>,
    has_calls: bool,
    is_cut_off: bool,
    is_error: bool,
    started_at: Option<Time>,
    written_at: Option<Time>,
}

/// As pi stores it. Claude Code prices only a whole run.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct StoredUsage {
    input: u64,
    output: u64,
    cache_read: u64,
    cache_write: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_write1h: Option<u64>,
    total_tokens: u64,
    cost: StoredCost,
}

#[derive(Serialize)]
struct StoredCost {
    total: u8,
}

impl Reply {
    pub fn starting_at(line: &Line) -> Self {
        Self {
            id: text_of(line.message.id),
            request: text_of(line.request),
            // Claude Code's own notices, such as an API error, name no real model.
            model: text_of(line.message.model).filter(|model| model != "<synthetic>"),
            started_at: line.stamp(),
            ..Self::default()
        }
    }

    /// A gateway may give every reply one id. After a result, only another call of the same request is still this one.
    pub fn goes_on_in(&self, line: &Line) -> bool {
        let is_same_request = || {
            let given = line.message.usage.map_or(self.usage, usage_in).prompt_tokens();
            let are_calls = line.message.blocks.iter().all(|block| block.call().is_some());
            match (&self.request, text_of(line.request)) {
                (Some(own), Some(other)) => *own == other,
                _ => {
                    are_calls && (given == self.usage.prompt_tokens() || given == 0 || self.usage.prompt_tokens() == 0)
                }
            }
        };
        let is_first_block = line.block_index.and_then(Json::as_f64) == Some(0.0);
        self.id.is_some()
            && self.id.as_deref() == Some(&*word(line.message.id))
            && (!self.has_results || !is_first_block && is_same_request())
    }

    pub fn take(&mut self, line: &Line) {
        for block in &line.message.blocks {
            // Some gateways repeat the reply so far on each line.
            let converted = block.converted();
            if !self.blocks.contains(&converted) {
                self.blocks.push(converted);
            }
            self.has_calls |= block.call().is_some();
        }
        // Every line repeats the usage so far, so the last one counts.
        self.usage = line.message.usage.map(usage_in).filter(|usage| usage.tokens() > 0).unwrap_or(self.usage);
        self.long_cache_writes = line.message.usage.and_then(long_cache_writes).unwrap_or(self.long_cache_writes);
        self.is_cut_off |= word(line.message.stop_reason) == "max_tokens";
        self.is_error |= line.is_error.is_some_and(|error| !matches!(error.text(), "false" | "null"));
        self.written_at = line.time().or(self.written_at);
    }

    pub fn item(&self) -> Result<Item> {
        let Usage { input, output, cache_read, cache_write, .. } = self.usage;
        let (cost, cache_write1h) =
            (StoredCost { total: 0 }, Some(self.long_cache_writes).filter(|tokens| *tokens > 0));
        let stop_reason = match self {
            Self { is_error: true, .. } => "error",
            Self { has_calls: true, .. } => "toolUse",
            Self { is_cut_off: true, .. } => "length",
            _ => "stop",
        };
        let mut item = Object::message("assistant")
            .content(&self.blocks)
            .with("provider", "anthropic")
            .maybe("model", self.model.as_ref())
            .with(
                "usage",
                StoredUsage {
                    input,
                    output,
                    cache_read,
                    cache_write,
                    cache_write1h,
                    total_tokens: self.usage.tokens(),
                    cost,
                },
            )
            .with("stopReason", stop_reason)
            .maybe("timestamp", self.started_at.map(Time::millis))
            .maybe("claudeId", self.id.as_ref())
            .into_item()?;
        item.written_at = self.written_at;
        Ok(item)
    }
}

/// The totals leave out what an advisor or a compaction spent on the way. `iterations` lists it all.
pub(super) fn usage_in(usage: Json) -> Usage {
    let names = ["input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", ""];
    let total = Usage::from_fields(usage, names);
    let iterations = usage.field("iterations").map(Json::items).unwrap_or_default();
    let listed = iterations.into_iter().fold(Usage::default(), |sum, one| sum + Usage::from_fields(one, names));
    if listed.tokens() > total.tokens() { listed } else { total }
}
