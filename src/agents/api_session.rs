//! One attempt's dealings with the Messages API, for the agents whose requests we send ourselves.
//! Every request passes here, so none leaves beyond a limit and none goes unbilled.

use std::time::Duration;

use anyhow::Result;
use backon::{ExponentialBuilder, Retryable};
use parking_lot::Mutex;
use reqwest::StatusCode;
use serde_json::{Map, Value, json};
use tokio::time::{Instant, sleep};

use super::watch::exhausted;
use super::{Assignment, Bill, Ending, Terms};
use base::files::Appender;
use net::anthropic::{Endpoint, KEY};
use net::{retry_after, root_cause};
use usage::sessions::Session;
use usage::sessions::clients::api::Conversation;

pub(super) const DEFAULT_MODEL: &str = "claude-sonnet-5-6";
/// Jitter makes each wait up to twice as long, so that trials which run side by side do not all come
/// back at once.
const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(300))
    .with_max_delay(Duration::from_secs(20))
    .with_max_times(8)
    .with_jitter();

pub(super) struct ApiSession<'a> {
    endpoint: Endpoint,
    model: &'a str,
    assignment: &'a Assignment,
    started: Instant,
    /// For the evidence.
    transcript: Appender,
    record: Conversation,
    /// Each attempt at a request writes to it, and may be dropped at any point.
    progress: Mutex<Progress>,
}

#[derive(Default)]
struct Progress {
    /// A request has left, and no answer to it has come.
    in_flight: bool,
    /// An earlier request got no answer that could be read.
    broke_off: bool,
    /// In place of the time limit, while the agent's start or a failing API is being waited out. That
    /// says nothing about the method.
    if_time_runs_out: Option<Ending>,
}

/// Why a request got no response.
struct RequestFailure {
    /// That of the attempt, if no later try succeeds.
    ending: Ending,
    /// Worth another try.
    is_passing: bool,
    /// The wait that the API names.
    wait: Option<Duration>,
}

impl RequestFailure {
    fn passing(cause: &str, wait: Option<Duration>) -> Self {
        Self { ending: Ending::Invalid(format!("the API failed: {cause}")), is_passing: true, wait }
    }

    fn lasting(ending: Ending) -> Self {
        Self { ending, is_passing: false, wait: None }
    }
}

pub(super) fn login(model: &str) -> Result<String> {
    Ok(format!("{KEY} for {}, not tried; {model} by default", endpoint()?.host()))
}

fn endpoint() -> Result<Endpoint> {
    Endpoint::new("/v1/messages", "this agent needs an API key")
}

/// Does `work` until it ends, the time is up or the user stops the run.
pub(super) async fn in_time(
    assignment: &Assignment,
    work: impl Future<Output = Result<(), Ending>>,
) -> Ending {
    tokio::select! {
        biased;
        () = assignment.stop.cancelled() => Ending::Stopped,
        () = sleep(assignment.limits.time) => Ending::TimeLimit,
        done = work => done.err().unwrap_or(Ending::Finished),
    }
}

impl<'a> ApiSession<'a> {
    pub(super) fn open(model: &'a str, assignment: &'a Assignment) -> Result<Self> {
        let if_time_runs_out = Some(Ending::Invalid("the agent was not ready in time".into()));
        Ok(Self {
            endpoint: endpoint()?,
            model,
            assignment,
            started: Instant::now(),
            transcript: Appender::open(&assignment.evidence.join("transcript.jsonl"))?,
            record: Conversation::begin(),
            progress: Mutex::new(Progress { if_time_runs_out, ..Progress::default() }),
        })
    }

    pub(super) fn session(&mut self) -> &mut Session {
        self.record.session_mut()
    }

    /// Records the system prompt and the tools.
    pub(super) fn note_shape(&mut self, system: &Value, tools: &[Value]) -> Result<(), Ending> {
        self.record.add_opening(system, tools);
        self.transcribe("api-request-shape", "shape", &json!({"system": system, "tools": tools}))
    }

    /// Records a message that the next request will carry.
    pub(super) fn note_message(&mut self, message: &Value) -> Result<(), Ending> {
        self.record.add_message(message);
        self.transcribe("user", "message", message)
    }

    fn transcribe(&self, kind: &str, field: &str, content: &Value) -> Result<(), Ending> {
        let row = json!({"type": kind, "timestamp": jiff::Timestamp::now(), field: content});
        self.transcript.append(&row).map_err(|error| Ending::Fatal(format!("{error:#}")))
    }

    /// Takes a turn: the response to `body`, or the ending that comes in its place.
    pub(super) async fn ask(&mut self, body: &Value) -> Result<Value, Ending> {
        let Terms { limits, prices, .. } = &self.assignment.terms;
        self.progress.lock().if_time_runs_out = None;
        if let Some(limit) = exhausted(limits, &[self.record.session()], Some(self.model), prices) {
            return Err(limit);
        }
        let has_time =
            |wait: &Duration| *wait <= limits.time.saturating_sub(self.started.elapsed());
        let response = (|| self.send(body))
            .retry(BACKOFF)
            .when(|failure| failure.is_passing)
            .adjust(|failure, usual| usual.map(|it| failure.wait.unwrap_or(it)).filter(has_time))
            .notify(|failure, _| {
                self.progress.lock().if_time_runs_out = Some(failure.ending.clone())
            })
            .await
            .map_err(|failure| failure.ending)?;
        self.progress.lock().if_time_runs_out = None;
        let response = self.labelled(response);
        self.record.add_response(&response, jiff::Timestamp::now());
        self.transcribe("assistant", "message", &response)?;
        let stop_reason = response["stop_reason"].as_str().unwrap_or_default();
        let category = response["stop_details"]["category"].as_str();
        Ending::of_stop_reason(stop_reason, category).map_or(Ok(response), Err)
    }

    async fn send(&self, body: &Value) -> Result<Map<String, Value>, RequestFailure> {
        let host = self.endpoint.host();
        self.progress.lock().in_flight = true;
        let answer = async {
            let response = self.endpoint.post(body).send().await?;
            let (status, wait) = (response.status(), retry_after(response.headers()));
            reqwest::Result::Ok((status, wait, response.text().await?))
        };
        let answer = answer.await;
        self.progress.lock().in_flight = false;
        let (status, wait, text) = answer.map_err(|error| {
            self.progress.lock().broke_off |= !error.is_connect();
            RequestFailure::passing(&format!("no answer from {host}: {}", root_cause(&error)), None)
        })?;
        if !status.is_success() {
            return Err(classify_failure(status, &self.endpoint.error_summary(&text), wait));
        }
        let message = serde_json::from_str::<Map<_, _>>(&text).ok();
        let message = message.filter(|it| it.get("content").is_some_and(Value::is_array));
        self.progress.lock().broke_off |= message.is_none();
        let invalid = Ending::Invalid(format!("what {host} answered is no message"));
        message.ok_or(RequestFailure::lasting(invalid))
    }

    /// Fills in what a gateway may leave out or repeat, so that every response counts as a turn.
    fn labelled(&self, mut response: Map<String, Value>) -> Value {
        let earlier = &self.record.session().requests;
        let id = response.get("id").and_then(Value::as_str);
        if id.is_none() || earlier.iter().any(|request| request.id.as_deref() == id) {
            response.insert("id".into(), format!("response-{}", earlier.len() + 1).into());
        }
        for (field, default) in [("model", json!(self.model)), ("usage", json!({}))] {
            if response.get(field).is_none_or(Value::is_null) {
                response.insert(field.into(), default);
            }
        }
        response.into()
    }

    pub(super) fn close(self, ending: Ending) -> Result<(Ending, Bill)> {
        super::requests_file::save(&[self.record.session()], &self.assignment.evidence)?;
        let mut bill = Bill::of(&[self.record.session()], &self.assignment.prices);
        bill.model.get_or_insert_with(|| self.model.to_owned());
        let Progress { in_flight, broke_off, if_time_runs_out } = self.progress.into_inner();
        bill.incomplete |= in_flight || broke_off;
        Ok((if_time_runs_out.filter(|_| ending == Ending::TimeLimit).unwrap_or(ending), bill))
    }
}

fn classify_failure(
    status: StatusCode,
    error_summary: &str,
    wait: Option<Duration>,
) -> RequestFailure {
    let cause = format!("{} {error_summary}", status.as_u16());
    RequestFailure::lasting(match status.as_u16() {
        _ if let Some(ending) = Ending::out_of_credit(&cause) => ending,
        408 | 429 | 500.. => return RequestFailure::passing(&cause, wait),
        401 | 403 => Ending::Fatal(format!("the login failed ({cause}): check {KEY}")),
        _ if error_summary.starts_with("model:") => {
            Ending::Fatal(format!("the API refused: {cause}"))
        }
        code => Ending::api_failed(Some(code), &cause),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_failure_is_retried_or_ends_the_trial_or_ends_the_run() {
        for (status, error_summary, expected) in [
            (429, "", "retry"),
            (500, "", "retry"),
            (529, "Overloaded", "retry"),
            (403, "", "Fatal"),
            (404, "model: claude-none", "Fatal"),
            (400, "Your credit balance is too low", "Fatal"),
            (400, "You have reached your specified workspace API usage limits.", "Fatal"),
            (429, "No more. (enforced_spend_limit_reached)", "Fatal"),
            (429, "This request would exceed your organization's rate limit", "retry"),
            (400, "prompt is too long: 210000 tokens > 200000 maximum", "Unanswered"),
            (400, "messages.1: unexpected role", "Invalid"),
            (302, "", "Invalid"),
        ] {
            let failure =
                classify_failure(StatusCode::from_u16(status).unwrap(), error_summary, None);
            let found =
                if failure.is_passing { "retry".into() } else { format!("{:?}", failure.ending) };
            assert!(found.starts_with(expected), "{status} {error_summary}: {found}");
        }
    }
}
