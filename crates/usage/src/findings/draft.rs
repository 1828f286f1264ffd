//! A finding as a rule writes it, and the wording that the rules share.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::evidence::Spent;
use super::{SavingBasis, Test};
use crate::sessions::clients::Action;
use base::text::{money, shortened};
use base::tokens::Lifetime;

/// The most characters of a name in a sentence.
pub(super) const LONGEST_NAME: usize = 28;

#[derive(Default)]
pub(super) struct Draft {
    pub kind: &'static str,
    pub subject: Option<String>,
    pub title: String,
    pub usd: f64,
    pub least_usd: Option<f64>,
    pub basis: SavingBasis,
    pub evidence: String,
    pub action: Step,
}

/// What to do, and how to try it first.
#[derive(Default)]
pub(super) struct Step {
    pub advice: String,
    pub test: Test,
}

impl Step {
    pub(super) fn of(action: Action, value: impl ToString + Copy) -> Self {
        let test = action.setup.map_or(Test::None, |lines| Test::Lines(filled(lines, value)));
        Self { advice: filled(action.advice, value), test }
    }

    pub(super) fn habit(advice: impl Into<String>) -> Self {
        Self { advice: advice.into(), test: Test::None }
    }

    pub(super) fn instruction(advice: String) -> Self {
        Self { advice, test: Test::Instructions }
    }
}

pub(super) fn costliest<K>(all: &BTreeMap<K, Spent>) -> impl Iterator<Item = (&K, &Spent)> {
    all.iter().sorted_by(|a, b| b.1.usd.total_cmp(&a.1.usd))
}

pub(super) fn sum<K>(all: &BTreeMap<K, Spent>) -> Spent {
    let mut sum = Spent::default();
    all.values().for_each(|spent| sum += *spent);
    sum
}

pub(super) fn short(name: &str) -> String {
    shortened(name, LONGEST_NAME)
}

pub(super) fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

/// "git diff ($9.10) and sed ($4.00)".
pub(super) fn leaders(all: &BTreeMap<String, Spent>) -> String {
    let named =
        |(name, spent): (&String, &Spent)| format!("{} ({})", short(name), money(spent.usd));
    costliest(all).filter(|(_, spent)| spent.usd > 0.0).take(2).map(named).join(" and ")
}

pub(super) fn filled(action: &str, value: impl ToString) -> String {
    const WINDOW: f64 = 1_048_576.0;
    let value = value.to_string();
    let share =
        value.parse().map_or(String::new(), |tokens: f64| format!("{:.3}", tokens / WINDOW));
    let length = if value == Lifetime::Hour.to_string() { "long" } else { "short" };
    action.replace("{share}", &share).replace("{length}", length).replace("{}", &value)
}
