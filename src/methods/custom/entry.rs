//! One `[methods.NAME]` table, checked and made into a [`Spec`].

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, Result, anyhow, bail, ensure};
use regex::{Captures, Regex};
use reqwest::header::{HeaderMap, HeaderName};
use serde::Deserialize;
use serde_json::Value;

use super::{command, http, keep, mcp};
use crate::config;
use crate::files::read_text;
use crate::methods::hosted::setting;
use crate::methods::{Controls, Failure, Method, Need, Route, Setup, Spec, Work};
use crate::net::{address, is_private_host};
use crate::notation::Format;
use crate::sys::{Command, Program};
use crate::text::redact;

pub(super) const URL: &str = "{url}";
const KEYS: &[&str] = &[
    "command",
    "http",
    "mcp",
    "skill",
    "description",
    "format",
    "own_model",
    "env",
    "install",
    "headers",
    "body",
    "pointer",
    "status_pointer",
    "open",
    "then",
];

static SECRET_FLAG: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?i)((?:key|token|secret|password|bearer)[ =])\S+").unwrap());
static VARIABLE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\$\{(\w+)\}").unwrap());

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct MethodTable {
    /// A program that is given `{url}`, or else the page's HTML on stdin.
    command: Option<Words>,
    /// The address of a service, in which `{url}` stands for the page's.
    pub(super) http: Option<String>,
    /// An MCP server: a command, or the URL of a streamable HTTP one.
    mcp: Option<Words>,
    /// A skill's file, or its text.
    skill: Option<String>,
    description: Option<String>,
    format: Option<Format>,
    /// The tool calls a model of its own.
    #[serde(default, deserialize_with = "config::flag")]
    pub(super) own_model: bool,
    /// The environment variables that the program is given.
    #[serde(default, deserialize_with = "config::list")]
    #[schemars(with = "config::OneOrMore<String>")]
    env: Vec<String>,
    /// The command that installs the program.
    install: Option<String>,
    /// `${NAME}` stands for an environment variable.
    #[serde(default)]
    headers: BTreeMap<String, String>,
    /// Posted as JSON.
    pub(super) body: Option<Value>,
    /// Where in a JSON answer the page's text is.
    pub(super) pointer: Option<String>,
    /// Where in a JSON answer the page's HTTP status is.
    pub(super) status_pointer: Option<String>,
    /// The MCP tool that takes `url` [default: the first that does].
    pub(super) open: Option<String>,
    /// An MCP tool that is called after `open`, for a server whose `open` gives no content.
    pub(super) then: Option<String>,
}

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(untagged, expecting = "expected a command, as a text or a list of texts")]
enum Words {
    Line(String),
    List(Vec<String>),
}

/// An entry, ready to run.
pub(crate) struct Custom {
    pub name: &'static str,
    pub entry: MethodTable,
    pub description: String,
    /// The program and its arguments, unless the method is a service.
    launch: Option<(&'static Program, Vec<String>)>,
    /// The address of the service, if it is one.
    pub service: Option<String>,
    /// The configuration's folder, where programs run.
    folder: PathBuf,
}

impl Custom {
    pub(super) fn parse(name: String, value: Value, folder: &Path) -> Result<&'static Self> {
        let entry: MethodTable = config::record(value, KEYS)?;
        let (words, service) = match (&entry.command, &entry.http, &entry.mcp) {
            (None, None, Some(Words::Line(url)))
                if url.starts_with("http://") || url.starts_with("https://") =>
            {
                (None, Some(url))
            }
            (Some(words), None, None) | (None, None, Some(words)) => (Some(words), None),
            (None, Some(url), None) => (None, Some(url)),
            _ => bail!("give one of `command`, `http` and `mcp`"),
        };
        if let Some(url) = service {
            address::parse(&VARIABLE.replace_all(url, "x"))?;
        }
        let told = |url: &String| {
            url.contains(URL)
                || entry.body.as_ref().is_some_and(|body| body.to_string().contains(URL))
        };
        ensure!(
            entry.http.as_ref().is_none_or(told),
            "neither `http` nor `body` has {URL}, so the service would not learn the page"
        );
        for pointer in entry.pointer.iter().chain(&entry.status_pointer) {
            ensure!(
                pointer.starts_with('/'),
                "`{pointer}` is not a JSON pointer, such as /data/text"
            );
        }
        let launch = words
            .map(|words| launch(&name, words, entry.install.as_deref(), folder))
            .transpose()?;
        let description =
            entry.description.clone().unwrap_or_else(|| format!("Open a web page with {name}."));
        Ok(keep(Self {
            name: name.leak(),
            description,
            launch,
            service: service.cloned(),
            folder: folder.to_owned(),
            entry,
        }))
    }

    pub(super) fn spec(&'static self) -> Result<Spec> {
        let entry = &self.entry;
        let templates = self
            .service
            .iter()
            .chain(entry.headers.values())
            .cloned()
            .chain(entry.body.as_ref().map(Value::to_string));
        let templates = templates.collect::<Vec<_>>().join(" ").leak();
        let keys = VARIABLE.captures_iter(templates).filter_map(|found| found.get(1));
        let keys = keys.map(|variable| Need::Key {
            api: "service",
            version: "as configured",
            variable: variable.as_str(),
        });
        let needs = self.launch.iter().map(|(program, _)| Need::OwnProgram(program)).chain(keys);
        let service = self
            .service
            .as_deref()
            .map(|url| address::parse(&VARIABLE.replace_all(url, "x")))
            .transpose()?;
        let words = self.launch.iter().flat_map(|(program, args)| {
            [program.name().rsplit('/').next().unwrap_or_default()]
                .into_iter()
                .chain(args.iter().map(String::as_str))
        });
        let open: &str = format!("{}_open", self.name.replace('-', "_")).leak();
        let skill = match entry.skill.as_deref().map(str::trim) {
            Some(text) if text.contains(' ') && !text.ends_with(".md") => text.to_owned(),
            Some(file) => {
                read_text(&self.folder.join(file)).context("skill")?.replace("\r\n", "\n")
            }
            None => String::new(),
        };
        let start = move |setup: Setup| -> Box<dyn Method> {
            match (&entry.command, &entry.http) {
                (Some(_), _) => {
                    Box::new(command::CustomCommand { custom: self, tool: open, setup })
                }
                (_, Some(_)) => Box::new(http::CustomService { custom: self, tool: open, setup }),
                _ => Box::new(mcp::CustomServer::new(self, open, setup)),
            }
        };
        // An MCP server passes on all of its tools, which may well click and type.
        let is_server = entry.mcp.is_some();
        Ok(Spec {
            name: self.name,
            aliases: &[],
            invocation: match &service {
                Some(url) => url.origin().ascii_serialization().leak(),
                None => {
                    let line = redact(&words.collect::<Vec<_>>().join(" "));
                    SECRET_FLAG.replace_all(&line, "${1}REDACTED").into_owned().leak()
                }
            },
            departures: "those of the user's own configuration",
            route: match service {
                Some(url) if is_private_host(&url) => Route::Own,
                Some(url) => Route::Hosted(url.host_str().unwrap_or_default().to_owned().leak()),
                None => Route::Proxied,
            },
            needs: needs
                .chain(is_server.then_some(Need::OwnServer(self)))
                .collect::<Vec<_>>()
                .leak(),
            variables: entry.env.iter().map(String::as_str).collect::<Vec<_>>().leak(),
            format: entry.format.unwrap_or(Format::Any),
            images: None,
            controls: Controls::open(open).doing(if is_server {
                Work::Forms
            } else {
                Work::Reading
            }),
            skill: Some(&*skill.leak()).filter(|skill| !skill.is_empty()),
            start: keep(start),
        })
    }

    pub(super) fn takes_url(&self) -> bool {
        self.launch.iter().flat_map(|(_, args)| args).any(|arg| arg.contains(URL))
    }

    /// The program with its arguments, its own variables, and the proxy that it should use.
    pub(super) fn command(&self, url: &str, proxy: Option<&str>) -> Result<Command, Failure> {
        let (program, args) = self.launch.as_ref().expect("only a method with a program runs one");
        let command = program
            .find()?
            .scrubbed()
            .dir(&self.folder)
            .args(args.iter().map(|arg| arg.replace(URL, url)));
        let own = self.entry.env.iter().filter_map(|name| Some((name.as_str(), setting(name)?)));
        let names =
            ["http_proxy", "https_proxy", "all_proxy", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"];
        let proxies =
            proxy.into_iter().flat_map(|proxy| names.map(|name| (name, proxy.to_owned())));
        Ok(own.chain(proxies).fold(command, |command, (name, value)| command.env(name, value)))
    }

    pub(super) fn headers(&self) -> Result<HeaderMap, Failure> {
        let header = |(name, value): (&String, &String)| {
            let bad = || Failure::error(format!("the header {name} is malformed"));
            Ok((
                name.parse::<HeaderName>().map_err(|_| bad())?,
                expand(value)?.parse().map_err(|_| bad())?,
            ))
        };
        self.entry.headers.iter().map(header).collect()
    }
}

/// Fills in `${NAME}` from the environment.
pub(super) fn expand(template: &str) -> Result<String, Failure> {
    if let Some(unset) = VARIABLE.captures_iter(template).find(|found| setting(&found[1]).is_none())
    {
        return Err(Failure::error(format!("{} is not set", &unset[1])));
    }
    Ok(VARIABLE
        .replace_all(template, |found: &Captures| setting(&found[1]).unwrap_or_default())
        .into_owned())
}

fn launch(
    name: &str,
    words: &Words,
    install: Option<&str>,
    folder: &Path,
) -> Result<(&'static Program, Vec<String>)> {
    let mut words = match words {
        Words::Line(line) => {
            shlex::split(line).ok_or_else(|| anyhow!("a quote in the command is not closed"))?
        }
        Words::List(list) => list.clone(),
    };
    ensure!(
        words.first().is_some_and(|program| !program.contains(URL)),
        "the command does not start with a program"
    );
    // A page can send a model to any URL, so a URL must never become part of a script.
    ensure!(
        !words.iter().any(|word| word.contains(URL) && word.contains(char::is_whitespace)),
        "{URL} must not be inside a script; make it an argument, as in: sh -c 'tool \"$1\"' sh {URL}"
    );
    let program = words.remove(0);
    let program =
        if program.contains('/') { folder.join(program).display().to_string() } else { program };
    let program = Program {
        install: install
            .map_or_else(|| format!("the installer of {program}"), str::to_owned)
            .leak(),
        names: vec![&*program.leak()].leak(),
        variable: format!("{}_BIN", name.to_uppercase().replace('-', "_")).leak(),
    };
    Ok((keep(program), words))
}
