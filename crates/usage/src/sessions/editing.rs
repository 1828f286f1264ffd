//! Changes to a finished record, for the history and for exports.

use foldhash::{HashMap, HashSet};

use super::{AdditionKind, Labels, Request, Session, Subject};

impl Request {
    /// Takes it out of the bill. Later requests carried it, so its sizes stay. What it was about does not.
    pub(crate) fn exclude(&mut self) {
        (self.excluded, self.labels) = (true, Labels::default());
        for call in &mut self.calls {
            (call.argument, call.awaits, call.subject) = (None, None, Subject::default());
        }
    }
}

impl Session {
    /// Those to pull requests that follow an excluded request.
    pub(crate) fn drop_excluded_links(&mut self) {
        self.pull_requests
            .retain(|it| self.requests.get(it.request).is_some_and(|it| !it.excluded));
    }

    /// Takes the `wanted` subagents that it lacks from an `earlier` reading of itself. A client may
    /// delete a subagent's file while the session goes on.
    pub(crate) fn adopt_subagents(&mut self, mut earlier: Self, wanted: impl Fn(&str) -> bool) {
        let own = HashSet::from_iter(self.requests.iter().filter_map(|it| it.thread.clone()));
        let is_adopted = |thread: &Option<String>| {
            thread.as_ref().is_some_and(|it| !own.contains(it) && wanted(it))
        };
        self.definitions.extend(earlier.definitions.extract_if(.., |thread, _| is_adopted(thread)));
        let mut places = HashMap::default();
        for (place, mut request) in
            earlier.requests.into_iter().enumerate().filter(|(_, it)| is_adopted(&it.thread))
        {
            for added in &mut request.added {
                if let AdditionKind::Rewind { to } = &mut added.kind {
                    *to = to.and_then(|place| places.get(&place).copied());
                }
            }
            places.insert(place, self.requests.len());
            self.requests.push(request);
        }
    }
}
