//! browser-use's own agent, with its own Chromium behind our proxy. `agent.py` runs it, and hands
//! us each of its model requests to send.

use anyhow::{Context, Result};
use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};

use super::api_session::{ApiSession, DEFAULT_MODEL, in_time, login};
use super::{Agent, Assignment, Attempt, Ending};
use base::ledger::Misses;
use net::FailedRequest;
use results::trials::OpenedPage;
use server::methods::browser::{BrowserEnv, Channel, LoadedDocument};
use server::methods::browser_use::{self as method, WITH_VISION};
use server::methods::{Failure, Setup};
use sys::is_root;
use usage::sessions::Session;

/// Above the largest request that the API takes.
const LONGEST_MESSAGE: usize = 64 << 20;

pub(crate) struct BrowserUse {
    model: String,
}

/// What `agent.py` says. It waits for a reply to each.
#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum HelperEvent {
    /// With what the browser was showing, if that could be learnt.
    Request {
        body: Value,
        document: Option<String>,
    },
    Answer(String),
    End {
        last_error: Option<String>,
    },
}

/// What an attempt has come to so far.
#[derive(Default)]
struct AttemptState {
    answer: Option<String>,
    pages: Vec<OpenedPage>,
    /// The birth of the document that the last of `pages` stands for.
    born: f64,
    failures: Vec<FailedRequest>,
    misses: Misses,
}

impl BrowserUse {
    pub(crate) fn new(model: Option<String>) -> Result<Self> {
        method::spec().installed()?;
        Ok(Self { model: model.unwrap_or_else(|| DEFAULT_MODEL.into()) })
    }

    fn job(&self, assignment: &Assignment, env: &BrowserEnv) -> Value {
        json!({
            "task": assignment.prompt,
            "instructions": assignment.instructions,
            "model": self.model,
            "vision": assignment.method.name == WITH_VISION,
            "may_force_tool": may_force_tool(&self.model),
            "turns": assignment.limits.turns,
            "executable": env.executable.to_string_lossy(),
            "flags": env.flags(),
            "sandbox": !is_root(),
            "describe": LoadedDocument::script(),
        })
    }
}

#[async_trait]
impl Agent for BrowserUse {
    async fn version(&self) -> Result<Option<String>> {
        Ok(method::version().await)
    }

    async fn login(&self) -> Result<String> {
        login(&self.model)
    }

    async fn attempt(&self, assignment: &Assignment) -> Result<Attempt> {
        let setup = Setup::new(assignment.policy.clone(), assignment.gateway.clone());
        let env = BrowserEnv::new(&setup).await?;
        let script = env.folder.path().join("agent.py");
        std::fs::write(&script, include_str!("agent.py")).context("cannot write our script")?;
        let mut api = ApiSession::open(&self.model, assignment)?;
        let (mut channel, mut progress) = (None, AttemptState::default());
        let work = async {
            let command = method::python(&env).await.map_err(crashed)?.arg(script);
            let opened = Channel::open("browser-use", &command, b'\n', LONGEST_MESSAGE).await;
            let channel = channel.insert(opened.map_err(crashed)?);
            progress.follow(self.job(assignment, &env), channel, &env, &mut api).await
        };
        let ending = in_time(assignment, work).await;
        if let Some(channel) = channel {
            channel.close().await;
        }

        give_each_request_a_thread(api.session());
        let (ending, mut bill) = api.close(ending)?;
        (bill.pages, bill.misses) = (Some(progress.pages), progress.misses);
        let ending = match ending {
            Ending::Stopped | Ending::Fatal(_) => ending,
            // Only its judge was left, whose verdict changes nothing.
            _ if progress.answer.is_some() => Ending::Finished,
            Ending::Unanswered(why) if bill.requests == 0 => Ending::Invalid(why),
            _ => ending,
        };
        let answer = if ending == Ending::Finished { progress.answer } else { None };
        Ok(Attempt { ending, answer, bill: Some(bill) })
    }
}

impl AttemptState {
    async fn follow(
        &mut self,
        job: Value,
        channel: &mut Channel,
        env: &BrowserEnv,
        api: &mut ApiSession<'_>,
    ) -> Result<(), Ending> {
        let mut reply = job;
        loop {
            channel.send(&reply).await.map_err(crashed)?;
            reply = match channel.receive().await.map_err(crashed)? {
                HelperEvent::Request { body, document } => {
                    let traffic = env.proxy.take_traffic();
                    let pages = traffic.missed_page().is_some().into();
                    self.misses += Misses { pages, ..traffic.side_misses };
                    self.failures.extend(traffic.failures);
                    if let Some(Ok(document)) = document.as_deref().map(serde_json::from_str) {
                        self.see(&document);
                    }
                    for message in body["messages"].as_array().into_iter().flatten() {
                        api.note_message(message)?;
                    }
                    api.ask(&body).await?
                }
                HelperEvent::Answer(answer) => {
                    self.answer = Some(answer);
                    Value::Null
                }
                HelperEvent::End { .. } if self.answer.is_some() => return Ok(()),
                HelperEvent::End { last_error } => {
                    let error = last_error.as_deref().and_then(|error| error.lines().next());
                    let cause = error.map(|error| format!(": {error:.300}")).unwrap_or_default();
                    let why = format!("browser-use ended with no final result{cause}");
                    return Err(Ending::Unanswered(why));
                }
            };
        }
    }

    /// Lists a document once, unless what it shows has changed its outcome.
    fn see(&mut self, document: &LoadedDocument) {
        let Some(verdict) = document.verdict(&self.failures) else { return };
        let page = OpenedPage {
            url: base::address::for_ledger(&document.url),
            status: document.status,
            outcome: verdict.outcome,
            reason: verdict.reason,
        };
        if self.born != document.born || self.pages.last() != Some(&page) {
            self.born = document.born;
            self.pages.push(page);
            self.failures.clear();
        }
    }
}

/// Sonnet and Opus from 5.5, and Fable and Mythos from 5.1, answer a forced tool choice with a 400.
/// Every model takes the free choice, so that is what one gets that is not known to be older.
fn may_force_tool(model: &str) -> bool {
    regex::regex!(r"claude-(3|(haiku|sonnet|opus)-[34]\b|haiku-5-5\b|(sonnet|opus)-5($|-20|[@\[]))")
        .is_match(model)
}

/// browser-use writes each prompt afresh, so none can be measured against the one before, and the
/// one tool that its model calls is only the form of the response.
fn give_each_request_a_thread(session: &mut Session) {
    session.lacks_history = true;
    for (request, number) in session.requests.iter_mut().zip(1..) {
        request.thread = Some(format!("request {number}"));
        request.added.clear();
        request.calls.clear();
    }
}

fn crashed(failure: Failure) -> Ending {
    Ending::Invalid(failure.reason)
}
