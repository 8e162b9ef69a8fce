//! What `WhatIfAnalyzer` calls.

use napi::Result;
use napi_derive::napi;
use serde::Deserialize;

use super::timeline::NativeTimeline;
use super::wire;
use crate::timeline::Timeline;
use crate::value::{from_json, to_json};
use crate::whatif::{Alternatives, ListComparison, Scenario, WhatIf};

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
    pub fn start_scenario(&self, id: String) -> Result<String> {
        self.change_scenario(&id, |what_if, scenario| what_if.start(scenario))
    }

    #[napi(catch_unwind)]
    pub fn complete_scenario(&self, id: String, results: String) -> Result<String> {
        self.change_scenario(&id, |what_if, scenario| what_if.finish(scenario, Ok(wire(&results)?)))
    }

    #[napi(catch_unwind)]
    pub fn fail_scenario(&self, id: String, message: String) -> Result<String> {
        self.change_scenario(&id, |what_if, scenario| what_if.finish(scenario, Err(message)))
    }

    #[napi(catch_unwind)]
    pub fn auto_compare(&self, id: String) -> Result<String> {
        self.change_scenario(&id, |what_if, scenario| what_if.auto_compare(scenario))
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

    fn change_scenario(
        &self,
        id: &str,
        change: impl FnOnce(&WhatIf, &mut Scenario) -> crate::Result<()>,
    ) -> Result<String> {
        let mut scenario = self.what_if().get(id)?;
        change(&self.what_if(), &mut scenario)?;
        Ok(shown(&scenario))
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
