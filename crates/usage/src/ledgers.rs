//! Joins the ledgers to the calls of the sessions. A ledger holds every call since it was begun, so
//! it is read last, and only the lines that one of those calls may own are kept.

use std::borrow::Cow;
use std::path::PathBuf;

use anyhow::{Context, Result};
use foldhash::HashMap;
use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;

use crate::accounting::Change;
use crate::sessions::{CallKey, each_line, harmless_url};
use base::ledger::{LedgerEntry, LedgerLine, Outcome};
use base::text::secrets::looks_random;
use base::tokens::Tokenizer;

/// A client may start a call this long before it writes down the response that made it.
const HEAD_START: SignedDuration = SignedDuration::from_secs(60);

/// A call of a session.
pub(super) struct MadeCall {
    pub session: String,
    pub key: CallKey,
    pub tool: String,
    /// The time of its response, and that of the request that carried its result.
    pub made: Option<Timestamp>,
    pub carried: Option<Timestamp>,
    /// Its response is among those that were asked for.
    pub is_counted: bool,
}

/// What a ledger knows of a call.
#[derive(Clone)]
pub(super) struct Metered {
    pub tokens: u64,
    pub tokenizer: Tokenizer,
    pub outcome: Outcome,
    pub url: Option<String>,
    tool: String,
    at: Timestamp,
}

/// For each call its line, if it has one, and the number of lines that could not be read. A bad
/// line loses one call's returned tokens and no billed figure, so it is only counted.
pub(super) fn join(paths: &[PathBuf], calls: &[MadeCall]) -> Result<(Vec<Option<Metered>>, u64)> {
    let mut lines = HashMap::from_iter(calls.iter().map(|call| (call.key.id(), Vec::new())));
    let unreadable = read(paths, &mut lines)?;
    let mut joined = vec![None; calls.len()];
    let mut candidates = Vec::new();
    for (index, call) in calls.iter().enumerate() {
        let id = call.key.id();
        // A provider's id is random, and names one call in the world. A gateway's may be `call_0` in
        // every response of every session.
        if !looks_random(id) {
            let fitting = call.fitting(&lines[id]);
            candidates.extend(fitting.map(|(line, distance)| (distance, index, id, line)));
        } else {
            joined[index] = lines[id].last().cloned();
        }
    }
    // The pairs that are nearest in time go first, and a line serves one call.
    candidates.sort_unstable();
    let mut taken = foldhash::HashSet::default();
    for (_, index, id, line) in candidates {
        if joined[index].is_none() && taken.insert((id, line)) {
            joined[index] = Some(lines[id][line].clone());
        }
    }
    Ok((joined, unreadable))
}

impl MadeCall {
    /// Of these lines, in order of time, those that have its tool and were written while it ran,
    /// each with how far it is from its response. One from before that is the less likely.
    fn fitting<'a>(
        &'a self,
        lines: &'a [Metered],
    ) -> impl Iterator<Item = (usize, (bool, SignedDuration))> + 'a {
        /// A session's last call has no end. It is not among the calls that came much later.
        const MOST_CANDIDATES: usize = 64;
        let since = move |line: &Metered| self.made.map(|made| line.at.duration_since(made));
        let first = lines.partition_point(|line| since(line).is_some_and(|it| it < -HEAD_START));
        let own_name = self.tool.splitn(3, "__").last().unwrap_or_default();
        (lines.iter().enumerate().skip(first))
            .take_while(|(_, line)| self.carried.is_none_or(|carried| line.at <= carried))
            .filter(move |(_, line)| Change::is_same_server(&line.tool, own_name))
            .take(MOST_CANDIDATES)
            .map(move |(index, line)| (index, since(line).unwrap_or_default()))
            .map(|(index, since)| (index, (since.is_negative(), since.abs())))
    }
}

/// Adds the lines that have one of these ids, in order of time.
fn read(paths: &[PathBuf], lines: &mut HashMap<&str, Vec<Metered>>) -> Result<u64> {
    #[derive(Deserialize)]
    struct Id<'a> {
        #[serde(borrow, default)]
        id: Cow<'a, str>,
    }
    let mut take = |text: &str| -> Result<()> {
        if !text.trim().is_empty()
            && let Some(same_id) = lines.get_mut(&*serde_json::from_str::<Id>(text)?.id)
            && let LedgerLine { entry: LedgerEntry::Call(call), at, tokens, tokenizer, .. } =
                base::files::parse_row(text.as_bytes())?
        {
            let url = call.url.as_deref().and_then(harmless_url);
            same_id.push(Metered {
                tokens,
                tokenizer,
                outcome: call.outcome,
                url,
                tool: call.tool,
                at,
            });
        }
        Ok(())
    };
    let mut unreadable = 0;
    for path in paths {
        each_line(path, u64::MAX, |text| unreadable += u64::from(take(text).is_err()))
            .with_context(|| format!("cannot read {}", path.display()))?;
    }
    lines.values_mut().for_each(|same_id| same_id.sort_by_key(|line| line.at));
    Ok(unreadable)
}
