//! A folder's contents as a state tree: a folder is an object, and anything else a string.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Component, Path, PathBuf};

use blake3::Hash;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::value::{Key, Kind, Value, changes};
use crate::{Error, Result, bail, error};

/// Holds a folder's own mode. No file can have this name.
pub(super) const MODE_KEY: &str = "/";

/// SQLite keeps a database's latest commits, or the way back from an unfinished one, under its name with these endings.
const LOG_ENDINGS: [&str; 2] = ["-wal", "-journal"];

/// A path inside a workspace, with `/` between its names. It cannot lead outside, or into a `.git`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct RelativePath(String);

/// Stored as `644 <blake3>`, `link <target>` or `folder 755`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Entry {
    File { mode: u32, hash: Hash },
    Link { target: String },
    Folder { mode: u32 },
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Tree(pub(super) Value);

/// What stands at one path in two trees, or on the disk before and after a rewrite.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Difference {
    pub path: RelativePath,
    pub before: Option<Entry>,
    pub after: Option<Entry>,
}

impl RelativePath {
    /// A path as a person gives it: absolute, or from `root`. `None` is the root itself.
    pub fn inside(root: &Path, given: &Path) -> Result<Option<Self>> {
        let resolved = crate::files::tidy(&root.join(given));
        // The way to the workspace may pass through a link, as /tmp does on macOS.
        let leads_to_root = |start: &&Path| *start == root || dunce::canonicalize(start).is_ok_and(|real| real == root);
        let inside =
            resolved.ancestors().filter(leads_to_root).last().and_then(|start| resolved.strip_prefix(start).ok());
        let inside = inside
            .ok_or_else(|| error!(UnsafePath, "{} is outside the workspace, {}", given.display(), root.display()))?;
        (inside != Path::new("")).then(|| slashed(inside).try_into()).transpose()
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn under(&self, root: &Path) -> PathBuf {
        root.join(&self.0)
    }

    /// The folders above it, outermost first.
    pub fn ancestors(&self) -> impl Iterator<Item = Self> {
        self.0.match_indices('/').map(|(at, _)| Self(self.0[..at].into()))
    }

    /// Those folders, and then itself.
    pub fn parts(&self) -> impl Iterator<Item = Self> {
        self.ancestors().chain([self.clone()])
    }

    pub fn name(&self) -> &str {
        self.0.rsplit('/').next().unwrap_or_default()
    }

    /// Where its logs would be, were it a database.
    pub(super) fn logs(&self) -> [Self; 2] {
        LOG_ENDINGS.map(|ending| Self(format!("{self}{ending}")))
    }

    pub(super) fn database_of_log(&self) -> Option<Self> {
        LOG_ENDINGS.iter().find_map(|ending| self.0.strip_suffix(ending)?.to_owned().try_into().ok())
    }

    /// Whether it is `other`, or lies below it.
    pub fn is_within(&self, other: &str) -> bool {
        is_within(&self.0, other)
    }
}

impl TryFrom<String> for RelativePath {
    type Error = Error;

    fn try_from(path: String) -> Result<Self> {
        let is_one_name = |name: &str| Path::new(name).components().eq([Component::Normal(name.as_ref())]);
        if !path.split('/').all(|name| is_one_name(name) && !name.eq_ignore_ascii_case(".git")) {
            bail!(UnsafePath, "{path:?} is not a path that a snapshot can hold");
        }
        Ok(Self(path))
    }
}

impl fmt::Display for RelativePath {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Entry {
    pub fn is_folder(&self) -> bool {
        matches!(self, Self::Folder { .. })
    }

    /// A file's content.
    pub(super) fn hash(&self) -> Option<Hash> {
        if let Self::File { hash, .. } = self { Some(*hash) } else { None }
    }

    pub(super) fn of(node: &Value) -> Result<Self> {
        let text = if node.kind() == Kind::Object { node.field(MODE_KEY).unwrap_or_default() } else { node.clone() };
        text.as_str().unwrap_or_default().into_owned().try_into()
    }
}

impl From<Entry> for String {
    fn from(entry: Entry) -> Self {
        match entry {
            Entry::File { mode, hash } => format!("{mode:o} {hash}"),
            Entry::Link { target } => format!("link {target}"),
            Entry::Folder { mode } => format!("folder {mode:o}"),
        }
    }
}

impl TryFrom<String> for Entry {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        let octal = |digits| u32::from_str_radix(digits, 8).ok();
        let entry = text.split_once(' ').and_then(|parts| match parts {
            ("link", target) => Some(Self::Link { target: target.into() }),
            ("folder", mode) => Some(Self::Folder { mode: octal(mode)? }),
            (mode, hash) => Some(Self::File { mode: octal(mode)?, hash: hash.parse().ok()? }),
        });
        entry.ok_or_else(|| error!(StoreCorrupt, "A snapshot holds the unreadable entry {text:?}"))
    }
}

impl Tree {
    pub(super) fn folder(mode: u32, children: impl Iterator<Item = (Key, Value)>) -> Value {
        Value::object([(Key::new(MODE_KEY), Value::of(&Entry::Folder { mode }))].into_iter().chain(children))
    }

    /// A folder that is not listed gets the usual mode, and one that holds something wins over a file of its name.
    pub(super) fn of(entries: &BTreeMap<RelativePath, Entry>) -> Self {
        let mut listed = Vec::from_iter(entries.iter().map(|(path, entry)| (Vec::from_iter(path.0.split('/')), entry)));
        listed.sort_by(|a, b| a.0.cmp(&b.0));
        Self(nest(&listed, 0))
    }

    pub fn get(&self, path: &RelativePath) -> Result<Option<Entry>> {
        let node = path.0.split('/').try_fold(self.0.clone(), |node, name| node.field(name));
        node.as_ref().map(Entry::of).transpose()
    }

    pub fn has(&self, path: &RelativePath) -> bool {
        self.get(path).is_ok_and(|entry| entry.is_some())
    }

    /// This tree with that path as `other` has it, or lacks it.
    pub(super) fn grafted(&self, other: &Self, path: &RelativePath) -> Self {
        let names: Vec<_> = path.0.split('/').collect();
        Self(graft(Some(self.0.clone()), Some(other.0.clone()), &names).unwrap_or_else(|| self.0.clone()))
    }

    /// Every file, link and folder. A folder comes before what it holds.
    pub fn entries(&self) -> Result<Vec<(RelativePath, Entry)>> {
        let added = Self::default().differences(self)?;
        Ok(added.into_iter().filter_map(|difference| Some((difference.path, difference.after?))).collect())
    }

    /// Sorted by path. It costs what changed, since unchanged folders are shared.
    pub(super) fn differences(&self, newer: &Self) -> Result<Vec<Difference>> {
        let mut found = BTreeMap::<_, (_, _)>::new();
        for change in changes(&self.0, &newer.0) {
            let path = change.path.tokens().iter().filter(|name| *name != MODE_KEY).join("/");
            visit(change.before, &path, |path, entry| found.entry(path).or_default().0 = Some(entry))?;
            visit(change.after, &path, |path, entry| found.entry(path).or_default().1 = Some(entry))?;
        }
        Ok(found.into_iter().map(|(path, (before, after))| Difference { path, before, after }).collect())
    }

    pub fn differing_paths(&self, other: &Self) -> Result<Vec<RelativePath>> {
        Ok(self.differences(other)?.into_iter().map(|difference| difference.path).collect())
    }
}

/// The node at `path`, unless that is the top, and all below it.
fn visit(node: Option<Value>, path: &str, mut visit: impl FnMut(RelativePath, Entry)) -> Result<()> {
    let mut pending = Vec::from_iter(node.filter(|node| !node.is_nullish()).map(|node| (path.to_owned(), node)));
    while let Some((path, node)) = pending.pop() {
        let children = children_of(&node).into_iter().filter(|(key, _)| key.name() != MODE_KEY);
        pending.extend(children.map(|(key, child)| (below(&path, &key.name()), child)));
        if !path.is_empty() {
            visit(path.try_into()?, Entry::of(&node)?);
        }
    }
    Ok(())
}

pub(super) fn children_of(folder: &Value) -> Vec<(Key, Value)> {
    folder.fields().iter().map(|field| (field.key.clone(), field.value.clone())).collect()
}

pub(super) fn is_within(path: &str, other: &str) -> bool {
    path.strip_prefix(other).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// A relative path with `/` between its names.
pub(super) fn slashed(path: &Path) -> String {
    path.iter().map(|name| name.to_string_lossy()).join("/")
}

/// The same with `/` after each name, to put before a path.
pub(super) fn as_prefix(folder: &Path) -> String {
    folder.iter().map(|name| name.to_string_lossy() + "/").collect()
}

/// A link counts as one.
pub(super) fn is_file(entry: &Option<Entry>) -> bool {
    entry.as_ref().is_some_and(|entry| !entry.is_folder())
}

pub(super) fn is_folder(entry: &Option<Entry>) -> bool {
    entry.as_ref().is_some_and(Entry::is_folder)
}

/// A name's path, in a folder whose own is empty at the top.
pub(super) fn below(folder: &str, name: &str) -> String {
    if folder.is_empty() { name.into() } else { format!("{folder}/{name}") }
}

/// `entries` are sorted, and share their first `depth` names.
fn nest(entries: &[(Vec<&str>, &Entry)], depth: usize) -> Value {
    let (own, below) = entries.split_at(entries.partition_point(|(names, _)| names.len() == depth));
    let mode = match own {
        [(_, Entry::Folder { mode })] => *mode,
        [(_, entry)] if below.is_empty() => return Value::of(entry),
        _ => 0o755,
    };
    let children = below.chunk_by(|a, b| a.0[depth] == b.0[depth]);
    Tree::folder(mode, children.map(|child| (Key::new(child[0].0[depth]), nest(child, depth + 1))))
}

fn graft(own: Option<Value>, other: Option<Value>, names: &[&str]) -> Option<Value> {
    let [name, rest @ ..] = names else { return other };
    let inside = |node: &Option<Value>| node.as_ref().and_then(|node| node.field(name));
    if inside(&own).is_none() && inside(&other).is_none() {
        return own;
    }
    let child = graft(inside(&own), inside(&other), rest);
    let mut fields: Vec<_> = match own.as_ref().filter(|own| own.kind() == Kind::Object) {
        Some(own) => children_of(&own.without(&[name])),
        None if child.is_none() => return own,
        None => vec![(Key::new(MODE_KEY), other.as_ref()?.field(MODE_KEY)?)],
    };
    fields.extend(child.map(|child| (Key::new(name), child)));
    fields.sort_by_cached_key(|(key, _)| (key.name() != MODE_KEY, key.name().into_owned()));
    // A folder goes with its last file, if `other` lacks it too.
    (fields.len() > 1 || other.is_some()).then(|| Value::object(fields))
}
