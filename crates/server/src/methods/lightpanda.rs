//! `lightpanda`: Markdown from a browser that runs scripts and draws nothing.

use std::sync::Arc;

use serde::Deserialize;
use url::Url;

use super::browser::{binary, proxy_error_for};
use super::python::Package;
use super::{Failure, Need, Reply, Setup, Spec, second_look};
use net::ProxyError;
use reader::notation::Format;
use sys::{Program, scratch};

pub(super) fn spec() -> Spec {
    Spec {
        invocation: "lightpanda fetch --dump markdown URL".into(),
        departures: "no telemetry; --json gives the status, and only the Markdown in it is returned; we fetch a short page again if only its markup can tell whether it is a wall",
        needs: vec![Need::Package(&PACKAGE)],
        ..Spec::opener("lightpanda", Format::Markdown, DESCRIPTION, open)
    }
}

static PROGRAM: Program = Program {
    names: &["lightpanda"],
    variable: "LIGHTPANDA_BIN",
    install: "pip install lightpanda",
};
static PACKAGE: Package = Package::new("lightpanda", "1.0.2", Some(&PROGRAM));

const DESCRIPTION: &str =
    "Open a web page in Lightpanda and return it as Markdown. Scripts are run.";

/// What `--json` prints.
#[derive(Deserialize)]
struct Dump {
    url: String,
    http_status: Option<u16>,
    #[serde(default)]
    headers: Vec<Header>,
    content: Option<String>,
    error: Option<String>,
}

#[derive(Deserialize)]
struct Header {
    name: String,
    value: String,
}

async fn open(setup: Arc<Setup>, url: Url) -> Result<Reply, Failure> {
    let (home, proxy) = (scratch::folder()?, setup.proxy(setup.max_bytes).await?);
    let trusted = setup.gateway.trust_variables(&setup.policy).next();
    let command = (PACKAGE.command("lightpanda.cli").await?.scrubbed())
        .or_dir(home.path())
        .env("XDG_DATA_HOME", home.path())
        .args(["fetch", "--dump", "markdown", "--json", "--http-proxy", &proxy.url()])
        .args(trusted.into_iter().flat_map(|(_, file)| ["--ca-cert".into(), file]))
        .arg(url.as_str());
    let output = command.output(&[], setup.max_bytes).await?;
    let traffic = proxy.take_traffic();
    let dump = serde_json::from_slice::<Dump>(&output.stdout);

    // A script that cannot be had does not fail its page.
    let is_loaded = matches!(dump, Ok(Dump { error: None, http_status: Some(1..400), .. }));
    let error = match is_loaded {
        true => proxy_error_for(url.as_str(), &traffic.failures)
            .filter(|error| matches!(error, ProxyError::TooLarge(_))),
        false => traffic.failures.first().map(|failed| failed.error.clone()),
    };
    if let Some(error) = error {
        return Err(error.into());
    }
    let dump = dump.map_err(|_| Failure::exited("lightpanda", &output))?;
    if let Some(error) = dump.error {
        return Err(Failure::error(format!("lightpanda failed: {error:.300}")));
    }
    if dump.http_status == Some(0) {
        return Err(Failure::error("lightpanda timed out while the page was loading"));
    }
    let kind = dump.headers.iter().find(|it| it.name.eq_ignore_ascii_case("content-type"));
    let page = match kind.and_then(|kind| binary(&kind.value)) {
        Some(kind) => Reply::binary(kind, dump.http_status),
        None => Reply::page(dump.content.unwrap_or_default(), dump.http_status),
    };
    let mut reply = Reply { asked: Some(url), url: Some(dump.url), ..page };
    if reply.verdict.is_none() {
        reply.verdict = second_look::verdict(&setup, &reply, &reply.text, Format::Markdown).await;
    }
    Ok(reply.with_traffic(&traffic))
}
