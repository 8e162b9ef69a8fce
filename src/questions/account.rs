//! What one session spent, a reply at a time, on all its branches. [`super::stats`] adds accounts up.

use foldhash::{HashMap, HashMapExt};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::reading::Reading;
use super::run::{Run, WORTH_SHARING};
use crate::Result;
use crate::conversation::{Message, Model, Role, Usage};
use crate::record::Source;
use crate::store::{Branch, Origin, Reader, Store};
use crate::time::Time;

/// Sums of prices differ by this much from adding them in another order.
const ROUNDING: f64 = 1e-7;
/// A total that is this many times less than the replies' list prices does not cover them all.
const MOST_DISCOUNT: f64 = 2.0;

/// An index in [`Account::names`].
type Name = u32;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Account {
    pub session: String,
    /// The session that started it.
    pub parent: Option<String>,
    /// Whoever adds up several projects fills it in.
    pub project: String,
    pub(super) charges: Vec<Charge>,
    pub(super) bills: Vec<Bill>,
    pub(super) turns: Vec<Prompt>,
    pub(super) links: Vec<Link>,
    names: Vec<String>,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Charge {
    /// The same in every copy of the reply.
    pub id: u64,
    pub millis: i64,
    pub step: u32,
    pub branch: Name,
    pub turn: Option<u32>,
    /// Its branch, if that is a what-if. Those run side by side, and each is billed by itself.
    pub scenario: Option<Name>,
    pub model: Name,
    /// Those that it called, a line each.
    pub tools: Name,
    pub usage: Usage,
    pub basis: Basis,
    /// It lies in the steps that a fork shares with another session.
    pub is_inherited: bool,
}

/// Where a cost comes from.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Basis {
    Agent,
    Estimate,
    #[default]
    Unpriced,
}

/// What an agent that does not price each reply says that a stretch of time cost, its subagents included.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Bill {
    pub since: i64,
    /// Without tokens, at the stretch's end.
    pub charge: Charge,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Prompt {
    pub step: usize,
    pub branch: Name,
    pub text: Option<String>,
}

/// A step that started a subagent or heard from it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Link {
    pub session: String,
    /// Without tokens.
    pub at: Charge,
}

impl Charge {
    pub fn cost(&self) -> Option<f64> {
        (self.basis != Basis::Unpriced).then_some(self.usage.cost)
    }
}

impl Account {
    /// `main` is that branch, if the caller has read it whole. `visit` sees each branch's own steps.
    pub fn of(
        store: &Store,
        db: &Reader,
        session: &str,
        main: Option<&Run>,
        mut visit: impl FnMut(&Branch, &Run),
    ) -> Result<Self> {
        let parent = Source::of(db, session)?.and_then(|source| source.parent);
        let account = Self { session: session.into(), parent, ..Self::default() };
        let mut books = Books { account, names: HashMap::new(), totals: Vec::new() };
        for branch in db.branches(session)? {
            let lineage = db.lineage_to_end(&branch)?;
            let mut enter = |run: &Run| {
                visit(&branch, run);
                books.enter(run, &branch, lineage.inherited());
            };
            match main {
                Some(run) if branch.origin == Origin::Root => enter(run),
                _ => {
                    let reading = Reading::of(db, &lineage, branch.start()..usize::MAX)?;
                    enter(&Run::of(store, db, &reading)?);
                }
            }
        }
        Ok(books.close())
    }

    /// The sessions of its subagents, some more than once.
    pub fn linked(&self) -> impl Iterator<Item = &str> {
        self.links.iter().map(|link| &*link.session)
    }

    pub(super) fn name(&self, name: Name) -> &str {
        self.names.get(name as usize).map_or("", String::as_str)
    }
}

/// An account that is being written.
struct Books {
    account: Account,
    names: HashMap<String, Name>,
    /// Each total that the agent gave, and that of the branch before it.
    totals: Vec<(Charge, f64)>,
}

impl Books {
    fn enter(&mut self, run: &Run, branch: &Branch, inherited: usize) {
        let (reading, start) = (run.reading, branch.start());
        let (name, none) = (self.name(&branch.name), self.name(""));
        let parent = self.name(branch.parent.as_deref().unwrap_or_default());
        let turns = &mut self.account.turns;
        let open_turn = turns.iter().rposition(|turn| turn.step < start && turn.branch == parent);
        let first_turn = turns.len();
        let prompts =
            run.turns.iter().map(|turn| Prompt { step: *turn.steps.start(), branch: name, text: turn.prompt.clone() });
        turns.extend(prompts);
        let blank = |step: usize| {
            let millis = reading.step(step).created_at.millis();
            let own_turn = run.turn_at(step).filter(|turn| run.turns[*turn].prompt.is_some() || open_turn.is_none());
            Charge {
                id: xxh3_64(&[millis.to_le_bytes(), (step as i64).to_le_bytes()].concat()),
                millis,
                step: step as u32,
                branch: name,
                turn: own_turn.map(|turn| first_turn + turn).or(open_turn).map(|turn| turn as u32),
                scenario: (branch.origin == Origin::Scenario).then_some(name),
                model: none,
                tools: none,
                is_inherited: step < inherited,
                ..Charge::default()
            }
        };
        let links = reading.steps.iter().flat_map(|step| step.meta.links().iter().map(|session| (step.index, session)));
        self.account.links.extend(links.map(|(step, session)| Link { session: session.clone(), at: blank(step) }));

        // What the recorder counted beside the replies, such as a compaction, or a stream's late count of output.
        let mut beside = HashMap::new();
        for [(_, before), (step, after)] in reading.totals.array_windows() {
            let told = run.messages_in(&(*step..=*step)).iter().fold(*before, |sum, (_, it)| sum + it.usage());
            let more = *after - told;
            if more.cost > ROUNDING {
                self.totals.push((
                    Charge { usage: Usage { cost: after.cost, ..Usage::default() }, ..blank(*step) },
                    told.cost,
                ));
            }
            beside.extend((more.tokens() > 0).then_some((*step, Usage { cost: 0.0, ..more })));
        }
        let mut last_named = None;
        let mut spenders = Vec::new();
        for (step, message) in &run.messages {
            last_named = message.model().map(|_| message).or(last_named);
            let more = if beside.is_empty() { None } else { beside.remove(step) };
            if message.role == Role::Assistant || more.is_some() {
                spenders.push((*step, message, more.unwrap_or_default(), last_named.unwrap_or(message)));
            }
        }
        let priced = spenders.par_iter().with_min_len(WORTH_SHARING).filter_map(|(step, message, more, named)| {
            let charge = price(message, *more, named, blank(*step))?;
            let mut tools: Vec<_> = message.calls().map(|call| &*call.name).collect();
            tools.sort_unstable();
            Some((charge, named.model().unwrap_or_default(), tools.join("\n")))
        });
        for (charge, model, tools) in priced.collect::<Vec<_>>() {
            let (model, tools) = (self.name(&model), self.name(&tools));
            self.account.charges.push(Charge { model, tools, ..charge });
        }
    }

    fn name(&mut self, text: &str) -> Name {
        if let Some(name) = self.names.get(text) {
            return *name;
        }
        self.account.names.push(text.into());
        *self.names.entry(text.into()).or_insert(self.account.names.len() as Name - 1)
    }

    /// A total counts on from the last one, even where the person has gone back to before that.
    fn close(mut self) -> Account {
        self.account.charges.sort_by_key(|charge| charge.millis);
        self.totals.sort_by_key(|(total, _)| total.millis);
        let mut latest = HashMap::<_, Charge>::new();
        for (total, before) in self.totals {
            let earlier = latest.insert(total.scenario, total);
            let counted = earlier.map(|it| it.usage.cost).filter(|cost| *cost < total.usage.cost).unwrap_or(0.0);
            let usage = Usage { cost: total.usage.cost - before.max(counted), ..Usage::default() };
            let charge = Charge { id: !total.id, usage, basis: Basis::Agent, ..total };
            let since = start_of_bill(&self.account.charges, &charge, earlier.map_or(i64::MIN, |it| it.millis));
            self.account.bills.push(Bill { since, charge });
        }
        self.account
    }
}

/// `named` is the latest message that names its model. `None` if it spent nothing.
fn price(message: &Message, more: Usage, named: &Message, blank: Charge) -> Option<Charge> {
    let mut usage = message.usage() + more;
    if usage == Usage::default() {
        return None;
    }
    let mut basis = Basis::Agent;
    if usage.cost == 0.0 {
        let time = Time::from_millis(blank.millis)?;
        let estimate = named.model().and_then(|name| {
            Model { name: &name, provider: named.provider().as_deref() }.price(usage, message.long_cache_writes(), time)
        });
        (usage.cost, basis) = estimate.map_or((0.0, Basis::Unpriced), |cost| (cost, Basis::Estimate));
    }
    let (told, asked_at) = (message.fingerprint(), message.time().map_or(0, Time::millis));
    let id = told.identity
        ^ xxh3_64_with_seed(&asked_at.to_le_bytes(), usage.prompt_tokens())
        ^ if told.is_unique { 0 } else { blank.id };
    Some(Charge { id, usage, basis, ..blank })
}

/// A total leaves out the turns before a fork, and those of a run that ended without giving one.
fn start_of_bill(charges: &[Charge], bill: &Charge, last_bill: i64) -> i64 {
    let stretch =
        charges.partition_point(|it| it.millis <= last_bill)..charges.partition_point(|it| it.millis <= bill.millis);
    let mut listed = 0.0;
    for charge in charges[stretch].iter().rev().filter(|it| it.scenario == bill.scenario && it.basis != Basis::Agent) {
        listed += charge.usage.cost;
        if charge.is_inherited != bill.is_inherited {
            return charge.millis;
        }
        if charge.turn != bill.turn && listed > bill.usage.cost * MOST_DISCOUNT {
            return charges.iter().rfind(|it| it.turn == charge.turn).map_or(charge.millis, |last| last.millis);
        }
    }
    last_bill
}
