//! Reading a file of JSON lines, which may be compressed.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

const BUFFER: usize = 128 << 10;

pub(super) fn open(file: &Path) -> io::Result<Box<dyn Read>> {
    let plain = File::open(file)?;
    if file.extension() == Some("zst".as_ref()) {
        Ok(Box::new(zstd::Decoder::new(plain)?))
    } else {
        Ok(Box::new(plain))
    }
}

/// Gives the lines of a file's first `bytes`. Only a line that crosses the buffer's end is copied.
pub(super) fn each_line(file: &Path, bytes: u64, mut each: impl FnMut(&str)) -> io::Result<()> {
    let mut give = |line: &[u8]| match simdutf8::basic::from_utf8(line) {
        Ok(line) => each(line.trim_start_matches('\u{feff}')),
        Err(_) => each(&String::from_utf8_lossy(line)),
    };
    let mut input = BufReader::with_capacity(BUFFER, open(file)?.take(bytes));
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
