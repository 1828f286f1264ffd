//! The status line's figures. It is drawn anew after every message, however long its session is.
//!
//! A large session gets a *bookmark* in the history: its figures as of the last full reading. A
//! refresh then reads only the last megabyte before the bookmark and all after it, and adds what the
//! latter adds to the former. That is exact for the tokens, the cost and the context.
//!
//! The costliest tool's share cannot be had that way, but it can be bounded. Say that the tool had
//! $412 of $1,000, and $2 were spent since. Whether it got none of those or all, it has 41%. Once
//! the two bounds round differently, or in any other doubt, the session is read in full again.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use rusqlite::params;
use serde::{Deserialize, Serialize};

use super::update::Update;
use super::{Entry, History, Row, id_of};
use crate::Query;
use crate::accounting::{Amount, Prices, Uncounted};
use crate::packed::{pack, unpack};
use crate::records::Records;
use crate::sessions::{Arguments, Catalog, LineReader, Listing, Search, default_folders};
use crate::summary::{Summary, ToolRow};

/// A smaller session is read in full within a few hundredths of a second.
const LARGE: u64 = 8 << 20;
const LOOK_BACK: u64 = 1 << 20;
/// More requests move the calibration, and with it a share, by far less than this.
const DRIFT: f64 = 0.0002;
/// A session whose bookmark is this old has its end stored by the status line of any other.
const ABANDONED: SignedDuration = SignedDuration::from_hours(12);

#[derive(Serialize, Deserialize)]
struct Bookmark {
    at: Timestamp,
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

/// A summary of one session's file and its subagents', with all that a status line shows. Nothing
/// that goes wrong with the history costs the line; the next `usage` tells of it.
pub fn status(transcript: &Path, history: Option<&Path>, prices: &Prices) -> Result<Summary> {
    let query = Query { paths: vec![transcript.to_owned()], trials: true, ..Query::default() };
    let Some(path) = history else { return query.summary(prices) };
    let summary = refresh(&query, path, prices).or_else(|_| query.summary(prices));
    let _ = store_abandoned(path);
    summary
}

fn refresh(query: &Query, path: &Path, prices: &Prices) -> Result<Summary> {
    let mut history = History::open(path)?;
    let (catalog, rows) = history.find(&query.paths)?;
    if let Some(summary) = history.go_on(&catalog, &rows, query, prices) {
        return Ok(summary);
    }
    let Update { mut places, changes } =
        Update::of(&catalog, rows, &default_folders()?, Arguments::Harmless)?;
    // The line is of the files as they are, and so without the rows that have outlasted them.
    places.drain(..places.len().saturating_sub(catalog.listings.len()));
    let listing = catalog.listings.first().filter(|it| it.stamp().bytes > LARGE).cloned();
    let summary = query
        .count(&Records::new(catalog, places, Some(&history), Arguments::Harmless)?, prices)?;
    // A record that has more than its stamps say would have that counted twice.
    let is_still = |listing: &Listing| {
        let now = Search::of(&Vec::from_iter(listing.paths().cloned()));
        now.is_ok_and(|now| {
            now.files.iter().map(|it| it.stamp.bytes).sum::<u64>() == listing.stamp().bytes
        })
    };
    let _ = match listing.filter(is_still).zip(Bookmark::of(&summary, prices)) {
        None => history.save(changes),
        Some((listing, bookmark)) => history.write(|history| {
            history.apply(changes)?;
            history.set_bookmark(&listing, Some(&bookmark))
        }),
    };
    Ok(summary)
}

/// The history lacks what a session has gained since its bookmark, and its client may delete it
/// before `usage` is next run.
fn store_abandoned(path: &Path) -> Result<()> {
    let mut history = History::open(path)?;
    let is_old = |row: &Row| {
        history.bookmark(row).is_none_or(|it| Timestamp::now().duration_since(it.at) > ABANDONED)
    };
    let Some(row) = history.rows("WHERE bookmark IS NOT NULL", [])?.into_iter().find(is_old) else {
        return Ok(());
    };
    let listing = row.entry.listing;
    let files = Vec::from_iter([listing.path().to_owned()].into_iter().filter(|it| it.exists()));
    let (catalog, rows) = history.find(&files)?;
    let changes = Update::of(&catalog, rows, &default_folders()?, Arguments::Harmless)?.changes;
    history
        .write(|history| history.apply(changes).and_then(|()| history.set_bookmark(&listing, None)))
}

impl History {
    /// The sessions in some files, and their rows.
    fn find(&self, files: &[PathBuf]) -> Result<(Catalog, Vec<Row>)> {
        let catalog = Catalog::find(files)?;
        let of = |listing: &Listing| self.rows("WHERE path = ?", [listing.path().to_str()]);
        let rows = catalog.listings.iter().map(of).collect::<Result<Vec<_>>>()?;
        Ok((catalog, rows.into_iter().flatten().collect()))
    }

    fn bookmark(&self, row: &Row) -> Option<Bookmark> {
        let query = "SELECT bookmark FROM records WHERE id = ?";
        unpack(&self.database.query_row(query, [row.id], |row| row.get::<_, Vec<u8>>(0)).ok()?).ok()
    }

    /// Unless another process has stored a later reading, of which these are not the figures.
    fn set_bookmark(&self, listing: &Listing, bookmark: Option<&Bookmark>) -> Result<()> {
        let id = id_of(listing);
        if self
            .rows("WHERE id = ?", [id])?
            .iter()
            .all(|row| row.entry.listing.stamp() == listing.stamp())
        {
            let change = "UPDATE records SET bookmark = ? WHERE id = ?";
            self.database.execute(change, params![bookmark.map(pack).transpose()?, id])?;
        }
        Ok(())
    }

    /// The figures from a bookmark on, if they are sure to be those of a full reading.
    fn go_on(
        &self,
        catalog: &Catalog,
        rows: &[Row],
        query: &Query,
        prices: &Prices,
    ) -> Option<Summary> {
        let ([listing], [row]) = (&catalog.listings[..], rows) else { return None };
        let bookmark =
            self.bookmark(row).filter(|it| row.is_current && it.prices == prices.revision)?;
        let mut reader = listing.source().line_reader(listing, catalog, Arguments::Harmless)?;
        let grown = grown(&row.entry, listing)?;
        // Requests before the bookmark are in the record, and those after it are not. Anything else
        // is a file that was rewritten, or a copy of a request from further back.
        let mut read = |stretch: fn(&Range<u64>) -> Range<u64>, is_known: bool| {
            for (index, bytes) in &grown {
                let (bytes, before) = (stretch(bytes), reader.session().requests.len());
                reader.turn_to(listing, *index);
                read_lines(&listing.files[*index].path, &bytes, is_known, &mut *reader)?;
                let session = &*reader.session();
                let mut keys = session.requests[before..].iter().map(|it| session.key_of(it));
                let is_in_record = |key: u64| row.entry.ties.binary_search(&(key as u32)).is_ok();
                // The first request in sight may be cut off, and the last may go on.
                let sees_enough = !is_known || bytes.start == 0 || keys.len() > 1;
                (sees_enough && keys.all(|key| key.map(is_in_record) == Some(is_known)))
                    .then_some(())?;
            }
            // The client's own totals are of the whole session.
            let has_totals = !std::mem::take(&mut reader.session().checkpoints).is_empty();
            (is_known || !has_totals)
                .then(|| query.summary_of(vec![reader.session()], prices).ok())?
        };
        let before = read(|grown| grown.start.saturating_sub(LOOK_BACK)..grown.start, true)?;
        let after = read(Range::clone, false)?;
        bookmark.with(&before, after)
    }
}

/// The indices of the session's own file and of those that have grown, each with its new bytes.
/// `None` if one has changed in another way.
fn grown(entry: &Entry, listing: &Listing) -> Option<Vec<(usize, Range<u64>)>> {
    let mut known =
        foldhash::HashMap::from_iter(entry.listing.files.iter().map(|it| (&it.path, it.stamp)));
    let mut grown = Vec::new();
    for (index, file) in listing.files.iter().enumerate() {
        let before = known.remove(&file.path);
        let bytes = before.map_or(0, |stamp| stamp.bytes)..file.stamp.bytes;
        if before.is_some_and(|stamp| stamp != file.stamp) && bytes.is_empty() {
            return None;
        }
        grown.extend((index == 0 || !bytes.is_empty()).then_some((index, bytes)));
    }
    (known.is_empty() && !entry.is_partial).then_some(grown)
}

/// A stretch that `ends_at_bookmark` must end with a line, and may begin within one.
fn read_lines(
    file: &Path,
    bytes: &Range<u64>,
    ends_at_bookmark: bool,
    reader: &mut dyn LineReader,
) -> Option<()> {
    let (mut file, mut text) = (File::open(file).ok()?, Vec::new());
    (bytes.end - bytes.start < LARGE).then_some(())?;
    file.seek(SeekFrom::Start(bytes.start)).ok()?;
    file.take(bytes.end - bytes.start).read_to_end(&mut text).ok()?;
    (!ends_at_bookmark || text.last().is_none_or(|last| *last == b'\n')).then_some(())?;
    let torn = usize::from(ends_at_bookmark && bytes.start > 0);
    String::from_utf8_lossy(&text).lines().skip(torn).for_each(|line| reader.line(line));
    Some(())
}

impl Bookmark {
    /// `None` unless the costliest tool has a price.
    fn of(summary: &Summary, prices: &Prices) -> Option<Self> {
        let tool = summary.tools.first().filter(|tool| tool.amount.usd > 0.0)?;
        Some(Self {
            at: Timestamp::now(),
            prices: prices.revision,
            bill: Sums::of(summary),
            tool: (tool.name.clone(), tool.amount.billed, tool.amount.usd),
            runner_up: summary.tools.get(1).map_or(0.0, |tool| tool.amount.usd),
        })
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
