//! Where a pi conversation can be forked, and what to tell pi there.

use crate::conversation::{Item, Role, messages_in};
use crate::store::Reader;
use crate::value::Value;
use crate::whatif::Scenario;
use crate::whatif::turns::added_by;
use crate::{Result, bail};

/// pi runs only when told something.
const GO_ON: &str = "Continue.";

/// How a fork starts.
pub(super) struct Opening {
    pub prompt: String,
    /// As `provider/id`: the model that really answered next.
    pub original_model: Option<String>,
}

/// With no decision of its own, a scenario repeats the prompt that really followed, if one did.
pub(super) fn opening(db: &Reader, scenario: &Scenario) -> Result<Opening> {
    let state = db.state(scenario.fork)?;
    let original = db.lineage(&scenario.session_id, &scenario.source_branch)?.head().unwrap_or(scenario.fork);
    let all = messages_in(&db.state(original)?);
    let later = all.get(messages_in(&state).len()..).unwrap_or_default();
    let next = later
        .iter()
        .filter_map(Item::stored)
        .find(|it| matches!(it.message().role, Role::User | Role::Assistant | Role::ToolResult));
    // A scenario made through the library stands wherever its caller put it.
    let is_cut_off = next.as_ref().is_some_and(|next| next.message().role == Role::ToolResult);
    if is_cut_off
        || added_by(db, scenario.fork)?.is_some_and(|it| it.message().role == Role::User) && scenario.replaces.is_none()
    {
        let (name, number) = (&scenario.name, scenario.fork.index() + 1);
        bail!(
            InvalidState,
            "Scenario {name} forks inside a turn, where pi cannot go on",
            hint = "Use a new name with --from {number}"
        );
    }
    let text_of = |value: &Value| value.as_str().map_or_else(|| value.plain_json().into_owned(), Into::into);
    let repeated = || next.filter(|next| next.message().role == Role::User).map(|prompt| prompt.message().text());
    let prompt = scenario.alternatives.decision.as_ref().map(text_of).or_else(repeated).unwrap_or(GO_ON.into());
    if prompt.trim().is_empty() {
        bail!(InvalidArgument, "pi needs an instruction that is not empty", hint = "Give one with --decision");
    }
    let model = |message: &Value| {
        Some(format!("{}/{}", message.field("provider")?.as_str()?, message.field("model")?.as_str()?))
    };
    Ok(Opening { prompt, original_model: later.iter().find_map(model) })
}
