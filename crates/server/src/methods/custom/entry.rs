//! One `[methods.NAME]` table, checked and made into a [`Spec`].

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use reqwest::header::{HeaderMap, HeaderName};
use serde::Deserialize;
use serde_json::{Value, json};

use super::command::CustomCommand;
use super::launch::Launch;
use super::mcp::CustomServer;
use crate::methods::{Failure, Need, Route, Spec, Work, own_tool};
use base::address::{self, is_private_host};
use base::config;
use base::config::Words;
use base::files::read_text;
use base::text::{Secrets, is_unspaced};
use reader::notation::Format;
use sys::{Command, expand, setting, variables_in};

pub(super) const URL: &str = "{url}";

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MethodTable {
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
    own_model: bool,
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

/// An entry, ready to run.
pub struct Custom {
    pub name: String,
    pub entry: MethodTable,
    pub description: String,
    /// The program and its arguments, unless the method is a service.
    launch: Option<Launch>,
    /// The address of the service, if it is one.
    pub service: Option<String>,
    /// The configuration's folder, where programs run.
    folder: PathBuf,
}

impl Custom {
    pub(super) fn parse(name: String, value: Value, folder: &Path) -> Result<Self> {
        let entry: MethodTable = config::record(value)?;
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

        let names_the_page = |url: &String| {
            url.contains(URL)
                || entry.body.as_ref().is_some_and(|body| body.to_string().contains(URL))
        };
        ensure!(
            entry.http.as_ref().is_none_or(names_the_page),
            "neither `http` nor `body` has {URL}, so the service would not learn the page"
        );
        for pointer in entry.pointer.iter().chain(&entry.status_pointer) {
            ensure!(
                pointer.starts_with('/'),
                "`{pointer}` is not a JSON pointer, such as /data/text"
            );
        }
        let launch = words
            .map(|words| Launch::parse(&name, words, entry.install.as_deref(), folder))
            .transpose()?;
        let description =
            entry.description.clone().unwrap_or_else(|| format!("Open a web page with {name}."));
        Ok(Self {
            name,
            description,
            launch,
            service: service.cloned(),
            folder: folder.to_owned(),
            entry,
        })
    }

    pub(super) fn spec(self: Arc<Self>) -> Result<Spec> {
        let (entry, custom) = (&self.entry, self.clone());
        let (name, format) = (&self.name, entry.format.unwrap_or(Format::Any));
        let spec = if entry.command.is_some() {
            Spec::new(name, format, move |setup| CustomCommand { custom: custom.clone(), setup })
        } else if entry.http.is_some() {
            let open = move |setup, url| super::http::open(custom.clone(), setup, url);
            Spec::opener(name, format, &self.description, open)
        } else {
            // An MCP server passes on all of its tools, which may well click and type.
            let start = move |setup| CustomServer::new(custom.clone(), setup);
            Spec { work: Work::Forms, ..Spec::new(name, format, start) }
        };
        let (invocation, route) = match &self.service {
            None => (self.launch.iter().map(Launch::invocation).collect(), Route::Proxied),
            Some(url) => {
                let url = variables_in(url)
                    .fold(url.clone(), |url, name| url.replace(&format!("${{{name}}}"), "x"));
                let url = address::parse(&url)?;
                let host = url.host_str().unwrap_or_default().to_owned();
                let route = if is_private_host(&url) { Route::Own } else { Route::Hosted(host) };
                (url.origin().ascii_serialization(), route)
            }
        };
        Ok(Spec {
            invocation,
            departures: "those of the user's own configuration",
            secrets: self.secrets()?,
            route,
            may_bypass_proxy: self.takes_url() || entry.mcp.is_some(),
            needs: self.needs(),
            variables: entry.env.clone(),
            own_model: entry.own_model,
            skill: Some(self.skill().context("skill")?).filter(|skill| !skill.is_empty()),
            ..spec
        })
    }

    /// The program, each variable that a request names, and the MCP server.
    fn needs(self: &Arc<Self>) -> Vec<Need> {
        let body = self.entry.body.as_ref().map(Value::to_string);
        let templates = self.service.iter().chain(self.entry.headers.values()).chain(&body);
        let keys = templates.flat_map(|template| variables_in(template)).map(|name| Need::Key {
            api: "service",
            version: "as configured",
            variable: name.to_owned(),
        });
        let server = self.entry.mcp.as_ref().map(|_| Need::OwnServer(self.clone()));
        self.launch.clone().map(Need::OwnProgram).into_iter().chain(keys).chain(server).collect()
    }

    fn secrets(&self) -> Result<Secrets> {
        let filled = |template: &String| expand(template).unwrap_or_default();
        let headers = self.entry.headers.iter().map(|(name, value)| (name, filled(value)));
        let request = json!({"url": self.service.as_ref().map(filled), "headers": BTreeMap::from_iter(headers)});
        Secrets::of(&request, self.launch.as_ref().map_or(&[], |launch| &launch.args))
    }

    fn skill(&self) -> Result<String> {
        let is_prose = |text: &str| {
            let has_words =
                text.is_empty() || text.contains(|c: char| c.is_whitespace() || is_unspaced(c));
            has_words && !self.folder.join(text).is_file()
        };
        Ok(match self.entry.skill.as_deref().map(str::trim) {
            Some(text) if is_prose(text) && !text.ends_with(".md") => text.to_owned(),
            Some(file) => read_text(&self.folder.join(file))?.replace("\r\n", "\n"),
            None => String::new(),
        })
    }

    /// Our name for the tool that opens a page, by which `pages` and the scripted agent call it.
    pub(super) fn open_tool(&self) -> String {
        own_tool(&self.name, "open")
    }

    pub(super) fn takes_url(&self) -> bool {
        self.launch.iter().flat_map(|launch| &launch.args).any(|arg| arg.contains(URL))
    }

    /// The program with its arguments, its own variables, and the proxy that it should use.
    pub(super) fn command(&self, url: &str, proxy: Option<&str>) -> Result<Command, Failure> {
        let launch = self.launch.as_ref().expect("only a method with a program runs one");
        let command = launch
            .find()?
            .scrubbed()
            .dir(&self.folder)
            .args(launch.args.iter().map(|arg| arg.replace(URL, url)));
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
            let name: HeaderName = name.parse().map_err(|_| bad())?;
            Ok((name, expand(value)?.parse().map_err(|_| bad())?))
        };
        self.entry.headers.iter().map(header).collect()
    }
}
