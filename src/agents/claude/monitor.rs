//! Follows Claude Code's `stream-json` output. Claude Code would go ahead without its tools, so it
//! gets the task only once it says that the trial's servers are connected.

use std::io;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::calls::OwnCalls;
use super::setup::Expected;
use super::{HOW_TO_LOG_IN, tool_name};
use crate::agents::bill::our_tool;
use crate::agents::client_tool::EndedCall;
use crate::agents::watch::{Input, Monitor, Status};
use crate::agents::{Ending, SERVER_NAME};
use server::methods::ClientTool;
use sys::Signal;
use usage::sessions::clients::claude;
use usage::sessions::{Arguments, Session};

/// The questions that we put to the program.
const SERVERS: &str = "mcp_status";
const SETTINGS: &str = "get_settings";
const BETWEEN_QUESTIONS: Duration = Duration::from_millis(50);

pub(super) struct Stream {
    reader: claude::TranscriptReader,
    status: Status,
    /// The task and the way in, until it is sent.
    unsent: Option<(String, Input)>,
    /// When to ask about the server; `None` while a question awaits its answer.
    ask_at: Option<Instant>,
    tools: Tools,
    own_calls: OwnCalls,
}

/// What the agent is meant to have.
pub(super) enum Tools {
    /// Those of our server, and no others.
    Server,
    Own(ClientTool),
    /// All that it usually has, changed by a set-up.
    Usual(Expected),
}

impl Stream {
    pub(super) fn new(prompt: &str, tools: Tools, input: Input) -> Self {
        let mut ask_at = Some(Instant::now());
        if matches!(&tools, Tools::Usual(expected) if !expected.settings.is_empty()) {
            ask(&input, SETTINGS);
            ask_at = None;
        }
        let unsent = Some((prompt.to_owned(), input));
        let (reader, status) =
            (claude::TranscriptReader::new(Arguments::Harmless), Status::starting());
        let mut stream =
            Self { reader, status, unsent, ask_at, tools, own_calls: OwnCalls::default() };
        if stream.own().is_some() {
            stream.send_task();
        }
        stream
    }

    fn own(&self) -> Option<ClientTool> {
        if let Tools::Own(tool) = self.tools { Some(tool) } else { None }
    }

    fn is_setup(&self) -> bool {
        matches!(self.tools, Tools::Usual(_))
    }

    fn send_task(&mut self) {
        if let Some((prompt, input)) = self.unsent.take() {
            // `client_composed` keeps a leading `/` from being read as a command.
            let (message, is_plain) =
                (json!({"role": "user", "content": prompt}), !self.is_setup());
            send(&input, &json!({"type": "user", "message": message, "client_composed": is_plain}));
        }
    }

    fn answered(&mut self, Control { request_id, response }: Control) {
        match &self.tools {
            Tools::Usual(expected) if request_id == SETTINGS => {
                match expected.dropped_setting(&response) {
                    Some(key) => {
                        self.end(Ending::Invalid(format!("Claude Code did not accept `{key}`")))
                    }
                    None => self.ask_at = Some(Instant::now()),
                }
            }
            _ => match Vec::deserialize(&response["mcpServers"]) {
                Ok(servers) => self.server_status(&servers),
                // Where the question was not understood, `init` will tell.
                Err(_) => self.send_task(),
            },
        }
    }

    fn server_status(&mut self, servers: &[ServerStatus]) {
        let failure = |name: &str| match servers.iter().find(|server| server.name == name) {
            Some(ServerStatus { status, error, .. }) if status != "connected" => {
                Some(error.as_ref().unwrap_or(status).clone())
            }
            Some(ServerStatus { tools: Some(tools), .. }) if tools.is_empty() => {
                Some("the server listed none".into())
            }
            Some(_) => None,
            None => Some("claude did not take our server".into()),
        };
        let failure = match &self.tools {
            Tools::Usual(it) => {
                it.servers.iter().find_map(|it| Some(format!("{it}: {}", failure(it)?)))
            }
            _ => failure(SERVER_NAME),
        };
        if servers.iter().any(|server| server.status == "pending") {
            self.ask_at = Some(Instant::now() + BETWEEN_QUESTIONS);
        } else if let Some(cause) = failure {
            self.end(unattached(&cause));
        } else {
            self.send_task();
        }
    }

    /// A set-up is billed by the transcript, which the stream repeats with less in it.
    fn record(&mut self, line: &str) {
        #[derive(Deserialize)]
        struct Mirror<'a> {
            #[serde(rename = "type")]
            kind: &'a str,
            #[serde(default, rename = "filePath")]
            file: PathBuf,
            #[serde(default, borrow)]
            entries: Vec<&'a RawValue>,
        }
        if !self.is_setup() {
            return self.reader.read(line);
        }
        let Ok(Mirror { kind, file, entries }) = serde_json::from_str(line) else { return };
        self.reader.turn_to_file(&file);
        entries.iter().for_each(|row| self.reader.read(row.get()));
        if kind == "result" {
            self.reader.read(line);
        }
    }

    fn init(&mut self, event: ClaudeEvent) {
        self.status.model = event.model;
        self.status.waiting_on = None;
        if let Tools::Usual(expected) = &self.tools {
            return expected
                .lack(&event.tools)
                .into_iter()
                .for_each(|it| self.end(Ending::Invalid(it)));
        }
        let own = self.own().map(tool_name);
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
        let has_shell = matches!(self.tools, Tools::Own(ClientTool::Shell(_)) | Tools::Usual(_));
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
        let may_go_on = self.is_setup() && ending == Ending::Finished;
        self.status.in_flight &= !may_go_on;
        self.status.answer = event.result;
        self.end(ending);
        self.status.may_go_on = may_go_on && self.status.ending == Some(Ending::Finished);
    }

    /// The first ending holds, unless the program has gone on from it.
    fn end(&mut self, ending: Ending) {
        if std::mem::take(&mut self.status.may_go_on) {
            self.status.ending = None;
        }
        self.status.ending.get_or_insert(ending);
        self.unsent = None;
    }
}

impl Monitor for Stream {
    const OUTPUT: &'static str = "stream.jsonl";
    const INTERRUPT: Option<Signal> = Some(Signal::Interrupt);

    fn read_line(&mut self, line: &str) {
        let completed = self.reader.session.completed().count();
        self.record(line);
        if self.reader.session.completed().count() > completed {
            self.status.in_flight = false;
        }
        let Ok(event) = serde_json::from_str::<ClaudeEvent>(line) else { return };
        match (event.kind.as_str(), event.subtype.as_str()) {
            ("control_response", _) => self.answered(event.response),
            ("system", "init") => self.init(event),
            ("system", "status") if event.status.as_deref() == Some("requesting") => {
                self.status.in_flight = true;
                if std::mem::take(&mut self.status.may_go_on) {
                    self.status.ending = None;
                }
            }
            ("system", "api_retry") => self.retry(&event),
            ("assistant" | "user", _) if self.own().is_some() => self.own_calls.read_line(line),
            // A set-up's server that fails is a part of what is measured.
            ("user", _) if self.is_setup() => {}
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
            ask(input, SERVERS);
        }
        Ok(())
    }

    fn take_calls(&mut self) -> Vec<EndedCall> {
        std::mem::take(&mut self.own_calls.ended)
    }

    fn sessions(&self) -> Vec<&Session> {
        vec![&self.reader.session]
    }

    fn status(&self) -> Status {
        self.status.clone()
    }
}

fn ask(input: &Input, question: &str) {
    let request = json!({"subtype": question});
    send(input, &json!({"type": "control_request", "request_id": question, "request": request}));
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
    response: Control,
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

#[derive(Default, Deserialize)]
#[serde(default)]
struct Control {
    request_id: String,
    response: Value,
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
        let mut stream = Stream::new("", Tools::Server, tokio::sync::mpsc::unbounded_channel().0);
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
