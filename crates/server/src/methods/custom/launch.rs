//! The command line of a user's method.

use std::path::Path;

use anyhow::{Result, ensure};

use super::entry::URL;
use crate::methods::Failure;
use base::config::Words;
use base::text::redact_command;
use sys::{Command, Program};

#[derive(Clone)]
pub struct Launch {
    pub program: String,
    pub(super) args: Vec<String>,
    /// The variable that overrides `program`.
    pub variable: String,
    install: String,
}

impl Launch {
    /// A program with a slash in it is looked for from `folder`.
    pub(super) fn parse(
        method: &str,
        words: &Words,
        install: Option<&str>,
        folder: &Path,
    ) -> Result<Self> {
        let mut args = words.split()?;
        ensure!(
            args.first().is_some_and(|program| !program.contains(URL)),
            "the command does not start with a program"
        );
        // A page can send a model to any URL, so a URL must never become part of a script.
        ensure!(
            !args.iter().any(|word| word.contains(URL) && word.contains(char::is_whitespace)),
            "{URL} must not be inside a script; make it an argument, as in: sh -c 'tool \"$1\"' sh {URL}"
        );
        let program = args.remove(0);
        let program = if program.contains('/') {
            folder.join(program).display().to_string()
        } else {
            program
        };
        Ok(Self {
            variable: format!("{}_BIN", method.to_uppercase().replace('-', "_")),
            install: install.map_or_else(|| format!("the installer of {program}"), str::to_owned),
            program,
            args,
        })
    }

    pub fn find(&self) -> Result<Command, Failure> {
        let Self { program, variable, install, .. } = self;
        Ok(Program { names: &[program], variable, install }.find()?)
    }

    /// The command as a report shows it: without its folder and its secrets.
    pub(super) fn invocation(&self) -> String {
        let name = self.program.rsplit('/').next().unwrap_or_default();
        [vec![name.to_owned()], redact_command(&self.args)].concat().join(" ")
    }
}
