//! What the agent tests share: a small site, a model that browses it, and a user's home whose
//! settings point both agents at the stand-in API.

use std::process::{Command, Output};

use axum::Router;
use axum::response::Html;
use axum::routing::get;
use serde_json::{Value, json};

use crate::api::{Api, Prompt, Reply};
use crate::support::{Home, Web};

pub(crate) const KEY: &str = "dummy-key-of-the-tests";
pub(crate) const ANSWER: &str = "4817";
/// `/long` has this many numbered lines, more than one part holds.
const LINES: usize = 4000;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Agent {
    Claude,
    Codex,
}

impl Agent {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
        }
    }

    /// The variable that names the program, and the program.
    pub(crate) fn program(self) -> (String, String) {
        let variable = format!("{}_BIN", self.name().to_uppercase());
        let program = std::env::var(&variable).unwrap_or_else(|_| self.name().into());
        (variable, program)
    }

    /// A model with a built-in price.
    pub(crate) fn model(self) -> &'static str {
        match self {
            Self::Claude => "claude-opus-5-6",
            Self::Codex => "gpt-6.2-sol",
        }
    }
}

pub(crate) struct Rig {
    pub agent: Agent,
    pub api: Api,
    pub model: &'static str,
    pub home: Home,
    pub site: Web,
}

impl Rig {
    pub(crate) fn new(
        agent: Agent,
        script: impl Fn(&Prompt) -> Reply + Send + Sync + 'static,
    ) -> Self {
        let api = Api::start(script);
        let home = Home::new()
            .with("ANTHROPIC_API_KEY", KEY)
            .with("ANTHROPIC_BASE_URL", &api.url)
            .with("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1")
            .with("STAND_IN_KEY", KEY);
        let rig = Self { agent, api, model: agent.model(), home, site: Web::of(pages()) };
        rig.task("/", "Find the door code.", 12);
        rig.home.write(".codex/config.toml", &rig.codex_provider("env_key = 'STAND_IN_KEY'"));
        rig
    }

    pub(crate) fn codex_provider(&self, login: &str) -> String {
        let url = &self.api.url;
        format!(
            "model_provider = 'stand-in'\n[model_providers.stand-in]\nname = 'stand-in'\n\
             base_url = '{url}/v1'\nwire_api = 'responses'\n{login}\n"
        )
    }

    pub(crate) fn task(&self, path: &str, goal: &str, turns: u32) {
        let url = self.site.url(path);
        let task =
            json!({"id": "door", "url": url, "goal": goal, "maxTurns": turns, "expect": ANSWER});
        self.home.write("tasks.json", &json!([task]).to_string());
    }

    /// `agent-bench run` with one method.
    pub(crate) fn run(&self, method: &str) -> Command {
        self.run_as(self.agent.name(), method)
    }

    /// The same with another agent on the same model.
    pub(crate) fn run_as(&self, agent: &str, method: &str) -> Command {
        let mut command = self.home.command("run --tasks tasks.json --out out");
        command.args(["--agent", agent, "--model", self.model, "--method", method]);
        command
    }

    /// The row of the one trial that ran.
    pub(crate) fn row(&self, output: &Output) -> Value {
        let stderr = String::from_utf8_lossy(&output.stderr);
        let rows = std::fs::read_to_string(self.home.path("out/trials.jsonl")).unwrap_or_default();
        let mut ran: Vec<Value> =
            rows.lines().map(|row| serde_json::from_str(row).unwrap()).collect();
        ran.retain(|row| row["outcome"] != "skipped");
        assert_eq!(ran.len(), 1, "{rows}\n{stderr}");
        ran.remove(0)
    }

    /// Runs a trial, and checks what holds for every one: its totals are those that were issued.
    pub(crate) fn trial(&self, command: &mut Command) -> Value {
        let row = self.row(&command.output().unwrap());
        self.assert_billed_as_issued(&row);
        self.home.assert_nothing_left();
        row
    }

    pub(crate) fn assert_billed_as_issued(&self, row: &Value) {
        let completed = self.api.exchanges().iter().filter(|e| e.usage.is_some()).count();
        assert_eq!(row["usage"], json!(self.api.issued()), "{row}");
        assert_eq!(row["requests"], completed, "{row}");
    }
}

fn pages() -> Router {
    let page = |body: &str| {
        let about =
            "<p>The caretaker keeps these notes for everyone who works in the building.</p>";
        let page = Html(format!("<!doctype html><title>Notes</title>{}{body}", about.repeat(5)));
        get(|| async { page })
    };
    let lines: String = (0..LINES).map(|number| format!("<p>line {number} é</p>\n")).collect();
    Router::new()
        .route("/", page("<a href='/note-k3'>Bins</a> <a href='/note-x9'>Doors</a>"))
        .route("/note-k3", page("<p>The bins go out on Monday.</p>"))
        .route("/note-x9", page(&format!("<p>The door code is {ANSWER}.</p>")))
        .route("/long", page(&lines))
}

/// The name of the tool that opens a page, and the URL in the task.
fn start(prompt: &Prompt) -> (String, url::Url) {
    let openers = || prompt.tools.iter().filter(|tool| tool.schema["required"] == json!(["url"]));
    let served = openers().find_map(|tool| tool.name.strip_prefix("mcp__bench__"));
    // A plain loop gives its tools no namespace.
    let tool = served.map_or_else(|| format!("__{}", openers().next().unwrap().name), Into::into);
    let url = regex::Regex::new(r"http://[\d.:]+/\w*").unwrap().find(prompt.task()).unwrap();
    (tool, url.as_str().parse().unwrap())
}

/// The address in the task.
pub(crate) fn task_url(prompt: &Prompt) -> String {
    let urls = regex::Regex::new(r"Start at (\S+)").unwrap();
    prompt.user_blocks().find_map(|text| Some(urls.captures(text)?[1].to_owned())).unwrap()
}

/// Opens the task's page, whatever has gone before.
pub(crate) fn open(prompt: &Prompt) -> Reply {
    let (tool, url) = start(prompt);
    Reply::call(&tool, json!({"url": url}))
}

/// Opens the task's page, then all the notes that it links to at once, and says what they said.
pub(crate) fn browse(prompt: &Prompt) -> Reply {
    let found = |pattern: &str| -> Vec<String> {
        let (pattern, results) = (regex::Regex::new(pattern).unwrap(), prompt.results());
        results
            .iter()
            .flat_map(|(_, text)| pattern.find_iter(text))
            .map(|m| m.as_str().into())
            .collect()
    };
    let (tool, url) = start(prompt);
    let follow = |link: &String| (tool.clone(), json!({"url": url.join(link).unwrap()}));
    match (prompt.results().len(), found(r"/note-\w+")) {
        (0, _) => open(prompt),
        (1, links) if !links.is_empty() => Reply::Call(links.iter().map(follow).collect()),
        _ => Reply::Say(format!("I read: {}", found(r"door code is \d+").join(", "))),
    }
}
