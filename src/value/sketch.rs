//! A state with holes for its large parts. Patches apply to it as to the state, so it tells what one step of a very
//! long run changed without rebuilding the state.

use std::borrow::Cow;

use super::{Field, Json, Kind, Node, Scanner, Value};

/// No state holds these, since a user's key that starts with NUL has a second one.
const HOLE: &str = r#"{"\u0000hole":0}"#;
/// Stands for a list of that many holes.
const HOLES: &str = r#"{"\u0000holes":"#;
const LARGEST_KEPT: usize = 512;
const MOST_FIELDS: usize = 32;
const DEEPEST: usize = 3;

impl Value {
    /// Its sketch in the short form that is stored.
    pub fn sketch(&self) -> Self {
        self.sketch_within(DEEPEST)
    }

    fn sketch_within(&self, levels: usize) -> Self {
        match &self.0 {
            _ if self.size() <= LARGEST_KEPT => self.clone(),
            Node::Array(list) => Self::raw(&format!("{HOLES}{}}}", list.items.len())),
            Node::Object(list) if levels > 0 && list.items.len() <= MOST_FIELDS => {
                Self::object(list.items.iter().map(|field| (field.key.clone(), field.value.sketch_within(levels - 1))))
            }
            _ => Self::raw(HOLE),
        }
    }

    /// A stored sketch in the form that patches apply to.
    pub fn unfold(&self) -> Self {
        let json = self.json();
        match json.strip_prefix(HOLES).and_then(|rest| rest.strip_suffix('}')?.parse().ok()) {
            Some(length) => Self::array(vec![Self::raw(HOLE); length]),
            None if self.kind() == Kind::Object && json.contains(HOLES) => {
                Self::object(self.fields().iter().map(|Field { key, value }| (key.clone(), value.unfold())))
            }
            None => self.clone(),
        }
    }

    /// Applies a patch, but for its edits inside holes. False if there were any, and `None` if it does not fit.
    pub fn apply_to_sketch<'a>(&mut self, patch: &'a str) -> Option<bool> {
        let (mut is_complete, mut parts) = (true, Vec::new());
        let mut apply_next = |scanner: &mut Scanner<'a>| {
            parts.clear();
            scanner.items(|scanner| scanner.skip().map(|part| parts.push(Json::trusted(part))))?;
            let path: Vec<usize> = serde_json::from_str(parts.first()?.text()).ok()?;
            // A replacement needs only the place that it goes to.
            let is_replacement = parts.len() == 2;
            let entered = if is_replacement { path.split_last().map(|(_, above)| above) } else { Some(&path[..]) };
            if entered.is_some_and(|entered| self.meets_hole(entered)) {
                is_complete = false;
                return Some(());
            }
            self.apply_edit(&parts).map(drop)
        };
        Scanner::whole(patch, |scanner| scanner.items(&mut apply_next))?;
        Some(is_complete)
    }

    fn meets_hole(&self, path: &[usize]) -> bool {
        let mut node = Cow::Borrowed(self);
        for &position in path {
            let child = match node.kind() {
                _ if node.unparsed() == Some(HOLE) => return true,
                Kind::Array => node.items().get(position).cloned(),
                _ => node.fields().get(position).map(|field| field.value.clone()),
            };
            node = Cow::Owned(child.unwrap_or_default());
        }
        node.unparsed() == Some(HOLE)
    }

    pub fn has_hole(&self) -> bool {
        self.json().contains(HOLE)
    }
}
