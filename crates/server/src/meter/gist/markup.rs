//! The gist of a page, from its markup.

use dom_query::{Element, NodeData, NodeId, NodeRef, local_name};
use foldhash::HashMap;
use regex::{Regex, regex};

use super::{CONSENT_TOPIC, FAILURE, Gist, LABEL_WORDS, LOADING, gives_consent, trails_off};
use crate::meter::outcome::words;
use reader::html::dom;

/// The part of a page that a node lies in.
#[derive(Clone, Copy, Default)]
struct Region {
    /// Menus, headers, footers and sidebars.
    frame: bool,
    consent: bool,
    article: bool,
    heading: bool,
    link: bool,
    button: bool,
    /// Any other text of a form.
    label: bool,
    form: Option<NodeId>,
}

/// What is gathered on the way through a page's markup, beside the gist itself.
#[derive(Default)]
struct Survey {
    gist: Gist,
    /// The paragraph that is being read, since inline markup cuts it into pieces.
    paragraph: (String, Region),
    /// How many password fields each form has, and whether it is in the page's frame.
    passwords: HashMap<(Option<NodeId>, bool), usize>,
    /// The words of an article that speak of consent, and whether it has a button to give that.
    article_on_consent: (usize, bool),
    has_script: bool,
    has_spinner: bool,
}

impl Gist {
    pub(in crate::meter) fn of_markup(source: &str) -> Option<Self> {
        let document = dom::parse(source).ok()?;
        let mut survey = Survey { has_script: source.contains("<script"), ..Survey::default() };
        let mut pending = vec![(document.root(), Region::default())];
        while let Some((node, mut region)) = pending.pop() {
            pending.extend(node.next_sibling().map(|next| (next, region)));
            let is_shown = node.query_or(true, |inner| match &inner.data {
                NodeData::Element(element) if is_hidden(element) => false,
                NodeData::Element(element) => {
                    region = region.within(&node, element);
                    survey.add_element(&node, element, region);
                    true
                }
                NodeData::Text { contents } => {
                    survey.add_text(contents, region);
                    true
                }
                _ => true,
            });
            pending.extend(node.first_child().filter(|_| is_shown).map(|child| (child, region)));
        }
        let forwards_to = reader::html::refresh_target(source).map(str::to_owned);
        Some(Self { forwards_to, ..survey.finish() })
    }
}

impl Survey {
    fn add_text(&mut self, text: &str, region: Region) {
        if region.link || region.button {
            let is_consent = words(text) <= LABEL_WORDS && gives_consent(text);
            self.add_consent_button(is_consent, region);
            if region.link && !region.frame && !region.consent {
                self.gist.link_words += words(text);
            }
        } else if !region.label && !text.trim().is_empty() {
            let last = self.paragraph.1;
            if (region.frame, region.consent, region.heading)
                != (last.frame, last.consent, last.heading)
            {
                self.end_paragraph();
            }
            self.paragraph.0.extend([text, " "]);
            self.paragraph.1 = region;
        }
    }

    fn add_consent_button(&mut self, is_one: bool, region: Region) {
        self.gist.has_consent_button |= is_one;
        self.article_on_consent.1 |= is_one && region.article;
    }

    fn end_paragraph(&mut self) {
        let ((text, region), gist) = (std::mem::take(&mut self.paragraph), &mut self.gist);
        let count = words(&text);
        if count == 0 || region.frame && !region.consent {
            return;
        }
        let is_on_consent = CONSENT_TOPIC.is_match(&text);
        if region.consent || is_on_consent && !region.article {
            gist.consent_words += count;
            gist.has_consent_box |= region.consent;
        } else if LOADING.is_match(text.trim()) || self.has_script && trails_off(&text) {
            gist.has_placeholder = true;
        } else if FAILURE.is_match(text.trim()) {
            gist.has_failure = true;
        } else {
            gist.own_words += count;
            gist.heading_words += if region.heading { count } else { 0 };
            gist.has_figure |= !region.heading && text.contains(char::is_numeric);
            self.article_on_consent.0 += if is_on_consent { count } else { 0 };
        }
    }

    fn add_element(&mut self, node: &NodeRef, element: &Element, region: Region) {
        let (tag, value) = (&*element.name.local, |name| attribute(element, name));
        if !matches!(tag, "a" | "b" | "i" | "em" | "span" | "strong") {
            self.end_paragraph();
        }
        let kind = value(local_name!("type"));
        let is_button = tag == "button" || tag == "input" && matches!(kind, "submit" | "button");
        if is_button {
            let names = [local_name!("id"), local_name!("name"), local_name!("value")].map(value);
            self.add_consent_button(region.consent || names.into_iter().any(gives_consent), region);
        }
        if is_password(element) {
            *self.passwords.entry((region.form, region.frame)).or_default() += 1;
        }
        if region.frame {
            return;
        }
        self.gist.has_button |= is_button;
        self.gist.has_field |= tag == "textarea"
            || tag == "input" && matches!(kind, "" | "text" | "email" | "tel" | "password");
        self.has_spinner |= value(local_name!("aria-busy")) == "true"
            || is_named(element, regex!(r"(?i-u)(^|[ _-])(spinner|skeleton|loader)($|[ _-])"));
        let is_mount = tag == "app-root"
            || tag == "main" && self.has_script
            || matches!(value(local_name!("id")), "root" | "app" | "__next" | "__nuxt");
        self.gist.has_empty_mount |= is_mount
            && node.first_element_child().is_none()
            && node.immediate_text().trim().is_empty();
    }

    fn finish(mut self) -> Gist {
        self.end_paragraph();
        let mut gist = self.gist;
        // A second one makes it a form to sign up, or to change the password.
        let has_login =
            |frame| self.passwords.iter().any(|(form, count)| form.1 == frame && *count == 1);
        (gist.asks_password, gist.has_login_box) = (has_login(false), has_login(true));
        gist.has_placeholder |=
            self.has_script && self.has_spinner && gist.own_words == gist.heading_words;
        // An article about cookies has no button that accepts them.
        if let (count, true) = self.article_on_consent {
            (gist.own_words, gist.consent_words) =
                (gist.own_words - count, gist.consent_words + count);
        }
        gist
    }
}

impl Region {
    fn within(self, node: &NodeRef, element: &Element) -> Self {
        let tag = &*element.name.local;
        match tag {
            // The classes of these say what the page has, as in `cookies-not-set`.
            "html" | "body" => return self,
            "main" => return Self { frame: false, consent: false, ..self },
            "article" => return Self { frame: false, article: true, ..self },
            _ => {}
        }
        let frame = regex!(
            r"(?i-u)(^| )((site|page|main|top|global)[_-]?)?(nav|navbar|navigation|menu|header|footer|sidebar|widget|contentinfo)($| )"
        );
        let names = [local_name!("id"), local_name!("class"), local_name!("action")];
        let mut names = names.into_iter().flat_map(|name| attribute(element, name).split(' '));
        Self {
            frame: self.frame
                || matches!(tag, "nav" | "footer" | "aside")
                || tag == "header" && !self.article
                || is_named(element, frame),
            consent: self.consent || names.any(names_consent),
            heading: self.heading || matches!(tag, "h1" | "h2" | "h3"),
            link: self.link || tag == "a",
            button: self.button || tag == "button",
            label: self.label || matches!(tag, "label" | "select"),
            form: if tag == "form" { Some(node.id) } else { self.form },
            ..self
        }
    }
}

/// `has-cookie-consent` is the name of a page around the request.
fn names_consent(name: &str) -> bool {
    let consent = regex!(
        r"(?i-u)consent|cookie[_-]?(ban|bar|not|wall|dia|mod|pop|law|mess|$)|gdpr|cmp(box|2)"
    );
    consent.is_match(name) && !regex!("^(has|no|with|is)[_-]").is_match(name)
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
            let is_closed = attribute(element, local_name!("aria-hidden")) == "true"
                && is_named(element, regex!("modal|dialog|drawer|popup"));
            is_closed
                || has(local_name!("hidden"))
                    && !attribute(element, local_name!("id")).starts_with("S:")
                || regex!(r"display: ?none").is_match(attribute(element, local_name!("style")))
        }
    }
}

fn is_password(element: &Element) -> bool {
    attribute(element, local_name!("type")).eq_ignore_ascii_case("password")
        && attribute(element, local_name!("autocomplete")) != "new-password"
}
