//! `browser-use`: the description of a page that browser-use hands its model. Also the two
//! conditions of its own agent, which no server offers.

use super::browser::{Browser, BrowserEnv, CHROMIUM};
use super::python::{Package, PythonBrowser, PythonScript};
use super::{Failure, Mode, Need, Spec, Work};
use reader::notation::Format;
use sys::Command;

/// It has no skill: the state holds no addresses, so only browser-use's own agent can act on it.
pub fn spec() -> Spec {
    Spec {
        invocation: "BrowserSession: navigate_to(URL); get_state_as_text()".into(),
        departures: "only the page's part of the message, without the system prompt, history and screenshot that its agent adds; no extensions; a script of ours reads the status",
        needs: vec![Need::Package(&PACKAGE), Need::Program(&CHROMIUM)],
        ..Spec::opener(
            "browser-use",
            Format::Indexed,
            DESCRIPTION,
            Browser::<PythonBrowser<BrowserUse>>::open,
        )
    }
}

pub(super) fn without_vision() -> Spec {
    Spec {
        invocation: "Agent(task, llm=ChatAnthropic(MODEL), use_vision=False).run()".into(),
        departures: "our instructions extend its system prompt; we send its model requests, with our retries; only http and https pages; no extensions; a script of ours reads each page's status",
        mode: Mode::OwnBrowser,
        work: Work::Forms,
        ..spec()
    }
}

pub(super) fn with_vision() -> Spec {
    Spec {
        name: WITH_VISION.into(),
        invocation: "Agent(task, llm=ChatAnthropic(MODEL), use_vision=True).run()".into(),
        ..without_vision()
    }
}

pub const WITH_VISION: &str = "browser-use-vision";

const DESCRIPTION: &str =
    "Open a web page in browser-use and return the text and controls in and near the viewport.";

static PACKAGE: Package = Package::new("browser-use", "0.13.14", None);

pub async fn version() -> Option<String> {
    PACKAGE.version().await
}

/// An interpreter that has browser-use, with its telemetry off and its files in the browser's folder.
pub async fn python(env: &BrowserEnv) -> Result<Command, Failure> {
    BrowserUse::prepare(env.confine(PACKAGE.interpreter().await?))
}

struct BrowserUse;

impl PythonScript for BrowserUse {
    const SOURCE: &str = include_str!("python/browser_use_state.py");

    fn package() -> &'static Package {
        &PACKAGE
    }

    fn prepare(command: Command) -> Result<Command, Failure> {
        let off = ["ANONYMIZED_TELEMETRY", "BROWSER_USE_VERSION_CHECK", "BROWSER_USE_CLOUD_SYNC"];
        // It would read a `.env` from any folder above its own.
        let command = command.env("PYTHON_DOTENV_DISABLED", "1");
        Ok(off.iter().fold(command, |command, name| command.env(name, "false")))
    }
}
