//! What an export holds and what it lacks, read off the items as they pass.

use std::collections::{BTreeSet, HashMap};

use serde::Serialize;
use ts_rs::TS;

use super::Item;
use crate::secrets::{Place, each_text, placeholders};
use crate::value::{Json, tags, to_json};

/// One secret.
#[derive(Debug, Serialize, TS)]
#[ts(rename = "RemovedSecret")]
pub struct Removal {
    pub kind: String,
    pub placeholder: String,
    /// The steps that brought it into a state, their metadata or a file. Empty if only a record had it.
    pub steps: Vec<RemovedAt>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct RemovedAt {
    pub session_id: String,
    pub branch: String,
    pub index: usize,
}

#[derive(Default)]
pub struct Report {
    pub removed: Vec<Removal>,
    /// Paths.
    pub altered: BTreeSet<String>,
    pub left_out: BTreeSet<String>,
    numbers: HashMap<String, usize>,
    next: RemovedAt,
}

impl Report {
    pub(super) fn note(&mut self, item: &Item) {
        match item {
            Item::Session(id) => self.next.session_id = id.clone(),
            Item::Branch(branch) => (self.next.branch, self.next.index) = (branch.name.clone(), branch.first.index()),
            Item::Content { bytes, .. } => self.read(bytes, true),
            Item::Files(patch) => self.read_json(&patch.json(), true),
            Item::Step { meta, patch, .. } => {
                self.read_json(&patch.json(), true);
                self.read_json(&to_json(meta), true);
                self.next.index += 1;
            }
            Item::Record { value, .. } => self.read_json(&value.json(), false),
        }
    }

    fn read_json(&mut self, json: &str, is_of_step: bool) {
        if tags::may_be_in(json) {
            each_text(Json::trusted(json), Place::default(), |text, _| self.read(text, is_of_step));
        } else {
            self.read(json.as_bytes(), is_of_step);
        }
    }

    fn read(&mut self, text: &[u8], is_of_step: bool) {
        for (placeholder, kind) in placeholders(text) {
            let number = *self.numbers.entry(placeholder.into()).or_insert_with(|| {
                self.removed.push(Removal { kind: kind.into(), placeholder: placeholder.into(), steps: Vec::new() });
                self.removed.len() - 1
            });
            let steps = &mut self.removed[number].steps;
            // A step that was superseded comes twice, not far apart.
            if is_of_step && !steps.iter().rev().take(64).any(|step| *step == self.next) {
                steps.push(self.next.clone());
            }
        }
    }
}
