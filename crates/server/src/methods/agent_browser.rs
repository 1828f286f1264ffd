//! `agent-browser`: accessibility snapshots from Vercel's command line for agents.

use std::sync::Arc;

use async_trait::async_trait;
use rmcp::model::{JsonObject, Tool};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use super::browser::{
    Action, Actor, Awaited, Browser, BrowserEnv, CHROMIUM, Daemon, Detail, Driver, Habits,
    Navigation, Printed, Step, Viewer, steps,
};
use super::tools::{Nothing, Number, define_action};
use super::{Failure, Method, Need, Open, Reply, Setup, Spec, ToolUse, Work, arguments, define};
use crate::meter::Verdict;
use base::address;
use base::ledger::Outcome;
use reader::notation::{Format, snapshot_nodes};
use sys::{Command, Program};

pub(super) fn spec() -> Spec {
    Spec {
        invocation: "agent-browser open URL; agent-browser snapshot".into(),
        departures: "the snapshot is added to the replies of `open`, `click` and `press`, once the page has loaded; actions go through `batch`, and a click follows `scrollintoview`; a link is followed by `get attr @REF href` and `open`; a further command reads the status",
        needs: vec![Need::Program(&AGENT_BROWSER), Need::Program(&CHROMIUM)],
        work: Work::Forms,
        follow: Some(FOLLOW),
        calls_for: Some(calls_for),
        ..Spec::new(NAME, Format::Refs, |setup| AgentBrowserTools(Arc::new(setup.into())))
    }
}

pub(super) fn steps() -> Spec {
    Spec {
        invocation: "agent-browser COMMAND, a process for each step".into(),
        departures: "a text that is secret or starts with a dash goes on the stdin of a batch of one; its definitions are its maker's `core` skill",
        ..steps::spec::<AgentBrowser>(NAME, Work::Forms, spec())
    }
}

pub(super) fn batch() -> Spec {
    Spec {
        invocation: "agent-browser batch --bail, with all the steps on stdin".into(),
        departures: "`wait --text` follows a step that has `until`; `close` is a second process if the page is to be checked",
        ..steps::spec::<AgentBrowser>("agent-browser-batch", Work::Batch, spec())
    }
}

const NAME: &str = "agent-browser";
const OPEN: &str = "agent_browser_open";
const FOLLOW: &str = "agent_browser_follow";
const SNAPSHOT: &str = "agent_browser_snapshot";
const CLICK: &str = "agent_browser_click";
const FILL: &str = "agent_browser_fill";
const SELECT: &str = "agent_browser_select";
const CHECK: &str = "agent_browser_check";
const PRESS: &str = "agent_browser_press";

pub(super) static AGENT_BROWSER: Program = Program {
    names: &["agent-browser"],
    variable: "AGENT_BROWSER_BIN",
    install: "npm install -g agent-browser@0.27.0",
};

struct AgentBrowserTools(Arc<Browser<AgentBrowser>>);

#[derive(Deserialize, JsonSchema)]
struct TextInput {
    n: u32,
    text: String,
}

#[derive(Deserialize, JsonSchema)]
struct Tick {
    n: u32,
    checked: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
struct Key {
    key: String,
}

#[async_trait]
impl Method for AgentBrowserTools {
    async fn tools(&self) -> Result<Vec<Tool>, Failure> {
        Ok(vec![
            define::<Open>(
                OPEN,
                "Open a web page with agent-browser and return its accessibility snapshot.",
            ),
            define::<Number>(FOLLOW, "Follow a link of the open page: n is 12 for [ref=e12]."),
            define::<Nothing>(SNAPSHOT, "Return a fresh snapshot of the open page."),
            define_action::<Number>(CLICK, "Click element n, and return a snapshot."),
            define_action::<TextInput>(FILL, "Replace the text of field n."),
            define_action::<TextInput>(
                SELECT,
                "Choose the option of dropdown n that has this text or value.",
            ),
            define_action::<Tick>(
                CHECK,
                "Tick checkbox or radio button n; checked: false clears it.",
            ),
            define_action::<Key>(PRESS, "Press a key, such as Enter, and return a snapshot."),
        ])
    }

    async fn call(&self, tool: &str, given: JsonObject) -> Result<Reply, Failure> {
        let url = match tool {
            OPEN => arguments::<Open>(given)?.url,
            FOLLOW => self.address_of(arguments::<Number>(given)?.n).await?,
            _ => return self.act(action(tool, given)?).await,
        };
        self.0.clone().open(address::parse(&url)?).await
    }
}

/// The action that a call of one of our tools asks for.
fn action(tool: &str, given: JsonObject) -> Result<Action, Failure> {
    let element = |n: u32| format!("@e{n}");
    Ok(match tool {
        CLICK => Action::Click { target: element(arguments::<Number>(given)?.n) },
        FILL => {
            let TextInput { n, text } = arguments(given)?;
            Action::Fill { target: element(n), text, secret: false }
        }
        SELECT => {
            let TextInput { n, text } = arguments(given)?;
            Action::Select { target: element(n), value: text }
        }
        CHECK => {
            let Tick { n, checked } = arguments(given)?;
            Action::Check { target: element(n), checked: checked != Some(false) }
        }
        PRESS => Action::Press { key: arguments::<Key>(given)?.key },
        _ => Action::Snapshot(Detail::Usual),
    })
}

/// The reverse of [`action`], for targets that are a snapshot's references.
fn calls_for(actions: &[Action]) -> Vec<ToolUse> {
    let n = |target: &str| target.trim_start_matches('e').parse::<u32>().ok();
    let call = |action: &Action| {
        Some(match action {
            Action::Open { url } => (OPEN, json!({ "url": url })),
            Action::Click { target } => (CLICK, json!({ "n": n(target) })),
            Action::Fill { target, text, .. } => (FILL, json!({ "n": n(target), "text": text })),
            Action::Select { target, value } => (SELECT, json!({ "n": n(target), "text": value })),
            Action::Check { target, checked } => {
                (CHECK, json!({ "n": n(target), "checked": checked }))
            }
            Action::Press { key } => (PRESS, json!({ "key": key })),
            _ => return None,
        })
    };
    actions.iter().filter_map(call).collect()
}

impl AgentBrowserTools {
    /// A click or a key may load another page, so its reply has a snapshot.
    async fn act(&self, action: Action) -> Result<Reply, Failure> {
        let mut browser = self.0.lock().await?;
        browser.driver.said.clear();
        if !matches!(action, Action::Snapshot(_)) {
            let mut commands = vec![words(&action)];
            // A click below the fold reports success and hits nothing.
            if let Action::Click { target } | Action::Check { target, .. } = &action {
                commands.insert(0, words(&Action::ScrollTo { target: target.clone() }));
            }
            let printed = browser.driver.run_all(&commands).await?;
            let text = printed.all();
            if printed.is_error {
                browser.keep();
                let verdict = Verdict::new(Outcome::Error, "agent-browser reported an error");
                return Ok(Reply { text, verdict: Some(verdict), ..Reply::default() });
            }
            let after_scroll = text.split_once("\n\n").map_or(&*text, |(_, rest)| rest);
            browser.driver.said = after_scroll.to_owned();
        }
        let reply = match action {
            Action::Snapshot(_) | Action::Click { .. } | Action::Press { .. } => {
                browser.look().await?
            }
            _ => Reply { text: browser.driver.said.clone(), ..Reply::default() },
        };
        browser.keep();
        Ok(reply)
    }

    /// `click` returns before the next page has loaded, so a link is opened by its address.
    async fn address_of(&self, number: u32) -> Result<String, Failure> {
        let mut browser = self.0.lock().await?;
        let daemon = &mut browser.driver.daemon;
        let href = daemon.run(&["get", "attr", &format!("@e{number}"), "href"], "").await?;
        let base = browser.driver.evaluate("document.baseURI").await?;
        browser.keep();
        let href = (!href.is_error).then(|| href.stdout.trim());
        // For an element with no such attribute it prints only a tick.
        let href = href.filter(|href| !href.is_empty() && !href.starts_with('✓'));
        let url = href.and_then(|href| Url::parse(&base).ok()?.join(href).ok());
        url.map(String::from).ok_or_else(|| {
            Failure::error(format!(
                "e{number} is not a link of the open page. Call {CLICK} for a button, {SNAPSHOT} \
                 for the page's numbers, or {OPEN} for another page"
            ))
        })
    }
}

/// The program with these arguments, and with our browser and proxy.
pub(super) fn command(env: &BrowserEnv, words: &[String]) -> Result<Command, Failure> {
    // An empty file of settings keeps the user's own from being read.
    let settings = env.folder.path().join("settings.json");
    std::fs::write(&settings, "{}")?;
    // Given no address, Chromium opens its start page, which on Debian is a search engine's.
    let arguments = [env.flags(), vec!["about:blank".into()]].concat();
    let tool = env
        .confine(AGENT_BROWSER.find()?)
        .env("AGENT_BROWSER_CONFIG", settings)
        .env("AGENT_BROWSER_SOCKET_DIR", env.folder.path())
        .env("AGENT_BROWSER_EXECUTABLE_PATH", &env.executable)
        .env("AGENT_BROWSER_ARGS", arguments.join("\n"))
        .env("NO_COLOR", "1");
    Ok(tool.args(words))
}

struct AgentBrowser {
    daemon: Daemon,
    /// What the last `open` or action printed.
    said: String,
    /// The references in the last snapshot that a script asked for.
    references: Vec<String>,
}

#[async_trait]
impl Driver for AgentBrowser {
    async fn start(env: &BrowserEnv, setup: &Setup) -> Result<Self, Failure> {
        Ok(Self {
            daemon: Daemon::new(NAME, command(env, &[])?, setup),
            said: String::new(),
            references: Vec::new(),
        })
    }

    async fn evaluate(&mut self, expression: &str) -> Result<String, Failure> {
        let json = self.daemon.stdout(&["eval", "--stdin"], expression).await?;
        serde_json::from_str(&json).map_err(|_| Failure::error("agent-browser gave no value"))
    }
}

#[async_trait]
impl Viewer for AgentBrowser {
    async fn launch(&mut self) -> Result<(), Failure> {
        self.daemon.stdout(&["open", "about:blank"], "").await.map(drop)
    }

    async fn navigate(&mut self, url: &Url) -> Result<Navigation, Failure> {
        let printed = self.daemon.run(&["open", url.as_str()], "").await?;
        self.said = printed.all();
        Ok(if printed.is_error { Err(printed.all()) } else { Ok(()) })
    }

    async fn render(&mut self) -> Result<Reply, Failure> {
        let snapshot = self.daemon.stdout(&["snapshot"], "").await?;
        Ok(Reply::page(format!("{}{snapshot}", self.said), None))
    }
}

#[async_trait]
impl Actor for AgentBrowser {
    const HABITS: Habits = Habits {
        snapshots: &[Detail::Controls, Detail::Usual],
        scrolls_by_itself: false,
        stalls_on_dialog: true,
        ..Habits::USUAL
    };

    async fn act(&mut self, action: &Action, _: bool) -> Result<Printed, Failure> {
        let words = words(action);
        let is_typed = matches!(
            action,
            Action::Fill { .. }
                | Action::Select { .. }
                | Action::Press { .. }
                | Action::Dialog { .. }
        );
        if action.secret().is_some() || is_typed && words.iter().any(|word| word.starts_with('-')) {
            return self.run_all(&[words]).await;
        }
        let printed =
            self.daemon.run(&Vec::from_iter(words.iter().map(String::as_str)), "").await?;
        if let Action::Snapshot(_) = action {
            let references = snapshot_nodes(&printed.stdout).filter_map(|node| node.reference);
            self.references = references.map(|it| format!("@{it}")).collect();
        }
        Ok(printed)
    }

    async fn batch(&mut self, steps: &[Step]) -> Result<Printed, Failure> {
        let mut commands = Vec::new();
        for step in steps {
            commands.push(words(&step.action));
            // `click` returns before the next page has loaded, and the next `open` would abort it.
            commands
                .extend(step.until.clone().map(|text| words(&Action::Wait(Awaited::Text(text)))));
        }
        self.run_all(&commands).await
    }

    /// No script can be given a reference. So the elements that would do are numbered in an
    /// attribute for a moment, and each reference is asked for its number.
    async fn reference(&mut self, selector: &str) -> Result<Option<String>, Failure> {
        const RANK: &str = "data-agent-bench";
        if self.references.is_empty() {
            return Ok(None);
        }
        let stand_ins = steps::stand_ins(selector);
        self.evaluate(&format!(
            "({stand_ins}.forEach((it, n) => it.setAttribute('{RANK}', n)), '')"
        ))
        .await?;
        let commands = Vec::from_iter(self.references.iter().map(|it| ["get", "attr", it, RANK]));
        let printed = self.daemon.run(&["batch", "--json"], &json!(commands).to_string()).await?;
        self.evaluate(&format!("(document.querySelectorAll('[{RANK}]').forEach(it => it.removeAttribute('{RANK}')), '')")).await?;
        let answers: Vec<Value> = serde_json::from_str(&printed.stdout).map_err(Failure::error)?;
        let rank = |answer: &Value| answer["result"]["value"].as_str()?.parse::<u32>().ok();
        let ranked = answers
            .iter()
            .zip(&self.references)
            .filter_map(|(answer, it)| Some((rank(answer)?, it)));
        Ok(ranked.min().map(|(_, reference)| reference.clone()))
    }

    async fn definitions(&mut self) -> Result<String, Failure> {
        self.daemon.stdout(&["skills", "get", "core"], "").await
    }
}

fn words(action: &Action) -> Vec<String> {
    match action {
        Action::ScrollTo { target } => vec!["scrollintoview".into(), target.clone()],
        Action::Snapshot(Detail::Controls) => vec!["snapshot".into(), "-i".into()],
        _ => action.words(),
    }
}

impl AgentBrowser {
    /// Passes commands on stdin. On its command line it finds flags anywhere, typed text included,
    /// and it types `--` as text.
    async fn run_all(&mut self, commands: &[Vec<String>]) -> Result<Printed, Failure> {
        self.daemon.run(&["batch", "--bail"], &json!(commands).to_string()).await
    }
}
