//! A state as the rows of a tree, opened along what the step changed.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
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
/// Past this many rows, only what the reader opened is open.
const ROWS_OPENED_UNASKED: usize = 120;
/// A value up to this size starts open, unless it is an old item of a list.
const SMALL_BYTES: usize = 400;
const LINE_BYTES: usize = 240;

/// The children to show of each pointer: none to close it, one to let the tree choose.
pub type Folds = HashMap<String, (usize, usize)>;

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
    /// Children that are left out, and the fold that shows more of them.
    More { pointer: String, depth: usize, text: String, fold: (usize, usize) },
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
    match Children::of(state) {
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

enum Children<'a> {
    Items(Cow<'a, [Value]>),
    Fields(Cow<'a, [Field]>),
}

impl<'a> Children<'a> {
    fn of(value: &'a Value) -> Option<Self> {
        let children = if value.is_plain_object() { Self::Fields(value.fields()) } else { Self::Items(value.items()) };
        (children.len() > 0).then_some(children)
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

    fn first_changed(&self, changed: &BTreeMap<&str, Vec<&Change>>) -> Option<usize> {
        match self {
            Self::Items(_) => changed.keys().filter_map(|token| token.parse().ok()).min(),
            Self::Fields(fields) => fields.iter().position(|field| changed.contains_key(&*field.key.name())),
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
        let (pointer, children) = (self.path.to_string(), Children::of(value));
        let is_small = value.size() <= SMALL_BYTES && (is_added || !self.is_in_list());
        let is_worth_opening = is_small || !changes.is_empty();
        let is_open = children.as_ref().map(|_| match self.folds.get(&pointer) {
            Some((from, to)) => from < to,
            None => is_worth_opening && self.rows.len() < ROWS_OPENED_UNASKED,
        });
        let text = match &children {
            Some(Children::Items(items)) if is_open == Some(true) => counted(items.len(), "item"),
            Some(Children::Fields(_)) if is_open == Some(true) => String::new(),
            _ => brief(value),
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
            before: own.and_then(|own| own.before.as_ref()).map(brief),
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
        let Range { start, end } = self.shown(&pointer, children.len(), children.first_changed(&changed));
        let more = |text, fold| Row::More { pointer: pointer.clone(), depth, text, fold };
        if start > 0 {
            self.rows.push(more(format!("… {} earlier", count(start)), (start.saturating_sub(PAGE), end)));
        }
        for (name, value) in (start..end).map(|position| children.get(position)) {
            let changes = changed.get(&*name).map_or(&[][..], Vec::as_slice);
            self.path.push(&name);
            self.node(name, value, changes, is_in_added);
            self.path.pop();
        }
        if end < children.len() {
            self.rows.push(more(format!("… {} more", count(children.len() - end)), (start, end + PAGE)));
        }
        self.rows.extend(removed.iter().take(PAGE).map(|Change { path, before, .. }| Row::Node {
            pointer: path.to_string(),
            depth,
            name: clip(&path.tokens()[level], LINE_BYTES),
            kind: Look::List,
            text: String::new(),
            before: before.as_ref().map(brief),
            change: Some(Tint::Removed),
            is_open: None,
        }));
    }

    fn shown(&self, pointer: &str, length: usize, first_changed: Option<usize>) -> Range<usize> {
        let chosen = self.folds.get(pointer).filter(|(from, to)| from.saturating_add(1) < *to && *from < length);
        // A long list starts at its change. The state's own fields are always worth a row each.
        let is_short = length <= if self.level() == 0 { PAGE } else { 4 * LEAD };
        let start = if is_short { 0 } else { first_changed.unwrap_or(0).saturating_sub(LEAD) };
        let (start, end) = chosen.copied().unwrap_or((start, start + PAGE));
        start.min(length)..end.min(length)
    }
}
