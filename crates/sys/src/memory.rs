//! The memory of the processes that one call has to answer for.
//!
//! Those are the ones that it starts, and the ones that its method keeps running between calls,
//! such as a browser. Another call's lynx, or another method's browser, is none of its business.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;

use super::os;

/// Looking more often would slow the tools down.
const INTERVAL: Duration = Duration::from_millis(200);

/// The process ids of supervisors. Each is here for as long as its [`super::Child`] lives.
type Supervisors = Mutex<Vec<Weak<u32>>>;

tokio::task_local! {
    static CALL: Arc<CallProcesses>;
}

/// The processes of one method that have outlived the call that started them.
#[derive(Default, Clone)]
pub struct KeptProcesses(Arc<Supervisors>);

#[derive(Default)]
struct CallProcesses {
    kept: KeptProcesses,
    started: Supervisors,
    /// The highest peak among its commands that have ended.
    ended_kb: AtomicU64,
}

impl KeptProcesses {
    /// Runs `call` as one of this method's.
    pub fn during<F: Future>(&self, call: F) -> impl Future<Output = F::Output> + use<F> {
        let (started, ended_kb) = Default::default();
        CALL.scope(Arc::new(CallProcesses { kept: self.clone(), started, ended_kb }), call)
    }
}

impl Drop for CallProcesses {
    fn drop(&mut self) {
        let mut kept = self.kept.0.lock();
        kept.append(self.started.get_mut());
        kept.retain(|supervisor| supervisor.strong_count() > 0);
    }
}

pub(super) fn note_started(supervisor: &Arc<u32>) {
    let _ = CALL.try_with(|call| call.started.lock().push(Arc::downgrade(supervisor)));
}

#[cfg(unix)]
pub(super) fn note_ended(peak_kb: u64) {
    let _ = CALL.try_with(|call| call.ended_kb.fetch_max(peak_kb, Ordering::Relaxed));
}

/// What the current call's processes hold now, in kB.
async fn sample() -> u64 {
    let alive = |list: &Supervisors| {
        Vec::from_iter(list.lock().iter().filter_map(|id| Some(*id.upgrade()?)))
    };
    let supervisors = CALL.try_with(|call| [alive(&call.kept.0), alive(&call.started)].concat());
    match supervisors {
        Ok(ids) if !ids.is_empty() => {
            tokio::task::spawn_blocking(move || os::memory_below_kb(ids)).await.unwrap_or(0)
        }
        _ => 0,
    }
}

/// Resolves when the current call's processes hold so many megabytes more than they did at first.
/// A small download can unpack to any size inside a tool, where no cap on bytes sees it.
pub async fn grows_by(megabytes: u64) {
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

/// Runs `work`, and gives the most megabytes that the current call's processes held meanwhile: the
/// highest sample of all of them together, or the exact peak of one that ended, which sampling
/// would miss. `None` if no tool ran.
pub async fn watch<T>(work: impl Future<Output = T>) -> (T, Option<f64>) {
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
    let ended_kb = CALL.try_with(|call| call.ended_kb.load(Ordering::Relaxed)).unwrap_or(0);
    let peak_kb = peak_kb.max(sample().await).max(ended_kb);
    (result, (peak_kb > 0).then(|| (peak_kb as f64 / 102.4).round() / 10.0))
}
