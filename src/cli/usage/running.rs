//! The figures of a session that is running: for the status line, and for its own model.

use std::path::PathBuf;

use anyhow::Result;
use itertools::Itertools;
use jiff::Timestamp;
use serde::Deserialize;

use super::configured_servers;
use crate::cli::prices;
use base::text::inert;
use server::session_usage::Caller;
use usage::Query;
use usage::sessions::clients::claude::Status;

/// Claude Code shows nothing of a command that fails, so an error is the line.
pub(super) fn status_line(history: Result<Option<PathBuf>>) -> String {
    let line = || {
        let status =
            Status::deserialize(&mut serde_json::Deserializer::from_reader(std::io::stdin()));
        let status = status.inspect_err(|error| tracing::debug!("{error}")).ok();
        let (history, now) = (history?, Timestamp::now());
        let quotas = status.as_ref().map(|it| it.quotas(now)).unwrap_or_default();
        // Nothing that goes wrong with the history costs the line; the next `usage` tells of it.
        history.iter().for_each(|file| _ = usage::keep_quotas(file, &quotas));
        let Some(status) = status.filter(|it| it.transcript_path.is_file()) else {
            return anyhow::Ok("no figures yet".into());
        };
        let summary = usage::status(&status.transcript_path, history.as_deref(), &prices()?)?;
        Ok(report::usage::status_line(&summary, &quotas, now))
    };
    line().unwrap_or_else(|error| {
        format!("agent-bench: {}", inert(&format!("{error:#}").split_whitespace().join(" ")))
    })
}

/// The figures so far of the running session that made a call, in a few lines for its model.
pub(in crate::cli) fn running_figures(caller: &Caller) -> Result<String> {
    let paths = usage::running::files(&caller.call, caller.thread.as_deref())?;
    let query = Query {
        paths,
        trials: true,
        top: 3,
        findings: 1,
        configured_servers: Some(configured_servers),
        ..Query::default()
    };
    Ok(report::usage::brief(&query.summary(&prices()?)?))
}
