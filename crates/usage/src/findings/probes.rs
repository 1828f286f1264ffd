//! The changes under which every session is priced, in case one of them is worth a finding.

use std::collections::BTreeSet;

use crate::accounting::{Change, Effect, Prices, SegmentKind, Timeline, Turn};
use crate::sessions::{Client, MissCause, Origin};
use base::tokens::{Charge, Lifetime, Usage};

/// The sizes to compact at, from the mildest.
pub(super) const LIMITS: [u64; 3] = [200_000, 150_000, 100_000];
/// A shorter conversation costs less to pay for again than to summarise.
pub(super) const BEFORE_PAUSES: u64 = 60_000;
/// A result is large above this many tokens. The clients' actions name it too.
pub(super) const LARGE: u64 = 5000;
/// What a memory file or the list of skills is cut to. That is about 150 lines of instructions, or
/// Claude Code's own skills and as many again.
const ENOUGH: u64 = 2500;

/// A change, and the requests that the client's setting for it would reach.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Probe(pub Change, pub RequestScope);

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum RequestScope {
    All,
    Main,
    /// Those of one kind of subagent, on a model that is dearer than its everyday sibling.
    Subagent(String),
}

/// `is_whole` is false for a timeline that has only some of its text.
pub(crate) fn probe(
    client: &Client,
    timeline: &Timeline,
    is_whole: bool,
    prices: &Prices,
    counts: impl Fn(&Turn) -> bool,
) -> Vec<(Probe, Effect)> {
    let mut probes =
        BTreeSet::from_iter(of_texts(client, timeline).map(|it| Probe(it, RequestScope::All)));
    let cheaper = client.advice.cheaper_model;
    let sample = Charge::from(Usage { input: 1000, output: 1000, ..Usage::default() });
    let (price, family) =
        (|model| prices.cost(model, &sample), cheaper.split('-').next().unwrap_or(cheaper));
    let is_dearer = |model| price(model) > price(cheaper) && model.contains(family);
    if is_whole {
        probes.extend(of_whole_prompts(client, timeline));
        let kinds = timeline.turns.iter().filter_map(|turn| turn.labels.subagent.as_deref());
        let scopes =
            BTreeSet::from_iter(kinds).into_iter().map(|kind| RequestScope::Subagent(kind.into()));
        probes.extend(scopes.map(|scope| Probe(Change::Model(cheaper.into()), scope)));
    }
    let dearer = BTreeSet::from_iter(
        timeline.turns.iter().filter(|it| it.by_subagent).map(|it| it.model.as_str()),
    );
    let dearer = Vec::from_iter(dearer.into_iter().filter(|model| is_dearer(model)));
    let costed = timeline.costed(prices);
    let effect = |Probe(change, scope): &Probe| {
        let is_reached = |turn: &Turn| match scope {
            RequestScope::All => true,
            RequestScope::Main => !turn.by_subagent,
            RequestScope::Subagent(kind) => {
                turn.labels.subagent.as_deref() == Some(kind) && dearer.contains(&&*turn.model)
            }
        };
        costed.what_if(std::slice::from_ref(change), |turn| is_reached(turn) && counts(turn))
    };
    probes.into_iter().map(|probe| (probe.clone(), effect(&probe))).collect()
}

fn of_texts<'a>(client: &'a Client, timeline: &'a Timeline) -> impl Iterator<Item = Change> {
    let segments = timeline.turns.iter().flat_map(|turn| &turn.joined).filter(|it| !it.folded);
    segments.filter_map(|segment| {
        match (segment.kind, segment.origin.as_deref(), segment.tool.as_deref()) {
            (_, Some(hook @ Origin::Hook { .. }), _) => Some(Change::Trim(hook.whole(), 0)),
            (_, Some(origin), _) => {
                (segment.tokens > ENOUGH).then(|| Change::Trim(origin.clone(), ENOUGH))
            }
            (SegmentKind::Definitions, _, Some(server)) => Some(Change::Without(server.into())),
            (_, _, Some(tool)) if segment.tokens > LARGE => {
                let mut limits = client.advice.actions.cap.iter().map(|(tools, _)| *tools);
                Some(Change::CapOf(limits.find(|tools| Change::is_among(tool, tools))?, LARGE))
            }
            _ => None,
        }
    })
}

fn of_whole_prompts(client: &Client, timeline: &Timeline) -> Vec<Probe> {
    let mut of_main = Vec::from_iter(client.advice.fresh_opening.map(Change::Opening));
    if client.advice.actions.lifetime.is_some() {
        // A session that has one lifetime throughout is priced only with the other.
        let has_only = |it: &Lifetime| {
            timeline.turns.iter().all(|turn| it.applied_to(turn.charge) == turn.charge)
        };
        let others = [Lifetime::FiveMinutes, Lifetime::Hour].into_iter().filter(|it| !has_only(it));
        of_main.extend(others.map(Change::Cache));
    }
    let paused = |turn: &Turn| turn.cache_miss.is_some_and(|miss| miss.cause == MissCause::Idle);
    if timeline.turns.iter().any(|turn| paused(turn) && turn.charge.prompt() > BEFORE_PAUSES) {
        of_main.push(Change::CompactBeforePauses(BEFORE_PAUSES));
    }
    let longest = timeline.turns.iter().map(|turn| turn.charge.prompt()).max().unwrap_or(0);
    let limits = LIMITS.into_iter().filter(|limit| *limit < longest);
    let of_all = limits.map(|limit| Probe(Change::Compact(limit), RequestScope::All));
    of_main.into_iter().map(|change| Probe(change, RequestScope::Main)).chain(of_all).collect()
}
