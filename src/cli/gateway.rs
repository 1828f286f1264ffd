//! The flags that make the proxy record, replay or log in.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use url::Url;

use net::{Gateway, GatewayOptions, LoginSources};
use results::TaskRecord;
use server::methods::{self, Mode, Registry};

const HEADING: &str = "Recordings and logins";

#[derive(clap::Args)]
pub(super) struct GatewayFlags {
    /// Append everything the tools fetch, including private pages, to this WARC file
    #[arg(long, value_name = "FILE", conflicts_with = "replay", help_heading = HEADING)]
    record: Option<PathBuf>,
    /// Serve the tools' requests from this WARC, WACZ or HAR file instead of the network
    #[arg(long, value_name = "FILE", help_heading = HEADING)]
    replay: Option<PathBuf>,
    #[command(flatten)]
    logins: LoginFlags,
}

#[derive(clap::Args)]
pub(super) struct LoginFlags {
    /// Send cookies from this cookies.txt or Playwright storage state file
    #[arg(long, value_name = "FILE", help_heading = HEADING)]
    cookies: Option<String>,
    /// Add a header to requests for one host; ${NAME} expands an environment variable, and @FILE
    /// reads headers from a file
    #[arg(long, value_name = "HOST=NAME: VALUE", help_heading = HEADING)]
    header: Vec<String>,
}

impl GatewayFlags {
    /// The flags, over the settings.
    pub(super) fn options(&self, registry: &Registry) -> Result<GatewayOptions> {
        let with_model = registry.all(Mode::Serve).filter(|spec| spec.own_model);
        Ok(GatewayOptions {
            record: self.record.clone(),
            replay: self.replay.clone(),
            logins: self.logins.sources()?.over(&registry.logins),
            model_variables: with_model.flat_map(|spec| spec.variables.clone()).collect(),
            ..GatewayOptions::default()
        })
    }
}

impl LoginFlags {
    pub(super) fn sources(&self) -> Result<LoginSources> {
        LoginSources::from_flags(self.cookies.clone(), &self.header)
    }
}

pub(super) fn open(options: GatewayOptions) -> Result<Arc<Gateway>> {
    let is_recording = options.record.is_some();
    let earlier = options.record.clone().filter(|file| file.exists());
    let gateway = Gateway::open(options, methods::is_block_page)?;
    if is_recording && gateway.has_logins() {
        tracing::warn!(
            "the recording will hold the private pages themselves, though not the logins"
        );
        if let Some(file) = earlier {
            tracing::warn!(
                "adding to {}: a replay serves the first recorded copy of each page, so use a \
                 new file if that copy was recorded while logged out",
                file.display()
            );
        }
    }
    Ok(Arc::new(gateway))
}

/// A slip such as a missing `www.` would otherwise measure the page that asks for a login.
pub(super) fn warn_of_unused_logins(gateway: &Gateway, tasks: &[TaskRecord]) {
    let urls = tasks.iter().filter_map(|record| record.task.get("url")?.as_str()?.parse().ok());
    let urls: Vec<Url> = urls.collect();
    if let [first, ..] = &urls[..]
        && gateway.has_logins()
        && !urls.iter().any(|url| gateway.logs_in_to(url))
    {
        let site = first.origin().ascii_serialization();
        tracing::warn!(
            "no cookie or header matches {site} or the site of any other task; check their host \
             names"
        );
    }
}
