//! Adds one session's results, output and other parts to the running sums.

use foldhash::HashMap;

use super::{Sums, rank};
use crate::account::{Account, CallResult};
use crate::accounting::{Segment, SegmentKind, Statement, Written};
use crate::sessions::server_of;
use crate::summary::{AddedRow, CallRow, ToolRow};
use crate::{By, Query};
use base::text::Named;

/// How many calls are remembered beyond those to be shown. A fork may yet add to any of them.
const CONTENDERS: usize = 2000;

impl Sums {
    /// All but its row.
    pub(super) fn add(&mut self, account: &Account, query: &Query) {
        for turn in account.statement.requests.iter().map(|request| request.turn) {
            self.charge = self.charge.plus(turn.charge);
            self.requests += u64::from(!turn.unlisted && !turn.continues);
            self.prompts += turn.prompts;
        }
        self.pull_requests.extend(account.pull_requests.iter().cloned());
        account.waste.iter().for_each(|request| self.waste.add(request));
        account.turns.iter().for_each(|(tool, turns)| self.tool(tool).turns += *turns);
        self.add_origins(&account.statement);
        account.calls().for_each(|call| self.tool(&call.name).calls += 1);
        account
            .results
            .iter()
            .for_each(|result| self.add_result(result, &account.row.id, query.top));
        self.add_other(&account.statement);
        self.add_output(account);
        if !query.ledgers.is_empty() {
            self.note_for_ledgers(account);
        }
        if query.breakdown {
            self.breakdown.add(account);
        }
        if query.findings > 0 {
            self.evidence.entry(account.row.agent.id).or_default().add(account);
        }
        self.effects.iter_mut().zip(&account.effects).for_each(|(sum, effect)| *sum += *effect);
        self.misses.extend_from_slice(&account.misses);
        self.prune(query.top);
    }

    fn add_result(&mut self, result: &CallResult, session: &str, top: usize) {
        let CallResult { key, call, delivery, shares_script } = *result;
        let tool = self.tool(delivery.tool);
        tool.delivered += delivery.delivered.unwrap_or(0);
        tool.amount += delivery.amount;
        tool.estimated += u64::from(delivery.estimated);
        tool.scripted += u64::from(delivery.estimated && shares_script);
        tool.cut += u64::from(delivery.cut);
        // A copy in a fork is kept however little it cost, since it adds to the call that made it.
        let last_kept = self.last_kept[usize::from(delivery.cut)];
        if top == 0
            || delivery.delivered.is_some()
                && last_kept.is_some_and(|it| rank(delivery.amount) > it)
        {
            return;
        }
        self.calls.push(CallRow {
            key: key.clone(),
            tool: delivery.tool.to_owned(),
            argument: call.and_then(|call| call.argument.clone()),
            session: session.to_owned(),
            delivered: delivery.delivered,
            amount: delivery.amount,
            estimated: delivery.estimated,
            cut: delivery.cut,
            returned: None,
            tokenizer: None,
            outcome: None,
        });
    }

    fn add_origins(&mut self, statement: &Statement) {
        for (origin, item) in statement.additions() {
            let row = self.added.entry(origin.whole()).or_insert_with_key(|origin| AddedRow {
                kind: By::of_origin(origin).map_or("skills", |by| by.name()),
                name: origin.name(),
                ..AddedRow::default()
            });
            row.count += u64::from(item.is_new);
            row.delivered += if item.is_new { item.segment.tokens } else { 0 };
            row.amount += item.amount();
            if item.segment.kind == SegmentKind::System {
                row.fixed += item.amount();
            }
        }
    }

    fn add_output(&mut self, account: &Account) {
        for (part, cost) in &account.output {
            let [arguments, thinking, prose] = &mut self.output;
            match part {
                Written::Thinking => *thinking += *cost,
                Written::Prose => *prose += *cost,
                Written::Arguments(tool) => {
                    *arguments += *cost;
                    self.tool(tool).arguments += cost.amount();
                }
            }
        }
        for (tool, amount) in &account.definitions {
            *self.tool_definitions.entry((*tool).to_owned()).or_default() += *amount;
        }
    }

    fn add_other(&mut self, statement: &Statement) {
        let [system, user, client, output, summary, side, unlisted, fees, remainder] =
            &mut self.other;
        self.uncounted += statement.uncounted;
        *fees += statement.fees;
        *output += statement.output;
        *side += statement.side_output;
        *unlisted += statement.unlisted_output;
        for item in &statement.items {
            let amount = item.amount();
            match item.segment.kind {
                SegmentKind::System | SegmentKind::Definitions => *system += amount,
                SegmentKind::User => *user += amount,
                SegmentKind::Client => *client += amount,
                SegmentKind::Output | SegmentKind::Reasoning => *output += amount,
                SegmentKind::Summary => *summary += amount,
                SegmentKind::Side => *side += amount,
                SegmentKind::Unlisted => *unlisted += amount,
                SegmentKind::Remainder => *remainder += amount,
                SegmentKind::Result | SegmentKind::ToolRequest => {}
            }
            if let (SegmentKind::Definitions, Some(server), 1..) =
                (item.segment.kind, &item.segment.tool, amount.billed)
            {
                *self.server_definitions.entry(server.to_string()).or_default() += amount;
            }
        }
        for item in &statement.items {
            if let Segment { kind: SegmentKind::Result, tool: Some(tool), call: None, .. } =
                item.segment
            {
                // The results of several calls, merged.
                self.tool(tool).amount += item.amount();
            }
        }
        for (model, amount) in &statement.models {
            *self.models.entry((*model).to_owned()).or_default() += *amount;
        }
    }

    fn tool(&mut self, name: &str) -> &mut ToolRow {
        if !self.tools.contains_key(name) {
            let tool = ToolRow {
                name: name.into(),
                server: server_of(name).map(Into::into),
                ..ToolRow::default()
            };
            self.tools.insert(name.into(), tool);
        }
        self.tools.get_mut(name).expect("it was just added")
    }

    /// After a session has been added. Timelines would be most of a summary's memory.
    pub(super) fn keep_costliest_timelines(&mut self, most: usize) {
        let (kept, sessions) = (&mut self.with_timelines, &mut self.sessions);
        let newest = sessions.len() - 1;
        let is_dearer =
            |other: &usize| rank(sessions[*other].amount) <= rank(sessions[newest].amount);
        kept.insert(kept.partition_point(is_dearer), newest);
        for cheapest in kept.drain(most.min(kept.len())..) {
            sessions[cheapest].timeline = None;
        }
    }

    /// Forgets the calls that are far from being among the `top`.
    fn prune(&mut self, top: usize) {
        let most = top.saturating_add(CONTENDERS);
        if self.calls.len() / 3 > most {
            self.rank_calls();
            let mut ranks = [0, 0];
            self.calls.retain(|call| {
                let list = usize::from(call.cut);
                ranks[list] += 1;
                if ranks[list] == most {
                    self.last_kept[list] = Some(rank(call.amount));
                }
                ranks[list] <= most
            });
        }
    }

    /// Joins what a result cost in forks to the call that made it, and puts the costliest first.
    pub(super) fn rank_calls(&mut self) {
        let copies = Vec::from_iter(self.calls.extract_if(.., |call| call.delivered.is_none()));
        if !copies.is_empty() {
            let mut places =
                HashMap::from_iter(self.calls.iter().map(|call| call.key.clone()).zip(0..));
            for copy in copies {
                let place = *places.entry(copy.key.clone()).or_insert(self.calls.len());
                match self.calls.get_mut(place) {
                    Some(call) => call.amount += copy.amount,
                    None => self.calls.push(copy),
                }
            }
        }
        self.calls.sort_by(|a, b| (rank(a.amount), &a.key).cmp(&(rank(b.amount), &b.key)));
    }
}
