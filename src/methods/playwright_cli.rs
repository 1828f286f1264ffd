//! `playwright-cli`: accessibility snapshots from Playwright's command line.

use std::path::PathBuf;

use async_trait::async_trait;
use url::Url;

use super::browser::{BrowserEnv, CHROMIUM, Daemon, Driver, Navigation, Viewer};
use super::playwright::{CONFIG, configure, inline_snapshot};
use super::{Controls, Failure, Need, Reply, Route, Setup, Spec};
use crate::notation::Format;
use crate::sys::Program;

pub(crate) const SPEC: Spec = Spec {
    name: "playwright-cli",
    aliases: &[],
    invocation: "playwright-cli open; playwright-cli goto URL",
    departures: "the snapshot that the reply links to is inlined; dialogs are dismissed; a further command reads the status",
    route: Route::Proxied,
    needs: &[Need::Program(&PLAYWRIGHT_CLI), Need::Program(&CHROMIUM)],
    variables: &[],
    format: Format::Snapshot,
    images: None,
    controls: Controls::open("playwright_cli_open"),
    skill: Some(include_str!("../../skills/browse-playwright-cli/SKILL.md")),
    start: &|setup| Viewer::<PlaywrightCli>::boxed(SPEC.controls.open, DESCRIPTION, setup),
};

const DESCRIPTION: &str =
    "Open a web page with playwright-cli and return its accessibility snapshot.";

pub(crate) static PLAYWRIGHT_CLI: Program = Program {
    names: &["playwright-cli"],
    variable: "PLAYWRIGHT_CLI_BIN",
    install: "npm install -g @playwright/cli@0.1.22",
};

pub(super) struct PlaywrightCli {
    pub daemon: Daemon,
    folder: PathBuf,
    cap: usize,
    /// What the last navigation printed.
    printed: String,
}

#[async_trait]
impl Driver for PlaywrightCli {
    const TIMED_APART: bool = false;

    async fn start(env: &BrowserEnv, setup: &Setup) -> Result<Self, Failure> {
        configure(env)?;
        let tool = env.confine(PLAYWRIGHT_CLI.find()?).env("NO_UPDATE_NOTIFIER", "1");
        let mut daemon = Daemon::new(SPEC.name, tool, setup);
        daemon.stdout(&["open", "--config", CONFIG], "").await?;
        let folder = env.folder.path().to_owned();
        Ok(Self { daemon, folder, cap: setup.max_bytes, printed: String::new() })
    }

    async fn navigate(&mut self, url: &Url) -> Result<Navigation, Failure> {
        let printed = self.daemon.run(&["goto", url.as_str()], "").await?;
        if !printed.succeeded {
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

    async fn evaluate(&mut self, expression: &str) -> Result<String, Failure> {
        let json =
            self.daemon.stdout(&["--raw", "eval", &format!("() => {expression}")], "").await?;
        serde_json::from_str(&json).map_err(|_| Failure::error("playwright-cli gave no value"))
    }

    async fn render(&mut self) -> Result<Reply, Failure> {
        Ok(Reply::page(inline_snapshot(&self.printed, &self.folder, self.cap)?, None))
    }
}
