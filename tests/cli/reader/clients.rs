//! Several pages open at once, and several clients of one server.

use axum::Router;
use axum::extract::Path;
use axum::http::HeaderMap;
use axum::response::Html;
use axum::routing::get;
use serde_json::json;

use super::{article, framed};
use crate::support::http::{HttpClient, HttpServer};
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
    assert_eq!(web.requests().len(), 2);
    mcp.call("reader_more", json!({"page": web.url("/about")})).assert("error", "HTTP 404");
}

#[test]
fn each_client_over_http_has_its_own_pages_and_cookies() {
    let (web, home) = (site(), Home::bare());
    let server = HttpServer::start(home.command(&format!("serve {} --http", web.allowed())));
    let replies = tokio::runtime::Runtime::new().unwrap().block_on(async {
        let (a, b) = (HttpClient::connect(&server).await, HttpClient::connect(&server).await);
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
    for (reply, expected) in
        replies.iter().zip(["no page is open", "Young kelp 1", "last=kelp", "last=crabs"])
    {
        assert!(reply.contains(expected), "{expected} in {reply}");
    }
}
