//! The changes under which every session is priced, in case one of them is worth a finding.

use std::collections::BTreeSet;

use crate::accounting::{Change, Effect, Prices, SegmentKind, Timeline, Turn};
use crate::sessions::Client;
use base::tokens::{Charge, Lifetime, Usage};

/// The sizes to compact at, from the mildest.
pub(super) const LIMITS: [u64; 3] = [200_000, 150_000, 100_000];
/// A result is large above this many tokens. The clients' actions name it too.
pub(super) const LARGE: u64 = 5000;

/// A change, and the requests that the client's setting for it would reach.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Probe(pub Change, pub RequestScope);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum RequestScope {
    All,
    Main,
    Subagents,
}

/// `is_whole` is false for a timeline that has only some tools' results.
pub(crate) fn probe(
    client: &Client,
    timeline: &Timeline,
    is_whole: bool,
    prices: &Prices,
    counts: impl Fn(&Turn) -> bool,
) -> Vec<(Probe, Effect)> {
    let segments = timeline.turns.iter().flat_map(|turn| &turn.joined);
    let large = segments.filter(|it| it.tokens > LARGE).filter_map(|it| it.tool.as_deref());
    let large = BTreeSet::from_iter(large);
    let limits = client.advice.actions.cap.iter().map(|(tools, _)| *tools);
    let limits = limits.filter(|tools| large.iter().any(|tool| Change::is_among(tool, tools)));
    let mut probes =
        Vec::from_iter(limits.map(|it| Probe(Change::CapOf(it, LARGE), RequestScope::All)));
    if is_whole {
        probes.extend(of_whole_prompts(client, timeline));
    }
    // A request to a model that is cheaper still would stay with that one.
    let sample = Charge::from(Usage { input: 1000, output: 1000, ..Usage::default() });
    let price = |model: &str| prices.cost(model, &sample);
    let models = BTreeSet::from_iter(timeline.turns.iter().map(|turn| turn.model.as_str()));
    let dearer = Vec::from_iter(
        models.into_iter().filter(|it| price(it) > price(client.advice.cheaper_model)),
    );
    let effect = |Probe(change, scope): &Probe| {
        timeline.what_if(change, prices, |turn| {
            (*scope == RequestScope::All || turn.by_subagent == (*scope == RequestScope::Subagents))
                && (!matches!(change, Change::Model(_)) || dearer.contains(&&*turn.model))
                && counts(turn)
        })
    };
    probes.into_iter().map(|probe| (probe.clone(), effect(&probe))).collect()
}

fn of_whole_prompts(client: &Client, timeline: &Timeline) -> Vec<Probe> {
    let cheaper = || Change::Model(client.advice.cheaper_model.into());
    let mut probes = vec![Probe(cheaper(), RequestScope::Main)];
    let opening = client.advice.fresh_opening.map(Change::Opening);
    probes.extend(opening.map(|change| Probe(change, RequestScope::Main)));
    if timeline.turns.iter().any(|turn| turn.by_subagent) {
        probes.push(Probe(cheaper(), RequestScope::Subagents));
    }
    if client.advice.actions.lifetime.is_some() {
        let lifetimes = [Lifetime::FiveMinutes, Lifetime::Hour];
        probes.extend(lifetimes.map(|lifetime| Probe(Change::Cache(lifetime), RequestScope::Main)));
    }
    let longest = timeline.turns.iter().map(|turn| turn.charge.prompt()).max().unwrap_or(0);
    let limits = LIMITS.into_iter().filter(|limit| *limit < longest);
    probes.extend(limits.map(|limit| Probe(Change::Compact(limit), RequestScope::All)));
    let segments = timeline.turns.iter().flat_map(|turn| &turn.joined);
    let definitions = segments.filter(|segment| segment.kind == SegmentKind::Definitions);
    let servers = BTreeSet::from_iter(definitions.filter_map(|segment| segment.tool.as_deref()));
    probes.extend(
        servers.into_iter().map(|server| Probe(Change::Without(server.into()), RequestScope::All)),
    );
    probes
}
