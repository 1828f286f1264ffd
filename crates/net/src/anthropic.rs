//! Anthropic's API, at the address and with the key that the environment gives.

use anyhow::{Context, Result, anyhow};
use reqwest::header::HeaderValue;
use reqwest::{Client, RequestBuilder};
use serde_json::Value;
use url::Url;

use base::address::{self, is_private_host};
use sys::setting;

pub const KEY: &str = "ANTHROPIC_API_KEY";
pub const VERSION: &str = "2023-06-01";
const BASE_URL: &str = "ANTHROPIC_BASE_URL";

pub struct Endpoint {
    url: Url,
    key: HeaderValue,
    client: Client,
}

impl Endpoint {
    /// `advice` is for a user who has set no key.
    pub fn new(path: &str, advice: &str) -> Result<Self> {
        let key = setting(KEY).with_context(|| format!("{KEY} is not set; {advice}"))?;
        let mut key =
            HeaderValue::from_str(key.trim()).with_context(|| format!("{KEY} is no key"))?;
        key.set_sensitive(true);
        let base = setting(BASE_URL).unwrap_or_else(|| "https://api.anthropic.com".into());
        let mut url = address::parse(&base).map_err(|error| anyhow!("{BASE_URL}: {error}"))?;
        url.set_path(&format!("{}{path}", url.path().trim_end_matches('/')));
        // A redirect would carry the key to another host.
        let client = super::client().redirect(reqwest::redirect::Policy::none());
        let client = if is_private_host(&url) { client.no_proxy() } else { client }.build()?;
        Ok(Self { url, key, client })
    }

    pub fn host(&self) -> String {
        address::authority(&self.url)
    }

    pub fn post(&self, body: &Value) -> RequestBuilder {
        let request = self.client.post(self.url.clone()).header("x-api-key", &self.key);
        request.header("anthropic-version", VERSION).json(body)
    }

    /// What the body of a failure says, without the key, which a gateway may quote.
    pub fn error_summary(&self, body: &str) -> String {
        let answer: Value = serde_json::from_str(body).unwrap_or_default();
        let message = answer["error"]["message"].as_str().unwrap_or(body);
        let key = String::from_utf8_lossy(self.key.as_bytes());
        let code = answer["error"]["details"]["error_code"].as_str();
        let code = code.map(|code| format!(" ({code:.60})")).unwrap_or_default();
        format!("{:.300}{code}", message.replace(&*key, "[key]"))
    }
}
