//! Follows a Codex run. Its `--json` events say how it ends; only its rollout has each response's
//! usage and call ids, and has them also when the run is killed.

use std::io;

use serde::Deserialize;

use super::rollouts::Rollouts;
use super::{HOW_TO_LOG_IN, calls};
use crate::agents::client_tool::EndedCall;
use crate::agents::watch::{Input, Monitor, Status};
use crate::agents::{Ending, SERVER_NAME};
use server::methods::ClientTool;
use sys::Signal;
use usage::sessions::clients::codex;
use usage::sessions::{PROVIDER_SEARCH, Reported, Session};

pub(super) struct Events {
    rollouts: Rollouts,
    status: Status,
    /// The turn has begun, and has neither ended nor been refused.
    running: bool,
    /// The events have ended the turn; the rollout may lag behind them.
    completed: bool,
    /// How many requests there were at the last API error.
    failed_at: usize,
    tools: Tools,
    own_calls: Vec<EndedCall>,
    /// It was to have a search, and has shown none.
    lacks_search: bool,
}

/// What the agent is meant to have.
#[derive(Clone, Copy)]
pub(super) enum Tools {
    /// Those of our server, and no others.
    Server,
    Own(ClientTool),
    /// All that it usually has, changed by a set-up.
    Usual,
}

impl Events {
    pub(super) fn new(prompt: &str, tools: Tools, input: &Input, rollouts: Rollouts) -> Self {
        // The receiver lives for as long as there is a sender.
        let _ = input.send(prompt.to_owned());
        let status = Status::starting();
        let (running, completed, failed_at, own_calls, lacks_search) = Default::default();
        Self { rollouts, status, running, completed, failed_at, tools, own_calls, lacks_search }
    }

    fn item(&mut self, item: EventItem, has_ended: bool) {
        let error = item.error.map(|error| error.message).unwrap_or_default();
        let foreign = |tool: &str| Ending::Invalid(format!("the agent had another tool, {tool}"));
        match (item.kind.as_str(), item.server.as_str()) {
            ("agent_message", _) => self.status.answer = item.text,
            _ if matches!(self.tools, Tools::Usual) => {}
            ("command_execution", _) if matches!(self.tools, Tools::Own(ClientTool::Shell(_))) => {}
            ("web_search", _) if matches!(self.tools, Tools::Own(ClientTool::Search)) => {
                let (id, tool, failed) = (item.call_id, item.kind, item.status == "failed");
                self.own_calls.extend(has_ended.then(|| EndedCall {
                    id,
                    tool,
                    failed,
                    ..EndedCall::default()
                }));
            }
            ("command_execution" | "web_search" | "collab_tool_call", _) => {
                self.end(foreign(&item.kind));
            }
            // Codex does not restart a server that has died.
            ("mcp_tool_call", SERVER_NAME) if error.contains("Transport closed") => {
                self.end(Ending::Invalid(format!("the tools were lost: {error}")));
            }
            ("mcp_tool_call", SERVER_NAME) if error.contains("approval") => {
                self.end(Ending::Invalid(format!("codex denied a tool call: {error}")));
            }
            _ => {}
        }
    }

    /// Takes an API error, which Codex will retry unless it is the `last`.
    fn error(&mut self, message: &str, last: bool) {
        let says = |words| message.to_lowercase().contains(words);
        self.status.broke_off |= says("stream disconnected") && !says("error sending request");
        let ending =
            if ["status 401", "status 403", "missing environment variable", "refresh token"]
                .into_iter()
                .any(says)
            {
                Ending::Fatal(format!("codex's login failed ({message}): {HOW_TO_LOG_IN}"))
            } else if last && (says("status 404") || says("model_not_found")) {
                Ending::Fatal(format!("the API refused: {message}"))
            } else if last {
                Ending::api_failed(None, message)
            } else {
                self.status.waiting_on = Some(format!("the API failed: {message}"));
                self.failed_at = self.rollouts.main().session.requests.len();
                return;
            };
        self.running = false;
        self.end(ending);
    }

    fn end(&mut self, ending: Ending) {
        self.status.ending.get_or_insert(ending);
    }
}

impl Monitor for Events {
    const OUTPUT: &'static str = "events.jsonl";
    /// On a signal it takes seconds to leave, and prints nothing more.
    const INTERRUPT: Option<Signal> = None;

    fn read_line(&mut self, line: &str) {
        let Ok(event) = serde_json::from_str(line) else { return };
        match event {
            CodexEvent::TurnStarted => (self.running, self.status.waiting_on) = (true, None),
            CodexEvent::ItemStarted { item } => self.item(item, false),
            CodexEvent::ItemCompleted { item } => self.item(item, true),
            CodexEvent::Error(error) => self.error(&error.message, false),
            CodexEvent::TurnFailed { error } => self.error(&error.message, true),
            CodexEvent::TurnCompleted { usage } => {
                let total = Reported { charge: usage.into(), cost_usd: None };
                let model = self.rollouts.main().model.clone().unwrap_or_default();
                self.rollouts
                    .main_mut()
                    .session
                    .checkpoint([(model, total)].into(), Default::default());
                (self.running, self.completed) = (false, true);
            }
        }
    }

    fn poll(&mut self) -> io::Result<()> {
        self.rollouts.read_new(|line| match self.tools {
            Tools::Own(ClientTool::Shell(_)) => self.own_calls.extend(calls::command(line)),
            Tools::Own(_) => self.lacks_search |= calls::lacks_search(line),
            Tools::Server | Tools::Usual => {}
        })?;
        if self.rollouts.main().session.requests.len() > self.failed_at {
            self.status.waiting_on = None;
        }
        if self.completed && self.rollouts.main().turn_ended {
            let mut calls =
                self.rollouts.main().session.requests.iter().flat_map(|request| &request.calls);
            if self.lacks_search && !calls.any(|call| call.name == PROVIDER_SEARCH) {
                self.end(Ending::Skipped("codex offers no web search with this provider".into()));
            }
            self.end(Ending::Finished);
        }
        Ok(())
    }

    fn take_calls(&mut self) -> Vec<EndedCall> {
        std::mem::take(&mut self.own_calls)
    }

    fn sessions(&self) -> Vec<&Session> {
        self.rollouts.sessions()
    }

    fn status(&self) -> Status {
        // No event marks a request. Within a turn, Codex is either at the API or at its tools.
        let in_flight = self.running && !self.rollouts.main().session.awaits_tools();
        Status { in_flight, model: self.rollouts.main().model.clone(), ..self.status.clone() }
    }
}

#[derive(Deserialize)]
#[serde(tag = "type")]
enum CodexEvent {
    #[serde(rename = "turn.started")]
    TurnStarted,
    #[serde(rename = "turn.completed")]
    TurnCompleted { usage: codex::ApiUsage },
    #[serde(rename = "turn.failed")]
    TurnFailed { error: Error },
    #[serde(rename = "item.started")]
    ItemStarted { item: EventItem },
    #[serde(rename = "item.completed")]
    ItemCompleted { item: EventItem },
    #[serde(rename = "error")]
    Error(Error),
}

#[derive(Deserialize)]
struct EventItem {
    #[serde(rename = "type")]
    kind: String,
    #[serde(default)]
    server: String,
    #[serde(default)]
    call_id: String,
    #[serde(default)]
    status: String,
    text: Option<String>,
    error: Option<Error>,
}

#[derive(Deserialize)]
struct Error {
    message: String,
}

#[cfg(test)]
mod tests {
    use super::*;
    use testing::fixture;

    fn after(output: &str) -> Status {
        let evidence = tempfile::tempdir().unwrap();
        let rollouts = Rollouts::new("".into(), evidence.path()).unwrap();
        let mut events =
            Events::new("", Tools::Server, &tokio::sync::mpsc::unbounded_channel().0, rollouts);
        let main = events.rollouts.main_mut();
        fixture("codex/success.rollout.jsonl").lines().for_each(|line| main.read(line));
        output.lines().for_each(|line| events.read_line(line));
        events.poll().unwrap();
        events.status()
    }

    #[test]
    fn the_last_message_is_the_answer_also_after_tool_errors() {
        let status = after(&fixture("codex/success.events.jsonl"));
        assert_eq!(status.answer.as_deref(), Some("The title is Example Domain."));
        assert_eq!(status.ending, Some(Ending::Finished));
        assert_eq!(
            after(&fixture("codex/tool-errors.events.jsonl")).ending,
            Some(Ending::Finished)
        );
    }

    #[test]
    fn the_first_401_is_fatal() {
        let events = fixture("codex/auth-error.events.jsonl");
        let status = after(&events.lines().take(3).collect::<Vec<_>>().join("\n"));
        assert!(matches!(status.ending, Some(Ending::Fatal(_))) && !status.in_flight);
    }

    #[test]
    fn a_full_context_counts_against_the_method() {
        let message = "Codex ran out of room in the model's context window.";
        let failed = serde_json::json!({"type": "turn.failed", "error": {"message": message}});
        assert!(matches!(after(&failed.to_string()).ending, Some(Ending::Unanswered(_))));
    }

    #[test]
    fn a_web_search_makes_a_success_invalid() {
        let events = fixture("codex/success.events.jsonl").replace("mcp_tool_call", "web_search");
        assert!(matches!(after(&events).ending, Some(Ending::Invalid(_))));
    }
}
