//! `mcp-fetch`: a proxy to the Model Context Protocol's reference fetch server.

use async_trait::async_trait;
use regex::regex;
use rmcp::model::{JsonObject, Tool};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::sync::Mutex;
use url::Url;

use super::browser::{binary, content};
use super::python::Package;
use super::{Failure, Method, Need, Open, ReadOn, Reply, Setup, Spec, arguments, second_look};
use crate::mcp::Client;
use crate::meter::{Verdict, judge};
use base::address;
use base::ledger::Outcome;
use net::{Proxy, Traffic};
use reader::notation::Format;
use sys::{Program, scratch};

pub(super) fn spec() -> Spec {
    Spec {
        invocation: "mcp-server-fetch".into(),
        departures: "it is kept from Node, and so uses its Python extractor; our proxy's rules on private addresses stand in for its own (--allow-private-ips); we fetch a short page again if only its markup can tell whether it is a wall",
        needs: vec![Need::Package(&PACKAGE)],
        open: FETCH.into(),
        read_on: Some(ReadOn { tool: FETCH, arguments: next_view, is_first_view: true }),
        ..Spec::new(NAME, Format::Markdown, |setup| Relay { setup, server: Mutex::default() })
    }
}

const NAME: &str = "mcp-fetch";
const FETCH: &str = "fetch";

static PROGRAM: Program = Program {
    names: &["mcp-server-fetch"],
    variable: "MCP_FETCH_BIN",
    install: "pip install mcp-server-fetch",
};
static PACKAGE: Package =
    Package::new("mcp-server-fetch", "2026.10.24", Some(&PROGRAM)).of_a_server();

/// A view begins with the page's address, and ends with where the next one starts.
fn next_view(view: &str) -> Option<Value> {
    let url = &regex!(r"Contents of (\S+):\n").captures(view)?[1];
    let more = regex!(r"with a start_index of (\d+) to get more content\.</error>\s*$");
    Some(json!({ "url": url, "start_index": more.captures(view)?[1].parse::<u64>().ok()? }))
}

struct Relay {
    setup: Setup,
    /// A call takes it out and puts it back, so one that is cut off ends the server, which may
    /// still be busy with it.
    server: Mutex<Option<FetchServer>>,
}

struct FetchServer {
    upstream: Client,
    proxy: Proxy,
    _folder: TempDir,
}

#[async_trait]
impl Method for Relay {
    async fn tools(&self) -> Result<Vec<Tool>, Failure> {
        let mut kept = self.server.lock().await;
        let server = self.running(kept.take()).await?;
        Ok(kept.insert(server).upstream.tools().await?)
    }

    async fn call(&self, tool: &str, mut given: JsonObject) -> Result<Reply, Failure> {
        let url = address::parse(&arguments::<Open>(given.clone())?.url)?;
        given.insert("url".into(), url.as_str().into());
        let is_first_view = given.get("start_index").is_none_or(|start| start == 0);

        let mut kept = self.server.lock().await;
        let server = self.running(kept.take()).await?;
        let result = server.upstream.call(tool, given).await?;
        let traffic = kept.insert(server).proxy.take_traffic();
        drop(kept);

        let is_error = result.is_error == Some(true);
        // A recording need not have the site's robots.txt, which the server asks for first.
        let failure = traffic.failures.iter().find(|it| !it.is_missed_beside_page());
        let reply = match failure {
            Some(failed) => return Err(failed.error.clone().into()),
            None if is_error => failed(content(result).text),
            None if !is_first_view => content(result),
            None => self.judged(content(result).text, &traffic, url).await,
        };
        Ok(reply.with_traffic(&traffic))
    }
}

impl Relay {
    async fn running(&self, kept: Option<FetchServer>) -> Result<FetchServer, Failure> {
        if let Some(server) = kept.filter(|server| server.upstream.is_alive()) {
            return Ok(server);
        }
        let (folder, proxy) = (scratch::folder()?, self.setup.proxy(self.setup.max_bytes).await?);
        // If it finds a Node that works, its first call runs `npm install`: unpinned, past our proxy,
        // and with npm's output in the middle of the protocol.
        let node = folder.path().join("node");
        std::fs::write(&node, "#!/bin/sh\nexit 1\n")?;
        base::files::make_executable(&node)?;
        let path =
            format!("{}:{}", folder.path().display(), sys::setting("PATH").unwrap_or_default());
        let command = (PACKAGE.command("mcp_server_fetch").await?.scrubbed())
            .or_dir(folder.path())
            .env("PATH", path)
            .args(["--allow-private-ips", "--proxy-url", &proxy.url()]);
        let upstream = self.setup.connector().start(NAME, &self.setup.trusting(command)).await?;
        Ok(FetchServer { upstream, proxy, _folder: folder })
    }

    /// The page is judged without the server's own words before it, which would pass for content.
    async fn judged(&self, text: String, traffic: &Traffic, asked: Url) -> Reply {
        let (status, url) = (traffic.status, traffic.reached.as_ref().map(Url::to_string));
        let head = regex!(
            r"^(?:Content type (.*) cannot be simplified.*\n)?Contents of .*\n(?:<error>.*)?"
        );
        let kind = head.captures(&text).and_then(|head| binary(head.get(1)?.as_str()));
        if let Some(kind) = kind {
            return Reply::binary(kind, status);
        }
        let page = head.replace(&text, "").into_owned();
        let reply = Reply { asked: Some(asked), url, ..Reply::page(text, status) };
        let by_markup = second_look::verdict(&self.setup, &reply, &page, Format::Markdown).await;
        let verdict = by_markup.unwrap_or_else(|| judge(&page, Format::Any, reply.arrival()));
        Reply { verdict: Some(verdict), ..reply }
    }
}

/// The server gives no body with a failing status, and leaves alone what robots.txt forbids.
fn failed(text: String) -> Reply {
    let status =
        regex!(r"- status code (\d{3})$").captures(&text).and_then(|it| it[1].parse().ok());
    let verdict = match status {
        Some(_) => None,
        None if text.contains("autonomous fetching") => {
            Some(Verdict::new(Outcome::Blocked, "the site's robots.txt keeps the tool out"))
        }
        None => Some(Verdict::new(Outcome::Error, "the tool reported an error")),
    };
    Reply { verdict, ..Reply::page(text, status) }
}
