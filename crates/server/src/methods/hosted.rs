//! Asking a hosted service for a page: what it may be told, and waiting out its rate limit.

use std::time::{Duration, Instant};

use backon::{ConstantBuilder, Retryable};
use regex::regex;
use reqwest::header::HeaderMap;
use reqwest::{Client, RequestBuilder, StatusCode};
use url::Url;

use super::{Failure, Setup, fetch};
use base::address::{self, is_private_host};
use base::ledger::{Metrics, millis};
use net::{self, retry_after};
use sys::setting;

const MOST_WAITS: usize = 2;
/// For a service that does not say how long to wait.
const USUAL_WAIT: Duration = Duration::from_secs(3);

pub(super) struct HostedService {
    pub name: &'static str,
    pub base: &'static str,
    pub base_variable: &'static str,
    pub key_variable: &'static str,
}

/// The service's own response, which says nothing yet of the target's.
pub(super) struct ServiceAnswer {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: String,
    pub metrics: Metrics,
}

impl HostedService {
    /// `request` is given the service's address, with no slash at its end.
    pub(super) async fn ask(
        &self,
        setup: &Setup,
        url: &Url,
        request: impl Fn(&Client, &str) -> RequestBuilder,
    ) -> Result<ServiceAnswer, Failure> {
        let Self { name, base_variable, key_variable, .. } = self;
        let base = address::parse(setting(base_variable).as_deref().unwrap_or(self.base))
            .map_err(|error| Failure::error(format!("{base_variable}: {error}")))?;
        let keyed = |client: &Client| {
            let request = request(client, base.as_str().trim_end_matches('/'));
            match setting(key_variable) {
                Some(key) => request.bearer_auth(key.trim()),
                None => request,
            }
        };
        ask(name, &base, setup, url, keyed).await
    }
}

/// Neither a private address nor a login is ever told to a third party.
pub(super) fn may_tell(
    name: &str,
    service: &Url,
    setup: &Setup,
    page: &Url,
) -> Result<(), Failure> {
    if !is_private_host(service) && (is_private_host(page) || page.authority().contains('@')) {
        return Err(Failure::refused(format!(
            "{name} is a hosted service: it is not sent private addresses or logins"
        )));
    }
    setup.policy.check(page, &[]).map_err(Failure::refused)
}

pub(super) async fn ask(
    name: &str,
    service: &Url,
    setup: &Setup,
    page: &Url,
    request: impl Fn(&Client) -> RequestBuilder,
) -> Result<ServiceAnswer, Failure> {
    may_tell(name, service, setup, page)?;
    let client = net::service_client(service)?;
    let (started, mut waited) = (Instant::now(), None::<Duration>);
    // Its error is the wait that a rate limit asks for.
    let attempt = || async {
        match send(name, request(&client), setup.max_bytes).await {
            Ok(ServiceAnswer { status: StatusCode::TOO_MANY_REQUESTS, headers, body, .. }) => {
                Err(retry_after(&headers).or_else(|| named_wait(&body)).unwrap_or(USUAL_WAIT))
            }
            answer => Ok(answer),
        }
    };
    let has_time =
        |wait: &Duration| *wait <= (setup.deadline / 2).saturating_sub(started.elapsed());
    let answer = attempt
        .retry(ConstantBuilder::new().with_max_times(MOST_WAITS))
        .adjust(|wait, may_retry| may_retry.and(Some(*wait)).filter(has_time))
        .notify(|_, wait| *waited.get_or_insert_default() += wait)
        .await
        .map_err(|wait| {
            let seconds = wait.as_secs();
            Failure::account(format!(
                "{name}'s rate limit is reached: try again in {seconds} s, or with another key"
            ))
        })??;
    let metrics = Metrics { waited_ms: waited.map(millis), ..Metrics::default() };
    Ok(ServiceAnswer { metrics, ..answer })
}

async fn send(name: &str, request: RequestBuilder, cap: usize) -> Result<ServiceAnswer, Failure> {
    let response = request.send().await.map_err(|error| {
        Failure::error(format!("cannot reach {name}: {}", net::root_cause(&error)))
    })?;
    let (status, headers) = (response.status(), response.headers().clone());
    let body = String::from_utf8_lossy(&fetch::body(response, cap).await?).into_owned();
    Ok(ServiceAnswer { status, headers, body, metrics: Metrics::default() })
}

/// Firecrawl names the wait in its message.
fn named_wait(body: &str) -> Option<Duration> {
    regex!(r"retry after (\d+) ?s").captures(body)?[1].parse().ok().map(Duration::from_secs)
}
