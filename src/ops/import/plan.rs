//! Which runs there are, which of them have changed, and which store each is for.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use itertools::Itertools;
use rayon::prelude::*;

use super::{Request, Seen};
use crate::agents::{self, ADAPTERS, Found};
use crate::ops::Scope;
use crate::project::Project;
use crate::record::{Asking, Receipt};
use crate::store::Durability;
use crate::{Result, bail, workspace};

pub(super) struct Plan {
    /// The first is the one that was asked in.
    pub projects: Vec<Project>,
    /// Oldest first, so that a fork comes after the session that it was made from.
    pub jobs: Vec<Job>,
    pub has_folder: bool,
    /// By a run's path: the receipt of each project that has one.
    receipts: HashMap<String, Vec<(usize, Receipt)>>,
    /// The project of each folder that a run was made in.
    by_folder: HashMap<PathBuf, usize>,
    asking: Asking,
}

pub(super) struct Job {
    pub found: Found,
    pub project: usize,
    pub asking: Asking,
    /// For a run that has not changed, and so is not read.
    pub receipt: Option<Receipt>,
}

/// Which of the runs that are offered are taken.
#[derive(Clone, Copy)]
enum Taking {
    /// Those that ran in this project.
    Of(usize),
    /// All, into the first project.
    Here,
    /// All, each into its own project.
    Apart,
}

impl Plan {
    pub fn make(scope: &Scope, request: &Request, seen: &mut Seen) -> Result<Self> {
        if !scope.project.config.enabled {
            bail!(Disabled, "Nothing was imported: timeTravel.enabled is false");
        }
        let mut plan = Self::empty(scope, request);
        let is_apart = request.runs.all_projects && scope.project.has_default_store();
        let taking = if is_apart { Taking::Apart } else { Taking::Here };
        for path in &request.runs.paths {
            plan.add_path(&scope.cwd.join(path), taking)?;
        }
        if request.runs.paths.is_empty() {
            let (root, taking) =
                if request.runs.all_projects { (None, taking) } else { (Some(&*scope.project.root), Taking::Of(0)) };
            plan.add(seen.keep_new(agents::runs_of(root)), taking);
            for place in 0..plan.projects.len() {
                plan.add(seen.keep_new(agents::runs_inside(&plan.projects[place].root)), Taking::Of(place));
                plan.drop_repeats(place);
            }
            plan.jobs.sort_by(|a, b| age(&a.found).cmp(&age(&b.found)));
            plan.jobs.dedup_by(|a, b| a.found.path == b.found.path);
        }
        plan.jobs.retain(|job| plan.projects[job.project].config.enabled);
        Ok(plan)
    }

    pub fn of_one(scope: &Scope, request: &Request, found: Found) -> Self {
        let plan = Self::empty(scope, request);
        Self { jobs: vec![Job { found, project: 0, asking: plan.asking, receipt: None }], ..plan }
    }

    fn empty(scope: &Scope, request: &Request) -> Self {
        Self {
            projects: scope.reach(request.runs.all_projects).into_iter().map(|scope| scope.project).collect(),
            jobs: Vec::new(),
            has_folder: false,
            receipts: HashMap::new(),
            by_folder: HashMap::new(),
            asking: if request.is_background { Asking::InBackground } else { Asking::ForAll },
        }
    }

    fn add_path(&mut self, path: &Path, taking: Taking) -> Result<()> {
        let runs = agents::runs_at(path);
        if runs.is_none() && path.is_dir() {
            let (mut all, before) = (agents::transcripts_below(path), self.jobs.len());
            all.sort_by(|a, b| age(a).cmp(&age(b)));
            self.add(all, taking);
            self.has_folder = true;
            if self.jobs.len() == before {
                bail!(NotFound, "{} holds no agent's transcript and no pi-crew run", path.display());
            }
            return Ok(());
        }
        for found in runs.unwrap_or_else(|| vec![path.into()]).into_iter().map(Found::at) {
            let folder = if matches!(taking, Taking::Apart) { found.folder() } else { None };
            let project = folder.and_then(|folder| self.project_of(folder)).unwrap_or(0);
            self.jobs.push(Job { found, project, asking: Asking::ByName, receipt: None });
        }
        Ok(())
    }

    fn add(&mut self, offered: Vec<Found>, taking: Taking) {
        if offered.is_empty() {
            return;
        }
        if self.receipts.is_empty() {
            self.load_receipts();
        }
        let folder_of = |mut found: Found| {
            let known = self.current_receipts(&found).find_map(|(_, receipt)| receipt.cwd.clone());
            found.cwd = found.cwd.or(known.map(PathBuf::from));
            let folder = match taking {
                Taking::Of(place) => found.is_of_project(&self.projects[place].root).then(PathBuf::new),
                Taking::Here | Taking::Apart => found.folder(),
            };
            folder.map(|folder| (found, folder))
        };
        for (found, folder) in offered.into_par_iter().filter_map(folder_of).collect::<Vec<_>>() {
            let project = match taking {
                Taking::Of(place) => Some(place),
                Taking::Here => Some(0),
                Taking::Apart => self.project_of(folder),
            };
            let Some(project) = project else { continue };
            let is_followed = |receipt: &&Receipt| receipt.unfollowed.is_empty() || self.asking == Asking::InBackground;
            let own = self.current_receipts(&found).find(|(place, _)| *place == project).map(|(_, receipt)| receipt);
            let receipt = own.filter(is_followed).cloned();
            self.jobs.push(Job { found, project, asking: self.asking, receipt });
        }
    }

    fn current_receipts(&self, found: &Found) -> impl Iterator<Item = &(usize, Receipt)> + use<'_> {
        let (all, stamp) = (self.receipts.get(&*found.path.to_string_lossy()), Receipt::stamp_of(found));
        all.into_iter().flatten().filter(move |(_, receipt)| receipt.stamp == stamp)
    }

    /// A store that cannot be read has none, and fails when a run is stored in it.
    fn load_receipts(&mut self) {
        let of = |project: &Project| Receipt::all(&project.store).unwrap_or_default();
        let all: Vec<_> = self.projects.par_iter().map(of).collect();
        let placed = all.into_iter().enumerate().flat_map(|(place, own)| own.into_iter().map(move |it| (place, it)));
        self.receipts = placed.into_group_map_by(|(_, receipt)| receipt.path.clone());
    }

    /// A run that does not say where it was made goes to the first project.
    fn project_of(&mut self, folder: PathBuf) -> Option<usize> {
        if !folder.is_absolute() {
            return Some(0);
        }
        if let Some(place) = self.by_folder.get(&folder) {
            return Some(*place);
        }
        // A what-if that is under way records its own run.
        if workspace::is_in_scratch_copy(&folder) {
            return None;
        }
        let project = Project::open(&folder, None, Durability::Full).ok()?;
        let known = self.projects.iter().position(|known| known.store.dir() == project.store.dir());
        let place = known.unwrap_or(self.projects.len());
        self.projects.extend(known.is_none().then_some(project));
        self.by_folder.insert(folder, place);
        Some(place)
    }

    fn drop_repeats(&mut self, place: usize) {
        let is_asked = |job: &Job| job.project == place && job.receipt.is_none();
        let mut kept: Vec<_> = self.jobs.iter().filter(|job| is_asked(job)).map(|job| job.found.path.clone()).collect();
        if !kept.is_empty() {
            ADAPTERS.iter().for_each(|adapter| adapter.drop_repeats(&self.projects[place].root, &mut kept));
            let kept: HashSet<_> = kept.into_iter().collect();
            self.jobs.retain(|job| !is_asked(job) || kept.contains(&job.found.path));
        }
    }
}

fn age(found: &Found) -> (std::time::SystemTime, &std::ffi::OsStr) {
    (found.born, found.path.as_os_str())
}

impl Seen {
    fn keep_new(&mut self, mut offered: Vec<Found>) -> Vec<Found> {
        offered.retain(|found| self.until.is_none_or(|until| found.changed() > until));
        offered.retain(|found| self.stamps.insert(found.path.clone(), found.stamp) != Some(found.stamp));
        offered
    }
}
