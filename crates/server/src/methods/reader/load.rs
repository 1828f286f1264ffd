//! From an address to a parsed page: by its text, its data, a browser or the PDF reader.

use std::sync::Arc;
use std::time::Instant;

use reqwest::cookie::Jar;
use url::Url;

use super::{blocking, pdf};
use crate::meter::{MOST_WALL_WORDS, Verdict, judge};
use crate::methods::browser::{self, CHROMIUM};
use crate::methods::fetch::{self, Fetched};
use crate::methods::{Failure, Reply, Setup};
use base::ledger::{Outcome, ReadFrom, add_millis, millis};
use base::text::media_type;
use reader::notation::Format;
use reader::{BodyKind, ParsedPage};

const PREFERS_MARKDOWN: &str = "text/markdown, text/html;q=0.9, */*;q=0.8";
/// No plea for scripts is this long, so longer content is real, if only in `<noscript>`.
const MOST_NOTICE_WORDS: usize = 120;

/// A reply without its text, and the page that the text is to come from, if there is one.
pub(super) type Loaded = (Reply, Option<ParsedPage>);

pub(super) async fn load(setup: &Setup, url: Url, cookies: Arc<Jar>) -> Result<Loaded, Failure> {
    // A recording has one answer for each address, and other methods will be given it too.
    let accept = if setup.gateway.recorded_file().is_some() { "*/*" } else { PREFERS_MARKDOWN };
    let fetched = fetch::get_with(setup, url.clone(), accept, cookies.clone()).await?;
    if pdf::is_pdf(&fetched.body) && fetched.reply.status.is_some_and(|status| status < 400) {
        return of_pdf(setup, fetched).await;
    }
    let reply = fetched.decoded();
    if reply.verdict.is_some() {
        return Ok((reply, None));
    }
    let may_render = setup.render && reply.is_html() && has_script(&reply.text);
    let stream = reply.text.contains("__next_f").then(|| reply.text.clone());
    let (mut reply, mut page) = blocking(move || parse(reply)).await??;
    if outcome(&reply) == Some(Outcome::Empty) && may_render && CHROMIUM.find().is_ok() {
        (reply, page) = of_rendering(setup, &url, &cookies, (reply, page)).await?;
    }
    // This comes last, since it may be only a part of what a browser would show.
    if let Some(source) = stream.filter(|_| outcome(&reply) == Some(Outcome::Empty))
        && let Some(article) = blocking(move || ParsedPage::of_components(&source)).await?
    {
        (reply.verdict, reply.metrics.read_from) = (Some(Verdict::OK), Some(ReadFrom::Data));
        page = Some(article);
    }
    Ok((reply, page))
}

fn outcome(reply: &Reply) -> Option<Outcome> {
    reply.verdict.as_ref().map(|verdict| verdict.outcome)
}

fn has_script(source: &str) -> bool {
    regex::regex!("(?i)<script").is_match(source)
}

/// Parses a reply's text, and judges it unless that has been done.
fn parse(mut reply: Reply) -> Result<Loaded, Failure> {
    let started = Instant::now();
    let kind = match reply.content_type.as_deref() {
        _ if reply.is_html() => BodyKind::Html,
        Some(declared) if media_type(declared).ends_with("markdown") => BodyKind::Markdown,
        _ => BodyKind::Other,
    };
    let source = std::mem::take(&mut reply.text);
    let mut page = ParsedPage::read(&source, kind).map_err(Failure::error)?;
    let is_plainly_content = reply.status == Some(200) && page.has_content_over(MOST_WALL_WORDS);
    let mut verdict = match reply.verdict.take() {
        Some(verdict) => verdict,
        None if is_plainly_content => Verdict::OK,
        None => judge(&source, Format::Source, reply.arrival()),
    };
    if verdict.outcome == Outcome::Empty && page.has_content_over(MOST_NOTICE_WORDS) {
        verdict = Verdict::OK;
    } else if verdict.outcome == Outcome::Empty
        && reply.metrics.read_from.is_none()
        && let Some(from_data) = ParsedPage::of_embedded_data(&source)
    {
        (page, verdict, reply.metrics.read_from) = (from_data, Verdict::OK, Some(ReadFrom::Data));
    }
    reply.verdict = Some(verdict);
    reply.metrics.process_ms = Some(millis(started.elapsed()));
    Ok((reply, Some(page)))
}

/// If the browser fails, the page stays as empty as it was, and the reason says why.
async fn of_rendering(
    setup: &Setup,
    url: &Url,
    cookies: &Jar,
    (mut plain, page): Loaded,
) -> Result<Loaded, Failure> {
    let started = Instant::now();
    let mut reply = match browser::render(setup, url, cookies).await {
        Ok(reply) => reply,
        Err(failure) => {
            let reason = format!("the page needs scripts, and rendering it failed: {failure}");
            plain.verdict = Some(Verdict::new(Outcome::Empty, reason));
            return Ok((plain, page));
        }
    };
    let metrics = &mut reply.metrics;
    metrics.read_from = Some(ReadFrom::Chromium);
    metrics.fetch_ms = plain.metrics.fetch_ms;
    add_millis(&mut metrics.fetch_ms, started.elapsed());
    metrics.wire_bytes = metrics.wire_bytes.zip(plain.metrics.wire_bytes).map(|(a, b)| a + b);
    reply.asked = plain.asked;
    if !reply.is_page {
        return Ok((reply, None));
    }
    blocking(move || parse(reply)).await?
}

async fn of_pdf(setup: &Setup, Fetched { mut reply, body }: Fetched) -> Result<Loaded, Failure> {
    let started = Instant::now();
    reply.metrics.read_from = Some(ReadFrom::Pdf);
    let has_text = |page: &String| page.chars().any(char::is_alphanumeric);
    let (verdict, page) = match pdf::read(setup, &body).await {
        Ok(pdf) if pdf.pages.iter().flatten().any(has_text) => {
            let page = blocking(move || ParsedPage::of_pdf(pdf.title.as_deref(), &pdf.pages));
            (Verdict::OK, Some(page.await?))
        }
        Ok(_) => {
            let reason = "the PDF has no text; it is probably scanned, and needs OCR";
            (Verdict::new(Outcome::Empty, reason), None)
        }
        Err(failure) => (Verdict::new(failure.outcome, failure.reason), None),
    };
    reply.verdict = Some(verdict);
    reply.metrics.process_ms = Some(millis(started.elapsed()));
    Ok((reply, page))
}
