//! Running a page's scripts for the reader, in a Chromium that lives for that one page.

use std::time::{Duration, Instant};

use reqwest::cookie::{CookieStore, Jar};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::Semaphore;
use url::Url;

use super::devtools::DevTools;
use super::document::code;
use super::{BrowserEnv, LoadedDocument};
use crate::methods::{Failure, Reply, Setup};
use base::ledger::Outcome;
use net::USER_AGENT;

const LOOK_EVERY: Duration = Duration::from_millis(150);
/// How long a page must have stayed the same before it counts as finished: one with content and no
/// request open, and any other. A timer may still fill the one, and a request may never end.
const SETTLED: Duration = Duration::from_millis(400);
const STALLED: Duration = Duration::from_secs(3);
/// A page that keeps changing is read as it is after this long, or half of the call's deadline.
const MOST_WAIT: Duration = Duration::from_secs(10);
/// Room for the messages of Chromium's own, under a small `--max-bytes`.
const LEAST_MESSAGE: usize = 1 << 20;

/// Each browser takes some hundred megabytes.
static AT_ONCE: Semaphore = Semaphore::const_new(2);

/// The page's markup after its scripts have run, with the verdict on it. The browser gives our own
/// name, presses nothing, and shares the caller's cookies for the page.
pub(crate) async fn render(setup: &Setup, url: &Url, cookies: &Jar) -> Result<Reply, Failure> {
    let _turn = AT_ONCE.acquire().await;
    let env = BrowserEnv::new(setup).await?;
    let agent = format!("--user-agent={USER_AGENT}");
    let flags = [&agent, "--blink-settings=imagesEnabled=false", "--disable-gpu"];
    let mut browser = DevTools::start(&env, &flags, setup.max_bytes.max(LEAST_MESSAGE)).await?;
    browser.call("Network.enable", json!({})).await?;
    // A cookie that Chromium will not take is no reason to go without the page.
    _ = browser
        .try_call("Network.setCookies", json!({ "cookies": cookies_for(url, cookies) }))
        .await?;
    browser.call("Page.navigate", json!({ "url": url })).await?;
    let document = settled(&mut browser, url, MOST_WAIT.min(setup.deadline / 2)).await?;
    let markup = browser.evaluate(code(include_str!("markup.js"))).await?;
    let set = browser.try_call("Network.getCookies", json!({ "urls": [url] })).await?;
    keep_cookies(set.unwrap_or_default(), url, cookies);

    let traffic = env.proxy.take_traffic();
    let reply = match (document.failure(&traffic.failures), markup) {
        (Some(failure), _) => failure.into(),
        (None, Some(markup)) if markup.len() > setup.max_bytes => {
            Failure::too_large(setup.max_bytes).into()
        }
        (None, markup) => Reply {
            verdict: Some(document.judged(Some(url))),
            url: Some(document.url),
            ..Reply::page(markup.unwrap_or_default(), document.status)
        },
    };
    Ok(reply.with_traffic(&traffic))
}

async fn settled(
    browser: &mut DevTools,
    url: &Url,
    most_wait: Duration,
) -> Result<LoadedDocument, Failure> {
    let (started, mut changed) = (Instant::now(), Instant::now());
    let mut last: Option<LoadedDocument> = None;
    while started.elapsed() < most_wait {
        tokio::time::sleep(LOOK_EVERY).await;
        let described = browser.evaluate(LoadedDocument::script()).await?;
        let Some(document) =
            described.and_then(|it| serde_json::from_str::<LoadedDocument>(&it).ok())
        else {
            continue;
        };
        let outcome = document.judged(Some(url)).outcome;
        if last.replace(document).map(|it| it.sketch).as_ref() != last.as_ref().map(|it| &it.sketch)
        {
            changed = Instant::now();
        }
        let is_finished = match outcome {
            // Waiting would let a challenge solve itself.
            Outcome::Blocked => true,
            Outcome::Empty => !browser.has_open_requests() && changed.elapsed() >= STALLED,
            _ if browser.has_open_requests() => changed.elapsed() >= STALLED,
            _ => changed.elapsed() >= SETTLED,
        };
        if is_finished {
            break;
        }
    }
    last.ok_or_else(|| Failure::error("Chromium showed no page"))
}

fn cookies_for(url: &Url, jar: &Jar) -> Vec<Value> {
    let header = jar.cookies(url);
    let pairs = header.iter().flat_map(|header| header.to_str()).flat_map(|it| it.split("; "));
    let cookie = |(name, value)| json!({ "name": name, "value": value, "url": url, "path": "/" });
    pairs.filter_map(|pair| pair.split_once('=')).map(cookie).collect()
}

/// Adds to the jar what the page's scripts and requests have set.
fn keep_cookies(mut found: Value, url: &Url, jar: &Jar) {
    #[derive(Deserialize)]
    struct Cookie {
        name: String,
        value: String,
        domain: String,
        path: String,
        secure: bool,
    }
    let given = cookies_for(url, jar);
    let found: Vec<Cookie> = serde_json::from_value(found["cookies"].take()).unwrap_or_default();
    for Cookie { name, value, domain, path, secure } in found {
        if !given.iter().any(|given| given["name"] == name && given["value"] == value) {
            let domain =
                domain.strip_prefix('.').map_or(String::new(), |it| format!("; Domain={it}"));
            let secure = if secure { "; Secure" } else { "" };
            jar.add_cookie_str(&format!("{name}={value}; Path={path}{domain}{secure}"), url);
        }
    }
}
