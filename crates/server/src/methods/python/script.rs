//! A browser that a Python script of ours drives. `protocol.py` is the other end.

use std::marker::PhantomData;

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use super::Package;
use crate::methods::browser::{BrowserEnv, Channel, Driver, Navigation, Viewer};
use crate::methods::{Failure, Reply, Setup};
use sys::{Command, is_root};

pub(crate) trait PythonScript: Send + Sync + 'static {
    const SOURCE: &'static str;

    fn package() -> &'static Package;

    /// Adds the script's own arguments and variables.
    fn prepare(command: Command) -> Result<Command, Failure> {
        Ok(command)
    }
}

pub(crate) struct PythonBrowser<S>(Channel, PhantomData<S>);

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum ScriptAnswer {
    Value(String),
    Error(String),
}

impl<S: PythonScript> PythonBrowser<S> {
    async fn ask(&mut self, request: Value) -> Result<ScriptAnswer, Failure> {
        self.0.send(&request).await?;
        self.0.receive().await
    }

    async fn value(&mut self, request: Value) -> Result<String, Failure> {
        match self.ask(request).await? {
            ScriptAnswer::Value(value) => Ok(value),
            ScriptAnswer::Error(error) => {
                let first = error.lines().next().unwrap_or_default();
                Err(Failure::error(format!("{} failed: {first:.300}", S::package().name)))
            }
        }
    }
}

#[async_trait]
impl<S: PythonScript> Driver for PythonBrowser<S> {
    async fn start(env: &BrowserEnv, setup: &Setup) -> Result<Self, Failure> {
        std::fs::write(env.folder.path().join("protocol.py"), include_str!("protocol.py"))?;
        std::fs::write(env.folder.path().join("drive.py"), S::SOURCE)?;
        let command = env.confine(S::package().interpreter().await?).arg("drive.py");
        let channel =
            Channel::open(S::package().name, &S::prepare(command)?, b'\n', setup.max_bytes).await?;
        let mut script = Self(channel, PhantomData);
        let executable = env.executable.to_string_lossy();
        let launch =
            json!({ "executable": executable, "flags": env.flags(), "sandbox": !is_root() });
        script.value(launch).await?;
        Ok(script)
    }

    async fn evaluate(&mut self, expression: &str) -> Result<String, Failure> {
        self.value(json!({ "evaluate": expression })).await
    }
}

#[async_trait]
impl<S: PythonScript> Viewer for PythonBrowser<S> {
    async fn navigate(&mut self, url: &Url) -> Result<Navigation, Failure> {
        Ok(match self.ask(json!({ "navigate": url })).await? {
            ScriptAnswer::Value(_) => Ok(()),
            ScriptAnswer::Error(error) => Err(error),
        })
    }

    async fn render(&mut self) -> Result<Reply, Failure> {
        Ok(Reply::page(self.value(json!({ "render": null })).await?, None))
    }
}
