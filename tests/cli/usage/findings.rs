//! The first screen: where the dollars went, and what to change.

use serde_json::{Value, json};

use super::files::*;
use super::usage;

/// A long session of large results, with a break of half an hour in it.
fn wasteful() -> Vec<Value> {
    let mut rows = vec![user("Go."), json!({"type": "ai-title", "aiTitle": "Mend the parser"})];
    for n in 0..24 {
        let prompt = 40_000 + 15_100 * n;
        let cached = if n % 12 == 0 { 0 } else { prompt - 15_100 };
        let time = format!("12:{:02}", if n < 12 { n } else { n + 30 });
        let (id, input) = (format!("call-{n}"), json!({"command": "git diff main"}));
        rows.push(at(&time, call_with(&id, "Bash", input, [prompt, cached, 100])));
        rows.push(at(&time, result(&id, &text(15_000))));
    }
    rows
}

#[test]
fn the_findings_and_their_actions_fit_the_first_screen() {
    let home = home_with(&wasteful());
    let (report, json) = (home.succeed("usage"), usage(&home, ""));
    assert!(report.lines().all(|line| line.chars().count() <= 80), "{report}");
    let screen = joined(&Vec::from_iter(report.lines().take(40)).join("\n"));
    let findings = json["findings"].as_array().unwrap();
    assert!(findings.len() > 3);
    assert!(findings.is_sorted_by_key(|finding| -micro(&finding["cost_usd"])));
    for key in ["title", "basis", "evidence", "action"] {
        assert!(findings.iter().all(|it| screen.contains(it[key].as_str().unwrap())), "{screen}");
    }
    assert!(screen.starts_with("agent-bench usage, 2026-03-01"), "{screen}");
}

#[test]
fn a_finding_has_the_dollars_of_its_what_if_and_an_action_for_its_cause() {
    let home = home_with(&wasteful());
    let json = usage(&home, "--all --what-if cap=5000 --what-if compact=100k");
    let finding = |kind| {
        let mut findings = json["findings"].as_array().unwrap().iter();
        findings.find(|it| it["id"] == format!("claude.{kind}")).unwrap()
    };
    let says = |kind, key: &str, text| finding(kind)[key].as_str().unwrap().contains(text);
    for (kind, row) in [("large-results", 0), ("long-contexts", 1)] {
        assert_eq!(micro(&finding(kind)["cost_usd"]), micro(&json["what_if"][row]["saving_usd"]));
        assert_eq!(
            micro(&finding(kind)["least_usd"]),
            micro(&json["what_if"][row]["least_saving_usd"])
        );
        assert_eq!(finding(kind)["basis"], "ceiling");
    }
    assert!(says("large-results", "evidence", "git diff"));
    assert!(says("large-results", "action", "bashOutputMaxChars"));
    // Compacting before the break is not free, so it saves less than the miss cost.
    let [saved, extra] =
        [&finding("cache-misses")["cost_usd"], &json["cache_misses"][0]["extra_usd"]].map(micro);
    assert!(extra / 2 < saved && saved < extra, "{saved} of {extra}");
    assert!(says("long-contexts", "evidence", "Mend the parser"));
    assert!(says("cache-misses", "action", "before a long break"));
}

#[test]
fn a_longer_cache_is_advised_for_what_it_saves_net() {
    let rows = |time| {
        [
            user("Go."),
            answer([100_000, 0, 0]),
            at(time, user("On.")),
            at(time, answer([100_000, 0, 1])),
        ]
    };
    let advice = |time| {
        let json = usage(&home_with(&rows(time)), "--all");
        let mut findings = json["findings"].as_array().unwrap().iter();
        let finding = findings.find(|it| it["id"] == "claude.cache-lifetime")?;
        assert!(finding["basis"] == "measured" && finding["action"].to_string().contains("1h"));
        Some(micro(&finding["cost_usd"]))
    };
    // The miss cost $0.575, and writing for an hour costs $0.375 more.
    assert_eq!(["12:30", "14:00"].map(advice), [Some(200_000), None]);
}

#[test]
fn a_limit_is_credited_only_with_the_tools_that_it_reaches() {
    let report = Report::of_claude(&[
        user("Go."),
        call("Bash", [1000, 0, 0]),
        result("Bash", &text(9000)),
        call("Read", [10_000, 1000, 0]),
        result("Read", &text(15_000)),
        answer([25_000, 10_000, 0]),
    ]);
    let mut findings = report.json["findings"].as_array().unwrap().iter();
    let finding = findings.find(|it| it["id"] == "claude.large-results").unwrap();
    assert!(finding["action"].to_string().contains("FILE_READ"), "{finding}");
    assert_eq!(micro(&finding["cost_usd"]), 10_000 * 625 / 100);
}

#[test]
fn less_than_a_hundredth_of_the_bill_is_no_finding() {
    let findings = |output| {
        let changed = json!({"cache_miss_reason": {"type": "tools_changed"}});
        let rows = [
            user("Go."),
            answer([9000, 0, 10]),
            user("Again."),
            with(answer([9020, 0, output]), "/message/diagnostics", changed),
        ];
        let rows = transcript("a", &rows).replace(CLAUDE, "claude-haiku-4-5");
        let report = Report::of(rows);
        assert_eq!(report.json["cache_misses"][0]["tokens"], 9000);
        (report.json["findings"].as_array().unwrap().len(), report.text.contains("No change"))
    };
    // The miss costs a cent, and a million tokens of output $5.
    assert_eq!([190_000, 210_000].map(findings), [(1, false), (0, true)]);
}

#[test]
fn output_is_divided_into_thinking_prose_and_each_tools_arguments() {
    let content = json!([
        {"type": "thinking", "thinking": "", "signature": "s".repeat(9000)},
        {"type": "text", "text": text(1000)},
        {"type": "tool_use", "id": "w", "name": "Write", "input": {"content": text(3000)}},
    ]);
    let writing = with(answer([9000, 0, 6000]), "/message/content", content);
    let rows = [user("Go."), writing, result("w", "ok"), answer([15_014, 9000, 0])];
    let report = Report::of_claude(&rows);
    let parts = report.json["output"].as_array().unwrap();
    // The texts are sized by their bytes, and thinking is what they leave of the count.
    let is_near = |it: &Value, tokens: u64| it["billed"].as_u64().unwrap().abs_diff(tokens) < 500;
    for (part, tokens) in parts.iter().zip([3000, 2000, 1000]) {
        assert!(is_near(&part["written"], tokens) && is_near(&part["sent_back"], tokens), "{part}");
    }
    assert_eq!(report.row("Write")["arguments"]["billed"], parts[0]["billed"]);
    let sum: u64 = parts.iter().map(|part| part["billed"].as_u64().unwrap()).sum();
    assert_eq!(sum, report.billed("model output"));
}

#[test]
fn small_tools_are_folded_and_sessions_go_by_their_titles() {
    let mut rows = wasteful();
    // Made at once, they share one turn.
    let tools = Vec::from_iter((0..9).map(|n| format!("Small{n}")));
    rows.extend(tools.iter().map(|tool| call(tool, [402_400, 402_000, 10])));
    rows.extend(tools.iter().map(|tool| result(tool, "ok")));
    rows.push(answer([402_600, 402_400, 10]));
    let home = home_with(&rows);
    let [folded, all] = ["usage", "usage --all"].map(|command| home.succeed(command));
    assert!(folded.contains("5 more (--all)") && !folded.contains("Small8"), "{folded}");
    assert!(all.contains("Small8") && !all.contains("more (--all)"), "{all}");
    assert!(home.succeed("usage --by session").contains("Mend the parser"));
}
