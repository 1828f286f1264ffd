//! The pages that a proxy saw, judged and handed to the calls that fetched them.
//!
//! The proxy knows nothing of calls, and a client may make several at once. So a call takes the
//! visits to the addresses that it names.

use regex::regex;
use url::{Position, Url};

use base::address;
use base::ledger::{Misses, Outcome};
use net::{FailedRequest, FetchedPage, Traffic};
use reader::html::charset;
use reader::notation::Format;
use results::trials::OpenedPage;
use server::meter::{Arrival, Verdict, judge};
use server::methods::{Failure, Reply};

/// One page that a tool went to.
pub(super) struct Visit {
    /// Where the tool was sent, before any redirect.
    pub asked: Option<Url>,
    pub url: Option<String>,
    pub status: Option<u16>,
    pub verdict: Verdict,
    pub misses: Misses,
    /// Where it redirects to, as long as the tool has not followed.
    leads_to: Option<Url>,
}

#[derive(Default)]
pub(super) struct Visits {
    /// The tool runs a page's scripts, so a source without text is no empty page.
    pub runs_scripts: bool,
    waiting: Vec<Visit>,
    failures: Vec<FailedRequest>,
    side_misses: Misses,
}

impl Visit {
    /// From a tool's own account of a page, or from a failure.
    pub(super) fn of_reply(reply: Reply, format: Format) -> Self {
        let Reply { text, verdict, status, url, metrics, .. } = reply;
        let verdict = verdict.unwrap_or_else(|| judge(&text, format, status));
        let asked = url.as_deref().and_then(|url| address::parse(url).ok());
        Self { asked, url, status, verdict, misses: metrics.misses, leads_to: None }
    }

    pub(super) fn failed(failure: Failure, url: Option<&Url>) -> Self {
        Self::of_reply(Reply { url: url.map(Url::to_string), ..failure.into() }, Format::Source)
    }

    fn seen(
        FetchedPage { url, response, .. }: FetchedPage,
        asked: Url,
        runs_scripts: bool,
    ) -> Self {
        let status = Some(response.status.as_u16());
        let arrival = Arrival { status, asked: Some(asked.clone()), reached: Some(url.clone()) };
        let leads_to = response.redirect().and_then(|location| url.join(location).ok());
        let verdict = match charset::decode(&response.body, Some(response.content_type())) {
            _ if leads_to.is_some() => {
                Verdict::new(Outcome::Empty, "a redirect that was not followed")
            }
            Err(_) => Verdict::new(Outcome::Empty, "binary content"),
            Ok(source) => match judge(&source, Format::Source, arrival) {
                Verdict { outcome: Outcome::Empty, .. } if runs_scripts => Verdict::OK,
                verdict => verdict,
            },
        };
        let (asked, url) = (Some(asked), Some(url.into()));
        Self { asked, url, status, verdict, misses: Misses::default(), leads_to }
    }

    fn is_to(&self, urls: &[Url]) -> bool {
        self.asked.as_ref().is_some_and(|asked| urls.iter().any(|url| is_same_page(url, asked)))
    }
}

impl From<&Visit> for OpenedPage {
    fn from(Visit { url, status, verdict, .. }: &Visit) -> Self {
        let url = url.as_deref().and_then(address::for_ledger);
        Self { url, status: *status, outcome: verdict.outcome, reason: verdict.reason.clone() }
    }
}

impl Visits {
    pub(super) fn add_traffic(&mut self, traffic: Traffic) {
        for page in traffic.pages {
            let follows =
                |it: &Visit| it.leads_to.as_ref().is_some_and(|to| is_same_page(to, &page.url));
            let redirect = self.waiting.iter().position(follows).map(|at| self.waiting.remove(at));
            let asked = redirect.and_then(|it| it.asked).unwrap_or_else(|| page.url.clone());
            self.waiting.push(Visit::seen(page, asked, self.runs_scripts));
        }
        self.failures.extend(traffic.failures);
        self.side_misses += traffic.side_misses;
    }

    pub(super) fn add(&mut self, visit: Visit) {
        self.waiting.push(visit);
    }

    /// The visits of a command, in order. One that names none of them has made them all, as a
    /// click or a loop does.
    pub(super) fn take_for(&mut self, command: &str) -> Vec<Visit> {
        let urls = urls_in(command);
        self.take(&urls, !self.waiting.iter().any(|visit| visit.is_to(&urls)))
    }

    /// For a call that goes to one address.
    pub(super) fn take_first(&mut self, url: Option<&Url>) -> Option<Visit> {
        let mut visits = self.take(&[url?.clone()], false).into_iter();
        let first = visits.next();
        // Two calls at once may ask for the same page.
        self.waiting.extend(visits);
        first
    }

    fn take(&mut self, urls: &[Url], takes_all: bool) -> Vec<Visit> {
        let mut visits =
            Vec::from_iter(self.waiting.extract_if(.., |it| takes_all || it.is_to(urls)));
        let sought = visits.iter().filter_map(|visit| visit.leads_to.as_ref()).chain(urls);
        let hosts = Vec::from_iter(sought.filter_map(Url::host_str).map(|host| format!("{host}:")));
        // A browser's own background requests fail too.
        let is_ours = |it: &mut FailedRequest| {
            it.is_missed_page() || hosts.iter().any(|host| it.target.starts_with(host))
        };
        let mut failures = Vec::from_iter(self.failures.extract_if(.., is_ours));
        let has_arrived = visits.iter().any(|visit| visit.leads_to.is_none());
        failures.retain(|failed| failed.is_missed_page() || !has_arrived);
        visits.extend(failures.into_iter().map(|it| Visit::failed(it.error.into(), urls.first())));

        if let Some(last) = visits.last_mut() {
            last.misses += std::mem::take(&mut self.side_misses);
        }
        visits
    }
}

/// The web addresses in a command.
fn urls_in(text: &str) -> Vec<Url> {
    let urls = regex!(r#"https?://[^\s'"`<>|;\\]+"#).find_iter(text);
    urls.filter_map(|url| Url::parse(url.as_str()).ok()).collect()
}

/// Whatever the scheme, which WebFetch and browsers change.
fn is_same_page(a: &Url, b: &Url) -> bool {
    let place = Position::BeforeHost..Position::AfterQuery;
    a[place.clone()] == b[place]
}
