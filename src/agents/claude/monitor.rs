//! Follows Claude Code's `stream-json` output. Claude Code would go ahead without its tools, so it
//! gets the task only once it says that our server is connected.

use std::io;
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::calls::OwnCalls;
use super::{HOW_TO_LOG_IN, tool_name};
use crate::agents::bill::our_tool;
use crate::agents::client_tool::EndedCall;
use crate::agents::watch::{Input, Monitor, Status};
use crate::agents::{Ending, SERVER_NAME};
use server::methods::ClientTool;
use sys::Signal;
use usage::sessions::clients::claude;
use usage::sessions::{Arguments, Session};

const BETWEEN_QUESTIONS: Duration = Duration::from_millis(50);

pub(super) struct Stream {
    reader: claude::TranscriptReader,
    status: Status,
    /// The task and the way in, until it is sent.
    unsent: Option<(String, Input)>,
    /// When to ask about the server; `None` while a question awaits its answer.
    ask_at: Option<Instant>,
    /// The tool that it has in place of our server's.
    own: Option<ClientTool>,
    own_calls: OwnCalls,
}

impl Stream {
    pub(super) fn new(prompt: &str, own: Option<ClientTool>, input: Input) -> Self {
        let unsent = Some((prompt.to_owned(), input));
        let (reader, status) =
            (claude::TranscriptReader::new(Arguments::Harmless), Status::starting());
        let (ask_at, own_calls) = (Some(Instant::now()), OwnCalls::default());
        let mut stream = Self { reader, status, unsent, ask_at, own, own_calls };
        if own.is_some() {
            stream.send_task();
        }
        stream
    }

    fn send_task(&mut self) {
        if let Some((prompt, input)) = self.unsent.take() {
            // `client_composed` keeps a leading `/` from being read as a command.
            let message = json!({"role": "user", "content": prompt});
            send(&input, &json!({"type": "user", "message": message, "client_composed": true}));
        }
    }

    fn server_status(&mut self, servers: Option<Servers>) {
        let ours = servers.map(|all| all.list.into_iter().find(|s| s.name == SERVER_NAME));
        match ours {
            Some(Some(server)) if server.status == "pending" => {
                self.ask_at = Some(Instant::now() + BETWEEN_QUESTIONS);
            }
            Some(Some(ServerStatus { status, error, .. })) if status != "connected" => {
                self.end(unattached(&error.unwrap_or(status)));
            }
            Some(Some(ServerStatus { tools: Some(tools), .. })) if tools.is_empty() => {
                self.end(unattached("the server listed none"));
            }
            Some(None) => self.end(unattached("claude did not take our server")),
            // Where the question was not understood, `init` will tell.
            _ => self.send_task(),
        }
    }

    fn init(&mut self, event: ClaudeEvent) {
        self.status.model = event.model;
        self.status.waiting_on = None;
        let own = self.own.map(tool_name);
        let is_other = |tool: &&String| own.map_or(our_tool(tool).is_none(), |own| own != *tool);
        if let Some(tool) = event.tools.iter().find(is_other) {
            self.end(Ending::Invalid(format!("the agent had another tool, {tool}")));
        } else if let (Some(own), []) = (own, &event.tools[..]) {
            self.end(Ending::Skipped(format!("claude offers no {own} with this provider")));
        } else if event.tools.is_empty() {
            self.end(unattached("claude lists none"));
        }
    }

    fn retry(&mut self, event: &ClaudeEvent) {
        let error = event.error.as_ref().and_then(Value::as_str).unwrap_or("no answer");
        let status = event.error_status.map(|status| format!("{status} ")).unwrap_or_default();
        let cause = format!("{status}{error}");
        self.status.in_flight = false;
        // The first retry may come with a refreshed token.
        if matches!(event.error_status, Some(401 | 403)) && event.attempt > 1 {
            self.end(api_failure(event.error_status, &cause));
        }
        self.status.waiting_on = Some(format!("the API failed: {cause}"));
    }

    fn result(&mut self, event: ClaudeEvent) {
        let text = event.result.clone().unwrap_or_else(|| event.errors.join("; "));
        // In a shell, the allow rules are what keeps the condition.
        let has_shell = matches!(self.own, Some(ClientTool::Shell(_)));
        let stop_reason = event.stop_reason.as_deref().unwrap_or_default();
        let ending = match (event.subtype.as_str(), event.is_error) {
            _ if let Some(ending) = Ending::of_stop_reason(stop_reason, None) => {
                self.status.in_flight = false;
                ending
            }
            _ if !event.permission_denials.is_empty() && !has_shell => {
                Ending::Invalid("claude denied a tool call".into())
            }
            ("error_max_turns", _) => Ending::TurnLimit,
            ("success", false) => Ending::Finished,
            ("success", true) => {
                self.status.in_flight = false;
                api_failure(event.api_error_status, &text)
            }
            (subtype, _) => Ending::Invalid(format!("claude ended with {subtype}: {text}")),
        };
        self.status.answer = event.result;
        self.end(ending);
    }

    fn end(&mut self, ending: Ending) {
        self.status.ending.get_or_insert(ending);
        self.unsent = None;
    }
}

impl Monitor for Stream {
    const OUTPUT: &'static str = "stream.jsonl";
    const INTERRUPT: Option<Signal> = Some(Signal::Interrupt);

    fn read_line(&mut self, line: &str) {
        let completed = self.reader.session.completed().count();
        self.reader.read(line);
        if self.reader.session.completed().count() > completed {
            self.status.in_flight = false;
        }
        let Ok(event) = serde_json::from_str::<ClaudeEvent>(line) else { return };
        match (event.kind.as_str(), event.subtype.as_str()) {
            ("control_response", _) => self.server_status(event.response.and_then(|r| r.response)),
            ("system", "init") => self.init(event),
            ("system", "status") if event.status.as_deref() == Some("requesting") => {
                self.status.in_flight = true;
            }
            ("system", "api_retry") => self.retry(&event),
            ("assistant" | "user", _) if self.own.is_some() => self.own_calls.read_line(line),
            ("user", _) if event.tool_result_meta.iter().any(CallNote::lost_server) => {
                self.end(Ending::Invalid(
                    "the tools were lost: the server closed its connection".into(),
                ));
            }
            ("stream_event", _) => self.status.waiting_on = None,
            ("result", _) => self.result(event),
            _ => {}
        }
    }

    fn poll(&mut self) -> io::Result<()> {
        if let Some((_, input)) = &self.unsent
            && self.ask_at.take_if(|at| *at <= Instant::now()).is_some()
        {
            let request = json!({"subtype": "mcp_status"});
            send(
                input,
                &json!({"type": "control_request", "request_id": "servers", "request": request}),
            );
        }
        Ok(())
    }

    fn take_calls(&mut self) -> Vec<EndedCall> {
        std::mem::take(&mut self.own_calls.ended)
    }

    fn session(&self) -> &Session {
        &self.reader.session
    }

    fn status(&self) -> Status {
        self.status.clone()
    }
}

fn send(input: &Input, message: &Value) {
    // The receiver lives for as long as there is a sender.
    let _ = input.send(format!("{message}\n"));
}

fn unattached(cause: &str) -> Ending {
    Ending::Invalid(format!("the tools did not attach: {cause}"))
}

fn api_failure(status: Option<u16>, text: &str) -> Ending {
    let says = |words| text.to_lowercase().contains(words);
    // The notice of a usage limit may advise /login too.
    if let Some(ending) = Ending::out_of_credit(text) {
        ending
    } else if matches!(status, Some(401 | 403)) || says("not logged in") || says("/login") {
        Ending::Fatal(format!("claude's login failed ({text}): {HOW_TO_LOG_IN}"))
    } else {
        Ending::api_failed(status, text)
    }
}

/// The fields that steer a run, of all events together.
#[derive(Default, Deserialize)]
#[serde(default)]
struct ClaudeEvent {
    #[serde(rename = "type")]
    kind: String,
    subtype: String,
    response: Option<Control>,
    model: Option<String>,
    tools: Vec<String>,
    status: Option<String>,
    attempt: u32,
    error: Option<Value>,
    error_status: Option<u16>,
    result: Option<String>,
    stop_reason: Option<String>,
    is_error: bool,
    errors: Vec<String>,
    api_error_status: Option<u16>,
    permission_denials: Vec<IgnoredAny>,
    tool_result_meta: Vec<CallNote>,
}

#[derive(Deserialize)]
struct CallNote {
    mcp_error_source: Option<String>,
}

impl CallNote {
    fn lost_server(&self) -> bool {
        self.mcp_error_source.as_deref() == Some("downstream_unreachable")
    }
}

#[derive(Deserialize)]
struct Control {
    response: Option<Servers>,
}

#[derive(Deserialize)]
struct Servers {
    #[serde(rename = "mcpServers")]
    list: Vec<ServerStatus>,
}

#[derive(Deserialize)]
struct ServerStatus {
    name: String,
    status: String,
    error: Option<String>,
    tools: Option<Vec<IgnoredAny>>,
}

#[cfg(test)]
mod tests {
    use super::*;
    use testing::fixture;

    fn ending(output: &str) -> String {
        let mut stream = Stream::new("", None, tokio::sync::mpsc::unbounded_channel().0);
        output.lines().for_each(|line| stream.read_line(line));
        format!("{:?}", stream.status.ending.unwrap())
    }

    #[test]
    fn each_capture_ends_as_it_should_whatever_its_subtype_says() {
        for (name, expected) in [
            ("success", "Finished"),
            ("max-turns", "TurnLimit"),
            ("auth-error", "Fatal(\"claude's login failed (401"),
            ("mcp-start-failure", "Invalid(\"the tools did not attach"),
        ] {
            let ending = ending(&fixture(&format!("claude-code/{name}.stream.jsonl")));
            assert!(ending.starts_with(expected), "{name}: {ending}");
        }
    }

    #[test]
    fn a_full_context_counts_against_the_method() {
        let result = json!({"type": "result", "subtype": "success", "is_error": true,
            "api_error_status": 400, "result": "Prompt is too long"});
        assert!(ending(&result.to_string()).starts_with("Unanswered"));
    }

    #[test]
    fn a_foreign_tool_or_a_denied_call_makes_a_success_invalid() {
        let success = fixture("claude-code/success.stream.jsonl");
        let foreign = success.replace(r#""tools":["#, r#""tools":["WebFetch","#);
        assert!(ending(&foreign).contains("another tool, WebFetch"));
        let denied = success.replace(r#""permission_denials":[]"#, r#""permission_denials":[{}]"#);
        assert!(ending(&denied).contains("denied"));
    }
}
