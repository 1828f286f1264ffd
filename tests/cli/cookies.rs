//! A login over time: the site changes its cookies, and they expire.

use axum::Router;
use axum::http::HeaderMap;
use axum::response::Html;
use axum::routing::get;
use serde_json::json;

use crate::support::archives::html;
use crate::support::members::COOKIE;
use crate::support::{Home, Web};

const OPEN: &str = "raw_fetch_open";

fn site() -> Web {
    let greet = async |headers: HeaderMap| {
        let is_known = format!("{:?}", headers.get("cookie")).contains(COOKIE);
        Html(html(if is_known { "Welcome back." } else { "Hello, stranger." }))
    };
    let setting = |cookie| get(([("set-cookie", cookie)], Html(html("It is set."))));
    Web::of(
        Router::new()
            .route("/", get(greet))
            .route("/blog/set", setting("session=a-visitor; Path=/blog"))
            .route("/blog/clear", setting("session=; Path=/blog; Max-Age=0"))
            .route("/blog/foreign", setting("session=other; Path=/; Domain=example.com"))
            .route("/leave", setting("session=; Path=/; Max-Age=0")),
    )
}

fn line(host: &str, name: &str, expiry: u64) -> String {
    format!("{host}\tFALSE\t/\tFALSE\t{expiry}\t{name}\t{COOKIE}\n")
}

#[test]
fn only_a_cookie_of_the_same_name_domain_and_path_replaces_the_login() {
    let (site, home) = (site(), Home::bare());
    home.write("cookies.txt", line("127.0.0.1", "session", 0));
    let mut mcp =
        home.serve(&format!("--method raw-fetch --cookies cookies.txt {}", site.allowed()));
    for path in ["/blog/set", "/blog/clear", "/blog/foreign"] {
        mcp.open(OPEN, &site.url(path));
        mcp.open(OPEN, &site.url("/")).assert("ok", "Welcome back.");
    }
    mcp.open(OPEN, &site.url("/leave"));
    assert!(!mcp.open(OPEN, &site.url("/")).text.contains("Welcome back."));
}

#[test]
fn a_cookie_that_has_expired_is_named() {
    let (site, home) = (site(), Home::bare());
    home.write("cookies.txt", line("127.0.0.1", "session", 1) + &line("127.0.0.1", "theme", 0));
    let notes =
        home.notes(&format!("pages {} --method raw-fetch --cookies cookies.txt", site.url("/")));
    assert!(
        notes.contains("session") && notes.contains("expired") && !notes.contains("theme"),
        "{notes}"
    );
}

#[test]
fn when_all_have_expired_after_attach_only_that_site_fails_and_doctor_says_so() {
    let (site, home) = (site(), Home::bare());
    home.write("cookies.txt", line("127.0.0.1", "session", 0));
    home.succeed("attach claude --cookies cookies.txt");
    home.write("cookies.txt", line("127.0.0.1", "session", 1));
    let mut mcp = home.serve(
        "--method raw-fetch --cookies cookies.txt --allow-host 127.0.0.1,localhost --allowed-only",
    );
    let failed = mcp.open(OPEN, &site.url("/"));
    assert!(
        failed.result["isError"] == json!(true) && failed.text.contains("expired"),
        "{}",
        failed.text
    );
    mcp.open(OPEN, &site.url("/").replace("127.0.0.1", "localhost")).assert("ok", "stranger");
    assert!(home.succeed("doctor").contains("login expired"));
    assert!(home.fail("attach codex --cookies cookies.txt").contains("expired"));
    assert!(
        home.fail(&format!("pages {} --method raw-fetch --cookies cookies.txt", site.url("/")))
            .contains("expired")
    );

    std::fs::remove_file(home.path("cookies.txt")).unwrap();
    assert!(home.succeed("doctor").contains("it cannot start"));
    home.write(".agent-bench/agent-bench.toml", "[methods.mine");
    assert!(home.fail("doctor").contains("agent-bench.toml"));
    home.succeed("attach claude --remove");
    assert!(!home.path(".claude.json").exists());
}
