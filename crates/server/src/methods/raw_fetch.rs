//! `raw-fetch`: the page's source, with nothing to install.

use std::sync::Arc;

use url::Url;

use super::{Failure, Reply, Setup, Spec, fetch};
use reader::notation::Format;

pub(super) fn spec() -> Spec {
    Spec {
        invocation: "GET with reqwest, in process".into(),
        departures: "the body is decoded to UTF-8; its User-Agent is agent-bench's own, where the raw fetch of only-cli/benchmarks names Chrome, so a site may treat the two differently",
        ..Spec::opener("raw-fetch", Format::Source, DESCRIPTION, open)
    }
}

const DESCRIPTION: &str = "Fetch a web page and return its source. Scripts are not run.";

async fn open(setup: Arc<Setup>, url: Url) -> Result<Reply, Failure> {
    fetch::get(&setup, url).await
}
