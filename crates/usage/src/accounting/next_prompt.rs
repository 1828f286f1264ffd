//! The three ways in which a prompt comes about: as the first, after another, or after a compaction.
//!
//! Each function takes the segments that are `joining` at their expected sizes, and leaves them so
//! that with the `prompt` before them they add up to the provider's count.

use super::calibration::Calibration;
use super::growth::{divide, keep_sizes};
use super::losses::{Changes, Losses};
use super::prompt::{Prompt, fit, share, total};
use super::timeline::{Segment, SegmentKind};
use crate::sessions::Basis;
use base::tokens::Charge;

/// A thread's first prompt has nothing to be compared with. What the file shows keeps its expected
/// size, and one segment before it takes the `rest`: usually the system prompt, which is in no file.
///
/// With a count of 20,000 and a user's message of about 50 tokens, the system prompt is ~19,950.
pub(super) fn first(joining: &mut Vec<Segment>, counted: u64, rest: SegmentKind) {
    fit(joining, counted);
    joining.retain(|segment| segment.kind != SegmentKind::System || segment.origin.is_some());
    joining.sort_by_key(|segment| !segment.is_fixed());
    let rest = Segment::new(rest, counted - total(&*joining));
    joining.insert(0, Segment { estimated: true, ..rest });
}

/// A prompt that goes on from the last one: that one, less what it has lost (`losses.rs`), and with
/// what has joined it (`growth.rs`).
pub(super) fn continued(
    prompt: &mut Prompt,
    joining: &mut Vec<Segment>,
    charge: Charge,
    changes: &Changes,
    sizes: Calibration,
) {
    if let Some(usually) = sizes.resends_reasoning {
        // With one model, it can change from one request to the next.
        let is_reasoning = |segment: &Segment| segment.kind == SegmentKind::Reasoning;
        let reasoning = total(joining.iter().filter(|it| is_reasoning(it)));
        let growth = charge.prompt().saturating_sub(prompt.total());
        if !Calibration::shows_reasoning(growth, total(&*joining) - reasoning, reasoning)
            .unwrap_or(usually)
        {
            joining.retain(|segment| !is_reasoning(segment));
        }
    }
    Losses { prompt, joining, charge }.apply(changes);
    let (growth, expected) = (charge.prompt() - prompt.total(), total(&*joining));
    let least_sure = joining.iter().map(|it| it.basis).max().unwrap_or(Basis::Counted);

    // The cache holds less than the last request left there, or more than we know of.
    let is_other_history =
        changes.broke_cache(charge) || charge.usage.cache_read > prompt.total() + expected;
    if is_other_history && least_sure < Basis::Opaque && is_far_too_much(growth, expected, charge) {
        // The file lacks a part of the conversation. No tool may be charged for that.
        return keep_sizes(joining, growth, SegmentKind::Remainder);
    }
    if prompt.is_changed() && growth >= expected && least_sure <= Basis::Text {
        // What the prompt lost is only known roughly, so the growth is no measure of anything.
        return keep_sizes(joining, growth, SegmentKind::Client);
    }
    divide(joining, growth, sizes);
    // No size is exact if something else moved too. Another model may have another system prompt.
    if prompt.is_changed() || changes.new_model {
        joining.iter_mut().for_each(|it| it.estimated |= it.basis != Basis::Counted);
    }
}

/// Whether growth is beyond what wrong sizes and the client's own notes can explain. Sizes are not
/// off by a factor of two, and a client's notes do not fill a quarter of a prompt.
fn is_far_too_much(growth: u64, expected: u64, charge: Charge) -> bool {
    growth > 2 * expected + charge.prompt() / 4
}

/// The first prompt after a compaction. The system prompt and the tools' definitions stay, the rest
/// of the conversation is gone, and the summary gets what nothing else accounts for.
///
/// With a count of 26,000, a system prompt of 19,950 and reminders of about 2,000, the summary is
/// 4,050. A client that `keeps_tail` also has the newest segments stay, as far as there is room.
pub(super) fn compacted(
    prompt: &mut Prompt,
    joining: &mut Vec<Segment>,
    counted: u64,
    keeps_tail: bool,
) {
    let taken = prompt.sum(|kind, _| kind.is_fixed()) + total(&*joining);
    // The tail ends at a border of segments, and the sizes of what joins are not exact.
    let spare =
        if keeps_tail { (counted + total(&*joining) / 10).saturating_sub(taken) } else { 0 };
    let tail = prompt.index_at(prompt.total().saturating_sub(spare + 1)) + 1;
    prompt.edit(0, |all| {
        let mut room = counted;
        for (index, segment) in all.iter_mut().enumerate() {
            let stays = segment.is_fixed() || index >= tail;
            segment.tokens = if stays { segment.tokens.min(room) } else { 0 };
            room -= segment.tokens;
        }
    });
    let room = counted - prompt.total();
    // A client may keep the last results. The reminders that come again were estimated in the first
    // prompt too; that error is in the size of the system prompt, and cancels here. So what is left
    // is the best figure for those results, provided that it is near their expected size, and no
    // tail of uncertain length stays too.
    let is_result = |segment: &Segment| segment.kind == SegmentKind::Result;
    let expected = total(joining.iter().filter(|segment| is_result(segment)));
    let left = room.saturating_sub(total(&*joining) - expected);
    let near = expected * 2 / 3..expected * 3 / 2;
    if near.contains(&left) && !keeps_tail {
        share(joining, left, is_result);
    }
    fit(joining, room);
    joining.insert(0, Segment::new(SegmentKind::Summary, room - total(&*joining)));
}
