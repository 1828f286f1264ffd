//! List prices per model: the built-in table, under the user's own `prices.toml`.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::{Result, ensure};
use foldhash::HashMap;
use itertools::Itertools;
use jiff::Timestamp;
use jiff::tz::Offset;
use serde::Deserialize;

use super::Amount;
use base::tokens::model_names::{base_name, canonical};
use base::tokens::{Charge, Service};

#[derive(Debug, Deserialize)]
#[serde(transparent)]
pub struct Prices {
    models: HashMap<String, Rates>,
    /// A hash of the user's own.
    #[serde(skip)]
    pub(crate) revision: u64,
}

/// Dollars per million tokens. Tokens of a kind that has no rate cannot be priced.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Rates {
    input: f64,
    output: f64,
    cache_read: Option<f64>,
    cache_write: Option<f64>,
    cache_write_1h: Option<f64>,
    /// The rates of a whole request whose prompt is longer than the key.
    #[serde(default)]
    above: BTreeMap<u64, Rates>,
    /// Dollars for one web search that the provider runs.
    search: Option<f64>,
    /// The longest prompt that the model takes.
    window: Option<u64>,
    #[serde(default)]
    multipliers: Multipliers,
    off_peak: Option<OffPeak>,
}

/// A discount by the time of a request.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct OffPeak {
    factor: f64,
    /// When it begins and ends, in hours since Monday 00:00 UTC.
    hours: Vec<(u8, u8)>,
}

/// What a request's rates depend on, beside its model and its charge.
#[derive(Clone, Copy)]
pub(super) struct Terms {
    /// The length of its prompt.
    pub prompt: u64,
    pub at: Option<Timestamp>,
}

/// What every rate is multiplied by, for each [`Service`] and for inference within the US.
#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
struct Multipliers {
    fast: Option<f64>,
    priority: Option<f64>,
    ultrafast: Option<f64>,
    flex: Option<f64>,
    batch: Option<f64>,
    us: Option<f64>,
}

/// The price of one request.
pub(super) struct Quote {
    /// Its tokens in the order in which they lie in the prompt, each kind with its rate.
    pub prompt: [(u64, Option<f64>); 4],
    pub output: (u64, Option<f64>),
    /// A surcharge applied whose size is not known, so the rates are the standard ones.
    pub lacks_surcharge: bool,
    /// Dollars for its searches, if their price is known.
    pub fees: Option<f64>,
}

impl Prices {
    pub fn built_in() -> Self {
        Self::parse(include_str!("table.toml")).expect("the built-in prices are valid")
    }

    /// With each model in the user's `prices.toml`, whose text this is, in place of ours.
    pub fn with_own(mut self, text: &str) -> Result<Self> {
        for (model, own) in Self::parse(text)?.models {
            // A discount does not change what a model can hold.
            let window = own.window.or(self.of(&model).and_then(|ours| ours.window));
            self.models.insert(model, Rates { window, ..own });
        }
        Ok(Self { revision: xxhash_rust::xxh3::xxh3_64(text.as_bytes()), ..self })
    }

    fn parse(text: &str) -> Result<Self> {
        let prices: Self = toml::from_str(text)?;
        for (model, rates) in prices.models.iter().sorted_by_key(|(model, _)| *model) {
            ensure!(rates.are_valid(), "a rate of {model} is negative or not a number");
            ensure!(
                rates.above.values().all(Rates::are_for_tokens_alone),
                "`search`, `window`, `multipliers` and `off_peak` of {model} belong to the model, not inside `above`"
            );
        }
        Ok(prices)
    }

    /// The cost in dollars of one request, or `None` where the price is not known.
    pub fn cost(&self, model: &str, charge: &Charge) -> Option<f64> {
        self.cost_at(model, charge, Terms { prompt: charge.prompt(), at: None })
    }

    /// Fails unless a model has a price.
    pub fn require(&self, model: &str) -> Result<()> {
        let names = self.models.keys().filter(|name| name.contains(&model.to_ascii_lowercase()));
        let like = names.sorted().rev().take(3).map(String::as_str).collect::<Vec<_>>().join(", ");
        let hint = if like.is_empty() { like } else { format!(", such as {like}") };
        ensure!(
            self.of(model).is_some(),
            "no price is known for `{model}`; give a model's full id{hint}, or add it to \
             ~/.agent-bench/prices.toml"
        );
        Ok(())
    }

    /// Fails unless a model has a price for reading from its cache and for writing to it.
    pub fn require_cache_rates(&self, model: &str) -> Result<()> {
        self.require(model)?;
        let has_both = |rates: &Rates| rates.cache_read.is_some() && rates.cache_write.is_some();
        ensure!(
            self.of(model).is_some_and(has_both),
            "`{model}` has no price for `cache_read` and `cache_write`; add them to \
             ~/.agent-bench/prices.toml"
        );
        Ok(())
    }

    /// Whether a model is known not to take a prompt of this length.
    pub(super) fn is_too_long(&self, model: &str, prompt: u64) -> bool {
        self.of(model).and_then(|rates| rates.window).is_some_and(|window| prompt > window)
    }

    pub(super) fn cost_at(&self, model: &str, charge: &Charge, terms: Terms) -> Option<f64> {
        let quote = Quote::of(Some(self.of(model)?), charge, terms);
        let mut used =
            quote.prompt.into_iter().chain([quote.output]).filter(|(tokens, _)| *tokens > 0);
        let millionths =
            used.try_fold(0.0, |sum, (tokens, rate)| Some(sum + tokens as f64 * rate?));
        Some(millionths? / 1e6 + quote.fees.unwrap_or(0.0))
    }

    pub(super) fn quote(&self, model: &str, charge: &Charge, terms: Terms) -> Quote {
        Quote::of(self.of(model), charge, terms)
    }

    fn of(&self, model: &str) -> Option<&Rates> {
        let listed = |name: &str| self.models.get(name);
        listed(model).or_else(|| listed(base_name(model))).or_else(|| listed(&canonical(model)))
    }
}

impl Quote {
    fn of(listed: Option<&Rates>, charge: &Charge, Terms { prompt, at }: Terms) -> Self {
        let (factor, lacks_surcharge) = listed.map_or((None, false), |r| r.multipliers.of(charge));
        let off_peak = listed.and_then(|rates| rates.off_peak.as_ref()).zip(at);
        let factor =
            factor.map(|factor| factor * off_peak.map_or(1.0, |(it, at)| it.factor_at(at)));
        let rates = listed
            .map(|rates| rates.above.range(..prompt).next_back().map_or(rates, |(_, tier)| tier));
        let rate = |pick: fn(&Rates) -> Option<f64>| Some(pick(rates?)? * factor?);
        let usage = charge.usage;
        let for_an_hour = charge.cache_write_1h.min(usage.cache_write);
        Quote {
            prompt: [
                (usage.cache_read, rate(|rates| rates.cache_read)),
                (for_an_hour, rate(|rates| rates.cache_write_1h)),
                (usage.cache_write - for_an_hour, rate(|rates| rates.cache_write)),
                (usage.input, rate(|rates| Some(rates.input))),
            ],
            output: (usage.output, rate(|rates| Some(rates.output))),
            lacks_surcharge,
            fees: match charge.searches {
                0 => Some(0.0),
                searches => listed.and_then(|rates| Some(rates.search? * searches as f64)),
            },
        }
    }

    /// Whether it lacks a surcharge or a fee.
    pub(super) fn is_partial(&self) -> bool {
        self.lacks_surcharge || self.fees.is_none()
    }

    /// Where in the prompt each rate holds.
    pub(super) fn bands(&self) -> [(Range<u64>, Option<f64>); 4] {
        let mut end = 0;
        self.prompt.map(|(tokens, rate)| {
            end += tokens;
            (end - tokens..end, rate)
        })
    }

    /// The price of a stretch of the prompt.
    pub(super) fn amount_within(&self, stretch: Range<u64>) -> Amount {
        let overlap = |band: Range<u64>| {
            band.end.min(stretch.end).saturating_sub(band.start.max(stretch.start))
        };
        self.bands().map(|(band, rate)| self.amount((overlap(band), rate))).into_iter().sum()
    }

    pub(super) fn amount(&self, (tokens, rate): (u64, Option<f64>)) -> Amount {
        Amount::at(tokens, rate, self.lacks_surcharge)
    }
}

impl Rates {
    fn are_valid(&self) -> bool {
        let Multipliers { fast, priority, ultrafast, flex, batch, us } = self.multipliers;
        let optional = [self.cache_read, self.cache_write, self.cache_write_1h, self.search];
        let optional = optional.into_iter().chain([fast, priority, ultrafast, flex, batch, us]);
        let mut rates = optional
            .flatten()
            .chain([self.input, self.output])
            .chain(self.off_peak.iter().map(|it| it.factor));
        rates.all(|rate| rate.is_finite() && rate >= 0.0)
            && self.above.values().all(Self::are_valid)
    }

    fn are_for_tokens_alone(&self) -> bool {
        self.search.is_none()
            && self.off_peak.is_none()
            && self.window.is_none()
            && self.multipliers == Multipliers::default()
    }
}

impl OffPeak {
    fn factor_at(&self, at: Timestamp) -> f64 {
        let time = Offset::UTC.to_datetime(at);
        let hour = 24 * time.weekday().to_monday_zero_offset() as u8 + time.hour() as u8;
        if self.hours.iter().any(|&(from, to)| (from..to).contains(&hour)) {
            self.factor
        } else {
            1.0
        }
    }
}

impl Multipliers {
    /// The factor for a request, and whether it lacks a surcharge. Without its surcharge a cost is
    /// still a lower bound. Without its discount it would be too high, so there is no factor.
    fn of(&self, charge: &Charge) -> (Option<f64>, bool) {
        let (discount, surcharge) = match charge.service {
            None => (Some(1.0), Some(1.0)),
            Some(Service::Fast) => (Some(1.0), self.fast),
            Some(Service::Priority) => (Some(1.0), self.priority),
            Some(Service::Ultrafast) => (Some(1.0), self.ultrafast),
            Some(Service::Flex) => (self.flex, Some(1.0)),
            Some(Service::Batch) => (self.batch, Some(1.0)),
        };
        let surcharges = [surcharge, if charge.us_only { self.us } else { Some(1.0) }];
        let known: f64 = surcharges.into_iter().flatten().product();
        (discount.map(|discount| discount * known), surcharges.contains(&None))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use base::tokens::Usage;

    fn charge(input: u64, cache_write: u64, cache_write_1h: u64) -> Charge {
        Charge { cache_write_1h, ..Usage { input, cache_write, ..Usage::default() }.into() }
    }

    #[test]
    fn a_write_for_an_hour_has_its_own_rate() {
        let cost = |hour| Prices::built_in().cost("claude-opus-5-6", &charge(0, 1_000_000, hour));
        assert_eq!([cost(0), cost(500_000), cost(1_000_000)], [Some(5.0), Some(6.5), Some(8.0)]);
    }

    #[test]
    fn a_long_prompt_moves_the_whole_request_to_its_tier() {
        let cost = |input| Prices::built_in().cost("gpt-5.5", &charge(input, 0, 0));
        assert_eq!([cost(272_000), cost(272_001)], [Some(1.36), Some(2.72001)]);
    }

    #[test]
    fn a_snapshot_has_its_models_price_and_a_lookalike_has_none() {
        let prices = Prices::built_in();
        let cost = |model| prices.cost(model, &charge(100_000, 0, 0));
        assert_eq!(cost("claude-haiku-4-5-20251001"), Some(0.1));
        assert_eq!(cost("claude-opus-5-6[1m]"), Some(0.4));
        assert_eq!(cost("gpt-5.5-2026-04-23"), Some(0.5));
        assert_eq!(cost("eu.anthropic.claude-3-5-haiku-20241022-v1:0"), Some(0.08));
        let lookalikes =
            ["claude-opus-5-60", "gpt-5.5-turbo", "gpt-5.5:free", "my-claude-opus-4", "claude", ""];
        assert_eq!(lookalikes.map(cost), [None; 6]);
    }

    #[test]
    fn other_makers_models_have_their_tiers_and_their_hours() {
        let prices = Prices::built_in();
        let cost = |model, prompt, at: &str| {
            prices.cost_at(model, &charge(1_000_000, 0, 0), Terms { prompt, at: at.parse().ok() })
        };
        assert_eq!(
            [200_000, 200_001].map(|it| cost("gemini-3-pro-preview", it, "")),
            [Some(2.0), Some(4.0)]
        );
        assert_eq!(
            [0, 32_001].map(|it| cost("qwen/qwen3-coder-plus", it, "")),
            [Some(1.0), Some(1.8)]
        );
        assert_eq!(
            ["z-ai/GLM-4.7", "MiniMax-M2.5"].map(|it| cost(it, 0, "")),
            [Some(0.6), Some(0.3)]
        );
        // A Monday, and then a Sunday.
        let times = ["2026-12-28T03:59Z", "2026-12-28T04:00Z", "2026-12-27T03:59Z"];
        assert_eq!(
            times.map(|at| cost("deepseek-v4-flash", 0, at)),
            [Some(0.3), Some(0.15), Some(0.15)]
        );
    }

    #[test]
    fn tokens_of_a_kind_with_no_rate_are_not_priced() {
        let prices = Prices::parse("local = { input = 2, output = 3 }").unwrap();
        assert_eq!(prices.cost("local", &charge(1_000_000, 0, 0)), Some(2.0));
        assert_eq!(prices.cost("local", &charge(1_000_000, 1, 0)), None);
    }

    #[test]
    fn an_unknown_surcharge_leaves_a_lower_bound_and_an_unknown_discount_no_price() {
        let prices = "m = { input = 2, output = 3, multipliers = { fast = 6, us = 1.5 } }";
        let prices = Prices::parse(prices).unwrap();
        let price = |service, us_only| {
            let charge = Charge { service, us_only, ..charge(1_000_000, 0, 0) };
            (
                prices.cost("m", &charge),
                prices.quote("m", &charge, Terms { prompt: 0, at: None }).lacks_surcharge,
            )
        };
        assert_eq!(price(Some(Service::Fast), true), (Some(18.0), false));
        assert_eq!(price(Some(Service::Priority), true), (Some(3.0), true));
        assert_eq!(price(Some(Service::Flex), false), (None, false));
    }

    #[test]
    fn a_misspelt_misplaced_or_negative_rate_is_an_error() {
        let error = |more| {
            let text = format!("m = {{ input = 1, output = 1, {more} }}");
            Prices::parse(&text).unwrap_err().to_string()
        };
        assert!(error("cached = 1").contains("cached"));
        assert!(error("cache_read = -1").contains("negative"));
        assert!(error("multipliers.quick = 2").contains("quick"));
        assert!(
            error("above.9 = { input = 1, output = 1, search = 1 }").contains("inside `above`")
        );
    }
}
