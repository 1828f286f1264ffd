//! The picture that a report on set-ups opens with: each difference, its interval and its causes.

use itertools::Itertools;

use super::rival::{Cost, Rival};
use super::tables::change;
use crate::charts::{Change, Changes};
use crate::document::DocumentPart;

/// So many causes are drawn, if each is at least this share of the baseline's cost.
const MOST_CAUSES: usize = 4;
const LEAST_CAUSE: f64 = 0.001;

pub(super) fn of(rivals: &[&Rival]) -> Option<DocumentPart> {
    let baseline = rivals.first()?.sides[0].method.to_owned();
    let bars = rivals.iter().filter_map(|rival| bars(rival)).flatten().collect();
    Some(DocumentPart::Changes(Changes { baseline, bars }))
}

fn bars(rival: &Rival) -> Option<Vec<Change>> {
    let (difference, [base, own]) = (rival.difference.as_ref()?, &rival.sides);
    let few = if difference.interval.is_none() { ", too few trials for an interval" } else { "" };
    // A saving must never be seen without what was solved for it.
    let solved = format!(" (solved {}; {} {})", own.right(), base.method, base.right());
    let is_shown = match rival.cost() {
        Cost::Less => rival.is_graded && rival.solved().is_ge() && !rival.saves_by_failing_sooner(),
        cost => cost == Cost::More,
    };
    let whole = Change {
        label: format!("{}{}", own.method, if rival.is_graded { &solved } else { "" }),
        caption: change(difference.per_task, difference.interval) + few,
        share: difference.per_task - 1.0,
        interval: difference.interval.map(|ends| ends.map(|end| end - 1.0)),
        is_shown,
        is_cause: false,
    };
    let [before, _] = rival.comparison.means(|trial| trial.cost);
    let causes = rival.causes.iter().map(|(cause, amount)| (cause.name(), amount / before));
    let causes = causes.filter(|(_, share)| share.abs() >= LEAST_CAUSE);
    let mut causes =
        Vec::from_iter(causes.sorted_by(|a, b| b.1.abs().total_cmp(&a.1.abs())).take(MOST_CAUSES));
    let rest = whole.share - causes.iter().map(|(_, share)| share).sum::<f64>();
    causes.extend(
        (!causes.is_empty() && rest.abs() >= LEAST_CAUSE).then(|| ("the rest".into(), rest)),
    );
    let cause = |(label, share): (String, f64)| Change {
        label,
        caption: format!("{:+.1}%", share * 100.0),
        share,
        interval: None,
        is_shown,
        is_cause: true,
    };
    Some([whole].into_iter().chain(causes.into_iter().map(cause)).collect())
}
