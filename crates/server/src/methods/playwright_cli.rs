//! `playwright-cli`: accessibility snapshots from Playwright's command line.

use std::path::PathBuf;

use async_trait::async_trait;
use url::Url;

use super::browser::{
    Action, Actor, Browser, BrowserEnv, CHROMIUM, Daemon, Driver, Navigation, Printed, Viewer,
    steps,
};
use super::playwright::{CONFIG, configure, inline_snapshot};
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
    async fn act(&mut self, action: &Action) -> Result<Printed, Failure> {
        let mut arguments = match action {
            Action::Open { url } if self.daemon.is_started() => vec!["goto", url],
            Action::Open { url } => vec!["open", url, "--config", CONFIG],
            Action::Snapshot if LEAN => vec!["snapshot", "--depth", "6"],
            Action::Snapshot | Action::Close => action.words(),
            // After `--` nothing is read as a flag.
            _ => [&[action.verb(), "--"], &action.words()[1..]].concat(),
        };
        if LEAN {
            arguments.insert(0, "--raw");
        }
        self.daemon.run(&arguments, "").await
    }
}
