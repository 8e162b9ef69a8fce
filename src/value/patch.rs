//! The one patch format: what JavaScript sends on a save, what the store keeps and what a read gets back.
//!
//! A patch is a JSON array of edits, applied in order. A path holds positions, in objects as in arrays.
//! - `[path, value]` replaces a value.
//! - `[path, at, remove, ...inserted]` splices an array (items), an object (key, value, key, value…) or a
//!   string (one literal, offsets in UTF-16 units).

use std::fmt::Write;
use std::sync::Arc;

use super::{Field, Item, Json, Kind, List, MAX_NESTING, Node, Value, text};
use crate::{Result, error};

#[derive(Debug, Clone, Default)]
pub struct Patch {
    /// The text without its closing bracket, or nothing before the first edit.
    open: String,
}

enum Edit<'a> {
    Set(Value),
    Splice { at: usize, remove: usize, inserted: &'a [Json<'a>] },
}

impl Patch {
    /// The patch that turns anything into `value`.
    pub fn whole(value: &Value) -> Self {
        let mut patch = Self { open: String::with_capacity(value.size() + 16) };
        patch.set(&[], value);
        patch
    }

    /// Whether this patch text starts by replacing the root, and so needs no base.
    pub fn is_whole(text: &str) -> bool {
        text.strip_prefix("[[[],").is_some_and(|rest| rest.starts_with(['{', '[', '"']))
    }

    pub fn set(&mut self, path: &[usize], value: &Value) {
        self.begin(path);
        self.push(value);
        self.open.push(']');
    }

    pub fn splice_items(&mut self, path: &[usize], at: usize, remove: usize, inserted: &[Value]) {
        self.splice(path, at, remove, |patch| inserted.iter().for_each(|item| patch.push(item)));
    }

    /// The caller keeps keys unique and in JavaScript's order.
    pub(super) fn splice_fields(&mut self, path: &[usize], at: usize, remove: usize, inserted: &[Field]) {
        self.splice(path, at, remove, |patch| {
            for Field { key, value } in inserted {
                patch.open.push(',');
                patch.open.push_str(key.literal());
                patch.push(value);
            }
        });
    }

    pub(super) fn splice_text(&mut self, path: &[usize], at: usize, remove: usize, inserted: &[u16]) {
        self.splice(path, at, remove, |patch| {
            patch.open.push(',');
            text::encode(inserted, &mut patch.open);
        });
    }

    pub fn into_text(mut self) -> String {
        self.open.push_str(if self.open.is_empty() { "[]" } else { "]" });
        self.open
    }

    pub(super) fn len(&self) -> usize {
        self.open.len()
    }

    /// Drops the edits made since the length was `len`.
    pub(super) fn truncate(&mut self, len: usize) {
        self.open.truncate(len);
    }

    fn splice(&mut self, path: &[usize], at: usize, remove: usize, insert: impl FnOnce(&mut Self)) {
        self.begin(path);
        _ = write!(self.open, ",{at},{remove}");
        insert(self);
        self.open.push(']');
    }

    fn begin(&mut self, path: &[usize]) {
        self.open.push_str(if self.open.is_empty() { "[[[" } else { ",[[" });
        for (depth, position) in path.iter().enumerate() {
            _ = write!(self.open, "{}{position}", if depth == 0 { "" } else { "," });
        }
        self.open.push(']');
    }

    fn push(&mut self, value: &Value) {
        self.open.push(',');
        value.write(&mut self.open);
    }
}

impl Value {
    /// Applies patch text, copying only the nodes on its paths that are shared. An error leaves it half applied.
    pub fn apply(&mut self, patch: &str) -> Result<()> {
        let edits: Vec<Vec<Json>> =
            serde_json::from_str(patch).map_err(|cause| error!(InvalidPatch, "The patch is malformed: {cause}"))?;
        for (number, parts) in edits.iter().enumerate() {
            self.apply_edit(parts)
                .ok_or_else(|| error!(InvalidPatch, "Edit {number} of the patch does not fit the state"))?;
        }
        Ok(())
    }

    fn apply_edit(&mut self, parts: &[Json]) -> Option<()> {
        let path: Vec<usize> = serde_json::from_str(parts.first()?.text()).ok()?;
        let edit = match &parts[1..] {
            [value] => Edit::Set(Value::raw(value.text())),
            [at, remove, inserted @ ..] => {
                Edit::Splice { at: at.text().parse().ok()?, remove: remove.text().parse().ok()?, inserted }
            }
            [] => return None,
        };
        self.update(&path, |target| match edit {
            Edit::Set(value) => {
                *target = value;
                Some(())
            }
            Edit::Splice { at, remove, inserted } => target.splice(at, remove, inserted),
        })
    }

    /// Edits the node at `path` in place and keeps its ancestors' sizes true.
    pub(super) fn update(&mut self, path: &[usize], edit: impl FnOnce(&mut Value) -> Option<()>) -> Option<()> {
        let Some((&position, rest)) = path.split_first() else { return edit(self) };
        if path.len() > MAX_NESTING {
            return None;
        }
        self.open();
        let (child, size) = match &mut self.0 {
            Node::Array(list) => {
                let List { items, size } = Arc::make_mut(list);
                (items.get_mut(position)?, size)
            }
            Node::Object(list) => {
                let List { items, size } = Arc::make_mut(list);
                (&mut items.get_mut(position)?.value, size)
            }
            _ => return None,
        };
        *size -= child.size();
        let outcome = child.update(rest, edit);
        *size += child.size();
        outcome
    }

    fn splice(&mut self, at: usize, remove: usize, inserted: &[Json]) -> Option<()> {
        self.open();
        match (&mut self.0, inserted) {
            (Node::Array(list), _) => {
                Arc::make_mut(list).splice(at, remove, inserted.iter().map(|item| Value::raw(item.text())).collect())
            }
            (Node::Object(list), _) => {
                let fields = inserted.chunks(2).map(|pair| match *pair {
                    [key, value] if key.kind() == Kind::String => Some(Field::new(key, value)),
                    _ => None,
                });
                Arc::make_mut(list).splice(at, remove, fields.collect::<Option<_>>()?)
            }
            (Node::Text(text), [literal])
                if literal.kind() == Kind::String && at.checked_add(remove)? <= text.len() =>
            {
                Arc::make_mut(text).splice(at, remove, &text::decode(literal.text()));
                Some(())
            }
            _ => None,
        }
    }
}

impl<T: Item> List<T> {
    pub(super) fn splice(&mut self, at: usize, remove: usize, inserted: Vec<T>) -> Option<()> {
        let removed = at..at.checked_add(remove)?;
        self.size = self.size - Self::size_of(self.items.get(removed.clone())?) + Self::size_of(&inserted);
        self.items.splice(removed, inserted);
        Some(())
    }
}
