//! A task's own app: started by its `serve` for one trial, on a port that is this trial's alone.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, TcpListener, UdpSocket};
use std::ops::Range;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use tempfile::TempDir;
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};

use super::commands::Running;
use super::task::Task;
use crate::agents::setup::{outside, without_keys};
use sys::{error_summary, scratch};

/// Below those that a system hands out by itself, so nothing takes one before the app has started.
const PORTS: Range<u16> = 20_000..32_000;
/// An app that is being built prints as it goes. One that is silent this long listens elsewhere.
const LONGEST_SILENCE: Duration = Duration::from_secs(60);
/// For a command that ends well, and leaves its server to start in the background.
const AFTER_EXIT: Duration = Duration::from_secs(10);
/// For the app to end by itself, as one in a container must, before it is killed.
const GRACE: Duration = Duration::from_secs(5);
const BETWEEN_TRIES: Duration = Duration::from_millis(50);
/// The app's output, in a trial's evidence.
const LOG: &str = "serve.txt";

/// What a trial's app has to itself.
pub(super) struct Place {
    pub port: u16,
    pub folder: TempDir,
    /// UDP's port of the same number. It leaves TCP's to the app, and tells every other trial, in
    /// this run or another, that the number is taken.
    _claim: UdpSocket,
}

impl Place {
    pub(super) fn claim() -> Result<Self> {
        let try_one = |_| {
            let address = (Ipv4Addr::LOCALHOST, rand::random_range(PORTS));
            let claim = UdpSocket::bind(address).ok()?;
            TcpListener::bind(address).ok().map(|_| (address.1, claim))
        };
        let (port, _claim) = (0..100)
            .find_map(try_one)
            .context("there is no free port on loopback for a task's app")?;
        Ok(Self { port, folder: scratch::folder()?, _claim })
    }
}

pub(super) struct App {
    process: Running,
    port: u16,
}

impl App {
    /// Returns once the app listens. Its output is saved in `evidence` if it does not.
    pub(super) async fn start(
        task: &Task,
        copy: Option<&Path>,
        deadline: Duration,
        evidence: &Path,
    ) -> Result<Option<Self>> {
        let (Some(words), Some(port)) = (&task.serve, task.port) else { return Ok(None) };
        // In a copy it may run what the agent writes, so it has no keys there.
        let variables =
            copy.map_or_else(|| outside(None), |_| without_keys(task.original.as_deref()));
        let process = task.spawn(words, copy.unwrap_or(&task.here), variables).await?;
        let mut app = Self { process, port };
        match app.wait_until_ready(deadline).await {
            Ok(()) => Ok(Some(app)),
            Err(cause) => {
                bail!("the app did not start: `serve` {cause}{}", app.stop(evidence).await?)
            }
        }
    }

    async fn wait_until_ready(&mut self, deadline: Duration) -> Result<()> {
        let (started, port) = (Instant::now(), self.port);
        let mut ended = None;
        while !self.is_listening().await {
            match timeout(BETWEEN_TRIES, self.process.wait()).await {
                Ok(Ok(status)) if status.success() => {
                    if ended.get_or_insert_with(Instant::now).elapsed() > AFTER_EXIT {
                        bail!("ended, and nothing listens on port {port}");
                    }
                    sleep(BETWEEN_TRIES).await;
                }
                Ok(status) => bail!("exited with {}", sys::exit_code(status?)),
                Err(_) => {}
            }
            if started.elapsed() > deadline || self.process.silence() > LONGEST_SILENCE {
                bail!("did not listen on port {port} within {} s", started.elapsed().as_secs());
            }
        }
        Ok(())
    }

    /// Sends nothing, since any request might change the state that is to be graded.
    pub(super) async fn is_listening(&self) -> bool {
        for host in [IpAddr::from(Ipv4Addr::LOCALHOST), Ipv6Addr::LOCALHOST.into()] {
            let Ok(stream) = TcpStream::connect((host, self.port)).await else { continue };
            // Docker takes a connection for a container that does not listen yet, and then hangs up.
            let mut byte = [0];
            return !matches!(
                timeout(BETWEEN_TRIES, stream.peek(&mut byte)).await,
                Ok(Ok(0) | Err(_))
            );
        }
        false
    }

    /// Saves its output, and gives the line of it that best explains a failure, after a colon.
    pub(super) async fn stop(mut self, evidence: &Path) -> Result<String> {
        self.process.terminate(GRACE).await;
        let output = self.process.kill().await;
        std::fs::write(evidence.join(LOG), &output)?;
        Ok(error_summary(&output).map(|said| format!(": {said}")).unwrap_or_default())
    }
}
