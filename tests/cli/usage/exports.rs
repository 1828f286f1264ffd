//! `--export`, and reading exports.

use itertools::Itertools;
use serde_json::{Value, json};

use super::files::with;
use super::{MODEL, claude, home, lines, totals, usage};

/// All the figures that do not name a file or quote a conversation.
fn figures(usage: Value) -> Value {
    let keys = ["total", "requests", "tools", "other", "output", "models", "groups", "uncounted"];
    Value::from_iter(keys.map(|key| (key, rounded(&usage[key]))))
}

/// Sums of dollars differ in their last digits with their order.
fn rounded(value: &Value) -> Value {
    match value {
        Value::Number(it) if it.is_f64() => json!((it.as_f64().unwrap() * 1e8).round()),
        Value::Array(items) => items.iter().map(rounded).collect(),
        Value::Object(fields) => {
            fields.iter().map(|(key, it)| (key.clone(), rounded(it))).collect()
        }
        other => other.clone(),
    }
}

#[test]
fn an_export_has_the_figures_of_its_sessions_under_any_filter() {
    let (home, fixtures) = (home(), concat!("'", env!("CARGO_MANIFEST_DIR"), "/tests/fixtures'"));
    let rows = claude("a", "/p", "Read");
    home.write("s/a.jsonl", lines(&[&rows[..5], &[totals(MODEL, 4510)]].concat()));
    let fork = Vec::from_iter(rows.iter().map(|row| with(row.clone(), "/sessionId", "fork")));
    home.write("s/b.jsonl", lines(&[&fork[..], &[totals(MODEL, 7600)]].concat()));
    for filter in [
        "",
        "--since 2026-03-02",
        "--until 2026-03-01",
        "--session fork",
        "--agent pi",
        "--model gpt",
    ] {
        home.succeed(&format!("usage s {fixtures} {filter} --export out.jsonl --as dev"));
        let direct = usage(&home, &format!("s {fixtures} {filter} --by model"));
        assert!(direct["requests"] != 0, "{filter}");
        assert_eq!(figures(usage(&home, "out.jsonl --by model")), figures(direct), "{filter}");
    }
}

#[test]
fn exports_that_overlap_or_repeat_count_once_in_any_order() {
    let (home, rows) = (home(), claude("a", "/p", "Read"));
    let export = |more: &str| {
        home.succeed(&format!("usage s --export out.jsonl --as dev {more}"));
        home.read("out.jsonl")
    };
    home.write("s/a.jsonl", lines(&rows[..5]));
    let early = export("");
    home.write("s/a.jsonl", lines(&rows));
    let exports = [early, export("--since 2026-03-03"), export("--since 2026-03-02")];
    let direct = figures(usage(&home, "s --by host"));
    for order in exports.iter().permutations(3) {
        order
            .iter()
            .zip(0..)
            .for_each(|(text, place)| home.write(&format!("team/{place}.jsonl"), text));
        home.write("team/joined.jsonl", order.iter().join(""));
        let team = usage(&home, "team --by host");
        assert_eq!(team["sessions"].as_array().unwrap().len(), 1);
        assert_eq!(figures(team), direct);
    }
    assert_eq!(usage(&home, "team s")["total"], usage(&home, "s")["total"]);
}

#[test]
fn a_teams_bill_is_split_by_person_and_keeps_its_people_when_it_is_passed_on() {
    let home = home().with("USER", "second");
    home.write("1/a.jsonl", lines(&claude("a", "/p", "Read")));
    home.write("2/b.jsonl", lines(&claude("b", "/p", "Read")[..5]));
    home.succeed("usage 1 --export team/1.jsonl --as first");
    home.succeed("usage 2 --export team/any-name");
    home.succeed("usage team --export all.jsonl --as lead");
    let groups = usage(&home, "all.jsonl --by person")["groups"].clone();
    let people = groups.as_array().unwrap().iter().map(|it| json!([it["name"], it["count"]]));
    assert_eq!(Value::from_iter(people), json!([["first", 3], ["second", 2]]));
    assert!(super::home().fail("usage --export out.jsonl").contains("--as NAME"));
}

#[test]
fn an_export_has_no_word_of_a_conversation() {
    let home = home();
    let session = |id, tool, input| {
        let mut rows = claude(id, "/p", tool);
        rows[2] = with(rows[2].clone(), "/message/content/0/input", input);
        rows.push(json!({"type": "ai-title", "aiTitle": "About marmalade"}));
        home.write(
            &format!("s/{id}.jsonl"),
            lines(&rows).replace("Read it.", "marmalade").replace("So.", "marmalade"),
        );
    };
    session("a", "WebSearch", json!({"query": "marmalade"}));
    session("b", "WebFetch", json!({"url": "https://example.test/find?q=marmalade"}));
    session("c", "Bash", json!({"command": "curl https://example.test/?q=marmalade"}));
    assert!(home.succeed("usage s").contains("marmalade"));
    home.succeed("usage s --export out.jsonl --as dev");
    let export = home.read("out.jsonl");
    assert!(
        export.contains("example.test/find")
            && !export.contains("marmalade")
            && !export.contains("word word")
    );
}

#[test]
fn a_bad_line_is_named_and_the_others_count() {
    let home = home();
    home.write("s/a.jsonl", lines(&claude("a", "/p", "Read")));
    home.succeed("usage s --export out.jsonl --as dev");
    let line = home.read("out.jsonl");
    for (bad, cause) in [
        (line[..99].to_owned(), "EOF"),
        (line.replace(r#"export":1"#, r#"export":2"#), "newer agent-bench"),
        (line.replace(r#""output":10}"#, r#""output":18446744073709551615}"#), "too large"),
    ] {
        home.write("out.jsonl", format!("{line}{bad}"));
        let usage = usage(&home, "out.jsonl");
        let failure = usage["skipped"]["failures"][0].to_string();
        assert!(
            usage["requests"] == 3 && failure.contains("line 2") && failure.contains(cause),
            "{failure}"
        );
    }
}

#[test]
fn an_export_replaces_no_other_file() {
    let (home, session) = (home(), lines(&claude("a", "/p", "Read")));
    home.write("s/a.jsonl", &session);
    assert!(home.fail("usage s --export s/a.jsonl --as dev").contains("not an export"));
    assert_eq!(home.read("s/a.jsonl"), session);
    // Nor does a slip in a filter or in a name lose an earlier export.
    home.succeed("usage s --export out.jsonl --as dev");
    assert!(home.fail("usage s --export out.jsonl --as dev --project slip").contains("no session"));
    assert!(home.fail("usage s --export out.jsonl --as other").contains("sessions of dev"));
    assert!(home.succeed("usage out.jsonl --by session").contains("dev Mar 1 12:00 p"));
}

#[test]
fn what_was_not_chosen_is_not_named_and_a_sum_is_not_divided_by_model() {
    let (home, rows) = (home(), claude("a", "/p", "Read"));
    home.write("s/a.jsonl", lines(&[&rows[..], &[totals("claude-haiku-4-5", 90_000)]].concat()));
    home.succeed("usage s --export out.jsonl --as dev --since 2026-03-02");
    assert!(!home.read("out.jsonl").contains("example.test"));
    assert!(
        home.fail("usage s --export out.jsonl --as dev --model opus").contains("cannot divide")
    );
}

#[test]
fn a_subagent_that_only_an_earlier_export_has_counts_once_and_a_finished_response_wins() {
    let (home, rows) = (home(), claude("a", "/p", "Read"));
    let export = |name: &str| home.succeed(&format!("usage s --export team/{name}.jsonl --as dev"));
    home.write("s/a/subagents/agent-1.jsonl", lines(&claude("b", "/p", "Read")));
    home.write("s/a.jsonl", lines(&rows[..5]));
    export("1");
    let ended = |output: u64| {
        let last = with(rows[6].clone(), "/message/usage/output_tokens", output);
        home.write("s/a.jsonl", lines(&[&rows[..6], &[last, totals(MODEL, 14_570)]].concat()));
    };
    ended(900);
    let whole = usage(&home, "s")["total"].clone();
    std::fs::remove_dir_all(home.path("s/a")).unwrap();
    for output in [900, 1, 2, 3] {
        ended(output);
        export(&format!("2-{output}"));
    }
    assert_eq!(usage(&home, "team")["total"], whole);
}
