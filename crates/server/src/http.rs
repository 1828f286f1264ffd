//! The server over streamable HTTP.

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Context, Result};
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::{AUTHORIZATION, WWW_AUTHENTICATE};
use axum::middleware::{Next, from_fn_with_state, map_response};
use axum::response::{IntoResponse, Response};
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};
use tokio::net::TcpListener;
use url::{Url, form_urlencoded};
use uuid::Uuid;

use super::Server;
use super::capacity::LimitedListener;
use base::text::sha256;

/// Holds a token of the user's own, for a client whose settings must outlast a restart.
const TOKEN_VARIABLE: &str = "AGENT_BENCH_TOKEN";

/// Serves until a signal arrives, after telling `ready` the endpoint's URL. All clients share a
/// method's browser, since the newer protocol has no session to hang one on.
pub async fn serve(
    server: Server,
    address: SocketAddr,
    has_logins: bool,
    ready: impl FnOnce(String) -> Result<()>,
) -> Result<()> {
    let signal = sys::termination()?;
    let listener =
        TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))?;
    // A page in the user's browser can reach this port too: its Origin gives it away, or its Host
    // if it has rebound its own name to us.
    let local = ["localhost", "127.0.0.1", "[::1]"].map(|host| format!("http://{host}:*"));
    let mut config = StreamableHttpServerConfig::default().with_allowed_origins(local);
    if !address.ip().is_loopback() {
        config = config.disable_allowed_hosts();
    }
    let pending = server.pending();
    let service = StreamableHttpService::new(
        move || Ok(server.clone()),
        Arc::new(LocalSessionManager::default()),
        config,
    );
    let mut url: Url = format!("http://{}/mcp", listener.local_addr()?).parse()?;
    let mut routes = axum::Router::new().nest_service("/mcp", service);
    // Whoever connects browses with the user's logins, and from the user's network.
    let needs_token = has_logins || !address.ip().is_loopback();
    let given = std::env::var(TOKEN_VARIABLE).ok().map(|token| token.trim().to_owned());
    let given = given.filter(|token| !token.is_empty());
    let made = (needs_token && given.is_none()).then(|| Uuid::new_v4().simple().to_string());
    if let Some(token) = &made {
        url.query_pairs_mut().append_pair("token", token);
    }
    if let Some(token) = given.or(made) {
        routes = routes.layer(from_fn_with_state(sha256(token.as_bytes()), require_token));
    }
    ready(url.into())?;
    let listener = LimitedListener::new(listener);
    let make_room = listener.making_room();
    let make_room = map_response(move |response| std::future::ready(make_room(response)));
    tokio::select! {
        ended = axum::serve(listener, routes.layer(make_room)) => ended?,
        _ = signal => {}
    }
    super::settle(pending).await;
    Ok(())
}

/// Digests are compared, so that the time that a refusal takes says nothing of the token.
async fn require_token(State(digest): State<String>, request: Request, next: Next) -> Response {
    let query = form_urlencoded::parse(request.uri().query().unwrap_or_default().as_bytes());
    let in_url = query.filter(|(name, _)| name == "token").map(|(_, token)| token.into_owned());
    let in_header = request.headers().get(AUTHORIZATION).and_then(|value| {
        let (scheme, token) = value.to_str().ok()?.split_once(' ')?;
        scheme.eq_ignore_ascii_case("bearer").then(|| token.trim().to_owned())
    });
    if in_url.chain(in_header).any(|token| sha256(token.as_bytes()) == digest) {
        return next.run(request).await;
    }
    let why = "This server needs its token: use the whole URL that it printed, or send the header \
               `Authorization: Bearer TOKEN`.\n";
    (StatusCode::UNAUTHORIZED, [(WWW_AUTHENTICATE, "Bearer")], why).into_response()
}
