//! `readability`: the page's article, as Firefox's reader view extracts it.

use async_trait::async_trait;
use url::Url;

use super::convert::{self, Conversion};
use super::tools::Opener;
use super::{Controls, Failure, Need, Reply, Route, Setup, Spec};
use crate::notation::Format;
use crate::sys::Program;

pub(super) const SPEC: Spec = Spec {
    name: "readability",
    aliases: &[],
    invocation: "readable --base URL --low-confidence force --properties title,text-content < PAGE",
    departures: "we fetch and decode the page, and pass on as it is what is not HTML; the output is text, and is extracted even from a page that does not look like an article",
    route: Route::Proxied,
    needs: &[Need::Program(&READABLE)],
    variables: &[],
    format: Format::Plain,
    images: None,
    controls: Controls::open(Readability::TOOL),
    // It drops the menus and lists by which a reader gets from page to page.
    skill: None,
    start: &|setup| Box::new(Readability(setup)),
};

static READABLE: Program = Program {
    names: &["readable"],
    variable: "READABILITY_BIN",
    install: "npm install -g readability-cli@2.4.5",
};

const NO_ARTICLE: i32 = 65;

struct Readability(Setup);

#[async_trait]
impl Opener for Readability {
    const TOOL: &str = "readability_open";
    const DESCRIPTION: &str = "Fetch a web page and return the text of its article, as Readability extracts it. Scripts are not run.";

    async fn open(&self, url: Url) -> Result<Reply, Failure> {
        let command = READABLE
            .find()?
            .args(["--quiet", "--low-confidence", "force"])
            .args(["--properties", "title,text-content"]);
        convert::open(SPEC.name, &self.0, url, |source| {
            let command = command.args(["--base", source.url]);
            Ok(Conversion {
                command,
                input: source.html.to_owned(),
                nothing_found: Some(NO_ARTICLE),
            })
        })
        .await
    }
}
