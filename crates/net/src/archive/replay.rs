//! Answering a request from an archive.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use hyper::header::{ALT_SVC, CONTENT_ENCODING, DATE, SET_COOKIE};
use hyper::{Method, StatusCode};
use itertools::Itertools;
use jiff::fmt::rfc2822::DateTimeParser;
use serde::{Deserialize, Serialize};
use url::Url;

use super::index::{self, Entry, Place};
use super::indexer::Indexer;
use super::key::{RequestKey, body_hash, names_another_time};
use super::record::{Record, unchunked};
use super::source::{GZIP, Source};
use super::variant::Fit;
use super::{har, zipped};
use crate::message::{RequestKind, WholeRequest, WholeResponse, header};
use base::files;

/// Whether a response is a CAPTCHA or another refusal in place of the content.
pub(crate) type IsBlockPage = fn(&WholeResponse) -> bool;

/// An archive that has been indexed.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Archive {
    pub file: PathBuf,
    index: PathBuf,
    copies: PathBuf,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum ReplayError {
    #[error("too large")]
    TooLarge,
    #[error("the recording cannot be read: {0:#}")]
    Unreadable(#[from] anyhow::Error),
}

/// How well a recorded response answers a request. The least is served, and of equals the first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rank(ResponseKind, Fit);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum ResponseKind {
    Answer,
    /// A temporary redirect. If the same URL also gave a page, this led to a login or set a cookie,
    /// and to serve it would send the tool round in a circle.
    TemporaryRedirect,
    /// A block page, or a failure of the server.
    Refusal,
}

impl Archive {
    /// Indexes a file into `folder`. With `lists_pages`, also gives its pages.
    pub(crate) fn index(path: &Path, folder: &Path, lists_pages: bool) -> Result<(Self, Vec<Url>)> {
        let file = std::path::absolute(path)?;
        let archive = Self { file, index: folder.join("index"), copies: folder.join("copies") };
        let mut indexer = Indexer::new(&archive.copies, lists_pages)?;
        let pages = read(path, &mut indexer)?;
        let entries = indexer.finish()?;
        ensure!(!entries.is_empty(), "it holds no HTTP response with a saved body");
        index::write(&archive.index, entries)?;
        Ok((archive, pages.into_iter().unique().collect()))
    }

    pub(crate) fn has(&self, page: &Url) -> bool {
        let key = RequestKey::of(&Method::GET, page, "");
        index::find(&self.index, key.loose)
            .is_ok_and(|all| all.iter().any(|entry| entry.key.keyless == key.keyless))
    }

    /// `None` if the archive has no answer. `cap` bounds the size of the body.
    pub(crate) fn answer(
        &self,
        request: &WholeRequest,
        kind: RequestKind,
        is_block_page: IsBlockPage,
        cap: usize,
    ) -> Result<Option<WholeResponse>, ReplayError> {
        let entries = self.entries(request, kind)?;
        let mut best: Option<(Rank, WholeResponse)> = None;
        for entry in &entries {
            let response = self.response(entry, cap)?;
            let Some(fit) = entry.variant.fit(&response, &request.headers, kind) else { continue };
            // To judge a page takes time, and a lone one is served whatever it is.
            let kind = if entries.len() == 1 {
                ResponseKind::Answer
            } else {
                kind_of(&response, is_block_page)
            };
            let rank = Rank(kind, fit);
            if best.as_ref().is_none_or(|(best, _)| rank < *best) {
                best = Some((rank, response));
            }
            if rank == Rank(ResponseKind::Answer, Fit::Same) {
                break;
            }
        }
        Ok(best.map(|(_, response)| response))
    }

    /// Those that were recorded for this request, or else for one that means the same.
    fn entries(&self, request: &WholeRequest, kind: RequestKind) -> Result<Vec<Entry>> {
        let WholeRequest { method, url, headers, body } = request;
        let method = if method == Method::HEAD { &Method::GET } else { method };
        let key = RequestKey::of(method, url, &body_hash(body, headers));
        let mut entries = index::find(&self.index, key.loose).context("its index")?;
        if entries.iter().any(|entry| entry.key == key) {
            entries.retain(|entry| entry.key == key);
        } else if kind != RequestKind::Resource || names_another_time(url, jiff::Timestamp::now()) {
            entries.retain(|entry| entry.key.keyless == key.keyless);
            // Several API keys may each have got a page of their own.
            if !entries.iter().map(|entry| entry.key.exact).all_equal() {
                entries.clear();
            }
        } else {
            entries.retain(|it| it.key.keyless == key.keyless || !self.is_of_another_time(it));
        }
        Ok(entries)
    }

    /// Whether its URL named a time that was not the present when it was recorded.
    fn is_of_another_time(&self, entry: &Entry) -> bool {
        let named = || {
            let (record, response) = self.open(entry.head).ok()?;
            let sent =
                || DateTimeParser::new().parse_timestamp(header(&response.headers, DATE)).ok();
            let recorded = record.head.get("warc-date").parse().ok().or_else(sent)?;
            Some(names_another_time(&record.url("warc-target-uri")?, recorded))
        };
        named().unwrap_or(false)
    }

    fn response(&self, entry: &Entry, cap: usize) -> Result<WholeResponse, ReplayError> {
        let (mut record, mut response) = self.open(entry.body)?;
        let (truncated, mut body) = (!record.head.get("warc-truncated").is_empty(), Vec::new());
        if record.block.limit() > cap as u64 {
            return Err(ReplayError::TooLarge);
        }
        record.block.read_to_end(&mut body).context("a body")?;
        response.body = unchunked(&response.headers, body).into();
        let mut response = response.decoded(truncated, cap).ok_or(ReplayError::TooLarge)?;
        if entry.head != entry.body {
            // The revisit's headers may name another compression than the original's body had.
            let (_, mut revisit) = self.open(entry.head)?;
            revisit.headers.remove(CONTENT_ENCODING);
            revisit.body = response.body;
            response = revisit.decoded(false, cap).ok_or(ReplayError::TooLarge)?;
        }
        // Someone else's archive may hold their session.
        response.headers.remove(SET_COOKIE);
        response.headers.remove(ALT_SVC);
        Ok(response)
    }

    /// A record, read up to the body of its response.
    fn open(&self, place: Place) -> Result<(Record<Source<File>>, WholeResponse)> {
        let mut file = File::open(if place.is_in_copies() { &self.copies } else { &self.file })?;
        file.seek(SeekFrom::Start(place.offset()))?;
        let mut record = Record::open(Source::new(file)?)?;
        let response = record.response_head()?.context("it has changed since it was opened")?;
        Ok((record, response))
    }
}

/// Tells the format by the file's first bytes. Gives its pages.
fn read(path: &Path, indexer: &mut Indexer) -> Result<Vec<Url>> {
    let mut file = BufReader::new(File::open(path)?);
    let start = file.fill_buf()?;
    if start.starts_with(b"PK") {
        return zipped::index(path, indexer);
    }
    if start.starts_with(GZIP) || start.trim_ascii_start().starts_with(b"WARC/") {
        // A recorder that was killed, or is still at work, may have begun a further record.
        let whole = sys::finished_length(path)?;
        indexer.add_warc(file.take(whole), Some(0))?;
        return Ok(indexer.take_pages());
    }
    let mut text = BufReader::new(files::decoded(file));
    match text.fill_buf()?.trim_ascii_start().first() {
        Some(b'{') => {
            let beside = |name: &str| std::fs::read(path.with_file_name(name));
            har::index(text, beside, indexer).map(|()| indexer.take_pages())
        }
        Some(_) => {
            bail!("it is not a WARC, a WACZ or a HAR: the signature at byte 0 matches none of them")
        }
        None => bail!("the file is empty"),
    }
}

fn kind_of(response: &WholeResponse, is_block_page: IsBlockPage) -> ResponseKind {
    match response.status {
        StatusCode::FOUND | StatusCode::SEE_OTHER | StatusCode::TEMPORARY_REDIRECT => {
            ResponseKind::TemporaryRedirect
        }
        status if status.is_server_error() || is_block_page(response) => ResponseKind::Refusal,
        _ => ResponseKind::Answer,
    }
}
