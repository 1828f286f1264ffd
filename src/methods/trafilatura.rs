//! `trafilatura`: the page's main content, as trafilatura extracts it.

use async_trait::async_trait;
use url::Url;

use super::convert::{self, Conversion};
use super::python::Package;
use super::tools::Opener;
use super::{Controls, Failure, Need, Reply, Route, Setup, Spec};
use crate::notation::Format;
use crate::sys::Program;

pub(super) const SPEC: Spec = Spec {
    name: "trafilatura",
    aliases: &[],
    invocation: "trafilatura --markdown < PAGE",
    departures: "we fetch and decode the page, and pass on as it is what is not HTML",
    route: Route::Proxied,
    needs: &[Need::Package(&PACKAGE)],
    variables: &[],
    format: Format::Markdown,
    images: None,
    controls: Controls::open(Trafilatura::TOOL),
    // It drops the menus and lists by which a reader gets from page to page.
    skill: None,
    start: &|setup| Box::new(Trafilatura(setup)),
};

static TRAFILATURA: Program = Program {
    names: &["trafilatura"],
    variable: "TRAFILATURA_BIN",
    install: "pip install trafilatura",
};
static PACKAGE: Package = Package::new("trafilatura", "2.4.0", Some(&TRAFILATURA));

struct Trafilatura(Setup);

#[async_trait]
impl Opener for Trafilatura {
    const TOOL: &str = "trafilatura_open";
    const DESCRIPTION: &str = "Fetch a web page and return its main content as Markdown, as trafilatura extracts it. Scripts are not run.";

    async fn open(&self, url: Url) -> Result<Reply, Failure> {
        let command =
            PACKAGE.command("trafilatura.cli").await?.arg("--markdown").env("PYTHONUTF8", "1");
        convert::open(SPEC.name, &self.0, url, |source| {
            Ok(Conversion { command, input: source.html.to_owned(), nothing_found: None })
        })
        .await
    }
}
