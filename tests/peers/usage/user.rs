//! A user with both programs, our server attached to each, and a model that does as it is told.

use std::collections::VecDeque;
use std::process::Stdio;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::extract::Path;
use axum::routing::get;
use serde_json::{Value, json};

use crate::api::{Api, Exchange, Prompt, Reply};
use crate::support::{Home, Web, o200k};

pub const PROSE: &str = include_str!("../../../LICENSE");
const MARKUP: &str = include_str!("../../../crates/site/src/templates/repos.html");
/// Offers a server's tools to Codex's model as they are, and not through scripts.
pub const DIRECT: &str = "omit_tools_from = ['code_mode', 'deferred']";

pub struct User {
    pub home: Home,
    pub api: Api,
    pub site: Web,
    /// What Claude Code is started with.
    pub model: &'static str,
    pub servers: &'static [&'static str],
    replies: Arc<Mutex<VecDeque<Reply>>>,
}

impl User {
    pub fn new() -> Self {
        Self::answering(|prompt| await_subagent(prompt).or_else(|| summary(prompt)))
    }

    /// `unscripted` answers what a program asks of its own accord.
    pub fn answering(
        unscripted: impl Fn(&Prompt) -> Option<Reply> + Send + Sync + 'static,
    ) -> Self {
        let replies = Arc::<Mutex<VecDeque<Reply>>>::default();
        let queue = replies.clone();
        let api = Api::start(move |prompt| {
            let next = || queue.lock().unwrap().pop_front();
            let reply = unscripted(prompt).or_else(next);
            reply.unwrap_or(Reply::Say("That is all.".into()))
        });
        let numbers: String = (0..400).map(|n| format!("row {n}: {}\n", n * 7919)).collect();
        let page = |text: String| get(|| async { text });
        let site = Web::of(
            Router::new()
                .route("/prose", page(PROSE.repeat(8)))
                .route("/markup", page(MARKUP.repeat(4)))
                .route("/numbers", page(numbers.clone()))
                .route(
                    "/tokens/{n}",
                    get(|Path(tokens): Path<usize>| async move { prose(tokens) }),
                ),
        );
        let home = Home::new()
            .with("ANTHROPIC_API_KEY", "dummy")
            .with("ANTHROPIC_BASE_URL", &api.url)
            .with("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1")
            .with("ENABLE_TOOL_SEARCH", "false")
            .with("STAND_IN_KEY", "dummy");
        home.write("numbers.txt", &numbers);
        home.write("large.txt", PROSE.repeat(280));
        Self { home, api, site, model: "claude-opus-5-6", servers: &["bench", "idle"], replies }
    }

    pub fn server(&self) -> (&str, Vec<&str>) {
        let args = [
            "serve",
            "--method",
            "raw-fetch",
            "--allowed-only",
            "--usage-tool",
            "--allow-host",
            &self.site.host,
        ];
        (env!("CARGO_BIN_EXE_agent-bench"), args.into())
    }

    pub fn open(&self, pages: &[&str]) -> Reply {
        let call = |page: &&str| ("raw_fetch_open".into(), json!({"url": self.site.url(page)}));
        Reply::Call(pages.iter().map(call).collect())
    }

    pub fn run(&self, program: &str, arguments: &str, replies: Vec<Reply>) -> String {
        self.replies.lock().unwrap().extend(replies);
        let output = self.home.program(program, arguments).stdin(Stdio::null()).output().unwrap();
        assert!(output.status.success() && self.replies.lock().unwrap().is_empty(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    pub fn claude(&self, arguments: &str, replies: Vec<Reply>) {
        let (command, args) = self.server();
        let server = json!({"command": command, "args": args});
        let servers = self.servers.iter().map(|name| (name.to_string(), server.clone()));
        let servers = json!({"mcpServers": Value::from_iter(servers)});
        self.home.write("servers.json", servers.to_string());
        let settings = "--mcp-config servers.json --allowedTools 'mcp__bench,Agent,Bash(cat:*)' \
                        --permission-mode dontAsk";
        self.run("claude", &format!("{settings} --model {} -p {arguments}", self.model), replies);
    }

    /// Gives the thread's id. `settings` go at the top of the configuration, `more` in the server's.
    pub fn codex(
        &self,
        [settings, more]: [&str; 2],
        arguments: &str,
        replies: Vec<Reply>,
    ) -> String {
        let ((command, args), url) = (self.server(), &self.api.url);
        let mut config: toml::Table = toml::from_str(&format!(
            "{}\nbase_url = '{url}/v1'\n[mcp_servers.bench]\ncommand = '{command}'\n\
            args = {args:?}\nrequired = true\ndefault_tools_approval_mode = 'approve'\n{more}",
            include_str!("codex.toml")
        ))
        .unwrap();
        config.extend(toml::from_str::<toml::Table>(settings).unwrap());
        self.home.write(".codex/config.toml", config.to_string());
        let events =
            self.run("codex", &format!("exec --json --skip-git-repo-check {arguments}"), replies);
        let started: Value = serde_json::from_str(events.lines().next().unwrap()).unwrap();
        started["thread_id"].as_str().unwrap().into()
    }

    /// The requests that were answered.
    pub fn answered(&self) -> Vec<Exchange> {
        self.api.exchanges().into_iter().filter(|exchange| exchange.usage.is_some()).collect()
    }
}

/// So many o200k tokens of prose, to within a word.
pub fn prose(tokens: usize) -> String {
    let words = PROSE.split_whitespace().cycle().map(|word| format!(" {word}"));
    let mut left = tokens as i64;
    words
        .take_while(|word| {
            left -= o200k(word) as i64;
            left >= 0
        })
        .collect()
}

pub fn asks_for_summary(prompt: &Prompt) -> bool {
    ["create a detailed summary", "CONTEXT CHECKPOINT COMPACTION"]
        .iter()
        .any(|question| prompt.contains(question))
}

/// As long as those of real models are, and unlike the last one, which is still in the cache.
fn summary(prompt: &Prompt) -> Option<Reply> {
    let last_call = prompt.results().last().map(|(call, _)| *call);
    asks_for_summary(prompt)
        .then(|| Reply::Say(format!("<summary>After {last_call:?}:{}</summary>", prose(3500))))
}

/// Codex goes on without its subagent unless the model waits for it.
fn await_subagent(prompt: &Prompt) -> Option<Reply> {
    let spawned = prompt.results().last()?.1.contains("task_name") && prompt.ends_with_result();
    spawned.then(|| Reply::call("collaboration__wait_agent", json!({})))
}
