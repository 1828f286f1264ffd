//! Several pages open at once, and several clients of one server.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use axum::Router;
use axum::extract::Path;
use axum::http::HeaderMap;
use axum::response::Html;
use axum::routing::get;
use serde_json::{Value, json};

use super::{article, framed};
use crate::support::{Home, Web};

/// `/about/NAME` is a long page on NAME, and sets a cookie that `/last` shows.
fn site() -> Web {
    let about = async |Path(name): Path<String>| {
        let page = framed(&article().replace("note", &name));
        ([("set-cookie", format!("last={name}; Path=/"))], Html(page))
    };
    let last = async |headers: HeaderMap| format!("Cookie: {:?}", headers.get("cookie"));
    Web::of(Router::new().route("/about/{name}", get(about)).route("/last", get(last)))
}

#[test]
fn a_later_view_names_its_page_and_any_open_page_can_be_chosen() {
    let (web, home) = (site(), Home::bare());
    let mut mcp = home.serve(&web.allowed());
    let [kelp, crabs] = ["/about/kelp", "/about/crabs"].map(|path| web.url(path));
    mcp.open("reader_open", &kelp);
    mcp.open("reader_open", &crabs);
    mcp.call("reader_find", json!({"query": "young"})).assert("ok", &format!("[at: {crabs}]\n"));
    let more = mcp.call("reader_more", json!({"page": kelp}));
    more.assert("ok", &format!("[at: {kelp}]\n")).assert("ok", "Young kelp 1");
    mcp.call("reader_find", json!({"query": "young", "page": "crabs"})).assert("ok", "Young crabs");
    mcp.call("reader_more", json!({"page": "about"})).assert("error", &format!("{kelp} {crabs}"));
    mcp.call("reader_more", json!({"page": web.url("/about")})).assert("error", "must be one of");
    assert_eq!(web.requests().len(), 2);
}

/// A client of the protocol that has sessions.
struct HttpClient {
    endpoint: String,
    session: Option<String>,
}

impl HttpClient {
    async fn connect(endpoint: &str) -> Self {
        let mut client = Self { endpoint: endpoint.into(), session: None };
        let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}});
        let answer = client.post(json!({"id": 1, "method": "initialize", "params": hello})).await;
        client.session = Some(answer.headers()["mcp-session-id"].to_str().unwrap().into());
        client.post(json!({"method": "notifications/initialized"})).await;
        client
    }

    async fn post(&self, mut message: Value) -> reqwest::Response {
        message["jsonrpc"] = "2.0".into();
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
        let mut request =
            client.post(&self.endpoint).header("accept", "application/json, text/event-stream");
        if let Some(session) = &self.session {
            request = request.header("mcp-session-id", session);
        }
        request.json(&message).send().await.unwrap()
    }

    async fn call(&self, tool: &str, arguments: Value) -> String {
        let call = json!({"id": 2, "method": "tools/call", "params": {"name": tool, "arguments": arguments}});
        self.post(call).await.text().await.unwrap()
    }
}

#[test]
fn each_client_over_http_has_its_own_pages_and_cookies() {
    let (web, home) = (site(), Home::bare());
    let mut server = home
        .command(&format!("serve {} --http", web.allowed()))
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let endpoint = BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let replies = tokio::runtime::Runtime::new().unwrap().block_on(async {
        let (a, b) = (HttpClient::connect(&endpoint).await, HttpClient::connect(&endpoint).await);
        a.call("reader_open", json!({"url": web.url("/about/kelp")})).await;
        let unopened = b.call("reader_more", json!({})).await;
        b.call("reader_open", json!({"url": web.url("/about/crabs")})).await;
        let more = a.call("reader_more", json!({})).await;
        let last = json!({"url": web.url("/last")});
        [
            unopened,
            more,
            a.call("reader_open", last.clone()).await,
            b.call("reader_open", last).await,
        ]
    });
    server.kill().unwrap();
    server.wait().unwrap();
    for (reply, expected) in
        replies.iter().zip(["no page is open", "Young kelp 1", "last=kelp", "last=crabs"])
    {
        assert!(reply.contains(expected), "{expected} in {reply}");
    }
}
