//! The hosts of models' APIs and logins, and of their clients' telemetry. Their traffic is never
//! opened, so no key of the user's and no prompt can reach a recording.

use regex::regex;
use serde::{Deserialize, Serialize};
use url::Url;

use super::AllowedHost;
use sys::setting;

/// The variables by which the vendors' clients are sent to another host.
const VARIABLES: &[&str] = &[
    "ANTHROPIC_BASE_URL",
    "ANTHROPIC_BEDROCK_BASE_URL",
    "ANTHROPIC_VERTEX_BASE_URL",
    "ANTHROPIC_FOUNDRY_BASE_URL",
    "OPENAI_BASE_URL",
    "OPENAI_API_BASE",
    "AZURE_OPENAI_ENDPOINT",
    "GOOGLE_GEMINI_BASE_URL",
];

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ModelHosts(Vec<AllowedHost>);

impl ModelHosts {
    /// The well-known hosts, and each that the vendors' variables or `more` give as a URL.
    pub(super) fn from_environment(more: &[String]) -> Self {
        let names = VARIABLES.iter().copied().chain(more.iter().map(String::as_str));
        let host = |name| AllowedHost::of(&Url::parse(setting(name)?.trim()).ok()?);
        Self(names.filter_map(host).collect())
    }

    pub(super) fn with(mut self, urls: &[String]) -> Self {
        self.0.extend(urls.iter().filter_map(|url| AllowedHost::of(&Url::parse(url.trim()).ok()?)));
        self
    }

    pub(super) fn contains(&self, url: &Url) -> bool {
        let known = regex!(
            r"(?x) ^(
                (api | console | statsig) \.anthropic\.com | claude\.ai | platform\.claude\.com
              | (api | auth) \.openai\.com | chatgpt\.com | .+\.(openai | services\.ai)\.azure\.com
              | login\.microsoftonline\.com | http-intake\.logs\..*datadoghq\.com
              | (generativelanguage | oauth2 | sts | (.+-)?aiplatform) \.googleapis\.com
              | (bedrock(-runtime)? | sts | oidc | portal\.sso) (\..+)? \.amazonaws\.com
              | openrouter\.ai | api \.(mistral\.ai | groq\.com | x\.ai | deepseek\.com | together\.xyz)
            )\.?$"
        );
        known.is_match(url.host_str().unwrap_or_default())
            || self.0.iter().any(|host| host.covers(url))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_api_is_a_models_host_and_its_vendors_other_sites_are_not() {
        let is_models =
            |host| ModelHosts::default().contains(&format!("https://{host}/").parse().unwrap());
        for host in ["api.anthropic.com", "auth.openai.com.", "us-east5-aiplatform.googleapis.com"]
        {
            assert!(is_models(host), "{host}");
        }
        for host in ["www.anthropic.com", "fonts.googleapis.com", "api.openai.com.example.org"] {
            assert!(!is_models(host), "{host}");
        }
    }
}
