//! The first line is a state and the others are patches. Whatever they hold, the state stays JSON, and its diff
//! from the first leads back to it.

use retread::value::{Effort, Json, Value, changes, diff};

pub fn check(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let mut lines = text.lines();
    let Some(first) = lines.next().and_then(|line| Value::parse(line).ok()) else { return };
    let mut state = first.clone();
    lines.for_each(|patch| _ = state.apply(patch));
    assert!(Json::parse(&state.json()).is_ok() && Json::parse(&state.plain_json()).is_ok());
    let _ = (state.outline(), state.describe(), changes(&first, &state));

    // Read anew, since only a hostile patch can repeat a key.
    let Ok(target) = Value::parse(&state.json()) else { return };
    let mut rebuilt = first.clone();
    rebuilt.apply(&diff(&first, &target, Effort::Thorough).into_text()).unwrap();
    assert_eq!(rebuilt, target);
}
