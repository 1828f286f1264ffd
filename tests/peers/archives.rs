//! Archives that their real makers wrote.

use axum::response::Html;
use axum::routing::get;

use crate::support::archives::html;
use crate::support::{Home, Web, web};

#[test]
fn each_form_of_playwrights_har_replays() {
    let script = "fetch('/sum', {method: 'POST', body: '6*7007'}).then(r => r.text()).then(t => a.textContent = t)";
    let app = get(Html(html("<span id=a></span><script src=/app.js></script>")));
    let router = web::pages()
        .route("/app", app)
        .route("/app.js", get(([("content-type", "text/javascript")], script)))
        .route("/sum", axum::routing::post(async |sum: String| format!("{sum} is 42042")));
    let (site, home) = (Web::of(router), Home::new());
    let pages = [
        ("/gzip", "favourite stone"),
        ("/to?/", "favourite stone"),
        ("/latin-1", "café crème"),
        ("/shift-jis", "日本語"),
        ("/app", "6*7007 is 42042"),
    ];
    let pages = pages.map(|(path, words)| (site.url(path), words));
    let mut record = home.program(&std::env::var("PYTHON_BIN").unwrap(), "-B");
    record.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/peers/python/record_har.py"));
    let output = record.args(pages.iter().map(|(url, _)| url)).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    assert!(home.read("attach/site.har").contains("\"_file\""));

    let allowed = site.allowed();
    drop(site);
    for archive in ["embed/site.har", "attach/site.har", "site.zip"] {
        let mut mcp =
            home.serve(&format!("--method playwright-mcp,reader --replay {archive} {allowed}"));
        for (url, words) in &pages {
            mcp.open("browser_navigate", url).assert("ok", words);
        }
        for (url, words) in &pages[..4] {
            mcp.open("reader_open", url).assert("ok", words);
        }
    }
}
