//! A bookmark, by which the status line of a large session need not read it all again.
//!
//! It has the session's figures as of the last full reading. A refresh reads only the last megabyte
//! before the bookmark and all after it, and adds what the latter adds to the former. That is exact
//! for the tokens, the cost and the context.
//!
//! The costliest tool's share cannot be had that way, but it can be bounded. Say that the tool had
//! $412 of $1,000, and $2 were spent since. Whether it got none of those or all, it has 41%. Once
//! the two bounds round differently, or in any other doubt, the session is read in full again.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Entry;
use crate::Query;
use crate::accounting::{Amount, Prices, Uncounted};
use crate::sessions::{Arguments, Catalog, LineReader, Listing};
use crate::summary::{Summary, ToolRow};

/// A smaller session is read in full within a few hundredths of a second.
pub(super) const LARGE: u64 = 8 << 20;
const LOOK_BACK: u64 = 1 << 20;
/// More requests move the calibration, and with it a share, by far less than this.
const DRIFT: f64 = 0.0002;

#[derive(Serialize, Deserialize)]
pub(super) struct Bookmark {
    pub at: Timestamp,
    /// See [`Prices::revision`].
    prices: u64,
    bill: Sums,
    /// The costliest tool, and its billed tokens and dollars.
    tool: (String, u64, f64),
    /// The dollars of the next.
    runner_up: f64,
}

/// The parts of a bill that can be added and taken away.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Sums {
    billed: u64,
    usd: f64,
    unpriced: u64,
    /// How many things make it a lower bound.
    gaps: u64,
}

impl Bookmark {
    /// `None` unless the costliest tool has a price.
    pub(super) fn of(summary: &Summary, prices: &Prices) -> Option<Self> {
        let tool = summary.tools.first().filter(|tool| tool.amount.usd > 0.0)?;
        Some(Self {
            at: Timestamp::now(),
            prices: prices.revision,
            bill: Sums::of(summary),
            tool: (tool.name.clone(), tool.amount.billed, tool.amount.usd),
            runner_up: summary.tools.get(1).map_or(0.0, |tool| tool.amount.usd),
        })
    }

    /// The figures of the catalog's one session, if they are sure to be those of a full reading.
    pub(super) fn go_on(
        self,
        entry: &Entry,
        catalog: &Catalog,
        query: &Query,
        prices: &Prices,
    ) -> Option<Summary> {
        let [listing] = &catalog.listings[..] else { return None };
        (self.prices == prices.revision).then_some(())?;
        let reader = listing.source().line_reader(listing, catalog, Arguments::Harmless)?;
        let mut end = SessionEnd { listing, entry, grown: grown(entry, listing)?, reader };
        end.read_to_bookmark()?;
        let before = query.summary_of(vec![end.reader.session()], prices).ok()?;
        end.read_on()?;
        self.with(&before, query.summary_of(vec![end.reader.session()], prices).ok()?)
    }

    /// `before` and `after` are of the end of the session, without and with what is new.
    fn with(self, before: &Summary, after: Summary) -> Option<Summary> {
        let (old, less, more) = (self.bill, Sums::of(before), Sums::of(&after));
        let add = |part: fn(Sums) -> u64| (part(old) + part(more)).checked_sub(part(less));
        let spent = more.usd - less.usd;
        let amount = Amount {
            billed: add(|it| it.billed)?,
            usd: old.usd + spent,
            unpriced: add(|it| it.unpriced)?,
            lower_bound: add(|it| it.gaps)? > 0,
        };
        let (name, billed, usd) = self.tool;
        let drift = if more.billed == less.billed { 0.0 } else { DRIFT * amount.usd };
        let percent = |usd: f64| (100.0 * usd / amount.usd).round();
        let is_sure = percent(usd - drift) == percent(usd + spent + drift)
            && usd - drift >= self.runner_up + spent;
        let tool = ToolRow {
            name,
            amount: Amount { billed, usd, ..Amount::default() },
            ..ToolRow::default()
        };
        is_sure.then(|| Summary { amount, whole: amount, tools: vec![tool], ..after })
    }
}

impl Sums {
    fn of(summary: &Summary) -> Self {
        let Amount { billed, usd, unpriced, .. } = summary.amount;
        let Uncounted { responses, compactions, tool_requests, surcharges, fees, .. } =
            summary.uncounted;
        Self {
            billed,
            usd,
            unpriced,
            gaps: responses + compactions + tool_requests + surcharges + fees,
        }
    }
}

/// The end of a session, read as a session of its own. Each step gives `None` in any doubt.
struct SessionEnd<'a> {
    listing: &'a Listing,
    entry: &'a Entry,
    grown: Vec<(usize, Range<u64>)>,
    reader: Box<dyn LineReader>,
}

impl SessionEnd<'_> {
    /// The requests before the bookmark must be in the record, or the file was rewritten.
    fn read_to_bookmark(&mut self) -> Option<()> {
        for (file, new) in self.grown.clone() {
            let start = new.start.saturating_sub(LOOK_BACK);
            let text = self
                .text(file, start..new.start)
                .filter(|it| it.is_empty() || it.ends_with('\n'))?;
            // The first line in sight may be torn, and the first request may lack some rows.
            let known = self.read(file, text.lines().skip(usize::from(start > 0)))?;
            ((start == 0 || known.len() > 1) && !known.contains(&false)).then_some(())?;
        }
        // The client's own totals are of the whole session, and may have held a subagent's new requests.
        let had_totals = !std::mem::take(&mut self.reader.session().checkpoints).is_empty();
        (!had_totals || self.grown.len() == 1).then_some(())
    }

    /// Those after it must not be, or they are copies of requests from further back.
    fn read_on(&mut self) -> Option<()> {
        for (file, new) in self.grown.clone() {
            let text = self.text(file, new)?;
            (!self.read(file, text.lines())?.contains(&true)).then_some(())?;
        }
        self.reader.session().checkpoints.is_empty().then_some(())
    }

    /// Says of each request that the lines add whether it is in the record.
    fn read<'l>(&mut self, file: usize, lines: impl Iterator<Item = &'l str>) -> Option<Vec<bool>> {
        let before = self.reader.session().requests.len();
        self.reader.turn_to(self.listing, file);
        lines.for_each(|line| self.reader.line(line));
        let session = &*self.reader.session();
        let is_known = |key: u64| self.entry.ties.binary_search(&(key as u32)).is_ok();
        session.requests[before..]
            .iter()
            .map(|request| session.key_of(request).map(is_known))
            .collect()
    }

    fn text(&self, file: usize, bytes: Range<u64>) -> Option<String> {
        let length = Some(bytes.end - bytes.start).filter(|length| *length < LARGE)?;
        let (mut file, mut text) = (File::open(&self.listing.files[file].path).ok()?, Vec::new());
        file.seek(SeekFrom::Start(bytes.start)).ok()?;
        file.take(length).read_to_end(&mut text).ok()?;
        Some(String::from_utf8_lossy(&text).into_owned())
    }
}

/// The indices of the session's own file and of those that have grown, each with its new bytes.
/// `None` if one has changed in another way.
fn grown(entry: &Entry, listing: &Listing) -> Option<Vec<(usize, Range<u64>)>> {
    let known =
        foldhash::HashMap::from_iter(entry.listing.files.iter().map(|it| (&it.path, it.stamp)));
    let mut grown = Vec::new();
    for (index, file) in listing.files.iter().enumerate() {
        let before = known.get(&file.path).copied();
        let bytes = before.map_or(0, |stamp| stamp.bytes)..file.stamp.bytes;
        if before.is_some_and(|stamp| stamp != file.stamp) && bytes.is_empty() {
            return None;
        }
        grown.extend((index == 0 || !bytes.is_empty()).then_some((index, bytes)));
    }
    (!entry.is_partial).then_some(grown)
}
