//! What was paid for to no purpose: wasted requests, and cache misses.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use itertools::Itertools;

use super::Report;
use super::panels::panel_of_misses;
use crate::document::{Cut, Document, Table};
use crate::figures::{NONE, percent};
use base::text::{plural, short_count, with_commas};
use usage::sessions::MissCause;
use usage::{WasteKind, WasteRow};

/// So many commands or tools are named for each kind.
const MOST_SOURCES: usize = 3;

impl Report<'_> {
    pub(super) fn waste(self, out: &mut Document) {
        let rows = Vec::from_iter(self.summary.waste.iter().filter(|row| row.wasted.requests > 0));
        let sources = |row: &WasteRow| {
            let named = row.sources.iter().sorted_by_key(|it| Reverse(it.wasted.requests));
            let named = named.take(if self.all { usize::MAX } else { MOST_SOURCES });
            named.map(|it| format!("{} {}", it.name, it.wasted.requests)).join(", ")
        };
        let table = Table::of(&rows)
            .text("All its calls", |row| match row.kind {
                WasteKind::Failed => "failed or were refused",
                WasteKind::Repeated => "repeated a result",
                WasteKind::Polling => "only waited",
                WasteKind::Bookkeeping => "kept a to-do list",
            })
            .number("Requests", |row| with_commas(row.wasted.requests))
            .number("Cost", |row| self.figures().cost(row.wasted.amount))
            .number("Share", |row| self.figures().percent(row.wasted.amount))
            .text("Led by", |row| sources(row))
            .cut(self.cut(Cut::End));
        let requests = rows.iter().map(|row| row.wasted.requests as usize).sum();
        out.section(format!("{} brought the work no further", plural(requests, "request")), table);
    }

    pub(super) fn misses(self, out: &mut Document) {
        let mut causes = BTreeMap::<_, (u64, u64, Option<f64>)>::new();
        for miss in &self.summary.cache_misses {
            let (count, tokens, usd) = causes.entry(miss.cause).or_default();
            (*count, *tokens) = (*count + 1, *tokens + miss.tokens);
            *usd = miss.extra_usd.map(|extra| extra + usd.unwrap_or(0.0)).or(*usd);
        }
        let (unknown, all) =
            (causes.get(&MissCause::Unknown).copied(), self.summary.cache_misses.len());
        let (causes, figures) = (Vec::from_iter(causes), self.figures());
        let table = Table::of(&causes)
            .text("Missed", |(cause, _)| cause.explained())
            .linked(|(cause, _)| Some(panel_of_misses(*cause)))
            .number("Requests", |(_, (count, ..))| with_commas(*count))
            .number("Tokens", |(_, (_, tokens, _))| short_count(*tokens))
            .number("Extra", |(_, (.., usd))| usd.map_or(NONE.into(), |it| figures.dollars(it)))
            .number("Share", |(_, (.., usd))| usd.map_or(NONE.into(), |it| figures.percent_of(it)));
        out.section(format!("{} missed the cache", plural(all, "request")), table);
        if let Some((count, _, usd)) = unknown {
            let extra: f64 = causes.iter().filter_map(|(_, (.., usd))| *usd).sum();
            let of_cost = usd
                .filter(|_| extra > 0.0)
                .map(|usd| format!(", and {} of their cost", percent(Some(usd / extra))));
            let share = percent(Some(count as f64 / all as f64));
            out.paragraph(format!(
                "No cause is known for {share} of the misses{}.",
                of_cost.unwrap_or_default()
            ));
        }
    }
}
