//! `steps`, with the real browser tools.

use axum::Router;
use axum::response::Html;
use axum::routing::get;
use serde_json::{Value, json};

use crate::support::{Home, Web};

/// One trial of each of the six, after which nothing may be left running.
fn run(home: &Home, flags: &str, outcome: &str) -> Vec<Value> {
    home.succeed(&format!("steps --trials 1 --out out {flags}"));
    home.assert_nothing_left();
    let rows = home.lines("out/steps.jsonl");
    assert_eq!(rows.len(), 6);
    for row in &rows {
        assert_eq!(row["outcome"], outcome, "{row:#}");
    }
    rows
}

#[test]
fn the_site_confirms_the_ten_steps_of_every_configuration() {
    let home = Home::new();
    let rows = run(&home, "", "correct");
    let report = home.read("out/report.md");
    assert!(report.contains("Modelled cost") && report.contains("extra call"), "{report}");
    for row in &rows {
        assert!(row["definitions"].as_u64() > Some(3000), "{row:#}");
        // Only this tool cannot act without a snapshot.
        assert_eq!(
            row["steps"][1]["before"].is_array(),
            row["method"] == "chrome-devtools-mcp",
            "{row:#}"
        );
        let links = row["method"].as_str().unwrap().starts_with("playwright");
        assert_eq!(row["linked_tokens"].as_u64() > Some(0), links, "{row:#}");
        let snapshot = if row["batch"].is_null() { &row["steps"][8] } else { &row["batch"] };
        assert!(
            snapshot["stdout"]
                .as_str()
                .unwrap()
                .replace('[', "")
                .contains("checkbox \"Box 1\" checked"),
            "{row:#}"
        );
    }
    let bytes = |name| rows.iter().find(|row| row["method"] == name).unwrap()["bytes"].as_u64();
    assert!(bytes("playwright-cli-lean") < bytes("playwright-cli"));
}

#[test]
fn a_failing_step_ends_the_trial_and_the_browser() {
    let home = Home::new();
    let open = json!({"action": "open", "url": "/forms/login"});
    home.write(
        "mine.json",
        json!([open, {"action": "click", "selector": "#absent"}, "close"]).to_string(),
    );
    for row in run(&home, "--scenario mine.json", "wrong") {
        assert!(row["reason"].as_str().unwrap().to_lowercase().contains("element"), "{row:#}");
        assert!(row["steps"][2]["ms"].is_null());
    }
}

#[test]
fn typed_text_arrives_as_it_is_and_a_secret_is_saved_nowhere() {
    const SECRET: &str = "Zq7 it's \"a\" \\ b&c";
    let texts = ["--help", "--json", "--", " two  'spaced' \"words\" ", SECRET];
    let inputs: String = (0..texts.len()).map(|n| format!("<input id=f{n} name=f{n}>")).collect();
    let form = Html(format!("<form action=/sent>{inputs}<button>Send</button></form>"));
    let sent = Html("<p>Thank you</p><input id=n value=7><input id=c type=checkbox checked>");
    let web = Web::of(Router::new().route("/", get(form)).route("/sent", get(sent)));

    let mut steps = vec![json!({"action": "open", "url": web.url("/")})];
    for (n, text) in texts.into_iter().enumerate() {
        let (key, value) = if text == SECRET { ("env", "TOKEN") } else { ("text", text) };
        steps.push(json!({"action": "fill", "selector": format!("#f{n}"), key: value}));
    }
    steps.extend([json!("snapshot"), json!({"action": "press", "key": "Enter"}), json!("close")]);
    let expect =
        json!({"url": "/sent", "text": "Thank you", "values": {"#n": 7}, "checked": {"#c": true}});
    let home = Home::new().with("TOKEN", SECRET);
    home.write("mine.json", json!({"steps": steps, "expect": expect}).to_string());
    run(&home, "--scenario mine.json --allowed-only", "correct");

    let requests = web.requests();
    let queries: Vec<&str> =
        requests.iter().filter_map(|target| target.strip_prefix("/sent?")).collect();
    assert_eq!(queries.len(), 6);
    for query in queries {
        let values: Vec<_> =
            url::form_urlencoded::parse(query.as_bytes()).map(|pair| pair.1).collect();
        assert_eq!(values, texts);
    }
    let saved = walkdir::WalkDir::new(home.path("out")).into_iter().map(Result::unwrap);
    for file in saved.filter(|entry| entry.file_type().is_file()) {
        let text = std::fs::read_to_string(file.path()).unwrap();
        assert!(!text.contains("Zq7"), "{}: {text}", file.path().display());
    }
}

#[test]
fn a_page_in_another_state_is_wrong_though_every_command_succeeded() {
    let home = Home::new();
    let steps = json!([
        {"action": "open", "url": "/forms/dropdown"},
        {"action": "select", "selector": "#dropdown", "value": "2"},
    ]);
    let expect = json!({"url": "/login", "text": "Welcome", "values": {"#dropdown": "1"}, "checked": {"#absent": false}});
    home.write("mine.json", json!({"steps": steps, "expect": expect}).to_string());
    home.succeed("steps --scenario mine.json --method agent-browser --trials 1 --out out");
    let row = &home.lines("out/steps.jsonl")[0];
    assert_eq!(row["outcome"], "wrong");
    for unmet in ["hold \"/login\"", "show \"Welcome\"", "\"1\", found \"2\"", "false, found none"]
    {
        assert!(row["reason"].as_str().unwrap().contains(unmet), "{row:#}");
    }
}

const FORM: &str = r#"<!doctype html><title>Claim</title><style>#more { display: none } #menu:hover #more { display: inline }</style>
<script>const did = (what) => { document.getElementById('log').textContent += what + ';' }</script><p id=log></p>
<p id=menu>Menu <button id=more onclick="did('hovered')">More</button></p>
<label><input type=checkbox id=on> On</label> <label><input type=checkbox id=off checked> Off</label>
<label for=receipt>Attach a receipt</label><input type=file id=receipt hidden onchange="this.files[0].text().then(did)">
<button id=slow onclick="setTimeout(() => did('arrived'), 900)">Load</button>
<button id=ask onclick="did(prompt('Name?'))">Ask</button>
<div style="height: 3000px"></div><button id=low onclick="did('scrolled')">Send</button>"#;

/// agent-browser takes half a minute over the prompt, so the methods run side by side.
#[test]
fn every_tool_takes_the_steps_that_real_forms_need() {
    let web = Web::of(Router::new().route("/", get(Html(FORM))));
    let on = |action: &str, selector: &str| json!({"action": action, "selector": selector});
    let steps = json!([
        {"action": "open", "url": web.url("/")},
        on("hover", "#menu"), on("click", "#more"),
        on("check", "#on"), on("check", "#on"), on("uncheck", "#off"),
        {"action": "upload", "selector": "#receipt", "file": "receipt.txt"}, {"action": "wait", "seconds": 0.3},
        on("click", "#slow"), {"action": "wait", "text": "arrived;"},
        {"action": "scroll", "pixels": 200.0}, on("wait", "#low"), on("scroll", "#low"), on("click", "#low"),
        on("scroll", "#ask"), on("click", "#ask"), {"action": "dialog", "text": "Otter"},
    ]);
    let take = |method: &str, steps: &[Value], log: &str| {
        let home = Home::new();
        home.write("in/receipt.txt", "uploaded");
        let expect = json!({"text": log, "checked": {"#on": true, "#off": false}});
        home.write("in/mine.json", json!({"steps": steps, "expect": expect}).to_string());
        home.succeed(&format!(
            "steps --scenario in/mine.json --method {method} --trials 1 --out out"
        ));
        let row = &home.lines("out/steps.jsonl")[0];
        assert_eq!(row["outcome"], "correct", "{method}: {}", row["reason"]);
    };
    let steps = steps.as_array().unwrap();
    let all = "hovered;uploaded;arrived;scrolled;Otter;";
    std::thread::scope(|scope| {
        scope.spawn(|| take("agent-browser", steps, all));
        for method in ["playwright-mcp", "playwright-cli", "chrome-devtools-mcp"] {
            take(method, steps, all);
        }
        // A batch stops at the click that opens a prompt.
        take(
            "agent-browser-batch",
            &steps[..steps.len() - 2],
            "hovered;uploaded;arrived;scrolled;",
        );
    });
}
