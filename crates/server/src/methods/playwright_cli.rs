//! `playwright-cli`: accessibility snapshots from Playwright's command line.

use std::path::PathBuf;

use async_trait::async_trait;
use serde_json::json;
use url::Url;

use super::browser::{
    Action, Actor, Awaited, Browser, BrowserEnv, CHROMIUM, Daemon, Driver, Habits, Navigation,
    Printed, Viewer, steps,
};
use super::playwright::{CONFIG, HABITS, configure, inline_snapshot};
use super::{Failure, Need, Reply, Setup, Spec, Work};
use reader::notation::Format;
use sys::{Command, Program};

pub(super) fn spec() -> Spec {
    Spec {
        invocation: "playwright-cli open; playwright-cli goto URL".into(),
        departures: "the snapshot that the reply links to is inlined; dialogs are dismissed; a further command reads the status",
        needs: vec![Need::Program(&PLAYWRIGHT_CLI), Need::Program(&CHROMIUM)],
        ..Spec::opener(NAME, Format::Snapshot, DESCRIPTION, Browser::<PlaywrightCli<false>>::open)
    }
}

pub(super) fn steps() -> Spec {
    Spec {
        invocation: "playwright-cli COMMAND, a process for each step".into(),
        departures: "a CSS selector stands where an agent would give a snapshot's reference; scrolls and waits go through `eval` and `run-code`; its definitions are its maker's skill",
        ..steps::spec::<PlaywrightCli<false>>(NAME, Work::Forms, spec())
    }
}

pub(super) fn lean_steps() -> Spec {
    Spec {
        invocation: "playwright-cli --raw COMMAND, a process for each step".into(),
        departures: "--raw on every command, and snapshot --depth 6",
        ..steps::spec::<PlaywrightCli<true>>("playwright-cli-lean", Work::Forms, spec())
    }
}

const NAME: &str = "playwright-cli";
const DESCRIPTION: &str =
    "Open a web page with playwright-cli and return its accessibility snapshot.";

pub(super) static PLAYWRIGHT_CLI: Program = Program {
    names: &["playwright-cli"],
    variable: "PLAYWRIGHT_CLI_BIN",
    install: "npm install -g @playwright/cli@0.1.22",
};

/// The program with these arguments. An `open` among them starts our browser, with our proxy.
pub(super) fn command(env: &BrowserEnv, words: &[String]) -> Result<Command, Failure> {
    configure(env)?;
    let opens = words.iter().find(|word| !word.starts_with('-')).is_some_and(|verb| verb == "open");
    let config = opens.then(|| format!("--config={}", env.folder.path().join(CONFIG).display()));
    Ok(env.confine(PLAYWRIGHT_CLI.find()?).env("NO_UPDATE_NOTIFIER", "1").args(config).args(words))
}

/// A `LEAN` one cuts down the output of a scenario's steps.
struct PlaywrightCli<const LEAN: bool> {
    daemon: Daemon,
    folder: PathBuf,
    cap: usize,
    /// What the last navigation printed.
    printed: String,
}

#[async_trait]
impl<const LEAN: bool> Driver for PlaywrightCli<LEAN> {
    async fn start(env: &BrowserEnv, setup: &Setup) -> Result<Self, Failure> {
        let daemon = Daemon::new(NAME, command(env, &[])?, setup);
        let folder = env.folder.path().to_owned();
        Ok(Self { daemon, folder, cap: setup.max_bytes, printed: String::new() })
    }

    async fn evaluate(&mut self, expression: &str) -> Result<String, Failure> {
        let json =
            self.daemon.stdout(&["--raw", "eval", &format!("() => {expression}")], "").await?;
        serde_json::from_str(&json).map_err(|_| Failure::error("playwright-cli gave no value"))
    }
}

#[async_trait]
impl<const LEAN: bool> Viewer for PlaywrightCli<LEAN> {
    const TIMED_APART: bool = false;

    async fn launch(&mut self) -> Result<(), Failure> {
        self.daemon.stdout(&["open", "--config", CONFIG], "").await.map(drop)
    }

    async fn navigate(&mut self, url: &Url) -> Result<Navigation, Failure> {
        let printed = self.daemon.run(&["goto", url.as_str()], "").await?;
        if printed.is_error {
            return Ok(Err(printed.all()));
        }
        self.printed = printed.stdout;
        // No other command works while a dialog is open.
        while self.printed.lines().any(|line| line == "### Modal state") {
            self.daemon.stdout(&["dialog-dismiss"], "").await?;
            self.printed = self.daemon.run(&["snapshot"], "").await?.stdout;
        }
        Ok(Ok(()))
    }

    async fn render(&mut self) -> Result<Reply, Failure> {
        Ok(Reply::page(inline_snapshot(&self.printed, &self.folder, self.cap)?, None))
    }
}

#[async_trait]
impl<const LEAN: bool> Actor for PlaywrightCli<LEAN> {
    const HABITS: Habits = HABITS;

    async fn act(&mut self, action: &Action, _: bool) -> Result<Printed, Failure> {
        // Its own wait lasts through a navigation, and a script in the page does not.
        let awaited = match action {
            Action::Wait(Awaited::Text(text)) => Some(format!("getByText({})", json!(text))),
            Action::Wait(Awaited::Element(selector)) => {
                Some(format!("locator({})", json!(selector)))
            }
            _ => None,
        };
        let limit = Awaited::LONGEST.as_millis();
        let wait =
            awaited.map(|it| format!("page => page.{it}.first().waitFor({{timeout: {limit}}})"));
        let (words, script) = (action.words(), action.script());
        let words = Vec::from_iter(words.iter().map(String::as_str));
        // After `--` nothing is read as a flag.
        let mut arguments = match action {
            _ if let Some(wait) = &wait => vec!["run-code", wait],
            _ if let Some(script) = &script => vec!["eval", script],
            Action::Open { url } if self.daemon.is_started() => vec!["goto", url],
            Action::Open { url } => vec!["open", url, "--config", CONFIG],
            Action::Upload { .. } => vec!["upload", words[2]],
            Action::Dialog { accept: true, .. } => [&["dialog-accept", "--"], &words[2..]].concat(),
            Action::Dialog { .. } => vec!["dialog-dismiss"],
            Action::Snapshot(_) if LEAN => vec!["snapshot", "--depth", "6"],
            Action::Snapshot(_) | Action::Close => words,
            _ => [&[action.verb(), "--"], &words[1..]].concat(),
        };
        if LEAN {
            arguments.insert(0, "--raw");
        }
        self.daemon.run(&arguments, "").await
    }

    /// `install --skills` would copy this file, but may also download a browser.
    async fn definitions(&mut self) -> Result<String, Failure> {
        let program = std::fs::canonicalize(&PLAYWRIGHT_CLI.find()?.argv()[0])?;
        Ok(std::fs::read_to_string(program.with_file_name("skills/playwright-cli/SKILL.md"))?)
    }
}
