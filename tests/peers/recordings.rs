//! Recordings and logins with the real peers. `reader_tests!` takes each method through them too.

use std::collections::HashMap;

use axum::response::Html;
use axum::routing::get;
use axum::{Form, Router};
use serde_json::json;

use crate::agents::rig::{Agent, KEY, Rig, browse};
use crate::support::archives::{html, page, response, unzipped};
use crate::support::members::{self, assert_holds_no_secret, login};
use crate::support::{Home, Web, web};

#[test]
fn warcio_accepts_a_recording_plain_and_gzipped() {
    let (site, home) = (Web::secure(web::pages()), Home::new().trusting_the_tests());
    let pages = ["/gzip", "/to?/", "/pdf", "/bare-403"].map(|path| site.url(path)).join(" ");
    let warcio = std::env::var("PYTHON_BIN").unwrap() + " -m warcio.cli";
    for file in ["site.warc", "site.warc.gz"] {
        home.succeed(&format!("pages {pages} --method curl --record {file}"));
        let output = home.program("env", &format!("{warcio} check -v {file}")).output().unwrap();
        let said = String::from_utf8_lossy(&output.stdout);
        assert!(output.status.success() && !said.contains("no digest"), "{said}");
        // The file's description, then a request and a response for five addresses and two tools.
        assert_eq!(said.matches("digest pass").count(), 1 + 2 * 5 * 2, "{said}");
    }
}

#[test]
fn a_users_command_is_logged_in_and_replays() {
    let (site, home) = (members::site(), Home::new().trusting_the_tests());
    home.write("own.toml", "[methods.mine]\ncommand = 'curl -sS {url}'");
    let pages = format!("pages {} --config own.toml --method mine", site.url("/payroll"));
    home.succeed(&format!("{pages} {} --record site.warc.gz --out live", login(&home, &site)));
    drop(site);
    home.succeed(&format!("{pages} --replay site.warc.gz --out again"));
    for folder in ["live", "again"] {
        let view = &home.lines(&format!("{folder}/views.jsonl"))[0];
        assert!(
            view["outcome"] == "ok" && view["status"] == 200 && view["coverage"] == 1.0,
            "{view}"
        );
    }
}

#[test]
fn a_browser_gets_only_the_resource_it_asked_for_and_its_misses_are_counted() {
    let script = |name| {
        let head = "200 OK\nContent-Type: text/javascript";
        response(
            &format!("https://zoo.example/{name}"),
            head,
            "document.write('Written by the script.')",
        )
    };
    let now = jiff::Timestamp::now().as_second();
    let dated = |name| {
        let head = "200 OK\nContent-Type: text/javascript\nDate: Sun, 15 Jun 2025 15:06:45 GMT";
        response(&format!("https://zoo.example/{name}"), head, "document.write('The rates.')")
    };
    let with_script = |path, source: &str| {
        page(&format!("https://zoo.example/{path}"), &format!("<script src='{source}'></script>"))
    };
    let archive = [
        with_script("busted", "/a.js?_=2"),
        script("a.js?_=1"),
        with_script("other", "/b.js?id=2"),
        // Each was recorded at 1750000005, so only the first named the present.
        dated("live.js?timestamp=1750000000"),
        with_script("live", &format!("/live.js?timestamp={now}")),
        dated("past.js?timestamp=1700000000"),
        with_script("past", &format!("/past.js?timestamp={now}")),
        script("b.js?id=1"),
        page(
            "http://zoo.example/plain",
            "Over plain HTTP. <img src=/a.png><iframe src=/frame></iframe>",
        ),
    ];
    let home = Home::new();
    home.write("zoo.warc", archive.concat());
    let mut mcp = home.serve("--method playwright-mcp --replay zoo.warc");
    mcp.open("browser_navigate", "https://zoo.example/busted")
        .assert("ok", "Written by the script.");
    mcp.open("browser_navigate", "https://zoo.example/other")
        .assert("error", "not in the recording");
    mcp.open("browser_navigate", "https://zoo.example/live").assert("ok", "The rates.");
    mcp.open("browser_navigate", "https://zoo.example/past")
        .assert("error", "not in the recording");
    let plain = mcp.open("browser_navigate", "http://zoo.example/plain");
    assert_eq!(
        plain.assert("ok", "Over plain HTTP.").line["metrics"]["misses"],
        json!({"pages": 0, "resources": 2, "content": 0})
    );
}

#[test]
fn a_trial_that_lacked_the_sites_script_is_invalid_and_one_that_lacked_an_image_is_not() {
    let pages = [
        ("https://zoo.example/a", "<script src=/price.js></script>", "invalid"),
        ("http://zoo.example/b", "<script src=/price.js></script>", "invalid"),
        ("https://zoo.example/c", "<img src=/a.png><script src=//ads.test/a.js></script>", "wrong"),
    ];
    let home = Home::new();
    home.write(
        "zoo.warc",
        pages.map(|(url, tag, _)| page(url, &format!("Tickets. {tag}"))).concat(),
    );
    let tasks = pages.map(|(url, ..)| json!({"id": url, "url": url, "goal": "?", "expect": "$49"}));
    home.write("tasks.json", json!(tasks).to_string());
    home.succeed("run --tasks tasks.json --method playwright-mcp --replay zoo.warc --out out");
    let rows = home.lines("out/trials.jsonl");
    for (url, _, outcome) in pages {
        let row = rows.iter().find(|row| row["task"] == url).unwrap();
        assert_eq!(row["outcome"], outcome, "{row}");
    }
}

#[test]
fn steps_replay_a_login_whose_password_is_nowhere() {
    const PASSWORD: &str = "0pen-Sesame!";
    let form = "<form method=post><input id=password name=password type=password><button id=go>Go</button></form>";
    let greet = async |Form(fields): Form<HashMap<String, String>>| {
        let cookie = [("set-cookie", format!("session={}", members::COOKIE))];
        (
            cookie,
            Html(html(&format!("Welcome, {}. <a id=more href=/more>More</a>", fields["password"]))),
        )
    };
    let site = Web::secure(Router::new().route("/", get(Html(form)).post(greet)));
    let home = Home::new().trusting_the_tests();
    let mut steps = vec![
        json!({"action": "open", "url": site.url("/")}),
        json!({"action": "fill", "selector": "#password", "text": PASSWORD}),
        json!({"action": "click", "selector": "#go", "until": "Welcome"}),
    ];
    let run = |steps: &[_], text, flags, folder, outcome| {
        home.write("login.json", json!({"steps": steps, "expect": {"text": text}}).to_string());
        let steps = format!(
            "steps --scenario login.json --trials 1 {flags} site.warc.gz --out out/{folder}"
        );
        if outcome == "invalid" {
            home.measure_nothing(&steps)
        } else {
            home.succeed(&steps)
        };
        let rows = home.lines(&format!("out/{folder}/steps.jsonl"));
        assert!(!rows.is_empty() && rows.iter().all(|row| row["outcome"] == outcome), "{rows:#?}");
    };
    run(&steps, "Welcome", "--method agent-browser --record", "live", "correct");
    drop(site);
    run(&steps, "Welcome", "--replay", "again", "correct");
    steps.push(json!({"action": "click", "selector": "#more"}));
    run(
        &steps,
        "Much more",
        "--method agent-browser,playwright-mcp --replay",
        "further",
        "invalid",
    );
    let recording = unzipped(&home, "site.warc.gz");
    assert_holds_no_secret(&recording);
    assert!(recording.contains("Welcome, REDACTED") && !recording.contains("Sesame"));
    home.assert_no_file_holds("out", "Sesame");
    home.assert_nothing_left();
}

#[test]
fn a_real_agent_is_recorded_without_its_model_and_replayed() {
    for agent in [Agent::Claude, Agent::Codex] {
        let rig = Rig::new(agent, browse);
        let row = rig.trial(rig.run("raw-fetch").args(["--record", "site.warc.gz"]));
        assert_eq!(row["outcome"], "correct", "{row}");
        let recording = unzipped(&rig.home, "site.warc.gz");
        assert!(!recording.contains(KEY) && !recording.contains(&rig.api.url));

        let made = rig.site.requests();
        std::fs::remove_dir_all(rig.home.path("out")).unwrap();
        let row = rig.row(&rig.run("lynx").args(["--replay", "site.warc.gz"]).output().unwrap());
        assert_eq!(row["outcome"], "correct", "{row}");
        assert_eq!(rig.site.requests(), made);
    }
}

#[test]
fn a_browser_that_tries_https_first_gets_a_page_that_was_recorded_over_http() {
    let home = Home::new();
    home.write("zoo.warc", page("http://zoo.example.com/", "<a href=/>Over plain HTTP.</a>"));
    let mut mcp = home.serve("--method agent-browser --replay zoo.warc");
    let plain = mcp.open("agent_browser_open", "http://zoo.example.com/");
    assert!(plain.assert("ok", "Over plain HTTP.").line["metrics"]["misses"].is_null());
    mcp.open("agent_browser_open", "https://zoo.example.com/")
        .assert("error", "not in the recording");
}
