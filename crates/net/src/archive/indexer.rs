//! Reading through an archive once, to find each response and the request that it answered.

use std::collections::{HashMap, VecDeque};
use std::fs::File;
use std::io::{self, BufRead, BufWriter, Read, Seek, Write};
use std::path::Path;

use anyhow::Result;
use hyper::header::{HeaderMap, HeaderName};
use hyper::{Method, StatusCode};
use url::Url;

use super::index::{Entry, Place};
use super::key::{RequestKey, body_hash, hash};
use super::record::{BODY_HASH, Head, Record, fields, write_head, write_record, write_response};
use super::source::Source;
use super::variant::{Variant, varied};
use crate::message::{RequestKind, WholeResponse};
use base::text::media_type;

/// A request lies just before or after its response, unless several writers took turns. It is
/// looked for among this many records.
const WINDOW: usize = 64;
/// A longer body is hashed by its start, and so is never matched.
const LONGEST_POST: u64 = 8 << 20;

pub(super) struct Indexer {
    entries: Vec<Entry>,
    /// For each entry, the names by which its body is known, or for a revisit asked for.
    names: Vec<BodyNames>,
    /// The latest requests and responses of a WARC, each until its other half is found.
    requests: VecDeque<Half<RecordedRequest>>,
    responses: VecDeque<Half<RecordedResponse>>,
    copies: BufWriter<File>,
    /// `None` unless the pages were asked for.
    pages: Option<Vec<Url>>,
}

#[derive(Default)]
pub(super) struct RecordedRequest {
    pub method: Method,
    pub headers: HeaderMap,
    pub body_hash: String,
    /// Whether the browser's tab already had a page.
    pub has_page: bool,
}

struct RecordedResponse {
    entry: usize,
    is_readable: bool,
    vary: Vec<HeaderName>,
    request: Option<RecordedRequest>,
}

struct Half<T> {
    url: Url,
    id: String,
    /// The id of the other half, if the record gives it.
    other: String,
    half: T,
}

/// Hashes of a record's id, of its payload's digest and of its URL with its date, or 0.
#[derive(Clone, Copy, Default)]
struct BodyNames {
    hashes: [u64; 3],
    role: Role,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Role {
    #[default]
    Original,
    /// Has the headers, and takes the body from an original.
    Revisit,
    /// Says only that an original still held.
    NotModified,
    /// Answers no request in full.
    Useless,
}

impl Indexer {
    pub(super) fn new(copies: &Path, lists_pages: bool) -> io::Result<Self> {
        Ok(Self {
            entries: Vec::new(),
            names: Vec::new(),
            requests: VecDeque::new(),
            responses: VecDeque::new(),
            copies: BufWriter::new(File::create(copies)?),
            pages: lists_pages.then(Vec::new),
        })
    }

    /// `start` is where in the archive this WARC lies, unless it cannot be read in place there.
    pub(super) fn add_warc(&mut self, warc: impl Read, start: Option<u64>) -> Result<()> {
        Source::new(warc)?.each_record(|record, position| {
            let Some(url) = record.url("warc-target-uri") else { return Ok(()) };
            let in_place = start.filter(|_| position.is_start).map(|start| start + position.offset);
            match record.kind() {
                "request" => self.add_request(url, record),
                // A response that is split over several records is not put together again.
                _ if !record.head.get("warc-segment-number").is_empty() => Ok(()),
                "response" | "revisit" | "resource" => self.add_response(url, record, in_place),
                _ => Ok(()),
            }
        })
    }

    /// Adds an exchange that is in no WARC. True if it is a page.
    pub(super) fn add_exchange(
        &mut self,
        url: &Url,
        request: RecordedRequest,
        response: &WholeResponse,
    ) -> io::Result<bool> {
        let place = Place::in_copies(self.copies.stream_position()?);
        let fields = [("WARC-Type", "response"), ("WARC-Target-URI", url.as_str())];
        self.copies.write_all(&write_record(&fields, &write_response(response)))?;
        let mut recorded = self.push(place, Some(response), BodyNames::default());
        recorded.request = Some(request);
        Ok(self.settle(url, recorded))
    }

    fn add_request(&mut self, url: Url, record: &mut Record<impl BufRead>) -> Result<()> {
        let (head, mut body) = (Head::read(&mut record.block)?, Vec::new());
        (&mut record.block).take(LONGEST_POST).read_to_end(&mut body)?;
        let method = head.method().unwrap_or_default();
        let body_hash = match record.head.get(BODY_HASH) {
            // Some tools leave a further line end after a request that has no body.
            "" if method.is_safe() => String::new(),
            "" => body_hash(&body, &head.fields),
            given => given.to_owned(),
        };
        let request = RecordedRequest { method, headers: head.fields, body_hash, has_page: false };
        let request = Half::of(url, &record.head, request);
        let mut waiting = self.responses.iter_mut().rev().filter(|it| it.half.request.is_none());
        match waiting.find(|response| response.goes_with(&request)) {
            Some(response) => response.half.request = Some(request.half),
            None => self.requests.push_back(request),
        }
        self.requests.drain(..self.requests.len().saturating_sub(WINDOW));
        Ok(())
    }

    fn add_response(
        &mut self,
        url: Url,
        record: &mut Record<impl BufRead>,
        in_place: Option<u64>,
    ) -> Result<()> {
        let (place, response) = match in_place {
            Some(offset) => (Place::in_archive(offset), record.response_head()?),
            None => self.copy(record)?,
        };
        let mut recorded =
            Half::of(url, &record.head, self.push(place, response.as_ref(), BodyNames::of(record)));
        let request = self.requests.iter().rposition(|request| request.goes_with(&recorded));
        recorded.half.request =
            request.and_then(|place| self.requests.remove(place)).map(|it| it.half);
        self.responses.push_back(recorded);
        self.settle_all_but(WINDOW);
        Ok(())
    }

    /// Copies a record to where it can be read in place, and gives the head of its response.
    fn copy(
        &mut self,
        record: &mut Record<impl BufRead>,
    ) -> io::Result<(Place, Option<WholeResponse>)> {
        let place = Place::in_copies(self.copies.stream_position()?);
        self.copies.write_all(&write_head("WARC/1.1", fields(&record.head.fields)))?;
        let mut start = Vec::new();
        (&mut record.block).take(1 << 20).read_to_end(&mut start)?;
        io::copy(&mut start.as_slice().chain(&mut record.block), &mut self.copies)?;
        let block = start.as_slice().take(u64::MAX);
        Ok((place, Record { head: record.head.clone(), block }.response_head()?))
    }

    fn push(
        &mut self,
        place: Place,
        response: Option<&WholeResponse>,
        mut names: BodyNames,
    ) -> RecordedResponse {
        let status = response.map(|response| response.status);
        names.role = match (names.role, status) {
            (Role::Revisit, None | Some(StatusCode::NOT_MODIFIED)) => Role::NotModified,
            (_, None | Some(StatusCode::NOT_MODIFIED | StatusCode::PARTIAL_CONTENT)) => {
                Role::Useless
            }
            (_, Some(status)) if status.is_informational() => Role::Useless,
            (role, _) => role,
        };
        let is_readable = response.is_some_and(|response| {
            let readable = ["text/html", "application/xhtml+xml", "text/markdown", "text/plain"];
            response.status == StatusCode::OK
                && readable.contains(&&*media_type(response.content_type()))
        });
        self.entries.push(Entry { head: place, body: place, ..Entry::default() });
        self.names.push(names);
        let vary = response.map(varied).unwrap_or_default();
        RecordedResponse { entry: self.entries.len() - 1, is_readable, vary, request: None }
    }

    fn settle_all_but(&mut self, latest: usize) {
        while self.responses.len() > latest
            && let Some(response) = self.responses.pop_front()
        {
            self.settle(&response.url, response.half);
        }
    }

    /// Gives an entry its key. A response whose request was not kept answered a plain GET.
    fn settle(&mut self, url: &Url, response: RecordedResponse) -> bool {
        let variant = response.request.as_ref().map(|it| Variant::of(&it.headers, &response.vary));
        let RecordedRequest { method, headers, body_hash, has_page } =
            response.request.unwrap_or_default();
        let entry = &mut self.entries[response.entry];
        entry.key = RequestKey::of(&method, url, &body_hash);
        entry.variant = variant.unwrap_or(Variant::UNKNOWN);
        let is_page = response.is_readable
            && method == Method::GET
            && RequestKind::of(url, &headers, has_page) == RequestKind::Page;
        if is_page && let Some(pages) = &mut self.pages {
            pages.push(url.clone());
        }
        is_page
    }

    /// The pages that have been found since the last call, if they were asked for.
    pub(super) fn take_pages(&mut self) -> Vec<Url> {
        self.settle_all_but(0);
        self.pages.as_mut().map(std::mem::take).unwrap_or_default()
    }

    /// The entries, each revisit with its original's body.
    pub(super) fn finish(mut self) -> io::Result<Vec<Entry>> {
        self.settle_all_but(0);
        self.copies.flush()?;
        let is_revisit =
            |names: &&BodyNames| matches!(names.role, Role::Revisit | Role::NotModified);
        let asked = self.names.iter().filter(is_revisit).flat_map(|names| names.hashes);
        let mut originals: HashMap<u64, Option<Place>> =
            asked.filter(|name| *name != 0).map(|name| (name, None)).collect();
        for (entry, names) in
            self.entries.iter().zip(&self.names).filter(|(_, it)| it.role == Role::Original)
        {
            for name in &names.hashes {
                originals.entry(*name).and_modify(|place| *place = place.or(Some(entry.body)));
            }
        }
        let mut names = self.names.iter();
        self.entries.retain_mut(|entry| {
            let BodyNames { hashes, role } = names.next().expect("each entry has its names");
            let original = hashes.iter().find_map(|name| *originals.get(name)?);
            match (role, original) {
                (Role::Original, _) => {}
                (Role::Revisit, Some(original)) => entry.body = original,
                (Role::NotModified, Some(original)) => {
                    (entry.head, entry.body) = (original, original)
                }
                _ => return false,
            }
            true
        });
        Ok(self.entries)
    }
}

impl<T> Half<T> {
    fn of(url: Url, head: &Head, half: T) -> Self {
        let (id, other) = (head.get("warc-record-id"), head.get("warc-concurrent-to"));
        Self { url, id: id.to_owned(), other: other.to_owned(), half }
    }

    fn goes_with<U>(&self, other: &Half<U>) -> bool {
        let are_unlinked = self.other.is_empty() && other.other.is_empty();
        self.url == other.url && (are_unlinked || self.other == other.id || other.other == self.id)
    }
}

impl BodyNames {
    fn of(record: &Record<impl BufRead>) -> Self {
        let (role, [id, url, date]) = match record.kind() {
            "revisit" => (
                Role::Revisit,
                ["warc-refers-to", "warc-refers-to-target-uri", "warc-refers-to-date"],
            ),
            _ => (Role::Original, ["warc-record-id", "warc-target-uri", "warc-date"]),
        };
        let head = &record.head;
        let visit =
            record.url(url).map(|url| format!("{url} {}", head.get(date))).unwrap_or_default();
        let names = [head.get(id), head.get("warc-payload-digest"), &visit];
        Self {
            hashes: names.map(|name| if name.is_empty() { 0 } else { hash(name.as_bytes()) }),
            role,
        }
    }
}
