//! A HAR, as a browser's developer tools save it. It is one JSON value, read an entry at a time.

use std::collections::HashSet;
use std::fmt;
use std::io::{self, BufReader, Read};

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use bstr::BString;
use hyper::StatusCode;
use hyper::header::{CONTENT_ENCODING, CONTENT_TYPE, HeaderMap, TRANSFER_ENCODING};
use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use url::Url;

use super::indexer::{Indexer, RecordedRequest};
use super::key::body_hash;
use super::record::header_map;
use crate::message::{RequestKind, WholeResponse};
use base::address;
use base::text::{media_type, plural};

#[derive(Deserialize)]
struct HarEntry {
    /// Names the tab, or the page load, that it belongs to.
    pageref: Option<String>,
    request: HarRequest,
    response: HarResponse,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct HarRequest {
    method: String,
    url: String,
    #[serde(default)]
    headers: Vec<HarHeader>,
    post_data: Option<Content>,
}

#[derive(Deserialize)]
struct HarResponse {
    /// Not a status at all for a request that failed.
    status: i64,
    #[serde(default)]
    headers: Vec<HarHeader>,
    #[serde(default)]
    content: Content,
}

/// Texts are read as bytes, since browsers write binary data as strings that are not valid Unicode.
#[derive(Deserialize)]
struct HarHeader {
    name: BString,
    value: BString,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Content {
    size: Option<f64>,
    mime_type: Option<String>,
    text: Option<BString>,
    encoding: Option<String>,
    /// Playwright keeps the text in a file of this name, unless it is told to embed it.
    #[serde(rename = "_file")]
    file: Option<String>,
}

impl Content {
    fn attach(&mut self, mut beside: impl FnMut(&str) -> io::Result<Vec<u8>>) -> Result<()> {
        let Some(name) = &self.file else { return Ok(()) };
        // A HAR may come from anyone, and must not have us serve the user's other files.
        let is_attachment = regex::regex!(r"^[[:xdigit:]]{32,}(\.[\w.+-]+)?$").is_match(name);
        ensure!(is_attachment, "`_file` is not named after a hash, as Playwright names a body");
        let body =
            beside(name).with_context(|| format!("its body {name} is not beside the HAR"))?;
        self.text = Some(body.into());
        Ok(())
    }
}

/// `beside` reads a file that lies beside the HAR.
pub(super) fn index(
    text: impl Read,
    mut beside: impl FnMut(&str) -> io::Result<Vec<u8>>,
    indexer: &mut Indexer,
) -> Result<()> {
    let mut tabs_with_page = HashSet::new();
    let mut incomplete = Vec::new();
    let entries = Each(|HarEntry { pageref, request, mut response }| {
        let Ok(url) = Url::parse(&request.url) else { return Ok(()) };
        let mut posted = request.post_data.unwrap_or_default();
        posted.attach(&mut beside)?;
        response.content.attach(&mut beside)?;
        let headers = headers(&request.headers);
        let has_page = pageref.as_ref().is_some_and(|tab| tabs_with_page.contains(tab));
        if response.is_incomplete_html()
            && RequestKind::of(&url, &headers, has_page) == RequestKind::Page
        {
            incomplete.extend(address::for_ledger(url.as_str()));
        }
        let Some(response) = response.whole()? else { return Ok(()) };
        let request = RecordedRequest {
            method: request.method.parse().context("the method is malformed")?,
            body_hash: body_hash(&posted.text.unwrap_or_default(), &headers),
            headers,
            has_page,
        };
        if url.scheme().starts_with("http") && indexer.add_exchange(&url, request, &response)? {
            tabs_with_page.extend(pageref);
        }
        Ok(())
    });
    let mut json = serde_json::Deserializer::from_reader(BufReader::new(text));
    let read = Field("log", Field("entries", entries)).deserialize(&mut json);
    read.and_then(|()| json.end()).context("the HAR is damaged")?;
    if let Some(first) = incomplete.first() {
        let pages = plural(incomplete.len(), "page");
        tracing::warn!("the HAR lacks all or a part of the body of {pages}, such as {first}");
    }
    Ok(())
}

impl HarResponse {
    /// A browser may drop a body, or keep only its start, and still give the whole size. Some
    /// room is left, since the size may be that of another charset.
    fn is_incomplete_html(&self) -> bool {
        let Content { size, mime_type, text, .. } = &self.content;
        let saved = text.as_ref().map_or(0, |text| text.len()) as f64;
        let room = if saved == 0.0 { 0.0 } else { saved / 10.0 + 1000.0 };
        self.status == 200
            && mime_type.as_deref().is_some_and(|kind| media_type(kind) == "text/html")
            && size.is_some_and(|size| size > saved + room)
    }

    /// `None` for a request that failed, or whose body the browser did not save.
    fn whole(self) -> Result<Option<WholeResponse>> {
        let Content { size, mime_type, text, encoding, file } = self.content;
        let status = u16::try_from(self.status).ok().and_then(|it| StatusCode::from_u16(it).ok());
        let Some(mut status) = status else { return Ok(None) };
        let mut body = Vec::from(text.unwrap_or_default());
        if body.is_empty()
            && status.is_success()
            && size.is_some_and(|size| size != 0.0)
            && status != StatusCode::NO_CONTENT
        {
            return Ok(None);
        }
        // The browser has put the body from its cache in.
        if status == StatusCode::NOT_MODIFIED && !body.is_empty() {
            status = StatusCode::OK;
        }
        let mut headers = headers(&self.headers);
        headers.remove(CONTENT_ENCODING);
        headers.remove(TRANSFER_ENCODING);
        let declared = headers.get(CONTENT_TYPE).and_then(|it| it.to_str().ok().map(str::to_owned));
        let mut content_type = declared.or(mime_type);
        if encoding.as_deref() == Some("base64") {
            body.retain(|byte| !byte.is_ascii_whitespace());
            body = BASE64_STANDARD.decode(body).context("the body is not base64")?;
        } else if file.is_none() || str::from_utf8(&body).is_ok() {
            // The text is Unicode now, whatever charset the site sent it in.
            content_type = content_type.map(|it| format!("{}; charset=utf-8", media_type(&it)));
        }
        if let Some(Ok(content_type)) = content_type.map(|it| it.parse()) {
            headers.insert(CONTENT_TYPE, content_type);
        }
        Ok(Some(WholeResponse { status, headers, body: body.into() }))
    }
}

fn headers(list: &[HarHeader]) -> HeaderMap {
    header_map(list.iter().map(|header| (&header.name[..], &header.value[..])))
}

/// Reads one field of an object with a seed, and skips the others.
struct Field<S>(&'static str, S);

/// Gives each entry of a list to a function, and keeps none.
struct Each<F>(F);

impl<'de, S: DeserializeSeed<'de, Value = ()>> DeserializeSeed<'de> for Field<S> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<(), D::Error> {
        json.deserialize_map(self)
    }
}

impl<'de, S: DeserializeSeed<'de, Value = ()>> Visitor<'de> for Field<S> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "an object with `{}`", self.0)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<(), A::Error> {
        let (name, mut seed) = (self.0, Some(self.1));
        while let Some(key) = fields.next_key::<String>()? {
            match seed.take_if(|_| key == name) {
                Some(seed) => fields.next_value_seed(seed)?,
                None => drop(fields.next_value::<IgnoredAny>()?),
            }
        }
        if seed.is_some() { Err(A::Error::missing_field(name)) } else { Ok(()) }
    }
}

impl<'de, F: FnMut(HarEntry) -> Result<()>> DeserializeSeed<'de> for Each<F> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<(), D::Error> {
        json.deserialize_seq(self)
    }
}

impl<'de, F: FnMut(HarEntry) -> Result<()>> Visitor<'de> for Each<F> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list of entries")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut entries: A) -> Result<(), A::Error> {
        for number in 1.. {
            let Some(entry) = entries.next_element()? else { break };
            self.0(entry)
                .map_err(|error| A::Error::custom(format!("entry {number}: {error:#}")))?;
        }
        Ok(())
    }
}
