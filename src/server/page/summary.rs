//! A run on one page, and what its model was given at a step.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::files::{FileView, MOST_FILES};
use super::{OnBranch, Viewer};
use crate::ops::files::{self, ComparedFiles, Comparison};
use crate::ops::summary as ops;
use crate::questions::context::{Share, Source as Given};
use crate::questions::derived::{self, Head};
use crate::questions::summary::{ChangedFile, Turn};
use crate::questions::{self, Closer, Digest, Signal, Spent};
use crate::record::Source;
use crate::view::files::{suspects_note, unseen_note};
use crate::view::format::{count, counted, duration, local_minute};
use crate::view::spending::{cost, tokens};
use crate::view::summary::notes;
use crate::{Code, Result};

const MOST_SIGNALS: usize = 200;
const MOST_BARS: usize = 1000;
const LARGEST_MESSAGES: usize = 20;
const LAST_MESSAGES: usize = 2000;

#[derive(Deserialize)]
pub struct OfFile {
    session: String,
    branch: String,
    path: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OfReply {
    session: String,
    branch: String,
    step: usize,
    is_in_order: bool,
}

#[derive(Serialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    title: String,
    origin: Option<Origin>,
    facts: Vec<(&'static str, String)>,
    notes: Vec<String>,
    signals: Vec<SignalRow>,
    omitted_signals: usize,
    /// Where each signal ends, the omitted ones too.
    signal_steps: BTreeSet<usize>,
    edit_steps: BTreeSet<usize>,
    turns: Vec<TurnRow>,
    turn_bars: Vec<Bar>,
    step_bars: Vec<Bar>,
    pub(super) files: Vec<ChangedFile>,
    omitted_files: usize,
}

#[derive(Serialize, TS)]
struct SignalRow {
    #[serde(flatten)]
    signal: Signal,
    /// The session whose steps its text names, if that is not this one.
    subagent: Option<String>,
}

/// The session that started this one, or that it was forked from.
#[derive(Serialize, TS)]
struct Origin {
    session: String,
    title: String,
}

#[derive(Serialize, TS)]
#[serde(rename_all = "camelCase")]
struct TurnRow {
    from: usize,
    prompt: String,
    work: String,
    has_failures: bool,
    duration: String,
    cost: String,
}

#[derive(Serialize, TS)]
struct Bar {
    /// Along the chart: a step or a turn.
    place: usize,
    step: usize,
    /// From 0 to 1.
    height: f32,
    amount: String,
    text: String,
}

#[derive(Serialize, TS)]
pub struct Context {
    reply: usize,
    model: Option<String>,
    tokens: Option<u64>,
    window: Option<u64>,
    shares: Vec<Share>,
    messages: usize,
    /// The largest of the messages, or the last.
    sources: Vec<Given>,
}

impl Viewer {
    pub fn summary(&self, OnBranch { session, branch }: OnBranch) -> Result<Summary> {
        let summary = ops::summary(&self.scope, &self.timeline(&session, &branch)?)?;
        let (facts, mut notes, origin) = (facts(&summary), notes(&summary), self.origin_of(&session)?);
        notes.extend(suspects_note(&summary.suspects).into_iter().chain(unseen_note(&summary.unseen_command)));
        let questions::Summary { title, agent, turns, files, signals, costs, .. } = summary;
        let turn_costs = turns.iter().enumerate().map(|(place, turn)| (place, turn.from, &turn.spent));
        Ok(Summary {
            title: agent.and(title).unwrap_or(session),
            origin,
            facts,
            notes,
            omitted_signals: signals.len().saturating_sub(MOST_SIGNALS),
            signal_steps: signals.iter().map(|signal| signal.to).collect(),
            signals: signals.into_iter().take(MOST_SIGNALS).map(SignalRow::of).collect(),
            turn_bars: bars(turn_costs.collect(), |place| turns[place].prompt.clone().unwrap_or_default()),
            step_bars: bars(costs.iter().map(|(step, spent)| (*step, *step, spent)).collect(), |step| {
                tokens(&costs[&step].usage)
            }),
            edit_steps: summary.edit_steps,
            turns: turns.iter().map(TurnRow::of).collect(),
            omitted_files: files.len().saturating_sub(MOST_FILES),
            files: files.into_iter().take(MOST_FILES).collect(),
        })
    }

    /// What the whole run did to one file.
    pub fn changed_file(&self, OfFile { session, branch, path }: OfFile) -> Result<FileView> {
        let whole = ops::whole_run(&self.timeline(&session, &branch)?)?;
        let compare = |whole: Comparison| files::diff_files(&self.scope(Some(session)), &whole, 0);
        match whole.map(compare).transpose()? {
            Some(ComparedFiles::Changed { rest, .. }) if rest.iter().any(|change| change.path.as_str() == path) => {
                self.diff_among(rest, &path)
            }
            _ => Ok(FileView::Note { text: "Its contents were not saved. The conversation has each edit".into() }),
        }
    }

    /// `None` before the first reply.
    pub fn context(&self, OfReply { session, branch, step, is_in_order }: OfReply) -> Result<Option<Context>> {
        let timeline = self.timeline_at(&session, &branch, step)?;
        let questions::Context { index, model, tokens, window, shares, mut sources, .. } = match ops::context(&timeline)
        {
            Err(error) if error.code == Code::NotFound => return Ok(None),
            context => context?,
        };
        let messages = sources.len();
        if is_in_order {
            sources.drain(..messages.saturating_sub(LAST_MESSAGES));
        } else {
            sources.sort_by_key(|source| Reverse(source.tokens));
            sources.truncate(LARGEST_MESSAGES);
        }
        Ok(Some(Context { reply: index, model, tokens, window, shares, messages, sources }))
    }

    fn origin_of(&self, session: &str) -> Result<Option<Origin>> {
        let (lead, session) = match self.store().read(|db| Source::of(db, session))? {
            Some(Source { parent: Some(parent), .. }) => ("", parent),
            Some(Source { forked_from: Some(original), .. }) => ("Fork of ", original),
            _ => return Ok(None),
        };
        let Some(head) = Head::of(self.store(), &session)? else { return Ok(None) };
        let title = derived::of::<Digest>(self.store(), &head)?.title;
        Ok(Some(Origin { title: format!("{lead}{}", title.as_ref().unwrap_or(&session)), session }))
    }
}

fn facts(summary: &questions::Summary) -> Vec<(&'static str, String)> {
    let questions::Summary { agent, steps, started_at, ended_at, turns, spent, subagents, .. } = summary;
    let is_spent = spent.usage.cost.is_some() || !spent.unpriced.is_empty();
    let working: i64 = turns.iter().map(|turn| turn.duration).sum();
    let facts = [
        ("Agent", agent.clone()),
        ("Started", Some(local_minute(*started_at))),
        ("Lasted", Some(duration(ended_at.millis_since(*started_at) as f64))),
        ("At work", (turns.len() > 1).then(|| duration(working as f64))),
        ("Steps", Some(count(*steps))),
        ("Subagents", (*subagents > 0).then(|| count(*subagents))),
        ("Cost", is_spent.then(|| cost(spent))),
        ("Usage", is_spent.then(|| tokens(&spent.usage))),
    ];
    facts.into_iter().filter_map(|(label, text)| Some((label, text?))).collect()
}

impl SignalRow {
    fn of(signal: Signal) -> Self {
        let subagent = if let Closer::Session(session) = &signal.closer { Some(session.clone()) } else { None };
        Self { signal, subagent }
    }
}

impl TurnRow {
    fn of(Turn { from, prompt, duration: millis, calls, failed_calls, files, spent, .. }: &Turn) -> Self {
        let work = [
            (*calls > 0).then(|| counted(*calls, "call")),
            (*failed_calls > 0).then(|| format!("{} failed", count(*failed_calls))),
            (!files.is_empty()).then(|| counted(files.len(), "file")),
        ];
        Self {
            from: *from,
            prompt: prompt.clone().unwrap_or_else(|| "(no prompt recorded)".into()),
            work: work.into_iter().flatten().join(" · "),
            has_failures: *failed_calls > 0,
            duration: duration(*millis as f64),
            cost: cost(spent),
        }
    }
}

/// Each item is a place, a step and what was spent there. Of too many neighbours, the costliest stands for all.
fn bars(mut items: Vec<(usize, usize, &Spent)>, about: impl Fn(usize) -> String) -> Vec<Bar> {
    let dollars = |(_, _, spent): &(usize, usize, &Spent)| spent.usage.cost.unwrap_or(0.0);
    items.retain(|item| dollars(item) > 0.0);
    let peak = items.iter().map(dollars).fold(0.0, f64::max);
    let groups = items.chunks(items.len().div_ceil(MOST_BARS).max(1));
    let costliest = groups.filter_map(|group| group.iter().max_by(|a, b| dollars(a).total_cmp(&dollars(b))));
    let bar = |item @ &(place, step, spent): &(usize, usize, &Spent)| Bar {
        place,
        step,
        height: (dollars(item) / peak) as f32,
        amount: cost(spent),
        text: format!("#{} · {} · {}", step + 1, cost(spent), about(place)),
    };
    costliest.map(bar).collect()
}
