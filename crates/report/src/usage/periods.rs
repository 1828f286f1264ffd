//! This period beside an earlier one.

use jiff::tz::TimeZone;

use super::Report;
use super::figures::{Figures, at_least, date};
use crate::document::{Document, Table};
use crate::figures::NONE;
use base::text::{dollars_to, money, short_count, with_commas};
use usage::{Causes, Previous};

impl Report<'_> {
    /// A person may have worked more in either, so the cost of a prompt leads. That of a request
    /// would not do: it falls when an agent is made to take more of them.
    pub(super) fn periods(self, out: &mut Document) {
        let Some(before) = self.summary.previous.as_deref().filter(|it| it.requests > 0) else {
            return;
        };
        let now = Previous::of(self.query.period, self.summary);
        let figures = Figures::within([before.amount, now.amount].into_iter().sum());
        let row = |name: &str, of: &dyn Fn(&Previous) -> f64, show: &dyn Fn(f64) -> String| {
            let (old, new) = (of(before), of(&now));
            let show = |value: f64, of: &Previous| match name.starts_with("cost") {
                _ if !value.is_finite() => NONE.into(),
                true => format!("{}{}", at_least(of.amount), show(value)),
                false => show(value),
            };
            let change = (100.0 * (new / old - 1.0)).round() + 0.0;
            let change = if change.is_finite() && old.is_finite() {
                format!("{change:+.0}%")
            } else {
                NONE.into()
            };
            (old.is_finite() || new.is_finite())
                .then(|| [name.to_owned(), show(old, before), show(new, &now), change])
        };
        let (cents, fine) = (|usd| figures.dollars(usd), |usd| dollars_to(usd, 4));
        let count = |number| with_commas(number as u64);
        let (is_whole, mut rows) = (!self.query.is_narrowed(), Vec::new());
        let per_prompt = |it: &Previous, value: f64| value / it.prompts as f64;
        if is_whole {
            rows.push(row("cost per prompt", &|it| per_prompt(it, it.amount.usd), &fine));
            rows.push(row(
                "cost per pull request",
                &|it| it.amount.usd / it.pull_requests as f64,
                &money,
            ));
        }
        rows.push(row("cost", &|it| it.amount.usd, &cents));
        if is_whole {
            rows.push(row("prompts", &|it| it.prompts as f64, &count));
            if before.pull_requests + now.pull_requests > 0 {
                rows.push(row("pull requests linked", &|it| it.pull_requests as f64, &count));
            }
            rows.push(row("requests per prompt", &|it| per_prompt(it, it.requests as f64), &|n| {
                format!("{n:.1}")
            }));
        }
        let context =
            |it: &Previous| (it.total.total() - it.total.output) as f64 / it.requests as f64;
        rows.push(row("tokens per request", &context, &|n| short_count(n as u64)));
        rows.push(row("cost per request", &|it| it.amount.usd / it.requests as f64, &fine));
        if is_whole {
            for (index, part) in before.parts.iter().enumerate() {
                let each = |it: &Previous| per_prompt(it, it.parts[index].amount.usd);
                rows.push(row(&format!("{} per prompt", part.name), &each, &fine));
            }
            rows.push(row(
                "cache misses per prompt",
                &|it| per_prompt(it, it.cache_miss_usd),
                &fine,
            ));
        }
        let rows = Vec::from_iter(rows.into_iter().flatten());
        let table = Table::of(&rows)
            .text("", |row| &row[0])
            .number(&heading(before), |row| &row[1])
            .number(&heading(&now), |row| &row[2])
            .number("Change", |row| &row[3])
            .only_if(!before.incomplete);
        let other = if self.is_compared_with_previous() { "the previous" } else { "another" };
        out.section(format!("Compared with {other} period"), table);
        before.change.iter().for_each(|causes| self.causes(causes, out));
    }

    pub(super) fn is_compared_with_previous(self) -> bool {
        self.query.previous.is_some_and(|it| it.before == self.query.period.since)
    }

    fn causes(self, causes: &Causes, out: &mut Document) {
        let mut rows = vec![
            ("the amount of work (prompts)", causes.work_usd),
            ("the number of turns (requests per prompt)", causes.turns_usd),
            ("the size of the context (tokens per request)", causes.context_usd),
            ("the mix of models", causes.models_usd),
            ("the cache's hits, and output", causes.rest_usd),
        ];
        rows.push(("in all", rows.iter().map(|(_, usd)| usd).sum()));
        let signed = |usd: f64| {
            format!("{}{}", if usd < -1e-9 { '-' } else { '+' }, self.figures().dollars(usd.abs()))
        };
        out.table(
            Table::of(&rows)
                .with_total()
                .text("The change came from", |row| row.0)
                .number("Cost", |row| signed(row.1)),
        );
    }
}

fn heading(figures: &Previous) -> String {
    let mark = if figures.incomplete { " (incomplete)" } else { "" };
    match (figures.period.since, figures.period.months()) {
        (Some(since), Some(1)) => {
            format!("{}{mark}", TimeZone::system().to_datetime(since).strftime("%Y-%m"))
        }
        (since, _) => format!("From {}{mark}", since.map_or(NONE.into(), date)),
    }
}
