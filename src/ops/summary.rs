//! What happened in a run, what it cost, and what the model saw.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;

use rayon::prelude::*;
use serde::Deserialize;
use ts_rs::TS;

use super::Scope;
use super::files::{self, Comparison, FileStat};
use crate::platform::shell_word;
use crate::questions::derived::{self, Head};
use crate::questions::summary::{self, ChangedFile};
use crate::questions::{self, Account, By, Closer, Context, Digest, Ledger, Reading, Row, Run, Signal, Summary, log};
use crate::rebuild::History;
use crate::record::Source;
use crate::store::{MAIN, Store};
use crate::timeline::{Entry, Timeline};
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
    timeline.current_id()?;
    let reading = store.read(|db| Reading::of(db, timeline.lineage(), 0..usize::MAX))?;
    let (mut run, own, source) = store.read(|db| {
        let run = Run::of(store, db, &reading)?;
        let own = Account::of(store, db, session, (branch == MAIN).then_some(&run), |_, _| {})?;
        Ok((run, own, Source::of(db, session)?))
    })?;
    let subagents = subagents_of(store, &own)?;
    let mut signals = summary::signals_with(&mut run, &own, &subagents);
    let history = rebuilt(timeline);
    signals
        .iter_mut()
        .for_each(|signal| signal.command = command_for(scope, timeline, &reading, history.as_ref(), signal));
    let accounts = Vec::from_iter([own].into_iter().chain(subagents.into_iter().map(|digest| digest.account)));
    let ledger = Ledger::of(&accounts);
    let costs = summary::costs(&run, &accounts[0], &ledger);
    let named: HashSet<_> =
        accounts.iter().flat_map(Account::linked).chain(accounts.iter().map(|it| &*it.session)).collect();
    let (agent, label) = source.map(|source| (source.agent, source.label)).unwrap_or_default();
    Ok(Summary {
        session_id: session.into(),
        branch: branch.into(),
        title: label.or(run.title().map(String::from)),
        agent: Some(agent).filter(|agent| !agent.is_empty()),
        steps: reading.steps.len(),
        started_at: reading.step(0).created_at,
        ended_at: reading.step(timeline.len() - 1).created_at,
        turns: summary::turns(&run, &costs),
        files: summary::files(&run, overall_change(scope, timeline)?),
        spent: ledger.total(),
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
    let first =
        rebuilt(timeline).and_then(|history| timeline.lineage().id_at(0).filter(|id| history.holds(*id))).or(first);
    let [from, to] = [first, timeline.lineage().head()].map(|id| id.map(String::from));
    Ok(first.map(|_| Comparison { from, to, ..Comparison::default() }))
}

/// A store that cannot take the rebuilt files is still summed up.
fn rebuilt(timeline: &Timeline) -> Option<History> {
    History::up_to(&timeline.store, timeline.lineage().head()?).ok()?
}

fn overall_change(scope: &Scope, timeline: &Timeline) -> Result<Vec<ChangedFile>> {
    let Some(whole) = whole_run(timeline)? else { return Ok(Vec::new()) };
    let stats = files::diff_stat(&Scope { session: Some(timeline.session().into()), ..scope.clone() }, &whole)?;
    let changed = |FileStat { file, added, removed, .. }| ChangedFile {
        path: file.path.to_string(),
        change: Some(file.change),
        grade: file.grade,
        added,
        removed,
        edits: 0,
    };
    Ok(stats.into_iter().map(changed).collect())
}

fn command_for(
    scope: &Scope,
    timeline: &Timeline,
    reading: &Reading,
    history: Option<&History>,
    signal: &Signal,
) -> String {
    let name = |position: usize| match timeline.branch() {
        MAIN => (position + 1).to_string(),
        branch => shell_word(&format!("{branch}:{}", position + 1)).to_string(),
    };
    let has_files = reading.step(signal.from.saturating_sub(1)).files.is_some() || history.is_some();
    let is_rebuilt = history.is_some_and(|it| [signal.from, signal.to].iter().any(|at| it.past().is_unrecorded(*at)));
    let rest = match &signal.closer {
        Closer::Session(subagent) => return format!("{} summary", scope.command(subagent)),
        Closer::Step(step) => format!("show {}", name(*step)),
        Closer::Context(step) => format!("context {}", name(*step)),
        Closer::File(path) => format!("log --file={}", shell_word(path)),
        Closer::Diff if has_files => format!("diff {} {}", name(signal.from.saturating_sub(1)), name(signal.to)),
        Closer::Diff => format!("show {}", name(signal.to)),
        Closer::Bisect(line) => {
            let files = if is_rebuilt { " --files rebuilt" } else { "" };
            format!("bisect --from {} --to {}{files} -- {}", name(signal.from), name(signal.to), shell_word(line))
        }
    };
    format!("{} {rest}", scope.command(timeline.session()))
}

/// With theirs, each after the one that started it.
fn subagents_of(store: &Store, own: &Account) -> Result<Vec<Digest>> {
    let sources = store.read(Source::all)?;
    let (mut seen, mut found, mut done) = (HashSet::from([own.session.clone()]), Vec::<Digest>::new(), 0);
    let mut next = Some(own);
    while let Some(parent) = next {
        let children = sources.iter().filter(|(_, source)| source.parent.as_ref() == Some(&parent.session));
        let named = parent.linked().chain(children.map(|(session, _)| &**session));
        let sessions = Vec::from_iter(named.filter(|session| seen.insert(session.to_string())));
        let digests: Vec<_> =
            sessions.into_par_iter().map(|session| digest_of(store, session)).collect::<Result<_>>()?;
        let parent = Some(parent.session.clone());
        for mut digest in digests.into_iter().flatten() {
            digest.account.parent.clone_from(&parent);
            found.push(digest);
        }
        next = found.get(done).map(|digest| &digest.account);
        done += 1;
    }
    Ok(found)
}

fn digest_of(store: &Store, session: &str) -> Result<Option<Digest>> {
    Head::of(store, session)?.map(|head| derived::of(store, &head)).transpose()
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
    if !prompts && !errors && file.is_none() && tool.is_none() {
        return timeline.entries(0..usize::MAX);
    }
    timeline.store.read(|db| {
        let reading = Reading::of(db, timeline.lineage(), 0..usize::MAX)?;
        let run = Run::of(&timeline.store, db, &reading)?;
        let mut sorts = BTreeSet::new();
        sorts.extend(prompts.then(|| log::prompts(&run)).into_iter().flatten());
        sorts.extend(errors.then(|| log::errors(&run)).into_iter().flatten());
        let lists = [
            (*prompts || *errors).then_some(sorts),
            file.as_ref().map(|file| log::on_file(&run, &scope.cwd, file)),
            tool.as_ref().map(|tool| log::with_tool(&run, tool)),
        ];
        let wanted = lists.into_iter().flatten().reduce(|all, list| &all & &list).unwrap_or_default();
        Ok(wanted.into_iter().map(|step| log::entry(&run, step)).collect())
    })
}
