//! `raw-fetch`: the page's source, with nothing to install.

use async_trait::async_trait;
use url::Url;

use super::tools::Opener;
use super::{Controls, Failure, Reply, Route, Setup, Spec, fetch};
use crate::notation::Format;

pub(super) const SPEC: Spec = Spec {
    name: "raw-fetch",
    aliases: &[],
    invocation: "GET with reqwest, in process",
    departures: "the body is decoded to UTF-8",
    route: Route::Proxied,
    needs: &[],
    variables: &[],
    format: Format::Source,
    images: None,
    controls: Controls::open(RawFetch::TOOL),
    skill: Some(include_str!("../../skills/browse-raw-fetch/SKILL.md")),
    start: &|setup| Box::new(RawFetch(setup)),
};

struct RawFetch(Setup);

#[async_trait]
impl Opener for RawFetch {
    const TOOL: &str = "raw_fetch_open";
    const DESCRIPTION: &str = "Fetch a web page and return its source. Scripts are not run.";

    async fn open(&self, url: Url) -> Result<Reply, Failure> {
        fetch::get(&self.0, url).await
    }
}
