//! The time and the memory that a report on 100,000 trials takes.

#[path = "../tests/support/mod.rs"]
mod support;

use nix::sys::resource::{UsageWho, getrusage};
use support::{Home, results};

fn main() {
    let home = Home::bare();
    let row = |index: usize| {
        let (task, method, trial) = (index % 1000, index / 1000 % 10, index / 10_000 + 1);
        let tokens = 1000 * (method + 1) + index * 7919 % 3000;
        results::trial(
            &format!("task-{task}"),
            &format!("method-{method}"),
            trial,
            tokens as u64,
            !index.is_multiple_of(17),
        )
    };
    results::write(&home, "out", (0..100_000).map(row));
    let size = home.path("out/trials.jsonl").metadata().unwrap().len() / 1_000_000;
    let started = std::time::Instant::now();
    assert!(home.succeed("report out").contains("over the 1,000 tasks"));
    let peak = getrusage(UsageWho::RUSAGE_CHILDREN).unwrap().max_rss() / 1024;
    println!(
        "100,000 trials, {size} MB of rows: {:.1} s (limit 10), {peak} MB (limit 500)",
        started.elapsed().as_secs_f64()
    );
}
