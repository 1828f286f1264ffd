//! `claude-computer-use` and `openai-computer-use`: one screenshot, which is the least that a
//! model that works by sight can pay for a page.

mod screenshots;

use super::browser::{CHROMIUM, Viewer};
use super::{Controls, Need, Route, Spec};
use crate::notation::Format;
use crate::tokens::ImageFormula;
use screenshots::Screenshots;

pub(super) const CLAUDE: Spec = Spec {
    name: "claude-computer-use",
    aliases: &[],
    invocation: "Chromium over its DevTools pipe: Page.navigate; Page.captureScreenshot at 1024x768",
    departures: "a floor: one screenshot of the page alone, with no scrolling and without the vendor's tool definition; a script of ours reads the status and the text in view",
    route: Route::Proxied,
    needs: &[Need::Program(&CHROMIUM)],
    variables: &[],
    format: Format::Plain,
    images: Some(ImageFormula::Claude),
    controls: Controls::open("claude_computer_use_open"),
    skill: None,
    start: &|setup| Viewer::<Screenshots>::boxed(CLAUDE.controls.open, DESCRIPTION, setup),
};

pub(super) const OPENAI: Spec = Spec {
    name: "openai-computer-use",
    images: Some(ImageFormula::OpenAi),
    controls: Controls::open("openai_computer_use_open"),
    start: &|setup| Viewer::<Screenshots>::boxed(OPENAI.controls.open, DESCRIPTION, setup),
    ..CLAUDE
};

const DESCRIPTION: &str =
    "Open a web page in a browser and return a 1024x768 screenshot of its top.";
