//! What a call is known by.
//!
//! A provider's id names one call in the world. Some gateways number the calls of every response
//! afresh, so that a session has `call_0` a hundred times.

use std::convert::Infallible;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use foldhash::HashMap;
use serde_with::{DeserializeFromStr, SerializeDisplay};

/// Names a call within its session. It is written as the id, with `#2` for its second use.
#[derive(
    Debug,
    Clone,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    SerializeDisplay,
    DeserializeFromStr,
)]
pub struct CallKey {
    id: Arc<str>,
    /// How many calls of the session had this id before.
    reuses: u32,
}

/// Gives the calls of one session their keys.
#[derive(Debug, Default)]
pub(crate) struct CallKeys(HashMap<Arc<str>, u32>);

impl CallKey {
    /// That of the first call with this id.
    pub fn first(id: &str) -> Self {
        Self { id: id.into(), reuses: 0 }
    }

    /// As the model gave it, and as a ledger has it.
    pub fn id(&self) -> &str {
        &self.id
    }
}

impl CallKeys {
    /// For a call that has just been made.
    pub(crate) fn next(&mut self, id: &str) -> CallKey {
        let id = Arc::<str>::from(id);
        let reuses = *self.0.entry(id.clone()).and_modify(|reuses| *reuses += 1).or_default();
        CallKey { id, reuses }
    }

    /// That of the last call with this id, which is the one that a result answers.
    pub(crate) fn latest(&self, id: &str) -> CallKey {
        let known = self.0.get_key_value(id);
        known.map_or_else(|| CallKey::first(id), |(id, &reuses)| CallKey { id: id.clone(), reuses })
    }
}

/// The id and its reuses, if a text ends as a key with a number does.
fn numbered(text: &str) -> Option<(&str, u32)> {
    let (id, number) = text.rsplit_once('#')?;
    Some((id, number.parse::<u32>().ok()?.checked_sub(1)?))
}

impl fmt::Display for CallKey {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        // An id that itself ends in `#2` gets a `#1`, or it would be read back as another call's.
        match self.reuses {
            0 if numbered(&self.id).is_none() => f.write_str(&self.id),
            reuses => write!(f, "{}#{}", self.id, reuses + 1),
        }
    }
}

impl FromStr for CallKey {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        let (id, reuses) = numbered(text).unwrap_or((text, 0));
        Ok(Self { id: id.into(), reuses })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(testing::seeded())]
        #[test]
        fn each_call_has_a_key_of_its_own_that_is_read_back(ids in prop::collection::vec("a?(#[+0-3]{0,2}){0,2}", 0..30)) {
            let (mut keys, mut written) = (CallKeys::default(), foldhash::HashSet::default());
            for id in ids {
                let key = keys.next(&id);
                prop_assert_eq!((key.id(), &key), (&*id, &keys.latest(&id)));
                prop_assert!(written.insert(key.to_string()));
                prop_assert_eq!(key.to_string().parse(), Ok(key));
            }
        }
    }
}
