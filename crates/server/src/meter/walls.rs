//! Login forms, requests for consent, unfilled frames and error screens, known by their structure and by where
//! the redirects led.

use regex::regex;
use url::{Position, Url};

use super::gist::Gist;
use super::outcome::{Arrival, Verdict};
use base::address::for_ledger;
use base::ledger::Outcome;

/// The most words of its own on a login page: a heading, a hint, the terms.
const LOGIN_WORDS: usize = 40;
/// The same, where a redirect led to a password field or to a request for consent.
const REDIRECTED_WORDS: usize = 300;
/// The most words that a request for consent or a placeholder has around it, beside headings.
const STRAY_WORDS: usize = 4;
/// The most words around an element that a script is to fill: a plain menu, a copyright.
const MOUNT_WORDS: usize = 25;
/// The fewest words in a request for consent.
const REQUEST_WORDS: usize = 8;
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
            r"(?i)(^|[/.]|wp-)(log[_-]?[io]n|sign[_-]?[io]n|sso|saml2?|o?auth2?|authorize|authenticate|authwall|servicelogin|sessions?/new|anmeld\w+|connexion|iniciar-sesion|entrar|accedi|inloggen)($|[/.])"
        );
        let consent = regex!(
            r"(?i)(^|[/.])(\w*consent|cookie-?(wall|consent)|privacy-?(gate|wall)|gdpr|zustimmung|einwilligung)($|[/.])"
        );
        let place = &url[Position::BeforeHost..Position::AfterPath];
        let by = |pattern: &regex::Regex, purpose| pattern.is_match(place).then_some(purpose);
        by(consent, Self::Consent).or_else(|| by(login, Self::Login))
    }
}

impl Arrival {
    /// Where a redirect led, if that is another page than the one asked for.
    pub(crate) fn redirected_to(&self) -> Option<&Url> {
        let (asked, reached) = (self.asked.as_ref()?, self.reached.as_ref()?);
        let place = |url: &Url| {
            let place = &url[Position::BeforeHost..Position::AfterPath];
            place.trim_start_matches("www.").trim_end_matches('/').to_owned()
        };
        (place(asked) != place(reached)).then_some(reached)
    }

    /// A login page hands the visitor back afterwards, so it keeps the address that was asked for.
    fn means_to_return(&self) -> bool {
        let Some((asked, reached)) = self.asked.as_ref().zip(self.redirected_to()) else {
            return false;
        };
        let path = asked.path();
        path.len() > 1 && reached.query_pairs().any(|(_, value)| value.contains(path))
    }
}

pub(super) fn judge(gist: &Gist, arrival: &Arrival) -> Option<Verdict> {
    // Whoever asks for the login page is not kept from anything.
    let wanted = arrival.asked.as_ref().or(arrival.reached.as_ref()).and_then(Purpose::of);
    let wanted = wanted.filter(|_| !arrival.means_to_return());
    let forwarded = arrival.reached.as_ref().zip(gist.forwards_to.as_ref());
    let forwarded = forwarded.and_then(|(page, target)| page.join(target).ok());
    let forwarded = forwarded.filter(|url| Purpose::of(url) == Some(Purpose::Login));

    if wanted != Some(Purpose::Login) && (forwarded.is_some() || is_login(gist, arrival)) {
        Some(blocked("a login page", forwarded.as_ref().or(arrival.redirected_to())))
    } else if is_unfilled(gist) {
        // Under a cookie banner too: it needs its scripts, and no consent.
        Some(Verdict::needs_scripts())
    } else if gist.has_failure && is_bare(gist) {
        Some(Verdict::new(
            Outcome::Empty,
            "the page shows an error message in place of its content",
        ))
    } else if wanted != Some(Purpose::Consent) && is_consent(gist, arrival) {
        Some(blocked("a page that only asks for consent", arrival.redirected_to()))
    } else {
        None
    }
}

fn is_list(gist: &Gist) -> bool {
    gist.link_words > LINK_WORDS
}

/// It has headings at most.
fn is_bare(gist: &Gist) -> bool {
    gist.own_words <= gist.heading_words + STRAY_WORDS && !gist.has_figure && !is_list(gist)
}

fn is_login(gist: &Gist, arrival: &Arrival) -> bool {
    let is_short = gist.own_words <= LOGIN_WORDS && !is_list(gist);
    let Some(detour) = arrival.redirected_to() else { return gist.asks_password && is_short };
    let (is_named, returns) =
        (Purpose::of(detour) == Some(Purpose::Login), arrival.means_to_return());
    // Many ask for an address first, or offer only another site's button.
    gist.asks_password && gist.own_words <= REDIRECTED_WORDS
        || gist.has_login_box && is_bare(gist)
        || is_named && (is_bare(gist) || is_short && (gist.has_field || gist.has_button))
        || is_named && returns && gist.own_words <= REDIRECTED_WORDS
}

fn is_unfilled(gist: &Gist) -> bool {
    gist.has_placeholder && is_bare(gist)
        || gist.has_empty_mount && gist.own_words <= MOUNT_WORDS && !is_list(gist)
}

fn is_consent(gist: &Gist, arrival: &Arrival) -> bool {
    let is_named = arrival.redirected_to().and_then(Purpose::of) == Some(Purpose::Consent);
    // Without a box, the request's other sentences count among the page's own words.
    let is_mostly_request = gist.own_words < gist.consent_words
        && (arrival.means_to_return()
            || !gist.has_consent_box && !gist.has_figure && !is_list(gist));
    let asks = gist.has_consent_button && gist.consent_words >= REQUEST_WORDS && !gist.has_field;
    asks && (is_bare(gist) || is_mostly_request)
        || is_named && (gist.has_button || asks) && gist.own_words <= REDIRECTED_WORDS
}

fn blocked(what: &str, detour: Option<&Url>) -> Verdict {
    let reason = match detour.and_then(|url| for_ledger(url.as_str())) {
        Some(address) => format!("redirected to {what}, {address:.200}"),
        None => what.to_owned(),
    };
    Verdict::new(Outcome::Blocked, reason)
}

#[cfg(test)]
mod tests {
    use crate::meter::{Arrival, judge};
    use base::ledger::Outcome;
    use reader::notation::Format;

    const BANNER: &str = "<div id=cookie-banner><p>We use cookies to measure our audience and to improve this site.\
                          <button>Accept</button></div>";
    const LOGIN: &str = "<form><input name=u><input type=password></form>";

    /// The outcome of a page that `/orders` led to.
    #[track_caller]
    fn assert_judged(outcome: Outcome, path: &str, main: &str) {
        let url = |path| format!("https://shop.example{path}").parse().ok();
        let arrival = Arrival { status: Some(200), asked: url("/orders"), reached: url(path) };
        let page = format!("<nav><a href=/>Home</a></nav>{main}<footer>© 2026 Shop</footer>");
        assert_eq!(judge(&page, Format::Source, arrival).outcome, outcome, "{path} {main}");
    }

    #[test]
    fn short_pages_with_banners_and_forms_are_content() {
        let text = "<p>A token is sent with each request, and it is good for one hour.".repeat(9);
        for page in [
            format!("<h1>Blue mug</h1><p>$12.00<p>In stock{BANNER}"),
            format!("<div class='site has-cookie-consent'><div class=cmp-text>{text}<button>Share</button>"),
            format!("<p>We are closed today.<div class=modal aria-hidden=true>{LOGIN}</div>"),
            "<p>Our chocolate chip cookies are baked fresh every single morning.<a href=/pay>We accept Visa</a>".into(),
            "<p>Write to us, and we will treat your personal data with care.<textarea></textarea><button>I agree</button>".into(),
            "<h1>Shop 2.0</h1><p>Coming soon...".into(),
            "<h1>Something went wrong</h1><p>A novel of the sea, told by the last of its crew.".into(),
            "<h1>Tour</h1><p>A second show has been added in Leeds, and tickets go on sale at noon.".into(),
            "<h1>Thank you</h1><p>Please wait for our email, which will have the date of your interview.".into(),
            "<h1>Billing</h1><p>There was a problem with your card: it expired in March.".into(),
            "<h1>Build</h1><p>Failed to load module libssl.so.3: no such file.".into(),
            "<h1>Order placed</h1><p>Please wait 3 days for your parcel.".into(),
            "<h1>Sign up</h1><form><input type=password><input type=password></form>".into(),
        ] {
            assert_judged(Outcome::Ok, "/orders", &page);
        }
        assert_judged(Outcome::Ok, "/docs/auth/tokens", &format!("{text}<button>Copy</button>"));
    }

    #[test]
    fn logins_and_requests_for_consent_are_blocked_in_their_many_forms() {
        let request =
            "<p>Nous utilisons des cookies pour mesurer notre audience et adapter la publicité.";
        for (path, page) in [
            ("/my-account/", format!("{LOGIN}{LOGIN}")),
            ("/account", format!("<aside>{LOGIN}</aside>")),
            (
                "/iniciar-sesion",
                "<p>Escribe tu correo para seguir adelante.<input type=email>".into(),
            ),
            ("/orders", "<meta http-equiv=refresh content='0; url=/users/sign_in'>".into()),
            ("/orders", format!("<h1>Before you go on</h1>{BANNER}")),
            ("/orders", format!("<article>{request}<button>Tout accepter</button></article>")),
            ("/orders", format!("{request}<button>OK</button>")),
        ] {
            assert_judged(Outcome::Blocked, path, &page);
        }
    }

    #[test]
    fn a_frame_that_waits_for_scripts_or_reports_their_failure_is_empty() {
        for page in [
            "<h1>The bridge is to close for repairs until next spring</h1><p>Loading, please wait"
                .into(),
            "<p>読み込み中".into(),
            "<h1>Shop</h1><p>Please wait while we fetch your orders from the warehouse system.".into(),
            "<h1>Oops!</h1><p>We couldn’t load your orders.<p>Please try again later.<button>Retry</button>".into(),
            "<div class=spinner></div><script src=app.js></script>".into(),
            format!("<div id=root></div>{BANNER}"),
        ] {
            assert_judged(Outcome::Empty, "/orders", &page);
        }
    }
}
