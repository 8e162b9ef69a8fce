//! pi's session files, formats 1 to 3. A saved JSON stream reads as a session too.

use std::collections::HashMap;
use std::path::Path;

use super::message::text_of;
use super::{Agent, Item, Message, Skipped, Source, Transcript, Usage};
use crate::lines::{Line, read_lines};
use crate::time::Time;
use crate::value::Json;
use crate::{Code, Error, Result, bail, error};

/// Where an entry leaves the conversation. Entries that are no messages pass their parent's place on.
#[derive(Clone, Default)]
struct Place {
    node: Option<usize>,
    /// A change of model that no message has taken up yet.
    model: Option<String>,
    /// How many messages come before the entry.
    messages_before: usize,
}

struct SessionReader {
    transcript: Transcript,
    /// By entry id, or in format 1 by the entry's index in the file.
    places: HashMap<String, Place>,
    last: Place,
    entries: usize,
}

pub(super) fn read(path: &Path, progress: impl FnMut(f64)) -> Result<Transcript> {
    let no_transcript = |why: &str| error!(InvalidTranscript, "{} is not an agent's transcript: {why}", path.display());
    let mut reader: Option<SessionReader> = None;
    read_lines(path, progress, |line| match &mut reader {
        Some(reader) => reader.line(line),
        None => {
            let text =
                line.text.map_err(|bad| no_transcript(&bad.to_string().replace("The line", "its first line")))?;
            reader = Some(
                SessionReader::start(text, path).ok_or_else(|| no_transcript("its first line is no session header"))?,
            );
            Ok(())
        }
    })?;
    let SessionReader { mut transcript, last, .. } = reader.ok_or_else(|| no_transcript("it is empty"))?;
    transcript.leaf = last.node;
    Ok(transcript)
}

fn time_of(json: Option<Json>) -> Option<Time> {
    json?.as_str()?.parse().ok()
}

impl SessionReader {
    fn start(header: &str, path: &Path) -> Option<Self> {
        let [kind, id, time, cwd, model] =
            Json::parse_fields(header, ["type", "id", "timestamp", "cwd", "modelId"]).ok()?;
        let id = text_of(id).filter(|id| !id.is_empty() && text_of(kind).is_some_and(|kind| kind == "session"))?;
        let mut transcript = Transcript::new(id, Source { agent: Agent::Pi, path: path.to_str().map(Into::into) });
        (transcript.started_at, transcript.cwd, transcript.model) = (time_of(time), text_of(cwd), text_of(model));
        Some(Self { transcript, places: HashMap::new(), last: Place::default(), entries: 0 })
    }

    fn line(&mut self, Line { number, text }: Line) -> Result<()> {
        match text.map_err(|bad| error!(InvalidTranscript, "{bad}")).and_then(|text| self.entry(text)) {
            Ok(Some((id, place, item))) => self.add(id, place, item),
            Ok(None) => Ok(()),
            Err(Error { code, message }) => {
                let reason = if code == Code::InvalidArgument { without_line_number(message) } else { message };
                self.transcript.skipped.push(Skipped { line: number, reason });
                Ok(())
            }
        }
    }

    /// The entry's id, the place that it follows and its message. Nothing for an entry that was read before.
    fn entry(&mut self, text: &str) -> Result<Option<(String, Place, Option<Item>)>> {
        let [kind, id, parent, time, message, model, usage] =
            Json::parse_fields(text, ["type", "id", "parentId", "timestamp", "message", "modelId", "usage"])?;
        let Some(kind) = kind.and_then(Json::as_str) else { bail!(InvalidTranscript, "The line has no type") };
        self.entries += 1;
        let id = text_of(id).unwrap_or_else(|| self.entries.to_string());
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
fn retold<const N: usize>(role: &str, entry: Json, names: [&str; N]) -> Result<Item> {
    let present = names
        .into_iter()
        .zip(entry.pick(names))
        .filter_map(|(name, value)| Some(format!(",\"{name}\":{}", value?.text())));
    let text = format!("{{\"role\":\"{role}\"{}}}", present.collect::<String>());
    Message::parse(Json::parse(&text)?).map(Item::from)
}

/// The parser saw one line, so its own line number would mislead.
fn without_line_number(message: String) -> String {
    message.replace(" at line 1 column ", " at column ")
}
