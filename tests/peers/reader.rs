//! The reader with a real Chromium, and with the real model of its ranker.

use axum::Router;
use axum::http::HeaderMap;
use axum::response::Html;
use axum::routing::get;
use serde_json::json;

use crate::support::readers::Reader;
use crate::support::walls::framed;
use crate::support::{Home, Web, within};

fn reader(flags: &str) -> Reader {
    let app = |script: &str| {
        get(Html(framed(&format!("<main id=m><p>Loading...</p></main><script>{script}</script>"))))
    };
    let late = async |headers: HeaderMap| {
        tokio::time::sleep(std::time::Duration::from_millis(900)).await;
        format!(
            "The tide turns at noon. Sent {:?} by {:?}.",
            headers["cookie"], headers["user-agent"]
        )
    };
    let fetches = "document.cookie = 'made=2'; alert('Hello'); \
                   fetch('/late').then(r => r.text()).then(text => m.innerHTML = `<h1>Tides</h1><p>${text}`)";
    let router = Router::new()
        .route("/first", get(([("set-cookie", "given=1")], "Welcome.")))
        .route("/cookies", get(async |headers: HeaderMap| format!("{:?}", headers["cookie"])))
        .route("/late", get(late))
        .route("/app", app(fetches))
        .route("/shadow", app("m.textContent = ''; m.appendChild(document.createElement('div')).attachShadow({mode: 'open'}).innerHTML = '<p>Deep water.'"))
        .route("/waiting", app("m.innerHTML = '<h1>Shop</h1><p>Please wait while we fetch your orders from the warehouse system.'; setTimeout(() => m.innerHTML = '<p>Order 7 has left the quay.', 1500)"))
        .route("/failing", app("fetch('/forbidden').then(() => m.innerHTML = '<h1>Something went wrong</h1><p>An unexpected error has occurred. Please try again later.')"))
        .route("/to-login", app("location = '/sarrera?back=/to-login'"))
        .route("/to-other", app("location = location.hash.slice(1)"))
        .merge(crate::support::web::pages());
    Reader::of(Web::of(router), Home::new(), "reader", flags)
}

#[cfg(target_os = "linux")]
#[test]
fn a_page_that_needs_scripts_is_rendered_under_our_name_with_the_sessions_cookies() {
    let mut reader = reader("");
    assert!(reader.shows("/first", "Welcome").line["metrics"]["read_from"].is_null());
    let reply = reader.shows("/app", "[note: rendered in Chromium]\n");
    reply.assert("ok", "turns at noon").assert("ok", "given=1").assert("ok", "by \"agent-bench/");
    assert_eq!(reply.line["metrics"]["read_from"], "chromium");
    assert!(!reply.text.contains("Loading"), "{}", reply.text);
    reader.shows("/cookies", "made=2");
    reader.shows("/shadow", "Deep water.");
    assert!(within(20, || !reader.home.processes().iter().any(|name| name.contains("chromium"))));
}

#[test]
fn a_block_stays_a_block_and_scripts_keep_to_the_address_rules() {
    let (mut reader, other) = (reader(""), Web::new());
    let challenge = reader.open("/challenge-200");
    assert!(challenge.assert("blocked", "challenge").line["metrics"]["read_from"].is_null());
    reader.open("/to-login").assert("blocked", "redirected to a login page");
    reader.open(&format!("/to-other#{}", other.url("/"))).assert("refused", "private address");
    assert_eq!(other.requests(), [""; 0]);
}

#[test]
fn a_waiting_message_is_waited_out_and_an_error_screen_is_no_content() {
    let mut reader = reader("");
    reader.shows("/waiting", "Order 7 has left the quay.");
    reader.open("/failing").assert("empty", "an error message in place of its content");
}

#[test]
fn a_flag_turns_rendering_off() {
    reader("--no-render").open("/shell").assert("empty", "scripts");
    let home = Home::new();
    for (flag, out, outcome) in [("", "on", "correct"), ("--no-render", "off", "wrong")] {
        home.succeed(&format!("run --method reader --only script-rendered --out {out} {flag}"));
        assert_eq!(home.lines(&format!("{out}/trials.jsonl"))[0]["outcome"], outcome);
    }
}

#[test]
fn a_pdf_that_chromium_printed_is_read_in_order_and_in_plain_letters() {
    let home = Home::new();
    let kerned = "To a marketer, where are the third-most expensive jugs? A quiz by the hour.";
    let arabic = "السلام عليكم، تفتح المكتبة (ما عدا الجمعة) في عام 2026 وفيها قسم PDF للكتب.";
    let page = format!(
        "<meta charset=utf-8><title>Tides</title><body style='font-family: DejaVu Sans'>\
         <p>Crème brûlée costs €7 at the office, for 5 m².<p>{kerned}<p dir=rtl>{arabic}<p>We say שלום עולם here.\
         <div style='break-before: page; columns: 2'>Left one<br>Left two<br>Right one<br>Right two"
    );
    home.write("page.html", page);
    let flags = "--headless --no-sandbox --disable-background-networking --proxy-server=127.0.0.1:1 --no-pdf-header-footer";
    let printed =
        home.program("chromium", &format!("{flags} --print-to-pdf=page.pdf page.html")).output();
    assert!(printed.unwrap().status.success());
    let web = Web::of(Router::new().fallback(std::fs::read(home.path("page.pdf")).unwrap()));
    let expected = format!(
        "# Tides\n## Page 1\nCrème brûlée costs €7 at the office, for 5 m².\n{kerned}\n{arabic}\n\
         We say שלום עולם here.\n## Page 2\nLeft one\nLeft two\nRight one\nRight two"
    );
    let mut reader = Reader::of(web, home, "reader", "");
    reader.shows("/", &expected);
    reader.mcp.call("reader_find", json!({"query": "office"})).assert("ok", "at the office");
}

#[test]
fn the_ranker_finds_an_answer_that_shares_no_word_with_the_question() {
    let file = async |axum::extract::Path(path): axum::extract::Path<String>| {
        let name =
            path.strip_prefix("sentence-transformers/all-MiniLM-L6-v2/resolve/main/").unwrap();
        std::fs::read(format!("{}/target/peers/model/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
    };
    let hub = Web::of(Router::new().route("/{*path}", get(file)));
    let step = |n| {
        format!(
            "<p>In week {n} the oak is dried slowly in the yard, then planed and oiled until its grain shows."
        )
    };
    let steps: String = (1..=72).map(step).collect();
    let page = format!(
        "<article><h1>Oak tables</h1>{steps}<p>We post to Norway, Japan and most other countries.{}</article>",
        step(73)
    );
    let mut reader = Reader::of(
        Web::of(Router::new().fallback(Html(framed(&page)))),
        Home::bare(),
        "reader",
        "",
    );
    let asked = json!({"url": reader.web.url("/"), "question": "Do they deliver abroad?"});
    assert!(
        !reader.mcp.call("reader_open", asked.clone()).assert("ok", "").text.contains("Norway")
    );

    reader.home.succeed(&format!("ranker --hub {}", hub.url("/")));
    let reply = reader.mcp.call("reader_open", asked.clone());
    assert_eq!(reply.assert("ok", "We post to Norway").line["metrics"]["ranked_by_meaning"], true);
    reader.home.succeed("ranker --remove");
    assert!(!reader.mcp.call("reader_open", asked).text.contains("Norway"));
}
