//! Looking up the right answer to a task whose answer changes.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_with::skip_serializing_none;

use base::address;
use base::expect::Fact;
use base::text::{redact, squeeze};
use net::{AllowedHost, Gateway, Policy};
use reader::html;
use server::methods::{self, Setup};

/// One look-up. In a chain of them, `{}` in `url` stands for the value of the one before.
#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Lookup {
    pub url: String,
    pointer: Option<String>,
    selector: Option<String>,
    /// Expect only this many words from the start of the value.
    words: Option<std::num::NonZeroUsize>,
    /// The value is a number, and an answer may be this far off.
    tolerance: Option<f64>,
}

impl Lookup {
    pub(super) fn check(&self) -> Result<()> {
        address::parse(&self.url)?;
        match (&self.pointer, &self.selector) {
            (Some(pointer), None) => ensure!(
                pointer.is_empty() || pointer.starts_with('/'),
                "a JSON pointer starts with /"
            ),
            (None, Some(selector)) => ensure!(
                dom_query::Matcher::new(selector).is_ok(),
                "`{selector}` is not a CSS selector"
            ),
            _ => bail!("give either a `pointer` or a `selector`"),
        }
        Ok(())
    }

    async fn value(&self, previous: &str, gateway: &Arc<Gateway>) -> Result<Value> {
        // Only a host that the task's author wrote is allowed, not one that a page slipped in.
        let allowed = AllowedHost::of(&address::parse(&self.url)?).into_iter().collect();
        let setup = Setup::new(Policy { allowed, ..Policy::default() }, gateway.clone());
        let url = address::parse(&self.url.replace("{}", previous))?;
        let reply = tokio::time::timeout(setup.deadline, methods::get(&setup, url))
            .await
            .context("timed out")??;
        if let Some(reason) =
            server::meter::judge(&reply.text, reader::notation::Format::Source, reply.status).reason
        {
            bail!(reason);
        }
        if let Some(selector) = &self.selector {
            let document = reader::html::dom::parse(&reply.text)?;
            let found = document
                .try_select(selector)
                .with_context(|| format!("nothing matches `{selector}`"))?;
            return Ok(squeeze(&found.first().text()).into());
        }
        let pointer = self.pointer.as_deref().unwrap_or_default();
        match serde_json::from_str::<Value>(&reply.text)
            .context("the reply is not JSON")?
            .pointer(pointer)
        {
            Some(value @ (Value::String(_) | Value::Number(_))) => Ok(value.clone()),
            _ => bail!("no text or number is at `{pointer}`"),
        }
    }
}

/// Follows a chain of look-ups to the fact at its end; `None` for an empty chain.
pub(super) async fn resolve(chain: &[Lookup], gateway: &Arc<Gateway>) -> Result<Option<Fact>> {
    let Some(last) = chain.last() else { return Ok(None) };
    let (mut found, mut value) = (Value::Null, String::new());
    for lookup in chain {
        found = lookup.value(&value, gateway).await.with_context(|| redact(&lookup.url))?;
        value = base::config::text(&found)?;
    }
    if let Some(tolerance) = last.tolerance {
        let digits = value.replace(|c: char| !c.is_ascii_digit() && !matches!(c, '.' | '-'), "");
        let number = digits.parse().with_context(|| format!("`{value:.40}` is not a number"))?;
        return Ok(Some(Fact::Near { number, tolerance }));
    }
    if let Some(count) = last.words {
        let text = html::read(&value).text;
        let start = text.split_whitespace().take(count.get()).collect::<Vec<_>>().join(" ");
        found = start.trim_matches(|c: char| !c.is_alphanumeric()).into();
    }
    Fact::try_from(found).map(Some).ok().context("the value is empty")
}
