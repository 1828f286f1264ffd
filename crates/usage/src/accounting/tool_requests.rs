//! Gives WebFetch and WebSearch the model requests that they made themselves.
//!
//! Those are only in Claude Code's totals, in one sum for each model, and in an interactive session
//! that sum also holds its titles and suggestions. So a sum goes to the calls whole only if they
//! can have sent that much. Otherwise they get its plain input, since a page is never in the cache.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::timeline::{Reset, Segment, SegmentKind, Turn};
use crate::sessions::{OwnRequest, Request, Session, ToolCall};
use base::tokens::{Charge, Usage};

/// The instructions around a page or a query.
const AROUND: u64 = 1000;
/// WebFetch cuts a page at this many characters.
const LONGEST: u64 = 100_000;

/// Takes the calls' requests out of the sums that are `left`, and gives a turn for each call.
pub(super) fn take(session: &Session, left: &mut BTreeMap<&str, Charge>) -> Vec<Turn> {
    let is_totalled = |(index, request): &(usize, &Request)| {
        request.unlisted_requests > 0 && !request.inherited && session.is_totalled(*index)
    };
    let requests = session.requests.iter().enumerate().filter(is_totalled);
    let calls = requests.flat_map(|(_, it)| it.calls.iter().map(move |call| (it, call)));
    let asked = calls.filter_map(|(request, call)| {
        let own = call.own_request?;
        Some((model_of(own, left)?, (request, call, own)))
    });
    // `claude -p` asks for no titles, but its output may lack the counts of its own responses.
    let has_no_others = session.is_stream && session.requests.iter().all(|it| it.complete);
    let mut turns = Vec::new();
    for (model, calls) in asked.into_group_map().into_iter().sorted_by_key(|(model, _)| *model) {
        let sum = left.get_mut(model).expect("the model is one of these");
        let most = calls.iter().map(|(.., own)| most_tokens(*own)).sum();
        let is_whole = has_no_others || sum.prompt() <= most;
        let mut theirs = if is_whole { *sum } else { plain_input(*sum, most) };
        *sum = sum.beyond(theirs);

        let estimated = calls.len() > 1 || !has_no_others;
        let mut weights: u64 = calls.iter().map(|(.., own)| usual_tokens(*own)).sum();
        for (request, call, own) in calls {
            let charge = theirs.fraction(usual_tokens(own), weights);
            (theirs, weights) = (theirs.beyond(charge), weights - usual_tokens(own));
            turns.push(turn(model, charge, request, call, estimated));
        }
    }
    turns
}

/// The model that has the searches, or else the most tokens that did not come from the cache.
fn model_of<'a>(own: OwnRequest, sums: &BTreeMap<&'a str, Charge>) -> Option<&'a str> {
    let likeliest = sums.iter().filter(|(_, sum)| sum.prompt() > 0).max_by_key(|(_, sum)| {
        let searches = if own == OwnRequest::Search { sum.searches } else { 0 };
        (searches, sum.usage.input, sum.usage.cache_write)
    });
    Some(likeliest?.0)
}

/// Up to `most` of a sum's plain input, with a like share of its output, and all its searches.
fn plain_input(sum: Charge, most: u64) -> Charge {
    let input = sum.usage.input.min(most);
    let output = sum.fraction(input, sum.usage.input + sum.usage.cache_write).usage.output;
    Charge { usage: Usage { input, output, ..Usage::default() }, cache_write_1h: 0, ..sum }
}

fn most_tokens(own: OwnRequest) -> u64 {
    match own {
        OwnRequest::Fetch { bytes } => AROUND + (bytes / 2).min(LONGEST),
        OwnRequest::Search => AROUND + LONGEST,
    }
}

/// Only to weigh the calls against each other. About half of a page's source is left as Markdown.
fn usual_tokens(own: OwnRequest) -> u64 {
    match own {
        OwnRequest::Fetch { bytes } => AROUND / 4 + (bytes / 2).min(LONGEST) / 4,
        OwnRequest::Search => LONGEST / 8,
    }
}

fn turn(model: &str, charge: Charge, request: &Request, call: &ToolCall, estimated: bool) -> Turn {
    let (tool, call) = (Some(call.name.clone()), Some(call.key.clone()));
    let prompt = Segment::new(SegmentKind::ToolRequest, charge.prompt());
    Turn {
        at: request.at,
        thread: Some("unlisted".into()),
        unlisted: true,
        reset: Some(Reset::Unlisted),
        joined: vec![Segment { tool, call, estimated, ..prompt }],
        ..Turn::new(model, charge)
    }
}
