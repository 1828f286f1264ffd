//! Finding the outside programs that we run.

use std::ffi::OsString;
use std::path::Path;
use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;

use super::Command;

#[derive(Debug, PartialEq)]
pub(crate) struct Program {
    /// The names to look for on PATH, the usual one first.
    pub names: &'static [&'static str],
    /// The variable that overrides the search. It may hold a command with arguments.
    pub variable: &'static str,
    pub install: &'static str,
}

/// Why a program cannot be run, and what to do about it.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Missing {
    #[error("{} is not installed: run `{}`, or set {}", .0.name(), .0.install, .0.variable)]
    NotOnPath(&'static Program),
    #[error("{} is not installed: {} is `{}`, which is no program; correct it, or unset it and run `{}`", .0.name(), .0.variable, .1, .0.install)]
    BadOverride(&'static Program, String),
}

impl Program {
    pub(crate) fn name(&self) -> &'static str {
        self.names[0]
    }

    pub(crate) fn find(&'static self) -> Result<Command, Missing> {
        let Some(setting) = std::env::var(self.variable).ok().filter(|s| !s.trim().is_empty())
        else {
            let path = self.names.iter().find_map(|name| which::which(name).ok());
            let path = path.and_then(|path| std::path::absolute(path).ok());
            return path.map(|path| Command::new([path])).ok_or(Missing::NotOnPath(self));
        };
        parse(&setting).map(Command::new).ok_or(Missing::BadOverride(self, setting))
    }

    /// The version number that `--version` prints, if it prints one.
    pub(crate) async fn version(&'static self) -> Option<String> {
        static NUMBER: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"\d+\.\d+[\w.+-]*").expect("a valid pattern"));
        let command = self.find().ok()?.arg("--version").scrubbed();
        let output = tokio::time::timeout(Duration::from_secs(20), command.output(&[], 1 << 16));
        let output = output.await.ok()?.ok().filter(|output| output.status.success())?;
        let text = String::from_utf8_lossy(&output.stdout);
        Some(NUMBER.find(&text)?.as_str().to_owned())
    }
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
