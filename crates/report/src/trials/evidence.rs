//! What a trial opens onto in the HTML report: the answer that was expected, its calls, and what
//! each of them returned.

use std::collections::HashMap;

use itertools::Itertools;

use super::MOST_DRAWN;
use crate::charts::Growth;
use crate::document::{Document, DocumentPart, PanelId, Table};
use crate::excerpt::{Excerpt, Focus, SavedFiles};
use crate::figures::{NONE, dollars, seconds, tokens};
use base::expect::{Fact, Haystack};
use base::ledger::Outcome;
use base::text::{Named, redact_text, shortened};
use results::trials::{Grade, RunSettings, Trial, TrialCall, reply_file};
use results::{Manifest, Row};

/// So many trials get a panel, the failed ones first.
const MOST_PANELS: usize = 1000;
/// Of a failed trial's calls, so many are quoted: those that had the answer, and then the last.
const MOST_QUOTED: usize = 6;
const LONGEST_TEXT: usize = 2000;

pub(super) fn has_failed(row: &Trial) -> bool {
    !matches!(row.outcome, Grade::Correct | Grade::Ungraded | Grade::Skipped)
}

pub(super) fn panel_of(row: &Trial) -> PanelId {
    PanelId::of("trial", &format!("{:?}", (&row.task, &row.method, row.trial)))
}

pub(super) fn write(
    out: &mut Document,
    ran: &[&Trial],
    manifest: &Manifest<RunSettings>,
    mut files: SavedFiles,
) {
    let goals =
        manifest.tasks.iter().filter_map(|it| Some((&it.id, it.task.get("goal")?.as_str()?)));
    let goals: HashMap<_, _> = goals.collect();
    let rows = ran.iter().sorted_by_key(|row| !has_failed(row)).take(MOST_PANELS);
    for (place, row) in rows.enumerate() {
        out.panel(panel_of(row), format!("{}: {}", row.slot(), row.outcome.name()), |out| {
            out.list(None, outline(row, goals.get(&row.task).copied()));
            calls(out, row, &files);
            if has_failed(row) {
                quote(out, row, manifest.logged_in, &mut files);
            }
            let pictures = match &row.timeline {
                Some(timeline) => Growth::of_timeline("The conversation", timeline),
                None if row.floor.is_some() && place < 2 * MOST_DRAWN => {
                    vec![Growth::of_script("If a model had made these calls".into(), row)]
                }
                None => Vec::new(),
            };
            out.blocks.push(DocumentPart::Growth { heading: "Its context".into(), pictures });
            other_files(out, row, &files);
        });
    }
}

fn outline(row: &Trial, goal: Option<&str>) -> Vec<String> {
    let fact = |fact: &Fact| match fact {
        Fact::Words(words) => format!("“{words}”"),
        Fact::Any { any } => any.iter().map(|words| format!("“{words}”")).join(" or "),
        Fact::Near { number, tolerance: 0.0 } => number.to_string(),
        Fact::Near { number, tolerance } => format!("{number} ± {tolerance}"),
    };
    let expected = Some(row.expected.iter().map(fact).join(", and ")).filter(|it| !it.is_empty());
    // The table of trials has only the start of these.
    let answer =
        row.answer.as_deref().map_or("none".into(), |it| redact_text(&shortened(it, LONGEST_TEXT)));
    let lines = [
        ("Task", goal.map(str::to_owned)),
        ("Expected", expected),
        ("Answer", Some(answer)),
        ("Reason", row.reason.clone()),
    ];
    let line = |(name, text): (_, Option<String>)| {
        Some(format!("{name}: {}", shortened(&text?, LONGEST_TEXT)))
    };
    lines.into_iter().filter_map(line).collect()
}

/// Each call with its number.
fn numbered(row: &Trial) -> Vec<(&TrialCall, usize)> {
    row.calls.iter().zip(1..).collect()
}

fn file(row: &Trial, name: &str) -> String {
    format!("{}/{name}", row.evidence.as_deref().unwrap_or_default())
}

fn calls(out: &mut Document, row: &Trial, files: &SavedFiles) {
    let made = row.timeline.iter().flat_map(|it| &it.turns).flat_map(|turn| &turn.calls);
    let arguments: HashMap<_, _> =
        made.filter_map(|it| Some((&it.key, it.argument.as_ref()?))).collect();
    let (calls, is_billed) = (numbered(row), row.calls.iter().any(|call| call.billed.is_some()));
    let count = |count: Option<u64>| tokens(count.map(|it| it as f64));
    let table = Table::of(&calls)
        .text("Call", |(call, number)| format!("{number}. {}", call.tool))
        .linked(|(_, number)| files.link(&file(row, &reply_file(*number))))
        .text("For", |(call, _)| {
            let argument = arguments.get(&call.key).copied().or(call.url.as_ref());
            argument.map(|it| shortened(it, 200)).unwrap_or_default()
        })
        .text("Outcome", |(call, _)| call.outcome.map_or(NONE, Named::name))
        .number("Returned", |(call, _)| count(call.returned))
        .number("Delivered", |(call, _)| {
            count(call.delivered) + if call.cut == Some(true) { " (cut)" } else { "" }
        })
        .only_if(is_billed)
        .number("Cost", |(call, _)| dollars(call.cost_usd))
        .only_if(is_billed)
        .number("Time", |(call, _)| seconds(call.ms));
    out.section("Its calls, each linked to what it returned", table);
    let pages = row.pages.as_deref().unwrap_or_default();
    let table = Table::of(pages)
        .text("Page", |page| page.url.as_deref().unwrap_or(NONE))
        .text("Outcome", |page| page.outcome.name());
    out.section("The pages that its own browser opened", table);
}

/// Whether a reply had the answer tells a tool that lost it from an agent that overlooked it.
fn quote<'a>(out: &mut Document, row: &'a Trial, logged_in: bool, files: &mut SavedFiles) {
    let reply = |(call, number): (&'a TrialCall, usize)| {
        let name = file(row, &reply_file(number));
        let text = files.read(&name)?;
        let haystack = (!row.expected.is_empty()).then(|| Haystack::new(&text));
        let found =
            Vec::from_iter(row.expected.iter().filter_map(|it| haystack.as_ref()?.find(it)));
        Some((number, call, name, text, found))
    };
    let replies = numbered(row).into_iter().rev().filter_map(reply);
    let quoted = replies.sorted_by_key(|(.., found)| found.is_empty()).take(MOST_QUOTED);
    let mut excerpts = Vec::new();
    for (number, call, name, text, found) in quoted.sorted_by_key(|(number, ..)| *number) {
        let note = match (found.len(), row.expected.len()) {
            (_, 0) => "",
            (0, _) => "does not contain the expected answer.",
            (found, all) if found < all => "contains a part of the expected answer.",
            _ => "contains the expected answer.",
        };
        // What lies behind a login is not for everyone who is sent the report.
        let is_private = logged_in && call.outcome.is_none_or(|it| it == Outcome::Ok);
        let focus = found.first().map_or(Focus::Start, |words| Focus::Words(words));
        let text = if is_private { String::new() } else { files.excerpt(&text, focus) };
        let title = format!("{number}. {}", call.tool);
        excerpts.push(Excerpt { title, note: note.into(), text, file: files.link(&name) });
    }
    let check = file(row, "check.txt");
    if let Some(text) = files.read(&check) {
        let (title, text) = ("The task's check".into(), files.excerpt(&text, Focus::End));
        excerpts.push(Excerpt { title, note: String::new(), text, file: files.link(&check) });
    }
    if !excerpts.is_empty() {
        out.heading("What came back (secrets removed)");
        out.blocks.push(DocumentPart::Excerpts { excerpts, side_by_side: false });
    }
}

fn other_files(out: &mut Document, row: &Trial, files: &SavedFiles) {
    let mut names = files.list(&file(row, ""));
    names.retain(|name| !name.starts_with("call-"));
    let table =
        Table::of(&names).text("File", |name| name).linked(|name| files.link(&file(row, name)));
    out.section(format!("In {}", file(row, "")), table);
}
