//! What a list of tool results would cost if a model had asked for them, one to a turn, in the
//! middle of a session.
//!
//! Take two calls that return 500 and 2,000 tokens, in a context of 30,000. That makes three
//! requests, the last for the answer. Each reads all that came before from the cache, and writes
//! what is new:
//!
//! | request | read   | written        | output |
//! |--------:|-------:|---------------:|-------:|
//! |       1 | 30,000 |              0 |     75 |
//! |       2 | 30,000 | 75 + 12 +   500 |     75 |
//! |       3 | 30,587 | 75 + 12 + 2,000 |     75 |
//!
//! So at a tenth of the input price for a read, one more call costs as much as 2,400 more tokens of
//! result.

use super::timeline::{Segment, SegmentKind, Timeline, Turn};
use super::{Parts, Prices, Statement};
use base::tokens::{Charge, Provider, Usage};

/// What a model writes for a call or a short answer, with no thinking.
const RESPONSE: u64 = 75;
/// What providers bill around each result.
const AROUND_RESULT: u64 = 12;

/// The session that the calls are placed in.
#[derive(Clone, Copy)]
pub struct ModelledSession<'a> {
    pub prices: &'a Prices,
    pub model: &'a str,
    /// The tokens that are in the prompt, and in the cache, before the first call.
    pub context: u64,
}

/// What a method puts into a prompt, in o200k tokens.
pub struct ToolUse {
    pub definitions: u64,
    pub results: Vec<u64>,
}

impl ModelledSession<'_> {
    /// How many tokens the model counts for one of o200k.
    pub fn tokens_per_o200k(&self) -> f64 {
        Provider::of_model(self.model).tokenizer.per_o200k()
    }

    /// `None` if the model lacks a rate.
    pub fn cost(&self, tool: &ToolUse) -> Option<f64> {
        self.charges(tool).map(|charge| self.prices.cost(self.model, &charge)).sum()
    }

    /// The same cost, by what it is for.
    pub fn parts(&self, tool: &ToolUse) -> Parts {
        let first = vec![
            Segment::new(SegmentKind::System, self.context),
            Segment::new(SegmentKind::Definitions, self.counted(tool.definitions)),
        ];
        let later = self.results(tool).map(|result| {
            vec![
                Segment::new(SegmentKind::Output, RESPONSE),
                Segment::new(SegmentKind::Result, result),
            ]
        });
        let turn = |(charge, joined)| Turn { joined, ..Turn::new(self.model, charge) };
        let turns = self.charges(tool).zip([first].into_iter().chain(later)).map(turn);
        let timeline = Timeline { turns: turns.collect(), ..Timeline::default() };
        Statement::of(&timeline, self.prices, |_| true).parts()
    }

    /// What the calls add to every later turn of the session, which reads them from the cache.
    pub fn later_turn(&self, tool: &ToolUse) -> Option<f64> {
        let prompt = self.charges(tool).last()?.prompt();
        let added = Usage { cache_read: prompt - self.context, ..Usage::default() };
        self.prices.cost_at(self.model, &added.into(), super::prices::Terms { prompt, at: None })
    }

    fn charges(&self, tool: &ToolUse) -> impl Iterator<Item = Charge> {
        let mut cached = self.context + self.counted(tool.definitions);
        let added = self.results(tool).map(|result| RESPONSE + result);
        [0].into_iter().chain(added).map(move |cache_write| {
            let cache_read = cached;
            cached += cache_write;
            Usage { input: 0, cache_read, cache_write, output: RESPONSE }.into()
        })
    }

    fn results(&self, tool: &ToolUse) -> impl Iterator<Item = u64> {
        tool.results.iter().map(|tokens| self.counted(*tokens) + AROUND_RESULT)
    }

    fn counted(&self, o200k: u64) -> u64 {
        (o200k as f64 * self.tokens_per_o200k()).round() as u64
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn the_worked_example_costs_what_its_table_says() {
        let prices = Prices::built_in();
        let session = ModelledSession { prices: &prices, model: "gpt-5.6", context: 30_000 };
        let tool = ToolUse { definitions: 0, results: vec![500, 2000] };
        let by_hand = (90_587.0 * 0.5 + 2_674.0 * 6.25 + 225.0 * 30.0) / 1e6;
        assert!((session.cost(&tool).unwrap() - by_hand).abs() < 1e-12);
        assert!((session.later_turn(&tool).unwrap() - 2_674.0 * 0.5 / 1e6).abs() < 1e-12);
    }

    proptest! {
        #![proptest_config(testing::seeded())]
        #[test]
        fn the_parts_add_up_to_the_cost(
            model in prop::sample::select(vec!["gpt-5.6", "claude-opus-5-6"]),
            context in 0..400_000u64,
            definitions in 0..5000u64,
            results in prop::collection::vec(0..50_000u64, 0..12),
        ) {
            let (prices, tool) = (Prices::built_in(), ToolUse { definitions, results });
            let session = ModelledSession { prices: &prices, model, context };
            let Parts { overhead, definitions, results, rereads, output, .. } = session.parts(&tool);
            let sum: f64 = [overhead, definitions, results, rereads, output].iter().map(|it| it.usd).sum();
            prop_assert!((sum - session.cost(&tool).unwrap()).abs() < 1e-9);
        }
    }
}
