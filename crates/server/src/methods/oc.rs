//! `oc`: a page a few hundred tokens at a time, with numbered actions.

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use regex::regex;
use rmcp::model::{JsonObject, Tool};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::sync::Mutex;
use url::Url;

use super::tools::{Nothing, Number, Open, Search};
use super::{Failure, Method, Need, ReadOn, Reply, Route, Setup, Spec, arguments, define};
use crate::meter::Verdict;
use base::address;
use base::ledger::{Metrics, Outcome};
use reader::notation::Format;
use sys::{Command, Output, Program, scratch};

pub(super) fn spec() -> Spec {
    Spec {
        aliases: &["oc-open"],
        invocation: "oc open|do|find|read|next|raw -v -- ARGUMENT".into(),
        departures: DEPARTURES,
        route: Route::Own,
        needs: vec![Need::Program(&OC)],
        follow: Some("oc_do"),
        read_on: Some(ReadOn { tool: "oc_next", arguments: next_view, is_first_view: true }),
        ..Spec::new("oc", Format::Numbered, Oc::from)
    }
}

pub(super) fn raw() -> Spec {
    Spec {
        invocation: "oc raw -v -- URL".into(),
        departures: DEPARTURES,
        route: Route::Own,
        needs: vec![Need::Program(&OC)],
        ..Spec::opener("oc-raw", Format::Markdown, RAW_DESCRIPTION, open_raw)
    }
}

const DEPARTURES: &str = "private state; -v is on, and its line is kept from the model";

pub(super) static OC: Program =
    Program { names: &["oc"], variable: "OC_BIN", install: "npm install -g @only-cli/oc" };

fn next_view(view: &str) -> Option<Value> {
    let more = regex!(r"(?m)^\.\.\. .*\bnext\b|^actions:.*\bnext\b");
    more.is_match(view).then(|| json!({}))
}

/// Newer versions exit with this when a page has nothing to read.
const NO_CONTENT: i32 = 2;

struct Oc {
    setup: Setup,
    /// oc does not lock its state, so this lock runs its commands one at a time.
    home: Mutex<Option<TempDir>>,
}

#[async_trait]
impl Method for Oc {
    async fn tools(&self) -> Result<Vec<Tool>, Failure> {
        Ok(vec![
            define::<Open>(
                "oc_open",
                "Open a web page: a short first view with numbered links and blocks.",
            ),
            define::<Number>("oc_do", "Follow link [n] of the open page."),
            define::<Search>("oc_find", "Find text in the open page."),
            define::<Number>("oc_read", "Read the region at [n] of the open page in full."),
            define::<Nothing>("oc_next", "Show the next view of the open page."),
            define::<Nothing>("oc_raw", "Return the whole open page as Markdown."),
        ])
    }

    async fn call(&self, tool: &str, given: JsonObject) -> Result<Reply, Failure> {
        let verb = tool.trim_start_matches("oc_");
        let argument = match verb {
            "open" => {
                return self.fetch(verb, address::parse(&arguments::<Open>(given)?.url)?).await;
            }
            "do" | "read" => Some(arguments::<Number>(given)?.n.to_string()),
            "find" => Some(arguments::<Search>(given)?.query),
            _ => None,
        };
        self.run(verb, argument).await
    }
}

const RAW_DESCRIPTION: &str =
    "Fetch a public web page with oc and return all of it as Markdown. Scripts are not run.";

async fn open_raw(oc: Arc<Oc>, url: Url) -> Result<Reply, Failure> {
    oc.fetch("raw", url).await
}

impl From<Setup> for Oc {
    fn from(setup: Setup) -> Self {
        Self { setup, home: Mutex::default() }
    }
}

impl Oc {
    async fn fetch(&self, verb: &str, url: Url) -> Result<Reply, Failure> {
        self.setup.policy.check(&url, &[]).map_err(Failure::refused)?;
        self.run(verb, Some(url.into())).await
    }

    async fn run(&self, verb: &str, argument: Option<String>) -> Result<Reply, Failure> {
        let mut home = self.home.lock().await;
        let home = match &*home {
            Some(home) => home,
            None => home.insert(scratch::folder()?),
        };
        let command = command(home.path())?.args([verb, "-v"]);
        let command = command.args(argument.iter().flat_map(|argument| ["--", argument]));
        interpret(verb, &command.output(&[], self.setup.max_bytes).await?)
    }
}

/// The program, with its state in `home`.
pub fn command(home: &Path) -> Result<Command, Failure> {
    // oc keeps its own route, which may have to go through the user's proxy.
    let proxies = std::env::vars_os()
        .filter(|(name, _)| name.to_string_lossy().to_lowercase().ends_with("_proxy"));
    let command = OC.find()?.scrubbed().env("OC_HOME", home);
    Ok(proxies.fold(command, |command, (name, value)| command.env(name, value)))
}

/// The page that a command from the shell went to, if it went to one.
pub fn page_of(arguments: &[String], output: &Output) -> Option<Reply> {
    let verb = arguments.iter().find(|word| ["open", "raw", "do"].contains(&word.as_str()))?;
    let url = arguments.iter().find(|word| word.contains("://")).cloned();
    Some(Reply { url, ..interpret(verb, output).unwrap_or_else(Reply::from) })
}

fn interpret(verb: &str, output: &Output) -> Result<Reply, Failure> {
    let failed = regex!(r"fetch failed: (\d{3})\b");

    let stderr = String::from_utf8_lossy(&output.stderr);
    let text = String::from_utf8_lossy(&output.stdout).into_owned();
    if output.status.success()
        || output.status.code() == Some(NO_CONTENT) && stderr.contains("no readable content")
    {
        let (status, metrics) = verbose_line(&stderr).unzip();
        // `do` on a block of text reads it, and then fetches nothing.
        let is_page = status.is_some() || matches!(verb, "open" | "raw");
        let mut reply = Reply {
            text,
            is_page,
            status,
            metrics: metrics.unwrap_or_default(),
            ..Reply::default()
        };
        if !output.status.success()
            && crate::meter::judge(&reply.text, Format::Numbered, status) == Verdict::OK
        {
            reply.verdict = Some(Verdict::new(Outcome::Empty, "oc found no readable content"));
        }
        return Ok(reply);
    }
    if let Some(failed) = failed.captures(&stderr) {
        return Ok(Reply::page(String::new(), failed[1].parse().ok()));
    }
    if stderr.contains("blocked: private") {
        return Err(Failure::refused("oc refuses private and internal addresses"));
    }
    if stderr.contains("nothing open") {
        return Err(Failure::error(r#"no page is open. Call oc_open {"url": "https://…"} first"#));
    }
    Err(Failure::exited("oc", output))
}

fn verbose_line(stderr: &str) -> Option<(u16, Metrics)> {
    let line = regex!(
        r"HTTP (\d+) via (.+?), fetch (\d+)ms, process (\d+)ms, ([\d.]+)KB transferred, ([\d.]+)MB memory"
    );
    let (_, [status, via, fetch, process, size, memory]) = line.captures(stderr)?.extract();
    let metrics = Metrics {
        via: Some(via.to_owned()),
        fetch_ms: fetch.parse().ok(),
        process_ms: process.parse().ok(),
        page_kb: size.parse().ok(),
        memory_mb: memory.parse().ok(),
        ..Metrics::default()
    };
    Some((status.parse().ok()?, metrics))
}
