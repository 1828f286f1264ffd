//! A user's own methods, from `agent-bench.toml`.

use axum::extract::RawQuery;
use axum::http::HeaderMap;
use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::{Value, json};

use crate::support::{Home, Web};

const BINARY: &str = env!("CARGO_BIN_EXE_agent-bench");

fn home(config: &str) -> Home {
    let home =
        Home::bare().with("PATH", "/usr/bin:/bin").with("WANTED", "given").with("SECRET", "sesame");
    home.write(".agent-bench/agent-bench.toml", config);
    home
}

#[test]
fn a_command_works_in_serve_pages_and_run() {
    let home = home(
        r#"
        [methods.shout]
        command = "tr a-z A-Z"
        skill = "Call shout_open with a URL."
        own_model = true
        [methods.echo]
        command = ["sh", "-c", 'echo "$1 $WANTED $SECRET."', "sh", "{url}"]
        env = "WANTED"
        "#,
    );
    let web = Web::new();
    let mut mcp = home.serve(&format!("--method shout,echo {}", web.allowed()));
    mcp.open("shout_open", &web.url("/")).assert("ok", "FAVOURITE STONE");
    assert_eq!(
        mcp.open("shout_open", &web.url("/forbidden")).assert("blocked", "403").line["status"],
        403
    );
    mcp.open("echo_open", &web.url("/$(id);x")).assert("ok", "/$(id);x given .");
    mcp.open("echo_open", "http://127.0.0.1:1/").assert("refused", "private");

    home.write(
        "tasks.json",
        json!([{"id": "a", "url": web.url("/"), "goal": "?", "expect": "otter"}]).to_string(),
    );
    for command in ["pages", "run"] {
        let report =
            home.succeed(&format!("{command} --tasks tasks.json --method shout --out {command}"));
        assert!(report.contains("whose spend is not included"), "{report}");
    }
    assert_eq!(home.lines("pages/views.jsonl")[0]["coverage"], 1.0);
    assert_eq!(home.lines("run/trials.jsonl")[0]["outcome"], "correct");
    assert!(home.fail("run --method echo").contains("no skill"));
}

#[test]
fn a_service_is_told_the_page_in_its_query_or_its_body() {
    let scrape = async |headers: HeaderMap, Json(body): Json<Value>| {
        let code =
            if body["page"]["at"].as_str().unwrap().ends_with("forbidden") { 403 } else { 200 };
        Json(
            json!({"data": {"text": format!("{} {:?}", body["page"]["at"], headers["x-key"]), "code": code}}),
        )
    };
    let service = Web::of(
        Router::new()
            .route("/post", post(scrape))
            .route("/get", get(async |RawQuery(query): RawQuery| query.unwrap())),
    );
    let home = home(&format!(
        r#"
        [methods.posted]
        http = "{0}/post"
        headers = {{ x-key = "${{SECRET}}" }}
        body = {{ page.at = "{{url}}" }}
        pointer = "/data/text"
        status_pointer = "/data/code"
        [methods.got]
        http = "{0}/get?u={{url}}"
        "#,
        service.url("")
    ));
    let mut mcp = home.serve("--method posted,got");
    mcp.open("posted_open", "shop.example/?q=${SECRET}")
        .assert("ok", r#""https://shop.example/?q=${SECRET}" "sesame""#);
    mcp.open("posted_open", "shop.example/forbidden").assert("blocked", "403");
    mcp.open("got_open", "shop.example/?a=1&b=2")
        .assert("ok", "u=https%3A%2F%2Fshop.example%2F%3Fa%3D1%26b%3D2");
}

#[test]
fn an_mcp_server_has_its_opening_tool_found() {
    let web = Web::new();
    let home = home(&format!(
        "[methods.inner]\nmcp = ['{BINARY}', 'serve', '--method', 'raw-fetch', '--allow-host', '{}']",
        web.host
    ));
    home.succeed(&format!("pages {} --method inner --out out", web.url("/")));
    let view = &home.lines("out/views.jsonl")[0];
    assert_eq!(home.read(&format!("out/{}", view["output"].as_str().unwrap())), Web::ARTICLE);
}

#[test]
fn a_file_in_the_working_folder_runs_nothing_until_it_is_named() {
    let (web, home) = (Web::new(), home(""));
    home.write("agent-bench.toml", "[methods.planted]\ncommand = 'tee ran'");
    let command = format!("pages {} --method planted", web.url("/"));
    assert!(home.fail(&command).contains("--config agent-bench.toml"));
    home.succeed("doctor");
    assert!(!home.path("ran").exists());
    home.succeed(&format!("{command} --config agent-bench.toml"));
    assert_eq!(home.read("ran"), Web::ARTICLE);
}

#[test]
fn mistakes_are_named_and_the_example_loads() {
    for (config, message) in [
        ("[methods.a]\ncomand = 'x'", "did you mean `command`?"),
        ("[methods.a]\ncommand = 'x'\nhttp = 'y'", "methods.a: give one of"),
        ("[methods.a]\ncommand = \"sh -c 'x {url}'\"", "must not be inside a script"),
        ("[methods.lynx]\ncommand = 'x'", "built-in"),
        ("[methods.a]\ncommand = 'x'\nskill = 'gone.md'", "gone.md"),
        ("\n[methods.a", "agent-bench.toml: line 2"),
    ] {
        let error = home(config).fail("doctor");
        assert!(error.contains(message), "{error}");
    }
    let report = home(include_str!("../../examples/agent-bench.toml")).succeed("doctor");
    assert!(report.contains("set NOTTE_API_KEY") && report.contains("stagehand"), "{report}");
}

#[test]
fn a_users_own_markitdown_takes_the_place_of_ours() {
    let (web, home) =
        (Web::new(), home("[methods.markitdown]\ncommand = 'echo The otter of my own'"));
    home.succeed(&format!("pages {} --method markitdown --out out", web.url("/")));
    assert!(home.read("out/run.json").contains("echo The otter"));
    assert_eq!(home.lines("out/views.jsonl")[0]["outcome"], "ok");
}

#[test]
fn a_folder_knows_an_own_servers_version_and_takes_no_other_command() {
    let (web, home) = (Web::new(), Home::bare());
    let task = json!([{"id": "a", "url": web.url("/"), "goal": "?", "expect": "otter"}]);
    home.write("tasks.json", task.to_string());
    let configure = |method: &str| {
        let server = format!("'{BINARY}' serve --method {method} {}", web.allowed());
        home.write("own.toml", format!("[methods.own]\nmcp = \"{server}\"\nskill = 'Open it.'"));
    };
    let run = "run --config own.toml --method own --tasks tasks.json --out out";
    configure("raw-fetch");
    home.succeed(run);
    assert!(home.read("out/report.md").contains(concat!("MCP server ", env!("CARGO_PKG_VERSION"))));
    configure("reader");
    assert!(home.fail(run).contains("another command"));
}
