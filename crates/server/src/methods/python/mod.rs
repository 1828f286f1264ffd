//! Tools that are Python packages: run on `python3` where it has them, and else through `uv`.

mod script;

use std::process::Stdio;
use std::sync::OnceLock;

use super::Failure;
use crate::mcp::Connector;
use sys::{Command, Program, apt_or_brew, require_unix};

pub(super) use script::{PythonBrowser, PythonScript};

static PYTHON: Program = Program {
    names: &["python3"],
    variable: "PYTHON_BIN",
    install: apt_or_brew("apt install python3", "brew install python"),
};
static UV: Program = Program { names: &["uv"], variable: "UV_BIN", install: "pip install uv" };

pub struct Package {
    pub name: &'static str,
    /// The version that `uv` is asked for.
    pin: &'static str,
    /// The package's own command, which will do as well where it is found.
    command: Option<&'static Program<'static>>,
    /// That command is an MCP server, which tells its version only in the handshake.
    is_server: bool,
    /// The version that `python3` has.
    local: OnceLock<Option<String>>,
}

impl Package {
    pub(super) const fn new(
        name: &'static str,
        pin: &'static str,
        command: Option<&'static Program<'static>>,
    ) -> Self {
        Self { name, pin, command, is_server: false, local: OnceLock::new() }
    }

    pub(super) const fn of_a_server(mut self) -> Self {
        self.is_server = true;
        self
    }

    pub(super) fn find(&self) -> Result<(), Failure> {
        require_unix(self.name)?;
        if self.found_command().is_some() || UV.find().is_ok() || self.local().is_some() {
            return Ok(());
        }
        Err(self.missing())
    }

    pub(super) async fn version(&self) -> Option<String> {
        self.start().await.ok().flatten()
    }

    /// Gives its version, and fails if its command cannot start. The package is not imported.
    pub(super) async fn start(&self) -> Result<Option<String>, Failure> {
        match self.found_command() {
            Some(program) if self.is_server => {
                let server =
                    Connector::default().start(self.name, &program.find()?.scrubbed()).await?;
                Ok(server.server_version())
            }
            Some(program) => Ok(program.start().await?),
            None => {
                Ok(self.local().or_else(|| UV.find().ok().map(|_| self.pin)).map(str::to_owned))
            }
        }
    }

    pub(super) fn variables(&self) -> Vec<&'static str> {
        [&PYTHON, &UV].into_iter().chain(self.command).map(|program| program.variable).collect()
    }

    /// The package's command, or else its `module` on an interpreter that has it.
    pub(super) async fn command(&self, module: &str) -> Result<Command, Failure> {
        match self.found_command() {
            Some(program) => Ok(program.find()?),
            None => Ok(self.interpreter().await?.args(["-m", module])),
        }
    }

    /// An interpreter that has the package.
    pub(super) async fn interpreter(&self) -> Result<Command, Failure> {
        if self.local().is_some() {
            return Ok(PYTHON.find()?);
        }
        // uv needs the user's cache, index and proxy, and the tool must have none of them. So uv
        // only makes the environment, and names its interpreter.
        let uv = UV.find().map_err(|_| self.missing())?.dir("/");
        let uv = uv.args(["tool", "run", "--quiet", "--from", &self.requirement(), "python", "-c"]);
        let output = uv.arg("import sys; print(sys.executable)").output(&[], 1 << 20).await?;
        if !output.status.success() {
            return Err(Failure::exited("uv", &output));
        }
        Ok(Command::new([String::from_utf8_lossy(&output.stdout).trim()]))
    }

    fn found_command(&self) -> Option<&'static Program<'static>> {
        self.command.filter(|program| program.find().is_ok())
    }

    /// Reads the package's metadata, since importing it can take seconds.
    fn local(&self) -> Option<&str> {
        let ask = || {
            let python = PYTHON.find().ok()?;
            let (program, arguments) = python.argv().split_first()?;
            let mut command = std::process::Command::new(program);
            command.args(arguments).args(["-c", include_str!("version.py"), self.name]);
            // `-c` imports from the working folder first.
            command.current_dir("/").env_remove("PYTHONPATH").stdin(Stdio::null());
            let output = command.output().ok().filter(|output| output.status.success())?;
            Some(String::from_utf8_lossy(&output.stdout).trim().to_owned())
        };
        self.local.get_or_init(ask).as_deref()
    }

    fn requirement(&self) -> String {
        format!("{}=={}", self.name, self.pin)
    }

    fn missing(&self) -> Failure {
        Failure::error(format!(
            "{} is not installed: run `pip install {}`, or install uv, or set {}",
            self.name,
            self.requirement(),
            PYTHON.variable
        ))
    }
}
