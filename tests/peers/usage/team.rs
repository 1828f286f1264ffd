//! The example for DuckDB, against our own figures.

use serde_json::{Value, json};

use crate::support::Home;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// A session with a request on each of these days of 2026, and totals that hold one more.
fn session(id: &str, days: &[&str]) -> String {
    let row = |(day, turn): (&&str, u64)| {
        let usage = json!({"input_tokens": 50_000 * turn, "output_tokens": 700});
        let message =
            json!({"id": format!("{day}-{turn}"), "model": "claude-opus-5-6", "usage": usage});
        json!({"type": "assistant", "sessionId": id, "timestamp": format!("2026-{day}T23:30:00Z"), "message": message})
    };
    let title = json!({"claude-haiku-4-5": {"inputTokens": 90_000}});
    let totals = json!({"type": "cost-state", "modelUsage": title});
    let mut rows = Vec::from_iter(days.iter().zip(1..).map(row));
    rows.insert(1, totals);
    rows.iter().map(|row| format!("{row}\n")).collect()
}

#[test]
fn duckdb_gives_our_cost_by_person_and_month_from_exports_that_overlap() {
    let home = Home::new().with("TZ", "Europe/Berlin");
    let export = |from: &str, name: &str, more: &str| {
        home.succeed(&format!("usage '{from}' --export exports/{name}.jsonl {more}"));
    };
    home.write("one/a.jsonl", session("a", &["01-30", "01-31"]));
    export("one", "one/early", "--as one");
    home.write("one/a.jsonl", session("a", &["01-30", "01-31", "02-03", "03-01"]));
    home.write("one/fork.jsonl", session("b", &["01-30", "01-31", "02-09"]));
    export("one", "one/february", "--as one --since 2026-02-01 --until 2026-02-28");
    export("one", "one/since", "--as one --since 2026-02-05");
    export(&format!("{ROOT}/tests/fixtures"), "two", "--as two");
    export(&format!("{ROOT}/tests/fixtures"), "two-again", "--as two");

    let python = std::env::var("PYTHON_BIN").expect("scripts/test-peers sets PYTHON_BIN");
    let query = format!("-m duckdb_cli -json -c '.read {ROOT}/examples/team_costs.sql'");
    let output = home.program(&python, &query).current_dir(home.path("exports")).output().unwrap();
    let theirs: Vec<Value> =
        serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));

    let mut ours = Vec::new();
    for (person, files) in
        [("one", "exports/one"), ("two", "exports/two.jsonl exports/two-again.jsonl")]
    {
        let usage: Value =
            serde_json::from_str(&home.succeed(&format!("usage {files} --by month --json")))
                .unwrap();
        let months = usage["groups"].as_array().unwrap().iter();
        ours.extend(
            months.map(|it| (person, it["name"].to_string(), it["cost_usd"].as_f64().unwrap())),
        );
    }
    assert!(ours.len() > 3 && ours.len() == theirs.len(), "{ours:?} {theirs:?}");
    for (person, month, usd) in ours {
        let month = month.replace("\"(unknown)\"", "null");
        let row = theirs
            .iter()
            .find(|row| row["person"] == person && format!("{}", row["month"]) == month);
        let cost = row.and_then(|row| row["cost_usd"].as_f64());
        assert!(
            cost.is_some_and(|cost| (cost - usd).abs() < 1e-4),
            "{person} {month} {usd}: {theirs:?}"
        );
    }
}
