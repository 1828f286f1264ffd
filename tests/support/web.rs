//! A web server on loopback with the pages that give tools trouble.

use std::convert::Infallible;
use std::io::Write;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::body::Body;
use axum::extract::{RawQuery, Request};
use axum::http::StatusCode;
use axum::middleware::{Next, from_fn};
use axum::response::{Html, Redirect};
use axum::routing::get;
use flate2::{Compression, write::GzEncoder};
use tokio_rustls::TlsAcceptor;

use super::tls::TlsListener;

pub struct Web {
    /// `127.0.0.1:PORT`.
    pub host: String,
    scheme: &'static str,
    requests: Arc<Mutex<Vec<String>>>,
    runtime: Option<tokio::runtime::Runtime>,
}

impl Web {
    pub const ARTICLE: &str = "<!doctype html><html><title>Otters</title><body><h1>Otters</h1>\
        <p>A sea otter keeps a favourite stone in a pocket under its arm.</p><a href='/long'>Long read</a></body></html>";

    pub fn new() -> Self {
        Self::of(pages())
    }

    pub fn of(router: Router) -> Self {
        Self::start(router, None)
    }

    /// Over HTTPS, with a certificate from [`super::tls::authority`].
    pub fn secure(router: Router) -> Self {
        Self::start(router, Some(super::tls::acceptor()))
    }

    pub fn start(router: Router, tls: Option<TlsAcceptor>) -> Self {
        let requests = Arc::<Mutex<Vec<String>>>::default();
        let log = requests.clone();
        let router = router.layer(from_fn(move |request: Request, next: Next| {
            log.lock().unwrap().push(request.uri().to_string());
            next.run(request)
        }));
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
            .unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let host = listener.local_addr().unwrap().to_string();
        let scheme = if tls.is_some() { "https" } else { "http" };
        match tls {
            Some(tls) => {
                runtime.spawn(async { axum::serve(TlsListener(listener, tls), router).await })
            }
            None => runtime.spawn(async { axum::serve(listener, router).await }),
        };
        Self { host, scheme, requests, runtime: Some(runtime) }
    }

    pub fn url(&self, path: &str) -> String {
        format!("{}://{}{path}", self.scheme, self.host)
    }

    /// The flags that let a server reach this host and no other.
    pub fn allowed(&self) -> String {
        format!("--allow-host {} --allowed-only", self.host)
    }

    /// The targets of the requests so far, but for a browser's own.
    pub fn requests(&self) -> Vec<String> {
        self.requests
            .lock()
            .unwrap()
            .iter()
            .filter(|target| *target != "/favicon.ico")
            .cloned()
            .collect()
    }

    pub fn long_page() -> String {
        let lines: String =
            (0..3000).map(|number| format!("<p>Line {number}: \"語\" é</p>\n")).collect();
        format!(
            "<!doctype html><meta charset=utf-8><title>Long</title>{lines}<p>The last word is zephyr.</p>"
        )
    }
}

impl Drop for Web {
    fn drop(&mut self) {
        self.runtime.take().unwrap().shutdown_background();
    }
}

pub fn gzip(content: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(content).unwrap();
    encoder.finish().unwrap()
}

pub fn pages() -> Router {
    const CHALLENGE: Html<&str> = Html(
        "<title>Just a moment...</title><p>Verifying you are human. This may take a few seconds.</p>",
    );
    const EMBEDS: &str = "<html><meta http-equiv=refresh content='0;url=/long'><link rel=stylesheet href=/style>\
        <body><p>A page that asks for more.</p><img src=/image><iframe src=/frame></iframe><script src=/script></script></body></html>";
    const GZIP: [(&str, &str); 2] = [("content-type", "text/html"), ("content-encoding", "gzip")];
    let captchas = format!(
        "<html><title>A history of the CAPTCHA</title><body><p>Are you a robot? Verify you are human.</p>{}",
        "<p>The test has annoyed people since 1997, and machines now solve it better than they do.</p>".repeat(20)
    );
    let japanese = encoding_rs::SHIFT_JIS
        .encode("<html><meta charset=shift_jis><body><p>日本語のページです</p>")
        .0
        .into_owned();
    let endless = || {
        Body::from_stream(futures::stream::repeat_with(|| {
            Ok::<_, Infallible>("<p>more and more</p>\n".repeat(3000))
        }))
    };
    let drip = || {
        Body::from_stream(futures::stream::unfold((), async |()| {
            tokio::time::sleep(std::time::Duration::from_millis(200)).await;
            Some((Ok::<_, Infallible>("ab"), ()))
        }))
    };
    Router::new()
        .route("/", get(Html(Web::ARTICLE)))
        .route("/long", get(Html(Web::long_page())))
        .route("/forbidden", get((StatusCode::FORBIDDEN, Html("<p>Not for you.</p>"))))
        .route("/bare-403", get(StatusCode::FORBIDDEN))
        .route("/alert", get(Html("<script>alert('Hello')</script><p>This comes after the dialog.</p>")))
        .route("/download", get(([("content-type", "application/zip")], b"PK\x03\x04\0".to_vec())))
        .route("/embeds", get(Html(EMBEDS)))
        .route("/missing", get((StatusCode::NOT_FOUND, Html("<p>No such page.</p>"))))
        .route("/challenge-200", get(CHALLENGE))
        .route("/challenge-202", get((StatusCode::ACCEPTED, CHALLENGE)))
        .route("/captchas", get(Html(captchas)))
        .route("/shell", get(Html("<title>App</title><div id=a></div><script>a.textContent = 'Sum: ' + 6 * 7007</script>")))
        .route("/shift-jis", get(([("content-type", "text/html")], japanese)))
        .route("/latin-1", get(([("content-type", "text/html; charset=iso-8859-1")], b"<html><body><p>caf\xe9 cr\xe8me</p></body></html>".to_vec())))
        .route("/gzip", get((GZIP, gzip(Web::ARTICLE.as_bytes()))))
        .route("/bomb", get(async || (GZIP, gzip(&b"boom ".repeat(1_000_000)))))
        .route("/big-bomb", get(async || (GZIP, gzip(&b"boom ".repeat(200_000)).repeat(1500))))
        .route("/pdf", get(([("content-type", "application/pdf")], b"%PDF-1.4\n\0\x01\x02".to_vec())))
        .route("/to", get(async |RawQuery(target): RawQuery| Redirect::temporary(&target.unwrap())))
        .route("/loop", get(Redirect::temporary("/loop")))
        .route("/drip", get(async move || Html(drip())))
        .route("/nested", get(async || Html(format!("{}deep down", "<div>".repeat(100_000)))))
        .merge(super::walls::pages())
        .route("/hang", get(std::future::pending::<()>))
        .route("/endless", get(async move || Html(endless())))
}
