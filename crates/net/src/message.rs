//! Whole HTTP messages, as the proxy holds them when it records, replays or logs in.

use std::io::{self, Read};

use axum::body::{Body, Bytes};
use hyper::header::{
    ACCEPT, ACCEPT_LANGUAGE, AsHeaderName, CONNECTION, CONTENT_ENCODING, CONTENT_LENGTH,
    CONTENT_TYPE, HeaderMap, REFERER, TRAILER, TRANSFER_ENCODING, UPGRADE_INSECURE_REQUESTS,
    USER_AGENT,
};
use hyper::{Method, Response, StatusCode};
use url::Url;

#[derive(Clone)]
pub(super) struct WholeRequest {
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Bytes,
}

/// Its body is neither chunked nor compressed, so every tool can read it.
#[derive(Debug, Clone, Default)]
pub struct WholeResponse {
    pub status: StatusCode,
    pub(super) headers: HeaderMap,
    pub body: Bytes,
}

/// What a request is for, as far as its headers tell.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum RequestKind {
    /// The page that the tool was sent to.
    Page,
    /// A document that the tool asks for beside that: a frame, a prefetched page, `robots.txt`.
    SideDocument,
    /// A script, a style, an image, or data that a script fetches.
    Resource,
}

impl WholeRequest {
    /// Whether a browser asks for a page or a frame, whose scripts it will run.
    pub(super) fn is_browsers_document(&self) -> bool {
        self.headers.contains_key(UPGRADE_INSECURE_REQUESTS)
    }

    /// For a [`RequestKind::Resource`]: whether it is a script or data of the page's own site.
    /// Images, styles and fonts add no text, and those of other sites mostly track or advertise.
    pub(super) fn may_bring_content(&self) -> bool {
        let Self { url, headers, .. } = self;
        match header(headers, "sec-fetch-dest") {
            // Over plain HTTP a browser names neither the destination nor the site.
            "" => {
                let referrer = Url::parse(header(headers, REFERER));
                let is_media =
                    regex::regex!(r"\.(woff2?|[ot]tf|mp[34]|webm)$").is_match(url.path());
                !asks_for_asset(headers)
                    && !is_media
                    && referrer.is_ok_and(|page| page.host() == url.host())
            }
            "script" | "empty" => header(headers, "sec-fetch-site").starts_with("same-"),
            _ => false,
        }
    }
}

fn asks_for_asset(headers: &HeaderMap) -> bool {
    let accept = header(headers, ACCEPT);
    accept.is_empty() || ["image/", "text/css"].iter().any(|it| accept.starts_with(it))
}

impl RequestKind {
    /// `has_page` is whether a page has already arrived, in the call or in the browser's tab.
    pub(super) fn of(url: &Url, headers: &HeaderMap, has_page: bool) -> Self {
        let (accept, is_referred) = (header(headers, ACCEPT), headers.contains_key(REFERER));
        // The reader's Chromium gives our own name. Unlike our client, it also names a language.
        let is_browser = match header(headers, USER_AGENT).split('/').next() {
            Some(base::NAME) => headers.contains_key(ACCEPT_LANGUAGE),
            product => product == Some("Mozilla"),
        };
        let is_asset = asks_for_asset(headers);
        match header(headers, "sec-fetch-dest") {
            _ if url.path() == "/robots.txt" => Self::SideDocument,
            _ if headers.contains_key("sec-purpose") => Self::SideDocument,
            "document" => Self::Page,
            "iframe" | "frame" | "embed" | "object" => Self::SideDocument,
            // Over plain HTTP a browser does not name the destination, so it has to be inferred.
            "" if !is_browser => Self::Page,
            "" if is_asset || is_referred && !accept.contains("text/html") => Self::Resource,
            "" if is_referred && has_page => Self::SideDocument,
            "" => Self::Page,
            _ => Self::Resource,
        }
    }
}

impl WholeResponse {
    /// Where it sends the client, if it is a redirect.
    pub fn redirect(&self) -> Option<&str> {
        self.headers
            .get(hyper::header::LOCATION)
            .filter(|_| self.status.is_redirection())?
            .to_str()
            .ok()
    }

    /// Undoes the compression that the headers name. A body that turns out not to have it is kept
    /// as it is: archives often store the decoded body under the original headers.
    ///
    /// Of a body that is known to be `truncated`, as much is decoded as there is. `None` if it
    /// comes to more than `cap` bytes.
    pub(super) fn decoded(mut self, truncated: bool, cap: usize) -> Option<Self> {
        self.body = decompressed(self.body, &self.headers, truncated, cap)?;
        for framing in [CONTENT_ENCODING, CONTENT_LENGTH, TRANSFER_ENCODING, TRAILER, CONNECTION] {
            self.headers.remove(framing);
        }
        Some(self)
    }

    pub fn content_type(&self) -> &str {
        header(&self.headers, CONTENT_TYPE)
    }

    pub(super) fn send(self) -> Response<Body> {
        let mut response = Response::new(Body::from(self.body));
        (*response.status_mut(), *response.headers_mut()) = (self.status, self.headers);
        response
    }
}

/// The compressions that [`decompressed`] undoes, as a request offers them.
pub const CODINGS: &str = "zstd,gzip,deflate,br";

/// The body of [`WholeResponse::decoded`]. Our own client reads with it too, so that it gets the
/// same page whether or not that is being recorded.
pub fn decompressed(
    mut body: Bytes,
    headers: &HeaderMap,
    truncated: bool,
    cap: usize,
) -> Option<Bytes> {
    for coding in listed(headers, CONTENT_ENCODING).iter().rev() {
        let mut plain = Vec::new();
        let read = decoder(coding, &body)
            .and_then(|it| it.take((cap as u64).saturating_add(1)).read_to_end(&mut plain));
        if read.is_ok() || truncated && !plain.is_empty() {
            body = plain.into();
        }
    }
    (body.len() <= cap).then_some(body)
}

fn decoder<'a>(coding: &str, body: &'a [u8]) -> io::Result<Box<dyn Read + 'a>> {
    Ok(match coding {
        "gzip" | "x-gzip" => Box::new(flate2::read::MultiGzDecoder::new(body)),
        "deflate" if has_zlib_header(body) => Box::new(flate2::read::ZlibDecoder::new(body)),
        // Some servers leave that header out, and browsers accept it.
        "deflate" => Box::new(flate2::read::DeflateDecoder::new(body)),
        "br" => Box::new(brotli_decompressor::Decompressor::new(body, 1 << 16)),
        "zstd" => Box::new(zstd::Decoder::new(body)?),
        _ => return Err(io::ErrorKind::Unsupported.into()),
    })
}

/// RFC 1950, section 2.2.
fn has_zlib_header(body: &[u8]) -> bool {
    matches!(*body, [a, b, ..] if a & 0x0f == 8 && u16::from_be_bytes([a, b]).is_multiple_of(31))
}

/// A header's first value, or nothing.
pub(super) fn header(headers: &HeaderMap, name: impl AsHeaderName) -> &str {
    headers.get(name).and_then(|value| str::from_utf8(value.as_bytes()).ok()).unwrap_or_default()
}

/// The items of a header that holds a list, in lower case.
pub(super) fn listed(headers: &HeaderMap, name: impl AsHeaderName) -> Vec<String> {
    let lines = headers.get_all(name).into_iter().filter_map(|value| value.to_str().ok());
    lines.flat_map(|line| line.split(',')).map(|item| item.trim().to_ascii_lowercase()).collect()
}
