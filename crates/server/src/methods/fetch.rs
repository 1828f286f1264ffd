//! Fetching one page through the proxy, ourselves or with a program.

use std::sync::Arc;
use std::time::Instant;

use reqwest::cookie::Jar;
use reqwest::header::{ACCEPT, ACCEPT_ENCODING, CONTENT_TYPE};
use url::Url;

use super::{Failure, Reply, Setup};
use crate::meter::judge;
use base::address;
use base::ledger::{Outcome, millis};
use net::{CODINGS, WholeResponse, decompressed};
use reader::html::charset;
use reader::notation::Format;

pub(super) const MOST_REDIRECTS: usize = 10;

/// Runs `fetch` with the URL of a proxy of its own. What the proxy refused or could not reach
/// comes first: the tool saw only the proxy's error page.
pub(super) async fn proxied<F>(
    setup: &Setup,
    fetch: impl FnOnce(String) -> F,
) -> Result<Reply, Failure>
where
    F: Future<Output = Result<Reply, Failure>>,
{
    let proxy = setup.proxy(setup.max_bytes).await?;
    let reply = fetch(proxy.url()).await;
    let mut traffic = proxy.take_traffic();
    if let Some(failed) = traffic.failures.pop() {
        return Err(failed.error.into());
    }
    Ok(reply?.with_traffic(&traffic))
}

/// What a GET brought, before it is decoded.
pub(super) struct Fetched {
    /// All but the text.
    pub reply: Reply,
    pub body: Vec<u8>,
}

impl Fetched {
    pub(super) fn decoded(self) -> Reply {
        let Self { reply, body } = self;
        if reply.verdict.is_some() {
            return reply;
        }
        let Reply { text, verdict, .. } =
            decoded(&body, reply.content_type.as_deref(), reply.status);
        Reply { text, verdict, ..reply }
    }
}

/// A plain GET, decompressed and decoded. Cookies last through its redirects.
pub async fn get(setup: &Setup, url: Url) -> Result<Reply, Failure> {
    Ok(get_with(setup, url, "*/*", Arc::default()).await?.decoded())
}

pub(super) async fn get_with(
    setup: &Setup,
    url: Url,
    accept: &str,
    cookies: Arc<Jar>,
) -> Result<Fetched, Failure> {
    let mut bytes = Vec::new();
    let kept = &mut bytes;
    let reply = proxied(setup, |proxy| async move {
        let redirects = reqwest::redirect::Policy::custom(|hop| match hop.url().scheme() {
            _ if hop.previous().len() > MOST_REDIRECTS => hop.error("too many redirects"),
            "http" | "https" => hop.follow(),
            _ => hop.stop(),
        });
        let client = setup.gateway.client().proxy(reqwest::Proxy::all(proxy)?);
        let client = client.no_gzip().redirect(redirects).cookie_provider(cookies).build()?;
        let started = Instant::now();
        let request = client.get(url.clone()).header(ACCEPT, accept);
        let response = request.header(ACCEPT_ENCODING, CODINGS).send().await?;
        if response.status().is_redirection()
            && let Some(location) = header(&response, "location")
        {
            address::parse(&location)?;
        }
        let mut reply = Reply {
            asked: Some(url),
            url: Some(response.url().to_string()),
            content_type: header(&response, CONTENT_TYPE.as_str()),
            ..Reply::page(String::new(), Some(response.status().as_u16()))
        };
        let (headers, cap) = (response.headers().clone(), setup.max_bytes);
        let plain = decompressed(body(response, cap).await?.into(), &headers, false, cap);
        *kept = plain.ok_or_else(|| Failure::too_large(cap))?.into();
        reply.metrics.fetch_ms = Some(millis(started.elapsed()));
        Ok(reply)
    });
    Ok(Fetched { reply: reply.await?, body: bytes })
}

pub(super) fn decoded(body: &[u8], content_type: Option<&str>, status: Option<u16>) -> Reply {
    match charset::decode(body, content_type) {
        Ok(text) => Reply::page(text, status),
        Err(binary) => Reply::binary(binary, status),
    }
}

/// Judges a recorded response as its page would be judged.
pub fn is_block_page(response: &WholeResponse) -> bool {
    let text = charset::decode(&response.body, Some(response.content_type())).unwrap_or_default();
    judge(&text, Format::Source, Some(response.status.as_u16())).outcome == Outcome::Blocked
}

pub(super) fn header(response: &reqwest::Response, name: &str) -> Option<String> {
    Some(String::from_utf8_lossy(response.headers().get(name)?.as_bytes()).into_owned())
}

/// Reads a body, giving up once it is longer than `cap` bytes.
pub(super) async fn body(mut response: reqwest::Response, cap: usize) -> Result<Vec<u8>, Failure> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        if body.len() + chunk.len() > cap {
            return Err(Failure::too_large(cap));
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}
