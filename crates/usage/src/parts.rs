//! A bill in a few parts, which add up to it.

use crate::accounting::Amount;
use crate::summary::{AddedRow, FIXED, OUTPUT, PartRow, RESULTS, Summary};
use base::text::shortened;

/// A hook or a memory file is a part by itself from this share of the bill on, and so many are.
const OWN_PART: f64 = 0.02;
const MOST_OWN_PARTS: usize = 3;
/// What a bar chart of 80 columns has room for.
const LONGEST_NAME: usize = 20;

impl Summary {
    /// The same six for any bill, so that two can be compared.
    pub fn parts(&self) -> Vec<PartRow> {
        let sum = |wanted: fn(&str) -> bool| {
            self.other.iter().filter(|part| wanted(&part.name)).map(|part| part.amount).sum()
        };
        let results = (RESULTS, self.tools.iter().map(|tool| tool.amount).sum());
        let output = self.output.iter().map(|part| (part.name, part.amount));
        let fixed = ("system prompt", sum(|name| name == FIXED));
        let rest = ("everything else", sum(|name| ![FIXED, OUTPUT].contains(&name)));
        let parts = [results].into_iter().chain(output).chain([fixed, rest]);
        parts.map(|(name, amount)| PartRow { name: name.into(), amount }).collect()
    }

    /// Those that are not empty, with the costliest hooks and memory files taken out of the last two.
    pub fn named_parts(&self) -> Vec<PartRow> {
        let size = |it: Amount| if self.amount.usd > 0.0 { it.usd } else { it.billed as f64 };
        let large = self.added.iter().filter(|it| size(it.amount) >= OWN_PART * size(self.amount));
        let mut parts = self.parts();
        let (fixed, mut rest) = (parts.len() - 2, parts.pop().expect("there are six"));
        for added in large.take(MOST_OWN_PARTS) {
            parts[fixed].amount = parts[fixed].amount.without(added.fixed);
            rest.amount = rest.amount.without(added.amount.without(added.fixed));
            parts.push(PartRow {
                name: shortened(&name(added), LONGEST_NAME),
                amount: added.amount,
            });
        }
        parts.push(rest);
        parts.retain(|part| part.amount.billed > 0 || part.amount.usd > 1e-9);
        parts
    }
}

fn name(added: &AddedRow) -> String {
    match added.kind {
        "hook" => format!("{} hook", added.name.split([':', ' ']).next().unwrap_or_default()),
        "memory" => added.name.rsplit(['/', '\\']).next().unwrap_or_default().into(),
        _ => "list of skills".into(),
    }
}
