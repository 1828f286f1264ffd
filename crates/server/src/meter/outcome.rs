//! Telling content from a block page, a challenge or a page that needs JavaScript.
//!
//! A block page is short and speaks to its visitor. An article about block pages is long, or only
//! quotes them.

use std::sync::LazyLock;

use regex::{Regex, RegexBuilder, regex};
use url::Url;

use super::gist::Gist;
use super::walls;
use base::ledger::Outcome;
use base::text::{is_unspaced, squeeze};
use reader::html::is_markup;
use reader::notation::Format;

/// An outcome with its reason, in our own words: it goes into the ledger, which holds no page text.
#[derive(Debug, Clone, PartialEq)]
pub struct Verdict {
    pub outcome: Outcome,
    pub reason: Option<String>,
}

impl Verdict {
    pub const OK: Verdict = Verdict { outcome: Outcome::Ok, reason: None };

    pub fn new(outcome: Outcome, reason: impl Into<String>) -> Self {
        Self { outcome, reason: Some(reason.into()) }
    }

    /// Whether the page was seen to keep its content back, or to leave it to scripts.
    pub(crate) fn is_wall(&self) -> bool {
        self.outcome == Outcome::Blocked || *self == Self::needs_scripts()
    }

    pub(super) fn needs_scripts() -> Self {
        Self::new(Outcome::Empty, "the page needs scripts to show its content")
    }
}

/// How a page came, as far as the tool can tell.
#[derive(Debug, Clone, Default)]
pub struct Arrival {
    pub status: Option<u16>,
    pub asked: Option<Url>,
    /// After redirects.
    pub reached: Option<Url>,
}

impl From<Option<u16>> for Arrival {
    fn from(status: Option<u16>) -> Self {
        Self { status, ..Self::default() }
    }
}

/// The most words on a block page that is known by its title, by its text, or by its markup.
const BLOCKED_BY_TITLE: usize = 250;
const BLOCKED_BY_TEXT: usize = 120;
const BLOCKED_BY_MARKUP: usize = 60;
/// The most words on a page that only asks for scripts.
pub(crate) const MOST_PLACEHOLDER_WORDS: usize = 40;
/// No page that keeps its content back has more words than this, with its menus and its footer.
pub(crate) const MOST_WALL_WORDS: usize = 600;
const FIRST_BYTES: usize = 16_384;

/// A file of patterns, one to a line, as one expression.
pub(super) fn any_of(patterns: &str) -> Regex {
    let lines = patterns.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    let source = lines.collect::<Vec<_>>().join("|");
    RegexBuilder::new(&source).case_insensitive(true).build().expect("the patterns are valid")
}

static TITLES: LazyLock<Regex> = LazyLock::new(|| any_of(include_str!("block_pages/titles.txt")));
static PHRASES: LazyLock<Regex> = LazyLock::new(|| any_of(include_str!("block_pages/phrases.txt")));
static MARKUP: LazyLock<Regex> = LazyLock::new(|| any_of(include_str!("block_pages/markup.txt")));
static NEEDS_SCRIPTS: LazyLock<Regex> =
    LazyLock::new(|| any_of(include_str!("block_pages/needs_scripts.txt")));

/// Judges a tool's output for a page.
pub fn judge(output: &str, format: Format, arrival: impl Into<Arrival>) -> Verdict {
    let arrival = arrival.into();
    let status = arrival.status;
    if let Some(status @ (401 | 403 | 429 | 451 | 999)) = status {
        return Verdict::new(Outcome::Blocked, format!("HTTP {status}"));
    }
    // The first lines of a long output are usually enough to show that it is no block page.
    if output.len() > FIRST_BYTES
        && status.is_none_or(|status| status < 400)
        && let Some((lines, _)) =
            output[..output.floor_char_boundary(FIRST_BYTES)].rsplit_once('\n')
        && words(&format.read(lines).text) > MOST_WALL_WORDS
    {
        return Verdict::OK;
    }
    let page = format.read(output);
    let words = words(&page.text);
    let failed = status.filter(|status| *status >= 400);
    let mut needs_scripts = false;
    if words <= BLOCKED_BY_TITLE {
        let text = squeeze(&page.text);
        let quoted = regex!(r#"["“][^"“”]{1,200}["”]|\B['‘][^'‘]{1,200}['’]\B"#);
        let spoken = quoted.replace_all(&text, " ");
        // Text browsers print no title, but a block page repeats it as its heading.
        let heading = page.text.lines().find(|line| !line.trim().is_empty()).map(squeeze);
        let titled =
            |title: &Option<String>| title.as_ref().is_some_and(|title| TITLES.is_match(title));
        // A real page is never a 202, whatever the language of the challenge that is.
        let accepted = status == Some(202) && !output.trim_start().starts_with(['{', '[']);
        let is_blocked = titled(&page.title)
            || words <= BLOCKED_BY_TEXT
                && (accepted || titled(&heading) || PHRASES.is_match(&spoken))
            || words <= BLOCKED_BY_MARKUP && MARKUP.is_match(output);
        if is_blocked {
            let under = status.map(|status| format!(" under HTTP {status}")).unwrap_or_default();
            return Verdict::new(Outcome::Blocked, format!("a challenge or block page{under}"));
        }
        needs_scripts = words <= MOST_PLACEHOLDER_WORDS && NEEDS_SCRIPTS.is_match(&spoken);
    }
    let wall = || {
        let gist = match format {
            Format::Source | Format::Any if is_markup(output) => Gist::of_markup(output)?,
            // JSON and plain text are no pages.
            Format::Source => return None,
            _ => Gist::of_text(&page),
        };
        walls::judge(&gist, &arrival)
    };
    match failed {
        Some(status) => Verdict::new(Outcome::Error, format!("HTTP {status}")),
        None if words <= MOST_WALL_WORDS
            && let Some(verdict) = wall() =>
        {
            verdict
        }
        None if needs_scripts => Verdict::needs_scripts(),
        None if words == 0 => {
            Verdict::new(Outcome::Empty, "the page has no text; it may need scripts")
        }
        None => Verdict::OK,
    }
}

/// Whether a tool's text may be that of a wall which only the page's markup would show up.
pub(crate) fn is_doubtful(output: &str, format: Format, arrival: &Arrival) -> bool {
    if output.len() > 2 * FIRST_BYTES {
        return false;
    }
    let page = format.read(output);
    let (gist, words) = (Gist::of_text(&page), words(&page.text));
    let is_frame = gist.own_words <= MOST_PLACEHOLDER_WORDS / 2 && page.links.len() > 1;
    // Markdown shows no sign of one.
    let has_form = format == Format::Markdown
        || regex!(r"(?s) ____.* ____|\(BUTTON\)|- textbox .*- textbox |- button .*- button ")
            .is_match(output);
    let has_sign = gist.has_placeholder
        || output.contains("REFRESH(")
        || gist.consent_words > 0
        || arrival.redirected_to().is_some();
    words <= MOST_WALL_WORDS && (is_frame || has_form || has_sign)
}

/// Counts words, up to one more than any limit; two characters of an unspaced script make one.
pub(super) fn words(text: &str) -> usize {
    let words = text.split_whitespace().filter(|word| word.chars().any(char::is_alphanumeric));
    let weight = |word: &str| {
        (word.chars().filter(|c| is_unspaced(*c)).count() / 2).max(word.len() / 40).max(1)
    };
    words.take(MOST_WALL_WORDS + 1).map(weight).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outcome(html: &str, status: u16) -> Outcome {
        judge(html, Format::Source, Some(status)).outcome
    }

    #[test]
    fn walls_are_blocked_under_any_status() {
        for page in [
            "<title>Just a moment...</title><p>shop.example needs to review your connection.",
            "<h1>Access Denied</h1>You don't have permission to access \"/\" on this server.",
            "<p>Unfortunately, bots use this site too. Please complete the following challenge.",
            "<p>Sorry, we just need to make sure you’re not a robot. Type the characters below.",
            "<p>Our systems have detected unusual traffic from your computer network.",
            "<p>You've been blocked by network security. To continue, log in.",
            "<script src='https://geo.captcha-delivery.com/c.js'></script>",
        ] {
            for status in [200, 202, 503] {
                assert_eq!(outcome(page, status), Outcome::Blocked, "{status} {page}");
            }
        }
        assert_eq!(outcome("", 202), Outcome::Blocked);
        assert_eq!(outcome("<p>Sorry.", 403), Outcome::Blocked);
    }

    #[test]
    fn writing_about_block_pages_is_content() {
        let short = "<title>Access denied: a history of the CAPTCHA</title><p>A CAPTCHA asks you to \
                     \"verify you are human\" while a page says “Checking your browser”.";
        let long =
            format!("<p>Sites ask: are you a robot? {}", "They have their reasons. ".repeat(40));
        let form =
            "<h1>Contact</h1><p>Write to us.<div class=g-recaptcha></div>Protected by reCAPTCHA";
        for page in [short, &long, form, "42"] {
            assert_eq!(outcome(page, 200), Outcome::Ok, "{page}");
        }
        assert_eq!(outcome(r#"{"job": 7, "state": "queued"}"#, 202), Outcome::Ok);
    }

    #[test]
    fn a_tools_text_shows_a_login_or_a_request_for_consent_without_markup() {
        let arrival = |reached: &str| Arrival {
            status: Some(200),
            asked: "https://shop.example/orders".parse().ok(),
            reached: reached.parse().ok(),
        };
        let outcome = |text, reached| judge(text, Format::Markdown, arrival(reached)).outcome;
        let here = "https://shop.example/orders";
        let consent = "Nous utilisons des cookies pour mesurer notre audience et adapter la publicité.\n\n[Tout accepter](/ok)";
        assert_eq!(outcome(consent, here), Outcome::Blocked);
        assert_eq!(outcome("# Anmelden\nE-Mail\nPasswort", here), Outcome::Blocked);
        assert_eq!(outcome("# Hasi saioa", "https://login.shop.example/"), Outcome::Blocked);
        assert_eq!(outcome("[Home](/)\n\nChargement…", here), Outcome::Empty);
        let recipe = "These cookies keep for a week in a tin, if nobody finds the tin.";
        assert_eq!(outcome(recipe, here), Outcome::Ok);
        assert_eq!(
            outcome("# Your orders\nNone yet.", "https://shop.example/en/orders"),
            Outcome::Ok
        );
    }

    #[test]
    fn a_shell_is_empty_and_a_missing_page_is_an_error() {
        assert_eq!(
            outcome("<title>App</title><div id=root></div><script>go()</script>", 200),
            Outcome::Empty
        );
        assert_eq!(
            outcome("<p>You need to enable JavaScript to run this app.", 200),
            Outcome::Empty
        );
        let framed = |content| format!("<nav>Home</nav><div id=\"app\">{content}</div><p>© Acme");
        assert_eq!(outcome(&framed(""), 200), Outcome::Empty);
        assert_eq!(outcome(&framed("<p>Sum: 42</p>"), 200), Outcome::Ok);
        assert_eq!(outcome("<p>Loading…</p>", 200), Outcome::Empty);
        assert_eq!(outcome("<h1>Not found</h1>", 404), Outcome::Error);
    }
}
