//! Pairs what a transcript says about a tool call with that call's entry.

use std::collections::{BTreeMap, BTreeSet, HashMap};

/// What a line says to tell one call from another. Either may be empty.
#[derive(Clone, Copy)]
pub(super) struct Call<'a> {
    pub id: &'a str,
    pub tool: &'a str,
}

/// The calls that wait for one kind of line, by the index of their entry.
#[derive(Default)]
pub(super) struct Waiting {
    by_id: HashMap<String, usize>,
    ids_and_tools: BTreeMap<usize, (String, String)>,
    by_tool: BTreeSet<(String, usize)>,
}

impl Waiting {
    pub fn add(&mut self, index: usize, Call { id, tool }: Call) {
        if !id.is_empty() {
            self.by_id.insert(id.into(), index);
        }
        self.ids_and_tools.insert(index, (id.into(), tool.into()));
        self.by_tool.insert((tool.into(), index));
    }

    /// The call with that id. Without ids the oldest of that tool, since pi reports results in the order of the calls.
    pub fn take(&mut self, Call { id, tool }: Call) -> Option<usize> {
        let oldest = || {
            let index = match tool {
                "" => *self.ids_and_tools.keys().next()?,
                _ => self.by_tool.range((tool.to_owned(), 0)..).next().filter(|(other, _)| other == tool)?.1,
            };
            (id.is_empty() || self.ids_and_tools[&index].0.is_empty()).then_some(index)
        };
        let index = self.by_id.get(id).copied().or_else(oldest)?;
        self.remove(index);
        Some(index)
    }

    pub fn remove(&mut self, index: usize) {
        let Some((id, tool)) = self.ids_and_tools.remove(&index) else { return };
        if self.by_id.get(&id) == Some(&index) {
            self.by_id.remove(&id);
        }
        self.by_tool.remove(&(tool, index));
    }

    pub fn indices(&self) -> impl Iterator<Item = usize> {
        self.ids_and_tools.keys().copied()
    }
}
