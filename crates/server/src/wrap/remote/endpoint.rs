//! An HTTP server's address, and what its requests must remember of earlier ones.

use std::collections::HashMap;

use anyhow::{Context, Result, anyhow};
use parking_lot::Mutex;
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderValue};
use reqwest::redirect::{Attempt, Policy};
use reqwest::{Method, RequestBuilder, Response, StatusCode};
use serde_json::{Value, json};
use url::Url;

use super::{Message, headers};
use base::address;
use base::text::redact;
use net::{root_cause, service_builder};
use sys::expand;

const SESSION: &str = "mcp-session-id";
const MOST_REDIRECTS: usize = 5;

pub struct Endpoint {
    url: Url,
    client: reqwest::Client,
    /// The user's.
    headers: HeaderMap,
    learnt: Mutex<Learnt>,
    /// Held while a lost session is begun again.
    renewing: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct Learnt {
    /// In the older protocol: the `initialize` that began the session, and the headers it led to.
    handshake: Option<Vec<u8>>,
    session: HeaderMap,
    /// In the newer: each tool's input schema, which says what arguments go into headers too.
    schemas: HashMap<String, Value>,
}

pub(super) fn wants_login(status: StatusCode) -> bool {
    matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN)
}

impl Endpoint {
    /// Each header is `NAME: VALUE`. `${NAME}` in it, and in `url`, is taken from the environment.
    pub fn new(url: &str, headers: &[String]) -> Result<Self> {
        let url = address::parse(&expand(url)?).context("the server's URL")?;
        let origin = url.origin();
        // Another host must not get the headers.
        let follow = move |attempt: Attempt| {
            if attempt.url().origin() == origin && attempt.previous().len() <= MOST_REDIRECTS {
                attempt.follow()
            } else {
                attempt.stop()
            }
        };
        let client = service_builder(&url).redirect(Policy::custom(follow)).build()?;
        let headers = headers.iter().map(|it| headers::typed(it)).collect::<Result<_>>()?;
        Ok(Self { url, client, headers, learnt: Mutex::default(), renewing: Default::default() })
    }

    pub fn host(&self) -> &str {
        self.url.host_str().unwrap_or_default()
    }

    pub(super) fn has_handshake(&self) -> bool {
        self.learnt.lock().handshake.is_some()
    }

    /// A server that has forgotten our session is greeted again, as a stdio client never would.
    pub(super) async fn post(&self, message: &Message) -> Result<Response> {
        let session = || self.learnt.lock().session.get(SESSION).cloned();
        let used = {
            let _renewed = self.renewing.lock().await;
            session()
        };
        let response = self.post_once(message).await?;
        let is_lost = response.status() == StatusCode::NOT_FOUND && used.is_some();
        let handshake = self.learnt.lock().handshake.clone().filter(|_| is_lost);
        let Some(handshake) = handshake else { return Ok(response) };
        let renewing = self.renewing.lock().await;
        // Another call may have renewed it meanwhile.
        if session() == used {
            let _ = self.post_once(&Message::new(handshake)).await?.bytes().await;
            let ready = json!({"jsonrpc": "2.0", "method": "notifications/initialized"});
            self.post_once(&Message::new(ready.to_string().into())).await?;
        }
        drop(renewing);
        self.post_once(message).await
    }

    async fn post_once(&self, message: &Message) -> Result<Response> {
        let begins = message.method() == "initialize";
        let describing = headers::describing(&message.json, &self.learnt.lock().schemas);
        let request =
            if begins { self.sessionless(Method::POST) } else { self.request(Method::POST) };
        let request = request.header(CONTENT_TYPE, "application/json");
        let sent = request.headers(describing).body(message.line.clone()).send().await;
        let unreachable = |error| anyhow!("cannot reach {}: {}", self.shown(), root_cause(&error));
        let response = sent.map_err(unreachable)?;
        if let Some(id) = response.headers().get(SESSION).filter(|_| begins) {
            self.learnt.lock().session.insert(SESSION, id.clone());
        }
        Ok(response)
    }

    /// The server's own stream, or the rest of the one that had this event. `None` if it gives none.
    pub(super) async fn stream(&self, after: Option<&str>) -> Option<Response> {
        let request = self.request(Method::GET);
        let request = after.iter().fold(request, |it, event| it.header("last-event-id", *event));
        let response = request.send().await.ok()?;
        (response.status().is_success() && headers::is_event_stream(response.headers()))
            .then_some(response)
    }

    pub(super) async fn end_session(&self) {
        if self.learnt.lock().session.contains_key(SESSION) {
            let _ = self.request(Method::DELETE).send().await;
        }
    }

    /// Takes the result of a request.
    pub(super) fn learn(&self, request: &Message, result: &Value) {
        let mut learnt = self.learnt.lock();
        let version = result["protocolVersion"].as_str().map(HeaderValue::from_str);
        if let ("initialize", Some(Ok(version))) = (request.method(), version) {
            learnt.session.insert(headers::VERSION, version);
            learnt.handshake = Some(request.line.clone());
        } else if request.method() == "tools/list" {
            let schema =
                |tool: &Value| Some((tool["name"].as_str()?.into(), tool["inputSchema"].clone()));
            learnt
                .schemas
                .extend(result["tools"].as_array().into_iter().flatten().filter_map(schema));
        }
    }

    /// What to tell the user of an HTTP error.
    pub(super) fn refusal(&self, status: StatusCode) -> anyhow::Error {
        let advice = match status.as_u16() {
            401 | 403 if self.headers.is_empty() => {
                ". It wants a login, and agent-bench cannot log in with OAuth: put an access token \
                 in TOKEN, and send the header 'Authorization: Bearer ${TOKEN}' (--header, or \
                 `headers` in a set-up)"
            }
            401 | 403 => {
                ". It did not accept the headers: check that the token is current, and sent as in \
                 'Authorization: Bearer ${TOKEN}'"
            }
            300..=399 => ", to another host; give that address instead",
            404 | 405 => "; give the server's streamable HTTP address, which often ends in /mcp",
            _ => "",
        };
        anyhow!("{} answered {status}{advice}", self.shown())
    }

    fn request(&self, method: Method) -> RequestBuilder {
        self.sessionless(method).headers(self.learnt.lock().session.clone())
    }

    fn sessionless(&self, method: Method) -> RequestBuilder {
        let request = self.client.request(method, self.url.clone());
        request.header(ACCEPT, "application/json, text/event-stream").headers(self.headers.clone())
    }

    /// A key may be anywhere in the rest of the URL.
    fn shown(&self) -> String {
        redact(&address::authority(&self.url))
    }
}
