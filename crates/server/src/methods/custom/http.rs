//! A user's HTTP service, which is told a URL and answers with the page.

use std::sync::Arc;

use serde_json::Value;
use url::Url;

use super::entry::{Custom, URL};
use crate::methods::{Failure, Reply, Setup, hosted};
use base::address;
use sys::expand;

pub(super) async fn open(
    custom: Arc<Custom>,
    setup: Arc<Setup>,
    page: Url,
) -> Result<Reply, Failure> {
    let (name, entry) = (&custom.name, &custom.entry);

    let service =
        address::parse(&fill_address(&expand(entry.http.as_deref().unwrap_or_default())?, &page))?;
    let body = entry.body.as_ref().map(|body| fill_body(body, &page)).transpose()?;
    let headers = custom.headers()?;
    let request = |client: &reqwest::Client| match &body {
        Some(body) => client.post(service.clone()).json(body).headers(headers.clone()),
        None => client.get(service.clone()).headers(headers.clone()),
    };
    let answer = hosted::ask(name, &service, &setup, &page, request).await?;
    if !answer.status.is_success() {
        let reason = format!("{name} answered {}", answer.status);
        return Err(if matches!(answer.status.as_u16(), 401 | 402) {
            Failure::account(reason)
        } else {
            Failure::error(reason)
        });
    }
    let json: Value = serde_json::from_str(&answer.body).unwrap_or_default();
    let status = entry
        .status_pointer
        .as_ref()
        .and_then(|pointer| base::config::text(json.pointer(pointer)?).ok()?.parse().ok());
    let text = match entry.pointer.as_ref().map(|pointer| (pointer, json.pointer(pointer))) {
        None => answer.body,
        Some((_, Some(Value::String(text)))) => text.clone(),
        Some((_, Some(other))) if !other.is_null() => other.to_string(),
        Some(_) if status.is_some() => String::new(),
        Some((pointer, _)) => {
            return Err(Failure::error(format!("{name}'s answer has nothing at {pointer}")));
        }
    };
    Ok(Reply { metrics: answer.metrics, ..Reply::page(text, status) })
}

/// In a query the page's address is escaped; in a path it stands as it is.
fn fill_address(template: &str, page: &Url) -> String {
    let (path, query) = template.split_at(template.find('?').unwrap_or(template.len()));
    let escaped: String = url::form_urlencoded::byte_serialize(page.as_str().as_bytes()).collect();
    path.replace(URL, page.as_str()) + &query.replace(URL, &escaped)
}

/// Variables are filled in first, so that a `${NAME}` in the page's address stays as it is.
fn fill_body(template: &Value, page: &Url) -> Result<Value, Failure> {
    Ok(match template {
        Value::String(text) => expand(text)?.replace(URL, page.as_str()).into(),
        Value::Array(items) => {
            items.iter().map(|item| fill_body(item, page)).collect::<Result<_, _>>()?
        }
        Value::Object(fields) => {
            let filled =
                fields.iter().map(|(key, field)| Ok((key.clone(), fill_body(field, page)?)));
            Value::Object(filled.collect::<Result<_, Failure>>()?)
        }
        other => other.clone(),
    })
}
