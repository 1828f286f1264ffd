//! Archives as other tools write them, and reading ours.

use std::io::Read;

use super::Home;

/// A WARC record. `fields` are further header lines, each with its line end.
pub fn record(kind: &str, url: &str, fields: &str, block: &[u8]) -> Vec<u8> {
    let head = format!(
        "WARC/1.0\r\nWARC-Type: {kind}\r\nWARC-Target-URI: {url}\r\n{fields}\
         Content-Type: application/http\r\nContent-Length: {}\r\n\r\n",
        block.len()
    );
    [head.as_bytes(), block, b"\r\n\r\n"].concat()
}

/// `head` is the status and the headers, a line each.
pub fn response(url: &str, head: &str, body: impl AsRef<[u8]>) -> Vec<u8> {
    let head = format!("HTTP/1.1 {}\r\n\r\n", head.replace('\n', "\r\n"));
    record("response", url, "", &[head.as_bytes(), body.as_ref()].concat())
}

pub fn page(url: &str, words: &str) -> Vec<u8> {
    response(url, "200 OK\nContent-Type: text/html", html(words))
}

pub fn html(words: &str) -> String {
    format!("<!doctype html><html><title>A page</title><body><p>{words}</p></body></html>")
}

/// The text of a gzipped recording, which must be whole.
pub fn unzipped(home: &Home, name: &str) -> String {
    let (file, mut bytes) = (std::fs::File::open(home.path(name)).unwrap(), Vec::new());
    flate2::read::MultiGzDecoder::new(file).read_to_end(&mut bytes).unwrap();
    String::from_utf8_lossy(&bytes).into_owned()
}
