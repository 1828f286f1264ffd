//! Attribution on made-up sessions.

use std::sync::LazyLock;

use proptest::prelude::*;

use super::*;
use crate::sessions::{
    Addition, AdditionKind, Basis, CallKey, Iteration, Reported, Request, Role, Session, Size,
    ToolCall,
};
use base::tokens::{Charge, Usage, apportion};

const MODEL: &str = "claude-opus-5-6";
/// What a result is expected to take beyond its text.
const FRAMING: u64 = 12;
pub(crate) static PRICES: LazyLock<Prices> = LazyLock::new(Prices::built_in);

fn added(kind: AdditionKind, text: u64) -> Addition {
    Addition { kind, size: Size::text(text), origin: None }
}

fn result(call: &str, text: u64) -> Addition {
    added(AdditionKind::Result { call: CallKey::first(call), cut: false }, text)
}

fn request([cache_read, cache_write, input, output]: [u64; 4], added: Vec<Addition>) -> Request {
    let charge = Usage { input, cache_read, cache_write, output }.into();
    let calls =
        vec![ToolCall { key: CallKey::first("a"), name: "read".into(), ..ToolCall::default() }];
    Request { model: MODEL.into(), charge, complete: true, added, calls, ..Request::default() }
}

pub(super) fn timeline(requests: Vec<Request>) -> Timeline {
    Timeline::of(&Session { requests, ..Session::default() })
}

/// The delivered and billed tokens of the call `a`, and their cost in millionths of a dollar.
fn delivery(requests: Vec<Request>) -> (u64, u64, u64) {
    let timeline = timeline(requests);
    let delivery = Statement::of(&timeline, &PRICES, |_| true).deliveries()[&CallKey::first("a")];
    (
        delivery.delivered.unwrap(),
        delivery.amount.billed,
        (delivery.amount.usd * 1e6).round() as u64,
    )
}

#[test]
fn a_result_is_the_growth_less_the_response_and_pays_the_rate_of_where_it_lies() {
    let requests = vec![
        request([0, 1000, 0, 50], vec![]),
        request([1000, 2050, 0, 10], vec![result("a", 1900)]),
        // Half of it is read, and half is plain input.
        request([2050, 0, 1020, 10], vec![added(AdditionKind::User, 10)]),
    ];
    let cost = |usage: Usage| PRICES.cost(MODEL, &usage.into()).unwrap();
    let usd = cost(Usage { cache_write: 2000, cache_read: 1000, input: 1000, output: 0 });
    assert_eq!(delivery(requests), (2000, 4000, (usd * 1e6).round() as u64));
}

#[test]
fn reasoning_is_in_the_next_prompt_only_if_it_was_stored() {
    for (reasoning_bytes, prompt) in [(0, 3050), (5000, 3950)] {
        let first =
            Request { reasoning: 900, reasoning_bytes, ..request([0, 0, 1000, 950], vec![]) };
        assert_eq!(
            delivery(vec![first, request([0, 0, prompt, 1], vec![result("a", 1800)])]).0,
            2000
        );
    }
}

#[test]
fn reasoning_that_is_dropped_at_the_next_turn_takes_nothing_from_a_result() {
    // Not every provider counts it apart.
    for reasoning in [900, 0] {
        let requests = vec![
            Request { reasoning, reasoning_bytes: 5000, ..request([0, 0, 1000, 950], vec![]) },
            request([0, 0, 3950, 10], vec![result("a", 2000)]),
            request([0, 0, 3080, 10], vec![added(AdditionKind::User, 20)]),
        ];
        assert_eq!(delivery(requests).1, 4000);
    }
}

#[test]
fn what_cannot_be_sized_gets_what_the_rest_of_its_group_leaves() {
    let document = Addition { size: Size::OPAQUE, ..result("a", 0) };
    let second = request([0, 0, 35_050, 1], vec![document, result("b", 4000)]);
    assert_eq!(delivery(vec![request([0, 0, 1000, 50], vec![]), second]).0, 30_000 - FRAMING);
}

#[test]
fn the_call_of_a_first_response_that_broke_off_is_delivered() {
    let broken = Request { complete: false, ..request([0, 0, 1000, 1], vec![]) };
    let (delivered, ..) = delivery(vec![broken, request([0, 0, 1650, 1], vec![result("a", 600)])]);
    assert!((600..=650).contains(&delivered), "{delivered}");
}

#[test]
fn a_result_is_not_billed_once_the_prompt_has_lost_it() {
    let requests = vec![
        request([0, 1000, 0, 50], vec![]),
        request([1000, 9050, 0, 10], vec![result("a", 9000)]),
        request([1050, 300, 0, 10], vec![added(AdditionKind::User, 20)]),
    ];
    // Nothing says what was lost, so it shares what is left with the response after it.
    assert!((9000..9300).contains(&delivery(requests).1));
}

#[test]
fn growth_that_breaks_the_cache_is_not_put_down_to_a_small_result() {
    let requests =
        vec![request([0, 9000, 0, 50], vec![]), request([0, 29_000, 0, 1], vec![result("a", 40)])];
    assert_eq!(delivery(requests).0, 40 + FRAMING);
}

#[test]
fn a_price_with_no_rate_for_writes_has_a_cold_cost_at_the_input_rate() {
    let own = format!("'{MODEL}' = {{ input = 2, output = 0, cache_read = 0.2 }}");
    let prices = Prices::built_in().with_own(&own).unwrap();
    let cost = |usage| timeline(vec![request(usage, vec![])]).cold_cost(&prices);
    assert_eq!([cost([900_000, 0, 100_000, 5]), cost([900_000, 1, 0, 5])], [Some(2.0), None]);
}

#[test]
fn a_warm_trial_has_the_cold_cost_of_a_cold_one() {
    let cost = |first, second| {
        let timeline =
            timeline(vec![request(first, vec![]), request(second, vec![result("a", 9)])]);
        timeline.cold_cost(&PRICES).unwrap()
    };
    let cold = [[0, 1000, 3, 50], [1000, 2000, 3, 10]];
    let billed = cold.map(|usage| PRICES.cost(MODEL, &request(usage, vec![]).charge).unwrap());
    assert_eq!(cost(cold[0], cold[1]), billed[0] + billed[1]);
    assert_eq!(cost([1000, 0, 3, 50], [1000, 2000, 3, 10]), billed[0] + billed[1]);
}

#[test]
fn a_timeline_stays_in_proportion_to_a_session_that_keeps_changing() {
    let segments = |requests: u64, switches: bool| {
        let request = |n: u64| {
            let prompt = 9000 + 70 * n - 75 * (n / 10);
            let is_new = switches && n / 10 % 2 == 1;
            let prompt = if is_new { prompt * 13 / 10 } else { prompt };
            let model = if is_new { MODEL } else { "claude-opus-4-6" }.into();
            Request { model, ..request([0, prompt, 0, 20], vec![result(&n.to_string(), 38)]) }
        };
        let timeline = timeline((0..requests).map(request).collect());
        timeline.turns.iter().map(|turn| turn.joined.len()).sum::<usize>()
    };
    for switches in [false, true] {
        assert!(segments(4000, switches) < 5 * segments(1000, switches));
    }
}

fn any_addition() -> impl Strategy<Value = Addition> {
    (0..14u8, 0..3000u64, any::<[bool; 2]>()).prop_map(|(kind, text, [listed, keeps_last])| {
        match kind {
            0 => added(AdditionKind::System, text),
            1 => added(AdditionKind::Definitions { server: "s".into() }, text),
            2 => added(AdditionKind::User, text),
            3 => added(AdditionKind::Client, text),
            4 => added(AdditionKind::Compaction { listed, keeps_last }, 0),
            5 => added(AdditionKind::Rewind { to: listed.then_some(text as usize % 9) }, 0),
            6 => added(
                AdditionKind::Cleared { calls: vec![CallKey::first(&(text % 9).to_string())] },
                0,
            ),
            7 => Addition { size: Size::OPAQUE, ..result("search", 0) },
            8 => Addition {
                size: Size { basis: Basis::Rough, ..Size::text(text) },
                origin: Some(crate::sessions::Origin::Skills.into()),
                kind: AdditionKind::Client,
            },
            _ => result(&(text % 9).to_string(), text),
        }
    })
}

pub(crate) fn any_request() -> impl Strategy<Value = Request> {
    let tokens = || prop_oneof![Just(0), 0..50u64, 0..9000u64];
    let usage = [tokens(), tokens(), tokens(), tokens()];
    let additions = prop::collection::vec(any_addition(), 0..4);
    (usage, additions, [tokens(), tokens(), tokens()], 0..10u8).prop_map(
        |(usage, added, more, odd)| {
            let mut request = request(usage, added);
            [request.reasoning, request.reasoning_bytes, request.charge.cache_write_1h] = more;
            request.charge.cache_write_1h = request.charge.cache_write_1h.min(usage[1]);
            (request.complete, request.inherited) = (odd != 0, odd == 1);
            request.thread = (odd == 2).then(|| "subagent".into());
            (request.unfinished, request.written) = (odd == 3, Size::text(more[0]));
            request.calls.push(ToolCall {
                key: CallKey::first("search"),
                name: "web_search".into(),
                ..request.calls[0].clone()
            });
            if odd == 4 {
                request.model = "claude-opus-4-6".into();
            } else if odd == 5 {
                let run = |role| Iteration { model: MODEL.into(), charge: request.charge, role };
                request.iterations =
                    [Role::Main, Role::Side, Role::Compaction, Role::Main].map(run).into();
            }
            request
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, ..testing::seeded() })]

    #[test]
    fn the_parts_add_up_to_the_bill(requests in prop::collection::vec(any_request(), 0..12), more in any_request()) {
        let mut session = Session { requests, ..Session::default() };
        let charge = session.completed().map(|r| r.charge).sum::<Charge>().plus(more.charge);
        session.checkpoint([(MODEL.into(), Reported { charge, cost_usd: None })].into(), Charge::default());
        session.pending = more.added;
        let (timeline, prices) = (Timeline::of(&session), &*PRICES);
        let Parts { overhead, definitions, results, rereads, output, remainder } =
            Statement::of(&timeline, prices, |turn| !turn.inherited).parts();
        let sum: Amount = [overhead, definitions, results, rereads, output, remainder].into_iter().sum();
        let charges = session.charges();
        prop_assert_eq!(sum.billed, charges.iter().map(|(_, c)| c.usage.total()).sum::<u64>());
        let cost: f64 = charges.iter().map(|(model, c)| prices.cost(model, c).unwrap()).sum();
        prop_assert!((sum.usd - cost).abs() < 1e-4, "{} against {cost}", sum.usd);
    }

    /// Long enough for the start of a prompt to be folded.
    #[test]
    fn the_segments_add_up_to_each_prompt_as_it_grows_and_shrinks(
        changes in prop::collection::vec((-300..900i64, any_addition()), 30..60)
    ) {
        let mut prompt = 9000;
        let requests = changes.into_iter().map(|(change, addition)| {
            prompt = u64::saturating_add_signed(prompt, change);
            request([prompt / 2, prompt - prompt / 2, 0, 20], vec![result("a", 300), addition])
        });
        let (timeline, mut length) = (timeline(requests.collect()), 0);
        for turn in &timeline.turns {
            length = if turn.reset.is_some() { 0 } else { length };
            length += turn.joined.iter().map(|segment| segment.tokens).sum::<u64>();
            prop_assert_eq!(length, turn.charge.prompt());
        }
        let statement = Statement::of(&timeline, &PRICES, |_| true);
        let carried = statement.items.iter().map(|item| item.amount().billed).sum::<u64>();
        prop_assert_eq!(carried, timeline.turns.iter().map(|turn| turn.charge.prompt()).sum::<u64>());
    }

    #[test]
    fn shares_add_up_and_each_is_within_one_of_its_due(total: u32, weights in prop::collection::vec(1..9999u64, 1..9)) {
        let shares = apportion(total.into(), &weights);
        prop_assert_eq!(shares.iter().sum::<u64>(), u64::from(total));
        let due = |weight: u64| u64::from(total) * weight / weights.iter().sum::<u64>();
        prop_assert!(shares.iter().zip(&weights).all(|(share, weight)| share.abs_diff(due(*weight)) <= 1));
    }
}

#[test]
fn a_captured_session_costs_what_claude_code_printed() {
    use crate::sessions::tests::{claude, expected, total};
    use testing::fixture;
    for name in ["success", "max-turns", "auth-error", "mcp-start-failure", "oversized", "budget"] {
        let session = claude(&fixture(&format!("claude-code/{name}.stream.jsonl")));
        let cost = PRICES.cost(MODEL, &total(&session)).unwrap();
        let printed = &expected("claude-code")[name]["cli_reported"]["total_cost_usd"];
        assert!(
            (cost - printed.as_f64().unwrap()).abs() < 1e-9,
            "{name}: {cost} against {printed}"
        );
    }
}
