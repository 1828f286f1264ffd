//! What a turn costs, and so what a tool costs by making the model take one.
//!
//! After a response with calls, the client must send the whole conversation again to deliver their
//! results. With a context of 200,000 tokens at $0.50 a million, a call whose result is `ok` costs
//! $0.10, though its own tokens are all but free.

use derive_more::AddAssign;
use foldhash::HashMap;
use serde::Serialize;

use super::statement::CountedTurn;
use super::{Amount, Prices, SegmentKind, Timeline, Turn};

/// The requests that a tool's calls caused.
#[derive(Debug, Clone, Copy, Default, AddAssign, Serialize)]
pub struct Turns {
    /// Calls that were made together share their request equally.
    pub requests: f64,
    /// For sending the conversation again, less the tool's own results and arguments in it.
    #[serde(flatten)]
    pub amount: Amount,
}

#[derive(Default)]
struct Thread<'a> {
    last: Option<&'a Turn>,
    /// For each tool, the tokens of its results and of its arguments in the prompt.
    own: HashMap<&'a str, [u64; 2]>,
}

impl Timeline {
    /// By tool.
    pub(crate) fn caused_turns(
        &self,
        prices: &Prices,
        counts: impl Fn(&Turn) -> bool,
    ) -> HashMap<&str, Turns> {
        let (mut caused, mut threads) =
            (HashMap::<_, Turns>::default(), HashMap::<_, Thread>::default());
        for turn in self.turns.iter().filter(|turn| turn.is_in_conversation()) {
            let Thread { last, own } = threads.entry(&turn.thread).or_default();
            let is_compacted = turn.reset == Some(super::Reset::Compaction);
            if turn.reset.is_some() {
                own.values_mut().for_each(|it| *it = [0, if is_compacted { 0 } else { it[1] }]);
            }
            let results = || turn.joined.iter().filter(|it| it.kind == SegmentKind::Result);
            let results = |kept| {
                results()
                    .filter(move |it| it.kept == kept)
                    .filter_map(|it| Some((it.tool.as_deref()?, it.tokens)))
            };
            results(true).for_each(|(tool, tokens)| own.entry(tool).or_default()[0] += tokens);
            let last = last.replace(turn);
            let calls = || last.into_iter().flat_map(Turn::working_calls);
            let count = calls().count() as f64;
            if count > 0.0 && counts(turn) {
                let resent = turn.resending(prices);
                for call in calls() {
                    let own =
                        own.get(&*call.name).map_or(0, |[results, arguments]| results + arguments);
                    let others =
                        resent.billed.saturating_sub(own) as f64 / resent.billed.max(1) as f64;
                    let turns =
                        Turns { requests: 1.0 / count, amount: resent.times(others / count) };
                    *caused.entry(&*call.name).or_default() += turns;
                }
            }
            results(false).for_each(|(tool, tokens)| own.entry(tool).or_default()[0] += tokens);
            calls().for_each(|call| own.entry(&call.name).or_default()[1] += call.written);
        }
        caused
    }
}

impl Turn {
    /// Its calls, but for the scripts that only made some of the others.
    pub(crate) fn working_calls(&self) -> impl Iterator<Item = &crate::sessions::ToolCall> {
        let made_others = |key| self.calls.iter().any(|other| other.script.as_ref() == Some(key));
        self.calls.iter().filter(move |call| !(call.runs_script && made_others(&call.key)))
    }
}

impl CountedTurn<'_> {
    /// What would not have been paid without this request: sending the conversation once more, and
    /// writing the response. Its thinking would have been done in the next one.
    pub(crate) fn avoidable_usd(&self, prices: &Prices) -> f64 {
        let thinking = self.turn.response.map_or(0, |response| response.thinking);
        let written = self.output.split(&[self.output.billed - thinking, thinking]).next();
        self.turn.resending(prices).usd + written.unwrap_or_default().usd
    }
}
