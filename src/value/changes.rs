//! What changed between two values, for people and as RFC 6902. Key order is no change, and a tagged value is one piece.

use std::collections::HashMap;

use serde::ser::{Serialize, SerializeMap, Serializer};

use super::align::align;
use super::{Field, Kind, MAX_NESTING, Pointer, Value};

/// Serialises as an RFC 6902 operation. Changes apply in order.
#[derive(Debug, Clone)]
pub struct Change {
    pub path: Pointer,
    /// `None` when the value was added.
    pub before: Option<Value>,
    /// `None` when the value was removed.
    pub after: Option<Value>,
}

pub fn changes(old: &Value, new: &Value) -> Vec<Change> {
    let mut finder = Finder { path: Pointer::default(), found: Vec::new() };
    finder.value(old, new);
    finder.found
}

pub(super) fn are_equal(a: &Value, b: &Value) -> bool {
    equal_within(a, b, MAX_NESTING)
}

fn equal_within(a: &Value, b: &Value, depth: usize) -> bool {
    if a.is_same(b) || a.kind() != b.kind() || depth == 0 {
        return a.is_same(b);
    }
    match a.kind() {
        Kind::Null | Kind::Bool => false,
        Kind::Number => a.as_f64() == b.as_f64(),
        Kind::String => a.units() == b.units(),
        Kind::Array => {
            let (a, b) = (a.items(), b.items());
            a.len() == b.len() && a.iter().zip(b.iter()).all(|(a, b)| equal_within(a, b, depth - 1))
        }
        Kind::Object => pair_by_key(&a.fields(), &b.fields()).into_iter().all(|pair| match pair {
            (Some(a), Some(b)) => equal_within(&a.value, &b.value, depth - 1),
            _ => false,
        }),
    }
}

/// Every key of either side once: the old ones in order, then the new ones.
fn pair_by_key<'a>(old: &'a [Field], new: &'a [Field]) -> Vec<(Option<&'a Field>, Option<&'a Field>)> {
    let shared = old.iter().zip(new).take_while(|(a, b)| a.key == b.key).count();
    let mut pairs: Vec<_> = old[..shared].iter().zip(new).map(|(a, b)| (Some(a), Some(b))).collect();
    let mut unpaired: HashMap<_, _> = new[shared..].iter().map(|field| (&field.key, field)).collect();
    pairs.extend(old[shared..].iter().map(|field| (Some(field), unpaired.remove(&field.key))));
    pairs.extend(
        new[shared..].iter().filter(|field| unpaired.contains_key(&field.key)).map(|field| (None, Some(field))),
    );
    pairs
}

struct Finder {
    path: Pointer,
    found: Vec<Change>,
}

impl Finder {
    fn value(&mut self, old: &Value, new: &Value) {
        let may_descend = self.path.tokens().len() < MAX_NESTING;
        if may_descend && old.kind() == Kind::Array && new.kind() == Kind::Array {
            self.items(&old.items(), &new.items());
        } else if may_descend && old.is_plain_object() && new.is_plain_object() {
            for (before, after) in pair_by_key(&old.fields(), &new.fields()) {
                let name = || before.or(after).map(|field| field.key.name().into_owned()).unwrap_or_default();
                self.child(name, before.map(|field| &field.value), after.map(|field| &field.value));
            }
        } else if old != new {
            self.record(Some(old), Some(new));
        }
    }

    fn items(&mut self, old: &[Value], new: &[Value]) {
        for gap in align(old, new) {
            let (old, new) = (&old[gap.old], &new[gap.new.clone()]);
            for (offset, item) in new.iter().enumerate() {
                self.child(|| (gap.new.start + offset).to_string(), old.get(offset), Some(item));
            }
            // From the back, so that each removal names the place its item really had.
            for offset in (new.len()..old.len()).rev() {
                self.child(|| (gap.new.start + offset).to_string(), Some(&old[offset]), None);
            }
        }
    }

    fn child(&mut self, token: impl FnOnce() -> String, old: Option<&Value>, new: Option<&Value>) {
        if old.zip(new).is_some_and(|(old, new)| old.is_same(new)) {
            return;
        }
        self.path.push(token());
        match (old, new) {
            (Some(old), Some(new)) => self.value(old, new),
            _ => self.record(old, new),
        }
        self.path.pop();
    }

    fn record(&mut self, before: Option<&Value>, after: Option<&Value>) {
        self.found.push(Change { path: self.path.clone(), before: before.cloned(), after: after.cloned() });
    }
}

impl Serialize for Change {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let op = match (&self.before, &self.after) {
            (None, _) => "add",
            (_, None) => "remove",
            _ => "replace",
        };
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("op", op)?;
        map.serialize_entry("path", &self.path)?;
        if let Some(value) = &self.after {
            map.serialize_entry("value", value)?;
        }
        map.end()
    }
}
