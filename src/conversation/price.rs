//! What a reply cost by the providers' list prices, for agents that do not say.

use genai_prices::{Calculator, PriceCalculation, PriceRequest, UsageKey};

use super::Usage;
use crate::time::Time;

/// A model, as a reply names it.
#[derive(Clone, Copy)]
pub struct Model<'a> {
    pub name: &'a str,
    pub provider: Option<&'a str>,
}

impl Model<'_> {
    /// In dollars, at the rates of that time. `None` for a model that has no listed price.
    pub fn price(self, usage: Usage, long_cache_writes: u64, time: Time) -> Option<f64> {
        let tokens = [
            (UsageKey::INPUT_TOKENS, usage.prompt_tokens()),
            (UsageKey::OUTPUT_TOKENS, usage.output),
            (UsageKey::CACHE_READ_TOKENS, usage.cache_read),
            (UsageKey::CACHE_WRITE_TOKENS, usage.cache_write),
            (UsageKey::CACHE_WRITE_1H_TOKENS, long_cache_writes.min(usage.cache_write)),
        ];
        let found = self.calculate(&tokens.map(|(key, count)| (key, count as f64)).into(), time)?;
        // Some models are listed without a price.
        Some(found.total_price).filter(|price| *price > 0.0)
    }

    /// How many tokens it can be given.
    pub fn window(self) -> Option<u64> {
        let found = self.calculate(&genai_prices::Usage::new(), Time::now())?;
        let provider = Calculator::bundled().providers().find(|provider| provider.id() == found.provider_id)?;
        provider.models().find(|model| model.id() == found.model_id)?.context_window()
    }

    /// A gateway or a subscription has no list of its own, so the model's name alone may tell.
    fn calculate(self, tokens: &genai_prices::Usage, time: Time) -> Option<PriceCalculation> {
        let time = time.system_time();
        let request = || PriceRequest::new(self.name, tokens).with_timestamp(time);
        let by_provider = self.provider.and_then(|id| genai_prices::calculate(&request().with_provider_id(id)).ok());
        by_provider.or_else(|| genai_prices::calculate(&request()).ok())
    }
}
