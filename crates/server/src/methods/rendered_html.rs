//! `playwright-html` and `selenium-html`: the page's HTML after its scripts have run.

use super::browser::{Browser, CHROMIUM};
use super::python::{Package, PythonBrowser, PythonScript};
use super::{Failure, Need, Spec};
use reader::notation::Format;
use sys::{Command, Program, apt_or_brew};

pub(super) fn playwright() -> Spec {
    Spec {
        invocation: "Playwright for Python: page.goto(URL); page.content()".into(),
        needs: vec![Need::Package(&PLAYWRIGHT_PACKAGE), Need::Program(&CHROMIUM)],
        ..spec::<Playwright>("playwright-html")
    }
}

pub(super) fn selenium() -> Spec {
    Spec {
        invocation: "Selenium for Python: driver.get(URL); driver.page_source".into(),
        needs: vec![
            Need::Package(&SELENIUM_PACKAGE),
            Need::Program(&CHROMEDRIVER),
            Need::Program(&CHROMIUM),
        ],
        ..spec::<Selenium>("selenium-html")
    }
}

fn spec<S: PythonScript>(name: &str) -> Spec {
    Spec {
        departures: "the browser stays open between calls; a script of ours reads the status",
        ..Spec::opener(name, Format::Source, DESCRIPTION, Browser::<PythonBrowser<S>>::open)
    }
}

const DESCRIPTION: &str =
    "Open a web page in a browser and return its HTML after scripts have run.";

static PLAYWRIGHT_PACKAGE: Package = Package::new("playwright", "1.66.1", None);
static SELENIUM_PACKAGE: Package = Package::new("selenium", "4.51.0", None);
static CHROMEDRIVER: Program = Program {
    names: &["chromedriver"],
    variable: "CHROMEDRIVER_BIN",
    install: apt_or_brew("apt install chromium-driver", "brew install --cask chromedriver"),
};

struct Playwright;

impl PythonScript for Playwright {
    const SOURCE: &str = include_str!("python/playwright_html.py");

    fn package() -> &'static Package {
        &PLAYWRIGHT_PACKAGE
    }
}

struct Selenium;

impl PythonScript for Selenium {
    const SOURCE: &str = include_str!("python/selenium_html.py");

    fn package() -> &'static Package {
        &SELENIUM_PACKAGE
    }

    fn prepare(command: Command) -> Result<Command, Failure> {
        let command = command.env("SE_OFFLINE", "true").env("SE_AVOID_STATS", "true");
        Ok(command.args(CHROMEDRIVER.find()?.argv()))
    }
}
