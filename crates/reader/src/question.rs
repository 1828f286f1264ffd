//! What a question asks: its parts, the words of each that matter, and what its answer looks like.

use std::sync::LazyLock;

use foldhash::HashSet;
use regex::{Regex, regex};

use super::block::words;
use super::bylines::names_author;
use super::facts::{has_date, has_price};

const MOST_PARTS: usize = 4;

static FILLER: LazyLock<HashSet<&str>> =
    LazyLock::new(|| include_str!("question-words.txt").lines().skip(1).flat_map(words).collect());

/// What an answer looks like, whatever its words: "how much" is answered by "$12".
pub(super) struct AnswerKind {
    pub asked_by: fn() -> &'static Regex,
    pub is_in: fn(&str) -> bool,
}

static ANSWER_KINDS: [AnswerKind; 4] = [
    AnswerKind {
        asked_by: || {
            regex!(r"\b(prices?|costs?|fees?|pay|cheapest|how much (is|are|was|were|for))\b")
        },
        is_in: has_price,
    },
    AnswerKind { asked_by: || regex!(r"\b(when|dates?|deadline|year)\b"), is_in: has_date },
    AnswerKind {
        asked_by: || regex!(r"\b(author|submitter|byline|(who|user) (wrote|posted|submitted))\b"),
        is_in: names_author,
    },
    AnswerKind {
        asked_by: || regex!(r"\b(how (many|much|long|often|old|big|far)|percent(age)?|number)\b"),
        is_in: |text| text.contains(|c: char| c.is_ascii_digit()),
    },
];

/// The questions within a lower-cased one: "who wrote it, and when?" has two.
pub(super) fn parts(question: &str) -> Vec<&str> {
    let joint = regex!(
        r"[?;]\s+(?:and\s+|also,?\s+)*()\w|\s(?:and|plus)\s+(?:also\s+)?()(?:(?:in|on|at|by|for|to|under)\s+)?(?:what|which|who|whose|when|where|why|how)\b|,\s+(?:and|plus)\s+()\w"
    );
    let starts = joint.captures_iter(question).filter_map(|it| it.iter().skip(1).flatten().next());
    let starts = starts.map(|start| start.start()).take(MOST_PARTS - 1);
    let bounds = Vec::from_iter([0].into_iter().chain(starts).chain([question.len()]));
    bounds.array_windows().map(|[start, end]| &question[*start..*end]).collect()
}

/// The words that say what a question is about, or all of them if none does.
pub(super) fn subject(question: &str) -> Vec<&str> {
    let all = Vec::from_iter(words(question));
    let is_measure = |at: usize| matches!(all[..=at], [.., "how", "long" | "big"]);
    let places = (0..all.len()).filter(|at| !FILLER.contains(all[*at]) || is_measure(*at));
    let subject = Vec::from_iter(places.map(|at| all[at]));
    if subject.is_empty() { all } else { subject }
}

/// The words that have a capital in mid-sentence, lower-cased. A page spells out a short one, "HR".
pub(super) fn names(typed: &str) -> Vec<String> {
    let names = regex!(r"\b\p{Ll}+ (\p{Lu}\w{3,})").captures_iter(typed);
    names.map(|found| found[1].to_lowercase()).collect()
}

pub(super) fn kinds(question: &str) -> impl Iterator<Item = &'static AnswerKind> {
    ANSWER_KINDS.iter().filter(|kind| (kind.asked_by)().is_match(question))
}

/// Whether the answer is where a link leads, which a view shows only as a number.
pub(super) fn asks_for_address(question: &str) -> bool {
    regex!(r"(?i)\b((hyper)?links?|urls?|hrefs?|cite|citation|web ?(site|address))\b")
        .is_match(question)
}

/// The link that a query names by its number: "link 7", or "[text](7)" as a view has it.
pub(super) fn link_number(query: &str) -> Option<usize> {
    let found = regex!(r"(?i)(?:^|\s)link (?:number |#)?(\d+)\W*$|\]\((\d+)\)$").captures(query)?;
    found.get(1).or(found.get(2))?.as_str().parse().ok()
}
