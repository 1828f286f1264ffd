//! `agent-browser`: accessibility snapshots from Vercel's command line for agents.

use async_trait::async_trait;
use rmcp::model::{JsonObject, Tool};
use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

use super::browser::{Browser, BrowserEnv, CHROMIUM, Daemon, Driver, Navigation};
use super::tools::{Number, define_action};
use super::{
    Controls, Failure, Method, Need, Open, Reply, Route, Setup, Spec, Work, arguments, define,
};
use crate::meter::{Outcome, Verdict};
use crate::net::address;
use crate::notation::Format;
use crate::sys::Program;

pub(crate) const SPEC: Spec = Spec {
    name: "agent-browser",
    aliases: &[],
    invocation: "agent-browser open URL; agent-browser snapshot",
    departures: "the snapshot is added to the replies of `open`, `click` and `press`, once the page has loaded; actions go through `batch`, and a click follows `scrollintoview`; a link is followed by `get attr @REF href` and `open`; a further command reads the status",
    route: Route::Proxied,
    needs: &[Need::Program(&AGENT_BROWSER), Need::Program(&CHROMIUM)],
    variables: &[],
    format: Format::Refs,
    images: None,
    controls: Controls { work: Work::Forms, open: OPEN, follow: Some(FOLLOW), read_on: None },
    skill: Some(include_str!("../../skills/browse-agent-browser/SKILL.md")),
    start: &|setup| Box::new(AgentBrowserTools(Browser::new(setup))),
};

const OPEN: &str = "agent_browser_open";
const FOLLOW: &str = "agent_browser_follow";
const SNAPSHOT: &str = "agent_browser_snapshot";
const CLICK: &str = "agent_browser_click";
const FILL: &str = "agent_browser_fill";
const SELECT: &str = "agent_browser_select";
const CHECK: &str = "agent_browser_check";
const PRESS: &str = "agent_browser_press";

static AGENT_BROWSER: Program = Program {
    names: &["agent-browser"],
    variable: "AGENT_BROWSER_BIN",
    install: "npm install -g agent-browser@0.27.0",
};

struct AgentBrowserTools(Browser<AgentBrowser>);

#[derive(JsonSchema)]
struct Nothing {}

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
            _ => {
                return self
                    .act(command(tool, given)?, matches!(tool, SNAPSHOT | CLICK | PRESS))
                    .await;
            }
        };
        self.0.open(&address::parse(&url)?).await
    }
}

/// The words of the action that a call asks for, if it asks for one.
fn command(tool: &str, given: JsonObject) -> Result<Option<Vec<String>>, Failure> {
    let on = |verb: &str, n: u32| vec![verb.to_owned(), format!("@e{n}")];
    let entering = |verb, TextInput { n, text }| [on(verb, n), vec![text]].concat();
    Ok(Some(match tool {
        CLICK => on("click", arguments::<Number>(given)?.n),
        FILL => entering("fill", arguments(given)?),
        SELECT => entering("select", arguments(given)?),
        CHECK => {
            let Tick { n, checked } = arguments(given)?;
            on(if checked == Some(false) { "uncheck" } else { "check" }, n)
        }
        PRESS => vec!["press".to_owned(), arguments::<Key>(given)?.key],
        _ => return Ok(None),
    }))
}

impl AgentBrowserTools {
    async fn act(&self, command: Option<Vec<String>>, show: bool) -> Result<Reply, Failure> {
        let mut turn = self.0.turn().await?;
        let driver = &mut turn.session.driver;
        driver.said.clear();
        if let Some(command) = command {
            // A click below the fold reports success and hits nothing.
            let aims = matches!(command[0].as_str(), "click" | "check" | "uncheck");
            let scroll = aims.then(|| vec!["scrollintoview".to_owned(), command[1].clone()]);
            // On a command line, flags are parsed wherever they stand, typed text included.
            let batch = Vec::from_iter(scroll.into_iter().chain([command]));
            let batch = serde_json::json!(batch).to_string();
            let printed = driver.daemon.run(&["batch", "--bail"], &batch).await?;
            if !printed.succeeded {
                turn.end();
                let verdict = Verdict::new(Outcome::Error, "agent-browser reported an error");
                return Ok(Reply {
                    text: printed.all(),
                    verdict: Some(verdict),
                    ..Reply::default()
                });
            }
            let all = printed.all();
            driver.said =
                all.split_once("\n\n").map_or(&*all, |(_, after_scroll)| after_scroll).to_owned();
        }
        let confirmation = Reply { text: driver.said.clone(), ..Reply::default() };
        let reply = if show { turn.session.look().await? } else { confirmation };
        turn.end();
        Ok(reply)
    }

    /// `click` returns before the next page has loaded, so a link is said by its address.
    async fn address_of(&self, number: u32) -> Result<String, Failure> {
        let mut turn = self.0.turn().await?;
        let daemon = &mut turn.session.driver.daemon;
        let href = daemon.run(&["get", "attr", &format!("@e{number}"), "href"], "").await?;
        let base = turn.session.driver.evaluate("document.baseURI").await?;
        turn.end();
        let href = href.succeeded.then(|| href.stdout.trim());
        // For an element with no such attribute it prints only a tick.
        let href = href.filter(|href| !href.is_empty() && !href.starts_with('✓'));
        let url = href.and_then(|href| Url::parse(&base).ok()?.join(href).ok());
        url.map(String::from)
            .ok_or_else(|| Failure::error(format!("e{number} is not a link of the open page")))
    }
}

pub(super) struct AgentBrowser {
    pub daemon: Daemon,
    /// What the last `open` or action printed.
    said: String,
}

#[async_trait]
impl Driver for AgentBrowser {
    async fn start(env: &BrowserEnv, setup: &Setup) -> Result<Self, Failure> {
        let mut daemon = Daemon::new(SPEC.name, program(env)?, setup);
        daemon.stdout(&["open", "about:blank"], "").await?;
        Ok(Self { daemon, said: String::new() })
    }

    async fn navigate(&mut self, url: &Url) -> Result<Navigation, Failure> {
        let printed = self.daemon.run(&["open", url.as_str()], "").await?;
        self.said = printed.all();
        Ok(if printed.succeeded { Ok(()) } else { Err(printed.all()) })
    }

    async fn evaluate(&mut self, expression: &str) -> Result<String, Failure> {
        let json = self.daemon.stdout(&["eval", "--stdin"], expression).await?;
        serde_json::from_str(&json).map_err(|_| Failure::error("agent-browser gave no value"))
    }

    async fn render(&mut self) -> Result<Reply, Failure> {
        let snapshot = self.daemon.stdout(&["snapshot"], "").await?;
        Ok(Reply::page(format!("{}{snapshot}", self.said), None))
    }
}

/// The program, kept to its browser's folder.
pub(crate) fn program(env: &BrowserEnv) -> Result<crate::sys::Command, Failure> {
    // An empty file of settings keeps the user's own from being read.
    let settings = env.folder.path().join("settings.json");
    std::fs::write(&settings, "{}")?;
    Ok(env
        .confine(AGENT_BROWSER.find()?)
        .env("AGENT_BROWSER_CONFIG", settings)
        .env("AGENT_BROWSER_SOCKET_DIR", env.folder.path())
        .env("AGENT_BROWSER_EXECUTABLE_PATH", &env.executable)
        .env("AGENT_BROWSER_ARGS", env.flags().join("\n"))
        .env("NO_COLOR", "1"))
}
