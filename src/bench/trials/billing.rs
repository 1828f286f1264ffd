//! A trial's figures: what the server's ledger and the provider's bill say, joined call by call.

use itertools::Itertools;

use crate::agents::{Bill, SERVER_NAME};
use base::ledger::{LedgerEntry, LedgerLine};
use base::tokens::{Charge, Provider};
use results::trials::{Trial, TrialCall};
use usage::accounting::{Prices, Segment, Statement, Timeline};
use usage::sessions::CallKey;

/// `bill` is `None` where no model took part.
pub(super) fn fill_in(row: &mut Trial, lines: &[LedgerLine], bill: Option<&Bill>, prices: &Prices) {
    join_calls(row, bill, lines);
    if let Some(bill) = bill {
        add_up(row, bill);
        calibrate(row, &bill.timeline);
        attribute(row, bill.timeline.clone(), prices);
    }
}

/// Joins the model's calls to the ledger's by id, in the model's order.
fn join_calls(row: &mut Trial, bill: Option<&Bill>, lines: &[LedgerLine]) {
    let metered = |line: &LedgerLine| {
        let call = line.call()?;
        Some(TrialCall {
            key: CallKey::first(&call.id),
            tool: call.tool.clone(),
            url: call.url.clone(),
            outcome: Some(call.outcome),
            status: call.status,
            purpose: Some(call.purpose),
            ms: Some(call.ms),
            returned: Some(line.tokens),
            ..TrialCall::default()
        })
    };
    let mut unjoined: Vec<TrialCall> = lines.iter().filter_map(metered).collect();
    let made = bill.map_or(&[][..], |bill| &bill.calls);
    let uses = made.iter().map(|call| call.key.id()).counts();
    for made in made {
        // Of the calls that share an id, some may never have reached the server.
        let given = made.key.id();
        let is_its = |call: &TrialCall| {
            call.key.id() == given && (uses[given] == 1 || call.tool == made.tool)
        };
        let key = made.key.clone();
        row.calls.push(match unjoined.iter().position(is_its) {
            Some(index) => TrialCall { key, ..unjoined.remove(index) },
            None => {
                let tool = made.tool.clone();
                TrialCall { key, tool, outcome: made.unmetered, ..TrialCall::default() }
            }
        });
    }
    row.calls.extend(unjoined);
    let sent = lines.iter().filter_map(|line| line.call()?.metrics.http_requests);
    row.http_requests = sent.reduce(|sum, requests| sum + requests);
    lines.iter().filter_map(LedgerLine::call).for_each(|call| row.misses += call.metrics.misses);
    row.tokenizer = lines.last().map(|line| line.tokenizer);
    let lists =
        lines.iter().rev().filter(|line| matches!(line.entry, LedgerEntry::Definitions { .. }));
    row.definitions = lists.unique_by(|line| &line.method).map(|line| line.tokens).sum1();
}

fn add_up(row: &mut Trial, bill: &Bill) {
    let usage = bill.models.values().map(|model| Charge::from(model.usage)).sum::<Charge>().usage;
    row.usage = Some(usage);
    row.model = bill.model.clone().or(row.model.take());
    row.models = bill.models.clone();
    row.requests = Some(bill.requests);
    row.cost_usd = bill.models.values().try_fold(0.0, |sum, model| Some(sum + model.cost_usd?));
    row.reported_cost_usd = bill.reported_cost_usd;
    (row.incomplete, row.unsandboxed) = (bill.incomplete, bill.unsandboxed);
    // No request is free: the provider sent no usage.
    if bill.requests > 0 && usage.total() == 0 {
        (row.usage, row.cost_usd) = (None, None);
    }
    row.pages = bill.pages.clone();
    row.misses += bill.misses;
}

/// A server knows its client, and counts with the tokenizer of that client's usual models. If we lack
/// that of the model which answered, its counts are scaled by what the uncut results delivered.
fn calibrate(row: &mut Trial, timeline: &Timeline) {
    /// In a smaller result, the provider's framing would weigh too much.
    const LARGE: u64 = 200;
    let is_foreign =
        row.model.as_deref().is_some_and(|model| !Provider::of_model(model).has_tokenizer);
    let Some(tokenizer) = row.tokenizer.take_if(|_| is_foreign) else { return };
    let joined = timeline.turns.iter().flat_map(|turn| &turn.joined);
    let whole = joined.filter(|it| it.tokens >= LARGE && !it.cut && !it.kept);
    let both = |it: &Segment| {
        Some((
            it.tokens,
            row.calls.iter().find(|call| Some(&call.key) == it.call.as_ref())?.returned?,
        ))
    };
    let factor = match whole.filter_map(both).reduce(|a, b| (a.0 + b.0, a.1 + b.1)) {
        Some((delivered, returned @ 1..)) => delivered as f64 / returned as f64,
        _ => 1.0 / tokenizer.per_o200k(),
    };
    let counts = row.calls.iter_mut().map(|call| &mut call.returned).chain([&mut row.definitions]);
    counts.flatten().for_each(|tokens| *tokens = (*tokens as f64 * factor).round() as u64);
    row.calibrated = true;
}

/// Says what the tokens were for, down to each call.
fn attribute(row: &mut Trial, mut timeline: Timeline, prices: &Prices) {
    match (&mut row.setup, row.definitions) {
        (Some(figures), _) => figures.costs = timeline.cold_parts(prices),
        (None, Some(tokens)) => timeline.name_definitions(SERVER_NAME, tokens),
        (None, None) => {}
    }
    let statement = Statement::of(&timeline, prices, |turn| !turn.inherited);
    let deliveries = statement.deliveries();
    for call in &mut row.calls {
        let Some(delivery) = deliveries.get(&call.key) else { continue };
        (call.delivered, call.billed) = (delivery.delivered, Some(delivery.amount.billed));
        call.cost_usd = delivery.amount.cost_usd();
        (call.cut, call.estimated) = (Some(delivery.cut), Some(delivery.estimated));
    }
    row.first_prompt = timeline.turns.first().map(|turn| turn.charge.prompt());
    row.parts = row.pages.is_none().then(|| statement.parts());
    row.cold_cost_usd = row.cost_usd.and(timeline.cold_cost(prices));
    row.timeline = Some(timeline);
}
