//! What a report says of a recording, a replay or a login.

use std::collections::BTreeMap;

use super::document::{Document, Table};
use base::ledger::Misses;
use results::{Manifest, Results, Row, Settings, TaskRecord};

pub(super) fn write<S: Settings>(out: &mut Document, results: &Results<S>) {
    let Manifest { record, replay, logged_in, tasks, .. } = &results.manifest;
    if let Some(recording) = record {
        let private = if *logged_in {
            " The recording holds the private pages themselves: protect it as you would the login."
        } else {
            ""
        };
        out.paragraph(format!(
            "Recorded to {}. While recording, sites see agent-bench's TLS client instead of each \
             tool's own, so they may block different tools than in a normal run.{private}",
            recording.name()
        ));
    }
    if *logged_in {
        out.paragraph(
            "The proxy added your cookies and headers to requests for the matching hosts, so \
             those hosts saw the proxy's TLS client and not the tool's. This folder may hold text \
             of private pages. Where a page echoed a credential, the tools got a stand-in that \
             begins with REDACTED.",
        );
    }
    let Some(recording) = replay else { return };
    let own = if tasks.is_empty() || tasks.iter().any(is_served_by_us) {
        " The practice site and saved pages are never replayed."
    } else {
        ""
    };
    out.paragraph(format!(
        "Replayed from {}. Every method gets the same response, so a replay does not show which \
         would have been blocked, and its times exclude the network. The site saw the recorder's \
         TLS client, so a tool might get different pages live.{own}",
        recording.name()
    ));
    misses(out, &results.counted());
}

fn is_served_by_us(TaskRecord { task, .. }: &TaskRecord) -> bool {
    task.get("url").and_then(|url| url.as_str()).is_none_or(|url| url.starts_with('/'))
}

fn misses<R: Row>(out: &mut Document, rows: &[&R]) {
    let mut by_method: BTreeMap<&str, Misses> = BTreeMap::new();
    for row in rows.iter().filter(|row| !row.misses().is_none()) {
        *by_method.entry(row.slot().method).or_default() += row.misses();
    }
    if by_method.is_empty() {
        return out.paragraph("No method had a miss: every request was found in the recording.");
    }
    out.paragraph(
        "Some requests were misses: they are not in the recording. A method's figures may be off \
         until you record again with that method.",
    );
    let by_method = Vec::from_iter(by_method);
    out.table(
        Table::of(&by_method)
            .text("Method", |(method, _)| method)
            .number("Pages missed", |(_, misses)| misses.pages)
            .number("Scripts, images and data missed", |(_, misses)| misses.resources),
    );
}
