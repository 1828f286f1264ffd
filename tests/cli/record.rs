//! `--record`, and the opening of HTTPS that it takes.

use std::io::Read;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use axum::Router;
use axum::response::Html;
use axum::routing::get;
use serde_json::{Value, json};

use crate::support::archives::{html, unzipped};
use crate::support::{Home, Web, tls, web};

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

#[test]
fn deflate_reads_the_same_live_recorded_and_replayed_with_or_without_its_header() {
    let (text, level) = (html("They float."), flate2::Compression::fast());
    let packed = |mut encoder: Box<dyn Read + '_>| {
        let mut body = Vec::new();
        encoder.read_to_end(&mut body).unwrap();
        get(([("content-type", "text/html"), ("content-encoding", "deflate")], body))
    };
    let raw = packed(Box::new(flate2::read::DeflateEncoder::new(text.as_bytes(), level)));
    let zlib = packed(Box::new(flate2::read::ZlibEncoder::new(text.as_bytes(), level)));
    let (site, home) =
        (Web::of(Router::new().route("/raw", raw).route("/zlib", zlib)), Home::bare());
    for flags in ["", "--record site.warc", "--replay site.warc"] {
        let mut mcp = home.serve(&format!("--method raw-fetch {} {flags}", site.allowed()));
        for path in ["/raw", "/zlib"] {
            assert_eq!(mcp.open("raw_fetch_open", &site.url(path)).text, text, "{flags} {path}");
        }
    }
}

#[test]
fn a_self_signed_site_is_trusted_if_it_is_named_and_only_then() {
    let ((acceptor, own), (_, other)) = (tls::self_signed(), tls::self_signed());
    let site = Web::start(web::pages(), Some(acceptor));
    for (certificate, outcome, words) in
        [(own, "ok", "favourite stone"), (other, "error", "certificate")]
    {
        let home = Home::bare().with("SSL_CERT_FILE", "site.pem");
        home.write("site.pem", certificate);
        for flags in ["", "--record site.warc"] {
            let mut mcp = home.serve(&format!("--method raw-fetch {} {flags}", site.allowed()));
            mcp.open("raw_fetch_open", &site.url("/")).assert(outcome, words);
        }
    }
}

#[test]
fn a_recording_that_cannot_be_written_stops_the_run_and_is_no_tools_score() {
    for (command, rows) in [("pages", "views"), ("run", "trials")] {
        let home = Home::bare();
        // From the second page on, a folder stands where the recording was.
        let file = home.path("site.warc");
        let site = Web::of(Router::new().fallback(async move || {
            if std::fs::read_to_string(&file).is_ok_and(|it| it.contains("They float")) {
                std::fs::remove_file(&file).and_then(|()| std::fs::create_dir(&file)).unwrap();
            }
            Html(html("They float."))
        }));
        let task = |n| json!({"id": format!("t{n}"), "url": site.url(&format!("/{n}")), "goal": "?", "expect": "float"});
        home.write("tasks.json", json!([0, 1, 2, 3].map(task)).to_string());
        let error = home.fail(&format!(
            "{command} --tasks tasks.json --method raw-fetch --record site.warc --out out"
        ));
        assert!(error.contains("the run was stopped") && error.contains("site.warc"), "{error}");
        let rows = home.lines(&format!("out/{rows}.jsonl"));
        let is_no_failure =
            |row: &Value| ["ok", "correct", "invalid"].iter().any(|it| row["outcome"] == *it);
        assert!(rows.len() < 4 && rows.iter().all(is_no_failure), "{rows:#?}");
    }
}
