//! What each request of a timeline would have been charged under a plan.

use foldhash::{HashMap, HashSet};

use super::Change;
use super::compaction::Compactions;
use crate::accounting::selection::Selection;
use crate::accounting::{Segment, SegmentKind, Timeline, Turn};
use crate::sessions::{CallKey, MissCause, Origin, server_of};
use base::tokens::{Charge, Lifetime, Provider, Usage};

/// A first request that finds more than this in the cache goes on with an earlier conversation.
/// What sessions have in common, the system prompt and the tools, is smaller.
const MOST_SHARED: u64 = 32_000;
/// The tokens that a model writes to ask for one more piece of a text.
const ONE_CALL: u64 = 100;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reaction {
    None,
    /// The agent pages through every result that was cut, and reads again after a compaction.
    FetchesAgain,
}

/// What takes the place of one request.
pub(super) struct Replayed {
    pub charge: Charge,
    /// The request for a summary, if a compaction comes before it.
    pub summary: Option<Charge>,
    /// So many requests that fetch again what the agent was denied, and what each is charged.
    pub fetches: Option<(u64, Charge)>,
}

/// Takes a timeline's turns in order.
pub(super) struct Replay<'a> {
    timeline: &'a Timeline,
    cuts: Cuts<'a>,
    removed: Option<Selection<'a, Choose<'a>>>,
    lifetime: Option<Lifetime>,
    /// What each thread's first request found in the cache. Other sessions keep that much warm,
    /// however long this one pauses.
    shared: HashMap<&'a Option<String>, u64>,
    compactions: Option<Compactions<'a>>,
    model: Option<(&'a str, &'static Provider)>,
}

type Choose<'a> = Box<dyn Fn(&Segment, u64) -> u64 + 'a>;

/// The changes that take text out of prompts.
#[derive(Clone)]
struct Cuts<'a> {
    plan: &'a [Change],
    reaction: Reaction,
    /// Codex's limit does not reach what a script prints.
    printed: HashSet<&'a CallKey>,
}

impl<'a> Replay<'a> {
    pub(super) fn of(timeline: &'a Timeline, plan: &'a [Change], reaction: Reaction) -> Self {
        let mut cuts = Cuts { plan, reaction, printed: HashSet::default() };
        let (mut lifetime, mut compactions, mut model, mut removes) = (None, None, None, false);
        let at = |limit, before_pauses| {
            Compactions::at(limit, before_pauses, timeline.compaction, reaction)
        };
        for change in plan {
            match change {
                Change::Cache(other) => lifetime = Some(*other),
                Change::Compact(limit) => compactions = Some(at(*limit, false)),
                Change::CompactBeforePauses(limit) => compactions = Some(at(*limit, true)),
                Change::Model(other) => model = Some((other.as_str(), Provider::of_model(other))),
                _ => removes = true,
            }
            if let Change::CapOf(..) = change {
                let calls = timeline.turns.iter().flat_map(|turn| &turn.calls);
                cuts.printed.extend(calls.filter(|it| it.is_printed_by_script()).map(|it| &it.key));
            }
        }
        let own = cuts.clone();
        let choose: Choose = Box::new(move |segment, start| own.removed(segment, start));
        let removed = removes.then(|| Selection::new(choose));
        Self { timeline, cuts, removed, lifetime, shared: HashMap::default(), compactions, model }
    }

    /// With the turn's own model. `will_move` is whether it then goes to the plan's.
    pub(super) fn next(&mut self, turn: &'a Turn, will_move: bool) -> Replayed {
        let (charge, missed) = self.cut(turn);
        let mut charge = self.cached(turn, charge, missed, will_move);
        let (scale, cuts) = (self.scale(turn), &self.cuts);
        let new = || turn.joined.iter().filter(|segment| !segment.kept);
        let (mut summary, mut count) = (None, 0);
        if cuts.reaction == Reaction::FetchesAgain && self.removed.is_some() {
            count += new().map(|segment| cuts.more_pages(segment)).sum::<u64>();
        }
        if let Some(compactions) = &mut self.compactions {
            let step = compactions.next(turn, charge, scale, |segment| cuts.left(segment));
            (charge, summary, count) = (step.charge, step.summary, count + step.reads);
        }
        // On average, such a request has half of what is being fetched.
        let fetch = || {
            let half = new().map(|segment| cuts.left(segment)).sum::<u64>() / 2;
            let had = (charge.prompt() + turn.left_out).saturating_sub(half);
            let caches = turn.cache.is_certain || turn.charge.usage.cache_read > 0;
            let mut fetch = turn.with_prompt(charge, had, if caches { had } else { 0 });
            (fetch.usage.output, fetch.searches) = (ONE_CALL, 0);
            (count, fetch)
        };
        Replayed { charge, summary, fetches: (count > 0).then(fetch) }
    }

    /// Its charge without the text that is left out, and how many of those tokens missed the cache.
    fn cut(&mut self, turn: &'a Turn) -> (Charge, u64) {
        let mut missed = turn.cache_miss.map_or(0, |miss| miss.tokens);
        let Some(selection) = &mut self.removed else { return (turn.charge, missed) };
        let removed = selection.next(turn);
        let mut charge = turn.charge.beyond(removed);
        if missed > 0 {
            let new = turn.joined.iter().filter(|segment| !segment.kept);
            let of_new: u64 = new.map(|segment| self.cuts.removed(segment, 0)).sum();
            let uncached = removed.prompt() - removed.usage.cache_read;
            missed = missed.saturating_sub(uncached.saturating_sub(of_new));
        }
        if self.cuts.plan.iter().any(|change| matches!(change, Change::NoThinking)) {
            charge.usage.output -=
                turn.response.map_or(0, |it| it.thinking.min(charge.usage.output));
        }
        (charge, missed)
    }

    /// The same charge with the misses that the plan prevents, or causes.
    fn cached(
        &mut self,
        turn: &'a Turn,
        mut charge: Charge,
        missed: u64,
        will_move: bool,
    ) -> Charge {
        let lifetime = self.lifetime.filter(|_| turn.cache.offers_an_hour);
        let lasts = || lifetime.unwrap_or(turn.lifetime).outlasts(turn.pause);
        let (prompt, read) = (charge.prompt(), charge.usage.cache_read);
        let is_mended = match turn.cache_miss.map(|miss| miss.cause) {
            Some(MissCause::Idle) => true,
            // With one model throughout, no change of model breaks the cache.
            Some(MissCause::Model) => will_move,
            _ => false,
        };
        if is_mended && lasts() {
            charge = turn.with_prompt(charge, prompt, read + missed);
        }
        let Some(lifetime) = lifetime else { return charge };
        let shared = if read <= MOST_SHARED { read } else { 0 };
        let shared = *self.shared.entry(&turn.thread).or_insert(shared);
        if turn.lifetime.outlasts(turn.pause) && !lasts() {
            charge = turn.with_prompt(charge, prompt, read.min(shared));
        }
        lifetime.applied_to(charge)
    }

    /// The same with the plan's model, if it names one.
    pub(super) fn moved(&self, turn: &Turn, replayed: &Replayed) -> Option<(&'a str, Replayed)> {
        let (model, provider) = self.model?;
        let billed = |mut charge: Charge| {
            if !provider.cache.offers_an_hour {
                charge.cache_write_1h = 0;
            }
            if provider.cache.is_explicit
                && !turn.cache.is_explicit
                && charge.usage.cache_write == 0
            {
                // What was cached unasked would have to be paid for as a write.
                charge.usage = Usage { input: 0, cache_write: charge.usage.input, ..charge.usage };
            }
            charge.scaled(self.scale(turn))
        };
        let Replayed { charge, summary, fetches } = *replayed;
        let fetches = fetches.map(|(count, charge)| (count, billed(charge)));
        Some((model, Replayed { charge: billed(charge), summary: summary.map(billed), fetches }))
    }

    /// The same text can be half as many tokens again in the new model's tokenizer, so counts are
    /// scaled by what the session's own text comes to in both.
    fn scale(&self, turn: &Turn) -> f64 {
        let tokens = |tokenizer| self.timeline.text.tokens(tokenizer) as f64;
        match (self.model, turn.tokenizer) {
            (Some((_, provider)), Some(own)) if tokens(own) > 0.0 => {
                tokens(provider.tokenizer) / tokens(own)
            }
            _ => 1.0,
        }
    }
}

impl Cuts<'_> {
    /// How many tokens of a segment that begins at `start` are in no prompt any more.
    fn removed(&self, segment: &Segment, start: u64) -> u64 {
        if matches!(segment.kind, SegmentKind::Output | SegmentKind::User) {
            return 0;
        }
        let origin = segment.origin.as_deref();
        let kept = |change: &Change| match (change, origin) {
            (Change::Without(server), _) => is_from(segment, server).then_some(0),
            (Change::NoThinking, _) => (segment.kind == SegmentKind::Reasoning).then_some(0),
            (Change::WithoutHook(name), Some(hook @ Origin::Hook { .. })) => {
                hook.is_called(name).then_some(0)
            }
            (Change::Memory(most), Some(Origin::Memory(_))) => Some(*most),
            (Change::Trim(wanted, most), Some(origin)) => {
                (origin.whole() == *wanted).then_some(*most)
            }
            (Change::Opening(most), None) => segment.is_fixed().then(|| most.saturating_sub(start)),
            _ => self.cap(change, segment).filter(|_| self.reaction == Reaction::None),
        };
        self.plan
            .iter()
            .filter_map(kept)
            .min()
            .map_or(0, |kept| segment.tokens.saturating_sub(kept))
    }

    fn left(&self, segment: &Segment) -> u64 {
        segment.tokens - self.removed(segment, 0)
    }

    /// How many more calls it takes to read all of a result in pieces.
    fn more_pages(&self, segment: &Segment) -> u64 {
        if self.removed(segment, 0) > 0 {
            return 0;
        }
        let cap = self.plan.iter().find_map(|change| self.cap(change, segment));
        cap.map_or(0, |cap| segment.tokens.saturating_sub(1) / cap)
    }

    fn cap(&self, change: &Change, segment: &Segment) -> Option<u64> {
        // A result without a call is the sum of several small ones.
        let (call, tool) = (segment.call.as_ref()?, segment.tool.as_deref().unwrap_or_default());
        match change {
            Change::Cap(most) => Some(*most),
            Change::CapOf(tools, most)
                if Change::is_among(tool, tools) && !self.printed.contains(call) =>
            {
                Some(*most)
            }
            _ => None,
        }
    }
}

/// Whether a segment is a server's definitions, or a result of one of its tools.
fn is_from(segment: &Segment, server: &str) -> bool {
    let name = segment.tool.as_deref();
    let name =
        if segment.kind == SegmentKind::Definitions { name } else { name.and_then(server_of) };
    name.is_some_and(|name| Change::is_same_server(name, server))
}
