//! The few facts about a short page that tell a login form, a request for consent or an unfilled
//! frame from content. Markup gives them exactly; a tool's text gives them as far as it can.

mod markup;

use std::sync::LazyLock;

use regex::{Regex, regex};

use super::outcome::{any_of, words};
use reader::html::PageText;

static CONSENT_TOPIC: LazyLock<Regex> =
    LazyLock::new(|| any_of(include_str!("../block_pages/consent_topic.txt")));
static CONSENT_BUTTON: LazyLock<Regex> =
    LazyLock::new(|| any_of(include_str!("../block_pages/consent_buttons.txt")));
static LOADING: LazyLock<Regex> =
    LazyLock::new(|| any_of(include_str!("../block_pages/loading.txt")));
static FAILURE: LazyLock<Regex> =
    LazyLock::new(|| any_of(include_str!("../block_pages/failure.txt")));
static PASSWORD: LazyLock<Regex> =
    LazyLock::new(|| any_of(include_str!("../block_pages/password.txt")));

/// A line with more words than this is a sentence, and no label or menu entry.
const LABEL_WORDS: usize = 6;

#[derive(Debug, Default)]
pub(super) struct Gist {
    /// Its own words: outside links, controls, menus, footers and any request for consent.
    pub own_words: usize,
    /// Of those, the words of headings.
    pub heading_words: usize,
    /// Its own words hold a figure, such as a price or a time.
    pub has_figure: bool,
    /// The words of the links among those.
    pub link_words: usize,
    /// The words that ask for consent.
    pub consent_words: usize,
    /// Those are in an element that is named for it, so none of `own_words` belongs with them.
    pub has_consent_box: bool,
    pub has_consent_button: bool,
    /// It asks for a password that the visitor already has.
    pub asks_password: bool,
    /// The same, in a sidebar or a header.
    pub has_login_box: bool,
    /// It has something to fill in, and something to press.
    pub has_field: bool,
    pub has_button: bool,
    /// Where its markup sends a browser on to.
    pub forwards_to: Option<String>,
    /// It has a line such as "Loading…", or a spinner.
    pub has_placeholder: bool,
    /// It has a line such as "Something went wrong".
    pub has_failure: bool,
    /// It has an element that a script is to fill, still empty.
    pub has_empty_mount: bool,
}

impl Gist {
    /// Without markup, a menu cannot be told from a list, so only sentences count as own words.
    pub(super) fn of_text(page: &PageText) -> Self {
        let mut gist = Self::default();
        let (mut labels, mut has_password, mut has_name) = (0, false, false);
        for line in page.text.lines() {
            let count = words(line);
            gist.has_field |= line.contains("____");
            let (waits, fails) =
                (LOADING.is_match(line) || trails_off(line), FAILURE.is_match(line));
            gist.has_placeholder |= waits;
            gist.has_failure |= fails;
            gist.has_figure |= regex!(r"\p{Sc} ?\d|\d ?\p{Sc}").is_match(line);
            if count <= LABEL_WORDS {
                labels += count;
                gist.has_consent_button |= gives_consent(line);
                has_password |= PASSWORD.is_match(line);
                has_name |= regex!(r"(?i)e-?mail|user ?name|(log|sign) ?in").is_match(line);
            } else if CONSENT_TOPIC.is_match(line) {
                gist.consent_words += count;
            } else if !waits && !fails {
                gist.own_words += count;
            }
        }
        // A page of short lines that are not links is a table or a list.
        let linked: usize = page.links.iter().map(|link| words(&link.text)).sum();
        gist.link_words = labels.saturating_sub(linked);
        gist.asks_password = has_password && (has_name || gist.has_field);
        gist.has_button = gist.has_consent_button || page.text.contains("(BUTTON)");
        gist
    }
}

/// "We accept Visa" is no button.
fn gives_consent(label: &str) -> bool {
    CONSENT_BUTTON.is_match(label) && !regex!(r"(?i-u)\bwe ").is_match(label)
}

/// A word or three and an ellipsis, which is "Loading…" in any language.
fn trails_off(text: &str) -> bool {
    let text = text.trim();
    let rest = text.strip_suffix("...").or(text.strip_suffix('…'));
    rest.is_some_and(|rest| {
        (1..=4).contains(&words(rest)) && rest.chars().all(|c| c.is_alphabetic() || c == ' ')
    })
}
