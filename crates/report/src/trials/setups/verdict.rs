//! What came of a set-up, in words that one can act on.

use itertools::Itertools;

use super::Rival;
use crate::stats::mean;
use crate::trials::method_trials::{Measure, MethodTrials};
use base::text::{money, plural, with_commas};

/// Within this share of the baseline's cost, a set-up costs about the same.
const SAME: f64 = 0.03;
/// The differences for which more trials are advised: the largest that these could have missed.
const SOUGHT: [f64; 4] = [0.2, 0.1, 0.05, 0.02];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Cost {
    Less,
    More,
    Same,
    Unknown,
}

impl Rival<'_> {
    pub(super) fn cost(&self) -> Cost {
        match self.difference.interval {
            Some([_, high]) if high < 1.0 => Cost::Less,
            Some([low, _]) if low > 1.0 => Cost::More,
            Some([low, high]) if low > 1.0 - SAME && high < 1.0 + SAME => Cost::Same,
            _ => Cost::Unknown,
        }
    }

    /// "short-notes cost 12% less (5 to 18%), and solved as many as today."
    pub(super) fn sentence(&self, baseline: &MethodTrials, measure: Measure) -> String {
        let (name, base, ratio) = (self.trials.method, baseline.method, self.difference.per_task);
        let [before, after] = self.comparison.success();
        let scores = format!("{}, against {}", self.trials.right(), baseline.right());
        let solved = match () {
            () if !self.is_graded => None,
            () if (after - before).abs() < 1e-9 => Some(format!("solved as many as {base}")),
            () if after > before => Some(format!("solved more than {base} ({scores})")),
            () => Some(format!("solved fewer than {base} ({scores})")),
        };
        let (size, ends) = percents(ratio, self.difference.interval);
        let interval = self.difference.interval.zip(ends).map_or("too few trials".into(), span);
        let [verb, less, more] = match measure {
            Measure::ColdCost => ["cost", "less", "more"],
            _ => ["used", "fewer tokens", "more tokens"],
        };
        let cost = match self.cost() {
            Cost::Less => format!("{verb} {size}% {less} ({interval})"),
            Cost::More => format!("{verb} {size}% {more} ({interval})"),
            Cost::Same => format!("{verb} about the same ({interval})"),
            Cost::Unknown => String::new(),
        };
        if self.is_graded && before == 0.0 && after == 0.0 {
            return format!(
                "Neither {name} nor {base} solved anything, so their costs prove nothing."
            );
        }
        if self.difference.is_worse {
            let aside = if self.cost() == Cost::Less {
                " It spent less by failing, which is no saving."
            } else {
                ""
            };
            return format!(
                "{name} is worse: it {}.{aside}",
                solved.unwrap_or(format!("finished less often than {base}"))
            );
        }
        let sentence = match (self.cost(), solved) {
            (Cost::Unknown, solved) => {
                let solved = solved.map(|it| format!(" It {it}.")).unwrap_or_default();
                format!(
                    "The trials cannot tell whether {name} costs more or less than {base} ({interval}).{solved}"
                )
            }
            (Cost::Less, _) if let Some(doubt) = self.doubt(baseline, &scores) => {
                return format!(
                    "{name} is not shown to be better than {base}: it {cost}, but {doubt}."
                );
            }
            (_, Some(solved)) => format!("{name} {cost}, and {solved}."),
            (_, None) => format!("{name} {cost}, against {base}."),
        };
        let is_real = matches!(self.cost(), Cost::Less | Cost::More);
        let same_way = |amount: f64| amount * (ratio - 1.0).signum();
        let largest = self.causes.iter().max_by(|a, b| same_way(*a.1).total_cmp(&same_way(*b.1)));
        let largest = largest
            .filter(|_| is_real)
            .map(|(cause, _)| format!(" The largest cause: {}.", cause.name()));
        sentence + &largest.unwrap_or_default()
    }

    /// Why a lower cost may have come from doing less.
    fn doubt(&self, baseline: &MethodTrials, scores: &str) -> Option<String> {
        let [before, after] = self.comparison.success();
        let solved = self.comparison.tasks.iter().map(|task| {
            task.each_ref()
                .map(|trials| mean(trials.iter().filter(|it| it.is_solved).map(|it| it.cost)))
        });
        let (theirs, ours) = (solved.filter_map(|[theirs, ours]| theirs.zip(ours)))
            .fold((0.0, 0.0), |sums, costs| (sums.0 + costs.0, sums.1 + costs.1));
        let saves_where_solved = ours < theirs * self.difference.per_task.midpoint(1.0);
        let [invalid_before, invalid] = self.paid_invalid;
        if !self.is_graded {
            Some("no task has a `check` or an `expect`, so it may have done less".into())
        } else if after < before - 1e-9 {
            Some(format!("solved fewer ({scores})"))
        } else if invalid > invalid_before {
            let base = baseline.method;
            Some(format!(
                "{invalid} of its trials came to no result, against {invalid_before} of {base}'s"
            ))
        } else {
            (!saves_where_solved).then(|| "mostly in the trials that failed".into())
        }
    }
}

/// How many more trials would tell what these cannot. `have` is the run's `--trials`.
pub(super) fn advice(rivals: &[Rival], all: &[MethodTrials], have: u32) -> Option<String> {
    let is_open = |rival: &&Rival| {
        rival.cost() == Cost::Unknown
            && !rival.difference.is_worse
            && rival.comparison.success() != [0.0; 2]
    };
    let open = Vec::from_iter(rivals.iter().filter(is_open).map(|rival| &rival.comparison));
    let needed = |share| open.iter().map(|it| it.trials_needed(share)).max();
    let mut enough = SOUGHT.iter().filter_map(|share| Some((*share, needed(*share)?)));
    let (share, trials) = enough.find(|(_, trials)| *trials > have)?;
    let (rounds, cells) =
        ((trials - have) as usize, all.iter().map(|it| it.tasks.len()).sum::<usize>());
    let round = all.iter().map(|it| Some(it.per_task(|row| row.cost_usd)?.iter().sum::<f64>()));
    let cost =
        round.sum::<Option<f64>>().map(|usd| format!(", for about {}", money(usd * rounds as f64)));
    let first_step =
        open.iter().map(|it| it.fewest_trials()).max().filter(|it| (have + 1..trials).contains(it));
    let caution = first_step.map_or(String::new(), |fewest| {
        format!(" That is a rough guess: with {fewest} of each you would get a first interval, and a better guess.")
    });
    Some(format!(
        "To find a difference of {}% would take about {} more trials{}: run again with --resume --trials {trials}.{caution}",
        (share * 100.0).round(),
        with_commas((rounds * cells) as u64),
        cost.unwrap_or_default(),
    ))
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

/// "5 to 18%", or "from 12% less to 18% more".
fn span((interval, [low, high]): ([f64; 2], [String; 2])) -> String {
    match interval {
        [_, highest] if highest < 1.0 => format!("{high} to {low}%"),
        [lowest, _] if lowest > 1.0 => format!("{low} to {high}%"),
        _ => format!("from {low}% less to {high}% more"),
    }
}
