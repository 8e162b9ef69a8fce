//! The stored sessions, and the one that commands use.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::Scope;
use crate::files::tidy;
use crate::maintenance::Age;
use crate::project::Project;
use crate::questions::derived::{self, Head};
use crate::questions::{Digest, Ledger, has_changed_unseen, rounded};
use crate::store::{MAIN, Session};
use crate::time::Time;
use crate::timeline::{choose_session, use_by_choice};
use crate::workspace::RelativePath;
use crate::{Error, Result, error, rebuild};

#[derive(Debug, Default, Deserialize, TS)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
#[ts(rename = "SessionFilter")]
pub struct Filter {
    /// Only those that changed this file, or one in this folder.
    #[ts(optional)]
    pub file: Option<PathBuf>,
    /// Only those with a step since then: an age such as `7d`, a date or an ISO time.
    #[ts(optional, type = "string")]
    pub since: Option<Since>,
    #[ts(as = "Option<_>", optional)]
    pub all_projects: bool,
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub struct Since(pub Time);

#[derive(Serialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct ListedSession {
    #[serde(flatten)]
    pub session: Session,
    /// The agent's own, what a subagent is called, or the first prompt.
    pub title: Option<String>,
    /// Null for a session that a program saved through the library.
    pub agent: Option<String>,
    /// The project's root. In a store on a server, the folder that it ran in, if that is known.
    pub project: Option<PathBuf>,
    /// The session that started it.
    pub parent: Option<String>,
    /// The session whose first steps it shares.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    pub forked_from: Option<String>,
    /// In dollars, with its subagents'. Null where nothing has a price.
    pub cost: Option<f64>,
    /// Whether any of that comes from a list of prices, and not from the agent.
    pub is_estimate: bool,
    /// The models that have no price, so that the cost leaves them out.
    pub unpriced: Vec<String>,
    /// How many signals its summary has.
    pub signals: usize,
    /// How many listed sessions it stands under.
    #[serde(skip)]
    pub depth: usize,
    /// Its project's place in [`Scope::reach`].
    #[serde(skip)]
    pub place: usize,
    #[serde(skip)]
    pub is_in_use: bool,
}

/// A session with its subagents, as far as the filter keeps them.
struct Family {
    rows: Vec<ListedSession>,
    updated_at: Time,
}

impl FromStr for Since {
    type Err = Error;

    /// A date starts at the person's own midnight.
    fn from_str(text: &str) -> Result<Self> {
        let ago = |Age(age)| Time::from_millis(Time::now().millis().saturating_sub_unsigned(age)).unwrap_or_default();
        let local = || text.parse::<jiff::civil::DateTime>().ok()?.to_zoned_datetime(jiff::tz::TimeZone::system()).ok();
        let time = text.parse().map(ago).ok().or_else(|| text.parse().ok());
        let time = time.or_else(|| Time::from_millis(local()?.timestamp().as_millisecond()));
        time.map(Self)
            .ok_or_else(|| error!(InvalidArgument, "{text} is no age such as 7d, and no date such as 2025-01-20"))
    }
}

impl TryFrom<String> for Since {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

/// The sessions of those scopes, or just that one, each with its scope's place. An agent's run that is in several stores
/// counts where it is longest, and else in the project that it ran in.
pub(super) fn heads(scopes: &[Scope], session: Option<&str>) -> Result<Vec<(usize, Head)>> {
    let of = |scope: &Scope| {
        let store = &scope.project.store;
        session.map_or_else(|| Head::all(store), |session| Head::of(store, session).map(Vec::from_iter))
    };
    let claim = |(place, head): &(usize, Head)| {
        let Project { store, root, .. } = &scopes[*place].project;
        (
            head.session.checkpoints,
            derived::of::<Digest>(store, head).is_ok_and(|it| Path::new(&it.cwd).starts_with(root)),
        )
    };
    let (mut all, mut runs) = (Vec::new(), HashMap::new());
    for (place, heads) in scopes.par_iter().map(of).collect::<Result<Vec<_>>>()?.into_iter().enumerate() {
        for head in heads {
            let at = if head.source.is_some() {
                *runs.entry(head.session.session_id.clone()).or_insert(all.len())
            } else {
                all.len()
            };
            let found = (place, head);
            match all.get_mut(at) {
                Some(known) if claim(&found) > claim(known) => *known = found,
                Some(_) => {}
                None => all.push(found),
            }
        }
    }
    Ok(all)
}

/// Newest first, each followed by its subagents. A session is listed with any subagent that the filter keeps.
pub fn list(scope: &Scope, filter: &Filter) -> Result<Vec<ListedSession>> {
    let scopes = scope.reach(filter.all_projects);
    let heads = heads(&scopes, None)?;
    // A damaged session is listed all the same, so that it can be removed.
    let digest = |(place, head): &(usize, Head)| derived::of(&scopes[*place].project.store, head).unwrap_or_default();
    let digests: Vec<Digest> = heads.par_iter().map(digest).collect();
    let on_file = filter.file.as_ref().map(|file| have_changed(scope, file, &heads, &digests));
    let in_use = scope.project.store.read(|db| choose_session(db, &scope.project.worktree(), scope.session.as_deref()));
    let describe = |(at, ((place, head), mut digest)): (usize, ((usize, Head), Digest))| {
        let is_kept = filter.since.is_none_or(|Since(since)| head.session.updated_at >= since)
            && on_file.as_ref().is_none_or(|on_file| on_file[at]);
        let is_in_use = place == 0 && in_use.as_deref().is_ok_and(|in_use| in_use == head.id());
        let Project { store, root, .. } = &scopes[place].project;
        let project = match store.address() {
            None => Some(root.clone()),
            Some(_) => (!digest.cwd.is_empty()).then(|| digest.cwd.into()),
        };
        let source = head.source;
        let row = ListedSession {
            session: head.session,
            title: digest.title,
            project,
            parent: source.as_ref().and_then(|source| source.parent.clone()),
            forked_from: source.as_ref().and_then(|source| source.forked_from.clone()),
            agent: source.map(|source| source.agent),
            cost: None,
            is_estimate: false,
            unpriced: Vec::new(),
            signals: digest.signals,
            depth: 0,
            place,
            is_in_use,
        };
        digest.account.project = place.to_string();
        ((row, is_kept), digest.account)
    };
    let (mut rows, accounts): (Vec<_>, Vec<_>) = heads.into_iter().zip(digests).enumerate().map(describe).unzip();
    let costs = Ledger::of(&accounts).of_each_session();
    for ((row, _), account) in rows.iter_mut().zip(&accounts) {
        if let Some(spent) = costs.get(&(&account.project, &account.session)) {
            (row.cost, row.is_estimate) = (rounded(spent.usage.cost), spent.is_estimate);
            row.unpriced.clone_from(&spent.unpriced);
        }
    }
    Ok(in_families(rows))
}

/// Whether each session has changed that file or one below it, or, if none has, one whose path ends so.
fn have_changed(scope: &Scope, typed: &Path, heads: &[(usize, Head)], digests: &[Digest]) -> Vec<bool> {
    let (wanted, root) = (tidy(&scope.cwd.join(typed)), &scope.project.root);
    let stored: HashSet<_> = heads.iter().map(|(_, head)| head.id()).collect();
    let each = |is_wanted: &dyn Fn(&Path, &Path) -> bool| {
        let has = |((_, head), digest): (&(usize, Head), &Digest)| {
            let has_parent =
                head.source.as_ref().and_then(|it| it.forked_from.as_deref()).is_some_and(|it| stored.contains(it));
            let files = digest.files.keys().filter(|file| !has_parent || digest.own_files.contains(*file));
            files
                .chain(digest.named.iter().map(|named| &named.path))
                .any(|file| is_wanted(digest.cwd.as_ref(), file.as_ref()))
                || digest.named.iter().any(|named| named.holds(&wanted))
        };
        heads.iter().zip(digests).map(has).collect::<Vec<_>>()
    };
    // A run in another worktree, another project or another machine's copy counts by the path from its own folder.
    let mut exact = each(&|cwd, file| {
        let elsewhere = wanted.strip_prefix(root).is_ok_and(|within| file.starts_with(cwd.join(within)));
        file.starts_with(&wanted) || elsewhere && !cwd.starts_with(root)
    });
    add_changed_unseen(scope, &wanted, heads, digests, &mut exact);
    if exact.contains(&true) { exact } else { each(&|_, file| file.ends_with(typed)) }
}

/// Marks the project's runs whose scripts changed it. A run is rebuilt for that only if something points to it.
fn add_changed_unseen(scope: &Scope, wanted: &Path, heads: &[(usize, Head)], digests: &[Digest], found: &mut [bool]) {
    let Project { store, root, .. } = &scope.project;
    let Ok(Some(path)) = RelativePath::inside(root, wanted) else { return };
    let open = heads.iter().zip(digests).zip(found).filter(|(((place, _), _), is_found)| *place == 0 && !**is_found);
    let open =
        Vec::from_iter(open.filter_map(|(((_, head), it), is_found)| Some((head, it.unseen.as_ref()?, is_found))));
    let Some(since) = open.iter().map(|(_, unseen, _)| unseen.times[0]).min().and_then(Time::from_millis) else {
        return;
    };
    let times = rebuild::change_times(root, &path, since);
    for (head, unseen, is_found) in open {
        let is_worth_it = times.iter().any(|time| unseen.covers(*time))
            || unseen.reread.contains(path.as_str())
            || store.read(|db| Ok(rebuild::was_rebuilt(db, head.id(), MAIN))).unwrap_or(false);
        // A store that cannot take the rebuilt files is still searched.
        *is_found = is_worth_it && has_changed_unseen(store, head.id(), unseen, &path).unwrap_or(false);
    }
}

/// `rows` are oldest first, each with whether the filter keeps it.
fn in_families(rows: Vec<(ListedSession, bool)>) -> Vec<ListedSession> {
    let places: HashMap<_, _> =
        rows.iter().enumerate().map(|(at, (row, _))| ((row.place, &*row.session.session_id), at)).collect();
    let parent_of = |row: &ListedSession| places.get(&(row.place, row.parent.as_deref()?)).copied();
    let (mut children, mut tops) = (vec![Vec::new(); rows.len()], Vec::new());
    for (at, (row, _)) in rows.iter().enumerate() {
        parent_of(row).map_or(&mut tops, |parent| &mut children[parent]).push(at);
    }
    let mut rows: Vec<_> = rows.into_iter().map(Some).collect();
    // Sessions that name each other as parents have no top.
    let tops = tops.into_iter().rev().chain(0..rows.len());
    let mut families: Vec<_> = tops.filter_map(|top| Family::take(top, 0, &children, &mut rows)).collect();
    families.sort_by_key(|family| Reverse(family.updated_at));
    families.into_iter().flat_map(|family| family.rows).collect()
}

impl Family {
    const DEEPEST: usize = 32;

    fn take(
        at: usize,
        depth: usize,
        children: &[Vec<usize>],
        all: &mut [Option<(ListedSession, bool)>],
    ) -> Option<Self> {
        let (row, is_kept) = all[at].take_if(|_| depth < Self::DEEPEST)?;
        let mut family = Self { rows: Vec::new(), updated_at: row.session.updated_at };
        for child in children[at].iter().filter_map(|child| Self::take(*child, depth + 1, children, all)) {
            family.updated_at = family.updated_at.max(child.updated_at);
            family.rows.extend(child.rows);
        }
        if is_kept || !family.rows.is_empty() {
            family.rows.insert(0, ListedSession { depth, ..row });
        }
        Some(family)
    }
}

/// The session with the latest step, of those that no other started.
pub fn latest(scope: &Scope) -> Result<Option<String>> {
    let heads = Head::all(&scope.project.store)?;
    let own = heads.iter().filter(|head| head.source.as_ref().is_none_or(|source| source.parent.is_none()));
    Ok(own.max_by_key(|head| head.session.updated_at).map(|head| head.id().into()))
}

/// The last session that an agent has begun here since the one in use, which the request means by naming none.
pub fn newer(scope: &Scope) -> Result<Option<String>> {
    if scope.session.is_some() {
        return Ok(None);
    }
    let Project { store, root, .. } = &scope.project;
    let in_use = store.read(|db| choose_session(db, &scope.project.worktree(), None))?;
    let Some(since) = super::import::what_is_newer(scope, &in_use)? else { return Ok(None) };
    let is_newer = |head: &&Head| {
        head.session.created_at.system_time() > since
            && head.source.as_ref().is_some_and(|source| source.parent.is_none() && source.forked_from.is_none())
            && derived::of::<Digest>(store, head)
                .is_ok_and(|it| it.title.is_some() && Path::new(&it.cwd).starts_with(root))
    };
    Ok(Head::all(store)?.iter().rfind(is_newer).map(|head| head.id().into()))
}

pub fn any(scope: &Scope) -> Result<bool> {
    Ok(scope.project.store.read(|db| db.session_count())? > 0)
}

/// Makes the session with that id, or start of one, the one in use.
pub fn choose(scope: &Scope, name: &str) -> Result<Session> {
    let store = &scope.project.store;
    let id = store.read(|db| choose_session(db, &scope.project.worktree(), Some(name)))?;
    // A choice that is made after the agent has gone on elsewhere holds.
    crate::whatif::take_successor(store, &id)?;
    store.write(|tx| {
        use_by_choice(tx, &scope.project.worktree(), &id)?;
        tx.find_session(&id)?.ok_or_else(|| error!(NotFound, "Session {id} not found"))
    })
}
