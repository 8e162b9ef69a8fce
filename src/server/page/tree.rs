//! A state as the rows of a tree, opened along what the step changed.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;

use serde::Serialize;
use ts_rs::TS;

use super::clip;
use crate::value::tags::Tag;
use crate::value::{Change, Field, Kind, Pointer, Value, changes};
use crate::view::format::{count, counted};

const PAGE: usize = 50;
/// Items shown before a list's first change.
const LEAD: usize = 3;
/// Past this many rows, a value is not opened for being small.
const ROWS_OPENED_UNASKED: usize = 120;
/// Past this many, nor for holding a change.
const ROWS_OPENED_FOR_CHANGES: usize = 600;
/// A value up to this size starts open, unless it is an old item of a list.
const SMALL_BYTES: usize = 400;
const LINE_BYTES: usize = 240;

/// By pointer: null to close it, or the children to show beside those that the tree chooses.
pub type Folds = HashMap<String, Option<Vec<(usize, usize)>>>;

#[derive(Serialize, TS)]
pub struct Tree {
    rows: Vec<Row>,
    changes: String,
}

#[derive(Serialize, TS)]
#[serde(tag = "type", rename_all = "lowercase", rename_all_fields = "camelCase")]
#[ts(rename = "TreeRow")]
enum Row {
    Node {
        pointer: String,
        depth: usize,
        name: String,
        kind: Look,
        text: String,
        before: Option<String>,
        change: Option<Tint>,
        is_open: Option<bool>,
    },
    /// Children that are left out, and those of them to show next. Removed ones count on from the last child.
    More { pointer: String, depth: usize, text: String, next: (usize, usize) },
}

#[derive(Serialize, TS)]
#[serde(rename_all = "lowercase")]
enum Look {
    List,
    String,
    Scalar,
}

/// What the step did to a node.
#[derive(Serialize, TS)]
#[serde(rename_all = "kebab-case")]
enum Tint {
    Added,
    InsideAdded,
    Changed,
    Removed,
}

pub fn of(before: Option<&Value>, state: &Value, folds: &Folds) -> Tree {
    let found = before.map(|before| changes(before, state)).unwrap_or_default();
    let all: Vec<_> = found.iter().collect();
    let mut builder = Builder { folds, path: Pointer::default(), depth: 0, rows: Vec::new() };
    let is_replaced = found.iter().any(|change| change.path.tokens().is_empty());
    match Children::of(state, &all) {
        Some(children) if !is_replaced => builder.children(&children, &all, false),
        _ => builder.node("state".into(), state, &all, false),
    }
    Tree { rows: builder.rows, changes: counted(found.len(), "change") }
}

/// A value in one line, in time that does not grow with a list.
pub fn brief(value: &Value) -> String {
    match (value.tag(), value.kind()) {
        (Some((Tag::Undefined, _)), _) => "undefined".into(),
        (Some((Tag::Collection, items)), _) => brief(&items),
        (Some(_), _) => value.describe(),
        (_, Kind::Array) if value.size() > LINE_BYTES => counted(value.items().len(), "item"),
        (_, Kind::Object) if value.size() > 16 * LINE_BYTES && value.unparsed().is_none() => {
            counted(value.fields().len(), "field")
        }
        _ => clip(&value.plain_json(), LINE_BYTES),
    }
}

/// Two values in a line each. Long texts that start alike are shown from where they part.
pub fn told_apart(first: &Value, second: &Value) -> (String, String) {
    const LEAD_BYTES: usize = 16;
    let Some((a, b)) = first.as_str().zip(second.as_str()) else { return (brief(first), brief(second)) };
    let shared = a.bytes().zip(b.bytes()).take_while(|(a, b)| a == b).count();
    if shared <= 2 * LEAD_BYTES {
        return (brief(first), brief(second));
    }
    let from = a.floor_char_boundary(shared - LEAD_BYTES);
    let rest = |text: &str| brief(&Value::of(&format!("…{}", clip(&text[from..], LINE_BYTES))));
    (rest(&a), rest(&b))
}

enum Children<'a> {
    Items(Cow<'a, [Value]>),
    Fields(Cow<'a, [Field]>),
}

impl<'a> Children<'a> {
    /// A value that the step emptied still shows what it lost.
    fn of(value: &'a Value, changes: &[&Change]) -> Option<Self> {
        let children = if value.is_plain_object() { Self::Fields(value.fields()) } else { Self::Items(value.items()) };
        (children.len() > 0 || changes.iter().any(|change| change.after.is_none())).then_some(children)
    }

    fn len(&self) -> usize {
        match self {
            Self::Items(items) => items.len(),
            Self::Fields(fields) => fields.len(),
        }
    }

    fn get(&self, position: usize) -> (String, &Value) {
        match self {
            Self::Items(items) => (position.to_string(), &items[position]),
            Self::Fields(fields) => (fields[position].key.name().into(), &fields[position].value),
        }
    }

    /// In order.
    fn positions_of(&self, changed: &BTreeMap<&str, Vec<&Change>>) -> Vec<usize> {
        match self {
            Self::Items(_) => {
                changed.keys().filter_map(|token| token.parse().ok()).collect::<BTreeSet<_>>().into_iter().collect()
            }
            Self::Fields(fields) => {
                (0..fields.len()).filter(|at| changed.contains_key(&*fields[*at].key.name())).collect()
            }
        }
    }
}

struct Builder<'a> {
    folds: &'a Folds,
    path: Pointer,
    /// How far rows are indented.
    depth: usize,
    rows: Vec<Row>,
}

impl Builder<'_> {
    fn level(&self) -> usize {
        self.path.tokens().len()
    }

    fn is_in_list(&self) -> bool {
        self.path.tokens().iter().any(|token| token.parse::<usize>().is_ok())
    }

    /// `changes` are those at or under this node.
    fn node(&mut self, name: String, value: &Value, changes: &[&Change], is_in_added: bool) {
        let own = changes.iter().find(|change| change.path.tokens().len() == self.level());
        let is_added = is_in_added || own.is_some_and(|own| own.before.is_none());
        let (pointer, children) = (self.path.to_string(), Children::of(value, changes));
        let is_small = value.size() <= SMALL_BYTES && (is_added || !self.is_in_list());
        let room = match (changes.is_empty(), is_small) {
            (false, _) => ROWS_OPENED_FOR_CHANGES,
            (true, true) => ROWS_OPENED_UNASKED,
            (true, false) => 0,
        };
        let is_open =
            children.as_ref().map(|_| self.folds.get(&pointer).map_or(self.rows.len() < room, Option::is_some));
        let replaced = own.and_then(|own| own.before.as_ref()).map(|before| told_apart(before, value));
        let (before, after) = replaced.unzip();
        let text = match &children {
            Some(Children::Items(items)) if is_open == Some(true) => counted(items.len(), "item"),
            Some(Children::Fields(_)) if is_open == Some(true) => String::new(),
            _ => after.unwrap_or_else(|| brief(value)),
        };
        self.rows.push(Row::Node {
            pointer,
            depth: self.depth,
            name: clip(&name, LINE_BYTES),
            kind: if children.is_some() {
                Look::List
            } else if value.kind() == Kind::String {
                Look::String
            } else {
                Look::Scalar
            },
            text,
            before,
            change: if is_in_added {
                Some(Tint::InsideAdded)
            } else if is_added {
                Some(Tint::Added)
            } else {
                (!changes.is_empty()).then_some(Tint::Changed)
            },
            is_open,
        });
        if let (Some(children), Some(true)) = (children, is_open) {
            self.depth += 1;
            self.children(&children, changes, is_added);
            self.depth -= 1;
        }
    }

    fn children(&mut self, children: &Children, changes: &[&Change], is_in_added: bool) {
        let (level, depth, pointer) = (self.level(), self.depth, self.path.to_string());
        let is_removal = |change: &&Change| change.after.is_none() && change.path.tokens().len() == level + 1;
        let (removed, kept): (Vec<&Change>, Vec<&Change>) = changes.iter().copied().partition(is_removal);
        let mut changed: BTreeMap<&str, Vec<&Change>> = BTreeMap::new();
        for (token, change) in kept.into_iter().filter_map(|change| Some((change.path.tokens().get(level)?, change))) {
            changed.entry(token).or_default().push(change);
        }
        let (length, positions) = (children.len(), children.positions_of(&changed));
        let shown = self.shown(&pointer, length, &positions, removed.len());
        let (end, mut next) = (length + removed.len(), 0);
        for position in shown.into_iter().take_while(|position| *position < end).chain([end]) {
            if next < position {
                let hidden = next..position;
                let changes = positions.iter().filter(|it| hidden.contains(it)).count()
                    + position.saturating_sub(length.max(next));
                self.rows.push(Row::more(&pointer, depth, hidden, changes, position < end));
            }
            next = position + 1;
            if position < length {
                let (name, value) = children.get(position);
                let changes = changed.get(&*name).map_or(&[][..], Vec::as_slice);
                self.path.push(&name);
                self.node(name, value, changes, is_in_added);
                self.path.pop();
            } else if let Some(Change { path, before, .. }) = removed.get(position - length) {
                self.rows.push(Row::Node {
                    pointer: path.to_string(),
                    depth,
                    name: clip(&path.tokens()[level], LINE_BYTES),
                    kind: Look::List,
                    text: String::new(),
                    before: before.as_ref().map(brief),
                    change: Some(Tint::Removed),
                    is_open: None,
                });
            }
        }
    }

    /// A page of the changes, each with what leads up to it, and whatever the reader has asked for.
    fn shown(&self, pointer: &str, length: usize, changed: &[usize], removed: usize) -> BTreeSet<usize> {
        // The state's own fields are always worth a row each.
        let is_short = length <= if self.level() == 0 { PAGE } else { 4 * LEAD };
        let start = 0..if is_short || changed.is_empty() { PAGE.min(length) } else { 0 };
        let around = changed.iter().take(PAGE).map(|position| position.saturating_sub(LEAD)..position + 1);
        let asked =
            self.folds.get(pointer).into_iter().flatten().flatten().map(|&(from, to)| from..to.min(length + removed));
        around.chain(asked).chain([start, length..length + removed.min(PAGE)]).flatten().collect()
    }
}

impl Row {
    fn more(pointer: &str, depth: usize, hidden: Range<usize>, changes: usize, is_followed: bool) -> Self {
        let (word, next) = match hidden.start {
            0 if is_followed => ("earlier", (hidden.end.saturating_sub(PAGE), hidden.end)),
            start => ("more", (start, start + PAGE)),
        };
        let among = if changes == 0 { String::new() } else { format!(", with {}", counted(changes, "change")) };
        Self::More { pointer: pointer.into(), depth, text: format!("… {} {word}{among}", count(hidden.len())), next }
    }
}
