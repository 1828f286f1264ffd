//! Follows each segment through the requests that carried it. In a prompt the cache reads lie
//! first, then the writes, then plain input, and a segment pays the rates of where it lies.

use std::collections::BTreeMap;

use foldhash::HashMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::prices::Quote;
use super::rereads::Rereads;
use super::timeline::{Reset, Segment, SegmentKind, Timeline, Turn};
use super::{Amount, Prices, Uncounted};
use crate::sessions::{CallKey, Origin};

/// What a timeline's counted requests were billed for. It adds up to their usage exactly.
#[derive(Default)]
pub struct Statement<'a> {
    pub items: Vec<StatementItem<'a>>,
    pub requests: Vec<CountedTurn<'a>>,
    /// The responses, as they were written.
    pub output: Amount,
    /// The responses to requests beside the conversation.
    pub side_output: Amount,
    /// The responses to requests of which only the sum is known.
    pub unlisted_output: Amount,
    /// What the provider charged for its searches.
    pub fees: Amount,
    /// All of the above, for each model.
    pub models: BTreeMap<&'a str, Amount>,
    pub uncounted: Uncounted,
}

pub struct CountedTurn<'a> {
    pub turn: &'a Turn,
    pub amount: Amount,
    /// The part of that for writing the response.
    pub output: Amount,
}

pub struct StatementItem<'a> {
    pub segment: &'a Segment,
    pub thread: &'a Option<String>,
    /// A counted request was the first to carry it.
    pub is_new: bool,
    /// In that request.
    pub first: Amount,
    /// In all later ones.
    pub again: Amount,
}

/// What became of one call's result.
#[derive(Debug, Clone, Copy, Default)]
pub struct Delivery<'a> {
    pub tool: &'a str,
    /// `None` if it arrived in a request that is not counted.
    pub delivered: Option<u64>,
    pub amount: Amount,
    pub estimated: bool,
    pub cut: bool,
}

/// A bill in the parts that a choice of tool does and does not change.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
pub struct Parts {
    /// The system prompt, the user's text, the program's reminders and its side requests.
    pub overhead: Amount,
    /// Those of MCP servers.
    pub definitions: Amount,
    /// In the request that first carried each. A tool's own model requests and fees are here too.
    pub results: Amount,
    /// The same results in later requests.
    pub rereads: Amount,
    /// Written, and sent back.
    pub output: Amount,
    pub remainder: Amount,
}

impl Parts {
    /// The billed tokens as charts show them: results, re-reads, what is fixed, and the rest.
    pub fn summary(self) -> [u64; 4] {
        let fixed = self.overhead.billed + self.definitions.billed;
        [
            self.results.billed,
            self.rereads.billed,
            fixed,
            self.output.billed + self.remainder.billed,
        ]
    }
}

impl<'a> Statement<'a> {
    pub fn of(timeline: &'a Timeline, prices: &Prices, counts: impl Fn(&Turn) -> bool) -> Self {
        let mut statement = Self::default();
        let mut prompts: HashMap<Option<&str>, Rereads> = HashMap::default();
        for turn in &timeline.turns {
            let prompt = prompts.entry(turn.thread.as_deref()).or_default();
            if turn.reset.is_some() {
                statement.truncate(prompt, turn.folded_tokens());
            }
            let quote = counts(turn).then(|| turn.quote(prices));
            if let Some(quote) = &quote {
                statement.charge(turn, quote);
                for (tokens, rate) in quote.bands() {
                    prompt.charge(tokens, rate, quote.lacks_surcharge);
                }
            }
            for segment in turn.joined.iter().filter(|segment| !segment.folded) {
                statement.join(segment, &turn.thread, prompt, quote.as_ref());
            }
            // A tool pays for the response to its own request too.
            if let (Some(quote), Some(_), Some(item)) =
                (&quote, turn.made_by_tool(), statement.items.last_mut())
            {
                item.first += quote.amount(quote.output);
            }
        }
        prompts.values_mut().for_each(|prompt| statement.truncate(prompt, 0));
        statement
    }

    /// Notes all of a request that is not a segment of its prompt.
    fn charge(&mut self, turn: &'a Turn, quote: &Quote) {
        let mut output = quote.amount(quote.output);
        output.lower_bound |= turn.uncounted.responses > 0;
        match turn.reset {
            Some(Reset::Unlisted) if turn.made_by_tool().is_some() => {}
            Some(Reset::Unlisted) => self.unlisted_output += output,
            Some(Reset::Side) => self.side_output += output,
            _ => self.output += output,
        }

        let fees = quote.fees.map_or(Amount::UNKNOWN, |usd| Amount { usd, ..Amount::default() });
        self.fees += fees;
        let lacks_requests = turn.uncounted.compactions + turn.uncounted.tool_requests > 0;
        let unlisted = if lacks_requests { Amount::UNKNOWN } else { Amount::default() };
        self.unlisted_output += unlisted;

        let prompt = quote.amount_within(0..turn.charge.prompt());
        let whole = [prompt, output, fees, unlisted].into_iter().sum();
        *self.models.entry(&turn.model).or_default() += whole;
        self.requests.push(CountedTurn { turn, amount: whole, output });
        let (surcharges, fees) = (quote.lacks_surcharge.into(), quote.fees.is_none().into());
        self.uncounted += Uncounted { surcharges, fees, ..turn.uncounted };
    }

    /// Adds a segment to the end of a prompt. `quote` is `None` if the request is not counted.
    fn join(
        &mut self,
        segment: &'a Segment,
        thread: &'a Option<String>,
        prompt: &mut Rereads,
        quote: Option<&Quote>,
    ) {
        let tokens = prompt.end()..prompt.end() + segment.tokens;
        let amount = quote.map(|quote| quote.amount_within(tokens)).unwrap_or_default();
        let (is_new, nothing) = (quote.is_some() && !segment.kept, Amount::default());
        let (first, again) = if is_new { (amount, nothing) } else { (nothing, amount) };
        prompt.push(self.items.len(), segment.tokens);
        self.items.push(StatementItem { segment, thread, is_new, first, again });
    }

    fn truncate(&mut self, prompt: &mut Rereads, length: u64) {
        prompt.truncate(length, |item, amount| self.items[item].again += amount);
    }

    /// The texts of hooks, memory files and lists that counted requests carried.
    pub(crate) fn additions(&self) -> impl Iterator<Item = (&'a Origin, &StatementItem<'a>)> {
        let items =
            self.items.iter().filter_map(|item| Some((item.segment.origin.as_deref()?, item)));
        items.filter(|(_, item)| item.amount().billed > 0)
    }

    /// A result that no counted request carried is left out.
    pub fn deliveries(&self) -> BTreeMap<&'a CallKey, Delivery<'a>> {
        let mut deliveries: BTreeMap<_, Delivery> = BTreeMap::new();
        for item in self.items.iter().filter(|item| item.is_new || item.again.billed > 0) {
            let Segment { call: Some(call), tool: Some(tool), .. } = item.segment else { continue };
            let delivery = deliveries.entry(call).or_default();
            delivery.tool = tool;
            delivery.amount += item.amount();
            delivery.estimated |= item.segment.estimated;
            if item.is_new && item.segment.kind != SegmentKind::ToolRequest {
                *delivery.delivered.get_or_insert(0) += item.segment.tokens;
                delivery.cut |= item.segment.cut;
            }
        }
        deliveries
    }

    pub fn parts(&self) -> Parts {
        let (overhead, results) = (self.side_output, self.fees);
        let (output, remainder) = (self.output, self.unlisted_output);
        let mut parts = Parts { overhead, results, output, remainder, ..Parts::default() };
        for item in &self.items {
            match item.segment.kind {
                SegmentKind::System
                | SegmentKind::User
                | SegmentKind::Client
                | SegmentKind::Side => parts.overhead += item.amount(),
                SegmentKind::Definitions => parts.definitions += item.amount(),
                SegmentKind::Output | SegmentKind::Reasoning | SegmentKind::Summary => {
                    parts.output += item.amount()
                }
                SegmentKind::Unlisted | SegmentKind::Remainder => parts.remainder += item.amount(),
                SegmentKind::Result | SegmentKind::ToolRequest => {
                    parts.results += item.first;
                    parts.rereads += item.again;
                }
            }
        }
        parts
    }
}

impl StatementItem<'_> {
    pub fn amount(&self) -> Amount {
        [self.first, self.again].into_iter().sum()
    }
}
