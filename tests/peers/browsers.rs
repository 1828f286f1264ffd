//! What a real browser sends: for itself, and for a page's scripts.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::Router;
use axum::http::HeaderMap;
use axum::response::Html;
use axum::routing::get;
use serde_json::json;

use crate::support::archives::unzipped;
use crate::support::members::COOKIE;
use crate::support::walls::framed;
use crate::support::{Home, Web, tls, web};

const BROWSERS: [&str; 9] = [
    "reader",
    "playwright-mcp",
    "chrome-devtools-mcp",
    "playwright-cli",
    "agent-browser",
    "browser-use",
    "playwright-html",
    "selenium-html",
    "claude-computer-use",
];

/// A page that only a script draws, with a form, of which Chromium would tell its maker.
fn app(script: &str) -> String {
    let form = "<form><input name=email type=email><input name=name><input name=city></form>";
    framed(&format!(
        "<main id=m><p>Loading...</p></main><script>{script}; m.after(document.createRange().createContextualFragment('{form}'))</script>"
    ))
}

/// A user's proxy that notes the first line of every request, and passes none on.
fn the_only_way_out() -> (String, Arc<Mutex<Vec<String>>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let seen = Arc::<Mutex<Vec<_>>>::default();
    let log = seen.clone();
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            log.lock().unwrap().extend(BufReader::new(stream).lines().next().and_then(Result::ok));
        }
    });
    (url, seen)
}

#[test]
fn a_browsers_own_traffic_is_neither_sent_nor_recorded_nor_a_miss() {
    let page = app("m.innerHTML = '<h1>Tides</h1><p>The tide turns at noon.'");
    let site = Web::of(Router::new().fallback(get(Html(page))));
    for method in BROWSERS {
        let (proxy, seen) = the_only_way_out();
        let home = Home::new().with("HTTP_PROXY", &proxy).with("HTTPS_PROXY", &proxy);
        let home = home.with("NO_PROXY", "127.0.0.1");
        for flags in ["", "--record site.warc.gz", "--replay site.warc.gz"] {
            let mut mcp =
                home.serve(&format!("--method {method} --allow-host {} {flags}", site.host));
            let tools = mcp.tools();
            let opens = tools.iter().find(|tool| tool["inputSchema"]["required"] == json!(["url"]));
            let tool = opens.map_or("new_page", |tool| tool["name"].as_str().unwrap());
            // The second call would be charged with what came after the first.
            for pause in [3, 0] {
                let reply = mcp.open(tool, &site.url("/"));
                assert!(
                    reply.line["outcome"] == "ok" && reply.line["metrics"]["misses"].is_null(),
                    "{method} {flags}: {}",
                    reply.line
                );
                assert!(
                    method != "reader" || reply.text.contains("turns at noon"),
                    "{}",
                    reply.text
                );
                std::thread::sleep(Duration::from_secs(pause));
            }
        }
        let (seen, recording) = (seen.lock().unwrap().clone(), unzipped(&home, "site.warc.gz"));
        let recorded = recording.lines().filter(|line| line.starts_with("WARC-Target-URI"));
        let others =
            seen.iter().map(String::as_str).chain(recorded).filter(|it| !it.contains(&site.host));
        assert_eq!(Vec::from_iter(others), [""; 0], "{method}");
    }
}

#[test]
fn a_pages_script_can_read_its_token_and_not_the_session() {
    const TOKEN: &str = "Xk3vQ9pLm2Zr8TbN5wYd";
    let script = "fetch('/', {method: 'POST', headers: {'X-CSRFToken': /csrftoken=(\\w+)/.exec(document.cookie)[1]}})\
        .then(r => r.text()).then(text => m.innerHTML = `<h1>Order</h1><p>${text} The script saw ${document.cookie}.`)";
    let order = async |headers: HeaderMap| {
        let is_known =
            headers["x-csrftoken"] == TOKEN && format!("{:?}", headers["cookie"]).contains(COOKIE);
        if is_known { "It is on its way." } else { "It is refused." }
    };
    let site = Web::secure(Router::new().route("/", get(Html(app(script))).post(order)));
    let home = Home::new().trusting_the_tests();
    let line =
        |start, name, value| format!("{start}127.0.0.1\tFALSE\t/\tTRUE\t0\t{name}\t{value}\n");
    home.write(
        "cookies.txt",
        line("", "csrftoken", TOKEN) + &line("#HttpOnly_", "sessionid", COOKIE),
    );
    let flags = format!("--cookies cookies.txt --record site.warc.gz {}", site.allowed());
    let mut mcp = home.serve(&format!("--method playwright-mcp,reader {flags}"));
    mcp.open("browser_navigate", &site.url("/"));
    let in_browser = mcp.call("browser_wait_for", json!({"text": "The script saw"}));
    for reply in [in_browser, mcp.open("reader_open", &site.url("/"))] {
        assert!(!reply.assert("ok", "on its way").text.contains("sessionid"), "{}", reply.text);
    }
    assert!(!unzipped(&home, "site.warc.gz").contains(TOKEN));
}

#[test]
fn every_tool_opens_a_self_signed_site_that_is_named_and_no_other() {
    let (acceptor, certificate) = tls::self_signed();
    let (named, other) = (
        Web::start(web::pages(), Some(acceptor)),
        Web::start(web::pages(), Some(tls::self_signed().0)),
    );
    let home = Home::new();
    home.write("site.pem", certificate);
    let file = home.path("site.pem").display().to_string();
    let home = home.with("SSL_CERT_FILE", file);
    let mut mcp =
        home.serve("--method playwright-mcp,curl,lynx --allow-host 127.0.0.1 --allowed-only");
    for tool in ["browser_navigate", "curl_open", "lynx_open"] {
        mcp.open(tool, &named.url("/")).assert("ok", "favourite stone");
        mcp.open(tool, &other.url("/")).assert("error", "certificate");
    }
}
