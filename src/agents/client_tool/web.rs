//! What came of a call of WebFetch, or of a search.

use regex::regex;
use url::Url;

use super::EndedCall;
use super::visits::{Visit, Visits};
use base::ledger::Outcome;
use base::text::shortened;
use reader::notation::Format;
use server::meter::Verdict;
use server::methods::{Failure, Reply};

/// By the proxy where that saw the page, and else by WebFetch's own account.
pub(super) fn fetched(call: &EndedCall, visits: &mut Visits) -> Visit {
    let url = Url::parse(&call.subject).ok();
    let is_plain = url.as_ref().is_some_and(|url| url.scheme() == "http");
    let failure = match visits.take_first(url.as_ref()) {
        Some(Visit { status: None, misses, .. }) if is_plain && misses.is_none() => {
            Failure::refused(
                "WebFetch turns http into https, and the site cannot be reached that way",
            )
        }
        Some(visit) if !(call.failed && visit.verdict == Verdict::OK) => return visit,
        _ if call.failed => failure(call.result.as_deref().unwrap_or_default()),
        // It had the page from its cache, or from a host that the proxy never opens.
        _ => {
            let verdict = call.status.is_none_or(|status| status < 300).then_some(Verdict::OK);
            let page = Reply::page(String::new(), call.status);
            return Visit::of_reply(
                Reply { verdict, url: url.map(Into::into), ..page },
                Format::Source,
            );
        }
    };
    Visit::failed(failure, url.as_ref())
}

fn failure(said: &str) -> Failure {
    let sentence = shortened(said.split(". ").next().unwrap_or_default(), 200);
    let refused = format!("Claude Code refused the address ({sentence})");
    if said.starts_with("Unable to verify if domain") {
        Failure::refused(format!("{refused}; its setting skipWebFetchPreflight drops that check"))
    } else if regex!(r"^(Claude Code is unable to fetch|WebFetch cannot)").is_match(said) {
        Failure::refused(refused)
    } else {
        Failure::error("WebFetch reported an error")
    }
}

/// What a search finds stands for a page that was read.
pub(super) fn searched(call: &EndedCall) -> Visit {
    let failure = Verdict::new(Outcome::Error, "the search failed");
    let verdict = Some(if call.failed { failure } else { Verdict::OK });
    Visit::of_reply(Reply { verdict, ..Reply::default() }, Format::Source)
}
