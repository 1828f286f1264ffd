//! The few facts about a short page that tell a login form, a request for consent or an unfilled
//! frame from content. Markup gives them exactly; a tool's text gives them as far as it can.

use std::sync::LazyLock;

use dom_query::{Element, NodeData, NodeRef, local_name};
use regex::{Regex, regex};

use super::outcome::{any_of, words};
use crate::html::{PageText, dom};

static CONSENT_TOPIC: LazyLock<Regex> =
    LazyLock::new(|| any_of(include_str!("block_pages/consent_topic.txt")));
static CONSENT_BUTTON: LazyLock<Regex> =
    LazyLock::new(|| any_of(include_str!("block_pages/consent_buttons.txt")));
static PASSWORD: LazyLock<Regex> =
    LazyLock::new(|| any_of(include_str!("block_pages/password.txt")));

/// A line with more words than this is a sentence, and no label or menu entry.
const LABEL_WORDS: usize = 6;

#[derive(Debug, Default)]
pub(super) struct Gist {
    /// Its own words: outside links, controls, menus, footers and any request for consent.
    pub own_words: usize,
    /// The words of the links among those.
    pub link_words: usize,
    /// The words that ask for consent.
    pub consent_words: usize,
    /// Those are in an element that is named for it, so none of `own_words` belongs with them.
    pub has_consent_box: bool,
    pub has_consent_button: bool,
    /// It asks for a password that the visitor already has.
    pub asks_password: bool,
    /// It has something to fill in or to press.
    pub has_control: bool,
    /// It has a line such as "Loading…", or a spinner.
    pub has_placeholder: bool,
    /// It has an element that a script is to fill, still empty.
    pub has_empty_mount: bool,
}

/// The part of a page that a node lies in.
#[derive(Clone, Copy, Default)]
struct Region {
    /// Menus, headers, footers and sidebars.
    frame: bool,
    consent: bool,
    article: bool,
    link: bool,
    control: bool,
}

impl Gist {
    pub(super) fn of_markup(source: &str) -> Option<Self> {
        let document = dom::parse(source).ok()?;
        let (mut gist, mut passwords) = (Self::default(), 0);
        // The text of the paragraph that is being read, since inline markup cuts it into pieces.
        let (mut paragraph, mut paragraph_region) = (String::new(), Region::default());
        let mut pending = vec![(document.root(), Region::default())];
        while let Some((node, mut region)) = pending.pop() {
            pending.extend(node.next_sibling().map(|next| (next, region)));
            let is_shown = node.query_or(true, |inner| match &inner.data {
                NodeData::Text { contents } if region.link || region.control => {
                    gist.add_label(contents, region);
                    true
                }
                NodeData::Text { contents } if !contents.trim().is_empty() => {
                    if (region.frame, region.consent)
                        != (paragraph_region.frame, paragraph_region.consent)
                    {
                        gist.add_paragraph(&std::mem::take(&mut paragraph), paragraph_region);
                    }
                    paragraph.extend([contents, " "]);
                    paragraph_region = region;
                    true
                }
                NodeData::Element(element) if is_hidden(element) => false,
                NodeData::Element(element) => {
                    if !matches!(&*element.name.local, "a" | "b" | "i" | "em" | "span" | "strong") {
                        gist.add_paragraph(&std::mem::take(&mut paragraph), paragraph_region);
                    }
                    region = region.within(element);
                    gist.add_element(&node, element, region);
                    passwords += usize::from(is_password(element) && !region.frame);
                    true
                }
                _ => true,
            });
            pending.extend(node.first_child().filter(|_| is_shown).map(|child| (child, region)));
        }
        gist.add_paragraph(&paragraph, paragraph_region);
        // A second one makes it a form to sign up, or to change the password.
        gist.asks_password = passwords == 1;
        let has_script = source.contains("<script");
        gist.has_empty_mount &= has_script || regex!("id=.?(root|app|__)").is_match(source);
        Some(gist)
    }

    /// Without markup, a menu cannot be told from a list, so only sentences count as own words.
    pub(super) fn of_text(page: &PageText) -> Self {
        let mut gist = Self::default();
        let (mut labels, mut has_password, mut has_name) = (0, false, false);
        for line in page.text.lines() {
            let count = words(line);
            gist.has_control |= line.contains("____") || line.contains("(BUTTON)");
            gist.has_placeholder |= is_placeholder(line);
            if count > LABEL_WORDS {
                gist.add_paragraph(line, Region::default());
            } else {
                labels += count;
                gist.has_consent_button |= CONSENT_BUTTON.is_match(line);
                has_password |= PASSWORD.is_match(line);
                has_name |= regex!(r"(?i)e-?mail|user ?name|(log|sign) ?in").is_match(line);
            }
        }
        // A page of short lines that are not links is a table or a list.
        let linked: usize = page.links.iter().map(|link| words(&link.text)).sum();
        gist.link_words = labels.saturating_sub(linked);
        gist.asks_password = has_password && (has_name || gist.has_control);
        gist.has_control |= gist.asks_password || gist.has_consent_button;
        gist
    }

    fn add_paragraph(&mut self, text: &str, region: Region) {
        let count = words(text);
        if count == 0 {
            return;
        }
        if region.consent || !region.frame && !region.article && CONSENT_TOPIC.is_match(text) {
            self.consent_words += count;
            self.has_consent_box |= region.consent;
        } else if !region.frame && is_placeholder(text) {
            self.has_placeholder = true;
        } else if !region.frame {
            self.own_words += count;
        }
    }

    fn add_label(&mut self, text: &str, region: Region) {
        let count = words(text);
        self.has_consent_button |= count <= LABEL_WORDS && CONSENT_BUTTON.is_match(text);
        if region.link && !region.frame && !region.consent {
            self.link_words += count;
        }
    }

    fn add_element(&mut self, node: &NodeRef, element: &Element, region: Region) {
        let (tag, value) = (&*element.name.local, |name| attribute(element, name));
        let kind = value(local_name!("type"));
        let is_button = tag == "button" || tag == "input" && matches!(kind, "submit" | "button");
        if is_button {
            let named = [local_name!("id"), local_name!("name"), local_name!("value")].map(value);
            self.has_consent_button |=
                region.consent || named.iter().any(|name| CONSENT_BUTTON.is_match(name));
        }
        if region.frame {
            return;
        }
        self.has_control |= is_button || tag == "input";
        self.has_placeholder |= value(local_name!("aria-busy")) == "true"
            || is_named(element, regex!(r"(?i)(^|[ _-])(spinner|skeleton|loader)($|[ _-])"));
        let is_mount = matches!(tag, "main" | "app-root")
            || matches!(value(local_name!("id")), "root" | "app" | "__next" | "__nuxt");
        self.has_empty_mount |= is_mount
            && node.first_element_child().is_none()
            && node.immediate_text().trim().is_empty();
    }
}

impl Region {
    fn within(self, element: &Element) -> Self {
        let tag = &*element.name.local;
        // The classes of these say what the page has, as in `has-sidebar` or `cookies-not-set`.
        if matches!(tag, "html" | "body") {
            return self;
        }
        if matches!(tag, "main" | "article") && !self.consent {
            return Self { frame: false, article: self.article || tag == "article", ..self };
        }
        let frame = regex!(
            r"(?i)(^| )((site|page|main|top|global)[_-]?)?(nav|navbar|navigation|menu|header|footer|sidebar|contentinfo)($| )"
        );
        let consent =
            regex!(r"(?i)consent|cookie[_-]?(ban|bar|not|wall|dia|mod|pop|law|mess|$)|gdpr|\bcmp");
        Self {
            frame: self.frame
                || matches!(tag, "nav" | "footer" | "aside")
                || tag == "header" && !self.article
                || is_named(element, frame),
            consent: self.consent
                || is_named(element, consent)
                || consent.is_match(attribute(element, local_name!("action"))),
            link: self.link || tag == "a",
            control: self.control || matches!(tag, "button" | "label" | "select"),
            ..self
        }
    }
}

fn attribute(element: &Element, name: dom_query::LocalName) -> &str {
    const LONGEST: usize = 300;
    element.attr_ref(name).filter(|value| value.len() <= LONGEST).unwrap_or_default()
}

fn is_named(element: &Element, pattern: &Regex) -> bool {
    let names = [local_name!("id"), local_name!("class"), local_name!("role")];
    names.into_iter().any(|name| pattern.is_match(attribute(element, name)))
}

/// React streams content into hidden elements whose ids start with `S:`, and that is shown.
fn is_hidden(element: &Element) -> bool {
    let has = |name| element.attr_ref(name).is_some();
    match &*element.name.local {
        "head" | "script" | "style" | "svg" | "noscript" | "template" => true,
        "dialog" if !has(local_name!("open")) => true,
        "input" if attribute(element, local_name!("type")) == "hidden" => true,
        _ => {
            has(local_name!("hidden")) && !attribute(element, local_name!("id")).starts_with("S:")
                || regex!(r"display: ?none").is_match(attribute(element, local_name!("style")))
        }
    }
}

fn is_password(element: &Element) -> bool {
    attribute(element, local_name!("type")).eq_ignore_ascii_case("password")
        && attribute(element, local_name!("autocomplete")) != "new-password"
}

/// A word or three that trail off, in any language, or the English word alone.
fn is_placeholder(text: &str) -> bool {
    regex!(r"(?i)^\W*(\p{L}+( \p{L}+){0,3} ?(\.\.\.|…)|loading)\s*$").is_match(text)
}
