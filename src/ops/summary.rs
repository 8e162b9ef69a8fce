//! What happened in a run, what it cost, and what the model saw.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;

use itertools::Itertools;
use rayon::prelude::*;
use serde::Deserialize;
use ts_rs::TS;

use super::Scope;
use super::files::{self, Comparison, FileStat};
use crate::agents::SETTINGS_FILES;
use crate::platform::shell_word;
use crate::questions::derived::{self, Head};
use crate::questions::summary::{self, ChangedFile};
use crate::questions::{
    self, Account, By, Closer, Context, Digest, Ledger, Reading, Row, Run, Signal, Summary, digest_of, log,
    subagents_of,
};
use crate::rebuild::{self, History};
use crate::record::Source;
use crate::store::{CheckpointId, MAIN, event};
use crate::timeline::{Entry, Timeline};
use crate::workspace::undone_at_once;
use crate::{Result, bail};

/// `prompts` and `errors` add to each other, and the others narrow the list.
#[derive(Default, Deserialize, TS, clap::Args)]
#[serde(default)]
#[ts(optional_fields)]
pub struct LogFilter {
    /// The prompts
    #[arg(long)]
    #[ts(as = "Option<bool>")]
    pub prompts: bool,
    /// Failed calls, failed checks and model errors
    #[arg(long)]
    #[ts(as = "Option<bool>")]
    pub errors: bool,
    /// Only the steps that read or changed this file, or one in this folder
    #[arg(long, value_name = "PATH")]
    pub file: Option<PathBuf>,
    /// Only the calls of this tool
    #[arg(long, value_name = "NAME")]
    pub tool: Option<String>,
}

/// Of the timeline's branch, to its end.
pub fn summary(scope: &Scope, timeline: &Timeline) -> Result<Summary> {
    let (store, session, branch) = (&timeline.store, timeline.session(), timeline.branch());
    let is_put_off = rebuild::is_costly(store, timeline.current_id()?)?;
    let reading = store.read(|db| Reading::of(db, timeline.lineage(), 0..usize::MAX))?;
    let (mut run, own, source) = store.read(|db| {
        let run = Run::of(store, db, &reading)?;
        let own = Account::of(store, db, session, (branch == MAIN).then_some(&run), |_, _| {})?;
        Ok((run, own, Source::of(db, session)?))
    })?;
    let subagents = subagents_of(store, &own)?;
    let heard = summary::take_in(&mut run, &subagents);
    let history = if is_put_off { None } else { rebuilt(timeline) };
    if let Some(history) = &history {
        run.add_rebuilt_edits(history.past());
    }
    if reading.steps.iter().any(|step| step.meta.event == event::ROLLBACK) {
        run.drop_undone_edits(&store.read(|db| undone_at_once(db, timeline.lineage()))?);
    }
    // A store that cannot be written is still summed up.
    if !is_put_off {
        run.credit_other_runs(store).ok();
    }
    let mut signals = summary::signals_with(&run, &own, &heard);
    let has_branches = store.read(|db| db.branches(session))?.len() > 1;
    let commands = Commands { scope, timeline, run: &run, history: history.as_ref(), is_put_off, has_branches };
    signals.iter_mut().for_each(|signal| signal.command = commands.closer(signal));
    let first_snapshot = reading.steps.iter().find(|step| step.files.is_some()).map(|step| step.id);
    let compared =
        whole(timeline, first_snapshot, history.as_ref()).map(|whole| changed_files(scope, timeline, &whole));
    let mut compared = compared.transpose()?.unwrap_or_default();
    if let Some(first) = first_snapshot.filter(|_| history.as_ref().is_some_and(|it| it.past().is_unrecorded(0))) {
        // What is not known to have changed before the recording began counts from there.
        let edits = run.edits_in(&(0..=first.index())).iter();
        let counted = edits.filter(|edit| !edit.author.is_other() || !is_setting(&edit.path));
        let earlier: HashSet<_> = counted.map(|edit| &*edit.path).collect();
        let is_earlier = |path: &str| earlier.contains(path);
        let rest = whole(timeline, first_snapshot, None).unwrap_or_default();
        compared.retain(|file| is_earlier(&file.path));
        compared.extend(changed_files(scope, timeline, &rest)?.into_iter().filter(|file| !is_earlier(&file.path)));
    }
    let mut files = summary::files(&run, compared);
    if let Some(history) = &history {
        // A rebuilt file that is not among the changes has ended as it began.
        let rebuilt: HashSet<_> = history.past().paths.keys().map(|path| path.as_str()).collect();
        files.retain(|file| file.change.is_some() || !rebuilt.contains(&*file.path));
    }
    let accounts = Vec::from_iter([own].into_iter().chain(subagents.into_iter().map(|digest| digest.account)));
    let ledger = Ledger::of(&accounts);
    let (costs, other_branches) = summary::costs(&run, &accounts[0], &ledger);
    let named: HashSet<_> =
        accounts.iter().flat_map(Account::linked).chain(accounts.iter().map(|it| &*it.session)).collect();
    let (agent, label) = source.map(|source| (source.agent, source.label)).unwrap_or_default();
    let past = history.as_ref().map(History::past);
    Ok(Summary {
        session_id: session.into(),
        branch: branch.into(),
        title: label.or(run.title().map(String::from)),
        agent: Some(agent).filter(|agent| !agent.is_empty()),
        steps: reading.steps.len(),
        started_at: reading.step(0).created_at,
        ended_at: reading.step(timeline.len() - 1).created_at,
        turns: summary::turns(&run, &costs),
        files,
        suspects: past.map(|past| past.suspects(0..=usize::MAX)).unwrap_or_default(),
        unseen_command: past.and_then(|past| rebuild::unseen_command(past, 0..=usize::MAX)),
        spent: ledger.total(),
        other_branches,
        restores: reading.steps.iter().positions(|step| step.meta.event == event::ROLLBACK).collect(),
        subagents: accounts.len() - 1,
        missing_subagents: named.len() - accounts.len(),
        signals,
        costs,
        edit_steps: run.edits.iter().map(|edit| edit.step).collect(),
    })
}

/// From the branch's first files to its last. `None` if it has none.
pub fn whole_run(timeline: &Timeline) -> Result<Option<Comparison>> {
    let first = timeline.store.read(|db| db.snapshots(timeline.lineage()))?.first().map(|(id, _)| *id);
    Ok(whole(timeline, first, rebuilt(timeline).as_ref()))
}

fn whole(timeline: &Timeline, first_snapshot: Option<CheckpointId>, history: Option<&History>) -> Option<Comparison> {
    let first = history.and_then(|it| timeline.lineage().id_at(0).filter(|id| it.holds(*id))).or(first_snapshot);
    let [from, to] = [first, timeline.lineage().head()].map(|id| id.map(String::from));
    first.map(|_| Comparison { from, to, ..Comparison::default() })
}

/// Whether it is one of an agent's own files, which `init` writes.
fn is_setting(path: &str) -> bool {
    path.split('/').next().is_some_and(|top| SETTINGS_FILES.contains(&top))
}

/// A store that cannot take the rebuilt files is still summed up.
fn rebuilt(timeline: &Timeline) -> Option<History> {
    History::up_to(&timeline.store, timeline.lineage().head()?).ok()?
}

fn changed_files(scope: &Scope, timeline: &Timeline, whole: &Comparison) -> Result<Vec<ChangedFile>> {
    let stats = files::diff_stat(&Scope { session: Some(timeline.session().into()), ..scope.clone() }, whole)?;
    let changed = |FileStat { file, added, removed, .. }| ChangedFile {
        path: file.path.to_string(),
        change: Some(file.change),
        grade: file.grade,
        is_disputed: file.is_disputed,
        added,
        removed,
        ..ChangedFile::default()
    };
    Ok(stats.into_iter().map(changed).collect())
}

/// Writes the command lines of a run's signals.
struct Commands<'a> {
    scope: &'a Scope,
    timeline: &'a Timeline,
    run: &'a Run<'a>,
    history: Option<&'a History>,
    /// The files have not been rebuilt, but can be.
    is_put_off: bool,
    has_branches: bool,
}

impl Commands<'_> {
    fn closer(&self, &Signal { from, to, ref closer, .. }: &Signal) -> String {
        let name = |position: usize| {
            let branch = if self.has_branches { format!("{}:", self.timeline.branch()) } else { String::new() };
            shell_word(&format!("{branch}{}", position + 1))
        };
        let is_rebuilt =
            |at| self.history.map_or(self.run.reading.step(at).files.is_none(), |it| it.past().is_unrecorded(at));
        let before = from.saturating_sub(1);
        let has_files = self.is_put_off || self.history.is_some() || !is_rebuilt(before);
        let rest = match closer {
            Closer::Session(subagent) => return format!("{} summary", self.scope.command(subagent)),
            Closer::Step(step) => format!("show {}", name(*step)),
            Closer::Context(step) => format!("context {}", name(*step)),
            Closer::File(path) => format!("log --file={}", shell_word(path)),
            Closer::Diff if has_files => format!("diff {} {} --stat", name(before), name(to)),
            Closer::Bisect(trial) if has_files => {
                let files = if is_rebuilt(from) || is_rebuilt(to) { " --files rebuilt" } else { "" };
                let line = trial.typed_in(self.scope.cwd.strip_prefix(&self.run.root).unwrap_or("".as_ref()));
                format!("bisect --from {} --to {}{files} -- {}", name(from), name(to), shell_word(&line))
            }
            Closer::Diff | Closer::Bisect(_) => format!("show {}", name(to)),
        };
        format!("{} {rest}", self.scope.command(self.timeline.session()))
    }
}

/// Of the session by prompt, tool or model, or if the scope names one. Else of the project, or of all.
pub fn stats(scope: &Scope, by: By, all_projects: bool) -> Result<Vec<Row>> {
    if all_projects && (by == By::Prompt || scope.session.is_some()) {
        bail!(
            InvalidArgument,
            "The prompts and the cost of one session are not of all projects",
            hint = "Try --by day"
        );
    }
    let is_of_session = !all_projects && (scope.session.is_some() || matches!(by, By::Prompt | By::Tool | By::Model));
    let scopes = scope.reach(all_projects);
    let digests: Vec<(usize, Digest)> = if is_of_session {
        let store = &scope.project.store;
        let own = digest_of(store, scope.timeline()?.session())?.unwrap_or_default();
        let subagents = subagents_of(store, &own.account)?;
        [own].into_iter().chain(subagents).map(|digest| (0, digest)).collect()
    } else {
        scope.bring_up_to_date();
        let digest = |(place, head): (usize, Head)| Ok((place, derived::of(&scopes[place].project.store, &head)?));
        super::sessions::heads(&scopes, None)?.into_par_iter().map(digest).collect::<Result<_>>()?
    };
    let account = |(place, Digest { mut account, .. }): (usize, Digest)| {
        account.project = scopes[place].project.root.to_string_lossy().into();
        account
    };
    Ok(Ledger::of(&Vec::from_iter(digests.into_iter().map(account))).rows(by))
}

/// For the reply at or before the cursor.
pub fn context(timeline: &Timeline) -> Result<Context> {
    timeline.store.read(|db| questions::context(db, timeline.lineage(), timeline.current_id()?))
}

/// The entries of the timeline's branch, oldest first.
pub fn log(scope: &Scope, timeline: &Timeline, filter: &LogFilter) -> Result<Vec<Entry>> {
    let LogFilter { prompts, errors, file, tool } = filter;
    if file.as_ref().is_some_and(|file| file.as_os_str().is_empty()) {
        bail!(InvalidArgument, "The file to look for is empty");
    }
    let store = &timeline.store;
    let reading = store.read(|db| Reading::of(db, timeline.lineage(), 0..usize::MAX))?;
    let mut run = store.read(|db| Run::of(store, db, &reading))?;
    if file.is_some() {
        let own = digest_of(store, timeline.session())?.unwrap_or_default();
        summary::take_in(&mut run, &subagents_of(store, &own.account)?);
        store.read(|db| run.add_ignored_edits(db))?;
        if let Some(history) = rebuilt(timeline) {
            run.add_rebuilt_edits(history.past());
            run.add_suspected_edits(history.past());
        }
    }
    let mut sorts = BTreeSet::new();
    if *prompts {
        sorts.extend(log::prompts(&run));
    }
    if *errors {
        sorts.extend(log::errors(&run));
    }
    let lists = [
        (*prompts || *errors).then_some(sorts),
        file.as_ref().map(|file| log::on_file(&run, &scope.cwd, file)),
        tool.as_ref().map(|tool| log::with_tool(&run, tool)),
    ];
    let wanted = lists.into_iter().flatten().reduce(|all, list| &all & &list);
    let wanted = wanted.unwrap_or_else(|| (0..timeline.len()).collect());
    Ok(wanted.into_iter().map(|step| log::entry(&run, step)).collect())
}
