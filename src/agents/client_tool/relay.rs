//! Runs a program outside the client's sandbox, when the shell inside asks for it (`outside.sh`).
//!
//! The shell can write only to the folder of requests, and we only write to that of replies, so it
//! cannot lead us to write elsewhere through a link.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;
use url::Url;

use super::shell::quoted;
use crate::agents::workspace::Workspace;
use base::files::replace;
use server::methods::browser::BrowserEnv;
use server::methods::{Failure, Reply, Setup, UnsandboxedProgram, oc};
use sys::{Child, Output};

const POLL: Duration = Duration::from_millis(10);
const LONGEST_REQUEST: u64 = 1 << 20;
/// A browser shows the user's files under these.
const LOCAL_SCHEMES: [&str; 5] = ["file", "view-source", "filesystem", "chrome", "devtools"];

pub(super) struct Relay {
    pub requests: PathBuf,
    pub script: String,
    /// What oc said of the pages that it opened, since no proxy of ours sees them.
    reported_pages: Arc<Mutex<Vec<Reply>>>,
    _serving: AbortOnDropHandle<()>,
}

struct RelayedProgram {
    unsandboxed: UnsandboxedProgram,
    /// `None` for oc.
    browser: Option<Arc<BrowserEnv>>,
    setup: Setup,
    /// The trial's working folder, where the shell looks for the files that a reply names.
    working: PathBuf,
    oc_home: PathBuf,
    reported_pages: Arc<Mutex<Vec<Reply>>>,
    /// A browser's daemon is the descendant of some command, and lives as long as that is kept.
    commands: Vec<Child>,
}

impl Relay {
    pub(super) fn start(
        unsandboxed: UnsandboxedProgram,
        browser: Option<Arc<BrowserEnv>>,
        setup: &Setup,
        workspace: &Workspace,
    ) -> Result<Self> {
        let (requests, replies) = (workspace.folder("requests")?, workspace.folder("replies")?);
        let script = include_str!("outside.sh")
            .replace("@REQUESTS@", &quoted(&requests)?)
            .replace("@REPLIES@", &quoted(&replies)?);
        let reported_pages = Arc::<Mutex<_>>::default();
        let program = RelayedProgram {
            unsandboxed,
            browser,
            setup: setup.clone(),
            working: workspace.working(),
            oc_home: workspace.folder("oc")?,
            reported_pages: reported_pages.clone(),
            commands: Vec::new(),
        };
        let serving = tokio::spawn(program.serve(requests.clone(), replies));
        Ok(Self { requests, script, reported_pages, _serving: AbortOnDropHandle::new(serving) })
    }

    pub(super) fn take_told(&self) -> Vec<Reply> {
        std::mem::take(&mut self.reported_pages.lock())
    }
}

impl RelayedProgram {
    /// One command at a time: they share one page.
    async fn serve(mut self, requests: PathBuf, replies: PathBuf) {
        loop {
            let Some((name, arguments)) = next_request(&requests) else {
                tokio::time::sleep(POLL).await;
                continue;
            };
            let (stdout, stderr, status) = match self.run(&arguments).await {
                Ok(Output { status, stdout, stderr, child }) => {
                    self.commands.push(child);
                    (stdout, stderr, sys::exit_code(status))
                }
                Err(failure) => (Vec::new(), format!("{failure}\n").into_bytes(), 1),
            };
            let files =
                [("stdout", stdout), ("stderr", stderr), ("status", status.to_string().into())];
            for (kind, content) in files {
                if let Err(error) = replace(&replies.join(format!("{name}.{kind}")), &content) {
                    tracing::warn!("{error:#}");
                }
            }
        }
    }

    async fn run(&self, arguments: &[String]) -> Result<Output, Failure> {
        check(self.unsandboxed, arguments).map_err(Failure::refused)?;
        let command = match self.unsandboxed.browser.zip(self.browser.as_deref()) {
            Some((command, browser)) => command(browser, arguments)?,
            None => oc::command(&self.oc_home)?.args(arguments),
        };
        let (command, deadline) = (command.dir(&self.working), self.setup.deadline);
        let output = tokio::time::timeout(deadline, command.output(&[], self.setup.max_bytes));
        let late = |_| Failure::error(format!("timed out after {} s", deadline.as_secs()));
        let output = output.await.map_err(late)??;
        if self.browser.is_none() {
            self.reported_pages.lock().extend(oc::page_of(arguments, &output));
        }
        Ok(output)
    }
}

/// Takes a request out of the folder: its name, and the arguments.
fn next_request(requests: &Path) -> Option<(String, Vec<String>)> {
    std::fs::read_dir(requests).ok()?.flatten().find_map(|entry| {
        let name = entry.file_name().to_str()?.strip_suffix(".ready")?.to_owned();
        entry.metadata().ok().filter(|file| file.is_file() && file.len() <= LONGEST_REQUEST)?;
        let words = std::fs::read(entry.path()).ok()?;
        std::fs::remove_file(entry.path()).ok()?;
        Some((
            name,
            String::from_utf8_lossy(&words).split_terminator('\0').map(Into::into).collect(),
        ))
    })
}

/// Fails, in words for the model, unless the arguments only read or operate a page of the web.
fn check(
    UnsandboxedProgram { verbs, flags, .. }: UnsandboxedProgram,
    arguments: &[String],
) -> Result<(), String> {
    let is_among = |list: &str, word| list.split_whitespace().any(|it| it == word);
    let is_flag = |word: &&String| word.starts_with('-') && word.parse::<f64>().is_err();
    for flag in arguments.iter().filter(is_flag) {
        let name = flag.split('=').next().unwrap_or_default();
        if !is_among(flags, name) && name != "--help" {
            return Err(format!("{name} is not allowed here; these flags are: {flags}"));
        }
    }
    // A flag's value is no verb, so before the verb only the flags that take none may stand.
    let verb =
        arguments.iter().find(|word| !["--json", "--raw", "--help"].contains(&word.as_str()));
    if let Some(verb) = verb.filter(|verb| !is_among(verbs, verb)) {
        return Err(format!("{verb} is not allowed here; these commands are: {verbs}"));
    }
    let is_local =
        |word: &String| Url::parse(word).is_ok_and(|url| LOCAL_SCHEMES.contains(&url.scheme()));
    if arguments.iter().any(is_local) {
        Err("only http and https URLs are opened".into())
    } else {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_listed_commands_and_flags_pass_and_no_local_address() {
        let unsandboxed =
            UnsandboxedProgram { verbs: "open snapshot scroll", flags: "--json -d", browser: None };
        let passes = |line| check(unsandboxed, &shlex::split(line).unwrap()).is_ok();
        for line in ["open https://a.example/", "--json snapshot -d 3", "scroll -200", "--help", ""]
        {
            assert!(passes(line), "{line}");
        }
        for line in
            ["run-code x", "open a.example --profile=me", "-d open run-code", "open ' FILE:/x'"]
        {
            assert!(!passes(line), "{line}");
        }
    }
}
