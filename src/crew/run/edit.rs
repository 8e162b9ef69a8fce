//! Changing a few fields of a record and keeping the rest, known or not, as they were written.

use crate::value::{Field, Key, Value};

impl Value {
    /// A field that is there keeps its place. Anything but an object counts as an empty one.
    pub fn with<'a>(&self, changes: impl IntoIterator<Item = (&'a str, Value)>) -> Self {
        let own = self.fields().into_owned().into_iter().map(|Field { key, value }| (key, value));
        Self::object(own.chain(changes.into_iter().map(|(name, value)| (Key::new(name), value))))
    }

    pub fn without(&self, names: &[&str]) -> Self {
        let own = self.fields().into_owned().into_iter().map(|Field { key, value }| (key, value));
        Self::object(own.filter(|(key, _)| !names.contains(&&*key.name())))
    }
}
