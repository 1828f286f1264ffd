//! Statistics. A figure that is undefined for the data is `None`.

use statrs::distribution::{ContinuousCDF, StudentsT};

const ALPHA: f64 = 0.05;

pub(super) fn mean(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let (sum, count) =
        values.into_iter().fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    (count > 0.0).then(|| sum / count)
}

pub(super) fn median(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    Some(f64::midpoint(values[values.len().checked_sub(1)? / 2], values[values.len() / 2]))
}

/// The sample standard deviation.
pub(super) fn deviation(values: &[f64]) -> Option<f64> {
    (values.len() > 1).then(|| statrs::statistics::Statistics::std_dev(values))
}

/// A mean with its standard error, for Student's t. A percentile bootstrap would be simpler, but
/// covers the truth only about 90% of the time at 8 tasks.
#[derive(Debug, Clone, Copy)]
pub(super) struct Estimate {
    pub mean: f64,
    error: f64,
    freedom: f64,
}

impl Estimate {
    pub(super) fn of(values: &[f64]) -> Option<Self> {
        let count = values.len() as f64;
        Some(Self {
            mean: mean(values.iter().copied())?,
            error: deviation(values)? / count.sqrt(),
            freedom: count - 1.0,
        })
    }

    fn interval(&self, alpha: f64) -> [f64; 2] {
        let reach = student(self.freedom).inverse_cdf(1.0 - alpha / 2.0) * self.error;
        [self.mean - reach, self.mean + reach]
    }

    /// Two-sided, against a mean of 0.
    fn p_value(&self) -> f64 {
        match (self.mean == 0.0, self.error == 0.0) {
            (true, _) => 1.0,
            (_, true) => 0.0,
            _ => 2.0 * student(self.freedom).sf(self.mean.abs() / self.error),
        }
    }
}

fn student(freedom: f64) -> StudentsT {
    StudentsT::new(0.0, 1.0, freedom).expect("an estimate has two values or more")
}

/// An interval for each estimate, at the level of its step in Holm's procedure: the chance that
/// any of them wrongly excludes 0 is at most 5%. A lone one is the plain 95% interval.
pub(super) fn holm(estimates: &[Estimate]) -> Vec<[f64; 2]> {
    let mut order: Vec<(f64, usize)> = estimates.iter().map(Estimate::p_value).zip(0..).collect();
    order.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut intervals = vec![[0.0; 2]; estimates.len()];
    let mut open = estimates.len();
    for (p_value, index) in order {
        let alpha = ALPHA / open as f64;
        intervals[index] = estimates[index].interval(alpha);
        // After the first that fails, the level stays where it is, and all the rest fail too.
        open -= usize::from(p_value < alpha);
    }
    intervals
}

/// The mean success rate of tasks, given as (successes, trials), and its 95% Wilson interval.
/// Repeats of a task are not independent, so they add only as much as the tasks agree.
pub(super) fn success(tasks: &[(usize, usize)]) -> Option<(f64, [f64; 2])> {
    const Z: f64 = 1.959_964;
    let rates: Vec<f64> = tasks.iter().map(|(won, trials)| *won as f64 / *trials as f64).collect();
    let rate = mean(rates.iter().copied())?;
    let (fewest, most) = (tasks.len() as f64, tasks.iter().map(|(_, trials)| *trials as f64).sum());
    let count = match Estimate::of(&rates) {
        Some(estimate) if rate > 0.0 && rate < 1.0 => {
            let [low, high] = estimate.interval(ALPHA);
            (rate * (1.0 - rate) * (2.0 * Z / (high - low)).powi(2)).clamp(fewest, most)
        }
        _ => fewest,
    };
    let pull = Z * Z / count;
    let reach = Z * (rate * (1.0 - rate) / count + pull / (4.0 * count)).sqrt();
    Some((
        rate,
        [-reach, reach].map(|reach| ((rate + pull / 2.0 + reach) / (1.0 + pull)).clamp(0.0, 1.0)),
    ))
}

/// The chance that `k` trials of a task all succeed, averaged over tasks of at least `k` trials.
pub(super) fn pass_all(tasks: &[(usize, usize)], k: usize) -> Option<f64> {
    let chance = |(won, trials): &(usize, usize)| {
        (0..k).map(|drawn| won.saturating_sub(drawn) as f64 / (trials - drawn) as f64).product()
    };
    mean(tasks.iter().filter(|(_, trials)| *trials >= k).map(chance))
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_chacha::ChaCha8Rng;
    use statrs::distribution::Normal;

    use super::*;

    const RUNS: usize = 4000;

    /// The mean over `trials` of a cost that varies twofold between them, about `centre`.
    fn log_cost(random: &mut ChaCha8Rng, centre: f64, trials: usize) -> f64 {
        let mut noise =
            |spread: f64| spread * Normal::standard().inverse_cdf(random.random_range(1e-9..1.0));
        let task = centre + noise(0.3);
        mean((0..trials).map(|_| (task + noise(0.35)).exp())).unwrap().ln()
    }

    fn share(seed: u64, mut holds: impl FnMut(&mut ChaCha8Rng) -> bool) -> f64 {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        (0..RUNS).filter(|_| holds(&mut random)).count() as f64 / RUNS as f64
    }

    #[test]
    fn textbook_figures_come_out() {
        let [low, high] = holm(&[Estimate::of(&[1.0, 2.0, 3.0, 4.0, 5.0]).unwrap()])[0];
        assert!((low - 1.0368).abs() < 1e-4 && (high - 4.9632).abs() < 1e-4);
        let (rate, [low, high]) = success(&[vec![(1, 1); 8], vec![(0, 1); 2]].concat()).unwrap();
        assert!(rate == 0.8 && (low - 0.4902).abs() < 1e-4 && (high - 0.9433).abs() < 1e-4);
        assert_eq!(pass_all(&[(3, 4), (4, 4)], 2), Some(0.75));
        assert_eq!((deviation(&[1.0]), median([4.0, 1.0, 2.0, 9.0])), (None, Some(3.0)));
    }

    #[test]
    fn the_interval_of_a_ratio_covers_the_truth_95_times_in_100() {
        for (tasks, trials) in [(6, 1), (8, 3), (20, 1)] {
            let covered = share(tasks, |random| {
                let ratios: Vec<f64> = (0..tasks)
                    .map(|_| log_cost(random, 0.4, trials) - log_cost(random, 0.0, trials))
                    .collect();
                let [low, high] = holm(&[Estimate::of(&ratios).unwrap()])[0];
                (low..=high).contains(&0.4)
            });
            println!("ratio, {tasks} tasks of {trials}: {covered}");
            assert!((0.938..0.962).contains(&covered), "{tasks} tasks: {covered}");
        }
    }

    #[test]
    fn among_five_equal_methods_a_difference_is_found_at_most_5_times_in_100() {
        let found = share(1, |random| {
            let costs: Vec<Vec<f64>> =
                (0..5).map(|_| (0..8).map(|_| log_cost(random, 0.0, 1)).collect()).collect();
            let pairs = (0..5).flat_map(|a| (0..a).map(move |b| (a, b)));
            let ratios = pairs.map(|(a, b)| {
                Estimate::of(&Vec::from_iter(costs[a].iter().zip(&costs[b]).map(|(a, b)| a - b)))
                    .unwrap()
            });
            holm(&Vec::from_iter(ratios)).iter().any(|[low, high]| *low > 0.0 || *high < 0.0)
        });
        println!("false difference: {found}");
        assert!((0.02..0.055).contains(&found), "{found}");
    }

    #[test]
    fn the_interval_of_a_success_rate_covers_the_truth_when_tasks_differ() {
        for (tasks, trials) in [(8, 1), (10, 5), (30, 3)] {
            let covered = share(tasks, |random| {
                let mut task = |_| {
                    let chance = random.random_range(0.4..1.0);
                    ((0..trials).filter(|_| random.random_bool(chance)).count(), trials)
                };
                let (_, [low, high]) = success(&Vec::from_iter((0..tasks).map(&mut task))).unwrap();
                (low..=high).contains(&0.7)
            });
            println!("success, {tasks} tasks of {trials}: {covered}");
            assert!((0.92..0.985).contains(&covered), "{tasks} tasks: {covered}");
        }
    }
}
