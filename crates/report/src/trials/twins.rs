//! "CLI or MCP?": each tool that was run through the shell, beside the same tool as an MCP server.

use super::method_trials::{Measure, MethodTrials};
use crate::document::{Document, Table};
use crate::figures::{tenths, times, tokens};
use base::ledger::{Outcome, Purpose};
use base::method_names::mcp_twin_of;
use results::trials::Trial;

pub(super) fn write(out: &mut Document, by_method: &[MethodTrials], measure: Measure) {
    let with_twin = |shell: &'_ MethodTrials| {
        let twin = mcp_twin_of(shell.method)?;
        by_method.iter().find(|method_trials| method_trials.method == twin)
    };
    let pairs = by_method.iter().filter_map(|shell| Some([shell, with_twin(shell)?]));
    let pairs = Vec::from_iter(pairs);
    let both = |pair: &[&MethodTrials; 2], show: &dyn Fn(&MethodTrials) -> String| {
        pair.map(show).join(" / ")
    };
    let cost = |method_trials: &MethodTrials| method_trials.mean(|row| measure.of(row));
    let table = Table::of(&pairs)
        .text("Tool", |[_, mcp]| mcp.method)
        .number("Correct", |pair| both(pair, &|it| it.right()))
        .number("First prompt", |pair| {
            both(pair, &|it| tokens(it.mean(|row| Some(row.first_prompt? as f64))))
        })
        .number("Turns", |pair| {
            both(pair, &|it| tenths(it.mean(|row| row.requests.map(f64::from))))
        })
        .number("Denied", |[shell, _]| tenths(shell.mean(|row| Some(denied(row) as f64))))
        .number("Returned", |pair| {
            both(pair, &|it| tokens(it.mean(|row| Measure::Returned.of(row))))
        })
        .number(measure.title(), |pair| both(pair, &|it| measure.show()(cost(it))))
        .number("Shell / MCP", |[shell, mcp]| {
            times(cost(shell).zip(cost(mcp)).map(|(a, b)| a / b))
        });
    out.section("CLI or MCP? Through the shell / as an MCP server", table);
    if !pairs.is_empty() {
        out.paragraph(
            "The first prompt holds the shell's definition and the client's notes on its \
             sandbox, or the server's definitions. Shell output is counted after any pipes that \
             the model added, such as grep or head. Denied counts the commands that the client \
             would not run, each of which may have cost a turn.",
        );
    }
}

fn denied(row: &Trial) -> usize {
    let refused = row.calls.iter().filter(|call| call.outcome == Some(Outcome::Refused));
    refused.filter(|call| call.purpose == Some(Purpose::Other)).count()
}
