//! Finding the outside programs that we run.

use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use regex::regex;

use super::{Command, Output, require_unix, scratch};

#[derive(Debug, PartialEq)]
pub struct Program<'a> {
    /// The names to look for on PATH, the usual one first.
    pub names: &'a [&'a str],
    /// The variable that overrides the search. It may hold a command with arguments.
    pub variable: &'a str,
    pub install: &'a str,
}

/// The command that installs a program here: Homebrew's on macOS, and Debian's elsewhere.
pub const fn apt_or_brew(apt: &'static str, brew: &'static str) -> &'static str {
    if cfg!(target_os = "macos") { brew } else { apt }
}

/// Why a program or a setting cannot be used, and what to do about it.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Missing(pub(super) String);

impl<'a> Program<'a> {
    pub fn name(&self) -> &'a str {
        self.names[0]
    }

    pub fn find(&self) -> Result<Command, Missing> {
        let Self { names, variable, install } = self;
        require_unix(self.name())?;
        let missing = |advice| Missing(format!("{} is not installed: {advice}", self.name()));
        match setting(variable) {
            Some(setting) => parse(&setting).map(Command::new).ok_or_else(|| {
                missing(format!("{variable} is `{setting}`, which is no program; correct it, or unset it and run `{install}`"))
            }),
            None => {
                let path = names.iter().find_map(|name| which::which(name).ok());
                let command = path.and_then(|path| Some(Command::new([std::path::absolute(path).ok()?])));
                command.ok_or_else(|| missing(format!("run `{install}`, or set {variable}")))
            }
        }
    }

    /// Runs it with `--version`, and gives the number that it prints. Fails if it cannot do that.
    pub async fn start(&self) -> Result<Option<String>, Missing> {
        let output = self.ask_version().await?;
        if output.status.success() {
            Ok(version_in(&output))
        } else {
            Err(self.fails(output.failure()))
        }
    }

    /// As [`Self::start`], for a program that may be behind a launcher that does not know the flag.
    /// It fails only on a signal, or a status that a shell or the loader gives to what cannot run.
    pub async fn version(&self) -> Result<Option<String>, Missing> {
        let output = self.ask_version().await?;
        match output.status.code() {
            Some(0) => Ok(version_in(&output)),
            Some(126 | 127) | None => Err(self.fails(output.failure())),
            Some(_) => Ok(None),
        }
    }

    async fn ask_version(&self) -> Result<Output, Missing> {
        let flag = match self.name() {
            "w3m" | "links" => "-version",
            "lightpanda" => "version",
            _ => "--version",
        };
        let mut command = self.find()?.arg(flag).scrubbed();
        // links would make a folder for its settings in the user's home.
        let home = (self.name() == "links").then(scratch::folder).and_then(Result::ok);
        if let Some(home) = &home {
            command = command.env("HOME", home.path());
        }
        let output = tokio::time::timeout(Duration::from_secs(20), command.output(&[], 1 << 16));
        let output = output.await.map_err(|_| self.fails("no answer within 20 s"))?;
        output.map_err(|error| self.fails(error))
    }

    fn fails(&self, cause: impl std::fmt::Display) -> Missing {
        Missing(format!("{} was found, but fails when asked for its version: {cause}", self.name()))
    }
}

fn version_in(output: &Output) -> Option<String> {
    let text = String::from_utf8_lossy(&output.stdout);
    Some(regex!(r"\d+\.\d+[\w.+-]*").find(&text)?.as_str().to_owned())
}

/// Splits a setting as a shell would. Paths become absolute, since children run in other folders.
fn parse(setting: &str) -> Option<Vec<OsString>> {
    let words = if Path::new(setting).is_file() {
        vec![setting.to_owned()]
    } else {
        shlex::split(setting)?
    };
    let (program, args) = words.split_first()?;
    let program = std::path::absolute(which::which(program).ok()?).ok()?;
    let args = args.iter().map(|arg| match std::path::absolute(arg) {
        Ok(path) if path.is_file() => path.into(),
        _ => OsString::from(arg),
    });
    Some(std::iter::once(program.into()).chain(args).collect())
}

/// An environment variable, unless it is unset or blank.
pub fn setting(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.trim().is_empty())
}

fn variable() -> &'static regex::Regex {
    regex!(r"\$\{(\w+)\}")
}

/// The name in each `${NAME}` of a text.
pub fn variables_in(template: &str) -> impl Iterator<Item = &str> {
    variable().captures_iter(template).map(|found| found.extract::<1>().1[0])
}

/// Fills in each `${NAME}` from the environment.
pub fn expand(template: &str) -> Result<String, Missing> {
    if let Some(unset) = variables_in(template).find(|name| setting(name).is_none()) {
        return Err(Missing(format!("{unset} is not set")));
    }
    let value = |found: &regex::Captures| setting(&found[1]).unwrap_or_default();
    Ok(variable().replace_all(template, value).into_owned())
}
