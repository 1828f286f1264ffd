//! A recording as `run.json` names it.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use base::text::hex;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Recording {
    pub file: PathBuf,
    /// Of the whole file, as `sha256sum` prints it. `None` until a run has finished writing it.
    pub sha256: Option<String>,
}

impl Recording {
    pub fn begun(file: &Path) -> Self {
        Self { file: file.to_owned(), sha256: None }
    }

    pub fn finished(file: &Path) -> Result<Self> {
        let sha256 = digest(file).with_context(|| format!("cannot read {}", file.display()))?;
        Ok(Self { sha256: Some(sha256), ..Self::begun(file) })
    }

    /// Tells it from other recordings, wherever the file lies.
    pub fn short_hash(&self) -> String {
        self.sha256.as_ref().map_or("unfinished".into(), |hash| format!("SHA-256 {hash:.12}"))
    }

    /// "shop.warc.gz (SHA-256 0a1b2c3d4e5f)".
    pub fn name(&self) -> String {
        format!("{} ({})", self.file.file_name().unwrap_or_default().display(), self.short_hash())
    }
}

fn digest(file: &Path) -> std::io::Result<String> {
    let (mut file, mut hash) =
        (BufReader::with_capacity(1 << 20, File::open(file)?), Sha256::new());
    while let chunk @ [_, ..] = file.fill_buf()? {
        hash.update(chunk);
        let read = chunk.len();
        file.consume(read);
    }
    Ok(hex(&hash.finalize()))
}
