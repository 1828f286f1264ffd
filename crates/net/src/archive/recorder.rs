//! Appending exchanges to a WARC, from any number of processes.

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use flate2::{Compression, write::GzEncoder};
use serde::{Deserialize, Serialize};
use url::Position;

use super::key::body_hash;
use super::record::{BODY_HASH, fields, write_head, write_record, write_response};
use super::source::{Damaged, GZIP, Source};
use crate::USER_AGENT;
use crate::message::{WholeRequest, WholeResponse};
use base::text::sha256;
use sys::SharedFile;

/// The page of ours that a tool opens to warm up. It is no part of anyone's visit.
pub const WARM_UP_PATH: &str = "/agent-bench-warm-up.html";

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Recorder {
    pub file: PathBuf,
    is_gzipped: bool,
}

impl Recorder {
    /// Makes the file, or checks the one that is there. A run does this once.
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        ensure!(
            extension != "har" && extension != "wacz",
            "--record writes only WARC files; name it FILE.warc.gz"
        );
        let file = std::path::absolute(path)?;
        let locked = SharedFile::lock(&file)?;
        SharedFile::mend_at_exit(&file)?;
        Self::go_on_with(locked, file)
    }

    /// On Windows, a locked file can be read only through the handle that holds the lock.
    fn go_on_with(mut locked: SharedFile, file: PathBuf) -> Result<Self> {
        let (extension, mut start) =
            (file.extension().unwrap_or_default().to_ascii_lowercase(), Vec::new());
        locked.read_from_start()?.take(5).read_to_end(&mut start)?;
        let is_gzipped =
            if start.is_empty() { extension != "warc" } else { start.starts_with(GZIP) };
        ensure!(
            is_gzipped || b"WARC/".starts_with(&start),
            "it is not a WARC, so it is left as it is"
        );
        if let Some(whole) = unfinished_end(locked.read_from_start()?)? {
            tracing::warn!("{}: the last record is incomplete, and is removed", file.display());
            locked.cut(whole)?;
        }
        let recorder = Self { file, is_gzipped };
        if locked.is_empty()? {
            let about = format!("software: {USER_AGENT}\r\nformat: WARC File Format 1.1\r\n");
            let fields = [("WARC-Type", "warcinfo"), ("Content-Type", "application/warc-fields")];
            locked.append(&recorder.record(&new_id(), &fields, about.as_bytes())?)?;
        }
        Ok(recorder)
    }

    /// Both have been masked. When this returns, they survive the death of the process.
    pub(crate) fn append(
        &self,
        request: &WholeRequest,
        response: &WholeResponse,
    ) -> io::Result<()> {
        if request.url.path() == WARM_UP_PATH {
            return Ok(());
        }
        let (url, response_id) = (request.url.as_str(), new_id());
        let payload = format!("sha256:{}", sha256(&response.body));
        let of_response = [
            ("WARC-Type", "response"),
            ("WARC-Target-URI", url),
            ("WARC-Payload-Digest", &payload),
            ("Content-Type", "application/http; msgtype=response"),
        ];
        let mut records = self.record(&response_id, &of_response, &write_response(response))?;

        let mut of_request = vec![
            ("WARC-Type", "request"),
            ("WARC-Target-URI", url),
            ("WARC-Concurrent-To", &response_id),
            ("Content-Type", "application/http; msgtype=request"),
        ];
        // No rule finds every password in a body, so none is kept.
        let body = body_hash(&request.body, &request.headers);
        if !body.is_empty() {
            of_request.extend([("WARC-Truncated", "unspecified"), (BODY_HASH, &body)]);
        }
        let line = format!("{} {} HTTP/1.1", request.method, &request.url[Position::BeforePath..]);
        let head = write_head(&line, fields(&request.headers));
        records.extend(self.record(&new_id(), &of_request, &head)?);
        SharedFile::lock(&self.file)?.append(&records)
    }

    /// Each record is a gzip member of its own, so that it can be read without the others.
    fn record(&self, id: &str, fields: &[(&str, &str)], block: &[u8]) -> io::Result<Vec<u8>> {
        let date = format!("{:.3}", jiff::Timestamp::now());
        let digest = format!("sha256:{}", sha256(block));
        let common = [("WARC-Record-ID", id), ("WARC-Date", &date), ("WARC-Block-Digest", &digest)];
        let record = write_record(&[fields, &common].concat(), block);
        if !self.is_gzipped {
            return Ok(record);
        }
        let mut member = GzEncoder::new(Vec::new(), Compression::default());
        member.write_all(&record)?;
        member.finish()
    }
}

fn new_id() -> String {
    format!("<{}>", uuid::Uuid::new_v4().urn())
}

/// Where the last record starts, if the file ends in the middle of it. Nothing that followed it
/// could be read. Any other damage is an error.
fn unfinished_end(file: impl Read) -> Result<Option<u64>> {
    let Err(error) = Source::new(file)?.each_record(|_, _| Ok(())) else {
        return Ok(None);
    };
    let cause = error.root_cause().downcast_ref::<io::Error>().map(io::Error::kind);
    match error.downcast_ref() {
        Some(&Damaged { number: 2.., offset, is_start: true })
            if cause == Some(io::ErrorKind::UnexpectedEof) =>
        {
            Ok(Some(offset))
        }
        _ => Err(error),
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn an_earlier_recording_is_read_through_the_handle_that_locks_it() {
        let folder = tempfile::tempdir().unwrap();
        let (file, moved) = (folder.path().join("a.warc"), folder.path().join("moved"));
        let whole = write_record(&[("WARC-Type", "warcinfo")], b"about");
        std::fs::write(&file, [&whole[..], &whole[..20]].concat()).unwrap();
        let locked = SharedFile::lock(&file).unwrap();
        // A second handle could not be opened now.
        std::fs::rename(&file, &moved).unwrap();
        Recorder::go_on_with(locked, file).unwrap();
        assert_eq!(std::fs::read(moved).unwrap(), whole);
    }
}
