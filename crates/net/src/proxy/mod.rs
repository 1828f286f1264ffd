//! The loopback forward proxy that every local tool is pointed at. It sees each redirect and each
//! sub-resource, so it is the one place for the address check, the size cap and the byte count.
//!
//! It passes HTTPS on unread, unless the [`Gateway`] has to record, replay or log in, or the
//! proxy is all that we see of a tool. Then it answers the tool's handshake itself, and serves
//! the requests inside as it serves plain ones.

mod opened;
mod traffic;
mod upstream;

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use axum::body::Body;
use futures::future::BoxFuture;
use hyper::body::Incoming;
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::upgrade::OnUpgrade;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Notify;
use tokio_util::io::InspectReader;
use tokio_util::sync::{CancellationToken, DropGuard};
use url::Url;

use super::gateway::{Handling, Opener, check_by_name};
use super::housekeeping::is_housekeeping;
use super::message::{RequestKind, WholeRequest, WholeResponse, header};
use super::{Gateway, Policy, Refusal};
use base::address;
use upstream::{Site, Stream, Upstream};

pub use traffic::{FailedRequest, FetchedPage, ProxyError, Traffic};

/// A running proxy. Dropping it closes its port and all its connections.
pub struct Proxy {
    address: SocketAddr,
    state: Arc<State>,
    _stop: DropGuard,
}

struct State {
    policy: Arc<Policy>,
    gateway: Arc<Gateway>,
    cap: usize,
    traffic: Mutex<Traffic>,
    noted: Notify,
    stop: CancellationToken,
}

/// A tool's connection to the proxy, or one inside a tunnel that the proxy has opened.
struct ToolConnection {
    state: Arc<State>,
    /// Inside a tunnel, requests give only a path. This is their `scheme://host:port`.
    origin: Option<String>,
    /// Kept for the tool's next request, as the tool keeps its own.
    upstream: Mutex<Option<Upstream>>,
}

/// The first byte of a TLS handshake.
const TLS_HELLO: u8 = 0x16;

/// An idle browser keeps making requests; this many failures are kept between two looks.
const MOST_FAILURES: usize = 1000;
/// The latest pages that are kept between two looks.
const MOST_PAGES: usize = 50;

impl Proxy {
    /// `cap` bounds the bytes received between two calls of `take_traffic`.
    pub async fn start(policy: Arc<Policy>, gateway: Arc<Gateway>, cap: usize) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let address = listener.local_addr()?;
        let stop = CancellationToken::new();
        let state = Arc::new(State {
            policy,
            gateway,
            cap,
            traffic: Mutex::default(),
            noted: Notify::new(),
            stop: stop.clone(),
        });
        let accepting = state.clone();
        spawn(&stop, async move {
            loop {
                // A failure passes: the tool hung up first, or we are out of descriptors for now.
                let Ok((client, _)) = listener.accept().await else {
                    tokio::time::sleep(std::time::Duration::from_millis(50)).await;
                    continue;
                };
                let _ = client.set_nodelay(true);
                spawn(&accepting.stop, serve(client, accepting.clone(), None));
            }
        });
        Ok(Self { address, state, _stop: stop.drop_guard() })
    }

    pub fn url(&self) -> String {
        format!("http://{}/", self.address)
    }

    pub fn port(&self) -> u16 {
        self.address.port()
    }

    /// Resolves once the cap has cut off a download from `target`, which is `host:port`.
    pub fn cuts_off(&self, target: String) -> impl Future<Output = ()> + use<> {
        let state = self.state.clone();
        let is_cut = move |it: &FailedRequest| {
            it.target == target && matches!(it.error, ProxyError::TooLarge(_))
        };
        async move {
            loop {
                let noted = state.noted.notified();
                if state.traffic.lock().failures.iter().any(&is_cut) {
                    return;
                }
                noted.await;
            }
        }
    }

    /// What has happened since the last look.
    pub fn take_traffic(&self) -> Traffic {
        std::mem::take(&mut self.state.traffic.lock())
    }
}

impl State {
    fn note(&self, target: String, error: ProxyError) {
        let failures = &mut self.traffic.lock().failures;
        if failures.len() < MOST_FAILURES {
            failures.push(FailedRequest { target, error });
            self.noted.notify_waiters();
        }
    }

    /// Keeps a page for whoever watches the tool. A `HEAD` request reads none.
    fn note_page(&self, request: &WholeRequest, kind: RequestKind, response: &WholeResponse) {
        if self.policy.is_watched && kind == RequestKind::Page && request.method != Method::HEAD {
            let pages = &mut self.traffic.lock().pages;
            if pages.len() == MOST_PAGES {
                pages.remove(0);
            }
            let user_agent = header(&request.headers, "user-agent").to_owned();
            pages.push(FetchedPage {
                url: request.url.clone(),
                user_agent,
                response: response.clone(),
            });
        }
    }

    /// Chromium tries an `http://` address over HTTPS first. It goes back to HTTP if the connection
    /// fails, as it would without us, but takes any error page of ours for the site's answer.
    fn may_fall_back(&self, url: &Url, error: &ProxyError) -> bool {
        let Some(plain) = address::without_tls(url) else { return false };
        match error {
            ProxyError::Missed(..) => self.gateway.has_recorded(&plain),
            error => matches!(error, ProxyError::Unreachable(_)),
        }
    }

    /// Counts what is read from `stream`, and fires `cut` once the cap is passed.
    fn metered(
        self: Arc<Self>,
        stream: TcpStream,
        target: String,
        cut: CancellationToken,
    ) -> impl Stream {
        InspectReader::new(stream, move |chunk: &[u8]| {
            let mut traffic = self.traffic.lock();
            traffic.bytes += chunk.len() as u64;
            if traffic.bytes > self.cap as u64 && !cut.is_cancelled() {
                drop(traffic);
                self.note(target.clone(), ProxyError::TooLarge(self.cap));
                cut.cancel();
            }
        })
    }
}

fn spawn(stop: &CancellationToken, work: impl Future<Output: Send> + Send + 'static) {
    tokio::spawn(stop.clone().run_until_cancelled_owned(work));
}

/// Boxed, since it calls itself for the inside of a tunnel.
fn serve(client: impl Stream, state: Arc<State>, origin: Option<String>) -> BoxFuture<'static, ()> {
    Box::pin(async move {
        let connection = ToolConnection { state, origin, upstream: Mutex::default() };
        let service = hyper::service::service_fn(|request| connection.answer(request));
        let _ = hyper::server::conn::http1::Builder::new()
            .preserve_header_case(true)
            .auto_date_header(false)
            .half_close(true)
            .serve_connection(TokioIo::new(client), service)
            .with_upgrades()
            .await;
    })
}

impl ToolConnection {
    /// An error hangs up on the tool.
    async fn answer(&self, request: Request<Incoming>) -> Result<Response<Body>, ProxyError> {
        let uri = request.uri();
        let target = match &self.origin {
            Some(origin) => {
                format!("{origin}{}", uri.path_and_query().map_or("/", |it| it.as_str()))
            }
            None if request.method() == Method::CONNECT => format!("https://{uri}"),
            None => uri.to_string(),
        };
        let url = match address::parse(&target) {
            Ok(url) if self.origin.is_some() => {
                self.state.gateway.page_meant(url, &self.state.policy)
            }
            Ok(url) => url,
            Err(error) => {
                let error = ProxyError::Refused(Refusal::Other(error.to_string()));
                return Ok(self.error_page(target, error));
            }
        };
        if is_housekeeping(&url, request.headers()) {
            let mut refusal = Response::new(Body::from("only a browser itself asks for this"));
            *refusal.status_mut() = StatusCode::FORBIDDEN;
            return Ok(refusal);
        }
        let is_navigation = header(request.headers(), "sec-fetch-dest") == "document";
        match self.handle(request, &url).await {
            Err(error) if is_navigation && self.state.may_fall_back(&url, &error) => {
                self.state.note(address::authority(&url), error.clone());
                Err(error)
            }
            Err(error) => Ok(self.error_page(address::authority(&url), error)),
            response => response,
        }
    }

    fn error_page(&self, target: String, error: ProxyError) -> Response<Body> {
        let mut response = Response::new(Body::from(error.to_string()));
        *response.status_mut() = match error {
            ProxyError::Refused(_) => StatusCode::FORBIDDEN,
            ProxyError::Missed(..) => StatusCode::NOT_FOUND,
            _ => StatusCode::BAD_GATEWAY,
        };
        let plain = HeaderValue::from_static("text/plain; charset=utf-8");
        response.headers_mut().insert(CONTENT_TYPE, plain);
        if !matches!(error, ProxyError::Missed(_, RequestKind::Resource)) {
            self.state.note(target, error);
        }
        response
    }

    async fn handle(
        &self,
        request: Request<Incoming>,
        url: &Url,
    ) -> Result<Response<Body>, ProxyError> {
        let State { gateway, policy, traffic, .. } = &*self.state;
        check_by_name(url, policy)?;
        let handling = gateway.handling(url, policy)?;
        if request.method() == Method::CONNECT {
            let near = hyper::upgrade::on(request);
            match handling {
                Handling::Pass => self.pass_tunnel(near, url).await?,
                Handling::Open(opener) | Handling::Replay(opener) => {
                    self.open_tunnel(near, url, opener)
                }
            }
            return Ok(Response::new(Body::empty()));
        }
        let kind = RequestKind::of(url, request.headers(), traffic.lock().status.is_some());
        let response = match handling {
            Handling::Pass => {
                let mut upstream = Upstream::connect(url, &self.state).await?;
                upstream.send(request.map(Body::new)).await?.map(Body::new)
            }
            Handling::Open(opener) => self.exchange(request, url, kind, opener).await?,
            Handling::Replay(opener) => self.replay(request, url, kind, opener).await?,
        };
        let mut traffic = traffic.lock();
        traffic.failures.retain(|failed| !failed.is_made_good_by(url));
        let may_be_tunnelled = traffic.tunnelled && self.origin.is_none();
        if kind == RequestKind::Page && !response.status().is_redirection() && !may_be_tunnelled {
            traffic.status.get_or_insert(response.status().as_u16());
            traffic.reached.get_or_insert_with(|| url.clone());
        }
        Ok(response)
    }

    async fn pass_tunnel(&self, near: OnUpgrade, url: &Url) -> Result<(), ProxyError> {
        let site = Site::new(url, &self.state);
        let far = site.tunnel(&self.state).await?;
        self.state.traffic.lock().tunnelled = true;
        splice(near, far, &site.cut);
        Ok(())
    }

    /// Stands in for the site at the end of a tunnel. Browsers tunnel plain WebSockets too, and
    /// Node all plain HTTP, so what comes through need not be TLS.
    fn open_tunnel(&self, near: OnUpgrade, url: &Url, opener: Arc<Opener>) {
        let (state, url) = (self.state.clone(), url.clone());
        spawn(&self.state.stop, async move {
            let mut near = BufReader::new(TokioIo::new(near.await?));
            let origin = |scheme| Some(format!("{scheme}://{}", address::authority(&url)));
            if near.fill_buf().await?.first() == Some(&TLS_HELLO) {
                let near = opener.authority.acceptor(&url)?.accept(near).await?;
                serve(near, state, origin("https")).await;
            } else {
                serve(near, state, origin("http")).await;
            }
            anyhow::Ok(())
        });
    }
}

/// Copies bytes both ways, until either side ends.
fn splice(near: OnUpgrade, mut far: impl Stream, cut: &CancellationToken) {
    spawn(cut, async move {
        if let Ok(near) = near.await {
            let _ = tokio::io::copy_bidirectional(&mut TokioIo::new(near), &mut far).await;
        }
    });
}
