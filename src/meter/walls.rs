//! Login forms, requests for consent and unfilled frames, known by their structure and by where
//! the redirects led.

use regex::regex;
use url::{Position, Url};

use super::gist::Gist;
use super::outcome::{Arrival, Outcome, Verdict};
use crate::net::address::for_ledger;

/// The most words of its own on a login page: a heading, a hint, the terms.
const LOGIN_WORDS: usize = 40;
/// The same, where a redirect led to a login or to a request for consent.
const REDIRECTED_WORDS: usize = 300;
/// The most words that a request for consent, or a placeholder, has around it.
const HEADING_WORDS: usize = 12;
/// With more words than this in links outside its menus, a page is a list.
const LINK_WORDS: usize = 30;

/// What an address says that its page is for.
#[derive(PartialEq)]
enum Purpose {
    Login,
    Consent,
}

impl Purpose {
    fn of(url: &Url) -> Option<Self> {
        let login = regex!(
            r"(?i)(^|[/.]|wp-)(log[_-]?[io]n|sign[_-]?[io]n|sso|saml2?|o?auth2?|authorize|authenticate|authwall|servicelogin|sessions?/new|anmeld\w+|connexion)($|[/.])"
        );
        let consent = regex!(
            r"(?i)(^|[/.])(\w*consent|cookie-?(wall|consent)|privacy-?(gate|wall)|gdpr)($|[/.])"
        );
        let place = &url[Position::BeforeHost..Position::AfterPath];
        let by = |pattern: &regex::Regex, purpose| pattern.is_match(place).then_some(purpose);
        by(consent, Self::Consent).or_else(|| by(login, Self::Login))
    }
}

impl Arrival {
    /// Where a redirect led, if that is another page than the one asked for.
    pub(crate) fn detour(&self) -> Option<&Url> {
        let (asked, reached) = (self.asked.as_ref()?, self.reached.as_ref()?);
        let place = |url: &Url| {
            let place = &url[Position::BeforeHost..Position::AfterPath];
            place.trim_start_matches("www.").trim_end_matches('/').to_owned()
        };
        (place(asked) != place(reached)).then_some(reached)
    }

    /// A login page hands the visitor back afterwards, so it keeps the address that was asked for.
    fn means_to_return(&self) -> bool {
        let Some((asked, reached)) = self.asked.as_ref().zip(self.detour()) else { return false };
        let path = asked.path();
        path.len() > 1 && reached.query_pairs().any(|(_, value)| value.contains(path))
    }
}

pub(super) fn judge(gist: &Gist, arrival: &Arrival) -> Option<Verdict> {
    // Whoever asks for the login page is not kept from anything.
    let wanted = arrival.asked.as_ref().or(arrival.reached.as_ref()).and_then(Purpose::of);
    let wanted = wanted.filter(|_| !arrival.means_to_return());
    let is_led_to = |purpose| {
        gist.own_words <= REDIRECTED_WORDS
            && arrival.detour().and_then(Purpose::of) == Some(purpose)
    };
    let is_sent_round = arrival.means_to_return() && gist.own_words <= REDIRECTED_WORDS;
    let is_list = gist.link_words > LINK_WORDS;
    let is_bare = gist.own_words <= HEADING_WORDS && !is_list;

    let is_login = gist.asks_password
        && (is_sent_round || gist.own_words <= LOGIN_WORDS && !is_list)
        || is_led_to(Purpose::Login) && (gist.has_control || is_bare || is_sent_round);
    if is_login && wanted != Some(Purpose::Login) {
        return Some(blocked("a login page", arrival));
    }
    // An application's frame under a cookie banner still needs its scripts, and no consent.
    if is_bare && (gist.has_empty_mount || gist.has_placeholder && gist.own_words <= 5) {
        return Some(Verdict::needs_scripts());
    }
    // Without a box, the request's other sentences count among the page's own words.
    let is_all_request = is_bare || !gist.has_consent_box && gist.own_words < gist.consent_words;
    let is_consent = gist.has_consent_button
        && (gist.consent_words > 0 && is_all_request && !is_list || is_sent_round)
        || is_led_to(Purpose::Consent) && gist.has_control;
    (is_consent && wanted != Some(Purpose::Consent))
        .then(|| blocked("a page that only asks for consent", arrival))
}

fn blocked(what: &str, arrival: &Arrival) -> Verdict {
    let reason = match arrival.detour().and_then(|url| for_ledger(url.as_str())) {
        Some(address) => format!("redirected to {what}, {address:.200}"),
        None => what.to_owned(),
    };
    Verdict::new(Outcome::Blocked, reason)
}
