//! `playwright-html` and `selenium-html`: the page's HTML after its scripts have run.

use super::browser::{CHROMIUM, Viewer};
use super::python::{Package, PythonBrowser, PythonScript};
use super::{Controls, Failure, Need, Route, Spec};
use crate::notation::Format;
use crate::sys::{Command, Program};

pub(super) const PLAYWRIGHT: Spec = Spec {
    name: "playwright-html",
    aliases: &[],
    invocation: "Playwright for Python: page.goto(URL); page.content()",
    departures: "the browser stays open between calls; a script of ours reads the status",
    route: Route::Proxied,
    needs: &[Need::Package(&PLAYWRIGHT_PACKAGE), Need::Program(&CHROMIUM)],
    variables: &[],
    format: Format::Source,
    images: None,
    controls: Controls::open("playwright_html_open"),
    skill: Some(include_str!("../../skills/browse-playwright-html/SKILL.md")),
    start: &|setup| {
        Viewer::<PythonBrowser<Playwright>>::boxed(PLAYWRIGHT.controls.open, DESCRIPTION, setup)
    },
};

pub(super) const SELENIUM: Spec = Spec {
    name: "selenium-html",
    invocation: "Selenium for Python: driver.get(URL); driver.page_source",
    needs: &[
        Need::Package(&SELENIUM_PACKAGE),
        Need::Program(&CHROMEDRIVER),
        Need::Program(&CHROMIUM),
    ],
    controls: Controls::open("selenium_html_open"),
    skill: Some(include_str!("../../skills/browse-selenium-html/SKILL.md")),
    start: &|setup| {
        Viewer::<PythonBrowser<Selenium>>::boxed(SELENIUM.controls.open, DESCRIPTION, setup)
    },
    ..PLAYWRIGHT
};

const DESCRIPTION: &str =
    "Open a web page in a browser and return its HTML after scripts have run.";

static PLAYWRIGHT_PACKAGE: Package = Package::new("playwright", "1.66.1", None);
static SELENIUM_PACKAGE: Package = Package::new("selenium", "4.51.0", None);
static CHROMEDRIVER: Program = Program {
    names: &["chromedriver"],
    variable: "CHROMEDRIVER_BIN",
    install: "apt install chromium-driver",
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
