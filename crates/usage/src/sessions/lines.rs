//! A helper for the sources whose files are lines of JSON, which may be compressed.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use bstr::io::BufReadExt;

use super::{Listing, Session};

pub(super) const ENDINGS: [&str; 2] = [".jsonl", ".jsonl.zst"];
const BUFFER: usize = 128 << 10;

/// Builds a session from the lines of its files, and keeps none of them.
pub(crate) trait LineReader {
    /// The lines that come next are of the listing's file with this index.
    fn turn_to(&mut self, _: &Listing, _index: usize) {}

    fn line(&mut self, line: &str);

    fn session(&mut self) -> &mut Session;
}

/// Gives a reader all the lines of a session's files, as far as each can be read.
pub(super) fn load(listing: &Listing, mut reader: impl LineReader) -> Session {
    let mut failure = None;
    for (index, path) in listing.paths().enumerate() {
        reader.turn_to(listing, index);
        failure = failure.or(each_line(path, u64::MAX, |line| reader.line(line)).err());
    }
    Session { failure: failure.map(|error| error.to_string()), ..std::mem::take(reader.session()) }
}

/// The name of such a file, without its endings.
pub(crate) fn stem(file: &Path) -> Option<&str> {
    let name = file.file_name()?.to_str()?;
    ENDINGS.iter().find_map(|ending| name.strip_suffix(ending))
}

/// The text of a file's first `bytes`, which are counted after unpacking.
pub(super) fn open(file: &Path, bytes: u64) -> io::Result<impl BufRead + use<>> {
    Ok(BufReader::with_capacity(BUFFER, text_of(file, bytes)?))
}

fn text_of(file: &Path, bytes: u64) -> io::Result<impl Read + use<>> {
    let plain = File::open(file)?;
    let is_packed = file.extension() == Some("zst".as_ref());
    let unpacked: Box<dyn Read> =
        if is_packed { Box::new(zstd::Decoder::new(plain)?) } else { Box::new(plain) };
    Ok(base::files::decoded(unpacked.take(bytes)))
}

/// A file's first `bytes` as text.
pub(super) fn start_of(file: &Path, bytes: u64) -> io::Result<String> {
    let mut start = Vec::with_capacity(bytes as usize);
    // An archive that breaks off is left to its source, which reads what there is of it.
    let _ = text_of(file, bytes)?.read_to_end(&mut start);
    Ok(String::from_utf8_lossy(&start).into_owned())
}

/// The lines at the start of a file, as far as it can be read.
pub(crate) fn first_lines(file: &Path, count: usize) -> impl Iterator<Item = String> + use<> {
    let lines = text_of(file, u64::MAX).into_iter().flat_map(|text| BufReader::new(text).lines());
    lines.take(count).map_while(Result::ok)
}

/// Gives the lines of a file's first `bytes`.
pub(crate) fn each_line(file: &Path, bytes: u64, mut each: impl FnMut(&str)) -> io::Result<()> {
    open(file, bytes)?.for_byte_line(|line| {
        match simdutf8::basic::from_utf8(line) {
            Ok(line) => each(line),
            Err(_) => each(&String::from_utf8_lossy(line)),
        }
        Ok(true)
    })
}
