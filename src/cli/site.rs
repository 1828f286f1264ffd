//! `site`: the practice site, served or exported.

use std::path::PathBuf;

use anyhow::Result;

use super::{Exit, note, print};
use crate::bench::practice::{DEFAULT_SEED, ServedSite};
use site::Site;
use site::admin::{self, Shop};

/// Serve the built-in practice site on localhost, or export it as static files
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  agent-bench site --port 8080\n  agent-bench site --export public --seed 7"
)]
pub(super) struct Args {
    /// The port to listen on; 0 picks a free one
    #[arg(long, default_value_t = 0)]
    port: u16,
    /// Seed for the site's generated content
    #[arg(long, default_value_t = DEFAULT_SEED)]
    seed: u64,
    /// Write the site into this folder and exit
    #[arg(long, value_name = "DIR", conflicts_with = "port")]
    export: Option<PathBuf>,
    /// Load the /admin/ pages' records from this file instead of generating them
    #[arg(long, value_name = "FILE", conflicts_with = "export")]
    admin_data: Option<PathBuf>,
}

pub(super) async fn run(args: Args) -> Result<Exit> {
    let site = Site::new(args.seed);
    if let Some(folder) = args.export {
        site.export(&folder)?;
        let (folder, seed) = (folder.display(), args.seed);
        note(&format!("Publish {folder}, then: agent-bench run --seed {seed} --site-url URL"));
        return Ok(Exit::Done);
    }
    let shop = Shop::new(admin::load_data(args.admin_data.as_deref(), args.seed)?);
    let signal = sys::termination()?;
    let served = ServedSite::serve(site.router_with(&shop), args.port).await?;
    print(&format!("{}\n", served.base()))?;
    note("Serving the practice site; Ctrl-C stops it.");
    signal.await;
    Ok(Exit::Done)
}
