//! Pricing a script's calls as if a model had made them, and how little it takes to upset the order.

use anyhow::Result;

use super::stats::mean;
use base::text::{plural, with_commas};
use usage::accounting::{ModelledSession, Prices, ToolUse};

/// A lead that this many more calls would not undo is not put in calls.
const MOST_EXTRA_CALLS: usize = 1000;

/// What a scripted run is priced by. Whatever is `None` is as the run had it.
pub struct Modelling {
    pub prices: fn() -> Result<Prices>,
    pub model: Option<String>,
    pub context: Option<u64>,
}

impl Modelling {
    /// It has the usual cache rates, and counts tokens as a scripted run does.
    const MODEL: &str = "gpt-5.6";
    /// About the first prompt of a real session.
    const CONTEXT: u64 = 30_000;

    /// `model` and `context` are the run's own.
    pub(super) fn session<'a>(
        &'a self,
        model: Option<&'a str>,
        context: Option<u64>,
        prices: &'a Prices,
    ) -> Result<ModelledSession<'a>> {
        let model = self.model.as_deref().or(model).unwrap_or(Self::MODEL);
        prices.require_cache_rates(model)?;
        let context = self.context.or(context).unwrap_or(Self::CONTEXT);
        Ok(ModelledSession { prices, model, context })
    }
}

/// What the figure is, for the paragraph after the conclusion.
pub(super) fn explanation(session: ModelledSession) -> String {
    let scale = match session.tokens_per_o200k() {
        1.0 => String::new(),
        factor => format!(
            " That model counts more tokens for the same text, so ours are multiplied by {factor}."
        ),
    };
    format!(
        "Costs are modelled, not measured: each call is priced as one turn of {} inside a context of {} tokens.{scale}",
        session.model,
        with_commas(session.context)
    )
}

/// A method in a ranking.
pub(super) struct Contender<'a> {
    pub method: &'a str,
    /// The calls of each trial of each task.
    pub tasks: Vec<Vec<ToolUse>>,
}

impl Contender<'_> {
    /// The mean, if each trial made `extra` more calls at its end, of the trial's mean size.
    pub(super) fn cost(&self, session: ModelledSession, extra: usize) -> Option<f64> {
        self.mean(|ToolUse { definitions, results }| {
            let usual = results.iter().sum::<u64>() / results.len().max(1) as u64;
            let results = [results.clone(), vec![usual; extra]].concat();
            session.cost(&ToolUse { definitions: *definitions, results })
        })
    }

    /// Over tasks, as in the ranking.
    fn mean(&self, figure: impl Fn(&ToolUse) -> Option<f64>) -> Option<f64> {
        let of_task =
            |trials: &Vec<ToolUse>| mean(trials.iter().map(&figure).collect::<Option<Vec<_>>>()?);
        mean(self.tasks.iter().map(of_task).collect::<Option<Vec<_>>>()?)
    }

    /// The fewest extra calls that would make it dearer than `other`.
    fn calls_to_fall_behind(&self, other: &Self, session: ModelledSession) -> Option<usize> {
        let theirs = other.cost(session, 0)?;
        let stays_ahead =
            |extra: &usize| self.cost(session, *extra).is_none_or(|ours| ours <= theirs);
        let extra = Vec::from_iter(0..=MOST_EXTRA_CALLS).partition_point(stays_ahead);
        (1..=MOST_EXTRA_CALLS).contains(&extra).then_some(extra)
    }

    pub(super) fn calls(&self) -> f64 {
        self.mean(|trial| Some(trial.results.len() as f64)).unwrap_or(0.0)
    }
}

/// For a conclusion. `ranked` are the methods that did as well as the first, cheapest first, and
/// `each` is what one trial is of.
pub(super) fn what_would_reverse(
    ranked: &[Contender],
    session: ModelledSession,
    each: &str,
) -> Option<String> {
    let [leader, next, rest @ ..] = ranked else { return None };
    let extra = leader.calls_to_fall_behind(next, session)?;
    let last = rest
        .last()
        .and_then(|last| Some((leader.calls_to_fall_behind(last, session)?, last.method)));
    let last = last
        .filter(|(calls, _)| *calls > extra)
        .map(|(calls, last)| format!(", and {calls} would make it dearer than {last}"));
    Some(format!(
        "A model may need more calls than the script. With {} the script made {:.1} a {each}; {} would make that tool dearer than {}{}.",
        leader.method,
        leader.calls(),
        plural(extra, "extra call"),
        next.method,
        last.unwrap_or_default()
    ))
}

/// For each of these, the extra calls that would put it behind the next.
pub(super) fn margins(ranked: &[Contender], session: ModelledSession) -> Vec<String> {
    let margin = |[first, second]: &[Contender; 2]| {
        let extra = plural(first.calls_to_fall_behind(second, session)?, "extra call");
        Some(format!("{} falls behind {} with {extra}.", first.method, second.method))
    };
    ranked.array_windows().filter_map(margin).collect()
}

pub(super) const MARGINS: &str = "What would reverse the order";

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(testing::seeded())]
        #[test]
        fn the_margin_is_the_first_count_of_calls_that_loses(size in 0..5000u64, calls in 1..10usize, more in 1..40usize) {
            let prices = Prices::built_in();
            let session = ModelledSession { prices: &prices, model: Modelling::MODEL, context: 30_000 };
            let making = |calls| Contender { method: "", tasks: vec![vec![ToolUse { definitions: 300, results: vec![size; calls] }]] };
            // With `more` extra calls they are level.
            prop_assert_eq!(making(calls).calls_to_fall_behind(&making(calls + more), session), Some(more + 1));
            prop_assert_eq!(making(calls + more).calls_to_fall_behind(&making(calls), session), None);
        }
    }
}
