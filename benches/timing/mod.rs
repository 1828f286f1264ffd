//! Timing two sides that take turns, so that both see the same machine.

use std::time::Instant;

pub fn compare(
    name: &str,
    rounds: usize,
    limit: &str,
    mut bare: impl FnMut(),
    mut ours: impl FnMut(),
) {
    let time = |work: &mut dyn FnMut()| {
        let started = Instant::now();
        work();
        started.elapsed().as_secs_f64() * 1000.0
    };
    let (bare, ours): (Vec<f64>, Vec<f64>) =
        (0..rounds).map(|_| (time(&mut bare), time(&mut ours))).unzip();
    let [bare, ours] = [bare, ours].map(median);
    println!(
        "{name}: median {bare:.3} ms bare, {ours:.3} ms ours: {:.2}x (limit {limit})",
        ours / bare
    );
}

pub fn median(mut times: Vec<f64>) -> f64 {
    let middle = times.len() / 2;
    *times.select_nth_unstable_by(middle, f64::total_cmp).1
}
