//! Joins in what only a ledger knows of a call: what it returned, how it ended and where it led.

use anyhow::Result;
use foldhash::{HashMap, HashSet};

use super::Sums;
use crate::Query;
use crate::account::{Account, CallResult};
use crate::groups::Groups;
use crate::ledgers::{self, MadeCall, Metered};
use crate::sessions::{Arguments, Subject, server_of};
use crate::summary::ToolRow;
use base::ledger::Outcome;
use base::text::Named;

impl Sums {
    pub(super) fn note_for_ledgers(&mut self, account: &Account) {
        let session = &account.row.id;
        let counted = HashSet::from_iter(account.calls().map(|call| &call.key));
        let mut next_requests = HashMap::default();
        for turn in account.timeline.turns.iter().rev().filter(|it| it.is_in_conversation()) {
            let carried = next_requests.insert(&turn.thread, turn.at).flatten();
            self.made_calls.extend(turn.calls.iter().map(|call| MadeCall {
                session: session.clone(),
                key: call.key.clone(),
                tool: call.name.to_string(),
                made: turn.at,
                carried,
                is_counted: counted.contains(&call.key),
            }));
        }
        for CallResult { key, call, delivery, .. } in &account.results {
            if server_of(delivery.tool).is_some()
                && call.is_none_or(|it| it.subject.urls.is_empty())
            {
                *self.without_url.entry((session.clone(), (*key).clone())).or_default() +=
                    delivery.amount;
            }
        }
    }

    /// Gives the number of lines that could not be read.
    pub(super) fn join_ledgers(&mut self, query: &Query, groups: &mut Groups) -> Result<u64> {
        let (lines, unreadable) = ledgers::join(&query.ledgers, &self.made_calls)?;
        let mut metered = HashMap::default();
        for (call, line) in self.made_calls.iter().zip(&lines) {
            let Some(line) = line else { continue };
            metered.insert((&call.session, &call.key), line);
            if let Some(tool) = self.tools.get_mut(&call.tool).filter(|_| call.is_counted) {
                tool.add(line);
            }
        }
        for ((session, key), amount) in &self.without_url {
            if let Some(Metered { url: Some(url), outcome, .. }) = metered.get(&(session, key)) {
                let subject = Subject { urls: vec![url.clone()], ..Subject::default() };
                let failed = [Outcome::Refused, Outcome::Error].contains(outcome);
                groups.add_call(&subject, failed, *amount);
            }
        }
        for call in &mut self.calls {
            let line = metered.get(&(&call.session, &call.key)).copied();
            let Some(Metered { tokens, tokenizer, outcome, url, .. }) = line else {
                continue;
            };
            (call.returned, call.tokenizer) = (Some(*tokens), Some(*tokenizer));
            call.outcome = Some(*outcome);
            // The ledger has no query, but it knows where a link's number led.
            let says_more =
                |text: &String| query.arguments == Arguments::Whole || text.contains("://");
            if url.is_some() && !call.argument.as_ref().is_some_and(says_more) {
                call.argument.clone_from(url);
            }
        }
        Ok(unreadable)
    }
}

impl ToolRow {
    fn add(&mut self, call: &Metered) {
        *self.returned.get_or_insert(0) += call.tokens;
        *self.outcomes.entry(call.outcome.name()).or_default() += 1;
        if !self.tokenizers.contains(&call.tokenizer) {
            self.tokenizers.push(call.tokenizer);
        }
    }
}
