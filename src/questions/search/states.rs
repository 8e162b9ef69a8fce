//! Where a text entered a state of any shape. A text that stays, or only moves, is not found again.

use std::collections::HashMap;

use super::needle::{Excerpt, Needle};
use crate::store::Replayed;
use crate::value::{Edit, Effect, Kind, MAX_DEPTH, Pointer, Value};

/// A string, a number or a key that holds the text.
struct Holder {
    path: Pointer,
    text: String,
}

impl Needle {
    /// The place and an excerpt of each new occurrence.
    pub(super) fn entries(&self, step: &Replayed) -> Vec<(Pointer, Excerpt)> {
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
                    let margin = self.reach();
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
            found.extend(self.pattern.is_match(text).then(|| Holder { path: path.clone(), text: text.into() }));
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
            if key.is_some_and(|key| self.finds_key(key)) || child.unparsed().is_none_or(|json| self.may_be_in(json)) {
                path.push(key.map_or_else(|| position.to_string(), String::from));
                found.extend(
                    key.filter(|key| self.finds_key(key)).map(|key| Holder { path: path.clone(), text: key.into() }),
                );
                self.collect(child, path, 0..usize::MAX, found);
                path.pop();
            }
        }
    }
}
