//! One period beside another, and what a change came from.

use serde_json::{Value, json};

use super::files::*;
use super::{home, usage};
use crate::support::Home;

/// On that day, so many prompts, each with so many requests of that size, all read from the cache.
fn work(home: &Home, day: &str, [prompts, turns, context]: [u64; 3], model: &str) {
    let mut rows = Vec::new();
    for n in 0..prompts * turns {
        let response = with(
            with(answer([context, context, 0]), "/message/id", format!("{day}-{n}")),
            "/message/model",
            model,
        );
        rows.extend((n % turns == 0).then(|| user("Go.")).into_iter().chain([response]));
    }
    rows.push(json!({"type": "pr-link", "prRepository": "team/app", "prNumber": context}));
    let rows = Vec::from_iter(
        rows.into_iter().map(|row| with(row, "/timestamp", format!("2026-{day}T12:00:00Z"))),
    );
    home.write(&format!(".claude/projects/p/{day}.jsonl"), transcript(day, &rows));
    home.write(".claude/settings.json", r#"{"cleanupPeriodDays": 99999}"#);
}

#[test]
fn each_cause_gets_the_change_that_it_alone_made() {
    let causes = |later, model| {
        let home = home();
        work(&home, "02-10", [2, 2, 100_000], CLAUDE);
        work(&home, "03-10", later, model);
        let change = usage(&home, "--month 2026-03")["previous"]["change"].take();
        ["work", "turns", "context", "models", "rest"]
            .map(|it| micro(&change[format!("{it}_usd")]) / 1000)
    };
    // February cost $0.20.
    assert_eq!(causes([4, 2, 100_000], CLAUDE), [200, 0, 0, 0, 0]);
    assert_eq!(causes([2, 1, 100_000], CLAUDE), [0, -100, 0, 0, 0]);
    assert_eq!(causes([2, 2, 150_000], CLAUDE), [0, 0, 100, 0, 0]);
    assert_eq!(causes([2, 2, 100_000], "claude-haiku-4-5"), [0, 0, 0, -160, 0]);
    assert_eq!(causes([4, 2, 200_000], CLAUDE), [300, 0, 300, 0, 0]);
}

#[test]
fn a_calendar_month_is_compared_with_the_month_before_or_with_a_given_period() {
    let home = home();
    for (day, prompts) in [("01-30", 1), ("02-01", 2), ("03-31", 4), ("04-01", 8)] {
        work(&home, day, [prompts, 2, 100_000], CLAUDE);
    }
    let prompts = |flags| {
        let usage = usage(&home, flags);
        Value::from_iter([&usage["previous"]["prompts"], &usage["prompts"]].map(Value::clone))
    };
    for flags in ["--month 2026-03", "--since 2026-03-01 --until 2026-03-31"] {
        assert_eq!(prompts(flags), json!([2, 4]));
    }
    assert_eq!(prompts("--month 2026-03 --compare 2026-01"), json!([1, 4]));
    assert_eq!(prompts("--since 2026-04-01 --compare 2026-01-30..2026-02-01"), json!([3, 8]));

    let report = joined(&home.succeed("usage --month 2026-03"));
    let start = "2026-02 2026-03 Change cost per prompt $0.1000 $0.1000 +0% cost per pull request $0.20 $0.40 +100%";
    assert!(
        report.contains(start) && report.contains("the amount of work (prompts) +$0.2000"),
        "{report}"
    );
    for (flags, cause) in [
        ("--month 2026-13", "expected a month"),
        ("--compare 2026-01", "give --since or --month"),
        ("--month 2026-03 --compare 2026-02-20..2026-03-01", "overlaps"),
    ] {
        assert!(home.fail(&format!("usage {flags}")).contains(cause), "{flags}");
    }
}
