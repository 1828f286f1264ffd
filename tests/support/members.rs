//! A site behind a login, over HTTPS, and what every local method must do with it.

use axum::Router;
use axum::extract::{RawQuery, Request};
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::{Next, from_fn};
use axum::response::{Html, IntoResponse, Redirect};
use axum::routing::get;

use super::archives::{html, unzipped};
use super::readers::Reader;
use super::{Home, Web};

pub const COOKIE: &str = "c00k1e-7f3a9b";
pub const TOKEN: &str = "t0ken-51d8e2";
/// The value of a cookie that the site sets.
pub const VISIT: &str = "v1s1t-90c4aa";

/// Shows the credentials that it was sent, as a careless site does.
pub async fn mirror(headers: HeaderMap) -> Html<String> {
    let sent = |name| headers.get(name).map_or("none", |value| value.to_str().unwrap());
    Html(html(&format!("Cookie: {}.<br>Authorization: {}.", sent("cookie"), sent("authorization"))))
}

/// Every page needs both the cookie and the token.
pub fn site() -> Web {
    let guard = async |request: Request, next: Next| {
        let sent =
            format!("{:?}", ["cookie", "authorization"].map(|name| request.headers().get(name)));
        if sent.contains(COOKIE) && sent.contains(TOKEN) {
            next.run(request).await
        } else {
            (StatusCode::UNAUTHORIZED, "Log in first.").into_response()
        }
    };
    let payroll = html("Payday is the ninth. <a href=/unvisited>More</a>");
    let script = "fetch('/sum?_=' + Date.now()).then(r => r.text()).then(t => document.title = t)";
    let router = Router::new()
        .route("/payroll", get(([("set-cookie", format!("visit_token={VISIT}"))], Html(payroll))))
        .route("/mirror", get(mirror))
        .route("/to", get(async |RawQuery(to): RawQuery| Redirect::temporary(&to.unwrap())))
        .route("/app", get(Html("<body><p id=a></p><script src=/app.js></script></body>")))
        .route(
            "/app.js",
            get((
                [("content-type", "text/javascript")],
                format!("a.textContent = 'Sum: ' + 6 * 7007; {script}"),
            )),
        )
        .route("/sum", get("Done"));
    Web::secure(router.layer(from_fn(guard)))
}

/// Writes `cookies.txt`, and gives the flags that log in to the site.
pub fn login(home: &Home, site: &Web) -> String {
    home.write("cookies.txt", format!("127.0.0.1\tFALSE\t/\tTRUE\t0\tsession\t{COOKIE}\n"));
    format!("--cookies cookies.txt --header '{}=Authorization: Bearer {TOKEN}'", site.host)
}

#[track_caller]
pub fn assert_holds_no_secret(text: &str) {
    for secret in [COOKIE, TOKEN, VISIT] {
        assert!(!text.contains(secret), "{secret} is in: {text:.3000}");
    }
}

pub fn is_logged_in_recorded_and_replayed(method: &str, runs_scripts: bool) {
    let (site, home) = (site(), Home::new().trusting_the_tests());
    let flags = format!("--record site.warc.gz {}", login(&home, &site));
    let mut reader = Reader::of(site, home, method, &flags);
    let visit = |reader: &mut Reader| {
        assert_eq!(reader.shows("/to?/payroll", "the ninth").line["status"], 200);
        assert_holds_no_secret(&reader.shows("/mirror", "Bearer REDACTED").text);
        if runs_scripts {
            reader.shows("/app", "Sum: 42042");
        }
    };
    visit(&mut reader);
    let Reader { web, home, mcp, .. } = reader;
    drop(mcp);
    assert!(super::within(5, || home.processes().is_empty()));
    assert_holds_no_secret(&(unzipped(&home, "site.warc.gz") + &home.read("ledger.jsonl")));

    let made = web.requests();
    let mut reader = Reader::of(web, home, method, "--replay site.warc.gz");
    visit(&mut reader);
    for path in ["/unvisited", "/payroll?month=2"] {
        let miss = reader.open(path);
        assert!(!miss.assert("error", "is not in the recording").text.contains("ninth"));
        assert_eq!(miss.line["metrics"]["misses"]["pages"], 1);
    }
    reader.shows("/payroll", "the ninth");
    assert_eq!(reader.web.requests(), made);
}
