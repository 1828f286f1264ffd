//! A WARC record, and the HTTP message inside one: reading and writing.

use std::io::{self, BufRead, Read};

use anyhow::{Context, Result, bail, ensure};
use bstr::ByteSlice;
use hyper::header::{HeaderMap, HeaderName, HeaderValue};
use hyper::{Method, StatusCode};
use url::Url;

use crate::message::{WholeResponse, header, listed};

/// No real head comes near this. Without a limit, a file that is no WARC could fill the memory.
const LONGEST_HEAD: u64 = 1 << 20;

/// Our own field of a request record. It stands in for the body, which may hold a password.
pub(super) const BODY_HASH: &str = "Agent-Bench-Body-Hash";

/// A first line and its fields, up to the empty line. WARC and HTTP write them alike.
#[derive(Clone)]
pub(super) struct Head {
    first_line: String,
    pub fields: HeaderMap,
}

impl Head {
    /// Skips a field that HTTP does not allow, such as the `:status` that some archives keep.
    pub(super) fn read(reader: &mut impl BufRead) -> io::Result<Self> {
        let mut lines: Vec<Vec<u8>> = Vec::new();
        for line in reader.take(LONGEST_HEAD).split(b'\n') {
            let line = line?;
            match (line.trim_ascii(), lines.last_mut()) {
                ([], _) => break,
                (more, Some(folded)) if line[0].is_ascii_whitespace() => {
                    folded.extend([b" ", more].concat());
                }
                (whole, _) => lines.push(whole.to_vec()),
            }
        }
        let fields = lines.iter().skip(1).filter_map(|line| line.split_once_str(":"));
        let first_line = lines.first().map(|line| line.to_str_lossy().into_owned());
        Ok(Self { first_line: first_line.unwrap_or_default(), fields: header_map(fields) })
    }

    pub(super) fn get(&self, name: &str) -> &str {
        header(&self.fields, name)
    }

    pub(super) fn method(&self) -> Option<Method> {
        self.first_line.split(' ').next()?.parse().ok()
    }

    pub(super) fn status(&self) -> Option<StatusCode> {
        self.first_line.strip_prefix("HTTP/")?.split_whitespace().nth(1)?.parse().ok()
    }
}

/// The fields that HTTP allows among these.
pub(super) fn header_map<'a>(fields: impl Iterator<Item = (&'a [u8], &'a [u8])>) -> HeaderMap {
    let mut headers = HeaderMap::new();
    for (name, value) in fields {
        let value = HeaderValue::from_bytes(value.trim_ascii());
        if let (Ok(name), Ok(value)) = (HeaderName::from_bytes(name.trim_ascii()), value) {
            // This fails only for tens of thousands of them.
            let _ = headers.try_append(name, value);
        }
    }
    headers
}

pub(super) struct Record<R> {
    pub head: Head,
    pub block: io::Take<R>,
}

impl<R: BufRead> Record<R> {
    /// Reads the head of the record that starts here.
    pub(super) fn open(mut reader: R) -> Result<Self> {
        let head = Head::read(&mut reader)?;
        let length = head.get("content-length").parse();
        if length.is_err()
            && "WARC/".starts_with(&format!("{:.5}", head.first_line))
            && reader.fill_buf()?.is_empty()
        {
            bail!(breaks_off());
        }
        ensure!(head.first_line.starts_with("WARC/"), "no WARC record starts there");
        Ok(Self { block: reader.take(length.ok().context("it has no Content-Length")?), head })
    }

    /// Reads to the end of the block.
    pub(super) fn finish(mut self) -> Result<()> {
        io::copy(&mut self.block, &mut io::sink())?;
        ensure!(self.block.limit() == 0, breaks_off());
        Ok(())
    }

    pub(super) fn kind(&self) -> &str {
        self.head.get("warc-type")
    }

    /// `None` unless the field holds a web address. Wget puts it in angle brackets.
    pub(super) fn url(&self, field: &str) -> Option<Url> {
        let url = Url::parse(self.head.get(field).trim_matches(['<', '>'])).ok()?;
        matches!(url.scheme(), "http" | "https").then_some(url)
    }

    /// The status and the headers of the response in this record, if there is one. The block is
    /// left at its body.
    pub(super) fn response_head(&mut self) -> io::Result<Option<WholeResponse>> {
        if self.kind() == "resource" {
            let content_type = [(&b"content-type"[..], self.head.get("content-type").as_bytes())];
            let headers = header_map(content_type.into_iter());
            return Ok(Some(WholeResponse { headers, ..WholeResponse::default() }));
        }
        let head = Head::read(&mut self.block)?;
        Ok(head.status().map(|status| WholeResponse {
            status,
            headers: head.fields,
            body: <_>::default(),
        }))
    }
}

fn breaks_off() -> io::Error {
    io::Error::new(io::ErrorKind::UnexpectedEof, "the file ends in the middle of it")
}

/// A body without its chunking. Some archives say `chunked` of a body that no longer is.
pub(super) fn unchunked(headers: &HeaderMap, body: Vec<u8>) -> Vec<u8> {
    let join = || {
        let (mut joined, mut rest) = (Vec::new(), &body[..]);
        while !rest.is_empty() {
            let (line, data) = rest.split_once_str("\r\n")?;
            let size = line.split_str(";").next()?.trim_ascii().to_str().ok()?;
            let size = usize::from_str_radix(size, 16).ok()?;
            if size == 0 {
                break;
            }
            // A crawler may have cut the last chunk short.
            let (chunk, after) = data.split_at(size.min(data.len()));
            joined.extend_from_slice(chunk);
            rest = if after.len() < 2 { &[] } else { after.strip_prefix(b"\r\n")? };
        }
        Some(joined)
    };
    let is_chunked = listed(headers, "transfer-encoding").iter().any(|it| it == "chunked");
    is_chunked.then(join).flatten().unwrap_or(body)
}

/// A first line and its fields, with the empty line that ends them.
pub(super) fn write_head<'a>(
    first_line: &str,
    fields: impl Iterator<Item = (&'a str, &'a [u8])>,
) -> Vec<u8> {
    let mut head = [first_line, "\r\n"].concat().into_bytes();
    for (name, value) in fields {
        head.extend([name.as_bytes(), b": ", value, b"\r\n"].concat());
    }
    head.extend(b"\r\n");
    head
}

pub(super) fn fields(headers: &HeaderMap) -> impl Iterator<Item = (&str, &[u8])> {
    headers.iter().map(|(name, value)| (name.as_str(), value.as_bytes()))
}

/// A response as the block of a record.
pub(super) fn write_response(response: &WholeResponse) -> Vec<u8> {
    let (status, length) = (response.status, response.body.len().to_string());
    let line = format!("HTTP/1.1 {} {}", status.as_u16(), status.canonical_reason().unwrap_or(""));
    let fields = fields(&response.headers).filter(|(name, _)| *name != "content-length");
    let head = write_head(&line, fields.chain([("content-length", length.as_bytes())]));
    [&head[..], &response.body].concat()
}

pub(super) fn write_record(fields: &[(&str, &str)], block: &[u8]) -> Vec<u8> {
    let length = block.len().to_string();
    let fields = fields.iter().copied().chain([("Content-Length", length.as_str())]);
    let head = write_head("WARC/1.1", fields.map(|(name, value)| (name, value.as_bytes())));
    [&head[..], block, b"\r\n\r\n"].concat()
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(testing::seeded())]
        #[test]
        fn chunks_are_joined_and_a_plain_body_is_left_alone(chunks in vec(vec(any::<u8>(), 1..300), 1..5)) {
            let headers = header_map([(&b"Transfer-Encoding"[..], &b"Chunked"[..])].into_iter());
            let framed = chunks.iter().flat_map(|it| [format!("{:X};x\r\n", it.len()).as_bytes(), it, b"\r\n"].concat());
            prop_assert_eq!(unchunked(&headers, framed.chain(*b"0\r\n\r\n").collect()), chunks.concat());
            let plain = [b"<p>", &chunks.concat()[..]].concat();
            prop_assert_eq!(unchunked(&headers, plain.clone()), plain);
        }

        #[test]
        fn a_record_is_read_back_whole_and_a_cut_one_is_refused(block in vec(any::<u8>(), 1..200), cut in any::<prop::sample::Index>()) {
            let written = write_record(&[("WARC-Type", "resource")], &block);
            let (mut record, mut read) = (Record::open(&written[..]).unwrap(), Vec::new());
            record.block.read_to_end(&mut read).unwrap();
            prop_assert_eq!((record.kind(), read), ("resource", block));
            let cut = &written[..cut.index(written.len() - 4)];
            prop_assert!(Record::open(cut).and_then(Record::finish).is_err());
        }
    }
}
