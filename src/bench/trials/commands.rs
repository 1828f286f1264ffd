//! A task's own commands: `prepare`, `serve`, and the `check` that grades a trial.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;
use regex::regex;
use tokio::io::AsyncReadExt;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::task::Task;
use crate::agents::setup::{outside, without_keys};
use base::config::Words;
use results::trials::Grade;
use sys::{Child, Command, Signal, error_summary};

/// Stands for the folder of the task file.
const HERE: &str = "{here}";
const ANSWER: &str = "AGENT_BENCH_ANSWER";
/// Linux takes no variable of more than 128 KiB.
const LONGEST_ANSWER: usize = 120_000;
/// So much of the end of a command's output is kept.
const MOST_OUTPUT: usize = 1 << 20;
/// How long to read on after the exit, in case a daemon holds the pipe open.
const DRAIN: Duration = Duration::from_millis(200);

/// A command at work.
pub(super) struct Running {
    child: Child,
    /// The end of both its streams, and when it last printed.
    output: Arc<Mutex<(Vec<u8>, Instant)>>,
    /// Fires at the end of that output.
    closed: CancellationToken,
}

/// How a command ended.
pub(super) struct Ran {
    /// `None` if it passed its deadline.
    status: Option<ExitStatus>,
    deadline: Duration,
    /// Both streams.
    pub output: Vec<u8>,
}

impl Task {
    /// Runs `prepare` in a copy of the folder. It may install things, so it has the user's keys.
    pub(super) async fn run_prepare(&self, copy: &Path, deadline: Duration) -> Result<()> {
        let Some(words) = &self.prepare else { return Ok(()) };
        let ran = self.run(words, copy, outside(self.original.as_deref()), deadline).await?;
        ensure!(ran.code() == Some(0), "`prepare` {}", ran.ending());
        Ok(())
    }

    /// Runs `check`, if there is one. It runs what the agent wrote, so it has no keys.
    pub(super) async fn run_check(
        &self,
        copy: Option<&Path>,
        answer: &str,
        deadline: Duration,
    ) -> Result<Option<Ran>> {
        let Some(words) = &self.check else { return Ok(None) };
        let mut variables = without_keys(self.original.as_deref());
        let answer = answer[..answer.floor_char_boundary(LONGEST_ANSWER)].replace('\0', "");
        variables.insert(ANSWER.into(), answer);
        self.run(words, copy.unwrap_or(&self.here), variables, deadline).await.map(Some)
    }

    /// The files and folders that `check` and `serve` name by a full path or by `{here}`. One in a folder named
    /// `bin` is taken to be a program, which the agent may need too.
    pub(super) fn files_of_grading(&self) -> Vec<PathBuf> {
        let words = self.check.iter().chain(&self.serve).flat_map(Words::split).flatten();
        let path = |word: String| {
            let word = word.rsplit('=').next()?.trim_end_matches([';', ')']).split("::").next()?;
            let path = PathBuf::from(word.replace(HERE, &self.here.to_string_lossy()));
            let is_program = path.parent().is_some_and(|folder| folder.ends_with("bin"));
            let is_own = path.is_absolute() && !is_program && (path.is_file() || path.is_dir());
            let is_system = ["/dev", "/etc", "/proc", "/usr"].iter().any(|it| path.starts_with(it));
            (is_own && (!is_system || path.starts_with(&self.here))).then_some(path)
        };
        words.filter_map(path).collect()
    }

    async fn run(
        &self,
        words: &Words,
        folder: &Path,
        variables: BTreeMap<String, String>,
        deadline: Duration,
    ) -> Result<Ran> {
        let mut process = self.spawn(words, folder, variables).await?;
        let status = timeout(deadline, process.wait()).await.ok().transpose()?;
        Ok(Ran { status, deadline, output: process.kill().await })
    }

    pub(super) async fn spawn(
        &self,
        words: &Words,
        folder: &Path,
        mut variables: BTreeMap<String, String>,
    ) -> Result<Running> {
        let here = self.here.to_string_lossy();
        // A shell joins the two streams, and says so itself if there is no such program.
        let shell = Command::new(["/bin/sh", "-c"]);
        let command = match words {
            Words::Line(line) => shell.arg(format!(
                "exec 2>&1\n{}",
                self.with_port(line).replace(HERE, &shlex::try_quote(&here)?)
            )),
            Words::List(list) => shell
                .args(["exec \"$@\" 2>&1", "sh"])
                .args(list.iter().map(|it| self.with_port(it).replace(HERE, &here))),
        };
        // Python would leave its caches beside a script that lies in the user's folder.
        variables.insert("PYTHONDONTWRITEBYTECODE".into(), "1".into());
        // And it would hold back what it prints, to be lost when it is killed.
        variables.insert("PYTHONUNBUFFERED".into(), "1".into());
        variables
            .extend(self.temporary.iter().map(|it| ("TMPDIR".into(), it.display().to_string())));
        let bare = std::env::vars_os().fold(command, |it, (name, _)| it.env_remove(name));
        let command =
            variables.iter().fold(bare, |it, (name, value)| it.env(name, value)).dir(folder);
        let (child, pipes) = command.spawn().await.context("cannot start a shell")?;
        let (mut stdout, output) =
            (pipes.stdout, Arc::new(Mutex::new((Vec::new(), Instant::now()))));
        let (kept, closed) = (output.clone(), CancellationToken::new());
        let at_end = closed.clone().drop_guard();
        tokio::spawn(async move {
            let _at_end = at_end;
            let mut chunk = vec![0; 1 << 16];
            while let Ok(count @ 1..) = stdout.read(&mut chunk).await {
                let (bytes, printed) = &mut *kept.lock();
                bytes.extend(&chunk[..count]);
                *printed = Instant::now();
                if bytes.len() > 2 * MOST_OUTPUT {
                    bytes.drain(..bytes.len() - MOST_OUTPUT);
                }
            }
        });
        Ok(Running { child, output, closed })
    }
}

impl Running {
    /// Cancel-safe.
    pub(super) async fn wait(&mut self) -> std::io::Result<ExitStatus> {
        self.child.wait().await
    }

    pub(super) fn silence(&self) -> Duration {
        self.output.lock().1.elapsed()
    }

    /// A shell ends before the program that it started, so this waits for their output to close.
    pub(super) async fn terminate(&mut self, grace: Duration) {
        self.child.signal_group(Signal::Terminate).await;
        let _ = timeout(grace, self.closed.cancelled()).await;
    }

    /// Ends all that it started, and gives its output.
    pub(super) async fn kill(self) -> Vec<u8> {
        self.child.kill().await;
        let _ = timeout(DRAIN, self.closed.cancelled()).await;
        std::mem::take(&mut self.output.lock().0)
    }
}

impl Ran {
    pub(super) fn code(&self) -> Option<i32> {
        self.status?.code()
    }

    /// Of a check, with its reason. A crash is the agent's fault if the check ran what it wrote.
    pub(super) fn grade(&self, ran_agents_work: bool) -> (Grade, Option<String>) {
        let reason = format!("the check {}", self.ending());
        match self.code() {
            Some(0) => (Grade::Correct, None),
            Some(1) if ran_agents_work || !self.crashed() => (Grade::Wrong, Some(reason)),
            _ => (Grade::Invalid, Some(reason)),
        }
    }

    /// Python and Node exit with 1 on any error that is not caught, so only their output tells a
    /// crash from a failed assertion.
    fn crashed(&self) -> bool {
        let output = String::from_utf8_lossy(&self.output);
        regex!(r#"(?m)^  File ".*", line \d|^Node\.js v\d"#).is_match(&output)
            && !output.contains("AssertionError")
    }

    /// "exited with 2: no such file".
    pub(super) fn ending(&self) -> String {
        let said = error_summary(&self.output).map(|said| format!(": {said}")).unwrap_or_default();
        match (self.status, self.code()) {
            (None, _) => {
                format!("did not end within {} s (--timeout)", self.deadline.as_secs_f64())
            }
            (_, Some(code)) => format!("exited with {code}{said}"),
            (Some(status), None) => format!("was ended by {status}{said}"),
        }
    }
}
