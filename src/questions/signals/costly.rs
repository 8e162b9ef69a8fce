//! Replies that cost far more than the run's usual one, gathered by cause.

use std::collections::BTreeMap;

use super::{Closer, Signal, SignalKind};
use crate::conversation::Usage;
use crate::questions::Account;
use crate::questions::account::Charge;
use crate::questions::run::Run;

const FEWEST_REPLIES: usize = 4;
const TIMES_USUAL: f64 = 5.0;
/// Below these nobody minds.
const LEAST_DOLLARS: f64 = 0.1;
const LEAST_TOKENS: f64 = 30_000.0;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Cause {
    CacheMissed,
    Grown,
    Output,
}

pub fn costly(run: &Run, account: &Account) -> Vec<Signal> {
    let is_on_branch = |charge: &&Charge| {
        run.reading.steps.get(charge.step as usize).is_some_and(|step| *step.branch == *account.name(charge.branch))
    };
    let replies: Vec<_> =
        account.charges.iter().filter(is_on_branch).filter(|it| it.usage.prompt_tokens() > 0).collect();
    if replies.len() < FEWEST_REPLIES {
        return Vec::new();
    }
    let is_priced = replies.iter().all(|reply| reply.cost().is_some());
    let size = |reply: &Charge| {
        if is_priced { reply.usage.cost } else { (reply.usage.tokens() - reply.usage.cache_read) as f64 }
    };
    let mut sizes: Vec<_> = replies.iter().map(|reply| size(reply)).collect();
    let (total, middle) = (sizes.iter().sum::<f64>(), sizes.len() / 2);
    let usual = *sizes.select_nth_unstable_by(middle, f64::total_cmp).1;
    let least = (usual * TIMES_USUAL).max(if is_priced { LEAST_DOLLARS } else { LEAST_TOKENS });

    // The first reply always pays for the system prompt.
    let mut by_cause = BTreeMap::<_, Vec<&Charge>>::new();
    for [before, reply] in replies.array_windows().filter(|[_, reply]| size(reply) >= least) {
        by_cause.entry(Cause::of(before.usage, reply.usage)).or_default().push(reply);
    }
    let amount = |size: f64| if is_priced { format!("${size:.2}") } else { format!("{size:.0} new tokens") };
    let signal = |(cause, replies): (Cause, Vec<&Charge>)| {
        let most = *replies.iter().max_by(|a, b| size(a).total_cmp(&size(b)))?;
        let (step, sum) = (most.step as usize, replies.iter().map(|reply| size(reply)).sum::<f64>());
        let (why, closer) = match cause {
            Cause::CacheMissed => ("the context was no longer in the provider's cache", Closer::Context(step)),
            Cause::Grown => ("much had just been added to the context", Closer::Context(step)),
            Cause::Output => ("the model wrote a lot", Closer::Step(step)),
        };
        let times =
            format!("{}, {:.0} times the usual reply", amount(size(most)), size(most) / usual.max(f64::EPSILON));
        let text = match replies.len() {
            1 => format!("This reply took {times}: {why}"),
            count => {
                format!("{count} replies took {} of {}: {why}. The largest was {times}", amount(sum), amount(total))
            }
        };
        let steps = replies.iter().map(|reply| reply.step as usize).collect();
        let weight = (sum / total * 1000.0) as usize;
        Some(Signal { from: step, to: step, closer, weight, ..Signal::new(SignalKind::Costly, steps, text) })
    };
    by_cause.into_iter().filter_map(signal).collect()
}

impl Cause {
    fn of(before: Usage, reply: Usage) -> Self {
        // Providers charge about five times as much for output.
        let fresh = reply.prompt_tokens() - reply.cache_read;
        let added = reply.prompt_tokens().saturating_sub(before.prompt_tokens());
        if reply.output.saturating_mul(5) > fresh {
            Self::Output
        } else if added < fresh / 2 && before.cache_read.saturating_add(before.cache_write) > 0 {
            Self::CacheMissed
        } else {
            Self::Grown
        }
    }
}
