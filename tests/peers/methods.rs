//! The wrapped tools, for real.

use axum::routing::get;
use serde_json::json;

use crate::reader_tests;
use crate::support::readers::Reader;
use crate::support::{Home, Web, o200k, web};

reader_tests!(curl, "curl");
reader_tests!(lynx, "lynx");
reader_tests!(w3m, "w3m");
reader_tests!(links, "links");
reader_tests!(trafilatura, "trafilatura");
reader_tests!(readability, "readability");
reader_tests!(defuddle, "defuddle");
reader_tests!(markitdown, "markitdown");
reader_tests!(mcp_fetch, "mcp-fetch");
reader_tests!(lightpanda, "lightpanda");
reader_tests!(playwright_mcp, "playwright-mcp");
reader_tests!(chrome_devtools_mcp, "chrome-devtools-mcp", browser);
reader_tests!(playwright_cli, "playwright-cli", browser);
reader_tests!(agent_browser, "agent-browser", browser);
reader_tests!(browser_use, "browser-use", browser);
reader_tests!(playwright_html, "playwright-html", browser);
reader_tests!(selenium_html, "selenium-html", browser);
reader_tests!(claude_computer_use, "claude-computer-use", browser);

#[test]
fn the_other_vendors_screenshot_is_a_capture_of_its_own() {
    let mut reader = Reader::new("openai-computer-use", "");
    let metrics = &reader.shows("/", "").line["metrics"];
    assert!(metrics["fetch_ms"].is_number() && metrics["process_ms"].is_number(), "{metrics}");
    assert_eq!(reader.open("/forbidden").assert("blocked", "HTTP 403").line["status"], 403);
}

#[test]
fn a_converter_fetches_nothing_itself_and_is_timed_apart() {
    for method in ["w3m", "links", "trafilatura", "readability", "defuddle", "markitdown"] {
        let mut reader = Reader::new(method, "");
        let metrics = &reader.shows("/embeds", "asks for more").line["metrics"];
        assert!(metrics["fetch_ms"].is_number() && metrics["process_ms"].is_number(), "{metrics}");
        assert_eq!(reader.web.requests(), ["/embeds"], "{method}");
        reader.open("/shell").assert("empty", "");
    }
}

#[test]
fn markitdown_keeps_no_telemetry_and_lightpanda_runs_scripts() {
    let home = Home::new();
    let found = home.succeed("doctor");
    assert!(found.contains("markitdown 0."), "{found}");
    let mut reader = Reader::of(Web::new(), home, "markitdown", "");
    reader.shows("/", "favourite stone");
    // ONNX Runtime would keep the machine's id and its events here.
    assert!(!reader.home.path(".cache/Microsoft").exists());
    Reader::new("lightpanda", "").shows("/shell", "Sum: 42042");
}

#[test]
fn the_fetch_server_obeys_robots_txt_and_is_read_to_the_end() {
    let robots = get("User-agent: *\nDisallow: /private");
    let web = Web::of(web::pages().route("/robots.txt", robots));
    let home = Home::new();
    let pages = [web.url("/long"), web.url("/private")].join(" ");
    home.succeed(&format!("pages {pages} --method mcp-fetch --out out"));
    let views = home.lines("out/views.jsonl");
    let view = |outcome: &str| views.iter().find(|it| it["outcome"] == outcome).unwrap();
    assert!(view("blocked")["reason"].as_str().unwrap().contains("robots.txt"));
    let (first, whole) = (view("ok"), &view("ok")["to_end"]);
    assert!(first["tokens"].as_u64().unwrap() * 5 < whole["tokens"].as_u64().unwrap(), "{first}");
    assert!(
        whole["calls"].as_u64() > Some(2) && whole["coverage"].as_f64() > Some(0.95),
        "{first}"
    );
}

#[test]
fn devtools_runs_no_code_and_writes_no_file_unless_asked() {
    let mut reader = Reader::new("chrome-devtools-mcp", "");
    let listed = json!(reader.mcp.tools()).to_string();
    for off in ["evaluate_script\"", "upload_file\"", "initScript\"", "Path\"", "Paths\""] {
        assert!(!listed.contains(off), "{off}");
    }
    reader.mcp.call("take_snapshot", json!({"filePath": "x"})).assert("refused", "--unsafe-tools");
    reader.mcp.open("new_page", "data:text/html,hi").assert("refused", "");
    reader.mcp.open("new_page", &reader.web.url("/")).assert("ok", "favourite stone");
    reader.mcp.call("take_snapshot", json!({})).assert("ok", "favourite stone");
}

#[test]
fn agent_browser_follows_only_links() {
    let mut reader = Reader::new("agent-browser", "");
    reader.shows("/", "heading \"Otters\" [level=1, ref=e1]");
    let mut follow = |n: u32| reader.mcp.call("agent_browser_follow", json!({"n": n}));
    follow(1).assert("error", "not a link");
    follow(99).assert("error", "not a link");
    follow(2).assert("ok", "Line 0");
}

#[test]
fn every_peer_is_found_with_its_version() {
    let found = Home::new().succeed("doctor");
    let readers = [
        "w3m 0.",
        "links 2.",
        "trafilatura 2.",
        "defuddle 0.",
        "markitdown 0.",
        "mcp-server-fetch 2026.",
    ];
    for peer in readers.into_iter().chain(["browser-use 0.", "selenium 4.", "lightpanda 1."]) {
        assert!(found.contains(peer), "{peer}: {found}");
    }
}

#[test]
fn curl_takes_brackets_literally() {
    let mut reader = Reader::new("curl", "");
    reader.open("/?a[1-5]").assert("ok", "otter");
    assert_eq!(reader.web.requests().len(), 1);
}

#[test]
fn playwright_inlines_and_counts_its_snapshot_and_its_screenshot() {
    let mut reader = Reader::new("playwright-mcp", "");
    let page = reader.open("/shell");
    assert!(!page.assert("ok", "Sum: 42042").text.contains(".yml"));
    assert_eq!(page.line["tokens"], o200k(&page.text));
    // The default viewport, 1280x720, is 46 by 26 patches.
    let shot = reader.mcp.call("browser_take_screenshot", json!({"scale": "css"}));
    assert_eq!(shot.result["content"][1]["type"], "image");
    assert_eq!(shot.line["tokens"], o200k(&shot.text) + 46 * 26);
    assert_eq!(reader.mcp.notifications, [json!(null); 0]);
}

#[test]
fn playwright_runs_no_code_and_writes_no_file_unless_asked() {
    let mut reader = Reader::new("playwright-mcp", "");
    let listed = json!(reader.mcp.tools()).to_string();
    assert!(
        ["browser_run_code", "browser_evaluate", "browser_file_upload", "\"filename\""]
            .iter()
            .all(|off| !listed.contains(off))
    );
    assert!(
        reader.mcp.request(
            "tools/call",
            json!({"name": "browser_evaluate", "arguments": {"function": "() => 1"}})
        )["error"]
            .is_object()
    );
    reader
        .mcp
        .call("browser_snapshot", json!({"filename": "x.yml"}))
        .assert("refused", "--unsafe-tools");
    reader
        .mcp
        .call("browser_tabs", json!({"action": "new", "url": "file:///etc/hostname"}))
        .assert("refused", "http");
    let mut reader = Reader::new("playwright-mcp", "--unsafe-tools");
    reader
        .mcp
        .call("browser_evaluate", json!({"function": "() => 6 * 7007"}))
        .assert("ok", "42042");
}

#[test]
fn the_browser_goes_when_the_server_is_killed() {
    let mut reader = Reader::new("playwright-mcp", "");
    reader.open("/").assert("ok", "otter");
    assert!(reader.home.processes().iter().any(|name| name.contains("--type=renderer")));
    reader.mcp.child.kill().unwrap();
    reader.home.assert_nothing_left();
}

#[test]
fn every_tool_solves_the_practice_site_and_only_a_browser_its_capability_tasks() {
    let home = Home::new();
    let (readers, browsers) = ("curl,lynx,w3m,links", "playwright-mcp");
    home.succeed(&format!("run --method {readers},{browsers} --out out"));
    let rows = home.lines("out/trials.jsonl");
    assert_eq!(rows.len(), 60);
    for row in rows {
        let able = row["tier"] != "capability" || row["method"] == browsers;
        assert_eq!(row["outcome"] == "correct", able, "{row}");
    }
    home.assert_nothing_left();
}

/// Each trial starts a browser, so these take one task, in which links must be followed.
#[test]
fn the_other_browsers_give_links_that_can_be_followed() {
    let home = Home::new();
    let methods = "chrome-devtools-mcp,playwright-cli,agent-browser,playwright-html,selenium-html";
    home.succeed(&format!("run --method {methods} --only search-to-docs --out out"));
    let rows = home.lines("out/trials.jsonl");
    assert_eq!(rows.len(), 5);
    assert!(rows.iter().all(|row| row["outcome"] == "correct"), "{rows:#?}");
    home.assert_nothing_left();
}
