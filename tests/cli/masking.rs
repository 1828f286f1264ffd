//! A tool gets the bytes that the site sent, and no file gets the user's secrets.

use std::sync::Arc;

use axum::Router;
use axum::extract::{Path, RawQuery};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{AppendHeaders, Html};
use axum::routing::get;
use rand::distr::{Alphanumeric, SampleString};
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::json;

use crate::support::archives::{html, unzipped};
use crate::support::{Home, Web};

const OPEN: &str = "raw_fetch_open";
const SECRET_NAMES: [&str; 12] = [
    "token",
    "sig",
    "secret",
    "X-Amz-Security-Token",
    "X-Amz-Signature",
    "api_key",
    "password",
    "access_token",
    "sessionId",
    "auth",
    "key",
    "client_secret",
];

fn key(random: &mut ChaCha8Rng) -> String {
    let length = random.random_range(12..40);
    format!("k7{}", Alphanumeric.sample_string(random, length))
}

#[test]
fn with_no_login_a_recorded_page_equals_the_page_that_was_served() {
    let mut random = ChaCha8Rng::seed_from_u64(1);
    let names =
        [&SECRET_NAMES[..], &["session_cart_total", "featured", "csrftoken", "_ga"]].concat();
    let cookies = Arc::new(Vec::from_iter((0..60).map(|_| {
        let values =
            ["1299.00", "SKU-2026-000111", "undefined", &key(&mut random), &key(&mut random)];
        (*names.choose(&mut random).unwrap(), values.choose(&mut random).unwrap().to_string())
    })));
    // Each page sets a cookie, and repeats all that the site has set so far, in links too.
    let page = |cookies: &[(&str, String)]| {
        let link =
            |(name, value): &(&str, String)| format!("<a href='/x?{name}={value}'>{value}</a>");
        html(&String::from_iter(cookies.iter().map(link)))
    };
    let served = cookies.clone();
    let site = Web::of(Router::new().route(
        "/{n}",
        get(async move |Path(n): Path<usize>| {
            let (name, value) = &served[n];
            ([("set-cookie", format!("{name}={value}; HttpOnly"))], Html(page(&served[..=n])))
        }),
    ));
    let home = Home::bare();
    for flag in ["--record", "--replay"] {
        let mut mcp =
            home.serve(&format!("--method raw-fetch {flag} site.warc.gz {}", site.allowed()));
        for n in 0..cookies.len() {
            assert_eq!(mcp.open(OPEN, &site.url(&format!("/{n}"))).text, page(&cookies[..=n]));
        }
    }
    assert_eq!(site.requests().len(), cookies.len());
}

#[test]
fn nothing_that_the_terminal_masks_is_in_any_file_and_such_urls_replay_apart() {
    let mut random = ChaCha8Rng::seed_from_u64(2);
    // The page repeats its address, and tells which it is by a figure.
    let figure =
        |text: &str| text.bytes().fold(7_u32, |sum, byte| (sum * 31 + u32::from(byte)) % 999_983);
    let site = Web::of(Router::new().fallback(async move |uri: axum::http::Uri| {
        Html(html(&format!(
            "Invoice {} is at <a href='{uri}'>this address</a>.",
            figure(&uri.to_string())
        )))
    }));
    let places =
        SECRET_NAMES.iter().filter(|name| **name != "password").map(|name| format!("/doc?{name}="));
    let places = places.chain(["/doc;jsessionid=".into(), "/doc?next=/in?token=".into()]);
    let mut targets = Vec::from_iter(
        places.flat_map(|place| [(); 2].map(|()| (place.clone(), key(&mut random)))),
    );
    targets.push(("/in?password=".into(), key(&mut random)));
    let task = |(place, secret): &(String, String)| {
        let path = format!("{place}{secret}");
        let fact = format!("Invoice {}", figure(&path));
        json!({"id": fact, "url": site.url(&path), "goal": "?", "expect": fact})
    };
    let home = Home::bare();
    home.write("tasks.json", json!(Vec::from_iter(targets.iter().map(task))).to_string());
    let mut shown = String::new();
    for (command, flag) in [("pages", "--record"), ("pages", "--replay"), ("run", "--replay")] {
        let flags = format!("--tasks tasks.json --method raw-fetch --details {flag} site.warc.gz");
        shown += &home.succeed(&format!("{command} {flags} --out out/{command}{flag}"));
    }
    let rows = home.lines("out/run--replay/trials.jsonl");
    assert!(
        rows.len() == targets.len() && rows.iter().all(|row| row["outcome"] == "correct"),
        "{rows:#?}"
    );
    shown += &unzipped(&home, "site.warc.gz");
    for (place, secret) in &targets {
        assert!(!shown.contains(secret), "{place}");
        home.assert_no_file_holds("out", secret);
    }
    let mut mcp =
        home.serve(&format!("--method raw-fetch --replay site.warc.gz {}", site.allowed()));
    mcp.open(OPEN, &site.url("/doc?token=another-one-123")).assert("error", "not in the recording");
}

#[test]
fn a_login_hides_its_credentials_and_leaves_settings_and_placeholders_alone() {
    const SESSION: &str = "9f8e7d6c5b4a3210";
    const PLAIN: &str =
        "<a href=/acme-2024-prod/acmecorp>SKU-2026-000111</a> costs $1299.00, or undefined.";
    let set =
        ["session_cart_total=1299.00", "featured=SKU-2026-000111"].map(|it| ("set-cookie", it));
    let page = html(&format!("{PLAIN} <a href=/out?sid={SESSION}>Leave</a>"));
    let leave = async |RawQuery(query): RawQuery, headers: HeaderMap| {
        let is_right = query.unwrap().ends_with(SESSION) && headers["x-tenant"] == "acmecorp";
        (if is_right { StatusCode::OK } else { StatusCode::FORBIDDEN }, Html(html("Goodbye.")))
    };
    let site = Web::of(
        Router::new().route("/", get((AppendHeaders(set), Html(page)))).route("/out", get(leave)),
    );
    let home = Home::bare();
    let cookie = |(name, value)| format!("127.0.0.1\tFALSE\t/\tFALSE\t0\t{name}\t{value}\n");
    home.write(
        "cookies.txt",
        [("sid", SESSION), ("last_workspace", "acme-2024-prod")].map(cookie).concat(),
    );
    let headers = "--header '127.0.0.1=X-Tenant: acmecorp' --header '127.0.0.1=Authorization: Bearer undefined'";
    for flags in [
        format!("--cookies cookies.txt {headers} --record site.warc.gz"),
        "--replay site.warc.gz".into(),
    ] {
        let mut mcp = home.serve(&format!("--method raw-fetch {} {flags}", site.allowed()));
        let text = mcp.open(OPEN, &site.url("/")).assert("ok", PLAIN).text.clone();
        let link = regex::regex!(r"/out\?sid=REDACTED-\w+").find(&text).unwrap().as_str();
        mcp.open(OPEN, &site.url(link)).assert("ok", "Goodbye.");
    }
    assert!(!unzipped(&home, "site.warc.gz").contains(SESSION));
}

#[test]
fn a_word_under_a_name_that_sounds_secret_chooses_the_page_and_stays_in_it() {
    let page = |query: &str| html(&format!("All about {}.", query.split_once('=').unwrap().1));
    let site = Web::of(
        Router::new().fallback(async move |RawQuery(query): RawQuery| Html(page(&query.unwrap()))),
    );
    let queries = [
        "pass=annual",
        "pass=weekly",
        "token=ethereum",
        "sid=100234",
        "category_key=kitchen-appliances",
    ];
    let home = Home::bare();
    for flag in ["--record", "--replay"] {
        let mut mcp =
            home.serve(&format!("--method raw-fetch {flag} site.warc {}", site.allowed()));
        for query in queries {
            assert_eq!(mcp.open(OPEN, &site.url(&format!("/?{query}"))).text, page(query));
        }
    }
}

#[test]
fn a_session_is_kept_from_the_tool_and_the_recording_in_whichever_way_it_comes_back() {
    const SECRETS: [&str; 4] = [
        "OtherPath4abc123456",
        "SignedId4abc123456abc123",
        "InJson4abc123456",
        "Redirect4abc123456",
    ];
    let [other_path, signed, in_json, redirected] = SECRETS;
    let target = format!("/home?access_token={redirected}");
    let login =
        (StatusCode::FOUND, [("location", target.clone())], format!("Redirecting to {target}"));
    let echo = async |RawQuery(query): RawQuery| {
        assert!(query.unwrap().ends_with(SECRETS[3]));
        Html(html(&format!("Welcome. {}", SECRETS.join(" "))))
    };
    let site = Web::of(Router::new().route("/login", get(login)).route("/home", get(echo)));
    let cookies = [
        ("/app", "JSESSIONID", other_path.to_owned()),
        ("/", "connect.sid", format!("s%3A{signed}.c2lnbmF0dXJl")),
        ("/", "state", format!("%7B%22access_token%22%3A%22{in_json}%22%7D")),
    ];
    let home = Home::bare();
    home.write(
        "cookies.txt",
        cookies
            .map(|(path, name, value)| {
                format!("127.0.0.1\tFALSE\t{path}\tFALSE\t0\t{name}\t{value}\n")
            })
            .concat(),
    );
    for flags in ["--cookies cookies.txt --record site.warc", "--replay site.warc"] {
        let mut mcp = home.serve(&format!("--method reader {} {flags}", site.allowed()));
        let all =
            mcp.open("reader_open", &site.url("/login")).assert("ok", "Welcome.").text.clone()
                + &home.read("site.warc");
        assert!(SECRETS.iter().all(|secret| !all.contains(secret)), "{all}");
    }
}

#[test]
fn the_token_of_one_task_is_not_saved_with_a_page_that_links_to_it() {
    const SHARED: &str = "/share?token=Shared4abc123456";
    let index = Html(html(&format!("The index. <a href='{SHARED}'>The plan</a>")));
    let site =
        Web::of(Router::new().route("/", get(index)).route("/share", get(Html(html("The plan.")))));
    let home = Home::bare();
    let task =
        |(id, path)| json!({"id": id, "url": site.url(path), "goal": "?", "expect": "The plan"});
    home.write("tasks.json", json!([("a", "/"), ("b", SHARED)].map(task)).to_string());
    // Each trial of `run` has a server of its own, which has seen no other task.
    for (command, flag) in [("pages", "--record"), ("run", "--record"), ("run", "--replay")] {
        let flags = format!("--tasks tasks.json --method raw-fetch {flag} out/site.warc");
        std::fs::create_dir_all(home.path("out")).unwrap();
        let report = home.succeed(&format!("{command} {flags} --out out/{command}{flag}"));
        assert!(command == "pages" || report.contains("got 2 of 2"), "{report}");
    }
    home.assert_no_file_holds("out", "Shared4");
}
