//! The proxy's connections to sites, directly or through the user's own proxy.

use std::sync::Arc;

use axum::body::Body;
use hyper::body::Incoming;
use hyper::client::conn::http1::{Builder, SendRequest};
use hyper::header::{HOST, HeaderValue, PROXY_AUTHORIZATION};
use hyper::{Method, Request, Response};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_rustls::rustls::pki_types::ServerName;
use tokio_util::sync::CancellationToken;
use url::Url;

use super::{ProxyError, State, spawn};
use crate::dial::{Chained, dial};
use crate::root_cause;
use crate::tls::{CONNECTOR, bare_host};
use base::address;

pub(super) trait Stream: AsyncRead + AsyncWrite + Unpin + Send + 'static {}
impl<T: AsyncRead + AsyncWrite + Unpin + Send + 'static> Stream for T {}

/// An HTTP connection.
pub(super) struct Upstream {
    sender: SendRequest<Body>,
    /// Set when the other end is the user's proxy and not the site.
    chained: Option<Chained>,
    pub site: Site,
}

/// The site at the far end of a connection.
#[derive(Clone)]
pub(super) struct Site {
    pub url: Url,
    cap: usize,
    /// Ends the connection, once the size cap is passed.
    pub cut: CancellationToken,
}

impl Site {
    pub(super) fn new(url: &Url, state: &State) -> Self {
        Self { url: url.clone(), cap: state.cap, cut: state.stop.child_token() }
    }

    pub(super) fn broken(&self, error: &(dyn std::error::Error + 'static)) -> ProxyError {
        if self.cut.is_cancelled() {
            return ProxyError::TooLarge(self.cap);
        }
        ProxyError::Unreachable(format!("{}: {}", address::authority(&self.url), root_cause(error)))
    }

    /// A metered connection to the site, or to the user's proxy.
    async fn dial(&self, state: &Arc<State>) -> Result<(impl Stream, Option<Chained>), ProxyError> {
        let connection = dial(&self.url, &state.policy).await?;
        let stream = state.clone().metered(
            connection.stream,
            address::authority(&self.url),
            self.cut.clone(),
        );
        Ok((stream, connection.chained))
    }

    /// A stream of bytes to the site's own port.
    pub(super) async fn tunnel(&self, state: &Arc<State>) -> Result<Box<dyn Stream>, ProxyError> {
        let (stream, chained) = self.dial(state).await?;
        if chained.is_none() {
            return Ok(Box::new(stream));
        }
        let target = address::authority(&self.url);
        let request = Request::builder().method(Method::CONNECT).uri(&target).body(Body::empty());
        let mut proxy = Upstream::over(stream, chained, self.clone()).await?;
        let response = proxy.send(request.map_err(|error| self.broken(&error))?).await?;
        if !response.status().is_success() {
            let reason = format!("your proxy answered {} for {target}", response.status());
            return Err(ProxyError::Unreachable(reason));
        }
        let stream = hyper::upgrade::on(response).await.map_err(|error| self.broken(&error))?;
        Ok(Box::new(TokioIo::new(stream)))
    }
}

impl Upstream {
    pub(super) async fn connect(url: &Url, state: &Arc<State>) -> Result<Self, ProxyError> {
        let site = Site::new(url, state);
        if url.scheme() == "http" {
            let (stream, chained) = site.dial(state).await?;
            return Self::over(stream, chained, site).await;
        }
        let name = ServerName::try_from(bare_host(url).to_owned());
        let handshake = CONNECTOR
            .connect(name.map_err(|error| site.broken(&error))?, site.tunnel(state).await?);
        let stream = handshake.await.map_err(|error| {
            let advice = if error.to_string().contains("UnknownIssuer") {
                "; SSL_CERT_FILE can name your company's authority"
            } else {
                ""
            };
            ProxyError::Unreachable(format!("{}{advice}", site.broken(&error)))
        })?;
        Self::over(stream, None, site).await
    }

    async fn over(
        stream: impl Stream,
        chained: Option<Chained>,
        site: Site,
    ) -> Result<Self, ProxyError> {
        let (sender, driver) = Builder::new()
            .preserve_header_case(true)
            .ignore_invalid_headers_in_responses(true)
            .allow_obsolete_multiline_headers_in_responses(true)
            .max_headers(500)
            .handshake(TokioIo::new(stream))
            .await
            .map_err(|error| site.broken(&error))?;
        spawn(&site.cut, driver.with_upgrades());
        Ok(Self { sender, chained, site })
    }

    /// Whether a further request for this URL can be sent.
    pub(super) async fn is_open_to(&mut self, url: &Url) -> bool {
        self.site.url.origin() == url.origin() && self.sender.ready().await.is_ok()
    }

    /// Sends a request as it was made to a proxy, with the whole URL.
    pub(super) async fn send(
        &mut self,
        mut request: Request<Body>,
    ) -> Result<Response<Incoming>, ProxyError> {
        let headers = request.headers_mut();
        headers.remove("proxy-connection");
        headers.remove(PROXY_AUTHORIZATION);
        if let Ok(host) = HeaderValue::from_str(&address::authority(&self.site.url)) {
            headers.entry(HOST).or_insert(host);
        }
        match &self.chained {
            Some(Chained { authorization }) => {
                headers.extend(authorization.clone().map(|value| (PROXY_AUTHORIZATION, value)))
            }
            None => {
                let path = request.uri().path_and_query().cloned();
                *request.uri_mut() = path.map(Into::into).unwrap_or_default();
            }
        }
        self.sender.send_request(request).await.map_err(|error| self.site.broken(&error))
    }
}
