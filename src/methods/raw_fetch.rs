//! `raw-fetch`: the page's source, with nothing to install.

use async_trait::async_trait;
use url::Url;

use super::tools::Opener;
use super::{Failure, Reply, Setup, Spec, fetch};
use crate::notation::Format;

pub(super) fn spec() -> Spec {
    Spec {
        invocation: "GET with reqwest, in process".into(),
        departures: "the body is decoded to UTF-8",
        skill: Some(include_str!("../../skills/browse-raw-fetch/SKILL.md").into()),
        ..Spec::opener("raw-fetch", Format::Source, DESCRIPTION, RawFetch)
    }
}

const DESCRIPTION: &str = "Fetch a web page and return its source. Scripts are not run.";

struct RawFetch(Setup);

#[async_trait]
impl Opener for RawFetch {
    async fn open(&self, url: Url) -> Result<Reply, Failure> {
        fetch::get(&self.0, url).await
    }
}
