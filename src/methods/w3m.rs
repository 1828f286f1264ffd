//! `w3m`: the page as w3m lays it out. w3m never fetches: it follows redirects to local files.

use async_trait::async_trait;
use url::Url;

use super::convert::{self, Conversion};
use super::tools::Opener;
use super::{Controls, Failure, Need, Reply, Route, Setup, Spec};
use crate::notation::Format;
use crate::sys::Program;

pub(super) const SPEC: Spec = Spec {
    name: "w3m",
    aliases: &[],
    invocation: "w3m -dump -T text/html -I UTF-8 -O UTF-8 -o display_link_number=1 < PAGE",
    departures: "we fetch and decode the page, and pass on as it is what is not HTML; links are numbered and listed",
    route: Route::Proxied,
    needs: &[Need::Program(&W3M)],
    variables: &[],
    format: Format::Footnotes,
    images: None,
    controls: Controls::open(W3m::TOOL),
    skill: Some(include_str!("../../skills/browse-w3m/SKILL.md")),
    start: &|setup| Box::new(W3m(setup)),
};

static W3M: Program = Program { names: &["w3m"], variable: "W3M_BIN", install: "apt install w3m" };

struct W3m(Setup);

#[async_trait]
impl Opener for W3m {
    const TOOL: &str = "w3m_open";
    const DESCRIPTION: &str = "Open a web page in w3m and return its text, with numbered links listed at the end. Scripts are not run.";

    async fn open(&self, url: Url) -> Result<Reply, Failure> {
        let command = W3M
            .find()?
            .args(["-dump", "-T", "text/html", "-I", "UTF-8", "-O", "UTF-8"])
            .args(["-o", "display_link_number=1"]);
        convert::open(SPEC.name, &self.0, url, |source| {
            let command = command.env("HOME", source.folder);
            Ok(Conversion { command, input: source.with_base(), nothing_found: None })
        })
        .await
    }
}
