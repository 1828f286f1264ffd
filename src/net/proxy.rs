//! The loopback forward proxy that every local tool is pointed at. It sees each redirect and each
//! sub-resource, so it is the one place for the address check, the size cap and the byte count.

use std::convert::Infallible;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use axum::body::Body;
use hyper::body::Incoming;
use hyper::header::{CONTENT_TYPE, HOST, HeaderValue, PROXY_AUTHORIZATION};
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Notify;
use tokio_util::io::InspectReader;
use tokio_util::sync::{CancellationToken, DropGuard};
use url::Url;

use super::dial::{Chained, dial};
use super::{Policy, Refusal, address, root_cause};
use crate::text::squeeze;

/// Why a request did not get through.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub(crate) enum ProxyError {
    #[error(transparent)]
    Refused(Refusal),
    #[error("{0}")]
    Unreachable(String),
    #[error("too large")]
    TooLarge(usize),
}

#[derive(Debug, Clone)]
pub(crate) struct FailedRequest {
    /// `host:port`.
    pub target: String,
    pub error: ProxyError,
}

#[derive(Debug, Default)]
pub(crate) struct Traffic {
    /// Bytes received from the network, with headers and TLS, before decompression.
    pub bytes: u64,
    pub failures: Vec<FailedRequest>,
    /// The status of the first page that came over plain HTTP, after redirects.
    pub status: Option<u16>,
    /// The page may have come through a tunnel, so what follows over plain HTTP is not it.
    tunnelled: bool,
}

impl FailedRequest {
    /// Whether a tool took our error page for the site's, and printed it.
    pub(crate) fn is_shown_in(&self, output: &str) -> bool {
        matches!(self.error, ProxyError::TooLarge(_))
            || squeeze(output).contains(&self.error.to_string())
    }
}

/// A running proxy. Dropping it closes its port and all its connections.
pub(crate) struct Proxy {
    address: SocketAddr,
    state: Arc<State>,
    _stop: DropGuard,
}

struct State {
    policy: Arc<Policy>,
    cap: usize,
    traffic: Mutex<Traffic>,
    noted: Notify,
    stop: CancellationToken,
}

/// An idle browser keeps making requests; this many failures are kept between two looks.
const MOST_FAILURES: usize = 1000;

impl Proxy {
    /// `cap` bounds the bytes received between two calls of `take_traffic`.
    pub(crate) async fn start(policy: Arc<Policy>, cap: usize) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let address = listener.local_addr()?;
        let stop = CancellationToken::new();
        let state = Arc::new(State {
            policy,
            cap,
            traffic: Mutex::default(),
            noted: Notify::new(),
            stop: stop.clone(),
        });
        let accepting = state.clone();
        spawn(&stop, async move {
            while let Ok((client, _)) = listener.accept().await {
                spawn(&accepting.stop, serve(client, accepting.clone()));
            }
        });
        Ok(Self { address, state, _stop: stop.drop_guard() })
    }

    pub(crate) fn url(&self) -> String {
        format!("http://{}/", self.address)
    }

    /// Resolves once the cap has cut off a download from `target`, which is `host:port`.
    pub(crate) fn cuts_off(&self, target: String) -> impl Future<Output = ()> + use<> {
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
    pub(crate) fn take_traffic(&self) -> Traffic {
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

    /// Counts what is read from `stream`, and fires `cut` once the cap is passed.
    fn metered(
        self: Arc<Self>,
        stream: TcpStream,
        target: String,
        cut: CancellationToken,
    ) -> impl AsyncRead + AsyncWrite + Unpin + Send {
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

async fn serve(client: TcpStream, state: Arc<State>) {
    let _ = client.set_nodelay(true);
    let service = hyper::service::service_fn(|request| answer(request, state.clone()));
    let _ = hyper::server::conn::http1::Builder::new()
        .preserve_header_case(true)
        .auto_date_header(false)
        .half_close(true)
        .serve_connection(TokioIo::new(client), service)
        .with_upgrades()
        .await;
}

async fn answer(
    request: Request<Incoming>,
    state: Arc<State>,
) -> Result<Response<Body>, Infallible> {
    let target = match *request.method() {
        Method::CONNECT => format!("https://{}", request.uri()),
        _ => request.uri().to_string(),
    };
    let (target, result) = match address::parse(&target) {
        Ok(url) => (address::authority(&url), forward(request, &url, &state).await),
        Err(error) => (target, Err(ProxyError::Refused(Refusal::BadUrl(error.to_string())))),
    };
    Ok(result.unwrap_or_else(|error| {
        let is_refusal = matches!(error, ProxyError::Refused(_));
        let status = if is_refusal { StatusCode::FORBIDDEN } else { StatusCode::BAD_GATEWAY };
        let mut response = Response::new(Body::from(error.to_string()));
        state.note(target, error);
        *response.status_mut() = status;
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/plain"));
        response
    }))
}

async fn forward(
    mut request: Request<Incoming>,
    url: &Url,
    state: &Arc<State>,
) -> Result<Response<Body>, ProxyError> {
    let target = address::authority(url);
    let connection = dial(url, &state.policy).await?;
    let cut = state.stop.child_token();
    let far = state.clone().metered(connection.stream, target.clone(), cut.clone());
    let broken =
        |error: hyper::Error| ProxyError::Unreachable(format!("{target}: {}", root_cause(&error)));

    let near = (request.method() == Method::CONNECT).then(|| hyper::upgrade::on(&mut request));
    state.traffic.lock().tunnelled |= near.is_some();
    let (near, chained) = match (near, connection.chained) {
        (Some(near), None) => return Ok(tunnel(near, far, &cut)),
        other => other,
    };
    readdress(&mut request, &target, chained);
    let (mut sender, driver) = hyper::client::conn::http1::Builder::new()
        .preserve_header_case(true)
        .ignore_invalid_headers_in_responses(true)
        .allow_obsolete_multiline_headers_in_responses(true)
        .max_headers(500)
        .handshake(TokioIo::new(far))
        .await
        .map_err(broken)?;
    spawn(&cut, driver.with_upgrades());
    let response = sender.send_request(request).await.map_err(broken)?;
    match near {
        None => {
            if !response.status().is_redirection() && url.path() != "/robots.txt" {
                let mut traffic = state.traffic.lock();
                traffic.status =
                    traffic.status.or((!traffic.tunnelled).then_some(response.status().as_u16()));
            }
            Ok(response.map(Body::new))
        }
        Some(near) if response.status().is_success() => {
            let far = hyper::upgrade::on(response).await.map_err(broken)?;
            Ok(tunnel(near, TokioIo::new(far), &cut))
        }
        Some(_) => Err(ProxyError::Unreachable(format!(
            "your proxy answered {} for {target}",
            response.status()
        ))),
    }
}

/// Turns a request made to us into one for the next hop.
fn readdress(request: &mut Request<Incoming>, target: &str, chained: Option<Chained>) {
    let headers = request.headers_mut();
    headers.remove("proxy-connection");
    headers.remove(PROXY_AUTHORIZATION);
    if let Ok(host) = HeaderValue::from_str(target) {
        headers.entry(HOST).or_insert(host);
    }
    match chained {
        Some(chained) => {
            headers.extend(chained.authorization.map(|value| (PROXY_AUTHORIZATION, value)))
        }
        None => {
            let path = request.uri().path_and_query().cloned();
            *request.uri_mut() = path.map(Into::into).unwrap_or_default();
        }
    }
}

fn tunnel(
    near: hyper::upgrade::OnUpgrade,
    mut far: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    cut: &CancellationToken,
) -> Response<Body> {
    spawn(cut, async move {
        if let Ok(near) = near.await {
            let _ = tokio::io::copy_bidirectional(&mut TokioIo::new(near), &mut far).await;
        }
    });
    Response::new(Body::empty())
}
