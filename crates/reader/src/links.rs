//! The numbers of links. They run on from page to page, so an agent can follow a second search
//! result without going back, and a number never changes its meaning.

use std::collections::VecDeque;

use foldhash::HashMap;
use url::Url;

const MOST_KEPT: usize = 10_000;

#[derive(Default)]
pub struct Links {
    kept: VecDeque<Url>,
    numbers: HashMap<Url, usize>,
    forgotten: usize,
}

impl Links {
    pub fn address(&self, number: usize) -> Option<&Url> {
        self.kept.get(number.checked_sub(self.forgotten + 1)?)
    }

    pub(super) fn number(&mut self, url: Url) -> usize {
        // A number that is about to be forgotten is not handed out again.
        let is_fresh = |number: &&usize| **number + MOST_KEPT / 2 > self.last();
        if let Some(number) = self.numbers.get(&url).filter(is_fresh) {
            return *number;
        }
        if self.kept.len() == MOST_KEPT
            && let Some(oldest) = self.kept.pop_front()
        {
            self.forgotten += 1;
            if self.numbers.get(&oldest) == Some(&self.forgotten) {
                self.numbers.remove(&oldest);
            }
        }
        self.kept.push_back(url.clone());
        self.numbers.insert(url, self.last());
        self.last()
    }

    fn last(&self) -> usize {
        self.forgotten + self.kept.len()
    }
}

/// An address as a reply gives it: without a login, and of a bounded length.
pub fn shown(url: &Url) -> String {
    let mut url = url.clone();
    let _ = (url.set_username(""), url.set_password(None));
    format!("{:.300}", url.as_str())
}
