//! A WACZ: a zip file with WARCs in `archive/`, and a list of its pages.

use std::fs::File;
use std::io::{BufRead, BufReader};

use anyhow::{Context, Result};
use serde_json::Value;
use url::Url;
use zip::{CompressionMethod, ZipArchive};

use super::indexer::Indexer;

const PAGES: &str = "pages/pages.jsonl";

/// Indexes its WARCs, and gives the pages that it lists.
pub(super) fn index(file: File, indexer: &mut Indexer) -> Result<Vec<Url>> {
    let zip = ZipArchive::new(BufReader::new(file));
    let mut zip = zip.context("the list of files at its end is damaged or cut off")?;
    let mut pages = Vec::new();
    for number in 0..zip.len() {
        let member = zip.by_index(number).with_context(|| format!("file {} in it", number + 1))?;
        let name = String::from_utf8_lossy(member.name_raw()).into_owned();
        if name == PAGES {
            for line in BufReader::new(member).split(b'\n') {
                let page: Value = serde_json::from_slice(&line.context(PAGES)?).unwrap_or_default();
                pages.extend(page["url"].as_str().and_then(|url| Url::parse(url).ok()));
            }
        } else if name.ends_with(".warc") || name.ends_with(".warc.gz") {
            let is_stored = member.compression() == CompressionMethod::Stored;
            let start = member.data_start().filter(|_| is_stored);
            indexer.add_warc(member, start).context(name)?;
        }
    }
    Ok(pages)
}
