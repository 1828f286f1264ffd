//! `wrap --url` and `calls --url` with the official SDKs' servers, under both protocols.

use serde_json::{Value, json};

use crate::support::http::HttpServer;
use crate::support::{Home, Mcp, o200k};

pub(crate) const TOKEN: &str = "zoo-7f3a9c51e2d84b60";
const LOGIN: &str = "--header 'Authorization: Bearer ${ZOO_TOKEN}'";
/// In the newer protocol it goes into a header too, where it has to be encoded.
const ANIMAL: &str = "Fischötter";
const HABITAT: &str = "The Fischötter lives in rivers.";

/// `python`, or a kind that `http-server.cjs` knows.
pub(crate) fn zoo(home: &Home, kind: &str) -> HttpServer {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/peers");
    let mut command = if kind == "python" {
        let python = std::env::var("PYTHON_BIN").unwrap();
        home.program(&python, &format!("-B '{folder}/python/http_server.py'"))
    } else {
        let beside = which::which("conformance").unwrap();
        home.program("node", &format!("'{folder}/http-server.cjs' '{}' {kind}", beside.display()))
    };
    command.env("ZOO_TOKEN", TOKEN);
    HttpServer::start(command)
}

fn wrapped(home: &Home, server: &HttpServer) -> Mcp {
    Mcp::start(
        home.command(&format!("wrap --ledger ledger.jsonl --url {} {LOGIN}", server.endpoint)),
    )
}

fn newer(mut params: Value) -> Value {
    params["_meta"] = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientInfo": {"name": "test", "version": "1"},
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    params
}

#[test]
fn calls_measures_each_kind_of_server_and_keeps_no_token() {
    let home = Home::new().with("ZOO_TOKEN", TOKEN);
    let call = json!([{"tool": "habitat", "arguments": {"animal": ANIMAL}, "expect": "rivers"}]);
    home.write("calls.json", call.to_string());
    for kind in ["sessions", "json", "both", "newer", "python"] {
        let server = zoo(&home, kind);
        let url = &server.endpoint;
        home.succeed(&format!("calls --tasks calls.json --out {kind} --url {url} {LOGIN}"));
        assert_eq!(home.lines(&format!("{kind}/calls.jsonl"))[0]["tokens"], o200k(HABITAT));
        assert!(home.read(&format!("{kind}/run.json")).contains("1.2.3"), "{kind}");
        home.assert_no_file_holds(kind, TOKEN);
    }
}

#[test]
fn a_client_of_the_newer_protocol_gets_it_or_is_told_to_fall_back() {
    for kind in ["sessions", "both", "newer", "python"] {
        let home = Home::new().with("ZOO_TOKEN", TOKEN);
        let server = zoo(&home, kind);
        let mut client = wrapped(&home, &server);
        let found = client.request("server/discover", newer(json!({})));
        let spoken = if kind == "sessions" {
            assert_eq!(found["error"]["code"], -32601);
            client = client.initialized();
            std::convert::identity
        } else {
            assert!(found["result"]["supportedVersions"].is_array(), "{kind}: {found}");
            newer
        };
        client.request("tools/list", spoken(json!({})));
        let call = spoken(json!({"name": "habitat", "arguments": {"animal": ANIMAL}}));
        let reply = client.request("tools/call", call);
        assert_eq!(reply["result"]["content"][0]["text"], HABITAT, "{kind}: {reply}");
        let line = home.lines("ledger.jsonl").pop().unwrap();
        assert_eq!((&line["method"], &line["tokens"]), (&json!("zoo"), &json!(o200k(HABITAT))));
    }
}

#[test]
fn a_forgotten_session_is_begun_again_and_what_comes_unasked_is_passed_on() {
    let home = Home::new().with("ZOO_TOKEN", TOKEN);
    let server = zoo(&home, "sessions");
    let mut client = wrapped(&home, &server).initialized();
    client.call("announce", json!({}));
    assert_eq!(client.receive()["method"], "notifications/tools/list_changed");
    client.call("forget", json!({}));
    let call = json!({"name": "habitat", "arguments": {"animal": ANIMAL}});
    (0..5).for_each(|_| _ = client.begin("tools/call", call.clone()));
    let replies = std::iter::repeat_with(|| client.receive()).filter(|it| !it["id"].is_null());
    replies.take(5).for_each(|it| assert_eq!(it["result"]["content"][0]["text"], HABITAT, "{it}"));

    drop(server);
    let reply = client.request("tools/call", json!({"name": "habitat"}));
    assert!(reply["error"]["message"].as_str().unwrap().contains("cannot reach"), "{reply}");
    assert_eq!(home.lines("ledger.jsonl").pop().unwrap()["outcome"], "error");
}

#[test]
fn a_server_that_wants_a_login_is_answered_with_how_to_give_a_token() {
    let home = Home::new();
    let server = zoo(&home, "both");
    let calls = format!("calls --url {}", server.endpoint);
    for (flags, advice) in [
        ("", "cannot log in with OAuth: put an access token in TOKEN, and send the header"),
        (LOGIN, "ZOO_TOKEN is not set"),
        ("--header 'Authorization: Bearer stale'", "check that the token is current"),
        ("--header stale", "a header is written as 'NAME: VALUE'"),
    ] {
        let said = home.fail(&format!("{calls} {flags}"));
        assert!(said.contains(advice) && !said.contains("stale"), "{said}");
    }
}
