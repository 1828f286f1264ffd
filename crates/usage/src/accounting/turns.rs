//! What a turn costs, and so what a tool costs by making the model take one.
//!
//! After a response with calls, the client must send the whole conversation again to deliver their
//! results. With a context of 200,000 tokens at $0.50 a million, a call whose result is `ok` costs
//! $0.10, though its own tokens are all but free.

use std::collections::BTreeMap;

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
    ) -> BTreeMap<&str, Turns> {
        let (mut caused, mut threads) =
            (BTreeMap::<_, Turns>::new(), HashMap::<_, Thread>::default());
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
            let calls =
                Vec::from_iter(last.replace(turn).into_iter().flat_map(Turn::working_calls));
            if counts(turn) && !calls.is_empty() {
                let resent = turn.resending(prices);
                for (call, share) in calls.iter().zip(resent.split(&vec![1; calls.len()])) {
                    let own =
                        own.get(&*call.name).map_or(0, |[results, arguments]| results + arguments);
                    let others = share.split(&[resent.billed.saturating_sub(own), own]).next();
                    *caused.entry(&*call.name).or_default() += Turns {
                        requests: 1.0 / calls.len() as f64,
                        amount: others.unwrap_or_default(),
                    };
                }
            }
            results(false).for_each(|(tool, tokens)| own.entry(tool).or_default()[0] += tokens);
            calls.iter().for_each(|call| own.entry(&call.name).or_default()[1] += call.written);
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
