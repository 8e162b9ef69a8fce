//! Where a text entered a state. A text that stays, or only moves, is not found again.

use std::collections::HashMap;
use std::sync::Arc;

use memchr::memmem::Finder;
use serde::Serialize;
use ts_rs::TS;

use crate::store::{CheckpointId, Reader, Replayed};
use crate::value::{Edit, Effect, Kind, MAX_DEPTH, Pointer, Value, to_json};
use crate::{Result, bail};

const CHARS_BEFORE: usize = 30;
const CHARS_AFTER: usize = 70;

#[derive(Debug, Serialize, TS)]
#[serde(rename_all = "camelCase")]
#[ts(rename = "SearchHit")]
pub struct Hit {
    pub session_id: Arc<str>,
    pub checkpoint_id: CheckpointId,
    pub branch: Arc<str>,
    pub index: usize,
    /// The JSON pointer of the value, or of the field whose key holds the text.
    pub path: Pointer,
    /// The text with some of what surrounds it, on one line.
    pub excerpt: String,
}

/// Through every branch of one session or of all, oldest first, up to `limit` hits.
pub fn search(db: &Reader, text: &str, session: Option<&str>, limit: usize) -> Result<Vec<Hit>> {
    if text.is_empty() {
        bail!(InvalidArgument, "The text to search for is empty");
    }
    let sessions = match session {
        Some(session) => vec![session.into()],
        None => db.sessions()?.into_iter().map(|session| session.session_id).collect(),
    };
    let (needle, mut hits) = (Needle::new(text), Vec::new());
    for branch in sessions.iter().map(|session| db.branches(session)).collect::<Result<Vec<_>>>()?.concat() {
        db.replay(&db.lineage(&branch.session, &branch.name)?, branch.start()..usize::MAX, |step| {
            let room = limit - hits.len();
            let entered = if room > 0 { needle.entries(&step) } else { Vec::new() };
            hits.extend(entered.into_iter().take(room).map(|(path, excerpt)| Hit {
                session_id: branch.session.clone(),
                checkpoint_id: step.id,
                branch: branch.name.clone(),
                index: step.id.index(),
                path,
                excerpt,
            }));
            Ok(())
        })?;
    }
    Ok(hits)
}

struct Needle<'a> {
    text: &'a str,
    /// The text as it stands in a JSON string.
    escaped: Finder<'static>,
    /// Whether another program might have written it with other escapes.
    has_other_spellings: bool,
}

/// A string, a number or a key that holds the text.
struct Holder {
    path: Pointer,
    text: String,
}

impl<'a> Needle<'a> {
    fn new(text: &'a str) -> Self {
        let literal = to_json(text);
        let has_other_spellings = text.chars().any(|c| !c.is_ascii() || c.is_control() || "/<>&'+`=\"".contains(c));
        Self { text, escaped: Finder::new(&literal[1..literal.len() - 1]).into_owned(), has_other_spellings }
    }

    fn may_be_in(&self, json: &str) -> bool {
        self.escaped.find(json.as_bytes()).is_some()
            || (self.has_other_spellings && (json.contains("\\u") || json.contains("\\/")))
    }

    /// The place and an excerpt of each new occurrence.
    fn entries(&self, step: &Replayed) -> Vec<(Pointer, String)> {
        let is_in_patch = self.may_be_in(step.patch);
        let (mut came, mut went, mut entries) = (Vec::new(), Vec::new(), Vec::new());
        for Edit { path, effect } in
            step.edits.iter().filter(|edit| is_in_patch || matches!(edit.effect, Effect::Text { .. }))
        {
            let Some((mut pointer, target)) = step.state.name_path(path) else { continue };
            match effect {
                Effect::Set { old } => {
                    self.collect(old, &mut pointer, 0..usize::MAX, &mut went);
                    self.collect(&target, &mut pointer, 0..usize::MAX, &mut came);
                }
                Effect::Splice { at, removed, inserted } => {
                    self.collect(removed, &mut pointer, 0..usize::MAX, &mut went);
                    self.collect(&target, &mut pointer, *at..at + inserted, &mut came);
                }
                Effect::Text { at, removed, inserted } => {
                    // An occurrence may straddle either end of the splice.
                    let margin = self.text.len() + CHARS_AFTER;
                    let (before, after) = (
                        target.units_in(at.saturating_sub(margin)..*at),
                        target.units_in(at + inserted..at + inserted + margin),
                    );
                    let around = |middle: &[u16]| String::from_utf16_lossy(&[&before, middle, &after].concat());
                    let excerpt = self.new_occurrence(&around(removed), &around(&target.units_in(*at..at + inserted)));
                    entries.extend(excerpt.map(|excerpt| (pointer, excerpt)));
                }
            }
        }
        let mut moved: HashMap<&str, usize> = HashMap::new();
        went.iter().for_each(|holder| *moved.entry(&holder.text).or_default() += 1);
        let replaced: HashMap<_, _> = went.iter().map(|holder| (holder.path.tokens(), holder.text.as_str())).collect();
        for Holder { path, text } in came {
            if let Some(copies @ 1..) = moved.get_mut(text.as_str()) {
                *copies -= 1;
            } else {
                let earlier =
                    replaced.get(path.tokens()).filter(|earlier| moved[**earlier] > 0).copied().unwrap_or_default();
                entries.extend(self.new_occurrence(earlier, &text).map(|excerpt| (path, excerpt)));
            }
        }
        entries
    }

    /// Looks at the value, or at those of its children.
    fn collect(&self, value: &Value, path: &mut Pointer, children: std::ops::Range<usize>, found: &mut Vec<Holder>) {
        let mut note = |path: &Pointer, text: &str| {
            found.extend(text.contains(self.text).then(|| Holder { path: path.clone(), text: text.into() }));
        };
        match value.kind() {
            Kind::String => return note(path, &value.as_str().unwrap_or_default()),
            Kind::Number => return note(path, &value.json()),
            _ if path.tokens().len() > 3 * MAX_DEPTH => return,
            _ => {}
        }
        if let Some((_, payload)) = value.tag() {
            // A pointer cannot lead into a Map or an Error, so they are named as a whole.
            let start = found.len();
            self.collect(&payload, path, 0..usize::MAX, found);
            return found[start..].iter_mut().for_each(|holder| holder.path = path.clone());
        }
        let (items, fields) = (value.items(), value.fields());
        for position in children.start..children.end.min(items.len().max(fields.len())) {
            let key = fields.get(position).map(|field| field.key.name());
            let child = fields.get(position).map_or_else(|| &items[position], |field| &field.value);
            let key = key.as_deref();
            if key.is_some_and(|key| key.contains(self.text))
                || child.unparsed().is_none_or(|json| self.may_be_in(json))
            {
                path.push(key.map_or_else(|| position.to_string(), String::from));
                found.extend(
                    key.filter(|key| key.contains(self.text))
                        .map(|key| Holder { path: path.clone(), text: key.into() }),
                );
                self.collect(child, path, 0..usize::MAX, found);
                path.pop();
            }
        }
    }

    /// An excerpt around the first occurrence in `text` beyond as many as `earlier` had.
    fn new_occurrence(&self, earlier: &str, text: &str) -> Option<String> {
        let (at, _) = text.match_indices(self.text).nth(earlier.matches(self.text).count())?;
        let end = at + self.text.len();
        let from = text[..at].char_indices().nth_back(CHARS_BEFORE - 1).map_or(0, |(from, _)| from);
        let to = text[end..].char_indices().nth(CHARS_AFTER).map_or(text.len(), |(to, _)| end + to);
        let (lead, trail) = (if from > 0 { "…" } else { "" }, if to < text.len() { "…" } else { "" });
        let flat = |part: &str| part.replace(['\n', '\r', '\t'], " ");
        Some(format!("{lead}{}{}{}{trail}", flat(&text[from..at]), self.text, flat(&text[end..to])))
    }
}
