//! Sessions, their branches, and the line of ancestors that a branch stands on.

use std::ops::Range;
use std::sync::Arc;

use rusqlite::{OptionalExtension, Params, Row, params};
use serde::{Deserialize, Serialize};

use super::codec::checksum;
use super::connection::damaged;
use super::{CheckpointId, Reader, Writer};
use crate::time::Time;
use crate::value::{from_json, to_json};
use crate::{Result, bail, error};

pub const MAIN: &str = "main";
/// No user can name a branch this, so it holds the session's file manifests.
pub(super) const SNAPSHOTS: &str = "";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Origin {
    /// `main`, and the hidden branch of manifests.
    Root,
    User,
    Scenario,
    /// A side branch of a transcript, or one that another checkpoint manager listed.
    Import,
}

#[derive(Debug, Clone)]
pub struct Branch {
    pub(super) id: i64,
    pub session: Arc<str>,
    pub name: Arc<str>,
    pub origin: Origin,
    pub parent: Option<String>,
    /// The last checkpoint that it shares with its parent.
    pub fork: Option<CheckpointId>,
    pub created_at: Time,
}

#[derive(Serialize, Deserialize)]
struct About {
    origin: Origin,
    parent: Option<String>,
    fork: Option<CheckpointId>,
    created: Time,
}

#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Session {
    pub session_id: Arc<str>,
    /// On all its branches.
    pub checkpoints: usize,
    pub created_at: Time,
    pub updated_at: Time,
}

/// A branch's ancestors and its own checkpoints as of one moment. Its size does not grow with the run.
#[derive(Debug, Clone, Default)]
pub struct Lineage {
    /// Each branch passed through, oldest first, with the positions taken from it.
    pub(super) segments: Vec<(Branch, Range<usize>)>,
}

impl Branch {
    /// The position of its first own checkpoint.
    pub fn start(&self) -> usize {
        self.fork.map_or(0, |fork| fork.index() + 1)
    }

    pub fn holds_snapshots(&self) -> bool {
        *self.name == *SNAPSHOTS
    }

    pub(super) fn parent_of(&self, index: usize) -> Option<CheckpointId> {
        if index > self.start() { Some(CheckpointId::new(self.id, index - 1)) } else { self.fork }
    }

    fn from_row(row: &Row) -> Result<Self> {
        let (id, session, name, about): (i64, String, String, String) =
            (row.get(0)?, row.get(1)?, row.get(2)?, row.get(3)?);
        if branch_checksum(id, &session, &name, &about) != row.get::<_, i64>(4)? {
            return Err(damaged(format_args!("branch {name:?} of session {session:?} fails its checksum")));
        }
        let About { origin, parent, fork, created } = from_json(&about).map_err(damaged)?;
        Ok(Self { id, session: session.into(), name: name.into(), origin, parent, fork, created_at: created })
    }
}

fn branch_checksum(id: i64, session: &str, name: &str, about: &str) -> i64 {
    checksum(&[id], &[session.as_bytes(), name.as_bytes(), about.as_bytes()])
}

impl Lineage {
    pub fn len(&self) -> usize {
        self.segments.last().map_or(0, |(_, positions)| positions.end)
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn id_at(&self, index: usize) -> Option<CheckpointId> {
        let (branch, _) = self.segments.iter().find(|(_, positions)| positions.contains(&index))?;
        Some(CheckpointId::new(branch.id, index))
    }

    pub fn head(&self) -> Option<CheckpointId> {
        self.id_at(self.len().checked_sub(1)?)
    }

    pub fn contains(&self, id: CheckpointId) -> bool {
        self.id_at(id.index()) == Some(id)
    }

    /// The branch that it leads to. `None` for a session that does not exist.
    pub fn branch(&self) -> Option<&Branch> {
        self.segments.last().map(|(branch, _)| branch)
    }
}

impl Reader<'_> {
    /// Oldest first.
    pub fn sessions(&self) -> Result<Vec<Session>> {
        self.select_branches("WHERE name = 'main' ORDER BY id", [])?.iter().map(|main| self.session(main)).collect()
    }

    fn session(&self, main: &Branch) -> Result<Session> {
        let (mut checkpoints, mut updated_at) = (0, None);
        for branch in self.branches(&main.session)? {
            checkpoints += self.own_length(&branch)?;
            updated_at = updated_at.max(self.last_row(&branch)?.map(|row| row.created));
        }
        let updated_at = updated_at.unwrap_or(main.created_at);
        Ok(Session { session_id: main.session.clone(), checkpoints, created_at: main.created_at, updated_at })
    }

    pub fn find_session(&self, session: &str) -> Result<Option<Session>> {
        self.find_branch(session, MAIN)?.map(|main| self.session(&main)).transpose()
    }

    /// `main` first, then in the order made.
    pub fn branches(&self, session: &str) -> Result<Vec<Branch>> {
        self.select_branches("WHERE session = ?1 AND name <> '' ORDER BY id", [session])
    }

    pub fn find_branch(&self, session: &str, name: &str) -> Result<Option<Branch>> {
        if name == SNAPSHOTS { Ok(None) } else { self.any_branch(session, name) }
    }

    pub fn branch(&self, session: &str, name: &str) -> Result<Branch> {
        self.find_branch(session, name)?.ok_or_else(|| error!(NotFound, "Branch {name} not found"))
    }

    /// The branch that the checkpoint was saved on.
    pub fn branch_of(&self, id: CheckpointId) -> Result<Branch> {
        let found =
            self.select_branches("WHERE id = ?1", [id.branch()])?.pop().filter(|branch| branch.id == id.branch());
        found.ok_or_else(|| error!(NotFound, "Checkpoint {id} not found"))
    }

    /// How many checkpoints were saved on the branch itself.
    pub fn own_length(&self, branch: &Branch) -> Result<usize> {
        Ok(self.last_row(branch)?.map_or(0, |row| (row.id.index() + 1).saturating_sub(branch.start())))
    }

    /// Empty for `main` of a session that does not exist.
    pub fn lineage(&self, session: &str, name: &str) -> Result<Lineage> {
        if name == MAIN && self.find_branch(session, MAIN)?.is_none() {
            return Ok(Lineage::default());
        }
        self.lineage_to_end(&self.branch(session, name)?)
    }

    /// The checkpoint's ancestors and itself.
    pub fn lineage_of(&self, id: CheckpointId) -> Result<Lineage> {
        self.lineage_within(self.branch_of(id)?, id.index() + 1)
    }

    fn lineage_within(&self, branch: Branch, end: usize) -> Result<Lineage> {
        let (mut fork, positions) = (branch.fork, branch.start()..end);
        let mut segments = vec![(branch, positions)];
        while let Some(id) = fork {
            let parent = self.branch_of(id)?;
            let positions = parent.start()..id.index() + 1;
            fork = parent.fork;
            segments.push((parent, positions));
        }
        segments.reverse();
        Ok(Lineage { segments })
    }

    /// Each session's hidden branch of file manifests.
    pub fn snapshot_lineages(&self) -> Result<Vec<Lineage>> {
        self.select_branches("WHERE name = ''", [])?.iter().map(|branch| self.lineage_to_end(branch)).collect()
    }

    pub fn lineage_to_end(&self, branch: &Branch) -> Result<Lineage> {
        self.lineage_within(branch.clone(), branch.start() + self.own_length(branch)?)
    }

    pub(super) fn any_branch(&self, session: &str, name: &str) -> Result<Option<Branch>> {
        Ok(self.select_branches("WHERE session = ?1 AND name = ?2", [session, name])?.pop())
    }

    pub(super) fn select_branches(&self, filter: &str, values: impl Params) -> Result<Vec<Branch>> {
        let select = format!("SELECT id, session, name, about, checksum FROM branches {filter}");
        self.sql.prepare_cached(&select)?.query_and_then(values, Branch::from_row)?.collect()
    }
}

impl Writer<'_> {
    /// Starts a branch after `fork`. `from` is the branch that the caller stood on.
    pub fn create_branch(&mut self, name: &str, fork: CheckpointId, from: &str, origin: Origin) -> Result<Branch> {
        if name.trim().is_empty() {
            bail!(InvalidArgument, "A branch needs a name that is not empty");
        }
        let owner = self.checkpoint(fork)?;
        if self.find_branch(&owner.session_id, name)?.is_some() {
            bail!(AlreadyExists, "Branch {name} already exists");
        }
        // Before the point where `from` itself forked, it has no part in the history.
        let parent =
            if fork.index() + 1 >= self.branch(&owner.session_id, from)?.start() { from } else { &owner.branch };
        let about = About { origin, parent: Some(parent.into()), fork: Some(fork), created: Time::now() };
        self.insert_branch(&owner.session_id, name, &about)
    }

    pub(super) fn create_root(&mut self, session: &str, name: &str, created: Time) -> Result<Branch> {
        if session.is_empty() {
            bail!(InvalidArgument, "A session needs an id that is not empty");
        }
        self.insert_branch(session, name, &About { origin: Origin::Root, parent: None, fork: None, created })
    }

    fn insert_branch(&mut self, session: &str, name: &str, about: &About) -> Result<Branch> {
        let last = "SELECT seq FROM sqlite_sequence WHERE name = 'branches'";
        let id = self.sql.prepare_cached(last)?.query_row([], |row| row.get::<_, i64>(0)).optional()?.unwrap_or(0) + 1;
        let about = to_json(about);
        let values = params![id, session, name, about, branch_checksum(id, session, name, &about)];
        self.sql.prepare_cached("INSERT INTO branches VALUES (?1, ?2, ?3, ?4, ?5)")?.execute(values)?;
        self.branch_of(CheckpointId::new(id, 0))
    }

    /// False if there is no such session.
    pub fn delete_session(&mut self, session: &str) -> Result<bool> {
        let checkpoints = "DELETE FROM checkpoints WHERE id BETWEEN ?1 << 32 AND (?1 << 32) + 0xFFFFFFFF";
        let mut ids = self.sql.prepare("SELECT id FROM branches WHERE session = ?1")?;
        for id in ids.query_map([session], |row| row.get::<_, i64>(0))? {
            self.sql.prepare_cached(checkpoints)?.execute([id?])?;
        }
        let existed = self.sql.execute("DELETE FROM branches WHERE session = ?1", [session])? > 0;
        if existed {
            self.sql.execute("DELETE FROM records WHERE session = ?1", [session])?;
        }
        Ok(existed)
    }
}
