//! `firecrawl`: the page's main content as Markdown, from the hosted Firecrawl.

use std::sync::Arc;

use reqwest::{Client, StatusCode};
use serde::Deserialize;
use serde_json::json;
use url::Url;

use super::hosted::HostedService;
use super::{Failure, Need, Reply, Route, Setup, Spec};
use reader::notation::Format;

pub(super) fn spec() -> Spec {
    Spec {
        invocation:
            r#"POST https://api.firecrawl.dev/v2/scrape {"url": URL, "formats": ["markdown"]}"#
                .into(),
        departures: "only the Markdown is returned; a rate limit is waited out, twice at most; for a task that is graded against the live page, its cache of two days is passed by (maxAge 0)",
        route: Route::Hosted(SERVICE.name.into()),
        needs: vec![key()],
        variables: vec![KEY.into(), SERVICE.base_variable.into()],
        ..Spec::opener("firecrawl", Format::Markdown, DESCRIPTION, open)
    }
}

const KEY: &str = "FIRECRAWL_API_KEY";
const SERVICE: HostedService = HostedService {
    name: "Firecrawl",
    base: "https://api.firecrawl.dev",
    base_variable: "FIRECRAWL_BASE_URL",
    key_variable: KEY,
};

#[derive(Deserialize)]
struct Scrape {
    data: ScrapedPage,
}

#[derive(Deserialize)]
struct ScrapedPage {
    markdown: Option<String>,
    #[serde(default)]
    metadata: Metadata,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata {
    status_code: Option<u16>,
    url: Option<String>,
}

const DESCRIPTION: &str =
    "Read a public web page through Firecrawl and return its main content as Markdown.";

async fn open(setup: Arc<Setup>, url: Url) -> Result<Reply, Failure> {
    key().find()?;
    let mut body = json!({ "url": url, "formats": ["markdown"] });
    if setup.no_cache {
        body["maxAge"] = 0.into();
    }
    let request =
        |client: &Client, base: &str| client.post(format!("{base}/v2/scrape")).json(&body);
    let answer = SERVICE.ask(&setup, &url, request).await?;
    if !answer.status.is_success() {
        return Err(rejection(answer.status));
    }
    let Scrape { data } = serde_json::from_str(&answer.body)
        .map_err(|_| Failure::error("Firecrawl's answer holds no page"))?;
    let page = Reply::page(data.markdown.unwrap_or_default(), data.metadata.status_code);
    Ok(Reply { url: data.metadata.url, metrics: answer.metrics, ..page })
}

/// These statuses are Firecrawl's own, and say nothing of the target.
fn rejection(status: StatusCode) -> Failure {
    match status.as_u16() {
        401 => Failure::account(format!("Firecrawl wants a valid key in {KEY}")),
        402 => Failure::account(format!("the credits of {KEY} are used up")),
        403 => Failure::refused("Firecrawl will not read this site"),
        408 => Failure::error("Firecrawl timed out on the page"),
        _ => Failure::error(format!("Firecrawl answered {status}")),
    }
}

fn key() -> Need {
    Need::Key { api: "Firecrawl API", version: "v2", variable: KEY.into() }
}
