//! A user's command: one that fetches the URL it is given, or one that converts the HTML it is fed.

use std::sync::Arc;

use async_trait::async_trait;
use rmcp::model::{JsonObject, Tool};
use url::Url;

use super::entry::Custom;
use crate::methods::convert::{self, Conversion};
use crate::methods::{Failure, Method, Open, Reply, Setup, arguments, define, fetch};
use base::address;
use reader::html::charset;

pub(super) struct CustomCommand {
    pub custom: Arc<Custom>,
    pub setup: Setup,
}

#[async_trait]
impl Method for CustomCommand {
    async fn tools(&self) -> Result<Vec<Tool>, Failure> {
        // We cannot vouch that the command only reads.
        let tool = define::<Open>(self.custom.open_tool(), &self.custom.description);
        Ok(vec![if self.custom.takes_url() {
            tool.with_annotations(Default::default())
        } else {
            tool
        }])
    }

    async fn call(&self, _: &str, given: JsonObject) -> Result<Reply, Failure> {
        let url = address::parse(&arguments::<Open>(given)?.url)?;
        if self.custom.takes_url() {
            return self.fetch(url).await;
        }
        let command = self.custom.command("", None)?;
        let conversion = |page: convert::FetchedPage| Ok(Conversion::new(command, page.html));
        convert::open(&self.custom.name, &self.setup, url, conversion).await
    }
}

impl CustomCommand {
    async fn fetch(&self, url: Url) -> Result<Reply, Failure> {
        // The program may ignore the proxy that it is told of, so check what we can ourselves.
        self.setup.gateway.admit(&url, &self.setup.policy).await?;
        let proxy = self.setup.proxy(self.setup.max_bytes).await?;
        let command = self.setup.trusting(self.custom.command(url.as_str(), Some(&proxy.url()))?);
        let output = command.output(&[], self.setup.max_bytes).await?;
        let mut traffic = proxy.take_traffic();
        let reply =
            fetch::decoded(&output.stdout, charset::utf8_if_valid(&output.stdout), traffic.status);
        traffic.excuse_side_misses(Some(&url), &reply.text);
        // An error with another host may concern only a picture on the page.
        let got_page = output.status.success()
            && !traffic.failures.iter().any(|failed| failed.is_shown_in(&reply.text));
        if let Some(failed) = traffic.failures.iter().rfind(|it| !got_page || it.concerns(&url)) {
            return Err(failed.error.clone().into());
        }
        if !output.status.success() && traffic.status.is_none_or(|status| status < 400) {
            return Err(Failure::exited(&self.custom.name, &output));
        }
        let mut reply = reply.with_traffic(&traffic);
        reply.metrics.wire_bytes.take_if(|bytes| *bytes == 0);
        Ok(reply)
    }
}
