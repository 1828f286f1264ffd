//! The server under load, and with clients that pipe, share it or speak an older protocol.

use std::time::Duration;

use axum::Router;
use axum::response::Html;
use axum::routing::get;
use futures::future::join_all;
use serde_json::{Value, json};

use crate::support::http::{HttpClient, HttpServer};
use crate::support::{Home, Mcp, Web, within};

const BINARY: &str = env!("CARGO_BIN_EXE_agent-bench");

fn slow_site(milliseconds: u64) -> Web {
    Web::of(Router::new().fallback(get(async move || {
        tokio::time::sleep(Duration::from_millis(milliseconds)).await;
        Html(Web::ARTICLE)
    })))
}

fn with_methods(methods: &str) -> Home {
    let home = Home::bare().with("PATH", "/usr/bin:/bin");
    home.write(".agent-bench/agent-bench.toml", methods);
    home
}

fn with_few_descriptors(home: &Home, arguments: &str) -> std::process::Command {
    let serve = format!("serve --tokenizer chars4 {arguments}");
    home.program("/bin/sh", &format!("-c 'ulimit -n 256; exec \"$0\" {serve}' '{BINARY}'"))
}

fn begin(mcp: &mut Mcp, tool: &str, url: &str) -> u64 {
    mcp.begin("tools/call", json!({"name": tool, "arguments": {"url": url}}))
}

#[cfg(target_os = "linux")]
#[test]
fn a_call_answers_for_the_memory_of_its_own_processes_alone() {
    // `tail` keeps a line in memory until it ends. This one's ends only when it is killed.
    let home = with_methods(
        "methods.t.command = ['sh', '-c', 'case $1 in */big) sleep 2; { head -c 90000000 /dev/zero; sleep 60; } | tail -n 1;; *) sleep 6; echo Otters float.;; esac', 'sh', '{url}']",
    );
    let web = Web::new();
    let mut mcp = home.serve(&format!("--method t --max-memory 30 --memory {}", web.allowed()));
    let [small, big] = ["/small", "/big"].map(|path| begin(&mut mcp, "t_open", &web.url(path)));
    let replies = [mcp.receive(), mcp.receive()];
    let line = |id| &replies.iter().find(|it| it["id"] == id).unwrap()["result"]["_meta"]["agent-bench/call"];
    assert!(line(big)["reason"].to_string().contains("--max-memory"), "{replies:?}");
    assert_eq!(line(small)["outcome"], "ok", "{replies:?}");
    assert!(line(small)["metrics"]["memory_mb"].as_f64().unwrap() < 30.0, "{replies:?}");
}

#[test]
fn calls_wait_their_turn_when_descriptors_are_few() {
    let (web, home) = (slow_site(100), with_methods("methods.cat.command = 'cat'"));
    let serve = with_few_descriptors(&home, &format!("--method cat,raw-fetch {}", web.allowed()));
    let mut mcp = Mcp::start(serve).initialized();
    for tool in ["cat_open", "raw_fetch_open"].repeat(100) {
        begin(&mut mcp, tool, &web.url("/"));
    }
    for _ in 0..200 {
        let reply = mcp.receive();
        assert!(reply["result"]["content"].to_string().contains("sea otter"), "{reply}");
    }
}

#[test]
fn connections_wait_their_turn_too() {
    let (web, home) = (slow_site(50), Home::bare());
    let flags = format!("--method raw-fetch {} --http", web.allowed());
    let server = HttpServer::start(with_few_descriptors(&home, &flags));
    let replies = tokio::runtime::Runtime::new().unwrap().block_on(async {
        let client = HttpClient::connect(&server).await;
        let calls = (0..300).map(|_| client.call("raw_fetch_open", json!({"url": web.url("/")})));
        tokio::time::timeout(Duration::from_secs(80), join_all(calls)).await.unwrap()
    });
    assert_eq!(replies.iter().find(|reply| !reply.contains("sea otter")), None);
}

#[test]
fn a_proxy_goes_on_after_it_could_not_accept_a_connection() {
    // The tool tells its proxy's address, and stays.
    let home = with_methods(
        "methods.t.command = ['sh', '-c', 'echo $http_proxy > $HOME/proxy; sleep 60', 'sh', '{url}']",
    );
    let web = Web::new();
    let serve = with_few_descriptors(&home, &format!("--method t {}", web.allowed()));
    let mut mcp = Mcp::start(serve).initialized();
    begin(&mut mcp, "t_open", &web.url("/"));
    let told = || std::fs::read_to_string(home.path("proxy")).unwrap_or_default();
    assert!(within(20, || told().ends_with('\n')));
    let proxy = url::Url::parse(told().trim()).unwrap();
    let address = proxy.socket_addrs(|| None).unwrap()[0];
    let flood = Vec::from_iter((0..300).map(|_| std::net::TcpStream::connect(address).unwrap()));
    std::thread::sleep(Duration::from_millis(500));
    drop(flood);
    let client =
        reqwest::Client::builder().tls_certs_only([]).proxy(reqwest::Proxy::all(proxy).unwrap());
    let (client, runtime) = (client.build().unwrap(), tokio::runtime::Runtime::new().unwrap());
    let status =
        || runtime.block_on(async { client.get(web.url("/")).send().await }).map(|it| it.status());
    assert!(within(20, || status().is_ok_and(|status| status == 200)));
}

#[test]
fn a_locked_ledger_holds_up_only_the_calls_that_wait_to_be_recorded() {
    let (web, home) = (Web::new(), Home::bare());
    let ledger = std::fs::File::create(home.path("ledger.jsonl")).unwrap();
    ledger.lock().unwrap();
    let mut serve =
        home.command(&format!("serve --method raw-fetch --ledger ledger.jsonl {}", web.allowed()));
    serve.env("TOKIO_WORKER_THREADS", "1");
    let mut mcp = Mcp::start(serve).initialized();
    (0..8).for_each(|_| _ = begin(&mut mcp, "raw_fetch_open", &web.url("/")));
    assert!(within(20, || web.requests().len() == 8));
    assert_eq!(mcp.request("ping", json!({}))["result"], json!({}));
    assert!(mcp.notifications.is_empty());
    ledger.unlock().unwrap();
    assert!((0..8).all(|_| mcp.receive()["result"]["isError"] == false));
}

#[test]
fn piped_requests_are_answered_after_the_input_has_ended() {
    let (slow, web, home) = (slow_site(1000), Web::new(), Home::bare());
    let hello = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "pipe", "version": "1"}});
    let call = |id, url| json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": {"name": "raw_fetch_open", "arguments": {"url": url}}});
    let input = [
        json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": hello}),
        json!({"jsonrpc": "2.0", "method": "notifications/initialized"}),
        call(1, slow.url("/")),
        call(2, web.url("/hang")),
    ];
    let flags =
        format!("--method raw-fetch --tokenizer chars4 --allow-host {},{}", slow.host, web.host);
    let output =
        home.feed(&format!("serve {flags}"), input.map(|it| format!("{it}\n")).concat().as_bytes());
    let replies = String::from_utf8(output.stdout).unwrap();
    assert!(replies.contains("sea otter"), "{replies}");
    let outcomes =
        home.lines(".agent-bench/ledger.jsonl").into_iter().map(|line| line["outcome"].clone());
    assert_eq!(Value::from_iter(outcomes), json!(["ok", "error"]));
}

#[test]
fn every_client_is_told_of_a_changed_tool_list() {
    let home = Home::bare()
        .with("CHROMIUM_BIN", "true")
        .with_stand_in("PLAYWRIGHT_MCP_BIN", "upstream.sh");
    let server = HttpServer::start(home.command("serve --method playwright-mcp --http"));
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let clients = join_all((0..3).map(|_| HttpClient::connect(&server))).await;
        let streams = join_all(clients.iter().map(HttpClient::listen)).await;
        clients[0].call("grow", json!({})).await;
        let told = streams.into_iter().map(async |mut stream| {
            while !String::from_utf8_lossy(&stream.chunk().await.unwrap().unwrap())
                .contains("list_changed")
            {}
        });
        assert!(tokio::time::timeout(Duration::from_secs(30), join_all(told)).await.is_ok());
    });
}

#[test]
fn a_client_of_the_version_with_batches_is_offered_the_one_before() {
    let (web, home) = (Web::new(), Home::bare());
    let serve = format!("serve --method raw-fetch {}", web.allowed());
    let mut mcp = Mcp::start(home.command(&serve));
    let hello = json!({"protocolVersion": "2025-03-26", "capabilities": {}, "clientInfo": {"name": "old", "version": "1"}});
    assert_eq!(mcp.request("initialize", hello)["result"]["protocolVersion"], "2024-11-05");
    mcp.send(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
    assert_eq!(
        mcp.open("raw_fetch_open", &web.url("/")).assert("ok", "otter").line["client"],
        "old"
    );

    let server = HttpServer::start(home.command(&format!("{serve} --http")));
    let reply = tokio::runtime::Runtime::new().unwrap().block_on(async {
        let client = HttpClient::speaking("2025-03-26", &server).await;
        client.call("raw_fetch_open", json!({"url": web.url("/")})).await
    });
    assert!(reply.contains("sea otter"), "{reply}");
}
