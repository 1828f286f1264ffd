//! `count`, and the server's choice of tokenizer, through the real binary.

mod support;

use std::sync::mpsc::{Receiver, channel};

use axum::http::{HeaderMap, StatusCode};
use axum::{Json, Router, routing::post};
use serde_json::{Value, json};

use support::{Home, Mcp, Web, o200k};

fn count(home: &Home, arguments: &str) -> usize {
    home.succeed(&format!("count {arguments}")).strip_suffix('\n').unwrap().parse().unwrap()
}

/// The start of a PNG file, as far as its size.
fn png(width: u32, height: u32) -> Vec<u8> {
    [&b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"[..], &width.to_be_bytes(), &height.to_be_bytes()].concat()
}

#[test]
fn the_estimates_stay_near_the_counts_of_ctok() {
    let home = Home::bare();
    let pins: Vec<Value> = serde_json::from_str(include_str!("fixtures/ctok-counts.json")).unwrap();
    for pin in pins {
        home.write("text", pin["text"].as_str().unwrap());
        for tokenizer in ["claude", "claude-4.6"] {
            let ours = count(&home, &format!("text --tokenizer {tokenizer}")) as f64;
            let error = (ours / pin[tokenizer].as_f64().unwrap() - 1.0).abs();
            assert!(error <= 0.08, "{tokenizer} gives {ours} for {pin}");
        }
    }
}

#[test]
fn stdin_is_counted_and_an_estimate_is_called_one() {
    let home = Home::bare();
    home.write("text", "héllo wörld 日本");
    for (arguments, tokens, note) in [
        ("count --tokenizer o200k", o200k("héllo wörld 日本"), ""),
        ("count - --tokenizer chars4", 4, "tokenizer: chars4 (an estimate)\n"),
    ] {
        let stdin = std::fs::File::open(home.path("text")).unwrap();
        let output = home.command(arguments).stdin(stdin).output().unwrap();
        assert_eq!(String::from_utf8(output.stdout).unwrap(), format!("{tokens}\n"));
        assert_eq!(String::from_utf8(output.stderr).unwrap(), note);
    }
}

#[test]
fn nothing_costs_nothing() {
    for tokenizer in ["claude", "claude-4.6", "o200k", "chars4"] {
        assert_eq!(count(&Home::bare(), &format!("--tokenizer {tokenizer}")), 0);
    }
}

#[test]
fn a_text_that_begins_like_a_gif_is_text() {
    let (home, text) = (Home::bare(), "GIF89a is a format");
    home.write("text", text);
    assert_eq!(count(&home, "text --tokenizer o200k"), o200k(text));
}

#[test]
fn a_text_counts_the_same_however_it_was_saved() {
    let (home, text) = (Home::bare(), "<meta charset=windows-1252>Un café très serré à côté");
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    let marked = format!("\u{feff}{text}");
    let latin = text.chars().map(|c| c as u8).collect();
    for bytes in [text.into(), utf16(&marked), marked.into(), latin] {
        home.write("text", &bytes);
        assert_eq!(count(&home, "text --tokenizer o200k"), o200k(text), "{bytes:?}");
    }
    home.write("text", utf16(text));
    assert!(home.fail("count text --tokenizer o200k").contains("UTF-16 needs its byte-order mark"));
}

#[test]
fn an_image_is_counted_by_the_formula_of_the_tokenizer_or_model() {
    let home = Home::bare();
    home.write("shot", png(1920, 1080));
    assert_eq!(count(&home, "shot --tokenizer claude"), 2691);
    assert_eq!(count(&home, "shot --tokenizer claude-4.6"), 1560);
    assert_eq!(count(&home, "shot --model claude-sonnet-4-5"), 1560);
    assert_eq!(count(&home, "shot --tokenizer o200k"), 2448);
}

#[test]
fn bad_input_is_named() {
    let home = Home::bare();
    home.write("shot", png(8, 8));
    home.write("torn", &png(8, 8)[..14]);
    home.write("paper", "%PDF-1.7");
    for (arguments, words) in [
        ("absent --tokenizer claude", "cannot read absent"),
        ("tmp --tokenizer claude", "directory"),
        ("paper --tokenizer claude", "paper is application/pdf"),
        ("torn --tokenizer claude", "torn is a damaged image"),
        ("shot --tokenizer chars4", "chars4 counts only text"),
        ("shot --tokenizer gpt", "anthropic-api"),
        ("shot", "--tokenizer"),
    ] {
        let error = home.fail(&format!("count {arguments}"));
        assert!(error.contains(words), "{arguments}: {error}");
    }
}

/// A stand-in endpoint with one answer, a home that is set to use it, and what it is sent.
fn endpoint(status: u16, answer: Value) -> (Web, Home, Receiver<(HeaderMap, Value)>) {
    let (sender, requests) = channel();
    let handler = move |headers: HeaderMap, Json(body): Json<Value>| async move {
        sender.send((headers, body)).unwrap();
        (StatusCode::from_u16(status).unwrap(), [("location", "/elsewhere")], Json(answer))
    };
    let web = Web::of(Router::new().route("/gateway/v1/messages/count_tokens", post(handler)));
    let home = Home::bare().with("ANTHROPIC_BASE_URL", web.url("/gateway/"));
    home.write("text", "Otters");
    (web, home.with("ANTHROPIC_API_KEY", "dummy"), requests)
}

#[test]
fn the_endpoint_is_called_only_when_asked_and_its_figure_is_printed() {
    let (web, home, requests) = endpoint(200, json!({"input_tokens": 4321}));
    count(&home, "text --tokenizer claude");
    count(&home, "text --model claude-opus-5");
    assert!(web.requests().is_empty());

    assert_eq!(count(&home, "text --tokenizer anthropic-api --model m"), 4321);
    let (headers, body) = requests.try_recv().unwrap();
    assert_eq!(headers["x-api-key"], "dummy");
    assert_eq!(headers["anthropic-version"], "2023-06-01");
    assert_eq!(body, json!({"model": "m", "messages": [{"role": "user", "content": "Otters"}]}));

    home.write("shot", png(8, 8));
    count(&home, "shot --tokenizer anthropic-api");
    let (_, body) = requests.try_recv().unwrap();
    assert_eq!(body["messages"][0]["content"][0]["source"]["media_type"], "image/png");
}

#[test]
fn a_failure_of_the_endpoint_is_told_and_never_replaced_by_an_estimate() {
    for (status, answer, words) in [
        (
            401,
            json!({"error": {"message": "invalid x-api-key"}}),
            "401 Unauthorized: invalid x-api",
        ),
        (200, json!({}), "without `input_tokens`"),
        (307, json!({}), "307"),
    ] {
        let (web, home, _requests) = endpoint(status, answer);
        let error = home.fail("count text --tokenizer anthropic-api");
        assert!(error.contains(words), "{error}");
        assert_eq!(web.requests().len(), 1);
    }
    let (_web, home, _requests) = endpoint(200, json!({"input_tokens": 1}));
    let error = home.with("ANTHROPIC_API_KEY", "").fail("count text --tokenizer anthropic-api");
    assert!(error.contains("ANTHROPIC_API_KEY is not set"), "{error}");
}

#[test]
fn the_server_counts_as_fits_its_client_unless_told_otherwise() {
    let (web, home) = (Web::new(), Home::bare());
    home.write("page", Web::ARTICLE);
    for (client, flag, tokenizer) in [
        ("claude-code", "", "claude"),
        ("codex-mcp-client", "", "o200k"),
        ("other", "", "o200k"),
        ("claude-code", "--tokenizer claude-4.6", "claude-4.6"),
    ] {
        let serve = format!("serve --ledger ledger --method raw-fetch {} {flag}", web.allowed());
        let mut mcp = Mcp::start(home.command(&serve));
        let client = json!({"name": client, "version": "1"});
        let hello =
            json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client});
        mcp.request("initialize", hello);
        let reply = mcp.open("raw_fetch_open", &web.url("/"));
        assert_eq!(reply.text, Web::ARTICLE);
        assert_eq!(reply.line["tokenizer"], tokenizer);
        assert_eq!(reply.line["tokens"], count(&home, &format!("page --tokenizer {tokenizer}")));
    }
}
