//! The way out to the web: which addresses may be reached, and the proxy that holds tools to that,
//! logs them in, and records or replays what they get.
//!
//! A [`Policy`] judges an address, and each tool gets a [`Proxy`] that enforces one. A process has one
//! [`Gateway`], which tells its proxies whether to pass a host's traffic on, open it, or answer it
//! from an archive. A benchmark indexes the archive and reads the logins once, and hands them to its
//! servers in a private file.

pub mod anthropic;
mod archive;
mod dial;
mod gateway;
pub mod housekeeping;
mod logins;
mod masking;
mod message;
mod model_hosts;
mod policy;
mod proxy;
mod tls;
mod verifier;

use std::time::{Duration, SystemTime};

use reqwest::header::{HeaderMap, RETRY_AFTER};
use tokio_rustls::rustls::ClientConfig;

use base::address::is_private_host;

pub use archive::WARM_UP_PATH;
pub use gateway::{Gateway, GatewayOptions, PROBE_HOST};
pub use logins::LoginSources;
pub use message::{CODINGS, WholeResponse, decompressed};
pub use policy::{AllowedHost, Policy, Refusal};
pub use proxy::{FailedRequest, FetchedPage, Proxy, ProxyError, Traffic};

pub const USER_AGENT: &str = concat!("agent-bench/", env!("CARGO_PKG_VERSION"));

/// The variables that decide how the web is reached. Codex passes on only those that are named.
pub const VARIABLES: &[&str] = &[
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "ALL_PROXY",
    "NO_PROXY",
    "http_proxy",
    "https_proxy",
    "all_proxy",
    "no_proxy",
    "SSL_CERT_DIR",
    "CURL_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS",
    "NODE_PATH",
];

/// A client builder that is cheap to finish, and works for plain HTTP on a machine with no CA
/// certificates, where reqwest's own default fails.
pub fn client() -> reqwest::ClientBuilder {
    client_with(tls::trusting(tls::ROOTS.clone()))
}

fn client_with(tls: ClientConfig) -> reqwest::ClientBuilder {
    reqwest::Client::builder().user_agent(USER_AGENT).tls_backend_preconfigured(tls)
}

/// A client for a service that the user chose. It goes through the user's proxy, unless the
/// service is on a private address.
pub fn service_client(service: &url::Url) -> reqwest::Result<reqwest::Client> {
    service_builder(service).build()
}

/// The same, for a caller with more to set.
pub fn service_builder(service: &url::Url) -> reqwest::ClientBuilder {
    if is_private_host(service) { client().no_proxy() } else { client() }
}

/// The wait that a service asks for.
pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let value = headers.get(RETRY_AFTER)?.to_str().ok()?;
    let date = || {
        let date = httpdate::parse_http_date(value).ok()?;
        Some(date.duration_since(SystemTime::now()).unwrap_or_default())
    };
    value.trim().parse().ok().map(Duration::from_secs).or_else(date)
}

/// The innermost cause of an error; reqwest's outer layers only repeat the URL.
pub fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    let causes = std::iter::successors(Some(error), |error| error.source());
    causes.last().unwrap_or(error).to_string()
}
