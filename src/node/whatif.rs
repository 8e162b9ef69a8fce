//! What `WhatIfAnalyzer` calls.

use std::sync::Arc;

use napi::Env;
use napi_derive::napi;
use parking_lot::Mutex;
use serde::Deserialize;

use super::timeline::NativeTimeline;
use super::{Promised, in_turn, promise, wire};
use crate::Result;
use crate::contain_panic;
use crate::store::Store;
use crate::timeline::Timeline;
use crate::value::{from_json, to_json};
use crate::whatif::{Alternatives, ListComparison, Run, Scenario, WhatIf};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct WhatIfOptions {
    enabled: Option<bool>,
    max_scenarios: Option<usize>,
    auto_compare: Option<bool>,
}

#[napi]
impl NativeTimeline {
    /// A copy that stays on this session whatever the cursor does next, with the analyzer's options applied.
    #[napi(catch_unwind)]
    pub fn for_what_if(&self, options: String) -> Result<NativeTimeline> {
        let WhatIfOptions { enabled, max_scenarios, auto_compare } = from_json(&options)?;
        let mut timeline: Timeline = self.0.clone();
        let config = &mut timeline.config.what_if;
        config.enabled = enabled.unwrap_or(config.enabled);
        config.max_scenarios = max_scenarios.or(config.max_scenarios);
        config.auto_compare = auto_compare.unwrap_or(config.auto_compare);
        Ok(Self(timeline))
    }

    #[napi(catch_unwind)]
    pub fn create_scenario(&self, name: String, from: Option<String>, alternatives: String) -> Result<String> {
        let from = from.map(|given| self.0.check_position(&wire(&given)?)).transpose()?;
        Ok(shown(&self.what_if().create(&name, from, from_json(&alternatives)?)?))
    }

    #[napi(catch_unwind)]
    pub fn scenario(&self, key: String) -> Result<String> {
        Ok(shown(&self.what_if().get(&key)?))
    }

    #[napi(catch_unwind)]
    pub fn scenarios(&self) -> Result<Vec<String>> {
        Ok(self.what_if().list()?.iter().map(shown).collect())
    }

    #[napi(catch_unwind)]
    pub fn start_scenario(&self, id: String) -> Result<NativeRun> {
        let run = self.what_if().start(&self.what_if().get(&id)?)?;
        Ok(NativeRun { store: self.0.store.clone(), run: Arc::new(Mutex::new(run)) })
    }

    #[napi(catch_unwind)]
    pub fn auto_compare(&self, id: String) -> Result<String> {
        let mut scenario = self.what_if().get(&id)?;
        self.what_if().auto_compare(&mut scenario)?;
        Ok(shown(&scenario))
    }

    #[napi(catch_unwind)]
    pub fn compared_checkpoints(&self, first: String, second: String) -> Result<String> {
        self.locate(self.what_if().compared_checkpoints(&first, &second)?)
    }

    #[napi(catch_unwind)]
    pub fn compare(&self, first: String, second: String) -> Result<String> {
        Ok(to_json(&self.what_if().compare(&first, &second)?))
    }

    fn what_if(&self) -> WhatIf<'_> {
        WhatIf { timeline: &self.0 }
    }
}

#[napi]
pub struct NativeRun {
    store: Store,
    run: Arc<Mutex<Run>>,
}

#[napi]
impl NativeRun {
    #[napi(catch_unwind)]
    pub fn scenario(&self) -> String {
        shown(&self.run.lock().scenario)
    }

    #[napi(catch_unwind)]
    pub fn has_files(&self) -> Result<bool> {
        self.run.lock().has_files()
    }

    /// Resolves to the scratch copy's folder.
    #[napi(catch_unwind)]
    pub fn enter_copy<'env>(&self, env: &'env Env) -> Result<Promised<'env>> {
        let ((settle, promise), run) = (promise(env)?, self.run.clone());
        std::thread::spawn(move || settle(contain_panic(|| run.lock().enter_copy())));
        Ok(promise)
    }

    /// It waits its turn, since a save that nobody awaited may still need the copy. Resolves to a warning or null.
    #[napi(catch_unwind)]
    pub fn leave_copy<'env>(&self, env: &'env Env) -> Result<Promised<'env>> {
        let run = self.run.clone();
        in_turn(env, &self.store, move |_| run.lock().leave_copy())
    }

    #[napi(catch_unwind)]
    pub fn complete(&self, results: String) -> Result<()> {
        self.run.lock().finish(Ok(wire(&results)?))
    }

    #[napi(catch_unwind)]
    pub fn fail(&self, message: String) -> Result<()> {
        self.run.lock().finish(Err(message))
    }

    /// For a process that exits in the middle of a run.
    #[napi(catch_unwind)]
    pub fn abandon(&self) {
        self.store.flush();
        self.run.lock().abandon();
    }
}

fn shown(scenario: &Scenario) -> String {
    to_json(&scenario.public())
}

#[napi(catch_unwind)]
pub fn apply_alternatives(state: String, alternatives: String, original: String) -> Result<String> {
    Ok(from_json::<Alternatives>(&alternatives)?.apply(&wire(&state)?, &wire(&original)?)?.json().into_owned())
}

#[napi(catch_unwind)]
pub fn compare_lists(first: String, second: String) -> Result<String> {
    Ok(to_json(&ListComparison::of_values(&wire(&first)?, &wire(&second)?)))
}
