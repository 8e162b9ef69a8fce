//! pi's session files, formats 1 to 3. A saved JSON stream reads as a session too.

mod live;

use std::collections::HashMap;
use std::path::Path;

pub use live::LiveSession;

use super::message::time_of;
use super::{Agent, Item, Message, Skipped, Source, Transcript, Usage};
use crate::lines::Line;
use crate::value::{Json, text_of};
use crate::{Result, bail, error};

/// Where an entry leaves the conversation. Entries that are no messages pass their parent's place on.
#[derive(Clone, Default)]
struct Place {
    node: Option<usize>,
    /// A change of model that no message has taken up yet.
    model: Option<String>,
    /// How many messages come before the entry.
    messages_before: usize,
}

pub(super) struct SessionReader {
    transcript: Transcript,
    /// By entry id, or in format 1 by the entry's index in the file.
    places: HashMap<String, Place>,
    last: Place,
    entries: usize,
    /// Of each message.
    entry_ids: Vec<String>,
}

impl SessionReader {
    /// A reader for the file that this line is the first good one of, if pi wrote it.
    pub fn start(line: &str, path: &Path) -> Option<Self> {
        let [kind, id, parent, time, cwd, model] =
            Json::parse_fields(line, ["type", "id", "parentId", "timestamp", "cwd", "modelId"]).ok()?;
        let (id, is_header) = (text_of(id).filter(|id| !id.is_empty())?, text_of(kind)? == "session");
        // Where the header is lost, the file's name still ends in the session's id.
        let named = || Some(parent.and(path.file_stem())?.to_str()?.rsplit('_').next()?.to_owned());
        let id = if is_header { id } else { named().filter(|id| !id.is_empty())? };
        let mut transcript = Transcript::new(id, Source::new(Agent::Pi, Some(path)));
        (transcript.started_at, transcript.cwd, transcript.model) = (time_of(time), text_of(cwd), text_of(model));
        Some(Self { transcript, places: HashMap::new(), last: Place::default(), entries: 0, entry_ids: Vec::new() })
    }

    pub fn line(&mut self, line: Line) -> Result<()> {
        match Skipped::unless(&line, |text| self.entry(text)) {
            Ok(Some((id, place, item))) => self.add(id, place, item)?,
            Ok(None) => {}
            Err(skipped) => self.transcript.skipped.push(skipped),
        }
        Ok(())
    }

    pub fn finish(mut self) -> Transcript {
        self.transcript.leaf = self.last.node;
        self.transcript
    }

    /// The entry's id, the place that it follows and its message. Nothing for an entry that was read before.
    fn entry(&mut self, text: &str) -> Result<Option<(String, Place, Option<Item>)>> {
        let [kind, id, parent, time, message, model, usage] =
            Json::parse_fields(text, ["type", "id", "parentId", "timestamp", "message", "modelId", "usage"])?;
        let Some(kind) = kind.and_then(Json::as_str) else { bail!(InvalidTranscript, "The line has no type") };
        let id = text_of(id).unwrap_or_else(|| self.entries.to_string());
        self.entries += 1;
        // Before its first reply, pi 0.73 may write the header and the entries a second time.
        if kind == "session" || self.places.contains_key(&id) {
            return Ok(None);
        }
        let mut place = match parent {
            Some(parent) if parent.text() == "null" => Place::default(),
            // A parent on a damaged line must not cut off the history before it.
            _ => text_of(parent).and_then(|parent| self.places.get(&parent)).unwrap_or(&self.last).clone(),
        };
        let spent = usage.map(Usage::parse).unwrap_or_default();
        let entry = || Json::parse(text);
        let item = match kind.as_ref() {
            "message" | "message_end" => Item::from(Message::parse(
                message.ok_or_else(|| error!(InvalidTranscript, "The entry has no message"))?,
            )?),
            "compaction" => Item {
                kept_from: self.first_kept(entry()?),
                ..retold("compactionSummary", entry()?, ["summary", "tokensBefore"])?
            },
            "branch_summary" => retold("branchSummary", entry()?, ["summary", "fromId"])?,
            "custom_message" => retold("custom", entry()?, ["customType", "content", "display", "details"])?,
            other => {
                place.model = text_of(model).filter(|_| other == "model_change").or(place.model);
                if let Some(node) = place.node.filter(|_| other == "usage") {
                    self.transcript.nodes[node].item.other_usage += spent;
                }
                return Ok(Some((id, place, None)));
            }
        };
        let item = Item { written_at: time_of(time), model: place.model.take(), other_usage: spent, ..item };
        Ok(Some((id, place, Some(item))))
    }

    fn add(&mut self, id: String, mut place: Place, item: Option<Item>) -> Result<()> {
        place.messages_before = place.node.map_or(0, |node| self.transcript.nodes[node].depth + 1);
        if let Some(item) = item {
            place.node = Some(self.transcript.add(place.node, item)?);
            self.entry_ids.push(id.clone());
        }
        self.places.insert(id, place.clone());
        self.last = place;
        Ok(())
    }

    fn first_kept(&self, compaction: Json) -> Option<usize> {
        let [id, index] = compaction.pick(["firstKeptEntryId", "firstKeptEntryIndex"]);
        let key = text_of(id).or(index.map(|index| index.text().into()))?;
        self.places.get(&key).map(|place| place.messages_before)
    }
}

/// The message that pi makes of an entry's fields when it builds the model's context.
pub fn retold<const N: usize>(role: &str, entry: Json, names: [&str; N]) -> Result<Item> {
    let present = names
        .into_iter()
        .zip(entry.pick(names))
        .filter_map(|(name, value)| Some(format!(",\"{name}\":{}", value?.text())));
    let text = format!("{{\"role\":\"{role}\"{}}}", present.collect::<String>());
    Message::parse(Json::parse(&text)?).map(Item::from)
}
