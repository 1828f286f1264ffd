//! Reading a file of JSON lines, which may be compressed.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use bstr::io::BufReadExt;

const BUFFER: usize = 128 << 10;

/// The text of a file's first `bytes`, which are counted after unpacking.
pub(super) fn open(file: &Path, bytes: u64) -> io::Result<impl BufRead + use<>> {
    let plain = File::open(file)?;
    let is_packed = file.extension() == Some("zst".as_ref());
    let unpacked: Box<dyn Read> =
        if is_packed { Box::new(zstd::Decoder::new(plain)?) } else { Box::new(plain) };
    Ok(BufReader::with_capacity(BUFFER, base::files::decoded(unpacked.take(bytes))))
}

/// The lines at the start of a file, as far as it can be read.
pub(super) fn first_lines(file: &Path, count: usize) -> impl Iterator<Item = String> + use<> {
    let lines = open(file, u64::MAX).into_iter().flat_map(BufRead::lines);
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
