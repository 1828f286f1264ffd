//! `doctor`: what is installed and logged in.

use anyhow::Result;
use futures::future::join_all;
use strum::VariantArray;

use super::{Exit, show};
use crate::agents::AgentKind;
use crate::methods::browser::CHROMIUM;
use crate::methods::{Mode, Registry, Route, Spec, WEB_FETCH, ranker};
use crate::notation::Format;
use crate::report::document::{Document, Table};
use crate::results::MethodRecord;
use crate::text::Named;

/// A name, a state and the details.
type Finding<'a> = (&'a str, &'static str, String);

pub(super) async fn run(registry: &Registry) -> Result<Exit> {
    let (methods, agents) = tokio::join!(
        join_all(registry.all(Mode::Serve).chain(registry.all(Mode::Client)).map(method)),
        join_all(AgentKind::VARIANTS.iter().map(|kind| agent(*kind))),
    );
    let mut document = Document::new(format!("agent-bench {}", env!("CARGO_PKG_VERSION")));
    for (subject, findings) in [("Method", methods), ("Agent", agents)] {
        let table = Table::of(&findings).text(subject, |f| f.0).text("State", |f| f.1);
        document.table(table.text("Details", |f| &f.2));
    }
    document.paragraph(format!("Ledger: {}", crate::meter::ledger::default_path()?.display()));
    show(&document)?;
    Ok(Exit::Done)
}

async fn method(spec: &Spec) -> Finding<'_> {
    let missing: Vec<String> =
        spec.needs.iter().filter_map(|program| Some(program.find().err()?.to_string())).collect();
    if !missing.is_empty() {
        return (&spec.name, "missing", missing.join("; "));
    }
    let details = match &spec.route {
        _ if spec.name == WEB_FETCH && spec.mode == Mode::Client => {
            "with --agent claude".to_owned()
        }
        _ if spec.mode == Mode::Client => "with --agent claude or codex".to_owned(),
        Route::Hosted(party) => {
            let key = spec.variables.iter().find(|name| name.ends_with("_KEY"));
            let state = |name| if std::env::var_os(name).is_some() { "set" } else { "not set" };
            let key = key.map(|name| format!("; {name} is {}", state(name)));
            format!("hosted by {party}, not contacted{}", key.unwrap_or_default())
        }
        _ if spec.format == Format::Reader && spec.needs.is_empty() => reader_details(),
        _ if spec.needs.is_empty() => "built in".to_owned(),
        _ => MethodRecord::of(spec).await.programs(),
    };
    (&spec.name, "ready", details)
}

fn reader_details() -> String {
    let scripts = if CHROMIUM.find().is_ok() {
        "renders with Chromium"
    } else {
        "no Chromium to render with"
    };
    let ranker =
        if ranker::is_installed() { "has its ranker" } else { "no ranker (agent-bench ranker)" };
    format!("built in; {scripts}; {ranker}")
}

async fn agent(kind: AgentKind) -> Finding<'static> {
    let found = async {
        let Some(driver) = kind.driver(None)? else { return Ok(None) };
        anyhow::Ok(Some((driver.version().await?, driver.login().await)))
    };
    let (state, details) = match found.await {
        Ok(None) => ("ready", "built in; needs no model".to_owned()),
        Ok(Some((version, login))) => {
            let version = version.unwrap_or_else(|| "unknown version".into());
            match login {
                Ok(how) => ("ready", format!("{version}; {how}")),
                Err(error) => ("logged out", format!("{version}; {error:#}")),
            }
        }
        Err(error) => ("missing", format!("{error:#}")),
    };
    (kind.name(), state, details)
}
