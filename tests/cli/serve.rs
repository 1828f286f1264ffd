//! The server: handshakes, the ledger and paging.

use serde_json::{Value, json};

use crate::support::{Home, Mcp, Web, o200k, within};

const OPEN: &str = "raw_fetch_open";

fn calls(home: &Home) -> Vec<Value> {
    home.lines("ledger.jsonl").into_iter().filter(|line| line.get("tool").is_some()).collect()
}

#[test]
fn a_call_is_in_the_ledger_when_its_reply_arrives_and_the_reply_is_only_the_page() {
    let (web, home) = (Web::new(), Home::bare());
    let mut mcp = home.serve(&format!("--method raw-fetch {}", web.allowed()));
    let url = format!("http://me:hunter2@{}/?api_key=sesame", web.host);
    for (meta, id) in [("claudecode/toolUseId", "toolu_1"), ("callId", "call_2")] {
        let call = json!({"name": OPEN, "arguments": {"url": url}, "_meta": {meta: id}});
        let result = mcp.request("tools/call", call)["result"].clone();
        let line = calls(&home).pop().unwrap();
        assert_eq!(result["content"], json!([{"type": "text", "text": Web::ARTICLE}]));
        assert!(result.get("structuredContent").is_none());
        let expected = json!({
            "v": 1, "id": id, "method": "raw-fetch", "tool": OPEN, "outcome": "ok", "status": 200,
            "bytes": Web::ARTICLE.len(), "tokens": o200k(Web::ARTICLE), "tokenizer": "o200k",
        });
        for (field, value) in expected.as_object().unwrap() {
            assert_eq!(&line[field], value, "{field}");
        }
        assert!(
            line["ms"].is_number()
                && line["metrics"]["wire_bytes"].as_u64() > line["bytes"].as_u64()
        );
    }
    let ledger = home.read("ledger.jsonl");
    assert!(
        ["hunter2", "sesame", "otter"].iter().all(|secret| !ledger.contains(secret)),
        "{ledger}"
    );
}

#[test]
fn discover_works_without_initialize_and_definitions_are_metered() {
    let home = Home::bare();
    let mut mcp = Mcp::start(home.command("serve --tools raw-curl,lynx-dump --method oc"));
    let meta = json!({"_meta": {
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientInfo": {"name": "codex-mcp-client", "version": "1"},
        "io.modelcontextprotocol/clientCapabilities": {},
    }});
    assert!(
        mcp.request("server/discover", meta.clone())["result"]["capabilities"]["tools"].is_object()
    );
    let tools = mcp.request("tools/list", meta)["result"]["tools"].as_array().unwrap().clone();
    assert_eq!(
        tools.iter().filter(|tool| tool["inputSchema"]["properties"].get("url").is_some()).count(),
        3
    );

    assert!(within(20, || home.read(".agent-bench/ledger.jsonl").matches('\n').count() == 3));
    let lines = home.lines(".agent-bench/ledger.jsonl");
    assert!(
        lines.iter().all(|line| line.get("tool").is_none() && line["client"] == "codex-mcp-client")
    );
    let sent = |tool: &Value| json!({"name": tool["name"], "description": tool["description"], "input_schema": tool["inputSchema"]});
    let counted: usize = tools.iter().map(|tool| o200k(&sent(tool).to_string())).sum();
    assert_eq!(
        lines.iter().map(|line| line["tokens"].as_u64().unwrap()).sum::<u64>(),
        counted as u64
    );
}

#[test]
fn long_output_comes_in_parts_from_one_fetch() {
    let (web, home) = (Web::new(), Home::bare());
    let mut mcp = home.serve(&format!("--method raw-fetch {}", web.allowed()));
    let mut reply = mcp.open(OPEN, &web.url("/long"));
    let mut whole = String::new();
    loop {
        assert!(reply.result["content"].to_string().len() < 40_000);
        assert_eq!(reply.line["tokens"], o200k(&reply.text));
        let (part, footer) = reply.text.rsplit_once("\n[Part ").unwrap();
        whole += part;
        let Some(cursor) = footer.split('"').nth(1) else { break };
        reply = mcp.call("raw_fetch_next_part", json!({"cursor": cursor}));
        assert_eq!(reply.line["purpose"], "paging");
    }
    assert_eq!(whole, Web::long_page());
    assert_eq!(web.requests(), ["/long"]);
    mcp.call("raw_fetch_next_part", json!({"cursor": "9:9"}))
        .assert("error", "raw_fetch_open to start again");
}

#[test]
fn loopback_is_refused_by_default() {
    let (web, home) = (Web::new(), Home::bare());
    let mut mcp = home.serve("--method raw-fetch");
    mcp.open(OPEN, &web.url("/")).assert("refused", "--allow-host 127.0.0.1:");
    mcp.open(OPEN, &web.url("/").replace("127.0.0.1", "localhost")).assert("refused", "private");
    assert!(web.requests().is_empty());
}

#[test]
fn the_size_cap_holds_after_decompression() {
    let (web, home) = (Web::new(), Home::bare());
    let mut mcp = home.serve(&format!("--method raw-fetch --max-bytes 1000000 {}", web.allowed()));
    mcp.open(OPEN, &web.url("/bomb")).assert("error", "limit of 1000000 bytes");
}

#[test]
fn bad_calls_get_clear_errors() {
    let home = Home::bare();
    let mut mcp = home.serve("--method raw-fetch,lynx,playwright-mcp --allow-host 127.0.0.1:1");
    mcp.call(OPEN, json!({})).assert("error", "missing field `url`");
    mcp.open(OPEN, "http://127.0.0.1:1/").assert("error", "cannot connect to 127.0.0.1:1");
    mcp.open("lynx_open", "http://127.0.0.1:1/").assert("error", "apt install lynx");
    mcp.open("browser_navigate", "http://127.0.0.1:1/")
        .assert("error", "npm install -g @playwright/mcp");
    assert_eq!(mcp.request("tools/call", json!({"name": "nope"}))["error"]["code"], -32602);
    assert!(home.fail("serve --method lyxn").contains("did you mean `lynx`?"));
    assert!(home.fail("serve --ledger /dev/null/x").contains("cannot write /dev/null/x"));
}

#[test]
fn a_cancelled_call_is_recorded_with_no_tokens() {
    let (web, home) = (Web::new(), Home::bare());
    let mut mcp = home.serve(&format!("--method raw-fetch {}", web.allowed()));
    let id = mcp.begin("tools/call", json!({"name": OPEN, "arguments": {"url": web.url("/hang")}}));
    assert!(within(20, || !web.requests().is_empty()));
    mcp.send(
        json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}}),
    );
    assert!(within(20, || home.read("ledger.jsonl").ends_with('\n')));
    assert_eq!(
        (&calls(&home)[0]["reason"], &calls(&home)[0]["tokens"]),
        (&json!("cancelled by the client"), &json!(0))
    );
}

#[test]
fn it_works_without_ca_certificates_and_sends_no_loopback_request_to_the_users_proxy() {
    let (web, proxy) = (Web::new(), Web::new());
    let home = Home::bare()
        .with("SSL_CERT_FILE", "/dev/null")
        .with("SSL_CERT_DIR", "/nonexistent")
        .with("HTTP_PROXY", proxy.url(""));
    home.serve(&format!("--method raw-fetch {}", web.allowed()))
        .open(OPEN, &web.url("/"))
        .assert("ok", "otter");
    assert!(proxy.requests().is_empty());
}
