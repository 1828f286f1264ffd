//! What can be known of a record without loading it: whether a query wants it, what a report's notes
//! say of it, and which other records it may have a request in common with.

use std::path::Path;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::{ClientRef, Request, Session, TRIAL_FOLDER};
use base::tokens::is_default;

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Outline {
    pub client: ClientRef,
    pub name: String,
    pub file: String,
    pub project: Option<String>,
    pub repo: Option<String>,
    pub person: Option<String>,
    /// The times of its first and last request, or of a refusal that came later.
    pub span: Option<(Timestamp, Timestamp)>,
    /// Its file holds no session.
    pub is_empty: bool,
    pub is_stream: bool,
    pub is_unread: bool,
    pub unreadable: u64,
    pub unknown: u64,
    pub failure: Option<String>,
}

impl Outline {
    pub(crate) fn is_trial(&self) -> bool {
        self.project.as_ref().is_some_and(|project| Path::new(project).ends_with(TRIAL_FOLDER))
    }
}

// The hashes here are stored, so they must never change.
impl Session {
    pub(crate) fn outline(&self) -> Outline {
        let refusals = || self.quotas.iter().filter(|it| it.refused).filter_map(|it| it.said);
        let requests = || self.requests.iter().filter(|it| !it.excluded).filter_map(|it| it.at);
        let times = || requests().chain(refusals().flat_map(<[Timestamp; 2]>::from));
        Outline {
            client: self.client,
            name: self.name().into(),
            file: self.file.clone(),
            project: self.project.clone(),
            repo: self.repo.clone(),
            person: self.person.clone(),
            span: times().min().zip(times().max()),
            is_empty: self.id.is_none() && self.requests.is_empty() && self.checkpoints.is_empty(),
            is_stream: self.is_stream,
            is_unread: self.is_unread,
            unreadable: self.unreadable,
            unknown: self.unknown,
            failure: self.failure.clone(),
        }
    }

    /// What a request has in common with its copies in other sessions.
    pub(crate) fn key_of(&self, request: &Request) -> Option<u64> {
        // Some gateways number their responses afresh, so an id alone is not enough.
        let key = xxh3_64_with_seed(request.id.as_ref()?.as_bytes(), request.charge.prompt());
        Some(if self.reuses_ids { with_time(key, request) } else { key })
    }

    /// The same, but never shared with a request that only looks like a copy.
    pub(crate) fn fingerprint_of(&self, request: &Request) -> u64 {
        self.key_of(request).filter(|_| !request.has_lookalikes).unwrap_or_else(|| {
            with_time(xxh3_64_with_seed(self.name().as_bytes(), request.charge.prompt()), request)
        })
    }

    /// That of the record as a whole, for as long as it gains no request.
    pub(crate) fn fingerprint(&self) -> u64 {
        let add =
            |hash, request| xxh3_64_with_seed(&self.fingerprint_of(request).to_le_bytes(), hash);
        self.requests.iter().fold(self.hash_of_name(), add)
    }

    pub(crate) fn hash_of_name(&self) -> u64 {
        xxh3_64(self.name().as_bytes())
    }

    /// One record changes the figures of another only if they have one of these in common: a
    /// request, an id or a lineage. They are short, since a chance match only loads a record in vain.
    pub(crate) fn ties(&self) -> Vec<u32> {
        let requests = self.requests.iter().filter_map(|request| self.key_of(request));
        let own = [Some(self.hash_of_name()), self.lineage].into_iter().flatten();
        let mut ties = Vec::from_iter(requests.chain(own).map(|hash| hash as u32));
        ties.sort_unstable();
        ties
    }
}

fn with_time(hash: u64, request: &Request) -> u64 {
    xxh3_64_with_seed(&request.at.map_or(0, Timestamp::as_millisecond).to_le_bytes(), hash)
}
