//! Pairs what a transcript says about a tool call with that call's entry.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use xxhash_rust::xxh3::xxh3_64;

/// What a line says to tell one call from another, as hashes. Either may be missing.
#[derive(Clone, Copy)]
pub(super) struct Call {
    pub id: Option<u64>,
    tool: Option<u64>,
}

/// Stands for a name that is only ever compared. Nothing for an empty one.
pub(super) fn fingerprint(name: &str) -> Option<u64> {
    (!name.is_empty()).then(|| xxh3_64(name.as_bytes()))
}

impl Call {
    pub fn new(id: &str, tool: &str) -> Self {
        Self { id: fingerprint(id), tool: fingerprint(tool) }
    }
}

/// The calls that wait for one kind of line, by the index of their entry.
#[derive(Default)]
pub(super) struct Waiting {
    calls: BTreeMap<usize, Call>,
    by_id: HashMap<u64, usize>,
    by_tool: BTreeSet<(Option<u64>, usize)>,
}

impl Waiting {
    pub fn add(&mut self, index: usize, call: Call) {
        self.calls.insert(index, call);
        self.by_id.extend(call.id.map(|id| (id, index)));
        self.by_tool.insert((call.tool, index));
    }

    /// The call with that id. Without ids the oldest of that tool, since pi reports results in the order of the calls.
    pub fn take(&mut self, Call { id, tool }: Call) -> Option<usize> {
        let oldest = || {
            let index = match tool {
                None => *self.calls.keys().next()?,
                Some(_) => self.by_tool.range((tool, 0)..=(tool, usize::MAX)).next()?.1,
            };
            (id.is_none() || self.calls[&index].id.is_none()).then_some(index)
        };
        let index = id.and_then(|id| self.by_id.get(&id).copied()).or_else(oldest)?;
        self.remove(index);
        Some(index)
    }

    pub fn remove(&mut self, index: usize) {
        let Some(Call { id, tool }) = self.calls.remove(&index) else { return };
        if let Some(id) = id.filter(|id| self.by_id.get(id) == Some(&index)) {
            self.by_id.remove(&id);
        }
        self.by_tool.remove(&(tool, index));
    }

    pub fn indices(&self) -> impl Iterator<Item = usize> {
        self.calls.keys().copied()
    }
}
