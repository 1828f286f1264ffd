//! The statistics, checked by simulation. `-- --nocapture` prints the figures in docs/method.md.

use rand::seq::IndexedRandom;

use super::*;

/// The dollars of the 189 real sessions that have a price, as the middle of each twentieth.
const SESSIONS: [f64; 20] = [
    0.01, 0.01, 0.14, 0.23, 0.34, 0.43, 0.56, 0.68, 0.86, 1.22, 1.56, 2.18, 3.67, 5.45, 6.64, 8.66,
    10.73, 14.32, 24.16, 67.2,
];
/// Fewer than a report makes. The test is exact with any number, and a little less sharp.
const FEW_DEALS: usize = 199;

/// How a trial's cost varies about its task's.
#[derive(Debug, Clone, Copy)]
enum Noise {
    /// With this spread of its logarithm.
    Log(f64),
    /// As much as whole sessions differ from each other.
    Sessions,
}

struct World {
    random: ChaCha8Rng,
    noise: Noise,
    /// Each task's usual cost, and its chance of being solved.
    tasks: Vec<(f64, f64)>,
}

impl World {
    fn new(seed: u64, tasks: usize, noise: Noise) -> Self {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let mut task = |_| (*SESSIONS.choose(&mut random).unwrap(), random.random_range(0.4..1.0));
        Self { tasks: (0..tasks).map(&mut task).collect(), random, noise }
    }

    /// The set-up's true cost is `ratio` times the baseline's.
    fn run(&mut self, trials: u32, ratio: f64) -> Comparison {
        let random = &mut self.random;
        let mut trial = |cost: f64, chance| {
            let factor = match self.noise {
                Noise::Log(spread) => {
                    (spread * Normal::standard().inverse_cdf(random.random_range(1e-9..1.0))).exp()
                }
                Noise::Sessions => *SESSIONS.choose(random).unwrap(),
            };
            Sample { cost: cost * factor, is_solved: random.random_bool(chance) }
        };
        let tasks = self.tasks.iter().map(|(cost, chance)| {
            [1.0, ratio].map(|ratio| (0..trials).map(|_| trial(cost * ratio, *chance)).collect())
        });
        Comparison { tasks: tasks.collect(), rivals: 1 }
    }
}

fn share(runs: u64, holds: impl Fn(u64) -> bool) -> f64 {
    (0..runs).filter(|seed| holds(*seed)).count() as f64 / runs as f64
}

fn excludes(difference: &Difference, ratio: f64) -> bool {
    difference.interval.is_some_and(|[low, high]| !(low..=high).contains(&ratio))
}

#[test]
fn equal_set_ups_are_called_different_in_at_most_6_runs_of_100() {
    for (tasks, trials, noise) in
        [(6, 1, Noise::Log(0.35)), (3, 4, Noise::Log(0.7)), (10, 2, Noise::Sessions)]
    {
        let called = share(1500, |seed| {
            let difference = World::new(seed, tasks, noise).run(trials, 1.0).difference(FEW_DEALS);
            excludes(&difference, 1.0) || difference.is_worse
        });
        println!("called different, {tasks} tasks of {trials}, {noise:?}: {called:.3}");
        assert!((0.02..=0.06).contains(&called), "{tasks} tasks: {called}");
    }
}

#[test]
fn the_advised_trials_find_a_true_20_percent_in_three_runs_of_four() {
    for (tasks, trials, spread, ratio) in [
        (2, 1, 0.35, 0.8),
        (6, 1, 0.35, 0.8),
        (6, 1, 0.35, 1.2),
        (4, 3, 0.1, 1.2),
        (3, 3, 0.6, 1.2),
    ] {
        let found = share(150, |seed| {
            let mut world = World::new(seed, tasks, Noise::Log(spread));
            let advised = world.run(trials, ratio).trials_needed(0.2);
            let difference = world.run(advised, ratio).difference(FEW_DEALS / 2);
            difference
                .interval
                .is_some_and(|[low, high]| if ratio < 1.0 { high < 1.0 } else { low > 1.0 })
        });
        println!("found {ratio}, after {tasks} tasks of {trials}, spread {spread}: {found:.3}");
        assert!(found >= 0.75, "{tasks} tasks of {trials}: {found}");
    }
}

#[test]
fn the_interval_holds_the_true_ratio_also_where_trials_are_missing() {
    let missed = share(1000, |seed| {
        let mut comparison = World::new(seed, 4, Noise::Log(0.5)).run(4, 0.7);
        comparison.tasks[0][0].truncate(1);
        comparison.tasks[1][1].truncate(2);
        excludes(&comparison.difference(FEW_DEALS), 0.7)
    });
    println!("the interval misses: {missed:.3}");
    assert!((0.015..=0.05).contains(&missed), "{missed}");
}

#[test]
fn cents_saved_on_five_tasks_do_not_hide_dollars_lost_on_the_sixth() {
    let task = |costs: [f64; 2]| costs.map(|cost| vec![Sample { cost, is_solved: true }; 6]);
    let tasks = [vec![task([0.1, 0.05]); 5], vec![task([10.0, 15.0])]].concat();
    let difference = Comparison { tasks, rivals: 1 }.difference(DEALS);
    assert!(
        difference.interval.unwrap()[0] > 1.0 && (difference.per_task - 15.25 / 10.5).abs() < 1e-9
    );
}

#[test]
fn five_pairs_are_too_few_for_an_interval_and_six_are_enough_for_one_set_up() {
    let has_interval = |tasks, rivals| {
        let comparison = Comparison { rivals, ..World::new(1, tasks, Noise::Log(0.1)).run(1, 0.5) };
        comparison.difference(DEALS).interval.is_some()
    };
    assert_eq!([has_interval(5, 1), has_interval(6, 1), has_interval(6, 2)], [false, true, false]);
}
