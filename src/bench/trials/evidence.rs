//! Keeping a trial's evidence without its secrets.

use std::path::Path;

use anyhow::Result;
use bstr::ByteSlice;
use itertools::Itertools;
use serde_json::Value;

use base::text::{Secrets, without_surrogates};

/// Copies the files of a folder, but for the streamed fragments, which may cut a secret in two.
pub(super) fn copy_masked(from: &Path, to: &Path, secrets: &[&Secrets]) -> Result<()> {
    for file in std::fs::read_dir(from)?.flatten().filter(|file| file.path().is_file()) {
        let content = std::fs::read(file.path())?;
        let copy: String = if file.path().extension().is_some_and(|it| it == "txt") {
            // A tool may have wrapped a secret over two lines.
            secrets.iter().fold(content.to_str_lossy().into(), |text, secrets| secrets.hide(&text))
        } else {
            let whole =
                content.lines().filter(|line| !line.contains_str("\"content_block_delta\""));
            whole.map(|line| masked(line, secrets)).try_collect()?
        };
        base::files::replace_private(&to.join(file.file_name()), copy.as_bytes())?;
    }
    Ok(())
}

/// A line of JSON has its texts masked one by one. Any other line is one text.
fn masked(line: &[u8], secrets: &[&Secrets]) -> Result<String> {
    let parsed = serde_json::from_slice(line)
        .or_else(|_| serde_json::from_slice(&without_surrogates(line)))
        .ok();
    let mut value = parsed.filter(Value::is_object).unwrap_or_else(|| line.to_str_lossy().into());
    secrets.iter().try_for_each(|secrets| secrets.hide_in(&mut value))?;
    Ok(value.as_str().map_or_else(|| value.to_string(), str::to_owned) + "\n")
}
