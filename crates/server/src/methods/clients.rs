//! State that each client of one server has to itself.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;

/// No client says when it has gone, so the one that was seen longest ago gives way to a new one.
const MOST_CLIENTS: usize = 256;

tokio::task_local! {
    /// What tells the client whose call is being served from the others.
    pub(crate) static CLIENT: String;
}

pub(crate) struct PerClient<T> {
    make: Box<dyn Fn() -> T + Send + Sync>,
    /// The client that was seen last comes last.
    states: Mutex<VecDeque<(String, Arc<T>)>>,
}

impl<T> PerClient<T> {
    pub(crate) fn new(make: impl Fn() -> T + Send + Sync + 'static) -> Self {
        Self { make: Box::new(make), states: Mutex::default() }
    }

    /// The state of the client whose call is being served.
    pub(crate) fn current(&self) -> Arc<T> {
        let client = CLIENT.try_with(String::clone).unwrap_or_default();
        let mut states = self.states.lock();
        let known = states.iter().position(|(name, _)| *name == client);
        let known = known.and_then(|at| states.remove(at)).map(|(_, state)| state);
        let state = known.unwrap_or_else(|| Arc::new((self.make)()));
        if states.len() == MOST_CLIENTS {
            states.pop_front();
        }
        states.push_back((client, state.clone()));
        state
    }
}
