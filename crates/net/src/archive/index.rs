//! The index of an archive: a sorted file of fixed-size entries. A run builds it once, and the
//! server of every trial searches it in place.

use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::Path;

use super::key::RequestKey;
use super::variant::Variant;

/// One recorded response.
#[derive(Clone, Copy, Default)]
pub(super) struct Entry {
    pub key: RequestKey,
    pub variant: Variant,
    /// The record with its status and headers.
    pub head: Place,
    /// The record with its body: the same, or for a revisit the one that it refers to.
    pub body: Place,
}

/// Where a record can be read: an offset in the archive, or with the top bit set in the copies.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Place(u64);

const IN_COPIES: u64 = 1 << 63;
const WORDS: usize = 8;
const ENTRY_BYTES: u64 = WORDS as u64 * 8;

impl Place {
    pub(super) fn in_archive(offset: u64) -> Self {
        Self(offset)
    }

    pub(super) fn in_copies(offset: u64) -> Self {
        Self(offset | IN_COPIES)
    }

    pub(super) fn is_in_copies(self) -> bool {
        self.0 & IN_COPIES != 0
    }

    pub(super) fn offset(self) -> u64 {
        self.0 & !IN_COPIES
    }
}

/// Entries with the same loose key stay in the archive's order.
pub(super) fn write(path: &Path, mut entries: Vec<Entry>) -> io::Result<()> {
    entries.sort_by_key(|entry| entry.key.loose);
    let mut file = BufWriter::new(File::create(path)?);
    for Entry { key, variant: Variant { accept, asked_for, tool }, head, body } in entries {
        let words = [key.loose, key.keyless, key.exact, accept, asked_for, tool, head.0, body.0];
        file.write_all(words.map(u64::to_le_bytes).as_flattened())?;
    }
    file.flush()
}

/// The entries with this loose key.
pub(super) fn find(path: &Path, loose: u64) -> io::Result<Vec<Entry>> {
    let mut file = File::open(path)?;
    let count = file.metadata()?.len() / ENTRY_BYTES;
    let mut entry = |number: u64| {
        let mut words = [[0; 8]; WORDS];
        file.seek(SeekFrom::Start(number * ENTRY_BYTES))?;
        file.read_exact(words.as_flattened_mut())?;
        let [loose, keyless, exact, accept, asked_for, tool, head, body] =
            words.map(u64::from_le_bytes);
        let (key, variant) =
            (RequestKey { loose, keyless, exact }, Variant { accept, asked_for, tool });
        io::Result::Ok(Entry { key, variant, head: Place(head), body: Place(body) })
    };
    let (mut first, mut end) = (0, count);
    while first < end {
        let middle = first.midpoint(end);
        if entry(middle)?.key.loose < loose { first = middle + 1 } else { end = middle }
    }
    let entries = (first..count).map(entry);
    entries.take_while(|entry| !entry.as_ref().is_ok_and(|it| it.key.loose != loose)).collect()
}
