//! What must hold for any session. tests/cli/usage/what_if.rs has examples that are worked by hand.

use proptest::prelude::*;

use super::*;
use crate::accounting::tests::{PRICES, any_request, timeline};
use crate::accounting::{Amount, SegmentKind, Statement};
use base::tokens::Lifetime;

fn any_timeline() -> impl Strategy<Value = Timeline> {
    prop::collection::vec(any_request(), 0..12).prop_map(timeline)
}

fn saving(timeline: &Timeline, change: Change) -> f64 {
    timeline.what_if(std::slice::from_ref(&change), &PRICES, |_| true).saving_usd
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, ..testing::seeded() })]

    #[test]
    fn a_limit_that_is_never_reached_changes_nothing(timeline in any_timeline()) {
        let far = 1 << 30;
        for change in [Change::Cap(far), Change::Compact(far), Change::Without("other".into())] {
            prop_assert_eq!(timeline.what_if(std::slice::from_ref(&change), &PRICES, |_| true).requests, 0);
        }
    }

    #[test]
    fn a_lower_cap_saves_more_but_never_more_than_the_results_cost(
        timeline in any_timeline(), low in 0..2000u64, gap in 0..2000u64
    ) {
        let statement = Statement::of(&timeline, &PRICES, |_| true);
        let results = statement.items.iter().filter(|it| it.segment.kind == SegmentKind::Result);
        let cost: f64 = results.map(|item| item.amount().usd).sum();
        let [more, less] = [low, low + gap].map(|most| saving(&timeline, Change::Cap(most)));
        prop_assert!(0.0 <= less && less <= more + 1e-4 && more <= cost + 1e-4, "{less} {more} {cost}");
    }

    #[test]
    fn the_savings_of_two_periods_add_up(timeline in any_timeline(), size in 1..20_000u64) {
        for change in [Change::Cap(size / 9), Change::Compact(size), Change::Cache(Lifetime::Hour)] {
            let half = |rest| {
                timeline.what_if(std::slice::from_ref(&change), &PRICES, |it| it.charge.prompt() % 2 == rest).saving_usd
            };
            prop_assert!((half(0) + half(1) - saving(&timeline, change.clone())).abs() < 1e-9);
        }
    }

    #[test]
    fn changes_that_overlap_save_once_in_any_order(timeline in any_timeline(), size in 1..3000u64) {
        let of = |plan: &[Change]| timeline.what_if(plan, &PRICES, |_| true);
        let (cap, lower) = (Change::Cap(size), Change::CapOf("*", size / 2));
        let both = of(&[cap.clone(), lower.clone()]).saving_usd;
        prop_assert!((both - saving(&timeline, lower)).abs() < 1e-9);
        let mut plan = [cap, Change::Compact(size * 5), Change::Cache(Lifetime::Hour), Change::NoThinking];
        let forwards = of(&plan);
        plan.reverse();
        prop_assert_eq!(forwards.saving_usd, of(&plan).saving_usd);
        prop_assert!(forwards.least_usd <= forwards.saving_usd);
    }

    #[test]
    fn one_tools_timeline_bills_its_calls_as_the_whole_does(timeline in any_timeline()) {
        let billed = |timeline: &Timeline| {
            let deliveries = Statement::of(timeline, &PRICES, |_| true).deliveries();
            let searches = deliveries.values().filter(|it| it.tool == "web_search");
            searches.map(|it| it.amount.billed).sum::<u64>()
        };
        prop_assert_eq!(billed(&timeline.only(|tool| tool == "web_search", |_| false)), billed(&timeline));
    }

    #[test]
    fn the_parts_of_the_output_add_up_to_it(timeline in any_timeline()) {
        let statement = Statement::of(&timeline, &PRICES, |_| true);
        let is_output = |kind| matches!(kind, SegmentKind::Output | SegmentKind::Reasoning);
        let sent_back = statement.items.iter().filter(|it| is_output(it.segment.kind));
        let whole: Amount = sent_back.map(|it| it.amount()).chain([statement.output]).sum();
        let parts: Amount = statement.divide_output(&timeline).values().map(|it| it.amount()).sum();
        prop_assert_eq!(parts.billed, whole.billed);
        prop_assert!((parts.usd - whole.usd).abs() < 1e-9);
    }

    #[test]
    fn a_change_is_read_back_as_it_is_printed(
        text in "(compact|cap|model|cache|without|x)? ?=? ?([0-9.,_]{1,7}[kM]?|5m|1h|[a-z=-]{0,6})"
    ) {
        if let Ok(change) = text.parse::<Change>() {
            prop_assert_eq!(change.to_string().parse(), Ok(change));
        }
    }
}
