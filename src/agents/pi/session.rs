//! pi's session files, formats 1 to 3. A saved JSON stream reads as a session too.

use std::collections::HashMap;
use std::path::Path;

use crate::agents::object::Object;
use crate::agents::{Decoder, Heard, Transcript};
use crate::conversation::{Item, Usage};
use crate::time::Time;
use crate::value::{Json, Value, text_of};
use crate::{Result, bail, error};

/// Nearly all of a saved stream's bytes are in these lines, so they are not even parsed.
const UPDATE: &str = r#"{"type":"message_update""#;

/// No entry of pi's: the extension says with it what the system prompt was made from.
const PROMPT_OPTIONS: &str = "prompt_options";
/// Ends the history in the session file of a fork. pi passes over a type that it does not know.
pub(super) const FORK_MARK: &str = "retread_fork";

pub(super) struct Session {
    transcript: Transcript,
    has_header: bool,
    /// By entry id, or in format 1 by the entry's index in the file.
    places: HashMap<String, Place>,
    last: Place,
    entries: usize,
    /// For the next message.
    prompt_options: Option<Value>,
}

/// Where an entry leaves the conversation. Entries that are no messages pass their parent's place on.
#[derive(Clone, Default)]
struct Place {
    node: Option<usize>,
    /// A change of model that no message has taken up yet.
    model: Option<String>,
    /// The asides that no message has taken up yet.
    asides: Vec<Value>,
    /// How many messages come before the entry.
    messages_before: usize,
}

pub(super) fn recognises(line: &str) -> bool {
    let Ok([kind, id, parent, title]) = Json::parse_fields(line, ["type", "id", "parentId", "title"]) else {
        return false;
    };
    match (text_of(kind).as_deref(), text_of(id)) {
        (Some("title"), None) => title.is_some(),
        (Some(kind), Some(id)) => !id.is_empty() && (kind == "session" || parent.is_some()),
        _ => false,
    }
}

impl Session {
    pub fn new(path: &Path) -> Self {
        let mut transcript = Transcript::new(super::NAME, Some(path));
        // In case the header is lost.
        transcript.session = session_of(path).unwrap_or_default();
        Self {
            transcript,
            has_header: false,
            places: HashMap::new(),
            last: Place::default(),
            entries: 0,
            prompt_options: None,
        }
    }

    /// Before its first reply, pi 0.73 may write the header and the entries a second time.
    fn header(&mut self, header: Json) {
        if std::mem::replace(&mut self.has_header, true) {
            return;
        }
        let [id, time, cwd, model, title, parent] =
            header.pick(["id", "timestamp", "cwd", "modelId", "title", "parentSession"]);
        let transcript = &mut self.transcript;
        transcript.session = text_of(id).filter(|id| !id.is_empty()).unwrap_or(transcript.session.clone());
        transcript.started_at = time_of(time);
        transcript.cwd = text_of(cwd);
        transcript.model = text_of(model);
        transcript.title = transcript.title.take().or(text_of(title));
        transcript.forked_from = text_of(parent).and_then(|file| session_of(file.as_ref()));
    }

    fn first_kept(&self, compaction: Json) -> Option<usize> {
        let [id, index] = compaction.pick(["firstKeptEntryId", "firstKeptEntryIndex"]);
        let key = text_of(id).or(index.map(|index| index.text().into()))?;
        self.places.get(&key).map(|place| place.messages_before)
    }

    /// With its target as the index of a message.
    fn context_edit(&self, edit: Json) -> Option<Value> {
        let target = self.places.get(&text_of(edit.field("targetId"))?)?;
        Object::new().with("editOf", target.messages_before).copy("replacement", edit.field("replacement")).into_aside()
    }

    /// The message that an entry is or stands for.
    fn item(&self, kind: &str, entry: Json, message: Option<Json>) -> Result<Option<Item>> {
        Ok(Some(match kind {
            "message" | "message_end" => {
                Item::new(message.ok_or_else(|| error!(InvalidTranscript, "The entry has no message"))?)?
            }
            "compaction" => {
                let mut item = compaction(entry)?;
                item.facts.kept_from = self.first_kept(entry);
                item.facts
                    .asides
                    .extend(Object::new().copy("systemMessage", entry.field("systemMessage")).into_aside());
                item
            }
            "compaction_end" => return finished_compaction(entry),
            "branch_summary" => retold("branchSummary", entry, ["summary", "fromId"])?,
            "custom_message" => retold("custom", entry, ["customType", "content", "display", "details"])?,
            _ => return Ok(None),
        }))
    }
}

impl Decoder for Session {
    fn line(&mut self, text: &str, start: u64) -> Result<Heard> {
        if text.starts_with(UPDATE) {
            return Ok(Heard::Taken);
        }
        let [kind, id, parent, time, message, usage] =
            Json::parse_fields(text, ["type", "id", "parentId", "timestamp", "message", "usage"])?;
        let Some(kind) = kind.and_then(Json::as_str) else { bail!(InvalidTranscript, "The line has no type") };
        let entry = Json::trusted(text.trim_ascii());
        if kind == "title" {
            self.transcript.title = text_of(entry.field("title")).filter(|title| !title.trim().is_empty());
            return Ok(Heard::Taken);
        }
        if kind == PROMPT_OPTIONS {
            self.prompt_options = Object::new().copy("promptOptions", entry.field("options")).into_aside();
            return Ok(Heard::Taken);
        }
        if kind == "session_info" {
            self.transcript.title = text_of(entry.field("name")).filter(|name| !name.trim().is_empty());
        }
        let id = text_of(id).unwrap_or_else(|| self.entries.to_string());
        self.entries += 1;
        if kind == "session" {
            self.header(entry);
        }
        if kind == "session" || self.places.contains_key(&id) {
            return Ok(Heard::Taken);
        }

        let mut place = match parent {
            Some(parent) if parent.text() == "null" => Place::default(),
            // A parent on a damaged line must not cut off the history before it.
            _ => text_of(parent).and_then(|parent| self.places.get(&parent)).unwrap_or(&self.last).clone(),
        };
        place.messages_before = place.node.map_or(0, |node| self.transcript.nodes[node].depth + 1);
        let spent = usage.map(Usage::parse).unwrap_or_default();
        match (self.item(&kind, entry, message)?, &*kind, place.node) {
            (Some(mut item), ..) => {
                item.written_at = time_of(time);
                item.model = place.model.take();
                item.other_usage += spent;
                item.facts.asides.extend(place.asides.drain(..).chain(self.prompt_options.take()));
                if kind == "compaction" && text_of(entry.field("firstKeptEntryId")).as_ref() == Some(&id) {
                    item.facts.kept_from = Some(place.messages_before);
                }
                let node = self.transcript.add(place.node, id.clone(), item)?;
                (self.transcript.open_node, self.transcript.open_offset) = (node, start);
                place.node = Some(node);
            }
            (None, "model_change", _) => place.model = text_of(entry.field("modelId")).or(place.model),
            (None, "thinking_level_change", _) => {
                place.asides.extend(Object::new().copy("thinkingLevel", entry.field("thinkingLevel")).into_aside());
            }
            (None, "context_edit", Some(node)) => {
                let edit = self.context_edit(entry);
                self.transcript.revise(node).facts.asides.extend(edit);
            }
            (None, FORK_MARK, _) => self.transcript.inherited = place.messages_before,
            (None, "usage", Some(node)) => self.transcript.revise(node).other_usage += spent,
            _ => {}
        }
        self.transcript.leaf = place.node;
        self.places.insert(id, place.clone());
        self.last = place;
        Ok(if matches!(&*kind, "model_change" | "auto_retry_start") { Heard::Aside } else { Heard::Taken })
    }

    fn transcripts(&mut self) -> Result<Vec<&mut Transcript>> {
        Ok(vec![&mut self.transcript])
    }
}

/// A session file's name ends in its id.
fn session_of(file: &Path) -> Option<String> {
    file.file_stem()?.to_str()?.rsplit('_').next().map(Into::into)
}

fn time_of(json: Option<Json>) -> Option<Time> {
    json?.as_str()?.parse().ok()
}

fn compaction(entry: Json) -> Result<Item> {
    retold("compactionSummary", entry, ["summary", "tokensBefore"])
}

/// From a stream's `compaction_end`. `None` for one that was given up.
pub(super) fn finished_compaction(event: Json) -> Result<Option<Item>> {
    let Some(result) = event.field("result").filter(|result| result.field("summary").is_some()) else {
        return Ok(None);
    };
    let mut item = compaction(result)?;
    item.other_usage = result.field("usage").map(Usage::parse).unwrap_or_default();
    Ok(Some(item))
}

/// The message that pi makes of an entry's fields when it builds the model's context.
fn retold<const N: usize>(role: &str, entry: Json, names: [&str; N]) -> Result<Item> {
    let fields = names.into_iter().zip(entry.pick(names));
    fields.fold(Object::message(role), |message, (name, value)| message.copy(name, value)).into_item()
}
