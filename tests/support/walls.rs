//! Pages that keep their content back, and pages that only look as if they did. The Basque and the
//! Welsh are in none of our word lists, so only their structure can give them away.

use axum::Router;
use axum::http::HeaderMap;
use axum::response::{Html, IntoResponse, Redirect};
use axum::routing::get;

use super::Web;
use super::readers::Reader;

pub fn framed(main: &str) -> String {
    let menu: String = (1..=25).map(|n| format!("<li><a href=/menu/{n}>Aisle {n}</a>")).collect();
    format!(
        "<!doctype html><meta charset=utf-8><title>Shorelines</title><nav><ul>{menu}</ul></nav>{main}\
         <footer><p>Copyright 2026 Shorelines Limited. All rights reserved.</p></footer>"
    )
}

pub fn pages() -> Router {
    let page = |main: &str| get(Html(framed(main)));
    let login = "<h1>Hasi saioa</h1><form method=post><p><label>Erabiltzailea <input name=u></label>\
                 <p><label>Pasahitza <input type=password name=p></label><p><button>Sartu</button></form>";
    let consent = "<div class=consent-dialog><h1>Cyn i chi barhau</h1><p>Rydym ni a'n partneriaid yn \
                   defnyddio cwcis i storio gwybodaeth ar eich dyfais ac i fesur hysbysebion.</p>\
                   <form method=post><button>Derbyn popeth</button> <button>Gwrthod</button></form></div>";
    let german = "<h1>Bevor Sie fortfahren</h1><p>Wir und unsere Partner verwenden Cookies, um Inhalte und \
                  Werbung anzupassen und die Nutzung unserer Dienste zu messen.</p>\
                  <form method=post><input type=submit value='Alle akzeptieren'></form>";
    let article = "<article><h1>Tide pools</h1><p>A tide pool holds sea water when the tide goes out, and \
                   its anemones, snails and crabs must bear sun, salt and surf until it comes back.</p>\
                   <p>Those that live highest are dry for most of the day, and shut their shells tight.</p></article>";
    let blank = "<!doctype html><title>Forum</title><link rel=search href=/search title='Forum search'>\
                 <form method=post style='display: none'><input name=u> <input type=password name=p> \
                 <input type=submit value='Log In'></form><script></script>";
    let by_cookie = async |headers: HeaderMap| match headers.get("cookie") {
        Some(cookie) if cookie.to_str().unwrap().contains("seen=1") => {
            Html(Web::ARTICLE).into_response()
        }
        _ => {
            ([("set-cookie", "seen=1; Path=/")], Redirect::temporary("/by-cookie")).into_response()
        }
    };
    Router::new()
        .route("/by-cookie", get(by_cookie))
        .route("/orders", get(Redirect::temporary("/sarrera?itzuli=%2Forders")))
        .route("/sarrera", page(login))
        .route("/login", page(login))
        .route("/welsh", page(consent))
        .route("/german", page(german))
        .route("/banner", page(&format!("{consent}{article}")))
        .route("/login-box", page(&format!("{article}<aside>{login}</aside>")))
        .route("/blank", get(Html(blank)))
        .route("/loading", page("<main><h1>The harbour wall is to be mended</h1><p>Kargatzen…</p></main><script></script>"))
}

/// For every method alike.
pub fn are_judged(reader: &mut Reader) {
    let login = reader.web.url("/sarrera");
    let reply = reader.open("/orders");
    let reason = &reply.assert("blocked", "").line["reason"];
    assert_eq!(*reason, format!("redirected to a login page, {login}"));
    assert!(reply.text.starts_with("[blocked: redirected to a login page"), "{}", reply.text);
    reader.open("/welsh").assert("blocked", "only asks for consent");
    // Browsers are slow, and share the code that judges a page, so one of them takes the rest.
    if reader.is_slow {
        return;
    }
    reader.open("/german").assert("blocked", "only asks for consent");
    reader.shows("/by-cookie", "favourite stone");
    assert_ne!(reader.open("/login").line["outcome"], "blocked");
    for path in ["/banner", "/login-box"] {
        reader.shows(path, "anemones");
    }
    reader.open("/loading").assert("empty", "needs scripts");
    reader.open("/blank").assert("empty", "");
}
