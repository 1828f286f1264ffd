//! What came of a set-up, in words that one can act on.

use std::cmp::Ordering;

use itertools::Itertools;

use super::difference::Difference;
use super::rival::{Cost, Rival};
use crate::stats::mean;
use crate::trials::method_trials::{Measure, MethodTrials};
use base::text::{money, plural, with_commas};

/// The differences for which more trials are advised: the largest that these could have missed.
const SOUGHT: [f64; 4] = [0.2, 0.1, 0.05, 0.02];

/// "short-notes cost 12% less (5 to 18%), and solved as many as today."
pub(super) fn sentence(rival: &Rival, measure: Measure) -> String {
    let ([base, name], [theirs, ours]) = (rival.sides.each_ref().map(|it| it.method), rival.broken);
    let broken = format!(
        "the check hung or crashed after {ours} of its attempts, and after {theirs} of {base}'s"
    );
    match &rival.difference {
        _ if rival.breaks_checks => format!("{name} is worse: {broken}."),
        None => {
            format!("Nothing can be said of {name}, which has no result to compare with {base}'s.")
        }
        Some(difference) if ours > theirs => {
            format!(
                "{name} is not shown to be as good as {base}: {broken}. In the other trials: {}",
                compared(rival, difference, measure)
            )
        }
        Some(difference) => compared(rival, difference, measure),
    }
}

fn compared(rival: &Rival, difference: &Difference, measure: Measure) -> String {
    let [before, after] = &rival.sides;
    let (base, name, cost) = (before.method, after.method, rival.cost());
    let verb = if rival.is_graded { "solved" } else { "finished" };
    let scores = format!("{}, against {}", after.right(), before.right());
    let scores = if rival.is_graded { format!(" ({scores})") } else { String::new() };
    let solved = match rival.solved() {
        Ordering::Equal => format!("{verb} as many as {base}"),
        Ordering::Greater => format!("{verb} more than {base}{scores}"),
        Ordering::Less => format!("{verb} fewer than {base}{scores}"),
    };
    let (size, ends) = percents(difference.per_task, difference.interval);
    let interval =
        difference.interval.zip(ends).map_or("too few trials".into(), |it| span(it, cost));
    let [spent, less, more] = match measure {
        Measure::ColdCost => ["cost", "less", "more"],
        _ => ["used", "fewer tokens", "more tokens"],
    };
    let not_better = |doubt: &str| {
        format!(
            "{name} is not shown to be better than {base}: it {spent} {size}% {less} ({interval}), but {doubt}."
        )
    };
    let largest = |sign: f64| {
        let largest = rival.causes.iter().max_by(|a, b| (a.1 * sign).total_cmp(&(b.1 * sign)));
        largest
            .map(|(cause, _)| format!(" The largest cause: {}.", cause.name()))
            .unwrap_or_default()
    };
    match cost {
        _ if rival.comparison.success() == [0.0; 2] => {
            format!("Neither {name} nor {base} {verb} anything, so their costs prove nothing.")
        }
        Cost::Less if rival.is_worse() => {
            format!("{name} is worse: it {solved}. It spent less by failing, which is no saving.")
        }
        _ if rival.is_worse() => format!("{name} is worse: it {solved}."),
        Cost::Less if !rival.is_graded => {
            not_better("no task has a `check` or an `expect`, so it may have done less")
        }
        Cost::Less if rival.solved().is_lt() => not_better(&format!(
            "solved fewer{scores}. More trials would tell whether that is chance"
        )),
        Cost::Less if rival.saves_by_failing_sooner() => {
            not_better("mostly in the trials that failed")
        }
        Cost::Less => {
            format!("{name} {spent} {size}% {less} ({interval}), and {solved}.{}", largest(-1.0))
        }
        Cost::More => {
            let aside = if rival.earns_its_cost() { ", so a solved task cost less" } else { "" };
            format!(
                "{name} {spent} {size}% {more} ({interval}), and {solved}{aside}.{}",
                largest(1.0)
            )
        }
        Cost::Same => format!("{name} {spent} about the same ({interval}), and {solved}."),
        Cost::Unknown => format!(
            "The trials cannot tell whether {name} costs more or less than {base} ({interval}). It {solved}."
        ),
    }
}

/// How many more trials would tell what these cannot.
pub(super) fn advice(rivals: &[&Rival], all: &[MethodTrials]) -> Option<String> {
    let is_open = |it: &&&Rival| {
        it.cost() == Cost::Unknown && !it.has_regressed() && it.comparison.success() != [0.0; 2]
    };
    let open = Vec::from_iter(rivals.iter().filter(is_open).map(|rival| &rival.comparison));
    let have = open.iter().flat_map(|it| it.tasks.iter().flatten()).map(Vec::len).min()? as u32;
    let needed =
        |share: &f64| Some((*share, open.iter().map(|it| it.trials_needed(*share)).max()?));
    let (share, trials) = SOUGHT.iter().filter_map(needed).find(|(_, trials)| *trials > have)?;
    let to_find = format!("To find a difference of {}%", (share * 100.0).round());
    // A run that was cut short has fewer trials of some tasks than of others.
    let more = |trials: u32| {
        let cells = all.iter().flat_map(|it| it.tasks.values());
        let lacking = cells.map(|rows| ((trials as usize).saturating_sub(rows.len()), rows));
        let cost = lacking.clone().map(|(count, rows)| {
            Some(mean(rows.iter().filter_map(|it| it.cost_usd))? * count as f64)
        });
        let cost = cost.sum::<Option<f64>>().map(|usd| format!(", for about {}", money(usd)));
        format!(
            "{} more trials{}",
            with_commas(lacking.map(|(count, _)| count as u64).sum()),
            cost.unwrap_or_default()
        )
    };
    let fewest = open.iter().map(|it| it.fewest_trials()).max()?;
    Some(if (have + 1..trials).contains(&fewest) {
        format!(
            "A first interval takes {}: run again with --resume --trials {fewest}. {to_find} may take {} \
             ({trials} of each), but that is a guess until you have seen how much they vary.",
            more(fewest),
            more(trials)
        )
    } else {
        format!(
            "{to_find} would take about {}: run again with --resume --trials {trials}.",
            more(trials)
        )
    })
}

/// What a set-up adds and the agent did not use every time.
pub(super) fn unused(trials: &MethodTrials) -> Vec<String> {
    let uses = trials.trials().flat_map(|row| &row.setup).flat_map(|figures| &figures.used);
    let line = |(what, uses): (&String, Vec<&bool>)| {
        let (name, used, all) =
            (trials.method, uses.iter().filter(|it| ***it).count(), plural(uses.len(), "trial"));
        match used {
            0 => Some(format!(
                "{name}: {what} was never used in {all}, so this shows only what having it costs."
            )),
            _ => (used < uses.len())
                .then(|| format!("{name}: {what} was used in only {used} of {all}.")),
        }
    };
    uses.into_group_map().into_iter().sorted().filter_map(line).collect()
}

/// How far a ratio is from 1, in percent, and the same for the ends of its interval. They have
/// decimals where they are small, or where the ends would look the same without.
pub(super) fn percents(ratio: f64, interval: Option<[f64; 2]>) -> (String, Option<[String; 2]>) {
    let percent = |ratio: f64, decimals: usize| {
        let size = (ratio - 1.0).abs() * 100.0;
        let needed = usize::from(size < 1.95) + usize::from(size < 0.05 && size > 0.0);
        format!("{size:.*}", needed.max(decimals))
    };
    let decimals =
        usize::from(interval.is_some_and(|[low, high]| percent(low, 0) == percent(high, 0)));
    (percent(ratio, decimals), interval.map(|ends| ends.map(|end| percent(end, decimals))))
}

/// "5 to 18%" after a sentence has given the direction, or else "from 12% less to 18% more".
fn span((interval, [low, high]): ([f64; 2], [String; 2]), cost: Cost) -> String {
    let [from, to] = interval.map(|end| if end < 1.0 { "less" } else { "more" });
    match cost {
        Cost::Less => format!("{high} to {low}%"),
        Cost::More => format!("{low} to {high}%"),
        Cost::Same => "within 1%".into(),
        Cost::Unknown => format!("from {low}% {from} to {high}% {to}"),
    }
}
