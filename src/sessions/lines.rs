//! Reading a file of JSON lines, which may be compressed.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

const BUFFER: usize = 128 << 10;

/// The text of a file's first `bytes`, which are counted after unpacking.
fn open(file: &Path, bytes: u64) -> io::Result<impl Read + use<>> {
    let plain = File::open(file)?;
    let is_packed = file.extension() == Some("zst".as_ref());
    let unpacked: Box<dyn Read> =
        if is_packed { Box::new(zstd::Decoder::new(plain)?) } else { Box::new(plain) };
    Ok(crate::files::decoded(unpacked.take(bytes)))
}

/// The lines at the start of a file, as far as it can be read.
pub(super) fn first_lines(file: &Path, count: usize) -> impl Iterator<Item = String> + use<> {
    let lines = open(file, u64::MAX).into_iter().flat_map(|text| BufReader::new(text).lines());
    lines.take(count).map_while(Result::ok)
}

/// Gives the lines of a file's first `bytes`. Only a line that crosses the buffer's end is copied.
pub(crate) fn each_line(file: &Path, bytes: u64, mut each: impl FnMut(&str)) -> io::Result<()> {
    let mut give = |line: &[u8]| match simdutf8::basic::from_utf8(line) {
        Ok(line) => each(line),
        Err(_) => each(&String::from_utf8_lossy(line)),
    };
    let mut input = BufReader::with_capacity(BUFFER, open(file, bytes)?);
    let mut begun = Vec::new();
    loop {
        let buffer = input.fill_buf()?;
        if buffer.is_empty() {
            give(&begun);
            return Ok(());
        }
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', buffer) {
            if begun.is_empty() {
                give(&buffer[start..end]);
            } else {
                begun.extend_from_slice(&buffer[start..end]);
                give(&begun);
                begun.clear();
            }
            start = end + 1;
        }
        begun.extend_from_slice(&buffer[start..]);
        let length = buffer.len();
        input.consume(length);
    }
}
