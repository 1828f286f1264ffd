//! Usage from `token_count` events, which is all that older rollouts have. The events repeat, and a
//! fork begins with its parent's.

use jiff::{SignedDuration, Timestamp};

use super::RolloutReader;
use super::rows::Counts;
use crate::sessions::AdditionKind;
use base::tokens::{Charge, Usage};

/// A fork has written its parent's history this soon after it began.
const REPLAY: SignedDuration = SignedDuration::from_secs(1);

impl RolloutReader {
    pub(super) fn count(&mut self, counts: Counts, at: Option<Timestamp>) {
        let Some(total) = counts.total_token_usage.map(Charge::from) else { return };
        let before = std::mem::replace(&mut self.counted, total);
        let charge = counts.last_token_usage.map_or(total.beyond(before), Charge::from);
        if total == before || charge.prompt() == 0 {
            return;
        }
        let out_of_nowhere = self.session.requests.is_empty() && self.session.pending.is_empty();
        self.join_response();
        // The response's results may stand before its count, and are not in its prompt.
        if self.session.requests.last().is_none_or(|last| last.complete) {
            // A turn whose first count has no items before it has them after it, and so on. But a
            // response can also be empty, so the file's very first count must have been like that.
            let begins_turn =
                self.session.pending.iter().any(|added| added.kind == AdditionKind::User);
            let counts_first =
                std::mem::take(&mut self.counts_first) || (begins_turn && !self.counts_last);
            self.open_request();
            self.counts_first = counts_first;
        }
        self.counts_last |= self.session.requests.len() == 1 && !self.counts_first;
        let requests = &mut self.session.requests;
        let index = requests.len() - 1;
        let request = &mut requests[index];
        // The running total names a request within its family, so that a replayed one is known.
        let Usage { input, cache_read, output, .. } = total.usage;
        let family = self.ancestor.as_ref().or(self.thread.as_ref());
        request.id = family.map(|family| format!("{family}:{input}:{cache_read}:{output}"));
        (request.charge.usage, request.at, request.complete) = (charge.usage, at, true);
        request.reasoning = counts.last_token_usage.map_or(0, |u| u.reasoning_output_tokens);

        let early = self.began.zip(at).is_some_and(|(began, at)| at.duration_since(began) < REPLAY);
        // Two subagents that get the same task can reach the same total. Only a request that may be
        // a copy is taken for one of theirs.
        let copies = self.replays || self.is_fork || (self.ancestor.is_some() && out_of_nowhere);
        request.has_lookalikes = !(early && copies && self.own_from == 0) && at.is_some();
        if !early {
            // Only now is it clear that the times in this file tell anything.
            self.replayed.drain(..).for_each(|index| requests[index].inherited = true);
        } else if self.replays || (self.ancestor.is_some() && out_of_nowhere) {
            self.replayed.push(index);
        }
    }

    pub(super) fn is_replaying(&self, at: Option<Timestamp>) -> bool {
        let is_early =
            self.began.zip(at).is_some_and(|(began, at)| at.duration_since(began) < REPLAY);
        is_early && self.ancestor.is_some()
    }

    /// Makes one response of calls that have only results between them.
    fn join_response(&mut self) {
        let session = &mut self.session;
        while let [.., first, last] = &mut session.requests[..]
            && !first.complete
            && last.added.iter().all(|added| added.call().is_some())
            && !last.complete
        {
            first.calls.append(&mut last.calls);
            first.charge.searches += last.charge.searches;
            first.prompts += last.prompts;
            first.prose += last.prose;
            first.reasoning_bytes += last.reasoning_bytes;
            session.pending.splice(..0, last.added.drain(..));
            session.requests.pop();
        }
    }
}
