//! `whatif` and `compare`.

use super::{Context, Status};
use crate::Result;
use crate::value::{Key, Value};
use crate::view::{Line, comparison};
use crate::whatif::{self, Alternatives, ORIGINAL};

#[derive(clap::Args)]
pub struct WhatIf {
    /// The scenario. Its branch is whatif_NAME
    name: String,
    /// The checkpoint to fork from [default: the cursor's]
    #[arg(long, value_name = "N")]
    from: Option<String>,
    /// What to decide instead
    #[arg(long, value_name = "TEXT")]
    decision: Option<String>,
    /// A variable to set. VALUE is read as JSON if it is that, and else as text
    #[arg(long, value_name = "KEY=VALUE", value_parser = input)]
    input: Vec<(Key, Value)>,
}

#[derive(clap::Args)]
pub struct Compare {
    /// A scenario's name or id, or "original". Alone, it is compared with the original
    first: String,
    /// The other side
    second: Option<String>,
}

fn input(text: &str) -> std::result::Result<(Key, Value), &'static str> {
    let (key, value) = text.split_once('=').filter(|(key, _)| !key.is_empty()).ok_or("write it as KEY=VALUE")?;
    Ok((key.into(), Value::parse(value).unwrap_or_else(|_| Value::of(value))))
}

impl WhatIf {
    pub fn run(self, context: &mut Context) -> Result<Status> {
        let timeline = context.timeline()?;
        let timeline = self.from.map_or(Ok(timeline.clone()), |name| timeline.locate(&name))?;
        let inputs = (!self.input.is_empty()).then(|| Value::object(self.input));
        let alternatives = Alternatives { decision: self.decision.as_ref().map(Value::of), inputs, patch: None };
        let scenario = whatif::WhatIf { timeline: &timeline }.create(&self.name, None, alternatives)?;
        context.report(&scenario.public(), |_| {
            vec![Line::plain(format!(
                "Created scenario {} on branch {}, from #{}",
                scenario.name,
                scenario.branch,
                scenario.fork.index() + 1
            ))]
        })
    }
}

impl Compare {
    pub fn run(self, context: &mut Context) -> Result<Status> {
        let (first, second) = self.second.as_deref().map_or((ORIGINAL, &*self.first), |second| (&*self.first, second));
        let compared = whatif::WhatIf { timeline: &context.timeline()? }.compare(first, second)?;
        context.report(&compared, |width| comparison::render(&compared, width))
    }
}
