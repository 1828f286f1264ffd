//! The flags that make the proxy record, replay or log in.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;

use crate::methods::{self, Mode, Registry};
use crate::net::{Gateway, GatewayOptions, LoginSources};

const HEADING: &str = "Recordings and logins";

#[derive(clap::Args)]
pub(super) struct GatewayFlags {
    /// Add all that the tools fetch to this WARC, private pages too
    #[arg(long, value_name = "FILE", conflicts_with = "replay", help_heading = HEADING)]
    record: Option<PathBuf>,
    /// Answer the tools from this WARC, WACZ or HAR, and reach no site
    #[arg(long, value_name = "FILE", help_heading = HEADING)]
    replay: Option<PathBuf>,
    #[command(flatten)]
    logins: LoginFlags,
}

#[derive(clap::Args)]
pub(super) struct LoginFlags {
    /// Log the tools in with a cookies.txt, or Playwright's storage state
    #[arg(long, value_name = "FILE", help_heading = HEADING)]
    cookies: Option<String>,
    /// Add a header for one host; ${NAME} stands for a variable, and @FILE for a list of headers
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
    let gateway = Gateway::open(options, methods::is_block_page)?;
    if is_recording && gateway.has_logins() {
        tracing::warn!(
            "the recording will hold the private pages themselves, though not the logins"
        );
    }
    Ok(Arc::new(gateway))
}
