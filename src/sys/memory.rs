//! The peak memory of the tools that we have started.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use super::unix;

/// The highest peak, in kB, among the commands that have ended since the last look.
static ENDED_KB: AtomicU64 = AtomicU64::new(0);
/// Looking more often would slow the tools down.
const INTERVAL: Duration = Duration::from_millis(200);

pub(super) fn note_ended(peak_kb: u64) {
    ENDED_KB.fetch_max(peak_kb, Ordering::Relaxed);
}

async fn sample() -> u64 {
    tokio::task::spawn_blocking(unix::tools_memory_kb).await.unwrap_or(0)
}

/// Resolves when our tools hold so many megabytes more than they did at first. A small download
/// can unpack to any size inside a tool, where no cap on bytes sees it.
pub(crate) async fn grows_by(megabytes: u64) {
    // A quick call is never sampled, and so pays nothing.
    tokio::time::sleep(INTERVAL).await;
    let limit = sample().await.saturating_add(megabytes.saturating_mul(1024));
    loop {
        tokio::time::sleep(5 * INTERVAL).await;
        if sample().await > limit {
            return;
        }
    }
}

/// Runs `work`, and gives the most megabytes that our tools held meanwhile: the highest sample of
/// all of them together, or the exact peak of one that ended, which sampling would miss. `None` if
/// no tool ran. Calls that overlap see each other's tools.
pub(crate) async fn watch<T>(work: impl Future<Output = T>) -> (T, Option<f64>) {
    ENDED_KB.store(0, Ordering::Relaxed);
    let mut peak_kb = 0;
    let sampling = async {
        loop {
            tokio::time::sleep(INTERVAL).await;
            peak_kb = peak_kb.max(sample().await);
        }
    };
    let result = tokio::select! {
        result = work => result,
        never = sampling => never,
    };
    let peak_kb = peak_kb.max(sample().await).max(ENDED_KB.load(Ordering::Relaxed));
    (result, (peak_kb > 0).then(|| (peak_kb as f64 / 102.4).round() / 10.0))
}
