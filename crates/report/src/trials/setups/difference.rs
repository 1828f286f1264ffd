//! Whether a set-up's difference from the baseline is real, and how many trials would show one.
//!
//! The figure is the ratio of the two bills for the same tasks, since that is what the user pays. A
//! mean of each task's ratio would call a set-up cheaper that saves cents on five tasks and loses
//! dollars on the sixth. But costs are so skewed that no t interval fits a ratio of sums. So this is
//! a permutation test, which assumes nothing about their shape.
//!
//! If a set-up changed nothing, then within each task it is chance which trials bear its name. Deal
//! the names out afresh, and some trials change sides: say set-up trials worth $3, and baseline ones
//! worth $4. That deal favours the set-up just as much as the real one if its true ratio is 3/4, more
//! if the ratio is lower, and less if it is higher. So the ratios of many deals, without their two
//! tails, are the ratios that the test cannot reject: the interval.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use statrs::distribution::{ChiSquared, ContinuousCDF, Normal};
use statrs::function::factorial::binomial;

use crate::stats::mean;

/// The chance of each of the three wrong verdicts on an equal set-up: cheaper, dearer and worse.
const TAIL: f64 = 0.02;
pub(super) const DEALS: usize = 4000;
/// How often the advised trials should find a difference. It is above the three in four that we
/// promise, since a first run tells only roughly how much trials vary.
const POWER: f64 = 0.9;
/// The spread of a log cost until trials have shown it: about twofold from the cheapest to the dearest.
const USUAL_SPREAD: f64 = 0.35;

#[derive(Debug, Clone, Copy)]
pub(super) struct Sample {
    pub cost: f64,
    pub is_solved: bool,
}

/// A task's trials with the baseline, and with the set-up. Neither is empty.
pub(super) type Task = [Vec<Sample>; 2];

pub(super) struct Comparison {
    pub tasks: Vec<Task>,
    /// How many set-ups are compared with this baseline. They share the chance of a wrong verdict.
    pub rivals: usize,
}

/// The set-up's figures over the baseline's. An interval is `None` if there are too few trials.
pub(super) struct Difference {
    pub per_task: f64,
    pub interval: Option<[f64; 2]>,
    /// `None` also if one side solved too little to bound it.
    pub per_solved_interval: Option<[f64; 2]>,
    /// It solves fewer, beyond chance.
    pub is_worse: bool,
}

/// Of the trials that changed sides in a deal: the baseline's, and the set-up's.
#[derive(Default)]
struct Moved {
    cost: [f64; 2],
    solved: [f64; 2],
}

impl Comparison {
    /// The mean over tasks of each side's mean.
    pub(super) fn means(&self, figure: fn(&Sample) -> f64) -> [f64; 2] {
        let of_side = |side: usize| {
            mean(self.tasks.iter().filter_map(|task| mean(task[side].iter().map(figure))))
        };
        [0, 1].map(|side| of_side(side).unwrap_or(0.0))
    }

    pub(super) fn success(&self) -> [f64; 2] {
        self.means(|trial| f64::from(trial.is_solved))
    }

    pub(super) fn difference(&self, deals: usize) -> Difference {
        let [before, after] = self.means(|trial| trial.cost);
        let mut random = ChaCha8Rng::seed_from_u64(0);
        let all = std::iter::repeat_with(|| self.deal(&mut random));
        let all = Vec::from_iter(all.filter(|moved| moved.cost[0] > 0.0).take(deals));
        // The deal that moves nothing is in both tails. With few trials it fills them by itself.
        let unmoved = self.chance_of_no_move(|task| task.each_ref().map(Vec::len));
        let tail = (self.tail() - unmoved) / (1.0 - unmoved);
        let in_tail = (tail > 0.0).then(|| ((tail * (deals + 1) as f64) as usize).max(1));

        let interval = |ratio: fn(&Moved) -> f64| {
            let mut ratios = Vec::from_iter(all.iter().map(ratio).filter(|it| !it.is_nan()));
            ratios.sort_by(f64::total_cmp);
            let high = ratios.len().checked_sub(in_tail?)?;
            Some([ratios[in_tail? - 1], ratios[high]]).filter(|it| it[0] > 0.0 && it[1].is_finite())
        };
        let no_worse = all.iter().filter(|it| it.solved[1] > it.solved[0] - 1e-9).count();
        // Three failures against three successes are too few for the test, and enough for anyone.
        let trials =
            self.tasks.iter().map(|[one, other]| one.len().min(other.len())).sum::<usize>();
        let is_total_loss = self.success() == [1.0, 0.0] && trials >= 3;
        Difference {
            per_task: after / before,
            interval: interval(|it| it.cost[1] / it.cost[0]),
            per_solved_interval: interval(|it| {
                it.cost[1] / it.solved[1] / (it.cost[0] / it.solved[0])
            }),
            is_worse: in_tail.is_some_and(|most| no_worse < most) || is_total_loss,
        }
    }

    fn deal(&self, random: &mut ChaCha8Rng) -> Moved {
        let mut moved = Moved::default();
        for task in &self.tasks {
            // So that each task weighs the same, however many trials it has.
            let weight = 1.0 / task[0].len() as f64 + 1.0 / task[1].len() as f64;
            let (mut places, mut left) = (task[0].len(), task[0].len() + task[1].len());
            for (side, trials) in task.iter().enumerate() {
                for trial in trials {
                    let joins_baseline = random.random_range(0..left) < places;
                    (places, left) = (places - usize::from(joins_baseline), left - 1);
                    if joins_baseline == (side == 1) {
                        moved.cost[side] += weight * trial.cost;
                        moved.solved[side] += weight * f64::from(trial.is_solved);
                    }
                }
            }
        }
        moved
    }

    fn tail(&self) -> f64 {
        TAIL / self.rivals as f64
    }

    fn chance_of_no_move(&self, sizes: impl Fn(&Task) -> [usize; 2]) -> f64 {
        let deals = |[one, other]: [usize; 2]| binomial((one + other) as u64, one as u64);
        self.tasks.iter().map(|task| 1.0 / deals(sizes(task))).product()
    }

    /// How many trials of each task with each side give any interval at all.
    pub(super) fn fewest_trials(&self) -> u32 {
        let has_deals = |n: &u32| self.chance_of_no_move(|_| [*n as usize; 2]) < self.tail();
        (1..).find(has_deals).expect("each further trial makes more deals")
    }

    /// How many trials of each task with each side would find a true difference of this share.
    pub(super) fn trials_needed(&self, share: f64) -> u32 {
        let costs =
            self.tasks.iter().filter_map(|task| mean(task.iter().flatten().map(|it| it.cost)));
        let costs = Vec::from_iter(costs);
        // 1/n for n equal tasks, and near 1 where one task is most of the bill.
        let concentration =
            costs.iter().map(|cost| cost * cost).sum::<f64>() / costs.iter().sum::<f64>().powi(2);
        let [sure, found] = [1.0 - self.tail(), POWER].map(|it| Normal::standard().inverse_cdf(it));
        let variance_of_one = 2.0 * self.log_variance().exp_m1() * concentration;
        let for_noise = variance_of_one * ((sure + found) / share.ln_1p()).powi(2);
        // A test that must learn the spread from the trials themselves needs about one more.
        (for_noise + 1.0).round().clamp(self.fewest_trials().into(), 1e6) as u32
    }

    /// Of a trial's log cost about what its task and its side make likely. It errs on the high side
    /// where there are few trials to tell it from.
    fn log_variance(&self) -> f64 {
        let logs = |trials: &[Sample]| Vec::from_iter(trials.iter().map(|trial| trial.cost.ln()));
        let gap = |[one, other]: &Task| Some(mean(logs(other))? - mean(logs(one))?);
        let effect = mean(self.tasks.iter().filter_map(gap)).unwrap_or(0.0);
        let (mut squares, mut freedom) = (0.0, -1.0);
        for [baseline, setup] in &self.tasks {
            let levelled = logs(setup).into_iter().map(|log| log - effect).chain(logs(baseline));
            let centre = mean(levelled.clone()).unwrap_or(0.0);
            squares += levelled.map(|log| (log - centre).powi(2)).sum::<f64>();
            freedom += (baseline.len() + setup.len() - 1) as f64;
        }
        let assumed = (3.0 - freedom).max(0.0);
        let known = ChiSquared::new(freedom + assumed).expect("it is 3 or more");
        (squares + assumed * USUAL_SPREAD.powi(2)) / known.inverse_cdf(0.4)
    }
}

#[cfg(test)]
mod tests;
