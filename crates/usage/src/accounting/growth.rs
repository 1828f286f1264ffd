//! Divides what a prompt grew by among the things that joined it.
//!
//! Each has an expected size, and the difference from the provider's count goes to those whose size
//! is least sure. Say that a prompt grew by 4,093 tokens, and was joined by the last response (80,
//! counted by the provider), a result whose text is `ok` (13), and a changed file that the client
//! attached (roughly 3,500). The response and the result keep their sizes, and the file gets 4,000.

use super::calibration::Calibration;
use super::prompt::{reduce, share, total};
use super::timeline::{Segment, SegmentKind};
use crate::sessions::{Basis, Request};

/// How far a true size may be from that of its text: a share of that, and some tokens more.
#[derive(Clone, Copy)]
pub(super) struct Margin {
    pub share: f64,
    pub tokens: u64,
}

/// The usual errors of a size from text, and of a rough one.
const TEXT_ERROR: Margin = Margin { share: 0.05, tokens: 0 };
const ROUGH_ERROR: Margin = Margin { share: 0.3, tokens: 50 };
/// Within this, nothing else can have joined the prompt to any effect.
const EXACT: Margin = Margin { share: 0.12, tokens: 20 };
/// Below this, the difference has another cause: a loss, or a result that was not sent whole.
pub(super) const MOST_BELOW: Margin = Margin { share: 0.3, tokens: 20 };

impl Margin {
    pub(super) fn of(self, tokens: u64) -> u64 {
        (tokens as f64 * self.share) as u64 + self.tokens
    }
}

/// What the next prompt holds of a response that was `output` tokens long.
pub(super) fn sent_back(response: &Request, output: u64, sizes: Calibration) -> Vec<Segment> {
    let written = sizes.tokens(response.written);
    let (reasoning, rest, basis) = if response.has_placeholder() {
        (sizes.tokens(response.thinking), written, Basis::Rough)
    } else if response.reasoning == 0 && response.reasoning_bytes > 0 {
        // The provider did not count it apart.
        (output.saturating_sub(written), written.min(output), Basis::Counted)
    } else {
        // Most clients send back only what they stored, which takes at least a byte for each token.
        let reasoning = response.reasoning.min(output);
        let may_be_sent =
            response.reasoning_bytes >= reasoning || sizes.resends_reasoning.is_some();
        (if may_be_sent { reasoning } else { 0 }, output - reasoning, Basis::Counted)
    };
    let segment = |kind, tokens| Segment { basis, ..Segment::new(kind, tokens) };
    vec![segment(SegmentKind::Reasoning, reasoning), segment(SegmentKind::Output, rest)]
}

/// The tokens of the segments whose size rests on `basis`.
pub(super) fn expected(joining: &[Segment], basis: Basis) -> u64 {
    total(joining.iter().filter(on(basis)))
}

fn on(basis: Basis) -> impl Fn(&&Segment) -> bool {
    move |segment| segment.basis == basis
}

/// Gives the segments sizes that add up to `growth`, adding one for the client where they cannot.
pub(super) fn divide(joining: &mut Vec<Segment>, growth: u64, sizes: Calibration) {
    let [counted, text, rough, opaque] = [Basis::Counted, Basis::Text, Basis::Rough, Basis::Opaque]
        .map(|basis| expected(joining, basis));
    let give = |joining: &mut [Segment], basis, tokens| {
        share(joining, tokens, |segment| segment.basis == basis && segment.tokens > 0);
    };
    // There is clearly too little room for the response and the text together. If the text alone
    // fits, the response was not sent back whole. If it does not, the text was cut, and gets what
    // the response leaves.
    let is_short = growth < counted + text.saturating_sub(MOST_BELOW.of(text));
    if is_short && (growth >= text || growth < counted) {
        return shorten(joining, growth);
    }
    let left = growth - counted;
    if opaque > 0 && left > text + rough {
        // Something of unknown size joined, such as a PDF. It takes what the others leave.
        give(joining, Basis::Text, text);
        give(joining, Basis::Rough, rough);
        give(joining, Basis::Opaque, left - text - rough);
    } else if rough + opaque > 0 {
        // The rough sizes take most of the difference, and nothing is left for an unknown one.
        let for_text = if rough > 0 { text_share(left, text, rough) } else { left };
        give(joining, Basis::Text, for_text);
        give(joining, Basis::Rough, left - for_text);
        give(joining, Basis::Opaque, 0);
    } else if text == 0 || left > text + sizes.most_above.of(text) {
        // More than the text can account for: the client sent something that is in no row.
        keep_sizes(joining, growth, SegmentKind::Client);
    } else {
        // Only text joined. If it is one piece of about the expected size, its count is exact.
        give(joining, Basis::Text, left);
        let mut texts = joining.iter_mut().filter(|it| it.basis == Basis::Text && it.tokens > 0);
        if let (Some(alone), None) = (texts.next(), texts.next()) {
            alone.estimated = sizes.is_unchecked || left.abs_diff(text) > EXACT.of(text);
        }
    }
}

/// Leaves the segments their expected sizes, and adds one of `kind` for the rest of `growth`.
pub(super) fn keep_sizes(joining: &mut Vec<Segment>, growth: u64, kind: SegmentKind) {
    for segment in joining.iter_mut() {
        segment.estimated |= segment.basis != Basis::Counted && segment.tokens > 0;
    }
    let rest = growth - total(&*joining);
    joining.push(Segment { estimated: true, ..Segment::new(kind, rest) });
}

/// Text and rough sizes share their difference from `tokens` by the squares of their errors, as two
/// measurements of unequal precision do. The text moves by no more than twice its own error.
fn text_share(tokens: u64, text: u64, rough: u64) -> u64 {
    let (own, other) = (TEXT_ERROR.of(text) as f64, ROUGH_ERROR.of(rough) as f64);
    let difference = tokens as f64 - (text + rough) as f64;
    let moved = difference * own.powi(2) / (own.powi(2) + other.powi(2));
    ((text as f64 + moved.clamp(-2.0 * own, 2.0 * own)).round() as u64).min(tokens)
}

/// Fits the segments into less than they are known to need. The response cannot all have been sent
/// back, so it gives way before any text does.
fn shorten(joining: &mut [Segment], growth: u64) {
    let mut loss = total(&*joining) - growth;
    loss = reduce(joining, loss, |segment| segment.basis >= Basis::Rough);
    loss = reduce(joining, loss, |segment| segment.kind == SegmentKind::Reasoning);
    loss = reduce(joining, loss, |segment| segment.basis == Basis::Counted);
    let text = expected(joining, Basis::Text);
    share(joining, text - loss, |segment| segment.basis == Basis::Text);
}
