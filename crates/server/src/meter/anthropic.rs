//! Asking Anthropic's `count_tokens` endpoint.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use super::FileContent;
use net::anthropic::Endpoint;

const DEADLINE: Duration = Duration::from_secs(60);

/// The endpoint's own figure for one user message, the few tokens that frame it included.
pub async fn count(content: &FileContent, model: &str) -> Result<u64> {
    let endpoint = Endpoint::new("/v1/messages/count_tokens", "`--tokenizer claude` needs no key")?;
    let host = endpoint.host();

    let content = match content {
        // The endpoint refuses an empty message.
        FileContent::Text(text) if text.is_empty() => return Ok(0),
        FileContent::Text(text) => json!(text),
        FileContent::Image { bytes, media_type } => {
            let data = BASE64_STANDARD.encode(bytes);
            let source = json!({ "type": "base64", "media_type": media_type, "data": data });
            json!([{ "type": "image", "source": source }])
        }
    };
    let message = json!({ "role": "user", "content": content });
    let request =
        endpoint.post(&json!({ "model": model, "messages": [message] })).timeout(DEADLINE);
    let failed = |error| anyhow!("no answer from {host}: {}", net::root_cause(&error));
    let response = request.send().await.map_err(failed)?;
    let status = response.status();
    let body = response.text().await.map_err(failed)?;
    if !status.is_success() {
        bail!("{host} answered {status}: {}", endpoint.error_summary(&body));
    }
    let answer: Value = serde_json::from_str(&body).unwrap_or_default();
    let tokens = answer["input_tokens"].as_u64();
    tokens.with_context(|| format!("{host} answered without `input_tokens`: {body:.300}"))
}
