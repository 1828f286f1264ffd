//! What the tests share: a throwaway home, a web server on loopback, and a bare MCP client.

#![allow(dead_code, reason = "each test target uses a part of this")]

pub mod archives;
pub mod http;
mod mcp;
pub mod members;
pub mod readers;
pub mod results;
mod site;
pub mod tls;
pub mod walls;
pub mod web;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

pub use mcp::{Mcp, Reply};
#[allow(unused_imports, reason = "each test target uses a part of this")]
pub use site::Site;
pub use web::Web;

/// The files in `docs/schemas`.
pub const SCHEMAS: &[&str] = &[
    "agent-tasks",
    "page-tasks",
    "config",
    "ledger",
    "trials",
    "views",
    "scenario",
    "steps",
    "call-tasks",
    "calls",
    "setups",
    "export",
];

/// A user's machine: an empty home that is also the working folder, and no settings of ours.
pub struct Home {
    folder: TempDir,
    variables: Vec<(String, String)>,
}

impl Home {
    /// With the peers that are on PATH or named in `*_BIN`.
    pub fn new() -> Self {
        let variables =
            std::env::vars().filter(|(name, _)| name == "PATH" || name.ends_with("_BIN")).collect();
        let home = Self { folder: tempfile::tempdir_in("/tmp").unwrap(), variables };
        std::fs::create_dir(home.path("tmp")).unwrap();
        home
    }

    /// With no program installed.
    pub fn bare() -> Self {
        Self { variables: vec![("PATH".into(), "/nonexistent".into())], ..Self::new() }
    }

    pub fn with(mut self, name: &str, value: impl Into<String>) -> Self {
        self.variables.push((name.into(), value.into()));
        self
    }

    /// Puts a shell script from `tests/stand-ins` in a program's place.
    pub fn with_stand_in(self, variable: &str, script: &str) -> Self {
        let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stand-ins").join(script);
        self.with("PATH", "/usr/bin:/bin").with(variable, format!("sh '{}'", script.display()))
    }

    /// Trusts the authority of [`Web::secure`], as a user trusts a company's.
    pub fn trusting_the_tests(self) -> Self {
        self.write("company.pem", tls::authority());
        let file = self.path("company.pem").display().to_string();
        self.with("SSL_CERT_FILE", file)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    /// Puts another program in our place in a client's settings, which name us by our real path.
    pub fn swap_our_binary(&self, settings: &str, other: &str) {
        let ours = std::fs::canonicalize(env!("CARGO_BIN_EXE_agent-bench")).unwrap();
        let (text, ours) = (self.read(settings), ours.to_str().unwrap());
        assert!(text.contains(ours), "{text}");
        self.write(settings, text.replace(ours, other));
    }

    pub fn lines(&self, name: &str) -> Vec<Value> {
        self.read(name).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// `agent-bench` with these arguments, split as a shell would.
    pub fn command(&self, arguments: &str) -> Command {
        self.program(env!("CARGO_BIN_EXE_agent-bench"), arguments)
    }

    /// Any program, with this home and nothing else of ours in its environment.
    pub fn program(&self, program: &str, arguments: &str) -> Command {
        let mut command = Command::new(program);
        command.args(shlex::split(arguments).unwrap()).current_dir(self.folder.path());
        command.env_clear().envs(self.variables.iter().cloned());
        command.env("HOME", self.folder.path()).env("TMPDIR", self.path("tmp"));
        command
    }

    /// Runs a command with this on its stdin.
    pub fn feed(&self, arguments: &str, input: &[u8]) -> Output {
        let mut command = self.command(arguments);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let (mut stdin, input) = (child.stdin.take().unwrap(), input.to_vec());
        std::thread::spawn(move || stdin.write_all(&input));
        child.wait_with_output().unwrap()
    }

    /// Runs a command that must succeed, and gives its stdout.
    pub fn succeed(&self, arguments: &str) -> String {
        let Output { status, stdout, stderr } = self.command(arguments).output().unwrap();
        assert!(status.success(), "{arguments}: {status}\n{}", String::from_utf8_lossy(&stderr));
        String::from_utf8(stdout).unwrap()
    }

    /// Runs a command that must fail, and gives its stderr.
    pub fn fail(&self, arguments: &str) -> String {
        let Output { status, stderr, .. } = self.command(arguments).output().unwrap();
        assert!(matches!(status.code(), Some(1 | 2)), "{arguments}: {status}");
        String::from_utf8(stderr).unwrap()
    }

    /// Runs a benchmark that must end having measured nothing, and gives its report.
    pub fn measure_nothing(&self, arguments: &str) -> String {
        let output = self.command(arguments).output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr).contains("nothing was measured");
        assert!(said && output.status.code() == Some(1), "{arguments}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    /// Runs a command that must succeed, and gives its stderr.
    pub fn notes(&self, arguments: &str) -> String {
        let output = self.command(arguments).output().unwrap();
        assert!(output.status.success(), "{arguments}: {output:?}");
        String::from_utf8(output.stderr).unwrap()
    }

    /// A server with `ledger.jsonl` as its ledger, after the handshake.
    pub fn serve(&self, arguments: &str) -> Mcp {
        Mcp::start(self.command(&format!("serve --ledger ledger.jsonl {arguments}"))).initialized()
    }

    pub fn assert_no_file_holds(&self, folder: &str, secret: &str) {
        let files: Vec<_> =
            walkdir::WalkDir::new(self.path(folder)).into_iter().flatten().collect();
        assert!(files.len() > 1);
        for file in files {
            let content = String::from_utf8_lossy(&std::fs::read(file.path()).unwrap_or_default())
                .into_owned();
            assert!(
                !content.contains(secret) && !file.file_name().to_string_lossy().contains(secret),
                "{}",
                file.path().display()
            );
        }
    }

    /// The live processes that were started from this home: they work in it, or name it.
    pub fn processes(&self) -> Vec<String> {
        let home = self.folder.path().to_str().unwrap();
        if !cfg!(target_os = "linux") {
            let ps = Command::new("/bin/ps").args(["axeww", "-o", "command="]).output().unwrap();
            let rows = String::from_utf8_lossy(&ps.stdout);
            return rows.lines().filter(|row| row.contains(home)).map(Into::into).collect();
        }
        let ours = |entry: std::fs::DirEntry| {
            let read = |name| {
                Some(
                    String::from_utf8_lossy(&std::fs::read(entry.path().join(name)).ok()?)
                        .replace('\0', " "),
                )
            };
            let inside = std::fs::read_link(entry.path().join("cwd")).ok()?.starts_with(home);
            (inside || read("environ")?.contains(home)).then_some(read("cmdline")?)
        };
        std::fs::read_dir("/proc").unwrap().flatten().filter_map(ours).collect()
    }

    /// No process and no temporary file is left, five seconds from now at the latest.
    pub fn assert_nothing_left(&self) {
        let files = || {
            std::fs::read_dir(self.path("tmp"))
                .unwrap()
                .flatten()
                .map(|file| file.path())
                .collect::<Vec<_>>()
        };
        let clean = within(5, || self.processes().is_empty() && files().is_empty());
        assert!(clean, "left behind: {:#?} {:#?}", self.processes(), files());
    }
}

/// Whether something becomes true within so many seconds.
pub fn within(seconds: u64, mut done: impl FnMut() -> bool) -> bool {
    let deadline = Instant::now() + Duration::from_secs(seconds);
    while !done() {
        if Instant::now() > deadline {
            return false;
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    true
}

pub fn signal(child: &std::process::Child, signal: nix::sys::signal::Signal) {
    nix::sys::signal::kill(nix::unistd::Pid::from_raw(child.id() as i32), signal).unwrap();
}

pub fn o200k(text: &str) -> usize {
    tiktoken::get_encoding("o200k_base").unwrap().count(text)
}
