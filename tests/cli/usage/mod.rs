//! `usage` on captured and on made-up session files.

mod actions;
mod attribution;
mod codex;
mod comparison;
mod exports;
mod files;
mod findings;
mod groups;
mod history;
mod labels;
mod ledgers;
mod limits;
mod misses;
mod others;
mod prices;
mod running;
mod unread;
mod waste;
mod what_if;

use serde_json::{Value, json};

use crate::support::Home;

const TRANSCRIPT: &str = include_str!("../../fixtures/claude-code/success.transcript.jsonl");
const ROLLOUT: &str = include_str!("../../fixtures/codex/success.rollout.jsonl");
const MODEL: &str = "claude-opus-5-6";

fn home() -> Home {
    Home::bare().with("TZ", "UTC")
}

/// The JSON, after checking that its parts add up.
fn usage(home: &Home, arguments: &str) -> Value {
    let usage: Value =
        serde_json::from_str(&home.succeed(&format!("usage --json {arguments}"))).unwrap();
    let parts = ["tools", "other"].iter().flat_map(|key| usage[key].as_array().unwrap());
    let total = usage["total"].as_object().unwrap().values().map(|n| n.as_u64().unwrap());
    assert_eq!(parts.map(|part| part["billed"].as_u64().unwrap()).sum::<u64>(), total.sum::<u64>());
    usage
}

fn lines(rows: &[Value]) -> String {
    rows.iter().map(|row| format!("{row}\n")).collect()
}

/// A result of 2,000 tokens that two requests carry, in an older transcript with no request ids.
fn claude(id: &str, project: &str, tool: &str) -> Vec<Value> {
    let row = |kind, day, message| json!({"type": kind, "sessionId": id, "cwd": project, "timestamp": format!("2026-03-0{day}T12:00:00Z"), "message": message});
    let response = |day, input, content| {
        let usage = json!({"input_tokens": input, "output_tokens": 10});
        row(
            "assistant",
            day,
            json!({"id": format!("{id}-{day}"), "model": MODEL, "usage": usage, "content": [content]}),
        )
    };
    let (call, text) = (format!("{id}-call"), json!({"type": "text", "text": "So."}));
    vec![
        row("user", 1, json!({"content": "Read it."})),
        response(1, 1000, text.clone()),
        response(
            1,
            1000,
            json!({"type": "tool_use", "id": call, "name": tool, "input": {"url": "https://example.test/a"}}),
        ),
        row(
            "user",
            1,
            json!({"content": [{"type": "tool_result", "tool_use_id": call, "content": "word ".repeat(2000)}]}),
        ),
        response(2, 3010, text.clone()),
        row("user", 3, json!({"content": "Go on."})),
        response(3, 3025, text),
    ]
}

fn codex(kind: &str, second: u32, payload: Value) -> Value {
    json!({"timestamp": format!("2026-03-01T12:00:{second:02}Z"), "type": kind, "payload": payload})
}

fn token_count(second: u32, total: u64, last: u64) -> Value {
    let info = json!({"total_token_usage": {"input_tokens": total}, "last_token_usage": {"input_tokens": last}});
    codex("event_msg", second, json!({"type": "token_count", "info": info}))
}

#[test]
fn a_result_is_followed_through_the_requests_that_carried_it() {
    let home = home();
    home.write(".claude/projects/p/a.jsonl", lines(&claude("a", "/p", "mcp__web__open")));
    let usage = usage(&home, "");
    let tool = &usage["tools"][0];
    assert_eq!(
        [&tool["calls"], &tool["delivered"], &tool["billed"], &usage["requests"]],
        [1, 2000, 4000, 3]
    );
    assert_eq!([&tool["cost_usd"], &usage["servers"][0]["cost_usd"]], [0.016; 2]);
    assert!(home.succeed("usage").contains("https://example.test/a"));
}

#[test]
fn the_costliest_calls_are_found_among_more_than_are_remembered() {
    let home = home();
    for session in 0..45_u64 {
        let (mut rows, mut prompt) = (Vec::new(), 1000);
        for call in session * 200..(session + 1) * 200 {
            let (id, words) = (format!("call-{call}"), call * 7919 % 101);
            let used = json!({"type": "tool_use", "id": id, "name": "Read", "input": {}});
            let usage = json!({"input_tokens": prompt, "output_tokens": 10});
            let response = json!({"id": id, "model": MODEL, "usage": usage, "content": [used]});
            let text = "word ".repeat(words as usize);
            let result = json!({"content": [{"tool_use_id": id, "content": text}]});
            rows.extend([("assistant", response), ("user", result)].map(
                |(kind, message)| json!({"type": kind, "sessionId": session.to_string(), "message": message}),
            ));
            prompt += 20 + words;
        }
        home.write(&format!("s/{session}.jsonl"), lines(&rows));
    }
    let calls = |top| usage(&home, &format!("s --top {top}"))["calls"].as_array().unwrap().clone();
    let all = calls(10_000);
    assert_eq!(all.len(), 45 * 199);
    assert_eq!(calls(100), all[..100]);
}

#[test]
fn both_programs_folders_are_found_where_their_variables_say() {
    let home = home().with("CLAUDE_CONFIG_DIR", "c").with("CODEX_HOME", "x");
    assert!(home.succeed("usage").contains("No session"));
    home.write("c/projects/p/a.jsonl", TRANSCRIPT);
    home.write(
        "x/sessions/2026/rollout.jsonl.zst",
        zstd::encode_all(ROLLOUT.as_bytes(), 0).unwrap(),
    );
    let claude = usage(&home, "--agent claude");
    assert_eq!(
        claude["total"],
        json!({"input": 50, "cache_read": 30_000, "cache_write": 10_000, "output": 410})
    );
    // What Claude Code printed, with 6,000 of the writes at the price for an hour.
    assert!((claude["cost_usd"].as_f64().unwrap() - 0.0824).abs() < 1e-9);
    assert_eq!([&usage(&home, "--agent codex")["requests"], &usage(&home, "")["requests"]], [4, 8]);
    assert!(home.fail("usage nowhere").contains("nowhere"));
}

#[test]
fn filters_choose_sessions_and_requests_and_trials_are_left_out() {
    let home = home();
    for (id, project) in
        [("one", "/code/shop"), ("two", "/code/shopping"), ("trial", "/t/agent-bench-trial")]
    {
        home.write(&format!("s/{id}.jsonl"), lines(&claude(id, project, "Read")));
    }
    let older = std::fs::File::open(home.path("s/one.jsonl")).unwrap();
    older.set_modified(std::time::UNIX_EPOCH).unwrap();
    for (filter, requests) in [
        ("", 6),
        ("--trials", 9),
        ("--session on", 3),
        ("--project /code/shop", 3),
        ("--project hop", 6),
        ("--until 2026-03-02", 4),
    ] {
        assert_eq!(usage(&home, &format!("s {filter}"))["requests"], requests, "{filter}");
    }
    assert_eq!(usage(&home, "s --latest")["sessions"][0]["id"], "two");
    let tool = &usage(&home, "s --session one --since 2026-03-03")["tools"][0];
    assert_eq!([&tool["calls"], &tool["delivered"], &tool["billed"]], [0, 0, 2000]);
    assert!(home.fail("usage s --session nine").contains("nine"));
}

fn totals(model: &str, input: u64) -> Value {
    json!({"type": "cost-state", "startTime": 1, "modelUsage": {model: {"inputTokens": input}}})
}

#[test]
fn a_claude_fork_pays_for_carrying_its_parents_result_and_not_for_its_requests() {
    let rows = claude("a", "/p", "Read");
    // The parent's totals hold 500 tokens that it does not list, and the fork's go on from them.
    let parent = lines(&[&rows[..5], &[totals(MODEL, 4510)]].concat());
    let fork =
        lines(&[rows, vec![totals(MODEL, 7535)]].concat()).replace(r#"Id":"a""#, r#"Id":"b""#);
    // Copied files can be in either order.
    for [older, newer] in [[&parent, &fork], [&fork, &parent]] {
        let home = home();
        home.write("s/1.jsonl", older);
        home.write("s/2.jsonl", newer);
        let all = usage(&home, "s");
        assert_eq!(
            [&all["total"]["input"], &all["tools"][0]["calls"], &all["calls"][0]["billed"]],
            [7535, 1, 4000]
        );
        assert_eq!(usage(&home, "s --session b")["total"]["input"], 3025);
    }
}

#[test]
fn unlisted_requests_keep_their_size_and_their_date_when_a_session_goes_on() {
    let (home, mut rows) = (home(), claude("a", "/p", "Read"));
    rows.insert(5, totals(MODEL, 4510));
    // Still running; then ended; then ended by a later run, after this one was killed.
    for end in [None, Some(7535), Some(4510)] {
        home.write("a.jsonl", lines(&rows) + &lines(end.map(|n| totals(MODEL, n)).as_slice()));
        let input = |filter| usage(&home, &format!("a.jsonl {filter}"))["total"]["input"].take();
        assert_eq!(["", "--since 2026-03-03"].map(input), [7535, 3025], "{end:?}");
    }
}

#[test]
fn a_sum_of_unlisted_requests_is_not_priced_as_one_long_prompt() {
    let home = home();
    let prices = "m = { input = 1, output = 1, above.1000 = { input = 9, output = 9 } }";
    home.write(".agent-bench/prices.toml", prices);
    home.write("a.jsonl", lines(&[totals("m", 2_000_000)]));
    assert_eq!(usage(&home, "a.jsonl")["cost_usd"], 2.0);
}

#[test]
fn the_providers_own_web_search_is_a_tool() {
    let home = home();
    let search = json!({"type": "web_search_call", "id": "ws", "action": {"query": "otters"}});
    let rows =
        [token_count(1, 900, 900), codex("response_item", 2, search), token_count(3, 5800, 4900)];
    home.write("a.jsonl", lines(&rows));
    let call = &usage(&home, "a.jsonl")["calls"][0];
    assert_eq!(
        json!([call["tool"], call["argument"], call["delivered"]]),
        json!(["web_search", "otters", 4000])
    );
}

#[test]
fn a_rollout_with_only_repeated_token_counts_gives_the_figures_of_its_records() {
    let home = home();
    let older = ROLLOUT.lines().filter(|line| !line.contains("token_usage_record"));
    let twice =
        older.map(|line| format!("{line}\n").repeat(1 + usize::from(line.contains("token_count"))));
    home.write("old.jsonl", twice.collect::<String>());
    home.write("new.jsonl", ROLLOUT);
    let [old, new] = ["old.jsonl", "new.jsonl"].map(|file| usage(&home, file));
    assert_eq!([&old["total"], &old["tools"]], [&new["total"], &new["tools"]]);
}

#[test]
fn an_older_codex_fork_is_charged_its_own_requests_with_or_without_its_parent() {
    let home = home();
    let meta = |second, id, parent: Option<&str>| {
        codex("session_meta", second, json!({"id": id, "forked_from_id": parent}))
    };
    home.write(
        "s/a.jsonl",
        lines(&[meta(0, "a", None), token_count(3, 900, 900), token_count(6, 2000, 1100)]),
    );
    let replayed = [meta(9, "a", None), token_count(9, 900, 900), token_count(9, 2000, 1100)];
    let fork = [&[meta(9, "b", Some("a"))], &replayed[..], &[token_count(15, 3200, 1200)]].concat();
    home.write("s/b.jsonl", lines(&fork));
    home.write("s/c.jsonl", lines(&[meta(20, "c", Some("a")), token_count(25, 3300, 1300)]));
    let input = |path| usage(&home, path)["total"]["input"].take();
    assert_eq!(["s", "s/b.jsonl", "s/c.jsonl"].map(input), [4500, 1200, 1300]);
}

#[test]
fn a_streams_totals_count_once_and_in_full() {
    let home = home();
    let expected: Value =
        serde_json::from_str(include_str!("../../fixtures/claude-code/expected.json")).unwrap();
    home.write("stream.jsonl", include_str!("../../fixtures/claude-code/budget.stream.jsonl"));
    assert_eq!(usage(&home, ".")["total"]["output"], expected["budget"]["totals"]["output_tokens"]);
}

#[test]
fn a_cut_result_is_delivered_as_its_preview_and_a_page_that_quotes_the_notice_is_not_cut() {
    let (home, mut rows) = (home(), claude("a", "/p", "Read"));
    rows[3]["toolUseResult"] = "page ".repeat(58_000).into();
    for (text, cut) in
        [("<persisted-output>\nOutput too large", 1), ("It says <persisted-output>", 0)]
    {
        rows[3]["message"]["content"][0]["content"] = format!("{text}{}", files::text(1500)).into();
        home.write("a.jsonl", lines(&rows));
        let tool = &usage(&home, "a.jsonl")["tools"][0];
        assert_eq!([&tool["cut"], &tool["delivered"]], [cut, 2000]);
    }
}

#[test]
fn what_is_skipped_is_counted_and_said() {
    let home = home();
    let rows = lines(&claude("a", "/p", "Read")).replace("Go on.", r"Half a pair: \ud83d");
    home.write(
        "s/a.jsonl",
        format!("{{\"type\":\"new\",\"message\":7}}\n{rows}{{\"type\":\"assistant\",\"mess"),
    );
    home.write("s/other.jsonl", "{\"a\":1}\n");
    home.write("s/broken.jsonl.zst", "not compressed");
    assert_eq!(usage(&home, "s")["requests"], 3);
    let report = home.succeed("usage s");
    for note in
        ["1 unreadable line", "1 row of an unknown type", "with no session", "broken.jsonl.zst"]
    {
        assert!(report.contains(note), "{note}: {report}");
    }
}

#[test]
fn an_unknown_model_has_no_price_until_the_user_gives_one() {
    let home = home();
    home.write("a.jsonl", lines(&claude("a", "/p", "Read")).replace(MODEL, "local"));
    assert_eq!(usage(&home, "a.jsonl")["tools"][0]["cost_usd"], Value::Null);
    assert!(home.succeed("usage a.jsonl").contains("No price is known"));
    home.write(".agent-bench/prices.toml", "local = { input = 500, output = 0 }");
    assert_eq!(usage(&home, "a.jsonl")["tools"][0]["cost_usd"], 2.0);
}

#[test]
fn a_ledger_adds_what_a_call_returned_and_how_it_ended() {
    let home = home();
    home.write("a.jsonl", lines(&claude("a", "/p", "mcp__web__open")));
    let line = json!({"v": 1, "at": "2026-03-01T12:00:00Z", "method": "web", "kind": "call", "id": "a-call", "tool": "open",
        "outcome": "blocked", "ms": 1, "purpose": "page", "bytes": 9, "tokens": 70_000, "tokenizer": "o200k"});
    assert_eq!(usage(&home, "a.jsonl")["calls"][0]["returned"], Value::Null);
    for (file, flag) in [("mine", "--ledger mine"), (".agent-bench/ledger.jsonl", "")] {
        home.write(file, line.to_string());
        let call = &usage(&home, &format!("a.jsonl {flag}"))["calls"][0];
        assert_eq!([&call["returned"], &call["outcome"]], [&json!(70_000), &json!("blocked")]);
    }
}

#[test]
fn a_name_stays_text_in_a_spreadsheet_and_in_a_terminal() {
    let home = home();
    home.write("a.jsonl", lines(&claude("a", "/p", "=1+1,\"\x1b[2J")));
    let table = home.succeed("usage a.jsonl --csv");
    let row = csv::Reader::from_reader(table.as_bytes()).into_records().next().unwrap().unwrap();
    assert_eq!([&row[1], &row[6]], ["'=1+1,\"\u{fffd}[2J", "4000"]);
    assert!(!home.succeed("usage a.jsonl").contains('\x1b'));
}

#[test]
fn a_secret_in_an_argument_is_in_no_form_of_the_report_unless_it_is_asked_for() {
    let (home, mut rows) = (home(), claude("a", "/p", "Bash"));
    rows[2]["message"]["content"][0]["input"] =
        json!({"command": "KEY=hunter2 curl -u me:hunter2 https://example.test/a?k=hunter2"});
    home.write("a.jsonl", lines(&rows));
    let forms = |flag: &str| {
        let printed = ["--html report.html", "--json --timeline"]
            .map(|form| home.succeed(&format!("usage a.jsonl {form} {flag}")));
        printed.into_iter().chain([home.read("report.html")])
    };
    assert!(forms("").all(|form| form.contains("example.test") && !form.contains("hunter2")));
    assert!(forms("--full-arguments").all(|form| form.contains("hunter2")));
}

#[test]
fn a_stream_beside_its_transcript_counts_once_and_strangers_with_like_ids_count_twice() {
    let home = home();
    home.write("claude/a.jsonl", include_str!("../../fixtures/claude-code/success.stream.jsonl"));
    home.write("claude/b.jsonl", TRANSCRIPT);
    for path in ["claude", "claude/a.jsonl"] {
        assert_eq!(usage(&home, path)["billed"], 40_460);
    }
    home.write("codex/a.jsonl", ROLLOUT);
    home.write("codex/copy-of-a.jsonl", ROLLOUT);
    home.write("codex/b.jsonl", include_str!("../../fixtures/codex/code-mode.rollout.jsonl"));
    assert_eq!(usage(&home, "codex")["billed"], 10_210 + 6_156);
}
