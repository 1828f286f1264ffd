//! The files of the reader's ranker: fetching them when the user asks, and loading them if they are there.

use std::path::PathBuf;
use std::sync::OnceLock;

use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha256};
use url::Url;

use base::files;
use reader::Ranker;

pub const MODEL: &str = "sentence-transformers/all-MiniLM-L6-v2";

/// Each file's name and SHA-256. The weights come last, so a folder that has them is complete.
const FILES: [(&str, &str); 2] = [
    ("vocab.txt", "07eced375cec144d27c900241f3e339478dec958f92fddbc551f295c992038a3"),
    ("model.safetensors", "53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db"),
];

/// A client may hide `AGENT_BENCH_HOME` from its servers unless it is named.
pub(super) const VARIABLE: &str = "AGENT_BENCH_HOME";

pub fn folder() -> Result<PathBuf> {
    Ok(files::home()?.join("ranker"))
}

pub fn is_installed() -> bool {
    folder().is_ok_and(|folder| folder.join(FILES[1].0).is_file())
}

/// Downloads the files from a model hub, or from a mirror that is laid out as one.
pub async fn install(hub: &Url) -> Result<()> {
    let (client, folder) = (net::service_client(hub)?, folder()?);
    base::files::create_private_dir(&folder)?;
    for (name, hash) in FILES {
        let url = format!("{}/{MODEL}/resolve/main/{name}", hub.as_str().trim_end_matches('/'));
        let download = async { client.get(&url).send().await?.error_for_status()?.bytes().await };
        let bytes = download.await.with_context(|| format!("cannot download {name}"))?;
        check(name, &bytes, hash)?;
        base::files::replace(&folder.join(name), &bytes)?;
    }
    Ok(())
}

fn check(name: &str, bytes: &[u8], hash: &str) -> Result<()> {
    let found: String = Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect();
    ensure!(found == hash, "{name} does not have the SHA-256 checksum that agent-bench expects");
    Ok(())
}

/// Loaded at its first use. If its files are damaged, the reader goes on without it.
pub(super) fn loaded() -> Option<&'static Ranker> {
    static LOADED: OnceLock<Option<Ranker>> = OnceLock::new();
    let load = || -> Result<Ranker> {
        let [vocabulary, weights] = FILES.map(|(name, hash)| {
            let bytes = std::fs::read(folder()?.join(name)).context(name)?;
            check(name, &bytes, hash).map(|()| bytes)
        });
        Ranker::new(&weights?, &String::from_utf8(vocabulary?)?)
    };
    let warn = |error: &_| tracing::warn!("{error:#}; run `agent-bench ranker` again");
    is_installed().then(|| LOADED.get_or_init(|| load().inspect_err(warn).ok()).as_ref())?
}
