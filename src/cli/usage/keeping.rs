//! What `usage` keeps and passes on: the history, and exports.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::cli::{config_file, note, print};
use base::files::{self, Output};
use base::text::{inert, plural};
use server::methods::custom::ConfigFile;
use usage::accounting::Prices;
use usage::{Exported, Forgotten, HistoryNews, Query};

fn history_file() -> Result<PathBuf> {
    Ok(files::home()?.join("history.db"))
}

/// The history's file, unless the settings turn it off.
pub(super) fn history(config: Option<&Path>) -> Result<Option<PathBuf>> {
    let read = |path: PathBuf| {
        ConfigFile::parse(&files::read_text(&path)?).with_context(|| path.display().to_string())
    };
    let is_kept =
        config_file(config).map(read).transpose()?.is_none_or(|settings| settings.history);
    is_kept.then(history_file).transpose()
}

/// On stderr, so that it reaches a person whatever the form of the report.
pub(super) fn tell(news: &HistoryNews, query: &Query) {
    if let Some(file) = query.history.as_ref().filter(|_| news.has_begun) {
        let file = file.display();
        note(&format!(
            "A history of these figures is now kept in {file} (--no-history turns it off)."
        ));
    }
    news.failure.iter().for_each(|failure| note(failure));
}

pub(super) fn export(
    query: &Query,
    file: &Path,
    person: Option<&str>,
    prices: &Prices,
) -> Result<()> {
    Output::Export.ensure_may_write(file)?;
    let login =
        || ["USER", "USERNAME", "LOGNAME"].into_iter().find_map(|it| std::env::var(it).ok());
    let person = person.map(str::to_owned).or_else(login).unwrap_or_default();
    let person = person.trim();
    ensure!(!person.is_empty(), "say whose sessions these are, with --as NAME");
    let Exported { sessions, requests, people, skipped, history } =
        query.export(file, person, prices)?;
    tell(&history, query);
    report::usage::unread_files(&skipped).iter().for_each(|text| note(text));
    let (requests, sessions) = (plural(requests, "request"), plural(sessions, "session"));
    let whose = match Vec::from_iter(people)[..] {
        [] => String::new(),
        [ref person] => format!(", as {person}"),
        ref people => format!(", for {} people", people.len()),
    };
    let line = format!("Wrote {requests} of {sessions} to {}{whose}.", file.display());
    print(&(inert(&line) + "\n"))
}

pub(super) fn forget(query: &Query) -> Result<()> {
    // An unset variable of a shell would otherwise choose everything.
    let names = query.filters.values().flatten();
    let mut filters = query.session.iter().chain(&query.project).chain(&query.models).chain(names);
    ensure!(filters.all(|it| !it.trim().is_empty()), "a filter is empty, so nothing was forgotten");
    // What was kept before the history was turned off can still be forgotten.
    let file = history_file()?;
    if query.history.is_none() && !file.exists() {
        return print("There is no history.\n");
    }
    let query = Query { history: Some(file), trials: true, ..query.clone() };
    let Forgotten { requests, sessions, in_part, on_disk, projects } = query.forget()?;
    if requests == 0 {
        return print("The history has no request that passes the filters.\n");
    }
    let mut text =
        format!("Forgot {} of {}.\n", plural(requests, "request"), plural(sessions, "session"));
    text.extend(projects.iter().map(|project| format!("  in {}\n", inert(project))));
    if in_part > 0 {
        text += &format!("The other requests of {} are kept.\n", plural(in_part, "session"));
    }
    if on_disk > 0 {
        text += &format!(
            "The agent's own files of {} are untouched, and count until they are deleted.\n",
            plural(on_disk, "session")
        );
    }
    print(&text)
}
