//! What is kept of a session for the questions that go over many.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::derived::{self, Derived, Head};
use super::named::{Named, Unseen, named_in_shell};
use super::{Account, Ledger, Reading, Run, SignalKind, Spent, signals};
use crate::Result;
use crate::record::Source;
use crate::store::{Checkpoint, MAIN, Origin, Reader, Store};

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Digest {
    pub title: Option<String>,
    /// Where it ran.
    pub cwd: String,
    /// Those that it changed, as absolute paths, each with how often.
    pub files: BTreeMap<String, usize>,
    /// Those of them that changed after the steps that it shares with the session that it was forked from.
    pub own_files: BTreeSet<String>,
    /// By its own shell lines.
    pub named: BTreeSet<Named>,
    pub unseen: Option<Unseen>,
    pub signals: usize,
    /// Of a subagent: the signals that its parent's summary repeats.
    pub worries: Vec<(SignalKind, String)>,
    /// Whether a check passed after its last edit.
    pub is_verified: bool,
    pub account: Account,
}

impl Derived for Digest {
    const KIND: &str = "digest-8";

    fn derive(store: &Store, db: &Reader, session: &str) -> Result<Self> {
        let main = db.lineage(session, MAIN)?;
        let reading = Reading::of(db, &main, 0..usize::MAX)?;
        let run = Run::of(store, db, &reading)?;
        let (mut files, mut own_files, mut named) = (BTreeMap::new(), BTreeSet::new(), BTreeSet::new());
        let account = Account::of(store, db, session, Some(&run), |branch, run| {
            if branch.origin == Origin::Scenario {
                return;
            }
            let whole = |path: &str| run.root.join(path).to_string_lossy().into_owned();
            // The steps of an adopted what-if count for no other session.
            let is_own = |step: usize| step >= branch.inherited() || main.is_of_scenario(step);
            for edit in run.edits.iter().filter(|edit| !edit.is_by_person()) {
                own_files.extend(is_own(edit.step).then(|| whole(&edit.path)));
                *files.entry(whole(&edit.path)).or_default() += 1;
            }
            let own = named_in_shell(run).filter(|(step, _)| is_own(*step));
            named.extend(own.map(|(_, named)| named));
        })?;
        let signals = signals(&run, &account);
        let worries = signals.iter().filter(|signal| account.parent.is_some() && signal.kind.is_worry());
        Ok(Self {
            title: Source::of(db, session)?.and_then(|source| source.label).or(run.title().map(String::from)),
            cwd: run.root.to_string_lossy().into(),
            files,
            own_files,
            named,
            unseen: Unseen::of(&run, db.branch(session, MAIN)?.inherited()),
            signals: signals.len(),
            worries: worries.map(|signal| (signal.kind, signal.text.clone())).collect(),
            is_verified: run.acts.iter().any(|act| act.has_passed_check())
                && signals.iter().all(|signal| signal.kind != SignalKind::Unverified),
            account,
        })
    }
}

/// With theirs, each after the one that started it.
pub fn subagents_of(store: &Store, own: &Account) -> Result<Vec<Digest>> {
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

pub fn digest_of(store: &Store, session: &str) -> Result<Option<Digest>> {
    Head::of(store, session)?.map(|head| derived::of(store, &head)).transpose()
}

/// What these steps of a session spent, with the subagents that they started.
pub fn spent_on(store: &Store, session: &str, steps: &[Checkpoint]) -> Result<Spent> {
    let own = digest_of(store, session)?.unwrap_or_default().account;
    let subagents = subagents_of(store, &own)?.into_iter().map(|digest| digest.account);
    let accounts = Vec::from_iter([own].into_iter().chain(subagents));
    let places: HashSet<_> = steps.iter().map(|step| (&*step.branch, step.index)).collect();
    let mut spent = Spent::default();
    for entry in &Ledger::of(&accounts).entries {
        if places.contains(&(entry.root.name(entry.charge.branch), entry.charge.step as usize)) {
            spent.add(entry, entry.charge.usage);
        }
    }
    Ok(spent)
}
