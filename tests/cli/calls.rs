//! `calls`, with our own server and a misbehaving one as the servers under test.

use std::process::Output;

use serde_json::{Value, json};

use crate::support::{Home, Web, o200k, within};

fn calls(home: &Home, flags: &str, server: &str) -> (Option<i32>, String) {
    let Output { status, stdout, stderr } =
        home.command(&format!("calls {flags} -- {server}")).output().unwrap();
    (status.code(), String::from_utf8([stdout, stderr].concat()).unwrap())
}

fn ours(web: &Web, method: &str) -> String {
    format!("'{}' serve --method {method} {}", env!("CARGO_BIN_EXE_agent-bench"), web.allowed())
}

fn unruly() -> String {
    format!("sh '{}/tests/stand-ins/upstream.sh'", env!("CARGO_MANIFEST_DIR"))
}

fn write_calls(home: &Home, web: &Web, path: &str) {
    let open =
        |id, path| json!({"id": id, "tool": "raw_fetch_open", "arguments": {"url": web.url(path)}});
    let mut first = open("first", path);
    first["expect"] = "sea otter".into();
    let next = json!({"tool": "raw_fetch_next_part"});
    home.write("calls.json", json!([first, open("long", "/long"), next]).to_string());
}

#[test]
fn each_call_is_metered_in_order_and_one_over_the_budget_exits_4() {
    let (home, web) = (Home::bare(), Web::new());
    write_calls(&home, &web, "/");
    let (code, report) = calls(&home, "--tasks calls.json --out out", &ours(&web, "raw-fetch"));
    assert_eq!(code, Some(0), "{report}");
    let rows = home.lines("out/calls.jsonl");
    assert_eq!(
        Vec::from_iter(rows.iter().map(|row| &row["task"])),
        ["first", "long", "raw_fetch_next_part"]
    );
    for row in &rows {
        let text = home.read(&format!("out/{}", row["output"].as_str().unwrap()));
        assert_eq!(
            (&row["outcome"], &row["tokens"]),
            (&json!("ok"), &json!(o200k(&text))),
            "{row}"
        );
    }
    assert_eq!(rows[0]["tokens"], o200k(Web::ARTICLE));
    assert!(
        report.contains("3 calls returned") && report.contains("definitions of 2 tools"),
        "{report}"
    );

    let largest = rows.iter().filter_map(|row| row["tokens"].as_u64()).max().unwrap();
    let with_budget = |budget| {
        calls(&home, &format!("--tasks calls.json --budget {budget}"), &ours(&web, "raw-fetch"))
    };
    assert_eq!(with_budget(largest).0, Some(0));
    let (code, report) = with_budget(largest - 1);
    assert!(code == Some(4) && report.contains("1 went over the budget"), "{report}");
    assert!(calls(&home, "--out out", "true").1.contains("already holds a run"));
}

#[test]
fn with_no_calls_the_definitions_alone_are_measured_and_compared() {
    let (home, web) = (Home::bare(), Web::new());
    home.write("none.json", "[]");
    for (folder, methods) in [("a", "raw-fetch"), ("b", "raw-fetch,reader")] {
        let (code, report) =
            calls(&home, &format!("--tasks none.json --out {folder}"), &ours(&web, methods));
        assert!(
            code == Some(0) && report.contains("raw_fetch_open") && !report.contains("Gaps"),
            "{report}"
        );
    }
    let manifest: Value = serde_json::from_str(&home.read("a/run.json")).unwrap();
    let listed = home.lines(".agent-bench/ledger.jsonl");
    assert_eq!(manifest["definitions"], listed[0]["tools"]);

    let output = home.command("compare a b").output().unwrap();
    let report = String::from_utf8(output.stdout).unwrap();
    assert!(report.contains("tool definitions rose") && report.contains("reader_open"), "{report}");
    assert_eq!(output.status.code(), Some(4));
    assert!(home.succeed("compare b a").contains("No regression"));
}

#[test]
fn compare_fails_on_a_call_that_grew_or_no_longer_holds_its_fact() {
    let home = Home::bare().with("PATH", "/usr/bin:/bin");
    home.write("calls.json", r#"[{"tool": "cancelled", "expect": "a"}]"#);
    let server = std::fs::read_to_string(unruly().split('\'').nth(1).unwrap()).unwrap();
    for (name, reply) in
        [("same", r#"\"a\":1"#), ("grown", r#"\"a\":[1,2,3,4]"#), ("lost", r#"\"b\":1"#)]
    {
        home.write(&format!("{name}.sh"), server.replace(r#"\"a\":1"#, reply));
        calls(&home, &format!("--tasks calls.json --out {name}"), &format!("sh {name}.sh"));
    }
    calls(&home, "--tasks calls.json --out base", &unruly());
    calls(&home, "--out none", &unruly());
    assert!(home.fail("compare base none").contains("in common"));
    assert!(home.succeed("compare base same").contains("No regression"));
    for (name, finding) in [("grown", "tokens rose"), ("lost", "no longer solved")] {
        let output = home.command(&format!("compare base {name}")).output().unwrap();
        assert!(String::from_utf8_lossy(&output.stdout).contains(finding), "{name}");
        assert_eq!(output.status.code(), Some(4));
    }
}

#[test]
fn one_reply_that_grew_is_one_regression_though_it_raises_the_mean() {
    let (home, web) = (Home::bare(), Web::new());
    let open =
        |id: &str| json!({"id": id, "tool": "raw_fetch_open", "arguments": {"url": web.url("/")}});
    home.write("calls.json", json!([open("grown"), open("same")]).to_string());
    for folder in ["a", "b"] {
        calls(&home, &format!("--tasks calls.json --out {folder}"), &ours(&web, "raw-fetch"));
    }
    let mut rows = home.lines("b/calls.jsonl");
    rows[0]["tokens"] = json!(rows[0]["tokens"].as_u64().unwrap() * 3);
    home.write("b/calls.jsonl", format!("{}\n{}\n", rows[0], rows[1]));

    let output = home.command("compare a b").output().unwrap();
    let report = String::from_utf8(output.stdout).unwrap();
    assert!(
        report.contains("B has 1 regression.") && report.contains("grown: tokens rose"),
        "{report}"
    );
    assert_eq!(output.status.code(), Some(4));
}

#[test]
fn a_server_that_crashes_or_hangs_fails_that_call_and_is_started_again() {
    let home = Home::bare().with("PATH", "/usr/bin:/bin");
    home.write(
        "calls.json",
        "[{tool: 'crash'}, {tool: 'stall'}, {tool: 'grow', arguments: {pin: 'pin-9137'}}]",
    );
    let server = format!("{} --api-key key-5521 TOKEN=token-8810", unruly());
    let (code, report) = calls(&home, "--tasks calls.json --timeout 6 --out out", &server);
    assert!(code == Some(1) && report.contains("2 failed"), "{report}");
    let rows = home.lines("out/calls.jsonl");
    assert_eq!(Vec::from_iter(rows.iter().map(|row| &row["outcome"])), ["error", "error", "ok"]);
    assert!(rows[0]["tokens"].is_null() && report.contains("no answer within 6 s"), "{report}");
    assert!(report.contains("ended without an answer: out of luck"), "{report}");
    for secret in ["pin-9137", "key-5521", "token-8810"] {
        home.assert_no_file_holds("out", secret);
    }
    home.assert_nothing_left();
}

#[test]
fn a_server_that_does_not_start_or_a_bad_list_exits_1_and_leaves_no_folder() {
    let home = Home::bare().with("PATH", "/usr/bin:/bin");
    home.write("twice.json", "[{tool: 'a'}, {tool: 'a'}]");
    home.write("typo.json", "[{tol: 'a', id: 1}]");
    home.write("params.json", "[{tool: 'a', params: {q: 1}}]");
    assert!(home.fail("calls sh --budget 5").contains("--"));
    for (flags, server, cause) in [
        ("--tasks params.json", "true", "did you mean `arguments`?"),
        ("", "no-such-server", "cannot start no-such-server"),
        ("", "sh -c 'echo the port is taken >&2; exit 3'", "the port is taken"),
        ("--timeout 0.5", "sleep 30", "no answer within 0.5 s"),
        ("--tasks twice.json", "true", "two calls are named `a`"),
        ("--tasks typo.json", "true", "did you mean `tool`?"),
    ] {
        let (code, report) = calls(&home, &format!("{flags} --out out"), server);
        assert!(code == Some(1) && report.contains(cause), "{report}");
    }
    assert!(!home.path("out").exists());
    home.assert_nothing_left();
}

#[test]
fn the_gate_passes_only_if_each_call_did_what_it_was_meant_to() {
    let (home, web) = (Home::bare().with("PATH", "/usr/bin:/bin"), Web::new());
    let open = |url: &str, more: &str| {
        format!("tool: 'raw_fetch_open', arguments: {{url: '{url}'}}, {more}")
    };
    let (page, server) = (web.url("/"), ours(&web, "raw-fetch"));
    for (server, call, passes) in [
        (&server, open(&page, "expect: 'otter'"), true),
        (&server, open(&page, "expect: 'walrus'"), false),
        (&server, open(&page, "expect_error: true"), false),
        (&server, open("file:///", ""), false),
        (&server, open("file:///", "expect_error: true, expect: 'only http'"), true),
        (&server, open("file:///", "expect_error: true, expect: 'walrus'"), false),
        (&server, "tool: 'renamed'".into(), false),
        (&server, "tool: 'renamed', expect_error: true".into(), false),
        (&unruly(), "tool: 'crash', expect_error: true".into(), false),
    ] {
        home.write("calls.json", format!("[{{{call}}}]"));
        let (code, report) = calls(&home, "--tasks calls.json --budget 5000", server);
        assert_eq!(code, Some(i32::from(!passes)), "{call}: {report}");
        assert_eq!(report.contains("none went over"), passes, "{report}");
    }
    let (code, report) = calls(&home, "--budget 5000", &server);
    assert!(code == Some(1) && report.contains("there are no calls"), "{report}");
}

#[test]
fn compare_does_not_pass_a_call_that_failed_on_both_sides() {
    let home = Home::bare().with("PATH", "/usr/bin:/bin");
    home.write("calls.json", "[{tool: 'grow'}, {tool: 'crash'}]");
    calls(&home, "--tasks calls.json --out out", &unruly());
    assert!(home.fail("compare out out").contains("in B, crash failed"));
}

#[test]
fn a_server_that_speaks_only_the_newest_protocol_is_measured_and_served() {
    let home = Home::bare().with("PATH", "/usr/bin:/bin");
    let server = unruly().replace("upstream.sh", "newest-only.sh");
    home.write("calls.json", "[{tool: 'look', expect: 'an otter'}]");
    let (code, report) = calls(&home, "--tasks calls.json --out out", &server);
    assert!(code == Some(0) && report.contains("definitions of 1 tool"), "{report}");
    assert!(home.read("out/run.json").contains(r#""server_version": "7.7""#));

    let web = Web::new();
    home.write("own.toml", format!("methods.new.mcp = {server:?}"));
    let mut mcp = home.serve(&format!("--config own.toml --method new {}", web.allowed()));
    mcp.open("new_open", &web.url("/")).assert("ok", "an otter");
    assert!(within(10, || mcp.tools().iter().any(|tool| tool["name"] == "look_again")));
}
