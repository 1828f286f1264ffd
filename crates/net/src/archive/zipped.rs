//! Archives in a zip file: a WACZ, which has WARCs and lists of its pages; several WACZs in one, as
//! Browsertrix offers them; and Playwright's HAR, with a file for each body.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::Value;
use url::Url;
use zip::{CompressionMethod, ZipArchive};

use super::har;
use super::indexer::Indexer;
use base::files;

/// Indexes all that is in it, and gives its pages.
pub(super) fn index(path: &Path, indexer: &mut Indexer) -> Result<Vec<Url>> {
    let mut zip = open(File::open(path)?)?;
    let mut pages = wacz(&mut zip, Some(0), indexer)?;
    for number in 0..zip.len() {
        let (name, start) = member(&mut zip, number)?;
        if name.ends_with(".wacz") && start.is_some() {
            let mut inner = open(zip.by_index_seek(number)?).context(name.clone())?;
            pages.extend(wacz(&mut inner, start, indexer).context(name)?);
        } else if name.ends_with(".wacz") {
            // A zip file is read from its end, so a compressed one has to be unpacked first.
            let mut copy = tempfile::tempfile()?;
            io::copy(&mut zip.by_index(number)?, &mut copy).context(name.clone())?;
            pages.extend(open(copy).and_then(|mut it| wacz(&mut it, None, indexer)).context(name)?);
        } else if name.ends_with(".har") {
            let mut bodies = open(File::open(path)?)?;
            let folder = &name[..name.rfind('/').map_or(0, |slash| slash + 1)];
            let beside = |file: &str| {
                let mut body = Vec::new();
                bodies.by_name(&format!("{folder}{file}"))?.read_to_end(&mut body).map(|_| body)
            };
            let text = files::decoded(zip.by_index(number)?);
            har::index(text, beside, indexer).context(name)?;
            pages.extend(indexer.take_pages());
        }
    }
    Ok(pages)
}

/// Gives the pages that it lists, or else those that were found in it. `start` is where in the
/// replayed file it lies, unless it cannot be read in place there.
fn wacz(
    zip: &mut ZipArchive<impl Read + Seek>,
    start: Option<u64>,
    indexer: &mut Indexer,
) -> Result<Vec<Url>> {
    // `pages.jsonl` has the pages that a crawl began with, and `extraPages.jsonl` the others.
    let (mut first, mut further) = (Vec::new(), Vec::new());
    for number in 0..zip.len() {
        let (name, offset) = member(zip, number)?;
        if name.starts_with("pages/") && name.ends_with(".jsonl") {
            let listed = if name == "pages/pages.jsonl" { &mut first } else { &mut further };
            for line in BufReader::new(zip.by_index(number)?).split(b'\n') {
                let line = line.with_context(|| name.clone())?;
                let page: Value = serde_json::from_slice(&line).unwrap_or_default();
                listed.extend(page["url"].as_str().and_then(|url| Url::parse(url).ok()));
            }
        } else if name.ends_with(".warc") || name.ends_with(".warc.gz") {
            let in_place = start.zip(offset).map(|(start, offset)| start + offset);
            indexer.add_warc(zip.by_index(number)?, in_place).context(name)?;
        }
    }
    let (listed, found) = ([first, further].concat(), indexer.take_pages());
    Ok(if listed.is_empty() { found } else { listed })
}

fn open<R: Read + Seek>(file: R) -> Result<ZipArchive<BufReader<R>>> {
    let zip = ZipArchive::new(BufReader::new(file));
    zip.context("the list of files at its end is damaged or cut off")
}

/// Its name, and where its bytes start if they are not compressed.
fn member(zip: &mut ZipArchive<impl Read + Seek>, number: usize) -> Result<(String, Option<u64>)> {
    let member = zip.by_index(number).with_context(|| format!("file {} in it", number + 1))?;
    let is_stored = member.compression() == CompressionMethod::Stored;
    let name = String::from_utf8_lossy(member.name_raw()).into_owned();
    Ok((name, member.data_start().filter(|_| is_stored)))
}
