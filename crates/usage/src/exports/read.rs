//! Reading exports. The same session may be in many, as it was on different days, or with different
//! periods chosen. The fullest copy stands for all, and counts each request that any of them does.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use jiff::Timestamp;
use rayon::prelude::*;

use super::ExportLine;
use crate::packed::unpack;
use crate::records::{Bytes, Form, Packed, Place};
use crate::sessions::{Session, Stamp, each_line};

/// So many bytes of lines are parsed side by side.
const BATCH: usize = 8 << 20;
/// About how many bytes of an agent's files make one of an export.
const SHRUNK_BY: u64 = 10;

/// A session as one export has it.
struct Copy {
    packed: Packed,
    began: Option<Timestamp>,
    stamp: Stamp,
    /// The fingerprints of its own requests, and of those among them that count. Both are sorted.
    own: Vec<u64>,
    counted: Vec<u64>,
    /// It counts requests that its record does not.
    has_absorbed: bool,
    /// Which of two is the fuller. It ends with what the line is, and not with where it was found.
    rank: (usize, usize, Reverse<Option<String>>, u64),
}

/// The copies that no other can stand for, by their session's name.
#[derive(Default)]
struct Copies(BTreeMap<String, Vec<Copy>>);

/// What cannot be read is added to `failures`, and the rest still counts.
pub(crate) fn read(files: &[PathBuf], failures: &mut Vec<String>) -> Result<Vec<Place>> {
    let mut copies = Copies::default();
    for file in files {
        let (mut lines, mut bytes, mut number, mut errors) = (Vec::new(), 0, 0, Vec::new());
        let read = each_line(file, u64::MAX, |line| {
            (number, bytes) = (number + 1, bytes + line.len());
            lines.extend((!line.trim().is_empty()).then(|| (number, line.to_owned())));
            if bytes > BATCH {
                errors.extend(copies.add(file, std::mem::take(&mut lines)));
                bytes = 0;
            }
        });
        errors.extend(copies.add(file, lines));
        errors.extend(read.err().map(|error| error.to_string()));
        let more = if errors.len() > 1 {
            format!(" (and {} more)", errors.len() - 1)
        } else {
            String::new()
        };
        failures.extend(errors.first().map(|first| format!("{}: {first}{more}", file.display())));
    }
    let sorted = |mut copies: Vec<Copy>| {
        copies.sort_by(|a, b| a.rank.cmp(&b.rank));
        copies
    };
    Vec::from_iter(copies.0.into_values().flat_map(sorted))
        .into_par_iter()
        .map(Copy::into_place)
        .collect()
}

impl Copies {
    /// Takes lines with their numbers, and says what is wrong with any.
    fn add(&mut self, file: &Path, lines: Vec<(usize, String)>) -> Vec<String> {
        let parse = |(number, line): (usize, String)| {
            Copy::of(file, &line).map_err(|error| format!("line {number}: {error:#}"))
        };
        let parsed: Vec<_> = lines.into_par_iter().map(parse).collect();
        parsed.into_iter().filter_map(|copy| copy.map(|copy| self.insert(copy)).err()).collect()
    }

    /// A session's subagents and forks may have its name. They have other requests, and so stay apart.
    fn insert(&mut self, mut copy: Copy) {
        let namesakes = self.0.entry(copy.packed.outline.name.clone()).or_default();
        if let Some(fuller) = namesakes.iter_mut().find(|it| it.stands_for(&copy)) {
            return fuller.absorb(&copy);
        }
        for lesser in Vec::from_iter(namesakes.extract_if(.., |it| copy.stands_for(it))) {
            copy.absorb(&lesser);
        }
        namesakes.push(copy);
    }
}

impl Copy {
    fn of(file: &Path, line: &str) -> Result<Self> {
        let ExportLine { mut record, .. } = base::files::parse_row(line.as_bytes())?;
        record.file = file.display().to_string();
        let fingerprints = |wanted: fn(&&crate::sessions::Request) -> bool| {
            let mut all = Vec::from_iter(
                record.requests.iter().filter(wanted).map(|it| record.fingerprint_of(it)),
            );
            all.sort_unstable();
            all
        };
        let (own, counted) =
            (fingerprints(|it| it.complete && !it.inherited), fingerprints(|it| it.counts()));
        let packed = Packed::of(&record)?;
        let modified = packed.outline.span.map(|(_, last)| last).unwrap_or_default();
        let hash = xxhash_rust::xxh3::xxh3_64(line.trim().as_bytes());
        Ok(Self {
            packed,
            began: record.began,
            stamp: Stamp { bytes: line.len() as u64 * SHRUNK_BY, modified, revision: 0 },
            rank: (own.len(), record.checkpoints.len(), Reverse(record.person), hash),
            own,
            counted,
            has_absorbed: false,
        })
    }

    fn stands_for(&self, other: &Self) -> bool {
        self.rank >= other.rank && other.own.iter().all(|it| self.own.binary_search(it).is_ok())
    }

    fn absorb(&mut self, lesser: &Self) {
        let before = self.counted.len();
        self.counted = itertools::merge(&self.counted, &lesser.counted).copied().collect();
        self.counted.dedup();
        self.has_absorbed |= self.counted.len() > before;
    }

    fn into_place(mut self) -> Result<Place> {
        if let (true, Bytes::InMemory(bytes)) = (self.has_absorbed, &self.packed.bytes) {
            let mut record: Session = unpack(bytes)?;
            let counts =
                |request| self.counted.binary_search(&record.fingerprint_of(request)).is_ok();
            let marks = Vec::from_iter(record.requests.iter().map(counts));
            record
                .requests
                .iter_mut()
                .zip(marks)
                .for_each(|(request, counts)| request.excluded &= !counts);
            self.packed = Packed::of(&record)?;
        }
        // After the same session in an agent's own files, which has its title.
        let order = (self.began, Some(Timestamp::MAX));
        Ok(Place { order, stamp: self.stamp, form: Form::Packed(self.packed.into()) })
    }
}
