//! Joins in what only a ledger knows of a call: what it returned, how it ended and where it led.

use anyhow::Result;

use super::Sums;
use crate::meter::Outcome;
use crate::sessions::{Arguments, Subject, server_of};
use crate::text::Named;
use crate::usage::Query;
use crate::usage::account::{Account, CallResult};
use crate::usage::groups::Groups;
use crate::usage::ledgers::{self, Metered};
use crate::usage::summary::ToolRow;

impl Sums {
    pub(super) fn note_for_ledgers(&mut self, account: &Account) {
        for call in account.calls() {
            self.call_ids.entry(call.name.clone()).or_default().push(call.id.clone());
        }
        for CallResult { id, call, delivery, .. } in &account.results {
            if server_of(delivery.tool).is_some()
                && call.is_none_or(|it| it.subject.urls.is_empty())
            {
                *self.without_url.entry((*id).to_owned()).or_default() += delivery.amount;
            }
        }
    }

    /// Gives the number of lines that could not be read.
    pub(super) fn join_ledgers(&mut self, query: &Query, groups: &mut Groups) -> Result<u64> {
        let ids = self.call_ids.values().flatten().chain(self.calls.iter().map(|call| &call.id));
        let (metered, unreadable) =
            ledgers::read(&query.ledgers, &ids.map(String::as_str).collect())?;
        for (id, amount) in &self.without_url {
            if let Some(Metered { url: Some(url), outcome, .. }) = metered.get(id) {
                let subject = Subject { urls: vec![url.clone()], ..Subject::default() };
                let failed = [Outcome::Refused, Outcome::Error].contains(outcome);
                groups.add_call(&subject, None, failed, 1, *amount);
            }
        }
        for (name, tool) in &mut self.tools {
            let ids = self.call_ids.get(name).into_iter().flatten();
            ids.filter_map(|id| metered.get(id)).for_each(|call| tool.add(call));
        }
        for call in &mut self.calls {
            let Some(Metered { tokens, tokenizer, outcome, url }) = metered.get(&call.id) else {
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
