//! Bringing in the runs that agents have left on disk.

mod plan;
mod work;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use itertools::Itertools;
use rayon::prelude::*;
use serde::Deserialize;
use ts_rs::TS;

use super::{Scope, share};
use crate::agents::Found;
use crate::project::Project;
use crate::record::{Imported, Receipt};
use crate::store::MAIN;
use crate::time::Time;
use crate::timeline::{chosen_at, last_used, use_by_choice};
use crate::{Error, Result, error};
use plan::Plan;

/// Which runs are meant.
#[derive(Debug, Default, Deserialize, TS)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
#[ts(rename = "ImportOptions")]
pub struct Runs {
    /// Transcripts, runs, or folders of transcripts. Without one, the agents' own folders are searched.
    #[ts(as = "Option<_>", optional)]
    pub paths: Vec<PathBuf>,
    /// Takes every project's runs, each into its own project's store.
    #[ts(as = "Option<_>", optional)]
    pub all_projects: bool,
}

#[derive(Debug, Default)]
pub struct Request {
    pub runs: Runs,
    /// Leaves the session in use and every cursor where they are.
    pub is_background: bool,
    /// The report lists the unchanged runs too, as imports that added nothing.
    pub lists_unchanged: bool,
}

/// Each list is oldest first. One run that fails does not stop the others.
#[derive(Debug, Default)]
pub struct Report {
    pub imported: Vec<(PathBuf, Imported)>,
    pub failures: Vec<Error>,
    /// How many runs are as they were when they were last read.
    pub unchanged: usize,
    /// How many were removed, or are recorded under another name.
    pub left_out: usize,
    /// How many stores the runs are in.
    pub projects: usize,
    /// Whether a path was a folder of transcripts.
    pub has_folder: bool,
}

/// What earlier calls of [`what_is_new`] have looked at, so that they do not again.
#[derive(Default)]
pub struct Seen {
    stamps: HashMap<PathBuf, u64>,
    /// Runs that have not changed since then count as seen too.
    until: Option<SystemTime>,
}

/// Unless it is in the background, a project's newest run becomes its session in use. A session that was removed stays
/// so unless its own path is given. `progress` hears what share is done.
pub fn run(scope: &Scope, request: &Request, progress: &(dyn Fn(f64) + Sync)) -> Result<Report> {
    carry_out(&Plan::make(scope, request, &mut Seen::default())?, request, progress)
}

/// An import in the background. While nothing changes it opens no store and no transcript. Gives how many sessions
/// have grown. A run that cannot be read is tried again when it changes.
pub fn what_is_new(scope: &Scope, all_projects: bool, seen: &mut Seen) -> Result<usize> {
    if !scope.project.config.enabled {
        return Ok(0);
    }
    let request =
        Request { runs: Runs { paths: Vec::new(), all_projects }, is_background: true, lists_unchanged: false };
    let report = carry_out(&Plan::make(scope, &request, seen)?, &request, &drop)?;
    Ok(report.imported.iter().filter(|(_, imported)| imported.added > 0).count())
}

/// The same for one session that was imported, if its transcript has changed since and nothing records it. Other
/// runs since then come too, so that their work does not pass for the person's.
pub(super) fn what_has_grown(scope: &Scope, session: &str) -> Result<()> {
    let grown = unwatched(scope, session)?.filter(|(found, receipt)| Receipt::stamp_of(found) != receipt.stamp);
    let Some((found, _)) = grown else { return Ok(()) };
    let request = Request { is_background: true, ..Request::default() };
    let until = scope.project.store.read(|db| db.find_session(session))?.map(|it| it.updated_at.system_time());
    carry_out(&Plan::of_one(scope, &request, found), &request, &drop)?;
    what_has_changed(scope, until)
}

/// Brings in the runs since the session in use, if nothing records that one, so that no hook has moved on from it. Gives
/// the time of its last word, or of the person's choice of it.
pub(super) fn what_is_newer(scope: &Scope, session: &str) -> Result<Option<SystemTime>> {
    let Some((own, _)) = unwatched(scope, session)? else { return Ok(None) };
    let chosen = scope.project.store.read(|db| chosen_at(db, session))?;
    let since = Some(own.changed()).max(chosen.map(Time::system_time));
    what_has_changed(scope, since).map(|()| since)
}

fn what_has_changed(scope: &Scope, since: Option<SystemTime>) -> Result<()> {
    let request = Request { is_background: true, ..Request::default() };
    let mut plan = Plan::make(scope, &request, &mut Seen { until: since, ..Seen::default() })?;
    plan.jobs.retain(|job| job.receipt.is_none());
    carry_out(&plan, &request, &drop).map(drop)
}

/// The session's transcript as it is now, and how it was when last read, if only imports bring it in.
fn unwatched(scope: &Scope, session: &str) -> Result<Option<(Found, Receipt)>> {
    let Project { store, root, config, .. } = &scope.project;
    if !config.enabled || scope.typed_as.is_some() {
        return Ok(None);
    }
    let receipt = store.read(|db| Receipt::of_unwatched(db, session))?;
    Ok(receipt.and_then(|receipt| Some((Found::again(receipt.path.clone().into(), root)?, receipt))))
}

/// Imports each run that the path stands for, and reports on the newest. The session in use stays.
pub fn quietly(scope: &Scope, path: &Path) -> Result<Imported> {
    let newest = if share::is_shared(&scope.cwd, path) {
        let families: Vec<_> = share::import(scope, path, &Default::default())?.into_iter().try_collect()?;
        families.into_iter().flatten().last()
    } else {
        let runs = Runs { paths: vec![path.into()], all_projects: false };
        let request = Request { runs, is_background: false, lists_unchanged: true };
        let plan = Plan::make(scope, &request, &mut Seen::default())?;
        let outcomes: Vec<_> = work::import_all(&plan, &request, &drop).into_iter().try_collect()?;
        outcomes.into_iter().flatten().next_back()
    };
    newest.ok_or_else(|| error!(NotFound, "{} holds no run", path.display()))
}

fn carry_out(plan: &Plan, request: &Request, progress: &(dyn Fn(f64) + Sync)) -> Result<Report> {
    let mut report = Report { has_folder: plan.has_folder, ..Report::default() };
    let mut sessions: HashMap<usize, Vec<String>> = HashMap::new();
    let were_new: Vec<_> = plan.projects.iter().map(|project| !project.store.exists()).collect();
    for (job, outcome) in plan.jobs.iter().zip(work::import_all(plan, request, progress)) {
        let mut session = job.receipt.as_ref().and_then(|receipt| receipt.session.clone());
        report.unchanged += usize::from(session.is_some());
        match outcome {
            Ok(Some(imported)) => {
                session = Some(imported.session_id.clone());
                report.imported.push((job.found.path.clone(), imported));
            }
            Ok(None) => report.left_out += usize::from(session.is_none()),
            Err(error) => report.failures.push(error),
        }
        if let Some(session) = session {
            sessions.entry(job.project).or_default().push(session);
        }
    }
    report.projects = sessions.len();
    sessions.into_par_iter().try_for_each(|(place, sessions)| {
        let project = &plan.projects[place];
        let is_asked_about = !request.is_background && (place == 0 || project.store.has_been_written());
        if is_asked_about || were_new[place] {
            use_newest(project, &sessions)?;
        }
        // Each has a log to move into its file, and they need not wait for each other.
        if place > 0 {
            project.store.close();
        }
        Ok::<_, Error>(())
    })?;
    Ok(report)
}

/// Some may have been removed since they were imported.
fn use_newest(project: &Project, sessions: &[String]) -> Result<()> {
    let (store, worktree) = (&project.store, &project.worktree());
    let (newest, in_use) = store.read(|db| {
        let newest = sessions.iter().rfind(|session| db.find_branch(session, MAIN).is_ok_and(|main| main.is_some()));
        Ok((newest, last_used(db, worktree)?))
    })?;
    match newest {
        Some(newest) if in_use.as_ref() != Some(newest) => store.write(|tx| use_by_choice(tx, worktree, newest)),
        _ => Ok(()),
    }
}
