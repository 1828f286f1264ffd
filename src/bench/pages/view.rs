//! Measuring one view of one page.

use anyhow::Result;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::reference::Reference;
use results::pages::{PagesSettings, ToEnd, View, ViewOutcome};

use crate::bench::client::{MeteredClient, MeteredReply};
use base::address::is_private_host;
use base::ledger::Outcome;
use base::tokens::ImageFormula;
use reader::notation::Format;
use server::BYPASSES_PROXY;
use server::methods::{Route, Spec};

/// A method that goes on for more views than this is not followed to the end.
const MOST_VIEWS: usize = 2000;

/// What is saved of a view.
pub(super) struct SavedView {
    pub text: String,
    pub image: Option<Vec<u8>>,
}

pub(super) async fn measure(
    client: &MeteredClient,
    url: &url::Url,
    reference: &Reference,
    settings: &PagesSettings,
    view: &mut View,
) -> Result<Option<SavedView>> {
    let method = &client.spec;
    view.coverage_of = reference.basis();
    view.raw_tokens = reference.raw_tokens;
    let mut reply = client.open(url).await?;
    while client.next_part(&mut reply).await? {}

    let call = &reply.call;
    view.reason.clone_from(&call.reason);
    let has_own_guard = method.route != Route::Proxied && is_private_host(url);
    let bypasses_proxy = call.reason.as_deref() == Some(BYPASSES_PROXY);
    if call.outcome == Outcome::Refused && (has_own_guard || bypasses_proxy) {
        return Ok(None);
    }

    let image = reply.image.as_ref().and_then(|image| BASE64_STANDARD.decode(image).ok());
    count(&reply, image.as_deref(), method, settings, view);

    let seen = words(&reply, method.format);
    let mut outcome = call.outcome;
    let lacks_status =
        call.status.is_none() && !call.metrics.account_fault && view.misses.pages == 0;
    if lacks_status && let Some(verdict) = reference.same_failure(outcome, &seen) {
        outcome = verdict.outcome;
        view.reason = verdict
            .reason
            .as_ref()
            .map(|reason| format!("the page that a plain fetch gets with {reason}"));
    }
    view.outcome = ViewOutcome::Viewed(outcome);
    view.coverage = if outcome == Outcome::Ok { reference.coverage(&seen) } else { Some(0.0) };
    let output = SavedView {
        text: reply.viewport_text.clone().unwrap_or_else(|| reply.text.clone()),
        image,
    };

    if outcome == Outcome::Ok && method.read_on.as_ref().is_some_and(|it| it.is_first_view) {
        while reply.calls < MOST_VIEWS && client.read_on(&mut reply).await? {}
        let coverage = reference.coverage(&words(&reply, method.format));
        let to_end =
            ToEnd { calls: reply.calls, tokens: settings.tokenizer.count(&reply.text), coverage };
        view.to_end = (reply.calls < MOST_VIEWS).then_some(to_end);
    }
    Ok(Some(output))
}

/// Fills in the size of the output, and what the server measured.
fn count(
    reply: &MeteredReply,
    image: Option<&[u8]>,
    method: &Spec,
    settings: &PagesSettings,
    view: &mut View,
) {
    let call = &reply.call;
    view.status = call.status;
    view.ms = Some(call.ms);
    view.fetch_ms = call.metrics.fetch_ms;
    view.process_ms = call.metrics.process_ms;
    view.restarted = call.metrics.cold && method.route == Route::Proxied;
    view.wire_bytes = call.metrics.wire_bytes;
    view.misses = call.metrics.misses;
    view.memory_mb = call.metrics.memory_mb;
    view.parts = Some(reply.calls);

    let formula =
        method.images.or(settings.tokenizer.image_formula()).unwrap_or(ImageFormula::Claude);
    view.image_formula =
        image.map(|_| if settings.older_image_formula { formula.older() } else { formula });
    let image_tokens =
        image.zip(view.image_formula).map_or(Some(0), |(image, formula)| formula.count(image));
    view.tokens = image_tokens.map(|tokens| tokens + settings.tokenizer.count(&reply.text));
    view.bytes = Some((reply.text.len() + image.map_or(0, <[u8]>::len)) as u64);
}

/// What a reader of the output would read.
fn words(reply: &MeteredReply, format: Format) -> String {
    reply.viewport_text.clone().unwrap_or_else(|| {
        let page = format.read(&reply.text);
        format!("{}\n{}", page.title.unwrap_or_default(), page.text)
    })
}
