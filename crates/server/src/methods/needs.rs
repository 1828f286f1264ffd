//! What must be on the machine for a method to work.

use std::sync::Arc;

use super::Failure;
use super::custom::{Custom, Launch, server_version};
use super::python::Package;
use sys::{Program, setting};

#[derive(Clone)]
pub enum Need {
    Program(&'static Program<'static>),
    /// A program that a user's method names, whose version we do not know how to ask for.
    OwnProgram(Launch),
    /// A user's MCP server, which tells its version in the handshake.
    OwnServer(Arc<Custom>),
    Package(&'static Package),
    /// A hosted API that answers only to the key in this variable.
    Key {
        api: &'static str,
        version: &'static str,
        variable: String,
    },
}

impl Need {
    pub fn name(&self) -> &str {
        match self {
            Need::Program(program) => program.name(),
            Need::OwnProgram(launch) => &launch.program,
            Need::OwnServer(_) => "MCP server",
            Need::Package(package) => package.name,
            Need::Key { api, .. } => api,
        }
    }

    /// Fails with what to do about it. It installs nothing and imports nothing.
    pub fn find(&self) -> Result<(), Failure> {
        match self {
            Need::Program(program) => Ok(program.find().map(drop)?),
            Need::OwnProgram(launch) => launch.find().map(drop),
            Need::OwnServer(_) => Ok(()),
            Need::Package(package) => package.find(),
            Need::Key { api, variable, .. } => setting(variable)
                .map(drop)
                .ok_or_else(|| Failure::error(format!("the {api} needs a key: set {variable}"))),
        }
    }

    /// Starts it, and gives its version. Fails with the cause if it cannot start.
    pub async fn start(&self) -> Result<Option<String>, Failure> {
        match self {
            Need::Program(program) => Ok(program.start().await?),
            Need::OwnProgram(launch) => launch.find().map(|_| None),
            Need::OwnServer(custom) => server_version(custom).await,
            Need::Package(package) => package.start().await,
            Need::Key { version, .. } => Ok(Some((*version).to_owned())),
        }
    }

    pub async fn version(&self) -> Option<String> {
        self.start().await.ok().flatten()
    }

    pub(super) fn variables(&self) -> Vec<&str> {
        match self {
            Need::Program(program) => vec![program.variable],
            Need::OwnProgram(launch) => vec![&launch.variable],
            Need::OwnServer(_) => Vec::new(),
            Need::Package(package) => package.variables(),
            Need::Key { variable, .. } => vec![variable],
        }
    }
}
