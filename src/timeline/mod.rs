//! A cursor on one branch of one session.

mod bookmark;
mod entry;
mod foreign;
pub mod replay;

use std::ops::Range;
use std::sync::Arc;

use serde::Serialize;
use ts_rs::TS;

pub use bookmark::{
    Following, agent_line, choose_session, chosen_at, follow_agent, last_used, short_id, use_by_choice, use_session,
};
pub use entry::{Entry, summarize};
pub use foreign::Listed;

use crate::config::Config;
use crate::project::{Project, Worktree};
use crate::store::{Checkpoint, CheckpointId, Lineage, MAIN, Origin, Store};
use crate::time::Time;
use crate::value::Value;
use crate::{Error, Result, bail, error};

/// Shows the session as of the last `build`, `refresh` or change of branch. A failed call changes nothing.
#[derive(Clone)]
pub struct Timeline {
    pub store: Store,
    pub config: Config,
    worktree: Worktree,
    session: String,
    branch: String,
    lineage: Lineage,
    /// `None` only on an empty timeline.
    position: Option<usize>,
    /// States that another checkpoint manager holds, and has lent for the call at hand.
    lent: Vec<(CheckpointId, Value)>,
}

#[derive(Debug, Serialize, TS)]
#[serde(rename_all = "camelCase")]
#[ts(rename = "CurrentPosition")]
pub struct Current {
    /// -1 on an empty timeline.
    pub index: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[ts(type = "TimelineEntry | undefined")]
    pub checkpoint: Option<Entry>,
    pub total: usize,
    pub is_latest: bool,
    pub branch: String,
}

#[derive(Debug, Default, Serialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct BranchInfo {
    pub name: Arc<str>,
    pub is_active: bool,
    /// Its own checkpoints, without its ancestors.
    pub length: usize,
    /// The position that it forks after. Null for `main`.
    pub branch_point: Option<usize>,
    pub parent: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    pub created_at: Option<Time>,
}

#[derive(Debug, Serialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct CreatedBranch {
    pub branch: String,
    pub branch_point: Entry,
    pub position: usize,
}

impl Timeline {
    pub fn new(project: &Project) -> Self {
        Self {
            store: project.store.clone(),
            config: project.config.clone(),
            worktree: project.worktree(),
            session: String::new(),
            branch: MAIN.into(),
            lineage: Lineage::default(),
            position: None,
            lent: Vec::new(),
        }
    }

    /// Goes to the session's latest checkpoint: on the active branch, or on `main` for another session.
    pub fn build(&mut self, session: &str) -> Result<()> {
        let is_kept = session == self.session && self.store.read(|db| db.find_branch(session, &self.branch))?.is_some();
        let branch = if is_kept { self.branch.clone() } else { MAIN.into() };
        self.open(session, &branch)
    }

    /// Goes to the latest checkpoint of that branch of that session.
    pub fn open(&mut self, session: &str, branch: &str) -> Result<()> {
        self.lineage = self.store.read(|db| db.lineage(session, branch))?;
        (self.session, self.branch) = (session.into(), branch.into());
        self.position = self.len().checked_sub(1);
        Ok(())
    }

    pub fn switch_branch(&mut self, branch: &str) -> Result<()> {
        self.open(&self.session.clone(), branch)
    }

    /// Takes in new checkpoints and keeps the cursor.
    pub fn refresh(&mut self) -> Result<()> {
        let kept = self.position;
        self.switch_branch(&self.branch.clone())?;
        self.position = kept.filter(|position| *position < self.len()).or(self.position);
        Ok(())
    }

    pub fn session(&self) -> &str {
        &self.session
    }

    pub fn branch(&self) -> &str {
        &self.branch
    }

    pub fn lineage(&self) -> &Lineage {
        &self.lineage
    }

    /// The position that the active branch forks after. `None` on `main`.
    pub fn branch_point(&self) -> Option<usize> {
        self.lineage.branch()?.fork.map(CheckpointId::index)
    }

    pub fn len(&self) -> usize {
        self.lineage.len()
    }

    pub fn is_empty(&self) -> bool {
        self.lineage.is_empty()
    }

    pub fn position(&self) -> Option<usize> {
        self.position
    }

    /// Checks a position as a caller gave it.
    pub fn check_position(&self, given: &Value) -> Result<usize> {
        as_position(given).filter(|position| *position < self.len()).ok_or_else(|| invalid_position(given))
    }

    pub fn id_at(&self, position: usize) -> Result<CheckpointId> {
        self.lineage.id_at(position).ok_or_else(|| invalid_position(&Value::of(&position)))
    }

    /// The checkpoint under the cursor.
    pub fn current_id(&self) -> Result<CheckpointId> {
        let id = self.position.and_then(|position| self.lineage.id_at(position));
        id.ok_or_else(|| {
            error!(
                InvalidState,
                "The timeline is empty",
                hint = "Call buildTimeline with a session that has checkpoints"
            )
        })
    }

    pub fn checkpoint(&self) -> Result<Checkpoint> {
        self.store.read(|db| db.checkpoint(self.current_id()?))
    }

    pub fn move_to(&mut self, position: usize) -> Result<()> {
        self.id_at(position).map(|_| self.position = Some(position))
    }

    /// The position one step ahead. `None` at the end.
    pub fn next(&self) -> Option<usize> {
        self.position.map(|position| position + 1).filter(|next| *next < self.len())
    }

    /// The position one step back. `None` at the beginning.
    pub fn previous(&self) -> Option<usize> {
        self.position?.checked_sub(1)
    }

    pub fn entries(&self, positions: Range<usize>) -> Result<Vec<Entry>> {
        Ok(self.store.read(|db| db.checkpoints(&self.lineage, positions))?.into_iter().map(Entry::from).collect())
    }

    pub fn entry(&self, id: CheckpointId) -> Result<Entry> {
        self.store.read(|db| db.checkpoint(id)).map(Entry::from)
    }

    pub fn current(&self) -> Result<Current> {
        Ok(Current {
            index: self.position.map_or(-1, |position| position as i64),
            checkpoint: self.position.map(|position| self.entry(self.id_at(position)?)).transpose()?,
            total: self.len(),
            is_latest: self.next().is_none(),
            branch: self.branch.clone(),
        })
    }

    pub fn state(&self, id: CheckpointId) -> Result<Value> {
        match self.lent.iter().find(|(lent, _)| *lent == id) {
            Some((_, state)) => Ok(state.clone()),
            None => self.store.read(|db| db.state(id)),
        }
    }

    /// Starts a branch at the cursor and makes it the active one.
    pub fn create_branch(&mut self, name: &str) -> Result<CreatedBranch> {
        let fork = self.current_id()?;
        self.store.write(|tx| {
            tx.create_branch(name, fork, &self.branch, Origin::User)?;
            let made = tx.branches(&self.session)?.iter().filter(|branch| branch.origin == Origin::User).count();
            match self.config.max_branches {
                Some(limit) if made > limit => {
                    bail!(LimitExceeded, "The session already has {limit} branches, and maxBranches allows no more")
                }
                _ => Ok(()),
            }
        })?;
        self.switch_branch(name)?;
        Ok(CreatedBranch { branch: name.into(), branch_point: self.entry(fork)?, position: fork.index() })
    }

    /// `main` first, even for an empty timeline.
    pub fn branches(&self) -> Result<Vec<BranchInfo>> {
        let mut listed: Vec<_> = self.store.read(|db| {
            let describe = |branch: crate::store::Branch| {
                Ok(BranchInfo {
                    is_active: *branch.name == self.branch,
                    length: db.own_length(&branch)?,
                    branch_point: branch.fork.map(CheckpointId::index),
                    created_at: branch.fork.map(|_| branch.created_at),
                    name: branch.name,
                    parent: branch.parent,
                })
            };
            db.branches(&self.session)?.into_iter().map(describe).collect()
        })?;
        if listed.is_empty() {
            listed.push(BranchInfo { name: MAIN.into(), is_active: true, ..BranchInfo::default() });
        }
        Ok(listed)
    }
}

fn as_position(given: &Value) -> Option<usize> {
    given.as_any_number().filter(|number| *number >= 0.0 && number.fract() == 0.0).map(|number| number as usize)
}

fn invalid_position(given: &Value) -> Error {
    let is_undefined = given.is_nullish() && given.tag().is_some();
    error!(InvalidPosition, "Invalid position: {}", if is_undefined { "undefined".into() } else { given.describe() })
}
