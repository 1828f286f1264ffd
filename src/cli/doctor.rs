//! `doctor`: what is installed and logged in.

use anyhow::Result;
use futures::StreamExt;
use futures::future::{join_all, try_join_all};
use itertools::Itertools;
use strum::VariantArray;

use super::{Exit, show};
use crate::attach::{ClientKind, Notes, OwnProgram, SettingsFile};
use crate::bench::try_out;
use base::method_names::WEB_FETCH;
use base::text::{Named, redact_command};
use net::LoginSources;
use reader::notation::Format;
use report::document::{Document, Table};
use results::trials::AgentKind;
use server::methods::browser::CHROMIUM;
use server::methods::{Failure, Mode, Need, Registry, Route, Spec, ranker};
use sys::require_unix;

/// A name, a state and the details.
type Finding<'a> = (&'a str, &'static str, String);

/// Show what is installed, logged in and attached
#[derive(clap::Args)]
#[command(after_help = "Example:\n  agent-bench doctor")]
pub(super) struct Args {
    /// Also test each local method on a blank page; this starts every browser
    #[arg(long)]
    thorough: bool,
}

pub(super) async fn run(args: Args, registry: &Registry) -> Result<Exit> {
    let specs = registry.all(Mode::Serve).chain(registry.all(Mode::Client));
    let methods = futures::stream::iter(specs).map(|spec| method(spec, args.thorough));
    // Browsers that all start at once might miss their deadlines.
    let methods = methods.buffered(if args.thorough { 2 } else { 32 }).collect();
    let (methods, agents) =
        tokio::join!(methods, join_all(AgentKind::VARIANTS.iter().map(|kind| agent(*kind))));
    let mut document = Document::new(format!("agent-bench {}", env!("CARGO_PKG_VERSION")));
    let clients =
        Vec::from_iter(ClientKind::VARIANTS.iter().map(|client| attachment(*client, registry)));
    for (subject, findings) in [("Method", methods), ("Agent", agents), ("Client", clients)] {
        let table = Table::of(&findings).text(subject, |f| f.0).text("State", |f| f.1);
        document.table(table.text("Details", |f| &f.2));
    }
    document.paragraph(format!("Ledger: {}", base::ledger::default_path()?.display()));
    show(&document)?;
    Ok(Exit::Done)
}

async fn method(spec: &Spec, thorough: bool) -> Finding<'_> {
    if spec.mode == Mode::Client
        && let Err(unsupported) = require_unix(&spec.name)
    {
        return (&spec.name, "missing", unsupported.to_string());
    }
    let missing: Vec<String> =
        spec.needs.iter().filter_map(|program| Some(program.find().err()?.to_string())).collect();
    if !missing.is_empty() {
        return (&spec.name, "missing", missing.join("; "));
    }
    let started = async |need: &Need| {
        let version = need.start().await?.unwrap_or_else(|| "of unknown version".into());
        Ok::<_, Failure>(format!("{} {version}", need.name()))
    };
    // A hosted server is not contacted.
    let local = spec.needs.iter().filter(|_| !matches!(spec.route, Route::Hosted(_)));
    let programs = match try_join_all(local.map(started)).await {
        Ok(programs) => programs.join(", "),
        Err(failure) => return (&spec.name, "broken", spec.secrets.hide(&failure.reason)),
    };
    // The version of `python3` says nothing of the script that a user's command gives it.
    let is_users_command = matches!(spec.needs[..], [Need::OwnProgram(_)]);
    if (thorough || is_users_command)
        && spec.route == Route::Proxied
        && let Err(error) = try_out(spec).await
    {
        let cause = spec.secrets.hide(&format!("it failed on a blank page on loopback: {error:#}"));
        return (&spec.name, "broken", cause);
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
        _ if spec.format == Format::Reader && spec.needs.is_empty() => reader_details().await,
        _ if spec.needs.is_empty() => "built in".to_owned(),
        _ => programs,
    };
    (&spec.name, "ready", details)
}

async fn reader_details() -> String {
    let scripts = match (CHROMIUM.find(), CHROMIUM.start().await) {
        (Err(_), _) => "no Chromium to render with".to_owned(),
        (_, Err(error)) => format!("cannot render: {error}"),
        (_, Ok(_)) => "renders with Chromium".to_owned(),
    };
    let ranker =
        if ranker::is_installed() { "has its ranker" } else { "no ranker (agent-bench ranker)" };
    format!("built in; {scripts}; {ranker}")
}

async fn agent(kind: AgentKind) -> Finding<'static> {
    let found = async {
        require_unix("`agent-bench run`")?;
        let Some(driver) = crate::agents::driver(kind, None)? else { return Ok(None) };
        anyhow::Ok(Some((driver.version().await, driver.login().await)))
    };
    let (state, details) = match found.await {
        Ok(None) => ("ready", "built in; needs no model".to_owned()),
        Ok(Some((Err(error), _))) => ("broken", format!("{error:#}")),
        Ok(Some((Ok(version), login))) => {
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

/// What `attach` has put in a client's settings.
fn attachment(client: ClientKind, registry: &Registry) -> Finding<'static> {
    let read = || {
        let paths = [client.settings()?].into_iter().chain(Notes::read(client)?.projects());
        paths.map(|path| SettingsFile::open(client, path)).collect::<Result<Vec<_>>>()
    };
    let files = match read() {
        Ok(files) => files,
        Err(error) => return (client.name(), "unreadable", format!("{error:#}")),
    };
    let entry = files[0].entry();
    let servers = files.iter().flat_map(SettingsFile::servers);
    let wrapped = Vec::from_iter(servers.filter(|server| server.is_wrapped()));
    let mut details = Vec::from_iter(entry.iter().map(|it| redact_command(&it.args).join(" ")));
    details.extend(wrapped.iter().map(|server| format!("wraps {}", server.name)));
    let programs = entry.iter().map(|it| it.program.as_str());
    let programs = Vec::from_iter(programs.chain(wrapped.iter().map(|it| it.program())).unique());
    let gone = programs.iter().find(|it| which::which(it).is_err());
    let is_outdated =
        OwnProgram::find().is_ok_and(|ours| programs.iter().any(|it| ours.has_outdated(it)));
    let again = format!("run `agent-bench attach {}` again, or with --remove", client.name());
    let expired = entry.as_ref().map(|entry| {
        let cookies = entry.values_of("--cookies").pop();
        let logins = LoginSources::from_flags(cookies, &entry.values_of("--header"))?;
        logins.over(&registry.logins).expiry_notice()
    });
    let expired = match expired.transpose() {
        Ok(expired) => expired.flatten(),
        Err(error) => {
            return (client.name(), "broken", format!("it cannot start: {error:#}; {again}"));
        }
    };
    let (state, fault) = match gone {
        _ if details.is_empty() => ("not attached", None),
        Some(program) => ("broken", Some(format!("{program} is gone: {again}"))),
        None if expired.is_some() => ("login expired", expired),
        None if entry.as_ref().is_some_and(|entry| entry.is_required) => (
            "attached",
            Some(format!("Codex will not start if agent-bench is uninstalled: {again}")),
        ),
        None if is_outdated => (
            "attached",
            Some(format!(
                "it runs a copy of another build: run `agent-bench attach {}` again, with the same options",
                client.name()
            )),
        ),
        None => ("attached", None),
    };
    details.extend(fault.into_iter().chain([files[0].path.display().to_string()]));
    (client.name(), state, details.join("; "))
}
