//! `claude-computer-use` and `openai-computer-use`: one screenshot, which is the least that a
//! model that works by sight can pay for a page.

mod screenshots;

use super::browser::{Browser, CHROMIUM};
use super::{Need, Spec};
use crate::notation::Format;
use crate::tokens::ImageFormula;
use screenshots::Screenshots;

pub(super) fn claude() -> Spec {
    spec("claude-computer-use", ImageFormula::Claude)
}

pub(super) fn openai() -> Spec {
    spec("openai-computer-use", ImageFormula::OpenAi)
}

fn spec(name: &str, formula: ImageFormula) -> Spec {
    Spec {
        invocation:
            "Chromium over its DevTools pipe: Page.navigate; Page.captureScreenshot at 1024x768"
                .into(),
        departures: "a floor: one screenshot of the page alone, with no scrolling and without the vendor's tool definition; a script of ours reads the status and the text in view",
        needs: vec![Need::Program(&CHROMIUM)],
        images: Some(formula),
        ..Spec::opener(name, Format::Plain, DESCRIPTION, Browser::<Screenshots>::new)
    }
}

const DESCRIPTION: &str =
    "Open a web page in a browser and return a 1024x768 screenshot of its top.";
