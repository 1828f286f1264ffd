//! `--record`, and the opening of HTTPS that it takes.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use axum::Router;
use axum::response::Html;
use axum::routing::get;
use serde_json::{Value, json};

use crate::support::archives::{html, unzipped};
use crate::support::{Home, Web, web};

fn recording(home: &Home, site: &Web) -> crate::support::Mcp {
    home.serve(&format!("--method raw-fetch --record site.warc.gz {}", site.allowed()))
}

#[test]
fn parallel_trials_and_their_look_ups_replay_as_on_the_recorded_day() {
    let price = Arc::new(AtomicU32::new(4817));
    let [shown, quoted] = [(); 2].map(|()| price.clone());
    let site = Web::secure(
        Router::new()
            .route("/", get(async move || Html(html(&format!("It costs {shown:?}.")))))
            .route("/quote", get(async move || format!(r#"{{"price": {quoted:?}}}"#))),
    );
    let home = Home::bare().trusting_the_tests();
    let look_up = json!([{"url": site.url("/quote"), "pointer": "/price"}]);
    home.write(
        "tasks.json",
        json!([{"id": "a", "url": site.url("/"), "goal": "?", "expect_from": look_up}]).to_string(),
    );
    let run = "run --tasks tasks.json --method raw-fetch,reader --trials 4 --jobs 4";
    home.succeed(&format!("{run} --record site.warc.gz --out live"));
    let made = site.requests();
    assert_eq!(unzipped(&home, "site.warc.gz").matches("WARC-Type: response").count(), made.len());
    let manifest: Value = serde_json::from_str(&home.read("live/run.json")).unwrap();

    price.store(9999, Ordering::Relaxed);
    home.succeed(&format!("{run} --replay site.warc.gz --out again"));
    let rows = home.lines("again/trials.jsonl");
    assert_eq!(rows.len(), 8);
    for row in rows {
        assert_eq!(
            (&row["outcome"], &row["expected"]),
            (&json!("correct"), &json!(["4817"])),
            "{row}"
        );
    }
    assert_eq!(site.requests(), made);
    assert!(home.read("again/run.json").contains(manifest["record"]["sha256"].as_str().unwrap()));
    home.succeed("compare live again");
    home.assert_nothing_left();
}

#[test]
fn a_kill_loses_no_finished_response_and_the_next_run_adds_to_them() {
    let (site, home) = (Web::secure(web::pages()), Home::bare().trusting_the_tests());
    let mut mcp = recording(&home, &site);
    mcp.open("raw_fetch_open", &site.url("/gzip")).assert("ok", "favourite stone");
    mcp.begin(
        "tools/call",
        json!({"name": "raw_fetch_open", "arguments": {"url": site.url("/drip")}}),
    );
    assert!(crate::support::within(5, || site.requests().len() == 2));
    drop(mcp);
    home.assert_nothing_left();

    // As if the kill had come in the middle of a write.
    let whole = std::fs::read(home.path("site.warc.gz")).unwrap();
    home.write("site.warc.gz", [&whole[..], &whole[..60]].concat());
    recording(&home, &site).open("raw_fetch_open", &site.url("/latin-1")).assert("ok", "café");
    home.succeed("pages --replay site.warc.gz --method raw-fetch --out out");
    let views = home.lines("out/views.jsonl");
    assert!(views.len() == 2 && views.iter().all(|view| view["outcome"] == "ok"), "{views:?}");
}

#[test]
fn a_file_that_is_no_recording_is_left_as_it_is() {
    let home = Home::bare();
    home.write("notes.txt", "My notes.");
    assert!(home.fail("serve --record notes.txt").contains("not a WARC"));
    assert_eq!(home.read("notes.txt"), "My notes.");
    assert!(home.fail("serve --record a.warc --replay b.warc").contains("cannot be used with"));
    home.succeed("run --dry-run --record new.warc.gz");
    assert!(!home.path("new.warc.gz").exists());
}

#[test]
fn the_sites_own_certificate_is_still_verified() {
    let (site, home) = (Web::secure(web::pages()), Home::bare());
    recording(&home, &site).open("raw_fetch_open", &site.url("/")).assert("error", "SSL_CERT_FILE");
    assert_eq!(site.requests(), [""; 0]);
}

#[test]
fn the_address_rules_and_the_size_cap_hold_inside_https() {
    let (site, other) = (Web::secure(web::pages()), Web::secure(web::pages()));
    let home = Home::bare().trusting_the_tests();
    let flags =
        format!("--method raw-fetch --record site.warc.gz --max-bytes 200000 {}", site.allowed());
    let mut mcp = home.serve(&flags);
    let mut open = |path: &str| mcp.open("raw_fetch_open", &site.url(path));
    open(&format!("/to?{}", other.url("/"))).assert("refused", "private address");
    open("/endless").assert("error", "limit");
    open("/bomb").assert("error", "limit");
    assert_eq!(other.requests(), [""; 0]);
}

#[test]
fn a_models_api_is_not_recorded() {
    let api = Web::secure(web::pages());
    let home = Home::bare().trusting_the_tests().with("ANTHROPIC_BASE_URL", api.url("/"));
    recording(&home, &api).open("raw_fetch_open", &api.url("/")).assert("ok", "favourite stone");
    assert!(!unzipped(&home, "site.warc.gz").contains(&api.host));
}

#[test]
fn the_walkthrough_works_as_it_is_written() {
    let page = |words| get(Html(html(words)));
    let shop = Web::secure(
        Router::new()
            .route("/", page("Welcome. <a href=/returns>Returns</a>"))
            .route("/pricing", page("The Team plan costs $49 a month."))
            .route("/returns", page("You have 30 days.")),
    );
    let text = include_str!("../../docs/your-sites.md").replace("shop.example", &shop.host);
    let home = Home::bare().trusting_the_tests();
    let blocks = |language| text.split("```").filter_map(move |block| block.strip_prefix(language));
    home.write("bench/tasks.json", blocks("json\n").next().unwrap());
    let script = blocks("sh\n").collect::<String>().replace("\\\n", "");
    let mut commands = script.lines().filter_map(|line| line.strip_prefix("agent-bench "));
    home.succeed(commands.next().unwrap());
    drop(shop);
    let reports = Vec::from_iter(commands.map(|command| home.succeed(command)));
    assert_eq!(reports.len(), 4);
    let rows = home.lines("results/now/trials.jsonl");
    let correct = rows.iter().filter(|row| row["outcome"] == "correct").count();
    assert!(correct >= 4 && rows.iter().all(|row| row["misses"].is_null()), "{rows:?}");
}
