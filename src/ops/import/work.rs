//! Imports many runs at once. They are read on every core, and each store takes its own in their order.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use parking_lot::{Condvar, Mutex};

use super::Request;
use super::plan::{Job, Plan};
use crate::agents::{self, Run};
use crate::project::Project;
use crate::questions::derived;
use crate::record::{self, Asking, Imported};
use crate::store::Writer;
use crate::timeline::{choose_session, use_session};
use crate::{Result, contain_panic};

/// Each holds a whole run in memory.
const MOST_WORKERS: usize = 8;
/// Reading takes about this share of a run's time.
const READING_SHARE: f64 = 0.5;

type Outcome = Result<Option<Imported>>;

struct Work<'a> {
    plan: &'a Plan,
    /// The runs to read: each one's place among the jobs, and among those of its project.
    queue: Vec<(usize, usize)>,
    taken: AtomicUsize,
    /// By project: how many runs it is to get, and how many it has got.
    expected: Vec<usize>,
    stored: Mutex<Vec<usize>>,
    turn: Condvar,
    /// By project: whether it had a store, and so may have a session in use.
    had_store: Vec<bool>,
    bytes_done: AtomicU64,
}

/// An outcome for each job. It is `None` for one that was passed over.
pub(super) fn import_all(plan: &Plan, request: &Request, progress: &(dyn Fn(f64) + Sync)) -> Vec<Outcome> {
    let work = Work::new(plan);
    let bytes: u64 = work.queue.iter().map(|(job, _)| plan.jobs[*job].found.bytes + 1).sum();
    let advance = |more: u64| progress((work.bytes_done.fetch_add(more, Relaxed) + more) as f64 / bytes as f64);
    let unchanged = |job| if request.lists_unchanged { as_it_is(plan, job) } else { Ok(None) };
    let outcomes = Mutex::new(plan.jobs.iter().map(unchanged).collect::<Vec<_>>());
    let serve = || {
        while let Some(&(job, turn)) = work.queue.get(work.taken.fetch_add(1, Relaxed)) {
            let outcome = work.import(&plan.jobs[job], turn, &advance);
            outcomes.lock()[job] = outcome;
        }
    };
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    // Not rayon's threads: these wait for each other, and what they call shares work through rayon.
    std::thread::scope(|threads| {
        // One more than there are cores, since some wait for the disk or for their turn.
        for _ in 1..(cores + 1).min(MOST_WORKERS).min(work.queue.len()) {
            std::thread::Builder::new().spawn_scoped(threads, serve).ok();
        }
        serve();
    });
    outcomes.into_inner()
}

fn as_it_is(plan: &Plan, job: &Job) -> Outcome {
    let Some(session_id) = job.receipt.as_ref().and_then(|receipt| receipt.session.clone()) else { return Ok(None) };
    let stored = plan.projects[job.project].store.read(|db| db.find_session(&session_id))?;
    Ok(stored.map(|stored| Imported { session_id, checkpoints: stored.checkpoints, added: 0, skipped: Vec::new() }))
}

impl<'a> Work<'a> {
    fn new(plan: &'a Plan) -> Self {
        let (mut queue, mut expected) = (Vec::new(), vec![0; plan.projects.len()]);
        for (place, job) in plan.jobs.iter().enumerate().filter(|(_, job)| job.receipt.is_none()) {
            queue.push((place, expected[job.project]));
            expected[job.project] += 1;
        }
        Self {
            plan,
            queue,
            taken: AtomicUsize::new(0),
            stored: Mutex::new(vec![0; expected.len()]),
            expected,
            turn: Condvar::new(),
            had_store: plan.projects.iter().map(|project| project.store.exists()).collect(),
            bytes_done: AtomicU64::new(0),
        }
    }

    fn import(&self, job: &Job, turn: usize, advance: &dyn Fn(u64)) -> Outcome {
        let mut told = 0;
        let mut tell = |share: f64| {
            let done = (share * (job.found.bytes + 1) as f64) as u64;
            advance(done.saturating_sub(told));
            told = told.max(done);
        };
        let run = contain_panic(|| agents::read(&job.found.path, &mut |read| tell(read * READING_SHARE)));
        let sessions: Vec<_> =
            run.iter().flat_map(|run| run.others.iter().chain([&run.head])).map(|it| it.session.clone()).collect();

        self.turn.wait_while(&mut self.stored.lock(), |stored| stored[job.project] < turn);
        let progress = &mut |stored: f64| tell(READING_SHARE + stored * (1.0 - READING_SHARE));
        let outcome = run.and_then(|run| contain_panic(|| self.store(job, turn, run, progress)));
        self.stored.lock()[job.project] += 1;
        self.turn.notify_all();

        // Whoever names one run may never search, and waits for this one alone.
        if job.asking != Asking::ByName {
            contain_panic(|| derived::warm(&self.plan.projects[job.project].store, &sessions)).ok();
        }
        tell(1.0);
        outcome
    }

    /// One transaction. Only a project's last one waits for the disk.
    fn store(&self, job: &Job, turn: usize, run: Run, progress: &mut dyn FnMut(f64)) -> Outcome {
        let project = &self.plan.projects[job.project];
        let keeps_session = job.asking == Asking::InBackground && self.had_store[job.project];
        let write = |tx: &mut Writer| {
            let import = |tx: &mut Writer| record::import(&project.store, tx, &job.found, run, job.asking, progress);
            if keeps_session { keeping_session(tx, project, import) } else { import(tx) }
        };
        if turn + 1 == self.expected[job.project] {
            project.store.write(write)
        } else {
            project.store.write_ahead(write)
        }
    }
}

/// Where none was chosen, the session in use is the last one stored, which an import would change.
fn keeping_session(tx: &mut Writer, project: &Project, work: impl FnOnce(&mut Writer) -> Outcome) -> Outcome {
    let worktree = &project.worktree();
    let before = choose_session(tx, worktree, None).ok();
    let outcome = work(tx)?;
    if let Some(before) = before
        && choose_session(tx, worktree, None)? != before
    {
        use_session(tx, worktree, &before)?;
    }
    Ok(outcome)
}
