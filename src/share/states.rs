//! Redacts a run of states for the cost of their patches. A redacted state has the same shape, so the same paths.

use crate::Result;
use crate::secrets::{Place, Redactor};
use crate::store::Replayed;
use crate::value::{Edit, Effect, Effort, Json, Kind, Value, diff};

/// How far around an edit in a long string a secret may reach, in UTF-16 units.
const REACH: usize = 4096;

pub(super) fn place_of_state() -> Place {
    Place::default().field("state")
}

pub(super) fn learn(redactor: &mut Redactor, step: &Replayed) {
    for Edit { path, effect } in step.edits {
        let (value, mut place) = follow(step.state, path);
        let new = match *effect {
            Effect::Set { .. } => value,
            Effect::Splice { at, inserted, .. } => slice(&value, at, inserted),
            Effect::Text { .. } if place.holds_bytes => value,
            Effect::Text { at, inserted, .. } => {
                // The string holds its own pieces, and is not joined with others.
                place = Place::default();
                Value::of(&String::from_utf16_lossy(&value.units_in(at.saturating_sub(REACH)..at + inserted + REACH)))
            }
        };
        redactor.learn_json(Json::trusted(&new.json()), place);
    }
}

/// Takes `redacted` from the step's parent to the step, and gives the patch that does so.
pub(super) fn redact(redactor: &Redactor, step: &Replayed, redacted: &mut Value) -> Result<String> {
    let mut all = Vec::new();
    for (number, Edit { path, effect }) in step.edits.iter().enumerate() {
        let (value, place) = follow(step.state, path);
        let clean = |value: &Value| Value::raw(&redactor.json_at(Json::trusted(&value.json()), place));
        let is_alone =
            step.edits.iter().skip(number.saturating_sub(1)).take(3).filter(|it| it.path == *path).count() == 1;
        let edits = match effect {
            Effect::Splice { at, removed, inserted } => {
                let (new, count) =
                    (clean(&slice(&value, *at, *inserted)), removed.items().len() + removed.fields().len());
                let new = Json::trusted(new.unparsed().unwrap_or_default());
                let parts = new.items().into_iter().chain(new.fields().into_iter().flat_map(<[Json; 2]>::from));
                vec![format!("[{path:?},{at},{count}{}]", String::from_iter(parts.flat_map(|part| [",", part.text()])))]
            }
            Effect::Text { at, removed, inserted }
                if is_alone
                    && removed.is_empty()
                    && let Some(edit) =
                        append(redactor, (&value, place), *at, *inserted, &follow(redacted, path).0) =>
            {
                vec![format!("[{path:?},{edit}]")]
            }
            _ => {
                let patch = diff(&follow(redacted, path).0, &clean(&value), Effort::Thorough).into_text();
                Json::trusted(&patch).items().into_iter().map(|edit| moved_to(path, edit)).collect()
            }
        };
        redacted.apply(&format!("[{}]", edits.join(",")))?;
        all.extend(edits);
    }
    Ok(format!("[{}]", all.join(",")))
}

/// The splice for text that was added to the end of a long string, if nothing near it is redacted.
fn append(
    redactor: &Redactor,
    (text, place): (&Value, Place),
    at: usize,
    added: usize,
    redacted: &Value,
) -> Option<String> {
    let (before, near) = (at.min(REACH), text.units_in(at.saturating_sub(REACH)..usize::MAX));
    let length = redacted.unparsed().is_none().then(|| redacted.size() - 2)?;
    let is_at_end =
        near.len() == before + added && redacted.units_in(length.checked_sub(before)?..length) == near[..before];
    let is_clean = redactor.bytes(String::from_utf16_lossy(&near).as_bytes(), place).is_none() && !place.holds_bytes;
    let added = String::from_utf16(near.get(before..)?).ok()?;
    (is_at_end && is_clean).then(|| format!("{length},0,{}", Value::of(&added).json()))
}

/// An edit of a value, as an edit of the state that has it at `path`.
fn moved_to(path: &[usize], edit: Json) -> String {
    let (inner, rest) = edit.text()[2..].split_once(']').unwrap_or_default();
    let positions = path.iter().map(usize::to_string).chain((!inner.is_empty()).then(|| inner.into()));
    format!("[[{}]{rest}", Vec::from_iter(positions).join(","))
}

fn follow(state: &Value, path: &[usize]) -> (Value, Place) {
    path.iter().fold((state.clone(), place_of_state()), |(value, place), &position| {
        match value.fields().get(position) {
            Some(field) => (field.value.clone(), place.field(&field.key.name())),
            None => (value.items().get(position).cloned().unwrap_or_default(), place),
        }
    })
}

/// Those items of an array, or fields of an object.
fn slice(list: &Value, at: usize, count: usize) -> Value {
    if list.kind() == Kind::Array {
        return Value::array(list.items().iter().skip(at).take(count).cloned().collect());
    }
    Value::object(list.fields().iter().skip(at).take(count).map(|field| (field.key.clone(), field.value.clone())))
}
