//! The answer to `--what-if`.

use super::Report;
use crate::document::{Document, Table};
use crate::figures::NONE;
use base::text::{Named, plural};
use usage::SavingBasis;
use usage::summary::WhatIfRow;

impl Report<'_> {
    pub(super) fn what_if(self, out: &mut Document) {
        let (rows, figures) = (&self.summary.what_if, self.figures());
        let effect = |row: &WhatIfRow| {
            let Some(usd) = row.saving_usd else { return "is not known without prices".into() };
            let (dollars, share) = (figures.dollars(usd.abs()), figures.percent_of(usd.abs()));
            match usd {
                _ if row.requests == 0 || usd.abs() < 1e-9 => "changes nothing".into(),
                0.0.. => format!("saves {dollars} ({share})"),
                _ => format!("costs {dollars} more ({share})"),
            }
        };
        let at_worst = |row: &WhatIfRow| row.least_saving_usd.map(|usd| figures.signed(usd));
        // A plan has a line for each change, and its figures on the first.
        let lines = rows.iter().flat_map(|row| {
            let mut changes = row.change.split(',');
            let first = (changes.next().unwrap_or_default().to_owned(), Some(row));
            [first].into_iter().chain(changes.map(|change| (format!("+ {change}"), None)))
        });
        let (lines, has_range) =
            (Vec::from_iter(lines), rows.iter().any(|row| at_worst(row).is_some()));
        let table = Table::of(&lines)
            .text("Change", |line| &line.0)
            .number("New cost", |line| line.1.map(|row| figures.cost(row.cost)).unwrap_or_default())
            .text("Effect", |line| line.1.map(effect).unwrap_or_default())
            .number("At worst", |line| {
                line.1.map(|row| at_worst(row).unwrap_or(NONE.into())).unwrap_or_default()
            })
            .only_if(has_range)
            .text("Basis", |line| line.1.map_or("", |row| row.basis.name()));
        out.section("What if", table);
        let mut remarks = Vec::from_iter(rows.iter().flat_map(what_if_remarks));
        if rows.iter().any(|row| row.basis == SavingBasis::Ceiling) {
            let worst = " “At worst” is the saving if it fetches again what was cut, and a minus marks a loss.";
            let worst = if has_range { worst } else { "" };
            remarks.push(format!(
                "A ceiling assumes that the agent would do the same work after the change.{worst}"
            ));
        }
        if rows.len() > 1 {
            remarks.push(
                "The rows overlap, so do not add them up. A comma joins changes into one plan."
                    .into(),
            );
        }
        out.list(None, remarks);
    }
}

fn what_if_remarks(row: &WhatIfRow) -> Vec<String> {
    let too_long = ", whose prompts would not fit that model's context window";
    let unpriced = ", whose price before or after the change is not known in full";
    let remarks = [
        ("includes the cost of", row.compactions, "compaction", ""),
        ("does not move", row.requests_too_long, "request", too_long),
        ("leaves out", row.requests_unpriced, "request", unpriced),
    ];
    let sentence = |(verb, count, noun, rest): (_, u64, _, _)| {
        (count > 0)
            .then(|| format!("{} {verb} {}{rest}.", row.change, plural(count as usize, noun)))
    };
    remarks.into_iter().filter_map(sentence).collect()
}
