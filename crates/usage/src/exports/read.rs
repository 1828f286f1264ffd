//! Reading exports. The same session may be in many, as it was on different days, or with different
//! periods chosen. The fullest copy stands for all, and counts each request that any of them does.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use foldhash::HashMap;
use itertools::Itertools;
use jiff::Timestamp;
use rayon::prelude::*;

use super::ExportLine;
use crate::packed::unpack;
use crate::records::{Bytes, Form, Packed, Place};
use crate::sessions::{Request, Session, Stamp, each_line};

/// So many bytes of lines are parsed side by side.
const BATCH: usize = 8 << 20;
/// About how many bytes of an agent's files make one of an export.
const SHRUNK_BY: u64 = 10;

/// A session as one export has it.
struct Copy {
    packed: Packed,
    began: Option<Timestamp>,
    stamp: Stamp,
    /// Sorted fingerprints: of the requests of its main conversation that no parent paid for, and of
    /// all the requests that count.
    own: Vec<u64>,
    counted: Vec<u64>,
    /// Which of two is the fuller: by its main requests, all its requests, its totals and its tokens.
    /// The rest decides by what the line is, and not by where it was found.
    rank: ([u64; 4], Reverse<Option<String>>, u64),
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
    let sorted = |copies: Vec<Copy>| copies.into_iter().sorted_by(|a, b| a.rank.cmp(&b.rank));
    Ok(copies.0.into_values().flat_map(sorted).map(Copy::into_place).collect())
}

impl Copies {
    /// Takes lines with their numbers, and says what is wrong with any.
    fn add(&mut self, file: &Path, lines: Vec<(usize, String)>) -> Vec<String> {
        let parse = |(number, line): (usize, String)| (number, Copy::of(file, &line));
        let parsed: Vec<_> = lines.into_par_iter().map(parse).collect();
        let error = |(number, copy): (usize, Result<Copy>)| {
            copy.and_then(|copy| self.insert(copy))
                .err()
                .map(|error| format!("line {number}: {error:#}"))
        };
        parsed.into_iter().filter_map(error).collect()
    }

    /// A session's subagents and forks may have its name. They have other requests, and so stay apart.
    fn insert(&mut self, mut copy: Copy) -> Result<()> {
        let namesakes = self.0.entry(copy.packed.outline.name.clone()).or_default();
        if let Some(fuller) = namesakes.iter_mut().find(|it| it.stands_for(&copy)) {
            return fuller.absorb(&copy);
        }
        for lesser in Vec::from_iter(namesakes.extract_if(.., |it| copy.stands_for(it))) {
            copy.absorb(&lesser)?;
        }
        namesakes.push(copy);
        Ok(())
    }
}

impl Copy {
    fn of(file: &Path, line: &str) -> Result<Self> {
        let ExportLine { mut record, .. } = base::files::parse_row(line.as_bytes())?;
        record.file = file.display().to_string();
        let has_main = record.requests.iter().any(|it| it.thread.is_none() && !it.inherited);
        let own = fingerprints(&record, |it| {
            it.complete && !it.inherited && (it.thread.is_none() || !has_main)
        });
        let packed = Packed::of(&record)?;
        let modified = packed.outline.span.map(|(_, last)| last).unwrap_or_default();
        let [main, all, totals] =
            [own.len(), record.requests.len(), record.checkpoints.len()].map(|it| it as u64);
        let tokens = record.requests.iter().map(|request| request.charge.usage.total()).sum();
        let hash = xxhash_rust::xxh3::xxh3_64(line.trim().as_bytes());
        Ok(Self {
            packed,
            began: record.began,
            stamp: Stamp { bytes: line.len() as u64 * SHRUNK_BY, modified, revision: 0 },
            own,
            counted: fingerprints(&record, Request::counts),
            rank: ([main, all, totals, tokens], Reverse(record.person), hash),
        })
    }

    fn stands_for(&self, other: &Self) -> bool {
        self.rank >= other.rank && is_within(&other.own, &self.own)
    }

    fn absorb(&mut self, lesser: &Self) -> Result<()> {
        if is_within(&lesser.counted, &self.counted) {
            return Ok(());
        }
        let (mut record, other) = (self.record()?, lesser.record()?);
        let counted =
            HashMap::from_iter(other.completed().map(|it| (other.fingerprint_of(it), it)));
        for index in 0..record.requests.len() {
            if let Some(chosen) = counted.get(&record.fingerprint_of(&record.requests[index]))
                && std::mem::take(&mut record.requests[index].excluded)
            {
                record.requests[index].calls.clone_from(&chosen.calls);
            }
        }
        record.adopt_subagents(other, |_| true);
        (self.counted, self.packed) =
            (fingerprints(&record, Request::counts), Packed::of(&record)?);
        Ok(())
    }

    fn record(&self) -> Result<Session> {
        let Bytes::InMemory(bytes) = &self.packed.bytes else { unreachable!("it was packed here") };
        unpack(bytes)
    }

    fn into_place(self) -> Place {
        // After the same session in an agent's own files, which has its title.
        let order = (self.began, Some(Timestamp::MAX));
        Place { order, stamp: self.stamp, form: Form::Packed(self.packed.into()) }
    }
}

fn fingerprints(record: &Session, wanted: impl Fn(&Request) -> bool) -> Vec<u64> {
    record
        .requests
        .iter()
        .filter(|it| wanted(it))
        .map(|it| record.fingerprint_of(it))
        .sorted()
        .collect()
}

fn is_within(some: &[u64], all: &[u64]) -> bool {
    some.iter().all(|one| all.binary_search(one).is_ok())
}
