//! What lasts between commands: the session in use, and each session's branch and cursor. Also the names that a
//! person gives to checkpoints, which count from 1.

use serde::{Deserialize, Serialize};

use super::Timeline;
use crate::project::{Project, Worktree};
use crate::store::{CheckpointId, MAIN, Reader, Writer};
use crate::time::Time;
use crate::{Result, bail, error};

const BOOKMARK: &str = "bookmark";

#[derive(Serialize, Deserialize)]
struct Bookmark {
    branch: String,
    /// `None` stays on the latest checkpoint as the run grows.
    position: Option<usize>,
}

/// Makes this the session that commands use when none is named: in that worktree, and in any that has had none.
pub fn use_session(tx: &mut Writer, worktree: &Worktree, session: &str) -> Result<()> {
    tx.put_record("", BOOKMARK, &session_key(worktree), &session)?;
    tx.put_record("", BOOKMARK, &session_key(&Worktree::default()), &session)
}

/// For one that the person has asked for, whatever else there is.
pub fn use_by_choice(tx: &mut Writer, worktree: &Worktree, session: &str) -> Result<()> {
    use_session(tx, worktree, session)?;
    tx.put_record(session, BOOKMARK, "chosen", &Time::now())
}

pub fn chosen_at(db: &Reader, session: &str) -> Result<Option<Time>> {
    db.record(session, BOOKMARK, "chosen")
}

fn session_key(Worktree(root): &Worktree) -> String {
    format!("session{root}")
}

pub fn last_used(db: &Reader, worktree: &Worktree) -> Result<Option<String>> {
    let own = db.record("", BOOKMARK, &session_key(worktree))?;
    own.map_or_else(|| db.record("", BOOKMARK, &session_key(&Worktree::default())), |own| Ok(Some(own)))
}

/// When the active branch is to become the one that the agent is on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Following {
    /// The person is at work in the agent.
    Always,
    /// Only from another line of the agent's own, so that a cursor or a person's branch is left alone.
    FromItsOtherLines,
}

/// Points later commands on the session at the end of the branch that its agent is on.
pub fn follow_agent(tx: &mut Writer, session: &str, branch: &str, following: Following) -> Result<()> {
    let active = tx.record::<Bookmark>(session, BOOKMARK, "cursor")?.map_or(MAIN.into(), |bookmark| bookmark.branch);
    if following == Following::Always || (active != branch && active == agent_line(tx, session)?) {
        tx.put_record(session, BOOKMARK, "cursor", &Bookmark { branch: branch.into(), position: None })?;
    }
    tx.put_record(session, BOOKMARK, "agent", &branch)
}

/// The branch that the session's agent was last seen on.
pub fn agent_line(db: &Reader, session: &str) -> Result<String> {
    Ok(db.record(session, BOOKMARK, "agent")?.unwrap_or(MAIN.into()))
}

/// Enough of a session's id to name it. pi's and Codex's begin with the time, whose milliseconds end here.
pub fn short_id(session: &str) -> String {
    format!("{session:.13}")
}

/// The session with that id or unique start of one. Without a name: the one last used, else the newest.
pub fn choose_session(db: &Reader, worktree: &Worktree, named: Option<&str>) -> Result<String> {
    let wanted = named.map_or_else(|| last_used(db, worktree), |named| Ok(Some(named.into())))?;
    if let Some(wanted) = wanted
        && db.find_branch(&wanted, MAIN)?.is_some()
    {
        return Ok(wanted);
    }
    let sessions = db.sessions()?;
    let Some(named) = named else {
        let newest = sessions.last().map(|session| session.session_id.to_string());
        return newest.ok_or_else(|| {
            error!(NotFound, "No session is stored yet", hint = "Start with `retread import` or `retread record`")
        });
    };
    let mut matching: Vec<_> = sessions
        .iter()
        .map(|session| &*session.session_id)
        .filter(|id| !named.is_empty() && id.starts_with(named))
        .collect();
    matching.sort_unstable();
    // A crew's workers are named after their run, so the start of its id means the run.
    matching.dedup_by(|later, earlier| later.strip_prefix(*earlier).is_some_and(|rest| rest.starts_with(':')));
    match matching[..] {
        [only] => Ok(only.into()),
        [first, second, ..] => {
            bail!(InvalidArgument, "{named} could be session {first} or {second}", hint = "Give more of the id")
        }
        _ => bail!(NotFound, "Session {named} not found", hint = "`retread sessions` lists them"),
    }
}

impl Timeline {
    /// The timeline where [`Timeline::remember`] left it, or at the latest checkpoint if that place is gone.
    pub fn resume(project: &Project, session: Option<&str>) -> Result<Self> {
        let (session, bookmark) = project.store.read(|db| {
            let session = choose_session(db, &project.worktree(), session)?;
            let bookmark = match db.record::<Bookmark>(&session, BOOKMARK, "cursor")? {
                Some(bookmark) if db.find_branch(&session, &bookmark.branch)?.is_some() => bookmark,
                _ => Bookmark { branch: MAIN.into(), position: None },
            };
            Ok((session, bookmark))
        })?;
        let mut timeline = Self::new(project);
        timeline.open(&session, &bookmark.branch)?;
        timeline.position = bookmark.position.filter(|position| *position < timeline.len()).or(timeline.position);
        Ok(timeline)
    }

    pub fn remember(&self) -> Result<()> {
        if self.lineage.branch().is_some_and(|branch| !branch.is_current()) {
            let (id, branch) = (self.current_id()?, &self.branch);
            bail!(Conflict, "Checkpoint {id} is no longer on {branch}", hint = "`retread show {id}` still shows it");
        }
        let bookmark = Bookmark { branch: self.branch.clone(), position: self.next().and(self.position) };
        self.store.write(|tx| {
            tx.branch(&self.session, &self.branch)?;
            use_session(tx, &self.worktree, &self.session)?;
            tx.put_record(&self.session, BOOKMARK, "cursor", &bookmark)
        })
    }

    /// The checkpoint named `N`, `BRANCH:N`, `BRANCH` (its latest) or by id.
    pub fn resolve(&self, name: &str) -> Result<CheckpointId> {
        self.locate(name)?.current_id()
    }

    /// This timeline with its cursor on the named checkpoint, on another branch or session if need be.
    ///
    /// A branch may have a name like `2024` or `a:1`. A checkpoint of that name comes first, so that what retread
    /// prints keeps its meaning, and `BRANCH:` names the branch's latest whatever it is called.
    pub fn locate(&self, name: &str) -> Result<Self> {
        let mut moved = self.clone();
        let Err(no_checkpoint) = moved.move_to_name(name) else { return Ok(moved) };
        if self.store.read(|db| db.find_branch(&self.session, name))?.is_none() {
            return Err(no_checkpoint);
        }
        moved.open(&self.session, name)?;
        Ok(moved)
    }

    fn move_to_name(&mut self, name: &str) -> Result<()> {
        let is_number = |text: &str| text.trim_start_matches('#').parse::<f64>().is_ok_and(f64::is_finite);
        if is_number(name) {
            self.move_to_number(name)
        } else if let Some(branch) = name.strip_suffix(':') {
            self.switch_branch(branch)
        } else if let Some((branch, number)) = name.rsplit_once(':').filter(|(_, number)| is_number(number)) {
            self.switch_branch(branch)?;
            self.move_to_number(number)
        } else if let Ok(id) = name.parse::<CheckpointId>() {
            if !self.lineage.contains(id) {
                let checkpoint = self.store.read(|db| db.checkpoint(id))?;
                self.open(&checkpoint.session_id, &checkpoint.branch)?;
            }
            // A recording has since put other steps in its place.
            if !self.lineage.contains(id) {
                self.lineage = self.store.read(|db| db.lineage_of(id))?;
            }
            self.move_to(id.index())
        } else {
            bail!(NotFound, "Branch {name} not found", hint = "Name a checkpoint as N, BRANCH:N, BRANCH or by its id")
        }
    }

    fn move_to_number(&mut self, number: &str) -> Result<()> {
        let position = number.trim_start_matches('#').parse::<usize>().ok().and_then(|number| number.checked_sub(1));
        match position.filter(|position| *position < self.len()) {
            Some(position) => self.move_to(position),
            None => bail!(
                InvalidPosition,
                "Invalid position: {number}. {} has checkpoints 1 to {}",
                self.branch,
                self.len()
            ),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Code;
    use crate::store::{Durability, Meta, Step};
    use crate::value::Value;

    /// Three steps on `main`, whose states are 0, 1 and 2.
    fn project(folder: &std::path::Path) -> Project {
        let project = Project::open(folder, Some(&folder.join("store")), Durability::Normal).unwrap();
        for state in 0..3 {
            project.store.write(|tx| tx.save("run", MAIN, Step::now(Meta::new("STEP")), Value::of(&state))).unwrap();
        }
        project
    }

    #[test]
    fn a_bookmark_on_a_deleted_branch_leads_to_main() {
        let folder = tempfile::tempdir().unwrap();
        let project = project(folder.path());
        let mut timeline = Timeline::resume(&project, None).unwrap().locate("2").unwrap();
        timeline.create_branch("side").unwrap();
        timeline.locate("1").unwrap().remember().unwrap();
        project.store.write(|tx| tx.delete_branch("run", "side")).unwrap();

        let resumed = Timeline::resume(&project, None).unwrap();
        assert_eq!((resumed.branch(), resumed.position()), (MAIN, Some(2)));
    }

    #[test]
    fn a_replaced_step_can_be_looked_at_but_holds_no_bookmark() {
        let folder = tempfile::tempdir().unwrap();
        let project = project(folder.path());
        let before = Timeline::resume(&project, None).unwrap();
        let replaced = before.id_at(2).unwrap();
        before.locate("2").unwrap().remember().unwrap();
        project.store.write(|tx| tx.supersede("run", MAIN, before.id_at(0)?).map(drop)).unwrap();

        let resumed = Timeline::resume(&project, None).unwrap();
        assert_eq!(resumed.position(), Some(0));
        let looking = resumed.locate(&replaced.to_string()).unwrap();
        assert_eq!(looking.state(looking.current_id().unwrap()).unwrap(), Value::of(&2));
        assert_eq!(looking.remember().unwrap_err().code, Code::Conflict);
    }
}
