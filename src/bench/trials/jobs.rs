//! Which trials run side by side.

use tokio::sync::{Mutex, MutexGuard};

use super::task::Task;
use net::Gateway;
use server::methods::{Route, Spec};

/// Each job may hold a browser, so a large machine's memory would run out before its cores.
const MOST_BY_DEFAULT: usize = 8;

pub(crate) struct Jobs {
    pub(super) count: usize,
    /// Set when the count is our choice and not the user's. Trials that may cost money, or share
    /// something outside our control, then take turns at it.
    turn: Option<Mutex<()>>,
}

impl Jobs {
    pub(crate) fn new(
        asked: Option<usize>,
        is_scripted: bool,
        tasks: &[Task],
        gateway: &Gateway,
    ) -> Self {
        let is_free = is_scripted && (gateway.is_replay() || tasks.iter().any(Task::is_local));
        if asked.is_some() || !is_free {
            return Self { count: asked.unwrap_or(1), turn: None };
        }
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self { count: cores.min(MOST_BY_DEFAULT), turn: Some(Mutex::default()) }
    }

    pub(super) fn is_our_choice(&self) -> bool {
        self.turn.is_some()
    }

    /// `is_offline` is whether we serve or replay the task's pages. The next trial that must take
    /// turns waits until the guard is dropped.
    pub(super) async fn wait(&self, method: &Spec, is_offline: bool) -> Option<MutexGuard<'_, ()>> {
        // A user's own tool may have one port or one profile, and a service has a rate limit.
        let is_ours =
            method.route == Route::Proxied && !method.may_bypass_proxy && !method.own_model;
        if is_ours && is_offline { None } else { Some(self.turn.as_ref()?.lock().await) }
    }
}
