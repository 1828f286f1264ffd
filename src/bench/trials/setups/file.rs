//! The set-ups file.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use itertools::Itertools;
use regex::regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use toml::Spanned;
use walkdir::WalkDir;

use super::Setup;
use super::edits::{FileEdits, NewFile};
use crate::agents::setup::{ClientChange, Server};
use base::config::{self, Words};
use base::files::read_text;
use base::text::{Secrets, fingerprint, redact_command};
use server::methods::{Mode, Spec};
use server::wrap::Endpoint;
use sys::expand;

const SHORTEST_KEY: usize = 8;
/// A set-up's files are held in memory.
const MOST_BYTES: u64 = 100 << 20;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct SetupsFile {
    /// By name. The first is the baseline.
    #[schemars(with = "BTreeMap<String, SetupEntry>")]
    setups: BTreeMap<Spanned<String>, Value>,
}

/// The client with its usual tools, and this change. Paths are relative to the file.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct SetupEntry {
    /// For each path in the working copy, the file or folder to put there.
    #[schemars(with = "BTreeMap<String, String>")]
    files: BTreeMap<String, Value>,
    /// Paths to take out of the working copy.
    #[serde(deserialize_with = "config::list")]
    #[schemars(with = "config::OneOrMore<String>")]
    remove: Vec<String>,
    /// MCP servers to add, by name.
    #[schemars(with = "BTreeMap<String, ServerEntry>")]
    mcp: BTreeMap<String, Value>,
    /// Variables for the client and its shell.
    env: BTreeMap<String, Value>,
    /// The client's own settings, as in settings.json or config.toml.
    settings: Map<String, Value>,
    model: Option<String>,
    /// The built-in tools that it keeps.
    #[schemars(with = "Option<config::OneOrMore<String>>")]
    tools: Option<Value>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct ServerEntry {
    /// Starts a stdio server.
    command: Option<Words>,
    /// More words for the command.
    args: Vec<String>,
    env: BTreeMap<String, Value>,
    /// The address of a streamable HTTP server.
    url: Option<String>,
    headers: BTreeMap<String, String>,
}

/// The set-ups with these names, or all, and the names of all. Both are in the file's order.
pub(crate) fn load(path: &Path, wanted: &[&str]) -> Result<(Vec<Setup>, Vec<String>)> {
    let text = read_text(path)?;
    parse(&text, path.parent().unwrap_or(path), wanted).with_context(|| path.display().to_string())
}

fn parse(text: &str, folder: &Path, wanted: &[&str]) -> Result<(Vec<Setup>, Vec<String>)> {
    ensure!(!text.trim().is_empty(), "the file is empty; begin it with [setups.today]");
    let file: SetupsFile = toml::from_str(text).map_err(|error: toml::de::Error| {
        // Its own message would quote the line, which may hold a key.
        let line = error.span().map_or(1, |span| text[..span.start].matches('\n').count() + 1);
        anyhow!("line {line}: {}", error.message())
    })?;
    let entries = file.setups.into_iter().sorted_by_key(|(name, _)| name.span().start);
    let entries = Vec::from_iter(entries.map(|(name, entry)| (name.into_inner(), entry)));
    let names = Vec::from_iter(entries.iter().map(|(name, _)| name.clone()));
    ensure!(!names.is_empty(), "there are no set-ups; begin with [setups.today]");
    if let Some(name) = wanted.iter().find(|name| !names.iter().any(|it| it == *name)) {
        return Err(config::unknown("set-up", name, names.iter().map(String::as_str)));
    }
    let chosen = entries.into_iter().filter(|it| wanted.is_empty() || wanted.contains(&&*it.0));
    let setups = chosen.map(|(name, entry)| {
        setup(&name, entry, folder).with_context(|| format!("[setups.{name}]"))
    });
    Ok((setups.try_collect()?, names))
}

fn setup(name: &str, written: Value, folder: &Path) -> Result<Setup> {
    ensure!(
        regex!(r"^\w[\w.+-]*$").is_match(name),
        "a name may have only letters, digits and . _ + -"
    );
    let mut entry: SetupEntry = config::record(written)?;
    let mut edits = FileEdits {
        put: Vec::new(),
        removed: entry.remove.iter().map(|it| inside(it)).try_collect()?,
    };
    ensure!(
        edits.removed.iter().all(|it| it.parent().is_some()),
        "remove: name the files, and not the whole folder"
    );
    for (place, source) in &entry.files {
        let Some(source) = source.as_str() else {
            bail!(
                "files: write a name that has a dot in quotes, as in \"CLAUDE.md\" = \"short.md\""
            );
        };
        edits.put.extend(read_files(&folder.join(source.trim()), &inside(place)?)?);
    }
    let server = |(name, written): (&String, &Value)| {
        anyhow::Ok((
            name.clone(),
            server(name, written, folder).with_context(|| format!("mcp.{name}"))?,
        ))
    };
    // As a setting, it would lose to --model.
    let model = entry.settings.remove("model").and_then(|it| Some(it.as_str()?.to_owned()));
    entry.model = entry.model.or(model);
    let change = ClientChange {
        servers: entry.mcp.iter().map(server).try_collect()?,
        env: variables(&entry.env)?,
        settings: entry.settings.clone(),
        model: entry.model.clone(),
        tools: entry.tools.as_ref().map(config::list).transpose().context("tools")?,
    };
    Ok(Setup { spec: spec(name, &entry, &edits, &change)?, edits, change })
}

/// A path within the working copy.
fn inside(written: &str) -> Result<PathBuf> {
    let parts = Path::new(written.trim()).components().filter(|it| *it != Component::CurDir);
    let path = PathBuf::from_iter(parts);
    let is_plain = path.components().all(|part| matches!(part, Component::Normal(_)));
    let is_inside = is_plain && !path.starts_with("~") && !path.starts_with(".git");
    ensure!(is_inside, "`{written}` is not a path within the task's folder");
    Ok(path)
}

fn read_files(source: &Path, place: &Path) -> Result<Vec<NewFile>> {
    ensure!(source.exists(), "files: there is no {}", source.display());
    let entries = WalkDir::new(source).follow_links(true).sort_by_file_name().into_iter();
    let (mut files, mut bytes) = (Vec::new(), 0);
    for entry in entries.filter_entry(|entry| entry.file_name() != ".git") {
        let entry = entry?;
        if entry.file_type().is_file() {
            bytes += entry.metadata()?.len();
            ensure!(bytes <= MOST_BYTES, "files: {} has more than 100 MiB", source.display());
            let path = PathBuf::from_iter(
                place.components().chain(entry.path().strip_prefix(source)?.components()),
            );
            ensure!(path.parent().is_some(), "files: give {} a name in the copy", source.display());
            let (content, permissions) =
                (std::fs::read(entry.path())?, entry.path().metadata()?.permissions());
            files.push(NewFile { path, content, permissions });
        }
    }
    ensure!(!files.is_empty(), "files: {} is empty", source.display());
    Ok(files)
}

fn variables(written: &BTreeMap<String, Value>) -> Result<BTreeMap<String, String>> {
    let variable = |(name, value): (&String, &Value)| {
        ensure!(
            regex!(r"^[A-Za-z_][A-Za-z0-9_]*$").is_match(name),
            "env: `{name}` is no name for a variable"
        );
        let text = match value {
            Value::String(text) => expand(text).with_context(|| format!("env.{name}"))?,
            Value::Number(_) | Value::Bool(_) => value.to_string(),
            _ => bail!("env.{name}: expected a text or a number"),
        };
        Ok((name.clone(), text))
    };
    written.iter().map(variable).collect()
}

fn server(name: &str, written: &Value, folder: &Path) -> Result<Server> {
    ensure!(
        regex!("^[A-Za-z0-9][A-Za-z0-9_-]*$").is_match(name),
        "a name may have only letters, digits, _ and -"
    );
    let entry: ServerEntry = config::record(written.clone())?;
    let target = match (&entry.command, entry.url) {
        (Some(command), None) if entry.headers.is_empty() => {
            let words: Vec<String> =
                command.split()?.iter().chain(&entry.args).map(|it| expand(it)).try_collect()?;
            ensure!(!words.is_empty(), "the command is empty");
            // The server works in the copy, so `.` and other folders stay as they are.
            let located = |word: String| match folder.join(&word) {
                file if file.is_file() => file.display().to_string(),
                _ => word,
            };
            std::iter::once("--".into()).chain(words.into_iter().map(located)).collect()
        }
        (None, Some(url)) => {
            let headers =
                Vec::from_iter(entry.headers.iter().map(|(name, it)| format!("{name}: {it}")));
            Endpoint::new(&url, &headers)?;
            let headers = headers.into_iter().flat_map(|header| ["--header".into(), header]);
            ["--url".into(), url].into_iter().chain(headers).collect()
        }
        _ => bail!("give either a `command`, or a `url` with any `headers`"),
    };
    Ok(Server { target, env: variables(&entry.env)? })
}

/// The set-up as the runner and `run.json` know a method.
fn spec(name: &str, entry: &SetupEntry, edits: &FileEdits, change: &ClientChange) -> Result<Spec> {
    let words = change.servers.values().flat_map(|server| &server.target);
    let words: Vec<String> = words.map(|word| expand(word)).try_collect()?;
    let envs = change.servers.values().map(|server| &server.env).chain([&change.env]);
    // What was worth keeping out of the file is taken to be a key, whatever it is called.
    let written = serde_json::to_string(entry)?;
    let taken = sys::variables_in(&written).filter_map(sys::setting);
    let keys = taken.filter(|it| it.len() >= SHORTEST_KEY && !Path::new(it).exists());
    let keys = BTreeMap::from([("password", Vec::from_iter(keys))]);
    let secrets = Secrets::of(&(Vec::from_iter(envs), &change.settings, keys), &words)?;

    let listed = |what: &str, items: String| (!items.is_empty()).then(|| format!("{what} {items}"));
    let server = |(name, server): (&String, &Server)| {
        let short = |word: &String| match Path::new(word).file_name() {
            Some(name) if Path::new(word).is_file() => name.display().to_string(),
            _ => word.clone(),
        };
        format!("{name} ({})", redact_command(&server.target)[1..].iter().map(short).join(" "))
    };
    let parts = [
        listed("puts in", entry.files.keys().join(", ")),
        listed("removes", entry.remove.join(", ")),
        listed("adds the server", change.servers.iter().map(server).join(", ")),
        listed("sets", entry.env.keys().chain(entry.settings.keys()).join(", ")),
        listed("runs on", entry.model.iter().join("")),
        change.tools.as_ref().map(|tools| format!("keeps only the tools [{}]", tools.join(", "))),
    ];
    let invocation = parts.into_iter().flatten().reduce(|all, part| format!("{all}; {part}"));
    // A run cannot be resumed with another version of any of these.
    let programs = change.servers.values().flat_map(Server::programs).flat_map(std::fs::read);
    let contents = edits.put.iter().map(|file| fingerprint(&file.content));
    let version = contents.chain(programs.map(|it| fingerprint(&it))).join(" ") + &written;
    Ok(Spec {
        invocation: secrets.hide(&invocation.unwrap_or("changes nothing".into())),
        skill: Some(version),
        secrets,
        ..Spec::not_served(name, Mode::Client)
    })
}
