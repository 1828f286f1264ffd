//! How far a run has come, and how long it will still take.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::note;

/// A line for each row, and in a terminal a bar below them.
pub(super) struct Progress {
    bar: ProgressBar,
    total: u64,
}

impl Progress {
    pub(super) fn new(total: usize) -> Self {
        let style = ProgressStyle::with_template("{spinner} {bar:30} {pos}/{len}, {elapsed}{msg}");
        let bar = ProgressBar::new(total as u64).with_style(style.expect("a valid template"));
        bar.enable_steady_tick(Duration::from_millis(120));
        Self { bar: bar.with_finish(ProgressFinish::AndClear), total: total as u64 }
    }

    /// Counts a row. One that was skipped has no line.
    pub(super) fn advance(&self, line: Option<String>) {
        self.bar.inc(1);
        let (done, total) = (self.bar.position(), self.total);
        // The order is shuffled, so the trials to come are like those that are done.
        let left = self.bar.elapsed().mul_f64(total.saturating_sub(done) as f64 / done as f64);
        let left = format!("about {} left", rounded(left));
        self.bar.set_message(format!(", {left}"));
        if let Some(line) = line {
            let has_bar = !self.bar.is_hidden();
            let left = if has_bar || done == total { String::new() } else { format!(" ({left})") };
            self.bar.suspend(|| note(&format!("[{done}/{total}] {line}{left}")));
        }
    }
}

fn rounded(time: Duration) -> String {
    match time.as_secs() {
        seconds @ ..100 => format!("{} s", seconds.max(1)),
        seconds @ ..6000 => format!("{} min", (seconds + 30) / 60),
        seconds => format!("{:.1} h", seconds as f64 / 3600.0),
    }
}
