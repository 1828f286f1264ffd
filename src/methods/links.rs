//! `links`: the page as the Links text browser lays it out.

use async_trait::async_trait;
use url::Url;

use super::convert::{self, Conversion};
use super::tools::Opener;
use super::{Controls, Failure, Need, Reply, Route, Setup, Spec};
use crate::notation::Format;
use crate::sys::Program;

pub(super) const SPEC: Spec = Spec {
    name: "links",
    aliases: &[],
    invocation: "links -dump -codepage utf-8 -html-assume-codepage utf-8 -html-hard-assume 1 -html-numbered-links 1 PAGE",
    departures: "we fetch and decode the page, and pass on as it is what is not HTML; links are numbered and listed",
    route: Route::Proxied,
    needs: &[Need::Program(&LINKS)],
    variables: &[],
    format: Format::Footnotes,
    images: None,
    controls: Controls::open(Links::TOOL),
    skill: Some(include_str!("../../skills/browse-links/SKILL.md")),
    start: &|setup| Box::new(Links(setup)),
};

static LINKS: Program =
    Program { names: &["links"], variable: "LINKS_BIN", install: "apt install links" };

struct Links(Setup);

#[async_trait]
impl Opener for Links {
    const TOOL: &str = "links_open";
    const DESCRIPTION: &str = "Open a web page in Links and return its text, with numbered links listed at the end. Scripts are not run.";

    async fn open(&self, url: Url) -> Result<Reply, Failure> {
        let command = LINKS
            .find()?
            .args(["-dump", "-codepage", "utf-8", "-html-assume-codepage", "utf-8"])
            .args(["-html-hard-assume", "1", "-html-numbered-links", "1"]);
        convert::open(SPEC.name, &self.0, url, |source| {
            // Links cannot read a pipe.
            std::fs::write(source.folder.join("page.html"), source.with_base())?;
            let command = command.env("HOME", source.folder).arg("./page.html");
            Ok(Conversion { command, input: String::new(), nothing_found: None })
        })
        .await
    }
}
