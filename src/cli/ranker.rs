//! `ranker`: installing the model that helps the reader answer a question in one call.

use anyhow::{Context, Result};
use url::Url;

use super::{Exit, note};
use base::address;
use server::methods::ranker;

/// Download a 91 MB model that adds semantic search to the `reader` method
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  agent-bench ranker\n  agent-bench ranker --remove")]
pub(super) struct Args {
    /// The model hub, or a mirror of it
    #[arg(long, value_name = "URL", env = "HF_ENDPOINT", hide_env_values = true, default_value = "https://huggingface.co", value_parser = address::parse)]
    hub: Url,
    /// Delete the model; the reader goes back to keyword matching
    #[arg(long)]
    remove: bool,
}

pub(super) async fn run(args: Args) -> Result<Exit> {
    let folder = ranker::folder()?;
    let place = folder.display();
    if args.remove {
        if folder.exists() {
            std::fs::remove_dir_all(&folder).with_context(|| format!("cannot delete {place}"))?;
        }
        note("The ranker is not installed now.");
    } else {
        note(&format!("Downloading {} (Apache-2.0).", ranker::MODEL));
        ranker::install(&args.hub).await?;
        note(&format!("Saved in {place}. The reader uses it from now on, on this machine alone."));
    }
    Ok(Exit::Done)
}
