//! A trial's grade. A method's right answer counts only if a page was read for it.

use anyhow::Result;
use url::Url;

use super::attempt::Conditions;
use crate::agents::{Attempt, Ending, Limits};
use base::expect::{Fact, Haystack};
use base::ledger::{LedgerLine, Outcome, Purpose};
use results::trials::{Grade, Limit, OpenedPage, Trial};

pub(super) const STOPPED: &str = "the run was stopped";

const LACKS_FACT: &str = "the answer lacks an expected fact";

/// A grade with its reason.
type Graded = (Grade, Option<String>);

fn because(grade: Grade, reason: &str) -> Graded {
    (grade, Some(reason.to_owned()))
}

pub(super) fn limit(ending: &Ending) -> Option<Limit> {
    match ending {
        Ending::TurnLimit => Some(Limit::Turns),
        Ending::TimeLimit => Some(Limit::Time),
        Ending::SpendingLimit => Some(Limit::Spending),
        _ => None,
    }
}

/// The grade of an agent that gave no answer. `None` for one that finished.
fn unfinished(ending: &Ending, limits: &Limits) -> Option<Graded> {
    Some(match ending {
        Ending::Finished => return None,
        Ending::Unanswered(reason) => because(Grade::Wrong, reason),
        Ending::TurnLimit => {
            because(Grade::Limit, &format!("no answer within {} turns", limits.turns))
        }
        Ending::TimeLimit => {
            because(Grade::Limit, &format!("no answer within {} s", limits.time.as_secs_f64()))
        }
        Ending::SpendingLimit => because(Grade::Limit, "the run's spending cap was reached"),
        Ending::Skipped(reason) => because(Grade::Skipped, reason),
        Ending::Stopped => because(Grade::Invalid, STOPPED),
        Ending::Invalid(reason) | Ending::Fatal(reason) => because(Grade::Invalid, reason),
    })
}

pub(super) fn grade(
    attempt: &Attempt,
    expected: &Result<Vec<Fact>>,
    lines: &[LedgerLine],
    conditions: &Conditions,
) -> Graded {
    if let Some(graded) = unfinished(&attempt.ending, &conditions.limits) {
        return graded;
    }
    let pages =
        lines.iter().filter_map(LedgerLine::call).filter(|call| call.purpose == Purpose::Page);
    let own = attempt.bill.iter().flat_map(|bill| bill.pages.clone()).flatten();
    let watched = attempt.bill.as_ref().and_then(|bill| bill.watched.clone());
    let opened =
        watched.unwrap_or_else(|| pages.clone().map(OpenedPage::from).chain(own).collect());
    let first = |outcome| opened.iter().find(|page| page.outcome == outcome);
    let read = first(Outcome::Ok).is_some();
    // The way to the answer ended at a block page, so a right answer is one from memory.
    let loaded = opened.iter().filter(|page| page.outcome == Outcome::Ok).count();
    let cut_off = opened.last().is_some_and(|page| page.outcome == Outcome::Blocked)
        && loaded <= conditions.task.route.len();
    let facts = expected.as_deref().unwrap_or_default();
    let answer = Haystack::new(attempt.answer.as_deref().unwrap_or_default());
    let right = !facts.is_empty() && answer.holds_all(facts);
    if right && read && !cut_off {
        return (Grade::Correct, None);
    }
    if let Some(call) = pages.clone().next_back().filter(|call| call.metrics.account_fault) {
        return (Grade::Invalid, call.reason.clone());
    }
    if !read {
        if let Some(page) = first(Outcome::Blocked) {
            return (Grade::Blocked, page.reason.clone());
        }
        let at_task_host = |url: &str| {
            Url::parse(url).is_ok_and(|url| Some(url.origin()) == conditions.url.map(Url::origin))
        };
        if let Some(call) =
            first(Outcome::Refused).filter(|call| call.url.as_deref().is_some_and(at_task_host))
        {
            return (Grade::Skipped, call.reason.clone());
        }
    }
    match ungraded(expected, conditions) {
        Some(graded) => graded,
        None if read && cut_off => because(Grade::Wrong, "the site blocked the way to the answer"),
        None if read => because(Grade::Wrong, LACKS_FACT),
        None => {
            let why = opened.iter().find_map(|page| page.reason.as_deref());
            let why = why.unwrap_or("no page was opened");
            because(Grade::Wrong, &format!("no content was read: {why}"))
        }
    }
}

/// For a set-up, which may come by its answer in any way.
pub(super) fn grade_answer(
    attempt: &Attempt,
    expected: &Result<Vec<Fact>>,
    conditions: &Conditions,
) -> Graded {
    let answer = Haystack::new(attempt.answer.as_deref().unwrap_or_default());
    match unfinished(&attempt.ending, &conditions.limits).or_else(|| ungraded(expected, conditions))
    {
        Some(graded) => graded,
        None if answer.holds_all(expected.as_deref().unwrap_or_default()) => (Grade::Correct, None),
        None => because(Grade::Wrong, LACKS_FACT),
    }
}

/// The grade where there are no facts to hold the answer to.
fn ungraded(expected: &Result<Vec<Fact>>, conditions: &Conditions) -> Option<Graded> {
    let reason = match expected {
        Err(error) => format!("expect_from failed: {error:#}"),
        Ok(facts) if facts.is_empty() => {
            let hint =
                conditions.task.misnamed_expect().map(|key| format!("; is `{key}` meant as that?"));
            format!("the task has no `expect`{}", hint.unwrap_or_default())
        }
        Ok(_) => return None,
    };
    Some((Grade::Ungraded, Some(reason)))
}

/// A trial that failed for want of something in the recording says nothing of its method.
pub(super) fn excuse_miss(row: &mut Trial, lines: &[LedgerLine]) {
    let Some(excuse) = row.misses.excuse() else { return };
    if !row.is_graded() || row.outcome == Grade::Correct {
        return;
    }
    let missed =
        lines.iter().filter_map(LedgerLine::call).find(|call| call.metrics.misses.pages > 0);
    let reason = missed.and_then(|call| call.reason.as_deref());
    (row.outcome, row.reason) = because(Grade::Invalid, reason.unwrap_or(excuse));
    row.limit = None;
}
