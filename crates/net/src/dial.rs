//! Opening a checked connection, directly or to the user's own proxy.

use std::net::{IpAddr, SocketAddr};
use std::sync::LazyLock;

use hyper::header::HeaderValue;
use hyper_util::client::proxy::matcher::Matcher;
use tokio::net::TcpStream;
use url::{Host, Url};

use super::{Policy, ProxyError};
use base::address::{self, is_private_host};

pub(super) struct Connection {
    pub stream: TcpStream,
    /// Set when the other end is the user's proxy and not the target.
    pub chained: Option<Chained>,
}

pub(super) struct Chained {
    pub authorization: Option<HeaderValue>,
}

pub(super) async fn dial(url: &Url, policy: &Policy) -> Result<Connection, ProxyError> {
    static USER_PROXY: LazyLock<Matcher> = LazyLock::new(Matcher::from_env);

    let resolved = checked(url, policy).await?;

    let origin = format!("{}://{}", url.scheme(), address::authority(url)).parse().ok();
    let user_proxy = match origin {
        Some(origin) if !is_private_host(url) => USER_PROXY.intercept(&origin),
        _ => None,
    };
    let Some(proxy) = user_proxy else {
        // The checked addresses themselves: a second look-up could give others.
        return Ok(Connection { stream: connect(url, &resolved?).await?, chained: None });
    };
    // A name that does not resolve here is left to the proxy, as on networks with no outside DNS.
    let place = Url::parse(&proxy.uri().to_string()).ok().filter(|url| url.scheme() == "http");
    let place = place.ok_or_else(|| {
        ProxyError::Unreachable(
            "your proxy setting is not an http:// proxy, the one kind supported".into(),
        )
    })?;
    let stream = connect(&place, &resolve(&place).await?).await?;
    Ok(Connection { stream, chained: Some(Chained { authorization: proxy.basic_auth().cloned() }) })
}

/// Checks a URL and all the addresses of its host, without connecting.
pub(super) async fn admit(url: &Url, policy: &Policy) -> Result<(), ProxyError> {
    if policy.allows(url) { Ok(()) } else { checked(url, policy).await.map(drop) }
}

/// Fails if the policy refuses the URL; else gives the outcome of resolving its host.
async fn checked(
    url: &Url,
    policy: &Policy,
) -> Result<Result<Vec<SocketAddr>, ProxyError>, ProxyError> {
    policy.check(url, &[]).map_err(ProxyError::Refused)?;
    let resolved = resolve(url).await;
    let known: Vec<IpAddr> = resolved.iter().flatten().map(SocketAddr::ip).collect();
    policy.check(url, &known).map_err(ProxyError::Refused)?;
    Ok(resolved)
}

async fn resolve(url: &Url) -> Result<Vec<SocketAddr>, ProxyError> {
    let port = url.port_or_known_default().unwrap_or(0);
    match url.host() {
        Some(Host::Ipv4(address)) => Ok(vec![(address, port).into()]),
        Some(Host::Ipv6(address)) => Ok(vec![(address, port).into()]),
        _ => {
            let name = url.host_str().unwrap_or_default();
            let found = tokio::net::lookup_host((name, port)).await;
            found
                .map(Iterator::collect)
                .map_err(|_| ProxyError::Unreachable(format!("cannot resolve {name}")))
        }
    }
}

/// Tries the addresses in order, each with a short head start, so a dead IPv6 route costs little.
async fn connect(url: &Url, addresses: &[SocketAddr]) -> Result<TcpStream, ProxyError> {
    let unreachable = |cause: &dyn std::fmt::Display| {
        ProxyError::Unreachable(format!("cannot connect to {}: {cause}", address::authority(url)))
    };
    if addresses.is_empty() {
        return Err(unreachable(&"it has no address"));
    }
    let attempts = addresses.iter().zip(0..).map(|(address, place)| {
        Box::pin(async move {
            if place > 0 {
                tokio::time::sleep(std::time::Duration::from_millis(100) * place).await;
            }
            TcpStream::connect(address).await
        })
    });
    let (stream, _) = futures::future::select_ok(attempts).await.map_err(|e| unreachable(&e))?;
    let _ = stream.set_nodelay(true);
    Ok(stream)
}
