//! `jina`: the page as Markdown, from the hosted Jina Reader.

use std::sync::Arc;

use regex::regex;
use reqwest::{Client, RequestBuilder, StatusCode};
use url::Url;

use super::hosted::HostedService;
use super::{Failure, Reply, Route, Setup, Spec};
use crate::meter::Verdict;
use base::ledger::{Metrics, Outcome};
use reader::notation::Format;

pub(super) fn spec() -> Spec {
    Spec {
        aliases: &["jina-reader"],
        invocation: "GET https://r.jina.ai/URL".into(),
        departures: "a rate limit is waited out, twice at most; for a task that is graded against the live page, its cache of an hour is passed by (X-No-Cache)",
        route: Route::Hosted(SERVICE.name.into()),
        variables: vec![KEY.into(), BASE_URL.into()],
        ..Spec::opener("jina", Format::Markdown, DESCRIPTION, open)
    }
}

const KEY: &str = "JINA_API_KEY";
const BASE_URL: &str = "JINA_BASE_URL";
const SERVICE: HostedService = HostedService {
    name: "Jina",
    base: "https://r.jina.ai",
    base_variable: BASE_URL,
    key_variable: KEY,
};

const DESCRIPTION: &str = "Read a public web page through Jina Reader and return it as Markdown.";

async fn open(setup: Arc<Setup>, url: Url) -> Result<Reply, Failure> {
    let request = |client: &Client, base: &str| request(client, base, &url, setup.no_cache);
    let answer = SERVICE.ask(&setup, &url, request).await?;
    if !answer.status.is_success() {
        return Err(rejection(answer.status, &answer.body));
    }
    let service_tokens =
        answer.headers.get("x-usage-tokens").and_then(|count| count.to_str().ok()?.parse().ok());
    let metrics = Metrics { service_tokens, ..answer.metrics };
    Ok(Reply { metrics, ..interpret(answer.body) })
}

fn request(client: &Client, base: &str, url: &Url, no_cache: bool) -> RequestBuilder {
    // The GET form drops a fragment and decodes escapes, so those URLs are posted.
    let request = if url.as_str().contains(['#', '%']) {
        client.post(format!("{base}/")).json(&serde_json::json!({ "url": url }))
    } else {
        client.get(format!("{base}/{url}"))
    };
    if no_cache { request.header("x-no-cache", "true") } else { request }
}

/// These statuses are Jina's own, and say nothing of the target.
fn rejection(status: StatusCode, body: &str) -> Failure {
    let body = body.to_lowercase();
    match status.as_u16() {
        _ if ["private", "localhost", "non-public"].iter().any(|word| body.contains(word)) => {
            Failure::refused("Jina refuses private addresses")
        }
        451 => Failure::refused(format!("Jina will not read this site; it may with {KEY} set")),
        401 => Failure::account(format!("Jina wants a valid key in {KEY}")),
        402 => Failure::account(format!("the balance of {KEY} is used up")),
        _ => Failure::error(format!("Jina answered {status}")),
    }
}

/// Jina answers 200 whatever the target did, and names only a failing status, in a warning.
fn interpret(text: String) -> Reply {
    let status_line = regex!(r"(?m)^Warning: Target URL returned error (\d{3})");
    let captcha = regex!(r"(?mi)^Warning: .*captcha");

    let (header, content) = text.split_once("Markdown Content:").unwrap_or(("", &text));
    let status = status_line.captures(header).and_then(|warning| warning[1].parse().ok());
    // Jina also warns of a whole page that merely has a captcha on its contact form.
    let challenged = captcha.is_match(header) && content.len() < 2000;
    let verdict = challenged.then(|| Verdict::new(Outcome::Blocked, "Jina met a captcha"));
    Reply { verdict, ..Reply::page(text, status) }
}
