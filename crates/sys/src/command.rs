//! Running another program: its arguments and environment, and collecting what it prints.

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::PathBuf;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};

use super::{Child, os};

/// What a wrapped tool may see of our environment. Keys and proxy settings are left out.
const HARMLESS: &[&str] = &[
    "PATH",
    "HOME",
    "USER",
    "LOGNAME",
    "LANG",
    "LANGUAGE",
    "LC_ALL",
    "LC_CTYPE",
    "TZ",
    "LD_LIBRARY_PATH",
    "NODE_PATH",
    "NODE_EXTRA_CA_CERTS",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "CURL_CA_BUNDLE",
    "FONTCONFIG_PATH",
    "PYENV_ROOT",
    "PYENV_VERSION",
    "VIRTUAL_ENV",
    "SYSTEMROOT",
    "AGENT_BENCH_NO_SUBREAPER",
];

/// For the tools that report home even when they are only asked for their version. ONNX Runtime is
/// within markitdown.
const NO_TELEMETRY: [(&str, &str); 2] =
    [("LIGHTPANDA_DISABLE_TELEMETRY", "true"), ("ORT_DISABLE_TELEMETRY", "1")];

/// How long to keep reading after exit, in case a daemon inherited the pipes and holds them open.
const DRAIN: Duration = Duration::from_millis(200);

/// A command whose processes never outlive us. It inherits our environment unless `scrubbed`.
#[derive(Debug, Clone)]
pub struct Command {
    argv: Vec<OsString>,
    env: Vec<(OsString, Option<OsString>)>,
    scrubbed: bool,
    dir: Option<PathBuf>,
}

impl Command {
    pub fn new(argv: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        let argv = argv.into_iter().map(Into::into).collect();
        Self { argv, env: Vec::new(), scrubbed: false, dir: None }
    }

    /// Our own binary.
    pub fn own() -> io::Result<Self> {
        Ok(Self::new([os::own_executable()?]))
    }

    pub fn argv(&self) -> &[OsString] {
        &self.argv
    }

    pub fn arg(self, arg: impl AsRef<OsStr>) -> Self {
        self.args([arg])
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.argv.extend(args.into_iter().map(|arg| arg.as_ref().to_owned()));
        self
    }

    pub fn env(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.env.push((name.as_ref().to_owned(), Some(value.as_ref().to_owned())));
        self
    }

    pub fn env_remove(mut self, name: impl AsRef<OsStr>) -> Self {
        self.env.push((name.as_ref().to_owned(), None));
        self
    }

    /// Passes on only the variables in [`HARMLESS`] and those set with `env`.
    pub fn scrubbed(mut self) -> Self {
        self.scrubbed = true;
        self
    }

    pub fn dir(mut self, dir: impl Into<PathBuf>) -> Self {
        self.dir = Some(dir.into());
        self
    }

    /// Sets the working folder unless the command has one.
    pub fn or_dir(mut self, dir: impl Into<PathBuf>) -> Self {
        self.dir.get_or_insert_with(|| dir.into());
        self
    }

    /// Starts the command with all three streams piped.
    pub async fn spawn(&self) -> io::Result<(Child, Pipes)> {
        Child::spawn(self).await
    }

    /// Gives `process` this command's environment and folder, and pipes for its streams.
    pub(super) fn configure(&self, process: &mut tokio::process::Command) {
        if self.scrubbed {
            let kept = HARMLESS.iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
            process.env_clear().envs(kept).envs(NO_TELEMETRY);
        }
        for (name, value) in &self.env {
            match value {
                Some(value) => process.env(name, value),
                None => process.env_remove(name),
            };
        }
        if let Some(dir) = &self.dir {
            process.current_dir(dir);
        }
        process.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    }

    /// Runs the command to its end with `input` on stdin. More than `cap` bytes on either output
    /// stream fail with `FileTooLarge`. For a deadline, drop the future.
    pub async fn output(&self, input: &[u8], cap: usize) -> io::Result<Output> {
        let (mut child, mut pipes) = self.spawn().await?;
        let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
        let status = {
            let feed = async {
                // A program may exit without reading its input; its status tells the rest.
                let _ = pipes.stdin.write_all(input).await;
                drop(pipes.stdin);
                Ok(())
            };
            let streams = async {
                tokio::try_join!(
                    feed,
                    read_capped(&mut pipes.stdout, &mut stdout, cap),
                    read_capped(&mut pipes.stderr, &mut stderr, cap),
                )
            };
            tokio::pin!(streams);
            tokio::select! {
                read = &mut streams => {
                    read?;
                    child.wait().await?
                }
                status = child.wait() => {
                    if let Ok(read) = tokio::time::timeout(DRAIN, streams).await {
                        read?;
                    }
                    status?
                }
            }
        };
        Ok(Output { status, stdout, stderr, child })
    }
}

async fn read_capped(
    stream: impl AsyncRead + Unpin,
    buffer: &mut Vec<u8>,
    cap: usize,
) -> io::Result<()> {
    stream.take(cap as u64 + 1).read_to_end(buffer).await?;
    if buffer.len() > cap { Err(io::ErrorKind::FileTooLarge.into()) } else { Ok(()) }
}

pub struct Pipes {
    pub stdin: ChildStdin,
    pub stdout: ChildStdout,
    pub stderr: ChildStderr,
}

impl Pipes {
    pub(super) fn take(process: &mut tokio::process::Child) -> Self {
        Self {
            stdin: process.stdin.take().expect("stdin is piped"),
            stdout: process.stdout.take().expect("stdout is piped"),
            stderr: process.stderr.take().expect("stderr is piped"),
        }
    }
}

pub struct Output {
    pub status: ExitStatus,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    /// Any daemon that the command left behind lives as long as this does.
    pub child: Child,
}

impl Output {
    /// "exit status: 1, no such file", for a command that failed.
    pub fn failure(&self) -> String {
        let said = error_summary(&self.stderr).map(|said| format!(", {said}"));
        format!("{}{}", self.status, said.unwrap_or_default())
    }
}

/// Drains a stream, such as a child's stderr, and gives its [`error_summary`].
pub async fn stderr_summary(mut stream: impl AsyncRead + Unpin) -> Option<String> {
    const KEPT: usize = 8192;
    let mut tail = Vec::with_capacity(2 * KEPT);
    while stream.read_buf(&mut tail).await.is_ok_and(|read| read > 0) {
        tail.drain(..tail.len().saturating_sub(KEPT));
    }
    error_summary(&tail)
}

/// The line that best says what went wrong: the last that speaks of an error, or else the last.
pub fn error_summary(stderr: &[u8]) -> Option<String> {
    let stderr = String::from_utf8_lossy(stderr);
    let lines = || stderr.lines().map(str::trim).filter(|line| !line.is_empty());
    let line =
        lines().rfind(|line| line.to_lowercase().contains("error")).or_else(|| lines().next_back());
    line.map(|line| format!("{line:.300}"))
}
