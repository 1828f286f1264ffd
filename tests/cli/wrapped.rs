//! Methods that start another program, with shell scripts in the program's place.

use serde_json::json;

use crate::support::Home;

#[test]
fn oc_keeps_private_state_and_its_metrics_stay_out_of_the_reply() {
    let home = Home::bare().with_stand_in("OC_BIN", "oc.sh").with("ANTHROPIC_API_KEY", "dummy-key");
    let mut mcp = home.serve("--method oc --allow-host 127.0.0.1");
    let page = mcp.open("oc_open", "shop.example");
    assert!(!page.assert("ok", "[1] About us").text.contains("HTTP"));
    let metrics = json!({"fetch_ms": 31.0, "process_ms": 7.0, "page_kb": 4.0, "memory_mb": 88.0, "via": "impers chrome"});
    assert_eq!((&page.line["status"], &page.line["metrics"]), (&json!(200), &metrics));
    mcp.call("oc_next", json!({})).assert("ok", "Opening hours");
    mcp.call("oc_do", json!({"n": 2})).assert("ok", "17:45");
    mcp.call("oc_find", json!({"query": "--session=../x"}))
        .assert("ok", "find --session=../x on hours");
    mcp.call("oc_read", json!({"n": 1})).assert("ok", "read 1 on hours");
    mcp.call("oc_raw", json!({})).assert("ok", "on hours");
    home.serve("--method oc")
        .call("oc_next", json!({}))
        .assert("error", "no page is open. Call oc_open");

    assert_eq!(
        mcp.open("oc_open", "shop.example/forbidden").assert("blocked", "403").line["status"],
        403
    );
    mcp.open("oc_open", "shop.example/shell").assert("empty", "no text");
    mcp.open("oc_open", "http://127.0.0.1/").assert("refused", "oc refuses");
    assert!(
        !mcp.open("oc_open", "shop.example/env").assert("ok", "OC_HOME").text.contains("dummy-key")
    );
}

#[test]
fn the_scripted_agent_reads_oc_view_by_view_and_oc_is_skipped_on_loopback() {
    let home = Home::bare().with_stand_in("OC_BIN", "oc.sh");
    let task = json!({"id": "hours", "url": "shop.example", "goal": "When?", "route": ["Opening hours"], "expect": "17:45"});
    home.write(
        "tasks.json",
        json!([task, {"id": "local", "url": "/", "goal": "What?"}]).to_string(),
    );
    home.succeed("run --tasks tasks.json --method oc --out out --pause 0");
    let rows = home.lines("out/trials.jsonl");
    let row = |task| rows.iter().find(|row| row["task"] == task).unwrap();
    let tools: Vec<_> =
        row("hours")["calls"].as_array().unwrap().iter().map(|call| &call["tool"]).collect();
    assert_eq!(tools, ["oc_open", "oc_next", "oc_do"]);
    assert_eq!(
        (&row("hours")["outcome"], &row("local")["outcome"]),
        (&json!("correct"), &json!("skipped"))
    );
}

#[test]
fn oc_raw_is_one_tool_that_returns_the_whole_page() {
    let home = Home::bare().with_stand_in("OC_BIN", "oc.sh");
    let mut mcp = home.serve("--method oc-raw");
    let page = mcp.open("oc_raw_open", "shop.example");
    assert_eq!(page.assert("ok", "[Opening hours](/hours)").line["status"], 200);
    let wall = mcp.open("oc_raw_open", "shop.example/forbidden");
    assert_eq!(wall.assert("blocked", "403").line["status"], 403);
}

#[test]
fn a_missing_tool_package_or_key_is_skipped_with_its_remedy() {
    let home = Home::bare();
    home.write("tasks.json", json!([{"id": "a", "url": "/", "goal": "What?"}]).to_string());
    let remedies = [
        ("w3m", "apt install w3m"),
        ("agent-browser", "npm install -g agent-browser"),
        ("selenium-html", "pip install selenium"),
        ("firecrawl", "set FIRECRAWL_API_KEY"),
    ];
    let methods = remedies.map(|(method, _)| method).join(",");
    home.measure_nothing(&format!("run --tasks tasks.json --method {methods} --out out"));
    let rows = home.lines("out/trials.jsonl");
    for (method, remedy) in remedies {
        let row = rows.iter().find(|row| row["method"] == method).unwrap();
        assert!(row["outcome"] == "skipped" && row.to_string().contains(remedy), "{row}");
    }
}

#[test]
fn a_block_page_is_blocked_though_the_converter_drops_it() {
    let web = crate::support::Web::new();
    let home = Home::bare().with("READABILITY_BIN", "/bin/sh -c :");
    let mut mcp = home.serve(&format!("--method readability {}", web.allowed()));
    mcp.open("readability_open", &web.url("/challenge-200")).assert("blocked", "challenge");
    mcp.open("readability_open", &web.url("/")).assert("empty", "kept nothing");
}

fn upstream() -> Home {
    Home::bare().with_stand_in("PLAYWRIGHT_MCP_BIN", "upstream.sh").with("CHROMIUM_BIN", "true")
}

#[test]
fn the_handshake_does_not_wait_for_an_upstream_and_the_tool_list_does() {
    let home = upstream();
    home.write("slow", "");
    let mut mcp = home.serve("--method playwright-mcp");
    #[cfg(target_os = "linux")]
    assert_eq!(home.processes().len(), 1);
    assert!(mcp.tools().iter().any(|tool| tool["name"] == "grow"));
}

#[test]
fn an_upstream_may_print_noise_and_crash() {
    let home = upstream();
    let mut mcp = home.serve("--method playwright-mcp");
    mcp.call("crash", json!({})).assert("error", "stopped");
    let reply = mcp.call("cancelled", json!({}));
    assert!(reply.assert("ok", "0 cancelled").result.get("structuredContent").is_none());
}

#[test]
fn a_cancellation_and_a_changed_tool_list_are_passed_on() {
    let home = upstream();
    let mut mcp = home.serve("--method playwright-mcp --call-timeout 6");
    mcp.call("stall", json!({})).assert("error", "timed out");
    assert!(crate::support::within(10, || mcp.call("cancelled", json!({})).text == "1 cancelled"));
    mcp.call("grow", json!({}));
    let notice = mcp.notifications.pop().unwrap_or_else(|| mcp.receive());
    assert_eq!(notice["method"], "notifications/tools/list_changed");
    assert!(mcp.tools().iter().any(|tool| tool["name"] == "grown"));
}

#[cfg(target_os = "linux")]
#[test]
fn children_and_their_daemons_go_however_the_server_ends() {
    use nix::sys::signal::Signal::{SIGINT, SIGKILL, SIGTERM};

    for ending in [None, Some(SIGINT), Some(SIGTERM), Some(SIGKILL)] {
        let home = Home::bare().with_stand_in("LYNX_BIN", "stubborn.sh");
        let mut mcp = home.serve("--method lynx");
        mcp.begin(
            "tools/call",
            json!({"name": "lynx_open", "arguments": {"url": "http://127.0.0.1:1/"}}),
        );
        assert!(crate::support::within(20, || home
            .processes()
            .iter()
            .filter(|name| name.starts_with("sleep 30"))
            .count()
            == 2));
        match ending {
            Some(signal) => crate::support::signal(&mcp.child, signal),
            None => drop(mcp.child.stdin.take()),
        }
        assert!(crate::support::within(20, || mcp.child.try_wait().unwrap().is_some()));
        home.assert_nothing_left();
    }
}
