//! Where a pi conversation can be forked, and what to tell pi there.

use crate::agents::{Message, Role};
use crate::store::{CheckpointId, Reader};
use crate::value::{Json, Value};
use crate::whatif::Scenario;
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
    let all = messages(&db.state(original)?);
    let later = all.get(messages(&state).len()..).unwrap_or_default();
    let next = later.iter().filter_map(parsed).find(|message| !matches!(message.role, Role::Other(_)));
    // A scenario made through the library stands wherever its caller put it.
    let is_cut_off = next.as_ref().is_some_and(|next| next.role == Role::ToolResult);
    if is_cut_off || is_prompt(&added_by(db, scenario.fork)?) && scenario.replaces.is_none() {
        let (name, number) = (&scenario.name, scenario.fork.index() + 1);
        bail!(
            InvalidState,
            "Scenario {name} forks inside a turn, where pi cannot go on",
            hint = "Use a new name with --from {number}"
        );
    }
    let text_of = |value: &Value| value.as_str().map_or_else(|| value.plain_json().into_owned(), Into::into);
    let repeated = || next.filter(|next| next.role == Role::User).map(|prompt| prompt_text(&prompt.json));
    let prompt = scenario.alternatives.decision.as_ref().map(text_of).or_else(repeated).unwrap_or(GO_ON.into());
    if prompt.trim().is_empty() {
        bail!(InvalidArgument, "pi needs an instruction that is not empty", hint = "Give one with --decision");
    }
    let model = |message: &Value| {
        Some(format!("{}/{}", message.field("provider")?.as_str()?, message.field("model")?.as_str()?))
    };
    Ok(Opening { prompt, original_model: later.iter().find_map(model) })
}

fn messages(state: &Value) -> Vec<Value> {
    state.field("messages").unwrap_or_default().items().into_owned()
}

fn parsed(message: &Value) -> Option<Message> {
    Json::parse(&message.json()).and_then(Message::parse).ok()
}

fn is_prompt(message: &Option<Message>) -> bool {
    message.as_ref().is_some_and(|message| message.role == Role::User)
}

/// A restore or a snapshot adds no message.
fn added_by(db: &Reader, id: CheckpointId) -> Result<Option<Message>> {
    let before = db.checkpoint(id)?.parent_id.map(|parent| db.state(parent)).transpose()?.unwrap_or_default();
    Ok(messages(&db.state(id)?).get(messages(&before).len()).and_then(parsed))
}

fn prompt_text(message: &Value) -> String {
    let content = message.field("content").unwrap_or_default();
    let blocks = content.items().iter().filter_map(|block| block.field("text")).collect::<Vec<_>>();
    blocks.iter().chain([&content]).filter_map(Value::as_str).collect::<Vec<_>>().join("\n")
}
