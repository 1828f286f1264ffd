//! Telling a wall from a page, for a tool that fetches for itself and prints no markup.

use std::collections::HashSet;

use super::{Reply, Setup, fetch};
use crate::meter::{Verdict, is_doubtful, judge};
use reader::notation::Format;

/// Of a page with no words, lynx still prints a few: the titles of its `<link>`s, and the buttons of a
/// form that a style hides.
const MOST_STRAY_WORDS: usize = 20;

/// Without markup, a login form or a request for consent in a language that we do not know would
/// pass. Where the tool's `page` leaves that open, we fetch its source, which decides.
pub(super) async fn verdict(
    setup: &Setup,
    reply: &Reply,
    page: &str,
    format: Format,
) -> Option<Verdict> {
    let arrival = reply.arrival();
    if arrival.status.is_some_and(|it| it != 200) || !is_doubtful(page, format, &arrival) {
        return None;
    }
    let source = fetch::get(setup, arrival.asked?).await.ok()?;
    // A site may treat our own request differently, and that says nothing of the tool.
    let is_same_page = source.status == Some(200)
        && source.verdict.is_none()
        && is_rendering_of(&format.read(page).text, &source.text, format);
    is_same_page.then(|| judge(&source.text, Format::Source, source.arrival()))
}

/// Lynx shows all of a page and adds words of its own, so its output must have most of the source's.
/// A tool that writes Markdown may drop the menus, and adds only what a script wrote, so the source
/// must have nearly all of its words.
fn is_rendering_of(output: &str, markup: &str, format: Format) -> bool {
    let source = Format::Source.read(markup);
    let title = source.title.unwrap_or_default();
    match format {
        Format::Markdown => share_in(&format!("{title} {}", source.text), output) >= 0.9,
        _ if words(&source.text).next().is_none() => {
            HashSet::<&str>::from_iter(words(output)).len() <= MOST_STRAY_WORDS
        }
        _ => share_in(output, &source.text) > 0.5,
    }
}

/// How much of `part` is in `whole`, by words.
fn share_in(whole: &str, part: &str) -> f64 {
    let known = HashSet::<&str>::from_iter(words(whole));
    let lacking = words(part).filter(|word| !known.contains(word)).count();
    1.0 - lacking as f64 / words(part).count().max(1) as f64
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty())
}
