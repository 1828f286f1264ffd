//! The records that a query is answered from, wherever each is: in an agent's files, in the history
//! or in an export.

use std::cmp::Reverse;

use anyhow::Result;
use foldhash::HashSet;
use itertools::Itertools;
use jiff::Timestamp;
use rayon::prelude::*;

use crate::Query;
use crate::history::{History, RowId};
use crate::packed::{pack, unpack};
use crate::sessions::{Arguments, Catalog, Listing, Outline, Quota, Session, Stamp};
use crate::summary::Skipped;

/// Records are loaded side by side, as many at a time as were read from this many bytes. That
/// bounds the memory.
const BATCH: u64 = 32 << 20;

pub(crate) struct Records<'a> {
    catalog: Catalog,
    /// Oldest first, so that a session comes before its forks.
    places: Vec<Place>,
    history: Option<&'a History>,
    show: Arguments,
}

/// Where a record is to be had.
pub(crate) struct Place {
    /// As [`Listing::order`] gives it.
    pub order: (Option<Timestamp>, Option<Timestamp>),
    pub stamp: Stamp,
    pub form: Form,
}

pub(crate) enum Form {
    /// It has yet to be read from the files of the catalog's listing with this index.
    Listed(usize),
    Packed(Box<Packed>),
}

/// A record that has been read before.
pub(crate) struct Packed {
    pub outline: Outline,
    /// See [`Session::ties`].
    pub ties: Vec<u32>,
    pub bytes: Bytes,
}

pub(crate) enum Bytes {
    InMemory(std::sync::Arc<[u8]>),
    InHistory(RowId),
}

impl Packed {
    pub(crate) fn of(session: &Session) -> Result<Self> {
        let bytes = Bytes::InMemory(pack(session)?.into());
        Ok(Self { outline: session.outline(), ties: session.ties(), bytes })
    }
}

impl Place {
    pub(crate) fn of(listing: &Listing, form: Form) -> Self {
        Self { order: listing.order(), stamp: listing.stamp(), form }
    }

    fn packed(&self) -> Option<&Packed> {
        if let Form::Packed(packed) = &self.form { Some(packed) } else { None }
    }
}

impl<'a> Records<'a> {
    /// Those in the query's paths, as they are now.
    pub(crate) fn in_files(query: &Query) -> Result<Self> {
        let catalog = Catalog::find(&query.paths)?;
        let listed = |(listing, index)| Place::of(listing, Form::Listed(index));
        let places = catalog.listings.iter().zip(0..).map(listed).collect();
        Self::new(catalog, places, None, query.arguments)
    }

    /// The catalog's exports are added to the `places`.
    pub(crate) fn new(
        mut catalog: Catalog,
        mut places: Vec<Place>,
        history: Option<&'a History>,
        show: Arguments,
    ) -> Result<Self> {
        places.extend(crate::exports::read(&catalog.exports, &mut catalog.failures)?);
        places.sort_by_key(|place| place.order);
        Ok(Self { catalog, places, history, show })
    }

    /// What was found to be amiss before any record was loaded.
    pub(crate) fn skipped(&self) -> Skipped {
        let unread = self.catalog.unread.iter().map(|file| file.display().to_string()).collect();
        Skipped { failures: self.catalog.failures.clone(), unread, ..Skipped::default() }
    }

    /// The days on which the history was brought up to date.
    pub(crate) fn looks(&self) -> &[Timestamp] {
        self.history.map_or(&[], |history| &history.looks)
    }

    /// What the status line was told of a plan's limits.
    pub(crate) fn quotas(&self) -> &[Quota] {
        self.history.and_then(|history| history.quotas.get()).map_or(&[], Vec::as_slice)
    }

    /// The name of the last session to be written that passes the filters.
    pub(crate) fn latest(&self, query: &Query) -> Result<Option<String>> {
        let places = self
            .places
            .iter()
            .filter(|it| it.packed().is_none_or(|it| query.may_count(&it.outline)));
        for place in places.sorted_by_key(|place| Reverse(place.stamp.modified)) {
            if let Some(mut session) = self.loader(&[place])?()?.pop()
                && query.shows(&mut session)
            {
                return Ok(Some(session.name().into()));
            }
        }
        Ok(None)
    }

    /// Gives `take` all the records that bear on the query, a batch at a time, oldest first. The
    /// others stay where they are, and their outlines are returned.
    pub(crate) fn each_batch(
        &self,
        query: &Query,
        mut take: impl FnMut(Vec<Session>) -> Result<()> + Send,
    ) -> Result<Vec<&Outline>> {
        let ties = self.ties_of_wanted(query);
        let is_needed = |place: &&Place| match place.packed().zip(ties.as_ref()) {
            Some((packed, ties)) => packed.ties.iter().any(|tie| ties.contains(tie)),
            None => true,
        };
        let (needed, others): (Vec<_>, Vec<_>) = self.places.iter().partition(is_needed);
        let mut bytes = 0;
        // Sessions that begin alike stay together, since they have yet to be put in order.
        let batches = needed.chunk_by(|last, next| {
            bytes += last.stamp.bytes;
            let goes_on = bytes < BATCH || next.order.0.is_some_and(|it| Some(it) == last.order.0);
            bytes = if goes_on { bytes } else { 0 };
            goes_on
        });
        let mut sessions = Vec::new();
        for batch in batches {
            // Adding up is partly serial, so the last batch is added while this one is loaded.
            let (loaded, taken) = rayon::join(self.loader(batch)?, || take(sessions));
            sessions = taken.and(loaded)?;
        }
        take(sessions)?;
        Ok(others.into_iter().filter_map(|place| Some(&place.packed()?.outline)).collect())
    }

    /// A wanted session may be the fork of one that is not, so that must be loaded too. `None` if
    /// all must be: any file that has not been read yet may hold such a fork.
    fn ties_of_wanted(&self, query: &Query) -> Option<HashSet<u32>> {
        let all: Vec<_> = self.places.iter().map(Place::packed).collect::<Option<_>>()?;
        let wanted = Vec::from_iter(all.iter().filter(|it| query.may_count(&it.outline)));
        (wanted.len() < all.len()).then(|| wanted.iter().flat_map(|it| it.ties.clone()).collect())
    }

    /// Takes a batch out of the history, which one thread must do. The rest is left to what it returns.
    fn loader<'b>(
        &'b self,
        batch: &'b [&Place],
    ) -> Result<impl FnOnce() -> Result<Vec<Session>> + Send + use<'b>> {
        let fetch = |place: &&Place| match (place.packed().map(|it| &it.bytes), self.history) {
            (Some(Bytes::InHistory(row)), Some(history)) => history.record(*row),
            _ => Ok(Vec::new()),
        };
        let (fetched, catalog, show) =
            (batch.iter().map(fetch).collect::<Result<Vec<_>>>()?, &self.catalog, self.show);
        let load = move |(place, fetched): (&&Place, Vec<u8>)| match &place.form {
            Form::Listed(index) => Ok(catalog.load(&catalog.listings[*index], show)),
            Form::Packed(packed) => match &packed.bytes {
                Bytes::InMemory(bytes) => unpack(bytes),
                Bytes::InHistory(_) => unpack(&fetched).map_err(History::unusable),
            },
        };
        Ok(move || batch.par_iter().zip(fetched).with_max_len(1).map(load).collect())
    }
}
