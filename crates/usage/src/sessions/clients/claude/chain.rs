//! The tree that `uuid` and `parentUuid` make of a transcript's rows. It shows where the user went
//! back to an earlier message, and which conversation a subagent's row belongs to.

use std::hash::BuildHasher;

use foldhash::HashMap;

#[derive(Debug, Default)]
pub(super) struct Chain(HashMap<u64, Link>);

/// Where a row stands.
#[derive(Debug, Clone)]
pub(super) struct Link {
    pub thread: Option<String>,
    /// The last request that it follows or is a part of.
    pub request: Option<usize>,
}

impl Chain {
    pub(super) fn find(&self, uuid: Option<&str>) -> Option<&Link> {
        self.0.get(&self.key(uuid?))
    }

    /// A row that a subagent's file has copied stays where it was first seen.
    pub(super) fn add(&mut self, uuid: &str, link: Link) {
        let known = self.0.entry(self.key(uuid)).or_insert_with(|| link.clone());
        if known.thread == link.thread {
            known.request = link.request;
        }
    }

    fn key(&self, uuid: &str) -> u64 {
        self.0.hasher().hash_one(uuid)
    }
}
